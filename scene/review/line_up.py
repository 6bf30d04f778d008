"""Decide where each actor stands in a review, and from which side they are seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.vectors import directions
from ..blender import roles
from ..blender.playback import enabled, play
from ..body.rig import JOINT
from ..characters.character_settings import bone_map_of
from ..characters.outcomes import retarget_of, touched_by, touches_set
from ..characters.partner_reading import performer_name
from ..export.cast import Actor, matrix_in_metres
from ..export.live_copies import LiveCopies
from .camera import view_axes

THREE_QUARTER_VIEW = np.radians(30)  # from the first performer's front to the camera
GAP = 0.1  # metres between the bodies and the characters
CLEAR_PERCENTILE = 90  # of the frames, in which that gap is kept; in all, one wide gesture would push them far apart
OUTLINE_POINTS = 26  # a figure's outline is its furthest vertex in each of this many directions
PROP_REACH = 0.2  # of a figure's size, from its bounds, within which a prop is kept in view
VERTEX_STRIDE = 3  # only every third vertex is searched for those, which is faster and close enough


@dataclass(frozen=True, eq=False)
class LineUp:
    """How A actors are shown: each one's vertex v is at scale · v + translation, in metres."""

    heading: float  # the camera's, in radians about Z
    scales: list[float]
    translations: Array  # (A, 3)
    outlines: Array  # (T, N, 3) the outermost points of all actors as they are shown, at T moments


def line_up(live: LiveCopies, cast: Sequence[Actor], frames: Array, rescaled: bool) -> LineUp:
    """Place the cast by how it moves at (T,) frames of the source scene.

    If `rescaled`, each character is as tall as its performer and stands in their place, unless that would part it
    from a partner or the set. Where bodies are shown too, the characters move to the right of them.
    """
    performer_rigs = [roles.own(actor.take, roles.RIG) if actor.take else actor.rig for actor in cast]
    outlines, world_from_pelvises = _sample_motion(live, cast, performer_rigs, frames)
    heading = _heading(performer_rigs[0], world_from_pelvises[0])
    characters = [index for index, actor in enumerate(cast) if actor.is_character]
    bodies = [index for index, actor in enumerate(cast) if not actor.is_character]

    scales = [1.0] * len(cast)
    translations = np.zeros((len(cast), 3))
    if rescaled:
        for group in _groups_to_rescale(cast, characters):
            scale = float(np.mean([_scale_to_performer(live, cast[index], performer_rigs[index]) for index in group]))
            centre = np.mean([outlines[index] for index in group], axis=(0, 1, 2))
            translations[group, :2] = world_from_pelvises[group, :2, 3].mean(axis=0) - scale * centre[:2]
            for index in group:
                scales[index] = scale

    def shown_outlines(indices: Iterable[int]) -> Array:
        return np.concatenate([scales[index] * outlines[index] + translations[index] for index in indices], axis=1)

    if characters and bodies:
        right = view_axes(heading)[:, 0]
        overlaps = (shown_outlines(bodies) @ right).max(axis=1) - (shown_outlines(characters) @ right).min(axis=1)
        translations[characters] += right * (np.percentile(overlaps, CLEAR_PERCENTILE) + GAP)
    return LineUp(heading, scales, translations, shown_outlines(range(len(cast))))


def _groups_to_rescale(cast: Sequence[Actor], characters: Sequence[int]) -> list[list[int]]:
    """Return groups of the characters, by their indices, that are each scaled and moved as one.

    Those that touch one another are one group. Those that touch the set, with their partners, are left as they are.
    """
    touched = {index: touched_by(retarget_of(cast[index].take, cast[index].rig)) for index in characters}
    groups = [[index] for index in characters]
    for index, other in permutations(characters, 2):
        if performer_name(cast[other].take) in touched[index]:
            joined = [each for group in groups if index in group or other in group for each in group]
            groups = [joined, *(group for group in groups if group[0] not in joined)]
    return [group for group in groups if not any(touches_set(touched[index]) for index in group)]


