"""Refine the labels with a fitted body, which predicts every marker in every frame and not only in the key frames."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import length
from ..options import Options
from ..runtime.progress_shares import Advance, in_rounds, in_shares, share_of
from ..runtime.threads import by_blocks
from .fitted_body import BodyScores, FittedBody, options_for_each
from .label_state import LabelState
from .voting import add_markers_by_votes

MOST_ROUNDS = 5  # each tracks the whole take, which is most of the labelling's time
ROUNDS_WITH_DISCOVERY = 2  # only the first look for further markers, so that later ones can test those
FIRST_ROUND_SHARE = 0.6  # of the progress; most takes need one round or two
TRACKING_SHARE = 0.8  # of a round's progress
# Each is a share of all points, whose marker a round changed.
CONVERGED_SHARE = 0.005  # below this the round is the last, as the next would change hardly any
RETRACKING_SHARE = 0.01  # above this the next round does not start from the poses of this one
RECALIBRATION_SHARE = 0.04  # above this the bodies are calibrated again, once

NETWORK_WEIGHT = 0.7  # of the network's score, beside the body's
# The network's log odds for a usual marker. It gives a ghost near a hidden marker as much, so they are no evidence.
USUAL_NETWORK_SCORE = 5.0
UNSHOWN_NETWORK_SCORE = -1  # log odds, relative to those, for a tracklet that the network has not seen

OFF_MARKER = 0.045  # metres from where its marker should be, beyond which a point may be another marker
ON_MARKER = 0.025  # metres from where another marker should be, within which it is that one
SWITCH_SECONDS = 0.1  # for which both must hold before a tracklet is cut
FEWEST_SWITCH_FRAMES = 2  # at any rate, so that one noisy frame cuts nothing
SWAP_RATIO = 4  # how many times nearer to another marker's path than to its own a point must jump, to suggest a swap

# A point's margin is capped by its residual. The cap falls linearly, and passes DOUBTFUL_MARGIN at DOUBTFUL_RESIDUAL.
DOUBTFUL_RESIDUAL = 1.5 * OFF_MARKER  # metres
DOUBTFUL_MARGIN = 2  # log odds that give a confidence just above the one that is reported as doubtful
PERFECT_FIT_BONUS = 8  # log odds by which the cap is higher at a residual of zero


def needs_refinement(state: LabelState) -> bool:
    """Return whether anything is left for a body to settle, which is not so in a cleanly labelled take."""
    if not state.marker_sets:
        return False
    lacks_sites = any(marker.site is None for marker in state.all_markers())
    return lacks_sites or _differs_from_file(state) or _has_sudden_swap(state)


def refine_with_bodies(
    state: LabelState,
    options: Options,
    device: torch.device,
    update_names: Callable[[], None],
    advance: Advance,
) -> list[FittedBody]:
    """Alternate between fitting a body to each performer's labels and assigning the tracklets by those bodies.

    This is like iterative closest points, with an articulated body and whole tracklets. Markers that do not move with
    their body are dropped, and so is a marker set that no body fits. `update_names` is called after each round,
    except one in which a marker set stops being a performer: that ends the refinement. Return the bodies of
    the marker sets that are left.
    """
    options = options_for_each(options, len(state.marker_sets))

    def calibrate_bodies() -> list[FittedBody]:
        return [FittedBody(marker_set, state.cloud, options, device) for marker_set in state.marker_sets]

    bodies = calibrate_bodies()
    was_recalibrated = False
    changed_share = 1.0
    for round_number, advance_round in in_rounds(MOST_ROUNDS, FIRST_ROUND_SHARE, advance):
        for body, advance_body in in_shares(bodies, share_of(advance_round, 0, TRACKING_SHARE)):
            body.track(state.cloud, changed_share > RETRACKING_SHARE, advance_body)
        advance_round(TRACKING_SHARE)
        outliers = [body.outlier_markers() for body in bodies]
        changed_share = _reassign(
            state, bodies, outliers, share_of(advance_round, TRACKING_SHARE, 1), may_cut=round_number > 0
        )
        advance_round(1)
        any_dropped = _update_markers(bodies, outliers)
        if not all(marker_set.is_performer() for marker_set in state.marker_sets):
            break
        any_added = False
        if round_number < ROUNDS_WITH_DISCOVERY:
            any_added = add_markers_by_votes(state)
        update_names()

        has_converged = changed_share < CONVERGED_SHARE and not any_added and not any_dropped
        if has_converged or round_number == MOST_ROUNDS - 1:
            break
        if changed_share > RECALIBRATION_SHARE and not was_recalibrated:
            bodies = calibrate_bodies()
            was_recalibrated = True
    bodies = [body for body in bodies if body.marker_set.is_performer() and body.fits()]
    state.marker_sets = [body.marker_set for body in bodies]
    return bodies


def _differs_from_file(state: LabelState) -> bool:
    """Return whether any point has a marker that its label in the file does not give it."""
    marker_columns = np.array([*(marker.column for marker in state.all_markers()), -1])
    point_markers = state.point_markers()
    label_columns = state.file_labels.columns
    agrees = (label_columns >= 0) & (marker_columns[point_markers] == label_columns)
    return bool(((point_markers >= 0) & ~agrees).any())


def _has_sudden_swap(state: LabelState) -> bool:
    """Return whether any marker jumps to where another one was heading, which the key frames may have missed."""

    def swaps_in(rows: slice) -> Array:
        points = state.cloud.points[rows].copy()
        points[state.file_labels.pinned[rows]] = np.nan
        return _sudden_swaps(np.concatenate([each.per_marker(points, rows=rows) for each in state.marker_sets], axis=1))

    return bool(by_blocks(swaps_in, len(state.cloud.points), margin=2).any())


def _sudden_swaps(trajectories: Array) -> Array:
    """Return the (F,) mask of the frames in which any of (F, K, 3) trajectories jumps onto another's course."""
    expected = 2 * trajectories[1:-1] - trajectories[:-2]
    actual = trajectories[2:]
    jumps = length(actual - expected)
    is_jump = jumps > OFF_MARKER
    is_swap = np.zeros(len(trajectories), bool)
    for frame in np.flatnonzero(is_jump.any(axis=1)):
        distances_to_others = length(actual[frame, is_jump[frame], None] - expected[frame])
        is_swap[frame + 2] = (distances_to_others < jumps[frame, is_jump[frame], None] / SWAP_RATIO).any()
    return is_swap


