"""Fit the placements of a hand's markers to where they were seen."""

from dataclasses import dataclass

from torch import Tensor

from ..blocks import block_diagonal
from ..body_estimate import PLACEMENTS
from ..hand_kinematics import FINGER_ANGLES, HandModel, PosedHand
from ..schur import SchurSystem
from .finger_markers import SIGMA


@dataclass(frozen=True)
class FingerPlacementTerm:
    """The data term of a hand's calibration.

    cost = Σ_frames Σᵢ ‖pᵢ(φ, mᵢ) − yᵢ‖² / σ²

    Each frame has its own finger angles φ, and all share the markers' placements m. yᵢ is where a marker was seen.
    """

    observed: Tensor  # (F, M, 3) metres in the hand's rest axes, from the wrist; none is missing

    def add(self, system: SchurSystem, model: HandModel, hand: PosedHand) -> None:
        residuals = (hand.markers - self.observed).flatten(1) / SIGMA
        by_angles = hand.angle_jacobian().flatten(1, 2) / SIGMA
        by_placements = block_diagonal(hand.marker_rotations) / SIGMA
        system.add_frame_residuals(residuals, {FINGER_ANGLES: by_angles}, {PLACEMENTS: by_placements})
