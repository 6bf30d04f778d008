"""Solve evenly spaced key frames from scratch, as the start of tracking."""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..optim.poses import Poses
from ..runtime.progress_shares import Advance, unwatched
from .initialisation import ANNEALING, AnnealingStep, PoseInitialiser
from .limb_flips import repair_limb_flips

FEWEST_KEY_MARKERS = 4  # fewer cannot place even the trunk with any margin
FEWEST_KEY_SHARE = 0.25  # of the markers that a well-seen frame has
WELL_SEEN_PERCENTILE = 90  # among the frames, by their count of markers

ROUGH_STEPS = ANNEALING[:3]  # which find the right basin
CLOSING_STEP = AnnealingStep(0.05, 1)  # of every key frame; the repair of flipped limbs begins with another
SCRATCH_INTERVAL = 3  # key frames from one that is always solved from scratch to the next
FURTHEST_START = 0.12  # metres that any marker may be from an interpolated pose, for that to be a good start


def solve_key_frames(initialiser: PoseInitialiser, stride: int, advance: Advance = unwatched) -> Poses:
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
    poses = _rough_poses(initialiser, frames)
    advance(0.4)
    poses = initialiser.annealed(poses, frames, [CLOSING_STEP])
    advance(0.6)
    poses = repair_limb_flips(initialiser, poses, frames)
    positions = torch.as_tensor(np.interp(wanted, keys, np.arange(len(keys))), device=skeleton.device)
    return poses.between(positions, cubic=False)


def _rough_poses(initialiser: PoseInitialiser, frames: Tensor) -> Poses:
    """Return poses near the markers of (K,) frames.

    Few are solved from scratch, and the others are interpolated. Where the body moves so fast that this misses a
    marker, they are solved from scratch too.
    """
    positions = torch.arange(len(frames), device=frames.device) / SCRATCH_INTERVAL
    poses = initialiser.solve(frames[::SCRATCH_INTERVAL], ROUGH_STEPS)
    poses = poses.between(positions.clamp(max=len(poses) - 1), cubic=False)
    misses = (initialiser.points.placed(poses) - initialiser.observed[frames]).norm(dim=2)
    is_far = (misses > FURTHEST_START).any(dim=1)
    is_far[::SCRATCH_INTERVAL] = False
    far = is_far.nonzero()[:, 0]
    if len(far):
        poses.values[far] = initialiser.solve(frames[far], ROUGH_STEPS).values
    return poses


def _usable_frames(marker_counts: Array) -> Array:
    """Return the frames whose (F,) counts of markers are enough to solve from. There is always at least one."""
    enough = max(FEWEST_KEY_MARKERS, FEWEST_KEY_SHARE * np.percentile(marker_counts, WELL_SEEN_PERCENTILE))
    return np.flatnonzero(marker_counts >= min(marker_counts.max(), enough))
