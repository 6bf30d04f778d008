"""A take's settings, and the lists that the panels show, kept on its empty."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...solver.capture.layout import built_in_layouts
from ...solver.options import RANGES
from ..blender import roles
from ..body.figure import fit_figure
from ..characters import character_settings as characters
from ..characters.members import is_candidate

POINTER = "fleshout"
# A .blend keeps an enum's number, so each layout has one for good.
LAYOUT_NUMBERS = {"cmu": 2, "plug-in-gait": 3, "vicon-53": 4, "optitrack-41": 5, "qualisys-ior": 6, "cast": 7}
LAYOUT_NUMBERS |= {"helen-hayes": 8, "flesh-67": 9}
LAYOUT_ITEMS = [
    ("auto", "Automatic", "Recognise the layout from the labels or the points", 0),
    *((name, name, layout.description, LAYOUT_NUMBERS[name]) for name, layout in built_in_layouts().items()),
    ("file", "From File", "A layout file of your own", 1),
]
SEX_ITEMS = [
    ("auto", "Automatic", "Let the markers choose, and stay neutral where they cannot", 0),
    ("neutral", "Neutral", "Shapes of all adults", 1),
    ("male", "Male", "Shapes of men", 2),
    ("female", "Female", "Shapes of women", 3),
]
RELATIVE: set[Any] = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def _measure(key: str, name: str, description: str, default: float) -> Any:
    low, high, _ = RANGES[key]
    return FloatProperty(name=name, description=description, default=default, min=low, max=high, options=set())


def switch_property(name: str, description: str, default: bool = False) -> Any:
    return BoolProperty(name=name, description=description, default=default, options=set())


def file_property(name: str, description: str) -> Any:
    return StringProperty(name=name, description=description, subtype="FILE_PATH", options=RELATIVE)


def select_label(context: bpy.types.Context, root: bpy.types.Object, label: str) -> None:
    for marker in roles.markers_of(root):
        if marker.get(roles.LABEL) == label:
            roles.select_only(context, marker)


def _select_marker(self: Any, context: bpy.types.Context) -> None:
    for row in self.markers[self.active_marker : self.active_marker + 1]:
        select_label(context, self.id_data, row.name)


def _change_body(self: Any, context: bpy.types.Context) -> None:
    if roles.own(self.id_data, roles.RIG):
        fit_figure(context, self.id_data, other_size(self.id_data))
        context.scene.frame_set(context.scene.frame_current)


def _size(name: str, description: str, low: float, default: float, high: float) -> Any:
    def resize(self: Any, context: bpy.types.Context) -> None:
        if self.use_other_body:
            _change_body(self, context)

    return FloatProperty(
        name=name, description=description, min=low, default=default, max=high, update=resize, options=set()
    )


class FleshoutMarker(bpy.types.PropertyGroup):
    """Its name is the marker's label."""

    used: BoolProperty(
        name="Use", description="Solve with this marker; turn off to mute it", default=True, options=set()
    )
    error: FloatProperty(name="Error", description="Mean error in millimetres; negative if not solved", default=-1)
    worst_frame: FloatProperty(name="Worst Frame", description="The scene frame of this marker's largest error")


