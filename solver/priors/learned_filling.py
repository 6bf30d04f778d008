"""Run the infiller on a take: tune it, let it fill the gaps, and test how far its confidence holds for this motion."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ..arrays import Array
from ..geometry.filters import distances_to_nearest, smoothed
from ..geometry.vectors import length
from ..runtime.device import downloaded, uploaded
from .fine_tuning import fine_tuned
from .infiller import DILATIONS, Infiller, load_infiller
from .probes import MIRRORED, PROBES_BY_LIMB, SOLES

TRIAL_SHIFT = 34  # samples by which the gaps are moved for the trial, which puts most of them in motion that is seen
TRIAL_SIGMA = 60  # samples around a trial, for which its outcome counts
PRIOR_SHARE = 0.03  # of those samples, counted as trials that erred as expected, so that a few real ones say little
REACH = sum(DILATIONS) + TRIAL_SHIFT  # samples from a gap, beyond which the network need not read the take
MIRRORED_SOLES = [SOLES.index(MIRRORED[probe]) for probe in SOLES]


class FilledLimbs(NamedTuple):
    """T samples of the P probes, in leg lengths."""

    points: Array  # (T, P, 3); the known ones are as they were given
    expected_errors: Array  # (T, P) the expected distance of a hidden one from the truth
    contact_log_odds: Array  # (T, 4) that each of SOLES is down


def infiller_for(points: Array, known: Array, device: torch.device, progress: Callable[[float], None]) -> Infiller:
    """Return the infiller, fine-tuned on a take's (T, P, 3) probes that are (T, P) known, and on their mirror image."""
    arrays = [np.stack([points, _mirror_image(points)]), np.stack([known, known[:, MIRRORED]])]
    both, shown = uploaded(arrays, torch.float32, device)
    in_gap = ~known & known.any(axis=0)  # a probe that is never known has nothing to learn from
    return fine_tuned(load_infiller(device), both, shown.bool(), np.flatnonzero(in_gap.any(axis=1)), progress)


def learned_filling(network: Infiller, points: Array, known: Array) -> FilledLimbs:
    """Fill (T, P, 3) probes by the mean of what the infiller says of the take and of its mirror image.

    As a trial, it also fills the same gaps a little earlier and later, where the truth is known.
    """
    result = FilledLimbs(points.copy(), np.ones(known.shape), np.zeros((len(known), len(SOLES))))
    if known.all():
        return result
    later = known & np.roll(known, TRIAL_SHIFT, axis=0)
    earlier = known & np.roll(known, -TRIAL_SHIFT, axis=0)
    masks = np.stack([known, known[:, MIRRORED], later, earlier])
    near = np.flatnonzero(distances_to_nearest(~known.all(axis=1)[:, None]) <= REACH)
    nearby = points[near]
    versions = np.stack([nearby, _mirror_image(nearby), nearby, nearby])
    given, shown = uploaded([versions, masks[:, near]], torch.float32, network.mean_trunk.device)
    prediction = network(given, shown.bool())
    filled, errors, log_odds = downloaded(prediction.points, prediction.expected_errors, prediction.contact_log_odds)

    in_trial = (known & ~masks[2:])[:, near]
    overconfidence = _overconfidence(length(filled[2:] - nearby), errors[2:], in_trial)
    result.points[near] = (filled[0] + _mirror_image(filled[1])) / 2
    result.expected_errors[near] = overconfidence * (errors[0] + errors[1][:, MIRRORED]) / 2
    result.contact_log_odds[near] = (log_odds[0] + log_odds[1][:, MIRRORED_SOLES]) / 2
    return result


def _mirror_image(points: Array) -> Array:
    return points[:, MIRRORED] * (-1, 1, 1)


def _overconfidence(errors: Array, expected_errors: Array, in_trial: Array) -> Array:
    """Return the (T, P) factors, of at least one, by which a limb's errors in nearby trials passed the expected ones.

    The arguments are (trials, T, P).
    """
    ratios = np.where(in_trial, errors / expected_errors, 0)
    factors = np.ones(in_trial.shape[1:])
    for probes in PROBES_BY_LIMB:
        sums = np.stack([each[..., probes].mean(axis=(0, 2)) for each in (ratios, in_trial)], axis=1)
        ratio_sums, trial_shares = smoothed(sums, TRIAL_SIGMA).T
        factors[:, probes] = ((ratio_sums + PRIOR_SHARE) / (trial_shares + PRIOR_SHARE)).clip(1)[:, None]
    return factors
