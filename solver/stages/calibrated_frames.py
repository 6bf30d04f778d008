"""The frames that a calibration fitted, by which its takes are judged before any is tracked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..arrays import Array


@dataclass(frozen=True, eq=False)
class CalibratedFrames:
    """K frames of one take, with N markers."""

    rotations: Array  # (K, J, 4) local quaternions
    translations: Array  # (K, 3) metres: the pelvis, over the floor that the soles give
    errors: Array  # (K, N) metres, NaN where unseen

    def of_markers(self, columns: Sequence[int]) -> "CalibratedFrames":
        return replace(self, errors=self.errors[:, columns])
