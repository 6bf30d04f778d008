"""What the worker can be asked to do. Arguments and answers are JSON, and arrays travel in .npz files.

torch and scipy take over a second to import, so only the jobs that need them do.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..capture.layout import write_layout
from ..capture.layout_lookup import find_layout, is_example
from ..capture.limits import NoMarkers
from ..capture.preparation import prepare, recognise_take
from ..capture.recordings import read_recording, write_recording
from ..capture.registry import READ_SUFFIXES, WRITE_SUFFIXES
from ..capture.selection import check_muted
from ..capture.take import Stage, Take
from ..capture.take_arrays import read_take, write_take
from ..clips.skeleton_clip import ClipAction, ClipRig
from ..data.motion_arrays import read_motion, write_props
from ..errors import FleshoutError
from ..face.expression import expression_of
from ..face.expression_arrays import write_expression
from ..options import Options
from ..performer import ModelFiles, Performer, read_performer, write_performer
from ..reports.report import Report, merged
from ..reports.sections import describe_take
from ..shape.virtual_markers import virtual_take
from ..solution import model_take, read_solutions, write_solutions
from ..stages.prop_fitting import fit_props
from ..storage.archives import write_arrays
from ..storage.records import read_record, write_record
from ..surroundings import read_surroundings
from ..video.kept_choices import is_video_solve
from .progress_callback import Progress
from .start_up import load_pipeline

Source = dict[str, str]  # {"file": a user's take} or {"arrays": a take that write_take saved}

STARTING = "Starting the solver"
WELL_SEEN_FACE = 0.9  # the share of a clip that must show the face; with less, the user is told

JOBS: dict[str, Callable[..., Any]] = {}
# What the process imports whenever it has no job, so that the next one need not wait for scipy.
IMPORTED_WHEN_IDLE = ("..clips.clip_solving", "..retarget.retarget_job")


def job(function: Callable[..., Any]) -> Callable[..., Any]:
    """Offer a function as a job under its own name. Its first argument takes the progress."""
    JOBS[function.__name__] = function
    return function


@job
def check(progress: Progress) -> None:
    """Fail as a solve would if a library cannot be loaded. What is left of a half-deleted one may still import."""
    from torch import ones

    ones(2).sum()
    from scipy.optimize import linear_sum_assignment

    linear_sum_assignment(np.eye(2))


@job
def read(progress: Progress, source: Source, options: dict[str, Any], out: str | None = None) -> Report:
    """Describe a take. With `out`, also find its stage by the performer, and save both there as arrays."""
    chosen = Options.from_json(options)
    take = _take(source, chosen, progress)
    check_muted([take], chosen.mute)
    prepared = prepare(take, chosen)
    if out:
        is_stage_known = chosen.floor is not None and (prepared.match or chosen.up)
        if not is_stage_known:
            with suppress(FleshoutError):  # markers that no body fits can still be imported and mended
                calibrated = _pipeline(progress).label_and_calibrate(take, chosen, progress)
                prepared = replace(prepared, stage=calibrated.prepared.stage)
        write_take(prepared.take, prepared.stage, Path(out))
    return describe_take(prepared, take.computed)


@job
def subjects(progress: Progress, source: Source, options: dict[str, Any]) -> dict[str, Any]:
    """Answer with the take's length, and with each labelled performer's prefix, name, layout and count of markers.

    Of a table that holds something else than markers, answer with why a batch passes it over.
    """
    chosen = Options.from_json(options)
    try:
        take = _take(source, chosen, progress)
    except NoMarkers as error:
        return {"skipped": str(error)}
    layout = find_layout(chosen.layout) if chosen.layout and not is_example(chosen.layout) else None
    matches = recognise_take(take, Options(), layout).matches
    names = take.notes.subjects
    only_name = names[0] if len(names) == 1 and len(matches) < 2 else ""
    found = [[match.subject, match.subject or only_name, match.layout.name, len(match.sites)] for match in matches]
    return {"frames": len(take.points), "performers": found or [["", only_name, "", 0]]}


@job
def convert(progress: Progress, source: Source, options: dict[str, Any], out: str) -> list[str]:
    """Write every point of a take. Answer with warnings."""
    chosen = Options.from_json(options)
    take = _take(source, chosen, progress)
    units = prepare(take, chosen).take.units
    return write_recording(take.in_units(units), Path(out))


@job
def label(
    progress: Progress,
    source: Source,
    options: dict[str, Any],
    out: str,
    layout_out: str | None = None,
    props_out: str | None = None,
) -> Report:
    """Label a take into a user's file without the ghosts, or into arrays with them. Props are in the take's axes."""
    chosen = Options.from_json(options)
    take = _take(source, chosen, progress)
    pipeline = _pipeline(progress)
    labelling = pipeline.label(take, chosen, progress)
    warnings = []
    if out.endswith(WRITE_SUFFIXES):
        warnings = write_recording(labelling.without_ghosts(), Path(out))
    else:
        write_take(labelling.mended(), Stage(), Path(out))
    if layout_out:
        write_layout(pipeline.measured_layout(labelling, chosen, Path(layout_out).stem), Path(layout_out))
    if props_out:
        write_props(fit_props(labelling.take, Stage(), labelling.props), Path(props_out))
    return merged(pipeline.labelling_report(take, labelling, chosen), {"warnings": warnings})


@job
def follow_props(progress: Progress, source: Source, labels: dict[str, list[str]], out: str) -> None:
    """Fit the props whose markers have those labels, in the take's axes."""
    write_props(fit_props(_take(source, Options(), progress), Stage(), labels), Path(out))


