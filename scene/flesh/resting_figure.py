"""Read a figure at rest once, and then each motion that it plays. The scene is left as it was."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.flesh.exchange import Performance
from ...solver.retarget.bone_map import BoneMap
from ...solver.retarget.controls import Response
from ...solver.retarget.floor_guess import guessed_floor
from ...solver.retarget.puppet import Binding, bind
from ...solver.retarget.seams import stride_of
from ...solver.retarget.stance import standing_place
from ..blender import roles
from ..blender.animation import animated_paths
from ..blender.datablocks import restore_later
from ..blender.motion_sampling import Sampled, custom_properties, sample_motion
from ..blender.playback import enabled, go_to
from ..body.flesh_keys import coefficient_names
from ..characters.character_reading import read_character
from ..characters.members import members_of
from ..characters.probing import probe_rig
from ..characters.take_placement import origin_of_take
from . import figures
from .artists_curves import artists_curves
from .cyclic_actions import is_marked_cyclic
from .plays import Play, is_of_a_take, sample_frames_of
from .stopped_tissue import tissue_freed


@contextmanager
def at_start_of(scene: bpy.types.Scene, rig: Any, motion: Play) -> Iterator[None]:
    """For the block, have Blender evaluate the rig in the play's first frame, and out of Rest Position."""
    with enabled(scene, [rig]), _posed(rig), motion.playing():
        go_to(scene, sample_frames_of(scene, rig, motion)[0])
        yield


@contextmanager
def _posed(rig: Any) -> Iterator[None]:
    with ExitStack() as stack:
        restore_later(stack, rig.data, "pose_position")
        rig.data.pose_position = "POSE"
        yield


def check_not_in_edit_mode(objects: Sequence[Any]) -> None:
    if editing := [obj for obj in objects if obj.mode == "EDIT"]:
        raise FleshoutError(f"{editing[0].name} is in Edit Mode; leave that, and try again.")


