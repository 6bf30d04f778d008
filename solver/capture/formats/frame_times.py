"""What a table's column of times says of its rate and of the frames that it skips. The times are rounded, or jitter."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ..limits import MOST_FRAMES

MOST_DECIMALS = 6  # times that have more are taken to be good to this many, since some were single precision
SINGLE_PRECISION = 2.0**-22  # of a time
LATEST_TIME = 1e20  # nanoseconds since 1970 stay below it
# Where rounded times allow several rates, the first of these wins, and then a whole number.
CAMERA_RATES = (120, 100, 60, 30, 240, 200, 50, 25, 250, 180, 150, 300, 360, 500, 24, 90)
TELEVISION = 1000 / 1001  # NTSC's rates are this share of whole ones, as 29.97 is of 30
RATE_DECIMALS = 2  # of any other rate
LONG_INTERVAL = 1.5  # times the usual interval, beyond which rows have frames between them
MOST_ROUNDING = 0.9  # of the last decimal, that is allowed for in an interval; at 100 Hz a whole 0.01 is a frame


def frames_at_times(path: Path, times: Array) -> Array:
    """Return the (R,) index of each row's frame, which is its own unless the (R,) times show that some are left out."""
    rows = np.arange(len(times))
    is_time = np.abs(times) < LATEST_TIME
    if is_time.sum() < 2:
        return rows
    times = np.interp(rows, rows[is_time], times[is_time])
    intervals = np.diff(times)
    if (backwards := np.flatnonzero(intervals < 0)).size:
        pair = f"{times[backwards[0] + 1]:g} after {times[backwards[0]]:g}"
        raise FleshoutError(f"{path} has the time {pair}; put its rows in order.")
    if not intervals.any() or _lie_on_frames(rows, times, _fitted_rate(rows, times)):
        return rows
    rounding = _last_decimal(times)
    # The median of rounded intervals is itself rounded, and their mean is not.
    usual = intervals[intervals < 2 * np.median(intervals) + 1.5 * rounding].mean()
    if not usual > 0:
        return rows
    is_long = intervals > max(LONG_INTERVAL * usual, usual + MOST_ROUNDING * rounding)
    usual = intervals[~is_long].mean() or usual
    steps = np.where(is_long, np.round(intervals / usual).clip(max=MOST_FRAMES), 1)
    return np.r_[0, steps.cumsum()].astype(np.int64)


def timed_rate(frames: Array, seconds: Array, stated: Sequence[float] = ()) -> float:
    """Return the rate of rows at these (R,) frames and times, or NaN if the times do not tell.

    It is the first of the `stated` rates that they bear out, or else the plainest rate that they do.
    """
    is_time = np.abs(seconds) < LATEST_TIME
    frames, seconds = frames[is_time], seconds[is_time]
    if len(frames) < 2 or not (fitted := _fitted_rate(frames, seconds)) > 0:
        return np.nan
    whole = round(fitted)
    candidates = [*stated, *CAMERA_RATES, whole, round(whole * TELEVISION, 3)]
    borne_out = (rate for rate in candidates if rate > 0 and _lie_on_frames(frames, seconds, rate))
    return float(next(borne_out, round(fitted, RATE_DECIMALS)))


def _fitted_rate(frames: Array, times: Array) -> float:
    """Return the least-squares slope of the frames over the times, or zero."""
    centred = frames - frames.mean()
    covariance = float(centred @ (times - times[0]))
    return float(centred @ centred) / covariance if covariance > 1e-12 else 0.0


def _lie_on_frames(frames: Array, times: Array, rate: float) -> bool:
    """Say whether tᵢ = t₀ + frameᵢ / rate for some t₀, but for rounding."""
    elapsed = times - times[0]
    tolerance = 0.999 * _last_decimal(times) + SINGLE_PRECISION * np.abs(elapsed).max()
    return rate > 0 and bool(np.ptp(elapsed - frames / rate) < tolerance)


def _last_decimal(times: Array) -> float:
    """Return the step to which the times are rounded, such as 0.001."""
    for decimals in range(MOST_DECIMALS):
        if np.allclose(times, times.round(decimals), rtol=1e-15, atol=1e-9):
            return 10.0**-decimals
    return 10.0**-MOST_DECIMALS
