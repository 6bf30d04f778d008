"""Keep each marker near its layout's site, measured along the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...runtime.device import constant
from ..blocks import block_diagonal
from ..body_estimate import PLACEMENTS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..robust import cauchy_weights
from ..schur import SchurSystem

OUTLIER_SIGMAS = 2.5  # c; a marker this far from its site was more likely put somewhere else
ACROSS_SKIN = 0.3  # the factor on the residual along the normal, which keeps a marker on its side of a limb


@dataclass(frozen=True)
class SitePriorTerm:
    """The prior on where markers are placed, which is MoSh's initialisation term.

    cost = Σᵢ ρ(‖(I − (1 − a) nᵢnᵢᵀ) (mᵢ − sᵢ(β) − hᵢnᵢ)‖² / σᵢ²; c)

    mᵢ is the marker at rest, sᵢ its site on the skin, nᵢ the normal there and hᵢ its standoff. a is ACROSS_SKIN. The
    normals are held still within a step.
    """

    standoffs: Array  # (N,) metres from the skin to each marker's centre
    sigmas: Array  # (N,) metres

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        normals = estimate.site_normals
        differences = estimate.offsets_from(estimate.sites) - normals * constant(self.standoffs[:, None], normals)
        along_skin = constant(np.eye(3), normals) - (1 - ACROSS_SKIN) * normals[:, :, None] * normals[:, None]
        weights = along_skin / constant(self.sigmas[:, None, None], normals)
        residuals = (weights * differences[:, None]).sum(dim=2)
        robust_scales = cauchy_weights(residuals.square().sum(dim=1, keepdim=True), OUTLIER_SIGMAS).sqrt()
        weights = weights * robust_scales[..., None]

        by_shape = -(weights @ estimate.directions_at(estimate.sites)).flatten(0, 1)
        by_placements = block_diagonal(weights[None])[0]
        system.add_shared_residuals((residuals * robust_scales).flatten(), {SHAPE: by_shape, PLACEMENTS: by_placements})
