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


def add_face(root: Any, arguments: Namespace, console: Console, folder: Path) -> list[str]:
    """Key the clip's expressions on the take's body and character, and return lines to print."""
    scene: Any = bpy.context.scene
    clip = arguments.face
    out = folder / "face.npz"
    lines = console.run(
        "follow_face", clip, clip=clip, options=arguments.options, neutral=arguments.face_neutral, out=out
    )
    settings = take_settings.of(root)
    settings.face_start = arguments.face_start or 0
    note_input(root, "face", clip)
    faces.store_expression(root, read_expression(out))
    landmark_jobs = faces.find_landmarks(scene, settings.character, arguments.options, folder)
    lines += console.worker.run_all(landmark_jobs, console.progress)
    lines += faces.put_face(scene, root, settings.character, settings.face_start)
    return lines
