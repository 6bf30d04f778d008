"""Choose who is exported or rendered, and over which frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError, listed
from ..blender import roles
from ..blender.action_switching import play_only, switch_action
from ..blender.animation import Curves, played_span, unmuted_strips
from ..blender.datablocks import restore_later
from ..blender.timing import frame_rate
from ..characters.face_actions import switch_faces
from ..characters.keys import actions_of, shared_actions
from ..characters.members import members_of
from ..props.carriers import carriers_moved_by
from ..props.prop_empties import props_of
from ..props.prop_meshes import meshes_of

LAST_FRAME_TOLERANCE = 0.01  # of a step, so that rounding does not drop a span's last frame
WHOLE_LOOP = 0.99  # frames by which a range may miss a clip's ends, as the scene's is in whole frames


class NamedAction(NamedTuple):
    """One of a rig's actions, which is exported by itself."""

    name: str  # in the file, where it may be longer than Blender allows
    action: Any
    loops: bool = False  # whether its last frame repeats its first
    playing: Callable[[], AbstractContextManager[None]] | None = None  # if it takes more than to assign the action
    was_looped: bool = False  # whether the user asked for it to be a loop


@dataclass(frozen=True)
class Actor:
    """A rig with its meshes, which plays one take: the take's own body, or a character."""

    take: Any  # None for a character that plays an action of its own
    rig: Any
    meshes: list[Any]
    action: Any = None  # the one that this take gave a character; None for a body
    props: Sequence[Any] = ()  # the meshes of the props that are shown with it
    named: NamedAction | None = None  # what it plays in place of the take

    @property
    def is_character(self) -> bool:
        return self.action is not None

    @property
    def clip_name(self) -> str:
        return self.named.name if self.named else self.take.name

    @property
    def loops(self) -> bool:
        return self.named.loops if self.named else bool(self.take.get(roles.LOOPS))


def cast_of(scene: bpy.types.Scene, takes: Sequence[Any], figures: str | None, only: Any = None) -> list[Actor]:
    """Return the actors of takes that play together.

    `figures` is "body", "character" or "both"; None means the characters if there are any, and else the bodies.
    `only` is a character's rig. If it has one of the takes, the other characters are left out.
    """
    solved_takes = [take for take in takes if roles.own(take, roles.RIG)]
    bodies = [_actor(scene, take, roles.own(take, roles.RIG)) for take in solved_takes]
    if bodies:  # the performers share their props, which are shown once
        bodies[0] = replace(bodies[0], props=_prop_meshes(scene, props_of(bodies[0].take).values()))
    characters = _characters(scene, takes, only)
    if not bodies:
        raise FleshoutError(f"{takes[0].name} has no body yet; solve it first.")
    if figures in ("character", "both") and not characters:
        raise FleshoutError(f"{takes[0].name} is on no character; retarget it first, or choose the body.")

    if figures == "body":
        cast = bodies
    elif figures == "both":
        cast = bodies + characters
    else:
        cast = characters or bodies
    if editing := [obj for actor in cast for obj in (actor.rig, *actor.meshes, *actor.props) if obj.mode == "EDIT"]:
        raise FleshoutError(f"{editing[0].name} is in Edit Mode; leave that, and try again.")
    return cast


def _actor(scene: bpy.types.Scene, take: Any, rig: Any, action: Any = None) -> Actor:
    carriers = carriers_moved_by(rig, action) if action else []
    meshes = members_of(scene, [rig]).meshes
    face_parts = [obj for obj in roles.face_parts_of(rig) if meshes and not obj.hide_render]
    return Actor(take, rig, meshes + face_parts, action, _prop_meshes(scene, carriers))


def _prop_meshes(scene: bpy.types.Scene, holders: Iterable[Any]) -> list[Any]:
    return [obj for holder in holders for obj in meshes_of(holder) if obj.name in scene.objects]


def _characters(scene: bpy.types.Scene, takes: Sequence[Any], only: Any) -> list[Actor]:
    """Return an actor for each character that the takes were retargeted to."""
    rigs = [obj for obj in scene.objects if obj.get(roles.ROLE) == roles.CHARACTER_RIG]
    actors = []
    for take in takes:
        for rig in rigs:
            if actions := shared_actions(take, rig):
                actors.append(_actor(scene, take, rig, actions[-1]))
            elif rig == only and len(takes) == 1 and (curves := Curves.playing_on(rig)):
                actors.append(_actor(scene, take, rig, curves.action))  # the user's copy of the take's action
    actors = [actor for actor in actors if actor.rig == only] or actors
    first_by_rig = {actor.rig: actor for actor in reversed(actors)}  # a rig can play only one take at a time
    return list(reversed(first_by_rig.values()))


def without_props(cast: Sequence[Actor]) -> list[Actor]:
    return [replace(actor, props=()) for actor in cast]


