"""Find the parts of a body that a take's markers never show, or next to never."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel

LEAST_SHOWN_SHARE = 0.1  # of the frames that show anything; a part that is shown more has gaps, for the infiller
LEAST_WEIGHT = 0.5  # of a marker's skin weight, on a joint and all that it carries
# A marker that is less far along a bone, such as an acromion's or a trochanter's, says nothing of where that points.
LEAST_WAY_ALONG = 0.35
LEAST_FROM_ANKLE = 0.035  # metres ahead of the ankle, behind it or under it; a malleolus does not show the foot's pose

# Each limb's parts from the trunk outwards, with the joints at the ends of their first bone. A part includes the next.
LIMB_PARTS = (
    {"arm": ("upperarm", "lowerarm"), "forearm": ("lowerarm", "hand")},
    {"leg": ("thigh", "calf"), "shank": ("calf", "foot"), "foot": ("foot", "ball")},
)


@dataclass(frozen=True, eq=False)
class UnmarkedParts:
    """Such as "head", "trunk", "pelvis", "arm_l" or "foot_r". Of a limb, only the largest unmarked part is named."""

    glimpses: dict[str, Array] = field(default_factory=dict)  # by part, the few of the (F,) frames that do show it

    def __contains__(self, part: str) -> bool:
        return part in self.glimpses

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.glimpses)

    @property
    def includes_both_legs(self) -> bool:
        return "leg_l" in self and "leg_r" in self


ALL_MARKED = UnmarkedParts()


def find_unmarked_parts(body: BodyModel, shape: Array, places: Array, weights: Array, seen: Array) -> UnmarkedParts:
    """Judge by N markers' (N, 3) places at rest, their (N, J) skin weights, and whether they are (F, N) seen.

    A part that lies between two marked ones is not unmarked, since those hold it.
    """
    joints = dict(zip(body.joint_names, body.rest_joints(shape)))
    carried = dict(zip(body.joint_names, (weights @ body.lineage > LEAST_WEIGHT).T))

    def showing(start: str, end: str) -> Array:
        """Return which markers are well along the bone between two joints, or beyond it."""
        offsets = places - joints[start]
        if start.startswith("foot"):
            return carried[start] & (np.maximum(abs(offsets[:, 1]), -offsets[:, 2]) > LEAST_FROM_ANKLE)
        bone = joints[end] - joints[start]
        return carried[end] | (carried[start] & (offsets @ bone > LEAST_WAY_ALONG * (bone @ bone)))

    on_arms = carried["upperarm_l"] | carried["upperarm_r"]
    above_waist = on_arms | (places[:, 2] > joints["spine_03"][2])
    on_legs = carried["thigh_l"] | carried["thigh_r"]
    fewest_frames = LEAST_SHOWN_SHARE * seen.any(axis=1).sum()
    has_trunk = seen[:, above_waist].any(axis=1).sum() >= fewest_frames
    chains = [{"trunk": above_waist}, {"head": carried["head"]}, {"pelvis": ~above_waist if has_trunk else ~on_legs}]
    for limb in LIMB_PARTS:
        for side in ("_l", "_r"):
            chains.append({part + side: showing(start + side, end + side) for part, (start, end) in limb.items()})

    glimpses = {}
    for chain in chains:
        for part, markers in chain.items():
            is_shown = seen[:, markers].any(axis=1)
            if is_shown.sum() < fewest_frames:
                glimpses[part] = is_shown
                break
    return UnmarkedParts(glimpses)
