"""The tissue of tracked poses: what the solver's bones and markers tell the estimate in tissue/."""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..tissue.dynamics import Dynamics
from ..tissue.estimate import TissueEstimator
from ..tissue.model import load_tissue
from .kinematics import SkinPoints
from .poses import Poses

BATCH = 2048


class Flesh:
    def __init__(self, markers: SkinPoints, dynamics: Dynamics, firm: bool = False) -> None:
        """`firm` flesh does not move."""
        assert markers.tissue_directions is not None
        self._markers, self._dynamics, self.shape = markers, dynamics, dynamics.shape
        self.firm = firm
        self._carriers = SkinPoints(markers.skeleton, dynamics.shape, *dynamics.carriers())
        self.estimator = TissueEstimator(markers.tissue_directions, dynamics.softness)

    def tissue(self, poses: Poses, observed: Tensor, rate: float) -> Array:
        """(F, T) coefficients for consecutive poses and their (F, N, 3) markers."""
        if self.firm:
            return np.zeros((len(poses), len(load_tissue().names)), np.float32)
        parts = []
        for values, seen in zip(poses.values.split(BATCH), observed.split(BATCH)):
            bones = self._markers.pose(Poses(values))
            misses = ((seen - self._markers.positions(bones))[..., None] * self._markers.rest_jacobian(bones)).sum(
                dim=2
            )
            parts.append((misses, self._carriers.positions(bones), self._carriers.rest_jacobian(bones)))
        misses, centres, turns = (np.ascontiguousarray(torch.cat(part).cpu().numpy()) for part in zip(*parts))
        return self.estimator.estimate(self._dynamics.swing(centres, turns, rate), misses, rate)
