"""The keypoints that are sought in a picture. `body/keypoint_places.py` has where they are on a body.

In the shapes of arrays, K counts all keypoints, and L those that are lifted into space.
"""

from ..body.keypoint_places import AT_JOINTS, LIMB_PARTS, KeypointModel, keypoints_of, opposite
from ..body.model import BodyModel


def _both_sides(*parts: str) -> list[str]:
    return [f"{part}_{side}" for part in parts for side in "lr"]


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
MIRRORED = [KEYPOINTS.index(opposite(name)) for name in KEYPOINTS]  # the permutation that swaps left and right


def limb_joints(body: BodyModel) -> list[int]:
    """Return the body's joints that the first LIMB_JOINTS keypoints lie at."""
    return [body.joint_index(f"{AT_JOINTS[part]}_{side}") for part in LIMB_PARTS for side in "lr"]


def keypoint_model(body: BodyModel) -> KeypointModel:
    return keypoints_of(body, KEYPOINTS, on_parents=False)
