"""Where each actor stands in a review, and from which side they are seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bmesh
import bpy
import numpy as np

from ...solver.arrays import Array, directions
from .. import roles
from ..export.cast import Actor, in_metres
from ..export.mirror import Mirror
from ..mesh import plain_material
from ..playback import enabled, play
from ..rig import JOINT
from .camera import view_axes

THREE_QUARTERS = np.radians(30)
GAP = 0.1  # metres between figures
MARKER_RADIUS, MARKER_COLOUR = 0.012, (1, 0.4, 0.02, 1)


@dataclass(frozen=True, eq=False)
class LineUp:
    heading: float  # the camera's, in radians
    scales: list[float]  # for each actor
    shifts: list[Array]
    outlines: Array  # (T, N, 3) their outermost points, as they then stand


def line_up(mirror: Mirror, cast: Sequence[Actor], frames: Array, rescaled: bool) -> LineUp:
    """Characters step aside to be seen beside the bodies. If `rescaled`, they are as tall as their performers."""
    scene, first = mirror.source, roles.own(cast[0].take, roles.RIG)
    pelvis = next((bone for bone in first.pose.bones if bone.bone.get(JOINT) == "pelvis"), first.pose.bones[0])
    outlines, lefts = [list[Array]() for _ in cast], []
    for _ in play(scene, frames, [first, *(obj for actor in cast for obj in (actor.rig, *actor.meshes))]):
        lefts.append((first.matrix_world @ pelvis.matrix @ pelvis.bone.matrix_local.inverted()).col[0][:2])
        for outline, actor in zip(outlines, cast):
            vertices = np.concatenate([mirror.vertices(obj)[::3] for obj in actor.meshes])
            outline.append(vertices[(directions(26) @ vertices.T).argmax(axis=1)])
    heading = float(np.arctan2(*np.sum(lefts, axis=0)[::-1])) - THREE_QUARTERS
    right, scales, shifts, placed = view_axes(heading)[:, 0], list[float](), list[Array](), list[Array]()
    for points, actor in zip(map(np.array, outlines), cast):
        scale, shift, body = 1.0, np.zeros(3), roles.own(roles.own(actor.take, roles.RIG), roles.BODY)
        if actor.action and rescaled and body:
            scale = _rest_height(mirror, body.parent, [body]) / _rest_height(mirror, actor.rig, actor.meshes)
            shift[2] = in_metres(scene, actor.take)[2, 3] * (1 - scale)
        if actor.action and placed:
            others = np.concatenate(placed, axis=1)
            shift += (others.mean(axis=(0, 1)) - scale * points.mean(axis=(0, 1))) * (1, 1, 0)
            overlaps = (others @ right).max(axis=1) - ((scale * points + shift) @ right).min(axis=1)
            shift += right * (np.percentile(overlaps, 90) + GAP)
        scales, shifts, placed = [*scales, scale], [*shifts, shift], [*placed, scale * points + shift]
    return LineUp(heading, scales, shifts, np.concatenate(placed, axis=1))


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
