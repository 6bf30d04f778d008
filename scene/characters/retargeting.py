"""The two halves of a retarget that touch the scene: asking the worker, and applying its answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.retarget.anatomy import find_bone_map
from ...solver.retarget.bone_map import BoneMap, check_bone_map
from ...solver.retarget.job import Request, Result, read_record, write_record
from ...solver.retarget.style import Style
from ...solver.runtime.worker import Job
from ..blender import roles
from ..body.flesh_keys import EXAGGERATION, add_controls
from ..take import progress
from . import character_settings
from .character_reading import Part, read_character
from .keys import key_character
from .members import Members
from .performance import read_performance
from .probing import controls_for, probe
from .rigging import RIGGED_AT, placed_landmarks, put_correctives, put_rig
from .tissue_keys import BOUND, fleshy, paint_character, put_tissue_keys


@dataclass(frozen=True, eq=False)
class Pending:
    """It holds names and no Blender data, as the user may work on meanwhile."""

    job: Job
    rig: str  # empty if there is none yet
    parts: list[Part]
    bone_map: BoneMap
    style: Style
    frames: Array
    tissue: Array


def ask(context: bpy.types.Context, root: bpy.types.Object, members: Members, folder: Path, name: str = "") -> Pending:
    """`name` is what messages call the character, if not by its object."""
    rig, (character, parts) = members.rig, read_character(context, members)
    character = replace(character, name=name or character.name)
    landmarks = placed_landmarks(members) if not rig or RIGGED_AT in rig else None
    bone_map, response, unbound = BoneMap(), None, True
    if rig and landmarks is None:
        bone_map = character_settings.bone_map_of(rig) or controls_for(rig, find_bone_map(character))
        check_bone_map(bone_map, character.bones.tolist(), character.name)
        response = probe(context, rig, character, bone_map)
        meshes = [bpy.data.objects[part.name] for part in fleshy(rig, parts)[0]]
        unbound = any(obj.data.get(BOUND) != _signature(obj, bone_map) for obj in meshes)
    performance, frames, tissue = read_performance(context.scene, root)
    style = character_settings.style_of(members.main)
    write_record(Request(performance, character, style, unbound, response, landmarks), folder / "request.npz")
    job = Job(
        "retarget",
        character.name,
        {"request": folder / "request.npz", "bone_map": bone_map, "out": folder / "result.npz"},
    )
    return Pending(job, rig.name if rig else "", parts, bone_map, style, frames, tissue)


def apply(context: bpy.types.Context, root: bpy.types.Object, pending: Pending) -> tuple[Any, list[str]]:
    """Returns the character's rig, and warnings."""
    result: Result = read_record(Result, pending.job.arguments["out"])
    members, bone_map = _still_there(pending, result.animation.bones.tolist() * (not result.new_rig)), pending.bone_map
    rig = members.rig
    if new := result.new_rig:
        rig = put_rig(context, members, pending.parts, new)
        bone_map = {name: name for name in new.character.bones.tolist()}
        character_settings.set_style(rig, pending.style)
    character_settings.set_bone_map(rig, bone_map)
    rig[roles.ROLE], rig[roles.VERSION] = roles.CHARACTER_RIG, roles.SCENE_VERSION
    for obj in (obj for obj in members.meshes if not obj.library):
        obj[roles.ROLE] = roles.CHARACTER
    add_controls(rig, roles.own(root, roles.RIG)[EXAGGERATION])
    parts, warnings = fleshy(rig, pending.parts)
    if max(sizes := [abs(size) for size in rig.matrix_world.to_scale()]) > 1.02 * min(sizes):
        warnings.append(f"{rig.name} is scaled unevenly, so its limbs shear and its feet slide; apply its scale.")
    for part in parts:
        if new:
            put_correctives(rig, part, new)
        if result.modes is not None:
            put_tissue_keys(rig, part, result.modes)
            obj = bpy.data.objects[part.name]
            obj.data[BOUND] = _signature(obj, character_settings.bone_map_of(rig))
        paint_character(part, pending.tissue, result.size)
    key_character(rig, root, result.animation, pending.frames, pending.tissue)
    progress.note_retarget(root, rig)
    context.scene.frame_set(context.scene.frame_current)
    return rig, warnings


def _signature(obj: Any, bone_map: BoneMap) -> str:
    keys = obj.data.shape_keys.key_blocks.keys() if obj.data.shape_keys else []
    return json.dumps(
        [len(obj.data.vertices), any(key.startswith("Tissue ") for key in keys), sorted(bone_map.items())]
    )


def _still_there(pending: Pending, bones: Sequence[str]) -> Members:
    rig: Any = bpy.data.objects.get(pending.rig)
    meshes: list[Any] = [bpy.data.objects.get(part.name) for part in pending.parts]
    same = all(obj and len(obj.data.vertices) == part.count for obj, part in zip(meshes, pending.parts))
    if not same or (pending.rig and not (rig and all(name in rig.pose.bones for name in bones))):
        raise FleshoutError(f"{pending.job.subject} changed while it was being retargeted; retarget it again.")
    if any(obj.mode == "EDIT" for obj in filter(None, (rig, *meshes))):
        raise FleshoutError(f"{pending.job.subject} is in Edit Mode; leave that, and retarget it again.")
    return Members(rig, meshes)
