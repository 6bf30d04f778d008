"""Remember the clips that the solver last refused, so that the user can map their bones and try again.

A refusal must leave the scene as it was, so its settings are on the window manager, which no undo step holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import bpy

from ..scene.characters.character_settings import fill_joints
from ..scene.settings.clip_settings import CLIP_FORM, FleshoutClip, list_bones
from ..scene.take.clip_origins import ClipOrigin
from ..solver.clips.skeleton_clip import ClipRig
from ..solver.errors import FleshoutError
from ..solver.retarget.anatomy import find_deforming_map
from ..solver.retarget.bone_map import BoneMap, fitted_to

POINTER = "fleshout_refused_clip"


@dataclass
class Refusal:
    """The clips of one import that the solver could not use."""

    origins: list[ClipOrigin] = field(default_factory=list)
    reason: str = ""  # the first one's, as are the settings


REFUSAL = Refusal()


def settings() -> Any:
    return getattr(bpy.context.window_manager, POINTER)


def remember(origin: ClipOrigin, reason: str, rig: ClipRig, bone_map: BoneMap, options: Mapping[str, Any]) -> None:
    """Replace what was refused before. Without a `bone_map` that fits, it gets as much of one as can be found."""
    REFUSAL.origins = [origin]
    REFUSAL.reason = reason
    bones = rig.character.bones.tolist()
    try:
        bone_map = fitted_to(bone_map, bones, origin.name)
    except FleshoutError:
        bone_map = {}
    list_bones(settings(), bones)
    fill_joints(settings().joints, bone_map or find_deforming_map(rig.character))
    CLIP_FORM.write(settings(), options)


@bpy.app.handlers.persistent
def forget(*_: object) -> None:
    REFUSAL.origins.clear()


class FLESHOUT_OT_dismiss_refusal(bpy.types.Operator):
    """Give up on the clip that was refused"""

    bl_idname = "fleshout.dismiss_refusal"
    bl_label = "Dismiss"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[Any]:
        forget()
        return {"FINISHED"}


def register() -> None:
    define_pointer: Any = bpy.props.PointerProperty  # the stubs say that it returns nothing
    setattr(bpy.types.WindowManager, POINTER, define_pointer(type=FleshoutClip))
    bpy.app.handlers.load_pre.append(forget)


def unregister() -> None:
    forget()
    bpy.app.handlers.load_pre.remove(forget)
    delattr(bpy.types.WindowManager, POINTER)
