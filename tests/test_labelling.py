from dataclasses import replace
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import Simulated, changed, with_prop

from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.layout import DISCOVERED, read_layout, write_layout
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.preparation import recognise_take
from fleshout.solver.capture.take import DOUBTFUL, PINNED, UP_AXES, Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.labeling.assignment import best_matching, sinkhorn
from fleshout.solver.labeling.corrections import reassigned, spliced, swapped
from fleshout.solver.labeling.fitted_body import FittedBody
from fleshout.solver.labeling.inference.network import load_labeler, network_inputs
from fleshout.solver.labeling.inference.predictions import key_frames
from fleshout.solver.labeling.inference.skin_distributions import distribution_at
from fleshout.solver.labeling.labelling import Labelling, doubtful_stretches
from fleshout.solver.labeling.linking import link_tracklets
from fleshout.solver.labeling.marker_set import Marker, MarkerSet
from fleshout.solver.labeling.naming import name_markers
from fleshout.solver.labeling.spot_check import confirmed_labelling
from fleshout.solver.options import Options
from fleshout.solver.performer import write_performer
from fleshout.solver.pipeline import calibrate_performer, label, measured_layout, solve, solve_all
from fleshout.solver.simulation.raw import side_by_side, stripped
from fleshout.solver.solution import read_solutions, write_solutions


def raw_of(take, hidden=2, ghosts=2, tracked=False):
    return stripped(take, np.random.default_rng(1), hidden, ghosts, tracked)


def in_lab_names(take):
    return replace(take, labels=tuple(f"{label[::-1].lower()} é" for label in take.labels))


def same_samples(first, second):
    return np.allclose(first.metres, second.select(first.labels).metres, atol=1e-6, equal_nan=True)


@pytest.fixture(scope="module")
def short(truth):
    return truth.take.between(1, 120)


def test_the_network_ignores_order_heading_and_place_but_tells_left_from_right(short):
    points = torch.from_numpy(short.metres[short.seen.all(axis=1)][:1])
    turn = torch.linalg.matrix_exp(torch.tensor([[0, 1, -2], [-1, 0, 0.5], [2, -0.5, 0]]))
    labeler = load_labeler(torch.device("cpu"))

    def places(points):
        with torch.no_grad():
            return labeler.network(*network_inputs(points))[0][0, :, :-1].softmax(dim=1).numpy() @ labeler.patches

    np.testing.assert_allclose(places(points.flip(1) @ turn + 3)[::-1], places(points), atol=1e-3)
    left = [label.startswith("L") for label in short.labels]
    assert (places(points)[left, 0] > 0).all()
    assert (places(points * torch.tensor([-1, 1, 1]))[left, 0] < 0).mean() > 0.9


def test_sinkhorn_leaves_ghosts_and_hidden_markers_to_the_dustbins():
    shares = sinkhorn(torch.tensor([[900, 300, 0.01], [900, 0.01, 0.01], [0.01, 0.01, 0.01]]))
    assert shares.argmax(dim=1)[:2].tolist() == [1, 0]
    assert shares[2].sum() < 0.05
    assert shares[:, 2].sum() < 0.05


@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (5, 2), (0, 3), (3, 0)])
def test_the_matching_is_the_best_of_all_and_leaves_unlikely_pairs_apart(shape):
    def log_odds(odds, matching):
        return sum(np.log(odds[row, column]) for row, column in enumerate(matching) if column >= 0)

    rows, columns = shape
    every_matching = set(permutations([*range(columns), *[-1] * rows], rows))
    rng = np.random.default_rng(0)
    for _ in range(20):
        odds = np.exp(rng.normal(0, 2, shape))
        assert tuple(best_matching(odds)) == max(every_matching, key=lambda matching: log_odds(odds, matching))


def test_tracklets_follow_the_points_where_a_files_columns_jump():
    points = np.linspace(0, 0.2, 20)[:, None, None] + np.array([[0, 0, 0], [0, 0.3, 0], [0, 0, 0.3]])
    points[10:, :2] = points[10:, 1::-1]
    points[5:8, 2] = np.nan
    cloud = link_tracklets(points, 100, np.zeros((20, 3), int))
    assert sorted(cloud.lengths) == [5, 12, 20, 20]
    assert cloud.tracklets[9, 0] == cloud.tracklets[10, 1]


