"""Operators on a solved take's flesh."""

from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.body.heat_map import heat_map_shows, show_heat_map
from ..scene.body.simulation import simulate_flesh
from ..scene.take.choice import other_figure


class BodyOperator(bpy.types.Operator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Solve a take first")
        root = roles.current_take(context)
        rig = root and roles.own(root, roles.RIG)
        return bool(rig and roles.own(rig, roles.BODY))


class FLESHOUT_OT_simulate_flesh(BodyOperator):
    """Key simulated flesh for the performer's animation as it now plays, in place of what markers measured"""

    bl_idname = "fleshout.simulate_flesh"
    bl_label = "Simulate Flesh"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not super().poll(context):
            return False
        root = roles.current_take(context)
        if root.library:
            cls.poll_message_set("The take is linked from another file")
            return False
        if figure := other_figure(context, root):
            cls.poll_message_set(
                f"This acts on the performer of {root.name}, and {figure.name} is active; select the performer. "
                "A character gets its flesh from Retarget"
            )
            return False
        return True

    def execute(self, context: bpy.types.Context) -> set[Any]:
        simulate_flesh(context.scene, roles.current_take(context))
        return {"FINISHED"}


class FLESHOUT_OT_toggle_heat_map(BodyOperator):
    """Colour bodies and characters by how much their flesh moves, from blue for still to red for 8 mm or more"""

    bl_idname = "fleshout.toggle_heat_map"
    bl_label = "Heat Map"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[Any]:
        show_heat_map(context.space_data, context.scene, not heat_map_shows(context.space_data))
        return {"FINISHED"}
