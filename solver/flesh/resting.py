"""The flesh without its jiggle: where it rests in each pose of a take, as values of shape keys."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Array
from ..geometry.filters import smoothed
from ..runtime.progress_shares import advancing, share_of
from .compression import KeyFit, key_count, mixed_keys, principal_mixes
from .equilibrium import Equilibrium
from .exchange import FleshBasis, FleshRequest
from .fields import batches
from .following import Diverged, follow_take
from .material import pressed_material
from .obstacles import Obstacles, Pairs
from .prepared import Flesh
from .range_of_motion import predicted

STRIDE = 2  # samples from one equilibrium to the next; jiggle needs every sample, but a pose changes more slowly
STEADYING = 0.7  # equilibria over which their values are smoothed, as a contact may slip from one to the next
MOST_OWN_KEYS = 96
OWN_ERROR = 0.0008  # metres, the root mean square at which a take gets no further key
SNAPSHOTS = 320  # equilibria from which a take's own keys are made
FOLLOWING_SHARE = 0.85  # of the full flesh's time, in which its equilibria are found; then keys are fitted to them
SCALES = (0.5, 2.0)  # of a fleshy bone, beyond which flesh of constant volume cannot follow it


@dataclass(frozen=True, eq=False)
class Resting:
    """The values of K volume keys and O own keys, in F samples."""

    volume: Array  # (F, K)
    own: Array  # (F, O)
    own_keys: Array  # (O, V, 3)
    touching: list[Pairs]  # where skin is at other skin, in every STRIDE-th sample; the quick flesh does not know


def interpolated(flesh: Flesh, basis: FleshBasis, skinning: Array) -> Resting:
    """Return the quick flesh in (F, B, 3, 4) poses, from what it did in the range of motion."""
    values = np.zeros((len(skinning), 0))
    if len(basis.volume_keys):
        values = predicted(flesh.mesh, basis.predictor, skinning)
    return Resting(values, values[:, :0], basis.volume_keys[:0], [])


def solved(
    flesh: Flesh,
    request: FleshRequest,
    basis: FleshBasis,
    skinning: Array,
    obstacles: Obstacles,
    progress: Callable[[float], None],
) -> Resting:
    """Return the full flesh in (F, B, 3, 4) poses. It has own keys for what the volume keys cannot show."""
    fleshy = flesh.fit_weights.max(axis=0).toarray()[0] > 0.5
    scales = np.cbrt(np.linalg.det(skinning[:, fleshy, :, :3]))
    if ((scales < SCALES[0]) | (scales > SCALES[1])).any():
        raise Diverged
    markers = request.performance.marker_vertices
    held = None if markers is None else flesh.embedding.riders(markers)
    equilibrium = Equilibrium(
        flesh.skin, pressed_material(flesh.volume, flesh.softness, request.stiffness), obstacles, held
    )
    samples = np.unique(np.r_[0 : len(skinning) : STRIDE, len(skinning) - 1])
    poses = skinning[samples]
    kept = np.unique(np.linspace(0, len(poses) - 1, SNAPSHOTS).round().astype(int))
    followed = follow_take(flesh, equilibrium, poses, kept, share_of(progress, 0, FOLLOWING_SHARE))

    volume_fit = KeyFit(flesh.at_fit_vertices(basis.volume_keys))
    runs = batches(len(poses))
    halfway = (FOLLOWING_SHARE + 1) / 2
    fitted_runs = advancing(runs, share_of(progress, FOLLOWING_SHARE, halfway))
    values = np.concatenate([volume_fit.skinned_values(flesh, followed.at(run), poses[run]) for run in fitted_runs])
    if not request.with_own_keys:
        volume = in_every_sample(values, samples)
        return Resting(volume, volume[:, :0], basis.volume_keys[:0], followed.touching)

    snapshots = followed.snapshots
    left = flesh.fit_riders.offsets(snapshots.nodes, snapshots.skinning) - volume_fit.offsets(values[kept])
    mixes = principal_mixes(left, key_count(flesh, MOST_OWN_KEYS), OWN_ERROR)
    own_keys = mixed_keys(flesh, snapshots, mixes)
    for key, shares in zip(own_keys, mixes.T @ values[kept]):
        key -= np.tensordot(shares, basis.volume_keys, 1)
    own_fit = KeyFit(flesh.at_fit_vertices(own_keys))
    own = [
        own_fit.skinned_values(flesh, followed.at(run) - volume_fit.offsets(values[run]), poses[run])
        for run in advancing(runs, share_of(progress, halfway, 1))
    ]
    return Resting(
        in_every_sample(values, samples), in_every_sample(np.concatenate(own), samples), own_keys, followed.touching
    )


def in_every_sample(values: Array, samples: Array) -> Array:
    """Return (F, K) smooth values through the (S, K) values at (S,) samples, which include the first and the last."""
    if len(samples) < 2 or not values.size:
        return np.resize(values, (samples[-1] + 1, values.shape[1]))
    return CubicSpline(samples, smoothed(values, STEADYING))(np.arange(samples[-1] + 1))
