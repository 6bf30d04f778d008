"""Sample a set's triangles into surfels: points on its surface, each with its normal."""

import numpy as np
import scipy  # it loads a subpackage on first use, so a solve that needs none does not wait

from ..arrays import Array
from ..geometry.vectors import unit

REACH = 0.3  # metres from the body's joints, beyond which the set cannot be touched and is left out
LEAST_AREA = 1e-10  # m², doubled; a triangle with less has no normal


def sample_surfels(triangles: Array, path: Array, longest_edge: float) -> tuple[Array, Array]:
    """Return (S, 3) points and their unit normals, on those of (T, 3, 3) triangles that are near an (N, 3) path.

    Triangles are split by longest-edge bisection until no edge reaches `longest_edge`. Each then gives its centroid.
    """
    waypoints = (np.unique((path / REACH).round(), axis=0) * REACH).astype(np.float32)
    points = [np.zeros((0, 3), np.float32)]
    normals = [np.zeros((0, 3), np.float32)]
    is_first_pass = True
    while len(triangles):
        edge_lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        if is_first_pass or edge_lengths.max() > REACH / 4:  # the halves of small triangles are as near as they were
            # One REACH is for the waypoints, which are rounded to that.
            near = _distances(triangles.mean(axis=1), waypoints) < edge_lengths.max(axis=1) + 2 * REACH
            triangles = triangles[near]
            edge_lengths = edge_lengths[near]
        is_first_pass = False

        areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        has_area = np.linalg.norm(areas, axis=1) > LEAST_AREA
        is_small = edge_lengths.max(axis=1, initial=0) < longest_edge
        finished = has_area & is_small
        points.append(triangles[finished].mean(axis=1))
        normals.append(unit(areas[finished]))
        unfinished = has_area & ~is_small
        triangles = _bisected(triangles[unfinished], edge_lengths[unfinished].argmax(axis=1))
    return np.concatenate(points), np.concatenate(normals)


def _distances(points: Array, waypoints: Array) -> Array:
    """Return the distance from each of (T, 3) points to the nearest waypoint."""
    return scipy.spatial.cKDTree(waypoints).query(points)[0]


def _bisected(triangles: Array, edges: Array) -> Array:
    """Return the halves of (T, 3, 3) triangles, each cut at the middle of the edge that starts at its (T,) corner."""
    corner_order = (edges[:, None] + np.arange(3)) % 3
    start, end, opposite = np.take_along_axis(triangles, corner_order[..., None], axis=1).swapaxes(0, 1)
    middle = (start + end) / 2
    return np.concatenate([np.stack([start, middle, opposite], axis=1), np.stack([middle, end, opposite], axis=1)])
