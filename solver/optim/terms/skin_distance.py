"""Each marker's centre stands its radius, its base and its site's lift above the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..kinematics import Bones
from ..schur import Estimate, SchurSystem

OUTLIER_SIGMAS = 3.0  # beyond this a marker is more likely on clothing or a mount than on a larger body


@dataclass(frozen=True)
class SkinDistanceTerm:
    """The term that ties the shape to the markers.

    eᵢ = nᵢ·(mᵢ − sᵢ(β)) − hᵢ
    cost = eᵀ (diag(σᵢ²) + σ_common² 11ᵀ)⁻¹ e

    mᵢ is the marker at rest, sᵢ the skin under it, nᵢ the normal there and hᵢ the standoff. A marker that stands too
    high has its σᵢ widened by Cauchy's weight, and one that is too deep does not.
    """

    standoffs: Array  # (N,) metres
    sigmas: Array  # (N,) metres
    common_sigma: float  # metres by which all standoffs may be off together, as when the markers' size is a guess

    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None:
        offsets, jacobian, normals = estimate.offsets_from(estimate.anchors)
        excess = ((offsets * normals).sum(axis=1) - self.standoffs) / self.sigmas
        scales = 1 / np.hypot(1, excess.clip(0) / OUTLIER_SIGMAS)
        rows = np.einsum("na,nag->ng", normals * (scales / self.sigmas)[:, None], jacobian)
        common = self.common_sigma * scales / self.sigmas
        whitening = np.linalg.inv(np.linalg.cholesky(np.eye(len(rows)) + np.outer(common, common)))
        equations.add_rows(whitening @ rows, whitening @ (excess * scales))
