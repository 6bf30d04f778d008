"""Take → Performer → Solution. Works from arrays alone: it needs torch, but neither ezc3d nor bpy."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from .arrays import Array, without_sign_jumps
from .body.fingers import fingers_above_floor
from .body.model import BodyModel, load_body
from .capture.layout import Layout, built_in_layouts, find_layout, is_example, label_key
from .capture.preparation import Prepared, check_muted, chosen_subject, prepare, prepare_labelled
from .capture.recognition import FEWEST_MARKERS, anonymous, bare, recognise
from .capture.take import Stage, Take
from .errors import FleshoutError
from .fitting.calibration import Calibration, calibrate
from .fitting.fingers import follow_fingers
from .fitting.flesh import Flesh
from .fitting.kinematics import Skeleton, SkinPoints
from .fitting.poses import Poses
from .fitting.tracking import WINDOW, track
from .labeling.labeler import label_take
from .labeling.labelling import Labelling
from .options import Options
from .performer import Performer, read_performer
from .report import (
    Report,
    describe_errors,
    describe_labelling,
    describe_performer,
    describe_placements,
    describe_take,
    describe_tissue,
    merged,
)
from .solution import Solution
from .tissue.dynamics import Dynamics

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished

HOPELESS_ERROR = 0.025  # metres, as the median of the calibrated frames
HUMAN_HEIGHTS = (0.8, 2.6)  # metres
HUMAN_BMIS = (9.0, 70.0)
MOVED_MARKERS = (1.5, 0.003)  # a saved performer's markers have moved if the error grew by this factor and these metres


def _silent(stage: str, share: float) -> None:
    pass


@torch.inference_mode()
def label(take: Take, options: Options | None = None, progress: Progress = _silent) -> Labelling:
    """Label what the take leaves unlabelled, and overrule what is plainly wrong."""
    options = options or Options()
    labelling = _labelled(take, options, chosen_layout(options), progress)
    check_muted([take, labelling.take], options)
    return labelling


def labelling_report(take: Take, labelling: Labelling, options: Options) -> Report:
    """Of the first performer, with those of the rest under "others"."""
    everyone = [replace(prepared, other_subjects=()) for prepared in _prepared(take, labelling, options)]
    first, *others = (merged(describe_take(p, take.computed), describe_labelling(labelling, p)) for p in everyone)
    return first | {"others": others}


@torch.inference_mode()
def chosen_layout(options: Options) -> Layout | None:
    if not is_example(options.layout):
        return find_layout(options.layout) if options.layout else None
    from .capture.c3d import read_c3d  # only this needs ezc3d

    example, plain = read_c3d(Path(str(options.layout))), Options(device=options.device)
    if len(set(example.labels) - anonymous(example)) < FEWEST_MARKERS:
        raise FleshoutError(f"{example.name} has no labels to make a layout of; give a labelled take.")
    labelling = _labelled(example, replace(plain, relabel=False), None, _silent)
    return measured_layout(labelling, plain, Path(example.name).stem)


@torch.inference_mode()
def measured_layout(labelling: Labelling, options: Options, name: str) -> Layout:
    """The labels of the chosen performer, each where calibration finds its marker."""
    prepared = _prepared(labelling.take, labelling, options)[0]
    match, performer = prepared.matched(), _calibrated([prepared], options, None, _silent).performer
    layout = performer.measured_layout(name, {site.label: bare(n, match.subject) for n, site in match.sites.items()})
    fingers = [replace(site, label=bare(n, match.subject)) for n, site in match.fingers.items()]
    return replace(layout, sites=(*layout.sites, *fingers))


@torch.inference_mode()
def calibrate_performer(
    takes: Sequence[Take], options: Options | None = None, progress: Progress = _silent
) -> tuple[Performer, Report]:
    """One performer from takes that were recorded with the same markers in place."""
    options = options or Options()
    given = chosen_layout(options)
    counts = [len(match.sites) if (match := _by_its_labels(take, options, given).match) else 0 for take in takes]
    fullest = takes[int(np.argmax(counts))]
    first = _labelled(fullest, options, given, progress)
    layout = _prepared(fullest, first, options)[0].matched().layout
    labellings = [first if take is fullest else _labelled(take, options, layout, progress) for take in takes]
    check_muted([*takes, *(labelling.take for labelling in labellings)], options)
    prepared = [_prepared(take, labelling, options)[0] for take, labelling in zip(takes, labellings)]
    performer = _calibrated(prepared, options, None, progress).performer
    parts = [
        merged(describe_take(each), describe_labelling(labelling, each), describe_placements(performer, each.matched()))
        for each, labelling in zip(prepared, labellings)
    ]
    return performer, merged(
        describe_performer(performer), {"takes": parts}, *({"warnings": p["warnings"]} for p in parts)
    )


def solve(take: Take, options: Options | None = None, progress: Progress = _silent) -> Solution:
    """The performer that the options name, or else the one with most markers."""
    return _solve(take, options or Options(), progress, everyone=False)[0]


def solve_all(take: Take, options: Options | None = None, progress: Progress = _silent) -> list[Solution]:
    """Every performer, unless the options name or describe one."""
    options = options or Options()
    one = options.subject or options.performer or options.height or options.mass or options.sex
    return _solve(take, options, progress, everyone=not one)


@torch.inference_mode()
def staged(take: Take, options: Options, progress: Progress = _silent) -> tuple[Prepared, Performer, list[str]]:
    """The labelled take with its floor under the performer's soles, the performer, and warnings."""
    known = read_performer(Path(options.performer)) if options.performer else None
    labelling = _labelled_for(take, options, known, progress)
    return _on_its_floor(_prepared(take, labelling, options)[0], options, known, progress)


