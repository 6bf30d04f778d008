"""The panels for putting a take on a character."""

from typing import Any

import bpy

from ..operators.characters import chosen_object
from ..scene.blender import roles
from ..scene.body.flesh_keys import EXAGGERATION
from ..scene.characters import character_settings
from ..scene.characters.members import rig_of
from ..scene.characters.outcomes import retarget_of
from ..scene.characters.rigging import RIGGED_AT
from ..scene.characters.staging import shares_its_origin
from ..scene.characters.staleness import needs_retarget
from ..scene.settings.take_settings import active_row
from ..solver.declarations import Place
from .details import Rows
from .drawing import SidebarPanel, paragraph, step_row
from .flesh import BodyPanel, draw_gains, draw_quality, draw_simulation_buttons


class FLESHOUT_PT_character(BodyPanel):
    bl_label = "Character"
    bl_options = set()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) if roles.current_take(context) else rig_of(chosen_object(context)) is not None

    def draw(self, context: bpy.types.Context) -> None:
        """Without a take, it only holds the panels for the flesh of a character's own animation."""
        if roles.current_take(context):
            super().draw(context)

    def draw_settings(self, layout: bpy.types.UILayout, settings: Any) -> None:
        picker = layout.row(align=True)
        picker.prop(settings, "character", text="")
        picker.operator_menu_enum("fleshout.add_character", "source", text="", icon="ADD")
        picked = chosen_object(bpy.context)
        if not picked:
            layout.label(text="Pick one, or add one with +")
            return
        rig = rig_of(picked)
        root = settings.id_data
        is_stale = needs_retarget(root, rig)
        if step := step_row(layout, height=1):
            step.alert = is_stale
            step.operator(
                "fleshout.retarget",
                text="Retarget to Show the Changes" if is_stale else "Retarget",
                icon="ARMATURE_DATA",
            )
        take_count = len(roles.solved_takes_in(bpy.context.scene))
        if take_count > 1:
            layout.operator(
                "fleshout.retarget", text=f"Retarget All {take_count} Takes", icon="ACTION"
            ).all_takes = True
        if retarget := retarget_of(root, rig):
            for note in retarget.notes.splitlines():
                paragraph(layout.column(align=True), bpy.context, note, "ERROR")
        if shares_its_origin(root):
            layout.operator("fleshout.move_into_place", icon="OBJECT_ORIGIN")
        if rig and EXAGGERATION in rig:
            layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate Character", slider=True)
            draw_quality(layout, rig)
        if not rig or RIGGED_AT in rig:
            layout.operator("fleshout.show_landmarks", icon="EMPTY_DATA")


class CharacterPanel(SidebarPanel):
    """A panel for a character that has a rig."""

    bl_parent_id = "FLESHOUT_PT_character"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return rig_of(chosen_object(context)) is not None


class FLESHOUT_PT_character_style(CharacterPanel):
    bl_label = "For the Next Retarget"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(roles.current_take(context) and chosen_object(context))

    def draw(self, context: bpy.types.Context) -> None:
        picked = chosen_object(context)
        settings = character_settings.of(rig_of(picked) or picked)
        character_settings.STYLE_FORM.draw(self.layout, settings, Place.STYLE_PANEL)


class FLESHOUT_PT_character_flesh(CharacterPanel):
    bl_label = "Its Flesh"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return chosen_object(context) is not None

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        picked = chosen_object(context)
        rig = rig_of(picked)
        if rig and EXAGGERATION in rig:
            draw_gains(layout, rig)
            layout.label(text="Its Flesh vertex group masks it")
        layout.label(text="For the next retarget or simulation:")
        settings = character_settings.of(rig or picked)
        character_settings.FLESH_FORM.draw(layout.column(align=True), settings, Place.CHARACTER_FLESH_PANEL)
        if rig:
            draw_simulation_buttons(layout, rig)


class FLESHOUT_PT_bone_map(CharacterPanel):
    bl_label = "Bone Map"

    def draw(self, context: bpy.types.Context) -> None:
        rig = rig_of(chosen_object(context))
        settings = character_settings.of(rig)
        buttons = self.layout.row(align=True)
        buttons.operator("fleshout.find_bones", text="Find")
        buttons.operator("fleshout.load_bone_map", text="Load…")
        buttons.operator("fleshout.save_bone_map", text="Save…")
        if settings.joints:
            self.layout.template_list("FLESHOUT_UL_joints", "", settings, "joints", settings, "active_joint", rows=10)
            if joint := active_row(settings.joints, settings.active_joint):
                self.layout.prop_search(joint, "bone", rig.data, "bones", text="")


class FLESHOUT_UL_joints(Rows):
    def draw_row(self, layout: Any, item: Any, index: int) -> None:
        row = layout.split(factor=0.42)
        row.label(text=item.name, translate=False)
        row.label(text=item.bone.rpartition(":")[2], translate=False)
