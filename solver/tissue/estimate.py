"""One estimate of the tissue: the dynamics are its prior mean, and markers correct them where they see the flesh."""

import numpy as np

from ..arrays import Array
from ..geometry.filters import blur_radius, blurred
from ..runtime.threads import by_blocks
from .modes import load_tissue

NOISE = 0.0025  # metres of a marker's miss that are not tissue
# A marker has less and less say beyond this many times its usual miss, kept within these metres.
OUTLIER_FACTOR, OUTLIER_RANGE = 5.0, (0.016, 0.035)
EASING = 0.008  # seconds over which misses are averaged, which keeps jitter out of the flesh
MEMORY = 0.1  # seconds over which a hidden marker's last word fades
ROUNDS = 3
MEASURED_SHARE = 0.35  # of a region's uncertainty that markers must remove for it to count as measured


class TissueEstimator:
    def __init__(self, directions: Array, softness: Array) -> None:
        """`directions` is (T, N, 3): the modes under each marker."""
        self._model, self._softness = load_tissue(), softness
        spreads = self._model.spreads(softness)
        self._basis = directions.swapaxes(1, 2).reshape(len(directions), -1)  # (T, 3N): all x, all y, and then all z
        self._precision = np.diag(spreads**-2.0)
        self._gain = (self._basis.T / NOISE**2 @ self._covariance(1)).astype(np.float32)

    def estimate(self, swings: Array, misses: Array, rate: float) -> Array:
        """(F, T) from the dynamics' (F, T) coefficients and the (F, N, 3) misses of markers on a body without tissue.

        Misses are in the body's rest axes, and NaN where unseen.
        """
        expected = by_blocks(lambda rows: self._model.limited(swings[rows], self._softness), len(swings))
        expected -= expected.mean(axis=0)  # calibration has already put the usual sag into the shape

        def surprises_in(rows: slice) -> Array:
            """Return the (F, 3, N) misses that the dynamics do not explain. Markers come last, for long inner loops."""
            explained = (expected[rows] @ self._basis).reshape(-1, 3, misses.shape[1])
            return np.subtract(misses[rows].swapaxes(1, 2), explained, out=explained)

        sample = _sizes(surprises_in(slice(None, None, 1 + len(misses) // 500)))
        usual = np.ma.median(np.ma.masked_invalid(sample), axis=0).filled(0)
        limits = (OUTLIER_FACTOR * usual).clip(*OUTLIER_RANGE).astype(np.float32)

        def estimate_in(rows: slice) -> Array:
            corrections = self._corrections(surprises_in(rows), limits, rate)
            return self._model.limited(expected[rows] + corrections, self._softness)

        return by_blocks(estimate_in, len(misses), margin=blur_radius(MEMORY * rate) + blur_radius(EASING * rate))

    def _corrections(self, surprises: Array, limits: Array, rate: float) -> Array:
        """Return the (F, T) coefficients that explain (F, 3, N) surprises. Those over a marker's limit count little."""
        sizes = _sizes(surprises)
        seen = np.isfinite(sizes)
        squares = np.square((sizes / limits).clip(max=100))
        trust = np.where(seen, 1 / (1 + squares * squares * squares), 0)
        weighted = np.where(seen, surprises * trust, 0)
        # Where a marker has no say, what it said nearby fades into what the other markers imply.
        remembered, presence = (blurred(values, MEMORY * rate) for values in (weighted, trust))
        absence = (1 - trust) / (presence + 0.1)
        told = blurred(weighted + absence * remembered, EASING * rate)
        silent = blurred(absence * 0.1, EASING * rate)
        corrections = told.reshape(len(told), -1) @ self._gain
        for _ in range(ROUNDS):
            implied = (corrections @ self._basis).reshape(told.shape)
            corrections = (told + silent * implied).reshape(len(told), -1) @ self._gain
        return corrections

    def measured(self, seen_shares: Array) -> dict[str, bool]:
        """Whether markers, each seen for its (N,) share of the take, rule in each region."""
        removed = 1 - (self._covariance(np.tile(seen_shares, 3)) @ self._precision).diagonal()
        by_region = removed[: 3 * len(self._model.regions)].reshape(-1, 3).mean(axis=1)
        return dict(zip(self._model.regions, (by_region > MEASURED_SHARE).tolist()))

    def _covariance(self, weights: Array | float) -> Array:
        return np.linalg.inv(self._precision + self._basis * weights @ self._basis.T / NOISE**2)


def _sizes(vectors: Array) -> Array:
    """Return the (F, 1, N) lengths of (F, 3, N) vectors."""
    return np.sqrt(np.square(vectors).sum(axis=1, keepdims=True))