@pytest.mark.parametrize(("blinking", "count"), [(0, 60), (2, 100), (10, 200)])
def test_the_network_looks_more_often_the_more_tracklets_are_short(blinking, count):
    points = np.tile(np.linspace(0, 2, 20)[:, None], (2000, 1, 3))
    points[::25, :blinking] = np.nan
    assert len(key_frames(link_tracklets(points, 100, np.zeros((2000, 20), int)))) == pytest.approx(count, abs=1)


def test_a_site_goes_to_the_marker_that_stays_and_not_to_a_ghost_that_fits_it_better():
    layout, labeler = find_layout("cmu"), load_labeler(torch.device("cpu"))
    (site,) = (site for site in layout.sites if site.label == "LKNE")
    ghost, marker = (Marker(distribution_at(np.add(site.position, (0, 0, off)), labeler)) for off in (0, 0.015))
    point_markers = np.array([[0, 1]] + [[-1, 1]] * 6)
    marker_set = MarkerSet("", None, SimpleNamespace(labeler=labeler), [ghost, marker], point_markers)
    name_markers(marker_set, (), replace(layout, sites=(site,)))
    assert (ghost.site, marker.site) == (None, site)


def test_markers_that_have_lost_all_their_points_are_no_performer_and_break_no_fit():
    cpu = torch.device("cpu")
    site, labeler = find_layout("cmu").sites[0], load_labeler(cpu)
    marker = Marker(distribution_at(np.array(site.position), labeler), site=site)
    cloud = link_tracklets(np.zeros((5, 1, 3)), 30, np.zeros((5, 1), int))
    marker_set = MarkerSet("", None, SimpleNamespace(labeler=labeler), [marker], np.full((5, 1), -1))
    body = FittedBody(marker_set, cloud, Options(), cpu)
    body.track(cloud, True, lambda done: None)
    assert np.isfinite(body.rest_positions()).all()
    assert not marker_set.is_performer()


def test_a_take_in_which_no_point_is_ever_seen_gets_a_plain_error():
    with pytest.raises(FleshoutError, match="No performer was found"):
        label(Take("empty", ("*0", "*1"), np.full((5, 2, 3), np.nan), 100))


@pytest.mark.parametrize("layout", ["cmu", "vicon-53", "optitrack-41", "cast"])
def test_a_raw_take_gets_its_layout_and_its_labels(layout):
    raw = raw_of(Simulated.person(layout, 60, seconds=4).take)
    shares = []
    labelling = label(raw.take, progress=lambda _, done: shares.append(done))
    assert np.diff([*shares, 1]).min() > 0 and np.diff([*shares, 1]).max() < 0.25
    assert [match.layout.name for match in labelling.matches] == [layout]
    assert raw.accuracy(labelling.without_ghosts()) > 0.99
    assert labelling.take.seen.sum() == raw.take.seen.sum()


@pytest.mark.parametrize("up", ["+X", "-Y"])
def test_a_raw_take_in_any_axes_and_units_becomes_the_same_body(truth, solution, up):
    raw = raw_of(truth.take, tracked=True).take
    solved = solve(replace(raw, points=raw.points @ np.array(UP_AXES[up], np.float32) * 100, units=""))
    assert (solved.stage.up, solved.take.units) == (up, "cm")
    assert np.linalg.norm(solved.vertices([60, 200]) - solution.vertices([60, 200]), axis=2).mean() < 0.005


@pytest.mark.parametrize(("hidden", "ghosts", "least"), [(12, 0, 0.97), (0, 20, 0.98)])
def test_heavy_damage(short, hidden, ghosts, least):
    raw = raw_of(short, hidden, ghosts)
    assert raw.accuracy(label(raw.take, Options(layout="cmu")).without_ghosts()) > least


def test_a_late_entry_among_static_reflections(short):
    raw = raw_of(changed(short, slice(70), short.labels), 0, 0)
    reflections = np.broadcast_to(np.random.default_rng(0).uniform((-1, -1, 0), (1, 1, 0.4), (10, 3)), (120, 10, 3))
    points = np.concatenate([raw.take.points, reflections], axis=1).astype(np.float32)
    labelling = label(replace(raw.take, points=points, labels=tuple(f"*{n}" for n in range(51))))
    assert set(labelling.without_ghosts().labels) == set(short.labels)
    assert raw.accuracy(labelling.without_ghosts()) > 0.99
    assert not labelling.props


