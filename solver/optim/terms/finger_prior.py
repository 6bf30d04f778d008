"""Keep fingers near their rest, and curling together. This also moves the fingers that have no marker."""

import numpy as np
import torch
from torch import Tensor

from ..hand_kinematics import FINGER_ANGLES, PosedHand
from ..normal_equations import FrameEquations

CURL = np.array([0, 0, 0.5, 0.7, 0.45])  # radians of a finger's five angles, as the hand closes by one σ
HAND_CURL = np.array([0.3, 1, 1, 1, 1])  # how much each finger takes part in that, from the thumb on
FINGER_CURL = 0.5  # σ of a finger's curl on its own, as a share of CURL
THUMB_SIGMAS = (0.2, 0.4, 0.4, 0.3, 0.3)  # radians by which each angle varies on its own
FINGER_SIGMAS = (0.04, 0.15, 0.3, 0.2, 0.12)  # likewise, of the other fingers


class FingerPriorTerm:
    """A Gaussian prior on a hand's 25 finger angles φ.

    cost = φᵀ Σ⁻¹ φ

    Σ is the sum of three independent motions: the whole hand curls, each finger curls, and each angle varies.
    """

    def __init__(self, device: torch.device) -> None:
        hand_curl = np.outer(HAND_CURL, CURL).ravel()
        finger_curls = np.kron(np.eye(len(HAND_CURL)), np.outer(CURL, CURL) * FINGER_CURL**2)
        own_sigmas = np.ravel([THUMB_SIGMAS] + [FINGER_SIGMAS] * 4)
        covariance = np.outer(hand_curl, hand_curl) + finger_curls + np.diag(own_sigmas**2)
        self._precision = torch.as_tensor(np.linalg.inv(covariance), device=device)

    def add(self, equations: FrameEquations, hand: PosedHand, frames: Tensor) -> None:
        angles = hand.poses.block(FINGER_ANGLES)
        gradient = angles @ self._precision
        columns = equations.layout.columns(FINGER_ANGLES)
        equations.hessian[:, columns, columns] += self._precision
        equations.gradient[:, columns] += gradient
        equations.cost += (angles * gradient).sum(dim=1)
