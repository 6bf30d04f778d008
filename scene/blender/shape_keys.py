"""Add shape keys to a mesh."""

from typing import Any

import numpy as np

from ...solver.arrays import Array
from .bulk import positions_of

SLIDER_LIMIT = 10  # Blender silently clamps a key's value to its slider's range, and allows no wider one than this


def set_offsets(obj: Any, name: str, offsets: Array) -> Any:
    """Give the named shape key (V, 3) offsets from the basis, and return it. It is added if the mesh lacks it."""
    if not obj.data.shape_keys:
        obj.shape_key_add(name="Basis", from_mix=False)
    basis = positions_of(obj.data.shape_keys.reference_key.points)
    key = find_shape_key(obj, name) or obj.shape_key_add(name=name, from_mix=False)
    key.slider_min = -SLIDER_LIMIT
    key.slider_max = SLIDER_LIMIT
    key.points.foreach_set("co", (basis + offsets).astype(np.float32).ravel())
    return key


def find_shape_key(obj: Any, name: str) -> Any:
    """Return the object's shape key of that name, or None."""
    shape_keys = obj.data.shape_keys
    return shape_keys.key_blocks.get(name) if shape_keys else None