def with_companions(take: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the take of every performer in this take's recording."""
    first = roles.recording_of(take)
    return [first, *(child for child in first.children if child.get(roles.COMPANION))]


def frames_of(scene: bpy.types.Scene, cast: Sequence[Actor], span: Sequence[float] | None, rate: float) -> Array:
    """Return (F,) scene frames that are 1 / `rate` seconds apart, over `span` or else all that the cast plays."""
    whole = _span_of_cast(scene, cast)
    first, last = span or whole
    if span and cast and (last < whole[0] or first > whole[1]) and not _plays_on(cast):
        plays = f"{cast[0].clip_name} plays from frame {whole[0]:.0f} to {whole[1]:.0f}"
        raise FleshoutError(f"{plays}, which is outside the scene's range; move that, or untick Scene's Range Only.")
    step = frame_rate(scene) / rate
    if cast and cast[0].loops and np.allclose((first, last), whole, rtol=0, atol=WHOLE_LOOP):
        steps = (whole[1] - whole[0]) / step
        return np.linspace(*whole, max(round(steps), 1) + 1)  # stretched to whole frames, or it would not close
    steps = (last - first) / step
    count = round(steps) + 1 if cast and cast[0].named and not span else int(steps + LAST_FRAME_TOLERANCE) + 1
    return first + step * np.arange(count)


def frames_of_each(
    scene: bpy.types.Scene, casts: Sequence[Sequence[Actor]], span: Sequence[float] | None, rate: float
) -> tuple[list[Array], list[str]]:
    """Return each cast's frames, and warnings. Of several, each ends where its own clip does, even within `span`."""
    if len(casts) == 1 or not span:
        return [frames_of(scene, cast, span, rate) for cast in casts], []
    frames = []
    cut = []
    for cast in casts:
        first, last = _span_of_cast(scene, cast)
        shared = (max(first, span[0]), min(last, span[1]))
        frames.append(frames_of(scene, cast, shared if shared[0] <= shared[1] else span, rate))
        if not np.allclose(shared, (first, last), rtol=0, atol=WHOLE_LOOP):
            cut.append(cast[0].clip_name)
    advice = "untick Scene's Range Only for whole clips, and trim each take by itself"
    return frames, [f"The scene's range leaves out a part of {listed(cut)}; {advice}."] if cut else []


def _plays_on(cast: Sequence[Actor]) -> bool:
    """Say whether any curve has a modifier, such as Cycles, which moves a rig beyond its keys."""
    playing = filter(None, (Curves.playing_on(actor.rig) for actor in cast))
    return any(curve.modifiers for curves in playing for curve in curves)


def _span_of_cast(scene: bpy.types.Scene, cast: Sequence[Actor]) -> tuple[float, float]:
    spans = [span for span in map(_span_of, cast) if span]
    if not spans:
        return scene.frame_start, scene.frame_end
    return np.min(spans), np.max(spans)


def _span_of(actor: Actor) -> tuple[float, float] | None:
    if actor.named:
        return actor.named.action.frame_range[:]
    if not actor.is_character:
        return played_span(actor.rig)
    strips = [strip for strip in unmuted_strips(actor.rig) if strip.action == actor.action]
    if not strips:
        return actor.action.frame_range[:]
    return min(strip.frame_start for strip in strips), max(strip.frame_end for strip in strips)


@contextmanager
def performing(cast: Sequence[Actor]) -> Iterator[None]:
    """For the block, take each rig out of Rest Position, and switch a character that plays another take to its own."""
    with ExitStack() as stack:
        for actor in cast:
            restore_later(stack, actor.rig.data, "pose_position")
            actor.rig.data.pose_position = "POSE"
            animation_data = actor.rig.animation_data_create()
            other_takes_actions = [action for action in actions_of(actor.rig) if action != actor.action]
            if actor.named and actor.named.playing:
                stack.enter_context(actor.named.playing())
            elif actor.named:
                play_only(stack, actor.rig, Curves(actor.named.action))
            elif actor.is_character and animation_data.action in other_takes_actions:
                switch_action(stack, actor.rig, Curves(actor.action))
            if animation_data.action in actions_of(actor.rig):
                switch_faces(stack, actor.meshes, animation_data.action)
        yield


def matrix_in_metres(scene: bpy.types.Scene, obj: bpy.types.Object) -> Array:
    """Return the (4, 4) matrix from the object's space to the world's, in metres rather than the scene's units."""
    return in_metres(scene, np.array(obj.matrix_world))


def in_metres(scene: bpy.types.Scene, matrices: Array) -> Array:
    """Return (..., 4, 4) matrices into the world as ones that give metres, rather than the scene's units."""
    metres_per_unit = scene.unit_settings.scale_length
    return np.diag([metres_per_unit, metres_per_unit, metres_per_unit, 1]) @ matrices
