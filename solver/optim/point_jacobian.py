"""The Jacobian of skinned points by the pose, without most of its zeros.

A rotation about the axis a of a joint moves a point by a × l. The lever l is the sum, over that joint and its
descendants, of each one's skin weight times the offset from the joint to where that one alone would put the point.
No leg moves an arm, so the points on the legs and the other points each get a dense matrix over only the degrees of
freedom that move them. That saves two thirds of the work in the normal equations.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from .forward_kinematics import Bones, Skeleton, cross_rows
from .poses import TRANSLATION


@dataclass(frozen=True)
class JacobianPart:
    """The derivatives of R of the points' 3N coordinates by the M degrees of freedom that move them."""

    transposed: Tensor  # (F, M, R)
    dofs: Tensor  # (M,) among the pose's
    rows: Tensor  # (R,) among the 3N


class PointJacobian:
    """The pattern of that Jacobian for N points, which is the same in every pose.

    A pair is a point and a joint that carries some of it. A move is a pair and one of its joint's axes.
    """

    def __init__(self, skeleton: Skeleton, skinning: Array, carried: Array) -> None:
        """Take the points' (N, K, 4) coefficients on the transforms, and the (N, K) shares that each joint carries."""
        self._skeleton = skeleton
        pair_points, pair_joints = np.nonzero(carried)
        # Like a point, a lever is linear in the transforms.
        levers = skinning[pair_points] * skeleton.lineage.T[pair_joints, :, None]
        levers[np.arange(len(levers)), pair_joints, 3] -= carried[pair_points, pair_joints]
        move_pairs, move_axes = np.nonzero(pair_joints[:, None] == skeleton.axis_joints)
        self._levers = skeleton.tensor(levers).flatten(1)
        self._pair_points = skeleton.index(pair_points)
        self._move_pairs = skeleton.index(move_pairs)
        self._move_axes = skeleton.index(move_axes)

        # The entries that are not zero: three for each move, and then one for each coordinate, by the translation.
        move_rows = 3 * pair_points[move_pairs, None] + np.arange(3)
        translation_dofs = np.arange(skeleton.dofs)[skeleton.layout.columns(TRANSLATION)]
        rows = np.r_[move_rows.ravel(), np.arange(3 * len(carried))]
        dofs = np.r_[skeleton.axis_dofs[move_axes].repeat(3), np.tile(translation_dofs, len(carried))]
        thighs = [skeleton.joint(f"thigh_{side}") for side in "lr"]
        self._pack(rows, dofs, on_legs=carried[:, thighs].any(axis=1)[rows // 3])

    def _pack(self, rows: Array, dofs: Array, on_legs: Array) -> None:
        """Give each entry its cell in one buffer that holds the parts' matrices one after the other."""
        cells = np.zeros(len(rows), int)
        self._parts: list[tuple[Tensor, Tensor]] = []
        self._part_sizes: list[int] = []
        for in_part in (on_legs, ~on_legs):
            if not in_part.any():
                continue
            part_dofs, dof_numbers = np.unique(dofs[in_part], return_inverse=True)
            part_rows, row_numbers = np.unique(rows[in_part], return_inverse=True)
            cells[in_part] = sum(self._part_sizes) + dof_numbers * len(part_rows) + row_numbers
            self._parts.append((self._skeleton.index(part_dofs), self._skeleton.index(part_rows)))
            self._part_sizes.append(len(part_dofs) * len(part_rows))
        self._cells = self._skeleton.index(cells)

    def parts(self, bones: Bones, scales: Tensor) -> list[JacobianPart]:
        """Return the Jacobian at `bones`, with each point's rows multiplied by its (F, N) scale."""
        point_scales = scales.T.contiguous()
        levers = bones.combined(self._levers) * point_scales[self._pair_points, None]
        moves = cross_rows(bones.axes.index_select(0, self._move_axes), levers.index_select(0, self._move_pairs))
        entries = torch.cat([moves.flatten(0, 1), point_scales.repeat_interleave(3, dim=0)]).T.contiguous()
        # Entries are summed, as an angle with several axes moves a point by each of them.
        packed = entries.new_zeros(len(scales), sum(self._part_sizes))
        packed.scatter_add_(1, self._cells.expand_as(entries), entries)
        return [
            JacobianPart(matrix.unflatten(1, (len(dofs), len(rows))), dofs, rows)
            for matrix, (dofs, rows) in zip(packed.split(self._part_sizes, dim=1), self._parts)
        ]
