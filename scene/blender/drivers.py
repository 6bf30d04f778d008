"""Add drivers. They use only Blender's "simple expressions", which work even where Python scripts may not run."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.rotations import matrices_from_quaternions

QUATERNION_VARIABLES = "wxyz"
NOT_AN_ARRAY = -1  # the index that `driver_add` takes for a property with one value
SMALLEST_COEFFICIENT = 1e-5  # expressions print five decimals, and Blender limits their length

# Blender leaves a property at its last value while nothing keys it, and a driver can neither ask what is keyed nor
# search the NLA. So what an action keys counts as playing if the active action has a stamp (`stamped`), or if
# there are NLA tracks and no active action replaces their motion. A path that leads nowhere must give -1.
IS_KEYED = "stamped>0 or (tracks>=0 and (action<0 or blend!=0))"
PLAYBACK_PATHS = {
    # These two only test whether an action and a track exist; the values of `use_cyclic` and `mute` do not matter.
    "action": "animation_data.action.use_cyclic",
    "tracks": "animation_data.nla_tracks[0].mute",
    "blend": "animation_data.action_blend_type",  # 0 is Replace
    "rest": "data.pose_position",  # 0 is Pose Position
}


def drive_by_properties(owner: Any, path: str, expression: str, rig: bpy.types.Object, keys: dict[str, str]) -> None:
    """Drive a property of `owner`. `keys` gives the rig's custom property for each variable of the expression."""
    drive_by_paths(owner, path, expression, {name: (rig, f'["{key}"]') for name, key in keys.items()})


def drive_by_paths(
    owner: Any,
    path: str,
    expression: str,
    sources: dict[str, tuple[Any, str]],
    fallback: float | None = None,
    index: int = NOT_AN_ARRAY,
) -> None:
    """Drive a property of `owner`. `sources` gives a datablock and a data path for each variable of the expression.

    A variable whose path leads nowhere has the value `fallback`. Without one, that stops the driver.
    """
    driver = _new_driver(owner, path, index, expression, {block for block, _ in sources.values()})
    if driver is None:
        return
    for name, (block, data_path) in sources.items():
        variable = driver.variables.new()
        variable.name = name
        target = variable.targets[0]
        target.id_type = block.id_type
        target.id = block
        target.data_path = data_path
        if fallback is not None:
            target.use_fallback_value = True
            target.fallback_value = fallback


def drive_by_rotation(
    owner: Any, path: str, expression: str, rig: bpy.types.Object, bone: str, index: int = NOT_AN_ARRAY
) -> None:
    """Drive a property of `owner` by an expression in w, x, y and z.

    Those are the bone's local quaternion, whatever its rotation mode, and with its constraints applied.
    """
    driver = _new_driver(owner, path, index, expression, {rig})
    if driver is None:
        return
    for name in QUATERNION_VARIABLES:
        variable = driver.variables.new()
        variable.name = name
        variable.type = "TRANSFORMS"
        target: Any = variable.targets[0]
        target.id = rig
        target.bone_target = bone
        target.transform_space = "LOCAL_SPACE"
        target.rotation_mode = "QUATERNION"
        target.transform_type = f"ROT_{name.upper()}"


def _new_driver(owner: Any, path: str, index: int, expression: str, targets: set[Any]) -> bpy.types.Driver | None:
    """Return a new driver without variables, or None if the property already has the same driver.

    That one is left alone, because replacing a driver makes Blender rebuild its dependency graph.
    """
    animation_data = owner.id_data.animation_data
    full_path = path if owner == owner.id_data else owner.path_from_id(path)
    old_curve = animation_data and animation_data.drivers.find(full_path, index=max(index, 0))
    if old_curve and old_curve.driver.expression == expression:
        old_targets = {variable.targets[0].id for variable in old_curve.driver.variables}
        if old_targets == targets:
            return None
    owner.driver_remove(path, index)
    curve = owner.driver_add(path, index)
    curve.keyframe_points.clear()  # the expression's value would be mapped through the keys that Blender adds
    curve.driver.expression = expression
    return curve.driver


def linear_in_rotation(form: Array) -> str:
    """Return an expression for f = Σ form ∘ (R − I), in the w, x, y and z of R's quaternion q. `form` is (3, 3).

    Each entry of R − I is quadratic in q, so f = Σ cᵢⱼ qᵢ qⱼ over i ≤ j. The coefficients follow by polarisation:
    cᵢᵢ = f(eᵢ), and cᵢⱼ = f(eᵢ + eⱼ) − f(eᵢ) − f(eⱼ).
    """

    def f(quaternions: Array) -> Array:
        return ((matrices_from_quaternions(quaternions) - np.eye(3)) * form).sum(axis=(-2, -1))

    basis = np.eye(4)
    singles = f(basis)
    pairs = f(basis[:, None] + basis)
    terms = []
    for i, j in zip(*np.triu_indices(4)):
        coefficient = singles[i] if i == j else pairs[i, j] - singles[i] - singles[j]
        if abs(coefficient) > SMALLEST_COEFFICIENT:
            terms.append(f"{coefficient:+.5f}*{QUATERNION_VARIABLES[i]}*{QUATERNION_VARIABLES[j]}")
    return "".join(terms)
