"""Give the figures of the scene that is about to be saved their volumetric flesh."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.flesh import fleshing
from ..scene.flesh.figures import has_solved_flesh, is_body, wants_full_flesh, wants_volume
from ..scene.flesh.plays import Play, now_playing, take_play
from ..scene.flesh.shots import Shot, read_shot, read_shots
from ..solver.storage.drafts import scratch
from .console import Console
from .formats import MESH_FORMATS


def add_body_flesh(arguments: Namespace, console: Console) -> list[str]:
    """Give the volumetric flesh to each body that is another one, or is to have the full flesh. Return warnings."""
    context: Any = bpy.context
    warnings = []
    for root in roles.takes_in(context.scene):
        rig = roles.own(root, roles.RIG)
        if rig and wants_volume(rig):
            warnings += add_flesh(root, rig, arguments, console)
    return warnings


def add_flesh(root: Any, rig: Any, arguments: Namespace, console: Console, action: Any = None) -> list[str]:
    """Simulate what the rig plays of the take, in the quality that it is set to. Return warnings."""
    if action and not has_solved_flesh(root) and not MESH_FORMATS.isdisjoint(arguments.formats):
        _add_tissue_keys(rig, action, console)
    play = take_play(rig, action) if action else now_playing(rig)
    return add_flesh_to_plays(root, rig, [play], arguments, console)


def add_flesh_to_plays(root: Any, rig: Any, plays: Sequence[Play], arguments: Namespace, console: Console) -> list[str]:
    """Simulate several of the rig's motions from the take in one job. Return warnings."""
    if not has_solved_flesh(root):
        given = arguments.options.keys() & {"flesh", "flesh_preset"}
        return [f"{root.name} was solved with --no-tissue, so it has no flesh; solve it again."] if given else []
    if MESH_FORMATS.isdisjoint(arguments.formats):
        return []
    console.progress("Reading the motion")
    return simulate_shots(rig, read_shots(bpy.context, rig, plays, is_after_retarget=not is_body(rig)), console)


def simulate_shots(rig: Any, shots: Sequence[Shot], console: Console) -> list[str]:
    """Simulate the rig's shots in one job, and key their flesh. Return warnings."""
    if not shots:
        return []
    first, *further = shots
    with scratch() as folder:
        job = fleshing.ask(first, wants_full_flesh(rig), folder, further)
        console.worker.run(job, console.progress)
        console.progress("Keying the flesh")
        return fleshing.apply(first, job, further)


def _add_tissue_keys(rig: Any, action: Any, console: Console) -> None:
    """Give a character that gets no volume the keys that its tissue's coefficients drive."""
    if shot := read_shot(bpy.context, rig, action, still=True):
        with scratch() as folder:
            if job := fleshing.ask_without_volume(shot, folder):
                console.worker.run(job, console.progress)
            fleshing.apply_without_volume(shot, job)
