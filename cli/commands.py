"""What each command does."""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..solver.capture.layout import KEYPOINTS, Site, read_layout, write_layout
from ..solver.capture.layout_lookup import find_layout, is_example
from ..solver.capture.registry import is_clip
from ..solver.capture.take import is_footage
from ..solver.data.motion import Motion
from ..solver.declarations import Evidence
from ..solver.errors import FleshoutError
from ..solver.reports.clean_up import clean_up_line, invented_line
from ..solver.reports.report import (
    AVERAGE_BUILD,
    Report,
    error_line,
    footage_lines,
    layout_lines,
    merged,
    performer_line,
    take_lines,
    tissue_line,
)
from ..solver.reports.verdict_lines import doubt_lines, verdict_lines
from ..solver.shape.plan_page import plan_drawing
from ..solver.shape.planner import plan_markers
from ..solver.simulation.routine import HIGHLIGHTS
from ..solver.solution import Solution, report_of
from ..solver.storage.drafts import replacing_all, scratch, writing
from ..solver.video.models import fetch_models, user_folder
from .action_names import are_clips
from .action_warnings import summed_up
from .batch.running import run_batch
from .chatter import blender_chatter_hidden
from .clip_lines import info_lines, solved_lines
from .clips import describe_clip
from .console import Console
from .editing import edit_lines, edit_takes
from .faces import with_faces
from .formats import SOLVE_FORMATS
from .inputs import named_inputs
from .mesh_alone import is_for_mesh_alone, write_mesh_alone
from .outputs import check_choices, check_room, drafts_of, write_outputs
from .saved_solves import read_for_export
from .solving import check_joined, check_set, solutions_of, solve_joined, solve_to, whole_report, write_report
from .usage import evidence_of


def info(arguments: Namespace, console: Console) -> None:
    take = arguments.take
    _check_is_one_take(take)
    is_video = evidence_of(take) is Evidence.VIDEO
    if is_clip(take):
        report = describe_clip(take, arguments, console)
    elif is_video:
        report = console.run("read_video", take, source=take, options=arguments.options)
    else:
        report = console.run("read", take, source={"file": take}, options=arguments.options)
    if arguments.json:
        console.result(json.dumps(report, indent=2))
    elif is_clip(take):
        console.result(*info_lines(report, bool(arguments.action)))
    elif is_video:
        console.result(*footage_lines(report), *report["warnings"])
    else:
        console.result(*take_lines(report), *report["warnings"])


def convert(arguments: Namespace, console: Console) -> None:
    with drafts_of([arguments.output], named_inputs(arguments), console) as drafts:
        source = {"file": arguments.take}
        out = drafts[arguments.output]
        for warning in console.run("convert", arguments.take, source=source, options=arguments.options, out=out):
            console.result(warning)


def label(arguments: Namespace, console: Console) -> None:
    if _is_same_file(arguments.report, arguments.save_layout):
        raise FleshoutError(f"{arguments.report} is named as both layout and report; give them different names.")
    outputs = [arguments.output, arguments.save_layout, arguments.report]
    with drafts_of(outputs, named_inputs(arguments), console) as drafts:
        report = console.run(
            "label",
            arguments.take,
            source={"file": arguments.take},
            options=arguments.options,
            out=drafts[arguments.output],
            layout_out=drafts.get(arguments.save_layout),
        )
        write_report(report, drafts.get(arguments.report))
        _print_performers([report, *report["others"]], console)


def calibrate(arguments: Namespace, console: Console) -> None:
    output = arguments.output
    if output.suffix.lower() in SOLVE_FORMATS:
        raise FleshoutError(f"{output} would be a performer named like another kind of file; end it in .json.")
    if _is_same_file(arguments.report, output):
        raise FleshoutError(f"{output} is named as both performer and report; give them different names.")
    with drafts_of([output, arguments.report], named_inputs(arguments), console) as drafts:
        sources = [{"file": take} for take in arguments.takes]
        out = drafts[output]
        report = console.run("calibrate", arguments.takes[0], sources=sources, options=arguments.options, out=out)
        write_report(report, drafts.get(arguments.report))
        guesses = [AVERAGE_BUILD] if report["takes"][0]["layout"] == KEYPOINTS else []
        console.result(f"Performer: {performer_line(report)}", *guesses, *verdict_lines(report), *report["warnings"])


def solve(arguments: Namespace, console: Console) -> None:
    _check_is_one_take(arguments.take)
    check_choices(arguments, arguments.output)
    page = arguments.report and arguments.report.with_suffix(".html")
    with drafts_of([*arguments.output, arguments.report, page], named_inputs(arguments), console) as drafts:
        outputs = [drafts[path] for path in arguments.output]
        takes, lines = solve_to(arguments.take, outputs, arguments, console)
        solutions = solutions_of(takes)
        lines = edit_lines(takes) + lines
        write_report(whole_report(solutions), drafts.get(arguments.report), drafts.get(page))
        if is_clip(arguments.take):
            console.result(*solved_lines(solutions), *lines)
        else:
            _print_performers([solution.report for solution in solutions], console, lines)


