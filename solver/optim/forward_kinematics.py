"""The forward kinematics of a body's skeleton.

Frames are the last axis of these tensors, so that every operation runs over long contiguous rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.rotations import matrices_from_quaternions
from ..runtime.device import constant, uploaded
from ..runtime.lockstep import MergeOffer, is_in_lockstep, merged
from .merged_problems import POSING_RANK
from .poses import ANGLES, ORIENTATION, TRANSLATION, Poses, pose_layout

LEAST_SQUARED_ANGLE = 1e-8  # radians²; added to each joint's, it keeps sin θ / θ finite for a joint at rest


@dataclass(frozen=True)
class Bones:
    """The posed skeleton, with K joints and D axes of rotation."""

    poses: Poses
    transforms: Tensor  # (K, 4, 3, F): each joint's three world axes, then its position relative to the root
    correctives: Tensor  # (C, F) the pose correctives' values
    _find_axes: Callable[[], Tensor]  # called on demand, as only Jacobians need the axes

    @property
    def axes(self) -> Tensor:
        """The (D, 3, F) world rotation vector of each axis's joint, per radian of its degree of freedom."""
        return self._find_axes()

    def combined(self, coefficients: Tensor) -> Tensor:
        """Return (N, 3, F) linear combinations of the transforms' 4K vectors, for (N, 4K) coefficients."""
        return times_rows(coefficients, self.transforms.flatten(0, 1))

    def at(self, frames: Tensor) -> "Bones":
        """Return those of (G,) indices among the F frames."""

        def picked(values: Tensor) -> Tensor:
            return values.gather(-1, frames.expand(*values.shape[:-1], -1))

        axes = cache(lambda: picked(self.axes))
        return Bones(self.poses[frames], picked(self.transforms), picked(self.correctives), axes)


@dataclass(frozen=True)
class _RotationVectors:
    """Each joint's rotation vector r from its neutral pose, and what the exponential map needs of its angle θ."""

    vectors: Tensor  # (K, 3, F)
    half_angles: Tensor  # (K, 1, F) θ / 2
    half_sincs: Tensor  # (K, 1, F) sin(θ / 2) / θ


