"""Pose correctives and tissue modes as driven shape keys. The rig holds the tissue's coefficients and the controls."""

from typing import Any

import bpy

from ...solver.arrays import Array
from ...solver.body.model import BodyModel
from ...solver.options import RANGES
from ...solver.tissue.modes import GROUPS, load_tissue, tissue_of
from ..blender.animation import Curves
from ..blender.drivers import drive_by_properties, drive_by_rotation, linear_in_rotation
from ..blender.shape_keys import set_offsets
from .rig import bone_axes, bone_names

EXAGGERATION = "flesh_exaggeration"  # on a rig: a factor on all tissue
GAINS = {group: f"flesh_gain_{group}" for group in GROUPS}  # on a rig: a factor on each group of tissue modes
LARGEST_GAIN = 2.0
KEY_LENGTH = 0.05  # metres of tissue at a shape key's value of one, so that its range of ±10 is never reached


def coefficient_names() -> list[str]:
    """Return the rig's custom property for each tissue mode."""
    return [f"tissue_{name}" for name in load_tissue().names]


def add_controls(rig: bpy.types.Object, exaggeration: float) -> None:
    """Give the rig the sliders and tissue coefficients that it lacks. Those that it has keep their values."""
    largest_exaggeration = RANGES["exaggerate"][1]
    _add_slider(rig, EXAGGERATION, exaggeration, largest_exaggeration, "How far the flesh moves; above 2 is comic")
    for group, name in GAINS.items():
        _add_slider(rig, name, 1.0, LARGEST_GAIN, f"A factor on this flesh alone: {group}")
    for name in coefficient_names():
        rig[name] = rig.get(name, 0.0)


def _add_slider(rig: Any, name: str, value: float, largest: float, description: str) -> None:
    if rig.get(name) is None:
        rig[name] = float(value)
        slider = rig.id_properties_ui(name)
        slider.update(min=0, max=largest, soft_min=0, soft_max=largest, default=1.0, description=description)


def key_tissue(curves: Curves, frames: Array, tissue: Array, patch: bool = False) -> None:
    """Key (F, T) tissue coefficients, in metres, at (F,) frames."""
    for name, coefficients in zip(coefficient_names(), tissue.T):
        curves.key(f'["{name}"]', "Tissue", frames, coefficients[:, None], patch=patch)


def fit_flesh_keys(obj: Any, rig: bpy.types.Object, body: BodyModel, shape: Array, performer_shape: Array) -> None:
    """Give the body's mesh a driven shape key for each pose corrective and each tissue mode, sized for `shape`."""
    correctives = body.correctives
    bones = bone_names(rig, body)
    rig_from_bones = bone_axes(body, performer_shape)
    for index, (joint, form) in enumerate(zip(correctives.joints, correctives.forms)):
        number_at_joint = (correctives.joints[:index] == joint).sum()
        name = f"Pose {body.joint_names[joint]} {number_at_joint}"
        key = set_offsets(obj, name, correctives.directions[index] * correctives.scale(shape))
        form_in_bone = rig_from_bones[joint].T @ form @ rig_from_bones[joint]
        drive_by_rotation(key, "value", linear_in_rotation(form_in_bone), rig, bones[joint])

    tissue = tissue_of(body)
    scales = tissue.scales(performer_shape, shape)
    for mode, name in enumerate(tissue.names):
        key = set_offsets(obj, f"Tissue {name}", tissue.directions[mode] * scales[mode] * KEY_LENGTH)
        drive_tissue(key, mode, rig)


def drive_tissue(key: Any, mode: int, rig: bpy.types.Object) -> None:
    """Drive a shape key by the coefficient of one tissue mode, times the rig's sliders."""
    group = load_tissue().groups[mode]
    variables = {"tissue": coefficient_names()[mode], "gain": GAINS[group], "exaggeration": EXAGGERATION}
    drive_by_properties(key, "value", f"tissue * gain * exaggeration / {KEY_LENGTH}", rig, variables)
