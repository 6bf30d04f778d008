"""What the worker can be asked to do. Arguments and answers are JSON, and arrays travel in .npz files.

torch takes seconds to import, so only the jobs that need it do.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..capture.layout import write_layout
from ..capture.layout_lookup import find_layout, is_example
from ..capture.preparation import prepare
from ..capture.recognition import recognise
from ..capture.recordings import read_recording, write_recording
from ..capture.registry import WRITE_SUFFIXES
from ..capture.selection import check_muted, recorded_points
from ..capture.take import Stage, Take
from ..capture.take_arrays import read_take, write_take
from ..errors import FleshoutError
from ..face.expression import expression_of, write_expression
from ..options import Options
from ..performer import ModelFiles, read_performer, write_performer
from ..reports.report import Report, describe_take, merged
from ..retarget import job as retargeting
from ..shape.virtual_markers import virtual_take
from ..solution import model_take, read_solutions, write_solutions
from ..surroundings import read_surroundings
from ..video.models import fetch_models, user_folder

Progress = Callable[[str, float], None]
Source = dict[str, str]  # {"file": a user's C3D or TRC} or {"arrays": a take that write_take saved}


def check(progress: Progress) -> None:
    """Fail as a solve would if torch cannot be loaded. What is left of a half-deleted one may still import."""
    from torch import ones

    ones(2).sum()


def read(progress: Progress, source: Source, options: dict[str, Any], out: str | None = None) -> Report:
    """Describe a take. With `out`, also find its stage by the performer, and save it there as arrays, as labelled."""
    take, chosen = _take(source, options, progress), Options.from_json(options)
    check_muted([take], chosen.mute)
    prepared = prepare(take, chosen)
    if out and (chosen.floor is None or not (prepared.match or chosen.up)):
        with suppress(FleshoutError):  # markers that no body fits can still be imported and mended
            prepared = replace(prepared, stage=_pipeline(progress).staged(take, chosen, progress)[0].stage)
    if out:
        write_take(prepared.take, prepared.stage, Path(out))
    return describe_take(prepared, take.computed)


def subjects(progress: Progress, source: Source, options: dict[str, Any]) -> dict[str, Any]:
    """How long the take is, and for each labelled performer the prefix, the name, the layout and the markers' count."""
    take, chosen = _take(source, options, progress), Options.from_json(options)
    layout = find_layout(chosen.layout) if chosen.layout and not is_example(chosen.layout) else None
    matches, names = recognise(recorded_points(take).labels, layout), take.notes.subjects
    only = names[0] if len(names) == 1 and len(matches) < 2 else ""
    found = [[match.subject, match.subject or only, match.layout.name, len(match.sites)] for match in matches]
    return {"frames": len(take.points), "performers": found or [["", only, "", 0]]}


def convert(progress: Progress, source: Source, options: dict[str, Any], out: str) -> list[str]:
    """Answers with warnings."""
    take = _take(source, options, progress)
    return write_recording(take.in_units(prepare(take, Options.from_json(options)).take.units), Path(out))


def label(
    progress: Progress, source: Source, options: dict[str, Any], out: str, layout_out: str | None = None
) -> Report:
    """To a C3D or TRC without the ghosts, or to arrays with them."""
    take, chosen, pipeline = _take(source, options, progress), Options.from_json(options), _pipeline(progress)
    labelling = pipeline.label(take, chosen, progress)
    warnings = []
    if out.endswith(WRITE_SUFFIXES):
        warnings = write_recording(labelling.without_ghosts(), Path(out))
    else:
        write_take(labelling.mended(), Stage(), Path(out))
    if layout_out:
        write_layout(pipeline.measured_layout(labelling, chosen, Path(layout_out).stem), Path(layout_out))
    return merged(pipeline.labelling_report(take, labelling, chosen), {"warnings": warnings})


def calibrate(progress: Progress, sources: list[Source], options: dict[str, Any], out: str) -> Report:
    takes = [_take(source, options, progress) for source in sources]
    performer, report = _pipeline(progress).calibrate_performer(takes, Options.from_json(options), progress)
    write_performer(performer, Path(out))
    return report


