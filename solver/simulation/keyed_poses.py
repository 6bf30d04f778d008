"""Make a body perform a routine, by inverse kinematics: the pelvis and feet follow their keys, and the legs adapt."""

from fnmatch import fnmatch

import numpy as np
import torch

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_rotvecs
from ..optim.forward_kinematics import Skeleton
from ..optim.normal_equations import FrameTerm, descend
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.markers import MarkerTerm
from ..optim.terms.targets import AngleTargetTerm
from ..optim.terms.toes import ToeFloorTerm
from .routine import KEYS, Keyframes, routine_channels

HANDLES = 0.1 * np.eye(3)  # metres from a pivot: three points whose positions fix a bone's place and rotation
PIVOT_BY_BONE = {"pelvis": "pelvis", "foot_l": "ball_l", "foot_r": "ball_r"}  # a foot rolls over its ball
TOE_OUT = 0.12  # radians by which each foot points outwards
OUTLIER_DISTANCE = 1  # metres; no target is an outlier, so the robust loss is kept wide
STIFF_ANGLES = "knee_?.[lt]*"  # the knees' sideways bend and twist, with which a leg should not reach
STIFF_WEIGHT = 100  # 1 / σ² of their targets, where that of every other angle is 1
KNEE_FLEXION = "knee_?.flex"
STARTING_BEND = 0.3  # radians; a straight leg is a singularity, at which the knee has no gradient to bend by
ITERATIONS = 12  # of Gauss-Newton


@torch.inference_mode()
def perform(body: BodyModel, shape: Array, rate: float, keys: Keyframes = KEYS) -> tuple[Array, Array]:
    """Return the routine as (F, J, 4) local quaternions and the pelvis's (F, 3) positions, in metres."""
    channels = routine_channels(rate, keys)
    rest_joints = dict(zip(body.joint_names, body.rest_joints(shape)))
    angles = _keyed_angles(body, channels)
    pelvis_positions, pelvis_rotations = _pelvis_path(channels, rest_joints["pelvis"])
    targets = np.concatenate(
        [
            _posed_handles(pelvis_positions, pelvis_rotations),
            _posed_handles(*_foot_path(channels, rest_joints["ball_l"], side=1)),
            _posed_handles(*_foot_path(channels, rest_joints["ball_r"], side=-1)),
        ],
        axis=1,
    )

    skeleton = Skeleton(body, torch.device("cpu"), torch.float32)
    rest_handles = np.concatenate([rest_joints[pivot] + HANDLES for pivot in PIVOT_BY_BONE.values()])
    handle_bones = np.repeat([body.joint_index(bone) for bone in PIVOT_BY_BONE], len(HANDLES))
    handles = SkinPoints(skeleton, shape, rest_handles, np.eye(len(body.parents))[handle_bones])
    angle_weights = np.where(_angles_named(body, STIFF_ANGLES), STIFF_WEIGHT, 1)
    terms: list[FrameTerm] = [
        MarkerTerm(handles, skeleton.tensor(targets), outlier_distance=OUTLIER_DISTANCE),
        AngleTargetTerm(skeleton.tensor(angles), skeleton.tensor(np.tile(angle_weights, (len(angles), 1)))),
        JointLimitTerm(skeleton),
        ToeFloorTerm(skeleton, shape),
    ]

    starting_angles = angles + np.where(_angles_named(body, KNEE_FLEXION), STARTING_BEND, 0)
    poses = Poses(skeleton.tensor(np.c_[pelvis_positions, pelvis_rotations, starting_angles]))
    for _ in range(ITERATIONS):
        poses, _ = descend(terms, handles, poses, torch.arange(len(poses)))
    rotations = body.local_rotations(poses.angles.numpy())
    rotations[:, 0] = poses.orientations.numpy()
    return rotations, poses.translations.numpy()


def _angles_named(body: BodyModel, pattern: str) -> Array:
    """Return (A,) whether each joint angle's name fits the pattern."""
    return np.array([fnmatch(name, pattern) for name in body.angle_names])


def _keyed_angles(body: BodyModel, channels: dict[str, Array]) -> Array:
    """Return (F, A) radians. Each angle follows the first channel whose pattern fits its name, or else stays zero."""
    unkeyed = np.zeros_like(channels["rise"])
    degrees = []
    for name in body.angle_names:
        fitting = [values for pattern, values in channels.items() if fnmatch(name, pattern)]
        degrees.append(fitting[0] if fitting else unkeyed)
    return np.radians(degrees).T


def _pelvis_path(channels: dict[str, Array], rest: Array) -> tuple[Array, Array]:
    """Return the pelvis's (F, 3) positions and (F, 4) quaternions."""
    zeros = np.zeros_like(channels["rise"])
    positions = rest + np.c_[zeros, channels["back"], channels["rise"]]
    return positions, quaternions_from_rotvecs(np.c_[np.radians(channels["pitch"]), zeros, zeros])


def _foot_path(channels: dict[str, Array], rest_ball: Array, side: int) -> tuple[Array, Array]:
    """Return the (F, 3) positions and (F, 4) quaternions of a foot's ball. `side` is 1 for left, and −1 for right."""
    zeros = np.zeros_like(channels["lift"])
    positions = np.c_[side * channels["stance"], zeros + rest_ball[1], rest_ball[2] + channels["lift"]]
    return positions, quaternions_from_rotvecs(np.c_[np.radians(channels["heel"]), zeros, zeros + side * TOE_OUT])


def _posed_handles(positions: Array, quaternions: Array) -> Array:
    """Return the (F, 3, 3) handles of a pivot that has these (F, 3) positions and (F, 4) rotations."""
    return positions[:, None] + HANDLES @ matrices_from_quaternions(quaternions).swapaxes(1, 2)
