"""The marker term while shape and the markers' places are still unknown."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..joint_equations import Estimate, JointEquations
from ..kinematics import Bones
from .markers import Markers


@dataclass(frozen=True)
class PlacedMarkers:
    observed: Tensor  # (F, N, 3) metres, NaN where unseen
    outlier_distance: float

    def add(self, equations: JointEquations, estimate: Estimate, bones: Bones) -> None:
        points, frames = estimate.markers, torch.arange(len(self.observed), device=self.observed.device)
        residuals, scales, _ = Markers(points, self.observed, self.outlier_distance).residuals(bones, frames)
        first, count = len(estimate.shape), points.count
        by_shared = residuals.new_zeros(*residuals.shape, estimate.size)
        by_shared[..., :first] = points.shape_jacobian(bones) * scales[..., None, None]
        own_placements = by_shared[..., first : first + 3 * count].unflatten(3, (count, 3)).diagonal(dim1=1, dim2=3)
        own_placements.copy_((points.rest_jacobian(bones) * scales[..., None, None]).movedim(1, 3))
        equations.add_frame_rows(points.pose_jacobian(bones, scales), by_shared.flatten(1, 2), residuals.flatten(1))
