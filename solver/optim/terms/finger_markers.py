"""Keep the markers of a hand's model where they were seen."""

from dataclasses import dataclass

from torch import Tensor

from ..hand_kinematics import FINGER_ANGLES, PosedHand
from ..normal_equations import FrameEquations
from ..robust import cauchy_loss, cauchy_weights

SIGMA = 0.004  # metres by which a finger's marker is off its bone's motion
OUTLIER_DISTANCE = 4 * SIGMA  # metres at which a marker's pull is halved


@dataclass(frozen=True)
class FingerMarkerTerm:
    """The data term of the fingers.

    cost = Σᵢ ρ(‖pᵢ(φ) − yᵢ‖²; c) / σ²

    φ is the fingers' angles, pᵢ the model's marker and yᵢ the observed one.
    """

    observed: Tensor  # (T, M, 3) metres in the hand's rest axes, from the wrist; none is missing

    def add(self, equations: FrameEquations, hand: PosedHand, frames: Tensor) -> None:
        differences = hand.markers - self.observed[frames]
        squares = differences.square().sum(dim=2)
        scales = cauchy_weights(squares, OUTLIER_DISTANCE).sqrt() / SIGMA
        residuals = (differences * scales[..., None]).flatten(1)
        by_angles = (hand.angle_jacobian() * scales[..., None, None]).flatten(1, 2)
        cost = cauchy_loss(squares, OUTLIER_DISTANCE).sum(dim=1) / SIGMA**2
        equations.add_residuals(residuals, {FINGER_ANGLES: by_angles}, cost)
