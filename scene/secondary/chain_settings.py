"""The animator's choices for each chain that swings, kept on the character's rig."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty

from ...solver.retarget.secondary.chain import BoneOrigin
from ...solver.retarget.secondary.swing_messages import SwingResult

OVERRIDABLE: Any = {"LIBRARY_OVERRIDABLE"}
FACTOR: Any = {"default": 1, "min": 0, "max": 100, "soft_max": 10, "options": set(), "override": OVERRIDABLE}
ORIGIN_ITEMS = [
    (BoneOrigin.OWN.value, "Its own bones", "Found among the rig's bones"),
    (BoneOrigin.VRM.value, "VRM spring bones", "As the file declares them"),
    (BoneOrigin.ADDED.value, "Bones that Fleshout adds", "Found in the mesh, which had no bones for it"),
]


class FleshoutChain(bpy.types.PropertyGroup):
    """Its name is the chain's, by which a retarget finds it again."""

    enabled: BoolProperty(
        name="Swing",
        description="Let it swing from the next retarget or simulation on",
        default=True,
        options=set(),
        override=OVERRIDABLE,
    )
    stiffness: FloatProperty(name="Stiffness", description="A factor on how firmly it keeps its shape", **FACTOR)
    damping: FloatProperty(name="Damping", description="A factor on how soon its swing dies away", **FACTOR)
    origin: EnumProperty(name="Bones", items=ORIGIN_ITEMS, options=set(), override=OVERRIDABLE)


def list_chains(rows: Any, result: SwingResult) -> None:
    """Make the rows those of the chains that were found. One that was there before keeps its choices."""
    names = result.chains.tolist()
    for index in reversed(range(len(rows))):
        if rows[index].name not in names and not rows.id_data.override_library:  # whose rows may be the library's
            rows.remove(index)
    for name, origin in zip(names, result.origins.tolist()):
        row = rows.get(name) or rows.add()
        row.name = name
        row.origin = origin


def changed_choices(rows: Any) -> list[tuple[str, bool, float, float]]:
    """Return the name and the choices of each chain that does not swing as it was found."""
    choices = [(row.name, row.enabled, row.stiffness, row.damping) for row in rows]
    return [each for each in choices if each[1:] != (True, 1, 1)]
