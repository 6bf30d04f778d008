"""Swing the flesh by the motion of its bones."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle
from ..runtime.progress_shares import Advance, advancing, unwatched
from ..tissue.dynamics import HARDEST_JOLT, SETTLING_SECONDS, oscillated
from .exchange import FLESH_RATE
from .fields import batches, blended, columns, moved, turned
from .prepared import Flesh
from .vibration import Vibration

LARGEST_STRAIN = 0.55  # the root mean square in a region, which skin stiffens against; more draws a belly into a tongue


def free_swing(
    vibration: Vibration, forces: Array, stiffness: float, damping: float, cycle: Cycle | None = None
) -> Array:
    """Return the (F, J) amplitudes of the responses under (F, J) forces, were flesh linear and untouched.

    If the forces are of a padded `cycle`, that has been going on for long enough to swing steadily.
    """
    if cycle:
        run_up = round(SETTLING_SECONDS * FLESH_RATE)
        earlier = replace(cycle, before=cycle.before + run_up).padded(cycle.cut(forces))
        return free_swing(vibration, earlier, stiffness, damping)[run_up:]
    frequencies, modes = vibration.modes
    return (modes @ oscillated((forces @ modes).T, frequencies * np.sqrt(stiffness), damping, FLESH_RATE)).T


def inertial_forces(flesh: Flesh, vibration: Vibration, skinning: Array, advance: Advance = unwatched) -> Array:
    """Return the (F, J) forces −Φᵀ M Rᵀ a of (F, B, 3, 4) poses."""
    changes = np.zeros_like(skinning)  # skinning is linear in the bones' matrices, so their accelerations skin too
    if len(skinning) > 2:
        changes[1:-1] = np.diff(skinning, 2, axis=0) * np.float32(FLESH_RATE**2)
        changes[[0, -1]] = changes[[1, -2]]
    volume = flesh.volume
    nodes = columns(volume.lattice.nodes)
    forces = []
    for frames in advancing(batches(len(skinning)), advance):
        accelerations = moved(blended(volume.carriers, changes[frames]), nodes)
        accelerations /= np.sqrt(1 + (accelerations**2).sum(axis=0) / HARDEST_JOLT**2)
        felt = turned(blended(volume.carriers, skinning[frames, ..., :3]).swapaxes(0, 1), accelerations)
        forces.append(-np.tensordot(felt, vibration.weighted_shapes, ((0, 1), (0, 1))))
    return np.concatenate(forces).astype(float)


def stiffened(vibration: Vibration, amplitudes: Array) -> Array:
    """Return (F, J) amplitudes eased so that no region's strain passes LARGEST_STRAIN."""
    squares = np.stack([((amplitudes @ form) * amplitudes).sum(axis=1) for form in vibration.strains], axis=1)
    factors = (1 + (squares / LARGEST_STRAIN**2) ** 2) ** -0.25
    return amplitudes * factors[:, vibration.regions]


def explained_shares(flesh: Flesh, vibration: Vibration, shapes: Array, swing: Array, measured: Array) -> Array:
    """Return the (J,) share of a swing that the measured tissue shows too, and that would otherwise count twice.

    Both are (F, J) amplitudes of (3, P, J) shapes. In each region, the share is the slope of one on the other.
    """
    together = swing.T @ measured
    alone = swing.T @ swing
    shares = np.zeros(len(vibration.regions))
    for region in np.unique(vibration.regions):
        overlaps = np.tensordot(shapes * flesh.region_masks[:, region, None], shapes, ((0, 1), (0, 1)))
        shares[vibration.regions == region] = (overlaps * together).sum() / ((overlaps * alone).sum() + 1e-20)
    return shares.clip(0, 1)
