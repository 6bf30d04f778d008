"""Points on the skin."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, unit

CANDIDATE_TRIANGLES = 24


@dataclass(frozen=True)
class Anchors:
    """N places on a mesh, which ride along when it changes shape."""

    corners: Array  # (N, 3) vertex indices
    shares: Array  # (N, 3) barycentric coordinates

    def blend(self, values: Array) -> Array:
        """(V, ...) values on the vertices, interpolated to (N, ...)."""
        return np.einsum("nc,nc...->n...", self.shares, values[self.corners])


def vertex_normals(vertices: Array, quads: Array) -> Array:
    """(V, 3) outward unit normals."""
    a, b, c, d = vertices[quads.T]
    faces = np.cross(c - a, d - b).repeat(4, axis=0)
    return unit(np.stack([np.bincount(quads.ravel(), axis, len(vertices)) for axis in faces.T], axis=1))


def nearest_triangles(points: Array, vertices: Array, triangles: Array, count: int, allowed: Array | None) -> Array:
    """(N, count, 3) the triangles whose centres are nearest each point, among its `allowed` (N, T) ones."""
    centres = vertices[triangles.T].mean(axis=0)
    distances = (centres**2).sum(axis=1) - 2 * points.astype(centres.dtype) @ centres.T
    if allowed is not None:
        distances[~allowed] = np.inf
    return triangles[np.argpartition(distances, count, axis=1)[:, :count]]


def closest_anchors(points: Array, vertices: Array, candidates: Array) -> Anchors:
    """The closest place to each of (N, 3) points on its own (N, K, 3) candidate triangles."""
    rows = np.arange(len(points))
    first_corners = np.linalg.norm(vertices[candidates[..., 0]] - points[:, None], axis=-1)
    keep = min(CANDIDATE_TRIANGLES, candidates.shape[1])
    candidates = candidates[rows[:, None], np.argpartition(first_corners, keep - 1, axis=1)[:, :keep]]
    corners = vertices[candidates] - points[:, None, None]
    following = np.roll(corners, -1, axis=2)
    edges = following - corners
    # The closest place is the projection on the triangle's plane if that is inside, and otherwise on an edge.
    along = (-(corners * edges).sum(axis=-1) / np.maximum((edges**2).sum(axis=-1), 1e-20)).clip(0, 1)[..., None]
    on_edges = np.eye(3) * (1 - along) + np.roll(np.eye(3), 1, axis=1) * along
    fans = np.cross(following, np.roll(corners, -2, axis=2))
    areas = (fans * fans.sum(axis=2, keepdims=True)).sum(axis=-1).clip(1e-30)
    options = np.concatenate([on_edges, (areas / areas.sum(axis=-1, keepdims=True))[:, :, None]], axis=2)
    best = np.linalg.norm(options @ corners, axis=-1).reshape(len(points), -1).argmin(axis=1)
    return Anchors(candidates[rows, best // 4], options[rows, best // 4, best % 4])


def anchor(points: Array, vertices: Array, triangles: Array) -> Anchors:
    """The closest place on the whole mesh to each of (N, 3) points."""
    return closest_anchors(points, vertices, nearest_triangles(points, vertices, triangles, CANDIDATE_TRIANGLES, None))
