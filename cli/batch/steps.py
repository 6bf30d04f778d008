"""The steps of a batch, each of which runs in a host."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...solver.capture.formats import Likeness
from ...solver.capture.registry import is_clip, is_table, table_likeness
from ...solver.declarations import Evidence
from ...solver.errors import FleshoutError
from ...solver.reports.report import merged
from ...solver.reports.thumbnail import write_clip_thumbnail, write_thumbnail
from ...solver.solution import Solution
from ..action_names import by_action_name
from ..action_warnings import summed_up
from ..console import CHARACTER_LINE, Console
from ..inputs import named_inputs
from ..outputs import drafts_of, need_blender, write_outputs
from ..parser import narrowed_to
from ..solving import solutions_of, solve_to, solve_together, whole_report, write_report
from ..usage import evidence_of
from .index import ACTION, FIGURES, INVENTED, VERDICT
from .records import Record, write_record
from .videos import is_openpose_folder, is_video

OTHER_PEOPLE = 0.06  # metres of height between takes whose subjects only share a name


def survey(arguments: Namespace, console: Console, take: str) -> dict[str, Any]:
    """Return the take's length, and its performers or its actions. Or else, return why it is passed over."""
    if is_clip(Path(take)):
        need_blender(Path(take))
        from ..clip_reading import survey_clip

        return survey_clip(Path(take), arguments, console)
    if is_video(Path(take)):
        return {"frames": console.run("count_frames", take, clip=take)}
    if is_openpose_folder(Path(take)):
        if not arguments.rate:
            return {"skipped": f"{Path(take).name} has OpenPose files, which do not say their frame rate; give --rate."}
        return {"frames": len(list(Path(take).iterdir()))}
    if is_table(Path(take)) and table_likeness(Path(take)) <= Likeness.FAINT:
        return {"skipped": f"{Path(take).name} does not name the X, Y and Z of enough markers for a body."}
    found = console.run("subjects", take, source={"file": take}, options=arguments.options)
    if "skipped" in found and not is_table(Path(take)):  # a file that is named as a take should have been one
        raise FleshoutError(found["skipped"])
    return found


def calibrate(arguments: Namespace, console: Console, takes: list[str], subject: str, out: str) -> dict[str, Any]:
    """Write the takes' shared performer to `out`.

    Return its verdict, the takes that were left out of it, and any warning that the others are unlike.
    """
    options = dict(arguments.options)
    if subject:
        options["subject"] = subject
    sources = [{"file": take} for take in takes]
    report = console.run("calibrate", takes[0], sources=sources, options=options, out=out)
    heights = report.get("heights_m")  # of each take alone, if they fit badly together
    if heights and arguments.calibrate_per == "subject" and max(heights) - min(heights) > OTHER_PEOPLE:
        Path(out).unlink()
        raise FleshoutError(f"The takes with its subject's name show people of {min(heights)} to {max(heights)} m.")
    warnings = report["warnings"][:1] if heights else []
    return {"verdict": report["verdict"], "left_out": report["left_out_takes"], "warnings": warnings}


def find_device(arguments: Namespace, console: Console) -> str:
    return console.run("find_device", arguments.folder, options=narrowed_to(arguments, Evidence.MARKERS).options)


def solve_pass(
    arguments: Namespace, console: Console, takes: list[str], outs: list[str], performers: list[dict[str, str]]
) -> None:
    """Solve marker takes together, into the files that `solve` then writes their outputs from."""
    solve_together(takes, outs, performers, narrowed_to(arguments, Evidence.MARKERS), console)


def solve(
    arguments: Namespace,
    console: Console,
    take: str,
    outputs: list[list[str]],
    reports: list[str],
    performers: dict[str, str],
    record_file: str,
    record: Record,
    solved: str | None = None,
) -> Record:
    """Write the take's outputs and `reports`, which are the JSON, the page and the thumbnail.

    `outputs` has a list for each format: one file, or one for each action of a library.
    `solved` is the take's file from `solve_pass`, if it has one.
    The record is written last, with what was found, so that a take which was cut short does not count as done.
    """
    source = Path(take)
    arguments = narrowed_to(arguments, evidence_of(source))
    paths = [Path(path) for files in (*outputs, reports) for path in files]
    with drafts_of(paths, [take, *named_inputs(arguments)], console) as drafts:
        *files, (report, page, thumbnail) = ([drafts[Path(path)] for path in each] for each in (*outputs, reports))
        if is_clip(source):
            arguments.action = record["survey"]["actions"]
            solutions, warnings = _solve_clip(source, files, arguments, console)
            write_clip_thumbnail(solutions, thumbnail)
        else:
            own_files = [file for (file,) in files]
            takes, lines = solve_to(source, own_files, arguments, console, performers, Path(solved) if solved else None)
            solutions = solutions_of(takes)
            warnings = merged(*(solution.report for solution in solutions))["warnings"] + takes[0].warnings + lines
            write_thumbnail(max(solutions, key=lambda solution: solution.report["mean_error_mm"]), thumbnail)
        write_report(whole_report(solutions), report, page)
    record["warnings"] = [line for line in warnings if not line.startswith(CHARACTER_LINE)]
    record["bodies"] = [{name: solution.report.get(name) for name in (*FIGURES, *VERDICT)} for solution in solutions]
    for body, solution in zip(record["bodies"], solutions):
        body[INVENTED] = solution.report.get(INVENTED, [])
        body |= {name: solution.report[name] for name in ("posture", "posture_evidence") if name in solution.report}
    if is_clip(source):
        for body, name in zip(record["bodies"], by_action_name(solutions)):
            body[ACTION] = name
    write_record(Path(record_file), record)
    return record


def _solve_clip(
    clip: Path, files: list[list[Path]], arguments: Namespace, console: Console
) -> tuple[list[Solution], list[str]]:
    """Write each format's one file, or its file for each action. Return the solutions, and warnings."""
    whole = [paths[0] for paths in files if len(paths) == 1]
    takes, lines = solve_to(clip, whole, arguments, console)
    warnings = {take.captures[0].name: [*take.captures[0].warnings, *take.warnings] for take in takes}
    for take, own_files in zip(takes, zip(*(paths for paths in files if len(paths) > 1))):
        own_lines = write_outputs([take], own_files, arguments, console)
        warnings[take.captures[0].name] += [line for line in own_lines if not line.startswith(CHARACTER_LINE)]
    return solutions_of(takes), list(dict.fromkeys(summed_up(warnings) + lines))


STEPS: dict[str, Callable[..., Any]] = {
    step.__name__: step for step in (survey, calibrate, find_device, solve_pass, solve)
}
