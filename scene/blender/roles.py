"""How Fleshout marks its objects, and finds them again.

A take is an empty. Its children are the body's rig and the cloud, which share a space in metres. The cloud is a hidden
empty that holds the markers: Blender would draw a line from each marker to a parent that is visible.
Each further performer is a companion: a take under the first, with its own settings and rig, and the first's markers.
"""

import bpy

from ...solver.errors import FleshoutError

SCENE_VERSION = 2  # 2 added the details of events, and the paths of inputs
ROLE, LABEL, VERSION = "fleshout_role", "fleshout_label", "fleshout_version"
TAKE, CLOUD, MARKER, RIG, BODY, PROP = "take", "cloud", "marker", "rig", "body", "prop"
LAYOUT, SITE = "layout", "site"
CHARACTER, CHARACTER_RIG, LANDMARK = "character", "character_rig", "landmark"
CAMERA, FACE_LANDMARK = "camera", "face_landmark"
OF_A_TAKE = (TAKE, CLOUD, MARKER, RIG, BODY, PROP, CAMERA)
COMPANION = "fleshout_companion"  # holds the subject

_last_chosen: dict[int, int] = {}  # each scene's take; a panel that is being drawn may not write to the scene


def add_object(name: str, data: bpy.types.ID | None, role: str, parent: bpy.types.Object) -> bpy.types.Object:
    """A new object beside its parent."""
    obj = bpy.data.objects.new(name, data)
    obj[ROLE], obj.parent = role, parent
    parent.users_collection[0].objects.link(obj)
    return obj


def own(parent: bpy.types.Object, role: str) -> bpy.types.Object | None:
    """The object in that role which Fleshout made for `parent`, and not a copy that the animator keeps."""
    obj = parent.get(f"{ROLE}_{role}")
    return obj if obj and obj.users_collection and take_of(obj) == take_of(parent) else None


def forget_deleted(parent: bpy.types.Object, role: str) -> None:
    """Free the name of a deleted object, which lingers outside the scene for as long as its parent refers to it."""
    obj = parent.get(f"{ROLE}_{role}")
    if obj and not obj.users_collection:
        bpy.data.objects.remove(obj)


def add_own(name: str, data: bpy.types.ID | None, role: str, parent: bpy.types.Object) -> bpy.types.Object:
    parent[f"{ROLE}_{role}"] = obj = add_object(name, data, role, parent)
    return obj


def recording_of(take: bpy.types.Object) -> bpy.types.Object:
    """The take that holds this one's markers."""
    return (take.get(COMPANION) and take_of(take.parent)) or take


def markers_of(take: bpy.types.Object) -> list[bpy.types.Object]:
    """Those under the take's empty, and those in its collection that have lost their parent."""
    take = recording_of(take)
    strays = [obj for obj in take.users_collection[0].objects if take_of(obj) is None]
    return [obj for obj in (*take.children_recursive, *strays) if obj.get(ROLE) == MARKER and obj.users_collection]


def takes_in(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.get(ROLE) == TAKE]


def take_of(obj: bpy.types.Object | None) -> bpy.types.Object | None:
    while obj and obj.get(ROLE) != TAKE:
        obj = obj.parent
    return obj


def current_take(context: bpy.types.Context) -> bpy.types.Object | None:
    """The active object's take, or a marker's performer's; else the last one so chosen, or the newest."""
    active = context.view_layer.objects.active
    if (take := take_of(active)) and active.get(ROLE) == MARKER:
        subject = str(active.get(LABEL, "")).rpartition(":")[0]
        take = next((child for child in take.children if child.get(COMPANION) == subject), take)
    if take:
        _last_chosen[context.scene.session_uid] = take.session_uid
        return take
    last = _last_chosen.get(context.scene.session_uid)
    return max(reversed(takes_in(context.scene)), key=lambda each: each.session_uid == last, default=None)


def solved_take(context: bpy.types.Context) -> bpy.types.Object | None:
    """The current take, if it has a body."""
    root = current_take(context)
    return root if root and own(root, RIG) else None


def in_use(obj: bpy.types.Object) -> bool:
    """Whether another object hangs on this one, or aims a constraint, modifier or driver at it."""
    return bool(bpy.data.user_map(subset=[obj], value_types={"OBJECT"})[obj] - {obj})


def check_version(take: bpy.types.Object) -> None:
    if take[VERSION] > SCENE_VERSION:
        raise FleshoutError(f"{take.name} was imported by a newer Fleshout; update Fleshout to solve it.")


def select_only(context: bpy.types.Context, obj: bpy.types.Object) -> None:
    context.view_layer.update()  # a new object is not yet in it
    objects = context.view_layer.objects
    if obj.name in objects and context.mode == "OBJECT":
        for other in list(objects.selected):
            other.select_set(False)
        obj.select_set(True)
        objects.active = obj
