"""Keep each marker near its layout's site, measured along the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..body_estimate import PLACEMENTS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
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
        normals = estimate.normals_at(estimate.sites)
        differences = estimate.offsets_from(estimate.sites) - normals * self.standoffs[:, None]
        along_skin = np.eye(3) - (1 - ACROSS_SKIN) * normals[:, :, None] * normals[:, None]
        weights = along_skin / self.sigmas[:, None, None]
        residuals = np.einsum("nab,nb->na", weights, differences)
        robust_scales = 1 / np.hypot(1, np.linalg.norm(residuals, axis=1, keepdims=True) / OUTLIER_SIGMAS)
        weights = weights * robust_scales[..., None]

        count = len(normals)
        by_shape = -(weights @ estimate.directions_at(estimate.sites)).reshape(3 * count, -1)
        by_placements = np.einsum("nab,nm->namb", weights, np.eye(count)).reshape(3 * count, -1)
        system.add_shared_residuals((residuals * robust_scales).ravel(), {SHAPE: by_shape, PLACEMENTS: by_placements})
