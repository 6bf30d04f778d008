"""Hidden limbs, in motion that the infiller was not trained on."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

from fleshout.solver.body.model import load_body
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.priors.autoregression import interpolate
from fleshout.solver.priors.infiller import INFILLER_RATE, load_infiller
from fleshout.solver.priors.learned_filling import learned_filling
from fleshout.solver.priors.limb_filling import fill_limbs
from fleshout.solver.priors.probes import LIMBS, MIRRORED, PROBES, leg_length, probe_points
from fleshout.solver.reports.solve_warnings import gap_warnings

SECONDS = np.arange(140) / INFILLER_RATE
GAP = slice(60, 80)  # one second
LEGS = np.isin(PROBES, LIMBS["leg_l"] + LIMBS["leg_r"])


def wave(hertz, phase=0):
    return np.sin(2 * np.pi * hertz * SECONDS + phase)


def off_the_floor(angles, pitches):
    """Return (T, P, 3) probes in legs, of a body that turns about a bar over its head by (T,) radians."""
    body = load_body()
    shape = body.shape_means[0]
    poses = np.transpose([angles.get(name, 0 * SECONDS) for name in body.angle_names])
    rest, weights = probe_points(body, shape)
    points = body.skin(shape, body.local_rotations(poses), np.zeros((len(SECONDS), 3)), rest, weights)
    bar = np.array([0, 0, 1.2])
    points = (points / leg_length(rest) - bar) @ matrices_from_rotvecs(np.outer(pitches, (1, 0, 0)))
    return (points - points.min(axis=(0, 1))).astype(np.float32)


def both_legs(hips, knees, in_turn):
    sign = -1 if in_turn else 1
    return {
        "hip_l.flex": hips,
        "hip_r.flex": sign * hips,
        "knee_l.flex": 0.6 + knees,
        "knee_r.flex": 0.6 + sign * knees,
    }


MOTIONS = {
    "hanging": lambda: off_the_floor(both_legs(0.2 * wave(0.15), 0.2 * wave(0.1), False), 0.03 * wave(0.2)),
    "swinging": lambda: off_the_floor(both_legs(0.5 * wave(0.45, 1), 0.4 * wave(0.45, 2), False), 1.1 * wave(0.45)),
    "swimming": lambda: off_the_floor(both_legs(0.3 * wave(1.3), 0.4 * wave(1.3, 1), True), -1.5 + 0 * SECONDS),
    "circling": lambda: off_the_floor(both_legs(0.4 * wave(0.5), 0 * SECONDS, False), np.pi * SECONDS),
}


def filled(points, fill=fill_limbs):
    known = np.ones(points.shape[:2], bool)
    known[GAP, LEGS] = False
    with torch.inference_mode():
        return fill(load_infiller(torch.device("cpu")), points, known)


def gap_error(points, truth):
    return np.linalg.norm(points - truth, axis=2)[GAP, LEGS].mean()


@pytest.mark.parametrize("name", MOTIONS)
def test_legs_with_no_floor_under_them_are_filled_better_than_by_a_spline(name):
    truth = MOTIONS[name]()
    seen = truth + np.random.default_rng(0).normal(0, 0.001, truth.shape).astype(np.float32)
    splined = CubicSpline(np.delete(SECONDS, GAP), np.delete(seen, GAP, axis=0))(SECONDS)
    result = filled(seen)
    error = gap_error(result.points, truth)
    assert error < min(gap_error(splined, truth), 0.08)  # legs
    assert error < 3 * result.expected_errors[GAP, LEGS].mean()


def test_the_filling_does_not_read_what_is_hidden_and_favours_no_side():
    points = MOTIONS["swimming"]()
    result = filled(points)
    np.testing.assert_allclose(np.delete(result.points - points, GAP, axis=0), 0, atol=1e-5)
    wrong = points.copy()
    wrong[GAP, LEGS] += 1
    np.testing.assert_allclose(filled(wrong).points, result.points, atol=1e-4)
    learned = filled(points, learned_filling).points
    image = filled(points[:, MIRRORED] * np.float32((-1, 1, 1)), learned_filling).points
    np.testing.assert_allclose(image[:, MIRRORED] * (-1, 1, 1), learned, atol=1e-3)


@pytest.mark.parametrize("travels", [False, True])
def test_an_interpolation_knows_its_own_error(travels):
    noise = np.random.default_rng(0).normal(0, 0.01, (2000, 2, 3))
    points = lfilter([1], [1, -1.7, 0.8], noise, axis=0)
    points = points.cumsum(axis=0) if travels else points
    known = (np.arange(2000) + 45) % 50 < 40
    result = interpolate(np.where(known[:, None, None], points, 99), known, travels)
    assert np.isinf(result.expected_errors[[0, -1]]).all()  # these gaps have only one end
    inner = ~known & np.isfinite(result.expected_errors[:, 0])
    errors = np.linalg.norm(result.points - points, axis=2)
    assert errors[inner].mean() == pytest.approx(result.expected_errors[inner].mean(), rel=0.15)


def test_still_arms_stay_still_in_a_take_of_one_second():
    points = MOTIONS["hanging"]()[:1].repeat(20, axis=0)
    known = np.ones(points.shape[:2], bool)
    known[4:16, np.isin(PROBES, LIMBS["arm_l"] + LIMBS["arm_r"])] = False
    result = fill_limbs(load_infiller(torch.device("cpu")), points, known)
    assert np.abs(result.points - points).max() < 0.005


def test_a_take_without_a_gap_is_left_as_it_is():
    points = MOTIONS["hanging"]()
    result = fill_limbs(load_infiller(torch.device("cpu")), points, np.ones(points.shape[:2], bool))
    np.testing.assert_array_equal(result.points, points)


def test_too_little_motion_to_learn_from_gives_no_interpolation():
    known = np.arange(30) % 8 < 2
    assert np.isinf(interpolate(np.zeros((30, 1, 3)), known, travels=True).expected_errors).all()


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_gap_of_minutes_is_left_to_the_infiller_and_spoils_no_other(noise):
    seconds = np.arange(4000) / INFILLER_RATE
    points = seconds[:, None, None] ** 2 * (0, 0.5, 0) + np.random.default_rng(0).normal(0, noise, (4000, 2, 3))
    known = np.arange(4000) < 200
    known[GAP] = False
    result = interpolate(points, known, travels=True)
    assert np.isfinite(result.points).all()  # a weight of zero would not keep NaN out of the blend
    assert np.isinf(result.expected_errors[200:]).all()
    assert np.linalg.norm(result.points - points, axis=2)[GAP].mean() < 3 * result.expected_errors[GAP].mean() < 0.1


def quality_of_no_gaps():
    return SimpleNamespace(errors=np.zeros((100, 40)), fill_errors=np.zeros((100, len(LIMBS))))


def test_only_a_rough_guess_in_a_limb_that_has_markers_is_warned_of():
    quality = quality_of_no_gaps()
    head, left_arm, _, left_leg, _ = quality.fill_errors.T
    head[:] = 0.3
    left_arm[10:30] = 0.04
    assert gap_warnings(quality, 1) == []
    left_leg[50:70] = 0.25
    (warning,) = gap_warnings(quality, 1)
    assert "frames 51 to 70 (left leg), which may be 25 cm off" in warning


def test_walking_into_view_and_out_of_it_is_no_gap_but_vanishing_on_the_way_is():
    quality = quality_of_no_gaps()
    quality.errors[:20] = quality.errors[85:] = np.nan
    quality.fill_errors[:25] = quality.fill_errors[80:] = 0.25
    assert gap_warnings(quality, 1) == []
    quality.errors[40:60] = np.nan
    quality.fill_errors[40:60] = 0.25
    assert "in frames 41 to 60 (" in gap_warnings(quality, 1)[0]
