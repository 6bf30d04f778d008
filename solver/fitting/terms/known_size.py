"""The body has the height and mass that the user measured."""

from dataclasses import dataclass

import numpy as np

from ...body.model import DENSITY
from ..joint_equations import Estimate, JointEquations
from ..kinematics import Bones

HEIGHT_SLACK = 0.001  # metres
MASS_SLACK = 0.1  # kilograms


@dataclass(frozen=True)
class KnownSize:
    height: float | None  # metres
    mass: float | None  # kilograms

    def add(self, equations: JointEquations, estimate: Estimate, bones: Bones) -> None:
        body, heights = estimate.skeleton.body, estimate.vertices[:, 2]
        if self.height:
            slope = body.height_slopes(estimate.vertices)
            equations.add_rows(slope[None] / HEIGHT_SLACK, np.array([np.ptp(heights) - self.height]) / HEIGHT_SLACK)
        if self.mass:
            slope = DENSITY * np.tensordot(body.shape_directions, estimate.volume_gradient.astype(np.float32), 2)
            equations.add_rows(slope[None] / MASS_SLACK, np.array([body.mass(estimate.shape) - self.mass]) / MASS_SLACK)
