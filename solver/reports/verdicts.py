"""Warnings about a solve, for what the user can act on."""

from collections.abc import Sequence

import numpy as np

from ..capture.recognition import Match
from ..data.props import Prop
from ..errors import listed
from ..geometry.filters import runs
from ..performer import Performer
from ..stages.fit_quality import FitQuality
from .report import POOR_ERROR

# Mean errors in metres that are far above those of skin and noise, and so point to wrong labels.
POOR_MARKER_ERROR = 0.03
POOR_FRAME_ERROR = 0.04
POOR_KEYPOINT_ERROR = 0.04  # a detector is far less exact than markers
SMALLEST_SHARE = 0.001  # that a warning can show, as 0.1%
SITE_MARGIN = 0.025  # metres for a marker's own size and for the shape's error
SITE_SIGMAS = 3  # of a site's standard deviation, beyond which a marker is not on it
LONG_PROP_GAP = 0.25  # seconds; through a shorter gap a prop keeps to its course


def fit_warnings(quality: FitQuality) -> list[str]:
    """Warn of a take, markers or frames that the body does not follow."""
    errors = np.ma.masked_invalid(quality.errors.astype(float))
    poor_markers = [label for label, mean in zip(quality.labels, errors.mean(axis=0)) if mean > POOR_MARKER_ERROR]
    poor_share = np.mean(quality.frame_errors > POOR_FRAME_ERROR)
    warnings = []
    if 1000 * errors.mean() > POOR_ERROR:
        warnings.append(f"The fit is poor, {1000 * errors.mean():.0f} mm on average; check the labels and the layout.")
    elif poor_markers:
        warnings.append(f"The body does not follow {listed(poor_markers)}; check their labels, or mute them.")
    if poor_share:
        share = max(poor_share, SMALLEST_SHARE)
        warnings.append(f"{share:.1%} of the take fits badly; check the labels at the worst frames.")
    return warnings


def keypoint_warnings(quality: FitQuality, subject: str) -> list[str]:
    """Warn of a person in a video whom the body does not follow."""
    mean = np.nanmean(quality.errors)
    if mean <= POOR_KEYPOINT_ERROR:
        return []
    return [f"{subject} is {1000 * mean:.0f} mm off their keypoints; check them against the clip."]


def keypoint_file_warnings(quality: FitQuality) -> list[str]:
    """Warn of the keypoints of a file that the body does not follow."""
    means = np.ma.masked_invalid(quality.errors.astype(float)).mean(axis=0)
    poor = [label for label, mean in zip(quality.labels, means) if mean > 2 * POOR_KEYPOINT_ERROR]
    return [f"The body does not follow {listed(poor)}; check how they were found, or mute them."] if poor else []


def placement_warnings(performer: Performer, match: Match) -> list[str]:
    """Warn of markers that calibration found far from where their labels belong."""
    body = performer.body
    sites = list(match.sites.values())
    expected = body.skin_at([site.position for site in sites]).blend(body.rest_vertices(performer.shape))
    found, _, _ = performer.rest_markers([site.label for site in sites])
    distances = np.linalg.norm(found - expected, axis=1)
    limits = [SITE_MARGIN + site.lift + SITE_SIGMAS * np.hypot(site.sigma, site.lift_sigma) for site in sites]
    far = [label for label, distance, limit in zip(match.sites, distances, limits) if distance > limit]
    if not far:
        return []
    advice = "check that no labels are exchanged, and any height, mass or performer given"
    return [f"These markers are far from their sites: {listed(far)}; {advice}."]


def grip_warnings(tracked: FitQuality, holding: FitQuality) -> list[str]:
    """Warn of markers that the arms left in order to hold a prop."""
    growths = np.ma.masked_invalid(holding.errors - tracked.errors).mean(axis=0)
    left = [label for label, growth in zip(holding.labels, growths) if growth > POOR_FRAME_ERROR]
    if not left:
        return []
    return [f"The body leaves {listed(left)} to hold a prop; check its grips, and set any that is wrong."]


def prop_warnings(props: Sequence[Prop], rate: float) -> list[str]:
    """Warn of props whose markers are all lost for long."""
    warnings = []
    for prop in props:
        gaps = [] if prop.seen is None else runs(~prop.seen)
        long_gaps = [prop.frames[[first, last]] for first, last in gaps if last - first >= LONG_PROP_GAP * rate]
        if long_gaps:
            spans = listed([f"{first} to {last}" for first, last in long_gaps])
            warnings.append(f"{prop.name} is unseen in frames {spans}, so its path there is a guess; check it.")
    return warnings


def unlike_takes_warning(heights: list[float]) -> str:
    apart = f"The markers sit differently from take to take, on bodies of {min(heights)} to {max(heights)} m"
    return f"{apart}; check that these are of one person."
