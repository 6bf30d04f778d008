"""A planted foot's sole lies flat on the floor. This finds the floor, and how the markers sit on the shoe."""

import numpy as np
import torch

from ...arrays import Array
from ..kinematics import Bones, Skeleton, SkinPoints
from ..normal_equations import cauchy
from ..schur import Estimate, SchurSystem

SIGMA = 0.005  # metres
OUTLIER_DISTANCE = 0.03  # metres; a foot this far off the floor was wrongly taken for planted
FLOOR_SIGMA = 0.1  # how far the floor may be from the first guess, which stands if no foot is ever planted
SUPPORTS = ((0, 1), (1, -0.25), (-1, -0.6))  # seen from above, towards the left heel, outer ball and inner ball
DOWNWARD = 8  # how much more a support is chosen for being low than for being far out


class SoleTerm:
    """The floor's term in calibration.

    cost = Σ_planted ρ((z(θ, β) − z₀ − floor)²; c) / σ² + Σ_takes floor² / σ_floor²

    z is the height of one of three supports under each foot, and z₀ its height when the neutral body stands. Each
    take's floor is an unknown, measured from the first guess at it.
    """

    def __init__(self, skeleton: Skeleton, planted: Array, takes: Array) -> None:
        """`planted` is (F, 2) for left and right, and `takes` (F,) the number of each frame's take."""
        body = skeleton.body
        supports = []
        for side, sign in (("l", 1), ("r", -1)):
            foot = np.flatnonzero(body.share_of(f"foot_{side}") > 0.5)
            reach = body.template[foot] * (sign, 1, 1)
            supports += [foot[(reach @ (x, y, -DOWNWARD)).argmax()] for x, y in SUPPORTS]
        self._supports = np.array(supports)
        feet = [body.joint_index(f"foot_{side}") for side in "lr" for _ in SUPPORTS]
        self._weights = np.eye(len(body.parents))[feet]
        self._directions = skeleton.tensor(body.shape_directions[:, supports])
        self._clearance = skeleton.tensor(body.template[supports, 2])
        self._planted = skeleton.tensor(planted.repeat(len(SUPPORTS), axis=1))
        self._takes = skeleton.index(takes)

    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None:
        skeleton = estimate.skeleton
        takes = len(estimate.floors)
        points = SkinPoints(skeleton, estimate.shape, estimate.vertices[self._supports], self._weights)
        floors = skeleton.tensor(estimate.floors)[self._takes, None]
        heights = points.positions(bones)[..., 2] - self._clearance - floors
        scales = cauchy(heights**2, OUTLIER_DISTANCE)[1].sqrt() * self._planted / SIGMA
        by_skin = torch.einsum("fnb,snb->fns", points.rest_jacobian(bones)[:, :, 2], self._directions)
        by_shared = heights.new_zeros(*heights.shape, estimate.size)
        by_shared[..., : len(estimate.shape)] = points.shape_jacobian(bones)[:, :, 2] + by_skin
        by_shared[..., -takes:] = -skeleton.tensor(np.eye(takes))[self._takes, None]
        by_pose = points.pose_jacobian(bones, scales)[..., 2::3].contiguous()
        equations.add_frame_rows(by_pose, by_shared * scales[..., None], heights * scales)
        equations.add_rows(np.eye(estimate.size)[-takes:] / FLOOR_SIGMA, estimate.floors / FLOOR_SIGMA)
