"""Fill the gaps: the stretches in which the markers do not determine where a limb is.

Joint angles that nothing observes are interpolated. Hidden limbs are placed by priors/limb_filling.py, which works on a
fixed set of probe points. Both become prior terms of tracking, so the markers that are still seen keep their say.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np
import torch

from ..arrays import Array
from ..geometry.filters import distances_to, distances_to_nearest, resampled, runs
from ..optim.normal_equations import FrameTerm
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.targets import AngleTargetTerm, PointTargetTerm
from ..priors.infiller import INFILLER_RATE, Infiller
from ..priors.probes import PROBES, SOLES, leg_length, probe_points
from .observability import find_unobserved

PROBE_DRIVEN_ANGLES = ("hip_*", "knee_?.flex", "ankle_?.flex", "shoulder_*", "elbow_?.flex")  # the probes set these
ANGLE_SIGMA_AT_EDGE = 0.05  # radians about an interpolated angle, at either end of its gap
ANGLE_SIGMA_GROWTH = 0.35  # radians for each second further into the gap

# The standard deviation of a probe's target is the infiller's own expected error.
LEAST_TARGET_SIGMA = 0.005  # metres at least, so that the infiller cannot overrule the markers that are left
INFILLER_TRUST = 0.6  # divides it; under one, since neighbouring probes and frames err together
OPEN_GAP_TRUST = 1.2  # for a gap with one end or none, where a weaker target lets feet skate and thighs sink in a seat
KNEE_MARKER_TRUST = 1.5  # markers place a knee if their sigma is under so many times the infiller's expected error
BLEND_SECONDS = 0.3  # over which the infiller's error at the end of a gap dies away into it, to avoid a pop
FEWEST_SAMPLES = 3  # that the infiller is given, however short the take

KNEES_AND_ANKLES = [(PROBES.index(f"knee_{side}"), PROBES.index(f"ankle_{side}")) for side in "lr"]
FOOT_PATCH_ORDER = [SOLES.index(PROBES.index(name)) for name in ("heel_l", "heel_r", "ball_l", "ball_r")]


@dataclass(frozen=True, eq=False)
class Infill:
    """What the infiller says of a take's F frames."""

    term: FrameTerm  # draws the hidden probes to where it expects them
    expected_errors: Array  # (F, P) metres by which the hidden probes are likely to be off, and zero for the others
    contact_log_odds: Array  # (F, 4) that the heels, and then the toes, are down; NaN where they are seen


