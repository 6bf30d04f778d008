"""Another human: the likeliest change of a shape that gives it a chosen height, mass and build."""

import numpy as np

from ..arrays import Array
from .model import DENSITY, SEXES, BodyModel, load_body

STEPS = 5
BMI_RANGE = (15.5, 52.0)  # beyond it the shape directions no longer make a person


def reshaped(shape: Array, sex: str, height: float, mass: float, build: float, body: BodyModel | None = None) -> Array:
    """`build` is in standard deviations from the shape's own: below zero is soft and pear-like, above it muscular."""
    body = body or load_body()
    covariance, directions = body.shape_covariances[SEXES.index(sex)].astype(float), body.shape_directions
    tall = body.height_slopes(body.template)
    gradient = body.surface.volume_gradient(body.template)
    # Build is volume in the chest and upper arms against volume in the belly and hips.
    regions = body.share_of("spine_03", "clavicle", "upperarm") - body.share_of("pelvis", "spine_01")
    taper = np.tensordot(body.directions_over_bones(), (gradient * regions[:, None]).astype(np.float32), 2)
    changed, mass = shape.astype(float), float(np.clip(mass, *np.multiply(BMI_RANGE, height**2)))
    for _ in range(STEPS):
        gradient = body.surface.volume_gradient(body.rest_vertices(changed)).astype(np.float32)
        slopes = np.array([tall, DENSITY * np.tensordot(directions, gradient, 2), taper])
        spreads = slopes @ covariance @ slopes.T
        usual_build = spreads[2, :2] @ np.linalg.solve(spreads[:2, :2], slopes[:2] @ (changed - shape))
        wanted_build = usual_build + build / np.sqrt(np.linalg.inv(spreads)[2, 2]) - taper @ (changed - shape)
        misses = (height - body.height(changed), mass - body.mass(changed), wanted_build)
        changed += covariance @ slopes.T @ np.linalg.solve(spreads, misses)
    return changed


def leg_length(shape: Array, body: BodyModel | None = None) -> float:
    """Metres from the soles to the hip joints."""
    body = body or load_body()
    return float(body.rest_joints(shape)[body.joint_index("thigh_l"), 2] - body.rest_vertices(shape)[:, 2].min())
