"""The markers that a solved performer would have shown in any layout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..capture.layout import Layout
from ..capture.take import METRES_PER_UNIT, Take
from ..performer import USUAL_STANDOFF
from ..solution import Solution
from ..tissue.offsets import flesh_offsets

BATCH = 2048  # frames


def virtual_take(solutions: Sequence[Solution], layout: Layout) -> Take:
    """Of the performers of one take, in its own axes, origin and units. With several, labels have their prefix."""
    take, stage = solutions[0].take, solutions[0].stage
    prefixes = [f"{each.report['subject']}:" * (len(solutions) > 1) for each in solutions]
    labels = tuple(prefix + site.label for prefix in prefixes for site in layout.sites)
    points = stage.to_file(np.concatenate([virtual_markers(each, layout) for each in solutions], axis=1))
    return replace(take, labels=labels, points=points / METRES_PER_UNIT[take.units], computed=(), confidence=None)


def virtual_markers(solution: Solution, layout: Layout) -> Array:
    """(F, N, 3) metres in the scene, on the sites exactly, and riding the tissue as exaggerated."""
    body, shape = solution.performer.body, solution.performer.shape
    anchors, vertices = body.skin_at([site.position for site in layout.sites]), body.rest_vertices(shape)
    standoffs = USUAL_STANDOFF + np.array([[site.lift] for site in layout.sites])
    rest, parts = anchors.blend(vertices) + anchors.blend(body.surface.normals(vertices)) * standoffs, []
    for frames in (slice(first, first + BATCH) for first in range(0, len(solution.rotations), BATCH)):
        rotations, tissue = solution.rotations[frames], solution.tissue[frames] * np.float32(solution.exaggeration)
        points = rest + flesh_offsets(shape, rotations, tissue, anchors, body)
        parts.append(body.skin(shape, rotations, solution.translations[frames], points, anchors.blend(body.weights)))
    return np.concatenate(parts).astype(np.float32)
