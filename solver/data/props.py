"""A rigid object that moves with a take."""

from dataclasses import dataclass, replace

from ..arrays import Array
from ..geometry.rotations import quaternion_product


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
        """Return its poses from frame `first` to frame `last`. Its rotations then count from the first of those."""
        kept = (first <= self.frames) & (self.frames <= last)
        rotations = self.rotations[kept]
        from_first = quaternion_product(rotations, rotations[:1] * (1, -1, -1, -1))
        return replace(self, frames=self.frames[kept], rotations=from_first, positions=self.positions[kept])
