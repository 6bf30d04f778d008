"""Work out what Blender would play, for all frames at once. That is many times as fast as stepping through them.

It covers one action on each datablock, plain parenting, and the kinds of drivers and constraints that Fleshout adds.
Anything else raises `NeedsPlayback`. An array has F rows, one for each frame, or a single row if it never changes.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.export.clips import LocalTransforms, composed
from ...solver.geometry.rotations import quaternions_from_matrices
from .animation import TRANSFORM_CHANNELS, Curves, is_blended, playing_strips, sample_curve
from .driver_expressions import NeedsPlayback, evaluate_expression
from .drivers import PLAYBACK_PATHS
from .roles import with_ancestors
from .rotation_channels import matrices_of, rotation_channel

CUSTOM_PROPERTY = re.compile(r'(\["((?:[^"\\]|\\.)*)"\])(?:\[(\d+)\])?')  # its path, its name, and any index
ACTIONS_PROPERTY = 'animation_data.action["'  # starts the path of an action's custom property, which nothing animates
ADDED_ANGLES = ("to_min_x_rot", "to_min_y_rot", "to_min_z_rot")  # of a Transformation constraint
DELTAS = tuple(channel for channel in TRANSFORM_CHANNELS if channel.startswith("delta_"))
# The properties that may be animated, beside custom ones. They are either read here, or move nothing.
KNOWN_PROPERTIES = {*TRANSFORM_CHANNELS, *ADDED_ANGLES, "influence", "value", "hide_render", "hide"} - set(DELTAS)
QUATERNION_PARTS = ("ROT_W", "ROT_X", "ROT_Y", "ROT_Z")

Channel = tuple[str, int]  # a data path, and an index into that property


class _Animators(NamedTuple):
    """The F-curves that act on one datablock. A driver overrules keys."""

    keyed: dict[Channel, Any]
    driven: dict[Channel, Any]


class BulkPlayback:
    """The scene as it now is, at (F,) frames."""

    def __init__(self, frames: Array) -> None:
        self._frames = frames
        self._animators: dict[Any, _Animators] = {}
        self._sources: dict[tuple[Any, str], Array] = {}  # what drivers have read, as many read the same
        self._placed: dict[Any, Array] = {}
        self._open_drivers: set[Any] = set()

    def values(self, owner: Any, name: str) -> Array:
        """Return the (F,) values of a number: a struct's property, or a datablock's custom one as `["name"]`."""
        if name.startswith("["):
            return self._custom_values(owner, name)
        return self._components(owner, name)[:, 0]

    def world_from_object(self, obj: Any) -> Array:
        """Return the (F, 4, 4) matrices from the object's space to the world's."""
        if obj not in self._placed:
            self._placed[obj] = self._place(obj).astype(np.float32)  # as Blender holds them
        return self._placed[obj]

    def _place(self, obj: Any) -> Array:
        has_deltas = any(getattr(obj, name)[:] != obj.bl_rna.properties[name].default_array[:] for name in DELTAS)
        is_on_path = obj.parent and obj.parent.type == "CURVE"
        if has_deltas or is_on_path or obj.rigid_body or (obj.parent and obj.parent_type != "OBJECT"):
            raise NeedsPlayback(f"what carries {obj.name}")
        basis = _matrices(self._channels(obj))
        for constraint, acts in self._constraints(obj):
            if not (_copies_transforms(constraint, "CUSTOM") and _follows_free_objects(constraint) and acts.all()):
                raise NeedsPlayback(f"the constraint {constraint.name}")
            space_from_world = np.linalg.pinv(self.world_from_object(constraint.space_object))
            basis = space_from_world @ self.world_from_object(constraint.target)
        if not obj.parent:
            return basis
        return self.world_from_object(obj.parent) @ (np.array(obj.matrix_parent_inverse) @ basis)

    def rig_from_bones(self, rig: Any, names: Collection[str]) -> Iterator[tuple[str, Array]]:
        """Yield the named bones, each with the (F, 4, 4) matrices from its space to the rig's.

        rig_from_bone = rig_from_parent · parent_from_rest · translation · rotation · scale
        """
        self._animators_of(rig.data)
        if rig.data.pose_position != "POSE":
            raise NeedsPlayback(f"the rest position of {rig.name}")
        needed = {bone for name in names for bone in (rig.pose.bones[name], *rig.pose.bones[name].parent_recursive)}
        children: dict[Any, list[Any]] = {}
        for pose_bone in rig.pose.bones:
            if pose_bone in needed:
                children.setdefault(pose_bone.parent, []).append(pose_bone)
            if any(constraint.type in ("IK", "SPLINE_IK") for constraint, _ in self._constraints(pose_bone)):
                raise NeedsPlayback(f"the IK of {pose_bone.name}")  # which also moves the bones above it

        waiting = [(top, np.eye(4)) for top in children.get(None, ())]
        while waiting:  # depth first, so that few bones' matrices are held at a time
            pose_bone, rig_from_parent = waiting.pop()
            bone = pose_bone.bone
            rig_from_parents_rest = np.array(bone.parent.matrix_local) if bone.parent else np.eye(4)
            parent_from_rest = np.linalg.solve(rig_from_parents_rest, bone.matrix_local)
            rig_from_bone = rig_from_parent @ (parent_from_rest @ _matrices(self._local(pose_bone)))
            waiting += [(child, rig_from_bone) for child in children.get(pose_bone, ())]
            if bone.name in names:
                yield bone.name, rig_from_bone

    def _channels(self, owner: Any) -> LocalTransforms:
        """Return what an object's or a bone's own channels say."""
        rotations = matrices_of(self._components(owner, rotation_channel(owner)), owner.rotation_mode)
        return LocalTransforms(self._components(owner, "location"), rotations, self._components(owner, "scale"))

    def _local(self, pose_bone: Any) -> LocalTransforms:
        """Return a bone's transform from its rest pose, with its constraints."""
        bone = pose_bone.bone
        if not (bone.use_inherit_rotation and bone.inherit_scale == "FULL" and bone.use_local_location):
            raise NeedsPlayback(f"how {bone.name} follows its parent")
        local = self._channels(pose_bone)
        for constraint, acts in self._constraints(pose_bone):
            translations, rotations, scales = self._constrained(local, constraint)
            local = LocalTransforms(
                np.where(acts[:, None], translations, local.translations),
                np.where(acts[:, None, None], rotations, local.rotations),
                np.where(acts[:, None], scales, local.scales),
            )
        return local._replace(translations=np.zeros((1, 3))) if bone.use_connect else local

    def _constrained(self, local: LocalTransforms, constraint: Any) -> LocalTransforms:
        """Return a bone's transform after a constraint at full influence."""
        rig = constraint.id_data
        if _copies_transforms(constraint, "LOCAL") and constraint.target == rig and constraint.subtarget:
            target = rig.pose.bones[constraint.subtarget]
            if not target.constraints:
                return self._local(target)
        if _adds_rotation(constraint) and (local.scales > 0).all():
            angles = np.broadcast_arrays(*(self.values(constraint, name) for name in ADDED_ANGLES))
            return local._replace(rotations=local.rotations @ matrices_of(np.transpose(angles), "XYZ"))
        raise NeedsPlayback(f"the constraint {constraint.name}")

    def _constraints(self, owner: Any) -> Iterator[tuple[Any, Array]]:
        """Yield the constraints that ever act, each with the (F,) frames in which it does."""
        for constraint in owner.constraints:
            influences = self.values(constraint, "influence") if constraint.enabled else np.zeros(1)
            if not (influences.any() and constraint.is_valid):
                continue
            if not np.isin(influences, (0, 1)).all():
                raise NeedsPlayback(f"the partial influence of {constraint.name}")
            yield constraint, influences == 1

    def _components(self, owner: Any, name: str) -> Array:
        """Return the (F, N) values of a struct's property."""
        path = owner.path_from_id(name)
        present = np.atleast_1d(getattr(owner, name))
        columns = [self._played(owner.id_data, (path, index), value) for index, value in enumerate(present)]
        if isinstance(owner, bpy.types.ShapeKey):
            limits = (owner.slider_min, owner.slider_max)
        else:
            limits = (owner.bl_rna.properties[name].hard_min, owner.bl_rna.properties[name].hard_max)
        return np.transpose(np.broadcast_arrays(*columns)).clip(*limits)

    def _custom_values(self, block: Any, path: str) -> Array:
        """Return the (F,) values of a datablock's custom property, or of one of its entries."""
        parts = CUSTOM_PROPERTY.fullmatch(path)
        present = block.path_resolve(path)
        if not (parts and isinstance(present, float)):  # Blender rounds what it gives to any other
            raise NeedsPlayback(f"the property {path}")
        values = self._played(block, (parts[1], int(parts[3] or 0)), present)
        limits = block.id_properties_ui(bpy.utils.unescape_identifier(parts[2])).as_dict()
        return values.clip(limits["min"], limits["max"]) if len(values) > 1 else values

    def _played(self, block: Any, channel: Channel, present: float) -> Array:
        """Return a channel's (F,) values. One that nothing animates keeps its `present` value."""
        keyed, driven = self._animators_of(block)
        if channel in driven:
            return self._driven(driven[channel])
        if channel in keyed:
            return sample_curve(keyed[channel], self._frames)
        return np.array([present], float)

    def _animators_of(self, block: Any) -> _Animators:
        if block not in self._animators:
            self._animators[block] = _find_animators(block)
        return self._animators[block]

    def _driven(self, curve: Any) -> Array:
        """Return the (F,) values of a driver."""
        driver = curve.driver
        is_plain = driver.type == "SCRIPTED" and driver.is_simple_expression and driver.is_valid
        if not is_plain or not _passes_its_value(curve) or curve in self._open_drivers:
            raise NeedsPlayback(f"the driver of {curve.data_path}")
        self._open_drivers.add(curve)
        variables = {variable.name: self._variable(variable) for variable in driver.variables}
        self._open_drivers.remove(curve)
        return evaluate_expression(driver.expression, variables)

    def _variable(self, variable: Any) -> Array:
        """Return the (F,) values of a driver's variable."""
        target = variable.targets[0]
        if variable.type == "SINGLE_PROP" and target.id:
            return self._property_variable(target)
        is_rotation = target.transform_type in QUATERNION_PARTS and target.rotation_mode == "QUATERNION"
        if variable.type == "TRANSFORMS" and is_rotation and target.transform_space == "LOCAL_SPACE":
            return self._quaternions(target.id, target.bone_target)[:, QUATERNION_PARTS.index(target.transform_type)]
        raise NeedsPlayback(f"the variable {variable.name}")

    def _property_variable(self, target: Any) -> Array:
        block = target.id
        path = target.data_path
        try:
            present = block.path_resolve(path)
        except ValueError as error:
            if not target.use_fallback_value:
                raise NeedsPlayback(f"the missing property {path}") from error
            return np.array([target.fallback_value])
        if not (path in PLAYBACK_PATHS.values() or path.startswith(ACTIONS_PROPERTY)):
            if (block, path) not in self._sources:
                self._sources[block, path] = self._custom_values(block, path)
            return self._sources[block, path]
        if isinstance(present, str):  # a driver reads an enumeration as a number
            owner_path, _, name = path.rpartition(".")
            present = block.path_resolve(owner_path).bl_rna.properties[name].enum_items[present].value
        return np.array([present], float)

    def _quaternions(self, rig: Any, bone_name: str) -> Array:
        """Return a bone's (F, 4) local rotations, with w ≥ 0 as Blender gives them to a driver."""
        if not (rig and rig.pose and bone_name in rig.pose.bones and rig.data.pose_position == "POSE"):
            raise NeedsPlayback(f"the rotation of {bone_name}")
        pose_bone = rig.pose.bones[bone_name]
        key = (rig, pose_bone.path_from_id())
        if key not in self._sources:
            local = self._local(pose_bone)
            if (local.scales <= 0).any():
                raise NeedsPlayback(f"the scale of {bone_name}")
            quaternions = quaternions_from_matrices(local.rotations)
            self._sources[key] = quaternions * np.copysign(1, quaternions[:, :1])
        return self._sources[key]


