"""Toes should bend where they would go through the floor. Many layouts have no marker that sees them.

Only the toes' own angle answers, so a wrong floor cannot lift the foot off its markers.
"""

import torch
from torch import Tensor

from ...arrays import Array
from ..kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations
from ..poses import ROOT_DOFS

SIGMA = 0.004  # metres
DEEPEST_FLOOR = 0.05  # metres; a foot further under the floor is on something else, such as stairs going down


class ToeFloorTerm:
    """A one-sided penalty on the tip of each foot's toes.

    cost = Σ w · min(z_tip(θ) − min(z_sole, 0), 0)² / σ²

    z_sole is the height of the sole under the ball of the foot, so a foot that is in the floor keeps its toes level.
    w fades from 1 to 0 as that sole sinks from half of DEEPEST_FLOOR to all of it.
    """

    def __init__(self, skeleton: Skeleton, shape: Array) -> None:
        body = skeleton.body
        vertices = body.rest_vertices(shape)
        joints = body.rest_joints(shape)
        names = ("ball_l", "ball_r")
        balls = joints[[body.joint_index(name) for name in names]]
        tips = balls.copy()
        for tip, name in zip(tips, names):
            tip[1:] = vertices[body.share_of(name) > 0.5, 1:].min(axis=0)
        freedoms = [ROOT_DOFS + body.angle_index(f"toes_{side}.flex") for side in "lr"]
        self._joints = [skeleton.joint(name) for name in names]
        self._freedoms = freedoms
        self._axes = [list(skeleton.axis_dofs).index(freedom) for freedom in freedoms]
        self._reach = skeleton.tensor(tips - balls)[..., None, None]

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        transforms = bones.transforms[self._joints]
        axes = bones.axes[self._axes]
        reach = (transforms[:, :3] * self._reach).sum(dim=1)
        ball = transforms[:, 3, 2] + bones.poses.translations[:, 2]
        sole = ball + self._reach[:, 2, 0]
        depth = (ball + reach[:, 2] - sole.clamp(max=0)).clamp(max=0).T
        rise = (axes[:, 0] * reach[:, 1] - axes[:, 1] * reach[:, 0]).T  # the tip's height per radian
        weight = torch.where(depth < 0, (2 + 2 * sole.T / DEEPEST_FLOOR).clamp(0, 1), 0) / SIGMA**2
        equations.diagonal[:, self._freedoms] += weight * rise * rise
        equations.gradient[:, self._freedoms] += weight * rise * depth
        equations.cost += (weight * depth * depth).sum(dim=1)
