import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fleshout.solver.labeling.clutter import MOST_SHOWN, thin_out
from fleshout.solver.labeling.file_labels import FileLabels
from fleshout.solver.labeling.linking import link_tracklets
from fleshout.solver.labeling.neighbours import MOST_COMPARED, NOWHERE, nearest_in_frames
from fleshout.solver.labeling.prop_detection import rigid_groups

FRAMES = 40
RATE = 40
MARKERS = 12


def thinned(ghosts, rate=RATE):
    """A column of markers that sways on two planted ones, among (FRAMES, N, 3) ghosts."""
    heights = np.linspace(0, 1.65, MARKERS)
    sway = 0.05 * np.sin(np.linspace(0, 6, FRAMES))[:, None] * (heights > 0.2)
    markers = np.stack(np.broadcast_arrays(sway, 0, heights), axis=2)
    points = np.concatenate([markers, ghosts], axis=1).astype(np.float32)
    cloud = link_tracklets(points, rate, np.zeros(points.shape[:2], int))
    return thin_out(cloud, FileLabels(np.full(cloud.seen.shape, -1), np.zeros(cloud.seen.shape, bool)))


def scattered(count, places=1, reach=3):
    rng = np.random.default_rng(0)
    middles = rng.uniform((-reach, -reach, 0), (reach, reach, 2), (places, count, 3))
    return middles + rng.normal(0, 0.001, (FRAMES, count, 3))


def with_peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [1, 30, MOST_COMPARED + 30])
def test_the_nearest_neighbours_are_the_same_by_either_search(count):
    points, others = np.random.default_rng(0).normal(size=(2, 2, count + 1, 3))
    others[:, 0] = np.nan
    indices, squares = nearest_in_frames(points, others, 2)
    true_squares = np.nan_to_num(cdist(points[1], others[1], "sqeuclidean"), nan=NOWHERE)
    assert (indices[0, 1] == true_squares.argmin(axis=1)).all()
    np.testing.assert_allclose(squares[:, 1].T, np.sort(true_squares)[:, :2])


@pytest.mark.parametrize("places", [1, FRAMES], ids=["still", "flickering"])
def test_500_ghosts_are_thinned_out_in_little_memory_and_planted_markers_stay(places):
    (cloud, _, shown, warnings), peak = with_peak_bytes(lambda: thinned(scattered(500, places)))
    assert peak < FRAMES * 500**2  # less than a byte for each pair of points in each frame
    assert (shown & (cloud.columns < MARKERS)).sum() == FRAMES * MARKERS
    assert cloud.seen.sum(axis=1).mean() < 40
    assert not warnings


def test_a_few_ghosts_are_left_to_the_network():
    assert thinned(scattered(25, FRAMES)).shown.all()


def test_a_very_short_take_tells_nothing_of_what_is_clutter():
    assert thinned(scattered(150), rate=4 * RATE).shown.sum() == FRAMES * (150 + MARKERS)


def test_points_as_dense_as_a_faces_are_no_clutter_however_briefly_they_are_followed():
    face = np.random.default_rng(0).uniform((0, 0.1, 1.5), (0.15, 0.2, 1.7), (FRAMES, 100, 3))
    assert thinned(face).shown.sum() == FRAMES * (100 + MARKERS)


def test_reflections_that_swamp_a_performer_all_go_with_a_warning():
    cloud, _, _, (warning,) = thinned(scattered(150, reach=0.5))
    assert (cloud.columns < MARKERS).all()
    assert "reflections" in warning


def test_the_network_is_shown_a_bounded_number_of_points_and_those_that_move_most():
    drift = np.linspace(0, 0.04, FRAMES)[:, None, None]
    cloud, _, shown, _ = thinned(scattered(MOST_SHOWN + 50) + drift)
    assert shown.sum(axis=1).max() == MOST_SHOWN
    assert np.isin(np.arange(2, MARKERS), cloud.columns[0, shown[0]]).all()


def test_a_prop_is_found_among_500_ghosts_in_little_memory():
    prop = np.linspace(0, 9, FRAMES)[:, None, None] + 0.1 * np.eye(3)
    ghosts = scattered(500, FRAMES, reach=1)
    groups, peak = with_peak_bytes(lambda: rigid_groups(np.concatenate([ghosts, prop], axis=1)))
    assert groups == [[500, 501, 502]]
    assert peak < FRAMES * 500**2
