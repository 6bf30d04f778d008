"""What each command does."""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from ..solver.body.smpl import load_model
from ..solver.capture.layout import read_layout, write_layout
from ..solver.capture.layout_lookup import find_layout, is_example
from ..solver.data.motion import Motion
from ..solver.errors import FleshoutError
from ..solver.export.amass import is_amass, read_amass
from ..solver.reports.quality import clean_up_line
from ..solver.reports.report import Report, error_line, layout_lines, merged, performer_line, take_lines, tissue_line
from ..solver.shape.plan_page import plan_drawing
from ..solver.shape.planner import plan_markers
from ..solver.simulation.routine import HIGHLIGHTS
from ..solver.solution import Solution, read_solutions
from ..solver.storage.drafts import scratch, writing
from ..solver.video.models import fetch_models, user_folder
from .batch.running import run_batch
from .chatter import blender_chatter_hidden
from .console import Console
from .inputs import named_inputs
from .outputs import check_choices, drafts_of, write_outputs
from .parser import SOLVE_FORMATS
from .solving import solve_to, whole_report, write_report


def info(chosen: Namespace, console: Console) -> None:
    report = console.run("read", chosen.take, source={"file": chosen.take}, options=chosen.options)
    console.result(*([json.dumps(report, indent=2)] if chosen.json else take_lines(report) + report["warnings"]))


def convert(chosen: Namespace, console: Console) -> None:
    with drafts_of([chosen.output], named_inputs(chosen), console) as drafts:
        files = {"source": {"file": chosen.take}, "out": drafts[chosen.output]}
        for warning in console.run("convert", chosen.take, options=chosen.options, **files):
            console.result(warning)


def label(chosen: Namespace, console: Console) -> None:
    if chosen.report and chosen.save_layout and chosen.report.resolve() == chosen.save_layout.resolve():
        raise FleshoutError(f"{chosen.report} is named as both layout and report; give them different names.")
    with drafts_of([chosen.output, chosen.save_layout, chosen.report], named_inputs(chosen), console) as drafts:
        outputs = {"out": drafts[chosen.output], "layout_out": drafts.get(chosen.save_layout)}
        report = console.run("label", chosen.take, source={"file": chosen.take}, options=chosen.options, **outputs)
        write_report(report, drafts.get(chosen.report))
        _print_performers([report, *report["others"]], console)


def calibrate(chosen: Namespace, console: Console) -> None:
    if chosen.output.suffix.lower() in SOLVE_FORMATS:
        raise FleshoutError(f"{chosen.output} would be a performer named like another kind of file; end it in .json.")
    if chosen.report and chosen.report.resolve() == chosen.output.resolve():
        raise FleshoutError(f"{chosen.output} is named as both performer and report; give them different names.")
    with drafts_of([chosen.output, chosen.report], named_inputs(chosen), console) as drafts:
        sources, out = [{"file": take} for take in chosen.takes], drafts[chosen.output]
        report = console.run("calibrate", chosen.takes[0], sources=sources, options=chosen.options, out=out)
        write_report(report, drafts.get(chosen.report))
        console.result(f"Performer: {performer_line(report)}", *report["warnings"])


def solve(chosen: Namespace, console: Console) -> None:
    check_choices(chosen, chosen.output)
    page = chosen.report and chosen.report.with_suffix(".html")
    with drafts_of([*chosen.output, chosen.report, page], named_inputs(chosen), console) as drafts:
        solutions, lines = solve_to(chosen.take, [drafts[path] for path in chosen.output], chosen, console)
        write_report(whole_report(solutions), drafts.get(chosen.report), drafts.get(page))
        _print_performers([solution.report for solution in solutions], console, lines)


def export(chosen: Namespace, console: Console) -> None:
    check_choices(chosen, chosen.output)
    with drafts_of(chosen.output, named_inputs(chosen), console) as drafts:
        takes = [_stored(path, chosen) for path in chosen.solves]
        lines = write_outputs(takes, [drafts[path] for path in chosen.output], chosen, console)
        about_files = [line for take in takes for line in take[0].warnings if not _has_points(take[0])]
        for line in (*about_files, *lines):
            console.result(line)


