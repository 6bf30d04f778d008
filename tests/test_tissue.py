from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from support import Simulated, changed

from fleshout.solver.body.correctives import load_correctives
from fleshout.solver.body.model import load_body
from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.reports.report import tissue_line
from fleshout.solver.runtime import threads
from fleshout.solver.tissue.dynamics import GRAVITY, Dynamics
from fleshout.solver.tissue.estimate import TissueEstimator
from fleshout.solver.tissue.modes import load_tissue, tissue_of
from fleshout.solver.tissue.natural_modes import NaturalModes, load_exemplars
from fleshout.solver.tissue.offsets import flesh_offsets

SQUAT = {"hip_?.flex": 115, "knee_?.flex": 130, "ankle_?.flex": 30, "spine_0?.flex": 12, "elbow_?.flex": 90}
BELLY = load_tissue().names.index("belly_z")


def volume(body, vertices):
    return np.linalg.det(vertices[body.triangles]).sum()


def belly_after_a_drop(body, shape, rate=120, **factors):
    """Standing for a second, 0.3 s of free fall, a landing of 0.15 s, then standing."""
    time = np.arange(round(4 * rate)) / rate
    fall, stop = (time - 1).clip(0, 0.3), (time - 1.3).clip(0, 0.15)
    heights = 2 - 9.81 * (fall**2 / 2 + 0.3 * stop - stop**2)
    rotations = np.tile([1.0, 0, 0, 0], (len(time), len(body.parents), 1))
    joints = body.pose_joints(shape, rotations, np.outer(heights, (0, 0, 1)))
    return time, Dynamics(shape, **factors).simulate(*joints, rate)[:, BELLY]


@pytest.mark.parametrize("mass", [55, 120])
def test_correctives_keep_the_volume_of_a_deep_squat(body, mass):
    shape = reshaped(body.shape_means[0], "neutral", 1.72, mass, 0)
    angles = [[next((v for k, v in SQUAT.items() if fnmatch(name, k)), 0) for name in body.angle_names]]
    rotations, still = body.local_rotations(np.radians(angles)), np.zeros((1, 3))
    offsets = flesh_offsets(shape, rotations, np.zeros((1, len(load_tissue().names))))
    plain, corrected = (volume(body, body.pose_vertices(shape, rotations, still, o)[0]) for o in (0, offsets))
    rest = volume(body, body.rest_vertices(shape))
    assert plain < 0.92 * rest
    assert corrected == pytest.approx(rest, rel=0.03)


def test_correctives_vanish_at_rest(body):
    assert not load_correctives().values(np.tile([1.0, 0, 0, 0], (1, len(body.parents), 1))).any()


def test_skull_hands_and_feet_are_firm(body):
    firm = body.share_of("head", "hand", "index", "middle", "ring", "pinky", "thumb", "foot", "ball") > 0.5
    assert not load_tissue().directions[:, firm].any()


def test_flesh_floats_lags_overshoots_and_settles(body):
    time, belly = belly_after_a_drop(body, body.shape_means[0])
    assert np.abs(belly[time < 0.95]).max() < 1e-4
    assert belly[(time > 1.1) & (time < 1.3)].min() > 0.003
    assert belly[(time > 1.3) & (time < 1.5)].min() < -0.015
    assert belly[(time > 1.5) & (time < 1.7)].max() > 0.004
    assert np.abs(belly[time > 3]).max() < 1e-4


def test_dynamics_do_not_depend_on_the_rate(body):
    slow, fast = (belly_after_a_drop(body, body.shape_means[0], rate)[1] for rate in (60, 360))
    np.testing.assert_allclose(slow, fast[::6], atol=0.002)


def test_mass_stiffness_and_damping_have_their_effects(body):
    lean, heavy = (reshaped(body.shape_means[0], "neutral", 1.72, mass, 0) for mass in (55, 120))
    time, usual = belly_after_a_drop(body, lean)
    assert np.ptp(belly_after_a_drop(body, heavy)[1]) > 1.5 * np.ptp(usual)
    assert np.ptp(belly_after_a_drop(body, lean, stiffness=3)[1]) < 0.6 * np.ptp(usual)
    assert np.ptp(belly_after_a_drop(body, lean, damping=4)[1][time > 1.6]) < 0.2 * np.ptp(usual[time > 1.6])


def sag(shape, body=None):
    """The (T,) coefficients under one more g, and the slowest natural frequency."""
    dynamics = Dynamics(shape, body=body or load_body())
    modes = dynamics.modes
    return modes.settled(tissue_of(dynamics.body).axes @ GRAVITY), modes.frequencies.min()


