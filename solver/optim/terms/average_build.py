"""Give a body whose girth nothing shows the mass that is usual for its height."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from ...arrays import Array
from ...body.age_groups import usual_mass
from ...body.model import SEXES, BodyModel
from ...runtime.device import constant
from ..body_estimate import SHAPE, BodyEstimate
from ..forward_kinematics import Bones
from ..schur import SchurSystem

KEYPOINT_SIGMA = 0.5  # kilograms; so small that a detector's narrow hips or shoulders make no one thin
PLATE_SIGMA = 4.0  # kilograms; plates do show a little of the girth
HEIGHT_STEP = 0.01  # metres, of the table of usual masses and of their slope
TABLE_HEIGHTS = np.arange(0.5, 3, HEIGHT_STEP)  # metres; beyond them the table runs straight


@dataclass(frozen=True)
class AverageBuildTerm:
    """What stands in for the markers on the skin when a take has only keypoints, or only plates.

    cost = (mass(β) − m(height(β)))² / σ²

    m(h) is the usual mass of people of height h, be they children or adults.
    """

    sex: str
    sigma: float = KEYPOINT_SIGMA

    def add(self, system: SchurSystem, estimate: BodyEstimate, bones: Bones) -> None:
        height, height_slopes = estimate.body_tensors.height(estimate.vertices)
        mass, mass_slopes = estimate.body_tensors.mass(estimate.vertices, estimate.volume_gradient)
        table = constant(_usual_masses(estimate.skeleton.body, self.sex), height)
        positions = (torch.cat([height, height + HEIGHT_STEP]) - TABLE_HEIGHTS[0]) / HEIGHT_STEP
        rows = positions.long().clamp(0, len(table) - 2)
        usual, taller = table[rows].lerp(table[rows + 1], positions - rows)
        by_shape = mass_slopes - (taller - usual) / HEIGHT_STEP * height_slopes
        system.add_shared_residuals((mass - usual) / self.sigma, {SHAPE: by_shape / self.sigma})


@lru_cache(maxsize=len(SEXES))
def _usual_masses(body: BodyModel, sex: str) -> Array:
    """Return the kilograms that are usual at each of TABLE_HEIGHTS."""
    return np.array([usual_mass(body, sex, height) for height in TABLE_HEIGHTS])
