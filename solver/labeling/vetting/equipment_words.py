"""Know equipment by the words in its labels, such as WheelchairFront or Sword:Tip. The vocabulary is model-labelled."""

import re
from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np

from ...arrays import Array
from ...capture.label_words import Meaning, label_meanings, words_of
from ...capture.recognition import FEWEST_MARKERS

# These name a thing whatever else the label says, as in ChairBack and PedalToe. Some are French, German or Spanish.
THINGS = """
    wheelchair wheel pushrim handrim caster castor axle tyre fauteuil roue rollstuhl rueda
    bike bicycle ergometer pedal crank saddle handlebar velo fahrrad bicicleta scooter skateboard snowboard surfboard
    seatpost seattube headtube toptube downtube bottombracket kayak canoe boat sled
    treadmill laufband tapis forceplate forceplatform platform plateforme startblock startingblock hurdle obstacle
    walkway stair staircase ramp ladder handrail railing
    crutch cane walker rollator bequille kruecke muleta
    chair stool bench table desk shelf chaise stuhl tisch silla mesa trolley cart crate boite caisse kiste caja
    sword sabre saber katana epee schwert espada spear shield knife axe hammer rifle pistol gun weapon
    foil fleuret rapier hilt pommel shinai bokken dagger mallet archet violon
    racket racquet raquette club putter bat paddle oar javelin discus frisbee football soccerball basketball
    volleyball baseball softball tennisball golfball barbell dumbbell kettlebell
    violin cello guitar piano drum drumstick bottle cup mug phone tablet camera tripod tool drill
    probe stylus
    robot cobot gripper effector drone prop object
"""
# These name a thing only in a label that names no part of a body, as ToeBox does. Words such as plate, board, bar and
# wand are left to the geometry, since labs strap those to limbs.
PAIRED_THINGS = "block fp pole ski hub rim seat handle rail"
# These must name no side either, since LBall is on a foot.
SINGLE_THINGS = "ball box floor ground wall door shaft blade step bow stick staff guard fork net rope target pointer"
SHORTEST_JOINED = 5  # letters of a word that is also known where it is joined to others, as in LWHEEL and frontwheel
FEWEST_PLACES = 6  # different parts of a body in a word's labels, from which it is a name; a robot arm has four

_THINGS = frozenset(THINGS.split())
_JOINED = re.compile(
    "(?:[lrfb]{0,2}|left|right|front|rear|back)"
    f"({'|'.join(sorted((word for word in _THINGS if len(word) >= SHORTEST_JOINED), key=len, reverse=True))})"
    "(?:e?s|[lrfb]{0,2}|left|right|front|rear|back|top|tip|end)"
)


def names_equipment(labels: Sequence[str]) -> Array:
    """Return the (C,) mask of the labels that name equipment.

    A performer may be called Walker, or a take Treadmill01. So a word does not count if its labels name many
    parts of a body, or if it leaves too few labels for a performer.
    """
    meanings = label_meanings(labels)
    things = np.array([_thing_named(label, meaning) for label, meaning in zip(labels, meanings)], str)
    is_equipment = things != ""
    for thing in set(things[is_equipment]):
        has_word = things == thing
        places = {meaning.places[0] for meaning in compress(meanings, has_word) if meaning.places}
        if len(places) >= FEWEST_PLACES or (~has_word).sum() < FEWEST_MARKERS:
            is_equipment &= ~has_word
    return is_equipment


def _thing_named(label: str, meaning: Meaning) -> str:
    """Return the first of the label's words that names a thing, or nothing."""
    words = words_of(label)
    pairs = [first + second for first, second in pairwise(words) if len(first) > 1 and second != "ball"]
    for word in (*words, *pairs):
        if word in _THINGS:
            return word
        if joined := _JOINED.fullmatch(word):
            return joined[1]
    if meaning.places:
        return ""
    things = PAIRED_THINGS.split()
    spellings = (*words, *(word[1:] for word in words if word[0] in "lr"))  # LBlock is one word
    if paired := next((word for word in spellings if word in things), ""):
        return paired
    is_sided = meaning.side or {"l", "r", "left", "right"} & set(words)
    return "" if is_sided else next((word for word in words if word in SINGLE_THINGS.split()), "")
