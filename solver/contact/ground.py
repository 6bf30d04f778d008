"""What the body can touch: the floor at zero, and the meshes of a set."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import dot, unit

CELL, BLOCK = 0.012, 0.1  # metres: the cubes that hold one sample of the set's surface, and those that say it is near
KEYING = np.array([1 << 42, 1 << 21, 1])
REACH = 0.3  # metres from the body's path, beyond which the set is left out
LEVEL = 0.7  # the rise of a normal above which a surface can be stood or sat on
DEEPEST, AHEAD = 0.09, 0.04  # metres under and over the skin within which a surface is looked for
EDGE = 0.02  # metres by which the way up out of an edge may be longer than the way aside
# A plane is its normal and then its level: a point's height over it is normal·point - level.
FLOOR, NOTHING = np.array([0, 0, 1, 0], np.float32), np.array([0, 0, 1, -10], np.float32)

UP = FLOOR[:3]
NO_FLOOR_LEVEL = NOTHING[3]


@dataclass(frozen=True, eq=False)
class Ground:
    floor_levels: Array  # (F,) metres: zero, or NO_FLOOR_LEVEL in frames that have no floor
    set_surface: "SetSurface | None"


class SetSurface:
    """Its triangles need neither close a volume nor face outwards: a surface faces the bone that comes near it."""

    def __init__(self, triangles: Array, path: Array) -> None:
        """(T, 3, 3) metres in the scene, of which only those near the (N, 3) path of the body are kept."""
        points, normals = _samples(triangles.astype(np.float32), path)
        level, self._grids = np.abs(normals[:, 2]) > LEVEL, []
        for kind in (level, ~level):  # apart, so that a cube at an edge keeps both faces
            layers = np.concatenate([points[kind] + side * CELL * normals[kind] for side in (0, -0.8, 0.8)])
            keys, firsts = np.unique(_keys(layers, CELL), return_index=True)
            self._grids.append((keys, *(each[kind][firsts % max(1, kind.sum())] for each in (points, normals))))
        around = np.array(list(product((-1, 0, 1), repeat=3))) @ KEYING
        self._blocks = np.unique(np.unique(_keys(points, BLOCK))[:, None] + around)

    def planes(self, cores: Array, skin: Array, floor: Array) -> tuple[Array, Array]:
        """The (F, N, 4) planes under and beside (F, N, 3) points: what the rays to them from inside the body meet,
        or else the floor at its (F,) levels.
        """
        under, beside = (np.tile(plane, (*skin.shape[:-1], 1)) for plane in (FLOOR, NOTHING))
        under[..., 3] = floor[:, None]
        near = np.nonzero(_looked_up(self._blocks, _keys(skin, BLOCK)) >= 0)
        points, ways = skin[near], skin[near] - cores[near]
        planes = self._met(points, unit(ways), np.linalg.norm(ways, axis=1))
        # Just under a top's edge, a ray may come in through the side; but the short way out is up.
        depths = planes[:, 3] - dot(planes[:, :3], points)
        behind = np.flatnonzero((planes[:, 2] < LEVEL) & (depths > 0))
        tops = self._met(points[behind], np.tile(-FLOOR[:3], (len(behind), 1)), depths[behind] + EDGE)
        over = (tops[:, 2] > LEVEL) & (tops[:, 3] > dot(tops[:, :3], points[behind]))
        planes[behind[over]] = tops[over]
        met, bearing = planes[:, 3] != NOTHING[3], planes[:, 2] > LEVEL
        for result, chosen in ((under, met & bearing), (beside, met & ~bearing)):
            result[tuple(axis[chosen] for axis in near)] = planes[chosen]
        return under, beside

    def _met(self, points: Array, ways: Array, lengths: Array) -> Array:
        """(N, 4) the first plane on each ray, which comes its (N,) length along (N, 3) ways to a point, and goes on."""
        steps = np.arange(-DEEPEST, AHEAD, 1.5 * CELL, dtype=np.float32)
        passed = _keys(points[:, None] + steps[:, None] * ways[:, None], CELL)
        firsts, planes = np.full(len(points), np.inf), np.tile(NOTHING, (len(points), 1))
        for keys, samples, normals in self._grids:
            rays, _ = hits = np.nonzero((found := _looked_up(keys, passed)) >= 0)
            sample, normal, way = samples[found[hits]], normals[found[hits]], ways[rays]
            normal *= -np.copysign(1, dot(normal, way))[:, None]
            along = dot(sample - points[rays], normal) / dot(normal, way).clip(max=-1e-3)
            aside = np.linalg.norm(points[rays] + along[:, None] * way - sample, axis=1)
            along[(aside > 1.6 * CELL) | (along < -lengths[rays])] = np.inf
            np.minimum.at(firsts, rays, along)
            first = np.isfinite(along) & (along == firsts[rays])
            planes[rays[first]] = np.c_[normal, dot(normal, sample)][first]
        return planes


def _samples(triangles: Array, path: Array) -> tuple[Array, Array]:
    """(S, 3) points and their normals, by halving long triangles."""
    stops = (np.unique((path / REACH).round(), axis=0) * REACH).astype(np.float32)
    points, normals = [np.zeros((0, 3), np.float32)], [np.zeros((0, 3), np.float32)]
    while len(triangles):
        lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        if lengths.max() > REACH / 4 or len(points) == 1:
            parts = torch.from_numpy(triangles.mean(axis=1)).split(20_000)
            distances = torch.cat([torch.cdist(part, torch.from_numpy(stops)).amin(dim=1) for part in parts]).numpy()
            near = distances < lengths.max(axis=1) + 2 * REACH
            triangles, lengths = triangles[near], lengths[near]
        areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        real, small = np.linalg.norm(areas, axis=1) > 1e-10, lengths.max(axis=1, initial=0) < 1.5 * CELL
        points.append(triangles[small & real].mean(axis=1))
        normals.append(unit(areas[small & real]))
        order = (lengths[~small & real].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[~small & real], order[..., None], axis=1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)])
    return np.concatenate(points), np.concatenate(normals)


def _keys(points: Array, size: float) -> Array:
    """(...,) a number for the cube that each of (..., 3) points is in."""
    return np.floor(points / size).astype(np.int64) @ KEYING


def _looked_up(keys: Array, wanted: Array) -> Array:
    """Indices into the sorted keys, or -1."""
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[found] == wanted, found, -1) if len(keys) else found
