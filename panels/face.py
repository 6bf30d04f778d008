"""The panel for a face from video."""

from typing import Any

import bpy

from ..operators.video import character_of
from ..scene.body import faces
from .delivery import SolvedPanel


class FLESHOUT_PT_face(SolvedPanel):
    bl_label = "Face"

    def draw_settings(self, layout: bpy.types.UILayout, settings: Any) -> None:
        layout.operator("fleshout.import_face", text="Face from Video…", icon="FILE_MOVIE")
        layout.prop(settings, "face_start")
        rig = character_of(settings.id_data)
        shown = bool(rig and faces.shown_landmarks(rig))
        layout.operator("fleshout.face_landmarks", text="Character's Landmarks", depress=shown)
        layout.operator("fleshout.apply_face")