def _show_doubt(self: Any, context: bpy.types.Context) -> None:
    for doubt in self.doubts[self.active_doubt : self.active_doubt + 1]:
        context.scene.frame_set(int(doubt.start // 1), subframe=doubt.start % 1)
        select_label(context, self.id_data, doubt.name)


class FleshoutDoubt(bpy.types.PropertyGroup):
    """A stretch in which the label that is its name may be wrong."""

    start: FloatProperty(name="Start", description="Its first scene frame")
    end: FloatProperty(name="End", description="Its last scene frame")


def _show_moment(self: Any, context: bpy.types.Context) -> None:
    for moment in self.moments[self.active_moment : self.active_moment + 1]:
        context.scene.frame_set(int(moment.frame // 1), subframe=moment.frame % 1)


class FleshoutMoment(bpy.types.PropertyGroup):
    """A frame to look at. Its name says why."""

    kind: StringProperty(name="Kind", description="worst, filled or repair")
    frame: FloatProperty(name="Frame", description="Its scene frame")


class FleshoutTake(bpy.types.PropertyGroup):
    layout: EnumProperty(
        name="Layout", description="Where each label sits on the body", items=LAYOUT_ITEMS, options=set()
    )
    layout_file: file_property("Layout File", "A layout saved as JSON, or a labelled C3D")
    subject: StringProperty(name="Subject", description="The label prefix to solve; empty for every performer")
    performer_file: file_property("Performer", "A saved performer to use in place of calibrating on this take")
    use_height: switch_property("Known Height", "Give the performer's measured height")
    height: _measure("height", "Height (m)", "Barefoot height in metres", 1.75)
    use_mass: switch_property("Known Mass", "Give the performer's measured mass")
    mass: _measure("mass", "Mass (kg)", "Mass in kilograms", 70)
    use_marker_diameter: switch_property("Known Marker Size", "Give the markers' diameter")
    marker_diameter: _measure("marker_diameter", "Markers (mm)", "Diameter of the markers in millimetres", 14)
    sex: EnumProperty(name="Sex", description="Whose shapes the body is drawn from", items=SEX_ITEMS, options=set())
    smoothing: _measure("smoothing", "Smoothing", "Higher removes more jitter and softens impacts; 0 is none", 1)
    use_denoise: switch_property(
        "Own Denoising", "Set the strength yourself; otherwise it is 1 for a noisy take, and else 0"
    )
    denoise: _measure(
        "denoise", "Denoise", "Removes jitter and keeps impacts; 1 takes out the noise that is measured", 1
    )
    infill: switch_property("Fill Gaps", "Move hidden limbs as people do; otherwise their joints turn evenly", True)
    contacts: switch_property(
        "Hold Contacts", "Keep the skin that touches the ground from sliding, sinking or floating", True
    )
    keep_contacts: switch_property(
        "Use Keyed Contacts", "Use the contacts as they are keyed. Editing one turns this on"
    )
    scenery: PointerProperty(name="Set", description="Meshes to rest on and stay out of", type=bpy.types.Collection)
    moments: CollectionProperty(type=FleshoutMoment)
    active_moment: IntProperty(name="Moment", description="Click to go there", update=_show_moment)
    show_timeline: switch_property("Show on Timeline", "Draw the error, the contacts and the filled limbs", True)
    stiffness: _measure("stiffness", "Stiffness", "Higher makes simulated flesh swing faster and less far", 1)
    damping: _measure("damping", "Damping", "Higher makes simulated flesh settle sooner", 1)
    use_other_body: BoolProperty(
        name="Another Body", description="Show the performance on a different human", update=_change_body, options=set()
    )
    other_height: _size("Height (m)", "The other body's height in metres", 1.3, 1.75, 2.2)
    other_mass: _size("Mass (kg)", "The other body's mass in kilograms, within what its height allows", 35, 70, 180)
    other_build: _size("Build", "From soft and pear-shaped to muscular; 0 is the performer's", -3, 0, 3)
    use_range: switch_property("Limit Range", "Solve only a range of the scene's frames")
    frame_start: IntProperty(name="Start", description="The first frame to solve", default=1, options=set())
    frame_end: IntProperty(name="End", description="The last frame to solve", default=250, options=set())
    markers: CollectionProperty(type=FleshoutMarker)
    active_marker: IntProperty(name="Marker", description="Click to select its empty", update=_select_marker)
    keep_labels: switch_property(
        "Keep Labels", "Solve with the labels as they stand, and leave out points that have none"
    )
    show_states: switch_property(
        "Colour Markers", "Show sure labels in green, doubtful ones in orange, yours in violet and ghosts in grey"
    )
    doubts: CollectionProperty(type=FleshoutDoubt)
    active_doubt: IntProperty(name="Doubtful Stretch", description="Click to go there", update=_show_doubt)
    face_start: FloatProperty(
        name="Starts at (s)",
        description="Seconds into the take at which the face clip starts; may be below 0",
        options=set(),
    )
    character: PointerProperty(
        name="Character",
        description="Any part of the character to put the performance on, rigged or not",
        type=bpy.types.Object,
        poll=lambda self, obj: is_candidate(obj),
    )


CLASSES = (
    FleshoutMarker,
    FleshoutDoubt,
    FleshoutMoment,
    FleshoutTake,
    characters.FleshoutJoint,
    characters.FleshoutCharacter,
)


def of(root: bpy.types.Object) -> Any:
    return getattr(root, POINTER)


def other_size(root: bpy.types.Object) -> tuple[float, float, float] | None:
    chosen = of(root)
    return (chosen.other_height, chosen.other_mass, chosen.other_build) if chosen.use_other_body else None


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    for name, group in ((POINTER, FleshoutTake), (characters.POINTER, characters.FleshoutCharacter)):
        override = characters.ON_OVERRIDE if name == characters.POINTER else set()
        setattr(bpy.types.Object, name, PointerProperty(type=group, override=override))  # type: ignore[func-returns-value]
    bpy.app.handlers.save_pre.append(characters.prepare_overrides)


def unregister() -> None:
    bpy.app.handlers.save_pre.remove(characters.prepare_overrides)
    delattr(bpy.types.Object, POINTER)
    delattr(bpy.types.Object, characters.POINTER)
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)


@contextmanager
def registered() -> Iterator[None]:
    """For the command line, which runs without the add-on."""
    needed = not hasattr(bpy.types.Object, POINTER)
    if needed:
        register()
    try:
        yield
    finally:
        if needed:
            unregister()
