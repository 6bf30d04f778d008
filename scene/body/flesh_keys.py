"""Correctives and tissue as driven shape keys. The rig holds the tissue's coefficients and the controls."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.model import BodyModel
from ...solver.options import RANGES
from ...solver.tissue.modes import GROUPS, load_tissue, tissue_of
from ..blender.animation import Curves
from ..blender.bulk import places
from ..blender.drivers import drive_by_properties, drive_by_rotation, linear_in_rotation
from .rig import bone_axes, bone_names

EXAGGERATION = "flesh_exaggeration"
GAINS = {group: f"flesh_gain_{group}" for group in GROUPS}
LARGEST_GAIN = 2.0
KEY_LENGTH = 0.05  # metres of tissue at a shape key's value of one, so that its range of ±10 is never reached


def coefficient_names() -> list[str]:
    return [f"tissue_{name}" for name in load_tissue().names]


def add_controls(rig: bpy.types.Object, exaggeration: float) -> None:
    """Those that the rig lacks."""
    controls = {EXAGGERATION: (exaggeration, RANGES["exaggerate"][1], "How far the flesh moves; above 2 is comic")}
    controls |= {name: (1.0, LARGEST_GAIN, f"A factor on this flesh alone: {group}") for group, name in GAINS.items()}
    for name, (value, largest, description) in controls.items():
        if rig.get(name) is None:
            rig[name] = float(value)
            rig.id_properties_ui(name).update(  # type: ignore[func-returns-value, attr-defined]
                min=0, max=largest, soft_min=0, soft_max=largest, default=1.0, description=description
            )
    for name in coefficient_names():
        rig[name] = rig.get(name, 0.0)


def key_tissue(curves: Curves, frames: Array, tissue: Array, patch: bool = False) -> None:
    for name, column in zip(coefficient_names(), tissue.T):
        curves.key(f'["{name}"]', "Tissue", frames, column[:, None], patch=patch)


def fit_flesh_keys(obj: Any, rig: bpy.types.Object, body: BodyModel, shape: Array, performer_shape: Array) -> None:
    correctives, tissue = body.correctives, tissue_of(body)
    bones, axes = bone_names(rig, body), bone_axes(body, performer_shape)
    tissue_scales = tissue.scales(performer_shape, shape)
    for index, (joint, form) in enumerate(zip(correctives.joints, correctives.forms)):
        name = f"Pose {body.joint_names[joint]} {(correctives.joints[:index] == joint).sum()}"
        key = set_offsets(obj, name, correctives.directions[index] * correctives.scale(shape))
        drive_by_rotation(key, "value", linear_in_rotation(axes[joint].T @ form @ axes[joint]), rig, bones[joint])
    for index, name in enumerate(tissue.names):
        key = set_offsets(obj, f"Tissue {name}", tissue.directions[index] * tissue_scales[index] * KEY_LENGTH)
        drive_tissue(key, index, rig)


def set_offsets(obj: Any, name: str, offsets: Array) -> Any:
    """The shape key of that name, made if need be, with (V, 3) offsets from the basis."""
    if not obj.data.shape_keys:
        obj.shape_key_add(name="Basis", from_mix=False)
    basis = places(obj.data.shape_keys.reference_key.points)
    key = obj.data.shape_keys.key_blocks.get(name) or obj.shape_key_add(name=name, from_mix=False)
    key.slider_min, key.slider_max = -10, 10
    key.points.foreach_set("co", (basis + offsets).astype(np.float32).ravel())
    return key


def drive_tissue(key: Any, mode: int, rig: bpy.types.Object) -> None:
    gain = GAINS[load_tissue().groups[mode]]
    sources = {"tissue": coefficient_names()[mode], "gain": gain, "exaggeration": EXAGGERATION}
    drive_by_properties(key, "value", f"tissue * gain * exaggeration / {KEY_LENGTH}", rig, sources)
