"""Cast a character in its own actions, for an export or a review that has no take."""

from collections.abc import Sequence
from typing import Any

import bpy

from ..characters.members import members_of
from ..flesh.plays import Play
from ..flesh.resting_figure import check_not_in_edit_mode
from .cast import Actor, NamedAction


def own_casts(scene: bpy.types.Scene, rig: Any, plays: Sequence[Play]) -> list[list[Actor]]:
    """Return a cast for each play. All are stretched to whole frames, as a cycle must be."""
    meshes = members_of(scene, [rig]).meshes
    check_not_in_edit_mode([rig, *meshes])
    named = [NamedAction(play.name, play.action, loops=True, playing=play.playing) for play in plays]
    return [[Actor(None, rig, meshes, each.action, named=each)] for each in named]
