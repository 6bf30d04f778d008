from pathlib import Path

import bpy
import numpy as np
import pytest
from support import run

from fleshout.cli.reviews import review
from fleshout.scene.body.mesh import plain_material
from fleshout.scene.settings import delivery
from fleshout.scene.take.bake import add_solved_take
from fleshout.solver.errors import FleshoutError, WorkerError
from fleshout.solver.export.choices import Delivery


def pixels(path):
    image = bpy.data.images.load(str(path))
    return np.reshape(image.pixels[:], (image.size[1], image.size[0], 4))[..., :3]


def where(picture, channel, margin=0.1):
    """The rows and columns in which one colour leads."""
    return np.argwhere(picture[..., channel] > np.delete(picture, channel, axis=2).max(axis=2) + margin)


def test_a_video_keeps_real_time_and_a_sheet_follows_the_performer(scene, solve_file, tmp_path):
    shown = ("--size", "321x240", "--markers", "--fps", "10", "--frames", "31-61")
    assert run("export", solve_file, *shown, "-o", tmp_path / "a #1.mp4", "-o", tmp_path / "a.png") == 0
    clip = bpy.data.movieclips.load(str(tmp_path / "a #1.mp4"))
    assert (clip.frame_duration, clip.fps, *clip.size) == (11, 10, 322, 240)
    sheet = pixels(tmp_path / "a.png")
    tiles = [tile for row in np.split(sheet, 2) for tile in np.split(row, 4, axis=1)]
    assert len({len(where(tile, 2)) for tile in tiles}) > 4  # the poses differ
    for suit in (where(tile, 2) for tile in tiles):
        assert (suit.min(axis=0) > 0).all()
        assert (suit.max(axis=0) < (119, 79)).all()
        assert np.ptp(suit[:, 0]) > 40
    assert len(where(sheet, 0, 0.25)) > 20  # markers


def test_the_panel_renders_the_heat_map_in_a_template_by_its_camera(scene, solution, tmp_path):
    bpy.ops.object.camera_add(location=(1.0, -5, 0.9), rotation=(np.pi / 2, 0, 0))
    scene.camera, scene.world, scene.render.engine = bpy.context.object, bpy.data.worlds.new("Green"), "CYCLES"
    scene.world.color, scene.view_settings.view_transform = (0.4, 1, 0.4), "Standard"
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.4, 1, 0.4, 1)
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 120, 90, 2
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "studio.blend"), copy=True)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    add_solved_take(bpy.context, [solution.between(31, 76)], {})
    chosen = delivery.of(bpy.context.scene)
    for x in (-0.5, 0.5):
        bpy.ops.mesh.primitive_cube_add(size=0.5, location=(x, 0, 0.25))
        bpy.context.object.active_material = plain_material("Green", (0, 1, 0, 1), 1)
        bpy.ops.fleshout.add_to_set()
    chosen.use_size, chosen.size = True, (240, 160)
    bpy.ops.fleshout.render(filepath=str(tmp_path / "set.png"))
    assert len(where(pixels(tmp_path / "set.png"), 1)) > 200
    chosen.use_size = False
    chosen.template, chosen.heat_map = str(tmp_path / "studio.blend"), True
    bpy.ops.fleshout.render(filepath=str(tmp_path / "a.png"))
    picture = pixels(tmp_path / "a.png")
    assert picture.shape == (90, 120, 3)
    assert np.argwhere(picture[..., 1] < 0.8)[:, 1].mean() == pytest.approx(27, abs=4)  # left of the middle
    assert len(bpy.data.scenes) == 1
    chosen.template = str(tmp_path / "a.png")
    with pytest.raises(RuntimeError, match=r"no \.blend file"):
        bpy.ops.fleshout.render(filepath=str(tmp_path / "b.png"))


@pytest.mark.parametrize("log", ["Couldn't open libEGL.so.1", "Warning! Using result of ChoosePixelFormat."])
def test_without_opengl_cycles_stands_in_unless_an_engine_was_chosen(log):
    crash = WorkerError("Blender stopped")
    crash.log = log
    plain, named = (review(Path("a.blend"), "", "", Path("a.mp4"), Delivery(engine=e)) for e in (None, "eevee"))
    next(plain), next(named)
    assert plain.throw(crash).arguments["choices"]["engine"] == "cycles"
    with pytest.raises(FleshoutError, match="needs OpenGL"):
        named.throw(crash)
