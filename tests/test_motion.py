"""Motion, the one type that every source ends in, and the single pass that makes it from markers."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from support import evaluated_vertices, marker, with_prop, with_role

from fleshout.scene.settings import take_settings
from fleshout.scene.take.bake import add_solved_take
from fleshout.scene.take.played_motion import keyed_motion, played_motion, sample_frames
from fleshout.solver.data.cameras import CameraTrack
from fleshout.solver.data.motion import Motion
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.procrustes import rigid_alignment
from fleshout.solver.geometry.rotations import matrices_from_quaternions, matrices_from_rotvecs
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve_all
from fleshout.solver.solution import read_solution, write_solution
from fleshout.solver.stages.finishing import SIDES, finish

DATA = Path(__file__).with_name("data")
JUMP = slice(40, 70)


@pytest.fixture(scope="module")
def motion(solution):
    """It has no markers, no report and no tissue."""
    return Motion(
        name="jump.bvh",
        performer=solution.performer,
        rate=solution.rate,
        rotations=solution.rotations[JUMP],
        translations=solution.translations[JUMP],
        tissue=np.zeros_like(solution.tissue[JUMP]),
    )


def panning_camera(frames):
    """It looks along +Y, pans, moves to the right and zooms in."""
    share = np.linspace(0, 1, frames)
    intrinsics = np.array([[[focal, 0, 320], [0, focal, 240], [0, 0, 1]] for focal in 500 + 200 * share])
    rotations = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) @ matrices_from_rotvecs(np.outer(share, (0, 0, -0.2)))
    return CameraTrack("phone", (640, 480), intrinsics, rotations, np.outer(share, (1, 0, 0)) + np.array([0, -4, 1]))


def sword_in_its_own_axes(solution):
    """(F, 4, 3)"""
    (sword,) = solution.props
    points = solution.stage.to_scene(solution.take.select(sword.labels).metres)[sword.frames - solution.first_frame]
    return (points - sword.positions[:, None]) @ matrices_from_quaternions(sword.rotations)


def test_procrustes_skips_unseen_points_and_never_reflects():
    rng = np.random.default_rng(0)
    source = rng.normal(size=(6, 3))
    rotations = matrices_from_rotvecs(rng.normal(size=(5, 3)))
    translations = rng.normal(size=(5, 3))
    target = source @ rotations.swapaxes(1, 2) + translations[:, None]
    target[2, :2] = np.nan
    for found, true in zip(rigid_alignment(source, target), (rotations, translations)):
        np.testing.assert_allclose(found, true, atol=1e-9)
    assert np.linalg.det(rigid_alignment(source, source * (-1, 1, 1))[0]) == pytest.approx(1)
    rotation, translation = rigid_alignment(source, np.full_like(source, np.nan))
    assert (rotation == np.eye(3)).all() and not translation.any()


def test_finishing_gives_a_motion_only_what_its_source_lacks(motion):
    names = list(motion.performer.body.joint_names)
    fist = motion.rotations.copy()
    fist[:, [names.index("index_01_l"), names.index("index_01_r")]] = (0.8, 0.6, 0, 0)
    finished = finish(replace(motion, rotations=fist), Options(exaggerate=2), posed_hands=["l"], has_tissue=False)
    np.testing.assert_array_equal(finished.rotations[:, names.index("index_01_l")], fist[:, names.index("index_01_l")])
    np.testing.assert_allclose(finished.rotations[:, names.index("index_01_r"), 0], 1)
    assert np.abs(finished.tissue).max() > 0.002
    assert finished.exaggeration == 2
    measured = replace(finished, tissue=-finished.tissue)
    np.testing.assert_array_equal(finish(measured, Options(), SIDES, has_tissue=True).tissue, measured.tissue)
    assert not finish(measured, Options(tissue=False), SIDES, has_tissue=True).tissue.any()


def test_a_motion_without_markers_is_saved_baked_and_read_back_from_its_rig(scene, motion, tmp_path):
    motion = finish(motion, Options(), SIDES, has_tissue=False)
    write_solution(motion, tmp_path / "a.npz")
    np.testing.assert_array_equal(read_solution(tmp_path / "a.npz").vertices([9]), motion.vertices([9]))
    scene.render.fps = 30
    root = add_solved_take(bpy.context, [motion], {})
    assert not with_role(scene, "marker")
    assert np.abs(evaluated_vertices(scene, 10) - motion.vertices([9])[0]).max() < 0.001
    frames = sample_frames(scene, root)
    for read in (keyed_motion(scene, root, frames), played_motion(scene, root, frames, 30)):
        np.testing.assert_allclose(read.joints(), motion.joints(), atol=1e-4)
        np.testing.assert_allclose(read.tissue, motion.tissue, atol=1e-5)


def test_a_moving_camera_is_kept_cut_and_keyed_frame_by_frame(scene, motion, tmp_path):
    camera = panning_camera(motion.frame_count)
    write_solution(replace(motion, cameras=(camera,)), tmp_path / "a.npz")
    scene.render.fps = 30
    add_solved_take(bpy.context, [read_solution(tmp_path / "a.npz").between(11, 99)], {})
    for row in (10, 29):
        scene.frame_set(row - 9)
        x, y, depth = camera.intrinsics[row] @ camera.rotations[row] @ ((0.3, 0, 1.5) - camera.positions[row])
        across, up, _ = world_to_camera_view(scene, scene.camera, Vector((0.3, 0, 1.5)))
        assert (640 * across, 480 * (1 - up)) == pytest.approx((x / depth, y / depth), abs=0.01)
    with pytest.raises(FleshoutError, match="no frames from 40 to 50; give a range within 1 to 30"):
        motion.between(40, 50)


def test_each_stage_runs_once_and_props_come_solved(truth):
    calls = Counter()

    def count(frame, event, argument):
        if event == "call":
            calls[frame.f_code.co_name] += 1

    sys.setprofile(count)
    try:
        (solution,) = solve_all(with_prop(truth.take.between(1, 60)))
    finally:
        sys.setprofile(None)
    stages = [
        "recognise_take",
        "find_units",
        "label_take",
        "find_up",
        "find_floor",
        "calibrate_take",
        "track",
        "finish",
        "fit_props",
    ]
    assert {stage: calls[stage] for stage in stages} == dict.fromkeys(stages, 1)
    assert np.ptp(sword_in_its_own_axes(solution), axis=0).max() < 1e-4
    part = solution.between(11, 20)
    assert part.props[0].frames.tolist() == list(range(11, 21))
    np.testing.assert_allclose(part.props[0].rotations[0], (1, 0, 0, 0), atol=1e-6)
    assert np.ptp(sword_in_its_own_axes(part), axis=0).max() < 1e-4


def test_a_named_prop_keeps_its_name_beside_a_raw_body_in_a_chosen_layout(truth):
    armed = with_prop(truth.take.between(1, 60))
    labels = tuple(label if label.startswith("Sword") else f"*{column}" for column, label in enumerate(armed.labels))
    (solution,) = solve_all(replace(armed, labels=labels), Options(layout="cmu"))
    assert [(prop.name, len(prop.frames)) for prop in solution.props] == [("Sword", 60)]


def test_a_version_1_solve_opens_though_its_report_lists_a_prop_without_points(tmp_path):
    with np.load(DATA / "solve-1-prop.npz") as stored:
        report = json.loads(str(stored["report"]))
        report["props"]["Gone"] = ["Gone1", "Gone2", "Gone3"]
        np.savez(tmp_path / "a.npz", **{**stored, "report": json.dumps(report)})
    assert [prop.name for prop in read_solution(tmp_path / "a.npz").props] == ["Sword"]


def test_solving_a_range_leaves_a_prop_turned_as_it_was(scene, truth):
    scene.render.fps = 30
    root = add_solved_take(bpy.context, solve_all(with_prop(truth.take.between(1, 60))), {})
    (sword,) = with_role(scene, "prop")

    def tip_on_the_sword():
        scene.frame_set(45)
        return np.array(sword.matrix_world.inverted() @ marker(root, "Sword2").matrix_world.translation)

    before = tip_on_the_sword()
    chosen = take_settings.of(root)
    chosen.use_range, chosen.frame_start, chosen.frame_end = True, 30, 60
    assert bpy.ops.fleshout.solve() == {"FINISHED"}
    np.testing.assert_allclose(tip_on_the_sword(), before, atol=1e-4)
    assert sword.animation_data.action.frame_range[:] == (1, 60)


@pytest.mark.parametrize("name", ["solve-1-prop.npz", "solve-2.npz"])
def test_a_saved_solve_has_its_subject_sites_and_prop(name):
    solution = read_solution(DATA / name)
    assert (solution.subject, solution.props[0].name, len(solution.props[0].frames)) == ("Ann", "Sword", 6)
    assert solution.sites == tuple(label.removeprefix("Ann:") for label in solution.labels)
    assert np.ptp(sword_in_its_own_axes(solution), axis=0).max() < 1e-4
    np.testing.assert_allclose(1000 * solution.frame_errors, solution.report["frame_errors_mm"])


def test_a_version_1_solve_of_a_video_has_its_camera(scene):
    solution = read_solution(DATA / "solve-1-video.npz")
    add_solved_take(bpy.context, [solution], {})
    assert scene.camera.location[:] == pytest.approx(solution.report["cameras"][0]["position"])
    assert (scene.camera.data.lens, scene.render.resolution_y) == (pytest.approx(30), 1280)
    assert not scene.camera.animation_data
    np.testing.assert_array_equal(
        read_solution(DATA / "solve-2.npz").cameras[0].rotations[5], solution.cameras[0].rotations[0]
    )
