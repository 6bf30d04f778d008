"""Drivers with only such expressions as Blender evaluates itself, so they work where scripts may not run."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.rotations import matrices_from_quaternions


def drive_by_properties(owner: Any, path: str, expression: str, rig: bpy.types.Object, keys: dict[str, str]) -> None:
    """`keys` gives the rig's custom property for each variable."""
    if driver := _new_driver(owner, path, -1, expression, rig):
        for name, key in keys.items():
            variable = driver.variables.new()
            variable.name = name
            variable.targets[0].id, variable.targets[0].data_path = rig, f'["{key}"]'


def drive_by_rotation(
    owner: Any, path: str, expression: str, rig: bpy.types.Object, bone: str, index: int = -1
) -> None:
    """The variables w, x, y and z are the bone's local quaternion, whatever its rotation mode and constraints."""
    if driver := _new_driver(owner, path, index, expression, rig):
        for name in "wxyz":
            variable = driver.variables.new()
            variable.name, variable.type = name, "TRANSFORMS"
            target: Any = variable.targets[0]
            target.id, target.bone_target, target.transform_space = rig, bone, "LOCAL_SPACE"
            target.rotation_mode, target.transform_type = "QUATERNION", f"ROT_{name.upper()}"


def _new_driver(owner: Any, path: str, index: int, expression: str, rig: bpy.types.Object) -> bpy.types.Driver | None:
    """With no variables yet; None if the same one is there, since replacing it has Blender rebuild its relations."""
    playing = owner.id_data.animation_data
    old = playing and playing.drivers.find(owner.path_from_id(path), index=max(index, 0))
    if old and old.driver.expression == expression and {v.targets[0].id for v in old.driver.variables} == {rig}:
        return None
    owner.driver_remove(path, index)
    curve = owner.driver_add(path, index)
    curve.keyframe_points.clear()
    curve.driver.expression = expression
    return curve.driver


def linear_in_rotation(form: Array) -> str:
    """The sum of (3, 3) weights times the entries of R - I, as an expression in R's quaternion."""

    def value(quaternion: Array) -> float:
        return float(((matrices_from_quaternions(quaternion) - np.eye(3)) * form).sum())

    units, terms = np.eye(4), []
    for i, j in zip(*np.triu_indices(4)):
        weight = value(units[i] + units[j]) - value(units[i]) - value(units[j]) if i != j else value(units[i])
        terms += [f"{weight:+.5f}*{'wxyz'[i]}*{'wxyz'[j]}"] * (abs(weight) > 1e-5)
    return "".join(terms)
