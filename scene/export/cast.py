"""Who is exported or rendered, and over which frames."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ..blender import roles
from ..blender.animation import SLOTTED, Curves, played_span
from ..blender.bulk import places
from ..blender.timing import frame_rate
from ..characters.keys import actions_of
from ..characters.members import members_of


@dataclass(frozen=True)
class Actor:
    take: Any
    rig: Any
    meshes: list[Any]
    action: Any = None  # a character's, from this take


def cast_of(scene: bpy.types.Scene, takes: Sequence[Any], figures: str | None, only: Any = None) -> list[Actor]:
    """Of takes that play together. `only` is the one character's rig that counts, if it has the take."""
    bodies, characters = [], []
    for take in takes:
        if rig := roles.own(take, roles.RIG):
            bodies.append(Actor(take, rig, members_of(scene, [rig]).meshes))
        for rig in (obj for obj in scene.objects if obj.get(roles.ROLE) == roles.CHARACTER_RIG):
            shared = [action for action in actions_of(take) if action in actions_of(rig)]
            if rig == only and not shared and len(takes) == 1 and (playing := Curves.playing_on(rig)):
                shared = [playing.action]  # the user's copy of it
            characters += [Actor(take, rig, members_of(scene, [rig]).meshes, action) for action in shared[-1:]]
    characters = [actor for actor in characters if actor.rig == only] or characters
    characters = list({actor.rig: actor for actor in reversed(characters)}.values())[::-1]
    if not bodies:
        raise FleshoutError(f"{takes[0].name} has no body yet; solve it first.")
    if figures in ("character", "both") and not characters:
        raise FleshoutError(f"{takes[0].name} is on no character; retarget it first, or choose the body.")
    cast = {"body": bodies, "both": bodies + characters}.get(figures or "", characters or bodies)
    if editing := [obj for actor in cast for obj in (actor.rig, *actor.meshes) if obj.mode == "EDIT"]:
        raise FleshoutError(f"{editing[0].name} is in Edit Mode; leave that, and try again.")
    return cast


def with_companions(take: bpy.types.Object) -> list[bpy.types.Object]:
    """Every performer of its recording."""
    first = roles.recording_of(take)
    return [first, *(child for child in first.children if child.get(roles.COMPANION))]


def frames_of(scene: bpy.types.Scene, cast: Sequence[Actor], span: Sequence[float] | None, rate: float) -> Array:
    """(F,) scene frames that are 1 / `rate` seconds apart."""
    spans = [own for actor in cast if (own := _span_of(actor))] or [(scene.frame_start, scene.frame_end)]
    first, last = span or (np.min(spans), np.max(spans))
    step = frame_rate(scene) / rate
    return first + step * np.arange(int((last - first) / step + 0.01) + 1)


def _span_of(actor: Actor) -> tuple[float, float] | None:
    if not actor.action:
        return played_span(actor.rig)
    tracks = [track for track in actor.rig.animation_data_create().nla_tracks if not track.mute]
    ends = [end for t in tracks for s in t.strips if s.action == actor.action for end in (s.frame_start, s.frame_end)]
    return (min(ends), max(ends)) if ends else actor.action.frame_range[:]


@contextmanager
def performing(cast: Sequence[Actor]) -> Iterator[None]:
    """Each rig is posed, and a character that now plays another take plays its actor's."""
    with ExitStack() as restore:
        for actor in cast:
            restore.callback(setattr, actor.rig.data, "pose_position", actor.rig.data.pose_position)
            actor.rig.data.pose_position, playing = "POSE", actor.rig.animation_data_create()
            others = [action for action in actions_of(actor.rig) if action != actor.action]
            if actor.action and playing.action in others:
                if SLOTTED:
                    restore.callback(setattr, playing, "action_slot", playing.action_slot)
                restore.callback(setattr, playing, "action", playing.action)
                Curves(actor.action).play_on(actor.rig)
        yield


@contextmanager
def leaving_nothing() -> Iterator[None]:
    """What the block adds to the file is removed again."""
    before = set(bpy.data.user_map())
    try:
        yield
    finally:
        bpy.data.batch_remove(set(bpy.data.user_map()) - before)


def in_metres(scene: bpy.types.Scene, obj: bpy.types.Object) -> Array:
    """(4, 4) from the object's space to the world's, in metres."""
    return np.diag([scene.unit_settings.scale_length] * 3 + [1]) @ np.array(obj.matrix_world)


def mesh_vertices(mesh: Any, matrix: Array) -> Array:
    """(V, 3)"""
    return (places(mesh.vertices) @ matrix[:3, :3].T + matrix[:3, 3]).astype(np.float32)
