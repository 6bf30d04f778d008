"""The panels for putting a take on a character."""

from typing import Any

import bpy

from ..operators.characters import chosen_object
from ..scene.body.flesh_keys import EXAGGERATION, GAINS
from ..scene.characters import character_settings
from ..scene.characters.members import rig_of
from ..scene.characters.rigging import RIGGED_AT
from .details import Rows
from .flesh import BodyPanel
from .main import SidebarPanel, step_row


class FLESHOUT_PT_character(BodyPanel):
    bl_label = "Character"
    bl_options = set()

    def draw_settings(self, layout: bpy.types.UILayout, chosen: Any) -> None:
        picker = layout.row(align=True)
        picker.prop(chosen, "character", text="")
        picker.operator_menu_enum("fleshout.add_character", "source", text="", icon="ADD")
        if not (picked := chosen_object(bpy.context)):
            layout.label(text="Pick one, or add one with +")
            return
        rig = rig_of(picked)
        if step := step_row(layout, height=1):
            step.operator("fleshout.retarget", icon="ARMATURE_DATA")
        if rig and EXAGGERATION in rig:
            layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate Character", slider=True)
        if not rig or RIGGED_AT in rig:
            layout.operator("fleshout.show_landmarks", icon="EMPTY_DATA")


class CharacterPanel(SidebarPanel):
    bl_parent_id = "FLESHOUT_PT_character"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return rig_of(chosen_object(context)) is not None


class FLESHOUT_PT_character_style(CharacterPanel):
    bl_label = "For the Next Retarget"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return chosen_object(context) is not None

    def draw(self, context: bpy.types.Context) -> None:
        picked = chosen_object(context)
        chosen, offsets = character_settings.of(rig_of(picked) or picked), self.layout.column(align=True)
        offsets.prop(chosen, "arm_spacing")
        offsets.prop(chosen, "stance")
        for name in ("hands", "in_place", "full_leaps", "plant_feet", "keep_clear"):
            self.layout.prop(chosen, name)


class FLESHOUT_PT_character_flesh(CharacterPanel):
    bl_label = "Its Flesh"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and EXAGGERATION in rig_of(chosen_object(context))

    def draw(self, context: bpy.types.Context) -> None:
        rig, gains = rig_of(chosen_object(context)), self.layout.column(align=True)
        for group, name in GAINS.items():
            gains.prop(rig, f'["{name}"]', text=group.title(), slider=True)
        self.layout.label(text="Its Flesh vertex group masks it")


class FLESHOUT_PT_bone_map(CharacterPanel):
    bl_label = "Bone Map"

    def draw(self, context: bpy.types.Context) -> None:
        chosen, buttons = character_settings.of(rig_of(chosen_object(context))), self.layout.row(align=True)
        buttons.operator("fleshout.find_bones", text="Find")
        buttons.operator("fleshout.load_bone_map", text="Load…")
        buttons.operator("fleshout.save_bone_map", text="Save…")
        if chosen.joints:
            self.layout.template_list("FLESHOUT_UL_joints", "", chosen, "joints", chosen, "active_joint", rows=10)
            for joint in chosen.joints[chosen.active_joint : chosen.active_joint + 1]:
                self.layout.prop_search(joint, "bone", chosen.id_data.data, "bones", text="")


class FLESHOUT_UL_joints(Rows):
    def draw_row(self, layout: Any, item: Any, index: int) -> None:
        row = layout.split(factor=0.42)
        row.label(text=item.name, translate=False)
        row.label(text=item.bone.rpartition(":")[2], translate=False)
