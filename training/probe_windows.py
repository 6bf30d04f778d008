"""Windows of probes for the infiller: recorded motion on other bodies, varied in the ways that real takes vary.

There is little motion to learn from, and nearly all of it is upright on a floor. Without these variations the network
learns it by heart, and sets the feet of someone who hangs from a bar on the ground.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from cmu_motion import RATE, Clip
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import SEXES, BodyModel
from fleshout.solver.data.motion import Motion
from fleshout.solver.geometry.filters import resampled
from fleshout.solver.geometry.rotations import without_sign_jumps
from fleshout.solver.priors.infiller import INFILLER_RATE
from fleshout.solver.priors.probes import MIRRORED, PROBES, SOLES, TRUNK_PROBES, leg_length, probe_points
from fleshout.solver.simulation.sample import random_shape

BODIES = 256
SHAPE_SPREAD = 1.2  # times the population's
LENGTH_POWER = 0.75  # a clip is drawn by this power of its length, so that short clips of rare moves count for more
GLITCH_POWER = 8  # and by this power of its share of sound frames
REFIT_ODDS = 0.5  # for a clip on a borrowed skeleton, whose feet slide
SOLVE_ODDS = 3  # for a solve of real markers, whose feet and collar bones are as the infiller will meet them
KEYED_ODDS = 0.3  # for each keyed action, as they are many and short
LOOP_SECONDS = 8  # for which a keyed loop is repeated
SLOW = 0.25  # legs a second; a sole that is slower than this and lower than the next is down
LOW = 0.06  # legs

TEMPOS = (0.7, 1.45)
# The share of the windows that get each variation.
DRIFTING = 0.8  # the trunk and the arms drift, the legs have other habits, and the trunk's probes are scattered
BORROWED_ARMS = 0.12  # the arms are another clip's
BACKWARDS = 0.1
ON_TREADMILL = 0.06
SLOPING = 0.2
RAISED = 0.12
AIRBORNE = 0.14  # no foot bears anything, as when someone hangs, swings, swims or rides

# Standard deviations in radians, of what is added to a recorded pose.
POSTURE_DRIFTS = {"spine": 0.05, "neck": 0.1, "head": 0.12, "clavicle": 0.06, "shoulder": 0.2, "elbow": 0.15}
LEG_HABITS = {"hip.twist": 0.08, "hip.abduct": 0.02, "ankle.twist": 0.08}  # constant, so that planted feet stay put
LEG_DRIFTS = {"hip": 0.25, "knee": 0.3, "ankle": 0.25}  # in the air alone
STROKES = {"hip": 0.25, "knee": 0.35, "ankle": 0.15, "shoulder": 0.4, "elbow": 0.3}  # likewise, and periodic
STROKE_RATES = (0.3, 1.6)  # Hz
KNOT_SECONDS = 0.9  # between the knots of a drift
TRUNK_SCATTER = 0.012  # legs; solves from other marker sets tilt the pelvis and the chest differently
FLOOR_SCATTER = 0.008  # legs
SIZE_SPREAD = 0.025  # of the logarithm of a window's scale
HEIGHTS = (-0.1, 1.2)  # legs by which a platform raises the performer
SLOPE = 0.03  # radians
SWING_RATES = (0.25, 0.6)  # Hz, of a pendulum as long as a person or a rope
WIDEST_SWING = 1.3  # radians
PIVOT_HEIGHTS = (0.0, 2.0)  # legs over the pelvis
SPIN = 1.5  # the standard deviation of radians a second about the vertical


class Track(NamedTuple):
    """A clip at RATE, for any body."""

    rotations: Array  # (F, J, 4) local quaternions
    pelvis: Array  # (F, 3) in legs
    odds: float  # of being drawn


def track_of_clip(clip: Clip, body: BodyModel) -> Track:
    shape = body.shape_means[0]
    rotations, pelvis = clip.motion(body, shape)
    odds = len(pelvis) ** LENGTH_POWER * clip.good.mean() ** GLITCH_POWER * (1 if clip.exact else REFIT_ODDS)
    return Track(rotations, pelvis / leg_length(probe_points(body, shape)[0]), odds)


def track_of_motion(motion: Motion, is_keyed: bool) -> Track:
    """Return the track of a solve. A keyed action that ends as it begins is repeated."""
    step = motion.rate / RATE
    last = motion.frame_count - 1
    closes = np.allclose(np.abs(motion.rotations[0]), np.abs(motion.rotations[-1]), atol=0.05)
    closes &= np.allclose(motion.translations[0], motion.translations[-1], atol=0.02)
    samples = np.arange(LOOP_SECONDS * RATE) * step % last if is_keyed and closes else np.arange(0, last, step)
    leg = leg_length(probe_points(motion.performer.body, motion.performer.shape)[0])
    rotations = resampled(without_sign_jumps(motion.rotations), samples)
    odds = len(samples) ** LENGTH_POWER * (KEYED_ODDS if is_keyed else SOLVE_ODDS)
    return Track(rotations, resampled(motion.translations, samples) / leg, odds)


class ProbeWindows(NamedTuple):
    """B windows of T frames."""

    points: Tensor  # (B, T, P, 3) in legs
    soles_down: Tensor  # (B, T, 4)


class WindowSampler:
    """Draws windows of motion at the infiller's rate, and poses random bodies by them."""

    def __init__(self, tracks: Sequence[Track], body: BodyModel) -> None:
        rng = np.random.default_rng(0)
        shapes = [random_shape(body, SEXES[number % len(SEXES)], rng, SHAPE_SPREAD) for number in range(BODIES)]
        probes = np.array([probe_points(body, shape)[0] for shape in shapes])
        legs = np.array([leg_length(each) for each in probes])[:, None, None]
        carriers = probe_points(body, shapes[0])[1].argmax(axis=1)
        joints = _with_ancestors(carriers.tolist(), body.parents)  # the others move no probe
        self._rest_probes = _tensor(probes / legs)
        self._rest_joints = _tensor(np.array([body.rest_joints(shape)[joints] for shape in shapes]) / legs)
        self._carriers = [joints.index(joint) for joint in carriers]
        self._parents = [joints.index(parent) for parent in body.parents[joints[1:]]]
        arm_joints = ("clavicle", "upperarm", "lowerarm")
        self._is_arm = _tensor([body.joint_names[joint].startswith(arm_joints) for joint in joints])
        self._angle_axes = _tensor(body.angle_axes[joints])
        self._angle_names = body.angle_names.tolist()

        self._rotations = _tensor(np.concatenate([without_sign_jumps(track.rotations[:, joints]) for track in tracks]))
        self._pelvis = _tensor(np.concatenate([track.pelvis for track in tracks]))
        self._lengths = torch.tensor([len(track.pelvis) for track in tracks])
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._odds = _tensor([track.odds for track in tracks])

    def draw(self, count: int, length: int) -> ProbeWindows:
        rotations, pelvis = self._played(count, length)
        borrows = _some(count, BORROWED_ARMS) * self._is_arm[:, None]
        rotations = rotations.lerp(self._played(count, length)[0], borrows)

        drifts = _some(count, DRIFTING)[:, 0] * _uniform(0, 1.5, count, 1, 1)
        is_airborne = _some(count, AIRBORNE)
        angles = drifts * (self._drifting(count, length, POSTURE_DRIFTS) + self._normal_angles(count, LEG_HABITS))
        flailing = is_airborne[:, 0] * _uniform(0, 1.3, count, 1, 1)
        angles += flailing * self._drifting(count, length, LEG_DRIFTS)
        angles += flailing * _some(count, 0.5)[:, 0] * self._stroking(count, length)
        added = _rotations(torch.einsum("bta,jca->btjc", angles, self._angle_axes))
        points = self._posed(_matrices(rotations) @ added, pelvis, TRUNK_SCATTER * drifts)
        points = points.lerp(points[:, :, MIRRORED] * _tensor([-1, 1, 1]), _some(count, 0.5))

        soles = points[:, :, SOLES]
        speeds = torch.gradient(soles, dim=1)[0].norm(dim=3) * INFILLER_RATE
        soles_down = (speeds < SLOW) & (soles[..., 2] < LOW) & (is_airborne[..., 0] == 0)
        points = _on_other_ground(points).lerp(_in_the_air(points), is_airborne)
        return ProbeWindows(points * (SIZE_SPREAD * torch.randn(count, 1, 1, 1)).exp(), soles_down)

    def _played(self, count: int, length: int) -> tuple[Tensor, Tensor]:
        """Return the (B, T, J, 4) rotations and the (B, T, 3) pelvis of random windows, at random tempos."""
        steps = RATE / INFILLER_RATE * _uniform(*np.log(TEMPOS), count, 1).exp()
        spans = steps * (length - 1)
        tracks = (self._odds * (self._lengths - 2 > spans)).multinomial(1)
        times = torch.arange(length) * steps + _uniform(0, 1, count, 1) * (self._lengths[tracks] - 2 - spans)
        times = times.lerp(times.flip(1), _some(count, BACKWARDS)[:, 0, 0])
        rows = self._starts[tracks] + times.long()
        shares = times.frac()[..., None]
        rotations = normalize(self._rotations[rows].lerp(self._rotations[rows + 1], shares[..., None]), dim=3)
        return rotations, self._pelvis[rows].lerp(self._pelvis[rows + 1], shares)

    def _sigmas(self, by_name: dict[str, float]) -> Tensor:
        """Return each angle's (A,) standard deviation, by its name or its joint's. Knees and elbows only bend."""
        sigmas = []
        for name in self._angle_names:
            joint, _, movement = name.partition(".")
            joint = joint.partition("_")[0]
            is_locked = joint in ("knee", "elbow") and movement != "flex"
            sigmas.append(0 if is_locked else by_name.get(f"{joint}.{movement}", by_name.get(joint, 0)))
        return _tensor(sigmas)

    def _normal_angles(self, count: int, sigmas: dict[str, float]) -> Tensor:
        return self._sigmas(sigmas) * torch.randn(count, 1, len(self._angle_names))

    def _drifting(self, count: int, length: int, sigmas: dict[str, float]) -> Tensor:
        """Return (B, T, A) angles that wander slowly."""
        knots = torch.randn(count, len(self._angle_names), 1, 1 + round(length / INFILLER_RATE / KNOT_SECONDS))
        wandering = interpolate(knots, (1, length), mode="bicubic", align_corners=True)[:, :, 0].mT
        return self._without_overstretched_knees(self._sigmas(sigmas) * wandering)

    def _stroking(self, count: int, length: int) -> Tensor:
        """Return (B, T, A) angles that oscillate at one rate, with the sides together or in turn."""
        names = self._angle_names
        left_twins = [names.index(name.replace("_r.", "_l.")) for name in names]
        amplitudes = self._normal_angles(count, STROKES)[..., left_twins]
        phases = _uniform(0, 2 * np.pi, count, 1, len(names))[..., left_twins]
        phases = phases + np.pi * _some(count, 0.6)[:, 0] * _tensor(["_r." in name for name in names])
        cycles = _uniform(*STROKE_RATES, count, 1, 1) * _seconds(length)[:, None]
        return self._without_overstretched_knees(amplitudes * (2 * np.pi * cycles + phases).sin())

    def _without_overstretched_knees(self, angles: Tensor) -> Tensor:
        is_knee = _tensor([name.startswith("knee") for name in self._angle_names])
        return angles - is_knee * angles.amin(dim=1, keepdim=True).clamp(max=0)

    def _posed(self, rotations: Tensor, pelvis: Tensor, scatters: Tensor) -> Tensor:
        """Return the (B, T, P, 3) probes of random bodies, for (B, T, J, 3, 3) rotations and (B, 1, 1) scatters."""
        bodies = torch.randint(BODIES, (len(pelvis),))
        joints = self._rest_joints[bodies, None]
        probes = self._rest_probes[bodies]
        probes[:, :TRUNK_PROBES] += scatters * torch.randn(len(pelvis), TRUNK_PROBES, 3)
        orientations = [rotations[:, :, 0]]
        positions = [pelvis]

        def carried(joint: int, point: Tensor) -> Tensor:
            offset = (point - joints[:, :, joint])[..., None]
            return positions[joint] + (orientations[joint].flatten(1, 2) @ offset[:, 0]).view_as(pelvis)

        for joint, parent in enumerate(self._parents, 1):
            positions.append(carried(parent, joints[:, :, joint]))
            orientations.append(orientations[parent] @ rotations[:, :, joint])
        return torch.stack([carried(joint, probes[:, None, probe]) for probe, joint in enumerate(self._carriers)], 2)