def _reassign(
    state: LabelState, bodies: Sequence[FittedBody], outliers: Sequence[Array], advance: Advance, may_cut: bool
) -> float:
    """Assign the tracklets by the bodies and the network together. Return the share of the points that changed.

    `outliers` has a (K,) mask for each body, of the markers that are to get no points.
    """
    markers_before = state.point_markers()
    body_scores = [body.scores(state.cloud, own) for body, own in in_shares(bodies, share_of(advance, 0, 0.4))]
    if may_cut and _cut_at_switches(state, bodies, body_scores):
        body_scores = [body.scores(state.cloud, own) for body, own in in_shares(bodies, share_of(advance, 0.4, 0.7))]

    scores = []
    for body, by_body, is_outlier in zip(bodies, body_scores, outliers):
        by_network, look_counts = body.marker_set.network_scores(state.cloud, exclusive=False)
        by_network = np.where(look_counts[:, None] > 0, by_network - USUAL_NETWORK_SCORE, UNSHOWN_NETWORK_SCORE)
        scores.append(np.where(is_outlier, -np.inf, by_body.tracklet_scores + NETWORK_WEIGHT * by_network))
    state.assign(scores, np.sqrt(state.cloud.lengths))

    for body in bodies:
        residuals = body.point_residuals(state.cloud)
        margin_caps = PERFECT_FIT_BONUS * (1 - residuals / DOUBTFUL_RESIDUAL) + DOUBTFUL_MARGIN
        state.margins = np.fmin(state.margins, margin_caps)  # it passes over the NaN of other performers' points
    return (state.point_markers() != markers_before).sum() / state.cloud.lengths.sum()


def _update_markers(bodies: Sequence[FittedBody], outliers: Sequence[Array]) -> bool:
    """Update the distributions, and drop the outliers and the superfluous markers. Return whether there were any."""
    any_dropped = False
    for body, is_outlier in zip(bodies, outliers):
        body.marker_set.update_distributions()
        is_dropped = is_outlier | body.marker_set.superfluous(body.rest_positions())
        body.marker_set.drop(is_dropped)
        any_dropped |= bool(is_dropped.any())
    return any_dropped


def _cut_at_switches(state: LabelState, bodies: Sequence[FittedBody], body_scores: Sequence[BodyScores]) -> bool:
    """Cut the tracklets that pass from one marker to another without a jump. Return whether any was cut."""
    cloud = state.cloud
    tracklets = cloud.in_tracklet_order(cloud.tracklets)
    is_pinned = cloud.in_tracklet_order(state.file_labels.pinned)
    fewest_frames = max(FEWEST_SWITCH_FRAMES, round(SWITCH_SECONDS * cloud.rate))
    cuts: list[int] = []
    for body, scores in zip(bodies, body_scores):
        own_distances = cloud.in_tracklet_order(body.point_residuals(cloud))
        nearest_distances = cloud.in_tracklet_order(scores.nearest_distances)
        is_nearer_another = (own_distances > nearest_distances + 1e-4) & ~is_pinned
        is_on_another = is_nearer_another & (own_distances > OFF_MARKER) & (nearest_distances < ON_MARKER)

        # A run is a stretch of one tracklet that is nearer to another marker throughout, or nowhere.
        begins_run = np.diff(tracklets, prepend=-1) != 0
        begins_run[1:] |= is_nearer_another[1:] != is_nearer_another[:-1]
        run_starts = np.flatnonzero(begins_run)
        run_ends = np.append(run_starts[1:], len(tracklets))
        is_switch = np.add.reduceat(is_on_another.astype(int), run_starts) >= fewest_frames
        cuts.extend(run_starts[is_switch])
        cuts.extend(run_ends[is_switch & (run_ends < len(tracklets))])
    state.cloud = cloud.cut(np.array(cuts, int))
    return state.cloud.tracklet_count > cloud.tracklet_count
