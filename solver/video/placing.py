"""A first guess at each person, and the floor that they all stand on."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from ..arrays import Array
from ..options import Options
from ..surroundings import Surroundings
from .depth_frames import DepthFrames
from .floor_estimation import SOLE_HEIGHT, floor_under, levelling
from .footage import Footage
from .keypoint_fitting import Observations
from .keypoints import KEYPOINTS, LIFTED, SOLES
from .lifting import lift, triangulated
from .views import View

STATURES = (0.82, 1.18)  # the factors within which a person's height is set by standing on the same floor as the others


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    frames: slice  # from first seen to last
    evidence: Observations

    def moved(self, turn: Array, rise: float) -> "Person":
        views = [replace(view, camera=view.camera.moved(turn, rise)) for view in self.evidence.views]
        return replace(
            self, evidence=replace(self.evidence, views=views, start=self.evidence.start @ turn.T + (0, 0, rise))
        )

    def soles(self) -> Array:
        """(N, 3) those that are planted, or else the lowest of each frame."""
        soles, planted = self.evidence.start[:, SOLES], self.evidence.planted > 0
        lowest = np.nan_to_num(soles[..., 2], nan=np.inf).argmin(axis=1)[:, None] == np.arange(len(SOLES))
        known = np.isfinite(soles[..., 0]) & lowest
        seen = known & planted & self.evidence.seen[:, SOLES]
        return soles[seen if seen.any() else known]


def first_guess(name: str, views: list[View], footage: Footage, height: float, device: torch.device) -> Person:
    present = np.flatnonzero(np.any([view.present for view in views], axis=0))
    frames = slice(present[0], present[-1] + 1)
    views, depth = [view.part(frames) for view in views], None
    lifts = [lift(view, footage.rate, device) for view in views]
    if footage.depth and views[0].camera is footage.cameras[0]:
        depth = DepthFrames(footage.depth.maps[frames])
        views[0] = depth.without_hidden(views[0], lifts[0])
        lifts[0], height = depth.corrected(views[0], lift(views[0], footage.rate, device), footage.rate)
    start = np.pad(
        lifts[0].points(views[0], height), ((0, 0), (0, len(KEYPOINTS) - LIFTED), (0, 0)), constant_values=np.nan
    )
    if len(views) > 1:
        points = triangulated(views)[0]
        shifts = np.ma.median(np.ma.masked_invalid(points - start), axis=1, keepdims=True).filled(0)
        start = np.where(np.isfinite(points), points, start + shifts)
    start[~np.any([view.present for view in views], axis=0)] = np.nan
    return Person(name, frames, Observations(views, lifts, start, height, depth))


def on_the_floor(
    people: list[Person], footage: Footage, options: Options, sized: str, around: Surroundings
) -> tuple[Array, float, list[Person]]:
    """The turn and the lift into the scene, and the people in that. `sized` keeps their height."""
    turn = (
        np.eye(3)
        if footage.calibrated
        else levelling(np.sum([person.evidence.lifts[0].up for person in people], axis=0))
    )
    if footage.calibrated and (options.floor is not None or around.triangles is not None):
        rise = -(options.floor or 0.0)
        return turn, rise, [person.moved(turn, rise) for person in people]
    soles = {person.name: person.soles() @ turn.T for person in people}
    lowest = min(np.percentile(each[:, 2], 25) for each in soles.values())
    level = {name: np.median(each[:, 2]) for name, each in soles.items()}
    on_floor = [name for name in soles if level[name] < lowest + 0.5]
    tilt, rise = floor_under(soles[sized if sized in on_floor else next(iter(on_floor), sized)], footage.calibrated)
    placed = [person.moved(tilt @ turn, rise) for person in people]
    return (
        tilt @ turn,
        rise,
        [person if person.name == sized else _as_tall_as_the_floor_says(person) for person in placed],
    )


def _as_tall_as_the_floor_says(person: Person) -> Person:
    evidence, eye = person.evidence, person.evidence.views[0].camera.position
    factor = (eye[2] - SOLE_HEIGHT) / (eye[2] - np.median(person.soles()[:, 2]))
    if len(evidence.views) > 1 or evidence.depth or not STATURES[0] < factor < STATURES[1]:
        return person
    return replace(
        person, evidence=replace(evidence, height=factor * evidence.height, start=eye + factor * (evidence.start - eye))
    )
