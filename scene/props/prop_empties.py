"""Props as animated empties under their take."""

from collections.abc import Collection, Sequence

import bpy

from ...solver.data.props import Prop
from ..blender import roles
from ..blender.animation import Curves
from ..blender.timing import Timing
from ..handles.key_layer import lift_layer
from ..take.compaction import form_of_empties
from .prop_meshes import has_shape, own_meshes, set_shape


def props_of(take: bpy.types.Object) -> dict[str, bpy.types.Object]:
    """Return the empties of the props in this take's recording, by the props' names. Of copies, the first counts."""
    empties: dict[str, bpy.types.Object] = {}
    for obj in roles.recording_of(take).children:
        if obj.get(roles.ROLE) == roles.PROP and obj.users_collection:
            empties.setdefault(obj.get(roles.LABEL, obj.name), obj)
    return empties


def put_props(root: bpy.types.Object, props: Sequence[Prop], patch: bool = False, reshape: bool = True) -> None:
    """Key an empty for each prop, and give it a stand-in. Without `reshape`, one that has a shape keeps it.

    A `patch` keeps the keys of the other frames.
    """
    root = roles.recording_of(root)
    empties = props_of(root)
    for prop in props:
        if not len(prop.frames):
            continue
        roles.raise_version(root)
        empty = empties.get(prop.name) or _add_empty(root, prop)
        if curves := Curves.playing_on(empty):  # an animator who took its action away has other plans for it
            lift_layer(curves.action)
            curves.keep_compact(form_of_empties(root))
            frames = Timing.of(root).frame_of(prop.frames)
            curves.key("location", "Position", frames, prop.positions, patch=patch)
            curves.key("rotation_quaternion", "Rotation", frames, prop.rotations, patch=patch)
        if reshape or not has_shape(empty):
            set_shape(empty, prop.stand_in)


def remove_other_props(root: bpy.types.Object, names: Collection[str]) -> None:
    """Remove the empties that are of none of the props with these names, unless the animator has put them to use."""
    for name, empty in props_of(root).items():
        if name in names:
            continue
        ours = {empty, *own_meshes(empty)}
        users = bpy.data.user_map(subset=ours, value_types={"OBJECT"})
        is_in_use = any(user.get(roles.ROLE) not in roles.OF_PROPS for obj in ours for user in users[obj])
        if not is_in_use:
            bpy.data.batch_remove(ours)


def _add_empty(root: bpy.types.Object, prop: Prop) -> bpy.types.Object:
    empty = roles.add_object(prop.name, None, roles.PROP, root)
    empty[roles.LABEL] = prop.name
    empty.empty_display_size = prop.radius / 2
    empty.rotation_mode = "QUATERNION"
    Curves(bpy.data.actions.new(f"{root.name} {prop.name}")).play_on(empty)
    return empty
