"""`solve --character`: retarget in the scene that is about to be saved."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.characters import character_settings, retargeting
from ..scene.characters.keys import shared_actions
from ..scene.characters.members import Members
from ..scene.characters.staging import bring_in
from ..scene.props.prop_empties import props_of
from ..scene.props.prop_meshes import meshes_of
from ..scene.settings import take_settings
from ..scene.take.sets import set_of
from ..solver.data.motion import Motion
from ..solver.retarget.bone_map import fitted_to, read_bone_map
from ..solver.runtime.log import LOG
from ..solver.storage.drafts import scratch
from .console import CHARACTER_LINE, Console
from .flesh import add_flesh
from .named_edits import shared_edits


def add_characters(arguments: Namespace, console: Console, on_one_rig: bool = False) -> list[str]:
    """Put the scene's performers on the characters, and return lines to print.

    The two are paired in turn, and the shorter list starts over until the longer is used up. With `on_one_rig`, each
    character instead gets every performer's take as an action.
    """
    sources = arguments.character
    if not sources:
        return []
    context: Any = bpy.context
    roots = [root for root in roles.takes_in(context.scene) if roles.own(root, roles.RIG)]
    lines = []
    if on_one_rig:
        for number, source in enumerate(sources):
            entry = Entry(source, roots[number % len(roots)], arguments, console)
            for root in roots:
                entry.retarget(root, [])
                lines += [entry.line(), *entry.finish(root)]
        return lines
    count = max(len(sources), len(roots))
    for first in range(0, count, len(roots)):
        chosen = [sources[number % len(sources)] for number in range(first, min(first + len(roots), count))]
        lines += _add_troupe(chosen, roots[: len(chosen)], arguments, console)
    return lines


def _add_troupe(sources: list[str], roots: list[Any], arguments: Namespace, console: Console) -> list[str]:
    """Put each of the takes on one character. Those that come near each other are made to touch as they should."""
    entries = []
    have_partners = []
    for turn, (source, root) in enumerate(zip(sources, roots)):
        entries.append(Entry(source, root, arguments, console))
        have_partners.append(entries[-1].retarget(root, roots[:turn]))
    for turn, (entry, root) in enumerate(zip(entries, roots)):
        if any(have_partners[turn + 1 :]):  # it could not reach for a character that was not there yet
            entry.retarget(root, [other for other in roots if other != root])
    return [line for entry, root in zip(entries, roots) for line in (entry.line(), *entry.finish(root))]


class Entry:
    """A character that is brought in beside a take."""

    def __init__(self, source: str, beside: Any, arguments: Namespace, console: Console) -> None:
        self._arguments = arguments
        self.console = console
        self.name = Path(source).name
        console.progress(f"Reading {self.name}")
        self._members = bring_in(bpy.context, source, beside, partial(_give_choices, self.name, arguments))
        self._verb = "mapped" if self._members.rig else "added"
        self.warnings: list[str] = []  # of its last retarget
        self._reading: retargeting.CharacterReading | None = None
        if set_of(beside):
            _hide_body(beside)

    @property
    def rig(self) -> Any:
        """Its armature, which one without has from its first retarget on."""
        return self._members.rig

    def retarget(
        self, root: Any, others: list[Any], motion: Motion | None = None, meanwhile: Callable[[], None] = lambda: None
    ) -> bool:
        """Give it a take's motion. Return whether any of the takes `others` has a character within its reach.

        `motion` stands for what the take's rig plays, and `meanwhile` is called while the worker retargets.
        """
        self.console.progress("Retargeting")
        with scratch() as folder:
            pending = retargeting.ask(
                bpy.context, root, self._members, folder, self.name, others, self._reading, motion
            )
            self.console.run_while(pending.job, meanwhile)
            self.console.progress(f"Keying {self.name}")
            rig, self.warnings = retargeting.apply(bpy.context, root, pending)
        LOG.debug("%s is keyed", self.name)
        take_settings.of(root).character = rig
        self._members = replace(self._members, rig=rig)
        return bool(pending.job.arguments["partners"])

    def keep_reading(self) -> None:
        """Read it once for all further retargets. Its first may have given it a rig or bones, so that comes before."""
        self._reading = self._reading or retargeting.read_for_retarget(bpy.context, self._members, self.name)

    def finish(self, root: Any) -> list[str]:
        """Give it the flesh of the take that it was last given. Return the warnings about that take."""
        action = shared_actions(root, self.rig)[-1]
        return [*self.warnings, *add_flesh(root, self.rig, self._arguments, self.console, action)]

    def line(self) -> str:
        """Say how it was read, once it has had a take."""
        bone_count = len(character_settings.bone_map_of(self.rig))
        return f"{CHARACTER_LINE}{self.name}, {bone_count} bones {self._verb}"


def _give_choices(name: str, arguments: Namespace, members: Members) -> None:
    style = arguments.style
    if "in_place" in shared_edits(arguments):  # the take's edit reaches its characters, and can be taken back
        style = replace(style, in_place=False)
    character_settings.set_style(members.main, style)
    character_settings.FLESH_FORM.write(character_settings.of(members.main), arguments.options)
    character_settings.of(members.main).face_by = arguments.face_by or "auto"
    if members.rig and arguments.bone_map:
        bone_map = fitted_to(read_bone_map(arguments.bone_map), members.rig.data.bones.keys(), name)
        character_settings.set_bone_map(members.rig, bone_map)


def _hide_body(root: Any) -> None:
    """Hide it and its props from the viewport alone, since on a set the character stands in the same place."""
    rig: Any = roles.own(root, roles.RIG)
    body: Any = roles.own(rig, roles.BODY)
    for obj in (
        body,
        *roles.face_parts_of(rig),
        *(mesh for empty in props_of(root).values() for mesh in meshes_of(empty)),
    ):
        obj.hide_set(True)
