"""The panel's settings for exports, reviews and batches, kept on the scene."""

from typing import Any

import bpy
from bpy.props import (
    EnumProperty,
    FloatProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)

from ...solver.capture.layout import built_in_layouts
from ...solver.export.choices import RATES, SIDES, TOLERANCES, Delivery
from .take_settings import RELATIVE, file_property, switch_property

POINTER = "fleshout_delivery"
FORMATS = {
    "fbx": ("FBX", "Bones and shape keys, for Unreal, Unity and Maya"),
    "glb": ("glTF", "Bones and shape keys, for Godot and the web"),
    "usd": ("USD", "Bones and shape keys, for Houdini and other USD pipelines"),
    "abc": ("Alembic", "Every vertex in every frame, whatever deforms it"),
    "bvh": ("BVH", "The joints alone, in centimetres"),
    "c3d": ("C3D Markers", "The markers that the body would show in a layout of your choice"),
    "trc": ("TRC Markers", "The same markers as text, for OpenSim"),
    "amass.npz": ("AMASS", "The parameters of an SMPL body, for a take that was solved with one"),
}
BATCH_FORMATS = {
    "blend": ("Blend", "A scene for each take"),
    **{name: FORMATS[name] for name in ("fbx", "glb", "usd", "abc", "bvh")},
    "mp4": ("Video", "A review of each take"),
    "png": ("Picture", "Eight moments of each take"),
    "npz": ("Solve", "The solve itself, to import or export later"),
}
FIGURES = {
    "auto": ("Character, or Body", "The character if the take is on one, and otherwise the body"),
    "body": ("Body", "The performer"),
    "character": ("Character", "The character that the take is on"),
    "both": ("Both", "The performer beside the character"),
}
ENGINES = {
    "auto": ("Automatic", "Workbench, or the template's own"),
    "workbench": ("Workbench", "The quickest"),
    "eevee": ("EEVEE", "With materials; needs a graphics card to be quick"),
    "cycles": ("Cycles", "With materials and soft light; slow"),
}
GROUPINGS = {
    "subject": ("Subject", "Takes in one folder with the same subject name share a performer"),
    "folder": ("Folder", "All takes in one folder share a performer"),
    "take": ("Take", "Each take is calibrated alone"),
}


def _choice(name: str, description: str, items: dict[str, tuple[str, str]]) -> Any:
    return EnumProperty(name=name, description=description, items=[(k, *v) for k, v in items.items()], options=set())


def _folder(name: str, description: str) -> Any:
    return StringProperty(name=name, description=description, subtype="DIR_PATH", options=RELATIVE)


class FleshoutDelivery(bpy.types.PropertyGroup):
    format: _choice("Format", "What to export as", FORMATS)
    figures: _choice("Figures", "Who is exported or rendered", FIGURES)
    use_fps: switch_property("Own Frame Rate", "Otherwise an export has the scene's, and a review 30 or its template's")
    fps: FloatProperty(
        name="Frames a Second", description="Real time is kept", default=30, min=RATES[0], max=RATES[1], options=set()
    )
    use_scene_range: switch_property("Scene's Range Only", "Otherwise all of the take")
    selected_takes: switch_property(
        "Selected Takes as Actions", "Each selected take is a named action on this one's rig"
    )
    root_motion: switch_property("Root Motion", "A top bone carries the travel over the floor, and the heading")
    centred: switch_property("Start at Origin", "Move each take so that it starts over the origin")
    use_tolerance: switch_property("Reduce Keys", "Drop the keys that matter less than the tolerance")
    tolerance: FloatProperty(
        name="Keys Within (mm)",
        description="No vertex moves further than this, in any exported frame",
        default=2,
        min=TOLERANCES[0],
        max=TOLERANCES[1],
        options=set(),
    )
    marker_layout: StringProperty(
        name="Layout",
        description="A built-in layout's name, or a layout file's path",
        default="vicon-53",
        search=lambda self, context, text: list(built_in_layouts()),
    )
    engine: _choice("Engine", "What renders the review", ENGINES)
    use_size: switch_property("Own Size", "Otherwise 800 by 600, or the template's")
    size: IntVectorProperty(
        name="Size", description="Width and height in pixels", size=2, default=(1920, 1080), min=SIDES[0], max=SIDES[1]
    )
    markers: switch_property("Markers", "Show the recorded markers")
    heat_map: switch_property("Heat Map", "Colour the skin by how much its flesh moves")
    template: file_property("Template", "A .blend to render in, by its camera if it has one; empty for a plain floor")
    folder: _folder("Takes", "A folder of C3D and TRC files, which may hold further folders")
    output: _folder("Output", "The folder for the results and their index. A batch that was stopped goes on there")
    batch_formats: EnumProperty(
        name="Formats",
        description="What to make of each take; shift-click for several",
        items=[(name, *words) for name, words in BATCH_FORMATS.items()],
        default={"blend"},
        options={"ENUM_FLAG"},
    )
    calibrate_per: _choice("Calibrate per", "Which takes are of one performer", GROUPINGS)
    cores: IntProperty(
        name="Cores (0: All)", description="How many to use; 0 for all", min=0, soft_max=32, options=set()
    )


def of(scene: bpy.types.Scene) -> Any:
    return getattr(scene, POINTER)


def delivery_of(scene: bpy.types.Scene) -> Delivery:
    chosen = of(scene)
    return Delivery(
        **{name: value for name in ("figures", "engine") if (value := getattr(chosen, name)) != "auto"},
        **{name: getattr(chosen, name) for name in ("root_motion", "centred", "markers", "heat_map")},
        fps=round(chosen.fps, 4) if chosen.use_fps else None,
        tolerance=round(chosen.tolerance, 4) if chosen.use_tolerance else None,
        span=(scene.frame_start, scene.frame_end) if chosen.use_scene_range else None,
        size=chosen.size[:] if chosen.use_size else None,
        template=bpy.path.abspath(chosen.template) or None,
    )


def register() -> None:
    bpy.utils.register_class(FleshoutDelivery)
    setattr(bpy.types.Scene, POINTER, PointerProperty(type=FleshoutDelivery))  # type: ignore[func-returns-value]


def unregister() -> None:
    delattr(bpy.types.Scene, POINTER)
    bpy.utils.unregister_class(FleshoutDelivery)
