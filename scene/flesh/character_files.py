"""Open an animated character's file in place of the open one. No code in it is run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solver.errors import FleshoutError, listed
from ..blender import roles
from ..blender.animation import all_curves_of, curve_keys
from ..blender.timing import frame_rate, set_frame_rate
from ..characters.members import is_candidate, members_of
from ..clips.clip_imports import import_clip, reading
from ..clips.clip_rates import OFF_FRAME, common_rate, rate_of_keys
from ..clips.clip_skeletons import drivers_of, skeleton_of_rig
from ..clips.keyed_actions import KeyedAction, assigned_curves
from ..secondary.stored_springs import GLTF_SUFFIXES, store_springs
from ..take.inputs import note_input
from .own_actions import OwnActions
from .plays import span_of

ANIMATED_FORMATS = (*GLTF_SUFFIXES, ".fbx", ".blend")


class CharacterFile:
    """The open file, with the character that it is about. An imported one plays nothing until `present`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_imported = path.suffix.lower() != ".blend"
        self.warnings: list[str] = []
        imported = self._open()
        scene: Any = bpy.context.scene
        self.rig = self._main_rig(scene)
        self._imported: dict[str, KeyedAction] | None = None
        if imported:
            self._imported = imported.actions_of(skeleton_of_rig(self.rig, self.rig.name))
            note_input(self.rig, "character", path)
            store_springs(scene, self.rig, path)

    def actions(self) -> OwnActions:
        return OwnActions(bpy.context.scene, self.rig, self._imported)

    def _open(self) -> Any:
        """Return what was imported, or None for a .blend."""
        path = self._path
        if path.suffix.lower() not in ANIMATED_FORMATS:
            raise FleshoutError(
                f"{path.name} holds no animated character; give a glTF, VRM, FBX or .blend file, or use solve."
            )
        with reading(path, "a character"):
            if self._is_imported:
                bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
                return import_clip(bpy.context, path, with_looks=True)
            bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), use_scripts=False)
            if bpy.context.mode.startswith("EDIT"):
                bpy.ops.object.mode_set(mode="OBJECT")
        return None

    def _main_rig(self, scene: bpy.types.Scene) -> Any:
        """Return the animated rig that moves the most vertices."""
        name = self._path.name
        rigs = [obj for obj in scene.objects if obj.type == "ARMATURE" and is_candidate(obj)]
        if not rigs:
            advice = "rig and animate it, or give it a take's motion with solve --character"
            raise FleshoutError(f"{name} has no rig, so no animation for its flesh to follow; {advice}.")
        local = [rig for rig in rigs if not rig.library] or rigs
        sizes = {rig: sum(len(obj.data.vertices) for obj in members_of(scene, [rig]).meshes) for rig in local}
        rig, *others = sorted(sizes, key=lambda rig: (sizes[rig] > 0, bool(assigned_curves(rig)), sizes[rig]))[::-1]
        if rivals := [other.name for other in others if sizes[other] and assigned_curves(other)]:
            advice = "for another, select it in Blender and click Add Flesh"
            self.warnings.append(f"{rig.name} got the flesh, and {listed(rivals)} in {name} did not; {advice}.")
        drivers = [curve.driver for obj in skeleton_of_rig(rig, rig.name).movers for curve in drivers_of(obj)]
        if any(driver.type == "SCRIPTED" and not driver.is_simple_expression for driver in drivers):
            cause = "has drivers that need Python, which were not run, so its flesh may not fit its motion"
            self.warnings.append(f"{rig.name} {cause}; open the file in Blender, and click Add Flesh.")
        return rig

    def take_rate_of(self, names: Sequence[str]) -> None:
        """Give a new scene the rate at which these actions were made. glTF does not state one."""
        if self._imported is None or self._path.suffix.lower() not in GLTF_SUFFIXES:
            return
        scene: Any = bpy.context.scene
        key_times = [self._imported[name].key_frames / frame_rate(scene) for name in names]
        rate = common_rate((rate_of_keys(times, None), np.ptp(times)) for times in key_times)
        if rate != frame_rate(scene):
            _retime(rate / frame_rate(scene))
            set_frame_rate(scene, rate)

    def shown(self, names: Sequence[str]) -> str:
        """Return the one of these actions to show: the active one, or else the first that is no mere pose."""
        actions = self.actions()
        active = actions.names_of([self.rig.animation_data.action] if self.rig.animation_data else [])
        moving = [play.name for play in actions.plays(names) if np.ptp(span_of(bpy.context.scene, self.rig, play))]
        return next(name for name in (*active, *moving, *names) if name in names)

    def present(self, name: str) -> None:
        """Have a new scene play the action, from its first frame to its last. A .blend stays as its user left it."""
        scene: Any = bpy.context.scene
        if self._is_imported:
            actions = self.actions()
            first, last = span_of(scene, self.rig, actions.plays([name])[0])
            for owner, curves in actions.curves_of(name).items():
                curves.play_on(owner)
            scene.frame_start = round(first)
            scene.frame_end = round(last)
            scene.frame_current = scene.frame_start
            roles.select_only(bpy.context, self.rig)
            for action in bpy.data.actions:
                action.use_fake_user = True  # or else Blender would not save those that nothing plays
        scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)

    def anchor_paths(self) -> None:
        """Let a .blend find its textures and libraries from another folder too."""
        if not self._is_imported:
            bpy.ops.file.make_paths_absolute()


def _retime(factor: float) -> None:
    """Multiply the time of every key in the file, and put those on a frame that only rounding keeps off it."""
    for curve in (curve for action in bpy.data.actions for curves in all_curves_of(action) for curve in curves):
        keys = curve_keys(curve).astype(float)
        frames = factor * keys[:, 0]
        keys[:, 0] = np.where(np.abs(frames - frames.round()) < OFF_FRAME, frames.round(), frames)
        curve.keyframe_points.foreach_set("co", keys.astype(np.float32).ravel())
        curve.update()
    owners: list[Any] = [*bpy.data.objects, *bpy.data.shape_keys]
    tracks = [track for owner in owners if owner.animation_data for track in owner.animation_data.nla_tracks]
    for strip in (strip for track in tracks for strip in track.strips):
        first, last = strip.action.frame_range
        strip.action_frame_start = 0  # so that neither end has to pass the other
        strip.action_frame_end = last
        strip.action_frame_start = first
        strip.frame_start_ui = first
