"""Find the rate at which an animation was made, from a rounded number or from the times of its keys."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...solver.arrays import Array

TELEVISION = 1000 / 1001  # NTSC's rates are this share of whole ones, as 29.97 is of 30
TELEVISION_RATES = tuple(whole * TELEVISION for whole in (24, 30, 48, 60, 120, 240))
USUAL_RATES = (30, 24, 25, 60, 50, 48, *TELEVISION_RATES, 90, 100, 120, 240)  # the likeliest first
SLOWEST_RATE = 20  # keys that are further apart than this are poses, between which the curves matter
FASTEST_RATE = 1000
NEARLY_WHOLE = 0.002  # of an unusual rate, by which it may miss the whole number that is meant
OFF_FRAME = 0.01  # of a frame; a key that is nearer lies on it
SAME_TIME = 1e-4  # seconds; single precision tells times apart no better after a quarter of an hour
SINGLE_PRECISION = 1e-5  # of a rate; Blender keeps 29.97 no better
EVEN_SHARE = 0.9  # of the steps between keys; with as many alike, the keys are samples
RARE_RATE = 0.1  # of the seconds at the commonest rate; a glTF's poses have too few keys to tell their rate by


def rate_of_frame_time(seconds: float, rounding: float) -> float:
    """Return the rate that a frame's duration stands for, if it was written with an error of up to `rounding`.

    0.002778 stands for 360, 0.0333 for 30, and 0.033367 for 29.97.
    """
    for rate in USUAL_RATES:
        if abs(1 / rate - seconds) < rounding:
            return float(rate)
    whole = max(round(1 / seconds), 1)
    return float(whole) if abs(1 / whole - seconds) < min(rounding, NEARLY_WHOLE * seconds) else 1 / seconds


def rate_of_keys(times: Array, stated: float | None) -> float:
    """Return the rate on whose frames keys at (K,) sorted seconds lie. `stated` is the file's own rate, if it has one.

    A file may state one rate and hold samples of another, and then those count.
    """
    stated = stated and rate_of_frame_time(1 / stated, SINGLE_PRECISION / stated)
    times = times[np.diff(times, prepend=-np.inf) > SAME_TIME] - times[0]
    if len(times) < 2 or (stated and _lie_on_frames(times, stated)):
        return float(stated or USUAL_RATES[0])
    if sampled := _rate_of_samples(times):
        return sampled
    fitting = (rate for rate in USUAL_RATES if _lie_on_frames(times, rate))
    if stated:  # a few keys between frames are no reason to leave it, but thinned samples of another rate are
        return float(next(fitting, stated) if len(times) > SLOWEST_RATE else stated)
    return float(next(fitting, 2 * USUAL_RATES[0] if len(times) > USUAL_RATES[0] * times[-1] else USUAL_RATES[0]))


def common_rate(rates_and_seconds: Iterable[tuple[float, float]]) -> float:
    """Return the highest of some actions' rates, so that no sample is lost, unless hardly any of the motion has it."""
    seconds_by_rate: dict[float, float] = defaultdict(float)
    for rate, seconds in rates_and_seconds:
        seconds_by_rate[rate] += seconds
    least = RARE_RATE * max(seconds_by_rate.values())
    return max(rate for rate, seconds in seconds_by_rate.items() if seconds >= least)


def _lie_on_frames(times: Array, rate: float) -> bool:
    frames = times * rate
    return bool(np.abs(frames - frames.round()).max() < OFF_FRAME + SAME_TIME * rate)


def _rate_of_samples(times: Array) -> float | None:
    """Return the rate of keys at (K,) seconds from zero, if nearly all follow each other at one short step."""
    steps = np.diff(times)
    usual_step = np.median(steps)
    is_usual = np.abs(steps - usual_step) < 0.15 * usual_step  # some exporters round times to milliseconds
    if is_usual.mean() < EVEN_SHARE:
        return None
    step = float(steps[is_usual].mean())
    rate = rate_of_frame_time(step, 5 * SAME_TIME / is_usual.sum())
    return rate if SLOWEST_RATE <= rate <= FASTEST_RATE else None
