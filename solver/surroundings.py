"""What a user may add to a take: a set, and contacts of their own."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .arrays import Array
from .storage.archives import write_arrays

SET_FORMATS = (".glb", ".gltf", ".fbx", ".obj", ".ply", ".stl", ".blend")


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The set that a performer may touch, and contacts that replace the detected ones. Either may be left out.

    Contacts are for markers only.
    """

    triangles: Array | None = None  # (T, 3, 3) metres in the scene, where Z is up and the floor is at zero
    contacts: Array | None = None  # (F, C) whether each of the first performer's CONTACTS bears on the ground
    first_frame: int = 1  # the take's number for the first frame of `contacts`

    def within(self, first: int, count: int) -> "Surroundings":
        """Return the surroundings for `count` frames from `first`. Past either end, the contacts stay as they were."""
        if self.contacts is None:
            return self
        rows = (np.arange(count) + first - self.first_frame).clip(0, len(self.contacts) - 1)
        return replace(self, contacts=self.contacts[rows].astype(bool), first_frame=first)


def write_surroundings(around: Surroundings, path: Path) -> None:
    """Write the form in which surroundings reach the worker."""
    write_arrays(path, {name: value for name, value in vars(around).items() if value is not None})


def read_surroundings(path: Path) -> Surroundings:
    with np.load(path) as stored:
        return Surroundings(stored.get("triangles"), stored.get("contacts"), int(stored["first_frame"]))
