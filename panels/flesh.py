"""The panels of a solved take's flesh and figure, and the button for a character's own animation."""

from typing import Any

import bpy

from ..operators.full_flesh import QUEUE
from ..operators.own_animation import own_character
from ..operators.running import user_is_mid_action
from ..scene.blender import roles
from ..scene.body.flesh_keys import EXAGGERATION, GAINS
from ..scene.body.heat_map import HOTTEST, heat_map_shows
from ..scene.clips.abstract_source import ALL
from ..scene.flesh.channels import played_actions
from ..scene.flesh.figures import is_another_body, is_body, played_quality, wants_volume
from ..scene.flesh.freshness import outdated_actions, remembered_checksum, simulated_actions
from ..scene.flesh.own_flesh import removable_actions
from ..scene.settings import take_settings
from ..scene.settings.take_form import TAKE_FORM
from ..scene.take import reports
from ..solver.declarations import Place
from ..solver.errors import counted, listed
from ..solver.reports.report import tissue_line
from .details import DetailPanel
from .drawing import paragraph, step_row


def draw_gains(layout: bpy.types.UILayout, rig: bpy.types.Object) -> None:
    """Draw a slider for each region of a body's or a character's flesh."""
    sliders = layout.column(align=True)
    for region, name in GAINS.items():
        sliders.prop(rig, f'["{name}"]', text=region.title(), slider=True)


def draw_quality(layout: bpy.types.UILayout, rig: bpy.types.Object) -> None:
    """Say which flesh the figure plays, and how its simulation is getting on."""
    quality = played_quality(rig) or ("quick" if is_body(rig) and not is_another_body(rig) else None)
    layout.label(text=f"It has the {quality} flesh" if quality else "It has no volumetric flesh", icon="PHYSICS")
    if progress := QUEUE.progress(rig.session_uid):
        text, done = progress
        row = layout.row(align=True)
        row.progress(factor=done, text=text)
        row.operator("fleshout.cancel_full_flesh", text="", icon="X").figure = rig.name
    if outdated := _outdated_actions(rig):
        names = listed(action.name for action in outdated)
        paragraph(layout.column(align=True), bpy.context, f"Out of date after an edit: {names}", "ERROR")
    for note in QUEUE.notes.get(rig.session_uid, ()):
        paragraph(layout.column(align=True), bpy.context, note, "INFO")


def _outdated_actions(rig: bpy.types.Object) -> list[Any]:
    """While keys are being dragged, reading them all at each redraw would slow the drag."""
    context = bpy.context
    if user_is_mid_action(context.window):
        return []
    return outdated_actions(context.scene, rig, remembered_checksum)


def draw_own_animation(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    """Draw the button that gives the selected character's own animation flesh, and what follows from it."""
    rig = own_character(context)
    if not rig:
        return
    simulated = simulated_actions(rig)
    is_outdated = bool(_outdated_actions(rig))
    lacks_flesh = not simulated or any(action not in simulated for action in played_actions(rig)[:1])
    if step := step_row(layout, height=1.6 if lacks_flesh or is_outdated else 1):
        step.alert = is_outdated
        text = "Add Flesh" if lacks_flesh else "Update Flesh"
        step.operator("fleshout.add_flesh", text=text, icon="PHYSICS").figure = rig.name
    if len(bpy.data.actions) > 1:
        for_all = layout.operator("fleshout.add_flesh", text="Add Flesh to All Actions", icon="NLA")
        for_all.figure = rig.name
        for_all.action = ALL
    if not simulated:
        return
    if EXAGGERATION in rig:
        layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate", slider=True)
        draw_quality(layout, rig)
    row = layout.row(align=True)
    text = f"Export {counted(len(simulated), 'Action')}…"
    row.operator("fleshout.export_actions", text=text, icon="EXPORT").figure = rig.name
    if removable_actions(rig):
        row.operator("fleshout.remove_flesh", text="", icon="TRASH").figure = rig.name


def draw_simulation_buttons(layout: bpy.types.UILayout, rig: bpy.types.Object) -> None:
    if wants_volume(rig):  # the performer's quick flesh is its tissue, which has no softness
        layout.operator("fleshout.paint_softness", icon="WPAINT_HLT").figure = rig.name
    layout.operator("fleshout.simulate_flesh", icon="PHYSICS").figure = rig.name


class BodyPanel(DetailPanel):
    """A panel for a take that has a rig."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and roles.own(roles.current_take(context), roles.RIG) is not None


class FLESHOUT_PT_flesh(BodyPanel):
    bl_label = "Flesh"

    def draw_settings(self, layout: bpy.types.UILayout, settings: Any) -> None:
        root = settings.id_data
        report = reports.last_report(root)
        if "tissue" in report:
            paragraph(layout.column(align=True), bpy.context, tissue_line(report), "MOD_SOFT")
        rig = roles.own(root, roles.RIG)
        draw_quality(layout, rig)
        draw_gains(layout, rig)
        shows_heat_map = heat_map_shows(bpy.context.space_data)
        layout.operator("fleshout.toggle_heat_map", icon="COLOR", depress=shows_heat_map)
        if shows_heat_map:
            layout.label(text=f"Blue is still; red moves {HOTTEST * 1000:g} mm")
        layout.label(text="For the next solve or simulation:")
        TAKE_FORM.draw(layout.column(align=True), settings, Place.FLESH_PANEL)
        draw_simulation_buttons(layout, rig)


class FLESHOUT_PT_another_body(BodyPanel):
    bl_label = "Another Body"
    bl_parent_id = "FLESHOUT_PT_flesh"

    def draw_header(self, context: bpy.types.Context) -> None:
        self.layout.prop(take_settings.of(roles.current_take(context)), "use_other_body", text="")

    def draw_settings(self, layout: bpy.types.UILayout, settings: Any) -> None:
        sliders = layout.column(align=True)
        sliders.active = settings.use_other_body
        for name in ("other_height", "other_mass", "other_build"):
            sliders.prop(settings, name, slider=True)
