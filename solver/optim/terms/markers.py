"""Each model marker should be where its marker was seen."""

from dataclasses import dataclass

from torch import Tensor

from ..kinematics import Bones, SkinPoints
from ..normal_equations import FrameEquations, cauchy

NOISE = 0.008  # metres: mostly skin sliding over bone, which the model does not explain
OUTLIER_DISTANCE = 0.03  # metres at which a marker's pull is halved


@dataclass(frozen=True)
class MarkerTerm:
    """The data term of tracking.

    cost = Σᵢ ρ(‖pᵢ(θ) − yᵢ‖²; c) / σᵢ²

    pᵢ is the model's marker, with its tissue, and yᵢ the observed one. The sum is over the markers that are seen.
    """

    points: SkinPoints
    observed: Tensor  # (T, N, 3) metres, NaN where unseen
    outlier_distance: float = OUTLIER_DISTANCE
    tissue: Tensor | None = None  # coefficients for the same frames as `observed`
    noise: Tensor | float = NOISE  # (N,) each marker's own

    def residuals(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the (F, N, 3) weighted residuals, the (F, N) scales that weighted them, and the (F,) cost."""
        tissue = None if self.tissue is None else self.tissue[frames]
        differences = self.points.positions(bones, tissue) - self.observed[frames]
        seen = differences[..., 0].isfinite()
        differences = differences.nan_to_num()
        costs, weights = cauchy((differences * differences).sum(dim=2), self.outlier_distance)
        scales = weights.sqrt() * seen / self.noise
        return differences * scales[..., None], scales, (costs / self.noise**2).sum(dim=1)

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, scales, cost = self.residuals(bones, frames)
        equations.add_points(self.points, bones, scales, residuals)
        equations.cost += cost
