"""Draw a head's mesh from the front, well enough for a face network to find its landmarks."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import unit

SIZE = 320  # pixels across the picture
FILL = 0.8  # the share of that which the head takes up
BACKGROUND = 200  # light grey
SKIN_COLOUR = (235, 185, 160)
TO_LIGHT = unit(np.array([-0.2, -1, 0.55]))  # from the front and above, so that brows, nose and lips have shadows
AMBIENT = 0.15
DIFFUSE = 0.85
SAMPLES_PER_PIXEL = 1.5  # along a triangle's edges; more than one, so that no pixel is left out
SUBDIVISION_STEP = 4  # subdivisions are rounded up to a multiple of this, so that triangles fall into few batches


@dataclass(frozen=True, eq=False)
class HeadDrawing:
    """An orthographic view along +Y, with Z up."""

    picture: Array  # (SIZE, SIZE, 3) bytes
    centre: Array  # (3,) the point of the mesh's space that is in the middle
    scale: float  # pixels to a unit of the mesh

    def to_mesh(self, pixels: Array) -> Array:
        """Return X and Z in the mesh's space for (N, 2) pixels."""
        return (pixels - SIZE / 2) / (self.scale, -self.scale) + self.centre[[0, 2]]


def draw_head(vertices: Array, triangles: Array) -> HeadDrawing:
    """Draw (V, 3) vertices that face -Y, by the painter's algorithm on points that cover their (T, 3) triangles."""
    low = vertices.min(axis=0)
    high = vertices.max(axis=0)
    centre = (low + high) / 2
    scale = FILL * SIZE / (high - low)[[0, 2]].max()
    projected = (vertices - centre) * (scale, 1, -scale) + SIZE / 2
    shading = AMBIENT + DIFFUSE * np.abs(_vertex_normals(vertices, triangles) @ TO_LIGHT) ** 2
    samples = _sample_triangles(np.c_[projected, shading][triangles])

    back_to_front = np.argsort(-samples[:, 1])
    x, _, y, brightness = samples[back_to_front].T
    picture = np.full((SIZE, SIZE, 3), BACKGROUND, np.uint8)
    picture[y.astype(int), x.astype(int)] = np.outer(brightness, SKIN_COLOUR)
    return HeadDrawing(picture, centre, scale)


def _vertex_normals(vertices: Array, triangles: Array) -> Array:
    """Return (V, 3) unit normals, each the mean of its triangles' by area."""
    first, second, third = vertices[triangles].swapaxes(0, 1)
    sums = np.zeros(vertices.shape)
    np.add.at(sums, triangles, np.cross(second - first, third - first)[:, None])
    return unit(sums)


def _sample_triangles(corners: Array) -> Array:
    """Interpolate triangles' (T, 3, 4) x, depth, y and brightness at (N, 4) points that are under a pixel apart."""
    extents = np.ptp(corners[..., [0, 2]], axis=1).max(axis=1)
    subdivisions = np.ceil(SAMPLES_PER_PIXEL * extents / SUBDIVISION_STEP).astype(int).clip(1) * SUBDIVISION_STEP
    batches = []
    for count in np.unique(subdivisions):
        barycentric = np.array([(a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a)]) / count
        batches.append((barycentric @ corners[subdivisions == count]).reshape(-1, 4))
    return np.concatenate(batches)
