"""Rigid props as animated empties."""

from collections.abc import Sequence

import bpy

from ...solver.data.props import Prop
from ..blender import roles
from ..blender.animation import Curves
from ..blender.timing import Timing


def put_props(root: bpy.types.Object, props: Sequence[Prop], complete: bool) -> None:
    """Key an empty for each prop. If the list is `complete`, the empties of others go, unless they are in use."""
    root = roles.recording_of(root)
    empties = {obj.get(roles.LABEL): obj for obj in root.children if obj.get(roles.ROLE) == roles.PROP}
    names = {prop.name for prop in props}
    for name, empty in empties.items():
        if complete and name not in names and not roles.in_use(empty):
            bpy.data.objects.remove(empty)
    for prop in props:
        if not len(prop.frames):
            continue
        empty = empties.get(prop.name) or _add_empty(root, prop)
        if curves := Curves.playing_on(empty):  # an animator who took its action away has other plans for it
            frames = Timing.of(root).frame_of(prop.frames)
            curves.key("location", "Position", frames, prop.positions)
            curves.key("rotation_quaternion", "Rotation", frames, prop.rotations)


def _add_empty(root: bpy.types.Object, prop: Prop) -> bpy.types.Object:
    empty = roles.add_object(prop.name, None, roles.PROP, root)
    empty[roles.LABEL] = prop.name
    empty.empty_display_type = "CUBE"
    empty.empty_display_size = prop.radius / 2
    empty.rotation_mode = "QUATERNION"
    Curves(bpy.data.actions.new(f"{root.name} {prop.name}")).play_on(empty)
    return empty
