"""Keep a part of the body out of the floor and the set, and hold it where it bears on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...contact.debouncing import LOAD_DEPTH
from ...contact.ground import UP
from ...geometry.rotations import rotated
from ...geometry.vectors import cross, dot, unit
from .joint_space import Posed
from .residuals import Residuals, barrier, between_active_knots, drift_of, equality_weights
from .skin_patch import SkinPatch

SOLID_FORCE = 600.0  # with which the ground pushes skin out; more than anything pulls
SOFTNESS = 0.002  # metres over which that force sets in
SETTLING = 2.5 * SOFTNESS  # by which the barrier is lowered, as a usual load rests so far above it
NOTICED = 8 * SOFTNESS  # metres above its least height, beyond which the barrier has no force to speak of
HEIGHT_TOLERANCE = 0.001  # metres
SLIP_TOLERANCE = 1e-4  # metres from one knot to the next
GRIP = 6.0  # the force against sliding, over that which holds the part down; it adds up over a contact's knots
FAR = 1.0  # metres; the height of a point that has nothing under it
BATCH = 2048  # samples in which a patch is posed at once
BENDING = 1.4  # how much further than at rest a patch may reach from its main joint


@dataclass(frozen=True, eq=False)
class Supports:
    """The face of the set that a patch is near in each of F samples."""

    planes: Array  # (F, 4) the unit normal, and the level along it
    over: Array  # (F, P) whether each point is over that face
    with_floor: bool  # whether the floor counts too; it does not for a wall, which has a term of its own


class Lowest(NamedTuple):
    """A patch in n samples."""

    points: Array  # (n, 3, P)
    heights: Array  # (n, P) over the ground
    normals: Array  # (n, 3) of the ground under the lowest point

    @staticmethod
    def of(points: Array, supports: Supports | None, samples: Array) -> "Lowest":
        normals = np.tile(UP.astype(float), (len(points), 1))
        if supports is None:
            return Lowest(points, points[:, 2], normals)
        planes = supports.planes[samples]
        over_set = (planes[:, None, :3] @ points)[:, 0] - planes[:, 3:]
        over_floor = points[:, 2] if supports.with_floor else FAR
        is_on_set = supports.over[samples] & (over_set < over_floor)
        heights = np.where(is_on_set, over_set, over_floor)
        lowest_on_set = is_on_set[np.arange(len(points)), heights.argmin(axis=1)]
        normals[lowest_on_set] = planes[lowest_on_set, :3]
        return Lowest(points, heights, normals)

    def slips(self, rows: Array) -> tuple[Array, Array]:
        """Return the (n, 3) metres that the loaded skin slid into each of the rows, and its (n, P) loads.

        The load is shared by a soft minimum of the heights, so a part that only rolls has no slip.
        """
        loads = _loads((self.heights[rows - 1] + self.heights[rows]) / 2)
        moves = _centres(self.points[rows] - self.points[rows - 1], loads)
        return moves - self.normals[rows] * dot(moves, self.normals[rows])[:, None], loads


@dataclass(frozen=True, eq=False)
class Bearing:
    """What is asked of one patch in all F samples of a take.

    cost = force · |lowest height − height| + GRIP · force · ‖slip − wanted slip‖
        + barrier(least height − lowest height) + place force · ‖centre − place‖ along the ground
    """

    patch: SkinPatch
    supports: Supports | None
    least_heights: Array  # (F,) metres over the ground
    heights: Array  # (F,) at which its lowest point is held
    forces: Array  # (F,) that hold it there; zero where it is free
    sticking: Array  # (F,) how many of the samples up to each one stick to the ground
    slid: Array  # (F, 3) metres that it should have slid up to each sample
    places: Array  # (F, 3) over which its centre should be
    place_forces: Array  # (F,) that draw it there along the ground; zero where it may come down anywhere
    levers: Array | None = None  # (F, 3, P) from the patch's main joint, in place of its points, if they move on that

    @staticmethod
    def sliding(patch: SkinPatch, least_heights: Array, heights: Array, forces: Array) -> "Bearing":
        """Return the term that holds only the patch's height over the floor, and lets it slide."""
        never = np.zeros(len(heights))
        nowhere = np.zeros((len(heights), 3))
        return Bearing(patch, None, least_heights, heights, forces, never, nowhere, nowhere, never)

    def residuals(self, posed: Posed) -> Iterator[Residuals]:
        rows, lowest = self._near(posed)
        samples = posed.samples[rows]
        heights = lowest.heights.min(axis=1)
        forces = self.forces[samples]
        depths = self.least_heights[samples] - SETTLING - heights
        used = np.flatnonzero((forces > 0) | (depths > -NOTICED))
        if not len(used):
            return
        rises = self._jacobian(
            posed, rows[used], lowest, used, _loads(lowest.heights[used]), lowest.normals[used, None]
        )

        # Both penalties act along one row of the Jacobian, so their weighted mean does the work of both.
        errors = (heights - self.heights[samples])[used, None]
        holding = equality_weights(errors, forces[used], HEIGHT_TOLERANCE)
        pushes, pushing = barrier(depths[used] - SETTLING * (forces[used] > 0), SOLID_FORCE, SOFTNESS)
        weights = holding + pushing
        values = (holding[:, None] * errors - pushing[:, None] * pushes) / weights[:, None]
        yield Residuals(rows[used], values, rises, weights)

        stuck = self._stuck(rows, samples)
        if len(stuck):
            errors, loads, tangents = self._slip_errors(lowest, stuck, samples)
            now = self._jacobian(posed, rows[stuck], lowest, stuck, loads, tangents)
            before = self._jacobian(posed, rows[stuck - 1], lowest, stuck - 1, loads, tangents)
            weights = equality_weights(errors, GRIP * np.minimum(forces[stuck], forces[stuck - 1]), SLIP_TOLERANCE)
            yield Residuals(rows[stuck], rotated(tangents, errors), now, weights, -before)

        placed = np.flatnonzero((self.place_forces[samples] > 0) & (forces > 0))
        if len(placed):
            tangents = _tangents(lowest.normals[placed])
            errors = rotated(tangents, lowest.points[placed].mean(axis=2) - self.places[samples[placed]])
            even = np.full(lowest.heights[placed].shape, 1 / len(self.patch.points))
            shifts = self._jacobian(posed, rows[placed], lowest, placed, even, tangents)
            weights = equality_weights(errors, self.place_forces[samples[placed]], HEIGHT_TOLERANCE)
            yield Residuals(rows[placed], errors, shifts, weights)

    def lowest(self, rotations: Array, heads: Array, rows: Array, samples: Array) -> Lowest:
        """Return the patch in (n,) rows of the joints' rotations and heads, which are (n,) samples of the take."""
        if self.levers is None:
            return Lowest.of(self.patch.posed(rotations, heads, rows), self.supports, samples)
        joint = self.patch.main_joint
        points = heads[rows, joint, :, None] + rotations[rows, joint] @ self.levers[samples]
        return Lowest.of(points, self.supports, samples)

    def gaps(self, rotations: Array, heads: Array) -> Array:
        """Return the (F,) metres by which it is higher than where it is held, in all samples."""
        gaps = np.zeros(len(heads))
        for first in range(0, len(heads), BATCH):
            batch = slice(first, first + BATCH)
            rows = np.flatnonzero(self.forces[batch])
            samples = first + rows
            heights = self.lowest(rotations[batch], heads[batch], rows, samples).heights.min(axis=1)
            gaps[samples] = np.where(heights < FAR, heights - self.heights[samples], 0)
        return gaps

    def drifts(self, posed: Posed, knots: Array) -> Iterator[Residuals]:
        rows, lowest = self._near(posed)
        samples = posed.samples[rows]
        heights = lowest.heights.min(axis=1)
        forces = self.forces[samples]
        count = len(posed.samples)
        is_held = between_active_knots(self.forces[posed.samples] > 0, knots)

        offsets = np.zeros((count, 2))  # from where it is held, and under its least height
        offsets[rows, 0] = heights - self.heights[samples]
        offsets[rows, 1] = (heights - self.least_heights[samples]).clip(max=0)
        drifts = drift_of(offsets, knots)
        sinking = np.where(is_held, drifts[:, 0], drifts[:, 1].clip(max=0))[rows]
        used = np.flatnonzero(sinking)
        if not len(used):
            return
        loads = _loads(lowest.heights[used])
        normals = lowest.normals[used]
        rises = self._jacobian(posed, rows[used], lowest, used, loads, normals[:, None])
        yield Residuals(
            rows[used], sinking[used, None], rises, np.where(is_held[rows[used]], forces[used], SOLID_FORCE / 4)
        )

        slips = np.zeros((count, 3))
        following = np.flatnonzero((np.diff(rows) == 1) & is_held[rows[1:]] & is_held[rows[:-1]]) + 1
        slips[rows[following]] = self._slip_errors(lowest, following, samples)[0]
        sticks = np.diff(self.sticking[posed.samples[knots]]) > 0
        is_stuck = sticks[(np.searchsorted(knots, rows[used]) - 1).clip(0)] & is_held[rows[used]]
        stuck = used[is_stuck]
        tangents = _tangents(normals[is_stuck])
        sliding = tangents @ drift_of(slips.cumsum(axis=0), knots)[rows[stuck], :, None]
        slides = self._jacobian(posed, rows[stuck], lowest, stuck, loads[is_stuck], tangents)
        yield Residuals(rows[stuck], sliding[..., 0], slides, forces[stuck])

    def _near(self, posed: Posed) -> tuple[Array, Lowest]:
        """Return the (n,) rows in which the patch is held or could reach the ground, and its points in them."""
        samples = posed.samples
        clearances = posed.heads[:, self.patch.main_joint, 2] - BENDING * self.patch.radius
        is_near = (self.forces[samples] > 0) | (clearances < self.least_heights[samples])
        if self.supports is not None:
            is_near |= self.supports.over[samples].any(axis=1)
        rows = np.flatnonzero(is_near)
        return rows, self.lowest(posed.rotations, posed.heads, rows, samples[rows])

    def _stuck(self, rows: Array, samples: Array) -> Array:
        """Return the places among the rows up to which the patch sticks, from the row before."""
        is_held = self.forces[samples] > 0
        sticks = (np.diff(rows) == 1) & (np.diff(self.sticking[samples]) > 0) & is_held[1:] & is_held[:-1]
        return np.flatnonzero(sticks) + 1

    def _slip_errors(self, lowest: Lowest, places: Array, samples: Array) -> tuple[Array, Array, Array]:
        """Return the (n, 3) slips that are not wanted, the (n, P) loads, and the ground's (n, 2, 3) tangents."""
        slips, loads = lowest.slips(places)
        wanted = self.slid[samples[places]] - self.slid[samples[places - 1]]
        return slips - wanted, loads, _tangents(lowest.normals[places])

    def _jacobian(
        self, posed: Posed, rows: Array, lowest: Lowest, places: Array, loads: Array, directions: Array
    ) -> Array:
        """Return the (n, k, D) slopes of the centre of (n, P) loads along (n, k, 3) directions."""
        shares = loads @ self.patch.weights @ posed.moved_by[:-1]
        return posed.point_jacobian(rows, shares, _centres(lowest.points[places], loads), directions)


def _loads(heights: Array) -> Array:
    """Return the (n, P) shares of the load, which sum to one."""
    exponents = (heights.min(axis=1, keepdims=True) - heights).astype(np.float32) / np.float32(LOAD_DEPTH)
    loads = np.exp(exponents.clip(-30)).astype(float)
    return loads / loads.sum(axis=1, keepdims=True)


def _centres(points: Array, loads: Array) -> Array:
    """Return the (n, 3) means of (n, 3, P) points under (n, P) loads."""
    return (points @ loads[..., None])[..., 0]


def _tangents(normals: Array) -> Array:
    """Return (n, 2, 3) unit vectors across (n, 3) normals."""
    least_along = np.eye(3)[np.abs(normals).argmin(axis=1)]
    first = unit(cross(normals, least_along))
    return np.stack([first, cross(normals, first)], axis=1)
