"""Warnings about a solve, for what the user can act on and the verdict does not say."""

from collections.abc import Sequence

import numpy as np

from ..capture.recognition import Match
from ..data.props import Prop
from ..errors import listed, listed_spans
from ..geometry.filters import runs
from ..judging.marker_signs import FEWEST_IN_VIEW, latitudes, missed_frames
from ..judging.screening import LeftOutTake
from ..priors.probes import LIMBS
from ..stages.fit_quality import FitQuality
from .clean_up import part_words

# Mean errors in metres that are far above those of skin and noise.
POOR_MARKER_ERROR = 0.03
POOR_GRIP_ERROR = 0.04
UNSURE_FILL_ERROR = 0.12  # expected of a hand or a foot over its gap; that much shows beside footage of the take
MOSTLY_FILLED = 0.9  # of the frames; such a limb lacks markers, which the summary says already
LONG_PROP_GAP = 0.25  # seconds; through a shorter gap a prop keeps to its course
MOST_STRETCHES = 4


def fit_warnings(quality: FitQuality, match: Match, first_frame: int) -> list[str]:
    """Warn of single markers and of moments that the body does not follow, which leave a solve good."""
    errors = quality.errors / latitudes(match, quality.labels)
    means = np.ma.masked_invalid(errors).mean(axis=0)
    warnings = []
    if poor_markers := [label for label, mean in zip(quality.labels, means) if mean > POOR_MARKER_ERROR]:
        warnings.append(f"The body does not follow {listed(poor_markers)}; check their labels, or mute them.")
    is_missed = missed_frames(errors)
    if is_missed.any():
        spans = listed_spans(runs(is_missed), first_frame, MOST_STRETCHES)
        missed = f"Frames {spans} fit" if is_missed.sum() > 1 else f"Frame {spans} fits"
        warnings.append(f"{missed} badly; check the labels there.")
    return warnings


def gap_warnings(quality: FitQuality, first_frame: int) -> list[str]:
    """Warn of the gaps that the infiller itself expects to have filled badly.

    The time before a performer walks into view, and after they leave it, is no gap to mend.
    """
    if quality.fill_errors is None:
        return []
    is_in_view = np.isfinite(quality.errors).sum(axis=1) >= FEWEST_IN_VIEW
    is_present = np.maximum.accumulate(is_in_view) & np.maximum.accumulate(is_in_view[::-1])[::-1]
    limbs = []
    worst = 0.0
    is_unsure = np.zeros(len(quality.fill_errors), bool)
    for limb, errors in zip(LIMBS, quality.fill_errors.T):
        gaps = [slice(first, last + 1) for first, last in runs(errors > 0)]
        unsure_gaps = [gap for gap in gaps if errors[gap].mean() > UNSURE_FILL_ERROR and is_present[gap].mean() > 0.5]
        if unsure_gaps and (errors > 0).mean() < MOSTLY_FILLED:
            limbs.append(part_words(limb))
            for gap in unsure_gaps:
                is_unsure[gap] = True
                worst = max(worst, errors[gap].max())
    if not limbs:
        return []
    spans = listed_spans(runs(is_unsure), first_frame, MOST_STRETCHES)
    guess = f"Hidden markers leave a rough guess in frames {spans} ({listed(limbs)})"
    return [f"{guess}, which may be {100 * worst:.0f} cm off; check it, and fix it by hand or cut it out."]


def grip_warnings(tracked: FitQuality, holding: FitQuality) -> list[str]:
    """Warn of markers that the arms left in order to hold a prop."""
    growths = np.ma.masked_invalid(holding.errors - tracked.errors).mean(axis=0)
    left = [label for label, growth in zip(holding.labels, growths) if growth > POOR_GRIP_ERROR]
    if not left:
        return []
    return [f"The body leaves {listed(left)} to hold a prop; check its grips, and set any that is wrong."]


def prop_warnings(props: Sequence[Prop], rate: float) -> list[str]:
    """Warn of props whose markers are all lost for long."""
    warnings = []
    for prop in props:
        gaps = [] if prop.seen is None else runs(~prop.seen)
        long_gaps = [
            (prop.frames[first], prop.frames[last]) for first, last in gaps if last - first >= LONG_PROP_GAP * rate
        ]
        if long_gaps:
            spans = listed_spans(long_gaps)
            warnings.append(f"{prop.name} is unseen in frames {spans}, so its path there is a guess; check it.")
    return warnings


def left_out_warning(take: LeftOutTake) -> str:
    return f"{take.name} was left out of the calibration. {take.why}"


def unlike_takes_warning(heights: list[float]) -> str:
    apart = f"The markers sit differently from take to take, on bodies of {min(heights)} to {max(heights)} m"
    return f"{apart}; check that these are of one person."