def _on_other_ground(points: Tensor) -> Tensor:
    """Return (B, T, P, 3) points on treadmills, slopes and platforms."""
    count, length = points.shape[:2]
    level = _tensor([1, 1, 0])
    travel = (points[:, -1:, :1] - points[:, :1, :1]) * level
    points = points - _some(count, ON_TREADMILL) * torch.linspace(0, 1, length)[:, None, None] * travel

    centres = points.mean(dim=(1, 2), keepdim=True)
    slopes = _rotations(SLOPE * _some(count, SLOPING)[:, 0] * level * torch.randn(count, 1, 3))
    points = centres + (points - centres) @ slopes

    heights = _some(count, RAISED) * _uniform(*HEIGHTS, count, 1, 1, 1)
    return points + (heights + FLOOR_SCATTER * torch.randn(count, 1, len(PROBES), 1)) * (1 - level)


def _in_the_air(points: Tensor) -> Tensor:
    """Return (B, T, P, 3) points that have lost most of their travel, and that lean, swing and spin off the floor."""
    count, length = points.shape[:2]
    level = _tensor([1, 1, 0])
    seconds = _seconds(length)[:, None]
    hips = points[:, :, :2].mean(dim=2, keepdim=True)
    travel = (hips - hips.mean(dim=1, keepdim=True)) * _uniform(0, 1, count, 1, 1, 1) ** 3

    def level_axes() -> Tensor:
        return normalize(level * torch.randn(count, 1, 3), dim=2)

    leans = _some(count, 0.5)[:, 0] * _uniform(0, np.pi, count, 1, 1) * level_axes()
    spins = _some(count, 0.3)[:, 0] * SPIN * torch.randn(count, 1, 1) * seconds * (1 - level)
    cycles = _uniform(*SWING_RATES, count, 1, 1) * seconds + _uniform(0, 1, count, 1, 1)
    swings = WIDEST_SWING * _uniform(0, 1, count, 1, 1) ** 2 * (2 * np.pi * cycles).sin() * level_axes()
    pivots = _uniform(*PIVOT_HEIGHTS, count, 1, 1, 1) * (1 - level)
    points = ((points - hips) @ (_rotations(leans) @ _rotations(spins)) - pivots) @ _rotations(swings) + travel

    # A take without a floor gets one at its lowest point, which may be anywhere from here down.
    clearances = HEIGHTS[1] * _uniform(0, 1, count, 1, 1, 1) ** 2
    return points + (clearances - points[..., 2:].amin(dim=(1, 2), keepdim=True)) * (1 - level)


def _with_ancestors(joints: list[int], parents: Array) -> list[int]:
    found = {0}
    for joint in joints:
        while joint not in found:
            found.add(joint)
            joint = int(parents[joint])
    return sorted(found)


def _rotations(rotvecs: Tensor) -> Tensor:
    halves = rotvecs.square().sum(dim=-1, keepdim=True).sqrt() / 2
    return _matrices(torch.cat([halves.cos(), rotvecs / 2 * (halves / torch.pi).sinc()], dim=-1))


def _matrices(quaternions: Tensor) -> Tensor:
    w, x, y, z = quaternions.movedim(-1, 0).contiguous()
    rows = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    entries = 2 * torch.stack([entry for row in rows for entry in row])
    return entries.movedim(0, -1).unflatten(-1, (3, 3)).contiguous()


def _seconds(length: int) -> Tensor:
    return torch.arange(length) / INFILLER_RATE


def _some(count: int, share: float) -> Tensor:
    """Return (count, 1, 1, 1) zeros and ones, with about that share of ones."""
    return (torch.rand(count, 1, 1, 1) < share).float()


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def _tensor(values: Array | list) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)
