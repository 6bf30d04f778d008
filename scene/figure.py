"""Which human a take shows: its performer, or another body that the sliders describe."""

import json

import bpy
import numpy as np

from ..solver.arrays import Array
from ..solver.body.model import load_body
from ..solver.body.reshaping import reshaped
from ..solver.performer import Performer
from ..solver.tissue.model import load_tissue
from . import roles
from .action import scale_travel
from .flesh import add_controls, fit_flesh_keys
from .mesh import fit_mesh
from .rig import fit_rig

PERFORMER, SHOWN_SHAPE = "fleshout_performer", "fleshout_shown_shape"


def solved_performer(root: bpy.types.Object) -> Performer:
    return Performer.from_json(json.loads(root[PERFORMER]))


def shown_shape(root: bpy.types.Object) -> Array:
    return np.array(root[SHOWN_SHAPE])


def tissue_scales(root: bpy.types.Object) -> Array:
    """(T,) the performer's tissue moves further on a softer body."""
    return load_tissue().scales(solved_performer(root).shape, shown_shape(root))


def fit_figure(
    context: bpy.types.Context, root: bpy.types.Object, size: tuple[float, float, float] | None, exaggeration: float = 1
) -> list[str]:
    """Fit rig and mesh to the performer, or to another height, mass and build. Returns warnings.

    `exaggeration` is for a new rig only.
    """
    body, performer = load_body(), solved_performer(root)
    shape = reshaped(performer.shape, performer.sex, *size) if size else performer.shape
    before = shown_shape(root) if root.get(SHOWN_SHAPE) else shape
    root[SHOWN_SHAPE] = shape.tolist()
    rig = fit_rig(context, root, body, shape, performer.shape)
    add_controls(rig, exaggeration)
    warnings = fit_mesh(rig, body, shape)
    fit_flesh_keys(roles.own(rig, roles.BODY), rig, body, shape, performer.shape)
    scale_travel(rig, body, before, shape)
    return warnings
