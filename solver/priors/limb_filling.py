"""Fill hidden limbs with the infiller and with two interpolations, each counting by how well it expects to do.

The infiller knows how people move on a floor, but it has seen little else. The interpolations know only this take, and
are better where the motion is slow, smooth or rhythmic: in lying, hanging, pedalling and swimming.
"""

from collections.abc import Iterator

import numpy as np
import torch

from ..arrays import Array
from ..geometry.filters import runs
from ..geometry.vectors import length
from .autoregression import interpolate
from .body_frames import BodyFrames
from .infiller import Infiller
from .learned_filling import FilledLimbs, learned_filling
from .probes import PROBES_BY_LIMB, TRUNK_PROBES

# A guess weighs 1 / e³ for its expected error e. Independent errors would call for 1 / e², but these are alike.
WEIGHT_POWER = 3
INTERPOLATION_HANDICAP = 1.1  # on an interpolation's expected error, since its few large errors are very large
# The infiller sees the trunk move during a gap, and so learns of a kick or a jump that an interpolation cannot. If the
# two are apart by more than so many times their joint expected error, the excess counts against the interpolation.
BELIEVABLE_DISAGREEMENT = 1.3
SURPRISE_POWER = 0.7  # under one, since a limb can keep its course while the trunk does something new


def fill_limbs(network: Infiller, points: Array, known: Array) -> FilledLimbs:
    """Fill (T, P, 3) probes at the infiller's rate where they are not (T, P) known. The trunk's must be."""
    learned = learned_filling(network, points, known)
    guesses = [learned.points]
    errors = [learned.expected_errors]
    handicaps = INTERPOLATION_HANDICAP * _trunk_surprises(points, known) ** SURPRISE_POWER
    for guess, own_errors in _interpolations(points, known):
        disagreements = length(guess - learned.points) / BELIEVABLE_DISAGREEMENT
        unexplained = np.sqrt((disagreements**2 - learned.expected_errors**2).clip(0))
        guesses.append(guess)
        errors.append(np.maximum(handicaps * own_errors, unexplained))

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


def _trunk_surprises(points: Array, known: Array) -> Array:
    """Return the (T, P) factors, of at least one, by which the trunk does more in each gap than the take foretells.

    The trunk is interpolated across the limb's gaps too, where its true path is known.
    """
    trunk = points[:, :TRUNK_PROBES]
    surprises = np.ones(known.shape)
    for probes, is_whole in _limbs_with_gaps(known):
        guess = interpolate(trunk, is_whole, travels=True)
        errors = length(guess.points - trunk)
        for first, last in runs(~is_whole):
            gap = slice(first, last + 1)
            surprises[gap, probes] = max(1, errors[gap].mean() / guess.expected_errors[gap].mean())
    return surprises


def _interpolated(points: Array, known: Array, travels: bool) -> tuple[Array, Array]:
    filled = points.copy()
    errors = np.full(known.shape, np.inf)
    for probes, is_whole in _limbs_with_gaps(known):
        filled[:, probes], errors[:, probes] = interpolate(points[:, probes], is_whole, travels)
    return np.where(known[..., None], points, filled), errors


def _limbs_with_gaps(known: Array) -> Iterator[tuple[list[int], Array]]:
    """Yield the probes of each limb that has a gap, and the (T,) samples in which they are all known.

    A probe that is never known is left out, so that it does not hide the others.
    """
    for limb in PROBES_BY_LIMB:
        probes = [probe for probe in limb if known[:, probe].any()]
        is_whole = known[:, probes].all(axis=1)
        if not is_whole.all():
            yield probes, is_whole
