"""The report of a take in which only a range was solved again. The other frames keep what was said of them."""

from ...solver.judging.verdict import DOUBTFUL, Reason
from ...solver.reports.report import Report
from ...solver.reports.verdict_lines import is_doubtful

STANDING_DOUBTS = "standing_doubts"  # an entry of such a report: the first frame, last frame and cause of each
EARLIER = "earlier"  # the kind of the reason that they give

Doubt = tuple[int, int, str]


def patched_report(earlier: Report, latest: Report, first: int, last: int) -> Report:
    """Return the report once the `latest` solve has replaced those frames, in the take's numbers, of the `earlier`."""
    standing = [part for doubt in _doubts(earlier) for part in _outside(doubt, first, last)]
    own = [(first, last, latest["reasons"][0]["cause"])] if is_doubtful(latest) else []
    invented = list(dict.fromkeys([*earlier.get("invented", ()), *latest.get("invented", ())]))
    report = latest | {STANDING_DOUBTS: standing + own, "invented": invented}
    if own:
        return report
    if standing:
        _, _, cause = standing[0]
        reason = Reason(
            EARLIER,
            f"outside the range it is still the earlier solve, in which {cause}",
            "solve the whole take again to judge it",
        )
        return report | {"verdict": DOUBTFUL, "reasons": [reason._asdict()]}
    if not earlier.get("verdict"):  # a release without verdicts solved the other frames
        return report | {"verdict": None}
    return report


def _doubts(report: Report) -> list[Doubt]:
    if STANDING_DOUBTS in report:
        return report[STANDING_DOUBTS]
    if not is_doubtful(report):
        return []
    first = report["first_frame"]
    return [(first, first + report["frames"] - 1, report["reasons"][0]["cause"])]


def _outside(doubt: Doubt, first: int, last: int) -> list[Doubt]:
    """Return the parts of a doubt that lie before and after those frames."""
    start, end, cause = doubt
    parts = [(start, min(end, first - 1)), (max(start, last + 1), end)]
    return [(part_start, part_end, cause) for part_start, part_end in parts if part_start <= part_end]
