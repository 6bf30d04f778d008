"""Keep a planted foot's sole flat on the floor. This finds the floor, and how the markers sit on the shoe."""

import numpy as np

from ...arrays import Array
from ...body.model import BodyModel
from ..body_estimate import FLOORS, SHAPE, MarkerEstimate
from ..forward_kinematics import Bones, Skeleton
from ..poses import POSE
from ..robust import cauchy_weights
from ..schur import SchurSystem
from ..skin_points import SkinPoints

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
        self._supports = np.r_[_support_vertices(body, "l"), _support_vertices(body, "r")]
        feet = np.repeat([body.joint_index("foot_l"), body.joint_index("foot_r")], len(SUPPORTS))
        self._skin_weights = np.eye(len(body.parents))[feet]
        self._directions = body.shape_directions[:, self._supports]
        self._standing_heights = skeleton.tensor(body.template[self._supports, 2])
        self._planted = skeleton.tensor(planted.repeat(len(SUPPORTS), axis=1))
        self._takes = takes

    def add(self, system: SchurSystem, estimate: MarkerEstimate, bones: Bones) -> None:
        skeleton = estimate.skeleton
        supports = SkinPoints(skeleton, estimate.shape, estimate.vertices[self._supports], self._skin_weights)
        floors = skeleton.tensor(estimate.floors[self._takes, None])
        heights = supports.positions(bones)[..., 2] - self._standing_heights - floors
        scales = cauchy_weights(heights**2, OUTLIER_DISTANCE).sqrt() * self._planted / SIGMA

        by_pose = supports.pose_jacobian_transposed(bones, scales).unflatten(2, (-1, 3))[..., 2].mT
        by_shape = supports.shape_jacobian(bones, self._directions)[:, :, 2] * scales[..., None]
        is_own_floor = skeleton.tensor(np.eye(len(estimate.floors))[self._takes, None])
        by_floors = -is_own_floor * scales[..., None]
        system.add_frame_residuals(heights * scales, {POSE: by_pose}, {SHAPE: by_shape, FLOORS: by_floors})


def _support_vertices(body: BodyModel, side: str) -> Array:
    """Return the vertex of one foot that is furthest down and out towards each of SUPPORTS."""
    foot = np.flatnonzero(body.share_of(f"foot_{side}") > 0.5)
    as_left_foot = body.template[foot] * (1 if side == "l" else -1, 1, 1)
    return np.array([foot[(as_left_foot @ (x, y, -DOWNWARD)).argmax()] for x, y in SUPPORTS])
