"""Fit the body's shape and the markers' placements to where the markers were seen."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..blocks import BlockKey, block_diagonal
from ..body_estimate import KEYPOINT_PLACES, PLACEMENTS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones
from ..poses import POSE
from ..schur import SchurSystem
from .markers import MarkerTerm


@dataclass(frozen=True)
class MarkerPlacementTerm:
    """The data term of calibration: `MarkerTerm`, with the shape and the placements unknown too.

    cost = Σ_frames Σᵢ ρ(‖pᵢ(θ, β, mᵢ) − yᵢ‖²; c) / σ²

    mᵢ is the marker's placement, its position on the body at rest, and yᵢ where it was seen. Each frame has its own θ,
    and all share β and m. As m is an unknown of its own, β acts here only through the joints that the markers turn
    about. `SkinDistanceTerm` ties it to the skin. Like every frame's term, it is weighed down by `Calibrator`'s w.
    A keypoint is fitted in the same way, with its place at rest for m.
    """

    observed: Tensor  # (F, N, 3) metres, NaN where unseen
    outlier_distance: float  # metres: c

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        markers = estimate.points
        frames = torch.arange(len(self.observed), device=self.observed.device)
        residuals, scales, _ = MarkerTerm(markers, self.observed, self.outlier_distance).residuals(bones, frames)
        by_pose = markers.pose_jacobian_transposed(bones, scales).mT
        by_shape = (markers.shape_jacobian(bones) * scales[..., None, None]).flatten(1, 2)
        by_places = block_diagonal(markers.rest_jacobian(bones) * scales[..., None, None])
        on_skin = estimate.placements.size
        by_shared: dict[BlockKey, Tensor] = {SHAPE: by_shape, PLACEMENTS: by_places[..., :on_skin]}
        if estimate.keypoint_places.size:
            by_shared[KEYPOINT_PLACES] = by_places[..., on_skin:]
        system.add_frame_residuals(residuals.flatten(1), {POSE: by_pose}, by_shared)
