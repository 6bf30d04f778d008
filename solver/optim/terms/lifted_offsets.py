"""Keep keypoints as they stand to each other in the 3D pose that was lifted from a picture."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class LiftedOffsets:
    """The lifted 3D pose, which says how the first L keypoints stand to each other but not where they are.

    cost = Σₖ ‖Wₖ ((pₖ − p̄) − (oₖ − ō))‖²

    oₖ is the lifted keypoint, and a bar is the mean over the L. It is a `KeypointMeasurement`.
    """

    offsets: Tensor  # (T, L, 3) metres: o
    weights: Tensor  # (T, L, M, 3) W, whose rows are the directions in which each is known, over σ in metres

    def linearised(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.weights[frames]
        count = self.offsets.shape[1]
        centring = torch.eye(count, points.shape[1], dtype=points.dtype, device=points.device)  # p ↦ p − p̄
        centring[:, :count] -= 1 / count
        offsets = self.offsets[frames] - self.offsets[frames].mean(dim=1, keepdim=True)
        residuals = (weights * (centring @ points - offsets)[:, :, None]).sum(dim=3)
        by_points = weights[:, :, :, None] * centring[:, None, :, None]  # (F, L, M, K, 3)
        return residuals.flatten(1), by_points.flatten(1, 2).flatten(2)
