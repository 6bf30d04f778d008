"""Render a landing at each exaggeration, on the performer and on a heavy body. Orange skin has moved on its bones.

python benchmarks/landing.py TAKE.c3d PICTURE.jpg
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from fleshout.scene.body.mesh import body_mesh
from fleshout.solver.arrays import Array
from fleshout.solver.body.model import MATERIALS, load_body
from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.pipeline import solve
from fleshout.solver.tissue.modes import load_tissue

FACTORS = (0, 1, 2, 4)
MOMENTS = (-0.12, 0.03, 0.17, 0.27, 0.42)  # seconds from the hardest push of the floor
CELL, LEGEND = (0.78, 1.95), 0.5  # metres
STRIPE = 0.09
TINT, FULL_TINT = (1, 0.3, 0.02, 1), 0.06  # the colour of skin that has moved this many metres
PIXELS = 1700


def add(data: Any, location: tuple[float, float, float], upright: bool = False) -> Any:
    obj = bpy.data.objects.new(data.name, data)
    obj.location, obj.rotation_euler[0] = location, upright * np.pi / 2
    bpy.context.collection.objects.link(obj)  # type: ignore[union-attr]
    return obj


def add_body(vertices: Array, moved: Array, column: float, row: int) -> None:
    body = load_body()
    mesh: Any = body_mesh("Body", body, vertices)
    mesh.materials.append(bpy.data.materials.get("Stripe") or bpy.data.materials.new("Stripe"))
    mesh.materials[-1].diffuse_color = (0.3, 0.5, 0.75, 1)
    colours = np.array([material.diffuse_color for material in mesh.materials])
    own = np.zeros(len(vertices), int)
    own[body.quads] = body.quad_materials[:, None]
    wave = (own == MATERIALS.index("Suit")) * (0.5 + np.sin(body.template[:, 2] * 2 * np.pi / STRIPE)).clip(0, 1)
    painted = colours[own] + wave[:, None] * (colours[-1] - colours[own])
    painted += (moved / FULL_TINT).clip(0, 1)[:, None] * (np.outer(0.65 + 0.35 * wave, TINT) - painted)
    layer = mesh.color_attributes.active_color = mesh.color_attributes.new("Stripes", "FLOAT_COLOR", "POINT")
    layer.data.foreach_set("color", painted.ravel())
    add(mesh, (LEGEND + (column + 0.5) * CELL[0], 0, -(row + 1) * CELL[1] + 0.03))


def main(take: Path, picture: Path) -> None:
    slim, body = solve(read_c3d(take)), load_body()
    shape = reshaped(slim.performer.shape, slim.performer.sex, slim.performer.height, 130, -1.5)
    tissue = slim.tissue * load_tissue().scales(slim.performer.shape, shape)
    heavy = replace(slim, performer=replace(slim.performer, shape=shape), tissue=tissue)
    height, rate = slim.translations[:, 2], slim.take.rate
    apex = int(height[: round(3 * rate)].argmax())
    landing = apex + int(np.diff(height[apex : apex + round(0.6 * rate)], 2).argmax())
    frames = [landing + round(moment * rate) for moment in MOMENTS]
    left = body.pose_joints(shape, slim.rotations[[landing]], slim.translations[[landing]])[0][0, 0, :, 0]
    angle = np.radians(65) - np.arctan2(left[1], left[0])
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    for row, factor in enumerate(FACTORS):
        text: Any = bpy.data.curves.new("Factor", "FONT")
        text.body, text.size = f"×{factor}", 0.3
        text.materials.append(bpy.data.materials.new("Ink"))
        text.materials[0].diffuse_color = (0.02, 0.02, 0.02, 1)
        add(text, (0.08, 0, -(row + 0.55) * CELL[1]), upright=True)
        for first, solution in ((0, slim), (len(frames) + 0.2, heavy)):
            firm, soft = (replace(solution, exaggeration=each).vertices(frames) for each in (0, factor))
            placed = (soft - solution.translations[frames, None] * (1, 1, 0)) @ turn
            for column, moved in enumerate(np.linalg.norm(soft - firm, axis=2)):
                add_body(placed[column], moved, first + column, row)

    scene: Any = bpy.context.scene
    width, tall = LEGEND + (2 * len(frames) + 0.4) * CELL[0], len(FACTORS) * CELL[1] + 0.2
    scene.camera = add(bpy.data.cameras.new("Camera"), (width / 2, -10, 0.2 - tall / 2), upright=True)
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", max(width, tall)
    scene.world = bpy.data.worlds.new("Paper")
    scene.world.color, scene.display.shading.color_type = (0.85, 0.85, 0.86), "VERTEX"
    scene.render.engine, scene.view_settings.view_transform = "BLENDER_WORKBENCH", "Standard"
    scene.render.resolution_x, scene.render.resolution_y = PIXELS, round(PIXELS * tall / width)
    scene.render.image_settings.file_format, scene.render.filepath = "JPEG", str(picture.resolve())
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
    os._exit(0)  # bpy can hang while it shuts down
