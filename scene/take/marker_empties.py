"""A take as animated empties, and the empties, as the animator left them, as a take again."""

from collections import Counter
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

NOTES = "fleshout_notes"  # on a take: its events and timecode
MARKER_RADIUS = 0.009  # metres
CONFIDENCE, SOURCE, FIRST_LABEL = "fleshout_confidence", "fleshout_source", "fleshout_first_label"


def add_take(scene: bpy.types.Scene, take: Take, stage: Stage) -> bpy.types.Object:
    """Add a take's empty with its markers and events, and return it."""
    root = add_root(scene, take, stage)
    timing = Timing.of(root)
    for frame, event in take.events:
        scene.timeline_markers.new(event, frame=round(timing.start + (frame - timing.first) * timing.step))
    put_markers(root, stage.scene_take(take))
    return root


def add_root(scene: bpy.types.Scene, source: Take | Motion, stage: Stage) -> bpy.types.Object:
    """Add a take's empty alone, in a collection of its own. It plays in real time from the scene's first frame."""
    name = PurePath(source.name).stem
    collection = bpy.data.collections.new(name)
    root = bpy.data.objects.new(name, None)
    scene.collection.children.link(collection)
    collection.objects.link(root)
    root[roles.ROLE] = roles.TAKE
    root[roles.VERSION] = roles.SCENE_VERSION
    root["fleshout_rate"] = source.rate
    root[SOURCE] = {
        "file": source.name,
        "units": source.units,
        "up": stage.up,
        "floor": stage.floor,
        "tilt": stage.tilt,
    }
    root[NOTES] = source.notes.as_json()
    root.empty_display_size = 0.25
    root.scale = (1 / scene.unit_settings.scale_length,) * 3
    timing = Timing(scene.frame_start, frame_rate(scene) / source.rate, source.first_frame)
    timing.store(root)
    end = round(timing.frames(source.last_frame, 1)[0])
    has_other_takes = len(roles.takes_in(scene)) > 1
    scene.frame_end = max(end, scene.frame_end) if has_other_takes else end
    roles.add_own(f"{name} Markers", None, roles.CLOUD, root).hide_viewport = True
    return root


def source_stage(recording: bpy.types.Object) -> Stage:
    """Return how the file that a take came from lies in the take's space."""
    source = recording[SOURCE]
    tilt_x, tilt_y = source.get("tilt", (0, 0))
    return Stage(source["up"], source["floor"], (tilt_x, tilt_y))


def put_markers(root: bpy.types.Object, take: Take, before: Take | None = None) -> None:
    """Make the empties, which read as `before`, show `take`, a range of those frames in metres in the scene.

    An empty whose points stay the same keeps all that the animator did to it.
    """
    root = roles.recording_of(root)
    space, take = roles.own(root, roles.CLOUD) or root, spliced(before, take) if before else take
    frames = Timing.of(root).frames(take.first_frame, len(take.points))
    markers = {label_of(marker): marker for marker in roles.markers_of(root)}
    for column, label in enumerate(take.labels):
        points, marker = take.points[:, column], markers.pop(label, None)
        if not (marker or np.isfinite(points).any()):
            continue
        if not (marker and before and np.array_equal(points, before.select((label,)).points[:, 0], equal_nan=True)):
            if marker and not _follows_its_curves(marker, space):
                _retire(marker, space)
                marker = None
            marker = marker or _add_marker(label, space)
            _key_points(marker, f"{root.name} {label}", frames, points)
        if take.confidence is not None and (curves := Curves.playing_on(marker)):
            _key_confidence(marker, curves, frames, np.where(take.seen[:, column], take.confidence[:, column], np.nan))
    for label in (label for label in markers if before and np.isfinite(before.select((label,)).points).any()):
        _retire(markers[label], space)


def label_of(marker: bpy.types.Object) -> str:
    return str(marker.get(roles.LABEL, marker.name))


def _add_marker(label: str, space: bpy.types.Object) -> bpy.types.Object:
    marker = roles.add_object(label, None, roles.MARKER, space)
    marker[roles.LABEL] = marker[FIRST_LABEL] = label
    marker.empty_display_type, marker.empty_display_size = "SPHERE", MARKER_RADIUS
    return marker


def _retire(marker: bpy.types.Object, space: bpy.types.Object) -> None:
    """An empty that the animator has rigged or built on stays, though no longer as a marker."""
    if _follows_its_curves(marker, space) and not roles.in_use(marker):
        action = marker.animation_data and marker.animation_data.action
        bpy.data.batch_remove([marker, *([action] if action and action.users == 1 else [])])
    else:
        marker.pop(roles.ROLE, None)
        marker.name = f"{marker.name} (before labelling)"


def _key_points(marker: bpy.types.Object, action_name: str, frames: Array, points: Array) -> None:
    curves, seen = Curves.playing_on(marker), np.isfinite(points[:, 0])
    if curves is None or curves.action.users > 1:
        curves = Curves(bpy.data.actions.new(action_name))
    curves.key("location", "Position", frames[seen], points[seen])
    if not seen.all() or curves.find("hide_viewport"):
        for path in ("hide_viewport", "hide_render"):
            curves.key_steps(path, "Gaps", frames, ~seen)
    curves.play_on(marker)


