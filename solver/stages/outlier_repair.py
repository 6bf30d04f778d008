"""Take the faulty samples out of the markers that are being tracked, or correct them."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from ..arrays import Array
from ..geometry.filters import resampled
from ..geometry.rotations import rotated
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.markers import MARKER_SIGMA
from .marker_faults import Fault, estimate_jitter, faults_from_mask, find_fallen, find_slip, find_spikes

MOST_SLIPS = 4  # in a take; each costs a round of refitting
JITTER_FACTOR = 2  # on a marker's jitter in its sigma, so that a noisy marker yields to its neighbours


class OutlierRepair:
    """Keep a repaired copy of a take's markers, `observed`, which the marker terms read and this changes in place.

    Spikes show in a marker's own track, and are dropped at once. Markers that fell or slipped show only against poses.
    """

    def __init__(self, points: SkinPoints, recorded: Array, rate: float) -> None:
        """`recorded` is (F, N, 3) metres, NaN where unseen."""
        self._points = points
        self._recorded = recorded
        self._rate = rate
        self.jitters = estimate_jitter(recorded)
        self.sigmas = points.skeleton.tensor(np.hypot(MARKER_SIGMA, JITTER_FACTOR * self.jitters))
        spikes = find_spikes(recorded, self.jitters)
        self.faults = faults_from_mask("spike", spikes)
        without_spikes = recorded.copy()
        without_spikes[spikes] = np.nan
        self.observed = points.skeleton.tensor(without_spikes)

    def drop_next_faults(self, poses: Poses, stride: int) -> bool:
        """Drop the samples of the faults that the poses of every `stride`th frame show. Return whether there were any.

        A fault pulls the pose, and so disturbs other markers' residuals. The grossest go first: all fallen markers, or
        else the largest slip.
        """
        residuals = self._rest_residuals(self.observed[::stride], poses)
        found = self._fallen_markers(residuals, stride) or self._largest_slip(residuals, stride)
        self._drop(found)
        self.faults += found
        return bool(found)

    def restore_slipped_markers(self, poses: Poses, stride: int) -> None:
        """Bring back the slipped samples, each moved over the skin to where its marker sat before the slip.

        `poses` are those of every `stride`th frame, and were fitted without those samples.
        """
        for slip in self._slips():
            self._restore(slip, poses, stride)
        self._drop([fault for fault in self.faults if fault.kind != "slipped"])  # a slip may span other faults

    def _fallen_markers(self, residuals: Array, stride: int) -> list[Fault]:
        coarse = find_fallen(residuals, self._rate / stride)
        positions = np.arange(len(self.observed)) / stride
        fallen = resampled(coarse.astype(np.float32), positions) > 0  # up to the good poses on either side
        return faults_from_mask("fell", fallen)

    def _largest_slip(self, residuals: Array, stride: int) -> list[Fault]:
        if len(self._slips()) >= MOST_SLIPS:
            return []
        slip = find_slip(residuals, self._rate / stride)
        if slip is None:
            return []
        # The slip happened somewhere between two poses, so the fault reaches up to the good one.
        first = max(0, (slip.first - 1) * stride + 1)
        last = min(len(self.observed), (slip.last + 1) * stride) - 1
        return [replace(slip, first=first, last=last)]

    def _restore(self, slip: Fault, poses: Poses, stride: int) -> None:
        skeleton = self._points.skeleton
        residuals = self._rest_residuals(skeleton.tensor(self._recorded[::stride]), poses)[:, slip.marker]
        rest_offset = np.nanmedian(residuals[slip.first // stride + 1 : slip.last // stride], axis=0)

        # Within a stride of its ends, the marker may be on either side of the slip. Those samples stay out.
        first = slip.first + stride if slip.first > 0 else 0
        frames = np.arange(first, slip.last + 1 - stride)
        world_from_rest = self._points.rest_jacobian(self._points.pose(poses))[:, slip.marker].cpu().numpy()
        offsets = rotated(resampled(world_from_rest, frames / stride), rest_offset)
        self.observed[frames, slip.marker] = skeleton.tensor(self._recorded[frames, slip.marker] - offsets)

    def _drop(self, faults: list[Fault]) -> None:
        for fault in faults:
            self.observed[fault.frames, fault.marker] = np.nan

    def _slips(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.kind == "slipped"]

    def _rest_residuals(self, observed: Tensor, poses: Poses) -> Array:
        """Return the (F, N, 3) metres from the model's markers to the observed ones, in the body's rest axes."""
        return self._points.rest_residuals(self._points.pose(poses), observed).cpu().numpy()
