from dataclasses import replace

import numpy as np
import pytest
import torch
from support import Simulated, changed, fastest_turn

from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.layout import built_in_layouts
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.rotations import matrices_from_quaternions, quaternions_from_rotvecs
from fleshout.solver.optim import pcg
from fleshout.solver.options import Options
from fleshout.solver.performer import write_performer
from fleshout.solver.pipeline import calibrate_performer, solve
from fleshout.solver.runtime import windows


@pytest.fixture(scope="module")
def saved(solution, tmp_path_factory):
    path = tmp_path_factory.mktemp("performers") / "performer.json"
    write_performer(solution.performer, path)
    return str(path)


def test_a_simulated_person_is_recovered(body, truth, solution):
    assert truth.vertex_errors(solution).mean() < 0.012
    assert solution.performer.height == pytest.approx(body.height(truth.shape), abs=0.02)
    assert solution.performer.mass == pytest.approx(body.mass(truth.shape), rel=0.06)
    assert abs(solution.stage.floor) < 0.01
    assert solution.report["mean_error_mm"] < 2.5
    assert solution.report["warnings"] == []


@pytest.mark.parametrize("layout", sorted(set(built_in_layouts()) - {"cmu", "davis"}))
def test_every_layout_solves(layout):
    person = Simulated.person(layout, rate=15)
    solved = solve(person.take)
    assert solved.report["layout"] == layout
    assert person.vertex_errors(solved).mean() < 0.02


def test_a_layout_without_head_or_arms_solves_the_trunk_and_legs(body):
    person = Simulated.person("davis", rate=15)
    solved = solve(person.take)
    assert solved.report["layout"] == "davis"
    assert person.vertex_errors(solved)[:, body.share_of("pelvis", "spine", "thigh", "calf") > 0.9].mean() < 0.02


@pytest.mark.parametrize(("height", "mass"), [(1.45, 42), (2.03, 95), (1.7, 135)])
def test_short_tall_and_heavy_people_are_in_range(body, height, mass):
    shape = reshaped(body.shape_means[0], "neutral", height, mass, 0)
    found = solve(Simulated.person(rate=15, shape=shape).take).performer
    assert found.height == pytest.approx(height, abs=0.03)
    assert found.mass == pytest.approx(mass, rel=0.08)


def test_what_is_known_of_the_performer_is_kept(truth, solution):
    height, mass = solution.performer.height + 0.03, solution.performer.mass - 6
    told = calibrate_performer([truth.take], Options(height=height, mass=mass, sex="female"))[0]
    assert (told.height, told.mass, told.sex) == (
        pytest.approx(height, abs=0.003),
        pytest.approx(mass, abs=0.3),
        "female",
    )


def test_larger_markers_mean_a_thinner_body(truth, solution):
    assert calibrate_performer([truth.take], Options(marker_diameter=25))[0].mass < solution.performer.mass - 3


def test_calibration_needs_no_frame_or_take_with_every_marker(body, truth):
    first = truth.take.select(truth.take.labels[:-6])
    second = changed(changed(truth.take, slice(0, 150), ("LKNE", "C7")), slice(150, None), ("RKNE", "CLAV"))
    performer, report = calibrate_performer([first, second.select(second.labels[6:])])
    assert set(performer.placements) == set(truth.take.labels)
    assert performer.height == pytest.approx(body.height(truth.shape), abs=0.02)
    assert len(report["takes"]) == 2


def test_a_saved_performer_is_reused_exactly(truth, solution, saved):
    renamed = replace(truth.take, labels=tuple(f"Day2:{label.lower()}" for label in truth.take.labels))
    again = solve(renamed, Options(performer=saved, frames=(101, 160)))
    np.testing.assert_array_equal(again.performer.shape, solution.performer.shape)
    assert again.performer.placements == solution.performer.placements
    assert (again.take.first_frame, len(again.markers)) == (101, 60)
    apart = again.model_take().points - solution.model_take().points[100:160]
    assert np.linalg.norm(apart, axis=-1).mean() < 1


def test_a_saved_performer_lends_only_shape_to_another_layout(solution, saved):
    other = solve(Simulated.person("optitrack-41", rate=15).take, Options(performer=saved))
    np.testing.assert_array_equal(other.performer.shape, solution.performer.shape)
    assert other.report["mean_error_mm"] < 3
    assert "only the shape was reused" in other.report["warnings"][0]


def test_a_wild_marker_moves_nothing_and_is_reported(truth, solution, saved):
    solved = solve(changed(truth.take, slice(100, 200), ("LELB",), 300), Options(performer=saved))
    assert np.linalg.norm(solved.markers - solution.markers, axis=-1)[100:200].mean() < 0.002
    (repair,) = solved.report["repairs"]
    assert (repair["label"], repair["first"], repair["last"]) == (
        "LELB",
        pytest.approx(101, abs=2),
        pytest.approx(200, abs=2),
    )


