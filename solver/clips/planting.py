"""Hold the body to the ground where it bears on it, by the solve that holds a character there.

The contacts are found on the body with its feet put where the clip's are. So a foot that is planted in a stylized
clip is planted here, although the body's legs alone would carry it elsewhere.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..contact.debouncing import FOOT_ROLL, debounced
from ..contact.patches import CONTACTS, FOOT_PATCHES, patch_vertices
from ..geometry.filters import eased
from ..geometry.rotations import partly
from ..retarget.puppet import HEIGHT, Pose, Puppet
from ..retarget.spacetime.correction import in_every_sample, solve_knots
from ..retarget.spacetime.joint_space import JointSpace
from ..retarget.spacetime.residuals import Term
from ..retarget.spacetime.skin_patch import SkinPatch
from ..retarget.touch.body_regions import BodyRegions
from ..retarget.touch.contact_log import ContactLog
from ..retarget.touch.ground_contacts import FADE, GroundContact, ground_contacts
from ..retarget.touch.moving_bodies import Casting, MovingBody
from ..retarget.touch.reference_pose import settle_ends, shift_to_contacts
from ..retarget.touch.set_faces import CharacterSet
from ..runtime.progress_shares import Advance, share_of, unwatched
from ..surroundings import Surroundings

PART_OF_CONTACT = {"heel": "foot", "toe": "foot", "hand": "hand", "knee": "knee"}  # a buttock's is the seat
LEG_KINDS = ("pelvis", "thigh", "calf", "foot")
ARM_KINDS = ("upperarm", "lowerarm", "hand")
NEAR_FLOOR = 0.3  # metres; a limb whose joints stay higher cannot touch it


class Planted(NamedTuple):
    pose: Pose
    contacts: Array  # (F, C) whether each of CONTACTS bears on the ground


class Planter:
    """Plants any number of one body's clips. It works at a puppet's height, as the solve's forces are made for that."""

    def __init__(self, body: Puppet) -> None:
        self._body = body
        self._scale = HEIGHT / float(body.vertices[:, 2].max())
        self._puppet = replace(body, heads=self._scale * body.heads, vertices=self._scale * body.vertices)
        self._skin = BodyRegions(self._puppet, self._puppet, None)
        vertices = patch_vertices(load_body(), dense=False)[:FOOT_PATCHES]
        self._soles = [SkinPatch(self._puppet, self._puppet.vertices[each], body.weights[each]) for each in vertices]

    def planted(
        self,
        pose: Pose,
        foot_shifts: Array,
        rate: float,
        around: Surroundings,
        moves_fingers: bool,
        advance: Advance = unwatched,
    ) -> Planted:
        """Return the pose with its contacts held. The (F, 2, 3) shifts in metres take its feet to the clip's."""
        reference = Pose(self._puppet, pose.turns, self._scale * pose.hips)
        evidence = MovingBody(self._skin, reference)
        for side, shifts in zip("lr", foot_shifts.swapaxes(0, 1)):
            below_knee = self._puppet.below(self._puppet[f"calf_{side}"])[1:]
            evidence.heads[:, below_knee] += self._scale * shifts[:, None]
        casting = Casting(evidence, MovingBody(self._skin, replace(reference, hips=reference.hips.copy())), rate)
        body = casting.character

        scenery = None if around.triangles is None else CharacterSet(self._scale * around.triangles, casting, 1)
        contacts = ground_contacts(casting, scenery, ContactLog(), _given_parts(around.contacts))
        torques = settle_ends(casting, contacts, moves_fingers)
        body.refresh()
        body.pose.hips[:] += shift_to_contacts(casting, [contact.term for contact in contacts], [])
        body.refresh()

        terms: list[Term] = [contact.term for contact in contacts]
        terms += [body.steadying(joint, torque) for joint, torque in torques.items()]
        space = self._joint_space(body, has_set=scenery is not None)
        at_knots = solve_knots(space, body.pose, terms, rate, progress=share_of(advance, 0.3, 0.8))
        solved = in_every_sample(space, body.pose, terms, rate, at_knots, share_of(advance, 0.8, 1))
        _straighten_trunk(solved, pose, contacts, rate)
        states = around.contacts if around.contacts is not None else self._states(contacts, solved, rate)
        return Planted(Pose(self._body, solved.turns, solved.hips / self._scale), states)

    def _joint_space(self, body: MovingBody, has_set: bool) -> JointSpace:
        """Return the freedom of the legs, and of the arms if they come near the ground. The spine is rigid."""
        kinds = [name.partition("_")[0] for name in self._puppet.names]
        arms = np.isin(kinds, ARM_KINDS)
        moves_arms = has_set or body.heads[:, :-1][:, arms, 2].min() < NEAR_FLOOR
        return JointSpace(self._puppet, ~(np.isin(kinds, LEG_KINDS) | (arms & moves_arms)))

    def _states(self, contacts: list[GroundContact], pose: Pose, rate: float) -> Array:
        """Return the (F, C) CONTACTS. A bearing foot's heel and toe each bear unless it has rolled off them."""
        states = np.zeros((len(pose.hips), len(CONTACTS)), bool)
        for contact in contacts:
            states[:, [_part_of(name) == contact.name for name in CONTACTS]] |= contact.bearing[:, None]
        heads = pose.heads()
        heights = np.transpose([sole.posed(pose.turns, heads)[:, 2].min(axis=1) for sole in self._soles])
        heels, toes = np.split(heights, 2, axis=1)
        is_down = heights < np.tile(np.minimum(heels, toes), 2) + FOOT_ROLL
        for column, down in enumerate(is_down.T):
            states[:, column] &= debounced(down, rate)
        return states


def _straighten_trunk(solved: Pose, before: Pose, contacts: list[GroundContact], rate: float) -> None:
    """Turn all above the waist back as it was before the pelvis gave way to the feet, unless some of it is held."""
    puppet = solved.puppet
    above = [contact.term.forces for contact in contacts if not contact.name.startswith(("foot", "knee", "seat"))]
    shares = 1 - eased(np.any(above, axis=0), 2 * FADE * rate)
    change = before.turns[:, 0] @ solved.turns[:, 0].swapaxes(1, 2)
    waist, *above_waist = puppet.below(puppet["spine_01"])
    solved.turn([waist], partly(change, shares / 2))
    solved.turn(above_waist, partly(change, shares))


def _part_of(contact: str) -> str:
    kind, _, side = contact.partition("_")
    return f"{PART_OF_CONTACT[kind]}_{side}" if kind in PART_OF_CONTACT else "seat"


def _given_parts(contacts: Array | None) -> dict[str, Array]:
    """Return (F,) whether each part bears, from the (F, C) CONTACTS that the user keyed."""
    parts: dict[str, Array] = {}
    for name, states in zip(CONTACTS, () if contacts is None else contacts.T):
        parts[_part_of(name)] = parts.get(_part_of(name), False) | states
    return parts
