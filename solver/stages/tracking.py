"""Track a take: MoSh's stage II (Loper et al. 2014), with the clean-up of LEMO (Zhang et al. 2021).

The performer's shape and marker placement are known, and every frame's pose is found. Tracking runs from coarse to
fine in time: key frames are solved from scratch, and each higher frame rate starts from the one below it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..contact.patches import CONTACTS
from ..invention.unmarked_parts import ALL_MARKED, UnmarkedParts
from ..optim.normal_equations import linearise
from ..optim.pcg import refine
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.markers import MARKER_SIGMA, OUTLIER_DISTANCE, MarkerTerm
from ..optim.terms.pose_prior import PosePriorTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..options import Options
from ..priors.probes import LIMBS, by_limb
from ..runtime.progress_shares import Advance, advancing, share_of, unwatched
from ..runtime.windows import by_window
from ..surroundings import Surroundings
from .contact_detection import ContactDetector
from .contact_targets import ContactTargets
from .denoising import denoised_markers, denoising_strength
from .gap_filling import Gaps, Infill
from .initialisation import PoseInitialiser
from .inventing import Inventor
from .key_frames import solve_key_frames
from .marker_faults import FEWEST_JITTER_FRAMES, Fault
from .outlier_repair import OutlierRepair
from .pose_tracker import PoseTracker
from .tissue_fitting import TissueFit, damped_where_seated

KEY_RATE = 12.0  # Hz; a key frame is solved from scratch, which costs many steps
MIDDLE_RATE = 28.0  # Hz at least; slower frames miss a footfall and the swing of the flesh
ONE_STEP_RATE = 100.0  # Hz; above it, the full rate starts so close to its solution that one step is enough

MOST_REPAIR_ROUNDS = 6  # a round finds one slip, or every fallen marker that shows
STEPS_AFTER_REPAIR = 2  # for the poses to recover from the pull of the samples that were dropped
STEPS_BEFORE_DENOISING = 2  # without smoothing, so that the jitter that is left in the poses can be measured
INFILL_STEPS = 4  # of each frame alone, since a hidden limb may start far from the infiller's guess
STEPS_OUT_OF_FLOOR = 1
STEPS_OUT_OF_SET = 5  # a limb may start deep inside a set, and one step pushes it only a few centimetres

ROUGH_KEY_RATE = 10.0  # Hz
ROUGH_OUTLIER_DISTANCES = (0.06, OUTLIER_DISTANCE)  # metres, for each step; the first is wide, as it starts far off
UNCERTAINTY_PRIOR_FACTOR = 4  # on the pose prior, which alone bounds a marker that no other marker holds in place


@dataclass(frozen=True, eq=False)
class Tracked:
    """The result of tracking F frames of N markers."""

    poses: Poses
    tissue: Array  # (F, T) coefficients of the tissue modes
    contacts: Array  # (F, C) whether each of CONTACTS bears on the ground
    fill_errors: Array  # (F, L) metres by which each of LIMBS is likely off where it was filled, and otherwise zero
    faults: list[Fault]
    jitters: Array  # (N,) metres, the standard deviation of each marker's white noise
    denoising: float  # the strength that was used


@dataclass(frozen=True)
class CoarseToFineSchedule:
    """The strides at which a take is solved. At a stride of n, every nth frame has a pose."""

    key_stride: int  # for the start from scratch, and for outlier repair
    middle_stride: int  # for gap filling and contact detection
    final_strides: tuple[int, ...]  # one for each of the last steps, which have contacts and tissue


def plan_schedule(rate: float, has_set: bool) -> CoarseToFineSchedule:
    """Return the schedule for a take of `rate` frames a second. At 120 Hz its strides are 10, 4 and (4, 1)."""
    key_stride = max(1, round(rate / KEY_RATE))
    middle_stride = max(1, int(rate / MIDDLE_RATE + 0.01))  # a rate just short of a multiple counts as that multiple
    middle_steps = 3 if has_set else 1  # the planes that stand for a set change as the body moves
    full_rate_steps = 1 if rate > ONE_STEP_RATE else 2
    final_strides = (middle_stride,) * middle_steps + (1,) * full_rate_steps
    return CoarseToFineSchedule(key_stride, middle_stride, final_strides)


def track(
    points: SkinPoints,
    flesh: TissueFit,
    recorded: Array,
    rate: float,
    options: Options,
    around: Surroundings,
    progress: Callable[[float], None],
    unmarked: UnmarkedParts = ALL_MARKED,
) -> Tracked:
    """Fit the model's markers, `points`, to the recorded ones: (F, N, 3) metres in the scene, NaN where unseen.

    `progress` is called with the share that is done. The motion of the `unmarked` parts is invented.
    """
    frame_count = len(recorded)
    schedule = plan_schedule(rate, has_set=around.triangles is not None)
    repair = OutlierRepair(points, recorded, rate)
    progress(0)

    # 1. Solve the key frames from scratch.
    tracker = PoseTracker(points, flesh, repair.observed, repair.sigmas, rate, options.smoothing, schedule.key_stride)
    tracker.step(schedule.key_stride)
    progress(0.25)

    # 2. Clean the markers.
    _repair_outliers(tracker, repair)
    denoising = denoising_strength(options.denoise, repair.jitters)
    if denoising and frame_count >= FEWEST_JITTER_FRAMES:
        _denoise(tracker, denoising)
    progress(0.35)

    # 3. At the middle rate, invent the parts that have no markers, and place those that are hidden for a while.
    tracker.step(schedule.middle_stride)
    inventor = Inventor(tracker, unmarked)
    inventor.invent_torso_and_legs()
    infill = _fill_gaps(tracker, options.infill, inventor, lambda done: progress(0.4 + 0.1 * done))
    inventor.invent_arms()
    progress(0.5)

    # 4. Find what bears on the ground, and when.
    contact_targets = _detect_contacts(tracker, around, infill) if options.contacts else None

    # 5. Refine up to the full rate, with the contacts held and the flesh moving.
    for number, stride in enumerate(schedule.final_strides, 1):
        tracker.step(stride, contact_targets, with_tissue=True)
        progress(0.5 + 0.5 * number / len(schedule.final_strides))
    if around.triangles is None and around.contacts is None:  # a set and the user's contacts have the last word
        inventor.plant_feet()

    contacts = contact_targets.contacts if contact_targets else _no_contacts(frame_count)
    fill_errors = by_limb(infill.expected_errors) if infill else np.zeros((frame_count, len(LIMBS)))
    tissue = flesh.coefficients(tracker.poses, tracker.observed, rate)
    tissue = damped_where_seated(tissue, contacts, rate)
    return Tracked(tracker.poses, tissue, contacts, fill_errors, repair.faults, repair.jitters, denoising)


def _repair_outliers(tracker: PoseTracker, repair: OutlierRepair) -> None:
    """Drop faulty samples and refit, until no fault shows. Then restore the markers that only slipped."""
    for _ in range(MOST_REPAIR_ROUNDS):
        if not repair.drop_next_faults(tracker.poses, tracker.stride):
            break
        for _ in range(STEPS_AFTER_REPAIR):
            tracker.step(tracker.stride)
    repair.restore_slipped_markers(tracker.poses, tracker.stride)


def _denoise(tracker: PoseTracker, strength: float) -> None:
    """Replace the observed markers by denoised ones. A fit of the skeleton first takes out what jitter it can."""
    for _ in range(STEPS_BEFORE_DENOISING):
        tracker.step(stride=1, with_smoothing=False)
    tracker.observed[:] = denoised_markers(tracker.points, tracker.poses, tracker.observed, tracker.rate, strength)
    tracker.sigmas[:] = MARKER_SIGMA


def _fill_gaps(
    tracker: PoseTracker, use_infiller: bool, inventor: Inventor, progress: Callable[[float], None]
) -> Infill | None:
    """Give the tracker priors for what the markers do not show. Return the infiller's result, if it was needed."""
    stride = tracker.stride
    seen = tracker.observed[..., 0].isfinite().cpu().numpy()
    gaps = Gaps(tracker.points, tracker.flesh.shape, seen, tracker.rate, inventor.has_only_legs)
    gaps.leave_out(inventor.probes, inventor.angles)
    tracker.priors += gaps.interpolate_angles(tracker.poses, stride, use_infiller)
    with_hidden_limbs = np.flatnonzero(gaps.hidden[::stride].any(axis=1))
    if not use_infiller or not len(with_hidden_limbs):
        return None

    def fit_to(infill: Infill) -> None:
        tracker.priors.append(infill.term)
        for _ in range(INFILL_STEPS):
            tracker.step_independently(with_hidden_limbs)
        tracker.step(stride)

    infill = gaps.infill(tracker.poses, stride, progress)
    fit_to(infill)
    if gaps.knees_with_markers(infill).any():  # they are now in place, and tell the infiller much about the feet
        tracker.priors.pop()
        infill = gaps.infill(tracker.poses, stride, progress, earlier=infill)
        fit_to(infill)
    return infill


