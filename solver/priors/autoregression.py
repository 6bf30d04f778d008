"""Interpolate gaps by a model of the take's own motion, and say how well that will do.

This is autoregressive interpolation, as it is used to mend sound (Janssen, Veldhuis and Vries 1986). Each sample is
taken to follow from those before it, Σₖ aₖ x(t − k) = e(t) with a₀ = 1, and the hidden ones minimise Σ e². For smooth
motion the result is nearly a spline, and a rhythm such as pedalling or swimming carries on through the gap.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.linalg import toeplitz
from scipy.sparse.linalg import splu

from ..arrays import Array
from ..geometry.filters import runs, smoothed

ORDERS = (10, 4, 2)  # samples that one is predicted from; the highest for which the take has enough examples
SPARE_EXAMPLES = 2  # known stretches of that length, beyond one for each weight
ROUNDS = 2  # of fitting and filling; the second also learns from stretches that reach into a gap
NOISE = 5e-4  # leg lengths of white noise that the fit assumes, which keeps it well posed on still or exact motion
LONGEST_GAP = 80  # samples; nothing is known of the middle of a longer one

# The variance of e at a gap is a weighted geometric mean of the one around the gap and the whole take's.
LOCAL_SIGMA = 15  # samples, of the Gaussian window around it
LOCAL_SHARE = 0.7  # the weight of that window
LEAST_COVERAGE = 0.01  # of the window; where less of it is known, the whole take's variance takes over
MEAN_OVER_RMS = 0.92  # of the length of an isotropic Gaussian error


class Interpolation(NamedTuple):
    points: Array  # (T, N, 3)
    expected_errors: Array  # (T, N) the expected distance from the truth, which is infinite where nothing is known


def interpolate(points: Array, known: Array, travels: bool) -> Interpolation:
    """Fill (T, N, 3) points in the samples that are not (T,) `known`. They all share one model.

    Points that `travel` have no mean to return to, so their velocities are modelled.
    """
    for order in ORDERS:
        span = order + 1
        is_example = sliding_window_view(np.pad(known, (order, 0)), span).all(axis=1)  # by its last sample
        if is_example.sum() >= order + SPARE_EXAMPLES:
            break
    else:
        return Interpolation(points, np.full(points.shape[:2], np.inf))

    means = points[known].mean(axis=0, dtype=float)
    tracks = (points - means).reshape(len(points), -1)
    used = is_example[order:]
    for _ in range(ROUNDS):
        stretches = sliding_window_view(tracks, span, axis=0)[used].reshape(-1, span)
        weights = _prediction_filter(stretches, travels)
        tracks = _filled(tracks, known, weights)
        used = np.ones_like(used)

    residuals = np.pad(sliding_window_view(tracks, span, axis=0) @ weights[::-1], ((order, 0), (0, 0)))
    variances = _residual_variances(residuals.reshape(points.shape), is_example)
    variances *= _amplifications(known, weights)[:, None]
    return Interpolation(tracks.reshape(points.shape) + means, MEAN_OVER_RMS * np.sqrt(variances))


def _prediction_filter(stretches: Array, travels: bool) -> Array:
    """Return the (order + 1,) weights a that best predict (S, order + 1) stretches, forwards and backwards alike."""
    if travels:
        stretches = np.diff(stretches, axis=1)
    covariance = stretches.T @ stretches / len(stretches)
    covariance = (covariance + covariance[::-1, ::-1]) / 2 + NOISE**2 * np.eye(len(covariance))
    weights = np.r_[1, -np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])]
    return np.convolve(weights, [1, -1]) if travels else weights


def _filled(tracks: Array, known: Array, weights: Array) -> Array:
    """Return the (T, C) tracks with the hidden samples that give the least residuals, forwards and backwards."""
    shape = (len(tracks) - len(weights) + 1, len(tracks))
    directions = [sparse.diags(list(each), range(len(weights)), shape) for each in (weights[::-1], weights)]
    to_residuals = sparse.vstack(directions).tocsc()
    of_hidden = to_residuals[:, ~known]
    from_known = to_residuals[:, known] @ tracks[known]
    filled = tracks.copy()
    filled[~known] = splu((of_hidden.T @ of_hidden).tocsc()).solve(-of_hidden.T @ from_known)
    return filled


def _residual_variances(residuals: Array, is_example: Array) -> Array:
    """Return the (T, N) mean squared length of the (T, N, 3) residuals around each sample. Only (T,) examples count."""
    squares = (residuals**2).sum(axis=2) * is_example[:, None]
    overall = squares.sum(axis=0) / is_example.sum()
    coverage = smoothed(is_example[:, None].astype(float), LOCAL_SIGMA)
    local = (smoothed(squares, LOCAL_SIGMA) + LEAST_COVERAGE * overall) / (coverage + LEAST_COVERAGE)
    return local**LOCAL_SHARE * overall ** (1 - LOCAL_SHARE) + NOISE**2


def _amplifications(known: Array, weights: Array) -> Array:
    """Return each sample's (T,) variance over that of a residual. Within a gap that is the diagonal of (AᵀA)⁻¹."""
    autocorrelation = np.pad(np.correlate(weights, weights, "full")[len(weights) - 1 :], (0, LONGEST_GAP))

    @cache
    def in_gap(length: int) -> Array:
        return np.linalg.inv(toeplitz(autocorrelation[:length])).diagonal()

    amplifications = np.where(known, 1.0, np.inf)
    for first, last in runs(~known):
        if first > 0 and last < len(known) - 1 and last - first < LONGEST_GAP:
            amplifications[first : last + 1] = in_gap(last - first + 1)
    return amplifications
