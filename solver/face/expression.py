"""What a face does, without its head's motion, in a form that any face can take."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.filters import smoothed
from ..geometry.rotations import rotvecs_from_matrices
from ..geometry.vectors import unit
from ..storage.archives import write_arrays
from .landmarks import BROWS, COUNT, EYE_CORNERS, LOWER_LIDS, MOUTH, STEADY, UPPER_LIDS, eye_distance

EASING, BLINK_EASING = 0.03, 0.012  # seconds
SHUT, WIDE = (
    0.35,
    0.85,
)  # shares of its usual opening at which the network sees an eye that is shut, and one that is open
DEPTH_TRUST, OUTLINE_TRUST = 0.5, 0.3  # the network guesses depth, and the jaw's outline slides as the head turns
JAW = 0.7 * np.sin(np.linspace(0, np.pi, 17)) ** 2  # the share of the lower lip's move that the outline takes instead
BROW_GAIN = 1.5  # the network sees only part of a brow's move
SMALL_TURN = 0.02  # radians, which say too little of what a turn does
MODES = {"Brows": (BROWS, 3), "Mouth": (MOUTH, 8)}
FAINTEST = 0.004  # of the eyes' distance


@dataclass(frozen=True, eq=False)
class Expression:
    """K modes. The first two shut the left and the right eye, and have no moves."""

    names: Array  # (K,)
    moves: Array  # (K, 68, 3) in distances between the eyes
    values: Array  # (F, K) from -1 to 1
    rate: float

    def moves_on(self, places: Array) -> Array:
        """(K, 68, 3) for a face whose landmarks are at (68, 3) places. Its lids meet, however large its eyes."""
        moves = self.moves * eye_distance(places)
        for move, upper, lower in zip(moves, UPPER_LIDS, LOWER_LIDS):
            gaps = places[lower] - places[upper]
            forward = np.outer(np.abs(gaps[:, 2]), (0, -0.2, 0))  # to clear the eyeball
            move[upper], move[lower] = 0.95 * gaps + forward, -0.15 * gaps
        return moves


def expression_of(pixels: Array, rate: float, neutral: float | None = None) -> Expression:
    """From (F, 68, 3) landmarks in a picture. `neutral` is the second at which the face is at rest, if known."""
    points = pixels[..., [0, 2, 1]] * (1, 1, -1)
    points, turns = _aligned(points, _facing_front(_aligned(points, points[len(points) // 2])[0].mean(axis=0)))
    openings = np.linalg.norm(points[:, UPPER_LIDS] - points[:, LOWER_LIDS], axis=3).mean(axis=2)
    shares = smoothed(openings / np.maximum(np.percentile(openings, 70, axis=0), 1e-6), BLINK_EASING * rate)
    shut = ((WIDE - shares) / (WIDE - SHUT)).clip(0, 1)
    points = smoothed(
        _without_leaks(points, np.c_[rotvecs_from_matrices(turns)[:, [0, 2]], 0.3 * shut.mean(axis=1)]), EASING * rate
    )
    if neutral is not None and not 0 <= neutral * rate < len(points):
        raise FleshoutError(f"The face clip has no moment at {neutral:g} s; give one up to {len(points) / rate:.1f} s.")
    calm = _calmest(points, openings) if neutral is None else [int(neutral * rate)]
    names, moves, values = ["Blink L", "Blink R"], [np.zeros((COUNT, 3))] * 2, list(shut.T)
    offsets = (points - points[calm].mean(axis=0)) * (1, DEPTH_TRUST, 1)
    offsets[:, BROWS] *= BROW_GAIN
    offsets[:, :17] = OUTLINE_TRUST * offsets[:, :17] + JAW[:, None] * offsets[:, 57:58]
    for part, (own, most) in MODES.items():
        flat = (offsets * np.isin(np.arange(COUNT), own)[:, None]).reshape(len(offsets), -1)
        for number, direction in enumerate(np.linalg.eigh(flat.T @ flat)[1].T[: -most - 1 : -1], 1):
            amounts = flat @ direction
            if abs(peak := amounts[np.abs(amounts).argmax()]) * np.abs(direction).max() > FAINTEST:
                names, moves, values = (
                    [*names, f"{part} {number}"],
                    [*moves, peak * direction.reshape(COUNT, 3)],
                    [*values, amounts / peak],
                )
    return Expression(np.array(names), np.array(moves), np.transpose(values), rate)


def _facing_front(points: Array) -> Array:
    """(68, 3), in distances between the eyes."""
    corners = points[EYE_CORNERS]
    left = unit(corners[2:].sum(axis=0) - corners[:2].sum(axis=0))
    back = unit(np.cross(points[27] - points[57], left))
    return points @ np.array([left, back, np.cross(left, back)]).T / eye_distance(points)


def _without_leaks(points: Array, causes: Array) -> Array:
    """The network's face bends a little with (F, N) causes: the head's turn, and a blink. That is taken out.

    The mouth's own opening and width are fitted beside them, to keep a smile that comes with a nod.
    """
    flat, mouth = points.reshape(len(points), -1), np.linalg.norm(points[:, [62, 48]] - points[:, [66, 54]], axis=2)
    rows, weights = np.c_[causes, 10 * mouth, np.ones(len(points))], np.ones(len(points))
    rows[:, :-1] -= rows[:, :-1].mean(axis=0)
    for _ in range(8):  # frames with an expression of their own lose their say
        weighted = rows.T * weights / weights.sum()
        slopes = np.linalg.solve(
            weighted @ rows + np.diag([SMALL_TURN**2] * (len(weighted) - 1) + [0]), weighted @ flat
        )
        misses = np.linalg.norm((flat - rows @ slopes).reshape(points.shape)[:, 17:27], axis=2).mean(axis=1)
        weights = 1 / (1 + (misses / (np.median(misses) + 1e-6)) ** 4)
    return points - (rows[:, : causes.shape[1]] @ slopes[: causes.shape[1]]).reshape(points.shape)


def _aligned(points: Array, reference: Array) -> tuple[Array, Array]:
    """(F, 68, 3) with each frame's steady landmarks laid on the reference's, and the (F, 3, 3) turns."""
    centres, wanted = points[:, STEADY].mean(axis=1, keepdims=True), reference[STEADY] - reference[STEADY].mean(axis=0)
    own = points[:, STEADY] - centres
    left, sizes, right = np.linalg.svd(own.swapaxes(1, 2) @ wanted)
    return (points - centres) @ left @ right * (sizes.sum(axis=1) / (own**2).sum(axis=(1, 2)))[
        :, None, None
    ], left @ right


def _calmest(points: Array, openings: Array) -> Array:
    """The frames with the lips together, and the mouth, brows and eyes least changed from their usual."""
    parted, width = (np.linalg.norm(points[:, a] - points[:, b], axis=1) for a, b in ((62, 66), (48, 54)))
    usual = ((width, 20), (points[:, BROWS, 2].mean(axis=1), 40), (openings.mean(axis=1), 70))
    unrest = 2 * parted + sum(np.abs(values - np.percentile(values, share)) for values, share in usual)
    return np.argsort(unrest)[: 1 + len(points) // 15]


def write_expression(expression: Expression, path: Path) -> None:
    write_arrays(path, vars(expression))


def read_expression(path: Path) -> Expression:
    with np.load(path) as stored:
        return Expression(stored["names"], stored["moves"], stored["values"], float(stored["rate"]))
