"""The shape that each marker keeps with its neighbours, against which a label can be checked in any frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ...arrays import Array
from ...geometry.filters import column_quantiles
from ...geometry.vectors import length

NEIGHBOURS = 6  # of each marker: those to which its distance is steadiest
TETRAHEDRON_NEIGHBOURS = 5  # the steadiest of them, of which any three make a tetrahedron with it
NEARNESS_WEIGHT = 0.03  # of a distance, beside its standard deviation; in a still take, the nearest are the neighbours
LONGEST_LINK = 0.6  # metres; no bone is longer
LOOSEST_LINK = 0.06  # metres of standard deviation, above which two markers say nothing of each other
LEAST_SIGMA = 0.004  # metres by which skin moves, even if the frames that were learnt from do not show it
LEAST_VOLUME = 0.75  # in tolerances; a tetrahedron that is flatter would fit its own mirror image
FEWEST_FRAMES = 5  # in which a measure must be seen
SIGMAS_PER_DEVIATION = 1.48  # a Gaussian's standard deviation, over its median absolute deviation
PRIOR_MISFITS = 2  # counted against every marker, so that one which fits a single neighbour has little support
BATCH_FRAMES = 128  # so that the corners of the tetrahedra stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Rigidity:
    """The usual values of some measures of K markers: the lengths of E links, then the volumes of T tetrahedra.

    A volume has a sign, which is the handedness of four markers. It tells a left limb from a right one, which has
    the same lengths. A measure fits by 1 / (1 + ((value − centre) / tolerance)⁴).
    """

    links: Array  # (E, 2) markers
    tetrahedra: Array  # (T, 4) markers
    centres: Array  # (E + T,) metres, then cubic metres
    tolerances: Array  # (E + T,) likewise
    marker_count: int

    @staticmethod
    def learnt_from(points: Array, tolerance: float) -> "Rigidity":
        """Return what holds in most frames of (F, K, 3) metres. `tolerance` is in standard deviations."""
        marker_count = points.shape[1]
        coordinates = _coordinates(points)
        pairs = np.transpose(np.triu_indices(marker_count, 1))
        distances, sigmas = centres_and_sigmas(_lengths(coordinates, pairs), LEAST_SIGMA)
        is_link = (distances < LONGEST_LINK) & (sigmas < LOOSEST_LINK)
        looseness = np.full((marker_count, marker_count), np.inf)
        looseness[*pairs[is_link].T] = (sigmas + NEARNESS_WEIGHT * distances)[is_link]
        links, tetrahedra = _neighbourhoods(np.minimum(looseness, looseness.T))

        lengths, length_sigmas = centres_and_sigmas(_lengths(coordinates, links), LEAST_SIGMA)
        least_sigmas = LEAST_SIGMA * _volume_slopes(points, tetrahedra)
        volumes, volume_sigmas = centres_and_sigmas(_volumes(coordinates, tetrahedra), least_sigmas)
        is_handed = np.abs(volumes) > LEAST_VOLUME * tolerance * volume_sigmas
        centres = np.r_[lengths, volumes[is_handed]].astype(np.float32)
        tolerances = tolerance * np.r_[length_sigmas, volume_sigmas[is_handed]].astype(np.float32)
        return Rigidity(links, tetrahedra[is_handed], centres, tolerances, marker_count)

    def renumbered(self, markers: Array, marker_count: int) -> "Rigidity":
        """Return it for a take of more markers, among which its own have these (K,) numbers."""
        return replace(self, links=markers[self.links], tetrahedra=markers[self.tetrahedra], marker_count=marker_count)

    def scaled_to(self, points: Array) -> "Rigidity":
        """Return it for a performer of the size that (F, K, 3) metres show."""
        ratios = _lengths(_coordinates(points), self.links).T / self.centres[: len(self.links)]
        scale = np.nanmedian(ratios) if np.isfinite(ratios).any() else 1
        factors = np.repeat([scale, scale**3], [len(self.links), len(self.tetrahedra)]).astype(np.float32)
        return replace(self, centres=factors * self.centres, tolerances=factors * self.tolerances)

    def support(self, points: Array) -> tuple[Array, Array]:
        """Return the (F, K) shares of each marker's measures that fit (F, K, 3) metres, and that do not.

        Both are zero for a marker that is unseen, or whose neighbours all are.
        """
        batches = np.split(points, range(BATCH_FRAMES, len(points), BATCH_FRAMES))
        fit_counts, seen_counts = np.concatenate([self._counts(batch) for batch in batches], axis=1)
        totals = seen_counts + PRIOR_MISFITS
        return fit_counts / totals, (seen_counts - fit_counts) / totals

    def gains(self, points: Array, swaps: list[Array]) -> Array:
        """Return the (S, F) support that a pair gains by each swap, on average and from -2 to 2.

        `points` is (F, K, 3) metres, or (S, F, K, 3) if each swap has frames of its own.
        """
        orders = np.tile(np.arange(self.marker_count), (len(swaps), 1))
        weights = np.zeros(orders.shape, np.float32)
        for order, weight, swap in zip(orders, weights, swaps):
            order[swap] = swap[:, ::-1]
            weight[swap] = 1 / len(swap)
        points = points.reshape(-1, *points.shape[-3:])
        swapped = np.take_along_axis(points, orders[:, None, :, None], axis=2)
        before, after = (self.support(np.concatenate(each))[0].reshape(each.shape[:3]) for each in (points, swapped))
        return np.einsum("sfk,sk->sf", after - before, weights)

    def gain(self, points: Array, swap: Array) -> Array:
        """Return the (F,) `gains` of one swap. Only the measures that have its markers are taken, to save time."""
        has_link, has_tetrahedron = (np.isin(each, swap).any(axis=1) for each in (self.links, self.tetrahedra))
        is_taken = np.r_[has_link, has_tetrahedron]
        groups = (self.links[has_link], self.tetrahedra[has_tetrahedron], swap)
        markers = np.unique(np.concatenate(groups, axis=None))
        links, tetrahedra, own_swap = (np.searchsorted(markers, group) for group in groups)
        around = Rigidity(links, tetrahedra, self.centres[is_taken], self.tolerances[is_taken], len(markers))
        return around.gains(points.take(markers, axis=1), [own_swap])[0]

    def _counts(self, points: Array) -> Array:
        """Return the (2, F, K) numbers of each marker's measures that fit, and that are seen."""
        coordinates = _coordinates(points)
        measures = np.concatenate([_lengths(coordinates, self.links), _volumes(coordinates, self.tetrahedra)]).T
        squares = np.square((measures - self.centres) / self.tolerances)
        fits = np.fmax(1 / (1 + np.square(squares)), 0)  # fmax makes zero of NaN
        return np.array([fits @ self._members, np.isfinite(measures).astype(np.float32) @ self._members])

    @cached_property
    def _members(self) -> Array:
        """(E + T, K) ones where a marker is in a measure."""
        one_hot = np.eye(self.marker_count, dtype=np.float32)
        return np.concatenate([one_hot[self.links].sum(axis=1), one_hot[self.tetrahedra].sum(axis=1)])


