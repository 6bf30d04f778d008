"""Tell children from adults by their size or their shape, where no calibration weighs the groups of people."""

from functools import lru_cache

import numpy as np

from ..arrays import Array
from .model import SEXES, BodyModel


def is_child(body: BodyModel, sex: str, shape: Array) -> bool:
    """Return whether an (S,) shape is more like a child's than an adult's."""
    mixture = body.shape_mixtures[sex]
    return bool(mixture.resemblances(shape) @ mixture.is_child > 0.5)


def prior_for_size(body: BodyModel, sex: str, height: float, mass: float | None) -> tuple[Array, Array]:
    """Return the (S,) mean and (S, S) covariance of children if most people of this size are, or else of fit adults."""
    mixture = body.shape_mixtures[sex]
    weights = weights_for_size(body, sex, height, mass)
    if weights @ mixture.is_child > 0.5:
        return mixture.blended(weights)
    index = SEXES.index(sex)
    return body.shape_means[index].astype(float), body.shape_covariances[index].astype(float)


def likeliest_shape(body: BodyModel, sex: str, height: float) -> Array:
    """Return the mean of `prior_for_size`, conditioned on the height in metres, which is nearly linear in the shape."""
    mean, covariance = prior_for_size(body, sex, height, None)
    height_slopes = body.height_slopes(body.template)
    covariance_with_height = covariance @ height_slopes
    height_variance = covariance_with_height @ height_slopes
    return mean + covariance_with_height * (height - body.height(mean)) / height_variance


def usual_mass(body: BodyModel, sex: str, height: float) -> float:
    """Return the kilograms that people of this height in metres usually have. It is smooth from children to adults."""
    means, covariances = _group_sizes(body, sex)
    roots = means[:, 1] + covariances[:, 0, 1] / covariances[:, 0, 0] * (height - means[:, 0])
    return float(weights_for_size(body, sex, height, None) @ roots) ** 3


def weights_for_size(body: BodyModel, sex: str, height: float, mass: float | None) -> Array:
    """Return each group's (G,) probability, given a height in metres and any mass in kilograms."""
    size = np.array([height, np.cbrt(mass)] if mass else [height])
    means, covariances = _group_sizes(body, sex)
    deviations = size - means[:, : len(size)]
    covariances = covariances[:, : len(size), : len(size)]
    squares = np.einsum("ga,gab,gb->g", deviations, np.linalg.inv(covariances), deviations)
    weights, _ = body.shape_mixtures[sex].posterior(-(squares + np.linalg.slogdet(covariances)[1]) / 2)
    return weights


@lru_cache(maxsize=len(SEXES))
def _group_sizes(body: BodyModel, sex: str) -> tuple[Array, Array]:
    """Return the groups' (G, 2) means and (G, 2, 2) covariances of height and of the cube root of mass.

    Both are nearly linear in the shape.
    """
    mixture = body.shape_mixtures[sex]
    sizes = np.array([(body.height(mean), np.cbrt(body.mass(mean))) for mean in mixture.means])
    slopes = np.array(
        [
            (body.height_slopes(vertices), body.mass_slopes(vertices))
            for vertices in map(body.rest_vertices, mixture.means)
        ]
    )
    slopes[:, 1] /= 3 * sizes[:, 1:] ** 2
    return sizes, slopes @ mixture.covariances @ slopes.swapaxes(1, 2)
