"""Filter and differentiate a body's motion over time, without a false stop at either end of the take."""

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothed, smoothstep

ACCELERATION_SMOOTHING = 0.035  # seconds; it takes out the markers' noise, and leaves the bounce of a run
GAIT_SMOOTHING = 0.35  # seconds, over which a gait's vigour is averaged; less would pulse with each step
RUNNING_BOUNCE = (2.8, 4.5)  # m/s² RMS at the hips. CMU's walks have up to 2, and its runs 6.


def continued(values: Array, count: int) -> Array:
    """Return (F, ...) values with `count` more at each end, which carry their trend on by point reflection."""
    return np.pad(values, [(count, count)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")


def trend(values: Array, sigma: float) -> Array:
    """Blur (F, ...) values by `sigma` frames, without slowing what is still moving at either end."""
    margin = int(3 * sigma) + 1
    return smoothed(continued(values, margin), sigma)[margin:-margin]


def velocities(values: Array, rate: float) -> Array:
    """Return the rates of change of (F, ...) values, a second. A single frame has none."""
    return np.gradient(continued(values, 1), axis=0)[1:-1] * rate


def accelerations(values: Array, rate: float) -> Array:
    return np.diff(continued(trend(values, ACCELERATION_SMOOTHING * rate), 1), 2, axis=0) * rate**2


def moving_rms(values: Array, rate: float) -> Array:
    """Return the moving root mean square of (F,) values, over about a stride."""
    margin = int(3 * GAIT_SMOOTHING * rate) + 1
    return np.sqrt(smoothed(np.pad(values**2, margin, "reflect"), GAIT_SMOOTHING * rate)[margin:-margin])


def bouncing(hip_heights: Array, rate: float) -> Array:
    """Return (F,) weights that are 0 where the hips bounce no more than in a walk, and 1 where they do as in a run."""
    return smoothstep(moving_rms(accelerations(hip_heights, rate), rate), *RUNNING_BOUNCE)
