"""Show a take as animated empties, and read the empties, as the animator left them, as a take again."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.capture.take import PINNED, Notes, Stage, Take
from ...solver.data.motion import Motion
from ...solver.errors import FleshoutError
from ...solver.labeling.corrections import spliced
from ..blender import roles
from ..blender.animation import Curves, sample_curve, sample_steps
from ..blender.playback import play
from ..blender.timing import Timing, frame_rate
from .compaction import form_of_empties, note_length

NOTES = "fleshout_notes"  # on a take: its events and timecode
RATE = "fleshout_rate"  # on a take: its samples a second
SOURCE = "fleshout_source"  # on a take: its file's name, units, axes and floor
CONFIDENCE = "fleshout_confidence"  # on a marker, keyed: the confidence in its label
FIRST_LABEL = "fleshout_first_label"  # on a marker: the label that it was made with

CONFIDENCE_PATH = f'["{CONFIDENCE}"]'
GAPS_PATH = "hide_viewport"  # keyed on while a marker is unseen
CONFIDENCE_LEVELS = 20  # steps between zero and one; more would take more keys
LEVEL_TOLERANCE = 1e-3  # of a step, so that a level read back from a single-precision key is not rounded down again
MARKER_RADIUS = 0.009  # metres, at which a marker's empty is drawn
ROOT_SIZE = 0.25  # metres, at which a take's empty is drawn

Markers = Sequence[bpy.types.Object]


def add_take(scene: bpy.types.Scene, take: Take, stage: Stage, timing: Timing | None = None) -> bpy.types.Object:
    """Add a take's empty with its markers and events, and return it."""
    root = add_root(scene, take, stage, timing=timing)
    timing = Timing.of_capture(root)
    for frame, event in take.events:
        scene.timeline_markers.new(event, frame=round(timing.frame_of(frame)))
    put_markers(root, stage.scene_take(take))
    return root


def add_root(
    scene: bpy.types.Scene, source: Take | Motion, stage: Stage, name: str = "", timing: Timing | None = None
) -> bpy.types.Object:
    """Add a take's empty alone, in a collection of its own. By default it is named after its file.

    Without a `timing`, it plays in real time from the scene's first frame, and the scene's range is made to hold it.
    """
    name = name or PurePath(source.name).stem
    collection = bpy.data.collections.new(name)
    root = bpy.data.objects.new(name, None)
    scene.collection.children.link(collection)
    collection.objects.link(root)
    root[roles.ROLE] = roles.TAKE
    root[roles.VERSION] = roles.SCENE_VERSION
    root[RATE] = source.rate
    root[SOURCE] = {
        "file": source.name,
        "units": source.units,
        "up": stage.up,
        "floor": stage.floor,
        "tilt": stage.tilt,
    }
    root[NOTES] = source.notes.as_json()
    root.empty_display_size = ROOT_SIZE
    root.scale = (1 / scene.unit_settings.scale_length,) * 3
    if timing is None:
        timing = Timing(scene.frame_start, frame_rate(scene) / source.rate, source.first_frame)
        end = round(timing.frame_of(source.last_frame))
        has_other_takes = len(roles.takes_in(scene)) > 1
        scene.frame_end = max(end, scene.frame_end) if has_other_takes else end
    timing.store(root)
    roles.add_own(f"{name} Markers", None, roles.CLOUD, root).hide_viewport = True
    return root


def source_stage(recording: bpy.types.Object) -> Stage:
    """Return how the file that a take came from lies in the take's space."""
    source = recording[SOURCE]
    tilt_x, tilt_y = source.get("tilt", (0, 0))
    return Stage(source["up"], source["floor"], (tilt_x, tilt_y))


def label_of(marker: bpy.types.Object) -> str:
    return str(marker.get(roles.LABEL, marker.name))


def put_markers(root: bpy.types.Object, take: Take, before: Take | None = None) -> None:
    """Make the empties show `take`, which is in metres in the cloud's space.

    `before` is what the empties read as so far, and `take` may cover only a range of its frames. An empty whose points
    stay the same keeps all that the animator did to it.
    """
    root = roles.recording_of(root)
    space = _marker_space(root)
    if before:
        take = spliced(before, take)
    frames = Timing.of_capture(root).frames(take.first_frame, len(take.points))
    note_length(root, len(frames))
    unmatched = {label_of(marker): marker for marker in roles.markers_of(root)}
    for column, label in enumerate(take.labels):
        points = take.points[:, column]
        marker = unmatched.pop(label, None)
        if marker is None and not np.isfinite(points).any():
            continue
        is_unchanged = marker and before and np.array_equal(points, _points_of(before, label), equal_nan=True)
        if not is_unchanged:
            marker = _keyable_marker(marker, label, space)
            _key_points(marker, f"{root.name} {label}", frames, points, form_of_empties(root))
        if take.confidence is not None:
            _key_confidence(marker, frames, np.where(take.seen[:, column], take.confidence[:, column], np.nan))
    for label, marker in unmatched.items():
        if before and np.isfinite(_points_of(before, label)).any():  # its points have gone to other labels
            _retire(marker, space)


