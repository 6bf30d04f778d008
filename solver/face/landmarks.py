"""The 68 landmarks of Multi-PIE. Left and right are the face's own, and it faces -Y with Z up."""

from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..body.model import MATERIALS, BodyModel, load_body

COUNT = 68
PARTS = {"Jaw": 17, "Brow": 10, "Nose": 9, "Eye": 12, "Lip": 12, "Inner Lip": 8}
NAMES = [f"{part} {number + 1}" for part, count in PARTS.items() for number in range(count)]
BROWS, EYE_CORNERS = list(range(17, 27)), [36, 39, 42, 45]
UPPER_LIDS, LOWER_LIDS = np.array([[43, 44], [37, 38]]), np.array([[47, 46], [41, 40]])  # left, then right
MOUTH = [*range(3, 14), *range(30, 36), *range(48, 68)]  # with the jaw and the nostrils
STEADY = [0, 1, 15, 16, 27, 28, 29, *EYE_CORNERS]
INNER_LIPS = {61: 50, 62: 51, 63: 52, 65: 56, 66: 57, 67: 58}  # each with the outer one on its lip
TWINS = {n: 16 - n for n in range(9)} | {n: 43 - n for n in range(17, 22)} | {n: 66 - n for n in (31, 32)}
TWINS |= {
    36: 45,
    37: 44,
    38: 43,
    39: 42,
    40: 47,
    41: 46,
    48: 54,
    49: 53,
    50: 52,
    58: 56,
    59: 55,
    60: 64,
    61: 63,
    67: 65,
}
# Model-labelled, on the bundled body from the front: millimetres to its right, and above 1.5 m.
PLACES: dict[int, tuple[float, float]] = {}
PLACES |= {0: (70, 78), 1: (70, 64), 2: (69, 49), 3: (66, 34), 4: (61, 18), 5: (49, -2), 6: (38, -12), 7: (22, -23)}
PLACES |= {8: (0, -27), 17: (56, 92), 18: (49, 96), 19: (39, 98), 20: (27, 97), 21: (13, 95), 27: (0, 81), 28: (0, 67)}
PLACES |= {29: (0, 53), 30: (0, 44), 31: (13, 37), 32: (8, 33), 33: (0, 32), 36: (45.5, 79.7), 37: (36, 84.3)}
PLACES |= {38: (26.5, 84), 39: (17, 78), 40: (26, 74.8), 41: (36, 75), 48: (26, 11.8), 49: (15.5, 17.5), 50: (8, 19)}
PLACES |= {51: (0, 18), 57: (0, 0), 58: (8.5, 0.5), 59: (15, 3), 60: (22, 12), 61: (8, 13.5), 62: (0, 13.2)}
PLACES |= {66: (0, 9.5), 67: (8, 9.8)}


def eye_distance(points: Array) -> Array:
    """Between the eyes' centres, of (..., 68, 3) landmarks."""
    corners = points[..., EYE_CORNERS, :]
    return np.linalg.norm(corners[..., :2, :].mean(axis=-2) - corners[..., 2:, :].mean(axis=-2), axis=-1)


def seen_from_front(places: Array, vertices: Array, reach: float) -> Array:
    """(N,) the vertex that shows nearest to each of (N, 2) places in X and Z. Surfaces are `reach` apart or more."""
    apart = np.linalg.norm(vertices[:, [0, 2]] - places[:, None], axis=2)
    front = np.where(apart < apart.min(axis=1, keepdims=True) + reach, vertices[:, 1], np.inf).min(
        axis=1, keepdims=True
    )
    return (apart + (vertices[:, 1] - front - reach).clip(0)).argmin(axis=1)


@lru_cache(4)
def landmarks_on(body: BodyModel) -> Array:
    """(68,) vertices."""
    bundled, places = load_body(), np.zeros((COUNT, 2))
    for number, (x, z) in PLACES.items():
        places[[TWINS.get(number, number), number]] = np.array([(x, z), (-x, z)]) / 1000 + (0, 1.5)
    skin = np.intersect1d(
        bundled.quads[bundled.quad_materials != MATERIALS.index("Eyes")], np.flatnonzero(bundled.template[:, 2] > 1.45)
    )
    found = bundled.template[skin[seen_from_front(places, bundled.template[skin], 0.003)]]
    return np.linalg.norm(body.chart - found[:, None], axis=2).argmin(axis=1)


def guessed_places(head: Array, found: Array | None = None) -> Array:
    """(68, 3) on the (V, 3) vertices of any head: at (68, 2) `found` in X and Z, or else as a human's are."""
    body = load_body()
    own, places = body.template[body.share_of("head") > 0.5][:, [0, 2]], body.template[landmarks_on(body)][:, [0, 2]]
    flat = head[:, [0, 2]]
    low, high = flat.min(axis=0), flat.max(axis=0)
    # Ears, horns and hats stand above a head, so it is taken to be no taller than a human's of its width.
    size = np.minimum(high - low, (high - low)[0] * np.ptp(own, axis=0) / np.ptp(own[:, 0]))
    places = low + (places - own.min(axis=0)) / np.ptp(own, axis=0) * size if found is None else found
    return np.insert(places, 1, head[seen_from_front(places, head, 0.04 * size[0]), 1], axis=1)
