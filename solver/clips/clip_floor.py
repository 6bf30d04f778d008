"""Find the floor under a clip, from where its feet stand."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothed
from ..retarget.puppet import Pose
from ..retarget.touch.moving_bodies import NO_FLOOR_DEPTH

FLAT = np.cos(np.radians(20))  # of a sole that may be standing
LEVEL_SPEED = 0.08  # m/s up or down, under which it may be
SPEED_SMOOTHING = 0.02  # seconds, so that jitter does not count as speed
LOW_SHARE = 0.2  # of the standing samples, that may be under the floor; so on stairs it is at their foot
UNDER_SHARE = 0.1  # of all samples, in which a sole may be well under it
SAME_LEVEL = 0.025  # metres within which soles are on one floor
LEAST_STANDING = 0.15  # the share of a clip in which they must be, to overrule a floor that the rig shows
DRIFT = 0.07  # metres; a sole that stands so near the floor is on it, and the capture has drifted
HIGHEST_PLATFORM = 0.5  # metres; a figure that stands no higher is left on what it was animated on
DRIFT_EASING = 0.2  # seconds


@dataclass(frozen=True, eq=False)
class StandingSoles:
    """The lower sole in F samples."""

    heights: Array  # (F,) metres
    is_standing: Array  # (F,) whether it is flat, and keeps its height

    @staticmethod
    def of(pose: Pose, sole_heights: Array, rate: float) -> "StandingSoles":
        """Return it for the body's pose, and the (F, 2) heights of its left and right sole."""
        samples = np.arange(len(sole_heights))
        lower = sole_heights.argmin(axis=1)
        feet = [pose.puppet[f"foot_{side}"] for side in "lr"]
        steady = smoothed(sole_heights, SPEED_SMOOTHING * rate)
        speeds = np.abs(np.gradient(steady, axis=0)) * rate if len(steady) > 1 else np.zeros_like(steady)
        could_stand = (pose.turns[:, feet, 2, 2] > FLAT) & (speeds < LEVEL_SPEED)
        heights = sole_heights[samples, lower]
        return StandingSoles(heights, could_stand[samples, lower] & (heights < pose.hips[:, 2]))

    def floor(self, known: float | None, lowest: float) -> float:
        """Return the floor's height. `known` is where the rig stands at rest, and `lowest` the clip's lowest joint."""
        levels = self.heights[self.is_standing]
        if not len(levels):
            if known is not None:
                return known
            return 0.0 if -NO_FLOOR_DEPTH < lowest < HIGHEST_PLATFORM else lowest
        on_floor = levels[np.abs(levels - np.quantile(levels, LOW_SHARE, method="lower")) < SAME_LEVEL]
        found = float(min(np.median(on_floor), np.quantile(self.heights, UNDER_SHARE) + SAME_LEVEL))
        if known is None:
            return found
        is_sure = len(on_floor) >= LEAST_STANDING * len(self.heights)
        return found if is_sure and not -DRIFT < found - known < HIGHEST_PLATFORM else known

    def drifts(self, floor: float, rate: float) -> Array:
        """Return the (F,) metres by which the ground under the feet strays from the floor, as a suit's does."""
        samples = np.flatnonzero(self.is_standing & (np.abs(self.heights - floor) < DRIFT))
        if not len(samples):
            return np.zeros(len(self.heights))
        offsets = np.interp(np.arange(len(self.heights)), samples, self.heights[samples] - floor)
        return smoothed(offsets, DRIFT_EASING * rate)
