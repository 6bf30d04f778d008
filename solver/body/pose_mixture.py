"""How people usually stand and move: a mixture of Gaussians over the body's joint angles."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array
from .model import ASSETS


@dataclass(frozen=True, eq=False)
class PoseMixture:
    """K components over A angles, in radians."""

    shares: Array  # (K,)
    means: Array  # (K, A)
    covariances: Array  # (K, A, A)

    def sigmas(self) -> Array:
        """(A,) each angle's standard deviation."""
        squares = self.covariances.diagonal(axis1=1, axis2=2) + (self.means - self.shares @ self.means) ** 2
        return np.sqrt(self.shares @ squares)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, A) poses, as many from the rare components as from the common ones."""
        components = np.arange(count) % len(self.shares)
        noise = rng.standard_normal((count, self.means.shape[1], 1))
        return self.means[components] + (np.linalg.cholesky(self.covariances)[components] @ noise)[..., 0]


@cache
def load_pose_prior() -> PoseMixture:
    with np.load(ASSETS / "pose_prior.npz") as stored:
        return PoseMixture(**stored)