def _find_animators(block: Any) -> _Animators:
    animation_data = block.animation_data
    if not animation_data:
        return _Animators({}, {})
    if playing_strips(block) or is_blended(animation_data) or animation_data.use_tweak_mode:
        raise NeedsPlayback(f"the NLA of {block.name}")
    keyed = [curve for curve in Curves.playing_on(block) or () if not curve.is_empty]
    animators = _Animators(_by_channel(keyed), _by_channel(animation_data.drivers))
    for path, _ in (*animators.keyed, *animators.driven):
        if not (path.endswith('"]') or path.rpartition(".")[2] in KNOWN_PROPERTIES):
            raise NeedsPlayback(f"the animation of {path}")
    return animators


def _by_channel(curves: Collection[Any]) -> dict[Channel, Any]:
    playing = [curve for curve in curves if curve.is_valid and not (curve.mute or (curve.group and curve.group.mute))]
    return {(curve.data_path, curve.array_index): curve for curve in playing}


def _passes_its_value(curve: Any) -> bool:
    """Say whether a driver's F-curve is y = x, as with the Generator modifier that Blender gives a new one."""
    if curve.keyframe_points or curve.sampled_points:
        return False
    return all(
        each.type == "GENERATOR"
        and (each.mode, each.poly_order, each.coefficients[:2]) == ("POLYNOMIAL", 1, (0, 1))
        and not (each.use_additive or each.use_restricted_range or each.use_influence)
        for each in curve.modifiers
    )


