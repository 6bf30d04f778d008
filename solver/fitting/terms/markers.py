"""Each model marker should be where its marker was seen."""

from dataclasses import dataclass

from torch import Tensor

from ..equations import FrameEquations, cauchy
from ..kinematics import Bones, SkinPoints

NOISE = 0.008  # metres: mostly skin sliding over bone, which the model does not explain
OUTLIER_DISTANCE = 0.03  # metres at which a marker's pull is halved


@dataclass(frozen=True)
class Markers:
    points: SkinPoints
    observed: Tensor  # (T, N, 3) metres, NaN where unseen
    outlier_distance: float = OUTLIER_DISTANCE
    tissue: Tensor | None = None  # coefficients for the same frames as `observed`
    noise: Tensor | float = NOISE  # (N,) each marker's own

    def residuals(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Weighted residuals (F, N, 3), the (F, N) scales that weighted them, and the (F,) cost."""
        tissue = None if self.tissue is None else self.tissue[frames]
        misses = self.points.positions(bones, tissue) - self.observed[frames]
        seen = misses[..., 0].isfinite()
        misses = misses.nan_to_num()
        costs, weights = cauchy((misses * misses).sum(dim=2), self.outlier_distance)
        scales = weights.sqrt() * seen / self.noise
        return misses * scales[..., None], scales, (costs / self.noise**2).sum(dim=1)

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, scales, cost = self.residuals(bones, frames)
        equations.add_points(self.points, bones, scales, residuals)
        equations.cost += cost
