"""MoSh's second stage: every frame's pose, for a performer whose shape and marker placement are known.

Key frames start cold. Then the frame rate rises in stages, each starting from the one before and smoothed as a whole.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from .cold_start import ColdStart
from .equations import FrameTerm, linearise
from .kinematics import SkinPoints
from .poses import Poses
from .sequence import smooth_steps
from .terms.smoothness import Smoothness
from .terms.toes import ToesAboveFloor
from .unflipping import unflipped

KEY_RATE = 12.0  # Hz
SETTLED_RATE = 100.0  # Hz; a stage above it starts so close that one step is enough
RATE_FACTOR = 3.5  # at most, from one stage to the next
FEWEST_KEY_MARKERS = 4
WINDOW = {"cpu": 512, "cuda": 8192}  # frames solved together
OVERLAP = 24  # frames at a window's end that the next one solves again
PINNED = 2  # frames before a window that hold its start


def track(
    points: SkinPoints, shape: Array, observed: Array, rate: float, smoothing: float, progress: Callable[[float], None]
) -> Poses:
    """`observed` is (F, N, 3) metres in the scene, NaN where unseen. `progress` gets the share that is done."""
    skeleton = points.skeleton
    start = ColdStart(points, skeleton.tensor(observed))
    stride = max(1, round(rate / KEY_RATE))
    strides = np.unique(np.geomspace(1, stride, 1 + int(np.ceil(np.log(stride) / np.log(RATE_FACTOR)))).round())
    stages = [(int(each), 1 if rate / each > SETTLED_RATE else 2) for each in strides[::-1]]
    work = np.cumsum([0, 12 / stride, *(steps / each for each, steps in stages)])

    def reporter(stage: int) -> Callable[[float], None]:
        return lambda share: progress(float(np.interp(stage + share, range(len(work)), work / work[-1])))

    poses = _key_poses(start, np.isfinite(observed[..., 0]).sum(axis=1), stride, reporter(0))
    terms = [*start.terms(), ToesAboveFloor(skeleton, shape)]
    for stage, (finer, steps) in enumerate(stages, 1):
        frames = torch.arange(0, len(observed), finer, device=skeleton.device)
        poses, stride = poses.between(frames.double() / stride, cubic=True), finer
        smoothness = Smoothness(skeleton, rate / stride, smoothing)
        _refine(terms, smoothness, points, poses, frames, steps, round(rate / stride / KEY_RATE), reporter(stage))
    return poses


def _key_poses(start: ColdStart, counts: Array, stride: int, progress: Callable[[float], None]) -> Poses:
    """The pose at every `stride`th frame. `counts` is (F,) markers seen; frames with too few are interpolated."""
    skeleton = start.points.skeleton
    usable = np.flatnonzero(counts >= min(counts.max(), max(FEWEST_KEY_MARKERS, np.percentile(counts, 90) / 4)))
    wanted = np.arange(0, len(counts), stride)
    keys = np.unique(usable[np.searchsorted(usable, wanted).clip(max=len(usable) - 1)])
    parts: list[Poses] = []
    for frames in skeleton.index(keys).split(WINDOW[skeleton.device.type]):
        parts.append(start.solve(frames))
        progress(0.6 * sum(map(len, parts)) / len(keys))
    poses = unflipped(start.terms(), start.terms(0.1), start.points, Poses.joined(parts), skeleton.index(keys))
    positions = torch.as_tensor(np.interp(wanted, keys, np.arange(len(keys))), device=skeleton.device)
    return poses.between(positions, cubic=False)


def _refine(
    terms: Sequence[FrameTerm],
    smoothness: Smoothness,
    points: SkinPoints,
    poses: Poses,
    frames: Tensor,
    steps: int,
    group: int,
    progress: Callable[[float], None],
) -> None:
    """Improve `poses` in place, window by window."""
    length = WINDOW[frames.device.type]
    for first in range(0, len(frames), length):
        pinned = min(first, PINNED)
        window = slice(first - pinned, first + length + OVERLAP)
        part = poses[window]
        for _ in range(steps):
            equations = linearise(terms, points.pose(part), frames[window])
            part = part.stepped(smooth_steps(equations, smoothness, part, pinned, max(group, 1)))
        poses.values[window] = part.values
        progress(min(1, (first + length) / len(frames)))