def test_labels_in_the_file_are_kept_and_the_rest_filled_in(short):
    nameless = {"LKNE", "RWRA", "STRN", "LFHD", "RTOE", "RHEE"}
    partly = replace(short, labels=tuple(f"*{n}" if name in nameless else name for n, name in enumerate(short.labels)))
    labelling = label(partly)
    assert same_samples(short, labelling.take)
    assert not labelling.warnings
    confidence = dict(zip(labelling.take.labels, labelling.take.confidence.max(axis=0)))
    assert {name for name, value in confidence.items() if value < 1} == nameless


@pytest.mark.parametrize("frames", [(40, 80), (1, 120)])
def test_plainly_swapped_labels_are_overruled_with_a_warning(short, frames):
    wrong = replace(swapped(short, "LKNE", "RKNE", frames), confidence=None)
    labelling = label(wrong)
    assert same_samples(short, labelling.mended())
    assert "LKNE" in labelling.warnings[0]
    assert same_samples(wrong, label(wrong, Options(relabel=False)).mended())


def test_a_clean_take_is_left_as_it_is(short):
    labelling = label(short)
    assert labelling.take.labels == short.labels
    assert same_samples(short, labelling.take)
    assert not labelling.warnings
    assert not doubtful_stretches(labelling.take)


def test_what_the_user_chose_outlasts_labelling(short):
    labelled = label(raw_of(short).take).take
    chosen = reassigned(swapped(labelled, "LWRA", "LWRB", (30, 60)), "RTOE", "", (10, 20))
    again = label(chosen).take
    assert same_samples(chosen.select(("LWRA", "LWRB", "RTOE")), again)
    assert (again.select(("LWRA",)).confidence[29:60][again.select(("LWRA",)).seen[29:60]] == PINNED).all()


def test_corrections_lose_no_point_and_refuse_what_they_cannot_do(short):
    moved = reassigned(short, "LKNE", "RKNE", (5, 9))
    assert moved.seen.sum() == short.seen.sum()
    assert same_samples(replace(short.select(("LKNE",)), labels=("RKNE",)).between(5, 9), moved.between(5, 9))
    with pytest.raises(FleshoutError, match="no marker Knee"):
        swapped(short, "Knee", "RKNE", (5, 9))
    with pytest.raises(FleshoutError, match="no frames"):
        swapped(short, "LKNE", "RKNE", (500, 900))


def test_doubtful_stretches_are_joined_and_numbered_as_the_take_is():
    confidence = np.ones((100, 2))
    confidence[[10, 11, 14, 60], 1] = DOUBTFUL - 0.1
    take = Take("take", ("a", "b"), np.zeros((100, 2, 3)), 30, first_frame=101, confidence=confidence)
    assert doubtful_stretches(take) == [("b", 111, 115), ("b", 161, 161)]


def test_a_labs_own_names_are_placed_on_the_skin_and_saved_as_a_layout(truth, tmp_path):
    take = in_lab_names(truth.take)
    solved = solve(take)
    assert (solved.report["layout"], set(solved.labels)) == (DISCOVERED, set(take.labels))
    assert truth.vertex_errors(solved).mean() < 0.015
    write_layout(measured_layout(label(take), Options(), "lab"), tmp_path / "lab.json")
    sites, true = read_layout(tmp_path / "lab.json").sites, find_layout("cmu").sites
    places = {site.label: site.position for site in sites}
    misses = [np.linalg.norm(np.subtract(places[f"{site.label[::-1].lower()} é"], site.position)) for site in true]
    assert np.median(misses) < 0.03
    raw = raw_of(take)
    assert raw.accuracy(label(raw.take, Options(layout=str(tmp_path / "lab.json"))).without_ghosts()) > 0.99


def test_one_labelled_frame_serves_as_a_layout(short, tmp_path):
    take = in_lab_names(short)
    whole = take.first_frame + int(take.seen.all(axis=1).argmax())
    write_c3d(take.between(whole, whole), tmp_path / "static.C3D")
    raw = raw_of(take)
    assert raw.accuracy(label(raw.take, Options(layout=str(tmp_path / "static.C3D"))).without_ghosts()) > 0.99
    write_c3d(raw.take, tmp_path / "raw.c3d")
    with pytest.raises(FleshoutError, match="no labels to make a layout of"):
        label(raw.take, Options(layout=str(tmp_path / "raw.c3d")))


