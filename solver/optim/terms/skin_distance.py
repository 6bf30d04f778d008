"""Keep each marker's centre at its standoff above the skin."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...arrays import Array
from ...runtime.device import constant
from ..blocks import block_diagonal
from ..body_estimate import PLACEMENTS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..schur import SchurSystem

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
        skin = estimate.skin_places
        normals = estimate.normals_at(skin)
        errors = (estimate.offsets_from(skin) * normals).sum(dim=1) - constant(self.standoffs, normals)
        variances = constant(self.sigmas**2, errors) + (errors.clamp(min=0) / OUTLIER_SIGMAS).square()
        factor = torch.linalg.cholesky_ex(variances.diag() + self.common_sigma**2).L

        def whitened(rows: Tensor) -> Tensor:
            return torch.linalg.solve_triangular(factor, rows, upper=False)

        by_shape = -(normals[..., None] * estimate.directions_at(skin)).sum(dim=1)
        by_placements = block_diagonal(normals[None, :, None])[0]
        system.add_shared_residuals(
            whitened(errors[:, None])[:, 0], {SHAPE: whitened(by_shape), PLACEMENTS: whitened(by_placements)}
        )
