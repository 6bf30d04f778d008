"""The signed distance to one region of a puppet's body, such as its trunk or a thigh."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...arrays import Array
from ...geometry.rotations import rotated
from ...geometry.vectors import length, unit
from ..puppet import Puppet

MARGIN = 0.16  # metres around the region that its grid covers
BLUR = 0.7  # voxels, which takes the steps out of the normals
JOINT_BLEND = 0.04  # metres up the trunk, over which one joint takes over from the one below
SLICES = 9  # in which the outline is measured


class Located(NamedTuple):
    """Points as a region at rest would have them."""

    points: Array  # (..., 3)
    joints: Array  # (...) that mostly carries each


class DistanceField:
    """Distances are metres, and negative inside. They are sampled on a grid at rest."""

    def __init__(self, puppet: Puppet, joints: list[int], voxels: Array, step: float, skin: Array) -> None:
        """`joints` carry the region, from the lowest up. It fills the (n, 3) voxels, and has (P, 3) points of skin."""
        self._joints = np.array(joints)
        self._heads = puppet.heads[joints]
        self._step = step
        self._corner = voxels.min(axis=0) - np.ceil(MARGIN / step) * step
        cells = ((voxels - self._corner) / step).round().astype(int)
        filled = np.zeros(cells.max(axis=0) + cells.min(axis=0) + 1, bool)
        filled[tuple(cells.T)] = True
        depths = (ndimage.distance_transform_edt(filled) - 0.5).clip(0)
        distances = (ndimage.distance_transform_edt(~filled) - 0.5).clip(0)
        self._grid = ndimage.gaussian_filter((distances - depths).astype(np.float32) * step, BLUR)
        self._grid -= np.median(self.distances(skin))  # voxels reach past the skin, by up to their size

        self._slopes = np.stack(np.gradient(self._grid), axis=-1)

        # The core is the segment of a capsule with the region's two largest variances.
        variances, axes = np.linalg.eigh(np.cov(voxels.T))
        self._middle = voxels.mean(axis=0)
        self._axis = axes[:, 2]
        self._half_length = np.sqrt(3 * (variances[2] - variances[1]))

    def located(self, rotations: Array, heads: Array, points: Array) -> Located:
        """Undo the skinning of (F, S, 3) points, for the puppet's (F, N, 3, 3) rotations and (F, N, 3) heads.

        Each joint takes a point back to rest. The joints in whose stretch of the trunk it lands count the most.
        """
        points = np.asfortranarray(points)
        taken_back = [
            rotated(rotations[:, joint, None].swapaxes(2, 3), points - heads[:, joint, None]) + head
            for joint, head in zip(self._joints, self._heads)
        ]
        if len(taken_back) == 1:
            return Located(taken_back[0], np.broadcast_to(self._joints, points.shape[:2]))
        candidates = np.stack(taken_back)
        bounds = np.r_[-np.inf, self._heads[1:, 2], np.inf][:, None, None]
        outside = np.maximum(bounds[:-1] - candidates[..., 2], candidates[..., 2] - bounds[1:])
        weights = np.exp((outside.min(axis=0) - outside) / JOINT_BLEND)
        blended = np.einsum("jfs,jfsa->fsa", weights / weights.sum(axis=0), candidates)
        return Located(blended, self._joints[weights.argmax(axis=0)])

    def carriers(self, points: Array) -> Array:
        """Return the (...) joints that carry (..., 3) points at rest."""
        return self._joints[(points[..., 2:] > self._heads[1:, 2]).sum(axis=-1)]

    def distances(self, points: Array) -> Array:
        """Return the (...) distances of (..., 3) points at rest."""
        cells = (points - self._corner) / self._step
        beyond = length(cells - cells.clip(0, np.array(self._grid.shape) - 1)) * self._step
        inside = beyond == 0
        distances = MARGIN + beyond  # which is a lower bound
        distances[inside] = ndimage.map_coordinates(self._grid, cells[inside].T, order=1, mode="nearest")
        return distances

    def ways_out(self, points: Array) -> Array:
        """Return the (n, 3) directions in which the distance grows fastest, as the nearest voxel has them."""
        cells = ((points - self._corner) / self._step).round().astype(int).clip(0, np.array(self._grid.shape) - 1)
        return unit(self._slopes[tuple(cells.T)])

    def normals(self, points: Array, across: float = 0.02) -> Array:
        """Return the (..., 3) outward normals at points at rest, from differences `across` metres each way."""
        offsets = across * np.eye(3)
        ahead = self.distances(points[..., None, :] + offsets)
        behind = self.distances(points[..., None, :] - offsets)
        return unit(ahead - behind)

    def surveyed(self, rotations: Array, heads: Array, points: Array) -> tuple[Array, Array]:
        """Return the (F, S) distances of (F, S, 3) points in the world, and their directions from the region's core."""
        located = self.located(rotations, heads, points)
        offsets = located.points - self._middle
        along = (offsets @ self._axis).clip(-self._half_length, self._half_length)
        carriers = rotations[np.arange(len(heads))[:, None], located.joints]
        return self.distances(located.points), rotated(carriers, unit(offsets - along[..., None] * self._axis))

    def projected(self, points: Array) -> Array:
        """Return the places on the surface that are nearest to (..., 3) points at rest."""
        for _ in range(3):
            points = points - self.distances(points)[..., None] * self.normals(points)
        return points


