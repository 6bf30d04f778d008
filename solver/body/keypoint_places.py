"""Where keypoints are in a body: its joint centres, and the landmarks that detectors and models report.

A keypoint is named by its part and its side, as in knee_l. The parts on the body's midline have no side.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from .model import BodyModel
from .surface import Anchors

LIMB_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")

# The body's joint at which each of these parts lies.
AT_JOINTS = {
    "shoulder": "upperarm",
    "elbow": "lowerarm",
    "wrist": "hand",
    "hip": "thigh",
    "knee": "calf",
    "ankle": "foot",
    "index": "index_01",
    "middle": "middle_01",
    "pinky": "pinky_01",
    "thumb": "thumb_02",
    "ball": "ball",
    "pelvis": "pelvis",
    "neck": "neck_01",
    "head": "head",
}
# The joints that carry some of those. Fingers are not solved, so a knuckle is the hand's.
CARRIERS = {"index": "hand", "middle": "hand", "pinky": "hand", "thumb": "hand", "ball": "foot", "neck": "spine_03"}
# The joint that carries each of the other parts, and its position in metres on the left of the bundled body's skin.
ON_SKIN = {
    "heel": ("foot", (0.189, 0.06, 0.025)),
    "toe": ("foot", (0.185, -0.19, 0.025)),
    "small-toe": ("foot", (0.232, -0.145, 0.02)),
    "eye": ("head", (0.031, -0.13, 1.581)),
    "ear": ("head", (0.08, -0.045, 1.572)),
    "nose": ("head", (0, -0.156, 1.543)),
    "crown": ("head", (0, -0.039, 1.69)),
    # These are the anatomical landmarks that OpenCap and Pose2Sim predict from a detector's keypoints.
    "c7": ("spine_03", (0, 0.047, 1.452)),
    "acromion": ("clavicle", (0.171, -0.009, 1.41)),
    "elbow-outer": ("upperarm", (0.394, -0.002, 1.157)),
    "elbow-inner": ("upperarm", (0.335, -0.004, 1.104)),
    "wrist-radial": ("lowerarm_twist_01", (0.484, -0.202, 1.024)),
    "wrist-ulnar": ("lowerarm_twist_01", (0.511, -0.16, 1.0)),
    "asis": ("pelvis", (0.115, -0.108, 0.948)),
    "psis": ("pelvis", (0.045, 0.086, 0.99)),
    "knee-outer": ("thigh", (0.197, -0.017, 0.49)),
    "knee-inner": ("thigh", (0.09, -0.035, 0.48)),
    "ankle-outer": ("calf", (0.225, 0.011, 0.07)),
    "ankle-inner": ("calf", (0.163, -0.006, 0.08)),
    "calcaneus": ("foot", (0.196, 0.058, 0.04)),
    "second-metatarsal": ("foot", (0.188, -0.127, 0.047)),
    "fifth-metatarsal": ("foot", (0.236, -0.109, 0.029)),
}


@dataclass(frozen=True, eq=False)
class KeypointModel:
    """K keypoints of a body at rest, which are linear in its shape β: rest + Σₛ βₛ directionsₛ."""

    rest: Array  # (K, 3) metres
    directions: Array  # (S, K, 3) metres for a unit of each shape coefficient
    weights: Array  # (K, J) skinning weights, which bind each keypoint rigidly to one joint

    def at(self, shape: Array) -> Array:
        """Return the (K, 3) rest positions for (S,) shape coefficients."""
        return self.rest + np.tensordot(shape, self.directions, 1)


def part_of(keypoint: str) -> str:
    return keypoint.partition("_")[0]


def opposite(keypoint: str) -> str:
    """Return the same keypoint of the other side."""
    part, _, side = keypoint.partition("_")
    return {"l": f"{part}_r", "r": f"{part}_l"}.get(side, keypoint)


@lru_cache(8)
def keypoints_of(body: BodyModel, names: tuple[str, ...], on_parents: bool = True) -> KeypointModel:
    """Return the model of the named keypoints.

    With `on_parents`, a limb's joint centre rides on the bone above it. One that is a little off the body's joint then
    does not turn a hand or a foot that nothing else shows.
    """
    rest = np.zeros((len(names), 3), body.joints.dtype)
    directions = np.zeros((len(body.shape_directions), len(names), 3), body.joints.dtype)
    weights = np.zeros((len(names), len(body.parents)))
    for column, name in enumerate(names):
        part, _, side = name.partition("_")
        if part in AT_JOINTS:
            joint = _joint_on_side(body, AT_JOINTS[part], side)
            rest[column] = body.joints[joint]
            directions[:, column] = body.joint_directions[:, joint]
            carrier = _joint_on_side(body, CARRIERS.get(part, AT_JOINTS[part]), side)
            if on_parents and part in LIMB_PARTS:
                carrier = body.parents[joint]
        else:
            bone, (x, y, z) = ON_SKIN[part]
            skin = body.skin_at([(-x if side == "r" else x, y, z)])
            rest[column] = skin.blend(body.template)[0]
            directions[:, column] = skin.blend(body.shape_directions.swapaxes(0, 1))[0]
            carrier = _joint_on_side(body, bone, side)
        weights[column, carrier] = 1
    return KeypointModel(rest, directions, weights)


def with_keypoints(
    markers: tuple[Array, Array, Anchors], places: Array, weights: Array
) -> tuple[Array, Array, Anchors]:
    """Return the rest positions, skin weights and anchors of N markers, followed by those of K keypoints.

    The keypoints have (K, 3) `places` at rest and (K, J) `weights`. No flesh moves them.
    """
    marker_places, marker_weights, anchors = markers
    return np.r_[marker_places, places], np.r_[marker_weights, weights], anchors.padded(len(places))


def _joint_on_side(body: BodyModel, bone: str, side: str) -> int:
    return body.joint_index(bone if bone in body.joint_names else f"{bone}_{side}")
