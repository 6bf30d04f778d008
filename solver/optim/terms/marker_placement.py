"""The marker term while shape and the markers' places are still unknown."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..kinematics import Bones
from ..schur import Estimate, SchurSystem
from .markers import MarkerTerm


@dataclass(frozen=True)
class MarkerPlacementTerm:
    """The data term of calibration.

    cost = Σ_frames Σᵢ ρ(‖pᵢ(θ, β, mᵢ) − yᵢ‖²; c) / σ²

    mᵢ is the marker's place on the body at rest, and yᵢ where it was seen. Each frame has its own θ, and all share β
    and m.
    """

    observed: Tensor  # (F, N, 3) metres, NaN where unseen
    outlier_distance: float

    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None:
        points = estimate.markers
        frames = torch.arange(len(self.observed), device=self.observed.device)
        residuals, scales, _ = MarkerTerm(points, self.observed, self.outlier_distance).residuals(bones, frames)
        first = len(estimate.shape)  # the places follow the shape among the shared unknowns
        count = points.count
        by_shared = residuals.new_zeros(*residuals.shape, estimate.size)
        by_shared[..., :first] = points.shape_jacobian(bones) * scales[..., None, None]
        # Each marker depends on its own place alone, so those derivatives fill a diagonal of blocks.
        own_placements = by_shared[..., first : first + 3 * count].unflatten(3, (count, 3)).diagonal(dim1=1, dim2=3)
        own_placements.copy_((points.rest_jacobian(bones) * scales[..., None, None]).movedim(1, 3))
        equations.add_frame_rows(points.pose_jacobian(bones, scales), by_shared.flatten(1, 2), residuals.flatten(1))
