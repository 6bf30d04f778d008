"""How people usually stand and move: a mixture of Gaussians over the body's joint angles."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array
from .model import ASSETS


@dataclass(frozen=True, eq=False)
class PoseMixture:
    """A Gaussian mixture of K components over A joint angles, in radians."""

    shares: Array  # (K,) the mixing weights
    means: Array  # (K, A)
    covariances: Array  # (K, A, A)

    def sigmas(self) -> Array:
        """Return the (A,) standard deviations of the whole mixture, by the law of total variance."""
        within_components = self.covariances.diagonal(axis1=1, axis2=2)
        between_components = (self.means - self.shares @ self.means) ** 2
        return np.sqrt(self.shares @ (within_components + between_components))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return (count, A) random poses, as many from the rare components as from the common ones."""
        components = np.arange(count) % len(self.shares)
        noise = rng.standard_normal((count, self.means.shape[1]))
        for component, factor in enumerate(np.linalg.cholesky(self.covariances)):
            own = components == component
            noise[own] = noise[own] @ factor.T
        return self.means[components] + noise


@cache
def load_pose_prior() -> PoseMixture:
    with np.load(ASSETS / "pose_prior.npz") as stored:
        return PoseMixture(**stored)
