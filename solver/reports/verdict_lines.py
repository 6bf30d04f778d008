"""A verdict as entries of a report, and the lines that say it to a user."""

from ..judging.verdict import DOUBTFUL, Verdict
from .report import Report


def describe_verdict(verdict: Verdict) -> Report:
    return {"verdict": verdict.grade, "reasons": [reason._asdict() for reason in verdict.reasons]}


def is_doubtful(report: Report) -> bool:
    return report.get("verdict") == DOUBTFUL


def reason_lines(report: Report) -> list[str]:
    """Return a sentence for each reason. Advice that several share is given once, after the last of them."""
    reasons = report.get("reasons") or []
    lines = []
    for advice in dict.fromkeys(reason["advice"] for reason in reasons):
        *first, last = (reason["cause"] for reason in reasons if reason["advice"] == advice)
        lines += [*(f"{cause}." for cause in first), f"{last}; {advice}."]
    return [line[0].upper() + line[1:] for line in lines]


def verdict_lines(report: Report) -> list[str]:
    """Return the verdict with its reasons under it, or nothing for a solve from before there were verdicts."""
    if not report.get("verdict"):
        return []
    return [f"Verdict: {report['verdict']}", *(f"  {line}" for line in reason_lines(report))]


def doubt_lines(report: Report, judged: str = "solve") -> list[str]:
    """Return the verdict as one warning, or nothing if there is no doubt."""
    return [" ".join([f"The {judged} is doubtful.", *reason_lines(report)])] if is_doubtful(report) else []
