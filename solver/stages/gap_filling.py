"""Fill the stretches in which the markers do not say where a limb is."""

import copy
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..geometry.filters import distances_to, resampled
from ..optim.kinematics import SkinPoints
from ..optim.normal_equations import FrameTerm
from ..optim.poses import ROOT_DOFS, Poses
from ..optim.terms.markers import NOISE
from ..optim.terms.targets import AngleTargetTerm, PointTargetTerm
from ..priors.infiller import RATE, WINDOW, Infiller, filling_loss, load_infiller
from ..priors.probes import PROBES, SOLES, TRUNK, leg_length, probe_points

# A probe or an angle is hidden where its play is this many times that with all markers, and these metres or radians.
HIDDEN_FACTOR, HIDDEN_PROBE, HIDDEN_ANGLE = 1.8, 0.018, 0.12
LOST_PROBE, LOST_TRUNK = 0.07, 0.04  # metres of play that are too much in any layout
FREE_ANGLE = 0.6  # radians of play in an angle that no marker sees
SHORTEST = 0.12  # seconds; smoothness bridges a shorter gap
JOINING = 0.3  # seconds
TRUST = 1.2  # over the infiller's expected miss: the weight of its word
LEADING = ("hip_*", "knee_?.flex", "ankle_?.flex", "shoulder_*", "elbow_?.flex")  # the angles that the probes set
DRIFT = (0.05, 0.35)  # radians by which another angle strays from a straight line, and per second of the gap
TUNING_STEPS, STEPS_PER_SECOND, TUNING_BATCH, TUNING_RATE = (8, 60), 4, 6, 3e-4
ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


@dataclass(frozen=True, eq=False)
class Filling:
    terms: list[FrameTerm]
    contacts: Array  # (F, 4) its log odds for the heels and then the toes, or NaN where they are seen


class Gaps:
    def __init__(self, markers: SkinPoints, shape: Array, seen: Array, rate: float) -> None:
        """`seen` is (F, N)."""
        skeleton, (rest, weights) = markers.skeleton, probe_points(markers.skeleton.body, shape)
        self._probes, self._leg, self._rate = SkinPoints(skeleton, shape, rest, weights), leg_length(rest), rate
        packed = np.packbits(np.r_[seen.any(axis=0)[None], seen], axis=1)
        _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        probes, angles = (each[kinds] for each in self._play(markers, np.r_[seen.any(axis=0)[None], seen][firsts]))
        hidden = probes[1:] > (HIDDEN_FACTOR * probes[0]).clip(HIDDEN_PROBE, LOST_PROBE)
        hidden[:, :TRUNK] = False
        for upper, first in ((True, 2), (False, 0)):  # without shoulders or hips, their limbs have nothing to go by
            if probes[0, first] > LOST_TRUNK:
                hidden[:, [name.startswith(("crown", "face", "elbow", "wrist")) == upper for name in PROBES]] = False
        lengths = np.add(*distances_to(np.pad(~hidden, ((1, 1), (0, 0)), constant_values=True)))[1:-1] - 1
        self.hidden = hidden & (lengths > SHORTEST * rate)
        self._loose = angles[1:] > np.maximum(HIDDEN_FACTOR * angles[0], HIDDEN_ANGLE)

    def _play(self, markers: SkinPoints, patterns: Array) -> tuple[Array, Array]:
        """Of (U, P) probes and (U, A) angles in a usual pose, for (U, N) sets of seen markers."""
        skeleton, prior = markers.skeleton, load_pose_prior()
        bones = markers.pose(Poses(skeleton.tensor(np.r_[0, 0, 0, 1, 0, 0, 0, prior.shares @ prior.means][None])))
        seen, probes = (
            each.pose_jacobian(bones, bones.axes.new_ones(1, each.count))[0] for each in (markers, self._probes)
        )
        rows = seen.unflatten(1, (-1, 3)).transpose(0, 1) / NOISE
        free = skeleton.tensor(np.diag([1.0] * ROOT_DOFS + list(prior.spreads().clip(max=FREE_ANGLE) ** -2)))
        parts = []
        for part in skeleton.tensor(patterns).split(512):
            spread = torch.linalg.inv(torch.tensordot(part, rows @ rows.mT, 1) + free)
            moves = ((spread @ probes) * probes).sum(dim=1).unflatten(1, (-1, 3)).sum(dim=2)
            parts.append((moves, spread.diagonal(dim1=1, dim2=2)[:, ROOT_DOFS:]))
        first, second = (torch.cat(each).clamp(min=0).sqrt().cpu().numpy() for each in zip(*parts))
        return first, second

    def bridge(self, poses: Poses, stride: int, leading_too: bool) -> list[FrameTerm]:
        """Put the loose angles of every `stride`th frame on straight lines, and return what keeps them near."""
        if not self._loose.any():
            return []
        skeleton, angles = self._probes.skeleton, poses.angles.cpu().numpy().copy()
        count, loose = len(self._loose), self._loose[::stride]
        lines = np.zeros(self._loose.shape, np.float32)
        for angle, known in enumerate(~loose.T):
            if known.any():
                lines[:, angle] = np.interp(np.arange(count) / stride, np.flatnonzero(known), angles[known, angle])
        usable = self._loose & (~loose).any(axis=0)
        poses.angles[:] = skeleton.tensor(np.where(usable[::stride], lines[::stride], angles))
        names = skeleton.body.angle_names
        led = [leading_too or not any(fnmatch(name, pattern) for pattern in LEADING) for name in names]
        drifts = DRIFT[0] + DRIFT[1] * np.minimum(*distances_to(~self._loose)) / self._rate
        return [AngleTargetTerm(skeleton.tensor(lines), skeleton.tensor(usable * led / drifts**2))]

    def fill(self, poses: Poses, stride: int) -> Filling:
        """From the poses of every `stride`th frame."""
        skeleton, count, step = self._probes.skeleton, len(self.hidden), self._rate / RATE
        moments = np.arange(max(3, round((count - 1) / step) + 1))
        moments = moments * (step := max(count - 1, 1) / moments[-1])
        at = torch.as_tensor(moments.clip(max=count - 1) / stride, device=skeleton.device)
        points = self._probes.placed(poses.between(at, cubic=True)).float() / self._leg
        apart = np.minimum(*distances_to(self.hidden))[moments.round().astype(int).clip(max=count - 1)]
        hidden, rim = apart < stride, (apart >= stride) & (apart < stride + step + 0.5)
        known, network = torch.as_tensor(~hidden & ~rim, device=skeleton.device), load_infiller(skeleton.device)
        filled = _tuned(network, points, known)(points[None], known[None])
        frames = np.arange(count) / step
        misses, odds = (resampled(each[0].cpu().numpy(), frames) for each in (filled.misses, filled.contacts))
        edges = np.minimum(*distances_to(~self.hidden)) / self._rate
        gives = np.minimum(misses * self._leg, 0.01 + 0.4 * edges).clip(0.005) / TRUST
        joined = filled.points[0] + skeleton.tensor(_faded_in((points - filled.points[0]).cpu().numpy(), hidden))
        targets = _spline(joined * self._leg, skeleton.tensor(frames))
        term = PointTargetTerm(self._probes, targets, skeleton.tensor(self.hidden / gives))
        return Filling([term], np.where(self.hidden[:, SOLES], odds, np.nan)[:, [0, 2, 1, 3]])


