"""Lay a hand on the character's own surface where the performer's lies on a body: the hips, the face, a partner."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...geometry.filters import eased, runs, smoothed
from ...geometry.rotations import matrices_from_rotvecs, rotated, rotvecs_from_matrices, swing
from ...geometry.vectors import dot, length, unit
from ..spacetime.distance_field import DistanceField
from ..spacetime.joint_space import WORLD
from ..spacetime.link_term import Link
from .body_regions import region_words
from .contact_log import ContactLog, Span
from .hand_shaping import facing, flatten_fingers, openness
from .moving_bodies import Casting, MovingBody

TRUNK_WORDS = ((0.35, "hips"), (0.65, "waist"), (np.inf, "chest"))  # under each level of the trunk's outline

NEAR = 0.14  # metres from a hand's centre to a region, beyond which its skin is not measured
TOUCHING = 0.02  # metres from its skin
RESTING_SPEED = 0.5  # m/s over the region; a faster hand only brushes past
SHORTEST_REST = 0.25  # seconds; a briefer touch is by chance
HANGING = np.cos(np.radians(30))  # an arm that is nearer to its thigh's direction hangs beside it
STRAIGHT = np.cos(np.radians(55))  # if its elbow is bent less than this
CONTACT_DEPTH = 0.01  # metres behind the hand's nearest point, over which a point's share in the contact falls to 1 / e
PRESSING = 0.004  # metres that a hand goes into the flesh
NORMAL_SPAN = 0.05  # metres each way over which a surface's slope is taken, which is about half a hand
MOST_TILT = 0.7  # radians by which a hand is turned to lie on another slope
CUPPED = 0.7  # how far the fingers open on a body, which is rounder than the floor
EASING = 0.07  # seconds
FORCE = 45.0
TORQUE = 3.0
MISSED = 0.06  # metres, which leaves room for a hand that rests beside its place


@dataclass(frozen=True, eq=False)
class Rest:
    """A performer's hand on one region, at n of the knots."""

    region: str
    rows: Array  # (n,) among the knots
    coordinates: Array  # (n, 3) of the contact in the region's outline
    normals: Array  # (n, 3) of the surface there, in the world
    levers: Array  # (n, 3) from the hand's centre to the contact, in the world


@dataclass(frozen=True, eq=False)
class RestingHand:
    """All that one hand rests on, on the performer's own body or on a partner's."""

    casting: Casting
    side: str
    other: Casting
    rests: list[Rest]
    spans: list[Span]

    @property
    def strengths(self) -> Array:
        """(F,) from 0 to 1."""
        return eased(self.casting.from_knots(self._resting().astype(float)) > 0.99, EASING * self.casting.rate)

    def shape_hands(self, moves_fingers: bool) -> None:
        """Open the character's fingers where its palm lies on the surface."""
        casting = self.casting
        palms = casting.performer.palms(self.side)[casting.knots]
        faces = np.concatenate([facing(palms[rest.rows], rest.normals) for rest in self.rests])
        near = eased(self.strengths > 0, 3 * EASING * casting.rate)
        amounts = CUPPED * self._in_every_sample(faces) * near * openness(casting.performer.pose, self.side)
        if moves_fingers:
            flatten_fingers(casting.character.pose, self.side, amounts)

    def link(self) -> Link:
        """Return the link for the character's pose as it now is."""
        casting = self.casting
        own = casting.character
        shifts, tilts, carriers = (np.concatenate(part) for part in zip(*map(self._placed, self.rests)))
        nearest = casting.from_knots(np.arange(len(carriers)), self._resting()).round().astype(int)
        centres = own.hand_centres(self.side)
        targets = centres + self._in_every_sample(shifts)
        turns = matrices_from_rotvecs(self._in_every_sample(tilts))
        strengths = self.strengths
        hand = own.puppet[f"hand_{self.side}"]
        carried_by = carriers[nearest] if self.other is casting else WORLD
        return own.link(hand, carried_by, centres, targets, FORCE * strengths, TORQUE * strengths, turns)

    def watch(self, link: Link, log: ContactLog) -> None:
        log.watch(self.spans, link.gaps, MISSED, "its place on the " if self.other is self.casting else "")

    def _resting(self) -> Array:
        resting = np.zeros(len(self.casting.knots), bool)
        resting[np.concatenate([rest.rows for rest in self.rests])] = True
        return resting

    def _in_every_sample(self, values: Array) -> Array:
        """Return the (F, ...) smooth course of values at the knots at which the hand rests."""
        return smoothed(self.casting.from_knots(values, self._resting()), EASING * self.casting.rate)

    def _placed(self, rest: Rest) -> tuple[Array, Array, Array]:
        """Return the (n, 3) shifts and rotation vectors that lay the hand on the like place, and that place's joints.

        The hand is turned to the slope there, and then slides along the normal until its nearest skin touches.
        """
        samples = self.casting.knots[rest.rows]
        own = self.casting.character
        other = self.other.character
        region = other.skin.regions[rest.region]
        places = region.field.projected(region.outline.from_coordinates(rest.coordinates))
        carriers = region.field.carriers(places)
        carrier_rotations = other.rotations[samples, carriers]
        surface = other.heads[samples, carriers] + rotated(carrier_rotations, places - other.puppet.heads[carriers])
        normals = rotated(carrier_rotations, region.field.normals(places, NORMAL_SPAN))

        tilts = rotvecs_from_matrices(swing(rest.normals, normals))
        tilts /= np.maximum(1, length(tilts) / MOST_TILT)[:, None]
        turns = matrices_from_rotvecs(tilts)
        points = own.skin.hands[self.side].posed(*own.at(samples)).swapaxes(1, 2)
        centres = points.mean(axis=1)
        turned = (points - centres[:, None]) @ turns.swapaxes(1, 2)
        targets = surface - self.casting.hand_scale(self.side) * rotated(turns, rest.levers)
        for _ in range(3):
            located = region.field.located(*other.at(samples), turned + targets[:, None])
            targets -= normals * (region.field.distances(located.points).min(axis=1) + PRESSING)[:, None]
        return targets - centres, tilts, carriers


