"""What correctives and tissue add to a body at rest, before it is skinned."""

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from ..body.surface import Anchors
from .modes import tissue_of


def flesh_offsets(
    shape: Array, rotations: Array, tissue: Array, anchors: Anchors | None = None, body: BodyModel | None = None
) -> Array:
    """(F, V, 3), or (F, N, 3) at anchors, from (F, J, 4) local quaternions and (F, T) tissue coefficients."""
    body = body or load_body()
    correctives = body.correctives
    values = correctives.values(rotations) * correctives.scale(shape)
    parts = ((values.astype(np.float32), correctives.directions), (tissue, tissue_of(body).directions))
    first, second = (np.tensordot(v, at_anchors(d, anchors) if anchors else d, 1) for v, d in parts)
    return first + second


def at_anchors(directions: Array, anchors: Anchors) -> Array:
    """(K, V, 3) blend shapes as (K, N, 3)."""
    return anchors.blend(directions.swapaxes(0, 1)).swapaxes(0, 1).astype(np.float32)
