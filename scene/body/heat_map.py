"""How much each vertex's tissue moves over the take, as a colour attribute."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.tissue.modes import load_tissue

HEAT = "Tissue Motion"
HOTTEST = 0.008  # metres, as a standard deviation over time
COLOURS = np.array([(0.02, 0.03, 0.12, 1), (0.02, 0.25, 0.6, 1), (0.9, 0.75, 0.05, 1), (0.9, 0.04, 0.02, 1)])


def paint_heat_map(obj: Any, tissue: Array, directions: Array | None = None) -> None:
    """`tissue` is (F, T) coefficients of (T, V, 3) directions, which are the body's unless given."""
    directions = load_tissue().directions if directions is None else directions
    if len(obj.data.vertices) != directions.shape[1]:
        return  # remodelled
    centred = tissue - tissue.mean(axis=0)
    variances = (np.tensordot(centred.T @ centred / len(tissue), directions, 1) * directions).sum(axis=(0, 2))
    heat, stops = np.sqrt(variances.clip(0)) / HOTTEST, np.linspace(0, 1, len(COLOURS))
    colours = np.array([np.interp(heat, stops, channel) for channel in COLOURS.T], np.float32).T
    attributes = obj.data.color_attributes
    layer = attributes.get(HEAT) or attributes.new(HEAT, "BYTE_COLOR", "POINT")
    layer.data.foreach_set("color", colours.ravel())


def heat_map_shows(view: Any) -> bool:
    return view.shading.type == "SOLID" and view.shading.color_type == "VERTEX"


def show_heat_map(view: Any, scene: bpy.types.Scene, show: bool) -> None:
    """On every mesh that has one. A character's own colours are active again afterwards."""
    meshes: Any = {obj.data for obj in scene.objects if obj.type == "MESH" and not obj.data.library}
    for colours in (mesh.color_attributes for mesh in meshes if HEAT in mesh.color_attributes):
        colours.active_color_name = HEAT if show else colours.default_color_name or HEAT
    view.shading.type, view.shading.color_type = "SOLID", "VERTEX" if show else "MATERIAL"
