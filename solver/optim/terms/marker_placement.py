"""Fit the body's shape and the markers' placements to where the markers were seen."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..body_estimate import SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..poses import POSE
from ..robust import cauchy_weights
from ..schur import SchurSystem
from .markers import MARKER_SIGMA


@dataclass(frozen=True)
class MarkerPlacementTerm:
    """The data term of calibration: `MarkerTerm`, with the shape and the placements unknown too.

    cost = Σ_frames Σᵢ ρ(‖pᵢ(θ, β, mᵢ) − yᵢ‖²; c) / σ²

    mᵢ is the marker's placement, its position on the body at rest, and yᵢ where it was seen. Each frame has its own θ,
    and all share β and m. As m is an unknown of its own, β acts here only through the joints that the markers turn
    about. `SkinDistanceTerm` ties it to the skin. Like every frame's term, it is weighed down by `Calibrator`'s w.
    A keypoint is fitted in the same way, with its place at rest for m.
    """

    observed: Tensor  # (F, N, 3) metres, NaN where unseen
    outlier_distance: float  # metres: c

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        points = estimate.movable_points.posed(bones)
        differences = points.positions - self.observed
        seen = differences[..., :1].isfinite()
        differences = differences.nan_to_num()
        squares = differences.square().sum(dim=2, keepdim=True)
        scales = cauchy_weights(squares, self.outlier_distance).sqrt() * seen / MARKER_SIGMA

        def scaled(jacobian: Tensor) -> Tensor:
            return torch.mul(scales[..., None], jacobian, out=jacobian.new_empty(jacobian.shape))  # frames first

        system.add_point_residuals(
            differences * scales,
            by_frame=(POSE, scaled(points.by_pose)),
            by_shared=(SHAPE, scaled(points.by_shape)),
            by_own=(estimate.place_blocks, scaled(points.by_place)),
        )
