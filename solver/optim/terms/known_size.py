"""Give the body the height and the mass that the user measured."""

from dataclasses import dataclass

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
        if self.height:
            height, by_shape = estimate.body_tensors.height(estimate.vertices)
            system.add_shared_residuals((height - self.height) / HEIGHT_SIGMA, {SHAPE: by_shape / HEIGHT_SIGMA})
        if self.mass:
            mass, by_shape = estimate.body_tensors.mass(estimate.vertices, estimate.volume_gradient)
            system.add_shared_residuals((mass - self.mass) / MASS_SIGMA, {SHAPE: by_shape / MASS_SIGMA})