def test_a_muted_marker_has_no_say(truth):
    solved = solve(changed(truth.take, slice(None), ("LTHI",), 40), Options(mute=("lthi",)))
    without = solve(truth.take.select(tuple(label for label in truth.take.labels if label != "LTHI")))
    assert solved.report["muted_markers"] == ["LTHI"]
    np.testing.assert_allclose(solved.markers, without.markers, atol=1e-5)
    with pytest.raises(FleshoutError, match="no marker LTHIGH to mute"):
        solve(truth.take, Options(mute=("LTHIGH",)))


def test_no_frame_is_dropped_when_everything_is_hidden(truth, saved):
    take = truth.take
    for frames in (slice(0, 20), slice(140, 170), slice(-15, None)):
        take = changed(take, frames, take.labels)
    solved = solve(take, Options(performer=saved))
    assert len(solved.markers) == len(take.points)
    assert np.isfinite(solved.rotations).all()
    assert np.abs(solved.translations).max() < 1.5
    assert fastest_turn(solved) < 20
    assert solved.report["frame_errors_mm"][150] is None


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_takes_solve(truth, count):
    assert solve(truth.take, Options(frames=(5, 4 + count))).report["mean_error_mm"] < 3


def test_somersaults_flip_no_limb(truth, solution, saved):
    turns = np.linspace(0, 6 * np.pi, len(truth.take.points))[:, None] * (0.8, 0, 0.6)
    spun = truth.take.points @ matrices_from_quaternions(quaternions_from_rotvecs(turns)).astype(np.float32)
    solved = solve(replace(truth.take, points=spun), Options(performer=saved, up="+Z", floor=-3))
    assert np.abs((solved.rotations * solution.rotations).sum(axis=-1))[:, 1:].min() > np.cos(np.radians(35) / 2)
    assert (solved.rotations[1:, 0] * solved.rotations[:-1, 0]).sum(axis=-1).min() > 0.9


def test_smoothing_means_the_same_at_any_rate(saved):
    """A 5 Hz shake of the whole body is damped by the same share at 30 Hz and at 360."""
    standing, kept = Simulated.person(seconds=0.1).take, []
    for rate in (30, 360):
        wave = np.sin(2 * np.pi * 5 * np.arange(2 * rate) / rate)
        points = (np.nanmean(standing.points, axis=0) + wave[:, None, None] * (3, 0, 0)).astype(np.float32)
        solved = solve(replace(standing, points=points, rate=rate), Options(performer=saved, smoothing=15, up="+Z"))
        sway = solved.markers[..., 0].mean(axis=1)
        kept.append(2 * np.mean((sway - sway.mean()) * wave) / 0.003)
    assert 0.3 < kept[0] < 0.9
    assert kept[1] == pytest.approx(kept[0], abs=0.08)


def test_segments_leave_no_seam_and_neither_windows_nor_cores_change_the_result(truth, solution, monkeypatch):
    monkeypatch.setattr(pcg, "SEGMENT", 40)
    cores, found = torch.get_num_threads(), []
    for count, window in ((1, 100_000), (2, 40)):
        monkeypatch.setattr(windows, "WINDOW", window)
        torch.set_num_threads(count)
        found.append(solve(truth.take).markers)
        assert torch.get_num_threads() == count
    torch.set_num_threads(cores)
    assert np.linalg.norm(found[0] - solution.markers, axis=-1)[truth.take.seen].max() < 0.004
    np.testing.assert_allclose(*found, atol=2e-5)


def test_a_mirrored_take_is_followed_with_a_warning(truth):
    solved = solve(replace(truth.take, points=truth.take.points * np.float32([-1, 1, 1])))
    assert solved.report["mean_error_mm"] < 2.5
    assert "mirrored" in solved.report["warnings"][0]


def test_scrambled_labels_fail(truth):
    scrambled = tuple(np.random.default_rng(0).permutation(truth.take.labels).tolist())
    with pytest.raises(FleshoutError, match=r"No one body fits the markers of sample\.c3d"):
        solve(replace(truth.take, labels=scrambled))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu():
    take = Simulated.person(rate=240).take
    assert len(take.points) > 3 * windows.WINDOW
    cpu, cuda = (solve(take, Options(device=device)) for device in ("cpu", "cuda"))
    assert cuda.report["device"] == "cuda"
    assert np.linalg.norm(cpu.markers - cuda.markers, axis=-1).max() < 5e-4


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_missing_cuda_is_explained(truth):
    with pytest.raises(FleshoutError, match="no CUDA device"):
        solve(truth.take, Options(device="cuda"))


@pytest.mark.parametrize("name", ["cmu_135_02", "cmu_85_02", "unscored/cmu_85_12_breakdance"])
def test_real_men_in_hard_poses(takes, name):
    solved = solve(read_c3d(takes / f"{name}.c3d"))
    assert solved.performer.sex != "female"
    assert solved.report["mean_error_mm"] < 7
    assert max(solved.report["frame_errors_mm"]) < 25
    assert fastest_turn(solved) < 40
