"""Keep a planted foot's sole flat on the floor. This finds the floor, and how the markers sit on the shoe."""

import numpy as np
import torch

from ...arrays import Array
from ...body.model import BodyModel
from ..body_estimate import FLOORS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones, Skeleton
from ..movable_points import MovablePoints
from ..poses import POSE
from ..robust import cauchy_weights
from ..schur import SchurSystem

SIGMA = 0.005  # metres by which a planted sole may be off the floor
OUTLIER_DISTANCE = 0.03  # metres; a foot this far off the floor was wrongly taken for planted
SUPPORTS = ((0, 1), (1, -0.25), (-1, -0.6))  # seen from above, towards the left heel, outer ball and inner ball
DOWNWARD = 8  # how much more a support is chosen for being low than for being far out


class SoleTerm:
    """The floor's term in calibration.

    cost = Σ_planted ρ((z(θ, β) − z₀ − floor)²; c) / σ²

    z is the height of one of three supports under each foot, and z₀ its height when the neutral body stands. Each
    take's floor is an unknown. Like every frame's term, it is weighed down by `Calibrator`'s w.
    """

    def __init__(self, skeleton: Skeleton, planted: Array, takes: Array) -> None:
        """`planted` is (F, 2) for left and right, and `takes` (F,) the number of each frame's take."""
        body = skeleton.body
        supports = np.r_[_support_vertices(body, "l"), _support_vertices(body, "r")]
        feet = np.repeat([skeleton.joint("foot_l"), skeleton.joint("foot_r")], len(SUPPORTS))
        self._supports, self._takes = skeleton.indices(supports, takes[:, None])
        self._skin_weights, self._directions, self._standing_heights, self._planted = skeleton.tensors(
            np.eye(len(skeleton.joints))[feet],
            body.shape_directions[:, supports].transpose(1, 2, 0),
            body.template[supports, 2],
            planted.repeat(len(SUPPORTS), axis=1),
        )

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        places = estimate.vertices[self._supports].to(self._skin_weights.dtype)
        supports = MovablePoints(estimate.skeleton, estimate.rest_joints, places, self._skin_weights).posed(bones)
        floors = estimate.shared.block(FLOORS)
        heights = supports.positions[..., 2] - self._standing_heights - floors[self._takes]
        scales = (cauchy_weights(heights**2, OUTLIER_DISTANCE).sqrt() * self._planted / SIGMA)[..., None]

        by_pose = supports.by_pose[:, :, 2] * scales
        by_skin = torch.einsum("fna,nas->fns", supports.by_place[:, :, 2], self._directions)
        by_shape = (supports.by_shape[:, :, 2] + by_skin) * scales
        is_own_floor = self._takes == torch.arange(len(floors), device=floors.device)
        by_floors = -scales * is_own_floor[:, None]
        system.add_frame_residuals(heights * scales[..., 0], {POSE: by_pose}, {SHAPE: by_shape, FLOORS: by_floors})


def _support_vertices(body: BodyModel, side: str) -> Array:
    """Return the vertex of one foot that is furthest down and out towards each of SUPPORTS."""
    foot = np.flatnonzero(body.share_of(f"foot_{side}") > 0.5)
    as_left_foot = body.template[foot] * (1 if side == "l" else -1, 1, 1)
    return np.array([foot[(as_left_foot @ (x, y, -DOWNWARD)).argmax()] for x, y in SUPPORTS])