def test_a_raw_take_in_no_known_layout_is_discovered():
    truth = Simulated.person("flesh-67", 60, seconds=5)
    kept = np.random.default_rng(0).permutation(truth.take.labels)[:40]
    raw = raw_of(truth.take.select(tuple(kept)))
    solved = solve(raw.take)
    labelled = solved.take.select(solved.labels)
    assert raw.accuracy(labelled, raw.likeliest_names(labelled)) > 0.98
    assert solved.report["mean_error_mm"] < 5


def test_markers_that_the_layout_lacks_join_the_solve():
    full = Simulated.person("flesh-67", seconds=4).take
    extra = replace(full, labels=tuple("Belly" if name == "LBUST" else name for name in full.labels))
    solved = solve(extra)
    assert solved.report["placed_markers"] == ["Belly"]
    assert solved.report["markers"]["Belly"]["mean_error_mm"] < 5


@pytest.mark.parametrize("labelled", [True, False])
def test_two_performers_each_get_a_body(truth, labelled, tmp_path):
    tall = Simulated.person(shape=np.zeros_like(truth.shape)).take.between(100, 300)
    both = side_by_side([truth.take.between(1, 120), tall], ["Ann", "Bo"], (0, 1, 0))
    solutions = solve_all(both if labelled else raw_of(both, 4, 2).take)
    subjects = {solved.report["subject"] for solved in solutions}
    assert subjects == ({"Ann", "Bo"} if labelled else {"Performer1", "Performer2"})
    assert [len(solved.labels) for solved in solutions] == [41, 41]
    assert max(solved.report["mean_error_mm"] for solved in solutions) < 5
    assert solutions[0].stage == solutions[1].stage
    write_solutions(solutions, tmp_path / "both.npz")
    for solved, back in zip(solutions, read_solutions(tmp_path / "both.npz"), strict=True):
        np.testing.assert_array_equal(solved.vertices([5]), back.vertices([5]))
    assert len(solve_all(both, Options(subject="bo"))) == 1


def test_one_performers_size_is_not_forced_on_the_others_while_labelling(truth):
    other = Simulated.person(shape=np.zeros_like(truth.shape), seconds=2).take
    raw = raw_of(side_by_side([truth.take.between(1, 60), other], ["Ann", "Bo"], (0, 1, 0)), 4, 2).take
    plain, sized = label(raw).take, label(raw, Options(height=1.2, mass=25)).take
    assert sized.labels == plain.labels
    np.testing.assert_array_equal(sized.confidence, plain.confidence)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_prop_is_told_from_the_hand_that_holds_it(short, labelled):
    armed = with_prop(short)
    labelling = label(armed if labelled else raw_of(armed, 1, 1).take)
    ((name, markers),) = labelling.props.items()
    assert (name, len(markers)) == ("Sword" if labelled else "Prop1", 4)
    assert set(labelling.matches[0].labels) == set(short.labels)
    assert labelling.take.select(markers).seen.mean() > 0.9


def test_a_prop_without_labels_is_known_again_after_a_gap():
    take = Simulated.person("cmu", 120, seconds=2).take  # at 30 Hz the sword moves by its markers' spacing in a frame
    sword = [f"Sword{n}" for n in range(1, 5)]
    armed = changed(changed(with_prop(take), slice(140, 150), sword), slice(190, 200), sword[:1])
    labelling = label(raw_of(armed, 0, 1).take)
    (markers,) = labelling.props.values()
    found = labelling.take.select(markers).metres
    true = armed.select(tuple(sword)).metres
    order = np.linalg.norm(true[0, :, None] - found[0], axis=2).argmin(axis=1)
    np.testing.assert_allclose(found[:, order], true, atol=0.005)