@job
def calibrate(progress: Progress, sources: list[Source], options: dict[str, Any], out: str) -> Report:
    chosen = Options.from_json(options)
    takes = [_take(source, chosen, progress) for source in sources]
    performer, report = _pipeline(progress).calibrate_performer(takes, chosen, progress)
    write_performer(performer, Path(out))
    return report


@job
def solve(
    progress: Progress,
    source: Source,
    options: dict[str, Any],
    out: str,
    around: str | None = None,
    known: dict[str, str] | None = None,
) -> None:
    """Solve a marker take. `known` gives performers' files by subject."""
    chosen = Options.from_json(options)
    take = _take(source, chosen, progress)
    surroundings = read_surroundings(Path(around)) if around else None
    performers = _performers(known or {}, chosen)
    write_solutions(_pipeline(progress).solve_all(take, chosen, progress, surroundings, performers), Path(out))


@job
def solve_together(
    progress: Progress,
    sources: list[Source],
    options: dict[str, Any],
    outs: list[str],
    around: str | None,
    known: list[dict[str, str]],
) -> None:
    """Solve marker takes in one pass, each into its own file. One that fails gets no file, and `solve` can say why."""
    _pipeline(progress)
    from ..many_takes import solve_takes

    chosen = Options.from_json(options)
    surroundings = read_surroundings(Path(around)) if around else None
    readable = {}
    for source, files, out in zip(sources, known, outs, strict=True):
        with suppress(FleshoutError):
            readable[out] = (_take(source, chosen, progress), _performers(files, chosen))
    takes = [take for take, _ in readable.values()]
    performers = [own for _, own in readable.values()]
    for out, outcome in zip(readable, solve_takes(takes, chosen, progress, surroundings, performers)):
        if not isinstance(outcome, FleshoutError):
            write_solutions(outcome, Path(out))


@job
def find_device(progress: Progress, options: dict[str, Any]) -> str:
    """Answer with "cpu" or "cuda", whichever a solve would use."""
    _pipeline(progress)
    from .device import chosen_device

    return chosen_device(Options.from_json(options).device).type


@job
def try_solve(progress: Progress, source: Source, options: dict[str, Any], out: str) -> str:
    """Answer with the reason if the solve fails, so that the markers can still be imported and mended."""
    try:
        solve(progress, source, options, out)
    except FleshoutError as error:
        return str(error)
    return ""


@job
def solve_video(
    progress: Progress, sources: list[str], options: dict[str, Any], out: str, around: str | None = None
) -> None:
    """Solve videos, folders of OpenPose files, or the saved solve of either."""
    progress(STARTING, 0)
    from ..video.footage import read_footage
    from ..video.solving import solve_footage
    from ..video.solving_again import solve_again

    chosen = Options.from_json(options)
    surroundings = read_surroundings(Path(around)) if around else None
    if is_video_solve(Path(sources[0])):
        solutions = solve_again(sources[0], chosen, progress, surroundings)
    else:
        solutions = solve_footage(read_footage(sources, chosen, progress), chosen, progress, surroundings)
    write_solutions(solutions, Path(out))


