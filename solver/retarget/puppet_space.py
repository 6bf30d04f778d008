"""Where a puppet's space lies in the scene."""

from dataclasses import dataclass, replace

from ..arrays import Array
from ..geometry.rotations import sandwiched
from .puppet import Binding


@dataclass(frozen=True, eq=False)
class PuppetSpace:
    """scene point = origin + size · heading · (puppet's point − travel)

    A joint's turn is from its rest pose, which may face another way than the take.
    """

    binding: Binding
    heading: Array  # (3, 3) the take's rotation in the scene
    travel: Array | float = 0.0  # (F, 3) that is left out, for a character that stays in place

    def at_rest(self) -> "PuppetSpace":
        """Return the placement of the character's rest pose."""
        return replace(self, heading=self.binding.axes.T, travel=0.0)

    def points_to_scene(self, points: Array) -> Array:
        """Convert (..., F, 3) points."""
        return self.binding.origin + self.binding.size * (points - self.travel) @ self.heading.T

    def points_from_scene(self, points: Array) -> Array:
        """Convert (..., F, 3) points."""
        return (points - self.binding.origin) @ self.heading / self.binding.size + self.travel

    def turns_to_scene(self, turns: Array) -> Array:
        """Convert (..., 3, 3) rotations from rest."""
        return sandwiched(self.heading, turns, self.binding.axes)

    def turns_from_scene(self, turns: Array) -> Array:
        """Convert (..., 3, 3) rotations from rest."""
        return sandwiched(self.heading.T, turns, self.binding.axes.T)
