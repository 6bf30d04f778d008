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
from .capture.layout import built_in_layouts
from .capture.preparation import Prepared, check_muted, prepare
from .capture.take import Take
from .errors import FleshoutError
from .fitting.calibration import Calibration, calibrate
from .fitting.flesh import Flesh
from .fitting.kinematics import Skeleton, SkinPoints
from .fitting.poses import Poses
from .fitting.tracking import WINDOW, track
from .options import Options
from .performer import Performer, read_performer
from .report import (
    Report,
    describe_errors,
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
def calibrate_performer(
    takes: Sequence[Take], options: Options | None = None, progress: Progress = _silent
) -> tuple[Performer, Report]:
    """One performer from takes that were recorded with the same markers in place."""
    options = options or Options()
    check_muted(takes, options)
    fullest = max((prepare(take, options).matched() for take in takes), key=lambda match: len(match.sites))
    prepared = [prepare(take, options, fullest.layout) for take in takes]
    performer = _calibrated(prepared, options, None, progress).performer
    parts = [merged(describe_take(each), describe_placements(performer, each.matched())) for each in prepared]
    return performer, merged(
        describe_performer(performer), {"takes": parts}, *({"warnings": p["warnings"]} for p in parts)
    )


@torch.inference_mode()
def solve(take: Take, options: Options | None = None, progress: Progress = _silent) -> Solution:
    options, started = options or Options(), time.perf_counter()
    prepared, performer, notes = staged(take, options, progress)
    calibrated, match, body = time.perf_counter(), prepared.matched(), load_body()

    skeleton = Skeleton(body, _device(options.device), torch.float32)
    points = SkinPoints(skeleton, performer.shape, *performer.rest_markers([s.label for s in match.sites.values()]))
    flesh = Flesh(points, Dynamics(performer.shape, options.stiffness, options.damping), firm=not options.tissue)
    poses, tissue = track(
        points, flesh, prepared.markers, take.rate, options.smoothing, lambda done: progress("Tracking", done)
    )
    translations = poses.translations.cpu().numpy()
    rotations = fingers_above_floor(body, performer.shape, _local_rotations(body, poses), translations, take.rate)
    labels, markers = tuple(match.sites), _model_markers(points, poses, tissue)
    solution = Solution(
        prepared.take, prepared.stage, performer, rotations, translations, labels, markers, {}, tissue, 1
    )
    errors = solution.errors
    if options.exaggerate != 1:
        markers = _model_markers(points, poses, tissue * np.float32(options.exaggerate))
    measured = flesh.estimator.measured(np.isfinite(errors).mean(axis=0))
    seconds = {"calibration": round(calibrated - started, 3), "tracking": round(time.perf_counter() - calibrated, 3)}
    report = merged(
        describe_take(prepared, take.computed),
        describe_performer(performer),
        {"device": skeleton.device.type, "seconds": seconds, "warnings": notes},
        describe_placements(performer, match),
        describe_tissue(measured if options.tissue else {}),
        describe_errors(errors, labels, prepared.take.first_frame),
    )
    return replace(solution, markers=markers, exaggeration=options.exaggerate, report=report)


@torch.inference_mode()
def staged(take: Take, options: Options, progress: Progress = _silent) -> tuple[Prepared, Performer, list[str]]:
    """The take with its floor under the performer's soles, the performer, and warnings."""
    known = read_performer(Path(options.performer)) if options.performer else None
    check_muted([take], options)
    prepared = prepare(take, options)
    if known and known.layout in built_in_layouts():
        same_layout = prepare(take, options, built_in_layouts()[known.layout])
        if same_layout.match and len(same_layout.match.sites) >= len(prepared.matched().sites):
            prepared = same_layout
    calibration, notes = None, []
    if known and known.layout == prepared.matched().layout.name:
        calibration = _calibrated([prepared], options, known, progress, checked=False)
        if calibration.performer.error > known.error * MOVED_MARKERS[0] + MOVED_MARKERS[1]:
            calibration = None
    if calibration is None:
        notes = ["The markers sit differently than on the saved performer, so only the shape was reused."] * bool(known)
        calibration = _calibrated([prepared], options, known and replace(known, placements={}), progress)
    return prepared.on_floor(calibration.floors[0] if options.floor is None else 0), calibration.performer, notes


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