def replace_markers(root: bpy.types.Object, take: Take) -> None:
    """Make the empties show `take` and nothing else. It is in metres in the cloud's space."""
    shown = {label for label, is_seen in zip(take.labels, take.seen.any(axis=0)) if is_seen}
    for marker in roles.markers_of(root):
        if label_of(marker) not in shown:
            _retire(marker, _marker_space(root))
    put_markers(root, take)


def _marker_space(root: bpy.types.Object) -> bpy.types.Object:
    """Return the markers' parent: the cloud, or the take's empty if the user has deleted that."""
    return roles.own(root, roles.CLOUD) or root


def _points_of(take: Take, label: str) -> Array:
    """Return the (F, 3) points of one label."""
    return take.select((label,)).points[:, 0]


def _keyable_marker(marker: bpy.types.Object | None, label: str, space: bpy.types.Object) -> bpy.types.Object:
    """Return the marker if its keys alone decide where it is. Otherwise retire it, and return a new one."""
    if marker is None:
        return _add_marker(label, space)
    if _follows_its_curves(marker, space):
        return marker
    _retire(marker, space)
    return _add_marker(label, space)


def _add_marker(label: str, space: bpy.types.Object) -> bpy.types.Object:
    marker = roles.add_object(label, None, roles.MARKER, space)
    marker[roles.LABEL] = label
    marker[FIRST_LABEL] = label
    marker.empty_display_type = "SPHERE"
    marker.empty_display_size = MARKER_RADIUS
    marker.show_in_front = True  # so that one on the far side can be clicked
    return marker


def _retire(marker: bpy.types.Object, space: bpy.types.Object) -> None:
    """Delete a marker. One that the animator has rigged or built on stays, though no longer as a marker."""
    if not _follows_its_curves(marker, space) or roles.in_use(marker):
        marker.pop(roles.ROLE, None)
        marker.name = f"{marker.name} (before labelling)"
        return
    unwanted: list[bpy.types.ID] = [marker]
    action = marker.animation_data.action if marker.animation_data else None
    if action and action.users == 1:
        unwanted.append(action)
    bpy.data.batch_remove(unwanted)


def _key_points(marker: bpy.types.Object, action_name: str, frames: Array, points: Array, form: str | None) -> None:
    """Key (F, 3) points at (F,) frames, and hide the marker in the gaps, where they are NaN."""
    curves = Curves.playing_on(marker)
    if curves is None or curves.action.users > 1:  # a copy of the marker must keep its motion
        curves = Curves(bpy.data.actions.new(action_name))
    curves.keep_compact(form)
    seen = np.isfinite(points[:, 0])
    curves.key("location", "Position", frames[seen], points[seen])
    if not seen.all() or curves.find(GAPS_PATH):
        for path in (GAPS_PATH, "hide_render"):
            curves.key_steps(path, "Gaps", frames, ~seen)
    curves.play_on(marker)


def _key_confidence(marker: bpy.types.Object, frames: Array, confidence: Array) -> None:
    """Key (F,) confidences, which are NaN in gaps. They are rounded down and held through gaps, to take few keys."""
    curves = Curves.playing_on(marker)
    known = np.flatnonzero(np.isfinite(confidence))
    if curves is None or not len(known):
        return
    last_known = np.searchsorted(known, np.arange(len(frames)), "right") - 1
    held = confidence[known[last_known.clip(0)]]
    levels = np.floor(held * CONFIDENCE_LEVELS + LEVEL_TOLERANCE)
    marker[CONFIDENCE] = float(held[0])  # a curve plays only on a property that exists
    curves.key_steps(CONFIDENCE_PATH, "Label", frames, levels / CONFIDENCE_LEVELS)


def read_markers(scene: bpy.types.Scene, root: bpy.types.Object, span: tuple[int, int] | None = None) -> Take:
    """Return the markers in metres in the cloud's space, between the scene frames of `span` if that is given."""
    root = roles.recording_of(root)
    roles.check_version(root)
    markers = roles.markers_of(root)
    labels = tuple(label_of(marker) for marker in markers)
    keyed_span = _keyed_span(root, markers)
    _check_distinct(root, labels)
    first, last = _samples_to_read(root, keyed_span, span)
    frames = Timing.of_capture(root).frames(first, last - first + 1)
    return Take(
        name=root.name,
        labels=labels,
        points=_read_points(scene, _marker_space(root), markers, frames),
        rate=root[RATE],
        units="m",
        first_frame=first,
        confidence=_read_confidence(markers, frames),
        notes=Notes.from_json(root.get(NOTES, "")),
    )


