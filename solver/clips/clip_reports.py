"""Derive a clip's report."""

from ..contact.patches import CONTACTS
from ..data.motion import Motion
from ..reports.report import CLIP, Report
from ..reports.sections import describe_performer, heading, stretches
from ..tissue.modes import tissue_of
from .clip_survey import ClipSurvey, SurveyedAction


def describe_clip(survey: ClipSurvey, action: SurveyedAction, floor: float) -> Report:
    """Describe what was found from an action, whose floor is so many metres along its vertical."""
    return heading(action.name, action.first_frame, len(action.tracks.heads), action.rate) | {
        "layout": CLIP,
        "subject": "",
        "labels": [],
        "muted_markers": [],
        "unknown_markers": [],
        "action": action.action,
        "bones": survey.humanoid.rig.character.bones.tolist(),
        "bone_map": dict(survey.humanoid.bone_map),
        "units": survey.size.units,
        "up": survey.up,
        "floor_m": round(floor, 4),
        "rest_pose": survey.neutral.kind,
        "stylized": survey.is_stylized,
        "calibration_frames": action.skipped,
        "loops": action.cycle is not None,
        "warnings": list(survey.warnings),
    }


def describe_clip_solve(motion: Motion, denoising: float, has_tissue: bool) -> Report:
    regions = tissue_of(motion.performer.body).regions if has_tissue else ()
    return describe_performer(motion.performer) | {
        "tissue": dict.fromkeys(map(str, regions), "simulated"),
        "frame_errors_mm": [None] * motion.frame_count,
        "denoising": denoising,
        "contacts": stretches(CONTACTS, motion.contacts, motion.first_frame),
    }