class RestingFigure:
    """A figure with its bones at rest. It stands where its rig's object is as it is read, in `at_start_of`."""

    def __init__(self, context: bpy.types.Context, rig: Any) -> None:
        self._context = context
        self.rig = rig
        self.members = members_of(context.scene, [rig])
        check_not_in_edit_mode([rig, *self.members.meshes])
        self.character, self.parts = read_character(context, self.members)
        self.world_from_rig = np.array(rig.matrix_world)
        self.warnings: list[str] = []

    @cached_property
    def bone_map(self) -> BoneMap:
        return figures.figure_bone_map(self.rig, self.character)

    @cached_property
    def is_swapped(self) -> bool:
        return figures.has_sides_swapped(self.rig, self.character, self.bone_map)

    @cached_property
    def response(self) -> Response:
        return probe_rig(self._context, self.rig, self.character, self.bone_map)

    @cached_property
    def binding(self) -> Binding:
        return bind(self.character, self.response, self.bone_map)

    def performances(self, plays: Sequence[Play], still: bool = False) -> list[tuple[Array, Performance, Any]]:
        """Return each play's (F,) frames, what the bones do in them, and the take whose floor it has, or None.

        With `still`, only the first moment is read.
        """
        scene = self._context.scene
        rig = self.rig
        found = []
        with enabled(scene, [rig], [obj for obj in scene.objects if obj != rig]), _posed(rig):
            for motion in plays:
                frames = sample_frames_of(scene, rig, motion)
                frames = frames[[0, 0]] if still else frames
                with motion.playing(), tissue_freed(motion.action):
                    take = figures.take_played_by(self._context, rig)
                    sampled = sample_rig(scene, rig, self.character.bones.tolist(), frames, self.world_from_rig)
                found.append((frames, take, sampled))
        return [
            (frames, self._performance(motion, frames, take, *sampled), take)
            for motion, (frames, take, sampled) in zip(plays, found)
        ]

    def _performance(
        self, motion: Play, frames: Array, take: Any, skinning: Array, world_from_rig: Array, tissue: Array | None
    ) -> Performance:
        rig = self.rig
        if not np.isfinite(skinning).all():
            name = " in ".join(filter(None, (rig.name, motion.name)))
            raise FleshoutError(f"The bones of {name} have values that are no numbers; mend their keys.")
        up = _up(take)
        if tissue is not None and figures.is_body(rig):
            tissue *= figures.neutral_tissue_scales(take)
        performance = Performance(skinning, up, tissue=tissue, name=motion.name)
        floor = self._floor(motion, take, performance, world_from_rig)
        return replace(performance, floor=floor, stride=self._stride(motion, frames, performance))

    def _floor(self, motion: Play, take: Any, performance: Performance, world_from_rig: Array) -> float | None:
        """Return the floor's height, or None for where the soles are at rest. `world_from_rig` is (F, 4, 4)."""
        up = performance.up
        if figures.is_body(self.rig):
            return float(up @ self.world_from_rig[:3, 3])
        binding = self.binding
        soles = standing_place(binding, up, origin_of_take(take) if take else None)
        in_rig = np.linalg.pinv(self.world_from_rig) @ np.append(soles, 1)
        lowest = float((world_from_rig[:, :3] @ in_rig @ up).min())  # to which the object carries the soles
        if not is_of_a_take(self.rig, motion.action) and not take:
            guess = guessed_floor(self.character, binding, performance.skinning, up, lowest)
            if guess is not None:
                return guess
        is_at_rest = (soles == binding.origin).all() and (world_from_rig == self.world_from_rig).all()
        return None if is_at_rest else lowest

    def _stride(self, motion: Play, frames: Array, performance: Performance) -> Array | None:
        """Return the (4, 4) motion of one cycle, or None if the play does not loop."""
        action = motion.action
        is_marked = bool(action) and is_marked_cyclic(action, artists_curves(self.rig, action), frames)
        stride = stride_of(self.character, performance.skinning, performance.up, is_marked)
        if is_marked and stride is None:
            cause = "is marked as cyclic and ends far from its first pose, so its flesh and its swing do not loop"
            self.warnings.append(f"{motion.name or action.name} {cause}; key that pose on its last frame too.")
        return stride


def sample_rig(
    scene: bpy.types.Scene, rig: Any, bones: Sequence[str], frames: Array, at_rest: Array | None = None
) -> tuple[Array, Array, Array | None]:
    """Return the (F, B, 3, 4) skinning, the object's (F, 4, 4) matrices, and any keyed (F, T) tissue.

    A bone's skinning matrix is world_from_rig · rig_from_posed_bone · (at_rest · rig_from_bone at rest)⁻¹.
    `at_rest` is the object's (4, 4) matrix with the figure at rest, which by default is the one that it has now.
    """
    at_rest = np.array(rig.matrix_world) if at_rest is None else at_rest
    rest_from_world = np.linalg.pinv(at_rest @ np.array([rig.data.bones[name].matrix_local for name in bones]))
    names = coefficient_names() if plays_tissue(rig) else []

    samples = sample_motion(scene, Sampled([rig], bones, custom_properties(rig, names)), frames)
    world_from_rig = samples.world_from_objects[:, 0]
    skinning = np.empty((len(frames), len(bones), 3, 4), np.float32)
    for bone in range(len(bones)):
        skinning[:, bone] = world_from_rig[:, :3] @ samples.rig_from_bones[:, bone] @ rest_from_world[bone]
    return skinning, world_from_rig, samples.values if names else None


def plays_tissue(rig: Any) -> bool:
    return not animated_paths(rig).isdisjoint(f'["{name}"]' for name in coefficient_names())


def _up(take: Any) -> Array:
    """Return the (3,) vertical of the take's heading, or the world's if there is no take."""
    performer = roles.own(take, roles.RIG) if take else None
    heading = np.array(performer.matrix_world.to_quaternion().to_matrix()) if performer else np.eye(3)
    if performer and performer.matrix_world.is_negative:  # the rotation of a reflection has all its axes reversed
        heading = -heading
    return heading[:, 2]
