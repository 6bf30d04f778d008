"""Track a calibrated performer through their markers: the body, the fingers that wear any, and the hands on props."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..arrays import Array
from ..body.hands import RelaxedHands
from ..capture.preparation import Prepared
from ..data.motion import Motion
from ..data.props import Prop
from ..errors import FleshoutError
from ..geometry.vectors import length
from ..invention.unmarked_parts import find_unmarked_parts
from ..optim.forward_kinematics import skeleton_of
from ..optim.skin_points import SkinPoints
from ..options import Options
from ..runtime.device import chosen_device
from ..runtime.progress_callback import Progress
from ..surroundings import Surroundings
from .finger_fitting import follow_fingers
from .fit_quality import FitQuality
from .holding import BodyMarkers, hold_props
from .keypoint_glitches import glitch_warnings, without_glitches
from .keypoint_smoothing import smoothed_keypoints
from .marker_calibration import Calibrated, hopeless_error
from .marker_faults import Fault
from .tracked_body import track_body


@dataclass(frozen=True, eq=False)
class MarkerMotion:
    motion: Motion  # not yet finished
    markers: Array  # (F, N, 3) the model's, in metres in the scene: the skin's, the keypoints, and the fingers'
    posed_hands: frozenset[str]  # the sides whose fingers follow markers, or close on props
    quality: FitQuality
    tracked_quality: FitQuality  # before the props moved any arm, which is what tells of wrong labels
    placed_hands: Mapping[str, Array]  # as `Holding` has them


def track_markers(
    calibrated: Calibrated, options: Options, around: Surroundings, progress: Progress, props: Sequence[Prop] = ()
) -> MarkerMotion:
    """Raises FleshoutError if the body cannot follow the markers."""
    prepared = calibrated.prepared
    performer = calibrated.performer
    take = prepared.take
    match = prepared.matched()

    skeleton = skeleton_of(performer.body, chosen_device(options.device), torch.float32)
    sites = [site.label for site in match.sites.values()]
    places, weights, anchors = calibrated.rest_points()
    points = SkinPoints(skeleton, performer.shape, places, weights, anchors)
    seen = np.isfinite(prepared.markers[..., 0])
    unmarked = find_unmarked_parts(performer.body, performer.shape, places, weights, seen)
    recorded = prepared.markers
    if not sites:
        steady = without_glitches(recorded, [site.label for site in match.keypoints.values()], take.rate)
        recorded = smoothed_keypoints(points, steady, calibrated, options)
    around = around.within(take.first_frame, len(take.points))
    tracked = track_body(
        performer, points, recorded, take.rate, options, around, lambda done: progress("Tracking", done), unmarked
    )
    motion = replace(tracked.motion, subject=match.subject, stage=prepared.stage, props=tuple(props))

    finger_markers = tracked.points[:, :0]
    if match.fingers:
        motion, finger_markers = _with_fingers(motion, prepared)
    posed_hands = frozenset("l" if site.position[0] > 0 else "r" for site in match.fingers.values())

    observed = prepared.stage.to_scene(take.select(match.labels).metres)
    if not sites:  # the jumps are told of once, and do not count as errors of the fit too
        motion = replace(motion, warnings=(*motion.warnings, *glitch_warnings(observed, steady, take)))
        observed = steady
    body_markers = BodyMarkers(sites, tracked.points[:, : len(sites)], np.isfinite(observed[:, : len(sites), 0]))
    holding = hold_props(motion, take, body_markers, posed_hands, around.grips_by_prop())
    markers = np.concatenate([holding.markers, tracked.points[:, len(sites) :], finger_markers], axis=1)
    errors = _without_faults(length(markers - observed), tracked.faults)
    median_error = np.nanmedian(errors)
    if median_error > hopeless_error(match):
        cause = f"it misses them by {1000 * median_error:.0f} mm"
        raise FleshoutError(f"No body follows the markers of {take.name}, as {cause}; check the labels and the rate.")

    seen_shares = np.isfinite(errors).mean(axis=0)[: points.count]
    quality = FitQuality(
        labels=match.labels,
        errors=errors,
        faults=tracked.faults,
        jitters=tracked.jitters,
        denoising=tracked.denoising,
        measured_tissue=tracked.estimator.measured(seen_shares),
        device=tracked.device,
        invented=unmarked.names,
        fill_errors=tracked.fill_errors,
    )
    tracked_quality = quality
    if holding.markers is not body_markers.modelled:
        tracked_errors = length(np.concatenate([tracked.points, finger_markers], axis=1) - observed)
        tracked_quality = replace(quality, errors=_without_faults(tracked_errors, tracked.faults))
    posed_hands |= holding.closed_hands
    return MarkerMotion(holding.motion, markers, posed_hands, quality, tracked_quality, holding.placed_hands)


def _with_fingers(motion: Motion, prepared: Prepared) -> tuple[Motion, Array]:
    """Return the motion with its fingers on their M markers, and the model's (F, M, 3) markers there."""
    fingers = prepared.matched().fingers
    observed = prepared.stage.to_scene(prepared.take.select(tuple(fingers)).metres)
    hands = RelaxedHands(motion.performer.body)
    relaxed = (hands.from_own(motion.rotations.copy()), motion.translations)
    shape = motion.performer.shape
    rotations, markers = follow_fingers(hands.body, shape, relaxed, observed, list(fingers.values()), motion.rate)
    return replace(motion, rotations=hands.to_own(rotations)), markers


def _without_faults(errors: Array, faults: Sequence[Fault]) -> Array:
    """Return the (F, N) errors with NaN for the faulty samples, in place, unless a marker has no others."""
    for fault in faults:
        frames = slice(fault.first, fault.last + 1)
        if np.isfinite(np.delete(errors[:, fault.marker], frames)).any():
            errors[frames, fault.marker] = np.nan
    return errors
