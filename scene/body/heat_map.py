"""Paint how much each vertex's tissue and jiggle move it over the take, as a colour attribute."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.tissue.modes import load_tissue

HEAT = "Tissue Motion"  # the colour attribute
HOTTEST = 0.008  # metres; a vertex whose standard deviation over time reaches this has the ramp's last colour
BATCH = 20_000  # vertices at a time, so that a large mesh needs no second copy of its shape keys
COLOUR_RAMP = np.array(  # linear RGBA, evenly spaced from still to HOTTEST: navy, blue, yellow, red
    [(0.02, 0.03, 0.12, 1), (0.02, 0.25, 0.6, 1), (0.9, 0.75, 0.05, 1), (0.9, 0.04, 0.02, 1)]
)


def paint_heat_map(obj: Any, tissue: Array, directions: Array | None = None) -> None:
    """Paint the mesh from (F, T) coefficients of (T, V, 3) directions, which are the bundled body's unless given."""
    if directions is None:
        directions = load_tissue().directions
    if len(obj.data.vertices) != directions.shape[1]:
        return  # the user has remodelled it
    paint_variances(obj, vertex_variances(tissue, directions))


def paint_variances(obj: Any, variances: Array) -> None:
    """Paint the mesh from the (V,) variances over time of its vertices' offsets, in square metres."""
    heat = np.sqrt(variances.clip(0)) / HOTTEST
    stops = np.linspace(0, 1, len(COLOUR_RAMP))
    colours = np.array([np.interp(heat, stops, channel) for channel in COLOUR_RAMP.T], np.float32).T
    attributes = obj.data.color_attributes
    attribute = attributes.get(HEAT) or attributes.new(HEAT, "BYTE_COLOR", "POINT")
    attribute.data.foreach_set("color", colours.ravel())


def vertex_variances(tissue: Array, directions: Array) -> Array:
    """Return the (V,) variances over time of the vertices' offsets, without forming those offsets.

    σ² = trace(Dᵀ C D), where C is the coefficients' (T, T) covariance and D is one vertex's directions, in
    any number of axes.
    """
    centred = tissue - tissue.mean(axis=0)
    covariance = (centred.T @ centred / len(tissue)).astype(directions.dtype)
    batches = np.split(directions, range(BATCH, directions.shape[1], BATCH), axis=1)
    variances = [np.einsum("tva,tva->va", np.tensordot(covariance, batch, 1), batch) for batch in batches]
    return np.concatenate(variances).sum(axis=1)


def remove_heat_map(mesh: Any) -> None:
    if HEAT in mesh.color_attributes:
        mesh.color_attributes.remove(mesh.color_attributes[HEAT])


def heat_map_shows(view: Any) -> bool:
    return view.shading.type == "SOLID" and view.shading.color_type == "VERTEX"


def show_heat_map(view: Any, scene: bpy.types.Scene, show: bool) -> None:
    """Show the heat map of every mesh that has one in a 3D view, or make the meshes' own colours active again."""
    meshes: Any = {obj.data for obj in scene.objects if obj.type == "MESH" and not obj.data.library}
    for mesh in meshes:
        attributes = mesh.color_attributes
        if HEAT in attributes:
            own_colours = attributes.default_color_name or HEAT
            attributes.active_color_name = HEAT if show else own_colours
    view.shading.type = "SOLID"
    view.shading.color_type = "VERTEX" if show else "MATERIAL"
