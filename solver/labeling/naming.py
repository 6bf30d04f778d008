"""Which site of which layout each of a performer's markers is, and names for those that are none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..capture.layout import Layout, Site, built_in_layouts
from ..capture.recognition import bare
from ..stages.finger_fitting import finger_named
from .assignment import paired
from .marker_set import MarkerSet
from .predictions import relative
from .skin_kernels import discovered_sites, joint_shares, site_kernels

EXTRA = 0.02  # how much rarer than a usual marker is one that its layout lacks
WORN = (0.85, 0.25)  # the chance that a layout's site has a marker, and that an optional one has
TWIN_FACTOR = 20.0
FITTING_SHARE, FITTING_ODDS = 0.86, -0.4  # of the markers that a layout must name well, and their mean log odds
FITTING_WORN = 0.75  # of its sites that must have a marker
MISFIT = -2.5  # log odds
PLAIN_EXCHANGE = 9.0  # log odds by which two labels must fit better the other way round
PLAINLY_ELSEWHERE, FURTHEST_MOVE = -5.5, 0.3  # log odds, and metres beyond which the network is more likely wrong
ON_FINGER = 0.7  # the fingers' share of a marker's skin


def name_markers(figure: MarkerSet, given: Layout | None) -> Layout | None:
    """Set the sites of the markers that have no label. Returns their layout, or None if no built-in one fits."""
    for marker in figure.markers:
        marker.site = marker.site if marker.column >= 0 else None
    open_markers = [m for m in figure.markers if m.column < 0 and m.carried_at is None and (given or not m.on_finger)]
    match, taken = figure.match, {marker.site.label for marker in figure.markers if marker.site}
    if not match and len(open_markers) < sum(marker.column >= 0 for marker in figure.markers):
        return None  # the lab's own names stand
    best, layout, sites = -np.inf, None, [None] * len(open_markers)
    for candidate in [match.layout] if match else [given] if given else built_in_layouts().values():
        free = [site for site in candidate.sites if site.label not in taken]
        odds = _odds(
            figure, np.reshape([marker.kernel for marker in open_markers], (-1, figure.kernels.shape[1])), free
        )
        # Beside labelled markers, most of the sites that are left are not worn.
        chosen, merit = _sites_taken(odds * (EXTRA if match else 1), free)
        named = np.flatnonzero(chosen >= 0)
        fitting = np.log(odds[named, chosen[named]])
        fits = (fitting > MISFIT).sum() > FITTING_SHARE * len(chosen) and fitting.mean() > FITTING_ODDS
        fits = fits and _worn_share(free, chosen[named]) > FITTING_WORN
        if (match or given or fits) and merit > best:
            best, layout, sites = merit, candidate, [free[index] if index >= 0 else None for index in chosen]
    for marker, site in zip(open_markers, sites):
        marker.site = site
    return layout


def mark_fingers(figure: MarkerSet, labels: tuple[str, ...]) -> None:
    """By their labels or their skin. A hand keeps one marker for the body's solve, if it has any."""
    names, shares = load_body().joint_names, joint_shares(figure.kernels, figure.evidence.labeler)
    built_in = {site.label for layout in built_in_layouts().values() for site in layout.sites}
    for side in ("_l", "_r"):
        on_fingers = shares @ [name.startswith(FINGERS) and name.endswith(side) for name in names]
        on_hand = np.flatnonzero(on_fingers + shares @ (names == f"hand{side}") > 0.4)
        for number in on_hand:
            marker = figure.markers[number]
            named = marker.column >= 0 and finger_named(bare(labels[marker.column], figure.subject))
            marker.on_finger = bool(named or on_fingers[number] > ON_FINGER) and not (
                marker.site and marker.site.label in built_in
            )
        if len(on_hand) and all(figure.markers[number].on_finger for number in on_hand):
            figure.markers[on_hand[on_fingers[on_hand].argmin()]].on_finger = False


def exchange_labels(figure: MarkerSet, pinned: set[int]) -> list[tuple[int, int]]:
    """Exchange the sites of labelled markers that plainly sit on each other's, but for `pinned` ones; as columns."""
    markers = [m for m in figure.markers if m.held and m.kernel.any() and m.column not in pinned]
    if not markers:
        return []
    scores = np.log(_odds(figure, np.array([m.kernel for m in markers]), [m.site for m in markers if m.site]) + 1e-4)
    gains = scores - scores.diagonal()[:, None]
    gains, exchanged = np.where(np.minimum(scores, scores.T) > -2, gains + gains.T, 0), []
    while gains.max() > PLAIN_EXCHANGE:
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        markers[first].site, markers[second].site = markers[second].site, markers[first].site
        gains[[first, second]] = gains[:, [first, second]] = 0
        exchanged.append((markers[first].column, markers[second].column))
    return exchanged


def move_sites(figure: MarkerSet) -> list[int]:
    """Where a lab plainly means another place by a label than its layout does, go by the take. Returns the columns."""
    markers = [marker for marker in figure.markers if marker.held and marker.kernel.any()]
    if not markers:
        return []
    kernels, sites = np.array([marker.kernel for marker in markers]), [m.site for m in markers if m.site]
    fits, moved = np.log(_odds(figure, kernels, sites).diagonal() + 1e-9), []
    for marker, site, fit, found in zip(markers, sites, fits, discovered_sites(kernels, figure.evidence.labeler)):
        near = np.linalg.norm(np.subtract(found.position, site.position)) < FURTHEST_MOVE
        if fit < PLAINLY_ELSEWHERE and near and np.median(fits) > -1:
            marker.site = replace(found, label=site.label, aliases=site.aliases)
            moved.append(marker.column)
    return moved


def _sites_taken(odds: Array, sites: Sequence[Site]) -> tuple[Array, float]:
    """Each marker's (K,) site or -1, and the log odds of that. A site is far more often worn if its twin is."""
    positions = np.reshape([site.position for site in sites], (-1, 3))
    twins = np.linalg.norm(positions[:, None] - positions * (-1, 1, 1), axis=2) < 0.005
    np.fill_diagonal(twins, False)
    worn = np.array([WORN[site.optional] for site in sites])
    worth = odds * worn / (1 - worn) / EXTRA
    chosen = paired(worth)
    chosen = paired(worth * np.where(twins[:, chosen[chosen >= 0]].any(axis=1), TWIN_FACTOR, 1))
    named = np.flatnonzero(chosen >= 0)
    return chosen, np.log(worth[named, chosen[named]]).sum() + np.log(1 - worn).sum()


def _worn_share(sites: Sequence[Site], worn: Array) -> float:
    """Of the sites on the parts of the body that have markers at all."""
    positions = np.array([site.position for site in sites])
    near = np.linalg.norm(positions[:, None] - positions[worn], axis=2).min(axis=1) < 0.15
    return len(worn) / (near & [not site.optional for site in sites]).sum().clip(1)


def _odds(figure: MarkerSet, kernels: Array, sites: Sequence[Site]) -> Array:
    """(K, S) that each marker is a site's, against its being any usual marker."""
    labeler = figure.evidence.labeler
    return kernels @ relative(site_kernels(sites, labeler), labeler).T
