"""Build the scene that a command saves, exports or renders."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

import bpy

from ..scene.export.cast import with_companions
from ..scene.export.writing import export
from ..scene.settings import take_settings
from ..scene.take.bake import name_performer_file, new_file
from ..scene.take.inputs import files_in_use, note_input
from ..solver.capture.layout import label_key
from ..solver.data.motion import Motion
from ..solver.export.choices import Delivery
from ..solver.storage.drafts import spare
from .characters import add_characters
from .chatter import blender_errors_hidden
from .console import Console
from .faces import add_face
from .sets import add_set


def build_scene(
    takes: Sequence[Sequence[Motion]], arguments: Namespace, console: Console, folder: Path
) -> tuple[list[bpy.types.Object], list[str]]:
    """Replace the open file with the takes, their set, characters and face. Return their empties and lines to print."""
    console.progress("Building the scene")
    roots = new_file(takes, arguments.options)
    if arguments.scene:
        add_set(arguments.scene)
    lines = add_characters(arguments, console, on_one_rig=len(takes) > 1)
    if arguments.face:
        lines += add_face(roots[0], arguments, console, folder)
    spare(files_in_use())
    return roots, lines


def note_origin(root: bpy.types.Object, recording: Path, performers: Mapping[str, str]) -> None:
    """Note the take's recording, and the files of its performers by subject, where "" is a take's only one."""
    note_input(root, "recording", recording)
    file_of = {label_key(subject): path for subject, path in performers.items()}
    everyone = with_companions(root)
    for take in everyone:
        path = file_of.get(label_key(take_settings.of(take).subject))
        if len(everyone) == 1:
            path = path or file_of.get("")
        if path:
            name_performer_file(take, path)


def export_scene(roots: list[bpy.types.Object], path: Path, delivery: Delivery) -> list[str]:
    """Export the takes, and return warnings. Of several takes, each performer becomes an action."""
    if len(roots) > 1:
        roots = [take for root in roots for take in with_companions(root)]
    with blender_errors_hidden():
        return export(bpy.context, roots, path, delivery)