def _detect_contacts(tracker: PoseTracker, around: Surroundings, infill: Infill | None) -> ContactTargets:
    frame_count = len(tracker.observed)
    has_set = around.triangles is not None
    infill_log_odds = infill.contact_log_odds if infill else None
    detector = ContactDetector(
        tracker.points.skeleton, tracker.flesh.shape, tracker.rate, frame_count, around.triangles, infill_log_odds
    )
    if infill or has_set:
        # A limb must be out of the ground before it is held to it. With no contacts, the terms only push it out.
        push_out = detector.detect(tracker.poses, tracker.stride, given=_no_contacts(frame_count))
        for _ in range(STEPS_OUT_OF_SET if has_set else STEPS_OUT_OF_FLOOR):
            tracker.step(tracker.stride, push_out)
    return detector.detect(tracker.poses, tracker.stride, given=around.contacts)


def _no_contacts(frame_count: int) -> Array:
    return np.zeros((frame_count, len(CONTACTS)), bool)


def track_roughly(
    points: SkinPoints, observed: Array, rate: float, earlier: Poses | None, advance: Advance = unwatched
) -> Poses:
    """Fit the bones alone, with no clean-up, to (F, N, 3) markers at about 30 Hz.

    `earlier` poses that are already close are refined in place, which saves the start from scratch.
    """
    skeleton = points.skeleton
    stride = max(1, round(rate / ROUGH_KEY_RATE))
    initialiser = PoseInitialiser(points, skeleton.tensor(observed))
    frames = torch.arange(len(observed), device=skeleton.device)
    if earlier is None:
        key_poses = solve_key_frames(initialiser, stride, share_of(advance, 0, 0.5))
        poses = key_poses.between(frames.double() / stride, cubic=True)
    else:
        poses = earlier
    smoothness = SmoothnessTerm(skeleton, rate, 1)
    for outlier_distance in advancing(ROUGH_OUTLIER_DISTANCES, share_of(advance, 0.5, 1)):
        refine(initialiser.terms(outlier_distance), smoothness, points, poses, frames, stride)
    advance(1)
    return poses


