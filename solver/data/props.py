"""A rigid object that moves with a take."""

from dataclasses import dataclass, replace

from ..arrays import Array


@dataclass(frozen=True, eq=False)
class Prop:
    """Its pose in each of the K frames in which it was seen."""

    name: str
    labels: tuple[str, ...]  # of its markers
    frames: Array  # (K,) ascending, as the take numbers them
    rotations: Array  # (K, 4) quaternions, wxyz, from how it lay when it was first seen
    positions: Array  # (K, 3) metres in the scene: the centroid of its markers
    radius: float  # metres: the mean distance from there to its markers

    def between(self, first: int, last: int) -> "Prop":
        """Return its poses from frame `first` to frame `last`."""
        kept = (first <= self.frames) & (self.frames <= last)
        return replace(self, frames=self.frames[kept], rotations=self.rotations[kept], positions=self.positions[kept])
