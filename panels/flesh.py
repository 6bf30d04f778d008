"""The panels of a solved take's flesh and figure."""

from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.body.flesh_keys import GAINS
from ..scene.body.heat_map import HOTTEST, heat_map_shows
from ..scene.settings import take_settings
from ..scene.take import reports
from ..solver.reports.report import tissue_line
from .details import DetailPanel
from .main import paragraph


class BodyPanel(DetailPanel):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and roles.own(roles.current_take(context), roles.RIG) is not None


class FLESHOUT_PT_flesh(BodyPanel):
    bl_label = "Flesh"

    def draw_settings(self, layout: bpy.types.UILayout, chosen: Any) -> None:
        if "tissue" in (report := reports.last_report(chosen.id_data)):
            paragraph(layout.column(align=True), bpy.context, tissue_line(report), "MOD_SOFT")
        rig, gains = roles.own(chosen.id_data, roles.RIG), layout.column(align=True)
        for group, name in GAINS.items():
            gains.prop(rig, f'["{name}"]', text=group.title(), slider=True)
        layout.operator("fleshout.toggle_heat_map", icon="COLOR", depress=heat_map_shows(bpy.context.space_data))
        if heat_map_shows(bpy.context.space_data):
            layout.label(text=f"Blue is still; red moves {HOTTEST * 1000:g} mm")
        layout.label(text="For the next solve or simulation:")
        dynamics = layout.column(align=True)
        dynamics.prop(chosen, "stiffness")
        dynamics.prop(chosen, "damping")
        layout.operator("fleshout.simulate_flesh", icon="PHYSICS")


class FLESHOUT_PT_another_body(BodyPanel):
    bl_label = "Another Body"
    bl_parent_id = "FLESHOUT_PT_flesh"

    def draw_header(self, context: bpy.types.Context) -> None:
        self.layout.prop(take_settings.of(roles.current_take(context)), "use_other_body", text="")

    def draw_settings(self, layout: bpy.types.UILayout, chosen: Any) -> None:
        sliders = layout.column(align=True)
        sliders.active = chosen.use_other_body
        for name in ("other_height", "other_mass", "other_build"):
            sliders.prop(chosen, name, slider=True)
