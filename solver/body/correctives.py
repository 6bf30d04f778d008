"""Pose correctives as in SMPL: blend shapes that are linear in R - I of a joint, and so vanish at rest."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array, matrices_from_quaternions
from .model import ASSETS


@dataclass(frozen=True, eq=False)
class Correctives:
    joints: Array  # (C,) whose local rotation drives each
    forms: Array  # (C, 3, 3) the weight of each entry of R - I
    directions: Array  # (C, V, 3) metres on the neutral body
    stoutness: Array  # (S,) how each shape direction changes girth, as a share of the neutral body's

    def values(self, rotations: Array) -> Array:
        """(F, C) from (F, J, 4) local quaternions."""
        return ((matrices_from_quaternions(rotations[:, self.joints]) - np.eye(3)) * self.forms).sum(axis=(2, 3))

    def scale(self, shape: Array) -> float:
        """A stouter body loses more in a bend."""
        return 1 + float(shape @ self.stoutness)


@cache
def load_correctives() -> Correctives:
    with np.load(ASSETS / "correctives.npz") as stored:
        return Correctives(
            stored["joints"], stored["forms"], stored["directions"].astype(np.float32), stored["stoutness"]
        )
