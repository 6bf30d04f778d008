"""A character's bone map and retargeting choices, kept on its rig, or on its mesh until it has one."""

from dataclasses import asdict
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ...solver.retarget.bone_map import JOINTS, BoneMap
from ...solver.retarget.style import LARGEST_OFFSET, Style

POINTER = "fleshout_character"
ON_OVERRIDE: Any = {"LIBRARY_OVERRIDABLE"}  # so that a linked rig's override keeps its own choices
HAND_ITEMS = [
    ("performer", "Performer's", "As finger markers moved them, and otherwise relaxed", 0),
    ("modelled", "As Modelled", "Leave the fingers in their rest pose", 1),
    ("open", "Open", "Straight fingers", 2),
    ("fist", "Fist", "Closed fingers, as for a grip", 3),
    ("point", "Point", "A fist with the index finger straight", 4),
]


def _degrees(name: str, description: str) -> Any:
    return FloatProperty(
        name=name,
        description=description,
        min=-LARGEST_OFFSET,
        max=LARGEST_OFFSET,
        step=50,
        options=set(),
        override=ON_OVERRIDE,
    )


def _switch(name: str, description: str, default: bool) -> Any:
    return BoolProperty(name=name, description=description, default=default, options=set(), override=ON_OVERRIDE)


class FleshoutJoint(bpy.types.PropertyGroup):
    """Its name is the body's joint."""

    bone: StringProperty(
        name="Bone", description="The bone that follows this joint; empty for none", override=ON_OVERRIDE
    )


class FleshoutCharacter(bpy.types.PropertyGroup):
    arm_spacing: _degrees("Arm Spacing (°)", "Degrees by which the arms are held further from the body")
    stance: _degrees("Stance (°)", "Degrees by which each leg is set further out")
    hands: EnumProperty(
        name="Hands", description="How the fingers are posed", items=HAND_ITEMS, options=set(), override=ON_OVERRIDE
    )
    in_place: _switch("In Place", "Leave out the travel over the floor", False)
    full_leaps: _switch("Full Leaps", "Scale leaps to the character's size, even if its legs are short", True)
    plant_feet: _switch(
        "Plant Feet", "Hold the feet where the performer's are planted, and the body above the floor", True
    )
    keep_clear: _switch("Keep Arms Clear", "Keep the arms out of the belly and head, and props above the floor", True)
    joints: CollectionProperty(type=FleshoutJoint, override=ON_OVERRIDE | {"USE_INSERTION"})
    active_joint: IntProperty(name="Joint", description="Click to choose its bone below", override=ON_OVERRIDE)


def of(obj: bpy.types.ID) -> Any:
    return getattr(obj, POINTER)


@bpy.app.handlers.persistent
def prepare_overrides(*_: object) -> None:
    """Before saving. Blender 5 makes a group when it is first read, and keeps no override of one that is not made."""
    for obj in (obj for obj in bpy.data.objects if obj.override_library):
        of(obj.override_library.reference)


def style_of(obj: bpy.types.Object) -> Style:
    return Style(**{name: getattr(of(obj), name) for name in asdict(Style())})


def set_style(obj: bpy.types.Object, style: Style) -> None:
    for name, value in asdict(style).items():
        setattr(of(obj), name, value)


def bone_map_of(rig: bpy.types.Object) -> BoneMap:
    return {row.name: row.bone for row in of(rig).joints if row.bone}


def set_bone_map(rig: bpy.types.Object, bone_map: BoneMap) -> None:
    rows = of(rig).joints
    for joint in JOINTS:
        row = rows.get(joint) or rows.add()
        row.name, row.bone = joint, bone_map.get(joint, "")
