"""Mark Fleshout's objects with their roles, and find them again.

A take is an empty. Its children are the body's rig and the cloud, which share a space in metres. The cloud is a hidden
empty that holds the markers: Blender would draw a line from each marker to a parent that is visible.
Each further performer is a companion: a take under the first, with its own settings and rig, and the first's markers.

An object that the user deletes stays in `bpy.data`, outside every collection, for as long as a property refers to it.
That is why `users_collection` serves as the test of whether an object still exists.
"""

from typing import Any

import bpy

from ...solver.errors import FleshoutError

SCENE_VERSION = 7  # docs/formats.md says what each earlier one lacks

# Custom properties of objects.
ROLE = "fleshout_role"
LABEL = "fleshout_label"  # of a marker, site, prop or landmark
VERSION = "fleshout_version"  # on a take or a character's rig: the SCENE_VERSION that made it
COMPANION = "fleshout_companion"  # on a further performer's take: their subject name
LOOPS = "fleshout_loops"  # on a take: whether the last sample that its rig plays repeats the first
PINNED_TAKE = "fleshout_pinned_take"  # on a pin: the take during which it holds

# The roles of a take's objects.
TAKE = "take"
CLOUD = "cloud"
MARKER = "marker"
RIG = "rig"
BODY = "body"
PROP = "prop"
PROP_MESH = "prop_mesh"  # a stand-in, or part of a copy of the user's model; under a prop or a carrier
CAMERA = "camera"
TEETH = "teeth"
TONGUE = "tongue"
EYES = "eyes"
FACE_PARTS = (TEETH, TONGUE, EYES)  # which a body has once its take has a face
OF_A_TAKE = (TAKE, CLOUD, MARKER, RIG, BODY, PROP, PROP_MESH, CAMERA, *FACE_PARTS)

# The roles of the layout editor's objects.
LAYOUT = "layout"
SITE = "site"

# The roles of a character's objects.
CHARACTER = "character"
CHARACTER_RIG = "character_rig"
CARRIER = "character_prop"  # the empty that moves its copy of a prop
LANDMARK = "landmark"
FACE_LANDMARK = "face_landmark"
PIN = "pin"
HANDLE = "handle"  # of a fix by hand, on a character or a body

OF_PROPS = (PROP, PROP_MESH, CARRIER)

# The `session_uid` of the take last chosen in each scene. It is kept here since a panel may not write to the scene.
_last_chosen: dict[int, int] = {}


def add_object(name: str, data: bpy.types.ID | None, role: str, parent: bpy.types.Object) -> bpy.types.Object:
    """Return a new child of `parent`, in its collection."""
    obj = bpy.data.objects.new(name, data)
    obj[ROLE] = role
    obj.parent = parent
    collection_beside(parent).objects.link(obj)
    return obj


def collection_beside(obj: bpy.types.Object) -> bpy.types.Collection:
    """Return the object's collection, or else its scene's. One that is linked or overridden takes no new objects."""
    # An appended object is also in its file's own collections, which are in no scene.
    in_scenes = {each for scene in obj.users_scene for each in (scene.collection, *scene.collection.children_recursive)}
    editable = [each for each in obj.users_collection if not (each.library or each.override_library)]
    editable.sort(key=lambda each: each not in in_scenes)
    return editable[0] if editable else obj.users_scene[0].collection


def add_own(name: str, data: bpy.types.ID | None, role: str, parent: bpy.types.Object) -> bpy.types.Object:
    """Return a new child of `parent`, which `own` finds again."""
    obj = add_object(name, data, role, parent)
    set_own(parent, role, obj)
    return obj


def set_own(parent: bpy.types.Object, role: str, obj: bpy.types.Object) -> None:
    parent[_pointer_name(role)] = obj


def own(parent: bpy.types.Object, role: str) -> bpy.types.Object | None:
    """Return the object in that role which Fleshout made for `parent`, and not a copy that the animator keeps."""
    obj = parent.get(_pointer_name(role))
    if not (obj and obj.users_collection):
        return None
    return obj if take_of(obj) == take_of(parent) else None  # a copy of `parent` points at the original's object


def face_parts_of(rig: bpy.types.Object) -> list[Any]:
    return [obj for role in FACE_PARTS if (obj := own(rig, role))]


