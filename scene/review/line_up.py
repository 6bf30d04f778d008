"""Where each actor stands in a review, and from which side they are seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import bmesh
import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.vectors import directions
from ..blender import roles
from ..blender.playback import enabled, play
from ..body.mesh import plain_material
from ..body.rig import JOINT
from ..export.cast import Actor, in_metres
from ..export.mirror import Mirror
from .camera import view_axes

THREE_QUARTERS = np.radians(30)
GAP = 0.1  # metres between figures
MARKER_RADIUS, MARKER_COLOUR = 0.012, (1, 0.4, 0.02, 1)


@dataclass(frozen=True, eq=False)
class LineUp:
    heading: float  # the camera's, in radians
    scales: list[float]  # for each actor
    shifts: Array  # (A, 3)
    outlines: Array  # (T, N, 3) their outermost points, as they then stand


def line_up(mirror: Mirror, cast: Sequence[Actor], frames: Array, rescaled: bool) -> LineUp:
    """If `rescaled`, characters are as tall as their performers, and in their place, or beside those shown."""
    scene, rigs = mirror.source, [roles.own(actor.take, roles.RIG) for actor in cast]
    hips = [
        next((bone for bone in rig.pose.bones if bone.bone.get(JOINT) == "pelvis"), rig.pose.bones[0]) for rig in rigs
    ]
    outlines, pelvises = [list[Array]() for _ in cast], []
    for _ in play(
        scene, frames, [*dict.fromkeys(rigs), *(obj for actor in cast for obj in (actor.rig, *actor.meshes))]
    ):
        pelvises.append([in_metres(scene, rig) @ np.array(bone.matrix) for rig, bone in zip(rigs, hips)])
        for outline, actor in zip(outlines, cast):
            vertices = np.concatenate([mirror.vertices(obj)[::3] for obj in actor.meshes])
            outline.append(vertices[(directions(26) @ vertices.T).argmax(axis=1)])
    means = np.mean(pelvises, axis=0)
    left = (means[0] @ np.linalg.inv(np.array(hips[0].bone.matrix_local)))[:, 0]
    heading, scales, shifts = (
        float(np.arctan2(left[1], left[0])) - THREE_QUARTERS,
        [1.0] * len(cast),
        np.zeros((len(cast), 3)),
    )
    characters = [number for number, actor in enumerate(cast) if actor.action]
    for number in characters if rescaled else ():
        if body := roles.own(rigs[number], roles.BODY):
            scales[number] = _rest_height(mirror, rigs[number], [body]) / _rest_height(
                mirror, cast[number].rig, cast[number].meshes
            )
        shifts[number, :2] = means[number, :2, 3] - scales[number] * np.mean(outlines[number], axis=(0, 1))[:2]

    def placed(numbers: Iterable[int]) -> Array:
        return np.concatenate([scales[n] * np.array(outlines[n]) + shifts[n] for n in numbers], axis=1)

    if characters and (bodies := [number for number in range(len(cast)) if number not in characters]):
        right = view_axes(heading)[:, 0]
        overlaps = (placed(bodies) @ right).max(axis=1) - (placed(characters) @ right).min(axis=1)
        shifts[characters] += right * (np.percentile(overlaps, 90) + GAP)
    return LineUp(heading, scales, shifts, placed(range(len(cast))))


def _rest_height(mirror: Mirror, rig: Any, meshes: Sequence[Any]) -> float:
    with enabled(mirror.source, [rig, *meshes]):
        rig.data.pose_position = "REST"
        bpy.context.view_layer.update()
        height = np.ptp(np.concatenate([mirror.vertices(obj)[:, 2] for obj in meshes]))
        rig.data.pose_position = "POSE"
    return float(height)


def add_markers(mirror: Mirror, take: Any, metre: float) -> None:
    """A ball for each, which shrinks to nothing while it is unseen."""
    markers, balls, mesh = roles.markers_of(take), bmesh.new(), bpy.data.meshes.new("Markers")
    for _ in markers:
        bmesh.ops.create_icosphere(balls, subdivisions=2, radius=MARKER_RADIUS)
    offsets = np.array([vertex.co for vertex in balls.verts]).reshape(len(markers), -1, 3)
    balls.to_mesh(mesh)
    mesh.shade_smooth()
    mesh.materials.append(plain_material("Marker", MARKER_COLOUR, 0.4))

    def shown() -> Array:
        places = np.array([in_metres(mirror.source, marker)[:3, 3] for marker in markers])
        seen = np.array([not marker.hide_viewport for marker in markers])
        return metre * (places[:, None] + offsets * seen[:, None, None]).reshape(-1, 3)

    mirror.add(mesh, "Markers", shown, markers)
