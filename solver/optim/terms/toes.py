"""Bend the toes where they would go through the floor. Many layouts have no marker that sees them."""

import copy
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...arrays import Array
from ...runtime.device import constant_indices
from ..forward_kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations
from ..poses import ANGLES

SIGMA = 0.004  # metres by which a toe may be in the floor
DEEPEST_FLOOR = 0.05  # metres under the floor at which the term has faded out, as the foot may be on stairs
NEAR_FLOOR = 0.02  # metres over the floor, under which the toes are damped
DAMPING_FALL = 2  # how fast the σ of that damping grows with their clearance
BALLS = ("ball_l", "ball_r")  # the joints at which the toes bend
TOE_ANGLES = ("toes_l.flex", "toes_r.flex")


class ToeFloorTerm:
    """A one-sided penalty on the tip of each foot's toes.

    cost = Σ w · min(z_tip(θ) − min(z_sole, 0), 0)² / σ²

    z_sole is the height of the sole under the ball of the foot, so a foot that is in the floor keeps its toes level.
    w fades from 1 to 0 as that sole sinks from half of DEEPEST_FLOOR to all of it.

    Toes that are just clear of the floor have no residual, but they keep a weight. Without it, the pose prior would
    put them back into the floor at every second step, and on tiptoe they would flap by over 20°.

    The Jacobian has only the toes' own angles, so a wrong floor cannot lift the foot off its markers.
    """

    def __init__(self, skeleton: Skeleton, shape: Array) -> None:
        body = skeleton.body
        vertices = body.rest_vertices(shape)
        balls = body.rest_joints(shape)[[body.joint_index(name) for name in BALLS]]
        tips = balls.copy()
        for tip, name in zip(tips, BALLS):
            tip[1:] = vertices[body.share_of(name) > 0.5, 1:].min(axis=0)  # as far forward and down as the toes go
        self._rest_levers = skeleton.tensor(tips - balls)[..., None, None]
        joints = [skeleton.joint(name) for name in BALLS]
        angles = [body.angle_index(name) for name in TOE_ANGLES]
        dofs = np.arange(skeleton.dofs)[skeleton.layout.columns(ANGLES)][angles]
        axes = [list(skeleton.axis_dofs).index(dof) for dof in dofs]
        self._joints, self._angles, self._axes = constant_indices([joints, angles, axes], self._rest_levers)

    @property
    def merge_key(self) -> Hashable:
        return ()

    def merged(self, parts: Sequence[Self], frames: Sequence[Tensor]) -> Self:
        merged = copy.copy(self)
        levers = [part._rest_levers.expand(-1, -1, -1, own.numel()) for part, own in zip(parts, frames)]
        merged._rest_levers = torch.cat(levers, dim=3)
        return merged

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        transforms = bones.transforms[self._joints]
        levers = (transforms[:, :3] * self._rest_levers).sum(dim=1)  # (2, 3, F) from each ball to its tip
        ball_heights = transforms[:, 3, 2] + bones.poses.translations[:, 2]
        sole_heights = ball_heights + self._rest_levers[:, 2, 0]
        tip_heights = ball_heights + levers[:, 2]
        clearances = (tip_heights - sole_heights.clamp(max=0)).T  # (F, 2)
        residuals = clearances.clamp(max=0)

        axes = bones.axes[self._axes]
        slopes = (axes[:, 0] * levers[:, 1] - axes[:, 1] * levers[:, 0]).T  # the z of axis × lever
        fades = (2 + 2 * sole_heights.T / DEEPEST_FLOOR).clamp(0, 1)
        variances = SIGMA**2 + (DAMPING_FALL * clearances.clamp(min=0)) ** 2
        weights = torch.where(clearances < NEAR_FLOOR, fades, 0) / variances
        columns = equations.layout.columns(ANGLES)
        equations.diagonal[:, columns][:, self._angles] += weights * slopes * slopes
        equations.gradient[:, columns][:, self._angles] += weights * slopes * residuals
        equations.cost += (weights * residuals * residuals).sum(dim=1)
