"""Find the pose that capture software puts around a clip, for retargeting. It is no part of the performance."""

import numpy as np

from ..arrays import Array
from ..geometry.vectors import length
from ..retarget.puppet import Puppet
from .neutral_pose import LEVEL_ARM, arm_elevation, is_neutral, places_of, stature_of

FEWEST_SAMPLES = 4  # that show a jolt and what follows it
LONGEST_HOLD = 1.0  # seconds for which such a pose may be held
LONGEST_BLEND = 0.12  # seconds in which it becomes the performance, if the clip was resampled
HANGING_ARM = -0.92  # the sine of an upper arm's elevation, under which the figure merely stands there

# Distances are the mean over the joints, as shares of the height.
STILL = 1e-4  # from one sample to the next
SAME_POSE = 2e-3
LEAST_JOLT = 0.015  # a second difference
JOLT_RATIO = 5.0  # of that to the performance's usual one
PEAK_RATIO = 1.5  # and to its largest, since animation that is blocked out goes from pose to pose by jolts
ANOTHER_POSE = 0.1


def calibration_samples(puppet: Puppet, heads: Array, rate: float, is_cycle: bool) -> tuple[int, int]:
    """Return how many of the first and of the last of (F, N, 3) heads are a pose for calibration.

    At the start that is a T-pose, an A-pose or the rest pose. A keyed action may well snap into an idle that is like
    the last two. So at the end, and in what would be a cycle, it is a T-pose alone.
    """
    if len(heads) < FEWEST_SAMPLES:
        return 0, 0
    may_lead = _is_t_pose(puppet, heads[0]) if is_cycle else _is_for_calibration(puppet, heads)
    may_trail = _is_t_pose(puppet, heads[-1])
    reach = max(len(heads) // 2, FEWEST_SAMPLES) if may_lead and may_trail else len(heads)  # not to the other's jolt
    leading = _samples_before_jolt(puppet, heads[:reach], rate) if may_lead else 0
    trailing = _samples_before_jolt(puppet, heads[::-1][:reach], rate) if may_trail else 0
    return leading, trailing


def _samples_before_jolt(puppet: Puppet, heads: Array, rate: float) -> int:
    """Return how many samples hold the first pose, if that is then left with a jolt that the performance lacks."""
    stature = stature_of(places_of(puppet, heads[0]))
    beginning = heads[: round((LONGEST_HOLD + 2) * rate)] / stature
    held = int((length(np.diff(beginning, axis=0)).mean(axis=1) > STILL).argmax())
    jolts = np.r_[0, length(np.diff(beginning, 2, axis=0)).mean(axis=1)]
    blend_end = held + 1 + max(1, round(LONGEST_BLEND * rate))
    if held > LONGEST_HOLD * rate or blend_end >= len(jolts):
        return 0
    later = jolts[blend_end:]
    threshold = max(LEAST_JOLT, JOLT_RATIO * np.percentile(later, 75), PEAK_RATIO * later.max())
    is_jolt = jolts[:blend_end] > threshold
    return int(np.flatnonzero(is_jolt)[-1]) if is_jolt[held + 1 :].any() else 0


def _is_t_pose(puppet: Puppet, heads: Array) -> bool:
    places = places_of(puppet, heads)
    return is_neutral(places) and arm_elevation(places) > LEVEL_ARM


def _is_for_calibration(puppet: Puppet, heads: Array) -> bool:
    """Return whether the first of (F, N, 3) poses is a T-pose, an A-pose, or a rest pose that is unlike the next.

    An exporter may have taken the performance's own first pose for the rest pose.
    """
    first = places_of(puppet, heads[0])
    if is_neutral(first) and arm_elevation(first) > HANGING_ARM:
        return True
    poses = np.array([puppet.heads, heads[0], heads[1]])
    from_rest, to_next = length(np.diff(poses - poses[:, :1], axis=0)).mean(axis=1) / stature_of(first)
    return bool(from_rest < SAME_POSE and to_next > ANOTHER_POSE)
