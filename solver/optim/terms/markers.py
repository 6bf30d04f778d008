"""Keep each of the model's markers where its marker was seen."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ...runtime.device import constant
from ..forward_kinematics import Bones
from ..merged_problems import joined_frames
from ..normal_equations import FrameEquations
from ..robust import cauchy_loss, cauchy_weights
from ..skin_points import SkinPoints

MARKER_SIGMA = 0.008  # metres: σ, which is mostly skin sliding over bone that the model does not explain
OUTLIER_DISTANCE = 0.03  # metres at which a marker's weight is halved


class MarkerResiduals(NamedTuple):
    residuals: Tensor  # (F, N, 3) p − y, times the scale
    scales: Tensor  # (F, N) one over metres
    cost: Tensor  # (F,)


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
    sigmas: Tensor | float = MARKER_SIGMA  # metres: σ of all markers, or (N,) of each
    frames_per_hessian: int = 1  # more suit only consecutive frames that are much alike

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, scales, cost = self.residuals(bones, frames)
        self.points.add_without_cost(equations, bones, scales, residuals, self.frames_per_hessian)
        equations.cost += cost

    def residuals(self, bones: Bones, frames: Tensor) -> MarkerResiduals:
        tissue = None if self.tissue is None else self.tissue[frames]
        differences = self.points.positions(bones, tissue) - self.observed[frames]
        seen = differences[..., 0].isfinite()
        differences = differences.nan_to_num()
        squares = (differences * differences).sum(dim=2)
        scales = cauchy_weights(squares, self.outlier_distance).sqrt() * seen / self.sigmas
        cost = (cauchy_loss(squares, self.outlier_distance) / self.sigmas**2).sum(dim=1)
        return MarkerResiduals(differences * scales[..., None], scales, cost)

    @property
    def merge_key(self) -> Hashable:
        return self.points.merge_key, self.outlier_distance, self.tissue is None, self.frames_per_hessian

    def merged(self, parts: Sequence["MarkerTerm"], frames: Sequence[Tensor]) -> "MarkerTerm":
        tissues = [part.tissue for part in parts if part.tissue is not None]
        return replace(
            self,
            points=self.points.merged([part.points for part in parts], frames),
            observed=joined_frames([part.observed for part in parts], frames, padding=torch.nan),
            tissue=joined_frames(tissues, frames) if tissues else None,
            sigmas=joined_frames([part._sigmas_by_sample() for part in parts], frames, padding=1),
        )

    def _sigmas_by_sample(self) -> Tensor:
        sigmas = self.sigmas if isinstance(self.sigmas, Tensor) else constant(self.sigmas, self.observed)
        return sigmas.expand(self.observed.shape[:2])
