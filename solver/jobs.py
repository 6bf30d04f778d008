"""What the worker can be asked to do. Arguments and answers are JSON, and arrays travel in .npz files.

torch takes seconds to import, so only the jobs that need it do.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .capture.c3d import read_c3d, write_c3d
from .capture.preparation import check_muted, prepare
from .capture.storage import read_take, write_take
from .capture.take import Take
from .errors import FleshoutError
from .options import Options
from .performer import write_performer
from .report import Report, describe_take
from .solution import read_solution, write_solution

Progress = Callable[[str, float], None]
Source = dict[str, str]  # {"file": a user's C3D} or {"arrays": a take that write_take saved}


def read(progress: Progress, source: Source, options: dict[str, Any], out: str | None = None) -> Report:
    """Describe a take. With `out`, also find its floor by the performer's soles and save it there as arrays."""
    take, chosen = _take(source, progress), Options.from_json(options)
    check_muted([take], chosen)
    prepared = prepare(take, chosen)
    if out and prepared.match and chosen.floor is None:
        with suppress(FleshoutError):  # markers that no body fits can still be imported and mended
            prepared = _pipeline(progress).staged(take, chosen, progress)[0]
    if out:
        write_take(prepared.take, prepared.stage, Path(out))
    return describe_take(prepared, take.computed)


def convert(progress: Progress, source: Source, options: dict[str, Any], out: str) -> None:
    take = _take(source, progress)
    write_c3d(take.in_units(prepare(take, Options.from_json(options)).take.units), Path(out))


def calibrate(progress: Progress, sources: list[Source], options: dict[str, Any], out: str) -> Report:
    takes = [_take(source, progress) for source in sources]
    performer, report = _pipeline(progress).calibrate_performer(takes, Options.from_json(options), progress)
    write_performer(performer, Path(out))
    return report


def solve(progress: Progress, source: Source, options: dict[str, Any], out: str) -> None:
    take, chosen = _take(source, progress), Options.from_json(options)
    write_solution(_pipeline(progress).solve(take, chosen, progress), Path(out))


def write_markers(progress: Progress, solution: str, out: str) -> None:
    write_c3d(read_solution(Path(solution)).model_take(), Path(out))


def simulate(progress: Progress, out: str) -> None:
    progress("Making the sample take", 0)
    from .simulation.sample import sample_take

    write_c3d(sample_take(), Path(out))


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job for job in (read, convert, calibrate, solve, write_markers, simulate)
}


def _take(source: Source, progress: Progress) -> Take:
    progress("Reading", 0)
    return read_c3d(Path(source["file"])) if "file" in source else read_take(Path(source["arrays"]))[0]


def _pipeline(progress: Progress) -> Any:
    progress("Starting the solver", 0)
    from . import pipeline

    return pipeline
