"""The shapes that markers on a layout's sites make with their neighbours, on any person in any pose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...arrays import Array
from ...body.model import load_body
from ...body.pose_mixture import load_pose_prior
from ...capture.layout import Site
from .rigidity import Rigidity

EXAMPLES = 81  # people, each in one pose
PLACEMENT_SCALE = 0.6  # of a site's standard deviation, which is for two axes along the skin and is here given to three
TOLERANCE = 2.5  # standard deviations; the examples vary far more than one performer does


class SiteGeometry:
    """Judges the K labels of a take by their sites. Those without a site neither gain nor misfit."""

    def __init__(self, performers: Sequence[Mapping[int, Site]], points: Array) -> None:
        """Each performer has the sites of some markers, and takes their size from (B, K, 3) metres."""
        self._rigidities = [
            site_rigidity(tuple(sites.values())).renumbered(np.array(list(sites)), points.shape[1]).scaled_to(points)
            for sites in performers
            if sites
        ]

    def misfits(self, points: Array) -> Array:
        """Return the (1, K) mean share of each marker's measures that do not fit (B, K, 3) metres."""
        shares = sum((rigidity.support(points)[1] for rigidity in self._rigidities), np.zeros(points.shape[:2]))
        return shares.sum(axis=0, keepdims=True) / np.count_nonzero(shares, axis=0).clip(1)

    def gains(self, points: Array, swaps: list[Array]) -> Array:
        """Return the (S,) mean support that a pair gains by each swap, over the frames that show any of it."""
        gains = sum((each.gains(points, swaps) for each in self._rigidities), np.zeros((len(swaps), len(points))))
        return gains.sum(axis=1) / np.count_nonzero(gains, axis=1).clip(1)


def moving_gain(sites: Sequence[Site], marker: int, place: tuple[float, ...], points: Array) -> float:
    """Return the mean support that one of (B, K, 3) markers on these sites gains if its own is moved to a place."""
    moved = [replace(site, position=place) if number == marker else site for number, site in enumerate(sites)]
    before, after = (site_rigidity(tuple(each)).scaled_to(points).support(points)[0] for each in (sites, moved))
    gains = (after - before)[:, marker]
    return float(gains.sum() / max(np.count_nonzero(gains), 1))


@lru_cache(maxsize=16)
def site_rigidity(sites: tuple[Site, ...]) -> Rigidity:
    """Return the rigidity of simulated markers, which are put about these sites of the neutral body."""
    body = load_body()
    rng = np.random.default_rng(0)
    places = np.array([site.position for site in sites])
    sigmas = PLACEMENT_SCALE * np.array([site.sigma for site in sites])
    placed = places + sigmas[:, None] * rng.normal(size=(EXAMPLES, *places.shape))
    rotations = body.local_rotations(load_pose_prior().draw(EXAMPLES, rng).clip(*body.angle_limits.T))
    weights = body.skin_at(places).blend(body.weights)
    neutral_shape = np.zeros(len(body.shape_directions))
    posed = body.skin(neutral_shape, rotations, np.zeros((EXAMPLES, 3)), placed, weights)
    return Rigidity.learnt_from(posed.astype(np.float32), TOLERANCE)