@job
def solve_keypoints(
    progress: Progress, footage: str, options: dict[str, Any], casting: dict[str, Any], out: str, around: str
) -> None:
    """Solve the packed footage that a scene keeps. `casting` has the fields of a `CastRequest`, and `has_new_lens`."""
    progress(STARTING, 0)
    from ..video.casting import CastRequest
    from ..video.footage_packing import unpack_footage
    from ..video.solving_again import solve_kept, with_lens

    chosen = Options.from_json(options)
    kept = unpack_footage(Path(footage).read_bytes(), "the take")
    if casting.pop("has_new_lens"):
        kept = with_lens(kept, chosen.lens)
    solutions = solve_kept(kept, chosen, progress, read_surroundings(Path(around)), CastRequest(**casting))
    write_solutions(solutions, Path(out))


@job
def read_video(progress: Progress, source: str, options: dict[str, Any]) -> Report:
    """Say who is in a video, in a folder of OpenPose files, or in the saved solve of either."""
    progress(STARTING, 0)
    from ..video.footage_report import describe_source

    return describe_source(Path(source), Options.from_json(options), progress)


@job
def count_frames(progress: Progress, clip: str) -> int:
    from ..video.decoding import open_clip

    return len(open_clip(Path(clip)).times)


@job
def read_clips(
    progress: Progress, rig: str, actions: list[str], bone_map: dict[str, str], options: dict[str, Any]
) -> list[Report]:
    """Describe each of a rig's actions. An empty `bone_map` is found."""
    from ..clips import clip_solving

    return clip_solving.describe_clips(*_clip(rig, actions), bone_map, Options.from_json(options))


@job
def solve_clips(
    progress: Progress,
    rig: str,
    actions: list[str],
    bone_map: dict[str, str],
    options: dict[str, Any],
    outs: list[str],
    around: str | None = None,
) -> None:
    """Solve each of a rig's actions into its own file, all with one performer. An empty `bone_map` is found."""
    from ..clips import clip_solving

    surroundings = read_surroundings(Path(around)) if around else None
    chosen = Options.from_json(options)
    solutions = clip_solving.solve_clips(*_clip(rig, actions), bone_map, chosen, progress, surroundings)
    for solution, out in zip(solutions, outs, strict=True):
        write_solutions(solution, Path(out))


@job
def follow_face(progress: Progress, clip: str, options: dict[str, Any], neutral: float | None, out: str) -> list[str]:
    """Read the expressions of a close-up, or of a take with markers on a face. Answer with warnings."""
    progress(STARTING, 0)
    path = Path(clip)
    if path.suffix.lower() in READ_SUFFIXES:
        from ..face_takes import follow_face_markers

        expression, warnings = follow_face_markers(read_recording(path), neutral)
        write_expression(expression, Path(out))
        return warnings
    from ..video.face_finding import find_face

    points, rate, share = find_face(Path(clip), options.get("video_models"), progress)
    write_expression(replace(expression_of(points, rate, neutral), source=Path(clip).name), Path(out))
    if share < WELL_SEEN_FACE:
        return [f"The face shows in only {share:.0%} of {Path(clip).name}, and moves evenly through the rest."]
    return []


@job
def find_face_on_mesh(progress: Progress, head: str, options: dict[str, Any]) -> list[list[float]] | None:
    progress("Looking at the character's face", 0)
    from ..video.face_finding import find_on_mesh

    with np.load(head) as stored:
        found = find_on_mesh(stored["vertices"], stored["triangles"], options.get("video_models"))
    return None if found is None else found.tolist()


@job
def get_models(progress: Progress, folder: str | None) -> str:
    """Download the video models. Answer with where they are."""
    from ..video.models import fetch_models, user_folder

    place = Path(folder) if folder else user_folder()
    fetch_models(place, progress)
    return str(place)


@job
def write_markers(
    progress: Progress, solution: str, out: str, layout: str | None = None, model: ModelFiles = (None, None)
) -> list[str]:
    """Write the model's markers, or those that it would show in `layout`. Answer with warnings."""
    progress("Placing the markers", 0)
    solutions = read_solutions(Path(solution), model)
    if not (layout or solutions[0].labels):
        raise FleshoutError(f"{solutions[0].name} has no markers for {Path(out).name}; name a layout of virtual ones.")
    take = virtual_take(solutions, find_layout(layout)) if layout else model_take(solutions)
    progress(f"Writing {Path(out).name}", 0)
    return write_recording(take, Path(out))


