"""What each command does. A command writes all of its outputs or none."""

import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from ..solver.capture.take import TAKE_FORMATS
from ..solver.errors import FleshoutError
from ..solver.files import replacing, scratch
from ..solver.quality import clean_up_line
from ..solver.report import Report, error_line, layout_lines, merged, performer_line, take_lines, tissue_line
from ..solver.report_page import report_page
from ..solver.retarget.bone_map import read_bone_map
from ..solver.retarget.cartoons import check_sources
from ..solver.simulation.routine import HIGHLIGHTS
from ..solver.solution import Solution, read_solutions
from ..solver.surroundings import SET_FORMATS
from .console import Console
from .parser import SOLVE_FORMATS

LONG_TAKE = 20_000  # frames


def info(chosen: Namespace, console: Console) -> None:
    report = console.run("read", chosen.take, source={"file": chosen.take}, options=chosen.options)
    console.result(*([json.dumps(report, indent=2)] if chosen.json else take_lines(report) + report["warnings"]))


def convert(chosen: Namespace, console: Console) -> None:
    with _drafts([chosen.output], [chosen.take], console) as drafts:
        console.run(
            "convert", chosen.take, source={"file": chosen.take}, options=chosen.options, out=drafts[chosen.output]
        )


def label(chosen: Namespace, console: Console) -> None:
    if chosen.report and chosen.save_layout and chosen.report.resolve() == chosen.save_layout.resolve():
        raise FleshoutError(f"{chosen.report} is named as both layout and report; give them different names.")
    with _drafts([chosen.output, chosen.save_layout, chosen.report], [chosen.take, chosen.layout], console) as drafts:
        outputs = {"out": drafts[chosen.output], "layout_out": drafts.get(chosen.save_layout)}
        report = console.run("label", chosen.take, source={"file": chosen.take}, options=chosen.options, **outputs)
        _write_report(report, drafts.get(chosen.report))
        _print_performers([report, *report["others"]], console)


def calibrate(chosen: Namespace, console: Console) -> None:
    if chosen.output.suffix.lower() in SOLVE_FORMATS:
        raise FleshoutError(f"{chosen.output} would be a performer named like another kind of file; end it in .json.")
    if chosen.report and chosen.report.resolve() == chosen.output.resolve():
        raise FleshoutError(f"{chosen.output} is named as both performer and report; give them different names.")
    with _drafts([chosen.output, chosen.report], [*chosen.takes, chosen.layout], console) as drafts:
        sources, out = [{"file": take} for take in chosen.takes], drafts[chosen.output]
        report = console.run("calibrate", chosen.takes[0], sources=sources, options=chosen.options, out=out)
        _write_report(report, drafts.get(chosen.report))
        console.result(f"Performer: {performer_line(report)}", *report["warnings"])


def solve(chosen: Namespace, console: Console) -> None:
    check_sources(chosen.character)
    if chosen.bone_map:
        read_bone_map(chosen.bone_map)
    inputs = [chosen.take, chosen.performer, chosen.layout, chosen.bone_map, chosen.scene, *chosen.character]
    page = chosen.report and chosen.report.with_suffix(".html")
    with _drafts([*chosen.output, chosen.report, page], inputs, console) as drafts:
        outputs = [drafts[path] for path in chosen.output]
        first, *others = (solution.report for solution in _solve_to(chosen.take, outputs, chosen, console))
        _write_report(first | {"others": others}, drafts.get(chosen.report))
        if page:
            drafts[page].write_text(report_page(first | {"others": others}), "utf-8")


def demo(chosen: Namespace, console: Console) -> None:
    with _drafts([chosen.output / f"sample{suffix}" for suffix in (".c3d", ".blend", ".png")], [], console) as drafts:
        take, blend, picture = drafts.values()
        console.run("simulate", take.name, out=take)
        _solve_to(take, [blend], chosen, console)
        console.progress("Rendering")
        from ..scene.picture import write_picture

        with _blender_chatter_hidden():
            write_picture(blend, HIGHLIGHTS, picture)


COMMANDS: dict[str, Callable[[Namespace, Console], None]] = {
    command.__name__: command for command in (demo, info, convert, label, calibrate, solve)
}


def _solve_to(take: Path, outputs: Sequence[Path], chosen: Namespace, console: Console) -> list[Solution]:
    options, about_characters = chosen.options, list[str]()

    def furnish() -> None:
        from .characters import add_characters
        from .sets import add_set

        if chosen.scene:
            add_set(chosen.scene)
        about_characters.extend(add_characters(chosen, console))

    with scratch() as folder:
        solved = Path(folder, "solve.npz")
        around = _saved_set(chosen.scene, Path(folder, "around.npz")) if chosen.scene else None
        console.run("solve", take, source={"file": take}, options=options, out=solved, around=around)
        solutions = read_solutions(solved)
        for path in outputs:
            console.progress(f"Writing {path.name}")
            if path.suffix == ".npz":
                shutil.copyfile(solved, path)
            elif path.suffix in TAKE_FORMATS:
                console.run("write_markers", take, solution=solved, out=path)
            else:
                from ..scene.bake import write_blend

                if len(solutions[0].translations) > LONG_TAKE:
                    console.worker.stop()  # it holds on to memory that Blender now needs
                with _blender_chatter_hidden():
                    write_blend(solutions, options, path, furnish)
    _print_performers([solution.report for solution in solutions], console)
    for line in dict.fromkeys(about_characters):
        console.result(line)
    return solutions


def _saved_set(source: Path, out: Path) -> Path:
    if source.suffix.lower() not in SET_FORMATS:
        raise FleshoutError(f"{source} is in no format that a set is read from; give a {', '.join(SET_FORMATS)} file.")
    if not source.is_file():
        raise FleshoutError(f"{source} does not exist; check the path.")
    _need_blender(source)
    from .sets import save_set

    with _blender_chatter_hidden():
        save_set(source, out)
    return out


def _need_blender(path: Path) -> None:
    if "bpy" not in sys.modules and not find_spec("bpy"):
        raise FleshoutError(f"{path} needs Blender; install bpy, or run this as blender -b -c fleshout.")


def _print_performers(reports: Sequence[Report], console: Console) -> None:
    for number, report in enumerate(reports):
        console.result(*(layout_lines(report) if number else take_lines(report)))
        if "height_m" in report:
            console.result(f"Performer: {performer_line(report)}", tissue_line(report), error_line(report))
            console.result(*filter(None, [clean_up_line(report)]))
    for warning in merged(*reports)["warnings"]:
        console.result(warning)


def _write_report(report: Report, path: Path | None) -> None:
    if path:
        path.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", "utf-8")


@contextmanager
def _drafts(
    outputs: Sequence[Path | None], inputs: Sequence[Path | str | None], console: Console
) -> Iterator[dict[Path, Path]]:
    """A draft for each output, made before the work starts so that a bad path costs no wait."""
    paths = list(dict.fromkeys(filter(None, outputs)))
    for path in paths:
        if path.is_dir():
            raise FleshoutError(f"{path} is a folder; name a file to write.")
        if path.exists() and any(Path(used).exists() and path.samefile(used) for used in inputs if used):
            raise FleshoutError(f"{path} is an input, and would be overwritten; give the output another name.")
        if path.suffix.lower() == ".blend":
            _need_blender(path)
    with ExitStack() as stack:
        yield {path: stack.enter_context(replacing(path)) for path in paths}
    console.result(*(f"Wrote {path}" for path in paths))


@contextmanager
def _blender_chatter_hidden() -> Iterator[None]:
    """Blender prints each save and each render sample to standard output."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
