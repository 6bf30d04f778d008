"""The two halves of a swing for animation that a character has already: asking the worker, and applying its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.flesh.exchange import FLESH_RATE
from ...solver.retarget.bone_map import BoneMap
from ...solver.retarget.messages import Animation
from ...solver.retarget.secondary.swing_messages import SwingResult, SwingSubject, UnswungMotion
from ...solver.runtime.worker import Job
from ...solver.storage.records import read_record, write_record
from ..blender.bulk import transform_points
from ..characters import character_settings
from ..characters.character_reading import Part
from ..flesh.checksums import state_of
from ..flesh.plays import CurvesHandle, Play, with_session_uid
from ..flesh.resting_figure import RestingFigure, at_start_of, check_not_in_edit_mode
from .swing_exchange import put_chains, swing_request
from .swung_actions import key_swing, remove_unused_swing, without_swing

OTHER_SIDE = {"_l": "_r", "_r": "_l"}


@dataclass(frozen=True, eq=False)
class _AskedPlay:
    curves: CurvesHandle
    frames: Array  # (F,) of the scene
    state: int  # a checksum of what must not change until the answer is applied
    out: Path  # which the worker leaves unwritten if nothing swings in it


@dataclass(frozen=True, eq=False)
class PendingSwing:
    """A swing that the worker has yet to answer. It holds no Blender data, as the user may work on meanwhile."""

    job: Job | None  # None if Secondary Motion is switched off
    name: str  # what messages call the character
    rig: int  # its `session_uid`
    parts: list[Part]
    world_from_rig: Array  # (4, 4) as the worker is told
    plays: list[_AskedPlay]


def ask_swing(context: bpy.types.Context, rig: Any, plays: Sequence[Play], folder: Path) -> PendingSwing:
    """Write the worker's inputs to `folder`. Refuse a rig that is no humanoid."""
    with without_swing(rig, [play.curves for play in plays if play.curves]):
        with at_start_of(context.scene, rig, plays[0]):
            figure = RestingFigure(context, rig)
            subject = SwingSubject(figure.character, figure.response, swing_request(rig, figure.parts))
        is_wanted = character_settings.of(rig).secondary_motion
        performances = figure.performances(plays, still=not is_wanted)

    asked = []
    files = []
    meshes = [bpy.data.objects[part.name] for part in figure.parts]
    for number, (play, (frames, performance, _)) in enumerate(zip(plays, performances)):
        played = UnswungMotion(performance.skinning, FLESH_RATE, performance.up, performance.floor, performance.stride)
        files.append([folder / f"played {number}.npz", folder / f"swing {number}.npz"])
        write_record(played, files[-1][0])
        asked.append(_AskedPlay(CurvesHandle.of(play.curves), frames, state_of(rig, meshes, play.action), files[-1][1]))
    write_record(subject, folder / "swing subject.npz")
    arguments = {"subject": folder / "swing subject.npz", "plays": files, "out": folder / "chains.npz"}
    job = Job("swing", rig.name, {"bone_map": _as_seen(figure), **arguments}) if is_wanted else None
    return PendingSwing(job, rig.name, rig.session_uid, figure.parts, figure.world_from_rig, asked)


def _as_seen(figure: RestingFigure) -> BoneMap:
    """Return the bone map with each side where it is in the scene, which on a mirrored rig is the other."""
    if not figure.is_swapped:
        return figure.bone_map
    return {joint[:-2] + OTHER_SIDE.get(joint[-2:], joint[-2:]): bone for joint, bone in figure.bone_map.items()}


def has_swing(pending: PendingSwing) -> bool:
    """Return whether the worker found anything to swing, in any of the plays."""
    return any(play.out.exists() for play in pending.plays)


def find_rig(pending: PendingSwing) -> Any:
    """Return the rig. Refuse a character that the user has changed meanwhile."""
    rig = with_session_uid(bpy.data.objects, pending.rig)
    meshes: list[Any] = [bpy.data.objects.get((part.name, None)) for part in pending.parts]
    changed = FleshoutError(f"{pending.name} changed while its secondary motion was being simulated; try again.")
    if not all(obj and obj.users_collection for obj in (rig, *meshes)):
        raise changed
    check_not_in_edit_mode([rig, *meshes])
    for play in pending.plays:
        action = with_session_uid(bpy.data.actions, play.curves.action)
        if (play.curves.action is not None and not action) or state_of(rig, meshes, action) != play.state:
            raise changed
    return rig


def apply_swing(context: bpy.types.Context, rig: Any, pending: PendingSwing) -> list[str]:
    """Put the worker's answer on the rig that `find_rig` returned. Return what the user must know."""
    context.view_layer.update()
    now_from_then = np.array(rig.matrix_world) @ np.linalg.pinv(pending.world_from_rig)  # an animated object moves on
    notes = []
    if pending.job:
        result = read_record(SwingResult, pending.job.arguments["out"])
        if added := result.added:
            heads, tails = (transform_points(now_from_then, points) for points in (added.heads, added.tails))
            result = replace(result, added=replace(added, heads=heads, tails=tails))
        notes = put_chains(context, rig, pending.parts, result)
    actions = []
    for play in pending.plays:
        action = with_session_uid(bpy.data.actions, play.curves.action)
        animation = _moved(read_record(Animation, play.out), now_from_then[:3, :3]) if play.out.exists() else None
        if action or animation:
            curves = play.curves.curves_to_key(rig, action)
            key_swing(rig, curves, play.frames, animation)
            actions.append(curves.action)
    remove_unused_swing(context, rig, actions)
    return notes


def _moved(animation: Animation, linear: Array) -> Animation:
    """Return the animation in the axes of a rig whose object was turned and scaled by a (3, 3) matrix."""
    turns = linear @ animation.turns @ np.linalg.pinv(linear)
    return replace(animation, turns=turns, shifts=animation.shifts @ linear.T)
