import json
import os

import bpy
import numpy as np
import pytest
from support import evaluated_vertices, run, with_role

from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.body.contacts import keyed_contacts
from fleshout.scene.settings import take_settings
from fleshout.scene.take.bake import bake

ops, FRAMES = bpy.ops.fleshout, np.arange(1.0, 301)


@pytest.fixture
def rig(root, solution):
    return bake(bpy.context, root, solution)


def test_contacts_are_keyed_and_the_worst_moment_is_a_click_away(scene, root, rig, solution):
    np.testing.assert_array_equal(keyed_contacts(Curves.playing_on(rig), FRAMES), solution.contacts)
    assert rig.animation_data.action.frame_range[:] == (1, 300)
    take_settings.of(root).active_moment = 0
    assert scene.frame_current == solution.report["worst_frame"]
    assert rig["contact_toe_l"] == solution.contacts[scene.frame_current - 1, 2]


def test_edited_contacts_are_kept_by_the_next_solve_and_by_a_range(scene, root, rig, solution):
    chosen, expected = take_settings.of(root), solution.contacts.copy()
    rig["contact_heel_r"], expected[149:, 1] = False, False
    curve = Curves.playing_on(rig).find('["contact_heel_r"]')
    for key in [key for key in curve.keyframe_points if key.co.x > 150][::-1]:
        curve.keyframe_points.remove(key)
    rig.keyframe_insert('["contact_heel_r"]', frame=150)
    ops.solve()
    assert chosen.keep_contacts
    np.testing.assert_array_equal(keyed_contacts(Curves.playing_on(rig), FRAMES), expected)

    ops.set_contact(part="toe_l", touching=False, frame_start=160, frame_end=170)
    expected[159:170, 2] = False
    chosen.use_range, chosen.frame_start, chosen.frame_end = True, 140, 200
    ops.solve()
    np.testing.assert_array_equal(keyed_contacts(Curves.playing_on(rig), FRAMES), expected)
    ops.set_contact(part="heel_l", touching=False, frame_start=160, frame_end=170)  # an edit that is given up
    chosen.keep_contacts = False
    ops.solve()
    assert keyed_contacts(Curves.playing_on(rig), FRAMES)[150:195, :4].all()


def test_the_body_stands_on_a_set_in_a_moved_take(scene, root):
    root.location, root.rotation_euler.z = (3, 1, 2), 1
    bpy.ops.mesh.primitive_cube_add(location=(3, 1, 1.012))
    ops.add_to_set()
    ops.solve()
    assert evaluated_vertices(scene, 170)[:, 2].min() == pytest.approx(2.012, abs=0.003)
    take_settings.of(root).scenery.objects[0].hide_viewport = True
    with pytest.raises(RuntimeError, match="no visible faces"):
        ops.solve()


def test_the_command_line_reads_a_set_and_writes_a_page(scene, take_file, tmp_path, capfd):
    bpy.ops.mesh.primitive_plane_add(location=(0, 0, 0.012))
    bpy.ops.wm.stl_export(filepath=str(tmp_path / "mat.STL"))
    name, escaped = ("&lt;", "&amp;lt;") if os.name == "nt" else ("<b>&", "&lt;b&gt;&amp;")  # Windows allows no <
    take = tmp_path / f"{name}.c3d"
    take.write_bytes(take_file.read_bytes())
    flags = ["solve", take, "-o", tmp_path / "out.blend", "--report", tmp_path / "report.json"]
    assert run(*flags, "--scene", tmp_path / "gone.obj") == 1
    assert "gone.obj does not exist" in capfd.readouterr().err
    assert run(*flags, "--scene", next(tmp_path.glob("mat*"))) == 0
    page, report = (tmp_path / "report.html").read_text("utf-8"), json.loads((tmp_path / "report.json").read_text())
    assert f"{escaped}.c3d" in page
    assert "<b>" not in page
    assert f"<td>{report['worst_frame']}</td>" in page
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert evaluated_vertices(bpy.context.scene, 170)[:, 2].min() == pytest.approx(0.012, abs=0.003)
    assert len(take_settings.of(with_role(bpy.context.scene, roles.TAKE)[0]).scenery.objects) == 1