def test_the_blended_modes_are_those_of_the_shapes_own_volume(body, monkeypatch):
    """It also fails if the volume has changed much since the asset was built."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "training")
    from build_vibrations import natural_modes, projected

    shape = reshaped(body.shape_means[0], "neutral", 1.7, 94, -1)
    frequencies, coupling, displacements = natural_modes(body, shape)
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    frequencies *= np.sqrt(load_exemplars().stiffness)
    modes = NaturalModes(frequencies, coupling, projected(displacements, areas / areas.sum()))
    own = modes.settled(load_tissue().axes @ GRAVITY)
    blended, slowest = sag(shape)
    assert np.linalg.norm(blended - own) < 0.2 * np.linalg.norm(own)
    assert slowest == pytest.approx(frequencies.min(), rel=0.1)


def test_flesh_softens_steadily_with_mass(body):
    shapes = [reshaped(body.shape_means[0], "neutral", 1.72, mass, 0) for mass in range(55, 150, 18)]
    sags, slowest = zip(*map(sag, shapes))
    assert (np.diff(np.array(sags)[:, BELLY]) < 0).all()
    assert (np.diff(slowest) < 0).all()


def test_a_larger_body_of_the_same_build_swings_slower_and_further(body):
    lengths = ("template", "shape_directions", "joints", "joint_directions")
    giant = replace(body, **{name: 2 * getattr(body, name) for name in lengths})
    (usual, usual_frequency), (larger, frequency) = (sag(body.shape_means[0], each) for each in (body, giant))
    assert frequency == pytest.approx(usual_frequency / 2, rel=0.05)
    assert larger[BELLY] == pytest.approx(4 * usual[BELLY], rel=0.1)


def test_markers_rule_where_they_see_the_flesh(solution):
    """The simulated flesh is four times too stiff, and markers on the belly put that right."""
    person = Simulated.person("flesh-67", rate=60, seconds=4)
    solved = solve(person.take, Options(stiffness=4))
    assert solved.report["tissue"]["belly"] == "measured"
    assert solution.report["tissue"]["buttock_l"] == "simulated"
    true, found = person.tissue[:, BELLY], solved.tissue[:, BELLY]
    assert np.corrcoef(true, found)[0, 1] > 0.9
    assert found.std() > 0.6 * true.std()


@pytest.mark.parametrize("shift", [60, 300])
def test_one_bad_marker_raises_no_lump(truth, solution, shift):
    solved = solve(changed(truth.take, slice(130, 150), ("LTHI",), shift / np.sqrt(3)))
    assert np.abs(solved.tissue - solution.tissue).max() < 0.008


def test_exaggeration_scales_the_tissue_alone(truth, solution):
    none, double = (solve(truth.take, Options(exaggerate=factor)) for factor in (0, 2))
    np.testing.assert_array_equal(none.rotations, double.rotations)
    np.testing.assert_allclose(double.markers - none.markers, 2 * (solution.markers - none.markers), atol=1e-5)
    assert np.abs(double.markers - none.markers).max() > 0.01
    assert not solve(truth.take, Options(tissue=False)).tissue.any()


def test_the_largest_exaggeration_folds_no_skin(body, solution):
    rest = body.rest_vertices(solution.performer.shape)

    def normals(vertices):
        a, b, c, d = vertices[body.quads.T]
        return np.cross(c - a, d - b)

    for tissue in solution.tissue[np.argsort(-np.abs(solution.tissue).sum(axis=1))[:10]]:
        moved = rest + np.tensordot(4 * tissue, load_tissue().directions, 1)
        assert ((normals(moved) * normals(rest)).sum(axis=1) < 0).mean() < 0.001


def test_another_body_has_the_size_and_build_asked_for(body, solution):
    shape = solution.performer.shape
    soft, muscular = (reshaped(shape, "male", 1.6, 95, build) for build in (-2, 2))
    assert (body.height(soft), body.mass(muscular)) == (pytest.approx(1.6, abs=0.002), pytest.approx(95, abs=0.3))
    assert load_tissue().softness(soft)[0] > load_tissue().softness(muscular)[0]
    same = reshaped(shape, "male", body.height(shape), body.mass(shape), 0)
    np.testing.assert_allclose(same, shape, atol=1e-3)


def test_the_report_names_regions_in_words():
    sources = {"belly": "measured", "upperarm_l": "measured", "upperarm_r": "simulated"}
    sources |= {"thigh_l": "measured", "thigh_r": "measured"}
    assert tissue_line({"tissue": sources}) == "Flesh measured at belly, left upper arm, thigh; simulated elsewhere"


def test_blocks_of_frames_leave_no_seam(body, monkeypatch):
    rng = np.random.default_rng(0)
    dynamics = Dynamics(np.zeros(len(body.shape_directions)))
    regions = len(load_tissue().regions)
    centres = rng.normal(0, 0.001, (201, regions, 3))
    turns = np.broadcast_to(np.eye(3, dtype=np.float32), (201, regions, 3, 3))
    misses = rng.normal(0, 0.004, (201, 30, 3)).astype(np.float32)
    misses[90:110, :10] = np.nan
    estimator = TissueEstimator(load_tissue().directions[:, :9000:300], dynamics.softness)
    whole = estimator.estimate(dynamics.swing(centres, turns, 120), misses, 120)
    monkeypatch.setattr(threads, "BLOCK", 50)
    np.testing.assert_allclose(estimator.estimate(dynamics.swing(centres, turns, 120), misses, 120), whole, atol=1e-6)