def find_rests(
    casting: Casting, side: str, other: Casting, owner: str, is_busy: Array, log: ContactLog
) -> RestingHand | None:
    """Return what a hand rests on, if anything, except where it (F,) `is_busy` with another contact.

    `owner` is the partner's name, or empty for the performer's own body.
    """
    shared = [name for name in other.character.skin.regions if name in other.performer.skin.regions]
    names = [name for name in shared if not name.startswith("hand") and (owner or not name.endswith(f"arm_{side}"))]
    if side not in casting.character.skin.hands or not names:
        return None
    knots = casting.knots
    points = casting.performer.skin.hands[side].posed(*casting.performer_at_knots).swapaxes(1, 2)
    joints = other.performer_at_knots
    fields = [other.performer.skin.regions[name].field for name in names]
    gaps, contacts = map(np.array, zip(*(_measured(points, field, *joints, knots / casting.rate) for field in fields)))
    gaps[:, is_busy[knots]] = NEAR
    if not owner:
        gaps[[name in ("trunk", f"thigh_{side}") for name in names]] += NEAR * _is_hanging(casting, side)
    nearest = smoothed(gaps.T, 3).argmin(axis=1)  # over a few knots, so that a hand on a border keeps to one region

    rests = []
    spans = []
    for first, last in runs(gaps[nearest, np.arange(len(knots))] < TOUCHING):
        if knots[last] - knots[first] < SHORTEST_REST * casting.rate:
            continue
        found = []
        for rows in np.split(np.arange(first, last + 1), np.flatnonzero(np.diff(nearest[first : last + 1])) + 1):
            region = nearest[rows[0]]
            found.append(_rest(casting, side, other.performer, names[region], rows, contacts[region, rows]))
        words = owner or _words(max(found, key=lambda rest: len(rest.rows)))
        if admitted := log.admitted([Span(region_words(f"hand_{side}"), words, knots[first], knots[last])]):
            rests += found
            spans += admitted
    return RestingHand(casting, side, other, rests, spans) if rests else None


def _measured(points: Array, field: DistanceField, rotations: Array, heads: Array, times: Array) -> tuple[Array, Array]:
    """Return the (K,) gaps from a hand's (K, P, 3) points to a region, and its (K, 3) contacts in the world.

    The region's body has those joints at (K,) seconds. A hand that moves quickly over it counts as far from it.
    """
    centres = points.mean(axis=1)
    at_rest = field.located(rotations, heads, centres[:, None]).points[:, 0]
    speeds = length(np.gradient(at_rest, times, axis=0)) if len(times) > 1 else np.zeros(1)
    rows = np.flatnonzero((field.distances(at_rest) < NEAR) & (speeds < RESTING_SPEED))

    points = points[rows, : points.shape[1] // 2]  # the first half is evenly spread too
    distances = field.distances(field.located(rotations[rows], heads[rows], points).points)
    gaps = np.full(len(times), NEAR)
    gaps[rows] = distances.min(axis=1)
    shares = np.exp((gaps[rows, None].clip(0) - distances.clip(0)) / CONTACT_DEPTH)
    contacts = centres.copy()
    contacts[rows] = np.einsum("np,npa->na", shares / shares.sum(axis=1, keepdims=True), points)
    return gaps, contacts


def _is_hanging(casting: Casting, side: str) -> Array:
    """Return (K,) whether the arm hangs beside its thigh. A longer or shorter arm should then hang too."""
    puppet = casting.performer.puppet
    joints = [puppet[f"{name}_{side}"] for name in ("upperarm", "lowerarm", "hand", "thigh", "calf")]
    shoulder, elbow, wrist, hip, knee = casting.performer.heads[casting.knots[:, None], joints].swapaxes(0, 1)
    is_straight = dot(unit(wrist - elbow), unit(elbow - shoulder)) > STRAIGHT
    return is_straight & (dot(unit(wrist - shoulder), unit(knee - hip)) > HANGING)


def _rest(casting: Casting, side: str, other: MovingBody, name: str, rows: Array, contacts: Array) -> Rest:
    samples = casting.knots[rows]
    region = other.skin.regions[name]
    located = region.field.located(*other.at(samples), contacts[:, None])
    places = region.field.projected(located.points[:, 0])
    normals = rotated(other.rotations[samples, located.joints[:, 0]], region.field.normals(places, NORMAL_SPAN))
    centres = casting.performer.skin.hands[side].centres(*casting.performer.at(samples))
    return Rest(name, rows, region.outline.coordinates(places), normals, contacts - centres)


def _words(rest: Rest) -> str:
    if rest.region != "trunk":
        return region_words(rest.region)
    level = np.median(rest.coordinates[:, 2])
    return next(words for highest, words in TRUNK_WORDS if level < highest)