def _sample_motion(
    live: LiveCopies, cast: Sequence[Actor], performer_rigs: Sequence[Any], frames: Array
) -> tuple[list[Array], Array]:
    """Return each actor's (T, OUTLINE_POINTS, 3) outline, and the (A, 4, 4) mean matrix of their performer's pelvis."""
    scene = live.source
    pelvis_bones = [_pelvis_bone(rig) for rig in performer_rigs]
    needed = [
        *dict.fromkeys(performer_rigs),
        *(obj for actor in cast for obj in (actor.rig, *actor.meshes, *actor.props)),
    ]
    outlines: list[list[Array]] = [[] for _ in cast]
    world_from_pelvises = np.empty((len(frames), len(cast), 4, 4))
    for moment in play(scene, frames, needed):
        for index, actor in enumerate(cast):
            world_from_rig = matrix_in_metres(scene, performer_rigs[index])
            world_from_pelvises[moment, index] = world_from_rig @ np.array(pelvis_bones[index].matrix)
            outlines[index].append(_outline(live, actor))
    return [np.array(outline) for outline in outlines], world_from_pelvises.mean(axis=0)


def _outline(live: LiveCopies, actor: Actor) -> Array:
    """Return an actor's (OUTLINE_POINTS, 3) outline with the props that are near. The camera lets a thrown one go."""
    vertices = np.concatenate([live.source_vertices(obj)[::VERTEX_STRIDE] for obj in actor.meshes])
    low = vertices.min(axis=0)
    high = vertices.max(axis=0)
    margin = PROP_REACH * (high - low).max()
    for prop_vertices in map(live.source_vertices, actor.props):
        is_shown = np.ptp(prop_vertices, axis=0).any()  # another performer's character may have it
        if is_shown and ((prop_vertices > low - margin) & (prop_vertices < high + margin)).all(axis=1).any():
            vertices = np.r_[vertices, prop_vertices]
    furthest = (directions(OUTLINE_POINTS) @ vertices.T).argmax(axis=1)
    return vertices[furthest]


def _pelvis_bone(rig: Any) -> Any:
    of_character = rig.pose.bones.get(bone_map_of(rig).get("pelvis", ""), rig.pose.bones[0])
    return next((bone for bone in rig.pose.bones if bone.bone.get(JOINT) == "pelvis"), of_character)


def _heading(rig: Any, world_from_pelvis: Array) -> float:
    """Return the camera's heading for a three-quarter view of a performer whose pelvis has this (4, 4) matrix."""
    pelvis_from_rest = np.linalg.inv(np.array(_pelvis_bone(rig).bone.matrix_local))
    left = (world_from_pelvis @ pelvis_from_rest)[:3, :3] @ _left_at_rest(rig)
    return float(np.arctan2(left[1], left[0])) - THREE_QUARTER_VIEW


def _left_at_rest(rig: Any) -> Array:
    """Return a (3,) vector in the rig's space. A character's runs from hip to hip, and a body's is +X."""
    hips = [rig.data.bones.get(bone_map_of(rig).get(f"thigh_{side}", "")) for side in "lr"]
    return np.array(hips[0].head_local - hips[1].head_local) if all(hips) else np.array([1.0, 0, 0])


def _scale_to_performer(live: LiveCopies, character: Actor, performer_rig: Any) -> float:
    body = roles.own(performer_rig, roles.BODY)
    if body is None:
        return 1.0
    return _rest_height(live, performer_rig, [body]) / _rest_height(live, character.rig, character.meshes)


def _rest_height(live: LiveCopies, rig: Any, meshes: Sequence[Any]) -> float:
    with enabled(live.source, [rig, *meshes]):
        rig.data.pose_position = "REST"
        bpy.context.view_layer.update()
        heights = np.concatenate([live.source_vertices(obj)[:, 2] for obj in meshes])
        rig.data.pose_position = "POSE"
    return float(np.ptp(heights))
