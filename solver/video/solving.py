"""From footage to a solution for each person, in one scene with the cameras.

Footage → match people across views → first guess → floor → calibrate and fit → track → judge → finish → face, hands
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..body.model import SEXES
from ..body.smpl import load_model
from ..capture.take import Stage
from ..declarations import Evidence
from ..errors import FleshoutError
from ..optim.forward_kinematics import Skeleton, skeleton_of
from ..options import Options
from ..performer import Performer, read_performer
from ..reports.report import VIDEO
from ..runtime.device import chosen_device
from ..runtime.progress_callback import Progress, silent
from ..solution import Solution
from ..stages.finishing import finish
from ..stages.tracked_body import track_body
from ..surroundings import Surroundings
from .camera_choice import with_camera_motion
from .camera_placing import camera_tracks, world_warnings
from .casting import CastRequest, chosen_people, named_people, scale_setter
from .face_following import with_followed_face
from .footage import Footage
from .footage_packing import pack_footage
from .hand_posing import with_followed_hands
from .kept_choices import describe_choices
from .keypoint_fitting import KeypointFit
from .placing import Person, first_guess, is_floor_given, place_on_floor
from .results import TrackedPerson, solutions_of, without_failed
from .uncalibrated.found_cameras import with_synchronisation
from .uncalibrated.scaling import scaled_to_height
from .waist_up_fitting import hold_hips, invent_unseen, rise_to_floor, unused_posture

PLANTING_ROUNDS = 2  # the second holds each sole where the first has brought it


@torch.inference_mode()
def solve_footage(
    footage: Footage,
    options: Options | None = None,
    progress: Progress = silent,
    around: Surroundings | None = None,
    casting: CastRequest | None = None,
) -> list[Solution]:
    """Solve everyone, the most prominent first, unless the options name or describe one person."""
    options = options or Options()
    options.check_applies(Evidence.VIDEO, footage.name)
    around = around or Surroundings()
    if around.contacts is not None:
        raise FleshoutError(f"Given contacts are for markers, and {footage.name} is a video; leave them out.")
    packed = pack_footage(footage)
    filmed_sizes = [list(footage.filmed_size(camera)) for camera in range(len(footage.cameras))]
    choices = describe_choices(options) | {"filmed_sizes": filmed_sizes}
    solutions = without_failed(_solve(footage, options, progress, around, casting or CastRequest()))
    return [replace(solution, footage=packed, report=solution.report | choices) for solution in solutions]


def _solve(
    footage: Footage, options: Options, progress: Progress, around: Surroundings, casting: CastRequest
) -> list[Solution]:
    views_by_person = named_people(footage, options, casting)
    names = list(views_by_person)
    chosen = chosen_people(footage, names, options, casting)
    model_files = (options.model, options.dmpl)
    known = {name: read_performer(Path(own.performer), model_files) for name, own in chosen.items() if own.performer}
    body = next(iter(known.values())).body if known else load_model(*model_files)
    skeleton = skeleton_of(body, chosen_device(options.device), torch.float32)

    def height_of(name: str) -> float:
        own = chosen.get(name, replace(options, height=None))
        usual = body.height(body.shape_means[SEXES.index(own.sex or "neutral")])
        return known[name].height if name in known else own.height or usual

    setter = scale_setter(chosen)
    if footage.synchronisation and footage.synchronisation.has_found_cameras:
        in_whole_take = named_people(footage, options, replace(casting, frames=None))[setter]
        footage = scaled_to_height(footage, in_whole_take, height_of(setter), skeleton, chosen[setter].sex)
        views_by_person = named_people(footage, options, casting)

    heights = {name: height_of(name) for name in names}
    views_by_person, guesses = with_camera_motion(views_by_person, heights, footage, options, skeleton.device)
    people = [
        first_guess(name, views, footage, heights[name], skeleton.device, chosen.get(name, options).posture)
        for name, views in views_by_person.items()
    ]
    scene_from_world, rise, people = place_on_floor(people, footage, options, setter, around)
    if not (footage.calibrated and is_floor_given(options, around)):
        reference = next(person for person in people if person.name == setter)
        shape = known[reference.name].shape if reference.name in known else None
        if further := rise_to_floor(skeleton, reference.observations, footage.rate, chosen[reference.name], shape):
            rise, people = rise + further, [person.moved(np.eye(3), further) for person in people]
    stage = Stage(floor=round(-rise, 4) if footage.calibrated else 0)
    cameras = camera_tracks(views_by_person, footage, scene_from_world, rise)
    footage = replace(footage, warnings=(*footage.warnings, *guesses, *world_warnings(views_by_person, rise)))

    tracked = [
        _track_person(person, skeleton, footage.rate, chosen[person.name], known.get(person.name), around, progress)
        for person in people
        if person.name in chosen
    ]
    if unused := unused_posture(options, [each.invented for each in tracked]):
        footage = replace(footage, warnings=(*footage.warnings, unused))
    solutions = solutions_of(tracked, footage, stage, cameras, names, options.tissue, around.triangles is not None)
    solutions = [with_synchronisation(each, footage, setter, chosen[setter]) for each in solutions]
    solutions = [finish(solution, options, posed_hands=(), has_tissue=True) for solution in solutions]
    if options.faces:
        solutions = [with_followed_face(each, views_by_person[each.subject], footage) for each in solutions]
    if not options.fingers:
        return solutions
    return [
        with_followed_hands(solution, each.person.observations.views, each.person.frames)
        for solution, each in zip(solutions, tracked)
    ]


def _track_person(
    person: Person,
    skeleton: Skeleton,
    rate: float,
    options: Options,
    known: Performer | None,
    around: Surroundings,
    progress: Progress,
) -> TrackedPerson:
    """Fit a body to what the cameras saw. The tracker then takes its keypoints as markers, and cleans them up."""
    progress(f"Fitting {person.name}", 0)
    started = time.perf_counter()
    fit = KeypointFit(skeleton, person.observations, rate, options, known.shape if known else None)
    fit.improve()
    fit.fit_shape()
    fit.improve()
    hold_hips(fit, person.observations, rate)
    if options.contacts:
        for _ in range(PLANTING_ROUNDS):
            fit.plant_feet(around.triangles)
    invented = invent_unseen(fit, person.observations, rate)

    if options.denoise is None:
        options = replace(options, denoise=1.0)  # a detector's keypoints always jitter
    performer = known or Performer(fit.shape.round(5), options.sex or "neutral", {}, VIDEO, body=skeleton.body)
    body = track_body(
        performer,
        fit.points(),
        fit.for_tracking(),
        rate,
        options,
        around,
        lambda done: progress(f"Tracking {person.name}", done),
    )
    return TrackedPerson(person, body, time.perf_counter() - started, invented)
