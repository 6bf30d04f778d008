"""Tissue and correctives as further shape keys on a character's own meshes."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.tissue.modes import load_tissue
from ..blender.bulk import places
from ..body.flesh_keys import KEY_LENGTH, drive_tissue, set_offsets
from ..body.heat_map import paint_heat_map
from .character_reading import Part
from .members import deforming_rig

MASK = "Flesh"  # the vertex group
BOUND = "fleshout_bound"  # on a mesh: the bone map that its tissue was made for
FAINTEST = 0.02  # of a mesh's strongest mode; a weaker one gets no key


def fleshy(rig: bpy.types.Object, parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """The parts that can take shape keys, and warnings of the skinned ones that cannot."""
    usable, warnings = [], []
    for part in parts:
        obj: Any = bpy.data.objects[part.name]
        keys, sharers = obj.data.shape_keys, obj.data.users - obj.data.use_fake_user
        if deforming_rig(obj) != rig:
            continue
        if obj.data.library or obj.data.override_library:
            warnings.append(f"{obj.name} gets no flesh, as its mesh is linked; make it local for that.")
        elif sharers > 1:
            warnings.append(f"{obj.name} gets no flesh, as other objects share its mesh; make it single-user for that.")
        elif keys and not keys.use_relative:
            warnings.append(f"{obj.name} gets no flesh, as its shape keys are absolute; make them relative for that.")
        else:
            usable.append(part)
    return usable, warnings


def keyable(obj: Any) -> bool:
    """Whether it can take shape keys of its own."""
    mesh = obj.data
    shared = mesh.library or mesh.override_library or mesh.users - mesh.use_fake_user > 1
    return not (shared or (mesh.shape_keys and not mesh.shape_keys.use_relative))


def local_offsets(part: Part, offsets: Array) -> Array:
    """(K, V, 3) offsets of a character in the scene, as (K, N, 3) of one mesh in its own space."""
    obj: Any = bpy.data.objects[part.name]
    own = offsets[:, part.first : part.first + part.count] @ np.linalg.pinv(part.matrix[:3, :3]).T.astype(np.float32)
    for mirror in (modifier for modifier in obj.modifiers if modifier.type == "MIRROR"):  # its seam must stay shut
        places = np.abs([vertex.co for vertex in obj.data.vertices])
        own *= np.where(mirror.use_axis[:], (places / (0.15 * places.max())).clip(max=1), 1)
    return own


def put_tissue_keys(rig: bpy.types.Object, part: Part, modes: Array) -> None:
    """`modes` is (T, V, 3), for the whole character."""
    obj: Any = bpy.data.objects[part.name]
    own = local_offsets(part, modes)
    peaks, overall = np.abs(own).max(axis=(1, 2)), np.abs(modes).max() / np.linalg.norm(part.matrix[:3, 0])
    for index, name in enumerate(_key_names()):
        if peaks[index] > FAINTEST * overall or (obj.data.shape_keys and name in obj.data.shape_keys.key_blocks):
            if MASK not in obj.vertex_groups:
                active = obj.vertex_groups.active_index
                obj.vertex_groups.new(name=MASK).add(range(part.count), 1, "REPLACE")
                obj.vertex_groups.active_index = max(active, 0)
            key = set_offsets(obj, name, own[index] * KEY_LENGTH)
            key.vertex_group = MASK
            drive_tissue(key, index, rig)


def paint_character(part: Part, tissue: Array, size: float) -> None:
    """From the keys that it has, as they may have been sculpted. `size` is the scene's units in a human's metre."""
    obj: Any = bpy.data.objects[part.name]
    keys = obj.data.shape_keys.key_blocks if obj.data.shape_keys else {}
    if used := [(index, keys[name]) for index, name in enumerate(_key_names()) if name in keys]:
        offsets = np.array([places(key.points) for _, key in used]) - places(obj.data.shape_keys.reference_key.points)
        directions = offsets @ part.matrix[:3, :3].T.astype(np.float32) / (KEY_LENGTH * size)
        paint_heat_map(obj, tissue[:, [index for index, _ in used]], directions)


def _key_names() -> list[str]:
    return [f"Tissue {name}" for name in load_tissue().names]
