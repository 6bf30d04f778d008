"""One performer of a labelled take: their body, their floor and their motion."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from ..arrays import Array
from ..body.hands import RelaxedHands, fingers_above_floor
from ..body.model import BodyModel
from ..body.smpl import load_model
from ..capture.preparation import Prepared
from ..capture.units_and_axes import sunken_markers
from ..errors import FleshoutError
from ..geometry.rotations import without_sign_jumps
from ..optim.kinematics import Skeleton, SkinPoints
from ..optim.poses import Poses
from ..options import Options
from ..performer import Performer
from ..reports.quality import describe_clean_up, describe_moments
from ..reports.report import describe_errors, describe_performer, describe_placements, describe_tissue, merged
from ..runtime.windows import by_window
from ..solution import Solution
from ..surroundings import Surroundings
from ..tissue.dynamics import Dynamics
from .calibration import Calibration, calibrate
from .finger_fitting import follow_fingers
from .tissue_fitting import TissueFit
from .tracking import track

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished

HOPELESS_ERROR = 0.025  # metres, as the median of the calibrated frames
HUMAN_HEIGHTS = (0.8, 2.6)  # metres
HUMAN_BMIS = (9.0, 70.0)
MOVED_MARKERS = (1.5, 0.003)  # a saved performer's markers have moved if the error grew by this factor and these metres


def on_its_floor(
    prepared: Prepared, options: Options, known: Performer | None, progress: Progress
) -> tuple[Prepared, Performer, list[str]]:
    calibration, notes = None, []
    if known and known.layout == prepared.matched().layout.name:
        calibration = calibration_of([prepared], options, known, progress, checked=False)
        if calibration.performer.error > known.error * MOVED_MARKERS[0] + MOVED_MARKERS[1]:
            calibration = None
    if calibration is None:
        notes = ["The markers sit differently than on the saved performer, so only the shape was reused."] * bool(known)
        calibration = calibration_of([prepared], options, known and replace(known, placements={}), progress)
    if known and options.model and known.body.name != load_model(options.model, options.dmpl).name:
        notes.append(
            "The performer keeps the body model that it was calibrated with; calibrate again for the chosen one."
        )
    if options.floor is None:
        prepared = prepared.on_floor(calibration.floors[0])
        prepared = prepared.on_floor(-sunken_markers(prepared.markers[..., 2]))
    return prepared, calibration.performer, notes


def solve_performer(
    prepared: Prepared,
    options: Options,
    known: Performer | None,
    progress: Progress,
    around: Surroundings,
) -> Solution:
    started = time.perf_counter()
    prepared, performer, notes = on_its_floor(prepared, options, known, progress)
    calibrated, match, take, body = time.perf_counter(), prepared.matched(), prepared.take, performer.body

    skeleton = Skeleton(body, chosen_device(options.device), torch.float32)
    points = SkinPoints(skeleton, performer.shape, *performer.rest_markers([s.label for s in match.sites.values()]))
    flesh = TissueFit(
        points, Dynamics(performer.shape, options.stiffness, options.damping, body), firm=not options.tissue
    )
    around = around.within(take.first_frame, len(take.points))
    tracked = track(
        points, flesh, prepared.markers, take.rate, options, around, lambda done: progress("Tracking", done)
    )
    poses, tissue = tracked.poses, tracked.tissue
    translations = poses.translations.cpu().numpy()
    hands = RelaxedHands(body)
    rotations = hands.from_own(local_rotations(body, poses))
    rotations = fingers_above_floor(hands.body, performer.shape, rotations, translations, take.rate)
    on_fingers = prepared.stage.to_scene(take.select(tuple(match.fingers)).metres)
    motion = rotations, translations
    rotations, fingers = follow_fingers(
        hands.body, performer.shape, motion, on_fingers, list(match.fingers.values()), take.rate
    )
    rotations = hands.to_own(rotations)
    labels, markers = match.labels, np.concatenate([model_markers(points, poses, tissue), fingers], axis=1)
    solution = Solution(
        prepared.take, prepared.stage, performer, rotations, translations, labels, markers, {}, tissue, 1
    )
    errors, first = solution.errors, take.first_frame
    for fault in tracked.faults:  # the rest of the marker's samples speak for it
        if np.isfinite(np.delete(errors[:, fault.marker], slice(fault.first, fault.last + 1))).any():
            errors[fault.first : fault.last + 1, fault.marker] = np.nan
    if np.nanmedian(errors) > HOPELESS_ERROR:
        miss = f"it misses them by {1000 * np.nanmedian(errors):.0f} mm"
        raise FleshoutError(f"No body follows the markers of {take.name}, as {miss}; check the labels and the rate.")
    if options.exaggerate != 1:
        markers = np.concatenate([model_markers(points, poses, tissue * np.float32(options.exaggerate)), fingers], 1)
    measured = flesh.estimator.measured(np.isfinite(errors).mean(axis=0)[: len(match.sites)])
    seconds = {"calibration": round(calibrated - started, 3), "tracking": round(time.perf_counter() - calibrated, 3)}
    report = merged(
        {"floor_m": prepared.stage.floor},
        describe_performer(performer),
        {"device": skeleton.device.type, "seconds": seconds, "warnings": notes},
        describe_placements(performer, match),
        describe_tissue(measured if options.tissue else {}),
        describe_errors(errors, labels, first),
        describe_moments(errors, labels, first, take.rate),
        describe_clean_up(tracked.faults, tracked.contacts, tracked.filled, labels, first),
        {"denoising": tracked.denoising, "sites": [site.label for site in match.sites.values()]},
    )
    for label, size in zip(labels, tracked.jitters):
        report["markers"][label]["jitter_mm"] = round(1000 * float(size), 2)
    solution = replace(solution, contacts=tracked.contacts, filled=tracked.filled)
    return replace(solution, markers=markers, exaggeration=options.exaggerate, report=report)


def calibration_of(
    takes: Sequence[Prepared], options: Options, known: Performer | None, progress: Progress, checked: bool = True
) -> Calibration:
    progress("Calibrating", 0)
    sites = {site.label: site for take in takes for site in take.matched().sites.values()}
    columns = []
    for take in takes:
        columns.append(np.full((len(take.markers), len(sites), 3), np.nan, np.float32))
        columns[-1][:, [list(sites).index(site.label) for site in take.matched().sites.values()]] = take.markers
    body = known.body if known else load_model(options.model, options.dmpl)
    skeleton = Skeleton(body, chosen_device(options.device), torch.float64)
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


def model_markers(points: SkinPoints, poses: Poses, tissue: Array) -> Array:
    """(F, N, 3)"""
    return points.placed(poses, points.skeleton.tensor(tissue)).cpu().numpy()


def local_rotations(body: BodyModel, poses: Poses) -> Array:
    """(F, J, 4) quaternions."""
    angles = poses.angles.cpu()
    rotations = np.concatenate(
        by_window(lambda own: body.local_rotations(angles[own].numpy()), len(angles), angles.device)
    )
    rotations[:, 0] = without_sign_jumps(poses.orientations.cpu().numpy())
    return rotations


def chosen_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise FleshoutError("The solver's torch sees no CUDA device; install a CUDA build of torch, or use the CPU.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
