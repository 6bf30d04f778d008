"""Give the body the height and the mass that the user measured."""

from dataclasses import dataclass

import numpy as np

from ..body_estimate import SHAPE, BodyEstimate
from ..forward_kinematics import Bones
from ..schur import SchurSystem

# Both are so small that a measurement all but fixes the body's size.
HEIGHT_SIGMA = 0.001  # metres
MASS_SIGMA = 0.1  # kilograms


@dataclass(frozen=True)
class KnownSizeTerm:
    """Measurements of the performer, each of which may be absent.

    cost = (height(β) − height)² / σ_height² + (density · volume(β) − mass)² / σ_mass²
    """

    height: float | None  # metres
    mass: float | None  # kilograms

    def add(self, system: SchurSystem, estimate: BodyEstimate, bones: Bones) -> None:
        body = estimate.skeleton.body
        if self.height:
            residual = np.ptp(estimate.vertices[:, 2]) - self.height
            by_shape = body.height_slopes(estimate.vertices)
            system.add_shared_residuals(np.array([residual]) / HEIGHT_SIGMA, {SHAPE: by_shape[None] / HEIGHT_SIGMA})
        if self.mass:
            residual = body.mass(estimate.shape) - self.mass
            by_shape = body.mass_slopes(estimate.vertices)
            system.add_shared_residuals(np.array([residual]) / MASS_SIGMA, {SHAPE: by_shape[None] / MASS_SIGMA})
