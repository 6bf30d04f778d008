"""The panel for contacts, the set, and the moments to look at."""

from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.settings import take_settings
from ..scene.take import reports
from ..solver.reports.quality import clean_up_line
from .details import DetailPanel, Rows, optional
from .main import paragraph

ICONS = {"worst": "DRIVER_DISTANCE", "filled": "GHOST_ENABLED", "repair": "MODIFIER"}


class FLESHOUT_PT_clean_up(DetailPanel):
    bl_label = "Clean-Up"

    def draw_settings(self, layout: bpy.types.UILayout, chosen: Any) -> None:
        paragraph(
            layout.column(align=True), bpy.context, clean_up_line(reports.last_report(chosen.id_data)), "MODIFIER"
        )
        if chosen.moments:
            layout.label(text="Frames to look at:")
            layout.template_list("FLESHOUT_UL_moments", "", chosen, "moments", chosen, "active_moment", rows=6)
            layout.prop(chosen, "show_timeline")
        if not reports.has_markers(chosen.id_data):
            return
        layout.label(text="For the next solve:")
        layout.prop(chosen, "infill")
        layout.prop(chosen, "contacts")
        contacts = layout.column()
        contacts.active = chosen.contacts
        contacts.prop(chosen, "keep_contacts")
        contacts.operator("fleshout.set_contact", text="Set Contact…", icon="KEY_HLT")
        contacts.prop(take_settings.of(roles.recording_of(chosen.id_data)), "scenery")
        contacts.operator("fleshout.add_to_set", icon="ADD")
        optional(layout, chosen, "denoise")


class FLESHOUT_UL_moments(Rows):
    def draw_row(self, layout: Any, item: Any, index: int) -> None:
        row = layout.split(factor=0.32)
        row.label(text=f"{item.frame:.0f}", icon=ICONS[item.kind])
        row.label(text=item.name, translate=False)
