"""Solve evenly spaced key frames from scratch, as the start of tracking."""

import numpy as np
import torch

from ..arrays import Array
from ..optim.poses import Poses
from ..runtime.windows import by_window
from .initialisation import PoseInitialiser
from .limb_flips import repair_limb_flips

FEWEST_KEY_MARKERS = 4  # fewer cannot place even the trunk with any margin
FEWEST_KEY_SHARE = 0.25  # of the markers that a well-seen frame has
WELL_SEEN_PERCENTILE = 90  # among the frames, by their count of markers


def solve_key_frames(initialiser: PoseInitialiser, stride: int) -> Poses:
    """Return the pose at every `stride`th frame of the initialiser's markers.

    For a frame with too few markers, the next one with enough is solved instead, and the poses are interpolated.
    """
    skeleton = initialiser.points.skeleton
    marker_counts = initialiser.observed[..., 0].isfinite().sum(dim=1).cpu().numpy()
    usable = _usable_frames(marker_counts)
    wanted = np.arange(0, len(marker_counts), stride)
    next_usable = np.searchsorted(usable, wanted).clip(max=len(usable) - 1)
    keys = np.unique(usable[next_usable])

    frames = skeleton.index(keys)
    poses = Poses.joined(by_window(lambda window: initialiser.solve(frames[window]), len(keys), skeleton.device))
    poses = repair_limb_flips(initialiser, poses, frames)
    positions = torch.as_tensor(np.interp(wanted, keys, np.arange(len(keys))), device=skeleton.device)
    return poses.between(positions, cubic=False)


def _usable_frames(marker_counts: Array) -> Array:
    """Return the frames whose (F,) counts of markers are enough to solve from. There is always at least one."""
    enough = max(FEWEST_KEY_MARKERS, FEWEST_KEY_SHARE * np.percentile(marker_counts, WELL_SEEN_PERCENTILE))
    return np.flatnonzero(marker_counts >= min(marker_counts.max(), enough))
