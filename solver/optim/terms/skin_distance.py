"""Keep each marker's centre at its standoff above the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..body_estimate import PLACEMENTS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..schur import SchurSystem
from .shared_prior import whitening_of

OUTLIER_SIGMAS = 3.0  # beyond this a marker is more likely on clothing or a mount than on a larger body


@dataclass(frozen=True)
class SkinDistanceTerm:
    """The term that ties the shape to the markers, which is MoSh's surface distance term.

    eᵢ = nᵢ·(mᵢ − sᵢ(β)) − hᵢ
    cost = eᵀ (diag(σᵢ²) + σ_common² 11ᵀ)⁻¹ e

    mᵢ is the marker at rest, sᵢ the skin under it, nᵢ the normal there and hᵢ the standoff. A marker that stands too
    high has its σᵢ widened by Cauchy's weight, and one that is too deep does not. Within a step, each marker keeps its
    place on the mesh and its normal.
    """

    standoffs: Array  # (N,) metres from the skin to each marker's centre
    sigmas: Array  # (N,) metres
    common_sigma: float  # metres by which all standoffs may be off together, as when the markers' size is a guess

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        count = len(self.standoffs)
        normals = estimate.normals_at(estimate.anchors)
        errors = (estimate.offsets_from(estimate.anchors) * normals).sum(axis=1) - self.standoffs
        sigmas = np.hypot(self.sigmas, errors.clip(0) / OUTLIER_SIGMAS)
        whitening = whitening_of(np.diag(sigmas**2) + self.common_sigma**2)

        by_shape = -np.einsum("na,nas->ns", normals, estimate.directions_at(estimate.anchors))
        by_placements = np.einsum("na,nm->nma", normals, np.eye(count)).reshape(count, -1)
        system.add_shared_residuals(
            whitening @ errors, {SHAPE: whitening @ by_shape, PLACEMENTS: whitening @ by_placements}
        )
