import os
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import changed, evaluated_vertices, marker, with_role

from fleshout.operators.running import WORKER
from fleshout.scene.blender import animation, roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.settings import take_settings
from fleshout.scene.take import reports
from fleshout.scene.take.bake import bake
from fleshout.scene.take.marker_empties import add_take, read_markers
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.take import Stage
from fleshout.solver.errors import FleshoutError
from fleshout.solver.performer import read_performer
from fleshout.solver.solution import read_solution

ops = bpy.ops.fleshout


def data_counts():
    return [len(getattr(bpy.data, kind)) for kind in ("objects", "actions", "armatures", "meshes", "collections")]


@pytest.mark.parametrize(("fps", "base"), [(24, 1), (30, 1.001), (120, 1)])
def test_import_plays_in_real_time_at_any_frame_rate(scene, truth, take_file, fps, base):
    scene.render.fps, scene.render.fps_base, scene.frame_start = fps, base, 101
    assert ops.import_c3d(filepath=str(take_file), use_floor=True) == {"FINISHED"}
    step, empties = fps / base / 30, {obj["fleshout_label"]: obj for obj in with_role(scene, "marker")}
    assert (scene.render.fps, scene.frame_start, scene.frame_end) == (fps, 101, round(101 + 299 * step))
    for sample in (0, *np.flatnonzero(~truth.take.seen.all(axis=1))[:12], 299):
        scene.frame_set(int(101 + sample * step), subframe=sample * step % 1)
        for label, point in zip(truth.take.labels, truth.take.metres[sample]):
            assert empties[label].hide_viewport == np.isnan(point[0])
            if not empties[label].hide_viewport:
                np.testing.assert_allclose(empties[label].matrix_world.translation, point, atol=1e-4)
    back = read_markers(scene, with_role(scene, "take")[0])
    np.testing.assert_allclose(back.select(truth.take.labels).points, truth.take.metres, atol=1e-6)


def test_the_baked_body_is_the_solvers(scene, root, solution):
    bake(bpy.context, root, solution)
    for sample in (0, 38, 155, 258, 299):
        assert (
            np.linalg.norm(evaluated_vertices(scene, sample + 1) - solution.vertices([sample])[0], axis=1).max() < 1e-4
        )
    mesh = with_role(scene, "body")[0]
    assert [key.name for key in mesh.data.shape_keys.key_blocks][:2] == ["Basis", "Performer"]
    assert mesh.find_armature().data.bones["hand_l"].parent.name == "lowerarm_l"


def test_solve_follows_the_animators_edits(scene, root, solution):
    for obj in roles.markers_of(root):
        for key in Curves.playing_on(obj).find("location", 0).keyframe_points:
            key.co.y += 2
    root.location.y = 5
    assert ops.solve() == {"FINISHED"}
    np.testing.assert_allclose(evaluated_vertices(scene, 1), solution.vertices([0])[0] + (2, 5, 0), atol=0.005)


def test_edits_of_every_kind_are_read(scene, root, solution):
    expected = solution.stage.to_scene(solution.take.metres)
    column = solution.take.labels.index
    curve = Curves.playing_on(marker(root, "C7")).find("location", 2)
    curve.keyframe_points.clear()
    for frame, height in ((1, 1.0), (300, 2.0)):
        curve.keyframe_points.insert(frame, height).interpolation = "LINEAR"
    limit = marker(root, "CLAV").constraints.new("LIMIT_LOCATION")
    limit.use_max_z, limit.max_z = True, 0.1
    marker(root, "STRN").delta_location.x = 0.25
    marker(root, "T10")["fleshout_label"] = "Back"
    bpy.data.objects.remove(marker(root, "LTOE"))
    take = read_markers(scene, root)

    def read(label):
        return take.select((label,)).points[:, 0]

    assert np.nanmax(np.abs(read("C7")[:, 2] - np.linspace(1, 2, 300))) < 1e-5
    assert np.nanmax(np.abs(read("CLAV")[:, 2] - 0.1)) < 1e-5
    np.testing.assert_allclose(read("STRN"), expected[:, column("STRN")] + (0.25, 0, 0), atol=1e-5)
    np.testing.assert_allclose(read("Back"), expected[:, column("T10")], atol=1e-5)
    assert "LTOE" not in take.labels
    marker(root, "Back")["fleshout_label"] = "C7"
    with pytest.raises(FleshoutError, match="2 markers labelled C7"):
        read_markers(scene, root)


