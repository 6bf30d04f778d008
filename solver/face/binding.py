"""Spread the landmarks' moves over a mesh by radial basis functions with an affine term.

Distances run along the skin. So the lips part, and the lids meet, though they lie side by side.
"""

from itertools import islice

import numpy as np

from ..arrays import Array
from ..geometry.vectors import farthest_points
from .landmarks import EYE_CORNERS, INNER_LIPS, eye_distance

# Lengths are in distances between the eyes.
REACH, RIM, WIDTH = (
    2.0,
    0.75,
    0.3,
)  # from the landmarks: the skin that is looked at, and that moves; the functions' width
HELD = 40  # points on the rim, which stay
WELDED, SNAP = 1e-5, 0.08
LYING_ON = 0.04  # a loose part that is further from the skin moves as a whole
SEALED = 0.3  # along the skin from one lip to the other, under which no mouth is between them
EYEBALL = 0.45  # a loose part whose centre is nearer to an eye's stays still


def face_weights(vertices: Array, edges: Array, places: Array) -> Array:
    """(V, 68) how the landmarks, at (68, 3) places, move each of (V, 3) vertices that (E, 2) edges join."""
    size, weights = eye_distance(places), np.zeros((len(vertices), len(places)), np.float32)
    near = np.flatnonzero(np.linalg.norm(vertices - places.mean(axis=0), axis=1) < (REACH + 1.2) * size)
    _, firsts, welded = np.unique(
        (vertices[near] / size / WELDED).round(), axis=0, return_index=True, return_inverse=True
    )
    numbers, points, places = np.full(len(vertices), -1), vertices[near[firsts]] / size, places / size
    numbers[near] = welded = welded.ravel()
    mesh = _Mesh(points, numbers[edges][(numbers[edges] >= 0).all(axis=1)])
    apart = np.linalg.norm(points - places[:, None], axis=2)
    skin = mesh.pieces == np.bincount(mesh.pieces[apart.argmin(axis=1)]).argmax()
    marks = np.where(skin, apart, np.inf).argmin(axis=1)
    for inner, along in zip(INNER_LIPS, mesh.distances(marks[list(INNER_LIPS.values())])):
        marks[inner] = np.where(
            apart[inner] < apart[inner, marks[inner]] + SNAP, along + 2 * apart[inner], np.inf
        ).argmin()
    distances = mesh.distances(marks)
    used = np.arange(60 if distances[62, marks[66]] < SEALED else len(marks))  # a sealed mouth stretches as one
    marks, distances = marks[used], distances[used]
    nearest = distances.min(axis=0)
    rim = np.flatnonzero((nearest > 0.8 * RIM) & (nearest < 1.5 * RIM))
    held = rim[list(islice(farthest_points(points[rim], np.full(len(rim), np.inf)), HELD))]
    centres, distances = np.r_[marks, held], np.r_[distances, mesh.distances(held)]
    basis = np.r_[np.exp(-distances[:, skin] / WIDTH), np.c_[np.ones(skin.sum()), points[skin] - places.mean(axis=0)].T]
    at_centres = basis[:, skin.cumsum()[centres] - 1]
    system = np.c_[at_centres, np.r_[at_centres[-4:].T, np.zeros((4, 4))]] + 1e-3 * np.diag(
        [1] * len(centres) + [-1] * 4
    )
    own = np.zeros((len(points), len(marks)), np.float32)
    fade = ((1.3 * RIM - nearest[skin]) / (0.6 * RIM)).clip(0, 1)
    own[skin] = np.linalg.solve(system, basis)[: len(marks)].T * (fade * fade * (3 - 2 * fade))[:, None]
    eyes = places[EYE_CORNERS].reshape(2, 2, 3).mean(axis=1)
    for piece in (np.flatnonzero(mesh.pieces == piece) for piece in np.unique(mesh.pieces[~skin])):
        if not _is_eyeball(points[piece], eyes):  # brows, lashes, teeth and a tongue go with the skin that is nearest
            nearest = _nearest(points[piece], points[skin])
            own[piece] = own[skin][nearest]
            if np.linalg.norm(points[piece] - points[skin][nearest], axis=1).mean() > LYING_ON:
                own[piece] = own[piece].mean(axis=0)
    weights[near, : len(used)] = own[welded]
    return weights


def _is_eyeball(points: Array, eyes: Array) -> bool:
    sides, centre = np.ptp(points, axis=0), points.mean(axis=0)
    return bool(np.linalg.norm(eyes - centre, axis=1).min() < EYEBALL and sides[2] > 0.6 * sides[0])


def _nearest(points: Array, others: Array) -> Array:
    parts = np.array_split(points, 1 + len(points) // 500)
    return np.concatenate([((others**2).sum(axis=1) - 2 * part @ others.T).argmin(axis=1) for part in parts])


class _Mesh:
    def __init__(self, points: Array, edges: Array) -> None:
        pairs = np.unique(np.r_[edges, edges[:, ::-1], np.arange(len(points))[:, None].repeat(2, axis=1)], axis=0)
        self._starts, self._others = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1)), pairs[:, 1]
        self._lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1).astype(np.float32)
        self.pieces, before = np.arange(len(points)), np.zeros(0, int)
        while not np.array_equal(before, self.pieces):
            before, lowest = self.pieces, np.minimum.reduceat(self.pieces[self._others], self._starts)
            self.pieces = lowest[lowest]

    def distances(self, sources: Array) -> Array:
        """(N, V) along the edges, by Bellman and Ford, as far as REACH."""
        distances = np.full((len(sources), len(self.pieces)), REACH, np.float32)
        distances[np.arange(len(sources)), sources] = 0
        active = np.arange(len(sources))
        while len(active):
            shorter = np.minimum.reduceat(distances[active][:, self._others] + self._lengths, self._starts, axis=1)
            changed, distances[active] = (shorter < distances[active]).any(axis=1), shorter
            active = active[changed]
        return distances
