"""The markers of things that stand in a lab: machines with joints, wheels, rods and frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from fleshout.solver.arrays import Array
from fleshout.solver.geometry.vectors import unit


def equipment(rng: np.random.Generator) -> Array:
    """Return the (N, 3) metres of one thing's markers, of which the first is at the origin."""
    points = (_machine, _wheels, _rod, _frame)[rng.integers(4)](rng)
    points = points + rng.normal(0, 0.003, points.shape)
    return (points - points[0]) @ Rotation.random(rng=rng).as_matrix()


def _machine(rng: np.random.Generator) -> Array:
    """A chain of links, with a few markers around the end of each."""
    link_count = rng.integers(4, 8)
    directions = unit(rng.normal(size=3) + rng.normal(0, 0.8, (link_count, 3)))
    ends = (directions * rng.uniform(0.08, 0.35, (link_count, 1))).cumsum(axis=0)
    centres = ends.repeat(rng.integers(1, 4, link_count), axis=0)
    return centres + unit(rng.normal(size=centres.shape)) * rng.uniform(0.03, 0.07)


def _wheels(rng: np.random.Generator) -> Array:
    """Two wheels on one axle."""
    angles = rng.uniform(0, 2 * np.pi, (2, rng.integers(2, 6)))
    radius = rng.uniform(0.1, 0.35)
    along_axle = np.broadcast_to([[0], [rng.uniform(0.4, 1.1)]], angles.shape)
    return np.stack([radius * np.cos(angles), radius * np.sin(angles), along_axle], axis=2).reshape(-1, 3)


def _rod(rng: np.random.Generator) -> Array:
    """A sword, a bat or a pole, some of whose markers stand off its axis."""
    count = rng.integers(4, 11)
    off_axis = rng.normal(0, 0.07, (count, 2)) * (rng.random((count, 1)) < 0.4)
    return np.c_[off_axis, np.sort(rng.uniform(0, rng.uniform(0.5, 1.5), count))]


def _frame(rng: np.random.Generator) -> Array:
    """The corners of a box, a chair or a force plate."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * rng.uniform(0.1, 0.8, 3)
    return rng.permutation(corners)[: rng.integers(4, 9)]
