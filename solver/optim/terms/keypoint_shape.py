"""Fit the body's shape and the keypoints' offsets to the cameras' measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ...arrays import Array
from ..blocks import block_diagonal
from ..body_estimate import OFFSETS, SHAPE, BodyEstimate
from ..forward_kinematics import Bones
from ..poses import POSE
from ..schur import SchurSystem
from .keypoint_data import KeypointMeasurement, KeypointTerm


@dataclass(frozen=True)
class KeypointShapeTerm:
    """The data term of calibration from video: `KeypointTerm`, with the shape and the offsets unknown too.

    cost = Σ_frames Σ_measurements ‖r(p(θ, β, o))‖²

    At rest, a keypoint is where the body of shape β has it, plus the offset o at which the detector always sees it.
    """

    measurements: Sequence[KeypointMeasurement]
    directions: Array  # (S, K, 3) how shape moves the keypoints at rest
    frames: Tensor  # (F,) of the measurements

    def add(self, system: SchurSystem, estimate: BodyEstimate, bones: Bones) -> None:
        keypoints = estimate.points
        linearised = KeypointTerm(keypoints, self.measurements).linearised(bones, self.frames)
        by_shape = linearised.by_points @ keypoints.shape_jacobian(bones, self.directions).flatten(1, 2)
        by_offsets = linearised.by_points @ block_diagonal(keypoints.rest_jacobian(bones))
        system.add_frame_residuals(
            linearised.residuals, {POSE: linearised.by_pose}, {SHAPE: by_shape, OFFSETS: by_offsets}
        )
