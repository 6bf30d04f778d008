"""What the body can touch: the floor at zero, and the meshes of a set."""

from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Array, dot, unit

SPACING = 0.015  # metres between the samples of the set's surface
REACH = 0.3  # metres from a patch's centre, beyond which the set is not looked at
LEVEL = 0.7  # the rise of a normal above which a surface can be stood or sat on
STEP_UP = 0.07  # metres by which a patch's centre may have sunk into what bears it
FAR = 10.0  # metres to a plane that stands for nothing
FRAMES_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Planes:
    """The ground near each of R patches in F frames. A point's height over it is normal·point - level."""

    normals: Array  # (F, R, 3)
    levels: Array  # (F, R)

    @staticmethod
    def floor(shape: tuple[int, ...], level: float = 0) -> "Planes":
        return Planes(np.tile(np.eye(3, dtype=np.float32)[2], (*shape, 1)), np.full(shape, level, np.float32))


class Set:
    """Its triangles need neither close a volume nor face outwards: a surface faces whatever comes near it."""

    def __init__(self, triangles: Array, path: Array) -> None:
        """(T, 3, 3) metres in the scene, of which only those near the (N, 3) path of the body are kept."""
        points, normals = _samples(triangles.astype(np.float32), path)
        level = np.abs(normals[:, 2]) > LEVEL
        normals *= np.where(normals[:, 2:] < 0, -1, 1)
        self._tops, self._sides = ((points[kind], normals[kind]) for kind in (level, ~level))

    def planes(self, centres: Array) -> tuple[Planes, Planes]:
        """What is under each of (F, R, 3) centres, which may be the floor, and what is beside it."""
        lifted = centres + np.array((0, 0, STEP_UP), np.float32)
        under, beside = Planes.floor(centres.shape[:2]), Planes.floor(centres.shape[:2], -FAR)
        for planes, surface, origins in ((under, self._tops, lifted), (beside, self._sides, centres)):
            points, normals, found = _nearest(*surface, origins, below=planes is under)
            apart = origins - points
            across = normals * dot(apart, normals)[..., None]
            along = apart - across
            overhang = (1 - SPACING / np.linalg.norm(along, axis=2, keepdims=True).clip(SPACING)) * along
            if planes is under:  # past an edge, the floor takes over as soon as it is nearer
                found &= (np.linalg.norm(apart, axis=2) < origins[..., 2] + SPACING) | (origins[..., 2] < 0)
            normals = unit(across + overhang)
            planes.normals[found], planes.levels[found] = normals[found], dot(normals, points)[found]
        return under, beside


def _samples(triangles: Array, path: Array) -> tuple[Array, Array]:
    """(S, 3) points and their normals, by halving long triangles and keeping one in each small cube."""
    stops = (np.unique((path / REACH).round(), axis=0) * REACH).astype(np.float32)
    points, normals = [np.zeros((0, 3), np.float32)], [np.zeros((0, 3), np.float32)]
    while len(triangles):
        lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        if (large := lengths.max(axis=1) > REACH / 4).any() or len(points) == 1:
            parts = torch.from_numpy(triangles.mean(axis=1)).split(20_000)
            distances = torch.cat([torch.cdist(part, torch.from_numpy(stops)).amin(dim=1) for part in parts]).numpy()
            near = distances < lengths.max(axis=1) + 2 * REACH
            triangles, lengths, large = triangles[near], lengths[near], large[near]
        areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        real, small = np.linalg.norm(areas, axis=1) > 1e-10, lengths.max(axis=1, initial=0) < 2 * SPACING
        points.append(triangles[small & real].mean(axis=1))
        normals.append(unit(areas[small & real]))
        order = (lengths[~small & real].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[~small & real], order[..., None], axis=1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)])
    whole, facing = np.concatenate(points), np.concatenate(normals)
    cells = np.c_[np.floor(whole / SPACING), np.abs(facing).argmax(axis=1)].astype(np.int64)
    kept = np.unique(cells @ (1 << 42, 1 << 22, 4, 1), return_index=True)[1]
    return whole[kept], facing[kept]


def _nearest(points: Array, normals: Array, origins: Array, below: bool) -> tuple[Array, Array, Array]:
    """The sample nearest to each of (F, R, 3) origins, its normal, and whether there is one within reach."""
    nearest, found = np.zeros((2, *origins.shape), np.float32), np.zeros(origins.shape[:2], bool)
    for first in range(0, len(origins), FRAMES_AT_ONCE):
        frames = slice(first, first + FRAMES_AT_ONCE)
        own = origins[frames].reshape(-1, 3).astype(np.float32)
        near = np.flatnonzero(((points > own.min(axis=0) - REACH) & (points < own.max(axis=0) + REACH)).all(axis=1))
        if len(near):
            distances = torch.cdist(torch.from_numpy(own - own[0]), torch.from_numpy(points[near] - own[0]))
            if below:
                distances.masked_fill_(torch.from_numpy(own[:, 2:] < points[near, 2]), FAR)
            least, chosen = (each.numpy().reshape(-1, origins.shape[1]) for each in distances.min(dim=1))
            nearest[:, frames], found[frames] = (points[near[chosen]], normals[near[chosen]]), least < REACH
    return nearest[0], nearest[1], found
