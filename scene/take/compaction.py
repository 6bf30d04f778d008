"""Choose which takes are keyed compactly, as `packed_keys.py` describes it, and in which form."""

from typing import Any

import bpy

from ..blender import roles
from ..blender.animation import AS_KEYFRAMES, AS_SAMPLES, COMPACT

LONG_TAKE = 10_000  # samples; a keyframe for each of as many makes a file of over 200 MB
SAMPLED_TAKE = 20_000  # samples; up to here a compact take's bones keep keyframes, which the animator can drag


def form_of_rigs(take: bpy.types.Object) -> str | None:
    """Return the form of the keys of the take's bodies and characters, which is true only if that is compact."""
    return roles.recording_of(take).get(COMPACT)


def form_of_empties(take: bpy.types.Object) -> str | None:
    """Return the same for its markers and props, which always keep keyframes."""
    form = form_of_rigs(take)
    return AS_KEYFRAMES if form == AS_SAMPLES else form


def form_for(sample_count: int) -> str:
    return AS_SAMPLES if sample_count > SAMPLED_TAKE else AS_KEYFRAMES


def note_length(take: bpy.types.Object, sample_count: int) -> None:
    """Make a long take compact from now on, unless the animator has chosen otherwise."""
    recording: Any = roles.recording_of(take)
    if sample_count > LONG_TAKE and COMPACT not in recording:
        recording[COMPACT] = form_for(sample_count)
        roles.raise_version(recording)
