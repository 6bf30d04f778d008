"""Estimate the soft tissue of tracked poses, by handing their motion and their markers' residuals to tissue/."""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..contact.patches import CONTACTS
from ..geometry.filters import smoothed
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..runtime.device import downloaded
from ..runtime.windows import by_window
from ..tissue.dynamics import Dynamics
from ..tissue.estimate import TissueEstimator
from ..tissue.modes import load_tissue

SEAT_DAMPING_SECONDS = 0.04  # over which a seat stops the flesh on it, so that it does not stop with a jerk


class TissueFit:
    """Estimate T tissue coefficients a frame. The flesh's dynamics are the prior, and the markers correct it."""

    def __init__(self, markers: SkinPoints, dynamics: Dynamics, firm: bool = False) -> None:
        """`firm` flesh does not move."""
        self.shape = dynamics.shape
        self.firm = firm
        self._markers = markers
        self._dynamics = dynamics
        self._region_centres = SkinPoints(markers.skeleton, dynamics.shape, *dynamics.carriers())
        self._mode_count = len(load_tissue().names)
        directions = markers.tissue_directions
        if directions is None:  # points that are not on the skin, such as keypoints at joints, say nothing of it
            directions = np.zeros((self._mode_count, markers.count, 3), np.float32)
        self.estimator = TissueEstimator(directions, dynamics.softness)

    def coefficients(self, poses: Poses, observed: Tensor, rate: float) -> Array:
        """Return the (F, T) coefficients for consecutive poses and their (F, N, 3) observed markers."""
        if self.firm:
            return np.zeros((len(poses), self._mode_count), np.float32)

        def measure(window: slice) -> tuple[Tensor, Tensor, Tensor]:
            bones = self._markers.pose(poses[window])
            residuals = self._markers.rest_residuals(bones, observed[window])
            centres = self._region_centres.positions(bones)
            rotations = self._region_centres.rest_jacobian(bones).contiguous()
            return residuals, centres, rotations

        windows = by_window(measure, len(poses), observed.device)
        residuals, centres, rotations = downloaded(*map(torch.cat, zip(*windows)))
        simulated = self._dynamics.swing(centres, rotations, rate)
        return self.estimator.estimate(simulated, residuals, rate)


def damped_where_seated(tissue: Array, contacts: Array, rate: float) -> Array:
    """Fade out, in place, the (F, T) coefficients of each buttock and thigh while the (F, C) contacts seat it."""
    mode_names = load_tissue().names
    for side in "lr":
        seated = contacts[:, CONTACTS.index(f"buttock_{side}")]
        if not seated.any():
            continue
        modes = [name.startswith((f"buttock_{side}", f"thigh_{side}")) for name in mode_names]
        damping = smoothed(seated.astype(float), SEAT_DAMPING_SECONDS * rate)
        tissue[:, modes] *= 1 - damping[:, None]
    return tissue
