"""The verdict on a body that was fitted to markers: after tracking, or by its calibration alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..capture.preparation import Prepared
from ..capture.recognition import Match
from ..geometry.vectors import length
from ..options import Options
from ..stages.calibrated_frames import CalibratedFrames
from ..stages.marker_calibration import Calibrated
from ..stages.marker_motion import MarkerMotion
from .judged_body import JudgedBody, judged_rows
from .marker_signs import (
    certainty_sign,
    invented_sign,
    latitudes,
    left_out_sign,
    mean_error_sign,
    missed_sign,
    placement_signs,
)
from .pose_signs import pose_signs
from .shape_signs import shape_signs
from .support_signs import support_signs
from .verdict import Sign, Verdict, weigh

MEASURING_WEIGHT = 0.5  # of skin weight, over the markers in the mean frame, that a bone and those beyond it must carry
CHECK_TAKE = "check the labels and the units, and mute points that are not on the skin"
CHECK_POSE = "check the labels on that part"


def judge_markers(
    tracked: MarkerMotion, calibrated: Calibrated, left_out: Sequence[str], certainty: float, advice: str, has_set: bool
) -> Verdict:
    """`left_out` are the take's points that nothing explains, and `certainty` is the labeler's of this performer.

    `advice` is what `shape_advice` gives.
    """
    motion = tracked.motion
    prepared = calibrated.prepared
    take = prepared.take
    seen = np.isfinite(prepared.markers[..., 0])
    rows = judged_rows(seen)
    judged = _judged(calibrated, motion.rotations[rows], motion.translations[rows], seen[rows])
    match = prepared.matched()
    errors = _errors_with_fallen(tracked, prepared) / latitudes(match, match.tracked)
    judged_take = replace(take, points=take.points[rows], confidence=None)
    strays = prepared.stage.to_scene(judged_take.select(tuple(left_out)).metres)
    return weigh(
        [
            *_body_signs(judged, match, advice),
            *support_signs(judged, motion.frame_count / motion.rate, has_set),
            mean_error_sign(tracked.tracked_quality.errors, latitudes(match, match.labels)),
            missed_sign(list(match.tracked), errors, (take.first_frame, take.rate)),
            invented_sign(judged, seen),
            certainty_sign(certainty),
            left_out_sign(judged, left_out, strays, seen[rows].sum(axis=1).mean()),
        ]
    )


def judge_calibration(calibrated: Calibrated, frames: CalibratedFrames, advice: str) -> Verdict:
    """Judge a take by those of its frames that shaped the performer."""
    prepared = calibrated.prepared
    match = prepared.matched()
    judged = _judged(calibrated, frames.rotations, frames.translations, np.isfinite(frames.errors))
    allowed = latitudes(match, match.tracked)
    return weigh(
        [
            *_body_signs(judged, match, advice),
            *support_signs(judged, len(prepared.markers) / prepared.take.rate, has_set=False),
            mean_error_sign(frames.errors, allowed),
            missed_sign(list(match.tracked), frames.errors / allowed),
        ]
    )


def shape_advice(options: Options, has_performer: bool) -> str:
    """Return what to try if the shape is wrong. What the user gave is the first suspect."""
    if has_performer:
        return "check that the performer is the one in this take"
    given = [name for name in ("height", "mass", "units", "layout") if getattr(options, name)]
    return f"check the {' and the '.join(given)} that you gave, and the labels" if given else CHECK_TAKE


def _errors_with_fallen(tracked: MarkerMotion, prepared: Prepared) -> Array:
    """Return the (F, N) errors of the body's markers, with those of the samples that tracking took for fallen off.

    A limb that was solved wrongly loses its markers in just that way, and then seems to fit.
    """
    errors = tracked.tracked_quality.errors[:, : prepared.markers.shape[1]].copy()
    for fault in tracked.quality.faults:
        if fault.kind == "fell":
            samples = (fault.frames, fault.marker)
            errors[samples] = length(tracked.markers[samples] - prepared.markers[samples])
    return errors


def _judged(calibrated: Calibrated, rotations: Array, translations: Array, seen: Array) -> JudgedBody:
    """`seen` is (K, N), for the points that pose the body."""
    performer = calibrated.performer
    _, weights, _ = calibrated.rest_points()
    measured = seen.mean(axis=0) @ weights @ performer.body.lineage > MEASURING_WEIGHT
    return JudgedBody(performer, rotations, translations, measured)


def _body_signs(judged: JudgedBody, match: Match, advice: str) -> list[Sign]:
    on_skin = placement_signs(judged, match.sites, advice) if match.sites else []
    return [*shape_signs(judged, advice), *on_skin, *pose_signs(judged, CHECK_POSE)]
