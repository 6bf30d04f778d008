"""The Jacobian of skinned points by the pose, without most of its zeros.

A rotation about the axis a of a joint moves a point by a × l. The lever l is the sum, over that joint and its
descendants, of each one's skin weight times the offset from the joint to where that one alone would put the point.
No limb moves another, so the points on each part of the body get a dense matrix over only the axes that move them.
That leaves an eighth of the work in the normal equations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..runtime.device import constant
from .forward_kinematics import Bones, Skeleton, cross_rows
from .poses import TRANSLATION

# The first joint of each part, parents first. A point is on the last part that carries most of it.
PART_ROOTS = ("pelvis", "spine_03", "thigh_l", "thigh_r", "upperarm_l", "upperarm_r")


@dataclass(frozen=True)
class JacobianPart:
    """The derivatives of P of the points by the root's translation, and by the axes that move them: M in all."""

    columns: Tensor  # (M, P, 3, F)
    dofs: Tensor  # (M,) among the pose's; an angle with several axes is listed for each, and their columns add up
    points: Tensor  # (P,) among the N


class _Pattern(NamedTuple):
    """What a part's entries are made of."""

    points: Tensor  # (P,)
    dofs: Tensor  # (M,)
    axes: Tensor  # (M − 3,) among the skeleton's
    levers: Tensor  # ((M − 3) · P,) for each of those axes and each point


class PointJacobian:
    """The pattern of that Jacobian for N points, which is the same in every pose.

    There is a lever for each pair of a point and a joint that carries some of it, and a zero one for all other pairs.
    """

    def __init__(self, skeleton: Skeleton, skinning: Array, carried: Array) -> None:
        """Take the points' (N, K, 4) coefficients on the transforms, and the (N, K) shares that each joint carries.

        For merged takes both have a first axis over segments, and the pattern has what any of those needs.
        """
        most_carried = abs(carried).max(axis=0) if carried.ndim == 3 else carried
        pair_points, pair_joints = np.nonzero(most_carried)
        pairs = np.arange(len(pair_points))
        # Like a point, a lever is linear in the transforms.
        levers = np.zeros((*skinning.shape[:-3], len(pairs) + 1, *skinning.shape[-2:]))
        levers[..., :-1, :, :] = skinning[..., pair_points, :, :] * skeleton.lineage.T[pair_joints, :, None]
        levers[..., pairs, pair_joints, 3] -= carried[..., pair_points, pair_joints]
        self._levers = skeleton.tensor(levers).flatten(-2)
        self._identity = constant(np.eye(3), self._levers)[:, None, :, None]

        lever_numbers = np.full(most_carried.shape, len(pairs))
        lever_numbers[pair_points, pair_joints] = pairs
        is_on_part = most_carried[:, [skeleton.joint(name) for name in PART_ROOTS]] > 0.5
        part_numbers = (is_on_part * np.arange(len(PART_ROOTS))).max(axis=1)
        translation_dofs = np.arange(skeleton.dofs)[skeleton.layout.columns(TRANSLATION)]
        patterns: list[Array] = []
        for part in np.unique(part_numbers):
            points = np.flatnonzero(part_numbers == part)
            axes = np.flatnonzero(most_carried[points].any(axis=0)[skeleton.axis_joints])
            dofs = np.r_[translation_dofs, skeleton.axis_dofs[axes]]
            part_levers = lever_numbers[points].T[skeleton.axis_joints[axes]].ravel()
            patterns += [points, dofs, axes, part_levers]
        self._lever_points, *indices = skeleton.indices(np.r_[pair_points, 0], *patterns)
        width = len(_Pattern._fields)
        self._patterns = [_Pattern(*indices[first : first + width]) for first in range(0, len(indices), width)]

    def parts(self, bones: Bones, scales: Tensor) -> Iterator[JacobianPart]:
        """Yield the Jacobian at `bones`, with each point's rows multiplied by its (F, N) scale."""
        point_scales = scales.T.contiguous()[:, None]
        levers = bones.combined(self._levers).mul_(point_scales.index_select(0, self._lever_points))
        for pattern in self._patterns:
            columns = levers.new_empty(len(pattern.dofs), len(pattern.points), 3, len(scales))
            torch.mul(self._identity, point_scales.index_select(0, pattern.points), out=columns[:3])
            axes = bones.axes.index_select(0, pattern.axes)[:, None]
            cross_rows(axes, levers.index_select(0, pattern.levers).view_as(columns[3:]), out=columns[3:])
            yield JacobianPart(columns, pattern.dofs, pattern.points)