@job
def retarget(
    progress: Progress,
    motion: str,
    request: str,
    bone_map: dict[str, str],
    out: str,
    partners: Sequence[dict[str, Any]] = (),
) -> None:
    from ..retarget import retarget_job
    from ..retarget.messages import Request
    from ..retarget.partner_files import read_partner

    asked = read_record(Request, Path(request))
    others = [read_partner(partner) for partner in partners]
    write_record(retarget_job.retarget(read_motion(Path(motion)), asked, bone_map, progress, others), Path(out))


@job
def swing(progress: Progress, subject: str, bone_map: dict[str, str], plays: list[list[str]], out: str) -> list[str]:
    """Swing a character's chains under its own animation. Answer with warnings.

    `plays` has the files of each motion and of its keys. The second is not written if nothing swings in that motion.
    """
    progress("Finding what swings", 0)
    from ..retarget.puppet import bind
    from ..retarget.secondary.chain_finding import find_chains
    from ..retarget.secondary.played_swing import swing_of
    from ..retarget.secondary.swing_keys import swing_result
    from ..retarget.secondary.swing_messages import SwingSubject, UnswungMotion
    from ..retarget.style import Style

    asked = read_record(SwingSubject, Path(subject))
    binding = bind(asked.character, asked.response, bone_map)
    found = find_chains(asked.character, asked.response, binding, Style(), asked.request)
    write_record(swing_result(found), Path(out))
    for number, (played, keys) in enumerate(plays if found.swinging else ()):
        progress("Swinging", number / len(plays))
        if animation := swing_of(found, read_record(UnswungMotion, Path(played))):
            write_record(animation, Path(keys))
    return found.warnings


@job
def flesh(
    progress: Progress,
    request: str,
    bone_map: dict[str, str],
    auto_rigged: bool,
    out: str | None,
    patches: str | None,
    further: Sequence[list[str]] = (),
) -> None:
    """Simulate a figure's volumetric flesh. One that Fleshout rigged has the pose correctives that it was given.

    `patches` is a file for the tissue's keys as they are without a volume. Without `out`, that is all that is made.
    `further` has the files of each further performance and of its result.
    """
    progress("Binding the flesh", 0)
    from ..flesh.exchange import FleshRequest, Performance
    from ..retarget.auto_rigging import corrective_keys
    from ..retarget.puppet import bind
    from ..retarget.tissue_transfer import flesh_modes

    asked = read_record(FleshRequest, Path(request))
    subject = asked.subject
    if patches:
        modes = flesh_modes(subject.character, bind(subject.character, subject.response, bone_map))
        write_arrays(Path(patches), {"modes": modes})
        del modes
    if not out:
        return
    from ..flesh.job import simulate_each

    if auto_rigged:
        correctives = corrective_keys(bind(subject.character, subject.response, bone_map))
        bones = np.array([bone_map[joint] for joint in correctives.bones.tolist()])
        asked = replace(asked, subject=replace(subject, correctives=replace(correctives, bones=bones)))
    performances = [read_record(Performance, Path(path)) for path, _ in further]
    outs = [out, *(path for _, path in further)]
    for result, path in zip(simulate_each(asked, performances, bone_map, progress), outs):
        write_record(result, Path(path))


@job
def simulate(progress: Progress, out: str) -> None:
    progress("Making the sample take", 0)
    from ..simulation.sample import sample_take

    write_recording(sample_take(), Path(out))


def _take(source: Source, options: Options, progress: Progress) -> Take:
    progress("Reading", 0)
    if "file" in source:
        return read_recording(Path(source["file"]), options)
    take, _ = read_take(Path(source["arrays"]))
    return take


def _performers(files: dict[str, str], options: Options) -> dict[str, Performer]:
    return {subject: read_performer(Path(path), (options.model, options.dmpl)) for subject, path in files.items()}


def _clip(rig: str, actions: list[str]) -> tuple[ClipRig, list[ClipAction]]:
    return read_record(ClipRig, Path(rig)), [read_record(ClipAction, Path(action)) for action in actions]


def _pipeline(progress: Progress) -> ModuleType:
    progress(STARTING, 0)
    return load_pipeline()
