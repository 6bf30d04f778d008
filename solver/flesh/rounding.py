"""Keep a large swing round, and make it turn with the bones that the flesh hangs from.

A swing shears flesh, and a large one draws a belly out to a wedge. An animator would draw it fuller instead, like a
bag of water. So the skin pulls tight where it swings: what stands out of the smoothed surface is drawn in.
"""

import numpy as np

from ..arrays import Array
from ..geometry.vectors import length
from ..runtime.progress_shares import Advance, unwatched
from ..runtime.threads import counter, in_threads
from .compression import KeyFit
from .fields import applied, batches, blended, columns, turned
from .lattice import row_normalised
from .prepared import FIT_SPACING, Flesh

SMOOTHING = 0.12  # metres over the skin; what is narrower than this counts as standing out
TENSION = 2.0  # times its height, by which that is drawn in; above one, as the keys follow only a part of it
TAUT_SWING = 0.1  # metres of swing at which the skin has most of that tension


class Rounding:
    def __init__(self, flesh: Flesh, fit: KeyFit) -> None:
        """`fit` has the J jiggle keys."""
        self._flesh = flesh
        self._fit = fit
        self._normals = columns(flesh.embedding.normals[flesh.fit_vertices])
        shapes = np.concatenate([columns(flesh.mesh.vertices[flesh.fit_vertices]), fit.keys], axis=2)
        self._heights = (_standing_out(flesh, shapes) * self._normals).sum(axis=0)  # (P, 1 + J): at rest, and by key

    def rounded(self, values: Array, skinning: Array, advance: Advance = unwatched) -> Array:
        """Return the (F, J) values that show the swing of those `values`, rounded, in (F, B, 3, 4) poses."""
        runs = batches(len(values))
        tick = counter(len(runs), advance)

        def round_run(frames: slice) -> Array:
            swings = self._fit.offsets(values[frames])
            heights = self._heights[:, :1] + self._heights[:, 1:] @ values[frames].T.astype(np.float32)
            tensions = TENSION * np.tanh(np.linalg.norm(swings, axis=0) / TAUT_SWING)
            swings -= self._normals * (tensions * heights)

            rotations = skinning[frames, ..., :3]
            in_world = turned(blended(self._flesh.fit_carriers, rotations), swings)
            matrices = blended(self._flesh.fit_weights, rotations)
            refined = self._fit.refined(self._fit.values(swings), matrices, in_world)
            tick()
            return refined

        return np.concatenate(in_threads(round_run, runs))


def _standing_out(flesh: Flesh, shapes: Array) -> Array:
    """Return (I − S)² of (3, P, X) shapes, where S blurs over the skin. Unlike I − S, it leaves a ball its size."""
    triangles, sharing = flesh.fit_triangles
    if not len(triangles):
        return np.zeros_like(shapes)
    blur = row_normalised(sharing @ sharing.T)
    rest = flesh.mesh.vertices[flesh.fit_vertices]
    edge = float(np.median(length(rest[triangles[:, 0]] - rest[triangles[:, 1]])))
    steps = int(np.ceil(3 * (SMOOTHING / max(edge, FIT_SPACING / 2)) ** 2))  # a blur spreads as a random walk does
    for _ in range(2):
        blurred = shapes
        for _ in range(steps):
            blurred = applied(blur, blurred)
        shapes = shapes - blurred
    return shapes * (sharing.getnnz(axis=1) > 0)[:, None]
