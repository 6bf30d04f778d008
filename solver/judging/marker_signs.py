"""Signs in the markers: the body misses them, they sit where their labels do not belong, or many are left out."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..capture.layout import Site
from ..capture.recognition import Match, without_subject
from ..errors import counted, listed, listed_spans
from ..geometry.filters import evenly_spaced, runs
from ..geometry.vectors import dot, length, nearest_points, unit
from ..performer import USUAL_STANDOFF
from .judged_body import JudgedBody
from .verdict import Scale, Sign

# Metres over a take. Skin and noise leave a few millimetres.
MEAN_ERROR = Scale(usual=0.008, limit=0.014, hopeless=0.025)
LARGEST_ERROR = 0.15  # metres that one sample counts for, so that a single lost marker fails no take
KEYPOINT_LATITUDE = 2.5  # a detector's keypoint or a computed joint centre is so many times less exact
# A frame is missed if the errors beyond FAR_ERROR add up to MISSED_SUM. That takes a limb's markers, and not just one.
FAR_ERROR = 0.05  # metres
MISSED_SUM = 0.25  # metres
MISSED_SHARE = Scale(usual=0.02, limit=0.08)  # of the frames
MISSED_SECONDS = Scale(usual=0.1, limit=0.3)  # on end, which an animator sees however long the take is

# The median marker's distance from its site, in the site's standard deviations.
SITE_SIGMAS = Scale(usual=1.5, limit=2.3)
SITE_DISTANCE = Scale(usual=0.06, limit=0.09, hopeless=0.15)  # the same in metres
# Labs put a marker or two elsewhere than its label says. A limb with another's labels has more.
MISPLACED = Scale(usual=1, limit=3.5)
MISPLACED_SIGMAS = 4
MISPLACED_MARGIN = 0.05  # metres more

INSIDE_SHARE = Scale(usual=0.1, limit=0.25)  # of the markers, whose centres are under the skin
# The root mean square of the markers' heights over the skin, less the expected ones, in standard deviations.
STANDOFF_SIGMAS = Scale(usual=1.2, limit=2.2)
SKIN_SIGMA = 0.004  # metres by which the best shape is off real skin
LARGEST_SIGMAS = 6  # that one marker counts for, as it may be on a wand

# Points that go with the body but were not fitted, for each one that was. Faces and equipment are left out rightly.
LEFT_OUT = Scale(usual=0.3, limit=0.7)
ON_BODY = 0.12  # metres from the skin
LEFT_OUT_FRAMES = 8

# Shares of what no marker shows. Legs alone, or a trunk and an arm, are usual marker sets, and leave two thirds.
INVENTED_ANGLES = Scale(usual=0.7, limit=0.9)
INVENTED_FRAMES = Scale(usual=0.6, limit=0.85)  # a gait lab records the walk into its volume and out of it
FEWEST_IN_VIEW = 4  # markers; fewer hardly place one bone

# The labeler's mean probability that a marker is where it was put. A body that it turns back to front fits as closely.
CERTAINTY = Scale(usual=0.8, limit=0.65)

MOST_NAMES = 4  # of markers in a cause
CHECK_LABELS = "check their labels, or mute them"


def latitudes(match: Match, labels: Iterable[str]) -> Array:
    """Return the (N,) factors by which each of those points may be further off than a marker."""
    return np.array([KEYPOINT_LATITUDE if label in match.keypoints else 1.0 for label in labels])


def missed_frames(errors: Array) -> Array:
    """Return (F,) whether the body misses several markers, from their (F, N) errors in metres."""
    return np.where(errors > FAR_ERROR, errors.clip(max=LARGEST_ERROR), 0).sum(axis=1) > MISSED_SUM


def mean_error_sign(errors: Array, latitude: Array | float = 1.0) -> Sign:
    """Judge (F, N) errors in metres, NaN where unseen."""
    cause = f"the body misses the markers by {1000 * np.nanmean(errors):.0f} mm on average"
    advice = "check the labels, the layout and the frame rate"
    return MEAN_ERROR.sign(np.nanmean((errors / latitude).clip(max=LARGEST_ERROR)), "fit", cause, advice)


def missed_sign(labels: Sequence[str], errors: Array, timing: tuple[int, float] | None = None) -> Sign:
    """Judge the missed frames of (F, N) errors. `timing` is the first frame and the rate, if the frames run on."""
    missed = missed_frames(errors)
    share = missed.sum() / np.isfinite(errors).any(axis=1).sum()
    times_far = (errors[missed] > FAR_ERROR).sum(axis=0)
    cause = f"the body does not follow {_first_names(labels, times_far, times_far.max() / 2)}"
    if timing is None or not missed.any():
        return MISSED_SHARE.sign(share, "missed", cause, CHECK_LABELS)
    first_frame, rate = timing
    stretches = runs(missed)
    first, last = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    cause += f" in frames {listed_spans([(first, last)], first_frame)}"
    if len(stretches) > 1:
        cause += f" and {counted(len(stretches) - 1, 'shorter stretch', 'shorter stretches')}"
    by_share = MISSED_SHARE.sign(share, "missed", cause, CHECK_LABELS)
    return max(by_share, MISSED_SECONDS.sign((last + 1 - first) / rate, "missed", cause, CHECK_LABELS))


def placement_signs(judged: JudgedBody, sites: Mapping[str, Site], advice: str) -> list[Sign]:
    """Judge where calibration put the markers, whose `sites` go by the take's labels. `advice` is the shape's."""
    body = judged.performer.body
    labels = list(sites)
    vertices = judged.rest_vertices
    normals = body.surface.volume_gradient(vertices)
    sigmas, lifts, lift_sigmas = np.array([(site.sigma, site.lift, site.lift_sigma) for site in sites.values()]).T
    standoffs = USUAL_STANDOFF + lifts

    markers, _, under = judged.performer.rest_markers([site.label for site in sites.values()])
    on_sites = body.skin_at([site.position for site in sites.values()])
    expected = on_sites.blend(vertices) + unit(on_sites.blend(normals)) * standoffs[:, None]
    distances = length(markers - expected)
    sigmas = np.hypot(sigmas, lift_sigmas)
    median = np.median(distances)
    cause = f"most markers are {100 * median:.0f} cm or more from where their labels belong"
    by_sigmas = SITE_SIGMAS.sign(np.median(distances / sigmas), "sites", cause, advice)
    by_metres = SITE_DISTANCE.sign(median, "sites", cause, advice)
    excess = distances - MISPLACED_SIGMAS * sigmas - MISPLACED_MARGIN
    cause = f"the markers {_first_names(labels, excess, 0)} are far from where their labels belong"
    misplaced = MISPLACED.sign((excess > 0).sum(), "misplaced", cause, CHECK_LABELS)

    heights = dot(markers - under.blend(vertices), unit(under.blend(normals)))
    cause = f"the markers {_first_names(labels, -heights, 0)} are inside the skin"
    inside = INSIDE_SHARE.sign((heights < 0).mean(), "inside", cause, advice)
    scores = ((heights - standoffs) / np.hypot(lift_sigmas, SKIN_SIGMA)).clip(-LARGEST_SIGMAS, LARGEST_SIGMAS)
    cause = f"the skin does not meet {_first_names(labels, abs(scores), LARGEST_SIGMAS / 2)}"
    off_skin = STANDOFF_SIGMAS.sign(np.sqrt(np.mean(scores**2)), "off_skin", cause, advice)
    return [by_metres if by_metres.is_hopeless else max(by_sigmas, by_metres), misplaced, max(inside, off_skin)]


def left_out_sign(judged: JudgedBody, labels: Sequence[str], points: Array, fitted_count: float) -> Sign:
    """Judge the (K, M, 3) points that are on no body or prop, beside so many fitted ones in the mean frame."""
    rows = evenly_spaced(np.arange(len(points)), LEFT_OUT_FRAMES)
    shares = np.zeros(len(labels))
    for row in rows:
        seen = np.isfinite(points[row, :, 0])
        if seen.any():
            _, distances = nearest_points(points[row, seen], judged.skin[row])
            shares[seen] += (distances < ON_BODY) / len(rows)
    cause = f"the points {_first_names(labels, shares, 0)} go with the body but were left out"
    advice = "label them or give a layout that has them, or mute them if they are on something else"
    return LEFT_OUT.sign(shares.sum() / fitted_count, "left_out", cause, advice)


def certainty_sign(certainty: float) -> Sign:
    cause = f"the labeler is only {certainty:.0%} sure of where on the body the points are"
    advice = "check which way the body faces, and label some markers by their side and part"
    return CERTAINTY.sign(certainty, "unsure", cause, advice)


def invented_sign(judged: JudgedBody, seen: Array) -> Sign:
    """Judge how much of the body, and of the take's (F, N) `seen` samples, no marker shows."""
    of_body = 1 - judged.measured_angles.mean()
    of_take = np.mean(seen.sum(axis=1) < FEWEST_IN_VIEW)
    few = f"the markers show only {1 - of_body:.0%} of the body's joint angles"
    away = f"the performer is out of view in {of_take:.0%} of the take"
    return max(
        INVENTED_ANGLES.sign(of_body, "invented", few, "check that all of the performer's markers were found"),
        INVENTED_FRAMES.sign(of_take, "invented", away, "solve only the frames that show them"),
    )


def _first_names(labels: Sequence[str], scores: Array, least: float) -> str:
    """List the labels whose (N,) scores are over `least`, the highest first."""
    columns = [column for column in np.argsort(-scores, kind="stable") if scores[column] > least]
    return listed((without_subject(labels[column]) for column in columns), MOST_NAMES)
