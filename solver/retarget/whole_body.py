"""One solve of the whole body, which keeps what the performer touches and makes room for the character's bulk.

The performer's angles on the character are the reference pose. Contacts are found on the performer, and each becomes a
term of a smooth correction to that reference. Pins and props that lie in one place are added in a second pass, since
their targets are measured from the first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle
from ..geometry.filters import eased
from ..runtime.progress_shares import Advance, share_of
from .limb_axes import ARM_JOINTS
from .looping import travelling_pins
from .messages import Pins
from .puppet import Pose
from .puppet_space import PuppetSpace
from .spacetime.correction import in_every_sample, solve_knots
from .spacetime.joint_space import JointSpace
from .spacetime.link_term import Link
from .spacetime.residuals import Term
from .style import Style
from .touch.bulk_clearance import clearances, partner_clearances
from .touch.contact_log import ContactLog
from .touch.ground_contacts import GroundContact, gear_bearings, ground_contacts
from .touch.hand_shaping import wrist_limits
from .touch.handled_props import HandledProp
from .touch.meeting_hands import Meeting, find_meeting
from .touch.moving_bodies import Casting, MovingBody
from .touch.pinning import give_way_to_pins, pin_links, staying
from .touch.reference_pose import settle_ends, shift_to_contacts
from .touch.resting_hands import RestingHand, find_rests
from .touch.set_faces import CharacterSet
from .touch.standing_balance import standing_terms
from .travel import lengthen_leaps, travel_of

GAZE_TORQUE = 3.0  # that keeps the head facing as the performer's does, when the trunk under it must lean
PROGRESS_OF_FINDING = 0.3
PROGRESS_AT_KNOTS = 0.8  # once those are solved, and before the samples between them are


@dataclass(frozen=True, eq=False)
class Company:
    """What is around the character, in its puppet's space."""

    scenery: CharacterSet | None = None
    props: Sequence[HandledProp] = ()
    partners: dict[str, Casting] = field(default_factory=dict)  # by name


@dataclass(frozen=True, eq=False)
class SolvedBody:
    body: MovingBody
    unpinned: MovingBody  # as it was before the pins acted
    placement: PuppetSpace  # with the travel that is to be left out


@dataclass(frozen=True, eq=False)
class _Terms:
    contacts: list[GroundContact]
    touches: list[Link]  # of a hand on a hand or a body, which a pin releases
    others: list[Term]

    def all(self) -> list[Term]:
        return [*(contact.term for contact in self.contacts), *self.touches, *self.others]


def solve_whole_body(
    casting: Casting,
    company: Company,
    pins: Pins | None,
    style: Style,
    placement: PuppetSpace,
    log: ContactLog,
    progress: Callable[[float], None],
    cycle: Cycle | None = None,
) -> SolvedBody:
    """Return the character's final pose. Its pose in the casting is the reference, and is changed on the way."""
    terms = _found_terms(casting, company, style, log, share_of(progress, 0, PROGRESS_OF_FINDING))
    progress(PROGRESS_OF_FINDING)
    reference = casting.character.pose
    space = JointSpace.of(placement.binding)

    solving = share_of(progress, PROGRESS_OF_FINDING, PROGRESS_AT_KNOTS)
    spreading = share_of(progress, PROGRESS_AT_KNOTS, 1)

    def solved(terms: list[Term], start: Array | None) -> tuple[Array, MovingBody]:
        corrections = solve_knots(space, reference, terms, casting.rate, start, solving)
        pose = in_every_sample(space, reference, terms, casting.rate, corrections, spreading)
        return corrections, MovingBody(casting.character.skin, pose)

    corrections, body = solved(terms.all(), None)
    if style.in_place:
        placement = replace(placement, travel=travel_of(body.pose, casting.rate, cycle))

    unpinned = body
    reaches = [link for prop in company.props for link in prop.reaches(body)]
    if pins and cycle:
        pins = travelling_pins(pins, cycle, placement.points_to_scene(body.pose.hips))
    pinned = pin_links(pins, body, casting.rate, placement, log) if pins else {}
    if pinned:
        terms = replace(terms, contacts=[staying(contact, body) for contact in terms.contacts])
        give_way_to_pins(pinned, terms.contacts, [*terms.touches, *reaches], _gripping(casting, company))
    if pinned or reaches:
        corrections, body = solved([*terms.all(), *reaches, *pinned.values()], corrections)

    return SolvedBody(body, unpinned, placement)


