"""Give a body whose girth nothing shows the mass that is usual for its height."""

from dataclasses import dataclass

import numpy as np

from ...body.age_groups import usual_mass
from ..body_estimate import SHAPE, BodyEstimate
from ..forward_kinematics import Bones
from ..schur import SchurSystem

KEYPOINT_SIGMA = 0.5  # kilograms; so small that a detector's narrow hips or shoulders make no one thin
PLATE_SIGMA = 4.0  # kilograms; plates do show a little of the girth
HEIGHT_STEP = 0.01  # metres, for the usual mass's slope


@dataclass(frozen=True)
class AverageBuildTerm:
    """What stands in for the markers on the skin when a take has only keypoints, or only plates.

    cost = (mass(β) − m(height(β)))² / σ²

    m(h) is the usual mass of people of height h, be they children or adults.
    """

    sex: str
    sigma: float = KEYPOINT_SIGMA

    def add(self, system: SchurSystem, estimate: BodyEstimate, bones: Bones) -> None:
        body = estimate.skeleton.body
        height = float(np.ptp(estimate.vertices[:, 2]))
        usual, taller = (usual_mass(body, self.sex, height + step) for step in (0, HEIGHT_STEP))
        mass_slopes = body.mass_slopes(estimate.vertices)
        by_shape = mass_slopes - (taller - usual) / HEIGHT_STEP * body.height_slopes(estimate.vertices)
        residual = body.mass(estimate.shape) - usual
        system.add_shared_residuals(np.array([residual]) / self.sigma, {SHAPE: by_shape[None] / self.sigma})
