"""`solve --character`: retarget in the scene that is about to be saved."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.characters import character_settings, retargeting
from ..scene.characters.staging import bring_in
from ..scene.settings import take_settings
from ..solver.retarget.bone_map import fitted_to, read_bone_map
from ..solver.retarget.style import Style
from ..solver.storage.drafts import scratch
from .console import Console
from .parser import given_fields


def add_characters(chosen: Namespace, console: Console, on_one_rig: bool = False) -> list[str]:
    """Each performer gets one of the characters, in turn, and each character a performer. Returns lines to print.

    With `on_one_rig`, each character gets every performer's take as an action.
    """
    context: Any = bpy.context
    lines = []
    roots = [root for root in roles.takes_in(context.scene) if roles.own(root, roles.RIG)]
    style = Style(**given_fields(chosen, Style))
    for number in range(max(len(roots) * (not on_one_rig), len(chosen.character)) if chosen.character else 0):
        root, source = roots[number % len(roots)], chosen.character[number % len(chosen.character)]
        console.progress(f"Reading {Path(source).name}")
        members = bring_in(context, source, root)
        character_settings.set_style(members.main, style)
        if members.rig and getattr(chosen, "bone_map", None):
            preset = read_bone_map(chosen.bone_map)
            character_settings.set_bone_map(
                members.rig, fitted_to(preset, members.rig.data.bones.keys(), Path(source).name)
            )
        verb = "mapped" if members.rig else "added"
        for take in roots if on_one_rig else [root]:
            with scratch() as folder:
                pending = retargeting.ask(context, take, members, folder, Path(source).name)
                console.worker.run(pending.job, console.progress)
                rig, warnings = retargeting.apply(context, take, pending)
            take_settings.of(take).character, members = rig, replace(members, rig=rig)
            lines += [
                f"Character: {Path(source).name}, {len(character_settings.bone_map_of(rig))} bones {verb}",
                *warnings,
            ]
    return lines