def batch(chosen: Namespace, console: Console) -> None:
    outcome = run_batch(chosen, console)
    if outcome.failed:
        raise FleshoutError(outcome.summary)
    console.result(outcome.summary)


def plan(chosen: Namespace, console: Console) -> None:
    with drafts_of(chosen.output, named_inputs(chosen), console) as drafts, scratch() as folder:
        if is_example(chosen.layout):
            files = {"out": folder / "take.npz", "layout_out": folder / "worn.json"}
            console.run("label", chosen.layout, source={"file": chosen.layout}, options={}, **files)
            worn = read_layout(files["layout_out"]).sites
        else:
            worn = find_layout(chosen.layout).sites if chosen.layout else ()
        found = plan_markers(worn, chosen.count)
        for path in drafts.values():
            if path.suffix == ".svg":
                with writing(path):
                    path.write_text(plan_drawing(found), "utf-8")
            else:
                write_layout(found.layout(path.stem), path)
        console.result(*found.lines())


def models(chosen: Namespace, console: Console) -> None:
    fetch_models(folder := chosen.output or user_folder(), console.progress)
    console.result(f"The models are in {folder}")


def demo(chosen: Namespace, console: Console) -> None:
    outputs = [chosen.output / f"sample{suffix}" for suffix in (".c3d", ".blend", ".png")]
    check_choices(chosen, outputs)
    with drafts_of(outputs, named_inputs(chosen), console) as drafts:
        take, blend, picture = drafts.values()
        console.run("simulate", take.name, out=take)
        solutions, lines = solve_to(take, [blend], chosen, console)
        _print_performers([solution.report for solution in solutions], console, lines)
        console.progress("Rendering")
        from ..scene.review.picture import write_picture

        with blender_chatter_hidden():
            write_picture(blend, HIGHLIGHTS, picture)


COMMANDS: dict[str, Callable[[Namespace, Console], None]] = {
    command.__name__: command for command in (demo, info, convert, label, calibrate, solve, export, batch, plan, models)
}


def _stored(path: Path, chosen: Namespace) -> list[Motion]:
    """Return the performers of a solve or of an AMASS file, as the options change them."""
    motions: list[Motion]
    if is_amass(path):
        motions = [read_amass(path, load_model(chosen.model, chosen.dmpl), chosen.up, chosen.rate)]
    elif chosen.up or chosen.rate:
        raise FleshoutError(
            f"{path} is a solve, whose up axis and rate are settled; for another frame rate, give --fps."
        )
    else:
        motions = list(read_solutions(path, (chosen.model, chosen.dmpl)))
    if chosen.subject:
        subjects = ", ".join(motion.subject for motion in motions) or "one without a name"
        motions = [motion for motion in motions if motion.subject.casefold() == chosen.subject.casefold()]
        if not motions:
            raise FleshoutError(f"{path} has no subject {chosen.subject}; it has {subjects}.")
    if chosen.exaggerate is not None:
        motions = [motion.exaggerated(chosen.exaggerate) for motion in motions]
    return [motion.between(*chosen.frames) for motion in motions] if chosen.frames else motions


def _has_points(motion: Motion) -> bool:
    """Tell whether it was solved from points, in which case its warnings were printed then."""
    return isinstance(motion, Solution) and bool(motion.labels)


def _print_performers(reports: Sequence[Report], console: Console, lines: Sequence[str] = ()) -> None:
    for number, report in enumerate(reports):
        console.result(*(layout_lines(report) if number else take_lines(report)))
        if "height_m" in report:
            console.result(f"Performer: {performer_line(report)}", tissue_line(report), error_line(report))
            console.result(*filter(None, [clean_up_line(report)]))
    for line in (*merged(*reports)["warnings"], *lines):
        console.result(line)
