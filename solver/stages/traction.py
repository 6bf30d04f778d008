"""Keep what bears on the ground from sliding and twisting along it, but for what it really does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..contact.patches import FOOT_PATCHES
from ..contact.sliding import drifts, pivot_arms, real_slides
from ..geometry.filters import distances_to_nearest, resampled, smoothed
from ..geometry.vectors import dot, length, unit
from .patch_measurement import PatchMeasurement

FEET = 2  # the left and the right foot, which are the first of the parts

STILL_SPEED = 0.05  # m/s; a heel and a toe that are both slower share their foot's hold about evenly
SHARE_SMOOTHING = 0.02  # seconds, over which the hold passes between them
SHARE_IN_AIR = 1e-3  # of a patch in the air against one in contact; above zero, so that a lifted foot has shares too
TWIST_RADIUS = 0.2  # metres; a foot's twist counts as the slide of its far end
GUESS_TRUST = 0.01  # the weight of a hidden foot's path against a seen one's, so that it stays where it was seen
GRACE_SECONDS = 0.04  # by which each contact is lengthened at both ends, where its speed was blurred with the flight's

# The hold tightens geometrically while the part is still in the air, so that even the briefest contact is held.
LOOSE_SIGMA = 0.02  # metres, as it begins
HELD_SIGMA = 0.0008  # metres; a tenth of a marker's, so that the contact prevails
LEAD_SECONDS = 0.08  # before a contact and after it
RAMP_SECONDS = 0.12  # from the one to the other


class ContactRows(NamedTuple):
    """N constraints in each of F frames, as `ContactTerm` describes them."""

    places: Array  # (F, N, 3)
    carried: Array  # (F, N, K)
    forces: Array  # (F, N, 3)
    torques: Array  # (F, N, 3)
    residuals: Array  # (F, N)

    def acting(self) -> "ContactRows":
        """Return the constraints that have a weight in any frame."""
        acts = (self.forces.any(axis=0) | self.torques.any(axis=0)).any(axis=1)
        return self if acts.all() else ContactRows(*(values.compress(acts, axis=1) for values in self))


@dataclass(frozen=True, eq=False)
class Traction:
    """How B parts, made of R patches, really move along the ground in the D frames in which contacts were detected.

    A foot is one part, so its heel and its toe cannot pull against each other, and it stays held as it rolls from the
    one to the other. It is held where it is stillest, which is the point that a pivot turns about. Any other patch
    that ever bears is a part by itself.
    """

    members: Array  # (B, R) whether each patch belongs to each part
    shares: Array  # (D, B, R) of each patch in the point at which its part is held
    trusts: Array  # (D, B) how far each part's measured path is believed
    slides: Array  # (D, B, 3) metres that this point has really moved since the frame before
    twists: Array  # (D, B, 1) likewise about the ground's normal, in metres at TWIST_RADIUS
    stride: int  # frames of the take from one of the D to the next
    rate: float  # frames a second of the take

    @staticmethod
    def detected(support: PatchMeasurement, in_contact: Array, hidden: Array, stride: int, rate: float) -> "Traction":
        """Find it from the measurement, the (D, R) contacts and the (D, FEET) hidden feet of every `stride`th frame."""
        pose_rate = rate / stride
        members = _parts(in_contact.any(axis=0))
        speeds = length(support.displacements) * pose_rate
        stillness = (in_contact + SHARE_IN_AIR) / (speeds**2 + STILL_SPEED**2)
        shares = smoothed(stillness, SHARE_SMOOTHING * pose_rate)[:, None] * members
        shares = (shares / shares.sum(axis=2, keepdims=True)).astype(np.float32)

        parts = support.blended(shares)
        is_down = _with_grace(in_contact @ members.T, pose_rate)
        trusts = np.ones(is_down.shape)
        trusts[:, :FEET][hidden] = GUESS_TRUST

        turns = _twists(parts)
        twists = real_slides(turns, is_down, trusts, pose_rate)

        # Skin that goes round the axis of a pivot does not slip, so that is kept as far as the twist is.
        slips = _tangential(parts.displacements, parts.normals)
        arms = pivot_arms(slips, turns / TWIST_RADIUS * is_down[..., None], pose_rate)
        slips -= arms * turns / TWIST_RADIUS
        slides = real_slides(slips, is_down, trusts, pose_rate, _tangential(parts.turns, parts.normals))
        slides += arms * twists / TWIST_RADIUS
        return Traction(members, shares, trusts, slides, twists, stride, rate)

    def rows(self, support: PatchMeasurement, held_patches: Array, stride: int) -> list[ContactRows]:
        """Return the constraints that take out the drift of every `stride`th frame, for patches that are (F, R) held.

        Each part gets two along the ground, and a third about the ground's normal.
        """
        held = _with_grace(held_patches @ self.members.T, self.rate / stride)
        share_of_frame = stride / self.stride
        positions = np.arange(len(held)) * share_of_frame
        parts = support.blended(resampled(self.shares, positions))

        # A move belongs to the middle of its two frames. Moves are interpolated, as a path would have corners.
        middles = positions + (1 - share_of_frame) / 2
        is_seen = resampled(self.trusts, positions) > (1 + GUESS_TRUST) / 2
        slid = drifts(parts.displacements - share_of_frame * resampled(self.slides, middles), held, is_seen)
        twisted = drifts(_twists(parts) - share_of_frame * resampled(self.twists, middles), held, is_seen)

        weights = _holding_weights(held, self.rate / stride)[..., None]
        first_tangents = unit(np.cross(parts.normals, (0, 1, 0)))  # no ground that bears is as steep as a wall
        rows = []
        for tangents in (first_tangents, np.cross(parts.normals, first_tangents)):
            forces = weights * tangents
            rows.append(ContactRows(parts.centres, parts.carried, forces, np.zeros_like(forces), dot(forces, slid)))
        torques = weights * TWIST_RADIUS * parts.normals
        residuals = (weights * twisted)[..., 0]
        rows.append(ContactRows(parts.centres, parts.carried, np.zeros_like(torques), torques, residuals))
        return rows


def _parts(ever_bears: Array) -> Array:
    """Return the (B, R) patches of each part: the two feet, and then each other patch that (R,) ever bears."""
    patches = np.eye(len(ever_bears), dtype=bool)
    heels, toes = np.split(patches[:FOOT_PATCHES], 2)
    return np.r_[heels | toes, patches[FOOT_PATCHES:][ever_bears[FOOT_PATCHES:]]]


def _with_grace(down: Array, rate: float) -> Array:
    """Return (F, B) states with each true run lengthened by GRACE_SECONDS.

    That does not stop a landing early, since `real_slides` has little friction at speed.
    """
    return distances_to_nearest(down) <= GRACE_SECONDS * rate


def _tangential(vectors: Array, normals: Array) -> Array:
    return vectors - dot(vectors, normals)[..., None] * normals


def _twists(parts: PatchMeasurement) -> Array:
    """Return the (F, B, 1) turns of the parts about the ground's normal, in metres at TWIST_RADIUS."""
    return TWIST_RADIUS * dot(parts.turns, parts.normals)[..., None]


def _holding_weights(held: Array, rate: float) -> Array:
    """Return the weights 1 / σ, in one over metres, in and around the frames in which parts are (F, B) held."""
    seconds_inside = (distances_to_nearest(~held) - distances_to_nearest(held)) / rate  # negative outside
    ramp = ((seconds_inside + LEAD_SECONDS) / RAMP_SECONDS).clip(0, 1)
    return np.where(ramp > 0, (LOOSE_SIGMA / HELD_SIGMA) ** ramp / LOOSE_SIGMA, 0)
