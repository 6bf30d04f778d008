"""Take the bad samples out of the markers that are being tracked, or put them right."""

import numpy as np
from torch import Tensor

from ..arrays import Array
from ..geometry.filters import resampled
from ..geometry.rotations import rotated
from ..optim.kinematics import SkinPoints
from ..optim.poses import Poses
from ..optim.terms.markers import NOISE
from .marker_faults import Fault, fallen, jitter, slip, spikes, stretches

MOST_SLIPS = 4


class OutlierRepair:
    """It changes `observed`, the (F, N, 3) tensor that the marker terms read."""

    def __init__(self, points: SkinPoints, recorded: Array, rate: float) -> None:
        self._points, self._rate, self.jitters = points, rate, jitter(recorded)
        leaps = spikes(recorded, self.jitters)
        self.faults = stretches("spike", leaps)
        self.observed = points.skeleton.tensor(np.where(leaps[..., None], np.nan, recorded))
        self.noise = points.skeleton.tensor(np.hypot(NOISE, 2 * self.jitters))

    @property
    def _slips(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.kind == "slipped"]

    def look(self, poses: Poses, stride: int) -> bool:
        """Whether the poses of every `stride`th frame show a further fault. It is left out from now on."""
        misses, count = self._misses(self.observed[::stride], poses), len(self.observed)
        gone = resampled(fallen(misses, self._rate / stride).astype(np.float32), np.arange(count) / stride) > 0
        found = stretches("fell", gone)
        if not found and len(self._slips) < MOST_SLIPS and (slipped := slip(misses, self._rate / stride)):
            marker, first, last = slipped
            found = [Fault("slipped", marker, max(0, (first - 1) * stride + 1), min(count, (last + 1) * stride) - 1)]
        for fault in found:
            self.observed[fault.first : fault.last + 1, fault.marker] = np.nan
        self.faults += found
        return bool(found)

    def put_back(self, recorded: Array, poses: Poses, stride: int) -> None:
        """Give slipped markers back, moved on the body to where they were. `poses` were found without them."""
        for fault in self._slips:
            misses = self._misses(self._points.skeleton.tensor(recorded[::stride]), poses)[:, fault.marker]
            turns = self._points.rest_jacobian(self._points.pose(poses))[:, fault.marker].cpu().numpy()
            inside = slice(fault.first // stride + 1, fault.last // stride)
            frames = np.arange(fault.first + stride * (fault.first > 0), fault.last + 1 - stride)
            moved = rotated(resampled(turns, frames / stride), np.nanmedian(misses[inside], axis=0))
            self.observed[frames, fault.marker] = self._points.skeleton.tensor(recorded[frames, fault.marker] - moved)
        for fault in (fault for fault in self.faults if fault.kind != "slipped"):
            self.observed[fault.first : fault.last + 1, fault.marker] = np.nan

    def _misses(self, observed: Tensor, poses: Poses) -> Array:
        """(F, N, 3) in the body's rest axes."""
        return self._points.rest_misses(self._points.pose(poses), observed).cpu().numpy()
