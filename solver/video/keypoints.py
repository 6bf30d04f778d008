"""The K keypoints that are sought in a picture, and where they are on a body."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel

PAIRED = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "toe", "eye", "ear", "index", "pinky")
_NAMES = [f"{part}_{side}" for part in PAIRED for side in "lr"]
KEYPOINTS = (*_NAMES[:-4], "nose", *_NAMES[-4:])
LIMB_JOINTS, LIFTED = 12, len(KEYPOINTS) - 4  # the first so many; the rest are on the hands
TRUNK = [KEYPOINTS.index(name) for name in ("shoulder_l", "shoulder_r", "hip_l", "hip_r")]
SOLES = [KEYPOINTS.index(name) for name in ("heel_l", "heel_r", "toe_l", "toe_r")]
MIRRORED = [KEYPOINTS.index(name.replace("_l", "_x").replace("_r", "_l").replace("_x", "_r")) for name in KEYPOINTS]
AT_JOINTS = {"shoulder": "upperarm", "elbow": "lowerarm", "wrist": "hand", "hip": "thigh", "knee": "calf"}
AT_JOINTS |= {"ankle": "foot", "index": "index_01", "pinky": "pinky_01"}
# The joint that carries each of the others, and its place on the left of the bundled body's skin.
ON_SKIN = {
    "heel": ("foot", (0.189, 0.06, 0.025)),
    "toe": ("foot", (0.185, -0.19, 0.025)),
    "eye": ("head", (0.031, -0.13, 1.581)),
    "ear": ("head", (0.08, -0.045, 1.572)),
    "nose": ("head", (0, -0.156, 1.543)),
}


@dataclass(frozen=True, eq=False)
class KeypointModel:
    rest: Array  # (K, 3)
    directions: Array  # (S, K, 3)
    weights: Array  # (K, J)

    def at(self, shape: Array) -> Array:
        return self.rest + np.tensordot(shape, self.directions, 1)


def limb_joints(body: BodyModel) -> list[int]:
    """The joints of the first LIMB_JOINTS keypoints."""
    return [body.joint_index(f"{AT_JOINTS[part]}_{side}") for part in PAIRED[: LIMB_JOINTS // 2] for side in "lr"]


@lru_cache(4)
def keypoint_model(body: BodyModel) -> KeypointModel:
    places, carriers = [], []
    for part, _, side in (name.partition("_") for name in KEYPOINTS):
        if part in AT_JOINTS:
            joint = body.joint_index(f"{AT_JOINTS[part]}_{side}")
            places.append(np.r_[body.joints[joint][None], body.joint_directions[:, joint]])
            carriers.append(body.parents[joint] if part in ("index", "pinky") else joint)
        else:
            bone, (x, y, z) = ON_SKIN[part]
            skin = body.skin_at([(-x if side == "r" else x, y, z)])
            places.append(np.r_[skin.blend(body.template), skin.blend(body.shape_directions.swapaxes(0, 1))[0]])
            carriers.append(body.joint_index(bone if bone == "head" else f"{bone}_{side}"))
    stacked = np.stack(places, axis=1)
    return KeypointModel(stacked[0], stacked[1:], np.eye(len(body.parents))[carriers])
