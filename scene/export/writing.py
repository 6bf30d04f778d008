"""Write takes to FBX, glTF, USD, Alembic or BVH.

The stage is a temporary scene, which holds only what is to be written.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.errors import FleshoutError, listed
from ...solver.export.bvh import write_bvh
from ...solver.export.choices import GAME_FORMATS, USD_FORMATS, Delivery
from ...solver.export.clips import Figure, in_axes
from ...solver.export.presets import Preset
from ...solver.runtime.progress_callback import Progress, silent
from ...solver.runtime.progress_shares import Advance, begin_stage, in_shares, share_of
from ...solver.storage.drafts import writing
from ..blender.datablocks import leaving_nothing, names_freed
from ..blender.failures import blender_writing
from ..blender.timing import frame_rate, set_frame_rate
from ..flesh.stored_basis import basis_checksum, played_stamps
from .actor_reading import ActorReader
from .alembic import write_alembic
from .cast import (
    Actor,
    NamedAction,
    cast_of,
    frames_of_each,
    performing,
    with_companions,
    without_props,
)
from .exporters import as_current_scene, export_fbx, export_gltf, export_usd
from .fbx import CENTIMETRES
from .figure_placement import parked_shifts
from .game_figures import has_root, named_for_engine, placed, preset_of, with_roots
from .other_faces import with_face_parts
from .prop_bones import with_props
from .stand_ins import add_stand_in, key_stand_in
from .target_choice import keeps_own_keys, with_targets

LARGEST_SKIN_ERROR = 0.002  # metres between the file's skin and the scene's, beyond which the user is warned
LARGEST_FLESH_LOSS = 0.015  # of a figure's height; a take's own keys that move less are not missed in a game
USD_KEYING_SHARE = 0.1  # of the time for writing a USD; in the rest Blender plays those keys to its exporter
ENGINE_RIG_NAME = "Armature"  # Unreal makes a further bone of an FBX rig that has any other name

Cast = Sequence[Actor]


def check_format(path: Path) -> None:
    """Refuse a format that this Blender lacks. Some Linux distributions build it without USD or Alembic."""
    suffix = path.suffix.lower()
    build = bpy.app.build_options
    if (suffix in USD_FORMATS and not build.usd) or (suffix == ".abc" and not build.alembic):
        raise FleshoutError(f"{path.name} cannot be written by this build of Blender; use one from blender.org.")


def export(
    context: Any, takes: Sequence[Any], path: Path, chosen: Delivery, character: Any = None, progress: Progress = silent
) -> list[str]:
    """Write one take with all its performers, or several takes as actions on the first one's rig. Return warnings.

    `character` is the rig of the one character to write, of those that the takes are on.
    """
    return export_casts(context, casts_of(context.scene, takes, chosen.figures, character), path, chosen, progress)


def export_actions(
    context: Any,
    take: Any,
    clips: Sequence[Mapping[Any, NamedAction]],
    path: Path,
    chosen: Delivery,
    progress: Progress = silent,
) -> list[str]:
    """Write the take's figures with several of their actions. Each clip has an action by its rig. Return warnings."""
    cast = cast_of(context.scene, [take], chosen.figures)
    casts = [[replace(actor, named=clip[actor.rig]) for actor in cast] for clip in clips]
    return export_casts(context, casts, path, chosen, progress)


def export_casts(
    context: Any, casts: Sequence[Cast], path: Path, chosen: Delivery, progress: Progress = silent
) -> list[str]:
    """Write the figures of the first cast, with a clip from each cast. Return warnings."""
    check_format(path)
    scene = context.scene
    suffix = path.suffix.lower()
    if len(casts) > 1 and suffix not in GAME_FORMATS:
        raise FleshoutError(f"{path.name} has room for one take only; export several as FBX or glTF.")
    if not chosen.props:
        casts = [without_props(cast) for cast in casts]
    rate = chosen.fps or frame_rate(scene)
    frames_by_cast, warnings = frames_of_each(scene, casts, chosen.span, rate)
    shifts = parked_shifts(context, casts[0])
    for_root = has_root(chosen, path)

    with writing(path), blender_writing(path.name), ExitStack() as stack, leaving_nothing():
        casts = [[with_face_parts(context, stack, actors) for actors in zip(*casts)], *casts[1:]]
        stage = _add_stage(casts[0][0].clip_name, rate, len(frames_by_cast[0]))
        if suffix == ".abc":
            shift_of = {obj: shift for actor, shift in zip(casts[0], shifts) for obj in (*actor.meshes, *actor.props)}
            meshes = {obj.name: obj for obj in shift_of}
            with names_freed(list(meshes)), performing(casts[0]):
                shifts = -np.array(list(shift_of.values()))
                write_alembic(context, stage, meshes, shifts, frames_by_cast[0], path, progress)
            return []

        readers = [
            ActorReader(context, actor, keeps_own_keys(chosen, path), for_root, advance)
            for actor, advance in in_shares(casts[0], begin_stage(progress, "Reading the meshes"))
        ]
        warnings += _read_clips(readers, casts, frames_by_cast, path, begin_stage(progress, "Reading the motion"))
        figures = [reader.figure for reader in readers]
        figures, target_lines = with_targets(figures, casts[0], chosen, path, progress)
        figures = with_roots(scene, figures, casts[0], shifts, chosen, path)
        meshes_by_figure = [list(reader.meshes) for reader in readers]
        if suffix != ".bvh" and any(actor.props for cast in casts for actor in cast):  # a BVH holds no meshes
            for index, advance in in_shares(range(len(figures)), begin_stage(progress, "Reading the props")):
                actors = [cast[index] for cast in casts]
                figures[index], prop_meshes = with_props(context, figures[index], actors, frames_by_cast, advance)
                meshes_by_figure[index] += prop_meshes
        figures = placed(figures, casts[0], shifts, chosen, path)
        figures = [named_for_engine(figure, chosen, path) for figure in figures]
        advance = begin_stage(progress, f"Writing {path.name}")
        if suffix == ".bvh":
            write_bvh(figures, rate, path, advance)
            return []  # it has no skin that could be off
        tolerance = None if chosen.tolerance is None else chosen.tolerance / 1000  # from millimetres
        preset = preset_of(chosen, path)
        _write_skinned(
            context, stage, figures, meshes_by_figure, rate, tolerance, path, preset, chosen.contents, advance
        )
        return warnings + target_lines


