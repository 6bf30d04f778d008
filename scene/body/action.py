"""The solve's own action on the rig."""

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.model import BodyModel
from ...solver.body.reshaping import leg_length
from ...solver.geometry.rotations import quaternion_product
from ...solver.solution import Solution
from ..blender import roles
from ..blender.animation import Curves
from .contacts import CONTACT_NAMES, FILLED_NAMES, key_states, mark_as_solved
from .flesh_keys import key_tissue
from .rig import bone_names, rest_axes, rig_parents

OWN_ACTION, ERROR = "fleshout_action", "fleshout_error_mm"


def own_action(rig: bpy.types.Object) -> bpy.types.Action | None:
    """None also if the rig is a copy that still names the action of another take's rig."""
    action = rig.get(OWN_ACTION)
    rigs = (roles.own(take, roles.RIG) for take in bpy.data.objects if take.get(roles.ROLE) == roles.TAKE)
    shared = any(other and other != rig and other.get(OWN_ACTION) == action for other in rigs)
    return None if shared else action


def key_rig(
    rig: bpy.types.Object, body: BodyModel, solution: Solution, shape: Array, frames: Array, patch: bool
) -> list[str]:
    """Rewrite the rig's own action wherever it is in use, or with `patch` only these frames. Returns warnings."""
    action = own_action(rig) or bpy.data.actions.new(f"{roles.take_of(rig).name} Solve")
    curves, old_range = Curves(action), action.frame_range[:]
    stride = leg_length(shape, body) / leg_length(solution.performer.shape, body)
    for joint, (name, axes) in enumerate(zip(bone_names(rig, body), rest_axes(rig, body))):
        turn, bone = solution.rotations[:, joint], rig.pose.bones[name]
        path = bone.path_from_id("rotation_quaternion")
        if body.joint_names[joint].startswith("lowerarm_twist"):
            continue  # drivers make them follow the hand
        if not turn[:, 1:].any() and not curves.find(path):
            continue  # fingers that stay relaxed are left free to pose
        for skipped in rig_parents(body, joint)[1:]:
            turn = quaternion_product(solution.rotations[:, skipped], turn)
        moves = np.r_[True, np.diff(turn, axis=0).any(axis=1), True]
        keyed, turn = moves[:-1] | moves[1:], np.c_[turn[:, 0], turn[:, 1:] @ axes]
        if patch and _values_at(curves, path, frames[0]) @ turn[0] < 0:
            turn = -turn  # the same rotation, on the side of the keys around it
        curves.key(path, name, frames[keyed], turn[keyed], patch=patch)
        bone.rotation_mode = "QUATERNION"
        if not joint:
            travel = (stride * solution.translations - body.rest_joints(shape)[0]) @ axes
            curves.key(bone.path_from_id("location"), name, frames, travel, patch=patch)
    key_tissue(curves, frames, solution.tissue, patch)
    for names, states in ((CONTACT_NAMES, solution.contacts), (FILLED_NAMES, solution.filled)):
        if states is not None:
            key_states(rig, curves, names, frames, states, patch)
    mark_as_solved(curves)
    errors = np.nan_to_num(np.array(solution.report["frame_errors_mm"], float))
    curves.key(f'["{ERROR}"]', "Fit", frames, errors[:, None], patch=patch)

    playing, borrowed = rig.animation_data_create(), rig.get(OWN_ACTION)
    rig[OWN_ACTION], rig[ERROR] = action, 0.0
    strips = [strip for track in playing.nla_tracks for strip in track.strips if strip.action == action]
    for strip in strips:
        if np.allclose((strip.action_frame_start, strip.action_frame_end), old_range):
            _span_whole_action(strip, old_range[0])
    if not strips and playing.action in (None, borrowed):
        curves.play_on(rig)
    if strips or playing.action == action:
        return []
    return [f"The new solve is the action {action.name}, but the rig plays {playing.action.name}; switch to see it."]


def scale_travel(rig: bpy.types.Object, body: BodyModel, before: Array, shape: Array) -> None:
    """Keep the feet on the floor when the shape changes: the pelvis travels in proportion to the legs."""
    action, stride = own_action(rig), leg_length(shape, body) / leg_length(before, body)
    if action and not np.array_equal(before, shape):
        shift = (stride * body.rest_joints(before)[0] - body.rest_joints(shape)[0]) @ rest_axes(rig, body)[0]
        Curves(action).rescale(rig.pose.bones[bone_names(rig, body)[0]].path_from_id("location"), stride, shift)


def _values_at(curves: Curves, path: str, frame: float) -> Array:
    return np.array([curve.evaluate(frame) if (curve := curves.find(path, index)) else 0 for index in range(4)])


def _span_whole_action(strip: bpy.types.NlaStrip, old_start: float) -> None:
    start, end = strip.action.frame_range[:]
    if not np.allclose((start, end), (strip.action_frame_start, strip.action_frame_end)):
        strip.action_frame_end = max(end, strip.action_frame_end)  # each end is clamped by the other
        strip.action_frame_start, strip.action_frame_end = start, end
        strip.frame_start_ui += (start - old_start) * strip.scale
