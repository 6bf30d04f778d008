"""The scene that a review is rendered in: Fleshout's own, or a template's."""

from importlib import import_module
from pathlib import Path
from typing import Any, cast

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ..body.heat_map import HEAT
from ..body.mesh import plain_material
from ..export.mirror import Mirror

TILES = ((0.42, 0.43, 0.45, 1), (0.5, 0.51, 0.53, 1))
SKY, UNPAINTED = (0.7, 0.72, 0.76), (0.3, 0.3, 0.3, 1)
SUN_SLANT, SUN_TURN = 0.6, -0.7  # radians from overhead, and from the camera
SHADOW, SHADOW_HEIGHT = (0.25, 0.26, 0.28, 1), 0.002
FLOOR_REACH, MOST_TILES = 12.0, 150  # metres beyond the action, and tiles along a side


def template_scene(path: Path) -> Any:
    """Its first scene that has a camera, or else its first."""
    try:
        with cast(Any, bpy.data.libraries).load(str(path)) as (stored, loaded):
            loaded.scenes = stored.scenes
        return max(loaded.scenes, key=lambda scene: scene.camera is not None)
    except (OSError, ValueError) as error:
        raise FleshoutError(f"{path} is no .blend with a scene that this Blender reads; save it again.") from error


def furnish(scene: Any, low: Array, high: Array, heading: float) -> None:
    """A chequered floor of metre squares under all between two corners, and light from beside the camera."""
    side = max(1.0, np.ceil((high - low).max() / MOST_TILES))
    x, y = (np.arange(np.floor(a - FLOOR_REACH), b + FLOOR_REACH + side, side) for a, b in zip(low[:2], high[:2]))
    numbers = np.arange(len(x) * len(y)).reshape(len(x), len(y))
    quads = np.stack([numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]], axis=2)
    floor = bpy.data.meshes.new("Floor")
    floor.from_pydata([(a, b, 0) for a in x for b in y], [], quads.reshape(-1, 4).tolist())
    for number, colour in enumerate(TILES):
        floor.materials.append(plain_material(f"Floor {number}", colour, 1))
    floor.polygons.foreach_set("material_index", (np.indices(quads.shape[:2]).sum(axis=0) % 2).ravel().tolist())
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.6, 0.35
    add_to(scene, floor)
    add_to(scene, sun).rotation_euler = (SUN_SLANT, 0, heading + SUN_TURN)
    scene.world = bpy.data.worlds.new("Studio")
    scene.world.color, scene.view_settings.view_transform = SKY, "Standard"
    if tree := scene.world.node_tree:
        next(node for node in tree.nodes if node.type == "BACKGROUND").inputs[0].default_value = (*SKY, 1)
    shading, cycles = scene.display.shading, scene.cycles
    shading.show_specular_highlight, shading.studio_light = False, "paint.sl"
    scene.display.render_aa, scene.eevee.taa_render_samples = "FXAA", 16
    cycles.device, cycles.max_bounces = "CPU", 2
    cycles.use_denoising = import_module("_cycles").with_openimagedenoise  # some Linux builds lack it
    cycles.samples, scene.render.use_persistent_data = 12 if cycles.use_denoising else 48, True


def add_shadow(mirror: Mirror, figure: Any, heading: float) -> None:
    """The figure, flattened onto the floor. Workbench's own shadows double its time without a graphics card."""
    away = np.tan(SUN_SLANT) * np.array([-np.sin(heading + SUN_TURN), np.cos(heading + SUN_TURN)])
    mesh, now = bpy.data.meshes.new("Shadow"), figure.data.shape_keys.key_blocks[-1].data
    mesh.from_pydata(vertices := np.zeros((len(now), 3), np.float32), [], [f.vertices for f in figure.data.polygons])
    mesh.materials.append(plain_material("Shadow", SHADOW, 1))

    def shown() -> Array:
        now.foreach_get("co", vertices.ravel())
        return np.c_[vertices[:, :2] + vertices[:, 2:].clip(0) * away, np.full(len(vertices), SHADOW_HEIGHT)]

    mirror.add(mesh, "Shadow", shown, [])


def add_to(scene: Any, data: Any) -> Any:
    obj = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(obj)
    return obj


def set_engine(scene: Any, engine: str) -> None:
    eevee = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
    scene.render.engine = {"workbench": "BLENDER_WORKBENCH", "eevee": eevee, "cycles": "CYCLES"}[engine]
    scene.display.shading.color_type = "TEXTURE"


def show_heat(scene: Any, figures: list[Any]) -> None:
    """Workbench then shows colour attributes alone, so all else in the scene gets one of its materials' colours."""
    material: Any = plain_material("Heat Map", UNPAINTED, 0.6)
    nodes = material.node_tree.nodes
    colours, shader = nodes.new("ShaderNodeVertexColor"), next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    colours.layer_name, scene.display.shading.color_type = HEAT, "VERTEX"
    material.node_tree.links.new(colours.outputs[0], shader.inputs["Base Color"])
    for obj in (obj for obj in scene.objects if obj.type == "MESH"):
        mesh = obj.data
        if HEAT not in mesh.color_attributes:
            own = [UNPAINTED if obj in figures or not each else each.diffuse_color[:] for each in mesh.materials]
            corners = [
                (own or [UNPAINTED])[min(face.material_index, len(own) - 1)]
                for face in mesh.polygons
                for _ in face.vertices
            ]
            mesh.color_attributes.new(HEAT, "BYTE_COLOR", "CORNER").data.foreach_set("color", np.ravel(corners))
        mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = HEAT
        if obj in figures:
            mesh.materials.clear()
            mesh.materials.append(material)