class Gaps:
    """The gaps of a take of F frames, among P probes and A joint angles."""

    def __init__(self, markers: SkinPoints, shape: Array, seen: Array, rate: float, has_hips: bool = False) -> None:
        """`seen` is (F, N): whether each marker is seen. A body `has_hips` if they were posed without markers."""
        self._skeleton = markers.skeleton
        self._rate = rate
        rest_probes, weights = probe_points(self._skeleton.body, shape)
        self._probes = SkinPoints(self._skeleton, shape, rest_probes, weights)
        self._leg_length = leg_length(rest_probes)
        unobserved = find_unobserved(markers, self._probes, seen, rate, has_hips)
        self.hidden = unobserved.hidden
        self._unobserved_angles = unobserved.angles
        self._marker_sigmas = unobserved.sigmas
        self._network: Infiller | None = None  # tuned to this take, once it is needed
        self._invented = np.zeros(len(PROBES), bool)

    def leave_out(self, probes: Array, angles: Array) -> None:
        """Leave the invented (P,) probes and (A,) angles as they are. The infiller does not go by them either."""
        self._invented = probes
        self.hidden[:, probes] = False
        self._unobserved_angles[:, angles] = False

    def interpolate_angles(self, poses: Poses, stride: int, use_infiller: bool) -> list[FrameTerm]:
        """Interpolate the unobserved angles of every `stride`th frame linearly, in place.

        Return the term that keeps them near those lines, if one is needed. It leaves out what the infiller will set.
        """
        unobserved = self._unobserved_angles
        if not unobserved.any():
            return []
        angles = poses.angles.cpu().numpy()
        observed_poses = ~unobserved[::stride]
        ever_observed = observed_poses.any(axis=0)
        positions = np.arange(len(unobserved)) / stride
        targets = np.zeros(unobserved.shape, np.float32)
        for angle in np.flatnonzero(ever_observed):
            known = np.flatnonzero(observed_poses[:, angle])
            targets[:, angle] = np.interp(positions, known, angles[known, angle])
        interpolated = unobserved & ever_observed
        poses.angles[:] = self._skeleton.tensor(np.where(interpolated[::stride], targets[::stride], angles))

        sigmas = ANGLE_SIGMA_AT_EDGE + ANGLE_SIGMA_GROWTH * distances_to_nearest(~unobserved) / self._rate
        weights = np.where(interpolated, 1 / sigmas**2, 0)
        if use_infiller:
            weights[:, [_is_probe_driven(name) for name in self._skeleton.body.angle_names]] = 0
        return [AngleTargetTerm(*self._skeleton.tensors(targets, weights))]

    def knees_with_markers(self, infill: Infill) -> Array:
        """Return the (F, P) hidden knees that the markers which are left, such as a thigh's, place well enough.

        Only those above a hidden ankle count, since the infiller has no other use for them.
        """
        placed = np.zeros_like(self.hidden)
        for knee, ankle in KNEES_AND_ANKLES:
            for first, last in runs(self.hidden[:, knee]):
                gap = np.s_[first : last + 1, knee]
                is_closed = first > 0 and last < len(placed) - 1
                is_surer = self._marker_sigmas[gap].mean() < KNEE_MARKER_TRUST * infill.expected_errors[gap].mean()
                placed[gap] = is_closed and is_surer and self.hidden[first : last + 1, ankle].any()
        return placed

    def infill(
        self, poses: Poses, stride: int, progress: Callable[[float], None], earlier: Infill | None = None
    ) -> Infill:
        """Fill the hidden limbs, going by the poses of every `stride`th frame.

        If the poses have been fitted to an `earlier` filling, it also goes by their `knees_with_markers`.
        """
        # Most takes have no gap, and need not wait for scipy's solvers to load.
        from ..priors.learned_filling import infiller_for
        from ..priors.limb_filling import fill_limbs

        skeleton = self._skeleton
        frame_count = len(self.hidden)
        sample_frames, frames_per_sample = _sample_frames(frame_count, self._rate)
        pose_positions = torch.as_tensor(sample_frames / stride, device=skeleton.device)
        probes = self._probes.placed(poses.between(pose_positions, cubic=True)).float().cpu().numpy() / self._leg_length

        # A sample within a stride of a gap comes partly from a pose inside it. The sample after that is withheld too,
        # so that the infiller's error there is known.
        placed = self.knees_with_markers(earlier) if earlier else np.zeros_like(self.hidden)
        frames_to_gap = distances_to_nearest(self.hidden & ~placed)[sample_frames.round().astype(int)]
        in_gap = frames_to_gap < stride
        withheld = frames_to_gap < stride + frames_per_sample + 0.5
        withheld[[0, -1]] = frames_to_gap[[0, -1]] == 0  # or a very short take would show nothing of the limb
        known = ~(withheld | self._invented)
        if self._network is None:
            self._network = infiller_for(probes, known, skeleton.device, progress)
        filled = fill_limbs(self._network, probes, known)
        corrections = _edge_corrections(probes - filled.points, in_gap)
        joined = (filled.points + corrections) * self._leg_length

        sample_positions = np.arange(frame_count) / frames_per_sample
        targets = _catmull_rom(joined, sample_positions)
        expected_errors = resampled(filled.expected_errors, sample_positions) * self._leg_length
        if earlier:
            expected_errors[placed] = earlier.expected_errors[placed]
        scales = np.where(self.hidden, 1 / self._target_sigmas(expected_errors), 0)
        term = PointTargetTerm(self._probes, *skeleton.tensors(targets, scales))

        log_odds = resampled(filled.contact_log_odds, sample_positions)
        log_odds = np.where(self.hidden[:, SOLES], log_odds, np.nan)
        return Infill(term, np.where(self.hidden, expected_errors, 0), log_odds[:, FOOT_PATCH_ORDER])

    def _target_sigmas(self, expected_errors: Array) -> Array:
        """Return the (F, P) standard deviations of the targets, from the infiller's expected errors, in metres."""
        since, until = distances_to(~self.hidden)
        trusts = np.where(np.isfinite(since + until), INFILLER_TRUST, OPEN_GAP_TRUST)
        return expected_errors.clip(LEAST_TARGET_SIGMA) / trusts


def _is_probe_driven(angle_name: str) -> bool:
    return any(fnmatch(angle_name, pattern) for pattern in PROBE_DRIVEN_ANGLES)


def _sample_frames(frame_count: int, rate: float) -> tuple[Array, float]:
    """Return fractional frames from the first to the last, at about the infiller's rate, and their spacing."""
    last_frame = frame_count - 1
    sample_count = max(FEWEST_SAMPLES, round(last_frame / (rate / INFILLER_RATE)) + 1)
    spacing = max(last_frame, 1) / (sample_count - 1)
    return (np.arange(sample_count) * spacing).clip(max=last_frame), spacing


def _edge_corrections(errors: Array, in_gap: Array) -> Array:
    """Spread the infiller's (T, P, 3) errors at both ends of each gap into it, to join its guess to what is seen.

    The two ends are weighted by inverse distance, and each dies away exponentially. `in_gap` is (T, P).
    """
    samples = np.arange(len(in_gap))[:, None]
    since, until = distances_to(~in_gap)
    distances = np.stack([since, until])
    closeness = 1 / (distances + 1e-6)
    weights = closeness / closeness.sum(axis=0).clip(1e-9) * np.exp(-distances / (BLEND_SECONDS * INFILLER_RATE))
    ends = np.clip([samples - since, samples + until], 0, len(in_gap) - 1).astype(int)
    end_errors = errors[ends, np.arange(in_gap.shape[1])]
    return (weights[..., None] * end_errors).sum(axis=0)


def _catmull_rom(values: Array, positions: Array) -> Array:
    """Interpolate (T, P, 3) values at fractional samples, on a Catmull-Rom spline."""
    before = positions.astype(int).clip(max=len(values) - 2)
    t = (positions - before)[:, None, None]
    slopes = np.gradient(values, axis=0)
    chords = values[before + 1] - values[before]
    bulges = (1 - t) * (slopes[before] - chords) - t * (slopes[before + 1] - chords)
    return values[before] + t * chords + t * (1 - t) * bulges