def solve(
    progress: Progress,
    source: Source,
    options: dict[str, Any],
    out: str,
    around: str | None = None,
    known: dict[str, str] | None = None,
) -> None:
    """`known` gives performers' files by subject."""
    take, chosen = _take(source, options, progress), Options.from_json(options)
    added = read_surroundings(Path(around)) if around else None
    performers = {
        subject: read_performer(Path(path), (chosen.model, chosen.dmpl)) for subject, path in (known or {}).items()
    }
    write_solutions(_pipeline(progress).solve_all(take, chosen, progress, added, performers), Path(out))


def solve_video(
    progress: Progress, sources: list[str], options: dict[str, Any], out: str, around: str | None = None
) -> None:
    progress("Starting the solver", 0)
    from ..video.footage import read_footage
    from ..video.solving import solve_footage

    chosen, added = Options.from_json(options), read_surroundings(Path(around)) if around else None
    footage = read_footage([Path(source) for source in sources], chosen, progress)
    write_solutions(solve_footage(footage, chosen, progress, added), Path(out))


def follow_face(progress: Progress, clip: str, options: dict[str, Any], neutral: float | None, out: str) -> list[str]:
    """Answers with warnings."""
    progress("Starting the solver", 0)
    from ..video.face_finding import find_face

    points, rate, share = find_face(Path(clip), options.get("video_models"), progress)
    write_expression(expression_of(points, rate, neutral), Path(out))
    return [f"The face shows in only {share:.0%} of {Path(clip).name}, and moves evenly through the rest."] * (
        share < 0.9
    )


def find_face_on_mesh(progress: Progress, head: str, options: dict[str, Any]) -> list[list[float]] | None:
    progress("Looking at the character's face", 0)
    from ..video.face_finding import find_on_mesh

    with np.load(head) as stored:
        found = find_on_mesh(stored["vertices"], stored["triangles"], options.get("video_models"))
    return None if found is None else found.tolist()


def get_models(progress: Progress, folder: str | None) -> str:
    """Answers with where they are."""
    fetch_models(place := Path(folder) if folder else user_folder(), progress)
    return str(place)


def try_solve(progress: Progress, source: Source, options: dict[str, Any], out: str) -> str:
    """Answers with the reason if it fails, so that the markers can still be imported and mended."""
    try:
        solve(progress, source, options, out)
    except FleshoutError as error:
        return str(error)
    return ""


def write_markers(
    progress: Progress, solution: str, out: str, layout: str | None = None, model: ModelFiles = (None, None)
) -> list[str]:
    """Write the model's markers, or those that it would show in `layout`. Answers with warnings."""
    solutions = read_solutions(Path(solution), model)
    if not (layout or solutions[0].labels):
        raise FleshoutError(
            f"{solutions[0].take.name} has no markers for {Path(out).name}; name a layout of virtual ones."
        )
    return write_recording(virtual_take(solutions, find_layout(layout)) if layout else model_take(solutions), Path(out))


def retarget(progress: Progress, request: str, bone_map: dict[str, str], out: str) -> None:
    result = retargeting.retarget(retargeting.read_record(retargeting.Request, Path(request)), bone_map, progress)
    retargeting.write_record(result, Path(out))


def simulate(progress: Progress, out: str) -> None:
    progress("Making the sample take", 0)
    from ..simulation.sample import sample_take

    write_recording(sample_take(), Path(out))


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job
    for job in (
        check,
        read,
        subjects,
        convert,
        label,
        calibrate,
        solve,
        solve_video,
        follow_face,
        find_face_on_mesh,
        get_models,
        try_solve,
        write_markers,
        retarget,
        simulate,
    )
}


def _take(source: Source, options: dict[str, Any], progress: Progress) -> Take:
    progress("Reading", 0)
    return (
        read_recording(Path(source["file"]), Options.from_json(options))
        if "file" in source
        else read_take(Path(source["arrays"]))[0]
    )


def _pipeline(progress: Progress) -> Any:
    progress("Starting the solver", 0)
    from .. import pipeline

    return pipeline
