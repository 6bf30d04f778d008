"""Bodies and faces from video."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty

from ..scene.blender import roles
from ..scene.body import faces
from ..scene.characters.members import rig_of
from ..scene.settings import take_settings
from ..scene.take.bake import add_solved_take
from ..scene.take.inputs import note_input
from ..solver.capture.take import VIDEO_FORMATS
from ..solver.face.expression import read_expression
from ..solver.options import RANGES
from ..solver.runtime.worker import Job
from ..solver.solution import read_solutions
from . import preferences
from .files import FileReader, FilesReader
from .running import JobOperator, Work
from .solving import announce, find_again


class ClipReader(FileReader, JobOperator):
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in VIDEO_FORMATS), options={"HIDDEN"})


def _optional(key: str, name: str, description: str) -> Any:
    return FloatProperty(name=name, description=description, min=0, max=RANGES[key][1], options={"SKIP_SAVE"})


class FLESHOUT_OT_import_video(FilesReader, ClipReader):
    """Give everyone in a video from a still camera a body. Choose several clips for several calibrated cameras"""

    bl_idname = "fleshout.import_video"
    bl_label = "Import Video"

    subject: StringProperty(
        name="Person",
        description="Their number, from 1 for the most prominent; empty for everyone",
        options={"SKIP_SAVE"},
    )
    height: _optional("height", "Height (m)", "That person's height, which sets the scene's scale; 0 if unknown")
    mass: _optional("mass", "Mass (kg)", "That person's mass; 0 if unknown")
    lens: _optional("lens", "Lens (mm)", "The focal length as for 35 mm film; 0 for a phone's usual one")
    rate: _optional(
        "rate", "Rate", "Frames a second, for slow motion or a folder of OpenPose files; 0 to go by the clip"
    )
    cameras: StringProperty(name="Calibration", description="The path of a Pose2Sim TOML file", options={"SKIP_SAVE"})
    depth: StringProperty(name="Depth", description="The path of a folder of depth frames", options={"SKIP_SAVE"})
    quick: BoolProperty(name="Quick", description="Find keypoints with a smaller network, less exactly")

    def work(self, folder: Path) -> Work:
        sources, out = self.paths(), folder / "solve.npz"
        options = {
            name: round(value, 4) for name in ("height", "mass", "lens", "rate") if (value := getattr(self, name))
        }
        options |= {name: bpy.path.abspath(path) for name in ("cameras", "depth") if (path := getattr(self, name))}
        options |= preferences.solver_options() | {"subject": self.subject.strip() or None, "quick": self.quick}
        yield Job("solve_video", sources[0].name, {"sources": sources, "options": options, "out": out})
        add_solved_take(bpy.context, solutions := read_solutions(out), {})
        announce(self, [solution.report for solution in solutions])


def character_of(root: bpy.types.Object) -> Any:
    """Its rig, once the take is on it."""
    rig = rig_of(take_settings.of(root).character)
    return rig if rig and rig.get(roles.ROLE) == roles.CHARACTER_RIG else None


class FLESHOUT_OT_import_face(ClipReader):
    """Give the body, and the character if the take is on one, the expressions of a close-up"""

    bl_idname = "fleshout.import_face"
    bl_label = "Face from Video"

    neutral: FloatProperty(
        name="At Rest (s)",
        description="A moment at which the face is at rest; below 0 to find one",
        default=-1,
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Solve a take first")
        return bool(roles.solved_take(context)) and super().poll(context)

    def work(self, folder: Path) -> Work:
        root, clip, out = (
            roles.current_take(bpy.context),
            Path(bpy.path.abspath(self.filepath)).absolute(),
            folder / "face.npz",
        )
        take, neutral = (root.session_uid, root.name), self.neutral if self.neutral >= 0 else None
        warnings = yield Job(
            "follow_face",
            clip.name,
            {"clip": clip, "options": preferences.solver_options(), "neutral": neutral, "out": out},
        )
        root = yield from _with_landmarks(self, find_again(*take), folder)
        note_input(root, "face", clip)
        faces.store_expression(root, read_expression(out))
        warnings += faces.put_face(bpy.context.scene, root, character_of(root), take_settings.of(root).face_start)
        for warning in warnings:
            self.report({"WARNING"}, warning)


def _with_landmarks(operator: JobOperator, root: Any, folder: Path) -> Generator[Job, Any, Any]:
    """The take again, once its character has them."""
    take, options = (root.session_uid, root.name), preferences.solver_options()
    for warning in (yield from faces.find_landmarks(bpy.context.scene, character_of(root), options, folder)):
        operator.report({"WARNING"}, warning)
    return find_again(*take)


class FLESHOUT_OT_apply_face(JobOperator):
    """Key the face again: from another start, on a new character, or with its landmarks as you dragged them"""

    bl_idname = "fleshout.apply_face"
    bl_label = "Apply Face"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Get a face from video first")
        return bool((root := roles.solved_take(context)) and root.get(faces.EXPRESSION)) and super().poll(context)

    def work(self, folder: Path) -> Work:
        root = yield from _with_landmarks(self, roles.current_take(context := bpy.context), folder)
        if (rig := character_of(root)) and faces.shown_landmarks(rig):
            faces.hide_landmarks(context.scene, rig)
        for warning in faces.put_face(context.scene, root, rig, take_settings.of(root).face_start):
            self.report({"WARNING"}, warning)


class FLESHOUT_OT_face_landmarks(JobOperator):
    """Show the character at rest with landmarks, to drag onto its lids, brows, lips and jaw; or put them away"""

    bl_idname = "fleshout.face_landmarks"
    bl_label = "Face Landmarks"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Put the take on a character first; the body's own are placed already")
        return bool((root := roles.current_take(context)) and character_of(root)) and super().poll(context)

    def work(self, folder: Path) -> Work:
        rig = character_of((yield from _with_landmarks(self, roles.current_take(context := bpy.context), folder)))
        (faces.hide_landmarks if faces.shown_landmarks(rig) else faces.show_landmarks)(context.scene, rig)


class FLESHOUT_OT_get_models(JobOperator):
    """Download Google's MediaPipe models, 77 MB, which see people and faces in video. Nothing is sent"""

    bl_idname = "fleshout.get_models"
    bl_label = "Get the Video Models"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Allow online access, under System in the preferences")
        return bpy.app.online_access and super().poll(context)

    def work(self, folder: Path) -> Work:
        place = yield Job(
            "get_models", "the video models", {"folder": preferences.solver_options().get("video_models")}
        )
        self.report({"INFO"}, f"The models are in {place}")


def draw_import_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(FLESHOUT_OT_import_video.bl_idname, text="Bodies from Video")
