"""How a clip is read: where from, which of its bones is which, and what overrules the findings of the solver."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty

from ...solver.declarations import Place, Wording
from ...solver.options import Options
from ..characters.character_settings import FleshoutJoint
from ..take.inputs import INPUTS, note_input
from .forms import Form
from .take_form import FrameRangeWidget
from .widgets import RELATIVE


class TrimWidget(FrameRangeWidget):
    """A range of frames as the clip itself numbers them."""

    def properties(self) -> dict[str, Any]:
        return {
            "use_range": self.define(BoolProperty),
            "frame_start": self.define(IntProperty, Wording("First", "The first frame, as the clip numbers them")),
            "frame_end": self.define(IntProperty, Wording("Last", "The last frame, as the clip numbers them")),
        }

    def read(self, holder: Any) -> Any:
        return (holder.frame_start, holder.frame_end) if holder.use_range else None

    def write(self, holder: Any, value: Any) -> None:
        holder.use_range = value is not None
        if value is not None:
            holder.frame_start, holder.frame_end = value


CLIP_FORM = Form(Options, (Place.CLIP_PANEL,), {"frames": TrimWidget})


def _noted_file(settings: Any) -> str:
    return settings.id_data.get(INPUTS, {}).get("recording", "")


def _note_file(settings: Any, text: str) -> None:
    if text:
        note_input(settings.id_data, "recording", Path(bpy.path.abspath(text)))


class FleshoutName(bpy.types.PropertyGroup):
    """A row that is only its name. Blender 5 does not keep that of a plain `PropertyGroup`."""


@CLIP_FORM.add_properties
class FleshoutClip(bpy.types.PropertyGroup):
    """The options for reading a clip, which the decorator adds, its source and its bone map."""

    armature: PointerProperty(
        name="Armature",
        description="The armature whose animation Solve Again reads",
        type=bpy.types.Object,
        poll=lambda self, obj: obj.type == "ARMATURE" and obj.parent != self.id_data,
    )
    file: StringProperty(
        name="File",
        description="The file that Solve Again reads",
        subtype="FILE_PATH",
        get=_noted_file,
        set=_note_file,
        options=RELATIVE,
    )
    action: StringProperty(name="Action", description="The name of the file's action that Solve Again reads")
    joints: CollectionProperty(type=FleshoutJoint)
    active_joint: IntProperty(name="Joint", description="Click to choose its bone below")
    bones: CollectionProperty(type=FleshoutName)  # the source's, to choose from


def list_bones(settings: Any, names: Iterable[str]) -> None:
    settings.bones.clear()
    for name in names:
        settings.bones.add().name = name
