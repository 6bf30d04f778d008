"""A verdict on a solve, and how the signs of a wrong body add up to one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, SupportsFloat

from ..errors import FleshoutError

GOOD = "good"
DOUBTFUL = "doubtful"
FAILED = "failed"
GRADES = (GOOD, DOUBTFUL, FAILED)  # the best first
MOST_REASONS = 3  # one fault shows in many signs, and a user reads only the first few
TELLING_STRENGTH = 0.4  # a weaker sign is no reason, unless it is the strongest


class Reason(NamedTuple):
    """Why a solve is not good."""

    kind: str  # a name for programs, such as "buried"
    cause: str  # a clause, such as "the body is 32 cm under the floor"
    advice: str  # a clause, such as "check the floor"


@dataclass(frozen=True)
class Verdict:
    """Whether a solve can be trusted, and if not, why."""

    grade: str  # one of GRADES
    reasons: tuple[Reason, ...] = ()  # the strongest first

    @property
    def rank(self) -> int:
        """Zero if it is good, and higher if it is worse."""
        return GRADES.index(self.grade)

    def refuse_if_failed(self, take: str) -> None:
        if self.grade == FAILED:
            _, cause, advice = self.reasons[0]
            raise FleshoutError(f"No one body fits the markers of {take}, as {cause}; {advice}.")


class Sign(NamedTuple):
    """One thing that may be wrong with a body."""

    strength: float  # zero if it is as in a right body, and one if it alone makes the body doubtful
    is_hopeless: bool
    reason: Reason


class Scale(NamedTuple):
    """Turns a measure into a sign. The measure may grow or fall as the body gets worse.

    strength = max(0, (value − usual) / (limit − usual))
    """

    usual: float  # right bodies hardly ever pass it
    limit: float  # where the measure alone makes a body doubtful
    hopeless: float | None = None  # where the body is surely of no use

    def strength(self, value: SupportsFloat) -> float:
        """A value that is no number has a strength of one, so that a body that has broken down is never good."""
        if math.isnan(value):
            return 1.0
        return max(0.0, (float(value) - self.usual) / (self.limit - self.usual))

    def sign(self, value: SupportsFloat, kind: str, cause: str, advice: str) -> Sign:
        strength = self.strength(value)
        is_hopeless = self.hopeless is not None and strength >= self.strength(self.hopeless)
        return Sign(strength, is_hopeless, Reason(kind, cause, advice))


def weigh(signs: Iterable[Sign]) -> Verdict:
    """Return the verdict. One hopeless sign fails a body. It is doubtful if Σ strength² ≥ 1.

    A wrong body is often a little off in several ways at once, and a right one that is unusual is so in one way.
    """
    ranked = sorted(signs, key=lambda sign: (sign.is_hopeless, sign.strength), reverse=True)
    if math.hypot(*(sign.strength for sign in ranked)) < 1:
        return Verdict(GOOD)
    strongest, *others = ranked[:MOST_REASONS]
    reasons = (strongest.reason, *(sign.reason for sign in others if sign.strength >= TELLING_STRENGTH))
    return Verdict(FAILED if strongest.is_hopeless else DOUBTFUL, reasons)
