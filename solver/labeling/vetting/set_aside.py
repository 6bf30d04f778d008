"""The points that are kept from every performer: those on equipment, and those that nothing is to be made of."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array


@dataclass(frozen=True, eq=False)
class SetAside:
    """Masks of a cloud's (F, N) points. The network is not shown these points, and no marker gets them."""

    equipment: Array  # they may become a prop
    unused: Array  # they may not, being on a face or inside a body

    @staticmethod
    def nothing(shape: tuple[int, ...]) -> "SetAside":
        return SetAside(np.zeros(shape, bool), np.zeros(shape, bool))

    @property
    def points(self) -> Array:
        return self.equipment | self.unused

    def __or__(self, other: "SetAside") -> "SetAside":
        return SetAside(self.equipment | other.equipment, self.unused | other.unused)
