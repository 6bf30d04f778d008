from dataclasses import replace
from xml.etree import ElementTree

import bpy
import numpy as np
import pytest
from support import run

from fleshout.scene.take import layout_editor
from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.capture.layout import read_layout
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.geometry.rotations import quaternions_from_rotvecs
from fleshout.solver.invention.unmarked_parts import find_unmarked_parts
from fleshout.solver.pipeline import calibrate_performer, solve
from fleshout.solver.shape.linear_skinning import sample_poses, skin_jacobians
from fleshout.solver.shape.measurements import measurements
from fleshout.solver.shape.planner import plan_markers
from fleshout.solver.simulation.capture import record
from fleshout.solver.simulation.sample import random_shape


def test_measurements_are_the_surveys_and_follow_the_body(body, truth, solution):
    men = measurements(body, body.shape_means[1])
    # The means of ANSUR II's men.
    for name, metres in {"waist_girth": 0.941, "hip_girth": 1.020, "inseam": 0.846, "head_girth": 0.574}.items():
        assert men[name] == pytest.approx(metres, rel=0.03)
    heavy = measurements(body, reshaped(body.shape_means[1], "male", body.height(body.shape_means[1]), 120, 0))
    assert heavy["waist_girth"] > men["waist_girth"] + 0.15
    assert solution.report["measurements_m"] == pytest.approx(measurements(body, truth.shape), rel=0.06)


def test_the_first_planned_site_removes_most_and_none_crowds_another():
    worn = find_layout("cmu").sites
    plan = plan_markers(worn, 6)
    assert (np.diff([plan.errors, plan.motion_errors]) < 0).all()
    assert (np.array(plan.errors) < plan.motion_errors).all()  # `errors` is of the shape alone
    assert plan.motion_errors[1] < min(plan_markers(worn, 1, [site]).motion_errors[1] for site in plan.added[1:])
    places = np.array([site.position for site in plan.layout("").sites])
    apart = np.linalg.norm(places[41:, None] - places, axis=2)
    assert np.sort(apart, axis=1)[:, 1].min() >= 0.05
    on_bone = [site for site in find_layout("cast").sites if site.position[2] < 0.6]
    assert plan_markers(worn, 6, on_bone).motion_errors[-1] > plan.motion_errors[-1] + 0.001


def test_a_small_plan_follows_every_limb_and_is_better_than_the_start_of_a_large_one(body):
    sites = find_layout("vicon-53").sites
    plan = plan_markers((), 20, sites)
    places = np.array([site.position for site in plan.added])
    weights = body.skin_at(places).blend(body.weights)
    assert not find_unmarked_parts(body, body.shape_means[0], places, weights, np.ones((1, 20), bool)).names
    assert plan_markers((), 8, sites).motion_errors[8] < plan.motion_errors[8] - 0.001
    assert ["too few" in line for line in plan.lines()] == 8 * [True] + 13 * [False]


def test_the_planners_jacobians_are_those_of_skinning(body):
    anchors = body.skin_at([site.position for site in find_layout("cmu").sites])

    def posed(shape, poses):
        rotations = body.local_rotations(poses[:, 6:])
        rotations[:, 0] = quaternions_from_rotvecs(poses[:, 3:6])
        at_rest = anchors.blend(body.template) + anchors.blend(body.shape_directions.transpose(1, 2, 0)) @ shape
        return body.skin(shape, rotations, poses[:, :3], at_rest, anchors.blend(body.weights)).swapaxes(0, 1)

    jacobians = skin_jacobians(anchors)
    step = np.random.default_rng(0).normal(0, 1e-4, jacobians.shape[-1])
    shape_step, pose_step = np.split(step, [len(body.shape_directions)])
    moved = posed(shape_step, sample_poses() + pose_step) - posed(0 * shape_step, sample_poses())
    assert jacobians @ step == pytest.approx(moved, abs=3e-7)


def test_a_plan_is_saved_drawn_and_can_be_worn(solve_file, tmp_path, capfd):
    assert (
        run("plan", "--layout", "helen hayes", "-n", "9", "-o", tmp_path / "more.json", "-o", tmp_path / "a.svg") == 0
    )
    layout = read_layout(tmp_path / "more.json")
    added = [site.label for site in layout.sites[-9:]]
    assert layout.sites[:-9] == find_layout("helen-hayes").sites
    printed = capfd.readouterr().out
    assert all(f"+ {label}:" in printed for label in added)
    drawn = [text.text for text in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")]
    assert {f"{rank}. {label}" for rank, label in enumerate(added, 1)} <= set(drawn)
    assert run("export", solve_file, "--virtual-markers", tmp_path / "more.json", "-o", tmp_path / "a.c3d") == 0
    take = read_recording(tmp_path / "a.c3d")
    assert take.labels == tuple(site.label for site in layout.sites)
    assert take.seen.all()


def test_virtual_markers_solve_back_to_the_same_body(solution, solve_file, tmp_path):
    assert run("export", solve_file, "--virtual-markers", "vicon-53", "-o", tmp_path / "a.trc") == 0
    again = solve(read_recording(tmp_path / "a.trc"))
    assert again.report["layout"] == "vicon-53"
    assert np.linalg.norm(again.vertices([40, 150]) - solution.vertices([40, 150]), axis=2).mean() < 0.008


def test_the_editor_plans_on_the_body(scene):
    bpy.ops.fleshout.edit_layout(source="cmu")
    bpy.ops.fleshout.plan_sites(count=3)
    assert len(layout_editor.sites_on(layout_editor.editor_in(scene))) == 44
    wanted = {f"Site {site.label}" for site in plan_markers(find_layout("cmu").sites, 3).added}
    assert {obj.name for obj in bpy.context.selected_objects} == wanted


def test_takes_of_two_people_are_not_calibrated_as_one_in_silence(body, truth):
    rng = np.random.default_rng(1)
    motion = (truth.rotations, truth.translations)
    shape = random_shape(body, "male", rng)
    other = replace(record(body, shape, motion, find_layout("cmu"), 30.0, rng), name="other.c3d")
    assert any("from take to take" in warning for warning in calibrate_performer([truth.take, other])[1]["warnings"])
