"""The tissue of tracked poses: what the solver's bones and markers tell the estimate in tissue/."""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..contact.patches import CONTACTS
from ..geometry.filters import smoothed
from ..optim.kinematics import SkinPoints
from ..optim.poses import Poses
from ..runtime.windows import by_window
from ..tissue.dynamics import Dynamics
from ..tissue.estimate import TissueEstimator
from ..tissue.modes import load_tissue

SETTLING = 0.04  # seconds in which a seat stops the flesh on it


class TissueFit:
    def __init__(self, markers: SkinPoints, dynamics: Dynamics, firm: bool = False) -> None:
        """`firm` flesh does not move."""
        still = np.zeros((len(load_tissue().names), markers.count, 3), np.float32)  # as keypoints at joints are
        self._markers, self._dynamics, self.shape = markers, dynamics, dynamics.shape
        self.firm = firm
        self._carriers = SkinPoints(markers.skeleton, dynamics.shape, *dynamics.carriers())
        self.estimator = TissueEstimator(
            still if markers.tissue_directions is None else markers.tissue_directions, dynamics.softness
        )

    def tissue(self, poses: Poses, observed: Tensor, rate: float) -> Array:
        """(F, T) coefficients for consecutive poses and their (F, N, 3) markers."""
        if self.firm:
            return np.zeros((len(poses), len(load_tissue().names)), np.float32)

        def read(window: slice) -> tuple[Tensor, Tensor, Tensor]:
            bones = self._markers.pose(poses[window])
            misses = self._markers.rest_misses(bones, observed[window])
            return misses, self._carriers.positions(bones), self._carriers.rest_jacobian(bones).contiguous()

        misses, centres, turns = (
            torch.cat(part).cpu().numpy() for part in zip(*by_window(read, len(poses), observed.device))
        )
        return self.estimator.estimate(self._dynamics.swing(centres, turns, rate), misses, rate)

    @staticmethod
    def stilled(tissue: Array, contacts: Array, rate: float) -> Array:
        """(F, T) without the swing of the flesh that (F, C) contacts say is sat on."""
        for side in "lr":
            if (seated := contacts[:, CONTACTS.index(f"buttock_{side}")]).any():
                modes = np.char.startswith(load_tissue().names, f"buttock_{side}")
                modes |= np.char.startswith(load_tissue().names, f"thigh_{side}")
                tissue[:, modes] *= 1 - smoothed(seated.astype(float), SETTLING * rate)[:, None]
        return tissue
