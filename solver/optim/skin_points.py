"""Linear blend skinning of single points, and its analytic Jacobians."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..arrays import Array
from ..body.surface import Anchors
from ..runtime.device import constant_indices
from ..runtime.windows import by_window
from ..tissue.modes import tissue_of
from ..tissue.offsets import at_anchors
from .blocks import BlockLayout
from .forward_kinematics import Bones, Skeleton, rotate_rows, times_rows
from .normal_equations import FrameEquations
from .point_jacobian import PointJacobian
from .poses import POSE, Poses


class SkinPoints:
    """N points that ride on a body of one shape, given as (N, 3) rest positions x and (N, J) skin weights w.

    p = t + Σₖ wₖ (Rₖ (x + d − jₖ) + oₖ)

    t is the root's translation. Joint k rests at jₖ, and is posed with the rotation Rₖ at oₖ from the root. d is the
    offset by the correctives and the tissue, which only points with `anchors` on the mesh have. The Jacobians hold d
    still: it is a few percent of a point's lever, and the next step makes up for it.
    """

    def __init__(
        self, skeleton: Skeleton, shape: Array, points: Array, weights: Array, anchors: Anchors | None = None
    ) -> None:
        self.skeleton = skeleton
        self.count = len(points)
        self.tissue_directions: Array | None = None  # (T, N, 3)
        self._offset_bases: tuple[Tensor, Tensor] | None = None  # d per corrective (3N, C) and per tissue mode (3N, T)
        if anchors:
            points = points + self._attach_flesh(shape, anchors)
        self.rest_joints = skeleton.body.rest_joints(shape)[skeleton.joints]  # (K, 3)
        self.weights = weights @ skeleton.folding  # (N, K)
        self._carried = self.weights @ skeleton.lineage  # (N, K) the share that a joint and its descendants carry
        # A point is linear in the transforms, with the (N, K, 4) coefficients wₖ (x − jₖ, 1).
        from_joints = np.dstack([points[:, None] - self.rest_joints, np.ones(self.weights.shape)])
        self._skinning = self.weights[..., None] * from_joints
        self._weights, self._joint_offsets, skinning = skeleton.tensors(
            self.weights, self.rest_joints - self.rest_joints[skeleton.parents], self._skinning
        )
        self._skinning_matrix = skinning.flatten(1)

    def _attach_flesh(self, shape: Array, anchors: Anchors) -> Array:
        """Find how correctives and tissue move the points. Return the (N, 3) offsets by the constant correctives."""
        body = self.skeleton.body
        changing = self.skeleton.corrected
        self.tissue_directions = at_anchors(tissue_of(body).directions, anchors)
        corrective_directions = at_anchors(body.correctives.directions, anchors) * body.correctives.scale(shape)
        by_corrective, by_mode = self.skeleton.tensors(corrective_directions[changing], self.tissue_directions)
        self._offset_bases = (by_corrective.flatten(1).T, by_mode.flatten(1).T)
        neutral_values = body.correctives.values(body.neutral_rotations[None])[0]
        return np.tensordot(neutral_values[~changing], corrective_directions[~changing], 1)

    def pose(self, poses: Poses) -> Bones:
        return self.skeleton.pose(poses, self._joint_offsets)

    def placed(self, poses: Poses, tissue: Tensor | None = None) -> Tensor:
        """Return the (F, N, 3) positions in metres for any number of frames, which are posed a window at a time."""

        def place(window: slice) -> Tensor:
            return self.positions(self.pose(poses[window]), None if tissue is None else tissue[window])

        return torch.cat(by_window(place, len(poses), self.skeleton.device))

    def positions(self, bones: Bones, tissue: Tensor | None = None) -> Tensor:
        """Return the (F, N, 3) positions in metres, with (F, T) tissue coefficients if they are given."""
        return self.position_rows(bones, tissue).permute(2, 0, 1).contiguous()

    def position_rows(self, bones: Bones, tissue: Tensor | None = None) -> Tensor:
        """Return those positions as (N, 3, F)."""
        from_root = bones.combined(self._skinning_matrix)
        if self._offset_bases:
            corrective_basis, tissue_basis = self._offset_bases
            offsets = times_rows(corrective_basis, bones.correctives)
            if tissue is not None:
                offsets = offsets + times_rows(tissue_basis, tissue.T)
            from_root += rotate_rows(self._blended_axes(bones), offsets.view(self.count, 3, -1))
        return from_root.add_(bones.poses.translations.T.contiguous())

    def rest_residuals(self, bones: Bones, observed: Tensor) -> Tensor:
        """Return the (F, N, 3) residuals from the points to where they were observed, in the body's rest axes."""
        residuals = observed.permute(1, 2, 0).contiguous() - self.position_rows(bones)
        return rotate_rows(self._blended_axes(bones).transpose(1, 2), residuals).permute(2, 0, 1).contiguous()

    def add_without_cost(
        self, equations: FrameEquations, bones: Bones, scales: Tensor, residuals: Tensor, frames_per_hessian: int = 1
    ) -> None:
        """Add the (F, N, 3) residuals (p − target) · scale, with their (F, N) scales. The caller adds their cost.

        The gradient is exact in every frame. The Hessian, which costs far more, may be shared by each run of so many
        frames. It is then the middle frame's, with each point's largest scale in the run, so that no step overshoots.
        """
        forces = (residuals * scales[..., None]).flatten(1).T.contiguous()
        by_transforms = times_rows(self._skinning_matrix.mT, forces.view(self.count, 3, -1)).view_as(bones.transforms)
        equations.gradient[:, equations.layout.columns(POSE)] += self.skeleton.pose_gradient(bones, by_transforms)
        if frames_per_hessian == 1:
            self._add_hessians(equations.hessian, equations.layout, bones, scales)
            return
        count = len(scales)
        run_count = math.ceil(count / frames_per_hessian)
        runs = torch.arange(run_count * frames_per_hessian, device=scales.device).clamp(max=count - 1)
        runs = runs.view(run_count, frames_per_hessian)
        shared = equations.hessian.new_zeros(run_count, *equations.hessian.shape[1:])
        self._add_hessians(shared, equations.layout, bones.at(runs[:, frames_per_hessian // 2]), scales[runs].amax(1))
        for offset in range(frames_per_hessian):
            hessians = equations.hessian[offset::frames_per_hessian]
            hessians += shared[: len(hessians)]

    def _add_hessians(self, hessians: Tensor, layout: BlockLayout, bones: Bones, scales: Tensor) -> None:
        """Add JᵀJ of the points, times their (F, N) scales, to the Hessians of F frames that have that layout."""
        for part in self._jacobian.parts(bones, scales):
            transposed = part.columns.flatten(0, 2).T.contiguous().unflatten(1, (len(part.dofs), -1))
            columns = layout.columns(POSE).start + part.dofs
            cells = (columns[:, None] * layout.dofs + columns).flatten().expand(len(scales), -1)
            hessians.flatten(1).scatter_add_(1, cells, (transposed @ transposed.mT).flatten(1))

    def pose_jacobian_transposed(self, bones: Bones, scales: Tensor) -> Tensor:
        """Return the transposed Jacobian by the pose, (F, 6 + A, 3N), of the points times their (F, N) scales."""
        columns = scales.new_zeros(self.skeleton.dofs * self.count, 3, len(scales))
        for part in self._jacobian.parts(bones, scales):
            cells = part.dofs[:, None] * self.count + part.points
            columns.index_add_(0, cells.flatten(), part.columns.flatten(0, 1))
        return columns.flatten(0, 1).T.contiguous().unflatten(1, (self.skeleton.dofs, -1))

    def rest_jacobian(self, bones: Bones) -> Tensor:
        """Return the (F, N, 3, 3) Jacobian of each point by its own rest position, which is Σₖ wₖ Rₖ."""
        return self._blended_axes(bones).permute(3, 0, 2, 1)

    def shape_jacobian(self, bones: Bones, directions: Array | None = None) -> Tensor:
        """Return the (F, N, 3, S) Jacobian by the shape.

        Shape moves the joints. It moves the points' rest positions too if their (S, N, 3) `directions` are given.
        """
        skeleton = self.skeleton
        axes = bones.transforms[:, :3]
        parent_axes = axes[constant_indices(skeleton.parents, axes)]
        parent_axes[0] = 0  # the root is where the translation puts it, whatever the shape
        # Moving a joint by e at rest moves all that it carries by (R_parent − R) e.
        joint_directions = skeleton.tensor(skeleton.body.joint_directions[:, skeleton.joints])
        moves = torch.einsum("kbaf,skb->fkas", parent_axes - axes, joint_directions)
        by_joints = (skeleton.tensor(self._carried) @ moves.flatten(2)).unflatten(2, (3, -1))
        if directions is None:
            return by_joints
        return by_joints + self.rest_jacobian(bones) @ skeleton.tensor(directions.transpose(1, 2, 0))

    @property
    def merge_key(self) -> Hashable:
        return self.skeleton, self._offset_bases is None

    def merged(self, parts: Sequence["SkinPoints"], frames: Sequence[Tensor]) -> "SkinPoints":
        return _stacked(tuple(part for part, own in zip(parts, frames) for _ in range(len(own))))

    @cached_property
    def _jacobian(self) -> PointJacobian:
        return PointJacobian(self.skeleton, self._skinning, self._carried)

    def _blended_axes(self, bones: Bones) -> Tensor:
        """Return the (N, 3, 3, F) three world axes of each point."""
        return times_rows(self._weights, bones.transforms[:, :3])


class _StackedPoints(SkinPoints):
    """The points of S equal segments of frames, each on its own body. Their matrices have a first axis of S.

    Segments with fewer points are padded with some that have no skin weight. It serves the terms of a merged step.
    """

    def __init__(self, segments: Sequence[SkinPoints]) -> None:
        self.skeleton = segments[0].skeleton
        self.count = max(points.count for points in segments)
        self._carried = self._padded([points._carried for points in segments])
        self._skinning = self._padded([points._skinning for points in segments])
        self._weights, skinning = self.skeleton.tensors(self._skinning[..., 3], self._skinning)
        self._skinning_matrix = skinning.flatten(2)
        self._joint_offsets = torch.stack([points._joint_offsets for points in segments], dim=2)
        self._offset_bases = None
        if bases := [points._offset_bases for points in segments if points._offset_bases]:
            by_corrective, by_mode = (pad_sequence(list(each), batch_first=True) for each in zip(*bases))
            self._offset_bases = (by_corrective, by_mode)

    def pose(self, poses: Poses) -> Bones:
        length = len(poses) // len(self._carried)
        return self.skeleton.pose(poses, self._joint_offsets.repeat_interleave(length, dim=2))

    def _padded(self, arrays: Sequence[Array]) -> Array:
        stacked = np.zeros((len(arrays), self.count, *arrays[0].shape[1:]))
        for row, array in zip(stacked, arrays):
            row[: len(array)] = array
        return stacked


_stacked = lru_cache(maxsize=4)(_StackedPoints)  # the same takes are merged step after step