def flesh(arguments: Namespace, console: Console) -> None:
    check_choices(arguments, arguments.output)
    console.progress("Starting Blender")
    from .own_animation import flesh_to

    write = write_mesh_alone if is_for_mesh_alone(arguments) else flesh_to
    with drafts_of(arguments.output, named_inputs(arguments), console) as drafts:
        console.result(*write(list(drafts.values()), arguments, console))


def export(arguments: Namespace, console: Console) -> None:
    for line in export_solves(arguments, console):
        console.result(line)
    console.result(*(f"Wrote {path}" for path in dict.fromkeys(arguments.output)))


def export_solves(arguments: Namespace, console: Console) -> list[str]:
    """Write the outputs of `export`, and return its warnings and a line on each character."""
    check_choices(arguments, arguments.output)
    if arguments.scene:
        check_set(arguments.scene)
    with replacing_all(list(dict.fromkeys(arguments.output)), named_inputs(arguments)) as drafts:
        takes = []
        for path in arguments.solves:
            console.progress(f"Reading {path.name}")
            takes.append(read_for_export(path, arguments))
        if are_clips(takes):
            check_room(arguments.output, len(takes), arguments)
        check_joined(arguments)
        join = partial(solve_joined, arguments=arguments, console=console)
        saved, lines = with_faces(list(zip(arguments.solves, takes)), arguments, console)
        edited = edit_takes(saved, arguments, join, console.progress)
        lines += write_outputs(edited, [drafts[path] for path in arguments.output], arguments, console)
    about_files = [line for take in takes for line in take[0].warnings if not _has_points(take[0])]
    doubts = {
        f"{motion.name} {motion.subject}".strip(): doubt_lines(report_of(motion)) for take in takes for motion in take
    }
    return list(dict.fromkeys(about_files)) + summed_up(doubts) + edit_lines(edited) + lines


def batch(arguments: Namespace, console: Console) -> None:
    outcome = run_batch(arguments, console)
    for line in outcome.doubts:
        console.result(line)
    if outcome.failed:
        raise FleshoutError(outcome.summary)
    console.result(outcome.summary)


def plan(arguments: Namespace, console: Console) -> None:
    with drafts_of(arguments.output, named_inputs(arguments), console) as drafts, scratch() as folder:
        planned = plan_markers(_worn_sites(arguments.layout, console, folder), arguments.count)
        for path in drafts.values():
            if path.suffix == ".svg":
                with writing(path):
                    path.write_text(plan_drawing(planned), "utf-8")
            else:
                write_layout(planned.layout(path.stem), path)
        console.result(*planned.lines())


def models(arguments: Namespace, console: Console) -> None:
    folder = arguments.output or user_folder()
    fetch_models(folder, console.progress)
    console.result(f"The models are in {folder}")


def demo(arguments: Namespace, console: Console) -> None:
    outputs = [arguments.output / f"sample{suffix}" for suffix in (".c3d", ".blend", ".png")]
    check_choices(arguments, outputs)
    with drafts_of(outputs, named_inputs(arguments), console) as drafts:
        take, blend, picture = drafts.values()
        console.run("simulate", take.name, out=take)
        (solved,), lines = solve_to(take, [blend], arguments, console)
        _print_performers(solved.reports(), console, lines)
        console.progress("Rendering")
        from ..scene.review.picture import write_picture

        with blender_chatter_hidden():
            write_picture(blend, HIGHLIGHTS, picture)


COMMANDS: dict[str, Callable[[Namespace, Console], None]] = {
    command.__name__: command
    for command in (demo, info, convert, label, calibrate, solve, flesh, export, batch, plan, models)
}


def _check_is_one_take(path: Path) -> None:
    if path.is_dir() and not any(map(is_footage, (path, *path.iterdir()))):  # footage has its own words
        raise FleshoutError(f"{path} is a folder; name a file in it, or solve all that it holds with batch.")


def _is_same_file(first: Path | None, second: Path | None) -> bool:
    return first is not None and second is not None and first.resolve() == second.resolve()


def _worn_sites(layout: str | None, console: Console, folder: Path) -> Sequence[Site]:
    """Return the sites of a layout, or those that calibration finds on a take."""
    if not layout:
        return ()
    if not is_example(layout):
        return find_layout(layout).sites
    measured = folder / "worn.json"
    console.run("label", layout, source={"file": layout}, options={}, out=folder / "take.npz", layout_out=measured)
    return read_layout(measured).sites


def _has_points(motion: Motion) -> bool:
    """Tell whether it was solved from points, in which case its warnings were printed then."""
    return isinstance(motion, Solution) and bool(motion.labels)


def _print_performers(reports: Sequence[Report], console: Console, lines: Sequence[str] = ()) -> None:
    """Print a summary of each performer, then all of their warnings, and then `lines`."""
    for number, report in enumerate(reports):
        about_markers = take_lines(report) if number == 0 else layout_lines(report)
        console.result(*about_markers)
        if "height_m" in report:  # the report of `label` has no body
            console.result(f"Performer: {performer_line(report)}", tissue_line(report), error_line(report))
            if clean_up := clean_up_line(report):
                console.result(clean_up)
            if invented := invented_line(report):
                console.result(invented)
            console.result(*verdict_lines(report))
    for line in (*merged(*reports)["warnings"], *lines):
        console.result(line)
