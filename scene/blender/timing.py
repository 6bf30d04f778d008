"""Where a take's samples fall on the scene's timeline."""

import math
from dataclasses import dataclass

import bpy
import numpy as np

from ...solver.arrays import Array


@dataclass(frozen=True)
class Timing:
    start: float  # the scene frame of sample number `first`
    step: float  # scene frames from one sample to the next
    first: int

    def frames(self, first: int, count: int) -> Array:
        """(count,) the scene frames of consecutive samples."""
        return self.start + (first - self.first + np.arange(count)) * self.step

    def samples_within(self, low: float, high: float) -> tuple[int, int]:
        """The numbers of the first and last sample between two scene frames."""
        first, last = ((frame - self.start) / self.step for frame in (low, high))
        return self.first + math.ceil(first - 0.1), self.first + math.floor(last + 0.1)

    def store(self, take: bpy.types.Object) -> None:
        take["fleshout_timing"] = vars(self)

    @staticmethod
    def of(take: bpy.types.Object) -> "Timing":
        return Timing(**take["fleshout_timing"].to_dict())


def frame_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def set_frame_rate(scene: bpy.types.Scene, rate: float) -> None:
    scene.render.fps = max(1, round(rate))
    scene.render.fps_base = scene.render.fps / rate
