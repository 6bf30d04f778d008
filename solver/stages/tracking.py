"""MoSh's second stage: every frame's pose, for a performer whose shape and marker placement are known.

Key frames start cold. Then the frame rate rises in stages, each starting from the one before and smoothed as a whole.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..geometry.filters import blurred, resampled
from ..optim.kinematics import SkinPoints
from ..optim.normal_equations import FrameTerm, descend, linearise
from ..optim.pcg import refine
from ..optim.poses import Poses
from ..optim.terms.markers import NOISE, OUTLIER_DISTANCE, MarkerTerm
from ..optim.terms.pose_prior import PosePriorTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..optim.terms.toes import ToeFloorTerm
from ..options import Options
from ..priors.denoiser import denoised
from ..priors.probes import by_limb
from ..runtime.windows import by_window
from ..surroundings import Surroundings
from .contact_detection import ContactDetector
from .gap_filling import Filling, Gaps
from .initialisation import PoseInitialiser
from .limb_flips import unflipped
from .marker_faults import Fault, jitter
from .outlier_repair import OutlierRepair
from .tissue_fitting import TissueFit

KEY_RATE, ROUGH_KEY_RATE = 12.0, 10.0  # Hz
GROUP_RATE = 6.0  # Hz; frames within one such period share a preconditioner
SETTLED_RATE = 100.0  # Hz; a stage above it starts so close that one step is enough
MIDDLE_RATE = 28.0  # Hz at least; slower frames miss a footfall and the swing of the flesh
NOISY = 0.001  # metres of jitter above which the learned prior is used unasked
SKIN_SECONDS = 0.04  # over which a marker's miss must last, to be flesh and not jitter
MENDING_ROUNDS, FILLING_STEPS, SETTLING_STEPS = 6, 4, 5
FEWEST_KEY_MARKERS = 4


@dataclass(frozen=True, eq=False)
class Tracked:
    poses: Poses
    tissue: Array  # (F, T)
    contacts: Array  # (F, C)
    filled: Array  # (F, L) the limbs that the infiller placed
    faults: list[Fault]
    jitters: Array  # (N,) metres
    denoising: float  # the strength that was used


def track(
    points: SkinPoints,
    flesh: TissueFit,
    recorded: Array,
    rate: float,
    options: Options,
    around: Surroundings,
    progress: Callable[[float], None],
) -> Tracked:
    """For (F, N, 3) metres in the scene, NaN where unseen. `progress` gets the share done."""
    tracker, coarsest = _Tracker(points, flesh, recorded, rate, options), max(1, round(rate / KEY_RATE))
    middle = max(1, int(rate / MIDDLE_RATE + 0.01))
    progress(0)
    tracker.start(coarsest)
    progress(0.25)
    tracker.mend(recorded)
    mending, denoising = tracker.mending, options.denoise
    if denoising is None:
        denoising = float(np.median(mending.jitters) > NOISY)
    if denoising and len(recorded) > 4:
        tracker.denoise(denoising)
    progress(0.35)
    gaps = Gaps(points, flesh.shape, tracker.observed[..., 0].isfinite().cpu().numpy(), rate)
    tracker.step(middle)
    filling = tracker.fill(gaps)
    progress(0.5)
    touching = ContactDetector(points.skeleton, flesh.shape, rate, len(recorded), around.triangles)
    if options.contacts:
        expected = filling.contacts if filling else None
        if filling or around.triangles is not None:  # a limb must be out of the ground before it is held to it
            touching.find(tracker.poses, middle, expected, np.zeros_like(touching.contacts))
            for _ in range(1 if around.triangles is None else SETTLING_STEPS):
                tracker.step(middle, touching)
        touching.find(tracker.poses, middle, expected, around.contacts)
    strides = [middle] * (1 + 2 * (around.triangles is not None)) + [1] * (1 + (rate <= SETTLED_RATE))
    for number, stride in enumerate(strides, 1):
        tracker.step(stride, touching if options.contacts else None, with_tissue=True)
        progress(0.5 + 0.5 * number / len(strides))
    tissue = flesh.stilled(flesh.tissue(tracker.poses, tracker.observed, rate), touching.contacts, rate)
    filled = by_limb(gaps.hidden & bool(filling))
    return Tracked(tracker.poses, tissue, touching.contacts, filled, mending.faults, mending.jitters, denoising)


class _Tracker:
    """It holds the poses of every `stride`th frame."""

    def __init__(self, points: SkinPoints, flesh: TissueFit, recorded: Array, rate: float, options: Options) -> None:
        self.points, self.flesh, self.rate, self.options = points, flesh, rate, options
        self.mending = OutlierRepair(points, recorded, rate)
        self.observed, self.cold = self.mending.observed, PoseInitialiser(points, self.mending.observed)
        toes = ToeFloorTerm(points.skeleton, flesh.shape)
        self.priors: list[FrameTerm] = [self.cold.pose_prior, self.cold.limits, toes]

    def start(self, stride: int) -> None:
        counts = self.observed[..., 0].isfinite().sum(dim=1).cpu().numpy()
        self.poses, self.stride = _key_poses(self.cold, counts, stride), stride
        self.step(stride)

    def mend(self, recorded: Array) -> None:
        for _ in range(MENDING_ROUNDS):
            if not self.mending.look(self.poses, self.stride):
                break
            for _ in range(2):
                self.step(self.stride)
        self.mending.put_back(recorded, self.poses, self.stride)

    def denoise(self, strength: float) -> None:
        """Put the learned prior's markers in place of the observed ones. The skeleton takes out what it can first."""
        skeleton = self.points.skeleton
        for _ in range(2):
            self.step(1, smoothing=0)
        placed = self.points.placed(self.poses)
        noises = strength * jitter(placed.cpu().numpy()).clip(NOISY / 2)
        misses = (self.observed - placed).cpu().numpy()
        lasting, seen = (
            blurred(each, SKIN_SECONDS * self.rate) for each in (np.nan_to_num(misses), np.isfinite(misses))
        )
        skin = np.where(np.isfinite(misses), lasting / seen.clip(1e-3), np.nan)
        self.observed[:] = denoised(placed, skeleton.tensor(noises), self.rate) + skeleton.tensor(skin)
        self.mending.noise[:] = NOISE

    def fill(self, gaps: Gaps) -> Filling | None:
        learned = self.options.infill and gaps.hidden[:: self.stride].any()
        self.priors += gaps.bridge(self.poses, self.stride, leading_too=not self.options.infill)
        if not learned:
            return None
        filling = gaps.fill(self.poses, self.stride)
        self.priors += filling.terms
        hidden = self.points.skeleton.index(np.flatnonzero(gaps.hidden[:: self.stride].any(axis=1)))
        terms = [MarkerTerm(self.points, self.observed), *self.priors]
        for _ in range(FILLING_STEPS):
            self.poses.values[hidden] = descend(terms, self.points, self.poses[hidden], hidden * self.stride)[0].values
        self.step(self.stride)
        return filling

    def step(
        self, stride: int, touching: ContactDetector | None = None, with_tissue: bool = False, smoothing: float = 1
    ) -> None:
        """Go to every `stride`th frame, and improve all of them together."""
        skeleton, tissue = self.points.skeleton, None
        frames = torch.arange(0, len(self.observed), stride, device=skeleton.device)
        if with_tissue and not self.flesh.firm:  # bones and flesh take turns
            coarse = self.flesh.tissue(self.poses, self.observed[:: self.stride], self.rate / self.stride)
            tissue = skeleton.tensor(resampled(coarse, np.arange(len(self.observed)) / self.stride))
        if stride != self.stride:
            self.poses, self.stride = self.poses.between(frames.double() / self.stride, cubic=True), stride
        observed = self.observed if stride == 1 else _without_blanks(self.observed)
        terms = [MarkerTerm(self.points, observed, tissue=tissue, noise=self.mending.noise), *self.priors]
        terms += touching.holds(self.poses, stride) if touching else []
        smoothness = SmoothnessTerm(skeleton, self.rate / stride, smoothing * self.options.smoothing)
        refine(terms, smoothness, self.points, self.poses, frames, max(1, round(self.rate / stride / GROUP_RATE)))