@torch.inference_mode()
def _solve(take: Take, options: Options, progress: Progress, everyone: bool) -> list[Solution]:
    started, known = time.perf_counter(), read_performer(Path(options.performer)) if options.performer else None
    labelling = _labelled_for(take, options, known, progress)
    labelling_seconds, solutions = round(time.perf_counter() - started, 3), list[Solution]()
    for prepared in _prepared(take, labelling, options)[: None if everyone else 1]:
        prepared = replace(prepared, other_subjects=()) if everyone or options.subject else prepared
        if solutions:  # they share the first one's stage
            prepared, options = replace(prepared, stage=solutions[0].stage), replace(options, floor=0.0)
        try:
            solution = _solved(prepared, options, known, progress)
        except FleshoutError:
            if not solutions:
                raise
            solutions[0].report["warnings"].append(f"No body fits the markers of {prepared.matched().subject}.")
            continue
        about_take = merged(describe_take(prepared, take.computed), describe_labelling(labelling, prepared))
        solution.report["seconds"]["labelling"] = labelling_seconds
        solutions.append(replace(solution, report=merged(about_take, solution.report)))
    return solutions


def _by_its_labels(take: Take, options: Options, layout: Layout | None) -> Prepared:
    prepared = prepare(take, replace(options, subject=None), layout)
    if options.layout and not prepared.match and (other := next(iter(recognise(take.labels)), None)):
        fitting = f"{other.layout.name} fits them"
        raise FleshoutError(f"{take.name} has too few of the labels of the layout {options.layout}; {fitting}.")
    return prepared


def _labelled(take: Take, options: Options, layout: Layout | None, progress: Progress) -> Labelling:
    progress("Labelling", 0)
    recorded = prepare(take, replace(options, subject=None, floor=None), layout).take
    labelling = label_take(recorded, layout, options, _device(options.device), lambda done: progress("Labelling", done))
    if not labelling.matches:
        Prepared(recorded, Stage(), None, (), ()).matched()
    return labelling


def _labelled_for(take: Take, options: Options, known: Performer | None, progress: Progress) -> Labelling:
    """In the layout that is asked for, or else in the known performer's if that suits the take as well as any."""
    layout = chosen_layout(options)
    match = _by_its_labels(take, options, layout).match
    if known and known.placements and not layout:
        usual = built_in_layouts().get(known.layout, Layout(known.layout, "", ()))
        extra = [site for site in known.measured_layout().sites if label_key(site.label) not in usual.site_by_key]
        own = replace(usual, sites=(*usual.sites, *extra))
        count = max((len(each.sites) for each in recognise(take.labels, own)), default=0)
        raw = len(anonymous(take)) > len(take.labels) / 2
        layout = own if (count >= len(match.sites) if match else count or raw) else None
    labelling = _labelled(take, options, layout, progress)
    check_muted([take, labelling.take], options)
    return labelling


def _prepared(whole: Take, labelling: Labelling, options: Options) -> list[Prepared]:
    """For each performer, the chosen one first."""
    chosen = chosen_subject(whole, labelling.matches, options.subject)
    return [
        prepare_labelled(
            whole, labelling.take, match, tuple(m.subject for m in labelling.matches if m is not match), options
        )
        for match in sorted(labelling.matches, key=lambda match: match is not chosen)
    ]


def _on_its_floor(
    prepared: Prepared, options: Options, known: Performer | None, progress: Progress
) -> tuple[Prepared, Performer, list[str]]:
    calibration, notes = None, []
    if known and known.layout == prepared.matched().layout.name:
        calibration = _calibrated([prepared], options, known, progress, checked=False)
        if calibration.performer.error > known.error * MOVED_MARKERS[0] + MOVED_MARKERS[1]:
            calibration = None
    if calibration is None:
        notes = ["The markers sit differently than on the saved performer, so only the shape was reused."] * bool(known)
        calibration = _calibrated([prepared], options, known and replace(known, placements={}), progress)
    return prepared.on_floor(calibration.floors[0] if options.floor is None else 0), calibration.performer, notes


