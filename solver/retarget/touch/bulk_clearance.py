"""Decide which limbs must stay out of which regions, and by how much."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.vectors import unit
from ..puppet import Pose
from ..spacetime.bulk_term import Clearance, Spheres
from .body_regions import BodyRegions, region_words
from .contact_log import ContactLog
from .moving_bodies import Casting, MovingBody

# For each kind of region: its spheres' levels, the share of their radius that flesh yields, and the force on each.
SPHERES = {
    "trunk": ((0.15, 0.5, 0.85), 0.1, 80.0),
    "head": ((0.5,), 0.0, 50.0),
    "upperarm": ((0.65, 0.95), 0.45, 20.0),
    "lowerarm": ((0.1, 0.38, 0.66, 0.92), 0.25, 30.0),
    "hand": ((0.25, 0.55, 0.8), 0.2, 40.0),
    "thigh": ((0.55, 0.75, 0.95), 0.55, 18.0),
    "calf": ((0.15, 0.45, 0.8), 0.25, 30.0),
    "foot": ((0.25, 0.7), 0.2, 30.0),
}
# The kinds of limb that each kind of region keeps out: of its own side, and of the other.
KEPT_OUT = {
    "trunk": (("upperarm", "lowerarm", "hand", "thigh", "calf"),) * 2,
    "head": (("upperarm", "lowerarm", "hand", "thigh"),) * 2,
    "upperarm": ((), ("lowerarm", "hand")),
    "lowerarm": ((), ("lowerarm", "hand")),
    "hand": ((), ("hand",)),
    "thigh": (("lowerarm", "hand"), ("lowerarm", "hand", "thigh", "calf")),
    "calf": (("lowerarm", "hand"), ("lowerarm", "hand", "calf", "foot")),
    "foot": ((), ("foot",)),
}
OUTWARDS = {"thigh_l": 1, "calf_l": 1, "thigh_r": -1, "calf_r": -1}  # along the pelvis's X axis
SPREADING = 1.2  # how much a leg is pushed that way, against straight out of the belly
HEAD_HARDNESS = 1.6  # a factor on the forces, so that hands which meet over a large head part before they go through it
LISTED = ("lowerarm", "hand")  # if they stay inside; the flesh takes up a thigh or an upper arm
MOST_PERFORMED_DEPTH = 0.03  # metres; a performer who is deeper in themselves was solved wrongly there


def clearances(casting: Casting, hands_meet: Array, log: ContactLog) -> list[Clearance]:
    """Return a term for each region. Two hands are left to their link in the (F,) samples in which they meet."""
    present = _present(casting)
    rest = _at_rest(casting.character.skin)
    terms = []
    for name in present:
        limbs = [limb for limb in _kept_out_of(name) if limb in present]
        if not limbs:
            continue
        term = _clearance(casting, casting, name, limbs)
        at_rest = term.spheres.centres(rest.rotations, rest.heads)
        modelled_distances = term.field.surveyed(rest.rotations, rest.heads, at_rest)[0]
        least = np.minimum(term.least_distances, modelled_distances)  # what touches in the model may touch
        least[hands_meet[casting.knots] & name.startswith("hand")] = -np.inf
        term = replace(term, least_distances=least)
        if name == "trunk":
            term = _with_spreading(term, casting, limbs)
        elif name == "head":
            term = _round_the_head(term, casting, limbs)
        if name in ("trunk", "head"):
            words = [region_words(limb) if limb.startswith(LISTED) else "" for limb in limbs for _ in _levels(limb)]
            log.watch_depths(term, words, name)
        terms.append(term)
    return terms


def partner_clearances(casting: Casting, partner: Casting) -> list[Clearance]:
    """Return terms that keep the whole character out of a partner's trunk and head."""
    joints = partner.character.at(casting.knots)
    names = [name for name in _present(partner) if name in ("trunk", "head") and _present(casting)]
    return [replace(_clearance(casting, partner, name, _present(casting)), other_body=joints) for name in names]


def _present(casting: Casting) -> list[str]:
    return [name for name in casting.character.skin.regions if name in casting.performer.skin.regions]


def _kept_out_of(name: str) -> list[str]:
    """Return the limbs that a region keeps out. Of two like limbs, the left one keeps out the right."""
    kind, _, side = name.partition("_")
    own_kinds, other_kinds = KEPT_OUT[kind]
    own_side, other_side = "rl" if side == "r" else "lr"
    others = [f"{other}_{other_side}" for other in other_kinds if (other, side) != (kind, "r")]
    return [f"{own}_{own_side}" for own in own_kinds] + others


def _clearance(casting: Casting, other: Casting, name: str, limbs: list[str]) -> Clearance:
    """Return the term that keeps the limbs out of the other's region.

    A sphere may go as deep as flesh yields, and as the performer's is.
    """
    knots = casting.knots
    settings = [SPHERES[limb.partition("_")[0]] for limb in limbs]
    kept = np.array([1 - share for levels, share, _ in settings for _ in levels])
    forces = np.array([force for levels, _, force in settings for _ in levels])
    spheres = _spheres(casting.character.skin, limbs)
    performers_spheres = _spheres(casting.performer.skin, limbs)
    performed = performers_spheres.centres(*casting.performer_at_knots)
    distances, ways_out = other.performer.skin.regions[name].field.surveyed(*other.performer_at_knots, performed)
    performed_depths = (kept * performers_spheres.radii - distances).clip(0, MOST_PERFORMED_DEPTH)
    field = other.character.skin.regions[name].field
    return Clearance(field, spheres, forces, knots, kept * spheres.radii - performed_depths, ways_out)


def _with_spreading(term: Clearance, casting: Casting, limbs: list[str]) -> Clearance:
    """Send the legs round the belly by spreading them. Pushed straight back, they would lift the body from a squat."""
    outwards = np.array([OUTWARDS.get(limb, 0) for limb in limbs for _ in _levels(limb)])
    leftwards = casting.character.rotations[casting.knots, 0, :, 0]
    ways_out = np.where(outwards[:, None], outwards[:, None] * leftwards[:, None], term.ways_out)
    return replace(term, ways_out=ways_out, leanings=SPREADING * np.abs(outwards))


def _round_the_head(term: Clearance, casting: Casting, limbs: list[str]) -> Clearance:
    """Send the limbs out of the head sideways too, since a short arm cannot leave a large head by its top."""
    outwards = np.array([1 if limb.endswith("_l") else -1 for limb in limbs for _ in _levels(limb)])
    leftwards = casting.character.rotations[casting.knots, casting.character.puppet.trunk[-1], :, 0]
    ways_out = unit(term.ways_out + SPREADING * outwards[:, None] * leftwards[:, None])
    return replace(term, ways_out=ways_out, forces=HEAD_HARDNESS * term.forces)


def _levels(limb: str) -> tuple[float, ...]:
    return SPHERES[limb.partition("_")[0]][0]


def _spheres(skin: BodyRegions, limbs: list[str]) -> Spheres:
    joints = []
    centres = []
    radii = []
    for limb in limbs:
        region = skin.regions[limb]
        own_centres, own_radii = region.outline.spheres(np.array(_levels(limb)))
        joints += [region.joint] * len(own_radii)
        centres.append(own_centres)
        radii.append(own_radii)
    return Spheres(np.array(joints), np.concatenate(centres) - skin.puppet.heads[joints], np.concatenate(radii))


def _at_rest(skin: BodyRegions) -> MovingBody:
    puppet = skin.puppet
    unturned = np.tile(np.eye(3), (1, len(puppet.names), 1, 1))
    return MovingBody(skin, Pose(puppet, unturned, puppet.middle("thigh")[None]))
