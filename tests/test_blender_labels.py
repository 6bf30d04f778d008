from dataclasses import replace

import bpy
import numpy as np
import pytest
from support import evaluated_vertices, marker, with_prop, with_role

from fleshout.panels.overlay import state_of
from fleshout.scene.blender import roles
from fleshout.scene.settings import take_settings
from fleshout.scene.take import reports
from fleshout.scene.take.marker_empties import add_take, read_markers
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.layout import read_layout
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.take import Stage
from fleshout.solver.simulation.raw import side_by_side, stripped

ops = bpy.ops.fleshout


@pytest.fixture
def short(scene, truth):
    scene.render.fps = 30
    return truth.take.between(1, 120)


@pytest.fixture
def raw(short):
    return stripped(short, np.random.default_rng(1), 1, 2)


def points_of(scene, root, *labels):
    return read_markers(scene, root).select(labels).points


def site(scene, label):
    return next(obj for obj in with_role(scene, "site") if obj["fleshout_label"] == label)


def test_a_raw_file_is_labelled_and_exported_in_its_own_axes(scene, raw, tmp_path):
    stage, path = Stage("+Y", 0.0), tmp_path / "raw.c3d"
    write_c3d(replace(raw.take, points=stage.to_file(raw.take.points) * 1000, units="mm"), path)
    ops.import_c3d(filepath=str(path))
    assert {state_of(obj) for obj in with_role(scene, "marker")} == {"ghost"}
    with pytest.raises(RuntimeError, match="no labels yet"):
        ops.export_labelled(filepath=str(tmp_path / "labelled"))
    assert ops.label() == {"FINISHED"}
    states = [state_of(obj) for obj in with_role(scene, "marker")]
    assert states.count("sure") > 35
    assert "ghost" in states
    ops.export_labelled(filepath=str(tmp_path / "labelled"))
    exported = read_c3d(tmp_path / "labelled.c3d")
    assert exported.units == "mm"
    assert raw.accuracy(replace(exported, points=stage.to_scene(exported.points))) > 0.99


def test_solve_labels_first_and_again_finds_nothing_to_change(scene, raw, solution):
    root = add_take(scene, raw.take, solution.stage)
    ops.solve()
    assert np.linalg.norm(evaluated_vertices(scene, 60) - solution.vertices([59])[0], axis=1).mean() < 0.01
    labels, empties = solution.take.labels, set(roles.markers_of(root))
    before = points_of(scene, root, *labels)
    ops.solve()
    assert np.isclose(points_of(scene, root, *labels), before, equal_nan=True).mean() > 0.999
    assert {marker(root, label) for label in labels} <= empties


def test_corrections_outlast_labelling_solving_and_saving(scene, raw, tmp_path):
    root = add_take(scene, raw.take, Stage())
    ops.label()
    before, total = points_of(scene, root, "LWRA", "LWRB", "RTOE"), read_markers(scene, root).seen.sum()
    ops.swap_labels(marker="LWRA", other="LWRB", frame_start=31, frame_end=60)
    ops.reassign(marker="RTOE", other="", frame_start=11, frame_end=20)
    before[30:60, :2], before[10:20, 2] = before[30:60, 1::-1].copy(), np.nan
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "kept.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "kept.blend"))
    scene, root = bpy.context.scene, roles.current_take(bpy.context)
    for run in (ops.label, ops.solve):
        run()
        np.testing.assert_array_equal(points_of(scene, root, "LWRA", "LWRB", "RTOE"), before)
        assert read_markers(scene, root).seen.sum() == total
    with pytest.raises(RuntimeError, match="no marker Knee"):
        ops.swap_labels(marker="Knee", other="LKNE")
    with pytest.raises(RuntimeError, match="select it"):
        ops.swap_labels(marker="LKNE")


def test_a_doubtful_stretch_is_listed_coloured_jumped_to_and_confirmed(scene, short):
    confidence = np.ones(short.seen.shape)
    confidence[40:50, short.labels.index("C7")] = 0.6
    root = add_take(scene, replace(short, confidence=confidence), Stage())
    reports.show_doubts(root, read_markers(scene, root))
    chosen = take_settings.of(root)
    assert [(doubt.name, doubt.start, doubt.end) for doubt in chosen.doubts] == [("C7", 41, 50)]
    chosen.active_doubt = 0
    assert (scene.frame_current, bpy.context.object) == (41, marker(root, "C7"))
    assert state_of(bpy.context.object) == "doubtful"
    ops.reassign(marker="C7", other="C7", frame_start=41, frame_end=50)
    assert (len(chosen.doubts), state_of(marker(root, "C7"))) == (0, "yours")


def test_a_prop_becomes_an_empty_that_carries_its_markers(scene, short):
    root = add_take(scene, with_prop(short), Stage())
    ops.solve()
    ops.solve()
    (prop,) = with_role(scene, "prop")
    held = []
    for frame in (1, 50, 110):
        scene.frame_set(frame)
        held.append(prop.matrix_world.inverted() @ marker(root, "Sword2").matrix_world.translation)
    assert prop.name == "Sword"
    assert np.ptp(held, axis=0).max() < 1e-3


