"""Name a performer's markers: match them to a layout's sites, and check the sites that the file's labels gave them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..capture.layout import Layout, Site, built_in_layouts
from ..capture.recognition import without_subject
from ..stages.finger_fitting import finger_named
from .assignment import best_matching
from .inference.predictions import prior_ratios
from .inference.skin_distributions import discovered_sites, site_distributions, skin_weights
from .marker_set import Marker, MarkerSet
from .swaps.site_geometry import moving_gain
from .tracklets import Cloud

# The prior of a matching between markers and sites. A site is worn if it has a marker.
WORN_PROBABILITY = 0.85  # of a layout's site
OPTIONAL_WORN_PROBABILITY = 0.25  # of an optional one
EXTRA_MARKER_ODDS = 0.02  # how much rarer than a usual marker is one that its layout lacks
UNLABELLED_SITE_ODDS = 0.02  # beside labelled markers, most of the sites that are left are not worn
MIRROR_FACTOR = 20.0  # by which a site's odds rise when its mirror image is worn
MIRROR_TOLERANCE = 0.005  # metres within which a site is another's mirror image

# A built-in layout that nobody chose must pass all of these. Otherwise the markers get names of their own.
POOR_FIT = -2.5  # log odds of a marker on its site, below which it is not named well
LEAST_WELL_NAMED_SHARE = 0.86  # of the markers
LEAST_MEAN_FIT = -0.4  # log odds, over the named markers
LEAST_WORN_SHARE = 0.75  # of the sites on the parts of the body that have markers at all
BODY_PART_RADIUS = 0.15  # metres around a worn site that count as such a part

# A label's site is moved only on plain evidence. The first two of these are the network's log odds.
PLAINLY_ELSEWHERE = -5.5  # a marker's fit on its site, below which the site is moved to it
LEAST_MEDIAN_FIT = -1  # over all labelled markers; below it the network is in doubt, and not one label
FURTHEST_MOVE = 0.3  # metres beyond which the network is more likely wrong than the site
LEAST_MOVE_GAIN = 0.15  # in support: how much better the marker's shape with its neighbours must suit the new site

ON_HAND = 0.4  # the skin weight of a hand and its fingers, above which a marker is on that hand
ON_FINGER = 0.7  # the skin weight of the fingers alone, above which it is on a finger


def name_markers(marker_set: MarkerSet, labels: tuple[str, ...], chosen_layout: Layout | None) -> None:
    """Set which markers are on fingers, the sites of those that have no label, and the marker set's layout.

    `labels` are the take's. The layout becomes None if the user chose none and no built-in one fits.
    """
    _mark_fingers(marker_set, labels)
    marker_set.layout = _match_to_layout(marker_set, chosen_layout)


def correct_sites(marker_sets: Sequence[MarkerSet], cloud: Cloud) -> list[int]:
    """Correct the sites of the labelled markers that are plainly elsewhere throughout. Return their columns."""
    return [column for marker_set in marker_sets for column in _move_sites(marker_set, cloud)]


def _mark_fingers(marker_set: MarkerSet, labels: tuple[str, ...]) -> None:
    """Set which markers are on fingers, by their labels or by their skin."""
    joint_names = load_body().joint_names
    weights = skin_weights(marker_set.distributions(), marker_set.labeler)
    built_in_labels = {site.label for layout in built_in_layouts().values() for site in layout.sites}
    markers = marker_set.markers
    for side in ("_l", "_r"):
        finger_weights = weights @ [name.startswith(FINGERS) and name.endswith(side) for name in joint_names]
        palm_weights = weights @ (joint_names == f"hand{side}")
        on_hand = np.flatnonzero(finger_weights + palm_weights > ON_HAND)
        for number in on_hand:
            marker = markers[number]
            if marker.site and marker.site.label in built_in_labels:  # the body's solve uses those
                marker.on_finger = False
            elif marker.has_label and finger_named(without_subject(labels[marker.column], marker_set.subject)):
                marker.on_finger = True
            else:
                marker.on_finger = bool(finger_weights[number] > ON_FINGER)
        if len(on_hand) and all(markers[number].on_finger for number in on_hand):
            nearest_to_palm = on_hand[finger_weights[on_hand].argmin()]
            markers[nearest_to_palm].on_finger = False  # the body's solve needs one to turn the hand


def _match_to_layout(marker_set: MarkerSet, chosen_layout: Layout | None) -> Layout | None:
    """Give the markers without a label the sites of the likeliest layout, and return that layout."""
    unlabelled = [marker for marker in marker_set.markers if not marker.has_label]
    for marker in unlabelled:
        marker.site = None
    nameable = [marker for marker in unlabelled if marker.fitted_skin is None]
    if not chosen_layout:
        nameable = [marker for marker in nameable if not marker.on_finger]
    labelled_count = len(marker_set.markers) - len(unlabelled)
    if not marker_set.match and len(nameable) < labelled_count:
        return None  # the lab's own names stand

    known_layout = marker_set.match.layout if marker_set.match else chosen_layout
    candidates = [known_layout] if known_layout else list(built_in_layouts().values())
    taken_labels = {marker.site.label for marker in marker_set.markers if marker.site}
    presences = _presences(marker_set, nameable)[:, None]  # a ghost that is on a site for a while must not win it
    best_layout = None
    best_score = -np.inf
    for layout in candidates:
        sites = [site for site in layout.sites if site.label not in taken_labels]
        odds = _site_odds(marker_set, nameable, sites)
        matching, score = _match_to_sites(odds * presences * (UNLABELLED_SITE_ODDS if marker_set.match else 1), sites)
        if score > best_score and (known_layout or _fits_well(odds, matching, sites)):
            best_layout = layout
            best_score = score
            for marker, index in zip(nameable, matching):
                marker.site = sites[index] if index >= 0 else None
    return best_layout


def _presences(marker_set: MarkerSet, markers: Sequence[Marker]) -> Array:
    """Return the (K,) number of points that each of these markers has, as a share of the fullest marker's."""
    counts = 1 + np.bincount(marker_set.point_markers.ravel() + 1, minlength=len(marker_set.markers) + 1)[1:]
    return counts[[marker_set.markers.index(marker) for marker in markers]] / counts.max(initial=1)


