"""The solve's own action on the rig."""

from collections.abc import Sequence

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.model import BodyModel
from ...solver.body.reshaping import leg_length
from ...solver.data.motion import Motion
from ...solver.geometry.rotations import quaternion_product
from ...solver.solution import Solution
from ..blender import roles
from ..blender.animation import WHOLE_FRAMES, Curves, beside_a_change
from ..editing.capture_actions import CAPTURE, not_by_hand
from ..handles.key_layer import lift_layer
from ..take.compaction import form_of_rigs, note_length
from .contacts import CONTACT_NAMES, FILLED_NAMES, key_states, mark_as_solved
from .flesh_keys import key_tissue
from .rig import bone_names, rest_axes, rig_parents

OWN_ACTION = "fleshout_action"
ERROR = "fleshout_error_mm"


def own_action(rig: bpy.types.Object) -> bpy.types.Action | None:
    """Return None also if the rig is a copy that still names the action of another take's rig."""
    action = rig.get(OWN_ACTION)
    rigs = (roles.own(take, roles.RIG) for take in bpy.data.objects if take.get(roles.ROLE) == roles.TAKE)
    is_shared = any(other and other != rig and other.get(OWN_ACTION) == action for other in rigs)
    return None if is_shared else action


def capture_action(rig: bpy.types.Object) -> bpy.types.Action | None:
    """Return the action that holds the rig's solve without any edits of its take."""
    action = own_action(rig)
    return action and (rig.get(CAPTURE) or action)


def key_rig(rig: bpy.types.Object, motion: Motion, shape: Array, frames: Array, patch: bool) -> list[str]:
    """Key a motion at the (F,) scene frames on a rig that shows `shape`, and return warnings.

    The rig's own action is rewritten wherever it is in use. With `patch`, its other frames stay.
    """
    action = own_action(rig) or bpy.data.actions.new(f"{roles.take_of(rig).name} Solve")
    lift_layer(action)
    old_start, old_end = action.frame_range[:]
    curves = Curves(action)
    curves.keep_to_whole_frames(bool(roles.take_of(rig).get(WHOLE_FRAMES)))
    key_motion(rig, curves, motion, shape, frames, patch)
    return _play(rig, curves, (old_start, old_end))


def key_motion(rig: bpy.types.Object, curves: Curves, motion: Motion, shape: Array, frames: Array, patch: bool) -> None:
    """Key a motion as `key_rig` does, in any action of the rig."""
    note_length(roles.take_of(rig), len(frames))
    curves.keep_compact(form_of_rigs(roles.take_of(rig)))
    _key_rotations(rig, curves, motion, frames, patch)
    _key_travel(rig, curves, motion, shape, frames, patch)
    key_tissue(curves, frames, motion.tissue, patch)
    for names, states in ((CONTACT_NAMES, motion.contacts), (FILLED_NAMES, motion.filled)):
        if states is not None:
            key_states(rig, curves, names, frames, states, patch)
    mark_as_solved(curves)
    errors = np.zeros(len(frames))
    if isinstance(motion, Solution) and motion.frame_errors is not None:
        errors = 1000 * np.nan_to_num(motion.frame_errors)
    curves.key(f'["{ERROR}"]', "Fit", frames, errors[:, None], patch=patch)
    rig[ERROR] = 0.0


def scale_travel(rig: bpy.types.Object, body: BodyModel, before: Array, shape: Array) -> None:
    """Keep the feet on the floor when the shape changes: the pelvis travels in proportion to the legs."""
    action = own_action(rig)
    if not action or np.array_equal(before, shape):
        return
    lift_layer(action)
    stride = leg_length(shape, body) / leg_length(before, body)
    shift = (stride * body.rest_joints(before)[0] - body.rest_joints(shape)[0]) @ rest_axes(rig, body)[0]
    pelvis = rig.pose.bones[bone_names(rig, body)[0]]
    for each in {action, capture_action(rig)}:
        with not_by_hand(each):
            Curves(each).rescale(pelvis.path_from_id("location"), stride, shift)


