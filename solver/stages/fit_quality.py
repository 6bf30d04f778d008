"""How well a body fits the points that it was tracked through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .marker_faults import Fault


@dataclass(frozen=True, eq=False)
class FitQuality:
    """Of N markers or keypoints in F frames."""

    labels: tuple[str, ...]
    errors: Array  # (F, N) metres from the model's point to the observed one; NaN where that is unseen or faulty
    faults: Sequence[Fault]  # the samples that were left out or put back
    jitters: Array  # metres, for as many of the first points as it was measured for
    denoising: float  # the strength that was used
    measured_tissue: Mapping[str, bool]  # for each region of flesh, whether points see it
    device: str
    invented: Sequence[str] = ()  # the parts of the body that no point shows, such as "arm_l"
    fill_errors: Array | None = None  # (F, L) metres by which each of LIMBS is likely off where it was filled

    @cached_property
    def frame_errors(self) -> Array:
        """(F,) metres: the mean of each frame's errors, or NaN if it has none."""
        return np.ma.masked_invalid(self.errors.astype(float)).mean(axis=1).filled(np.nan)
