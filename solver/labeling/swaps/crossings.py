"""Signs that the left and right labels cross between two pairs, such as between the pelvis and the thighs.

A whole limb has the same lengths as its twin, so only this join to the trunk is wrong if their labels are exchanged.
Limbs also cross in truth, but each bone then keeps its length.
"""

import numpy as np

from ...arrays import Array
from ...geometry.filters import column_quantiles
from .rigidity import centres_and_sigmas
from .twins import RANGE_SHARES, Twins

TOLERANCE = 2.5  # standard deviations within which a join has its usual length
LEAST_SIGMA = 0.005  # metres
MOST_FRAMES = 0.75  # the share of them in which a join must be crossed, to be crossed throughout
LEAST_RANGE = 0.01  # metres that are added to the range of a length, since skin moves by as much
LEAST_SEEN_SHARE = 0.25  # of the frames; in a few, any length may happen to be steady
WIDEST_RIGID_RANGE = 0.04  # metres; a length that varies by more is not along one bone


def crossings_in_frames(twins: Twins, points: Array, sample: Array) -> Array:
    """Return (F, J) signs, from -1 to 1, that each join in (F, K, 3) metres is the other way round than it mostly is.

    The (B, K, 3) `sample` shows how it mostly is, and its lengths in the frames in which its sides do not cross.
    """
    is_uncrossed = twins.cosines(sample) > 0
    lengths = np.where(is_uncrossed[..., None], twins.distances(sample)[0], np.nan)
    centres, sigmas = centres_and_sigmas(lengths.reshape(len(sample), -1).T, LEAST_SIGMA)
    is_mostly_crossed = _crossings(twins, sample, centres, sigmas).sum(axis=0) > 0
    return np.where(is_mostly_crossed, -1, 1) * _crossings(twins, points, centres, sigmas)


def _crossings(twins: Twins, points: Array, centres: Array, sigmas: Array) -> Array:
    """Return the (F, J) signs that labels are crossed, given the (2 J,) usual lengths of the joins' two sides.

    sign = −c (1 − fit),  with  fit = 1 / (1 + (deviation / tolerance)⁴)

    c is the join's cosine. The deviation is of its lengths the way round that c speaks against: if they hold even
    so, the limbs cross in truth.
    """
    cosines = twins.cosines(points)
    doubted = np.where(cosines[..., None] < 0, *twins.distances(points)).reshape(len(points), -1)
    misfits = 1 - 1 / (1 + ((doubted - centres) / (TOLERANCE * sigmas)) ** 4)
    return np.nan_to_num(-cosines * misfits.reshape(len(points), -1, 2).mean(axis=2))


def crossings_throughout(twins: Twins, points: Array) -> tuple[Array, Array]:
    """Return two (J,) signs that each join is crossed in all of (B, K, 3) metres. Both are positive if so.

    The first is by nearness, from -1 to 1: minus the cosine that most frames stay below. Arms that stay folded have it
    too. The second is by rigidity: the log of how much steadier the lengths are from side to side than along each.
    It is zero if neither is rigid.
    """
    cosines = twins.cosines(points)
    is_seen = np.isfinite(cosines)
    straight, crossed = (_ranges(np.where(is_seen[..., None], each, np.nan)) for each in twins.distances(points))
    steadiness = np.log((straight + LEAST_RANGE) / (crossed + LEAST_RANGE))
    is_rigid = (np.minimum(straight, crossed) < WIDEST_RIGID_RANGE) & (is_seen.mean(axis=0) > LEAST_SEEN_SHARE)
    return -column_quantiles(cosines, MOST_FRAMES), np.where(is_rigid, steadiness, 0)


def _ranges(lengths: Array) -> Array:
    """Return the (J,) mean range of (B, J, 2) lengths."""
    low, high = (column_quantiles(lengths.reshape(len(lengths), -1), share) for share in RANGE_SHARES)
    return (high - low).reshape(-1, 2).mean(axis=1)
