"""The command `flesh`: give a character's own animation flesh and secondary motion."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy

from ..scene.blender.failures import blender_writing
from ..scene.body.flesh_keys import EXAGGERATION, GAINS, add_controls
from ..scene.characters import character_settings
from ..scene.clips.abstract_source import ALL
from ..scene.export.own_casts import own_casts
from ..scene.export.writing import export_casts
from ..scene.flesh.character_files import CharacterFile
from ..scene.flesh.own_flesh import outcome_line, swing_and_read
from ..scene.settings import delivery, take_settings
from ..scene.take.bake import save_blend
from ..scene.take.inputs import files_in_use
from ..solver.errors import FleshoutError, counted, listed
from ..solver.export.choices import EXPORT_FORMATS, GAME_FORMATS, REVIEW_FORMATS, format_of
from ..solver.retarget.bone_map import fitted_to, read_bone_map
from ..solver.storage.drafts import scratch, spare
from .chatter import blender_chatter_hidden
from .console import CHARACTER_LINE, Console
from .flesh import simulate_shots
from .host import Host
from .reviews import review


def flesh_to(outputs: Sequence[Path], arguments: Namespace, console: Console) -> list[str]:
    """Write the outputs, and return lines to print."""
    path = arguments.take
    console.progress(f"Reading {path.name}")
    with blender_chatter_hidden(), take_settings.registered(), scratch() as folder:
        with console.errors_hidden():
            file = CharacterFile(path)
        spare(files_in_use())
        _check_has_mesh(path)
        names, warnings = file.actions().chosen(arguments.action or [ALL], path.name)
        file.take_rate_of(names)
        _give_choices(file.rig, arguments)
        work = swing_and_read(file.rig, lambda _: file.actions().plays(names), folder)
        shots, swing_warnings = console.worker.run_all(work, console.progress)
        warnings += swing_warnings + simulate_shots(file.rig, shots, console)
        _set_sliders(file.rig, arguments)
        lines = [
            f"{CHARACTER_LINE}{path.name}, {counted(len(names), 'action')} ({listed(names)})",
            outcome_line(file.rig),
        ]
        return [*lines, *file.warnings, *warnings, *_write(file, names, outputs, arguments, console, folder)]


def _check_has_mesh(path: Path) -> None:
    """Refuse a bare skeleton, such as a download from Mixamo without its skin."""
    scene: Any = bpy.context.scene
    if not any(obj.type == "MESH" for obj in scene.objects):
        advice = f"to put its animation on a character, use solve {path.name} --character FILE"
        raise FleshoutError(f"{path.name} has a skeleton and no mesh, so nothing that could have flesh; {advice}.")


def _give_choices(rig: Any, arguments: Namespace) -> None:
    """What the arguments leave out stays as a .blend has it."""
    settings = character_settings.of(rig)
    form = character_settings.FLESH_FORM
    form.write(settings, form.read(settings) | arguments.options)
    settings.secondary_motion &= arguments.style.secondary_motion
    if arguments.bone_map:
        bone_map = fitted_to(read_bone_map(arguments.bone_map), rig.data.bones.keys(), arguments.take.name)
        character_settings.set_bone_map(rig, bone_map)


def _set_sliders(rig: Any, arguments: Namespace) -> None:
    add_controls(rig, 1)
    if arguments.exaggerate is not None:
        rig[EXAGGERATION] = float(arguments.exaggerate)
    for region, gain in arguments.physique.gain_by_region().items():
        rig[GAINS[region]] = gain
    rig.update_tag()


def _write(
    file: CharacterFile,
    names: Sequence[str],
    outputs: Sequence[Path],
    arguments: Namespace,
    console: Console,
    folder: Path,
) -> list[str]:
    """Write the exports, the .blend files and the reviews. Return warnings."""
    context: Any = bpy.context
    lines = []
    shown = file.shown(names)
    for path in outputs:
        holds_all = format_of(path) in (".blend", *GAME_FORMATS)
        if len(names) > 1 and not holds_all:
            lines.append(f"{path.name} has room for one action, and holds {shown}; choose another with --action.")
        if format_of(path) in EXPORT_FORMATS:
            casts = own_casts(context.scene, file.rig, file.actions().plays(names if holds_all else [shown]))
            with console.errors_hidden():
                lines += export_casts(context, casts, path, arguments.delivery, console.progress)

    file.present(shown)
    blends = [path for path in outputs if format_of(path) == ".blend"]
    reviews = [path for path in outputs if format_of(path) in REVIEW_FORMATS]
    lines += delivery.keep_key_limit(context.scene, arguments.delivery.max_shape_keys, blends)
    if reviews:  # a host renders from a saved file
        with blender_writing(reviews[0].name):
            bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True, compress=False)
    blend_folders = {path.resolve().parent for path in arguments.output if format_of(path) == ".blend"}
    if blend_folders - {arguments.take.resolve().parent}:
        file.anchor_paths()
    for blend in blends:
        console.progress("Saving the scene")
        save_blend(blend)
    action = file.actions().curves_of(shown)[file.rig].action.name
    for path in reviews:
        work = review(folder / "scene.blend", "", file.rig.name, path, arguments.delivery, action)
        with closing(Host()) as host:
            lines += host.run_all(work, console.progress)
    return lines
