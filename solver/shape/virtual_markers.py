"""The markers that a performer would have shown in any layout."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..capture.layout import Layout
from ..capture.take import METRES_PER_UNIT, Take
from ..data.motion import Motion, of_one_take
from ..performer import USUAL_STANDOFF
from ..tissue.offsets import flesh_offsets

BATCH = 2048  # frames that are skinned at once, which bounds the memory


def virtual_take(motions: Motion | Sequence[Motion], layout: Layout) -> Take:
    """Return the markers of one take's performers, in its own axes, origin and units. Several get their prefixes."""
    motions = of_one_take(motions)
    first = motions[0]
    prefixes = [f"{motion.subject}:" for motion in motions] if len(motions) > 1 else [""]
    labels = tuple(prefix + site.label for prefix in prefixes for site in layout.sites)
    in_scene = np.concatenate([virtual_markers(motion, layout) for motion in motions], axis=1)
    points = first.stage.to_file(in_scene) / METRES_PER_UNIT[first.units]
    return Take(first.name, labels, points, first.rate, first.units, first.first_frame, notes=first.notes)


def virtual_markers(motion: Motion, layout: Layout) -> Array:
    """Return (F, N, 3) metres in the scene. They are exactly on their sites, and ride the tissue as exaggerated."""
    body = motion.performer.body
    shape = motion.performer.shape
    vertices = body.rest_vertices(shape)
    anchors = body.skin_at([site.position for site in layout.sites])
    standoffs = USUAL_STANDOFF + np.array([[site.lift] for site in layout.sites])
    at_rest = anchors.blend(vertices) + anchors.blend(body.surface.normals(vertices)) * standoffs
    weights = anchors.blend(body.weights)

    batches = []
    for first in range(0, motion.frame_count, BATCH):
        rows = slice(first, first + BATCH)
        tissue = motion.tissue[rows] * np.float32(motion.exaggeration)
        points = at_rest + flesh_offsets(shape, motion.rotations[rows], tissue, anchors, body)
        batches.append(body.skin(shape, motion.rotations[rows], motion.translations[rows], points, weights))
    return np.concatenate(batches).astype(np.float32)
