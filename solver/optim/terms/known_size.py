"""The body has the height and mass that the user measured."""

from dataclasses import dataclass

import numpy as np

from ...body.model import DENSITY
from ..kinematics import Bones
from ..schur import Estimate, SchurSystem

HEIGHT_SIGMA = 0.001  # metres
MASS_SIGMA = 0.1  # kilograms


@dataclass(frozen=True)
class KnownSizeTerm:
    """Measurements of the performer, each of which may be absent.

    cost = (height(β) − height)² / σ_height² + (density · volume(β) − mass)² / σ_mass²
    """

    height: float | None  # metres
    mass: float | None  # kilograms

    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None:
        body = estimate.skeleton.body
        if self.height:
            by_shape = body.height_slopes(estimate.vertices)
            residual = np.ptp(estimate.vertices[:, 2]) - self.height
            equations.add_rows(by_shape[None] / HEIGHT_SIGMA, np.array([residual]) / HEIGHT_SIGMA)
        if self.mass:
            by_shape = DENSITY * np.tensordot(body.shape_directions, estimate.volume_gradient.astype(np.float32), 2)
            residual = body.mass(estimate.shape) - self.mass
            equations.add_rows(by_shape[None] / MASS_SIGMA, np.array([residual]) / MASS_SIGMA)
