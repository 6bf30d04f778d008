"""Add what a review shows besides the figures' own looks: markers, flat shadows and the heat map."""

from collections.abc import Sequence
from typing import Any

import bmesh
import bpy
import numpy as np

from ...solver.arrays import Array
from ..blender import roles
from ..body.heat_map import HEAT
from ..body.mesh import plain_material, principled_shader
from ..export.cast import matrix_in_metres
from ..export.live_copies import LiveCopies
from .studio import SUN_AZIMUTH, SUN_ZENITH

MARKER_RADIUS = 0.012  # metres
MARKER_COLOUR = (1, 0.4, 0.02, 1)
SHADOW_COLOUR = (0.25, 0.26, 0.28, 1)
SHADOW_HEIGHT = 0.002  # metres above the floor, so that the two do not flicker through each other
UNPAINTED = (0.3, 0.3, 0.3, 1)  # in the heat map, the colour of a figure's mesh that has no tissue


def add_markers(live: LiveCopies, take: Any, units_per_metre: float) -> None:
    """Add one mesh with a ball for each marker. A ball shrinks to a point while its marker is unseen."""
    markers = roles.markers_of(take)
    balls = bmesh.new()
    for _ in markers:
        bmesh.ops.create_icosphere(balls, subdivisions=2, radius=MARKER_RADIUS)
    offsets = np.array([vertex.co for vertex in balls.verts]).reshape(len(markers), -1, 3)
    mesh = bpy.data.meshes.new("Markers")
    balls.to_mesh(mesh)
    mesh.shade_smooth()
    mesh.materials.append(plain_material("Marker", MARKER_COLOUR, roughness=0.4))

    def ball_vertices() -> Array:
        centres = np.array([matrix_in_metres(live.source, marker)[:3, 3] for marker in markers])
        seen = np.array([not marker.hide_viewport for marker in markers])
        vertices = centres[:, None] + np.where(seen[:, None, None], offsets, 0)
        return units_per_metre * vertices.reshape(-1, 3)

    live.add(mesh, "Markers", ball_vertices, markers)


def add_shadow(live: LiveCopies, figure: Any, heading: float) -> None:
    """Add a planar shadow: the live copy `figure`, projected onto the floor along the sun's rays.

    Workbench's own shadows double its time without a graphics card.
    """
    azimuth = heading + SUN_AZIMUTH
    offset_per_height = np.tan(SUN_ZENITH) * np.array([-np.sin(azimuth), np.cos(azimuth)])
    figure_points = figure.data.shape_keys.key_blocks[-1].data  # of the shape key that moves the copy
    vertices = np.zeros((len(figure_points), 3), np.float32)
    mesh = bpy.data.meshes.new("Shadow")
    mesh.from_pydata(vertices, [], [face.vertices for face in figure.data.polygons])
    mesh.materials.append(plain_material("Shadow", SHADOW_COLOUR, roughness=1))

    def shadow_vertices() -> Array:
        figure_points.foreach_get("co", vertices.ravel())
        on_floor = vertices[:, :2] + vertices[:, 2:].clip(0) * offset_per_height
        return np.c_[on_floor, np.full(len(vertices), SHADOW_HEIGHT)]

    live.add(mesh, "Shadow", shadow_vertices, [])


def show_heat(scene: Any, figures: Sequence[Any]) -> None:
    """Colour the figures by their heat maps, in any engine.

    Workbench then shows nothing but colour attributes, so every other mesh gets one with its materials' colours.
    """
    material = _heat_material()
    scene.display.shading.color_type = "VERTEX"
    for obj in scene.objects:
        if obj.type != "MESH":
            continue
        mesh = obj.data
        if HEAT not in mesh.color_attributes:
            _paint_faces(mesh, [UNPAINTED] if obj in figures else _material_colours(mesh))
        mesh.color_attributes.active_color_name = HEAT
        mesh.color_attributes.default_color_name = HEAT
        if obj in figures:
            mesh.materials.clear()
            mesh.materials.append(material)


def _heat_material() -> bpy.types.Material:
    material: Any = plain_material("Heat Map", UNPAINTED, roughness=0.6)
    attribute_node = material.node_tree.nodes.new("ShaderNodeVertexColor")
    attribute_node.layer_name = HEAT
    material.node_tree.links.new(attribute_node.outputs[0], principled_shader(material).inputs["Base Color"])
    return material


def _material_colours(mesh: Any) -> list[tuple[float, ...]]:
    colours = [material.diffuse_color[:] if material else UNPAINTED for material in mesh.materials]
    return colours or [UNPAINTED]


def _paint_faces(mesh: Any, colours: Sequence[tuple[float, ...]]) -> None:
    """Add the heat map's attribute with each face in the colour of its material slot, or else in the last colour."""
    corner_colours = []
    for face in mesh.polygons:
        colour = colours[min(face.material_index, len(colours) - 1)]
        corner_colours += [colour] * len(face.vertices)
    attribute = mesh.color_attributes.new(HEAT, "BYTE_COLOR", "CORNER")
    attribute.data.foreach_set("color", np.ravel(corner_colours))
