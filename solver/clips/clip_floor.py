"""Find the floor under a clip, from where its feet stand."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle
from ..geometry.filters import smoothed
from ..retarget.puppet import Pose
from ..retarget.touch.moving_bodies import NO_FLOOR_DEPTH

FLAT = np.cos(np.radians(20))  # of a sole that may be standing
LEVEL_SPEED = 0.08  # m/s up or down, under which it may be
UPRIGHT = 0.75  # of the legs' length: the hips' height over a sole that carries the body, and does not dangle
SPEED_SMOOTHING = 0.02  # seconds, so that jitter does not count as speed
LOW_SHARE = 0.2  # of the standing samples, that may be under the floor; so on stairs it is at their foot
UNDER_SHARE = 0.1  # of all samples, in which a sole may be well under it
SAME_LEVEL = 0.025  # metres within which soles are on one floor
LEAST_STANDING = 0.15  # the share of a clip in which they must be, to overrule a floor that the rig shows
DRIFT = 0.07  # metres; a sole that stands so near the floor is on it, and the capture has drifted
DRIFT_SPEED = 0.04  # m/s at which a floor may drift further; a walk up a ramp of 1 in 20 is faster
DRIFT_STEP = 0.25  # seconds between the moments at which that is followed
HIGHEST_PLATFORM = 0.5  # metres; a figure that stands no higher may be left on what it was animated on
DRIFT_EASING = 0.2  # seconds


@dataclass(frozen=True, eq=False)
class StandingSoles:
    """The lower sole in F samples."""

    heights: Array  # (F,) metres
    is_standing: Array  # (F,) whether it is flat, and keeps its height
    is_upright: Array  # (F,) whether the hips are high above it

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
        hips = pose.hips[:, 2] - heights
        return StandingSoles(heights, could_stand[samples, lower] & (hips > 0), hips > UPRIGHT * pose.puppet.leg_length)

    def cut(self, cycle: Cycle) -> "StandingSoles":
        """Return a padded cycle's own samples. Its padding may climb from under the floor."""
        return StandingSoles(cycle.cut(self.heights), cycle.cut(self.is_standing), cycle.cut(self.is_upright))

    def floor(self, known: float | None, lowest_joint: float, depth: float, has_platforms: bool) -> float:
        """Return the floor's height. `known` is where the rig stands at rest.

        That is the floor unless the soles surely stand elsewhere: by more than `depth` under it, or above it. If the
        clip `has_platforms`, or the feet only dangle, they must be far above.
        """
        levels = self.heights[self.is_standing]
        if not len(levels):
            if known is not None:
                return known
            return 0.0 if -NO_FLOOR_DEPTH < lowest_joint < HIGHEST_PLATFORM else lowest_joint
        is_on_floor = np.abs(levels - np.quantile(levels, LOW_SHARE, method="lower")) < SAME_LEVEL
        found = float(min(np.median(levels[is_on_floor]), np.quantile(self.heights, UNDER_SHARE) + SAME_LEVEL))
        if known is None:
            return found
        is_sure = is_on_floor.sum() >= LEAST_STANDING * len(self.heights)
        is_carried = self.is_upright[self.is_standing][is_on_floor].any()
        height = DRIFT if is_carried and not has_platforms else HIGHEST_PLATFORM
        return found if is_sure and not -depth < found - known < height else known

    def drifts(self, floor: float, rate: float, may_wander: bool) -> Array:
        """Return the (F,) metres by which the ground under the feet strays from the floor, as a suit's does.

        It stays within DRIFT of the floor, unless it `may_wander` further slowly.
        """
        offsets = self.heights - floor
        is_on_ground = self.is_standing & (np.abs(offsets) < DRIFT)
        if not is_on_ground.any():
            return np.zeros(len(offsets))
        if may_wander:
            is_on_ground |= _wandering(offsets, self.is_standing, rate)
            is_on_ground |= _wandering(offsets[::-1], self.is_standing[::-1], rate)[::-1]
        samples = np.flatnonzero(is_on_ground)
        return smoothed(np.interp(np.arange(len(offsets)), samples, offsets[samples]), DRIFT_EASING * rate)


def _wandering(offsets: Array, is_standing: Array, rate: float) -> Array:
    """Return (F,) whether a sole at those offsets from the floor stands on ground that has slowly left that floor.

    The ground's level follows the soles that stand near it, at DRIFT_SPEED at most. So a stair leaves it behind.
    """
    is_on_ground = np.zeros(len(offsets), bool)
    step = max(1, round(DRIFT_STEP * rate))
    most_change = DRIFT_SPEED * step / rate
    level = np.nan  # until a sole has stood on the floor itself
    for first in range(0, len(offsets), step):
        samples = first + np.flatnonzero(is_standing[first : first + step])
        if not len(samples):
            continue
        offset = float(np.median(offsets[samples]))
        if abs(offset - level) < DRIFT:
            level += float(np.clip(offset - level, -most_change, most_change))
            is_on_ground[samples] = np.abs(offsets[samples] - level) < DRIFT
        elif abs(offset) < SAME_LEVEL:
            level = offset
    return is_on_ground
