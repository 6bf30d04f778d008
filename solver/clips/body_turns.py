"""Turn the body's joints as a clip's are turned. Its limbs point exactly where the clip's do."""

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..geometry.rotations import (
    composed,
    matrices_from_quaternions,
    matrices_from_rotvecs,
    partly,
    rotvecs_from_matrices,
)
from ..geometry.vectors import unit
from ..retarget.limb_axes import LIMBS, frame_of, hinge
from ..retarget.puppet import Pose, Puppet
from ..retarget.transfer import alignments, trunk_turns
from .clip_hinges import Hinges, rolled_hinges
from .humanoid import JointTracks
from .neutral_pose import NeutralPose


def body_turns(body: Puppet, neutral: NeutralPose, hinges: Hinges, tracks: JointTracks, rate: float) -> Array:
    """Return the body's (F, J, 3, 3) rotations in the world. Its fingers are left as they rest.

    A joint that the clip lacks goes with its parent, but a neck goes half way with the head.
    """
    source = neutral.puppet
    from_neutral = composed(tracks.turns, neutral.rest_from_neutral)
    aligned = alignments(body, source)
    turns = np.empty((len(from_neutral), len(body.names), 3, 3), order="F")
    turns[:, body.trunk] = trunk_turns(Pose(source, from_neutral, tracks.heads[:, 0]), body)
    for joint, name in enumerate(body.names):
        if name in source and name.startswith(("neck", "head", "clavicle", "hand", "foot", "ball")):
            turns[:, joint] = composed(from_neutral[:, source[name]], aligned[joint])
        elif joint not in body.trunk:
            turns[:, joint] = turns[:, body.parents[joint]]

    neck = body["neck_01"]
    chest = turns[:, body.trunk[-1]]
    if "neck_01" not in source:
        turns[:, neck] = partly(turns[:, body["head"]] @ chest.swapaxes(1, 2), 0.5) @ chest
    elif "neck" in source:  # it has further bones, for which the body's one stands
        upper = from_neutral[:, source["neck"]]
        turns[:, neck] = partly(upper @ turns[:, neck].swapaxes(1, 2), 0.5) @ turns[:, neck]

    for side in "lr":
        clavicle = body[f"clavicle_{side}"]
        turns[:, clavicle] = chest @ _within_limits(chest.swapaxes(1, 2) @ turns[:, clavicle], clavicle)
        for limb in LIMBS:
            top, middle, _ = (f"{part}_{side}" for part in limb)
            heads = tracks.heads[:, [source[f"{part}_{side}"] for part in limb]]
            bones = unit(np.diff(heads, axis=1))
            axes = rolled_hinges(from_neutral[:, source[top]] @ hinges[top], bones, rate)
            own_bones = np.diff([body.head(f"{part}_{side}") for part in limb], axis=0)
            at_rest = frame_of(own_bones, hinge(body, limb, side))
            turns[:, [body[top], body[middle]]] = frame_of(bones, axes[:, None]) @ at_rest.swapaxes(1, 2)
    return turns


def _within_limits(local: Array, joint: int) -> Array:
    """Return the nearest that a person's joint comes to (F, 3, 3) local rotations. A cartoon's shoulders go further."""
    model = load_body()
    angles = np.flatnonzero(model.angle_axes[joint].any(axis=0))
    axes = model.angle_axes[joint][:, angles]
    return matrices_from_rotvecs((rotvecs_from_matrices(local) @ axes).clip(*model.angle_limits[angles].T) @ axes.T)


def with_twist_joints(turns: Array) -> Array:
    """Set, in place, the twist joints among the body's (F, J, 3, 3) turns. Each takes its share of a limb's twist."""
    body = load_body()
    neutral = matrices_from_quaternions(body.neutral_rotations)
    for side in "lr":
        twisting = {"shoulder": "upperarm", "forearm": "hand", "hip": "thigh", "ankle": "foot"}
        for angle_name, part in twisting.items():
            angle = body.angle_index(f"{angle_name}_{side}.twist")
            rotvecs = body.angle_axes[..., angle]  # (J, 3) for one radian
            joint = body.joint_index(f"{part}_{side}")
            parent = body.joint_index(f"lowerarm_{side}") if part == "hand" else body.parents[joint]
            axis = rotvecs[body.parents[joint] if part == "hand" else joint]
            local = (turns[:, parent] @ neutral[joint]).swapaxes(1, 2) @ turns[:, joint]
            radians = (rotvecs_from_matrices(local) @ axis).clip(*body.angle_limits[angle])
            for twist in np.flatnonzero(rotvecs.any(axis=1)):
                if twist != joint:
                    turns[:, twist] = turns[:, body.parents[twist]] @ matrices_from_rotvecs(
                        np.outer(radians, rotvecs[twist])
                    )
    return turns