def forget_deleted(parent: bpy.types.Object, role: str) -> None:
    """Remove the parent's own object for good if the user has deleted it, which frees its name."""
    obj = parent.get(_pointer_name(role))
    if obj and not obj.users_collection:
        bpy.data.objects.remove(obj)


def _pointer_name(role: str) -> str:
    return f"{ROLE}_{role}"


def recording_of(take: bpy.types.Object) -> bpy.types.Object:
    """Return the take that holds this one's markers: itself, unless it is a companion."""
    first_take = take_of(take.parent) if take.get(COMPANION) else None
    return first_take or take


def markers_of(take: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the markers under the take's empty, and those in its collection that have lost their parent."""
    recording = recording_of(take)
    strays = [obj for obj in recording.users_collection[0].objects if take_of(obj) is None]
    candidates = (*recording.children_recursive, *strays)
    return [obj for obj in candidates if obj.get(ROLE) == MARKER and obj.users_collection]


def takes_in(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.get(ROLE) == TAKE]


def solved_takes_in(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [take for take in takes_in(scene) if own(take, RIG)]


def take_of(obj: bpy.types.Object | None) -> bpy.types.Object | None:
    """Return the take that the object is, or else the nearest among its ancestors."""
    while obj and obj.get(ROLE) != TAKE:
        obj = obj.parent
    return obj


def with_ancestors(obj: Any) -> list[Any]:
    """Return the object, its parent, and so on up. The list is empty for None."""
    return [obj, *with_ancestors(obj.parent)] if obj else []


def is_on_prop(obj: bpy.types.Object | None) -> bool:
    """Return whether the object is a take's prop or a character's copy of one, or hangs from either.

    A prop or a stand-in that the animator has parented to a rig is that rig's, as any other object would be.
    """

    def is_holder(each: Any) -> bool:
        is_under_take = each.parent and each.parent.get(ROLE) == TAKE
        return each.get(ROLE) == CARRIER or (each.get(ROLE) == PROP and is_under_take)

    return any(map(is_holder, with_ancestors(obj)))


def current_take(context: bpy.types.Context) -> bpy.types.Object | None:
    """Return the active object's take. If it has none, return the take that was last chosen so, or else the newest.

    A take that is excluded from the view layer, as most of a library are, counts only if all are.
    """
    scene = context.scene
    if take := _take_chosen_by(context.view_layer.objects.active):
        _last_chosen[scene.session_uid] = take.session_uid
        return take
    takes = takes_in(scene)
    takes = [take for take in takes if take.name in context.view_layer.objects] or takes
    for take in takes:
        if take.session_uid == _last_chosen.get(scene.session_uid):
            return take
    return takes[-1] if takes else None


def _take_chosen_by(obj: bpy.types.Object | None) -> bpy.types.Object | None:
    """Return the object's take. A marker labelled "subject:name" chooses the companion of that subject."""
    if obj and (pinned := obj.get(PINNED_TAKE)) and pinned.users_collection:
        return pinned
    take = take_of(obj)
    if take is None or obj.get(ROLE) != MARKER:
        return take
    subject, _, _ = str(obj.get(LABEL, "")).rpartition(":")
    return next((child for child in take.children if child.get(COMPANION) == subject), take)


def solved_take(context: bpy.types.Context) -> bpy.types.Object | None:
    """Return the current take if it has a body."""
    root = current_take(context)
    return root if root and own(root, RIG) else None


def in_use(obj: bpy.types.Object) -> bool:
    """Return whether another object is this one's child, or aims a constraint, modifier or driver at it."""
    users = bpy.data.user_map(subset=[obj], value_types={"OBJECT"})[obj]
    return bool(users - {obj})


def raise_version(take: bpy.types.Object) -> None:
    """Mark a take of an earlier release as holding what only this one knows."""
    take[VERSION] = max(take[VERSION], SCENE_VERSION)


def check_version(take: bpy.types.Object) -> None:
    if take[VERSION] > SCENE_VERSION:
        raise FleshoutError(f"{take.name} was imported by a newer Fleshout; update Fleshout to solve it.")


def select_only(context: bpy.types.Context, obj: bpy.types.Object) -> None:
    """Make the object the active and only selected one, if it is in the view layer and Blender is in Object Mode."""
    context.view_layer.update()  # a new object is not yet in it
    objects = context.view_layer.objects
    if obj.name in objects and context.mode == "OBJECT":
        for other in list(objects.selected):
            other.select_set(False)
        obj.select_set(True)
        objects.active = obj
