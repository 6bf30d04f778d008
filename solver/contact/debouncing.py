"""Take the flicker out of contacts. Tracking, video and retargeting all detect them with these constants."""

from ..arrays import Array
from ..geometry.filters import runs

LOAD_DEPTH = 0.003  # metres above the lowest point, over which a point's share of the load falls to 1 / e
VELOCITY_SMOOTHING = 0.015  # seconds, so that jitter does not count as speed
SHORTEST_RUN = 0.04  # seconds; a briefer contact, or a briefer break in one, is flicker
FOOT_ROLL = 0.007  # metres by which a heel or a toe may be higher than the rest of its foot, and still bear
HIGHEST_HELD = 0.15  # metres; skin that is higher is not held, even by a contact that the user gave


def debounced(states: Array, rate: float) -> Array:
    """Debounce (F,) states: fill the briefest false runs, and then clear the briefest true ones.

    A run at either end is kept, since it may go on outside the take.
    """
    states = states.copy()
    for value in (False, True):
        for first, last in runs(states == value):
            is_brief = last - first + 1 < SHORTEST_RUN * rate
            is_inside = first > 0 and last < len(states) - 1
            if is_brief and is_inside:
                states[first : last + 1] = not value
    return states
