"""Drivers with only such expressions as Blender evaluates itself, so they work where scripts may not run."""

from typing import Any

import bpy
import numpy as np

from ..solver.arrays import Array, matrices_from_quaternions


def drive(owner: Any, path: str, expression: str, index: int = -1) -> bpy.types.Driver:
    """A new driver with no variables yet."""
    owner.driver_remove(path, index)
    curve = owner.driver_add(path, index)
    curve.keyframe_points.clear()
    curve.driver.expression = expression
    return curve.driver


def read_property(driver: bpy.types.Driver, name: str, obj: bpy.types.Object, key: str) -> None:
    variable = driver.variables.new()
    variable.name = name
    variable.targets[0].id, variable.targets[0].data_path = obj, f'["{key}"]'


def read_rotation(driver: bpy.types.Driver, rig: bpy.types.Object, bone: str) -> None:
    """As w, x, y and z: the bone's local quaternion, whatever its rotation mode and constraints."""
    for name in "wxyz":
        variable = driver.variables.new()
        variable.name, variable.type = name, "TRANSFORMS"
        target: Any = variable.targets[0]
        target.id, target.bone_target, target.transform_space = rig, bone, "LOCAL_SPACE"
        target.rotation_mode, target.transform_type = "QUATERNION", f"ROT_{name.upper()}"


def linear_in_rotation(form: Array) -> str:
    """The sum of (3, 3) weights times the entries of R - I, as an expression in R's quaternion."""

    def value(quaternion: Array) -> float:
        return float(((matrices_from_quaternions(quaternion) - np.eye(3)) * form).sum())

    units, terms = np.eye(4), []
    for i, j in zip(*np.triu_indices(4)):
        weight = value(units[i] + units[j]) - value(units[i]) - value(units[j]) if i != j else value(units[i])
        terms += [f"{weight:+.5f}*{'wxyz'[i]}*{'wxyz'[j]}"] * (abs(weight) > 1e-5)
    return "".join(terms)