def _site_odds(marker_set: MarkerSet, markers: Sequence[Marker], sites: Sequence[Site]) -> Array:
    """Return the (K, S) odds that each marker is on each site, against its being any usual marker."""
    labeler = marker_set.labeler
    return marker_set.distributions(markers) @ prior_ratios(site_distributions(sites, labeler), labeler).T


def _match_to_sites(odds: Array, sites: Sequence[Site]) -> tuple[Array, float]:
    """Return each marker's (K,) site or -1, from (K, S) odds, and a score by which layouts can be compared.

    score = Σ log(odds · w / ((1 − w) · EXTRA_MARKER_ODDS)) + Σ log(1 − w)

    w is a site's probability of being worn. The first sum is over the matched pairs, and the second over all sites.
    """
    worn = np.array([OPTIONAL_WORN_PROBABILITY if site.optional else WORN_PROBABILITY for site in sites])
    pair_odds = odds * worn / (1 - worn) / EXTRA_MARKER_ODDS
    first_matching = best_matching(pair_odds)

    # Markers are mostly worn in left and right pairs, so a second matching favours the sites that complete a pair.
    positions = np.reshape([site.position for site in sites], (-1, 3))
    is_mirror_image = np.linalg.norm(positions[:, None] - positions * (-1, 1, 1), axis=2) < MIRROR_TOLERANCE
    np.fill_diagonal(is_mirror_image, False)
    is_mirror_worn = is_mirror_image[:, first_matching[first_matching >= 0]].any(axis=1)
    matching = best_matching(pair_odds * np.where(is_mirror_worn, MIRROR_FACTOR, 1))

    named = np.flatnonzero(matching >= 0)
    return matching, np.log(pair_odds[named, matching[named]]).sum() + np.log(1 - worn).sum()


def _fits_well(odds: Array, matching: Array, sites: Sequence[Site]) -> bool:
    """Return whether a (K,) matching to a layout's sites is good enough to say that the markers are that layout's."""
    named = np.flatnonzero(matching >= 0)
    worn = matching[named]
    fits = np.log(odds[named, worn])
    if (fits > POOR_FIT).sum() <= LEAST_WELL_NAMED_SHARE * len(matching) or fits.mean() <= LEAST_MEAN_FIT:
        return False
    positions = np.array([site.position for site in sites])
    distances_to_worn = np.linalg.norm(positions[:, None] - positions[worn], axis=2).min(axis=1)
    is_expected = (distances_to_worn < BODY_PART_RADIUS) & [not site.optional for site in sites]
    return len(worn) / max(is_expected.sum(), 1) > LEAST_WORN_SHARE


def _move_sites(marker_set: MarkerSet, cloud: Cloud) -> list[int]:
    """Move the site of each label by which a lab plainly means another place than its layout. Return their columns.

    The network suggests the place, and the marker's distances to its neighbours must bear it out.
    """
    is_checked = [marker.has_layout_label and marker.distribution.any() for marker in marker_set.markers]
    markers = list(compress(marker_set.markers, is_checked))
    if not markers:
        return []
    sites = [marker.site for marker in markers if marker.site]
    fits = np.log(_site_odds(marker_set, markers, sites).diagonal() + 1e-9)
    if np.median(fits) <= LEAST_MEDIAN_FIT:
        return []

    moved = []
    for number in np.flatnonzero(fits < PLAINLY_ELSEWHERE):
        marker = markers[number]
        site = sites[number]
        (found,) = discovered_sites(marker.distribution[None], marker_set.labeler)
        if math.dist(found.position, site.position) >= FURTHEST_MOVE:
            continue
        points = marker_set.per_marker(cloud.points)[marker_set.predictions.frames][:, is_checked]
        if moving_gain(sites, number, found.position, points) > LEAST_MOVE_GAIN:
            marker.site = replace(found, label=site.label, aliases=site.aliases)
            moved.append(marker.column)
    return moved
