"""Labels that are on each other's markers, for a part of a take or throughout."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from support import changed

from fleshout.solver.capture.preparation import recognise_take
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.labeling.corrections import swapped
from fleshout.solver.labeling.file_labels import link_take
from fleshout.solver.labeling.label_state import LabelState
from fleshout.solver.labeling.marker_set import Marker, MarkerSet
from fleshout.solver.labeling.swaps.mending import mend_swaps
from fleshout.solver.labeling.swaps.rigidity import Rigidity
from fleshout.solver.labeling.swaps.stretches import cheapest_states
from fleshout.solver.labeling.swaps.twins import named_pairs
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label, solve


def sides(names):
    return [(f"L{name}", f"R{name}") for name in names.split()]


FEET = sides("ANK HEE TOE MT5")
LEGS = FEET + sides("THI KNE SHN")
ARMS = sides("UPA ELB FRM WRA WRB FIN")
SWAPS = {
    "feet": FEET,
    "legs": LEGS,
    "arms and legs": ARMS + LEGS,
    "some of a leg": sides("KNE HEE MT5"),
    "pelvis back to front": [("LFWT", "LBWT"), ("RFWT", "RBWT")],
    "head turned round": [("LFHD", "RBHD"), ("RFHD", "LBHD")],
}
STRETCHES = {
    "a few frames": [(100, 104)],
    "the second half": [(75, 150)],
    "most, from the first frame": [(0, 120)],
    "several times": [(15, 35), (60, 75), (110, 130)],
}


@pytest.fixture(scope="module")
def take(truth):
    return replace(truth.take.between(151, 300), first_frame=1)


def crossed(take, pairs, stretches, gap=0):
    """The labels of each pair change places, and are unseen for `gap` frames on either side of each stretch."""
    columns = np.array([[take.labels.index(name) for name in pair] for pair in pairs])
    points = take.points.copy()
    for start, end in stretches:
        points[start:end, columns] = take.points[start:end, columns[:, ::-1]]
        points[max(0, start - gap) : start, columns] = np.nan
        points[end : end + gap, columns] = np.nan
    return replace(take, points=points)


def mended(take, **options):
    with torch.inference_mode():
        options = Options(**options)
        return mend_swaps(recognise_take(take, options), options.relabel, torch.device("cpu"))


def wrong_samples(result, true):
    """Count the points that are under another label than in the true take."""
    return (result.seen & (result.points != true.select(result.labels).points).any(axis=2)).sum()


def in_lab_names(take):
    return replace(take, labels=tuple(f"{name[1:].lower()}x_{name[0]}" for name in take.labels))


@pytest.mark.parametrize("gap", [0, 4])
@pytest.mark.parametrize("stretches", STRETCHES)
@pytest.mark.parametrize("swap", SWAPS)
def test_crossed_labels_are_mended(take, swap, stretches, gap):
    wrong = crossed(take, SWAPS[swap], STRETCHES[stretches], gap)
    result = mended(wrong)
    assert wrong_samples(wrong, take) > 0
    assert wrong_samples(result.take, take) == 0
    assert result.take.seen.sum() == wrong.seen.sum()
    assert not result.exchanged


@pytest.mark.parametrize(("pairs", "stretches"), [(LEGS, "most, from the first frame"), (ARMS, "several times")])
def test_crossed_labels_of_a_labs_own_are_mended(take, pairs, stretches):
    wrong = in_lab_names(crossed(take, pairs, STRETCHES[stretches], gap=4))
    assert wrong_samples(mended(wrong).take, in_lab_names(take)) == 0


def test_a_crossing_whose_gaps_were_filled_is_mended_up_to_the_filling(take):
    wrong = crossed(take, LEGS, [(50, 100)], gap=4)
    frames = np.arange(len(wrong.points))
    filled = wrong.points.copy()
    for marker, axis in product(range(len(take.labels)), range(3)):
        seen = wrong.seen[:, marker]
        filled[:, marker, axis] = np.interp(frames, frames[seen], wrong.points[seen, marker, axis])
    filled[~crossed(take, LEGS, [(50, 100)]).seen] = np.nan
    result = mended(replace(wrong, points=filled)).take
    assert [wrong_samples(result.between(*span), take.between(*span)) for span in ((1, 46), (51, 100))] == [0, 0]


def test_one_leg_under_the_hidden_ones_labels_gets_its_own_back(take):
    wrong = crossed(changed(take, slice(50, 90), [right for _, right in LEGS]), LEGS, [(60, 80)])
    assert wrong_samples(mended(wrong).take, take) == 0


def test_a_range_within_a_crossing_is_mended_as_the_whole_take_is(take):
    result = mended(crossed(take, LEGS, [(50, 100)]), frames=(60, 80))
    assert wrong_samples(result.take, take.between(60, 80)) == 0
    assert not result.exchanged


def test_a_solve_has_the_true_legs_and_names_the_frames(take):
    wrong = replace(crossed(take.between(1, 60), LEGS, [(20, 40)], gap=2), first_frame=101)
    solved = solve(wrong)
    assert any("left and right legs had each other's labels in frames 121 to 140" in each for each in solved.warnings)
    misses = np.linalg.norm(solved.model_take().select(take.labels).metres - take.metres[:60], axis=2)
    assert np.nanmean(misses[20:40]) < 0.004


def test_labels_that_are_exchanged_throughout_keep_their_points_beside_a_crossing(take):
    exchanged = crossed(take, [("LHEE", "LTOE")], [(0, 150)])
    labelling = label(crossed(exchanged, LEGS, [(50, 90)]))
    assert labelling.exchanged == (("LHEE", "LTOE"),)
    assert labelling.matches[0].sites["LHEE"].label == "LTOE"
    assert wrong_samples(labelling.take, exchanged) == 0
    assert wrong_samples(labelling.mended(), take) == 0


def test_kept_muted_and_pinned_labels_stay(take):
    wrong = crossed(take, sides("KNE"), [(50, 100)])
    assert wrong_samples(mended(wrong, relabel=False).take, wrong) == 0
    assert wrong_samples(mended(wrong, mute=("LKNE",)).take, wrong) == 0
    pinned = swapped(take, "LKNE", "RKNE", (51, 100))
    assert wrong_samples(mended(crossed(pinned, FEET, [(40, 70)])).take, pinned) == 0


def test_a_mirrored_take_stays_mirrored(take):
    mirrored = replace(take, points=take.points * np.float32([-1, 1, 1]))
    for true in (mirrored, in_lab_names(mirrored)):
        assert wrong_samples(mended(true).take, true) == 0
    assert wrong_samples(mended(crossed(mirrored, LEGS, [(50, 100)], gap=4)).take, mirrored) == 0


def test_a_marker_far_off_its_site_keeps_its_label(take):
    thigh, knee = (take.labels.index(name) for name in ("LTHI", "LKNE"))
    points = take.points.copy()
    points[:, knee] = (points[:, thigh] + points[:, knee]) / 2
    assert not mended(replace(take, points=points)).exchanged


def test_a_label_that_keeps_its_shape_outweighs_any_score_and_one_that_breaks_it_does_not(take):
    take = changed(take, slice(100, 120), ["LKNE"], 300)
    everything = np.ones(len(take.labels), bool)
    cloud, file_labels = link_take(take, everything, everything, relabel=True)
    markers = [Marker(np.zeros(1), column) for column in range(len(take.labels))]
    state = LabelState(cloud, file_labels, [MarkerSet("", None, None, [*markers, Marker(np.zeros(1))], None)])
    scores = np.full((cloud.tracklet_count, len(markers) + 1), -5.0)
    is_knee = file_labels.columns == take.labels.index("LKNE")
    scores[cloud.per_tracklet(is_knee), -1] = 20
    state.assign([scores], np.ones(cloud.tracklet_count))
    overruled_frames = np.nonzero(state.point_markers() != file_labels.columns)[0]
    assert overruled_frames.tolist() == [frame for frame in range(100, 120) if is_knee[frame].any()]


def test_twins_are_paired_by_their_names():
    labels = ["LKNE", "RKNE", "ArmL1", "ArmR1", "r.ASIS", "L.ASIS", "LeftToe", "RightToe", "A:LHEE", "B:RHEE", "CLAV"]
    assert sorted(named_pairs(labels).tolist()) == [[0, 1], [2, 3], [5, 4], [6, 7]]


def test_the_states_are_the_cheapest_of_all():
    rng = np.random.default_rng(0)
    every = np.array(list(product([False, True], repeat=7)))
    for costs, switching in rng.normal(0, 1, (20, 2, 7)):
        totals = every @ costs + np.diff(every) @ switching[1:]
        assert cheapest_states(costs, switching).tolist() == every[totals.argmin()].tolist()


@pytest.mark.parametrize(
    ("name", "exchanged"),
    [
        ("takes/pig_kick.c3d", ["LHEE LTOE"]),
        ("takes/vicon53_squat.c3d", ["LMT1 LMT5", "RMT1 RMT5"]),
        ("field/heavy_clinical_gait.c3d", []),
        ("field/heavy_static_joint_centres.trc", []),
    ],
)
def test_real_takes_have_just_their_known_exchanges(takes, name, exchanged):
    pairs = mended(read_recording(takes.parent / name)).exchanged
    assert sorted(" ".join(sorted(each.rpartition(":")[2] for each in pair)) for pair in pairs) == exchanged


def test_a_crossing_does_not_make_exchanged_toes_look_like_the_other_foots(takes):
    true = read_recording(takes / "vicon53_squat.c3d")
    true = replace(true, labels=tuple(name.rpartition(":")[2] for name in true.labels))
    result = mended(crossed(true, sides("HIP KNE KNI SHN ANK HEL MT1 MT5 TOE"), [(846, 1692)]))
    assert wrong_samples(result.take, mended(true).take) == 0


@pytest.mark.parametrize("name", ["cmu_05_03.c3d", "cmu_85_02.c3d", "unscored/cmu_85_12_breakdance.c3d"])
def test_limbs_that_truly_cross_stay_even_between_gaps(takes, name):
    true = read_recording(takes / name)
    is_hidden = np.arange(len(true.points)) % 60 < 30
    hidden = replace(true, points=np.where(is_hidden[:, None, None], np.nan, true.points))
    assert [wrong_samples(mended(each).take, true) for each in (true, hidden)] == [0, 0]


def test_a_swap_gains_the_same_from_its_own_measures_as_from_all(truth):
    points = truth.take.metres
    rigidity = Rigidity.learnt_from(points[::5], 5)
    swap = np.array([[truth.take.labels.index(name) for name in pair] for pair in FEET])
    gains = rigidity.gain(points, swap)
    assert gains.mean() < -0.1
    assert gains == pytest.approx(rigidity.gains(points, [swap])[0], abs=1e-5)


def test_sides_are_paired_in_other_languages():
    labels = ["Polso_sx", "Polso_dx", "RodillaIzquierda", "RodillaDerecha", "LftKnee", "RgtKnee"]
    assert sorted(named_pairs(labels).tolist()) == [[0, 1], [2, 3], [4, 5]]
