"""Give the body a skeleton's proportions, as far as a person can have them."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..body.age_groups import is_child, prior_for_size
from ..body.model import SEXES, BodyModel, load_body
from ..body.reshaping import allowed_mass
from ..body.smpl import bundled_shape_of, load_model
from ..geometry.vectors import length
from ..options import RANGES, Options
from ..performer import Performer
from ..retarget.puppet import Puppet
from .neutral_pose import Places, middle_of, places_of, stature_of

# Metres by which each length may miss the skeleton's. Rigs agree on knees and elbows, but less on hips and shoulders.
SIGMAS = {"thigh": 0.005, "calf": 0.005, "upperarm": 0.008, "lowerarm": 0.008, "trunk": 0.012}
SIGMAS |= {"shoulders": 0.02, "hips": 0.025}
LIMB_ENDS = {"thigh": "calf", "calf": "foot", "upperarm": "lowerarm", "lowerarm": "hand"}
HUMAN_RANGE = 0.12  # the share by which a length may differ from the usual one at that height; about 3 deviations
WHOLE_PARTS = np.array([(1, 1, 0, 0, 0, 0, 0), (0, 0, 1, 1, 0, 0, 0), (0, 0, 0, 0, 1, 0, 0)])  # leg, arm, trunk
STYLIZED = 1.3  # the factor by which one of those differs from the usual, in a figure that is no person
STYLIZED_RANGE = 0.04  # in place of HUMAN_RANGE for that, as a person at every limit at once looks deformed
HEIGHT_SIGMA = 0.0005  # metres; so small that a given height is met
MASS_SIGMA = 0.05  # kilograms, likewise
NEWTON_STEPS = 4  # mass is cubic in the shape
DIFFERENCE = 0.01  # of a shape coefficient, over which the slopes of the lengths are taken


def is_stylized(neutral: Puppet) -> bool:
    """Return whether a skeleton has proportions that no person has."""
    body = load_body()
    own, usual = map(_relative_lengths, (places_of(neutral, neutral.heads), _joints(body, body.joints)))
    ratios = (WHOLE_PARTS @ own) / (WHOLE_PARTS @ usual)
    return bool(np.abs(np.log(ratios)).max() > np.log(STYLIZED))


def performer_like(neutral: Puppet, metres: float, options: Options) -> Performer:
    """Return the likeliest person with the skeleton's lengths, which are in units of so many metres.

    The body is a child's if most people of its size are.
    The build is the average one, unless the options give a mass. A given height takes the place of the unit.
    """
    body = load_model(options.model, options.dmpl)
    sex = options.sex or "neutral"
    mean = body.shape_means[SEXES.index(sex)].astype(float)
    bundled = load_body()

    def places(shapes: Array) -> Places:
        return _joints(bundled, bundled.rest_joints(bundled_shape_of(body, shapes)))

    source = places_of(neutral, neutral.heads)
    lowest, highest, _ = RANGES["height"]
    own_height = metres * stature_of(source) * body.height(mean) / stature_of(places(mean))
    height = options.height or float(np.clip(own_height, lowest, highest))
    mean, covariance = prior_for_size(body, sex, height, options.mass)

    usual = _relative_lengths(places(mean))
    spread = STYLIZED_RANGE if is_stylized(neutral) else HUMAN_RANGE
    relative = _relative_lengths(source).clip(usual * (1 - spread), usual * (1 + spread))
    stature = stature_of(places(mean)) * height / body.height(mean)
    if not options.height and lowest < own_height < highest:
        stature = metres * stature_of(source)  # the skeleton's own, over which a child's head rises further
    shape = _conditioned(body, mean, covariance, lambda shapes: _lengths(places(shapes)), relative * stature, options)
    return Performer(shape, sex, {}, body=body)


def _conditioned(
    body: BodyModel,
    mean: Array,
    covariance: Array,
    lengths_of: Callable[[Array], Array],
    lengths: Array,
    options: Options,
) -> Array:
    """Return the mean of the shape prior, conditioned on the lengths, a mass and any height.

    β = μ + Σ Jᵀ (J Σ Jᵀ + diag σ²)⁻¹ (r + J (β − μ)), for the measures' Jacobian J and residuals r at the last β.
    """
    usual_bmi = body.mass(mean) / body.height(mean) ** 2
    may_be_child = is_child(body, options.sex or "neutral", mean)
    sigmas = np.array([*SIGMAS.values(), MASS_SIGMA, HEIGHT_SIGMA if options.height else 1e3])
    shape = mean
    for _ in range(NEWTON_STEPS):
        vertices = body.rest_vertices(shape)
        height = body.height(shape)
        wanted_height = options.height or height
        mass = allowed_mass(wanted_height, options.mass or usual_bmi * wanted_height**2, may_be_child)
        own = lengths_of(shape)
        residuals = np.r_[lengths - own, mass - body.mass(shape), wanted_height - height]

        by_lengths = (lengths_of(shape + DIFFERENCE * np.eye(len(shape))) - own[:, None]) / DIFFERENCE
        jacobian = np.vstack([by_lengths, body.mass_slopes(vertices), body.height_slopes(vertices)])
        innovation = jacobian @ covariance @ jacobian.T + np.diag(sigmas**2)
        shape = mean + covariance @ jacobian.T @ np.linalg.solve(innovation, residuals + jacobian @ (shape - mean))
    return shape


def _joints(body: BodyModel, joints: Array) -> Places:
    return dict(zip(body.joint_names.tolist(), np.moveaxis(joints, -2, 0)))


def _lengths(places: Places) -> Array:
    """Return the lengths of SIGMAS along the first axis. Those of the limbs are the mean of both sides."""
    limbs = [
        sum(length(places[f"{end}_{side}"] - places[f"{start}_{side}"]) for side in "lr") / 2
        for start, end in LIMB_ENDS.items()
    ]
    trunk = length(middle_of(places, "upperarm") - middle_of(places, "thigh"))
    widths = [length(places[f"{part}_l"] - places[f"{part}_r"]) for part in ("upperarm", "thigh")]
    return np.array([*limbs, trunk, *widths])


def _relative_lengths(places: Places) -> Array:
    return _lengths(places) / stature_of(places)
