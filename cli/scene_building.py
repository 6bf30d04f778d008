"""Build the scene that a command saves, exports or renders."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from ..scene.body import faces
from ..scene.export.cast import NamedAction, with_companions
from ..scene.export.writing import export, export_actions
from ..scene.handles.reapplying import add_body_fixes, refix_body
from ..scene.settings import take_settings
from ..scene.take.bake import SHARED_PERFORMER, new_file
from ..scene.take.inputs import files_in_use, note_input
from ..solver.capture.layout import label_key
from ..solver.export.choices import REVIEW_FORMATS, Delivery
from ..solver.storage.drafts import spare
from .action_keying import ActionKeying
from .action_names import are_clips
from .characters import add_characters
from .console import Console
from .editing import EditedTake, frame_rate_for
from .flesh import add_body_flesh
from .physique_sliders import set_gains, show_other_bodies
from .props import add_models
from .scene_edits import add_captures, add_joined_takes, key_edits, key_fixes_as_layer
from .sets import add_set


class BuiltScene(NamedTuple):
    roots: list[bpy.types.Object]  # each take's empty; clips share one, unless a .blend is written
    clips: list[dict[Any, NamedAction]]  # what each rig plays of each clip; empty for other takes
    lines: list[str]  # to print


def build_scene(edited: Sequence[EditedTake], arguments: Namespace, console: Console, folder: Path) -> BuiltScene:
    """Replace the open file with the takes, their set, characters and face."""
    console.progress("Building the scene")
    takes = [take.captures for take in edited]
    has_faces = len(takes) > 1 and any(captures[0].face for captures in takes)  # for which each needs its own body
    is_of_clips = are_clips(takes) and not has_faces
    first = edited[0].motions[0]
    first_sample = first.between(first.first_frame, first.first_frame) if is_of_clips else None
    with_markers = not arguments.formats.isdisjoint((".blend", *REVIEW_FORMATS))  # no export holds their empties
    rate = frame_rate_for(takes, arguments)
    roots = new_file([[first_sample]] if first_sample else takes, arguments.options, rate, with_markers)
    show_other_bodies(bpy.context, arguments.physique)
    if arguments.scene:
        add_set(arguments.scene)
    lines = add_models(roots, arguments.prop)
    add_body_fixes(roots[0], edited[0].fixes)
    clips = []
    if is_of_clips:
        keying = ActionKeying(roots[0], edited, arguments, console)
        lines += keying.run()
        clips = keying.named_actions()
        if ".blend" in arguments.formats:
            roots = keying.add_takes()
            add_captures(roots, edited)
            key_fixes_as_layer(roots[0], edited[0])
            faces.bake_face(roots[0].users_scene[0], roots[0], takes[0][0])  # the take now keeps its capture's
    else:
        key_edits(roots, edited)
        refix_body(bpy.context, roots[0])
        lines += add_characters(arguments, console, on_one_rig=len(takes) > 1)
        lines += add_body_flesh(arguments, console)
    set_gains(bpy.context, arguments.physique)
    if arguments.face:
        note_input(roots[0], "face", arguments.face)
    lines += _add_faces(roots, arguments, console, folder)
    if ".blend" in arguments.formats:
        add_joined_takes(roots, edited[0].joined, arguments)
    spare(files_in_use())
    return BuiltScene(roots, clips, lines)


def _add_faces(roots: Sequence[Any], arguments: Namespace, console: Console, folder: Path) -> list[str]:
    """Give the takes' faces to the characters that need landmarks for them, and return warnings."""
    scene: Any = bpy.context.scene
    lines = []
    for take in [take for root in roots for take in with_companions(root)]:
        for rig in faces.characters_with(scene, take):
            find_take = partial(bpy.data.objects.get, take.name)
            jobs = faces.give_character_face(scene, find_take, rig, arguments.options, folder)
            lines += console.worker.run_all(jobs, console.progress)
    return lines


def note_origin(root: bpy.types.Object, recording: Path, shared_subjects: Collection[str]) -> None:
    """Note the take's recording, and which subjects a batch calibrated on several takes. "" is a take's only one."""
    note_input(root, "recording", recording)
    shared = set(map(label_key, shared_subjects))
    everyone = with_companions(root)
    for take in everyone:
        if label_key(take_settings.of(take).subject) in shared or ("" in shared and len(everyone) == 1):
            take[SHARED_PERFORMER] = True


def export_scene(built: BuiltScene, path: Path, delivery: Delivery, console: Console) -> list[str]:
    """Export the takes, and return warnings. Of several takes, each performer becomes an action."""
    roots = built.roots
    if len(roots) > 1:
        roots = [take for root in roots for take in with_companions(root)]
    with console.errors_hidden():
        if built.clips:
            return export_actions(bpy.context, roots[0], built.clips, path, delivery, console.progress)
        return export(bpy.context, roots, path, delivery, progress=console.progress)
