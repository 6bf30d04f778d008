"""MoSh's second stage: every frame's pose, for a performer whose shape and marker placement are known.

Key frames start cold. Then the frame rate rises in stages, each starting from the one before and smoothed as a whole.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.pose_prior import load_pose_prior
from .cold_start import ColdStart
from .equations import FrameTerm, linearise
from .flesh import Flesh
from .kinematics import SkinPoints
from .poses import Poses
from .sequence import smooth_steps
from .terms.markers import OUTLIER_DISTANCE, Markers
from .terms.smoothness import Smoothness
from .terms.toes import ToesAboveFloor
from .terms.usual_pose import UsualPose
from .unflipping import unflipped

KEY_RATE, ROUGH_KEY_RATE = 12.0, 10.0  # Hz
SETTLED_RATE = 100.0  # Hz; a stage above it starts so close that one step is enough
TISSUE_RATE = 25.0  # Hz; slower frames miss the swing of the flesh
RATE_FACTOR = 3.5  # at most, from one stage to the next
FEWEST_KEY_MARKERS = 4
WINDOW = {"cpu": 512, "cuda": 8192}  # frames solved together
OVERLAP = 24  # frames at a window's end that the next one solves again
PINNED = 2  # frames before a window that hold its start


def track(
    points: SkinPoints, flesh: Flesh, observed: Array, rate: float, smoothing: float, progress: Callable[[float], None]
) -> tuple[Poses, Array]:
    """Poses and (F, T) tissue for (F, N, 3) metres in the scene, NaN where unseen. `progress` gets the share done."""
    skeleton = points.skeleton
    start = ColdStart(points, skeleton.tensor(observed))
    stride = max(1, round(rate / KEY_RATE))
    strides = np.unique(np.geomspace(1, stride, 1 + int(np.ceil(np.log(stride) / np.log(RATE_FACTOR)))).round())
    steps = [int(each) for each in strides[::-1] for _ in range(1 if rate / each > SETTLED_RATE else 2)]
    work = np.cumsum([0, 12 / stride, *(1 / each for each in steps)])

    def reporter(stage: int) -> Callable[[float], None]:
        return lambda share: progress(float(np.interp(stage + share, range(len(work)), work / work[-1])))

    poses = _key_poses(start, np.isfinite(observed[..., 0]).sum(axis=1), stride, reporter(0))
    priors: list[FrameTerm] = [start.usual_pose, start.limits, ToesAboveFloor(skeleton, flesh.shape)]
    tissue = None
    for step, finer in enumerate(steps, 1):
        frames = torch.arange(0, len(observed), finer, device=skeleton.device)
        if rate / stride >= TISSUE_RATE and not flesh.firm:  # bones and flesh take turns
            coarse, moments = flesh.tissue(poses, start.observed[::stride], rate / stride), np.arange(len(observed))
            tissue = skeleton.tensor(np.transpose([np.interp(moments, moments[::stride], mode) for mode in coarse.T]))
        poses, stride = poses.between(frames.double() / stride, cubic=True), finer
        terms = [Markers(points, start.observed, tissue=tissue), *priors]
        smoothness, group = Smoothness(skeleton, rate / stride, smoothing), max(1, round(rate / stride / KEY_RATE))
        _refine(terms, smoothness, points, poses, frames, group, reporter(step))
    return poses, flesh.tissue(poses, start.observed, rate)


def track_roughly(points: SkinPoints, observed: Array, rate: float, earlier: Poses | None) -> Poses:
    """Bones alone, for markers at about 30 Hz; from `earlier` poses if those are near."""
    skeleton, stride = points.skeleton, max(1, round(rate / ROUGH_KEY_RATE))
    start, frames = ColdStart(points, skeleton.tensor(observed)), torch.arange(len(observed), device=skeleton.device)
    if (poses := earlier) is None:
        keys = _key_poses(start, np.isfinite(observed[..., 0]).sum(axis=1), stride, lambda share: None)
        poses = keys.between(frames.double() / stride, cubic=True)
    for distance in (0.06, OUTLIER_DISTANCE):
        _refine(start.terms(distance), Smoothness(skeleton, rate, 1), points, poses, frames, stride, lambda share: None)
    return poses


def marker_play(points: SkinPoints, observed: Array, poses: Poses) -> Array:
    """(F, N) metres along each axis by which each marker could be elsewhere, given the others of its frame."""
    skeleton, parts = points.skeleton, []
    terms = Markers(points, skeleton.tensor(observed)), UsualPose(skeleton, load_pose_prior()).scaled(4)
    for frames in torch.arange(len(poses), device=skeleton.device).split(WINDOW[skeleton.device.type]):
        bones = points.pose(poses[frames])
        factors = torch.linalg.cholesky_ex(linearise(terms, bones, frames).hessian).L
        moves = points.pose_jacobian(bones, factors.new_ones(len(frames), points.count))
        squares = torch.linalg.solve_triangular(factors, moves, upper=False).square().sum(dim=1)
        parts.append(squares.view(len(frames), -1, 3).mean(dim=2).sqrt().nan_to_num(1))
    return torch.cat(parts).cpu().numpy()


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
    group: int,
    progress: Callable[[float], None],
) -> None:
    """Improve `poses` by one step, in place, window by window."""
    length = WINDOW[frames.device.type]
    for first in range(0, len(frames), length):
        pinned = min(first, PINNED)
        window = slice(first - pinned, first + length + OVERLAP)
        part = poses[window]
        equations = linearise(terms, points.pose(part), frames[window])
        poses.values[window] = part.stepped(smooth_steps(equations, smoothness, part, pinned, group)).values
        progress(min(1, (first + length) / len(frames)))
