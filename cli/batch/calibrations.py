"""What a batch makes of a shared performer's calibration, and its record of that.

A take that fails or is doubtful is left out, and the others get just what they would get without it.
"""

from ...solver.judging.verdict import DOUBTFUL, FAILED, GOOD
from .fingerprints import file_stamp
from .folder import Item
from .groups import Group
from .pools import StepResult
from .records import Record


def is_calibrated(group: Group, record: Record, fingerprint: str) -> bool:
    """A performer stands until the options or its own takes change, so that new takes undo no finished ones."""
    if record.get("stamp") != fingerprint:
        return False
    if record["shared"] and not group.file.exists():
        return False
    present = [file_stamp(item.take) for item in group.subjects]
    return all(stamp in present for stamp in record["takes"])


def unsound_takes(group: Group, result: StepResult) -> dict[Item, str]:
    """Return the verdicts of the takes that the calibration of the group has shown to be unfit for it."""
    takes = group.calibrating
    if len(takes) == 1:  # it has a layout of its own, and so was compared with no other
        verdict = FAILED if result.failure else result.answer["verdict"]
        return {} if verdict == GOOD else {takes[0]: verdict}
    return {} if result.failure else {takes[each["number"]]: each["verdict"] for each in result.answer["left_out"]}


def must_calibrate_again(tried: Group, sound: Group) -> bool:
    """Say whether other takes are drawn now that the unsound ones are out, beside those that were calibrated on."""
    kept = [item for item in tried.calibrating if item not in sound.left_out]
    return sound.is_shared and sound.calibrating != kept


def calibration_record(group: Group, result: StepResult) -> Record:
    """Return the record of a group's last calibration, but for its fingerprint."""
    if not group.is_shared:  # mending any of its takes may change that
        return {"shared": False, "warnings": [], "takes": [file_stamp(item.take) for item in group.subjects]}
    record = {
        "shared": not result.failure,
        "warnings": [f"Calibrated on this take alone. {result.failure}"]
        if result.failure
        else result.answer["warnings"],
        "takes": [file_stamp(item.take) for item in group.calibrating],
    }
    for grade in (DOUBTFUL, FAILED):
        record[grade] = [file_stamp(item.take) for item, verdict in group.left_out.items() if verdict == grade]
    return record


def shares_performer(item: Item, record: Record) -> bool:
    """A doubtful take gets the body that the sound ones gave. One that failed is solved alone, which says why."""
    return record["shared"] and file_stamp(item.take) not in record.get(FAILED, ())


def calibration_notes(item: Item, record: Record) -> list[str]:
    if record["shared"] and file_stamp(item.take) in record.get(DOUBTFUL, ()):
        return [*record["warnings"], "It did not shape the performer, as its own calibration is doubtful."]
    return record["warnings"]