def _matrices(local: LocalTransforms) -> Array:
    """Return the (F, 4, 4) matrices of transforms whose parts may have one row."""
    rotations = np.broadcast_to(local.rotations, (max(map(len, local)), 3, 3))
    return composed(local.translations, rotations, local.scales)


def _copies_transforms(constraint: Any, target_space: str) -> bool:
    """Say whether the constraint replaces its owner's local transform with its target's in that space."""
    if constraint.type != "COPY_TRANSFORMS" or not constraint.target or constraint.mix_mode != "REPLACE":
        return False
    return bool(constraint.owner_space == "LOCAL" and constraint.target_space == target_space)


def _follows_free_objects(constraint: Any) -> bool:
    """Say whether its target and its space are whole objects that no constraint moves, so that there is no cycle."""
    if constraint.subtarget or constraint.space_subtarget or not constraint.space_object:
        return False
    lineage = [*with_ancestors(constraint.target), *with_ancestors(constraint.space_object)]
    return not any(obj.constraints for obj in lineage)


def _adds_rotation(constraint: Any) -> bool:
    """Say whether it is a Transformation constraint that only adds `ADDED_ANGLES`, whatever its target does."""
    if constraint.type != "TRANSFORM":
        return False
    settings = (constraint.map_from, constraint.map_to, constraint.to_euler_order, constraint.mix_mode_rot)
    has_range = any(
        getattr(constraint, f"from_min_{axis}") != getattr(constraint, f"from_max_{axis}") for axis in "xyz"
    )
    return settings == ("LOCATION", "ROTATION", "XYZ", "AFTER") and constraint.owner_space == "LOCAL" and not has_range
