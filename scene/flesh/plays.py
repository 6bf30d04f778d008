"""What a rig is to play while its flesh and its swing are read: all that it plays now, or one action alone."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.flesh.exchange import FLESH_RATE
from ..blender.action_switching import play_only
from ..blender.animation import SLOTTED, Curves, is_blended, playing_strips
from ..blender.timing import frame_rate
from ..body.action import own_action
from ..characters.keys import actions_of
from ..clips.keyed_actions import assigned_curves
from .artists_curves import artists_curves
from .cyclic_actions import period_of
from .freshness import other_owners
from .stored_basis import basis_checksum


@dataclass(frozen=True, eq=False)
class Play:
    """A rig's motion, with the curves that are to hold its flesh. It holds Blender data, so no job may outlast it."""

    curves: Curves | None  # None if the rig is to get a new action, as a layer above what it plays
    playing: Callable[[], AbstractContextManager[None]] = nullcontext  # in which Blender evaluates that motion
    has_strips: bool = False  # whether the rig's NLA strips are a part of it
    name: str = ""  # what the user calls it, if it was chosen among the character's own actions

    @property
    def action(self) -> Any:
        return self.curves.action if self.curves else None


@dataclass(frozen=True)
class CurvesHandle:
    """Finds a play's curves again after a job, in which the user may have worked on, undone or opened another file."""

    action: int | None  # its `session_uid`, or None for a new layer
    slot: int | None  # its `handle`

    @staticmethod
    def of(curves: Curves | None) -> "CurvesHandle":
        if curves is None:
            return CurvesHandle(None, None)
        return CurvesHandle(curves.action.session_uid, curves.slot.handle if SLOTTED else None)

    def curves_to_key(self, rig: Any, action: Any) -> Curves:
        """Return the curves in `action`, as that was found again. If it is None, the rig gets a new one."""
        playing = Curves.playing_on(rig)
        if playing and playing.action == action:
            return playing  # in the slot that the rig plays
        if action:
            slots = action.slots if SLOTTED else ()
            return Curves(action, next((slot for slot in slots if slot.handle == self.slot), None))
        curves = Curves(bpy.data.actions.new(f"{rig.name} Flesh"))
        curves.play_on(rig)
        rig.animation_data.action_blend_type = "REPLACE"
        rig.animation_data.action_influence = 1
        return curves


def with_session_uid(blocks: Any, session_uid: int | None) -> Any:
    return next((block for block in blocks if block.session_uid == session_uid), None)


def now_playing(rig: Any) -> Play:
    """Return all that the rig plays. Refuse an active action that would not play the flesh as it is keyed."""
    curves = Curves.playing_on(rig)
    if curves:
        check_not_tweaked(rig)
        if reason := why_not_keyable(curves.action) or why_not_shared(rig, curves, may_take_over=True):
            raise FleshoutError(reason)
        if is_blended(rig.animation_data):
            name = curves.action.name
            raise FleshoutError(f"The action {name} is blended, as its flesh would be; push it down, and try again.")
    return Play(curves, has_strips=bool(playing_strips(rig)))


def check_not_tweaked(rig: Any) -> None:
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise FleshoutError(f"An NLA strip of {rig.name} is being tweaked; leave Tweak Mode, and try again.")


def why_not_keyable(action: Any) -> str:
    """Return a sentence on why the action can take no further curves, or "" if it can."""
    if action.library or action.override_library:
        return f"The action {action.name} is linked from another file, so it cannot be keyed; make it local."
    return ""


def why_not_shared(rig: Any, curves: Curves, may_take_over: bool = False) -> str:
    """Return a sentence on the character that would lose its flesh to this one, or "" if none would.

    An action holds one flesh, which a character shares with its copies. With `may_take_over`, only one that plays
    another slot counts, since its flesh would not fall silent but freeze.
    """
    action = curves.action
    for owner in other_owners(rig, action):
        slots = [each.slot for each in assigned_curves(owner) if SLOTTED and each.action == action]
        has_other_slot = any(slot != curves.slot for slot in slots)
        if has_other_slot or not (may_take_over or basis_checksum(owner) == basis_checksum(rig)):
            remedy = f"duplicate it for {rig.name}, or remove that flesh"
            return f"The action {action.name} has room for one character's flesh, and has {owner.name}'s; {remedy}."
    return ""


def take_play(rig: Any, action: Any) -> Play:
    """Return the one action that a take has given the rig."""
    if reason := why_not_keyable(action):
        raise FleshoutError(reason)
    if rig.animation_data.action == action and not playing_strips(rig):
        return now_playing(rig)
    return Play(Curves(action), partial(_playing_only, rig, action))


@contextmanager
def _playing_only(rig: Any, action: Any) -> Iterator[None]:
    with ExitStack() as stack:
        play_only(stack, rig, Curves(action))
        yield


def is_of_a_take(rig: Any, action: Any) -> bool:
    return bool(action) and (action == own_action(rig) or action in actions_of(rig))


def sample_frames_of(scene: bpy.types.Scene, rig: Any, play: Play) -> Array:
    """Return (F,) frames from the play's first to its last, at the rate nearest to FLESH_RATE that meets both."""
    first, last = span_of(scene, rig, play)
    steps = (last - first) * FLESH_RATE / frame_rate(scene)
    return np.linspace(first, last, max(round(steps), bool(steps)) + 1)


def span_of(scene: bpy.types.Scene, rig: Any, play: Play) -> tuple[float, float]:
    """Return the first and last frame of the animator's keys. A take's action keeps its range, which exports go by."""
    action = play.action
    ends: list[float] = []
    if action and action.use_frame_range:
        ends += action.frame_range
    elif action:
        curves = artists_curves(rig, action)
        ends += period_of(curves) or [frame for curve in curves for frame in curve.range()]
    if play.has_strips and not is_of_a_take(rig, action):
        ends += [frame for strip in playing_strips(rig) for frame in (strip.frame_start, strip.frame_end)]
    return (min(ends), max(ends)) if ends else (scene.frame_start, scene.frame_end)