def casts_of(scene: bpy.types.Scene, takes: Sequence[Any], figures: str | None, character: Any) -> list[Cast]:
    """Return the cast of each clip. Several takes must be played by the same characters, as they share their rigs."""
    if len(takes) == 1:
        return [cast_of(scene, with_companions(takes[0]), figures, character)]
    casts: list[Cast] = [cast_of(scene, [take], figures, character) for take in takes]
    for cast in casts:
        if _character_rigs(cast) != _character_rigs(casts[0]):
            names = f"{takes[0].name} and {cast[0].take.name}"
            raise FleshoutError(f"{names} are not on the same character; retarget both, or choose the body.")
    return casts


def _character_rigs(cast: Cast) -> list[Any]:
    """Return each actor's rig, or None for a body, since any body can play another's clip."""
    return [actor.rig if actor.is_character else None for actor in cast]


def _add_stage(name: str, rate: float, frame_count: int) -> bpy.types.Scene:
    stage = bpy.data.scenes.new(name)
    set_frame_rate(stage, rate)
    stage.frame_start = 0
    stage.frame_end = frame_count - 1
    return stage


def _read_clips(
    readers: Sequence[ActorReader], casts: Sequence[Cast], frames_by_cast: Sequence[Array], path: Path, advance: Advance
) -> list[str]:
    """Give each reader a clip from each cast. Return warnings about the clips whose skin is not the scene's."""
    warnings = []
    for (reader, advance_reader), actors in zip(in_shares(readers, advance), zip(*casts)):
        first = actors[0]
        name = first.rig.name
        errors = [
            reader.add_clip(actor, frames, share)
            for (actor, share), frames in zip(in_shares(actors, advance_reader), frames_by_cast)
        ]
        skinning_error = max(each.of_skinning for each in errors)
        if skinning_error > LARGEST_SKIN_ERROR:
            cause = "plain skinning cannot hold its modifiers, constraints or scale; Alembic can"
            warnings.append(f"{name} is up to {1000 * skinning_error:.0f} mm off in {path.name}, as {cause}.")
        losses = {actor.clip_name: each.of_own_keys for actor, each in zip(actors, errors)}
        if lossy := {clip: loss for clip, loss in losses.items() if loss > LARGEST_FLESH_LOSS * reader.height}:
            error = f"at least {1000 * min(lossy.values()):.0f} mm off"
            cause = "it leaves out every take's own flesh keys; USD and Alembic keep them by default"
            warnings.append(f"Parts of {name} are {error} in {path.name} during {listed(lossy)}, as {cause}.")
        for actor in actors:
            if played_stamps(actor.rig) and basis_checksum(actor.rig) != basis_checksum(first.rig):
                cause = f"its shape keys are not those of {name}; export it alone, or use a character"
                warnings.append(f"{actor.rig.name} has only its tissue in {path.name}, as {cause}.")
    return warnings


def _write_skinned(
    context: Any,
    stage: Any,
    figures: list[Figure],
    meshes_by_figure: Sequence[Sequence[Any]],
    rate: float,
    tolerance: float | None,
    path: Path,
    preset: Preset | None,
    contents: str | None,
    advance: Advance,
) -> None:
    """Put a stand-in for each figure on the stage, under the originals' names, and write FBX, glTF or USD."""
    suffix = path.suffix.lower()
    if suffix == ".fbx":
        stage.unit_settings.scale_length = 1 / CENTIMETRES  # so that nothing in the file is scaled
        if len(figures) == 1:
            figures = [replace(figures[0], name=ENGINE_RIG_NAME)]
        if preset:  # so that nothing in it is rotated either
            figures = [in_axes(figure, preset.axes) for figure in figures]
            for mesh in chain.from_iterable(meshes_by_figure):
                mesh.transform(Matrix(preset.axes.tolist()).to_4x4())

    names = [figure.name for figure in figures] + [skin.name for figure in figures for skin in figure.skins]
    with names_freed(names):
        stand_ins = [add_stand_in(context, stage, *each, contents) for each in zip(figures, meshes_by_figure)]
        figures = [stand_in.figure for stand_in in stand_ins]
        with as_current_scene(context, stage):
            if suffix == ".fbx":
                export_fbx(figures, rate, tolerance, path, preset, advance)
            elif suffix in USD_FORMATS:
                for stand_in, share in in_shares(stand_ins, share_of(advance, 0, USD_KEYING_SHARE)):
                    key_stand_in(stand_in, share)
                export_usd(path, share_of(advance, USD_KEYING_SHARE, 1))
            else:
                export_gltf(figures, rate, tolerance, path, advance)
