"""Bad samples, gaps, jitter, contacts and the set."""

from dataclasses import replace

import numpy as np
import pytest
from support import Simulated, box, chair_for, changed, depth_inside

from fleshout.solver.capture.take import Stage
from fleshout.solver.contact.ground import NO_PLANE, SetSurface
from fleshout.solver.contact.patches import CONTACTS
from fleshout.solver.contact.sliding import drifts
from fleshout.solver.options import Options
from fleshout.solver.performer import write_performer
from fleshout.solver.pipeline import solve
from fleshout.solver.reports.page import report_page
from fleshout.solver.simulation.routine import SIT
from fleshout.solver.solution import read_solution, write_solution
from fleshout.solver.stages import gap_filling
from fleshout.solver.surroundings import Surroundings

LEGS = [side + name for side in "LR" for name in ("THI", "KNE", "SHN", "ANK", "HEE", "TOE", "MT5")]
SQUATS = slice(130, 228)  # frames in which both feet stand


@pytest.fixture(scope="module")
def known(solution, tmp_path_factory):
    path = tmp_path_factory.mktemp("performer") / "performer.json"
    write_performer(solution.performer, path)
    return Options(performer=str(path), floor=solution.stage.floor, relabel=False)


def marker_errors(solved, truth, labels, frames):
    """Return the millimetres from the model's markers to those that were recorded before any damage."""
    model = solved.model_take().select(tuple(labels)).points[frames]
    true = truth.take.select(tuple(labels)).points[frames]
    return np.linalg.norm(model - true, axis=2)


def sole_speeds(solved, frames):
    """Return the (F, S, 2) velocities in m/s of the skin that is on the floor."""
    vertices = solved.vertices(frames)
    return np.diff(vertices[:, vertices[0, :, 2] < 0.003, :2], axis=0) * solved.take.rate


def test_a_clean_take_is_left_as_it_is_and_its_contacts_are_found(solution, tmp_path):
    assert not solution.report["repairs"]
    assert not solution.report["denoising"]
    assert not solution.filled.any()
    assert solution.contacts[SQUATS, :4].all()
    assert not solution.contacts[256:260].any()  # the hop
    assert not solution.contacts[:, 4:].any()
    write_solution(solution, tmp_path / "solve.npz")
    np.testing.assert_array_equal(read_solution(tmp_path / "solve.npz").contacts, solution.contacts)


def test_planted_soles_neither_slide_sink_nor_float(truth, known):
    wobble = np.sin(np.arange(300) / 4)[:, None, None] * (2, 1, 3)
    wobbly = replace(truth.take, points=truth.take.points + wobble.astype(np.float32))
    held, free = (solve(wobbly, replace(known, contacts=each)) for each in (True, False))
    assert np.abs(sole_speeds(held, SQUATS)).mean() < min(0.002, np.abs(sole_speeds(free, SQUATS)).mean() / 3)
    assert np.abs(held.vertices(SQUATS)[..., 2].min(axis=1)).max() < 0.0015


@pytest.mark.parametrize("speed", [0.08, 1.2])
def test_a_slide_and_a_treadmill_survive(truth, known, speed):
    travel = np.outer(np.arange(300) / 30, (0, 1000 * speed, 0))[:, None]
    solved = solve(replace(truth.take, points=(truth.take.points + travel).astype(np.float32)), known)
    assert solved.contacts[SQUATS, :4].mean() > 0.95
    assert sole_speeds(solved, SQUATS)[..., 1].mean() == pytest.approx(speed, rel=0.05)
    assert solved.report["mean_error_mm"] < 2.5


