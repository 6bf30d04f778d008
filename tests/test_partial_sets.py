"""Marker sets that cover a part of the body."""

from dataclasses import replace

import numpy as np
import pytest
from support import Simulated

from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.capture.recognition import recognise
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.site_names import made_up_labels
from fleshout.solver.capture.staging.units_and_axes import find_up
from fleshout.solver.capture.take import UP_AXES, Take
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label, solve_all

SITES = find_layout("cmu").sites
PLACES = np.array([site.position for site in SITES])
ON_TRUNK_AND_RIGHT_ARM = (PLACES[:, 2] > 0.9) & (PLACES[:, 2] < 1.5) & (PLACES[:, 0] < 0.13)


def in_words(take, is_kept):
    kept = [site for site, keep in zip(SITES, is_kept) if keep]
    return replace(take.select(tuple(site.label for site in kept)), labels=tuple(made_up_labels(kept, ())))


def test_a_trunk_and_an_arm_stand_upright_by_their_words_with_the_origin_on_a_table(truth):
    take = in_words(truth.take.between(1, 45), ON_TRUNK_AND_RIGHT_ARM)
    table = np.array([0, 0, 1.1], np.float32)
    (solution,) = solve_all(replace(take, points=(take.metres - table) @ UP_AXES["+Y"], units="m"))
    assert solution.stage.up == "+Y"
    body = solution.performer.body
    joints = [body.joint_index(name) for name in ("neck_01", "upperarm_r", "lowerarm_r", "hand_r")]
    found = solution.stage.to_file(solution.joints()[:, joints]) @ np.transpose(UP_AXES["+Y"]) + table
    _, true = body.pose_joints(truth.shape, truth.rotations[:45], truth.translations[:45])
    assert np.linalg.norm(found - true[:, joints], axis=2).mean() < 0.04


def test_a_mirrored_take_in_a_labs_own_words_is_placed_as_its_points_stand(truth):
    take = in_words(truth.take.between(1, 30), np.ones(len(SITES), bool))
    (match,) = label(replace(take, points=take.points * np.float32([-1, 1, 1]))).matches
    assert len(match.sites) == len(SITES)
    assert all(site.position[0] < 0 for name, site in match.sites.items() if name.startswith("L_"))


@pytest.mark.parametrize("up", ["+Z", "+Y"])
@pytest.mark.parametrize(
    ("lean", "heading", "height", "travel"),
    [(0, 0, 1.0, 0), (0, 0, -0.2, 0), (20, 180, 0.1, 0), (90, 90, 0.8, 0), (85, 180, 0.8, 4), (80, 0, 0.8, 4)],
)
def test_up_is_found_without_feet_in_one_who_stands_sits_or_races(up, lean, heading, height, travel):
    sites = PLACES[PLACES[:, 2] > 1.1]
    turn = matrices_from_rotvecs(np.radians([0, 0, heading])) @ matrices_from_rotvecs(np.radians([lean, 0, 0]))
    ahead = matrices_from_rotvecs(np.radians([0, 0, heading])) @ [0, -1, 0]
    path = np.linspace(0, travel, 20)[:, None] * ahead + (-1, -1, height)
    points = (sites - (0, 0, 0.95)) @ turn.T + path[:, None]
    assert find_up(points @ UP_AXES[up], sites) == up


def test_a_toddler_without_labels_is_found(takes):
    take = read_recording(takes.parent / "formats" / "sample11_2198928.c3d")
    take = take.select(tuple(recognise(take.labels)[0].sites))
    points = take.metres[take.seen.all(axis=1)][::3]
    raw = Take("raw.c3d", tuple(f"*{number}" for number in range(len(take.labels))), points, take.rate / 3)
    (match,) = label(raw).matches
    assert len(match.sites) == len(take.labels)


def test_plates_alone_give_a_usual_build_and_say_so(takes):
    (solution,) = solve_all(read_recording(takes.parent / "formats" / "sample02_dec_int.c3d"))
    assert solution.performer.mass == pytest.approx(70.6, rel=0.12)
    assert any("the size is a guess" in warning for warning in solution.warnings)


def test_a_skeleton_with_axis_points_is_one_while_it_stands_still(takes):
    take = read_recording(takes.parent / "formats" / "sample37_ART-Human_real.c3d")
    match = prepare(take.between(take.first_frame, take.first_frame + 40), Options()).matched()
    assert match.keypoints
    assert not match.sites


def test_a_take_that_is_seen_only_between_the_fitted_frames_is_labelled():
    take = Simulated.person("cmu", seconds=0.3, rate=60).take
    points = take.points.copy()
    points[::2] = np.nan
    own_labels = tuple(f"{name}_lab" for name in take.labels)
    (match,) = label(replace(take, labels=own_labels, points=points)).matches
    assert set(match.labels) == set(own_labels)


def test_a_cyclist_beside_a_plane_at_zero_is_upright():
    points = np.tile(PLACES + np.array([0, 0, 0.14]), (40, 1, 1))
    points[:, PLACES[:, 2] < 0.55, 2] += 0.15 * (1 - np.cos(np.linspace(0, 4 * np.pi, 40)))[:, None]
    points[..., 1] += 0.03 - PLACES[:, 1].min()
    assert find_up(points, PLACES) == "+Z"
