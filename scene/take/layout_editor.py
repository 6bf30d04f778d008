"""Edit a layout as objects: the neutral body, and for each site an empty that slides over its skin."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Vector

from ...solver.body.model import load_body
from ...solver.capture.layout import LENGTH_ENTRIES, Layout, Site, label_key, mirrored_label
from ...solver.errors import FleshoutError
from ..blender import roles
from ..body.mesh import body_mesh
from .marker_empties import label_of


class LengthSlider(NamedTuple):
    """How the editor shows one of a site's lengths, in metres."""

    low: float
    high: float
    description: str


SITE_RADIUS = 0.012  # metres, at which a site's empty is drawn
MIDLINE = 0.01  # metres either side, within which a site has no twin
BESIDE_CURSOR = (2.0, 0.0, 0.0)  # metres from the 3D cursor to the editor's body, which then stands clear of a take
DECIMALS = 4  # of a metre, that a site's lengths keep
SLIDERS = {  # by the field of Site
    "sigma": LengthSlider(0.002, 0.3, "Metres along the skin by which the marker is likely to miss this site"),
    "lift": LengthSlider(-0.01, 0.3, "Metres between the skin and the marker's base: hair, a shoe, a wand"),
    "lift_sigma": LengthSlider(0.001, 0.1, "Metres by which the lift is unsure"),
}
HIDDEN_FIELDS = "fleshout_kept"  # on a site's empty, as JSON: the label it came with, its aliases, and `optional`


def editor_in(scene: bpy.types.Scene) -> bpy.types.Object | None:
    """Return the editor's body, if a layout is being edited."""
    return next((obj for obj in scene.objects if obj.get(roles.ROLE) == roles.LAYOUT), None)


def sites_on(editor: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the sites' empties, including any in the editor's collection that have lost their parent."""
    candidates = dict.fromkeys([*editor.children_recursive, *editor.users_collection[0].objects])
    return [obj for obj in candidates if obj.get(roles.ROLE) == roles.SITE and obj.users_collection]


def open_editor(scene: bpy.types.Scene, layout: Layout) -> bpy.types.Object:
    """Add the neutral body with the layout's sites, in a collection of its own. Return the body."""
    body = load_body()
    collection = bpy.data.collections.new("Layout Editor")
    scene.collection.children.link(collection)
    editor = bpy.data.objects.new("Layout Editor", body_mesh("Layout Editor", body, body.template))
    collection.objects.link(editor)
    editor[roles.ROLE] = roles.LAYOUT
    editor.hide_select = True
    editor.hide_render = True
    editor.scale = (1 / scene.unit_settings.scale_length,) * 3
    editor.location = scene.cursor.location + Vector(BESIDE_CURSOR) * editor.scale
    cloud = roles.add_own("Layout Sites", None, roles.CLOUD, editor)
    cloud.hide_viewport = True  # Blender would draw a line from each site to a parent that is visible
    for site in layout.sites:
        add_site(editor, site)
    return editor


def close_editor(editor: bpy.types.Object) -> None:
    """Remove the editor's objects, and its collection unless the user has put others there."""
    collection = editor.users_collection[0]
    own_objects = [obj for obj in collection.objects if obj.get(roles.ROLE)]
    bpy.data.batch_remove({editor.data, *sites_on(editor), *own_objects})
    if not collection.all_objects:
        bpy.data.collections.remove(collection)


def add_site(editor: bpy.types.Object, site: Site) -> bpy.types.Object:
    parent = roles.own(editor, roles.CLOUD) or editor
    obj = roles.add_object(f"Site {site.label}", None, roles.SITE, parent)
    obj.empty_display_type = "SPHERE"
    obj.empty_display_size = SITE_RADIUS
    shrinkwrap: Any = obj.constraints.new("SHRINKWRAP")
    shrinkwrap.target = editor
    _write_site(obj, site)
    return obj


def _write_site(obj: Any, site: Site) -> None:
    obj[roles.LABEL] = site.label
    obj[HIDDEN_FIELDS] = json.dumps([site.label, site.aliases, site.optional])
    obj.location = site.position
    for field, (low, high, description) in SLIDERS.items():
        entry = LENGTH_ENTRIES[field]
        obj[entry] = float(getattr(site, field))
        slider = obj.id_properties_ui(entry)
        slider.update(min=low, max=high, soft_min=low, soft_max=high, step=0.1, precision=3, description=description)


def read_sites(context: bpy.types.Context, editor: bpy.types.Object, objects: Iterable[bpy.types.Object]) -> list[Site]:
    """Return the sites that the empties show, each at the nearest point of the neutral body's skin."""
    context.view_layer.update()  # `matrix_world` is stale until then
    return [_read_site(editor, obj) for obj in objects]


def _read_site(editor: bpy.types.Object, obj: bpy.types.Object) -> Site:
    body = load_body()
    in_body = editor.matrix_world.inverted_safe() @ obj.matrix_world.translation
    on_skin = body.surface.anchor(np.array([in_body]), body.template).blend(body.template)[0]
    position = on_skin.round(DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
    original_label, aliases, optional = json.loads(obj[HIDDEN_FIELDS])
    if label_of(obj) != original_label:  # a renamed copy is another site
        aliases = []
    lengths = {field: round(obj[LENGTH_ENTRIES[field]], DECIMALS) for field in SLIDERS}
    return Site(label_of(obj).strip(), tuple(position.tolist()), **lengths, aliases=tuple(aliases), optional=optional)


def mirror_sites(context: bpy.types.Context, editor: bpy.types.Object, objects: Iterable[bpy.types.Object]) -> None:
    """Make or move the twin of each site on the body's other side. Of two twins, the earlier one leads."""
    sites = [site for site in read_sites(context, editor, objects) if abs(site.position[0]) > MIDLINE]
    twins = [_twin_of(site) for site in sites]  # first, so that a label without a side changes nothing
    empties = {label_key(label_of(obj)): obj for obj in sites_on(editor)}
    moved = set[str]()
    for site, twin in zip(sites, twins):
        if label_key(site.label) in moved:
            continue
        moved.add(label_key(twin.label))
        if existing := empties.get(label_key(twin.label)):
            _write_site(existing, twin)
        else:
            add_site(editor, twin)


def _twin_of(site: Site) -> Site:
    x, y, z = site.position
    on_left = x > 0
    label = mirrored_label(site.label, on_left)
    if label is None:
        raise FleshoutError(f"{site.label} does not name the side that it is on; start it with L or R for that side.")
    aliases = [mirrored_label(alias, on_left) for alias in site.aliases]
    return replace(site, label=label, position=(-x, y, z), aliases=tuple(alias for alias in aliases if alias))