def _solved(prepared: Prepared, options: Options, known: Performer | None, progress: Progress) -> Solution:
    started = time.perf_counter()
    prepared, performer, notes = _on_its_floor(prepared, options, known, progress)
    calibrated, match, take, body = time.perf_counter(), prepared.matched(), prepared.take, load_body()

    skeleton = Skeleton(body, _device(options.device), torch.float32)
    points = SkinPoints(skeleton, performer.shape, *performer.rest_markers([s.label for s in match.sites.values()]))
    flesh = Flesh(points, Dynamics(performer.shape, options.stiffness, options.damping), firm=not options.tissue)
    poses, tissue = track(
        points, flesh, prepared.markers, take.rate, options.smoothing, lambda done: progress("Tracking", done)
    )
    translations = poses.translations.cpu().numpy()
    rotations = fingers_above_floor(body, performer.shape, _local_rotations(body, poses), translations, take.rate)
    on_fingers = prepared.stage.to_scene(take.select(tuple(match.fingers)).metres)
    motion = rotations, translations
    rotations, fingers = follow_fingers(
        body, performer.shape, motion, on_fingers, list(match.fingers.values()), take.rate
    )
    labels, markers = match.labels, np.concatenate([_model_markers(points, poses, tissue), fingers], axis=1)
    solution = Solution(
        prepared.take, prepared.stage, performer, rotations, translations, labels, markers, {}, tissue, 1
    )
    errors = solution.errors
    if options.exaggerate != 1:
        markers = np.concatenate([_model_markers(points, poses, tissue * np.float32(options.exaggerate)), fingers], 1)
    measured = flesh.estimator.measured(np.isfinite(errors).mean(axis=0)[: len(match.sites)])
    seconds = {"calibration": round(calibrated - started, 3), "tracking": round(time.perf_counter() - calibrated, 3)}
    report = merged(
        {"floor_m": prepared.stage.floor},
        describe_performer(performer),
        {"device": skeleton.device.type, "seconds": seconds, "warnings": notes},
        describe_placements(performer, match),
        describe_tissue(measured if options.tissue else {}),
        describe_errors(errors, labels, prepared.take.first_frame),
    )
    return replace(solution, markers=markers, exaggeration=options.exaggerate, report=report)


def _calibrated(
    takes: Sequence[Prepared], options: Options, known: Performer | None, progress: Progress, checked: bool = True
) -> Calibration:
    progress("Calibrating", 0)
    sites = {site.label: site for take in takes for site in take.matched().sites.values()}
    columns = []
    for take in takes:
        columns.append(np.full((len(take.markers), len(sites), 3), np.nan, np.float32))
        columns[-1][:, [list(sites).index(site.label) for site in take.matched().sites.values()]] = take.markers
    skeleton = Skeleton(load_body(), _device(options.device), torch.float64)
    found = calibrate(
        skeleton, list(sites.values()), columns, options, known, lambda done: progress("Calibrating", done)
    )
    performer = replace(found.performer, layout=takes[0].matched().layout.name)
    height = performer.height
    human = HUMAN_HEIGHTS[0] < height < HUMAN_HEIGHTS[1] and HUMAN_BMIS[0] < performer.mass / height**2 < HUMAN_BMIS[1]
    if checked and not (human and performer.error < HOPELESS_ERROR):
        names = ", ".join(take.take.name for take in takes)
        raise FleshoutError(
            f"No one body fits the markers of {names} in the {performer.layout} layout; check the labels, the units "
            "and any height, mass or performer that was given."
        )
    return replace(found, performer=performer)


def _model_markers(points: SkinPoints, poses: Poses, tissue: Array) -> Array:
    """(F, N, 3)"""
    length = WINDOW[points.skeleton.device.type]
    parts = zip(poses.values.split(length), points.skeleton.tensor(tissue).split(length))
    return np.concatenate([points.positions(points.pose(Poses(p)), t).cpu().numpy() for p, t in parts])


def _local_rotations(body: BodyModel, poses: Poses) -> Array:
    """(F, J, 4) quaternions."""
    rotations = np.concatenate([body.local_rotations(part.numpy()) for part in poses.angles.cpu().split(WINDOW["cpu"])])
    rotations[:, 0] = without_sign_jumps(poses.orientations.cpu().numpy())
    return rotations


def _device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise FleshoutError("The solver's torch sees no CUDA device; install a CUDA build of torch, or use the CPU.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