@pytest.mark.parametrize("pushed_down", [False, True])
def test_solving_again_replaces_its_action_and_keeps_layers(scene, root, solution, pushed_down):
    rig = bake(bpy.context, root, solution)
    playing, own = rig.animation_data, rig.animation_data.action
    if pushed_down:
        playing.nla_tracks.new().strips.new("Solve", 1, own)
    wave = Curves(bpy.data.actions.new("Wave"))
    wave.key('pose.bones["head"].scale', "head", np.array([1, 9]), np.ones((2, 3)))
    if pushed_down:
        wave.play_on(rig)
    else:
        playing.nla_tracks.new().strips.new("Wave", 1, wave.action)
    rig.hide_viewport = True
    before = data_counts()
    heavier = replace(solution.performer, shape=solution.performer.shape + 0.3)
    moved = replace(solution, performer=heavier, translations=solution.translations + np.float32([1, 0, 0]))
    assert bake(bpy.context, root, moved) == rig
    assert data_counts() == before
    assert (playing.action, len(playing.nla_tracks)) == (wave.action if pushed_down else own, 1)
    assert np.linalg.norm(evaluated_vertices(scene, 40) - moved.vertices([39])[0], axis=1).max() < 1e-4


def test_a_pushed_down_solve_follows_a_new_range(scene, root, solution):
    playing = bake(bpy.context, root, solution).animation_data
    strip = playing.nla_tracks.new().strips.new("Solve", 1, playing.action)
    playing.action, chosen = None, take_settings.of(root)
    chosen.use_range, chosen.frame_start, chosen.frame_end, chosen.sex = True, 101, 180, "male"
    assert ops.solve() == {"FINISHED"}
    assert (strip.frame_start, strip.frame_end, strip.action_frame_start) == (101, 180, 101)
    assert np.linalg.norm(evaluated_vertices(scene, 156) - solution.vertices([155])[0], axis=1).mean() < 0.02


def test_settings_reach_the_solver(scene, root, solution):
    reports.show_report(root, solution.report)
    chosen = take_settings.of(root)
    chosen.use_height, chosen.height, chosen.sex, chosen.markers["LTHI"].used = True, 1.8, "male", False
    assert ops.solve() == {"FINISHED"}
    report = reports.last_report(root)
    assert (report["height_m"], report["muted_markers"]) == (pytest.approx(1.8, abs=0.004), ["LTHI"])
    assert not chosen.markers["LTHI"].used
    assert ops.show_worst_frame(index=chosen.markers.find("C7")) == {"FINISHED"}
    assert scene.frame_current == report["markers"]["C7"]["worst_frame"]


def test_solve_is_one_undo_step(scene, root):
    bpy.ops.ed.undo_push(message="Imported")
    assert ops.solve("EXEC_DEFAULT", True) == {"FINISHED"}
    bpy.ops.ed.undo()
    assert (len(with_role(bpy.context.scene, "body")), len(with_role(bpy.context.scene, "marker"))) == (0, 41)
    bpy.ops.ed.redo()
    assert len(with_role(bpy.context.scene, "body")) == 1


def test_the_scene_is_untouched_when_the_solver_dies(scene, root, monkeypatch):
    start = WORKER.start

    def start_and_die(job):
        start(job)
        os.kill(WORKER.pid, 9)

    monkeypatch.setattr(WORKER, "start", start_and_die)
    before = data_counts()
    with pytest.raises(RuntimeError, match=r"The solver stopped on sample \("):
        ops.solve()
    assert data_counts() == before


def test_a_bad_file_imports_nothing(scene, tmp_path, take_file):
    (tmp_path / "notes.c3d").write_text("not a take")
    (tmp_path / "good.c3d").write_bytes(take_file.read_bytes())
    with pytest.raises(RuntimeError, match=r"notes\.c3d is not a C3D"):
        ops.import_c3d(directory=str(tmp_path), files=[{"name": "good.c3d"}, {"name": "notes.c3d"}], use_floor=True)
    assert not any(data_counts())
    assert not ops.solve.poll()