class Skeleton:
    """The K of a body's J joints that its angles move, sorted by depth. The rest, such as fingers, ride on those.

    An axis is one way in which one degree of freedom rotates one joint. The first three of the D axes are the root's.
    An angle that is spread over several joints, as along the spine, has an axis at each.
    """

    def __init__(self, body: BodyModel, device: torch.device, dtype: torch.dtype) -> None:
        self.body = body
        self.device = device
        self.dtype = dtype
        self.layout = pose_layout(len(body.angle_names))
        self.dofs = self.layout.dofs
        self._index_joints()
        self._index_axes()
        self._index_correctives()
        self._neutral = self.tensor(matrices_from_quaternions(body.neutral_rotations[self.joints]))
        self._identity = self.tensor(np.eye(3))[..., None]
        # (9, 3): its product with a vector v is the matrix [v]× of the cross product, flattened.
        self._cross_matrix = self.tensor(np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 1, 0).reshape(9, 3))

    def _index_joints(self) -> None:
        lineage = self.body.lineage
        has_angles = self.body.angle_axes.any(axis=(1, 2))
        moving = np.flatnonzero(lineage[has_angles].any(axis=0))  # those joints and their ancestors
        self.joints = moving[np.argsort(lineage[moving].sum(axis=1), kind="stable")]  # (K,) among the body's J
        self.lineage = lineage[np.ix_(self.joints, self.joints)]  # (K, K) true at [j, i] if i is j or its ancestor
        depths = self.lineage.sum(axis=1)
        carriers = (lineage[:, self.joints] * depths).argmax(axis=1)  # each joint's deepest ancestor among the K
        self.folding = np.eye(len(moving))[carriers]  # (J, K) it folds skin weights onto the K joints
        self.parents = np.where(depths > 1, carriers[self.body.parents[self.joints]], 0)  # the root is its own
        level_ends = np.bincount(depths).cumsum()[1:].tolist()
        # The joints of each depth below the root, which are posed at once, and their parents.
        self._levels = [(slice(start, end), self.index(self.parents[start:end])) for start, end in pairwise(level_ends)]

    def _index_axes(self) -> None:
        angle_axes = self.body.angle_axes[self.joints]
        joints, angles = np.nonzero(angle_axes.any(axis=1))
        dofs = np.arange(self.dofs)
        self.axis_joints = np.r_[0, 0, 0, joints]  # (D,)
        self.axis_dofs = np.r_[dofs[self.layout.columns(ORIENTATION)], dofs[self.layout.columns(ANGLES)][angles]]
        self._angle_joints = self.index(joints)
        self._axis_joints = self.index(self.axis_joints)
        self.dofs_from_axes = self.tensor(np.eye(self.dofs)[self.axis_dofs])  # (D, N)
        self._descendants = self.tensor(self.lineage.T)  # (K, K)
        self._local_axes = self.tensor(angle_axes[joints, :, angles])[..., None]
        self._rotvecs_from_angles = self.tensor(angle_axes)

    def _index_correctives(self) -> None:
        """Each corrective is a linear form in its joint's local rotation matrix, and is zero for the identity."""
        correctives = self.body.correctives
        self.corrected = np.isin(correctives.joints, self.joints)  # the other correctives keep their neutral values
        forms = (self.folding[correctives.joints, :, None, None] * correctives.forms[:, None])[self.corrected]
        self._forms = self.tensor(forms).flatten(1)
        self._forms_at_rest = self.tensor(np.einsum("ckii->c", forms)[:, None])
        self._twist_pairs = [self.folding[list(pair)].argmax(axis=1).tolist() for pair in correctives.joined]

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), dtype=self.dtype, device=self.device)

    def index(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), dtype=torch.long, device=self.device)

    def constant(self, array: Array) -> Tensor:
        """Return a small array as a tensor that is uploaded once, and must not be changed."""
        return constant(array, self._identity)

    def tensors(self, *arrays: Array) -> list[Tensor]:
        return uploaded(arrays, self.dtype, self.device)

    def indices(self, *arrays: Array) -> list[Tensor]:
        return uploaded(arrays, torch.long, self.device)

    def joint(self, name: str) -> int:
        """Return a joint's index among the K."""
        return list(self.joints).index(self.body.joint_index(name))

    def angles_of(self, joints: Array) -> Array:
        """Return the indices of the angles that rotate any joint of a (K,) mask."""
        return np.flatnonzero(self.body.angle_axes[self.joints[joints]].any(axis=(0, 1)))

    def pose(self, poses: Poses, offsets: Tensor) -> Bones:
        """Pose the skeleton that has, at rest, these offsets from each joint's parent to it: (K, 3), or (K, 3, F)."""
        offsets = offsets.view(*offsets.shape[:2], -1).expand(-1, -1, len(poses))
        if is_in_lockstep() and (
            bones := merged(MergeOffer(self._pose_merged, (poses, offsets), poses.layout, POSING_RANK, len(poses)))
        ):
            return bones
        vectors = self._rotvecs_from_angles @ poses.angles.T.contiguous()
        half_angles = ((vectors * vectors).sum(dim=1, keepdim=True) + LEAST_SQUARED_ANGLE).sqrt() / 2
        rotvecs = _RotationVectors(vectors, half_angles, half_angles.sin() / (2 * half_angles))
        rotations = self._local_rotations(rotvecs, poses.orientations)
        correctives = self._correctives(rotations)
        transforms = self._world_transforms(rotations, offsets)
        return Bones(poses, transforms, correctives, cache(lambda: self._world_axes(rotvecs, transforms)))

    def _pose_merged(self, parts: Sequence[tuple[Poses, Tensor]]) -> list[Bones]:
        """Return the bones for each of several takes' poses and (K, 3, F) offsets, by posing them all at once."""
        all_poses, all_offsets = zip(*parts)
        bones = self.pose(Poses.joined(all_poses), torch.cat(all_offsets, dim=2))
        frames = torch.arange(len(bones.poses), device=self.device)
        return [bones.at(own) for own in frames.split([len(poses) for poses in all_poses])]

    def pose_gradient(self, bones: Bones, by_transforms: Tensor) -> Tensor:
        """Return a cost's (F, N) gradient by the pose, from its (K, 4, 3, F) gradient by `Bones.transforms`.

        This is the backward pass of recursive Newton-Euler, and needs no Jacobian. The gradient g by a transform's
        vector v acts as a force with the moment v × g. An axis a through the pivot o bears those of all that it
        carries:

            ∂cost / ∂angle = a·(Σ v × g − o × Σ force)
        """
        moments = cross_rows(bones.transforms, by_transforms).sum(dim=1)
        wrenches = torch.stack([moments, by_transforms[:, 3]], dim=1)
        moments, forces = (self._descendants @ wrenches.flatten(1)).view_as(wrenches).unbind(1)
        torques = moments - cross_rows(bones.transforms[:, 3], forces)
        gradient = (bones.axes * torques.index_select(0, self._axis_joints)).sum(dim=1).T @ self.dofs_from_axes
        gradient[:, self.layout.columns(TRANSLATION)] = forces[0].T
        return gradient

    def _local_rotations(self, rotvecs: _RotationVectors, orientations: Tensor) -> Tensor:
        """Return the (K, 3, 3, F) rotations of the joints in their parents' axes.

        The quaternion (w, v) of a rotation vector has the matrix 2 (v vᵀ + w [v]×) + (2w² − 1) I.
        """
        count = len(orientations)
        w = rotvecs.half_angles.cos()
        v = rotvecs.vectors * rotvecs.half_sincs
        w[0] = orientations.T[:1]
        v[0] = orientations.T[1:]
        rotations = v[:, :, None] * v[:, None] + (self._cross_matrix @ (w * v)).view(-1, 3, 3, count)
        rotations = 2 * rotations + (2 * w * w - 1)[:, None] * self._identity
        return (self._neutral @ rotations.flatten(2)).view(-1, 3, 3, count)

    def _correctives(self, rotations: Tensor) -> Tensor:
        """Return the (C, F) correctives. Those of a joint below a twist bone are driven by the two rotations in one."""
        driving = rotations.clone() if self._twist_pairs else rotations
        for twist, joint in self._twist_pairs:
            driving[joint] = (rotations[twist, :, :, None] * rotations[joint]).sum(dim=1)
        return self._forms @ driving.flatten(0, 2) - self._forms_at_rest

    def _world_transforms(self, rotations: Tensor, offsets: Tensor) -> Tensor:
        """Return `Bones.transforms`, by composing the local ones from the root down, a level at a time."""
        local = torch.cat([rotations.transpose(1, 2), offsets[:, None]], dim=1)
        transforms = torch.empty_like(local)
        transforms[0, :3] = local[0, :3]
        transforms[0, 3] = 0
        for level, parents in self._levels:
            above = transforms[parents]
            own = transforms[level]  # a view, which the matrix product is written into term by term
            torch.mul(local[level, :, :1], above[:, None, 0], out=own)
            own.addcmul_(local[level, :, 1:2], above[:, None, 1])
            own.addcmul_(local[level, :, 2:], above[:, None, 2])
            own[:, 3] += above[:, 3]
        return transforms

    def _world_axes(self, rotvecs: _RotationVectors, transforms: Tensor) -> Tensor:
        """Return `Bones.axes`.

        An angle adds u per radian to its joint's rotation vector r. By the exponential map's right Jacobian, that
        rotates the joint, in its own axes, about

            a u − b r × u + c (r·u) r,  with a = sin θ / θ, b = (1 − cos θ) / θ² and c = (1 − a) / θ².
        """
        joints = self._angle_joints
        half_angles = rotvecs.half_angles
        sincs = 2 * rotvecs.half_sincs * half_angles.cos()
        a = sincs[joints]
        b = (2 * rotvecs.half_sincs**2)[joints]
        c = ((1 - sincs) / (4 * half_angles * half_angles))[joints]
        r = rotvecs.vectors[joints]
        u = self._local_axes
        local_axes = a * u - b * cross_rows(r, u) + c * (r * u).sum(dim=1, keepdim=True) * r
        root_axes = self._identity.expand(3, 3, transforms.shape[-1])
        return torch.cat([root_axes, rotate_rows(transforms.index_select(0, joints), local_axes)])


