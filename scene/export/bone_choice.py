"""Give an export's figure the flesh bones that the user chose, and say what comes of it."""

from dataclasses import replace
from pathlib import Path

import bpy

from ...solver.export.choices import BONES_LINE, Delivery
from ...solver.export.clips import Figure
from ...solver.export.decomposition.bone_errors import bone_errors
from ...solver.export.decomposition.flesh_bones import with_flesh_bones
from ...solver.runtime.progress_shares import Advance
from ..flesh.stored_basis import basis_checksum
from .cast import Actor
from .figure_placement import humanoid_bones


def with_chosen_bones(
    figure: Figure, actor: Actor, chosen: Delivery, path: Path, advance: Advance
) -> tuple[Figure, str]:
    """Return the figure with bones in place of the keys of its flesh, and a line for the user."""
    assert chosen.flesh_bones is not None
    name = actor.rig.name
    joints = figure.joints or humanoid_bones(bpy.context, actor)
    boned = with_flesh_bones(replace(figure, joints=joints), int(chosen.flesh_bones), advance)
    count = len(boned.bones) - len(figure.bones)
    if not count:
        has_keys = any(skin.traits_of(key).is_flesh for skin in figure.skins for key in skin.keys)
        if has_keys and chosen.flesh_bones == 1:
            return boned, f"{name} has no flesh in {path.name}, as its soft parts come in pairs; allow two bones."
        return boned, f"{name} has no soft flesh, so {path.name} has no flesh bones for it; simulate its flesh first."

    line = f"{BONES_LINE}{count} for {name} in {path.name}"
    if chosen.contents != "mesh" and (errors := bone_errors(figure, boned)):
        line += f"; {errors.in_words(len(figure.clips))}"
    return boned, line + flesh_number_words(actor.rig)


def flesh_number_words(rig: bpy.types.Object) -> str:
    """Return the end of a summary, with the number by which a mesh and its clip files are matched."""
    checksum = basis_checksum(rig)
    return f"; it fits other files of flesh number {checksum}" if checksum else ""
