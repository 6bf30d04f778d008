"""The ground, which is all that the body can touch: the floor at zero, and the meshes of a set.

At each point of skin, the ground is stood for by a plane of four numbers: its unit normal, and then its level.
The point's height over it is normal · point − level.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import dot, unit
from .surfels import sample_surfels
from .voxel_hash import VoxelHash

UP = np.array([0, 0, 1], np.float32)
NO_FLOOR_LEVEL = -10  # metres; nothing touches a plane so far down
NO_PLANE = np.array([*UP, NO_FLOOR_LEVEL], np.float32)

SUPPORT_NORMAL = 0.7  # the Z of a normal above which a face can be stood or sat on, at about 45°; others are walls
SEARCH_DEPTH = 0.09  # metres under the skin, within which a face is looked for
SEARCH_HEIGHT = 0.04  # metres over the skin, likewise; more than the height at which a contact is detected
EDGE_PREFERENCE = 0.02  # metres by which the way up out of an edge may be longer than the way out through its side

VOXEL_SIZE = 0.012  # metres; each voxel keeps one surfel, so this is the finest detail of a set that counts
LONGEST_EDGE = 1.5 * VOXEL_SIZE  # of the triangles that become surfels
SURFEL_RADIUS = 1.6 * VOXEL_SIZE  # so that neighbours overlap, and leave no hole for a ray
RAY_STEP = 1.5 * VOXEL_SIZE
SHELL_LAYERS = (0, -0.8, 0.8)  # voxels along its normal at which a surfel is entered, so that no ray steps over it
COARSE_VOXEL_SIZE = 0.1  # metres, more than SEARCH_DEPTH; skin that is not by such a voxel of the set casts no ray
LEAST_INCIDENCE = 1e-3  # the cosine between a ray and a normal, so that a ray along a face divides by no zero


@dataclass(frozen=True, eq=False)
class Ground:
    floor_levels: Array  # (F,) metres: zero, or NO_FLOOR_LEVEL in the frames that have no floor
    set_surface: "SetSurface | None"


class SetSurface:
    """The surface of a set, found by casting rays from inside the body out through its skin.

    The triangles need neither close a volume nor face outwards, since a face is taken to face the ray that meets it.
    """

    def __init__(self, triangles: Array, path: Array) -> None:
        """Keep those of (T, 3, 3) triangles, in metres in the scene, that are near the body's (N, 3) path."""
        points, normals = sample_surfels(triangles.astype(np.float32), path, LONGEST_EDGE)
        is_level = np.abs(normals[:, 2]) > SUPPORT_NORMAL
        # Level and steep faces have a grid each, so that a voxel at an edge keeps both.
        self._grids = [_SurfelGrid(points[chosen], normals[chosen]) for chosen in (is_level, ~is_level)]
        self._vicinity = VoxelHash(points, COARSE_VOXEL_SIZE, dilated=True)

    def planes(self, origins: Array, skin: Array, floor_levels: Array) -> tuple[Array, Array]:
        """Return the (F, N, 4) planes of the support and of the wall at each of (F, N, 3) points of skin.

        The ray from a point's origin through it meets a support, a wall or nothing. Without a support, the point has
        the floor at its (F,) levels. Without a wall, it has NO_PLANE.
        """
        (frames, indices), _ = self._vicinity.look_up(skin)
        points = skin[frames, indices]
        rays = points - origins[frames, indices]
        planes = self._cast(points, unit(rays), np.linalg.norm(rays, axis=1))
        self._prefer_tops(planes, points)

        was_hit = planes[:, 3] != NO_FLOOR_LEVEL
        on_support = was_hit & (planes[:, 2] > SUPPORT_NORMAL)
        on_wall = was_hit & ~on_support
        walls = np.tile(NO_PLANE, (*skin.shape[:-1], 1))
        supports = walls.copy()
        supports[..., 3] = floor_levels[:, None]
        supports[frames[on_support], indices[on_support]] = planes[on_support]
        walls[frames[on_wall], indices[on_wall]] = planes[on_wall]
        return supports, walls

    def _prefer_tops(self, planes: Array, points: Array) -> None:
        """Replace, in place, the (N, 4) walls of points that are just under a level face by that face.

        At the edge of a seat or a stair, a ray may come in through the side, though the short way out is up.
        """
        depths = _depths(planes, points)
        in_wall = np.flatnonzero((planes[:, 2] < SUPPORT_NORMAL) & (depths > 0))
        downwards = np.tile(-UP, (len(in_wall), 1))
        tops = self._cast(points[in_wall], downwards, depths[in_wall] + EDGE_PREFERENCE)
        under_top = (tops[:, 2] > SUPPORT_NORMAL) & (_depths(tops, points[in_wall]) > 0)
        planes[in_wall[under_top]] = tops[under_top]

    def _cast(self, points: Array, directions: Array, lengths: Array) -> Array:
        """Return the (N, 4) plane that each ray meets first, or NO_PLANE.

        A ray starts its (N,) length before its (N, 3) point, and goes on through it in its (N, 3) unit direction.
        It is marched in steps, and intersected with the surfel of each voxel that it steps in.
        """
        steps = np.arange(-SEARCH_DEPTH, SEARCH_HEIGHT, RAY_STEP, dtype=np.float32)
        marched = points[:, None] + steps[:, None] * directions[:, None]
        nearest = np.full(len(points), np.inf)
        planes = np.tile(NO_PLANE, (len(points), 1))
        for grid in self._grids:
            rays, centres, normals = grid.surfels_along(marched)
            ray_directions = directions[rays]
            normals *= -np.copysign(1, dot(normals, ray_directions))[:, None]  # to face the ray
            distances = _intersections(points[rays], ray_directions, centres, normals)
            distances[distances < -lengths[rays]] = np.inf  # before the ray starts
            np.minimum.at(nearest, rays, distances)
            is_first = np.isfinite(distances) & (distances == nearest[rays])
            planes[rays[is_first]] = np.c_[normals, dot(normals, centres)][is_first]
        return planes


class _SurfelGrid:
    """S surfels, in a shell of voxels around the surface."""

    def __init__(self, centres: Array, normals: Array) -> None:
        self._centres = centres
        self._normals = normals
        shell = np.concatenate([centres + layer * VOXEL_SIZE * normals for layer in SHELL_LAYERS])
        self._voxels = VoxelHash(shell, VOXEL_SIZE)

    def surfels_along(self, marched: Array) -> tuple[Array, Array, Array]:
        """Return the ray, the centre and the normal of each surfel that (N, steps, 3) points on N rays fall by."""
        (rays, _), shell_points = self._voxels.look_up(marched)
        surfels = shell_points % max(1, len(self._centres))
        return rays, self._centres[surfels], self._normals[surfels]


def _intersections(points: Array, directions: Array, centres: Array, normals: Array) -> Array:
    """Return the signed distance along each line from its point to its surfel, or infinity if it passes beside it."""
    distances = dot(centres - points, normals) / dot(normals, directions).clip(max=-LEAST_INCIDENCE)
    off_centre = np.linalg.norm(points + distances[:, None] * directions - centres, axis=1)
    distances[off_centre > SURFEL_RADIUS] = np.inf
    return distances


def _depths(planes: Array, points: Array) -> Array:
    """Return how far each of (N, 3) points is under its own of (N, 4) planes."""
    return planes[:, 3] - dot(planes[:, :3], points)
