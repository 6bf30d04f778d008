"""Each marker stays near its layout's site, measured along the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...body.surface import Anchors
from ..kinematics import Bones
from ..schur import Estimate, SchurSystem

OUTLIER_SIGMAS = 2.5  # c; a marker this far from its site was more likely put somewhere else
ACROSS_SKIN = 0.3  # the share of the pull that acts along the normal, which keeps a marker on its side of a limb


@dataclass(frozen=True)
class SitePriorTerm:
    """The prior on where markers are placed.

    cost = Σᵢ ρ(‖(I − (1 − a) nᵢnᵢᵀ) (mᵢ − sᵢ(β) − hᵢnᵢ)‖² / σᵢ²; c)

    mᵢ is the marker at rest, sᵢ its site on the skin, nᵢ the normal there and hᵢ its standoff. a is ACROSS_SKIN.
    """

    anchors: Anchors
    standoffs: Array  # (N,) metres
    sigmas: Array  # (N,) metres

    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None:
        offsets, jacobian, normals = estimate.offsets_from(self.anchors)
        metric = (np.eye(3) - (1 - ACROSS_SKIN) * normals[:, :, None] * normals[:, None]) / self.sigmas[:, None, None]
        residuals = np.einsum("nab,nb->na", metric, offsets - normals * self.standoffs[:, None])
        scales = 1 / np.hypot(1, np.linalg.norm(residuals, axis=1, keepdims=True) / OUTLIER_SIGMAS)
        rows = (metric * scales[..., None]) @ jacobian
        equations.add_rows(rows.reshape(-1, estimate.size), (residuals * scales).ravel())