def test_a_tilted_floor_is_levelled(truth):
    steps = np.outer(np.arange(300) // 40 * 400, (1, 0.5, 0))[:, None]
    points = Stage("+Z", 0, (0.012, 0)).to_file((truth.take.points + steps).astype(np.float32))
    solved = solve(replace(truth.take, points=points), Options(relabel=False))
    assert solved.stage.tilt @ np.array([1, 0.5]) == pytest.approx(0.012, abs=0.002)
    assert np.nanmedian(np.linalg.norm(solved.model_take().points - points, axis=2)) < 3


def test_spikes_and_a_marker_that_fell_or_slipped_are_mended_and_listed(truth, known):
    take = changed(changed(truth.take, 140, ["LELB"], 150), slice(180, 182), ["RFHD", "C7"], -90)
    take = changed(take, slice(120, None), ["T10"], (45, 0, 0))
    take.points[200:, take.labels.index("RFRM")] = (400, 100, 8)
    solved = solve(take, known)
    repairs = {each["label"]: (each["kind"], each["first"]) for each in solved.report["repairs"]}
    assert {label: kind for label, (kind, _) in repairs.items()} == {
        **dict.fromkeys(("LELB", "RFHD", "C7"), "spike"),
        "T10": "slipped",
        "RFRM": "fell",
    }
    assert [repairs[label][1] for label in ("LELB", "T10", "RFRM")] == pytest.approx([141, 121, 201], abs=4)
    assert np.nanmean(marker_errors(solved, truth, repairs, slice(120, None)), axis=0).max() < 6
    assert "slipped, moved back" in report_page(solved.report)


def test_a_noisy_marker_is_known_and_counts_for_less(truth, known):
    noise = np.random.default_rng(0).normal(0, 8, (300, 1, 3))
    solved = solve(changed(truth.take, slice(None), ["LFHD"], noise), known)
    assert solved.report["markers"]["LFHD"]["jitter_mm"] == pytest.approx(8, rel=0.25)
    assert solved.report["markers"]["RFHD"]["jitter_mm"] < 1.2
    assert np.nanmean(marker_errors(solved, truth, ["LFHD"], slice(None))) < 4


def test_hidden_legs_are_filled_marked_and_joined_without_a_pop(truth, solution, known):
    gap = slice(135, 180)  # a whole squat
    take = changed(truth.take, gap, LEGS)
    filled, interpolated = (solve(take, replace(known, infill=each, contacts=each)) for each in (True, False))
    errors = [np.nanmean(marker_errors(solved, truth, LEGS, gap)) for solved in (filled, interpolated)]
    assert errors[0] < min(45, errors[1] / 2)
    assert filled.report["filled"] == {
        "head": [],
        "arm_l": [],
        "arm_r": [],
        "leg_l": [[136, 180]],
        "leg_r": [[136, 180]],
    }
    assert np.nanmean(marker_errors(filled, truth, LEGS, [gap.start, gap.stop - 1]), axis=1).max() < 8
    # A pop is more acceleration at either end of the gap than the take has when it is solved with its legs in view.
    paths = [solved.model_take().select(tuple(LEGS)).points for solved in (solution, filled)]
    seen, guessed = (np.linalg.norm(np.diff(path, 2, axis=0), axis=2).max(axis=1) for path in paths)  # mm a frame²
    for end in (gap.start, gap.stop):
        assert (guessed - seen)[end - 3 : end + 1].max() < 4


def test_hidden_feet_follow_the_knees_that_thigh_markers_place(truth, known, monkeypatch):
    gap = slice(30, 75)
    hidden = [label for label in LEGS if "THI" not in label]
    take = changed(truth.take, gap, hidden)
    with_knees = np.nanmean(marker_errors(solve(take, known), truth, hidden, gap))
    monkeypatch.setattr(gap_filling, "KNEE_MARKER_TRUST", 0)
    assert with_knees < 0.9 * np.nanmean(marker_errors(solve(take, known), truth, hidden, gap))


def test_hidden_feet_are_not_lifted_onto_a_floor_that_the_seen_ones_are_under(truth, known):
    lowered = replace(truth.take, points=truth.take.points - np.float32((0, 0, 150)))
    solved = solve(changed(lowered, slice(135, 180), LEGS), known)
    assert solved.vertices(slice(135, 180))[..., 2].min(axis=1).max() < -0.1


def test_a_guessed_stretch_of_a_contact_does_not_move_the_seen_ones():
    moves = np.zeros((30, 1, 1))
    moves[10:20] = 0.01
    is_seen = moves[..., 0] == 0
    strayed = drifts(moves, np.ones((30, 1), bool), is_seen)
    np.testing.assert_allclose(strayed[is_seen], 0, atol=1e-12)


def test_jitter_is_removed_unasked_from_a_noisy_take(known):
    truth = Simulated.person(rate=100, seconds=4)
    noise = np.random.default_rng(0).normal(0, 6, truth.take.points.shape)
    take = replace(truth.take, points=(truth.take.points + noise).astype(np.float32))
    learned, plain = (solve(take, replace(known, denoise=each)) for each in (None, 0))
    assert learned.report["denoising"] == 1
    errors = [np.nanmean(marker_errors(solved, truth, take.labels, slice(None))) for solved in (learned, plain)]
    assert errors[0] < 0.9 * errors[1]


def test_given_contacts_hold_a_foot_down(truth, known, solution):
    lifted = changed(truth.take, slice(None), LEGS[3:7], (0, 0, 40))
    given = np.zeros_like(solution.contacts)
    given[SQUATS, :4] = True
    left = solution.vertices([170])[0, :, 0] > 0
    for around, height in ((None, 0.035), (Surroundings(contacts=given), 0)):
        assert solve(lifted, known, around=around).vertices([170])[0, left, 2].min() == pytest.approx(height, abs=0.008)


def test_a_sit_with_hidden_legs_rests_on_the_seat(known, truth):
    sit = Simulated.person(keys=SIT)
    seat, back = chair_for(sit)
    take = changed(sit.take, slice(35, None), LEGS)
    seated, free = (solve(take, known, around=each) for each in (Surroundings(np.r_[box(*seat), box(*back)]), None))
    vertices = seated.vertices(slice(None, None, 3))
    assert max(depth_inside(vertices, *part).max() for part in (seat, back)) < 0.005
    assert depth_inside(vertices[-15:], *seat).max(axis=1).min() > -0.003
    assert depth_inside(free.vertices([-1]), *seat).max() > 0.01
    assert seated.contacts[-30:, CONTACTS.index("buttock_l")].all()
    assert np.abs(vertices[-15:, :, 2].min(axis=1)).max() < 0.005


@pytest.mark.parametrize(
    ("origin", "point", "support", "wall"),
    [
        ((0, 0, 0.6), (0, 0, 0.49), (0, 0, 1, 0.5), NO_PLANE),  # in the top
        ((0.3, 0, 0.3), (0.19, 0, 0.3), (0, 0, 1, 0), (1, 0, 0, 0.2)),  # in a side
        ((0.3, 0, 0.48), (0.19, 0, 0.48), (0, 0, 1, 0.5), NO_PLANE),  # through the side, but just under the top
        ((0, 0, 0.8), (0, 0, 0.7), (0, 0, 1, 0), NO_PLANE),  # clear of the box
    ],
)
def test_a_ray_finds_the_face_of_the_set_that_the_skin_is_in(origin, point, support, wall):
    origins, skin = np.float32([origin, point])[:, None, None]
    surface = SetSurface(box((-0.2, -0.2, 0), (0.2, 0.2, 0.5)), origins[0])
    supports, walls = surface.planes(origins, skin, np.zeros(1))
    np.testing.assert_allclose([supports[0, 0], walls[0, 0]], [support, wall], atol=1e-5)


def test_a_set_that_is_out_of_reach_leaves_the_floor():
    origins, skin = np.float32([(0, 0, 0.1), (0, 0, 0)])[:, None, None]
    supports, walls = SetSurface(box((9, 9, 0), (10, 10, 1)), origins[0]).planes(origins, skin, np.zeros(1))
    np.testing.assert_array_equal([supports[0, 0], walls[0, 0]], [(0, 0, 1, 0), NO_PLANE])


def test_feet_stand_on_a_platform_of_the_set(truth, known):
    take = replace(truth.take, points=truth.take.points + np.float32((0, 0, 310)))
    solved = solve(take, known, around=Surroundings(box((-1, -1, 0), (1, 1, 0.3))))
    np.testing.assert_allclose(solved.vertices(SQUATS)[..., 2].min(axis=1), 0.3, atol=0.003)


@pytest.mark.parametrize("blank", [slice(-1, None), slice(0, None, 2), slice(1, None, 2)])
def test_dropped_frames_are_bridged(known, blank):
    truth = Simulated.person(rate=120, seconds=2)
    solved = solve(changed(truth.take, blank, truth.take.labels), known)
    assert np.nanmean(marker_errors(solved, truth, truth.take.labels, slice(None))) < 2.5


def test_a_set_may_lead_down_below_the_floor(truth, known):
    take = replace(truth.take, points=truth.take.points - np.float32((0, 0, 190)))
    solved = solve(take, known, around=Surroundings(box((-1, -1, -0.5), (1, 1, -0.2))))
    np.testing.assert_allclose(solved.vertices(SQUATS)[..., 2].min(axis=1), -0.2, atol=0.003)