def with_arms_clear(casting: Casting) -> Pose:
    """Return the character's pose with its arms out of its bulk, and nothing else changed."""
    puppet = casting.character.puppet
    space = JointSpace(puppet, np.array([not name.startswith(("pelvis", *ARM_JOINTS)) for name in puppet.names]))
    terms = clearances(casting, np.zeros(casting.count, bool), ContactLog())
    corrections = solve_knots(space, casting.character.pose, terms, casting.rate)
    return in_every_sample(space, casting.character.pose, terms, casting.rate, corrections)


def _found_terms(casting: Casting, company: Company, style: Style, log: ContactLog, advance: Advance) -> _Terms:
    """Find the contacts, prepare the reference pose for them, and only then measure their targets in it."""
    character = casting.character
    moves_fingers = style.hands != "modelled"
    contacts = ground_contacts(casting, company.scenery, log if style.plant_feet else ContactLog())
    if style.full_leaps:
        lengthen_leaps(casting, ~np.any([contact.bearing for contact in contacts], axis=0))
    if not style.plant_feet:
        contacts = []
    advance(0.25)
    meetings, rests = _hand_touches(casting, company, contacts, style, log)
    advance(0.5)

    hand_touches: list[Meeting | RestingHand] = [*meetings, *rests]
    for touch in hand_touches:
        touch.shape_hands(moves_fingers)
    torques = settle_ends(casting, contacts, moves_fingers)
    character.refresh()

    reaches = [touch.link() for touch in hand_touches if touch.other is not casting]
    character.pose.hips[:] += shift_to_contacts(casting, [contact.term for contact in contacts], reaches)
    character.refresh()

    advance(0.75)
    touches = [touch.link() for touch in hand_touches]
    for touch, link in zip(hand_touches, touches):
        touch.watch(link, log)
    own_meetings = [meeting.strengths > 0.5 for meeting in meetings if meeting.other is casting]
    hands_meet = own_meetings[0] if own_meetings else np.zeros(casting.count, bool)

    others: list[Term] = [*_steadying_links(casting, company, torques)]
    if style.plant_feet or style.keep_clear:
        others += wrist_limits(casting)
    if style.plant_feet:
        others += gear_bearings(casting)
        others += [term for prop in company.props for term in prop.bearings()]
    if style.keep_clear:
        others += clearances(casting, hands_meet, log)
        others += [term for other in company.partners.values() for term in partner_clearances(casting, other)]
        others += standing_terms(casting, contacts)
        others += [term for prop in company.props for term in prop.clearances()]
    return _Terms(contacts, touches, others)


def _hand_touches(
    casting: Casting, company: Company, contacts: Sequence[GroundContact], style: Style, log: ContactLog
) -> tuple[list[Meeting], list[RestingHand]]:
    """Return what the hands meet and rest on. One on the ground, on a prop or at the other rests on nothing else."""
    never = np.zeros(casting.count, bool)
    gripping = _gripping(casting, company)
    meetings = []
    if style.keep_clear or gripping.any():
        meetings.append(find_meeting(casting, "l", casting, "r", "right hand", gripping, log))
    together = [meeting.strengths > 0.9 for meeting in meetings if meeting]
    rests = []
    for side in "lr" if style.keep_clear else ():
        bearing = [contact.bearing for contact in contacts if contact.name == f"hand_{side}"]
        is_busy = np.any([never, *together, *bearing, *(prop.held[side] for prop in company.props)], axis=0)
        is_busy = eased(is_busy, 0.1 * casting.rate) > 0
        rests.append(find_rests(casting, side, casting, "", is_busy, log))
        for name, partner in company.partners.items():
            meetings += [find_meeting(casting, side, partner, other, name, never, log) for other in "lr"]
            rests.append(find_rests(casting, side, partner, name, is_busy, log))
    return [meeting for meeting in meetings if meeting], [rest for rest in rests if rest]


def _gripping(casting: Casting, company: Company) -> Array:
    """Return (F,) whether both hands hold one prop."""
    return np.any([np.zeros(casting.count, bool), *(prop.held["l"] & prop.held["r"] for prop in company.props)], axis=0)


def _steadying_links(casting: Casting, company: Company, torques: dict[int, Array]) -> list[Link]:
    """Return the links that keep the head, and each bearing or gripping foot and hand, turned as they are."""
    puppet = casting.character.puppet
    if "head" in puppet:
        torques[puppet["head"]] = np.full(casting.count, GAZE_TORQUE)
    for prop in company.props:
        for side in "lr":
            hand = puppet[f"hand_{side}"]
            torques[hand] = np.maximum(torques.get(hand, 0), prop.torques(side))
    return [casting.character.steadying(joint, torque) for joint, torque in torques.items()]
