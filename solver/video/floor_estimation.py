"""Where the floor is, from the soles that are planted."""

import numpy as np

from ..arrays import Array
from ..geometry.rotations import swing

SOLE_HEIGHT = 0.03  # metres from the floor to the keypoints of heel and toe
SAME_LEVEL = 0.2  # metres
SOLE_SLACK, TILT_SLACK = 0.04, 0.06  # metres by which a place misses the floor, and radians by which up is first off
CELL = 0.3  # metres: soles that are nearer count as one place


def floor_under(soles: Array, level: bool) -> tuple[Array, float]:
    """The (3, 3) turn and then the lift that put the lowest level of (N, 3) soles on Z = 0. No turn if `level`."""
    _, firsts, cells = np.unique((soles / CELL).round(), axis=0, return_index=True, return_inverse=True)
    counts = np.bincount(cells.ravel())
    places = np.transpose([np.bincount(cells.ravel(), axis) / counts for axis in soles.T])
    rows, weights = (
        np.c_[places[:, :2] - places[:, :2].mean(axis=0), np.ones(len(firsts))],
        np.minimum(counts / np.median(counts), 1),
    )
    plane = np.array([0, 0, np.percentile(places[:, 2], 25)])
    for reach in (SAME_LEVEL, SAME_LEVEL / 2, SAME_LEVEL / 3):
        weighted = rows.T * weights / (1 + ((places[:, 2] - rows @ plane) / reach) ** 4) / SOLE_SLACK**2
        plane = np.linalg.solve(
            weighted @ rows + np.diag([1e12 if level else TILT_SLACK**-2] * 2 + [1e-9]), weighted @ places[:, 2]
        )
    turn = swing(np.array([-plane[0], -plane[1], 1]), np.array([0, 0, 1]))
    return turn, SOLE_HEIGHT - float(turn[2] @ [*places[:, :2].mean(axis=0), plane[2]])


def levelling(up: Array) -> Array:
    """(3, 3) from a camera's axes to a world in which it looks along +Y, given up in its own."""
    z = up / np.linalg.norm(up)
    x = np.cross([0, 1e-6, 1], z)
    x /= np.linalg.norm(x)
    return np.array([x, np.cross(z, x), z])


def ground_under(place: Array, triangles: Array | None) -> float:
    """The height of the floor, or of the highest of a set's (T, 3, 3) triangles, under a (3,) place."""
    if triangles is None:
        return 0.0
    x, y = np.moveaxis(triangles[..., :2] - place[:2], 2, 0)
    areas = np.roll(x, -1, axis=1) * np.roll(y, -2, axis=1) - np.roll(y, -1, axis=1) * np.roll(x, -2, axis=1)
    over = ((areas >= 0).all(axis=1) | (areas <= 0).all(axis=1)) & (np.abs(areas.sum(axis=1)) > 1e-9)
    heights = (areas * triangles[..., 2])[over].sum(axis=1) / areas[over].sum(axis=1)
    return float(heights[heights < place[2]].max(initial=0))
