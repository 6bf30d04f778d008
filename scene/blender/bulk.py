"""Read a mesh's data as arrays."""

from typing import Any

import numpy as np

from ...solver.arrays import Array


def places(points: Any) -> Array:
    """(N, 3) of vertices, or of a shape key's points."""
    values = np.empty((len(points), 3), np.float32)
    points.foreach_get("co", values.ravel())
    return values


def triangles_of(mesh: Any) -> Array:
    """(T, 3) vertex indices."""
    corners = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("vertices", corners.ravel())
    return corners
