"""Find, load and save the bone map of a clip: of one that was refused, or else of the current take."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from ..scene.blender import roles
from ..scene.characters.character_settings import fill_joints, read_joints
from ..scene.clips import clip_jobs
from ..scene.settings import solve_options
from ..scene.take import clip_takes, reports
from ..scene.take.clip_origins import ClipOrigin
from ..solver.errors import FleshoutError
from ..solver.retarget.bone_map import fitted_to, read_bone_map, write_bone_map
from . import refusals
from .files import FileReader, FileWriter, absolute_path
from .refusals import REFUSAL
from .running import JobOperator, PlainOperator, Work
from .take_jobs import TakeHandle


def clip_take(context: bpy.types.Context) -> bpy.types.Object | None:
    """Return the current take if it is a clip's, and of this file."""
    root = roles.current_take(context)
    return root if root and not root.library and reports.is_of_clip(root) else None


def edited_clip(context: bpy.types.Context) -> Any:
    """Return the settings whose bone map the panel shows, or None."""
    if REFUSAL.origins:
        return refusals.settings()
    root = clip_take(context)
    return clip_takes.settings_of(root) if root else None


class FLESHOUT_OT_find_clip_bones(JobOperator):
    """Fill the bone map from the shape and the names of the clip's skeleton"""

    bl_idname = "fleshout.find_clip_bones"
    bl_label = "Find the Clip's Bones"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Choose a take that is a clip")
        return bool(clip_take(context)) and super().poll(context)

    def work(self, folder: Path) -> Work:
        root = roles.current_take(bpy.context)
        take = TakeHandle.of(root)
        origin = ClipOrigin.of_take(bpy.context.scene, root)
        with origin.opened(bpy.context) as source:
            job = clip_jobs.ask_info(source, origin.actions, {}, solve_options.clip_options(root), folder)
        (report,) = yield job
        clip_takes.show_bones(take.find(), report)


class ClipMapOperator(PlainOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Choose a take that is a clip")
        return edited_clip(context) is not None


class FLESHOUT_OT_load_clip_bone_map(FileReader, ClipMapOperator):
    """Fill the clip's bone map from a preset"""

    bl_idname = "fleshout.load_clip_bone_map"
    bl_label = "Load Bone Map"

    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def act(self, context: bpy.types.Context) -> None:
        settings = edited_clip(context)
        name = REFUSAL.origins[0].name if REFUSAL.origins else settings.id_data.name
        preset = read_bone_map(absolute_path(self.filepath))
        fill_joints(settings.joints, fitted_to(preset, settings.bones.keys(), name))


class FLESHOUT_OT_save_clip_bone_map(FileWriter, ClipMapOperator):
    """Save the clip's bone map as a preset, for clips and characters with the same names"""

    bl_idname = "fleshout.save_clip_bone_map"
    bl_label = "Save Bone Map"

    filepath: StringProperty(name="File", subtype="FILE_PATH", default="bone map.json")

    def act(self, context: bpy.types.Context) -> None:
        bone_map = read_joints(edited_clip(context).joints)
        if not bone_map:
            raise FleshoutError("The bone map is empty; choose a bone for each joint first.")
        write_bone_map(bone_map, self.path())
        self.report({"INFO"}, f"Saved {self.path().name} with {len(bone_map)} bones")
