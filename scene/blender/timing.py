"""Where a take's samples fall on the scene's timeline."""

import math
from dataclasses import dataclass
from typing import TypeVar

import bpy
import numpy as np

from ...solver.arrays import Array

Samples = TypeVar("Samples", float, Array)

TIMING = "fleshout_timing"  # on a take: that of its capture
EDITED_TIMING = "fleshout_edited_timing"  # on an edited take: that of the result
SAMPLE_TOLERANCE = 0.1  # of a step; a sample this far outside a range is within it, as keys' frames are rounded


@dataclass(frozen=True)
class Timing:
    """The map from a take's sample numbers to scene frames: frame = start + (sample − first) · step."""

    start: float  # the scene frame of sample number `first`
    step: float  # scene frames from one sample to the next
    first: int  # the number of the take's first sample

    def frame_of(self, sample: Samples) -> Samples:
        """Return the scene frame of a sample's number, or of each in an array."""
        return self.start + (sample - self.first) * self.step

    def frames(self, first: int, count: int) -> Array:
        """Return the (count,) scene frames of consecutive samples, from sample number `first` on."""
        return self.frame_of(first + np.arange(count))

    def samples_within(self, low: float, high: float) -> tuple[int, int]:
        """Return the numbers of the first and last sample between two scene frames."""
        first_offset = math.ceil((low - self.start) / self.step - SAMPLE_TOLERANCE)
        last_offset = math.floor((high - self.start) / self.step + SAMPLE_TOLERANCE)
        return self.first + first_offset, self.first + last_offset

    def store(self, take: bpy.types.Object) -> None:
        """Make this the timing of the take's capture."""
        take[TIMING] = vars(self)

    @staticmethod
    def of(take: bpy.types.Object) -> "Timing":
        """Return the timing of what the take's rig and props play, which is the result of any edits."""
        return Timing(**take.get(EDITED_TIMING, take[TIMING]).to_dict())

    @staticmethod
    def of_capture(take: bpy.types.Object) -> "Timing":
        """Return the timing of the take's markers and solves."""
        return Timing(**take[TIMING].to_dict())


def frame_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def is_time_stretched(scene: bpy.types.Scene) -> bool:
    return scene.render.frame_map_old != scene.render.frame_map_new


def set_frame_rate(scene: bpy.types.Scene, rate: float) -> None:
    """Set any rate in Hz. Blender's `fps` is a whole number, so `fps_base` makes up the difference."""
    scene.render.fps = max(1, round(rate))
    scene.render.fps_base = scene.render.fps / rate
