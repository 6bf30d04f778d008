"""Record a body as an optical system would: markers a little off their sites, noise, and gaps."""

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..capture.layout import Layout
from ..capture.take import Take

STANDOFF = 0.0085  # metres from the skin to a marker's centre
MISPLACEMENT = 0.008  # metres along the skin
NOISE = 0.0005  # metres
GAPS_PER_SECOND = 2.0
GAP_SECONDS = (0.05, 0.3)


def record(
    body: BodyModel, shape: Array, motion: tuple[Array, Array], layout: Layout, rate: float, rng: np.random.Generator
) -> Take:
    """`motion` is (F, J, 4) local quaternions and the (F, 3) pelvis. The take is in millimetres."""
    sites = np.array([site.position for site in layout.sites])
    anchors = body.surface.anchor(sites + rng.normal(0, MISPLACEMENT, sites.shape), body.template)
    vertices = body.rest_vertices(shape)
    standoffs = STANDOFF + np.array([[site.lift] for site in layout.sites])
    placed = anchors.blend(vertices) + anchors.blend(body.surface.normals(vertices)) * standoffs
    points = body.skin(shape, *motion, placed, anchors.blend(body.weights))
    points += rng.normal(0, NOISE, points.shape)
    for _ in range(round(GAPS_PER_SECOND * len(points) / rate)):
        start = rng.integers(len(points))
        points[start : start + round(rng.uniform(*GAP_SECONDS) * rate), rng.integers(len(sites))] = np.nan
    labels = tuple(site.label for site in layout.sites)
    return Take("sample.c3d", labels, (points * 1000).astype(np.float32), rate, "mm")
