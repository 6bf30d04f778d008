"""A character's way over the floor. Its steps are in proportion to its legs already."""

import numpy as np

from ..geometry.filters import runs, smoothed
from .foot_planting import foot_contacts
from .puppet import HEIGHT, Pose

SWAY = 0.4  # seconds; in place, the hips keep what motion is quicker
SHORTEST_LEAP, TAKE_OFF = 0.22, 0.03  # seconds: longer than a runner's flight, and the easing at both ends
FALLING = 6.0  # m/s², which tells a leap from a climb


def lengthen_leaps(pose: Pose, performance: Pose, rate: float) -> None:
    """To the character's size. The time in the air is given, so with short legs a leap would look weightless."""
    body, frames = performance.puppet, np.arange(len(pose.hips))
    gain = HEIGHT / body.vertices[:, 2].max() - pose.puppet.leg_length / body.leg_length
    airborne = ~np.any([contact.planted for contact in foot_contacts(performance, rate).values()], axis=0)
    extra = np.zeros_like(pose.hips)
    for first, last in runs(airborne):
        flight, seconds = performance.hips[first : last + 1], (last - first) / rate
        arc = flight[:, 2] - np.linspace(flight[0, 2], flight[-1, 2], len(flight))
        if gain > 0 and seconds > SHORTEST_LEAP and 8 * arc.max() / seconds**2 > FALLING:
            extra[first : last + 1, 2] = arc
            extra[:, :2] += performance.hips[frames.clip(first, last), :2] - flight[0, :2]
    pose.hips[:] += gain * smoothed(extra, TAKE_OFF * rate)


def stay_in_place(pose: Pose, rate: float) -> None:
    reach = round(4 * SWAY * rate)
    path = np.pad(pose.hips[:, :2], ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    pose.hips[:, :2] -= smoothed(path, SWAY * rate)[reach : reach + len(pose.hips)]
