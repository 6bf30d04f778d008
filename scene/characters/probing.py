"""Measure how a rig with constraints responds to its control bones, by rotating each in turn on a copy of the rig.

A twin is an IK target or pole. It is keyed to move with a mapped bone, its leader, so that the rig's own IK arrives at
the same pose as its FK controls.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.geometry.rotations import rotvecs_from_matrices
from ...solver.retarget.bone_map import BoneMap
from ...solver.retarget.character import Character
from ...solver.retarget.controls import Response
from ...solver.retarget.limb_axes import LIMBS
from ...solver.retarget.names import rigify_twins
from ...solver.retarget.puppet import NO_BONE
from ..blender.bulk import pose_matrices
from ..secondary.bone_marks import LAYER
from .character_reading import temporary_copies

PROBE = Matrix.Rotation(0.3, 4, (0.6, 0.48, 0.64))  # radians about an oblique axis, so that all three channels move
COPYING_CONSTRAINTS = ("COPY_TRANSFORMS", "COPY_ROTATION")
FULL_INFLUENCE = 0.99  # above this a constraint leaves the bone's own keys no say
RIGIFY_SWITCH = "IK_FK"  # a bone's custom property, which is 1 for FK

# What decides whether a bone's head moves rigidly with the probed bone.
RIGID_TOLERANCE = 0.1  # of the distance that it would travel if it did
SMALLEST_TRAVEL = 1e-4  # of the rig's size; a head that would travel less lies on the axis, and tells nothing
RIGID_SHARE = 0.9  # of the probe's rotation, which such a bone must take instead


def controls_for(rig: Any, bone_map: BoneMap) -> BoneMap:
    """Return the map with each bone that only copies another replaced by that one, since its own keys do nothing."""
    return {joint: _control_of(rig, bone) for joint, bone in bone_map.items()}


def _control_of(rig: Any, name: str, visited: tuple[str, ...] = ()) -> str:
    for constraint in rig.pose.bones[name].constraints:
        is_copy = constraint.type in COPYING_CONSTRAINTS and constraint.enabled and constraint.target == rig
        if is_copy and constraint.influence > FULL_INFLUENCE:
            source = constraint.subtarget
            if source in rig.pose.bones and source not in visited:
                return _control_of(rig, source, (*visited, name))
    return name


def probe_rig(context: bpy.types.Context, rig: Any, character: Character, bone_map: BoneMap) -> Response:
    """Return how every bone responds to each mapped bone and each twin. Other rows follow the plain hierarchy."""
    names = character.bones.tolist()
    indices = {name: index for index, name in enumerate(names)}
    plain = Response.plain(character)
    free = _free_bones(rig, names)
    if free.all() and all(rig.data.bones[name].use_inherit_rotation for name in names):
        return plain

    twins, aims = _twins_and_aims(rig, bone_map, indices)
    rotation_shares = plain.turns
    carried_heads = plain.moves
    with _fk_copy_at_rest(context.scene, rig) as copy:
        rest = _evaluated_pose(context, copy, names)
        for name in [*bone_map.values(), *character.bones[twins != NO_BONE].tolist()]:
            row = indices[name]
            copy.pose.bones[name].matrix_basis = PROBE
            posed = _evaluated_pose(context, copy, names)
            copy.pose.bones[name].matrix_basis = Matrix()
            rotation_shares[row], carried_heads[row] = _response_to(row, rest, posed)
    # While a probe turns the body, an aiming parent turns back towards its target, and hides what it inherits.
    for twin in np.flatnonzero(aims != NO_BONE):
        above_aim = character.parents[character.parents[twin]]
        others = np.arange(len(names)) != twin
        rotation_shares[others, twin] = rotation_shares[others, above_aim] if above_aim != NO_BONE else 0
    return Response(rotation_shares, carried_heads, free, twins, aims)


def _free_bones(rig: Any, names: Sequence[str]) -> Array:
    """Return whether each of the (B,) bones is without constraints and drivers."""
    drivers = rig.animation_data.drivers if rig.animation_data else ()
    driven_paths = {curve.data_path.rpartition(".")[0] for curve in drivers}
    bones = [rig.pose.bones[name] for name in names]
    is_constrained = [any(each.name != LAYER for each in bone.constraints) for bone in bones]  # a swing steers nothing
    return ~np.array(is_constrained) & np.array([bone.path_from_id() not in driven_paths for bone in bones])


def _twins_and_aims(rig: Any, bone_map: BoneMap, indices: dict[str, int]) -> tuple[Array, Array]:
    """Return each bone's (B,) leader, and the (B,) bone at which its parent is made to point. Either may be NO_BONE."""
    twins = np.full(len(indices), NO_BONE)
    aims = np.full(len(indices), NO_BONE)
    rigify_leaders = {twin: bone_map.get(joint) for twin, joint in rigify_twins(indices).items()}
    for twin, leader in (rigify_leaders or _ik_leaders(rig, bone_map)).items():
        twins[indices[twin]] = indices.get(leader, NO_BONE)
        parent = rig.pose.bones[twin].parent
        if parent and any(constraint.type == "DAMPED_TRACK" for constraint in parent.constraints):
            limb_end = twin.replace("upper_arm", "hand").replace("thigh", "foot")  # by Rigify's names
            aims[indices[twin]] = indices.get(limb_end, NO_BONE)
    return twins, aims


