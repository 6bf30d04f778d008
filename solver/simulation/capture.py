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
PLACEMENT_SIGMA = 0.008  # metres: the standard deviation of a marker's place about its site
NOISE_SIGMA = 0.0005  # metres: the standard deviation of each recorded coordinate
GAPS_PER_SECOND = 2.0  # of all markers together
GAP_SECONDS = (0.05, 0.3)  # a gap's length is uniform between these


def simulate_tissue(body: BodyModel, shape: Array, motion: tuple[Array, Array], rate: float) -> Array:
    """Return the (F, T) coefficients of the tissue's modes, as the solver's own dynamics give them for this motion."""
    world_rotations, joint_positions = body.pose_joints(shape, *motion)
    return Dynamics(shape, body=body).simulate(world_rotations, joint_positions, rate)


def place_markers(body: BodyModel, shape: Array, layout: Layout, rng: np.random.Generator) -> tuple[Array, Anchors]:
    """Put a marker near each site. Return their (N, 3) positions at rest in metres, and the skin under them."""
    sites = np.array([site.position for site in layout.sites])
    anchors = body.skin_at(sites + rng.normal(0, PLACEMENT_SIGMA, sites.shape))
    vertices = body.rest_vertices(shape)
    normals = anchors.blend(body.surface.normals(vertices))
    standoffs = STANDOFF + np.array([[site.lift] for site in layout.sites])
    return anchors.blend(vertices) + normals * standoffs, anchors


def record(
    body: BodyModel,
    shape: Array,
    motion: tuple[Array, Array],
    layout: Layout,
    rate: float,
    rng: np.random.Generator,
    flesh: Callable[[Anchors], Array] | None = None,
) -> Take:
    """Return a take, in millimetres, of a body that wears the layout's markers.

    `motion` is (F, J, 4) local quaternions and the pelvis's (F, 3) positions. `flesh` gives the (F, N, 3) offsets at
    rest of places on the skin; by default, those of the solver's own model.
    """
    rotations, translations = motion
    rest_positions, anchors = place_markers(body, shape, layout, rng)
    if flesh:
        offsets = flesh(anchors)
    else:
        offsets = flesh_offsets(shape, rotations, simulate_tissue(body, shape, motion, rate), anchors, body)
    points = body.skin(shape, rotations, translations, rest_positions + offsets, anchors.blend(body.weights))
    points += rng.normal(0, NOISE_SIGMA, points.shape)
    _add_gaps(points, rate, rng)
    labels = tuple(site.label for site in layout.sites)
    return Take("sample.c3d", labels, (points * 1000).astype(np.float32), rate, "mm")


def _add_gaps(points: Array, rate: float, rng: np.random.Generator) -> None:
    """Hide random markers of the (F, N, 3) points for a moment each."""
    frame_count, marker_count, _ = points.shape
    for _ in range(round(GAPS_PER_SECOND * frame_count / rate)):
        start = rng.integers(frame_count)
        length = round(rng.uniform(*GAP_SECONDS) * rate)
        marker = rng.integers(marker_count)
        points[start : start + length, marker] = np.nan
