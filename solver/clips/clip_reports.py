"""Derive a clip's report."""

import numpy as np

from ..contact.patches import CONTACTS
from ..data.motion import Motion
from ..reports.report import CLIP, Report
from ..reports.sections import describe_performer, heading, stretches
from ..tissue.modes import tissue_of
from .clip_survey import ClipSurvey, SurveyedAction
from .neutral_pose import middle_of, places_of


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


def describe_origin(survey: ClipSurvey, scale: float, floor: float) -> Report:
    """Say where the floor is under the rig's hips at rest, and by how much the solve is turned from the clip.

    `scale` is the solve's metres in each of the clip's units, and `floor` is in those metres.
    """
    rest = survey.humanoid.puppet
    rotation = survey.scene_from_clip
    x, y, _ = scale * rotation @ middle_of(places_of(rest, rest.heads), "thigh")
    origin = {
        "in_solve": [float(x), float(y), 0.0],
        "in_clip": (rotation.T @ (x, y, floor) / scale).tolist(),
        "turn_degrees": float(np.degrees(np.arctan2(rotation[1, 0], rotation[0, 0]))),
    }
    return {"origin": origin}
