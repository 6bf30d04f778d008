"""Normals of the skin, and places on it."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import unit

FACES_PER_VERTEX = {3: 10, 4: 6}  # that are searched around a vertex, in a mesh of triangles and in one of quads


@dataclass(frozen=True)
class Anchors:
    """N places on a mesh, which ride along when it changes shape."""

    corners: Array  # (N, 3) vertex indices
    shares: Array  # (N, 3) barycentric coordinates

    def blend(self, values: Array) -> Array:
        """Interpolate (V, ...) values on the vertices to (N, ...) at the anchors."""
        return np.einsum("nc,nc...->n...", self.shares, values[self.corners])

    def padded(self, count: int) -> "Anchors":
        """Return them with `count` more that are on no skin, so that any value blends to zero there."""
        rows = ((0, count), (0, 0))
        return Anchors(np.pad(self.corners, rows), np.pad(self.shares, rows))


def triangulated(faces: Array) -> Array:
    """Return the (..., T, 3) triangle fans of (..., F, 3 or 4) faces."""
    fan = [faces[..., [0, corner, corner + 1]] for corner in range(1, faces.shape[-1] - 1)]
    return np.concatenate(fan, axis=-2)


class Surface:
    """The topology of a closed mesh of quads or of triangles. Its (V, 3) vertices are given with each question."""

    def __init__(self, quads: Array) -> None:
        self.quads = quads
        self.triangles_around = triangulated(quads[_faces_around_vertices(quads)])  # (V, triangles, 3)

    def volume_gradient(self, vertices: Array) -> Array:
        """Return the (V, 3) derivatives of the volume by the vertices: each outward normal times its share of area."""
        corners = vertices[self.quads.T]
        corner_count = len(corners)
        doubled_areas = np.cross(corners[2] - corners[0], corners[-1] - corners[1])  # of a quad's two diagonals
        corner_shares = doubled_areas.repeat(corner_count, axis=0) / (2 * corner_count)
        sums = [np.bincount(self.quads.ravel(), component, len(vertices)) for component in corner_shares.T]
        return np.stack(sums, axis=1)

    def normals(self, vertices: Array) -> Array:
        return unit(self.volume_gradient(vertices))

    def anchor(self, points: Array, vertices: Array, allowed: Array | None = None) -> Anchors:
        """Return the closest place to each of (N, 3) points, around the nearest of its (N, V) `allowed` vertices."""
        # These are squared distances, less each point's own square, which does not change its nearest vertex.
        distances = np.einsum("na,av->nv", -2 * points.astype(vertices.dtype), np.ascontiguousarray(vertices.T))
        distances += (vertices**2).sum(axis=1)
        if allowed is not None:
            distances = np.where(allowed, distances, np.inf)
        return self.anchor_around(points, vertices, distances.argmin(axis=1))

    def anchor_around(self, points: Array, vertices: Array, nearest: Array) -> Anchors:
        """Return the closest place to each of (N, 3) points, on the faces around its (N,) `nearest` vertex."""
        triangles = self.triangles_around[nearest]
        corners = vertices[triangles].astype(float) - points[:, None, None]  # with each point as its origin
        # The closest place is the projection on a triangle's plane if that is inside it, and otherwise on an edge.
        candidates = np.concatenate([_closest_on_edges(corners), _projections(corners)[:, :, None]], axis=2)
        distances = np.linalg.norm(candidates @ corners, axis=-1)
        best_triangles, best_candidates = np.divmod(
            distances.reshape(len(points), 4 * triangles.shape[1]).argmin(axis=1), 4
        )
        rows = np.arange(len(points))
        return Anchors(triangles[rows, best_triangles], candidates[rows, best_triangles, best_candidates])


def _faces_around_vertices(faces: Array) -> Array:
    """Return the indices of the faces around each vertex, repeated to fill rows of FACES_PER_VERTEX."""
    corner_count = faces.shape[1]
    corners_by_vertex = np.argsort(faces.ravel(), kind="stable")
    valences = np.bincount(faces.ravel())
    starts = valences.cumsum() - valences
    offsets = np.arange(FACES_PER_VERTEX[corner_count]) % valences[:, None]
    return corners_by_vertex[starts[:, None] + offsets] // corner_count


def _closest_on_edges(corners: Array) -> Array:
    """Return the (N, T, 3 edges, 3) barycentric places nearest the origin on the edges of (N, T, 3, 3) triangles."""
    edges = np.roll(corners, -1, axis=2) - corners
    squared_lengths = np.maximum((edges**2).sum(axis=-1), 1e-20)
    along = (-(corners * edges).sum(axis=-1) / squared_lengths).clip(0, 1)[..., None]
    starts = np.eye(3)
    ends = np.roll(starts, 1, axis=1)
    return starts * (1 - along) + ends * along


def _projections(corners: Array) -> Array:
    """Return the origin's (N, T, 3) barycentric coordinates in (N, T, 3, 3) triangles, clipped to lie inside them."""
    opposite_areas = np.cross(np.roll(corners, -1, axis=2), np.roll(corners, -2, axis=2))
    normals = opposite_areas.sum(axis=2, keepdims=True)
    areas = (opposite_areas * normals).sum(axis=-1).clip(1e-30)
    return areas / areas.sum(axis=-1, keepdims=True)