class Outline:
    """A region's extent in slices along its axis, by which a place on one body is found on another.

    Its coordinates are a level along the axis, from 0 to 1, and two across it, from -1 to 1 within the slice.
    """

    def __init__(self, axes: Array, voxels: Array, span: tuple[float, float], step: float) -> None:
        """The rows of the (3, 3) `axes` are across, across and along. Levels 0 and 1 are at `span` along the last."""
        self._axes = axes
        self._span = span
        inside = voxels @ axes.T
        levels = self._levels_of(inside)
        self._levels = np.linspace(levels.min(), levels.max(), SLICES)
        thickness = max(self._levels[1] - self._levels[0], step / (span[1] - span[0]))
        centres = []
        radii = []
        for level in self._levels:
            distances = np.abs(levels - level)
            section = inside[distances <= max(thickness / 2, distances.min()), :2]
            centres.append(section.mean(axis=0))
            radii.append(np.maximum(2 * section.std(axis=0) - step / 2, step / 2))  # an ellipse's deviation is r / 2
        self._sections = np.c_[centres, radii]

    def spheres(self, levels: Array) -> tuple[Array, Array]:
        """Return the (n, 3) centres at rest and the (n,) radii of spheres as thick as the slices at (n,) levels."""
        _, radii = self._slices(levels)
        return self.from_coordinates(np.outer(levels, (0, 0, 1))), np.sqrt(radii.prod(axis=1))

    def coordinates(self, points: Array) -> Array:
        """Return the (n, 3) coordinates of (n, 3) points at rest."""
        turned = rotated(self._axes, points)
        levels = self._levels_of(turned)
        centres, radii = self._slices(levels)
        return np.c_[(turned[:, :2] - centres) / radii, levels]

    def from_coordinates(self, coordinates: Array) -> Array:
        """Return the (n, 3) points at rest. A level past either end is taken at that end."""
        levels = coordinates[:, 2].clip(self._levels[0], self._levels[-1])
        centres, radii = self._slices(levels)
        along = self._span[0] + levels * (self._span[1] - self._span[0])
        return np.c_[centres + radii * coordinates[:, :2], along] @ self._axes

    def _levels_of(self, turned: Array) -> Array:
        return (turned[:, 2] - self._span[0]) / (self._span[1] - self._span[0])

    def _slices(self, levels: Array) -> tuple[Array, Array]:
        """Return the (n, 2) centres and radii at (n,) levels."""
        slices = np.transpose([np.interp(levels, self._levels, column) for column in self._sections.T])
        return slices[:, :2], slices[:, 2:]
