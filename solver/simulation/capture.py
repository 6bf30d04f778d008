"""Record a body as an optical system would: markers a little off their sites, noise, and gaps."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..body.surface import Anchors
from ..capture.layout import Layout
from ..capture.take import Take
from ..tissue.dynamics import Dynamics
from ..tissue.offsets import flesh_offsets

STANDOFF = 0.0085  # metres from the skin to a marker's centre
MISPLACEMENT = 0.008  # metres along the skin
NOISE = 0.0005  # metres
GAPS_PER_SECOND = 2.0
GAP_SECONDS = (0.05, 0.3)


def own_tissue(body: BodyModel, shape: Array, motion: tuple[Array, Array], rate: float) -> Array:
    """(F, T)"""
    return Dynamics(shape, body=body).simulate(*body.pose_joints(shape, *motion), rate)


def place_markers(body: BodyModel, shape: Array, layout: Layout, rng: np.random.Generator) -> tuple[Array, Anchors]:
    """(N, 3) rest positions, and the skin under them."""
    sites = np.array([site.position for site in layout.sites])
    anchors = body.skin_at(sites + rng.normal(0, MISPLACEMENT, sites.shape))
    vertices = body.rest_vertices(shape)
    standoffs = STANDOFF + np.array([[site.lift] for site in layout.sites])
    return anchors.blend(vertices) + anchors.blend(body.surface.normals(vertices)) * standoffs, anchors


def record(
    body: BodyModel,
    shape: Array,
    motion: tuple[Array, Array],
    layout: Layout,
    rate: float,
    rng: np.random.Generator,
    flesh: Callable[[Anchors], Array] | None = None,
) -> Take:
    """`motion` is (F, J, 4) local quaternions and the (F, 3) pelvis. The take is in millimetres.

    `flesh` gives the (F, N, 3) offsets at rest of places on the skin; by default, those of the solver's own model.
    """
    placed, anchors = place_markers(body, shape, layout, rng)
    offsets = (
        flesh(anchors)
        if flesh
        else flesh_offsets(shape, motion[0], own_tissue(body, shape, motion, rate), anchors, body)
    )
    points = body.skin(shape, *motion, placed + offsets, anchors.blend(body.weights))
    points += rng.normal(0, NOISE, points.shape)
    for _ in range(round(GAPS_PER_SECOND * len(points) / rate)):
        start = rng.integers(len(points))
        points[start : start + round(rng.uniform(*GAP_SECONDS) * rate), rng.integers(len(placed))] = np.nan
    labels = tuple(site.label for site in layout.sites)
    return Take("sample.c3d", labels, (points * 1000).astype(np.float32), rate, "mm")
