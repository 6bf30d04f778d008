"""Fit the body's shape to the surface that a depth camera measured."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ...arrays import Array
from ..body_estimate import SHAPE, BodyEstimate
from ..forward_kinematics import Bones
from ..poses import POSE
from ..schur import SchurSystem
from .depth import DepthTerm


@dataclass(frozen=True)
class DepthShapeTerm:
    """The depth term of calibration: `DepthTerm`, with the shape unknown too.

    cost = Σ_frames Σᵢ ρ((nᵢ·(pᵢ(θ, β) − qᵢ))²; c) / σ²
    """

    term_at: Callable[[Array], DepthTerm]  # for a body of the given shape
    directions: Array  # (S, N, 3) how shape moves that term's points at rest
    frames: Tensor  # (F,) of the depth maps

    def add(self, system: SchurSystem, estimate: BodyEstimate, bones: Bones) -> None:
        term = self.term_at(estimate.shape)
        linearised = term.linearised(bones, self.frames)
        points_by_shape = term.points.shape_jacobian(bones, self.directions)
        by_shape = (linearised.by_points[..., None] * points_by_shape).sum(dim=2)
        system.add_frame_residuals(linearised.residuals, {POSE: linearised.by_pose}, {SHAPE: by_shape})