def _ik_leaders(rig: Any, bone_map: BoneMap) -> dict[str, str | None]:
    """Return each twin's leader, from the IK constraints: a target goes with its limb's end, a pole with its top."""
    leaders: dict[str, str | None] = {}
    for side in "lr":
        for limb in LIMBS:
            upper, lower, end = [bone_map.get(f"{part}_{side}") for part in limb]
            for constraint in _ik_constraints(rig, (lower, end)):
                if constraint.target == rig:
                    leaders[constraint.subtarget] = end or lower
                if constraint.pole_target == rig:
                    leaders[constraint.pole_subtarget] = upper
    return {
        twin: leader for twin, leader in leaders.items() if twin in rig.pose.bones and twin not in bone_map.values()
    }


def _ik_constraints(rig: Any, names: Sequence[str | None]) -> list[Any]:
    constraints = [constraint for name in names if name for constraint in rig.pose.bones[name].constraints]
    return [constraint for constraint in constraints if constraint.type == "IK" and constraint.enabled]


@contextmanager
def _fk_copy_at_rest(scene: bpy.types.Scene, rig: Any) -> Iterator[Any]:
    """Yield a copy of the rig with its pose cleared and its IK switched off."""
    with temporary_copies(scene, [rig]) as (copy,):
        armature = rig.data.copy()  # Rest Position is the armature's setting, which the original must keep
        armature.pose_position = "POSE"
        copy.data = armature
        for bone in copy.pose.bones:
            bone.matrix_basis = Matrix()
            if RIGIFY_SWITCH in bone:
                bone[RIGIFY_SWITCH] = 1.0
            for constraint in bone.constraints:
                if constraint.type == "IK":
                    constraint.enabled = False
        yield copy
    bpy.data.armatures.remove(armature)


def _evaluated_pose(context: bpy.types.Context, rig: Any, names: Sequence[str]) -> Array:
    """Return the (B, 4, 4) matrices from the named bones' spaces to the rig's, with constraints and drivers applied."""
    rig_from_bones = pose_matrices(rig.evaluated_get(context.evaluated_depsgraph_get())).astype(float)
    return rig_from_bones[[rig.pose.bones.find(name) for name in names]]


def _response_to(probed: int, rest: Array, posed: Array) -> tuple[Array, Array]:
    """Compare (B, 4, 4) bone matrices before and after one bone was rotated.

    Return the (B,) share of that rotation which each bone took, rᵢ · r / r · r for rotation vectors r, and whether
    each of the (B,) heads moved rigidly with it.
    """
    rotations = _without_scale(posed) @ _without_scale(rest).swapaxes(1, 2)
    rotvecs = rotvecs_from_matrices(rotations)
    shares = rotvecs @ rotvecs[probed] / max(rotvecs[probed] @ rotvecs[probed], 1e-6)

    rest_heads = rest[:, :3, 3]
    pivot = rest_heads[probed]
    rigid_heads = pivot + (rest_heads - pivot) @ rotations[probed].T
    travels = np.linalg.norm(rigid_heads - rest_heads, axis=1)
    residuals = np.linalg.norm(rigid_heads - posed[:, :3, 3], axis=1)
    is_off_axis = travels > SMALLEST_TRAVEL * np.ptp(rest_heads)
    return shares, np.where(is_off_axis, residuals < RIGID_TOLERANCE * travels, shares > RIGID_SHARE)


def _without_scale(matrices: Array) -> Array:
    """Return the (B, 3, 3) axes of (B, 4, 4) matrices, at length one."""
    axes = matrices[:, :3, :3]
    return axes / np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-9)