def _without_blanks(observed: Tensor) -> Tensor:
    """A frame that a camera system dropped takes its neighbours' mean, or every sampled frame could be blank."""
    blank = observed[..., 0].isnan().all(dim=1).nonzero()[:, 0]
    neighbours = torch.stack([blank - 1, blank + 1]).clamp(0, len(observed) - 1)
    return observed.index_put((blank,), observed[neighbours].nanmean(dim=0)) if len(blank) else observed


def track_roughly(points: SkinPoints, observed: Array, rate: float, earlier: Poses | None) -> Poses:
    """Bones alone, for markers at about 30 Hz; from `earlier` poses if those are near."""
    skeleton, stride = points.skeleton, max(1, round(rate / ROUGH_KEY_RATE))
    start, frames = (
        PoseInitialiser(points, skeleton.tensor(observed)),
        torch.arange(len(observed), device=skeleton.device),
    )
    if (poses := earlier) is None:
        keys = _key_poses(start, np.isfinite(observed[..., 0]).sum(axis=1), stride)
        poses = keys.between(frames.double() / stride, cubic=True)
    for distance in (0.06, OUTLIER_DISTANCE):
        refine(start.terms(distance), SmoothnessTerm(skeleton, rate, 1), points, poses, frames, stride)
    return poses


def marker_sigmas(points: SkinPoints, observed: Array, poses: Poses) -> Array:
    """(F, N) metres along each axis by which each marker could be elsewhere, given the others of its frame."""
    skeleton = points.skeleton
    terms = MarkerTerm(points, skeleton.tensor(observed)), PosePriorTerm(skeleton, load_pose_prior()).scaled(4)

    def play(window: slice) -> Tensor:
        bones, frames = points.pose(poses[window]), torch.arange(window.start, window.stop, device=skeleton.device)
        factors = torch.linalg.cholesky_ex(linearise(terms, bones, frames).hessian).L
        moves = points.pose_jacobian(bones, factors.new_ones(len(frames), points.count))
        squares = torch.linalg.solve_triangular(factors, moves, upper=False).square().sum(dim=1)
        return squares.view(len(frames), -1, 3).mean(dim=2).sqrt().nan_to_num(1)

    return torch.cat(by_window(play, len(poses), skeleton.device)).cpu().numpy()


def _key_poses(start: PoseInitialiser, counts: Array, stride: int) -> Poses:
    """The pose at every `stride`th frame. `counts` is (F,) markers seen; frames with too few are interpolated."""
    skeleton = start.points.skeleton
    usable = np.flatnonzero(counts >= min(counts.max(), max(FEWEST_KEY_MARKERS, np.percentile(counts, 90) / 4)))
    wanted = np.arange(0, len(counts), stride)
    keys = np.unique(usable[np.searchsorted(usable, wanted).clip(max=len(usable) - 1)])
    frames = skeleton.index(keys)
    poses = Poses.joined(by_window(lambda window: start.solve(frames[window]), len(keys), skeleton.device))
    poses = unflipped(start.terms(), start.terms(0.1), start.points, poses, frames)
    positions = torch.as_tensor(np.interp(wanted, keys, np.arange(len(keys))), device=skeleton.device)
    return poses.between(positions, cubic=False)