def _key_confidence(marker: bpy.types.Object, curves: Curves, frames: Array, confidence: Array) -> None:
    """In steps of a twentieth, held through gaps, so that it takes few keys."""
    known = np.flatnonzero(np.isfinite(confidence))
    if len(known):
        held = confidence[known[(np.searchsorted(known, np.arange(len(frames)), "right") - 1).clip(0)]]
        marker[CONFIDENCE] = float(held[0])
        curves.key_steps(f'["{CONFIDENCE}"]', "Label", frames, np.floor(held * 20 + 1e-3) / 20)


def read_markers(scene: bpy.types.Scene, root: bpy.types.Object, span: tuple[int, int] | None = None) -> Take:
    """In metres in the cloud's space, between the scene frames of `span` if that is given."""
    root = roles.recording_of(root)
    roles.check_version(root)
    markers, timing = roles.markers_of(root), Timing.of(root)
    labels = tuple(map(label_of, markers))
    keyed = [extent for marker in markers for extent in _keyed_extents(marker)]
    if not keyed:
        raise FleshoutError(f"{root.name} has no animated markers left; import the take again.")
    if (most := Counter(labels).most_common(1)[0])[1] > 1:
        advice = "keep one, and copy a whole take with the Outliner's Duplicate Collection"
        raise FleshoutError(f"{root.name} has {most[1]} markers labelled {most[0]}; {advice}.")
    if span and span[0] > span[1]:
        raise FleshoutError(f"The range of {root.name} ends before it starts; exchange its start and end.")
    low, high = min(extent[0] for extent in keyed), max(extent[1] for extent in keyed)
    first, last = timing.samples_within(*((max(low, span[0]), min(high, span[1])) if span else (low, high)))
    if first > last:
        raise FleshoutError(f"{root.name} has no markers in that range; choose frames within {low:.0f} to {high:.0f}.")

    frames = timing.frames(first, last - first + 1)
    points = np.empty((len(frames), len(markers), 3), np.float32)
    space = roles.own(root, roles.CLOUD) or root
    for index, marker in enumerate(markers):
        points[:, index] = np.transpose([_coordinates(marker, axis, frames) for axis in range(3)])
        if (curves := Curves.playing_on(marker)) and (gaps := curves.find("hide_viewport")) and not gaps.mute:
            points[sample_steps(gaps, frames) > 0.5, index] = np.nan
    if played := [index for index, marker in enumerate(markers) if not _follows_its_curves(marker, space)]:
        points[:, played] = _played_positions(scene, space, [markers[index] for index in played], frames)
    confidence_curves = [
        (curves := Curves.playing_on(marker)) and curves.find(f'["{CONFIDENCE}"]') for marker in markers
    ]
    confidence = np.transpose(
        [sample_steps(curve, frames) if curve else np.ones(len(frames)) for curve in confidence_curves]
    )
    renamed = [marker.get(FIRST_LABEL, label) != label for marker, label in zip(markers, labels)]
    confidence[:, renamed] = PINNED
    known = confidence if any(confidence_curves + renamed) else None
    return Take(
        root.name, labels, points, root["fleshout_rate"], "m", first, (), known, Notes.from_json(root.get(NOTES, ""))
    )


def _keyed_extents(marker: bpy.types.Object) -> list[tuple[float, float]]:
    curves, playing = Curves.playing_on(marker), marker.animation_data
    keyed = [curves.find("location", axis) for axis in range(3)] if curves else []
    keyed += [curves.find("hide_viewport")] if curves else []
    strips = [strip for track in playing.nla_tracks for strip in track.strips] if playing else []
    extents = [
        (curve.range()[0], curve.range()[1])
        for curve in keyed
        if curve and (curve.keyframe_points or curve.sampled_points)
    ]
    return extents + [(strip.frame_start, strip.frame_end) for strip in strips]


def _follows_its_curves(marker: bpy.types.Object, space: bpy.types.Object) -> bool:
    playing, curves = marker.animation_data, Curves.playing_on(marker)
    layered = playing and (playing.nla_tracks or playing.drivers or playing.action_influence < 1)
    shifted = marker.delta_location.length or (curves and any(curves.find("delta_location", a) for a in range(3)))
    carried = marker.parent != space or not marker.matrix_parent_inverse.is_identity
    return not (layered or shifted or carried or marker.constraints)


def _coordinates(marker: bpy.types.Object, axis: int, frames: Array) -> Array:
    curve = (curves := Curves.playing_on(marker)) and curves.find("location", axis)
    if curve and not curve.is_empty and not curve.mute:
        return sample_curve(curve, frames)
    return np.full(len(frames), marker.location[axis])


def _played_positions(
    scene: bpy.types.Scene, space: bpy.types.Object, markers: list[bpy.types.Object], frames: Array
) -> Array:
    """(F, N, 3) by playing the scene, for markers that constraints, drivers or NLA move."""
    positions = np.empty((len(frames), len(markers), 3))
    for index in play(scene, frames, [space, *markers]):  # keyed gaps disable a marker again
        space_from_world = space.matrix_world.inverted_safe()
        for position, marker in zip(positions[index], markers):
            position[:] = np.nan if marker.hide_viewport else space_from_world @ marker.matrix_world.translation
    return positions
