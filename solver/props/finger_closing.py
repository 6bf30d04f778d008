"""Close a hand's fingers on a shape, until each phalanx lies on it."""

from collections.abc import Callable

import numpy as np
import scipy  # it loads a subpackage on first use, so a solve that needs none does not wait

from ..arrays import Array
from ..optim.hand_kinematics import LIMITS
from .hand_geometry import THUMB, HandGeometry

Distances = Callable[[Array], Array]  # the signed metres of (..., 3) points from a surface, in the hand's rest axes

STATIONS = np.array([0.2, 0.55, 0.9])  # the shares of each phalanx's length at which it is tested
PAD_GIVE = 0.0015  # metres by which a finger's pad is pressed flat
DEPTH_SIGMA = 0.001  # metres inside the shape, or inside a finger
GAP_SIGMA = 0.004  # metres off the shape
# The thumb's first bone is part of the palm, and only its tip need touch.
GAP_WEIGHTS = np.array([(0, 0.6, 6)] + [(1, 2, 2)] * 4)
# The priors on twist, spread and the three flexions, in radians from the relaxed hand.
ANGLE_SIGMAS = np.radians([(25, 35, 35, 35, 35)] + [(2, 4, 90, 90, 90)] * 4)
LAST_JOINT_SHARE = 0.6  # of the middle joint's flexion; one tendon bends both
KNUCKLE_SIGMA = np.radians(20)  # from the middle joint's flexion; a finger that bends only there is a claw
LAST_JOINT_SIGMA = np.radians(10)
# The thumb opposes the index finger: its tip is over that one's knuckle, and off the palm by a handle's thickness.
OPPOSITION_HEIGHT = 0.04  # metres
OPPOSITION_SIGMA = 0.012  # metres
THICKEST_PINCH = 0.1  # metres; on anything thicker the thumb lies flat beside the fingers

# A finger's five angles, from the relaxed hand.
FLAT_HAND = np.radians([0, 0, -20, -24, -14])
FIST = np.radians([0, 0, 70, 80, 50])
CURL_STEPS = 40

# The search is the cross-entropy method: sample poses, and narrow in on the best of them.
SAMPLES = 500
ELITES = 25
ROUNDS = 8
FIRST_LEEWAY = np.radians([[90]] + [[30]] * 4)  # of each finger from where it first touches; the thumb is free
NEARBY = np.radians(20)  # from the angles that a search is to start from


def closed_fingers(hand: HandGeometry, distances: Distances, start: Array | None = None) -> Array:
    """Return the (5, 5) finger angles that wrap a shape, with the thumb out of the fingers.

    cost = Σ (depth / σ)² + Σ w log(1 + (gap / σ)²) + prior,  over each phalanx's stations and its least gap

    The logarithm lets a finger that cannot reach the shape stay relaxed. Given (5, 5) angles to `start` from, the
    fingers stay near those, so that the two poses can be interpolated.
    """
    centres, leeway = (_first_touch(hand, distances), FIRST_LEEWAY) if start is None else (start, NEARBY)
    lower = np.maximum(LIMITS[..., 0], centres - leeway)
    upper = np.minimum(LIMITS[..., 1], centres + leeway)
    fingers = _search(hand, distances, None, lower, upper)
    tree = scipy.spatial.KDTree(hand.skin(fingers)[hand.is_finger])
    fingers[THUMB] = _search(hand, distances, tree, lower, upper)[THUMB]
    return fingers


def _first_touch(hand: HandGeometry, distances: Distances) -> Array:
    """Return the (5, 5) angles at which each finger, curling from flat towards a fist, first meets the shape."""
    curls = np.linspace(FLAT_HAND, FIST, CURL_STEPS)
    angles = np.tile(curls[:, None], (1, len(LIMITS), 1))
    angles[:, THUMB] = 0
    _, gaps = _stations(hand, angles, distances)
    touches = gaps[:, :, -1].min(axis=2) < 0
    steps = np.where(touches.any(axis=0), touches.argmax(axis=0), CURL_STEPS // 2)
    return angles[steps, np.arange(len(LIMITS))]


def _search(
    hand: HandGeometry, distances: Distances, thumb_obstacles: "scipy.spatial.KDTree | None", lower: Array, upper: Array
) -> Array:
    """Return the best (5, 5) angles within bounds. Each finger has its own cost, so all five are searched at once."""
    random = np.random.default_rng(0)
    samples = random.uniform(lower, upper, (4 * SAMPLES, *lower.shape))
    for _ in range(ROUNDS):
        ranks = np.argsort(_costs(hand, samples, distances, thumb_obstacles), axis=0)[:ELITES]
        elites = np.take_along_axis(samples, ranks[..., None], axis=0)
        # They centre on the best, since the mean of two ways round the shape would be inside it.
        drawn = random.normal(elites[0], elites.std(axis=0), (SAMPLES, *lower.shape))
        samples = np.concatenate([elites, drawn.clip(lower, upper)])
    return elites[0]


def _stations(hand: HandGeometry, angles: Array, distances: Distances) -> tuple[Array, Array]:
    """Return the phalanges' (N, 5, 3, S, 3) stations for (N, 5, 5) angles, and their skin's gaps to the shape."""
    heads, bones = hand.phalanges(angles)
    points = heads[..., None, :] + STATIONS[:, None] * bones[..., None, :]
    return points, distances(points) - hand.finger_radii[..., None] + PAD_GIVE


def _costs(
    hand: HandGeometry, angles: Array, distances: Distances, thumb_obstacles: "scipy.spatial.KDTree | None"
) -> Array:
    """Return the (N, 5) cost of each finger, for (N, 5, 5) angles."""
    points, gaps = _stations(hand, angles, distances)
    radii = hand.finger_radii[..., None] - PAD_GIVE
    depths = gaps.clip(max=0)
    if thumb_obstacles:
        skin_distances, _ = thumb_obstacles.query(points[:, THUMB, 1:], distance_upper_bound=radii.max())
        depths[:, THUMB, 1:] += (skin_distances - radii[THUMB, 1:]).clip(max=0)
    depths[:, THUMB, 0] = 0

    inside = ((depths / DEPTH_SIGMA) ** 2).sum(axis=(2, 3))
    least_gaps = gaps.min(axis=3)
    least_gaps[..., -1] = gaps[..., -1, 1:].mean(axis=2)  # a fingertip lies on the shape, and does not stand off it
    apart = (GAP_WEIGHTS * np.log1p((least_gaps / GAP_SIGMA) ** 2)).sum(axis=2)
    uncoupled = ((angles[..., 4] - LAST_JOINT_SHARE * angles[..., 3]) / LAST_JOINT_SIGMA) ** 2
    uncoupled[:, THUMB + 1 :] += ((angles[..., 2] - angles[..., 3])[:, THUMB + 1 :] / KNUCKLE_SIGMA) ** 2
    costs = inside + apart + uncoupled + ((angles / ANGLE_SIGMAS) ** 2).sum(axis=2)
    if distances(hand.palm + THICKEST_PINCH * hand.normal) > 0:
        from_index = points[:, THUMB, -1, -1] - hand.skeleton.heads[THUMB + 1, 0]
        shortfalls = (OPPOSITION_HEIGHT - from_index @ hand.normal).clip(0)
        costs[:, THUMB] += ((from_index @ hand.across) ** 2 + shortfalls**2) / OPPOSITION_SIGMA**2
    return costs