def test_a_performer_calibrated_on_raw_takes_is_reused_on_raw_takes(truth, solution, tmp_path):
    raw = raw_of(truth.take).take
    performer, _ = calibrate_performer([raw.between(1, 100), raw.between(200, 300)])
    write_performer(performer, tmp_path / "performer.json")
    solved = solve(raw, Options(performer=str(tmp_path / "performer.json"), frames=(120, 180)))
    assert (solved.performer.height, solved.report["warnings"]) == (pytest.approx(performer.height), [])
    assert np.linalg.norm(solved.vertices([30]) - solution.vertices([149]), axis=2).mean() < 0.01


@pytest.mark.parametrize("shape", [(60, 40), (200, 60), (60, 5), (1, 40)])
def test_points_that_are_no_body_get_a_plain_error(shape):
    noise = np.random.default_rng(0).uniform(0, 2, (*shape, 3)).astype(np.float32)
    with pytest.raises(FleshoutError, match=r"No performer was found|No one body fits"):
        solve(Take("noise.c3d", tuple(f"*{n}" for n in range(shape[1])), noise, 60))


@pytest.mark.parametrize(
    ("name", "least_markers"),
    [("unlabelled_clusters_kneel_to_run", 55), ("unlabelled_dance_x_up", 25), ("partly_labelled_bike", 25)],
)
def test_real_raw_takes_become_bodies(takes, name, least_markers):
    solved = solve(read_c3d(takes / "unscored" / f"{name}.c3d"))
    assert len(solved.labels) >= least_markers
    assert 1.5 < solved.performer.height < 2
    assert solved.report["mean_error_mm"] < 6


def test_finger_markers_move_the_fingers(takes, body):
    solved = solve(read_c3d(takes / "unscored" / "vicon53_with_fingers.c3d"))
    fingers = [name for name in solved.labels if any(part in name for part in ("IDX", "PNK", "THM", "RNG"))]
    assert len(fingers) >= 8
    assert np.mean([solved.report["markers"][name]["mean_error_mm"] for name in fingers]) < 8
    assert np.ptp(solved.rotations[:, body.joint_index("index_01_l")], axis=0).max() > 0.05


@pytest.mark.parametrize("labelled_until", [10, 50, 90])
def test_labels_that_end_partway_are_carried_on_for_the_same_performer(short, labelled_until):
    raw = raw_of(short.between(labelled_until + 1, 120), 0, 0).take
    metric = replace(short, points=short.metres, units="m")
    labelling = label(spliced(metric, replace(raw, first_frame=labelled_until + 1)))
    assert len(labelling.matches) == 1
    carried = labelling.take.select(short.labels)
    np.testing.assert_allclose(carried.metres[carried.seen], short.metres[carried.seen], atol=1e-6)
    assert carried.seen.sum() > 0.999 * short.seen.sum()


def test_a_numbered_series_is_no_labels_unless_they_are_to_be_kept(short):
    numbered = replace(short, labels=tuple(f"Channel{100 + n}" for n in range(41)))
    corrected = reassigned(numbered, "Channel100", "", (1, 5))
    assert set(label(corrected).without_ghosts().labels) == set(short.labels)
    assert label(numbered, Options(relabel=False)).matches[0].labels == numbered.labels
    with pytest.raises(FleshoutError, match="no labels to keep"):
        label(raw_of(short).take, Options(relabel=False))


def test_clusters_that_a_chosen_layout_renames_are_no_props(takes):
    labelling = label(read_c3d(takes / "clusters_kneel_to_prone.c3d"), Options(layout="cmu", frames=(1, 240)))
    assert labelling.props == {}


def test_a_long_takes_labels_are_confirmed_on_a_share_of_its_frames_only_if_nothing_changes(truth):
    take = replace(truth.take, points=np.tile(truth.take.points, (10, 1, 1)), rate=120)
    recognised = recognise_take(take, Options())
    samples = []

    def keep(sample):
        samples.append(sample.take)
        return Labelling(sample.take, sample.matches)

    confirmed = confirmed_labelling(recognised, keep)
    assert [(len(sample.points), sample.rate) for sample in samples] == [(1000, 40)]
    np.testing.assert_array_equal(confirmed.take.points, take.points)
    assert confirmed.take.rate == 120

    def overrule(sample):
        return Labelling(changed(sample.take, 500, ["LELB"]), sample.matches)

    assert confirmed_labelling(recognised, overrule) is None
    with_ghost = replace(take, labels=(*take.labels[:-1], "*1"))
    assert confirmed_labelling(recognise_take(with_ghost, Options()), keep) is None
