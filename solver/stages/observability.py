"""Work out which probes and joint angles the markers that are seen leave undetermined.

A missing marker need not make a gap, since its neighbours may hold the limb. So the test is on the posterior standard
deviation of each probe and angle, compared with what it is when all of the take's markers are seen.
"""

from typing import NamedTuple

import numpy as np
import torch

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..geometry.filters import distances_to
from ..optim.poses import ROOT_DOFS, Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.markers import MARKER_SIGMA
from ..priors.probes import PROBES, TRUNK_PROBES

HIDDEN_FACTOR = 1.8  # times its sigma with all markers, above which a probe or an angle is unobserved
LEAST_HIDDEN_PROBE_SIGMA = 0.018  # metres; a probe that is known better than this is never hidden
LEAST_HIDDEN_ANGLE_SIGMA = 0.12  # radians, likewise
LOST_PROBE_SIGMA = 0.07  # metres; a probe that is known worse than this is hidden, even with all of the markers
LOST_TRUNK_SIGMA = 0.04  # metres; hips or shoulders that are known worse give the infiller nothing to go by
WIDEST_ANGLE_PRIOR = 0.6  # radians, the sigma at most of an angle that no marker sees
SHORTEST_GAP = 0.12  # seconds; smoothness bridges a shorter one
PATTERNS_AT_ONCE = 512  # bounds the memory of their covariances

UPPER_BODY = np.array([name.startswith(("crown", "face", "elbow", "wrist")) for name in PROBES])


class Unobserved(NamedTuple):
    hidden: Array  # (F, P) the probes that the infiller should place
    angles: Array  # (F, A) those that no marker determines
    sigmas: Array  # (F, P) metres within which the markers do place each probe


def find_unobserved(markers: SkinPoints, probes: SkinPoints, seen: Array, rate: float, has_hips: bool) -> Unobserved:
    """Return what the (F, N) seen markers leave open."""
    ever_seen = seen.any(axis=0)
    patterns, pattern_indices = _unique_rows(np.vstack([ever_seen, seen]))
    best_pattern = pattern_indices[0]
    frame_patterns = pattern_indices[1:]
    probe_sigmas, angle_sigmas = _posterior_sigmas(markers, probes, patterns)

    frame_sigmas = probe_sigmas[frame_patterns]
    hidden = _hidden_probes(frame_sigmas, probe_sigmas[best_pattern], has_hips)
    hidden &= _run_lengths(hidden) > SHORTEST_GAP * rate
    angle_thresholds = np.maximum(HIDDEN_FACTOR * angle_sigmas[best_pattern], LEAST_HIDDEN_ANGLE_SIGMA)
    return Unobserved(hidden, angle_sigmas[frame_patterns] > angle_thresholds, frame_sigmas)


def _hidden_probes(sigmas: Array, best_sigmas: Array, has_hips: bool) -> Array:
    """Return which probes the infiller should place, from their (F, P) sigmas and the (P,) ones with all markers."""
    hidden = sigmas > (HIDDEN_FACTOR * best_sigmas).clip(LEAST_HIDDEN_PROBE_SIGMA, LOST_PROBE_SIGMA)
    hidden[:, :TRUNK_PROBES] = False
    if best_sigmas[PROBES.index("shoulder_l")] > LOST_TRUNK_SIGMA:
        hidden[:, UPPER_BODY] = False
    if best_sigmas[PROBES.index("hip_l")] > LOST_TRUNK_SIGMA and not has_hips:
        hidden[:, ~UPPER_BODY] = False
    return hidden


def _posterior_sigmas(markers: SkinPoints, probes: SkinPoints, patterns: Array) -> tuple[Array, Array]:
    """Return the (U, P) sigmas of the probes in metres, and (U, A) of the angles, for (U, N) patterns of seen markers.

    The model is linearised at the prior's mean pose. The pose's covariance is Σ = (Σᵢ JᵢᵀJᵢ / σ² + Λ)⁻¹, over the
    markers i that are seen and with the prior's precision Λ. A probe's variance is trace(J Σ Jᵀ).
    """
    skeleton = markers.skeleton
    prior = load_pose_prior()
    root_at_origin = (0, 0, 0, 1, 0, 0, 0)
    mean_pose = Poses(skeleton.constant(np.r_[root_at_origin, prior.shares @ prior.means][None]))
    bones = markers.pose(mean_pose)
    marker_jacobian = markers.pose_jacobian_transposed(bones, bones.axes.new_ones(1, markers.count))[0]  # (dofs, 3N)
    probe_jacobian = probes.pose_jacobian_transposed(bones, bones.axes.new_ones(1, probes.count))[0]  # (dofs, 3P)
    whitened = marker_jacobian.unflatten(1, (-1, 3)).transpose(0, 1) / MARKER_SIGMA
    marker_precisions = whitened @ whitened.mT  # (N, dofs, dofs)
    angle_precisions = prior.sigmas().clip(max=WIDEST_ANGLE_PRIOR) ** -2
    prior_precision = skeleton.constant(np.diag(np.r_[np.ones(ROOT_DOFS), angle_precisions]))

    probe_variances = []
    angle_variances = []
    for batch in skeleton.tensor(patterns).split(PATTERNS_AT_ONCE):
        covariances = torch.linalg.inv_ex(torch.tensordot(batch, marker_precisions, 1) + prior_precision).inverse
        axis_variances = ((covariances @ probe_jacobian) * probe_jacobian).sum(dim=1)
        probe_variances.append(axis_variances.unflatten(1, (-1, 3)).sum(dim=2))
        angle_variances.append(covariances.diagonal(dim1=1, dim2=2)[:, ROOT_DOFS:])
    probe_sigmas = torch.cat(probe_variances).clamp(min=0).sqrt()
    angle_sigmas = torch.cat(angle_variances).clamp(min=0).sqrt()
    return probe_sigmas.cpu().numpy(), angle_sigmas.cpu().numpy()


def _unique_rows(mask: Array) -> tuple[Array, Array]:
    """Return the distinct rows of a mask, and each row's index among them. Rows sort faster packed into bytes."""
    packed = np.packbits(mask, axis=1)
    as_bytes = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, firsts, indices = np.unique(as_bytes, return_index=True, return_inverse=True)
    return mask[firsts], indices


def _run_lengths(mask: Array) -> Array:
    """Return the length in frames of the run that each true value of an (F, P) mask belongs to."""
    outside = np.pad(~mask, ((1, 1), (0, 0)), constant_values=True)
    since, until = distances_to(outside)
    return (since + until)[1:-1] - 1
