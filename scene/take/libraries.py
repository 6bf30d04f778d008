"""Takes that came in together, of which one at a time is shown, since all their bodies stand on one spot.

A library is a collection that holds each take's own. The takes that are not shown are excluded from the view layers,
so they cost no time in playback, and the Outliner's checkboxes bring any of them back.
"""

from collections.abc import Iterator, Sequence

import bpy

from ..blender import roles

LIBRARY = "fleshout_library"  # on a collection


def gather(context: bpy.types.Context, takes: Sequence[bpy.types.Object], name: str) -> None:
    """Move new takes into a library called `name`, and show the first alone."""
    scene = context.scene
    library = bpy.data.collections.new(name)
    library[LIBRARY] = True
    scene.collection.children.link(library)
    for take in takes:
        collection = take.users_collection[0]
        scene.collection.children.unlink(collection)
        library.children.link(collection)
    show_alone(context, takes[0])


def is_in_library(scene: bpy.types.Scene, take: bpy.types.Object) -> bool:
    return any(_holds(entry, take) for entry in _entries(scene.view_layers[0].layer_collection))


def show_alone(context: bpy.types.Context, take: bpy.types.Object) -> None:
    """Show a library's take in place of those of all libraries. For any other take, do nothing."""
    if not is_in_library(context.scene, take):
        return
    for layer in context.scene.view_layers:
        for entry in _entries(layer.layer_collection):
            entry.exclude = not _holds(entry, take)
    context.view_layer.update()


def remove_empty_libraries() -> None:
    for collection in list(bpy.data.collections):
        if collection.get(LIBRARY) and not (collection.library or collection.children or collection.objects):
            bpy.data.collections.remove(collection)


def _entries(parent: bpy.types.LayerCollection) -> Iterator[bpy.types.LayerCollection]:
    """Yield the collection of each take in the libraries under `parent`."""
    for child in parent.children:
        if not parent.collection.get(LIBRARY):
            yield from _entries(child)
        elif any(obj.get(roles.ROLE) == roles.TAKE for obj in child.collection.objects):
            yield child


def _holds(entry: bpy.types.LayerCollection, take: bpy.types.Object) -> bool:
    return take.name in entry.collection.objects
