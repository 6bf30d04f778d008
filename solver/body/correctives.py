"""Pose correctives as in SMPL: blend shapes that are linear in R - I of a joint, and so vanish at rest."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_quaternions, quaternion_product


@dataclass(frozen=True, eq=False)
class Correctives:
    """C blend shapes over V vertices. Each one's value is Σ form ⊙ (R − I), for its joint's local rotation R."""

    joints: Array  # (C,) the joint that drives each
    forms: Array  # (C, 3, 3) the weight of each entry of R - I
    directions: Array  # (C, V, 3) metres on the neutral body
    stoutness: Array  # (S,) how each shape direction changes girth, as a share of the neutral body's
    joined: tuple[tuple[int, int], ...] = ()  # a twist joint, and its child whose correctives go by the two together

    def values(self, rotations: Array) -> Array:
        """Return the (F, C) values for (F, J, 4) local quaternions."""
        if self.joined:
            rotations = rotations.copy()
        for twist, joint in self.joined:
            rotations[:, joint] = quaternion_product(rotations[:, twist], rotations[:, joint])
        from_rest = matrices_from_quaternions(rotations[:, self.joints]) - np.eye(3)
        return (from_rest * self.forms).sum(axis=(2, 3))

    def scale(self, shape: Array) -> float:
        """Return the factor on the directions for a shape. A stouter body loses more volume in a bend."""
        return 1 + float(shape @ self.stoutness)


@cache
def load_correctives() -> Correctives:
    """Return the bundled body's correctives."""
    with np.load(Path(__file__).parents[1] / "assets" / "correctives.npz") as stored:
        return Correctives(
            stored["joints"], stored["forms"], stored["directions"].astype(np.float32), stored["stoutness"]
        )
