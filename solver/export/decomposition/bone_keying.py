"""Pose the flesh bones in each frame of a clip, so that the skin comes nearest to what its shape keys show.

    cost = ‖Σ_b w_b L_b d(v) − Σ_j u_j L_j (T_j v − v)‖²  over the samples v, in the metric of `lump_metric.py`

d is the keys' offset, w are the figure's own weights, and L is the linear part of a bone's skinning matrix. T_j is the
rigid motion of flesh bone j on its parent, and L_j that parent's. The sums over the samples are taken once, as moments,
so a frame costs the same on any mesh. Each frame depends on itself alone, so a loop stays closed.
"""

import numpy as np

from ...arrays import Array
from ...geometry.rotations import matrices_from_rotvecs
from ...geometry.vectors import length
from ...runtime.progress_shares import Advance, advancing, unwatched
from ..clips import composed
from .small_motions import DEGREES_OF_FREEDOM, GENERATORS, LEVER, RIDGE, from_heads
from .soft_skin import SampledFlesh

STEPS = 3  # of Gauss-Newton; the first is the linear fit, and the others allow for the arcs of the rotations
LARGEST_ROTATION = 0.7  # radians; blending a bone that turns further with its parent would pinch the skin
FRAME_BATCH = 256


class BoneKeying:
    """The moments of N flesh bones with (P, N) weights at the samples, under (N,) parents."""

    def __init__(self, flesh: SampledFlesh, weights: Array, heads: Array, parents: Array) -> None:
        samples = flesh.samples
        count = len(parents)
        self._heads = heads
        self._parents = parents
        self._lever = LEVER * flesh.size
        self._ridge = RIDGE * len(weights)

        bare_arms = from_heads(samples.vertices, heads, flesh.size) * weights[..., None]
        arms = flesh.metric.times(bare_arms)
        self._moments = bare_arms.reshape(len(arms), -1).T @ arms.reshape(len(arms), -1)  # (4N, 4N)
        blocks = self._moments.reshape(count, 4, count, 4)
        hessians = np.einsum("dax,jxky,eby->jkabde", GENERATORS, blocks, GENERATORS, optimize=True)
        self._hessians = hessians.reshape(count, count, 9, DEGREES_OF_FREEDOM**2)  # for each entry of L_jᵀ L_k

        # For each flesh bone, the own bones that it shares skin with, and the (K, bones × 3 × 4) moments of the keys.
        self._key_moments = []
        for bone in range(count):
            rows = np.flatnonzero(arms[:, bone, 3])
            sharing = np.flatnonzero(samples.weights[rows].any(axis=0))
            weighted_arms = samples.weights[np.ix_(rows, sharing)][..., None] * arms[rows, bone, None]
            moments = np.tensordot(flesh.offsets[rows], weighted_arms, (0, 0)).transpose(1, 2, 0, 3)
            self._key_moments.append((sharing, moments.reshape(len(moments), 12 * len(sharing))))

    def motions(self, linear: Array, values: Array, advance: Advance = unwatched) -> Array:
        """Return the (F, N, 4, 4) motions T in the world at rest, for (F, B, 3, 3) matrices L and (F, K) key values."""
        batches = [slice(start, start + FRAME_BATCH) for start in range(0, len(values), FRAME_BATCH)]
        unknowns = np.concatenate(
            [self._solved(linear[frames], values[frames]) for frames in advancing(batches, advance)]
        )
        rotations = self._rotations(unknowns)
        return composed(unknowns[..., :3] + self._heads - (rotations @ self._heads[..., None])[..., 0], rotations)

    def _solved(self, linear: Array, values: Array) -> Array:
        """Return the (F, N, 6) unknowns. All steps use the Hessian at rest."""
        frames = len(values)
        carriers = linear[:, self._parents]
        inverse = np.linalg.inv(self._hessian(carriers))
        wanted = np.empty((frames, len(self._parents), 3, 4))  # Σ over samples of the keys' displacement × arm
        for bone, (sharing, moments) in enumerate(self._key_moments):
            at_rest = (values @ moments).reshape(frames, len(sharing), 3, 4)
            wanted[:, bone] = (linear[:, sharing] @ at_rest).sum(axis=1)

        unknowns = np.zeros((frames, len(self._parents), DEGREES_OF_FREEDOM))
        for _ in range(STEPS):
            turns = self._lever * (self._rotations(unknowns) - np.eye(3))
            changes = np.concatenate([turns, unknowns[..., :3, None]], axis=3)
            shown = (carriers @ changes).swapaxes(1, 2).reshape(3 * frames, -1) @ self._moments
            residuals = carriers.swapaxes(2, 3) @ (wanted - shown.reshape(frames, 3, -1, 4).swapaxes(1, 2))
            slopes = np.tensordot(residuals, GENERATORS, ((2, 3), (1, 2))) - self._ridge * unknowns
            unknowns += (inverse @ slopes.reshape(frames, -1, 1)).reshape(unknowns.shape)
        return unknowns

    def _hessian(self, carriers: Array) -> Array:
        """Return the (F, 6N, 6N) matrices of the normal equations, for the parents' (F, N, 3, 3) matrices L."""
        frames, count = carriers.shape[:2]
        side_by_side = carriers.swapaxes(1, 2).reshape(frames, 3, 3 * count)
        relative = (side_by_side.swapaxes(1, 2) @ side_by_side).reshape(frames, count, 3, count, 3)
        blocks = relative.transpose(1, 3, 0, 2, 4).reshape(count, count, frames, 9) @ self._hessians
        blocks = blocks.reshape(count, count, frames, DEGREES_OF_FREEDOM, DEGREES_OF_FREEDOM)
        size = DEGREES_OF_FREEDOM * count
        return blocks.transpose(2, 0, 3, 1, 4).reshape(frames, size, size) + self._ridge * np.eye(size)

    def _rotations(self, unknowns: Array) -> Array:
        """Return the (..., 3, 3) rotations of (..., 6) unknowns, eased into the largest."""
        rotvecs = unknowns[..., 3:] / self._lever
        return matrices_from_rotvecs(rotvecs * (1 + (length(rotvecs)[..., None] / LARGEST_ROTATION) ** 4) ** -0.25)
