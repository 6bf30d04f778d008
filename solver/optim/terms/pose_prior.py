"""Keep to poses that people take. The mixture has Student's heavy tails, so an acrobat is not held back."""

import copy
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from torch import Tensor

from ...body.pose_mixture import PoseMixture
from ..forward_kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations
from ..poses import ANGLES

STRENGTH = 0.15  # below one, as a pose lasts for many frames and would otherwise be counted in each
TAIL_DEGREES = 30.0  # ν, the degrees of freedom; fewer make the tails heavier
TEMPERATURE = 4.0  # it blends the components, so the pose does not jump from one to the next


class PosePriorTerm:
    """The pose prior: a mixture of K Student's t distributions over the A joint angles.

    Eₖ = log det Σₖ − 2 log πₖ + (ν + A) log(1 + (θ − μₖ)ᵀ Σₖ⁻¹ (θ − μₖ) / ν)
    cost = −strength · 2T log Σₖ exp(−Eₖ / 2T)

    That is a soft minimum, at the temperature T, of the components' negative log likelihoods. Its Hessian is
    approximated by the components' precisions, weighted as in the gradient.
    """

    def __init__(self, skeleton: Skeleton, prior: PoseMixture) -> None:
        self.strength = STRENGTH
        self._means, self._precisions, self._energies_at_means = _components(skeleton, prior)

    def scaled(self, factor: float) -> "PosePriorTerm":
        """Return the same prior with its strength multiplied by `factor`."""
        scaled = copy.copy(self)
        scaled.strength *= factor
        return scaled

    @property
    def merge_key(self) -> Hashable:
        return id(self._precisions), self.strength

    def merged(self, parts: Sequence[Self], frames: Sequence[Tensor]) -> Self:
        return self

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        offsets = bones.poses.angles - self._means  # (K, F, A)
        precision_offsets = offsets @ self._precisions
        squared_mahalanobis = (offsets * precision_offsets).sum(dim=2)
        power = TAIL_DEGREES + offsets.shape[2]
        energies = self._energies_at_means + power * (squared_mahalanobis / TAIL_DEGREES).log1p()
        scores = -energies / (2 * TEMPERATURE)
        responsibilities = scores.softmax(dim=0)
        weights = self.strength * responsibilities * power / (TAIL_DEGREES + squared_mahalanobis)
        equations.add_hessians(ANGLES, weights.T, self._precisions)
        equations.gradient[:, equations.layout.columns(ANGLES)] += (weights[..., None] * precision_offsets).sum(dim=0)
        equations.cost -= self.strength * 2 * TEMPERATURE * scores.logsumexp(dim=0)


@lru_cache(maxsize=4)
def _components(skeleton: Skeleton, prior: PoseMixture) -> list[Tensor]:
    """Return the components' (K, 1, A) means, (K, A, A) precisions and (K, 1) energies at their means."""
    covariances = prior.covariances.astype(float)
    energies = np.linalg.slogdet(covariances)[1] - 2 * np.log(prior.shares)
    return skeleton.tensors(prior.means[:, None], np.linalg.inv(covariances), (energies - energies.min())[:, None])
