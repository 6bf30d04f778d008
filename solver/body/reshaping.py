"""Make another human: the likeliest change of a shape that gives it a chosen height, mass and build."""

from functools import lru_cache

import numpy as np

from ..arrays import Array
from .age_groups import is_child, weights_for_size
from .model import SEXES, BodyModel, load_body

NEWTON_STEPS = 5  # mass is cubic in the shape, so one linear step does not reach it
BMI_RANGE = (15.5, 52.0)  # kg/m²; beyond it the shape directions no longer make a person
# A child's range by its height in metres, which grows into the adults'. A small body's skin folds far below 52.
CHILD_HEIGHTS = (1.0, 1.3, 1.5, 1.7)
CHILD_BMI_RANGES = ((11.5, 24.0), (11.5, 32.0), (11.5, 44.0), BMI_RANGE)
SHORTEST_ADULT = 1.3  # metres; an adult who is made shorter than this becomes a child


def reshaped(shape: Array, sex: str, height: float, mass: float, build: float, body: BodyModel | None = None) -> Array:
    """Return the shape with this height in metres and mass in kilograms that is nearest to `shape` under the prior.

    `build` is in standard deviations from the shape's own: below zero is soft and pear-like, and above it muscular.
    A child grows up or grows younger with its size, and keeps how it differs from others of its size.

    Each step conditions the Gaussian shape prior, of covariance Σ, on the three linearised measures:
    Δ = Σ Jᵀ (J Σ Jᵀ)⁻¹ r, for their Jacobian J and their residuals r.
    """
    body = body or load_body()
    changes_age = body.added_count > 0 and (height < SHORTEST_ADULT or is_child(body, sex, shape))
    mass = allowed_mass(height, mass, may_be_child=changes_age)
    if changes_age:
        mixture = body.shape_mixtures[sex]
        own_mean, _ = mixture.blended(weights_for_size(body, sex, body.height(shape), body.mass(shape)))
        mean, covariance = mixture.blended(weights_for_size(body, sex, height, mass))
        shape = shape + mean - own_mean
    else:
        covariance = body.shape_covariances[SEXES.index(sex)].astype(float)
    height_slopes = body.height_slopes(body.template)
    build_gradient = _build_gradient(body)

    result = shape.astype(float)
    for _ in range(NEWTON_STEPS):
        jacobian = np.array([height_slopes, body.mass_slopes(body.rest_vertices(result)), build_gradient])
        measure_covariance = jacobian @ covariance @ jacobian.T

        # The build is counted from what usually comes with the change of height and mass: its conditional mean.
        change = result - shape
        usual_build = measure_covariance[2, :2] @ np.linalg.solve(measure_covariance[:2, :2], jacobian[:2] @ change)
        build_precision = np.linalg.inv(measure_covariance)[2, 2]
        wanted_build = usual_build + build / np.sqrt(build_precision)

        residuals = (height - body.height(result), mass - body.mass(result), wanted_build - build_gradient @ change)
        result += covariance @ jacobian.T @ np.linalg.solve(measure_covariance, residuals)
    return result


def allowed_mass(height: float, mass: float, may_be_child: bool) -> float:
    """Return the kilograms nearest to `mass` that a body of this height in metres can have."""
    lowest, highest = BMI_RANGE
    if may_be_child:
        lowest, highest = (float(np.interp(height, CHILD_HEIGHTS, limits)) for limits in zip(*CHILD_BMI_RANGES))
    return float(np.clip(mass, lowest * height**2, highest * height**2))


@lru_cache(maxsize=1)
def _build_gradient(body: BodyModel) -> Array:
    """Return the (S,) derivatives of build: the volume of the chest and upper arms, less that of the belly and hips."""
    region_signs = body.share_of("spine_03", "clavicle", "upperarm") - body.share_of("pelvis", "spine_01")
    by_vertex = body.surface.volume_gradient(body.template) * region_signs[:, None]
    return np.tensordot(body.directions_over_bones(), by_vertex.astype(np.float32), 2)


def leg_length(shape: Array, body: BodyModel | None = None) -> float:
    """Return the metres from the soles to the hip joints."""
    body = body or load_body()
    hip_height = body.rest_joints(shape)[body.joint_index("thigh_l"), 2]
    return float(hip_height - body.rest_vertices(shape)[:, 2].min())
