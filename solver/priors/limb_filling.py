"""Fill hidden limbs with the infiller and with two interpolations, each counting by how well it expects to do.

The infiller knows how people move on a floor, but it has seen little else. The interpolations know only this take, and
are better where the motion is slow, smooth or rhythmic: in lying, hanging, pedalling and swimming.
"""

from collections.abc import Callable

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import length
from .autoregression import interpolate
from .body_frames import BodyFrames
from .learned_filling import FilledLimbs, learned_filling
from .probes import LIMBS, PROBES, TRUNK_PROBES

# A guess weighs 1 / e³ for its expected error e. Independent errors would call for 1 / e², but these are alike.
WEIGHT_POWER = 3
INTERPOLATION_HANDICAP = 1.1  # on an interpolation's expected error, since its few large errors are very large
# The infiller sees the trunk move during a gap, and so learns of a kick or a jump that an interpolation cannot. If the
# two are apart by more than so many times their joint expected error, the excess counts against the interpolation.
BELIEVABLE_DISAGREEMENT = 1.3


def fill_limbs(points: Array, known: Array, device: torch.device, progress: Callable[[float], None]) -> FilledLimbs:
    """Fill (T, P, 3) probes at the infiller's rate where they are not (T, P) known. The trunk's must be."""
    learned = learned_filling(points, known, device, progress)
    guesses = [learned.points]
    errors = [learned.expected_errors]
    for guess, own_errors in _interpolations(points, known):
        disagreements = length(guess - learned.points) / BELIEVABLE_DISAGREEMENT
        unexplained = np.sqrt((disagreements**2 - learned.expected_errors**2).clip(0))
        guesses.append(guess)
        errors.append(np.maximum(INTERPOLATION_HANDICAP * own_errors, unexplained))

    weights = np.array(errors) ** -WEIGHT_POWER
    total = weights.sum(axis=0)
    blended = (weights[..., None] * guesses).sum(axis=0) / total[..., None]
    return FilledLimbs(blended, total ** (-1 / WEIGHT_POWER), learned.contact_log_odds)


def _interpolations(points: Array, known: Array) -> list[tuple[Array, Array]]:
    """Return the (T, P, 3) probes and their (T, P) expected errors, interpolated in the world and on the trunk."""
    in_world = _interpolated(points, known, travels=True)

    probes = torch.tensor(points[None])
    frames = BodyFrames.of(probes)
    limbs = probes[:, :, TRUNK_PROBES:]
    limbs[:] = frames.to_carriers(limbs)
    carried, carried_errors = _interpolated(probes[0].numpy(), known, travels=False)
    limbs[:] = frames.from_carriers(torch.from_numpy(carried)[None, :, TRUNK_PROBES:])
    return [in_world, (probes[0].numpy(), carried_errors)]


def _interpolated(points: Array, known: Array, travels: bool) -> tuple[Array, Array]:
    """Interpolate limb by limb. A probe that is never known is left out, so that it does not hide the others."""
    filled = points.copy()
    errors = np.full(known.shape, np.inf)
    for names in LIMBS.values():
        probes = [PROBES.index(name) for name in names if known[:, PROBES.index(name)].any()]
        is_whole = known[:, probes].all(axis=1)
        if not is_whole.all():
            filled[:, probes], errors[:, probes] = interpolate(points[:, probes], is_whole, travels)
    return np.where(known[..., None], points, filled), errors