def _faded_in(misses: Array, hidden: Array) -> Array:
    """The infiller also fills a rim of seen frames. Its (T, P, 3) misses there die away into the (T, P) hidden ones."""
    waits, frames = np.stack(distances_to(~hidden)), np.arange(len(hidden))[:, None]
    pulls = 1 / (waits + 1e-6)
    shares = pulls / pulls.sum(axis=0).clip(1e-9) * np.exp(-waits / (JOINING * RATE))
    ends = np.clip([frames - waits[0], frames + waits[1]], 0, len(hidden) - 1).astype(int)
    return (shares[..., None] * misses[ends, np.arange(hidden.shape[1])]).sum(axis=0)


def _spline(values: Tensor, positions: Tensor) -> Tensor:
    """(T, P, 3) values at fractional frames, by Catmull and Rom."""
    before = positions.long().clamp(max=len(values) - 2)
    t, slopes = (positions - before)[:, None, None], torch.gradient(values, dim=0)[0]
    step = values[before + 1] - values[before]
    return (
        values[before] + t * step + t * (1 - t) * ((1 - t) * (slopes[before] - step) - t * (slopes[before + 1] - step))
    )


@torch.inference_mode(False)
@torch.enable_grad()
def _tuned(network: Infiller, points: Tensor, known: Tensor) -> Infiller:
    """A copy that has practised on this take: its own gaps are moved to where the truth is known."""
    rng, length = np.random.default_rng(0), min(WINDOW, len(points))
    points, known, gaps = points.clone(), known.clone(), np.flatnonzero((~known & known.any(dim=0)).any(dim=1).cpu())
    steps = min(round(STEPS_PER_SECOND * len(gaps) / RATE), TUNING_STEPS[1])
    if steps < TUNING_STEPS[0] or length < WINDOW:
        return network
    tuned = copy.deepcopy(network).requires_grad_()
    weights, frames = list[Tensor](tuned.parameters()), np.arange(length)
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    counts = [each.new_zeros(()) for each in weights]
    for step in range(steps):
        own = torch.as_tensor(rng.integers(len(points) - length + 1, size=(TUNING_BATCH, 1)) + frames)
        others = (rng.choice(gaps, (TUNING_BATCH, 1)) - rng.integers(length, size=(TUNING_BATCH, 1)) + frames) % len(
            points
        )
        shown = known[torch.as_tensor(others)]
        loss = filling_loss(tuned(points[own], known[own] & shown), points[own], known[own] & ~shown)
        tuned.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        slopes = [each.grad for each in weights if each.grad is not None]
        rate = TUNING_RATE * min((step + 1) / 4, 1.0 - step / steps)
        with torch.no_grad():  # the class Adam would first import torch's compiler, which takes seconds
            adam(weights, slopes, means, squares, [], counts, fused=True, lr=rate, **ADAM)
    return tuned.requires_grad_(False)
