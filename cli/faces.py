"""`--face`: lay a close-up over the first performer of the scene that is about to be saved."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import bpy

from ..scene.body import faces
from ..scene.settings import take_settings
from ..scene.take.inputs import note_input
from ..solver.face.expression import read_expression
from .console import Console


def add_face(root: Any, chosen: Namespace, console: Console, folder: Path) -> list[str]:
    """Returns lines to print."""
    context: Any = bpy.context
    out, own = folder / "face.npz", take_settings.of(root)
    arguments = {"clip": chosen.face, "options": chosen.options, "neutral": chosen.face_neutral, "out": out}
    lines, own.face_start = console.run("follow_face", chosen.face, **arguments), chosen.face_start or 0
    note_input(root, "face", chosen.face)
    faces.store_expression(root, read_expression(out))
    lines += console.worker.run_all(
        faces.find_landmarks(context.scene, own.character, chosen.options, folder), console.progress
    )
    return lines + faces.put_face(context.scene, root, own.character, own.face_start)