@lru_cache(maxsize=4)
def skeleton_of(body: BodyModel, device: torch.device, dtype: torch.dtype) -> Skeleton:
    """Return the skeleton that all solves with that body share, so that its constants are uploaded once."""
    return Skeleton(body, device, dtype)


def times_rows(matrix: Tensor, rows: Tensor) -> Tensor:
    """Return the (N, ..., F) product of an (N, R) matrix and (R, ..., F) rows.

    For merged takes the matrix is (S, N, R), with one for each of S equal segments of the frames.
    """
    if matrix.dim() == 2:
        return (matrix @ rows.flatten(1)).view(len(matrix), *rows.shape[1:])
    by_segment = torch.einsum("snr,r...sl->n...sl", matrix, rows.unflatten(-1, (len(matrix), -1)))
    return by_segment.flatten(-2).contiguous()


def rotate_rows(axes: Tensor, vectors: Tensor) -> Tensor:
    """Return (N, 3, F) vectors in the world, from their coordinates along the first three of (N, 3 or 4, 3, F) axes."""
    rotated = axes[:, 0] * vectors[:, :1]
    rotated.addcmul_(axes[:, 1], vectors[:, 1:2])
    return rotated.addcmul_(axes[:, 2], vectors[:, 2:])


def cross_rows(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Return the cross products of (..., 3, F) vectors. torch's own is not vectorised over that layout."""
    product = torch.empty_like(left) if out is None else out
    lefts, rights, products = left.unbind(-2), right.unbind(-2), product.unbind(-2)
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        torch.mul(lefts[y], rights[z], out=products[x]).addcmul_(lefts[z], rights[y], value=-1)
    return product
