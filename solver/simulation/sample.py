"""The sample take of the demo and the panel."""

import numpy as np

from ..arrays import Array
from ..body.model import SEXES, BodyModel, load_body
from ..capture.layout_lookup import find_layout
from ..capture.take import Take
from .capture import record
from .keyed_poses import perform

RATE = 60.0  # frames a second
SEED = 2  # fixed, so that the sample is the same for everyone


def random_shape(body: BodyModel, sex: str, rng: np.random.Generator, spread: float = 0.7) -> Array:
    """Draw (S,) coefficients for a fit adult of that sex.

    `spread` scales the prior's standard deviation: it is 1 for the whole population, and less for people near its mean.
    """
    mean = body.shape_means[SEXES.index(sex)]
    covariance = body.shape_covariances[SEXES.index(sex)].astype(float)
    adult_count = len(mean) - body.added_count
    return mean + np.linalg.cholesky(covariance)[:, :adult_count] @ rng.normal(0, spread, adult_count)


def sample_take() -> Take:
    """Return a simulated recording of a man who performs the routine."""
    body = load_body()
    rng = np.random.default_rng(SEED)
    shape = random_shape(body, "male", rng)
    motion = perform(body, shape, RATE)
    return record(body, shape, motion, find_layout("vicon-53"), RATE, rng)
