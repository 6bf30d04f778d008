"""Animation that loops. Its last sample repeats its first, moved by the cycle's travel.

A filter, a contact or a simulation needs to know what comes before and after. So a cycle is padded with more of itself,
processed as any other animation, cut out again, and closed.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .vectors import length

# The last pose may miss the first by the sum of these, as libraries' loops do. No capture comes so near by chance.
SEAM_TOLERANCE = 0.004  # of the figure's size
SEAM_STEP = 0.25  # of the way that it moves in one sample there
SEAM_SAMPLES = [0, 1, -2, -1]  # which are all that tell whether animation loops
FEWEST_SAMPLES = 3  # fewer are a pose, and no cycle


@dataclass(frozen=True, eq=False)
class Cycle:
    """A cycle of F samples, which is padded to P = before + F + after."""

    count: int  # F, with the sample that repeats the first
    travel: Array  # (3,) from the first sample to the last
    before: int
    after: int

    @staticmethod
    def of(points: Array, before: int, after: int) -> "Cycle | None":
        """Return the cycle of a figure's (F, N, 3) points, with so many samples of padding, or None if it has none."""
        if len(points) < FEWEST_SAMPLES or seam_gap(points) > seam_tolerance(points):
            return None
        return Cycle(len(points), (points[-1] - points[0]).mean(axis=0), before, after)

    def padded(self, values: Array) -> Array:
        """Return (P, ...) of (F, ...) values that repeat, such as rotations."""
        return values[self._samples() % (self.count - 1)]

    def travelled(self) -> Array:
        """Return the (P, 3) shifts that places need once they are padded: the travel of all whole cycles so far."""
        return np.outer(self._samples() // (self.count - 1), self.travel)

    def cut(self, values: Array) -> Array:
        """Return the cycle's own (F, ...) among (P, ...) values."""
        return values[self.before : self.before + self.count]

    def _samples(self) -> Array:
        return np.arange(-self.before, self.count + self.after)


def seam_gap(points: Array) -> float:
    """Return how far a figure's last (N, 3) points are from its first at most, apart from their common travel."""
    moves = points[-1] - points[0]
    return float(length(moves - moves.mean(axis=0)).max())


def seam_tolerance(points: Array) -> float:
    """Return the gap within which a figure's (F, N, 3) points loop."""
    step = min(seam_gap(points[:2]), seam_gap(points[-2:]))
    return SEAM_TOLERANCE * float(length(np.ptp(points[0], axis=0))) + SEAM_STEP * step


def closed(values: Array, change: Array | float = 0.0) -> Array:
    """Return (F, ...) values whose last is their first plus `change`. What they miss that by is spread evenly."""
    gap = values[0] + change - values[-1]
    return values + np.multiply.outer(np.linspace(0, 1, len(values)), gap).astype(values.dtype)