def test_two_performers_get_a_body_each_and_keep_it(scene, short, truth):
    both = side_by_side([short, truth.take.between(150, 269)], ["Ann", "Bo"], (1.5, 0, 0))
    add_take(scene, both, Stage())
    ops.solve()
    bodies = with_role(scene, "body")
    places = sorted(evaluated_vertices(scene, 60, body)[:, 0].mean() for body in bodies)
    np.testing.assert_allclose(places, (0, 1.5), atol=0.4)
    for body in bodies:
        roles.select_only(bpy.context, body)
        ops.solve()
        assert with_role(scene, "body") == bodies
    assert {reports.last_report(roles.take_of(body))["subject"] for body in bodies} == {"Ann", "Bo"}


def test_a_layout_passes_through_the_editor_unchanged(scene, tmp_path):
    scene.unit_settings.scale_length, scene.cursor.location = 0.01, (30, 20, 0)
    ops.edit_layout(source="plug-in-gait")
    ops.save_layout(filepath=str(tmp_path / "copy"))
    saved = {each.label: each for each in read_layout(tmp_path / "copy.json").sites}
    for original in find_layout("plug-in-gait").sites:
        np.testing.assert_allclose(saved[original.label].position, original.position, atol=0.002)
        assert replace(saved[original.label], position=original.position) == original
    ops.close_layout()
    assert not (bpy.data.objects or bpy.data.meshes or bpy.data.collections)


def test_sites_are_dragged_on_the_skin_mirrored_named_and_saved(scene, root, body, tmp_path):
    ops.edit_layout(source="cmu")
    ops.add_site(label='L "knee" é')
    bpy.context.object.location = (0.15, -0.4, 0.55)
    ops.mirror_sites()
    ops.save_layout(filepath=str(tmp_path / "mine.json"), use=True)
    saved = {each.label: np.array(each.position) for each in read_layout(tmp_path / "mine.json").sites}
    assert np.linalg.norm(body.template - saved['L "knee" é'], axis=1).min() < 0.02
    np.testing.assert_allclose(saved['R "knee" é'], saved['L "knee" é'] * (-1, 1, 1), atol=0.001)
    assert take_settings.of(root).layout_file == str(tmp_path / "mine.json")
    site(scene, 'L "knee" é')["fleshout_label"] = "lkne"
    with pytest.raises(RuntimeError, match="stands twice"):
        ops.save_layout(filepath=str(tmp_path / "mine.json"))
    assert len(read_layout(tmp_path / "mine.json").sites) == len(saved)


def test_ranges_of_a_raw_take_are_solved_for_the_same_performers(scene, short, truth):
    both = side_by_side([short, truth.take.between(150, 269)], ["Ann", "Bo"], (1.5, 0, 0))
    root = add_take(scene, stripped(both, np.random.default_rng(0)).take, Stage())
    chosen = take_settings.of(root)
    chosen.use_range, chosen.frame_start, chosen.frame_end = True, 61, 90
    ops.solve()
    necks = points_of(scene, root, "Performer1:C7", "Performer2:C7")[..., 0]
    assert np.isfinite(necks).mean() > 0.9
    assert np.nanmax(np.abs(necks - np.nanmean(necks, axis=0))) < 0.5
    roles.select_only(bpy.context, marker(root, "Performer2:C7"))
    assert take_settings.of(roles.current_take(bpy.context)).subject == "Performer2"


def test_labelling_keeps_mutes_renames_and_what_is_aimed_at_a_marker(scene, short):
    root = add_take(scene, stripped(short, np.random.default_rng(0), tracked=True).take, Stage())
    row, aimed = take_settings.of(root).markers.add(), bpy.data.objects.new("Camera", None)
    row.name, row.used = "*5", False
    aimed.constraints.new("TRACK_TO").target = marker(root, "*6")
    take_settings.of(root).layout = "cmu"
    ops.label()
    marker(root, "LTHI")["fleshout_label"] = "Pocket"
    before = points_of(scene, root, "Pocket", "*5")
    ops.label()
    np.testing.assert_array_equal(points_of(scene, root, "Pocket", "*5"), before)
    assert aimed.constraints[0].target


def test_mirroring_both_twins_goes_by_the_active_one(scene):
    ops.edit_layout(source="cmu")
    site(scene, "RKNE").location.z += 0.1
    roles.select_only(bpy.context, site(scene, "RKNE"))
    for label in ("LKNE", "T10"):
        site(scene, label).select_set(True)
    height, count = site(scene, "RKNE").location.z, len(with_role(scene, "site"))
    ops.mirror_sites()
    assert site(scene, "LKNE").location.z == pytest.approx(height, abs=0.02)
    assert (site(scene, "RKNE").location.z, len(with_role(scene, "site"))) == (height, count)
