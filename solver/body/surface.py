"""Points on the skin."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import unit

FACES_PER_VERTEX = {3: 10, 4: 6}  # by a face's corners


@dataclass(frozen=True)
class Anchors:
    """N places on a mesh, which ride along when it changes shape."""

    corners: Array  # (N, 3) vertex indices
    shares: Array  # (N, 3) barycentric coordinates

    def blend(self, values: Array) -> Array:
        """(V, ...) values on the vertices, interpolated to (N, ...)."""
        return np.einsum("nc,nc...->n...", self.shares, values[self.corners])


def triangulated(faces: Array) -> Array:
    """(..., F, 3 or 4) as (..., T, 3)."""
    return np.concatenate([faces[..., [0, n, n + 1]] for n in range(1, faces.shape[-1] - 1)], axis=-2)


class Surface:
    """A closed mesh of quads or of triangles, whose (V, 3) vertices are given with each question."""

    def __init__(self, quads: Array) -> None:
        self.quads, corners = quads, quads.shape[1]
        valences = np.bincount(quads.ravel())
        turns = np.arange(FACES_PER_VERTEX[corners]) % valences[:, None]
        uses = np.argsort(quads.ravel(), kind="stable")[(valences.cumsum() - valences)[:, None] + turns]
        self.triangles_around = triangulated(quads[uses // corners])

    def volume_gradient(self, vertices: Array) -> Array:
        """(V, 3) the outward normal of each vertex times its share of the area."""
        corners = vertices[self.quads.T]
        faces = np.cross(corners[2] - corners[0], corners[-1] - corners[1]).repeat(len(corners), axis=0) / (
            2 * len(corners)
        )
        return np.stack([np.bincount(self.quads.ravel(), axis, len(vertices)) for axis in faces.T], axis=1)

    def normals(self, vertices: Array) -> Array:
        return unit(self.volume_gradient(vertices))

    def anchor(self, points: Array, vertices: Array, allowed: Array | None = None) -> Anchors:
        """The closest place to each of (N, 3) points, around the nearest of its `allowed` (N, V) vertices."""
        distances = np.einsum("na,av->nv", -2 * points.astype(vertices.dtype), np.ascontiguousarray(vertices.T))
        distances += (vertices**2).sum(axis=1)
        nearest = (distances if allowed is None else np.where(allowed, distances, np.inf)).argmin(axis=1)
        return self.anchor_around(points, vertices, nearest)

    def anchor_around(self, points: Array, vertices: Array, nearest: Array) -> Anchors:
        """The closest place to each of (N, 3) points, on the faces around its (N,) vertex."""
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
