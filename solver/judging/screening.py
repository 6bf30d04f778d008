"""Keep the takes that would spoil a performer out of a calibration on several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..capture.preparation import Prepared
from ..capture.take import Take
from ..errors import FleshoutError
from ..labeling.labelling import Labelling
from ..performer import Performer
from .verdict import FAILED, GOOD, Verdict


@dataclass(frozen=True, eq=False)
class JointCalibration:
    """One performer, calibrated on some takes together."""

    performer: Performer
    takes: Sequence[Prepared]
    labellings: Sequence[Labelling]
    verdict: Verdict  # of the take that fits them worst
    are_unlike: bool  # whether the markers sit differently from take to take


@dataclass(frozen=True)
class LeftOutTake:
    number: int  # its place among the given takes, from zero
    name: str
    grade: str  # of its own calibration
    why: str  # a sentence


@dataclass(frozen=True, eq=False)
class ScreenedCalibration:
    joint: JointCalibration
    left_out: Sequence[LeftOutTake] = ()
    heights: Sequence[float] = ()  # metres, of each kept take alone, if they had to be calibrated alone


Calibrate = Callable[[Sequence[Take]], JointCalibration]  # raises FleshoutError if the takes fail


def calibrate_screened(takes: Sequence[Take], calibrate: Calibrate) -> ScreenedCalibration:
    """Return what the good takes give as if the others were not there, or the doubtful ones if none is good.

    The takes are judged one by one only if they do not simply fit together, so sound ones cost no more.
    """
    if len(takes) == 1:
        return ScreenedCalibration(calibrate(takes))
    together = _attempt(calibrate, takes)
    if isinstance(together, JointCalibration) and together.verdict.grade == GOOD and not together.are_unlike:
        return ScreenedCalibration(together)

    alone = [_attempt(calibrate, [take]) for take in takes]
    fitted = {number: each for number, each in enumerate(alone) if isinstance(each, JointCalibration)}
    best_rank = min((each.verdict.rank for each in fitted.values()), default=None)
    kept = {number: each for number, each in fitted.items() if each.verdict.rank == best_rank}
    if len(kept) == len(takes):
        joint = together
    elif len(kept) > 1:
        joint = calibrate([takes[number] for number in kept])
    else:
        joint = alone[next(iter(kept), 0)]
    if isinstance(joint, FleshoutError):
        raise joint
    left_out = [_left_out(number, take, alone[number]) for number, take in enumerate(takes) if number not in kept]
    return ScreenedCalibration(joint, left_out, [each.performer.height for each in kept.values()])


def _attempt(calibrate: Calibrate, takes: Sequence[Take]) -> JointCalibration | FleshoutError:
    try:
        return calibrate(takes)
    except FleshoutError as error:
        return error


def _left_out(number: int, take: Take, alone: JointCalibration | FleshoutError) -> LeftOutTake:
    if isinstance(alone, FleshoutError):
        return LeftOutTake(number, take.name, FAILED, str(alone))
    _, cause, advice = alone.verdict.reasons[0]
    return LeftOutTake(number, take.name, alone.verdict.grade, f"It is doubtful, as {cause}; {advice}.")
