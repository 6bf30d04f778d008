"""Set up the scene that a review is rendered in: Fleshout's own, or a template's."""

from importlib import import_module
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ..body.mesh import plain_material

TILE_COLOURS = ((0.42, 0.43, 0.45, 1), (0.5, 0.51, 0.53, 1))
FLOOR_MARGIN = 12.0  # metres of floor around the action
MOST_TILES = 150  # across the action; a larger one gets tiles of several metres
SKY_COLOUR = (0.7, 0.72, 0.76)

SUN_ZENITH = 0.6  # radians from overhead
SUN_AZIMUTH = -0.7  # radians from the camera's heading
SUN_STRENGTH = 2.6  # watts per square metre
SUN_DIAMETER = 0.35  # radians, which softens the shadows

# Each of these gives up quality for speed.
EEVEE_SAMPLES = 16
CYCLES_BOUNCES = 2
DENOISED_SAMPLES = 12  # of Cycles
UNDENOISED_SAMPLES = 48  # of Cycles in a build without a denoiser


def template_scene(path: Path) -> Any:
    """Append a .blend's scenes. Return the first that has a camera, or else the first of all."""
    libraries: Any = bpy.data.libraries
    try:
        with libraries.load(str(path)) as (stored, loaded):
            loaded.scenes = stored.scenes
        return max(loaded.scenes, key=lambda scene: scene.camera is not None)
    except (OSError, ValueError) as error:
        raise FleshoutError(f"{path} is no .blend with a scene that this Blender reads; save it again.") from error


def set_engine(scene: Any, engine: str) -> None:
    eevee = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
    scene.render.engine = {"workbench": "BLENDER_WORKBENCH", "eevee": eevee, "cycles": "CYCLES"}[engine]
    scene.display.shading.color_type = "TEXTURE"


def furnish(scene: Any, low: Array, high: Array, heading: float) -> None:
    """Add a floor under the box between two (3,) corners, a sky, and a sun beside the camera. Set up every engine."""
    add_to(scene, _chequered_floor(low, high))
    add_sun(scene, SUN_ZENITH, heading + SUN_AZIMUTH)
    scene.world = _plain_sky()
    scene.view_settings.view_transform = "Standard"

    scene.display.shading.show_specular_highlight = False
    scene.display.shading.studio_light = "paint.sl"
    scene.display.render_aa = "FXAA"
    scene.eevee.taa_render_samples = EEVEE_SAMPLES
    set_up_cycles(scene)
    scene.render.use_persistent_data = True


def _chequered_floor(low: Array, high: Array) -> bpy.types.Mesh:
    """Return a floor of squares whose side is a whole number of metres."""
    side = max(1.0, np.ceil((high - low).max() / MOST_TILES))
    starts = np.floor(low - FLOOR_MARGIN)
    ends = high + FLOOR_MARGIN + side
    xs = np.arange(starts[0], ends[0], side)
    ys = np.arange(starts[1], ends[1], side)
    indices = np.arange(len(xs) * len(ys)).reshape(len(xs), len(ys))
    quads = np.stack([indices[:-1, :-1], indices[1:, :-1], indices[1:, 1:], indices[:-1, 1:]], axis=2)

    floor = bpy.data.meshes.new("Floor")
    floor.from_pydata([(x, y, 0) for x in xs for y in ys], [], quads.reshape(-1, 4).tolist())
    for number, colour in enumerate(TILE_COLOURS):
        floor.materials.append(plain_material(f"Floor {number}", colour, roughness=1))
    columns, rows = np.indices(quads.shape[:2])
    floor.polygons.foreach_set("material_index", ((columns + rows) % 2).ravel().tolist())
    return floor


def _plain_sky() -> bpy.types.World:
    world: Any = bpy.data.worlds.new("Studio")
    world.color = SKY_COLOUR
    if world.node_tree:  # a new world has one from Blender 5, and its nodes then decide the colour
        background = next(node for node in world.node_tree.nodes if node.type == "BACKGROUND")
        background.inputs[0].default_value = (*SKY_COLOUR, 1)
    return world


def add_sun(scene: Any, zenith: float, azimuth: float) -> None:
    """Add a sun at these angles in radians. At an azimuth of zero it shines along +Y."""
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy = SUN_STRENGTH
    sun.angle = SUN_DIAMETER
    add_to(scene, sun).rotation_euler = (zenith, 0, azimuth)


def set_up_cycles(scene: Any) -> None:
    """Choose settings for a quick render on the CPU."""
    cycles = scene.cycles
    cycles.device = "CPU"
    cycles.max_bounces = CYCLES_BOUNCES
    cycles.use_denoising = import_module("_cycles").with_openimagedenoise  # some Linux builds lack it
    cycles.samples = DENOISED_SAMPLES if cycles.use_denoising else UNDENOISED_SAMPLES


def add_to(scene: Any, data: Any) -> Any:
    """Return a new object in the scene for a mesh, light or camera."""
    obj = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(obj)
    return obj
