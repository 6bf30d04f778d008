"""Make a body perform the routine: joint angles as keyed, and legs that reach for the feet's places."""

from fnmatch import fnmatch

import numpy as np
import torch

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_rotvecs
from ..optim.kinematics import Skeleton, SkinPoints
from ..optim.normal_equations import FrameTerm, descend
from ..optim.poses import Poses
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.markers import MarkerTerm
from ..optim.terms.targets import AngleTargetTerm
from ..optim.terms.toes import ToeFloorTerm
from .routine import KEYS, Pose, routine_channels

HANDLES = 0.1 * np.eye(3)  # three points that carry a bone rigidly, in metres from its joint
TOE_OUT = 0.12  # radians
STEPS = 12


@torch.inference_mode()
def perform(body: BodyModel, shape: Array, rate: float, keys: list[tuple[float, Pose]] = KEYS) -> tuple[Array, Array]:
    """(F, J, 4) local quaternions and the (F, 3) pelvis, in metres."""
    keyed, at = routine_channels(rate, keys), dict(zip(body.joint_names, body.rest_joints(shape)))
    still = np.zeros(len(keyed["rise"]))
    angles = np.radians([next((v for k, v in keyed.items() if fnmatch(name, k)), still) for name in body.angle_names]).T
    pelvis = at["pelvis"] + np.c_[still, keyed["back"], keyed["rise"]]
    pitch = quaternions_from_rotvecs(np.c_[np.radians(keyed["pitch"]), still, still])
    targets = [pelvis[:, None] + HANDLES @ matrices_from_quaternions(pitch).swapaxes(1, 2)]
    for side, sign in (("l", 1), ("r", -1)):
        ball = np.c_[sign * keyed["stance"], still + at[f"ball_{side}"][1], at[f"ball_{side}"][2] + keyed["lift"]]
        turn = quaternions_from_rotvecs(np.c_[np.radians(keyed["heel"]), still, still + sign * TOE_OUT])
        targets.append(ball[:, None] + HANDLES @ matrices_from_quaternions(turn).swapaxes(1, 2))

    skeleton = Skeleton(body, torch.device("cpu"), torch.float32)
    handles = np.concatenate([at[name] + HANDLES for name in ("pelvis", "ball_l", "ball_r")])
    bones = np.repeat([body.joint_index(name) for name in ("pelvis", "foot_l", "foot_r")], len(HANDLES))
    points = SkinPoints(skeleton, shape, handles, np.eye(len(body.parents))[bones])
    weights = [100 if fnmatch(name, "knee_?.[lt]*") else 1 for name in body.angle_names]
    terms: list[FrameTerm] = [
        MarkerTerm(points, skeleton.tensor(np.concatenate(targets, axis=1)), outlier_distance=1),
        AngleTargetTerm(skeleton.tensor(angles), skeleton.tensor(np.tile(weights, (len(angles), 1)))),
        JointLimitTerm(skeleton),
        ToeFloorTerm(skeleton, shape),
    ]
    bent = angles + [0.3 * fnmatch(name, "knee_?.flex") for name in body.angle_names]
    poses = Poses(skeleton.tensor(np.c_[pelvis, pitch, bent]))
    for _ in range(STEPS):
        poses, _ = descend(terms, points, poses, torch.arange(len(poses)))
    rotations = body.local_rotations(poses.angles.numpy())
    rotations[:, 0] = poses.orientations.numpy()
    return rotations, poses.translations.numpy()