def _neighbourhoods(looseness: Array) -> tuple[Array, Array]:
    """Return the (E, 2) links and (T, 4) tetrahedra of each marker with those of least (K, K) looseness."""
    links = set()
    tetrahedra = set()
    for marker, row in enumerate(looseness):
        neighbours = [other for other in np.argsort(row)[:NEIGHBOURS].tolist() if row[other] < np.inf]
        links |= {tuple(sorted((marker, other))) for other in neighbours}
        bases = combinations(neighbours[:TETRAHEDRON_NEIGHBOURS], 3)
        tetrahedra |= {tuple(sorted((marker, *base))) for base in bases}
    return np.array(sorted(links), int).reshape(-1, 2), np.array(sorted(tetrahedra), int).reshape(-1, 4)


def _coordinates(points: Array) -> Array:
    """Return (F, K, 3) points as (3, K, F), on which the measures are several times as fast."""
    return np.ascontiguousarray(points.T, np.float32)


def _lengths(coordinates: Array, links: Array) -> Array:
    """Return the (E, F) metres."""
    x, y, z = coordinates.take(links[:, 0], axis=1) - coordinates.take(links[:, 1], axis=1)
    return np.sqrt(x * x + y * y + z * z)


def _volumes(coordinates: Array, tetrahedra: Array) -> Array:
    """Return the (T, F) triple products a · (b × c) of the edges from each first corner: six times its volume."""
    apex, *base = (coordinates.take(corners, axis=1) for corners in tetrahedra.T)
    (ax, ay, az), (bx, by, bz), (cx, cy, cz) = (corner - apex for corner in base)
    return ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)


def _volume_slopes(points: Array, tetrahedra: Array) -> Array:
    """Return the (T,) most by which a triple product changes as a corner moves: twice the area of the largest face.

    Each is from the frame that shows most of its corners.
    """
    frames = np.isfinite(points[..., 0])[:, tetrahedra].sum(axis=2).argmax(axis=0)
    faces = points[frames[:, None, None], tetrahedra[:, list(combinations(range(4), 3))]]
    return length(np.cross(faces[:, :, 1] - faces[:, :, 0], faces[:, :, 2] - faces[:, :, 0])).max(axis=1)


def centres_and_sigmas(values: Array, least_sigmas: Array | float) -> tuple[Array, Array]:
    """Return the (N,) medians of (N, F) values and their robust standard deviations; NaN where too few are known."""
    centres = column_quantiles(values.T, 0.5)
    sigmas = np.hypot(SIGMAS_PER_DEVIATION * column_quantiles(np.abs(values.T - centres), 0.5), least_sigmas)
    is_known = np.isfinite(values).sum(axis=1) >= FEWEST_FRAMES
    return np.where(is_known, centres, np.nan), np.where(is_known, sigmas, np.nan)
