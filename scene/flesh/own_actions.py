"""List the actions that a character has of its own, and choose those that are to get flesh."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import bpy

from ...solver.errors import FleshoutError
from ..blender.animation import (
    SLOTTED,
    Curves,
    all_curves_of,
    animated_paths,
    curves_assigned_to,
    is_blended,
    playing_strips,
)
from ..characters.members import members_of
from ..clips.abstract_source import ALL
from ..clips.action_playing import playing_alone, posed_paths
from ..clips.clip_skeletons import skeleton_of_rig
from ..clips.clip_sources import RigSource, Stand
from ..clips.keyed_actions import KeyedAction, assigned_curves, blender_actions
from .artists_curves import artists_curves
from .channels import played_actions
from .freshness import outdated_actions
from .plays import Play, check_not_tweaked, why_not_keyable, why_not_shared


class OwnActions:
    """A rig's actions by their names. It holds Blender data, so no job may outlast it."""

    def __init__(self, scene: bpy.types.Scene, rig: Any, imported: Mapping[str, KeyedAction] | None = None) -> None:
        """`imported` are those of the file that the rig has just come from, by that file's names for them."""
        self._scene = scene
        self._rig = rig
        self._skeleton = skeleton_of_rig(rig, rig.name)
        self._is_imported = imported is not None
        found = blender_actions(self._skeleton, _free_actions(rig)) if imported is None else imported
        self._keyed = {
            name: keyed
            for name, keyed in found.items()
            if rig in keyed.curves and artists_curves(rig, keyed.curves[rig].action)
        }

    def chosen(self, words: Sequence[str], subject: str) -> tuple[list[str], list[str]]:
        """Return the names that a user's words mean, and warnings. `subject` is what messages call the character.

        Without words, they are what the rig plays and what is out of date, or all if it plays nothing.
        """
        check_not_tweaked(self._rig)
        if not self._keyed:
            raise FleshoutError(f"{subject} has no animation; key it, or give it an action, and try again.")
        if not words:
            due = [*played_actions(self._rig), *outdated_actions(self._scene, self._rig)]
            words = self.names_of(due) or [ALL]
        stand = Stand.of(self._scene, self._scene)
        names = RigSource(subject, subject, stand, self._skeleton, self._keyed).chosen(words)
        reasons = {name: self._why_not(name) for name in names}
        refusals = list(filter(None, reasons.values()))
        if len(refusals) == len(names):
            raise FleshoutError(refusals[0])
        return [name for name in names if not reasons[name]], refusals

    def names_of(self, actions: Iterable[Any]) -> list[str]:
        """Return the names of those among the actions that are the rig's, in their order."""
        names = {keyed.curves[self._rig].action: name for name, keyed in self._keyed.items()}
        return [names[action] for action in dict.fromkeys(actions) if action in names]

    def curves_of(self, name: str) -> dict[Any, Curves]:
        """Return the curves of the rig and of all that is animated along with it, such as its face's shape keys."""
        curves = dict(self._keyed[name].curves)
        action = curves[self._rig].action
        for shape_keys in self._shape_keys:
            if own := _curves_of_shape_keys(shape_keys, action, name):
                curves[shape_keys] = own
        return curves

    @cached_property
    def _shape_keys(self) -> list[Any]:
        return [obj.data.shape_keys for obj in members_of(self._scene, [self._rig]).meshes if obj.data.shape_keys]

    def plays(self, names: Sequence[str]) -> list[Play]:
        """Return each action alone. Only an active one that leaves some bones to NLA strips is read with those."""
        rig = self._rig
        active = Curves.playing_on(rig)
        whole = {name: KeyedAction(self.curves_of(name)) for name in self._keyed}
        posed = posed_paths(whole.values())
        posed = {owner: paths for owner, paths in posed.items() if owner == rig or owner in self._shape_keys}
        played_bones = animated_paths(rig).intersection(posed.get(rig, ()))
        plays = []
        for name in names:
            if name not in self._keyed:
                raise FleshoutError(f"The action {name} was renamed or removed meanwhile; try again.")
            curves = self._keyed[name].curves[rig]
            is_active = active is not None and active.action == curves.action
            if is_active and playing_strips(rig) and played_bones - curves.paths():
                plays.append(Play(curves, has_strips=True, name=name))
                continue
            # What the active action leaves unkeyed is as the animator sees it, and an importer has set it for all.
            stale = {} if is_active or self._is_imported else posed
            alone = partial(playing_alone, self._skeleton, whole[name], stale)
            plays.append(Play(curves, alone, name=name))
        return plays

    def _why_not(self, name: str) -> str:
        rig = self._rig
        curves = self._keyed[name].curves[rig]
        action = curves.action
        is_added = any(strip.action == action and strip.blend_type != "REPLACE" for strip in playing_strips(rig))
        animation_data = rig.animation_data
        if is_added or (animation_data and animation_data.action == action and is_blended(animation_data)):
            remedy = "for the flesh of the whole mix, push it down and click Simulate Flesh"
            return f"The action {name} is blended onto others, as its flesh would be; {remedy}."
        return why_not_keyable(action) or why_not_shared(rig, curves)


def _free_actions(rig: Any) -> dict[Any, str]:
    """Return the file's actions with their names, without those that only another armature has."""
    others = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj != rig]
    taken = {curves.action for obj in others for curves in assigned_curves(obj)}
    taken -= {curves.action for curves in assigned_curves(rig)}
    return {action: action.name for action in bpy.data.actions if action not in taken}


def _curves_of_shape_keys(shape_keys: Any, action: Any, name: str) -> Curves | None:
    """Return what the shape keys play with an action: a slot of it, or what an importer has named alike."""
    tracks = shape_keys.animation_data.nla_tracks if shape_keys.animation_data else ()
    found = [curves for curves in assigned_curves(shape_keys) if curves.action == action]
    found += [curves_assigned_to(strip) for track in tracks if track.name == name for strip in track.strips]
    if SLOTTED:
        found += [curves for curves in all_curves_of(action) if curves.slot.identifier == f"KE{shape_keys.name}"]
    named_alike: Any = bpy.data.actions.get(f"{shape_keys.name}|{action.name.partition('|')[2]}")  # from an FBX
    if named_alike:
        found += all_curves_of(named_alike)
    return next(filter(None, found), None)
