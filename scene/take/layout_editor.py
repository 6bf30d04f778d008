"""A layout as objects: the neutral body, and for each site an empty that slides over its skin."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ...solver.body.model import load_body
from ...solver.capture.layout import LENGTH_ENTRIES, Layout, Site, label_key, mirrored_label
from ...solver.errors import FleshoutError
from ..blender import roles
from ..body.mesh import body_mesh
from .marker_empties import label_of

SITE_RADIUS = 0.012  # metres
MIDLINE = 0.01  # metres either side, within which a site has no twin
BESIDE_CURSOR = (2.0, 0.0, 0.0)  # metres
LENGTHS = {
    "sigma": (0.002, 0.3, "Metres along the skin by which the marker is likely to miss this site"),
    "lift": (-0.01, 0.3, "Metres between the skin and the marker's base: hair, a shoe, a wand"),
    "lift_sigma": (0.001, 0.1, "Metres by which the lift is unsure"),
}
KEPT = "fleshout_kept"  # what a site has that the editor does not show


def editor_in(scene: bpy.types.Scene) -> bpy.types.Object | None:
    return next((obj for obj in scene.objects if obj.get(roles.ROLE) == roles.LAYOUT), None)


def sites_on(editor: bpy.types.Object) -> list[bpy.types.Object]:
    found = dict.fromkeys([*editor.children_recursive, *editor.users_collection[0].objects])
    return [obj for obj in found if obj.get(roles.ROLE) == roles.SITE and obj.users_collection]


def open_editor(scene: bpy.types.Scene, layout: Layout) -> bpy.types.Object:
    body, collection = load_body(), bpy.data.collections.new("Layout Editor")
    editor = bpy.data.objects.new("Layout Editor", body_mesh("Layout Editor", body, body.template))
    scene.collection.children.link(collection)
    collection.objects.link(editor)
    editor[roles.ROLE], editor.hide_select, editor.hide_render = roles.LAYOUT, True, True
    editor.scale = (1 / scene.unit_settings.scale_length,) * 3
    editor.location = scene.cursor.location + Vector(BESIDE_CURSOR) * editor.scale
    holder = roles.add_own("Layout Sites", None, roles.CLOUD, editor)  # hidden, so that no lines lead to it
    holder.hide_viewport = True
    for site in layout.sites:
        add_site(editor, site)
    return editor


def close_editor(editor: bpy.types.Object) -> None:
    collection = editor.users_collection[0]
    bpy.data.batch_remove({editor.data, *sites_on(editor), *(obj for obj in collection.objects if obj.get(roles.ROLE))})
    if not collection.all_objects:
        bpy.data.collections.remove(collection)


def add_site(editor: bpy.types.Object, site: Site) -> bpy.types.Object:
    obj = roles.add_object(f"Site {site.label}", None, roles.SITE, roles.own(editor, roles.CLOUD) or editor)
    obj.empty_display_type, obj.empty_display_size = "SPHERE", SITE_RADIUS
    sliding: Any = obj.constraints.new("SHRINKWRAP")
    sliding.target = editor
    _show(obj, site)
    return obj


def read_sites(context: bpy.types.Context, editor: bpy.types.Object, objects: Iterable[bpy.types.Object]) -> list[Site]:
    context.view_layer.update()
    body, to_body, sites = load_body(), editor.matrix_world.inverted_safe(), []
    for obj in objects:
        place = np.array([to_body @ obj.matrix_world.translation])
        position = body.surface.anchor(place, body.template).blend(body.template)[0].round(4) + 0.0
        label, aliases, optional = json.loads(obj[KEPT])
        aliases *= label == label_of(obj)  # a renamed copy is another site
        lengths = {name: round(obj[LENGTH_ENTRIES[name]], 4) for name in LENGTHS}
        sites.append(
            Site(label_of(obj).strip(), tuple(position.tolist()), **lengths, aliases=tuple(aliases), optional=optional)
        )
    return sites


def mirror_sites(context: bpy.types.Context, editor: bpy.types.Object, objects: Iterable[bpy.types.Object]) -> None:
    """Make or move the twin of each site on the body's other side. Of two twins, the earlier one leads."""
    sites = [site for site in read_sites(context, editor, objects) if abs(site.position[0]) > MIDLINE]
    twins, moved = {label_key(label_of(obj)): obj for obj in sites_on(editor)}, set[str]()
    if sideless := [site.label for site in sites if mirrored_label(site.label, site.position[0] > 0) is None]:
        raise FleshoutError(f"{sideless[0]} does not name the side that it is on; start it with L or R for that side.")
    for site in (site for site in sites if label_key(site.label) not in moved):
        label, *aliases = (mirrored_label(name, site.position[0] > 0) for name in (site.label, *site.aliases))
        position = (-site.position[0], *site.position[1:])
        twin = replace(site, label=str(label), position=position, aliases=tuple(filter(None, aliases)))
        moved.add(label_key(twin.label))
        if known := twins.get(label_key(twin.label)):
            _show(known, twin)
        else:
            add_site(editor, twin)


def _show(obj: bpy.types.Object, site: Site) -> None:
    kept = [site.label, site.aliases, site.optional]
    obj[roles.LABEL], obj[KEPT], obj.location = site.label, json.dumps(kept), site.position
    for name, (low, high, description) in LENGTHS.items():
        entry = LENGTH_ENTRIES[name]
        obj[entry] = float(getattr(site, name))
        obj.id_properties_ui(entry).update(  # type: ignore[func-returns-value, attr-defined]
            min=low, max=high, soft_min=low, soft_max=high, step=0.1, precision=3, description=description
        )
