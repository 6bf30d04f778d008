"""The panel for a character's tails, ears, hair and capes."""

from typing import Any

import bpy

from ..operators.characters import chosen_object
from ..scene.characters import character_settings
from ..scene.characters.members import rig_of
from ..scene.settings.take_settings import active_row
from .characters import CharacterPanel
from .details import Rows


class FLESHOUT_PT_secondary_motion(CharacterPanel):
    bl_label = "Secondary Motion"

    def draw_header(self, context: bpy.types.Context) -> None:
        self.layout.prop(character_settings.of(rig_of(chosen_object(context))), "secondary_motion", text="")

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        settings = character_settings.of(rig_of(chosen_object(context)))
        layout.active = settings.secondary_motion
        if not settings.chains:
            layout.label(text="Retarget or Add Flesh lists what swings")
            return
        layout.template_list("FLESHOUT_UL_chains", "", settings, "chains", settings, "active_chain", rows=3)
        if chain := active_row(settings.chains, settings.active_chain):
            column = layout.column(align=True)
            column.active = chain.enabled
            column.prop(chain, "stiffness")
            column.prop(chain, "damping")
            layout.label(text=layout.enum_item_name(chain, "origin", chain.origin), icon="BONE_DATA")


class FLESHOUT_UL_chains(Rows):
    def draw_row(self, layout: Any, item: Any, index: int) -> None:
        layout.prop(item, "enabled", text="")
        layout.label(text=item.name.rpartition(":")[2], translate=False)
