"""Fingers that follow their markers. Each hand is solved on its own, after the body, in the hand's rest space."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import BodyModel
from ..capture.layout import Site
from ..geometry.filters import blurred
from ..geometry.rotations import matrices_from_quaternions, quaternion_product, quaternions_from_rotvecs
from ..geometry.vectors import unit

SPELLINGS = ("thumb|thm", "index|idx", "middle|mdl|mid", "ring|rng", "pinky|pinkie|little|pnk")
LABEL = re.compile(rf"(?:l|left|r|right)[\W_]*(?:hand)?[\W_]*(?:({')|('.join(SPELLINGS)}))[\W_]*(\d*|tip)", re.I)
# A finger's five angles: twist, spread and flexion at the knuckle, then flexion at the two joints after it.
JOINT_OF_ANGLE = np.array([0, 0, 0, 1, 2])
LIMITS = np.radians([[(-8, 8), (-30, 30), (-45, 80), (-28, 85), (-22, 65)]] * 5)
LIMITS[0] = np.radians([(-35, 35), (-45, 45), (-45, 45), (-25, 55), (-35, 70)])
OWN_SPREADS = np.array([(0.2, 0.4, 0.4, 0.3, 0.3)] + [(0.04, 0.15, 0.3, 0.2, 0.12)] * 4)  # radians
CURL = np.array([0, 0, 0.5, 0.7, 0.45])  # radians: how a finger closes
NOISE = 0.004  # metres
STANDOFF = 0.013  # metres from a finger's bone to a marker on its back
PLACEMENT_SPREADS, HAND_SPREAD = (0.01, 0.003), 0.012  # metres: a marker along and across its bone, and all together
SAMPLES, BATCH = 60, 2048  # frames
EASING = 0.015  # seconds


def finger_named(label: str) -> tuple[int, int] | None:
    """The index of the finger in a label such as LIDX2, and its number, which grows towards the tip."""
    if not (found := LABEL.fullmatch(label)):
        return None
    *fingers, number = found.groups()
    return [bool(finger) for finger in fingers].index(True), int(number) if number.isdigit() else 99


def follow_fingers(
    body: BodyModel, shape: Array, motion: tuple[Array, Array], observed: Array, sites: Sequence[Site], rate: float
) -> tuple[Array, Array]:
    """The (F, J, 4) rotations of `motion` with its fingers on the (F, M, 3) markers, and the model's markers."""
    rotations, markers = motion[0].copy(), np.zeros(observed.shape, np.float32)
    for side, sign in (("l", 1), ("r", -1)):
        if not (own := [number for number, site in enumerate(sites) if sign * site.position[0] > 0]):
            continue
        hand = _Hand(body, shape, side)
        turns, wrists = (part[:, hand.joint] for part in body.pose_joints(shape, *motion, only=[hand.joint]))
        local = _without_gaps((observed[:, own] - wrists[:, None]) @ turns)
        some = local[:: 1 + len(local) // SAMPLES]
        hand.place(some, [finger_named(sites[number].label) for number in own])
        angles = np.concatenate([hand.solve(part) for part in np.split(local, range(BATCH, len(local), BATCH))])
        angles = blurred(angles, EASING * rate)
        markers[:, own] = hand.markers(angles)[0] @ turns.swapaxes(1, 2) + wrists[:, None]
        steps = quaternions_from_rotvecs(angles[..., None] * hand.axes)
        knuckles = quaternion_product(quaternion_product(steps[:, :, 0], steps[:, :, 1]), steps[:, :, 2])
        rotations[:, hand.bones] = np.concatenate([knuckles[:, :, None], steps[:, :, 3:]], axis=2)
    return rotations, markers


class _Hand:
    """Five fingers of three bones and five angles, with M markers. Positions are metres from the wrist at rest."""

    def __init__(self, body: BodyModel, shape: Array, side: str) -> None:
        self.joint = body.joint_index(f"hand_{side}")
        self.bones = np.array([[body.joint_index(f"{name}_0{n}_{side}") for n in (1, 2, 3)] for name in FINGERS])
        joints = body.rest_joints(shape)
        self.heads, tails = (each[self.bones] - joints[self.joint] for each in (joints, body.rest_tails(shape)))
        self.lengths, hinges = tails - self.heads, np.tile(body.hinges[self.joint], (5, 1))
        along = unit(self.lengths)
        palm = np.cross(hinges[0], along[2, 0])
        hinges[0] = unit(np.cross(along[0, 1], self.heads[4, 0] + 0.03 * palm - self.heads[0, 1]))  # across the palm
        self.backs = unit(np.cross(along, hinges[:, None]))
        self.axes = np.stack([along[:, 0], self.backs[:, 0], hinges, hinges, hinges], axis=1)
        together = np.outer([0.3, 1, 1, 1, 1], CURL).ravel()
        covariance = np.outer(together, together) + np.kron(np.eye(5), np.outer(CURL, CURL) / 4)
        self._precision = np.linalg.inv(covariance + np.diag(OWN_SPREADS.ravel() ** 2))
        shares = np.array(list(product((0.3, 0.5, 0.7), np.linspace(0.1, 0.9, 5), np.linspace(0.1, 0.9, 5))))
        shares = np.c_[np.full(len(shares), 0.5), shares, shares[:, -1]]
        self._examples = LIMITS[..., 0] + shares[:, None] * np.ptp(LIMITS, axis=2)

    def place(self, observed: Array, names: Sequence[tuple[int, int] | None]) -> None:
        """Find the bone of each of the (F, M, 3) markers, and its place on it."""
        self.fingers, self.phalanges = np.divmod(self._bones_of(observed, names), 3)
        usual = self._on_bones(0.6)[self.fingers, self.phalanges]
        along = unit(self.lengths)[self.fingers, self.phalanges]
        covariance = np.kron(np.ones((len(usual),) * 2), HAND_SPREAD**2 * np.eye(3))
        covariance += np.kron(np.eye(len(usual)), PLACEMENT_SPREADS[1] ** 2 * np.eye(3))
        covariance += np.kron(np.eye(len(usual)), np.ones((3, 3))) * np.outer(along, along) * PLACEMENT_SPREADS[0] ** 2
        self.placements = usual
        for _ in range(4):  # the angles are eliminated, as in the body's calibration
            angles = self.solve(observed)
            positions, by_angles, turns = self.markers(angles)
            by_places = np.einsum("fmab,mn->fmanb", turns, np.eye(len(usual))).reshape(len(angles), usual.size, -1)
            noise = by_angles @ np.linalg.solve(self._precision, by_angles.swapaxes(1, 2)) + NOISE**2 * np.eye(
                usual.size
            )
            misses = (observed - positions).reshape(len(angles), -1, 1) + by_angles @ angles.reshape(-1, 25, 1)
            misses += by_places @ (self.placements - usual).reshape(-1, 1)
            weighted = 3 * np.linalg.solve(noise, by_places).swapaxes(1, 2)  # all frames together count as three
            hessian = (weighted @ by_places).mean(axis=0) + np.linalg.inv(covariance)
            self.placements = usual + np.linalg.solve(hessian, (weighted @ misses).mean(axis=0)).reshape(-1, 3)

    def solve(self, observed: Array) -> Array:
        """(F, 5, 5) angles for (F, M, 3) markers."""
        misses = np.linalg.norm(observed[:, None] - self.markers(self._examples)[0], axis=3)
        marked = self.fingers[:, None] == np.arange(5)
        angles = self._examples[(misses @ marked).argmin(axis=1), np.arange(5)] * marked.any(axis=0)[:, None]
        for _ in range(5):
            positions, jacobian, _ = self.markers(angles)
            weights = 1 / (NOISE**2 + ((observed - positions) ** 2).sum(axis=2) / 16).repeat(3, axis=1)
            weighted = jacobian.swapaxes(1, 2) * weights[:, None]
            pull = weighted @ (observed - positions).reshape(len(angles), -1, 1)
            pull -= (angles.reshape(-1, 25) @ self._precision)[..., None]
            steps = np.linalg.solve(weighted @ jacobian + self._precision, pull).reshape(angles.shape)
            angles = (angles + steps.clip(-0.5, 0.5)).clip(LIMITS[..., 0], LIMITS[..., 1])
        return angles

    def markers(self, angles: Array) -> tuple[Array, Array, Array]:
        """Their (F, M, 3) positions, its (F, 3M, 25) Jacobian, and the (F, M, 3, 3) rotations of their bones."""
        turns, pivots = self._chains(angles)
        own = slice(None), self.fingers, self.phalanges + 2
        levers = self.placements - self.heads[self.fingers, self.phalanges]
        positions = pivots[own] + (turns[own] @ levers[..., None])[..., 0]
        axes = (turns @ self.axes[..., None])[..., 0][:, self.fingers]
        moves = np.cross(axes, positions[:, :, None] - pivots[:, self.fingers])
        carried = np.eye(5)[self.fingers, :, None] * (self.phalanges[:, None] >= JOINT_OF_ANGLE)[:, None]
        jacobian = moves.swapaxes(2, 3)[:, :, :, None] * carried[:, None]
        return positions, jacobian.reshape(len(angles), -1, 25), turns[own]

    def _chains(self, angles: Array) -> tuple[Array, Array]:
        """After each of the (F, 5, 5) angles: the (..., 3, 3) rotation so far, and the (..., 3) joint that it turns."""
        turns = matrices_from_quaternions(quaternions_from_rotvecs(angles[..., None] * self.axes))
        rest = self.heads[:, JOINT_OF_ANGLE]
        pivots = np.tile(rest, (len(angles), 1, 1, 1))
        for n in range(1, 5):
            pivots[:, :, n] = (
                pivots[:, :, n - 1] + (turns[:, :, n - 1] @ (rest[:, n] - rest[:, n - 1])[..., None])[..., 0]
            )
            turns[:, :, n] = turns[:, :, n - 1] @ turns[:, :, n]
        return turns, pivots

    def _on_bones(self, along: float) -> Array:
        """(5, 3, 3)"""
        return self.heads + along * self.lengths + STANDOFF * self.backs

    def _bones_of(self, observed: Array, names: Sequence[tuple[int, int] | None]) -> Array:
        """(M,) of the 15. Each marker takes the free one that can come nearest to it, on the finger that it names."""
        turns, pivots = (part[:, :, 2:] for part in self._chains(self._examples))
        reach = [pivots + (turns @ (self._on_bones(along) - self.heads)[..., None])[..., 0] for along in (0.4, 0.8)]
        reach_of_bones = np.concatenate(reach).reshape(-1, 15, 3)
        costs = np.mean(
            [np.linalg.norm(frame[:, None, None] - reach_of_bones, axis=3).min(axis=1) for frame in observed], axis=0
        )
        for cost, name in zip(costs, names):
            if name:
                siblings = sorted(other for other in names if other and other[0] == name[0])
                cost += np.arange(15) // 3 != name[0]
                cost += (len(siblings) == 3) * (np.arange(15) % 3 != siblings.index(name))
        bones = np.full(len(costs), -1)
        for _ in range(len(bones)):
            marker, bone = np.unravel_index(costs.argmin(), costs.shape)
            bones[marker], costs[marker] = bone, np.inf
            costs[:, bone] += 0.02
        return bones


def _without_gaps(points: Array) -> Array:
    """(F, M, 3), bridged by straight lines."""
    frames, seen = np.arange(len(points)), np.isfinite(points[..., 0]).T
    tracks = [
        [np.interp(frames, frames[s], axis[s]) for axis in track.T] for track, s in zip(points.swapaxes(0, 1), seen)
    ]
    return np.transpose(tracks, (2, 0, 1))