def marker_sigmas(points: SkinPoints, observed: Array, poses: Poses) -> Array:
    """Return the (F, N) standard deviations, in metres along an axis, of where the poses put each marker.

    This is the Laplace approximation. With a frame's Hessian H = L Lᵀ for the (F, N, 3) observed markers, and a
    marker's Jacobian J, σ² = trace(J H⁻¹ Jᵀ) / 3 = ‖L⁻¹ Jᵀ‖² / 3.
    """
    skeleton = points.skeleton
    terms = (
        MarkerTerm(points, skeleton.tensor(observed)),
        PosePriorTerm(skeleton, load_pose_prior()).scaled(UNCERTAINTY_PRIOR_FACTOR),
    )

    def sigmas_in(window: slice) -> Tensor:
        bones = points.pose(poses[window])
        frames = torch.arange(window.start, window.stop, device=skeleton.device)
        factors = torch.linalg.cholesky_ex(linearise(terms, bones, frames).hessian).L
        jacobian = points.pose_jacobian_transposed(bones, factors.new_ones(len(frames), points.count))
        variances = torch.linalg.solve_triangular(factors, jacobian, upper=False).square().sum(dim=1)
        sigmas = variances.view(len(frames), -1, 3).mean(dim=2).sqrt()
        return sigmas.nan_to_num(1)  # where the factorisation failed, a marker could be anywhere

    return torch.cat(by_window(sigmas_in, len(poses), skeleton.device)).cpu().numpy()
