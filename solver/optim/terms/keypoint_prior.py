"""Keep each keypoint near the joint or the landmark that it is named after."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...body.keypoint_places import KeypointModel
from ..body_estimate import KEYPOINT_PLACES, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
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
        residuals = (estimate.keypoint_places - self.model.at(estimate.shape)) / self.sigmas[:, None]
        robust_scales = 1 / np.hypot(1, np.linalg.norm(residuals, axis=1) / OUTLIER_SIGMAS)
        weights = np.repeat(robust_scales / self.sigmas, 3)
        by_shape = -weights[:, None] * self.model.directions.reshape(-1, len(weights)).T
        system.add_shared_residuals(
            (residuals * robust_scales[:, None]).ravel(), {SHAPE: by_shape, KEYPOINT_PLACES: np.diag(weights)}
        )
