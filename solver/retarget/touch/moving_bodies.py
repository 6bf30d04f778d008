"""A performer and the character that plays them, side by side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...body.hands import FINGERS
from ...geometry.filters import resampled
from ...geometry.rotations import rotated
from ..limb_axes import palm_normal
from ..puppet import HEIGHT, Pose
from ..spacetime.correction import knots_of
from ..spacetime.joint_space import WORLD, with_world
from ..spacetime.link_term import Link
from .body_regions import BodyRegions

NO_FLOOR_DEPTH = 0.12  # metres; a joint that is further under the floor shows that there is none there
FLOOR_RETREAT = 4.0  # metres for each further one, which is more than any character goes


def rows_of(values: Array, rows: Array) -> Array:
    """Return values[rows] of an array in Fortran order, and keep that order."""
    return values.T.take(rows, axis=-1).T


class MovingBody:
    """A body in F samples. Its rotations and heads include WORLD."""

    def __init__(self, skin: BodyRegions, pose: Pose) -> None:
        self.skin = skin
        self.puppet = skin.puppet
        self.rotations, self.heads = with_world(pose.turns, pose.heads())
        self.pose = replace(pose, turns=self.rotations[:, :-1])  # so that a long take's rotations are held once

    def refresh(self) -> None:
        """Bring the heads up to date, after a change to the pose."""
        self.heads[:, :-1] = self.pose.heads()

    def at(self, samples: Array) -> tuple[Array, Array]:
        """Return the (n, N + 1, 3, 3) rotations and (n, N + 1, 3) heads in (n,) samples."""
        return rows_of(self.rotations, samples), rows_of(self.heads, samples)

    def hand_centres(self, side: str) -> Array:
        """Return the (F, 3) centre of a hand's skin."""
        if side not in self.skin.hands:
            return self.heads[:, self.puppet[f"hand_{side}"]]
        return self.skin.hands[side].centres(self.rotations, self.heads)

    def grip_centres(self, side: str) -> Array:
        """Return the (F, 3) middle of what a hand closes round: between its knuckles and its fingers' last joints."""
        fingers = [finger for finger in FINGERS[1:] if all(f"{finger}_0{n}_{side}" in self.puppet for n in (1, 3))]
        if not fingers:
            return self.hand_centres(side)
        return self.heads[:, [self.puppet[f"{finger}_0{n}_{side}"] for finger in fingers for n in (1, 3)]].mean(axis=1)

    def palms(self, side: str) -> Array:
        """Return the (F, 3) direction in which a palm faces."""
        return self.rotations[:, self.puppet[f"hand_{side}"]] @ palm_normal(self.puppet, side)

    def link(
        self,
        joint: int,
        carriers: Array | int,
        points: Array,
        targets: Array,
        forces: Array,
        torques: Array,
        turns: Array | None = None,
    ) -> Link:
        """Return the link that takes the joint's (F, 3) points to (F, 3) targets, both in the world in this pose.

        It holds the joint's rotation as it is, or turned further by (F, 3, 3) rotations in the world.
        """
        rows = np.arange(len(self.heads))
        carriers = np.broadcast_to(carriers, rows.shape)
        own = self.rotations[:, joint]
        carrier_from_world = self.rotations[rows, carriers].swapaxes(1, 2)
        levers = rotated(own.swapaxes(1, 2), points - self.heads[:, joint])
        carried = rotated(carrier_from_world, targets - self.heads[rows, carriers])
        rotations = carrier_from_world @ (own if turns is None else turns @ own)
        return Link(joint, levers, carriers, carried, rotations, forces, torques)

    def steadying(self, joint: int, torques: Array) -> Link:
        """Return the link that keeps the joint's rotation in the world as it is."""
        heads = self.heads[:, joint]
        return self.link(joint, WORLD, heads, heads, np.zeros(len(heads)), torques)


@dataclass(frozen=True, eq=False)
class Casting:
    """The performer is in the take's space, and the character in its puppet's."""

    performer: MovingBody
    character: MovingBody
    rate: float

    @property
    def count(self) -> int:
        return len(self.performer.heads)

    @cached_property
    def knots(self) -> Array:
        return knots_of(self.count, self.rate)

    @cached_property
    def performer_at_knots(self) -> tuple[Array, Array]:
        """The performer's (K, N + 1, 3, 3) rotations and (K, N + 1, 3) heads."""
        return self.performer.at(self.knots)

    @cached_property
    def scale(self) -> float:
        """The character's height over the performer's."""
        return HEIGHT / float(self.performer.puppet.vertices[:, 2].max())

    @cached_property
    def floor_drop(self) -> Array:
        """The (F,) metres by which the floor makes way, where the performer is so far under it that there is none."""
        depths = -self.performer.heads[:, :-1, 2].min(axis=1) - NO_FLOOR_DEPTH
        return FLOOR_RETREAT * depths.clip(0)

    @property
    def has_floor(self) -> Array:
        """Whether there is a floor, in (F,) samples."""
        return self.floor_drop == 0

    def hand_scale(self, side: str) -> float:
        """Return the size of the character's hand over the performer's."""
        own, performers = (body.skin.hands[side].points.var(axis=0).sum() for body in (self.character, self.performer))
        return float(np.sqrt(own / performers))

    def from_knots(self, values: Array, known: Array | None = None) -> Array:
        """Interpolate values at the knots, or at those that are (K,) known, to all (F, ...) samples."""
        samples = self.knots if known is None else self.knots[known]
        positions = np.interp(np.arange(self.count), samples, np.arange(len(samples)))
        return resampled(values, positions)
