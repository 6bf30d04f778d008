"""A mesh's edges as a graph, for its connected components and for distances along its surface.

Blender's own process uses this, so it has only numpy.
"""

import numpy as np

from ..arrays import Array


class EdgeGraph:
    """The neighbours of each vertex, in compressed rows, so that `reduceat` takes a minimum over them all at once.

    Each vertex is its own neighbour too. So no row is empty, and a minimum never rises.
    """

    def __init__(self, points: Array, edges: Array) -> None:
        """`points` are (V, 3), and `edges` are (E, 2) indices."""
        self._vertex_count = len(points)
        loops = np.arange(len(points))[:, None].repeat(2, axis=1)
        vertices, self._neighbours = np.unique(np.r_[edges, edges[:, ::-1], loops], axis=0).T
        self._row_starts = np.flatnonzero(np.diff(vertices, prepend=-1))
        self._lengths = np.linalg.norm(points[vertices] - points[self._neighbours], axis=1).astype(np.float32)

    def components(self) -> Array:
        """Return (V,) the lowest vertex that each is connected to, by label propagation with pointer jumping."""
        labels = np.arange(self._vertex_count)
        while True:
            lowest = np.minimum.reduceat(labels[self._neighbours], self._row_starts)
            jumped = lowest[lowest]
            if np.array_equal(jumped, labels):
                return labels
            labels = jumped

    def distances(self, sources: Array, limit: float) -> Array:
        """Return the (N, V) shortest paths from (N,) vertices, by the Bellman-Ford algorithm. None exceeds `limit`."""
        distances = np.full((len(sources), self._vertex_count), limit, np.float32)
        active = np.arange(len(sources))  # the sources whose distances still shrink
        distances[active, sources] = 0
        while len(active):
            via_neighbours = distances[active][:, self._neighbours] + self._lengths
            relaxed = np.minimum.reduceat(via_neighbours, self._row_starts, axis=1)
            has_changed = (relaxed < distances[active]).any(axis=1)
            distances[active] = relaxed
            active = active[has_changed]
        return distances
