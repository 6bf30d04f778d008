"""The sample take of the demo and the panel."""

import numpy as np

from ..arrays import Array
from ..body.model import SEXES, BodyModel, load_body
from ..capture.layout_lookup import find_layout
from ..capture.take import Take
from .capture import record
from .keyed_poses import perform

RATE = 60.0
SEED = 2


def random_shape(body: BodyModel, sex: str, rng: np.random.Generator, spread: float = 0.7) -> Array:
    """`spread` is 1 for the whole population, and less for people nearer its mean."""
    mean, covariance = body.shape_means[SEXES.index(sex)], body.shape_covariances[SEXES.index(sex)]
    return mean + np.linalg.cholesky(covariance.astype(float)) @ rng.normal(0, spread, len(mean))


def sample_take() -> Take:
    body, rng = load_body(), np.random.default_rng(SEED)
    shape = random_shape(body, "male", rng)
    return record(body, shape, perform(body, shape, RATE), find_layout("vicon-53"), RATE, rng)
