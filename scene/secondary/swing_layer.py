"""Swing a rig's own bones on top of their keys, which stay as they are.

Each bone gets a Transformation constraint that adds a rotation of its own. The action keys that rotation.
"""

from collections.abc import Collection
from typing import Any
from uuid import uuid4

import numpy as np

from ...solver.arrays import Array
from ...solver.export.clips import euler_angles
from ..blender.animation import Curves
from ..characters.keys import rest_rotation_from_world
from .bone_marks import LAYER, TOKEN
from .chain_rigging import drive_by_keying


def layered_bones(rig: Any) -> dict[str, Any]:
    """Return the pose bones that have the constraint, by their tokens."""
    return {bone[TOKEN]: bone for bone in rig.pose.bones if TOKEN in bone and LAYER in bone.constraints}


def key_layer(rig: Any, curves: Curves, name: str, frames: Array, turns: Array) -> tuple[str, list[Any]]:
    """Key a bone's (F, 3, 3) turns, as an `Animation` has them, at (F,) frames. Return its token and the new curves."""
    bone = rig.pose.bones[name]
    constraint = bone.constraints.get(LAYER) or _add_layer(rig, bone)
    bone_from_world = rest_rotation_from_world(rig, name)
    angles = euler_angles(bone_from_world @ turns @ bone_from_world.T)
    paths = [constraint.path_from_id(f"to_min_{axis}_rot") for axis in "xyz"]
    for path, values in zip(paths, np.transpose(angles)):
        curves.key(path, name, frames, values[:, None])
    return bone[TOKEN], [curves.find(path) for path in paths]


def _add_layer(rig: Any, bone: Any) -> Any:
    """The constraint maps an empty range of its target, so it gives its lower bound whatever the target does."""
    constraint = bone.constraints.new("TRANSFORM")
    constraint.name = LAYER
    constraint.target = rig
    constraint.subtarget = bone.parent.name
    constraint.owner_space = "LOCAL"
    constraint.map_to = "ROTATION"
    constraint.to_euler_order = "XYZ"
    constraint.mix_mode_rot = "AFTER"
    constraint.show_expanded = False
    bone[TOKEN] = uuid4().hex
    drive_by_keying(constraint, rig, bone[TOKEN], when_keyed=1)
    return constraint


def remove_layers(rig: Any, kept_tokens: Collection[str]) -> None:
    """Take the constraint off every bone but those with these tokens."""
    for token, bone in layered_bones(rig).items():
        if token not in kept_tokens:
            bone.constraints[LAYER].driver_remove("influence")
            bone.constraints.remove(bone.constraints[LAYER])
            del bone[TOKEN]
