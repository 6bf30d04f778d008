"""Signs that a body's shape is no person's: its likelihood, its size and its proportions."""

import numpy as np

from ..performer import Performer
from .judged_body import JudgedBody
from .verdict import Scale, Sign

# The Mahalanobis distance from the nearest group of people. Markers show a few dozen of the shape's directions, so a
# right body is about √20 away.
UNLIKELINESS = Scale(usual=5.3, limit=7.0)
TALL = Scale(usual=2.05, limit=2.25)  # metres
HEAVY = Scale(usual=40, limit=52)  # kg/m²
# The body mass index at which people are underweight, in kg/m², and that at which they are gravely so.
THIN_CHILD = Scale(usual=14, limit=12)
THIN_ADULT = Scale(usual=18, limit=15.5)
CHILD_HEIGHT = 1.5  # metres, up to which a body is taken for a child's
ADULT_HEIGHT = 1.7  # metres, from which it is taken for an adult's

# |log| of a length over the usual one for that height. A toddler's legs are a fifth shorter than an adult's would be.
LENGTH = Scale(usual=0.2, limit=0.35)
WIDTH = Scale(usual=0.25, limit=0.45)  # markers show the shoulders' and the hips' centres less well
SEGMENTS = {
    "thighs are": ("thigh_l", "calf_l", LENGTH),
    "shins are": ("calf_l", "foot_l", LENGTH),
    "upper arms are": ("upperarm_l", "lowerarm_l", LENGTH),
    "forearms are": ("lowerarm_l", "hand_l", LENGTH),
    "trunk is": ("pelvis", "neck_01", LENGTH),
    "shoulders are": ("upperarm_l", "upperarm_r", WIDTH),
    "hips are": ("thigh_l", "thigh_r", WIDTH),
}


def shape_signs(judged: JudgedBody, advice: str) -> list[Sign]:
    """`advice` says what may have bent the shape."""
    performer = judged.performer
    height = judged.height
    mass = performer.mass
    bmi = mass / height**2
    size = f"{mass:.0f} kg at {height:.2f} m"
    index = f"with a body mass index of {bmi:.0f}"
    adulthood = np.interp(height, (CHILD_HEIGHT, ADULT_HEIGHT), (0, 1))
    thin = Scale(*((1 - adulthood) * np.array(THIN_CHILD[:2]) + adulthood * np.array(THIN_ADULT[:2])))
    unlikeliness = _unlikeliness(performer)
    return [
        UNLIKELINESS.sign(unlikeliness, "shape", f"the body's shape, {size}, is unlike a person's", advice),
        TALL.sign(height, "tall", f"the body is {height:.2f} m tall", advice),
        HEAVY.sign(bmi, "heavy", f"the body is very heavy, {index}", advice),
        thin.sign(bmi, "thin", f"the body is very thin, {index}", advice),
        _worst_proportion(judged, advice),
    ]


def _unlikeliness(performer: Performer) -> float:
    """Trying every sex takes longer, and only matters for a shape that is unusual for its own."""
    own = np.sqrt(performer.body.shape_mixtures[performer.sex].squared_distance(performer.shape))
    return float(own if own < UNLIKELINESS.usual else np.sqrt(performer.squared_distance))


def _worst_proportion(judged: JudgedBody, advice: str) -> Sign:
    body = judged.performer.body
    usual_shape = body.shape_means[0]
    usual_joints = body.rest_joints(usual_shape) / body.height(usual_shape)
    own_joints = body.rest_joints(judged.performer.shape) / judged.height
    signs = []
    for words, (start, end, scale) in SEGMENTS.items():
        ends = [body.joint_index(start), body.joint_index(end)]
        own, usual = (np.linalg.norm(np.diff(joints[ends], axis=0)) for joints in (own_joints, usual_joints))
        less, more = ("narrower", "wider") if scale is WIDTH else ("shorter", "longer")
        cause = f"the {words} {abs(own / usual - 1):.0%} {more if own > usual else less} than is usual at that height"
        signs.append(scale.sign(abs(np.log(own / usual)), "proportions", cause, advice))
    return max(signs)