def test_awkward_names_stay_text(scene, truth, tmp_path):
    prefix = 'Zoë "the \\ [dancer]" %s {0} ' + "x" * 60
    path = tmp_path / ("a 'take' #1; %HOME%.c3d" if os.name == "nt" else 'a "take" #1; $HOME.c3d')
    write_c3d(replace(truth.take, labels=tuple(f"{prefix}:{label}" for label in truth.take.labels)), path)
    assert ops.import_c3d(filepath=str(path), solve=True) == {"FINISHED"}
    assert ops.solve() == {"FINISHED"}
    assert reports.last_report(with_role(scene, "take")[0])["subject"] == prefix


def test_a_performer_is_saved_or_calibrated_from_several_takes(scene, root, solution, tmp_path):
    bake(bpy.context, root, solution)
    assert ops.save_performer(filepath=str(tmp_path / "one")) == {"FINISHED"}
    np.testing.assert_array_equal(read_performer(tmp_path / "one.json").shape, solution.performer.shape)
    other = add_take(scene, changed(solution.take, slice(None, 100), ("C7",)), Stage())
    for take in (root, other):
        take.select_set(True)
    assert ops.calibrate(filepath=str(tmp_path / "both.json")) == {"FINISHED"}
    assert {take_settings.of(take).performer_file for take in (root, other)} == {str(tmp_path / "both.json")}


def test_the_sample_becomes_a_body(scene):
    assert ops.sample() == {"FINISHED"}
    assert (len(with_role(scene, "body")), len(with_role(scene, "marker")), scene.frame_end) == (1, 53, 241)


def test_version_1_scene_solves_with_its_settings(scene):
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).with_name("data") / "scene-1.blend"))
    assert ops.solve() == {"FINISHED"}
    report = reports.last_report(with_role(bpy.context.scene, "take")[0])
    assert (report["frames"], report["sex"], report["muted_markers"], report["layout"]) == (4, "male", ["LTHI"], "cmu")


def test_version_1_scene_with_a_body_and_a_character_plays_and_is_worked_on(scene, tmp_path):
    data = Path(__file__).with_name("data")
    bpy.ops.wm.open_mainfile(filepath=str(data / "scene-1-character.blend"), use_scripts=False)
    scene = bpy.context.scene
    (body,), (character,) = with_role(scene, "body"), with_role(scene, "character")
    solved = read_solution(data / "solve-1.npz").vertices([2])[0]
    as_saved = [(1.4156, -0.2, 1.1282), (1.4216, 0.1778, 0.4688), (1.9483, 0.1568, 1.5637)]
    np.testing.assert_allclose(evaluated_vertices(scene, 3), solved, atol=2e-4)
    np.testing.assert_allclose(evaluated_vertices(scene, 3, character)[::200], as_saved, atol=2e-4)

    actions = set(bpy.data.actions)
    assert ops.solve() == ops.retarget() == ops.export(filepath=str(tmp_path / "a.glb")) == {"FINISHED"}
    assert (with_role(scene, "body"), with_role(scene, "character")) == ([body], [character])
    assert set(bpy.data.actions) == actions
    np.testing.assert_allclose(evaluated_vertices(scene, 3, character)[::200], as_saved, atol=0.03)


def test_a_long_take_is_kept_as_samples_and_reads_plays_and_patches_the_same(scene, solution, monkeypatch):
    monkeypatch.setattr(animation, "MAX_KEYFRAMES", 100)
    scene.render.fps = 30
    root = add_take(scene, solution.take, solution.stage)
    rig = bake(bpy.context, root, solution)
    assert len(animation.Curves.playing_on(rig).find('pose.bones["pelvis"].location').sampled_points) == 300
    np.testing.assert_allclose(
        read_markers(scene, root).select(solution.take.labels).points,
        solution.stage.scene_take(solution.take).points,
        atol=1e-6,
    )
    chosen = take_settings.of(root)
    chosen.use_range, chosen.frame_start, chosen.frame_end = True, 100, 110
    ops.solve()
    chosen.use_other_body = True
    chosen.use_other_body = False
    for frame in (1, 105, 300):
        assert np.abs(evaluated_vertices(scene, frame) - solution.vertices([frame - 1])[0]).mean() < 0.002
