"""Checksums that tell whether a figure, or what it plays, has changed."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.flesh.exchange import FleshSubject
from ...solver.retarget.bone_map import BoneMap
from ..blender.animation import all_curves_of, animated_paths, own_keys
from ..blender.bulk import corners_of, positions_of
from ..blender.shape_keys import driven_shape_keys
from ..body.mesh import TUCKED_KEY
from ..characters.character_reading import Part
from ..characters.face_actions import GAZE_GROUP
from ..secondary.bone_marks import artists_bones
from .artists_curves import FLESH_PATHS
from .stopped_tissue import tissue_freed

BASIS_VERSION = 2  # rises with each change of the range of motion, since a stored predictor goes with its poses


def signature_of(rig: Any, parts: Sequence[Part], subject: FleshSubject, bone_map: BoneMap) -> str:
    """Return text that changes whenever the basis must be learned again.

    It is of the meshes and bones in their own spaces, so that moving the figure or renaming a mesh changes nothing.
    """
    character = subject.character
    of_parts = []
    for part in parts:
        weights = [character.carriers[part.rows], character.shares[part.rows]]
        if subject.softness is not None:
            weights.append(subject.softness[part.rows])
        of_parts.append(_checksum([_mesh_checksum(bpy.data.objects[part.name]), part.mirrored, *weights]))
    indices = {bone.name: index for index, bone in enumerate(artists_bones(rig))}
    joints = [(joint, indices.get(bone, -1)) for joint, bone in sorted(bone_map.items())]
    return f"{zlib.crc32(json.dumps([BASIS_VERSION, sorted(of_parts), _bones_checksum(rig), joints]).encode()):x}"


def state_of(rig: Any, meshes: Sequence[Any], action: Any) -> int:
    """Return a number that changes with the bones, the meshes' shapes and the action's keys. `action` may be None."""
    keys = []
    with tissue_freed(action):
        for curves in all_curves_of(action) if action else ():
            keys += [own_keys(curve) for curve in curves if _moves_flesh(curve)]
    return _checksum([_bones_checksum(rig), *map(_mesh_checksum, meshes), *keys])


def _moves_flesh(curve: Any) -> bool:
    return not (curve.data_path.startswith(FLESH_PATHS) or (curve.group and curve.group.name == GAZE_GROUP))


def _mesh_checksum(obj: Any) -> int:
    """Include the shape keys that hold a steady value, as a performer's shape does."""
    mesh = obj.data
    shape_keys = mesh.shape_keys
    if not shape_keys:
        return _checksum([positions_of(mesh.vertices), corners_of(mesh)])
    arrays = [positions_of(shape_keys.reference_key.points), corners_of(mesh)]
    keyed = animated_paths(shape_keys)
    driven = {block.name for block, _ in driven_shape_keys(obj)}
    for key in shape_keys.key_blocks[1:]:
        if key.name == TUCKED_KEY:  # it moves no flesh
            continue
        if key.value and not key.mute and key.name not in driven and key.path_from_id("value") not in keyed:
            arrays.append(key.value * positions_of(key.points))
    return _checksum(arrays)


def _bones_checksum(rig: Any) -> int:
    """Round the heads, which Blender recomputes whenever the armature leaves Edit Mode."""
    heads = np.array([bone.head_local for bone in artists_bones(rig)])
    thousandths = (1000 * heads / max(np.ptp(heads), 1e-9)).round().astype(np.int64)
    return _checksum([thousandths])


def _checksum(values: Sequence[Array | int]) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(np.asarray(value).tobytes(), checksum)
    return checksum
