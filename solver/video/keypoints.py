"""The keypoints that are sought in a picture, and where they are on a body.

In the shapes of arrays, K counts all keypoints, and L those that are lifted into space.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel


def _both_sides(*parts: str) -> list[str]:
    return [f"{part}_{side}" for part in parts for side in "lr"]


def _opposite(name: str) -> str:
    part, _, side = name.partition("_")
    return {"l": f"{part}_r", "r": f"{part}_l"}.get(side, name)


LIMB_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
HAND_PARTS = ("index", "pinky")
PAIRED = (*LIMB_PARTS, "heel", "toe", "eye", "ear")
KEYPOINTS = (*_both_sides(*PAIRED), "nose", *_both_sides(*HAND_PARTS))
LIMB_JOINT_COUNT = 2 * len(LIMB_PARTS)  # the first so many keypoints are the limbs' joints
LIFTED_COUNT = len(KEYPOINTS) - 2 * len(HAND_PARTS)  # the first so many are lifted; the rest are on the hands


def keypoint_indices(*parts: str) -> list[int]:
    """Return the index of the left and then the right keypoint of each part."""
    return [KEYPOINTS.index(name) for name in _both_sides(*parts)]


HIPS = keypoint_indices("hip")
TRUNK = keypoint_indices("shoulder", "hip")
SOLES = keypoint_indices("heel", "toe")
MIRRORED = [KEYPOINTS.index(_opposite(name)) for name in KEYPOINTS]  # the permutation that swaps left and right

# The body's joint at which each of these parts lies.
AT_JOINTS = {
    "shoulder": "upperarm",
    "elbow": "lowerarm",
    "wrist": "hand",
    "hip": "thigh",
    "knee": "calf",
    "ankle": "foot",
    "index": "index_01",
    "pinky": "pinky_01",
}
# The joint that carries each of the others, and its position in metres on the left of the bundled body's skin.
ON_SKIN = {
    "heel": ("foot", (0.189, 0.06, 0.025)),
    "toe": ("foot", (0.185, -0.19, 0.025)),
    "eye": ("head", (0.031, -0.13, 1.581)),
    "ear": ("head", (0.08, -0.045, 1.572)),
    "nose": ("head", (0, -0.156, 1.543)),
}


@dataclass(frozen=True, eq=False)
class KeypointModel:
    """The keypoints of a body at rest, which are linear in its shape β: rest + Σₛ βₛ directionsₛ."""

    rest: Array  # (K, 3) metres
    directions: Array  # (S, K, 3) metres for a unit of each shape coefficient
    weights: Array  # (K, J) skinning weights, which bind each keypoint rigidly to one joint

    def at(self, shape: Array) -> Array:
        """Return the (K, 3) rest positions for (S,) shape coefficients."""
        return self.rest + np.tensordot(shape, self.directions, 1)


@dataclass(frozen=True, eq=False)
class _KeypointOnBody:
    rest: Array  # (3,)
    directions: Array  # (S, 3)
    joint: int  # the one that carries it


def limb_joints(body: BodyModel) -> list[int]:
    """Return the body's joints that the first LIMB_JOINTS keypoints lie at."""
    return [body.joint_index(f"{AT_JOINTS[part]}_{side}") for part in LIMB_PARTS for side in "lr"]


@lru_cache(4)
def keypoint_model(body: BodyModel) -> KeypointModel:
    keypoints = []
    for name in KEYPOINTS:
        part, _, side = name.partition("_")
        locate = _at_joint if part in AT_JOINTS else _on_skin
        keypoints.append(locate(body, part, side))
    return KeypointModel(
        rest=np.stack([keypoint.rest for keypoint in keypoints]),
        directions=np.stack([keypoint.directions for keypoint in keypoints], axis=1),
        weights=np.eye(len(body.parents))[[keypoint.joint for keypoint in keypoints]],
    )


def _at_joint(body: BodyModel, part: str, side: str) -> _KeypointOnBody:
    joint = body.joint_index(f"{AT_JOINTS[part]}_{side}")
    carrier = body.parents[joint] if part in HAND_PARTS else joint  # fingers are not solved, so a knuckle is the hand's
    return _KeypointOnBody(body.joints[joint], body.joint_directions[:, joint], carrier)


def _on_skin(body: BodyModel, part: str, side: str) -> _KeypointOnBody:
    bone, (x, y, z) = ON_SKIN[part]
    skin = body.skin_at([(-x if side == "r" else x, y, z)])
    rest = skin.blend(body.template)[0]
    directions = skin.blend(body.shape_directions.swapaxes(0, 1))[0]
    return _KeypointOnBody(rest, directions, body.joint_index(bone if bone == "head" else f"{bone}_{side}"))
