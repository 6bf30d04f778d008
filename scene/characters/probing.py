"""Learn how a rig with constraints answers to its controls, by turning each of them on a copy."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.geometry.rotations import rotvecs_from_matrices
from ...solver.retarget.bone_map import BoneMap
from ...solver.retarget.character import Character
from ...solver.retarget.controls import Response
from ...solver.retarget.names import rigify_twins
from .character_reading import copies

PROBE = Matrix.Rotation(0.3, 4, (0.6, 0.48, 0.64))
COPYING = ("COPY_TRANSFORMS", "COPY_ROTATION")


def controls_for(rig: Any, bone_map: BoneMap) -> BoneMap:
    """A bone that only copies another cannot be keyed, so that other one is."""

    def control(name: str, seen: tuple[str, ...]) -> str:
        for each in rig.pose.bones[name].constraints:
            copying = each.type in COPYING and each.enabled and each.influence > 0.99 and each.target == rig
            if copying and each.subtarget in rig.pose.bones and each.subtarget not in seen:
                return control(each.subtarget, (*seen, name))
        return name

    return {joint: control(bone, ()) for joint, bone in bone_map.items()}


def probe(context: bpy.types.Context, rig: Any, character: Character, bone_map: BoneMap) -> Response:
    response, numbers = Response.plain(character), {name: n for n, name in enumerate(character.bones.tolist())}
    bones = [rig.pose.bones[name] for name in numbers]
    driven = {curve.data_path.rpartition(".")[0] for curve in rig.animation_data.drivers} if rig.animation_data else ()
    free = np.array([not bone.constraints and bone.path_from_id() not in driven for bone in bones])
    if free.all() and all(bone.bone.use_inherit_rotation for bone in bones):
        return response
    twins, aims = np.full(len(bones), -1), np.full(len(bones), -1)
    named = {bone: bone_map.get(joint) for bone, joint in rigify_twins(numbers).items()}
    for bone, leader in (named or _ik_twins(rig, bone_map)).items():
        twins[numbers[bone]] = numbers.get(leader, -1)
        if (parent := rig.pose.bones[bone].parent) and any(c.type == "DAMPED_TRACK" for c in parent.constraints):
            aims[numbers[bone]] = numbers.get(bone.replace("upper_arm", "hand").replace("thigh", "foot"), -1)
    with copies(context.scene, [rig]) as (copy,):
        copy.data = rig.data.copy()
        armature, copy.data.pose_position = copy.data, "POSE"
        for bone in copy.pose.bones:
            bone.matrix_basis = Matrix()
            if "IK_FK" in bone:
                bone["IK_FK"] = 1.0
            for constraint in bone.constraints:
                constraint.enabled &= constraint.type != "IK"
        order = np.array([copy.pose.bones.find(name) for name in numbers])
        rest = _matrices(context, copy)[order]
        for name in [*bone_map.values(), *character.bones[twins >= 0].tolist()]:
            copy.pose.bones[name].matrix_basis = PROBE
            row = numbers[name]
            response.turns[row], response.moves[row] = _answers(rest, _matrices(context, copy)[order], row)
            copy.pose.bones[name].matrix_basis = Matrix()
    bpy.data.armatures.remove(armature)
    return Response(response.turns, response.moves, free, twins, aims)


def _ik_twins(rig: Any, bone_map: BoneMap) -> dict[str, str | None]:
    """The bone that each IK target and pole goes with, so that the rig's own IK comes to the keyed pose."""
    twins: dict[str, str | None] = {}
    for side, limb in ((s, limb) for s in "lr" for limb in ("upperarm lowerarm hand", "thigh calf foot")):
        upper, lower, end = (bone_map.get(f"{part}_{side}") for part in limb.split())
        for constraint in (c for name in (lower, end) if name for c in rig.pose.bones[name].constraints):
            if constraint.type == "IK" and constraint.enabled:
                twins |= {constraint.subtarget: end or lower} if constraint.target == rig else {}
                twins |= {constraint.pole_subtarget: upper} if constraint.pole_target == rig else {}
    return {bone: leader for bone, leader in twins.items() if bone in rig.pose.bones and bone not in bone_map.values()}


def _matrices(context: bpy.types.Context, rig: bpy.types.Object) -> Array:
    """(B, 4, 4)"""
    bones = rig.evaluated_get(context.evaluated_depsgraph_get()).pose.bones
    matrices = np.empty((len(bones), 4, 4), np.float32)
    bones.foreach_get("matrix", matrices.ravel())
    return matrices.swapaxes(1, 2).astype(float)


def _answers(rest: Array, posed: Array, turned: int) -> tuple[Array, Array]:
    """The (B,) shares of one bone's turn, and the (B,) heads that go along with it."""
    axes = [
        each[:, :3, :3] / np.linalg.norm(each[:, :3, :3], axis=1, keepdims=True).clip(1e-9) for each in (posed, rest)
    ]
    turns = axes[0] @ axes[1].swapaxes(1, 2)
    rotvecs, before, after = rotvecs_from_matrices(turns), rest[:, :3, 3], posed[:, :3, 3]
    shares = rotvecs @ rotvecs[turned] / max(rotvecs[turned] @ rotvecs[turned], 1e-6)
    expected = before[turned] + (before - before[turned]) @ turns[turned].T
    travel, miss = np.linalg.norm([expected - before, expected - after], axis=2)
    return shares, np.where(travel > 1e-4 * np.ptp(before), miss < 0.1 * travel, shares > 0.9)
