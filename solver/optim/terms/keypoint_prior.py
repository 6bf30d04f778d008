"""Keep each keypoint near the joint or the landmark that it is named after."""

from dataclasses import dataclass

from ...arrays import Array
from ...body.keypoint_places import KeypointModel
from ...runtime.device import constant
from ..body_estimate import KEYPOINT_PLACES, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..robust import cauchy_weights
from ..schur import SchurSystem

OUTLIER_SIGMAS = 2.5  # c; a keypoint this far from the body's was more likely defined in another way


@dataclass(frozen=True)
class KeypointPriorTerm:
    """The term that ties the shape to keypoints, by the lengths between them.

    cost = Σᵢ ρ(‖mᵢ − kᵢ(β)‖² / σᵢ²; c)

    mᵢ is where the source has the keypoint on the body at rest, and kᵢ where the body has it. Their difference is the
    source's bias.
    """

    model: KeypointModel
    sigmas: Array  # (K,) metres

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        places = estimate.shared.block(KEYPOINT_PLACES).view(-1, 3)
        directions = constant(self.model.directions.transpose(1, 2, 0), places)  # (K, 3, S)
        sigmas = constant(self.sigmas[:, None], places)
        residuals = (places - constant(self.model.rest, places) - directions @ estimate.coefficients) / sigmas
        robust_scales = cauchy_weights(residuals.square().sum(dim=1, keepdim=True), OUTLIER_SIGMAS).sqrt()
        weights = (robust_scales / sigmas).expand(-1, 3).flatten()
        by_shape = -weights[:, None] * directions.flatten(0, 1)
        system.add_shared_residuals(
            (residuals * robust_scales).flatten(), {SHAPE: by_shape, KEYPOINT_PLACES: weights.diag()}
        )