def _key_rotations(rig: bpy.types.Object, curves: Curves, motion: Motion, frames: Array, patch: bool) -> None:
    body = motion.performer.body
    for joint, (name, rig_from_bone) in enumerate(zip(bone_names(rig, body), rest_axes(rig, body))):
        bone = rig.pose.bones[name]
        path = bone.path_from_id("rotation_quaternion")
        rotations = motion.rotations[:, joint]
        if body.joint_names[joint].startswith("lowerarm_twist"):
            continue  # drivers make them follow the hand
        if joint > 0 and not rotations[:, 1:].any() and not curves.find(path):
            continue  # fingers that stay relaxed are left free to pose
        for skipped in rig_parents(body, joint)[1:]:  # the body's joints between this bone and its parent in the rig
            rotations = quaternion_product(motion.rotations[:, skipped], rotations)
        keyed = beside_a_change(rotations)
        in_bone_axes = np.c_[rotations[:, 0], rotations[:, 1:] @ rig_from_bone]
        if patch and _quaternion_at(curves, path, frames[0]) @ in_bone_axes[0] < 0:
            in_bone_axes = -in_bone_axes  # the same rotation, on the side of the keys around it
        curves.key(path, name, frames[keyed], in_bone_axes[keyed], patch=patch)
        bone.rotation_mode = "QUATERNION"


def _key_travel(
    rig: bpy.types.Object, curves: Curves, motion: Motion, shape: Array, frames: Array, patch: bool
) -> None:
    """Key the pelvis's location, scaled from the performer's legs to those of `shape`."""
    body = motion.performer.body
    pelvis = rig.pose.bones[bone_names(rig, body)[0]]
    stride = leg_length(shape, body) / leg_length(motion.performer.shape, body)
    travel = (stride * motion.translations - body.rest_joints(shape)[0]) @ rest_axes(rig, body)[0]
    curves.key(pelvis.path_from_id("location"), pelvis.name, frames, travel, patch=patch)


def _quaternion_at(curves: Curves, path: str, frame: float) -> Array:
    components = [curves.find(path, index) for index in range(4)]
    return np.array([curve.evaluate(frame) if curve else 0 for curve in components])


def _play(rig: bpy.types.Object, curves: Curves, old_range: tuple[float, float]) -> list[str]:
    """Have the rig play its own action, unless the animator chose another. Return a warning in that case."""
    action = curves.action
    playing = rig.animation_data_create()
    borrowed = rig.get(OWN_ACTION)  # on a copied rig, this is the original's action
    rig[OWN_ACTION] = action
    strips = fit_strips(rig, action, old_range)
    if not strips and playing.action in (None, borrowed):
        curves.play_on(rig)
    if strips or playing.action == action:
        return []
    return [f"The new solve is the action {action.name}, but the rig plays {playing.action.name}; switch to see it."]


def fit_strips(rig: bpy.types.Object, action: bpy.types.Action, old_range: Sequence[float]) -> list[bpy.types.NlaStrip]:
    """Return the rig's NLA strips of an action that was rewritten. Those that played all of it still do."""
    tracks = rig.animation_data.nla_tracks if rig.animation_data else ()
    strips = [strip for track in tracks for strip in track.strips if strip.action == action]
    for strip in strips:
        if np.allclose((strip.action_frame_start, strip.action_frame_end), old_range):
            _span_whole_action(strip, old_range[0])
    return strips


def _span_whole_action(strip: bpy.types.NlaStrip, old_start: float) -> None:
    start, end = strip.action.frame_range[:]
    if np.allclose((start, end), (strip.action_frame_start, strip.action_frame_end)):
        return
    strip.action_frame_end = max(end, strip.action_frame_end)  # each end is clamped by the other
    strip.action_frame_start = start
    strip.action_frame_end = end
    strip.frame_start_ui += (start - old_start) * strip.scale