def _keyed_span(root: bpy.types.Object, markers: Markers) -> tuple[float, float]:
    """Return the first and last scene frame of the markers' keys and NLA strips."""
    ends: list[float] = []
    for marker in markers:
        curves = [_curve_of(marker, "location", axis) for axis in range(3)] + [_curve_of(marker, GAPS_PATH)]
        for curve in curves:
            if curve and (curve.keyframe_points or curve.sampled_points):
                ends += curve.range()[:]
        tracks = marker.animation_data.nla_tracks if marker.animation_data else ()
        ends += [end for track in tracks for strip in track.strips for end in (strip.frame_start, strip.frame_end)]
    if not ends:
        raise FleshoutError(f"{root.name} has no animated markers left; import the take again.")
    return min(ends), max(ends)


def _check_distinct(root: bpy.types.Object, labels: Sequence[str]) -> None:
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        advice = "keep one, and copy a whole take with the Outliner's Duplicate Collection"
        raise FleshoutError(f"{root.name} has {count} markers labelled {label}; {advice}.")


def _samples_to_read(
    root: bpy.types.Object, keyed_span: tuple[float, float], span: tuple[int, int] | None
) -> tuple[int, int]:
    """Return the numbers of the first and last sample that lie within both ranges of scene frames."""
    low, high = keyed_span
    start, end = span or keyed_span
    if start > end:
        raise FleshoutError(f"The range of {root.name} ends before it starts; exchange its start and end.")
    first, last = Timing.of_capture(root).samples_within(max(low, start), min(high, end))
    if first > last:
        raise FleshoutError(f"{root.name} has no markers in that range; choose frames within {low:.0f} to {high:.0f}.")
    return first, last


def _read_points(scene: bpy.types.Scene, space: bpy.types.Object, markers: Markers, frames: Array) -> Array:
    """Return the markers' (F, N, 3) points, NaN in gaps. The scene is played only for those that need it."""
    points = np.empty((len(frames), len(markers), 3), np.float32)
    played = []
    for index, marker in enumerate(markers):
        if _follows_its_curves(marker, space):
            points[:, index] = _keyed_points(marker, frames)
        else:
            played.append(index)
    if played:
        points[:, played] = _played_points(scene, space, [markers[index] for index in played], frames)
    return points


def _follows_its_curves(marker: bpy.types.Object, space: bpy.types.Object) -> bool:
    """Return whether the marker's location curves alone give its position in `space`."""
    animation = marker.animation_data
    is_layered = animation and (animation.nla_tracks or animation.drivers or animation.action_influence < 1)
    has_delta = marker.delta_location.length or any(_curve_of(marker, "delta_location", axis) for axis in range(3))
    is_reparented = marker.parent != space or not marker.matrix_parent_inverse.is_identity
    return not (is_layered or has_delta or is_reparented or marker.constraints)


def _keyed_points(marker: bpy.types.Object, frames: Array) -> Array:
    """Return one marker's (F, 3) points from its curves."""
    points = np.empty((len(frames), 3))
    for axis in range(3):
        curve = _curve_of(marker, "location", axis)
        is_animated = curve and not curve.is_empty and not curve.mute
        points[:, axis] = sample_curve(curve, frames) if is_animated else marker.location[axis]
    gaps = _curve_of(marker, GAPS_PATH)
    if gaps and not gaps.mute:
        points[sample_steps(gaps, frames) > 0.5] = np.nan
    return points


def _played_points(scene: bpy.types.Scene, space: bpy.types.Object, markers: Markers, frames: Array) -> Array:
    """Return (F, N, 3) points by playing the scene, for markers that constraints, drivers or NLA strips move."""
    points = np.empty((len(frames), len(markers), 3))
    for index in play(scene, frames, [space, *markers]):
        space_from_world = space.matrix_world.inverted_safe()
        for point, marker in zip(points[index], markers):
            in_gap = marker.hide_viewport  # playing enables every marker, but a keyed gap disables it again
            point[:] = np.nan if in_gap else space_from_world @ marker.matrix_world.translation
    return points


def _read_confidence(markers: Markers, frames: Array) -> Array | None:
    """Return the (F, N) confidence in each sample's label, or None if all labels are the file's own.

    A label that the animator changed is PINNED.
    """
    curves = [_curve_of(marker, CONFIDENCE_PATH) for marker in markers]
    relabelled = [marker.get(FIRST_LABEL, label_of(marker)) != label_of(marker) for marker in markers]
    if not any(curves) and not any(relabelled):
        return None
    confidence = np.transpose([sample_steps(curve, frames) if curve else np.ones(len(frames)) for curve in curves])
    confidence[:, relabelled] = PINNED
    return confidence


def _curve_of(marker: bpy.types.Object, path: str, index: int = 0) -> bpy.types.FCurve | None:
    curves = Curves.playing_on(marker)
    return curves.find(path, index) if curves else None
