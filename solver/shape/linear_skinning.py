"""Skinning, linearised about the neutral body in the K poses that the marker planner judges by.

A pose has D degrees of freedom: the root's translation, its rotation, and the joint angles. The shape has S.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..body.pose_mixture import load_pose_prior
from ..body.surface import Anchors
from ..geometry.rotations import quaternions_from_rotvecs

POSE_COUNT = 6  # K; calibration counts a whole take as about so many independent frames
POSE_SEED = 0  # fixed, so that a plan is the same for everyone
ROOT_DOFS = 6
STEP = 1e-5  # metres or radians, of the finite differences


class PosedBones(NamedTuple):
    """The J bones in each pose. A bone takes a point p at rest to R p + t."""

    rotations: Array  # (K, J, 3, 3) R
    by_shape: Array  # (K, J, 3, S) ∂t/∂β
    by_pose: Array  # (K, J, 3, 4, D) ∂[R t]/∂θ


def skin_rotations(anchors: Anchors) -> Array:
    """Return the (N, K, 3, 3) blended rotations of places on the skin."""
    return np.tensordot(anchors.blend(load_body().weights), _posed_bones().rotations, (1, 1))


def skin_jacobians(anchors: Anchors) -> Array:
    """Return the (N, K, 3, S + D) derivatives of posed places on the skin, Σⱼ wⱼ (Rⱼ p + tⱼ), by shape and by pose."""
    body = load_body()
    bones = _posed_bones()
    weights = anchors.blend(body.weights)
    directions = anchors.blend(body.shape_directions.transpose(1, 2, 0))
    by_shape = skin_rotations(anchors) @ directions[:, None] + np.tensordot(weights, bones.by_shape, (1, 1))
    homogeneous = np.c_[anchors.blend(body.template), np.ones(len(weights))]
    by_pose = np.tensordot(weights[:, :, None] * homogeneous[:, None], bones.by_pose, ((1, 2), (1, 3)))
    return np.concatenate([by_shape, by_pose], axis=3)


def sample_poses() -> Array:
    """Return (K, D) poses from the pose prior, with the root at the origin."""
    angles = load_pose_prior().draw(POSE_COUNT, np.random.default_rng(POSE_SEED))
    return np.pad(angles.clip(*load_body().angle_limits.T), ((0, 0), (ROOT_DOFS, 0)))


@cache
def _posed_bones() -> PosedBones:
    body = load_body()
    poses = sample_poses()
    transforms = _bone_transforms(poses)
    stepped = np.stack([_bone_transforms(pose + STEP * np.eye(len(pose))) for pose in poses])
    by_pose = np.moveaxis(stepped - transforms[:, None], 1, -1) / STEP

    # t = Σᵢ (R_parent(i) − Rᵢ) jointᵢ over a bone and its ancestors, and the joints are linear in shape.
    rotations = transforms[..., :3]
    parent_rotations = np.where(body.parents[:, None, None] < 0, 0, rotations[:, body.parents])
    by_joint = (parent_rotations - rotations) @ body.joint_directions.transpose(1, 2, 0)
    by_shape = np.einsum("ji,kias->kjas", body.lineage, by_joint, optimize=True)
    return PosedBones(rotations, by_shape, by_pose)


def _bone_transforms(poses: Array) -> Array:
    """Return the (F, J, 3, 4) matrices [R t] of the neutral body's bones in (F, D) poses."""
    body = load_body()
    translations, root_rotvecs, angles = np.split(poses, [3, ROOT_DOFS], axis=1)
    local = body.local_rotations(angles)
    local[:, 0] = quaternions_from_rotvecs(root_rotvecs)
    rotations, joints = body.pose_joints(np.zeros(len(body.shape_directions)), local, translations)
    return np.concatenate([rotations, joints[..., None] - rotations @ body.joints[..., None]], axis=3)
