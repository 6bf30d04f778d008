"""Footage → a solution for each person, in one scene with the cameras."""

import time
from dataclasses import replace
from pathlib import Path

import torch

from ..body.model import SEXES
from ..body.smpl import load_model
from ..capture.layout import label_key
from ..capture.take import Stage
from ..errors import FleshoutError
from ..optim.kinematics import Skeleton
from ..options import Options
from ..performer import Performer, read_performer
from ..reports.report import VIDEO
from ..solution import Solution
from ..stages.marker_motion import Progress, chosen_device, model_markers
from ..stages.tissue_fitting import TissueFit
from ..stages.tracking import track
from ..surroundings import Surroundings
from ..tissue.dynamics import Dynamics
from .footage import Footage
from .keypoint_fitting import KeypointFit
from .lifting import matched
from .placing import Person, first_guess, on_the_floor
from .results import Fitted, solutions_of


@torch.inference_mode()
def solve_footage(
    footage: Footage,
    options: Options,
    progress: Progress = lambda stage, done: None,
    around: Surroundings | None = None,
) -> list[Solution]:
    """Of everyone, the most prominent first, unless the options name or describe one person."""
    known = read_performer(Path(options.performer), (options.model, options.dmpl)) if options.performer else None
    body, around = known.body if known else load_model(options.model, options.dmpl), around or Surroundings()
    skeleton = Skeleton(body, chosen_device(options.device), torch.float32)
    everyone = matched(footage.views)
    everyone = [views for views in everyone if len(views) > 1] or everyone
    names = [f"Person{number}" for number in range(1, len(everyone) + 1)]
    chosen = _chosen(footage, names, options)
    usual = body.height(body.shape_means[SEXES.index(options.sex or "neutral")])
    height = known.height if known else options.height or usual
    people = [
        first_guess(name, views, footage, height if name == chosen[0] else usual, skeleton.device)
        for name, views in zip(names, everyone)
    ]
    turn, rise, people = on_the_floor(people, footage, options, chosen[0], around)
    fitted = []
    for person in (person for person in people if person.name in chosen):
        progress(f"Fitting {person.name}", 0)
        fitted.append(_solve(person, skeleton, footage, options, known, around, progress))
    cameras = [
        camera.moved(turn, rise).as_json() | {"clip": clip} for camera, clip in zip(footage.cameras, footage.clips)
    ]
    stage = Stage(floor=round(-rise, 4) if footage.calibrated else 0)
    solutions = solutions_of(fitted, footage, stage, {"cameras": cameras, "performers": names})
    return [solution.exaggerated(options.exaggerate) for solution in solutions]


def _chosen(footage: Footage, names: list[str], options: Options) -> list[str]:
    if not names:
        raise FleshoutError(
            f"No one was found in {footage.name}; give a clip that shows a person's head and trunk clearly."
        )
    if not options.subject:
        return names[:1] if options.performer or options.height or options.mass or options.sex else names
    if found := [
        name for name in names if label_key(options.subject) in (label_key(name), name.removeprefix("Person"))
    ]:
        return found
    raise FleshoutError(f"{footage.name} has no subject {options.subject}; it has {', '.join(names)}.")


def _solve(
    person: Person,
    skeleton: Skeleton,
    footage: Footage,
    options: Options,
    known: Performer | None,
    around: Surroundings,
    progress: Progress,
) -> Fitted:
    started, fit = (
        time.perf_counter(),
        KeypointFit(skeleton, person.evidence, footage.rate, options, known.shape if known else None),
    )
    fit.improve()
    fit.fit_shape()
    fit.improve()
    for _ in range(2 * options.contacts):
        fit.plant_feet(around.triangles)
    points, cleaning = fit.points(), replace(options, denoise=1.0 if options.denoise is None else options.denoise)
    flesh = TissueFit(
        points, Dynamics(fit.shape, options.stiffness, options.damping, skeleton.body), firm=not options.tissue
    )
    tracked = track(
        points,
        flesh,
        fit.for_tracking(),
        footage.rate,
        cleaning,
        Surroundings(around.triangles),
        lambda done: progress(f"Tracking {person.name}", done),
    )
    performer = known or Performer(fit.shape.round(5), options.sex or "neutral", {}, VIDEO, body=skeleton.body)
    keypoints = model_markers(points, tracked.poses, tracked.tissue)
    return Fitted(person, performer, tracked, keypoints, time.perf_counter() - started, options.tissue)
