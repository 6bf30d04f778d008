"""Points on the skin."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, unit

QUADS_PER_VERTEX = 6


@dataclass(frozen=True)
class Anchors:
    """N places on a mesh, which ride along when it changes shape."""

    corners: Array  # (N, 3) vertex indices
    shares: Array  # (N, 3) barycentric coordinates

    def blend(self, values: Array) -> Array:
        """(V, ...) values on the vertices, interpolated to (N, ...)."""
        return np.einsum("nc,nc...->n...", self.shares, values[self.corners])


class Surface:
    """A closed mesh of quads, whose (V, 3) vertices are given with each question."""

    def __init__(self, quads: Array) -> None:
        self.quads = quads
        valences = np.bincount(quads.ravel())
        turns = np.arange(QUADS_PER_VERTEX) % valences[:, None]
        around = quads[np.argsort(quads.ravel(), kind="stable")[(valences.cumsum() - valences)[:, None] + turns] // 4]
        self.triangles_around = np.concatenate([around[..., :3], around[..., [0, 2, 3]]], axis=1)

    def volume_gradient(self, vertices: Array) -> Array:
        """(V, 3) the outward normal of each vertex times its share of the area."""
        a, b, c, d = vertices[self.quads.T]
        faces = np.cross(c - a, d - b).repeat(4, axis=0) / 8
        return np.stack([np.bincount(self.quads.ravel(), axis, len(vertices)) for axis in faces.T], axis=1)

    def normals(self, vertices: Array) -> Array:
        return unit(self.volume_gradient(vertices))

    def anchor(self, points: Array, vertices: Array, allowed: Array | None = None) -> Anchors:
        """The closest place to each of (N, 3) points, around the nearest of its `allowed` (N, V) vertices."""
        distances = np.einsum("na,av->nv", -2 * points.astype(vertices.dtype), np.ascontiguousarray(vertices.T))
        distances += (vertices**2).sum(axis=1)
        nearest = (distances if allowed is None else np.where(allowed, distances, np.inf)).argmin(axis=1)
        candidates = self.triangles_around[nearest]
        corners = vertices[candidates].astype(float) - points[:, None, None]
        following = np.roll(corners, -1, axis=2)
        edges = following - corners
        # The closest place is the projection on the triangle's plane if that is inside, and otherwise on an edge.
        along = (-(corners * edges).sum(axis=-1) / np.maximum((edges**2).sum(axis=-1), 1e-20)).clip(0, 1)[..., None]
        on_edges = np.eye(3) * (1 - along) + np.roll(np.eye(3), 1, axis=1) * along
        fans = np.cross(following, np.roll(corners, -2, axis=2))
        areas = (fans * fans.sum(axis=2, keepdims=True)).sum(axis=-1).clip(1e-30)
        options = np.concatenate([on_edges, (areas / areas.sum(axis=-1, keepdims=True))[:, :, None]], axis=2)
        best = np.linalg.norm(options @ corners, axis=-1).reshape(len(points), -1).argmin(axis=1)
        rows = np.arange(len(points))
        return Anchors(candidates[rows, best // 4], options[rows, best // 4, best % 4])
