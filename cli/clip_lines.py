"""What `info` and `solve` print about clips."""

import shutil
from collections.abc import Mapping, Sequence

from ..solver.errors import counted, listed
from ..solver.reports.clean_up import clean_up_line
from ..solver.reports.report import Report, clip_axes_line, performer_line, seconds_of, take_lines
from ..solver.reports.verdict_lines import doubt_lines, is_doubtful, verdict_lines
from ..solver.solution import Solution
from .action_names import by_action_name
from .action_warnings import summed_up

COLUMN_GAP = "    "


def info_lines(report: Report, were_named: bool) -> list[str]:
    """Return the text of `info`, from its report. Whoever named the actions needs no list of the others."""
    listing = {action["name"]: action["seconds"] for action in report["actions"]}
    if "frames" not in report:  # a library of which no action was chosen
        rig = f"{report['take']}: {_rig_line(report)}"
        advice = "Choose with --action NAME, or take --action all."
        return [rig, *action_table(listing), advice, *report["warnings"]]
    described = [report, *report["others"]]
    lines = [line for each in described for line in take_lines(each)]
    if len(listing) > len(described) and not were_named:
        lines += action_table(listing)
    return lines + summed_up({each["take"]: each["warnings"] for each in described})


def action_table(listing: Mapping[str, float]) -> list[str]:
    """Return a heading, and the actions with their seconds in as many columns as the terminal has room for."""
    name_width = max(map(len, listing))
    cells = [f"{name:{name_width}} {_length(seconds):>8}" for name, seconds in listing.items()]
    column_count = max(1, shutil.get_terminal_size().columns // (len(cells[0]) + len(COLUMN_GAP)))
    row_count = -(-len(cells) // column_count)
    rows = [f"  {COLUMN_GAP.join(cells[row::row_count])}" for row in range(row_count)]
    return [f"{counted(len(listing), 'action')}:", *rows]


def solved_lines(solutions: Sequence[Solution]) -> list[str]:
    """Return a summary of the solved actions and their warnings, whose length does not grow with their number."""
    reports = {name: solution.report for name, solution in by_action_name(solutions).items()}
    first = solutions[0].report
    if len(reports) == 1:
        lines = [*take_lines(first), f"Performer: {performer_line(first)}", clean_up_line(first)]
        return [*filter(None, lines), *verdict_lines(first), *first["warnings"]]
    rates = sorted({report["rate"] for report in reports.values()})
    rate = f"{rates[0]:g}" if len(rates) == 1 else f"{rates[0]:g} to {rates[-1]:g}"
    seconds = sum(map(seconds_of, reports.values()))
    lines = [f"{len(reports)} actions at {rate} Hz ({seconds:.1f} s): {listed(reports)}"]
    lines += dict.fromkeys(map(_rig_line, reports.values()))
    for title, entry in (
        ("Loops", "loops"),
        ("Calibration pose left out", "calibration_frames"),
        ("Jitter removed", "denoising"),
    ):
        if names := [name for name, report in reports.items() if report[entry]]:
            lines.append(f"{title}: {listed(names)}")
    lines.append(f"Performer: {performer_line(first)}")
    doubted = [name for name, report in reports.items() if is_doubtful(report)]
    lines.append(f"Verdict: doubtful for {listed(doubted)}" if doubted else "Verdict: good")
    return lines + summed_up({name: doubt_lines(report) + report["warnings"] for name, report in reports.items()})


def _rig_line(report: Report) -> str:
    bones = counted(len(report["bone_map"]), "bone")
    return f"{clip_axes_line(report)}; {bones} mapped; rest pose: {report['rest_pose']}"


def _length(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds else "a pose"
