"""Follow everyone through a clip. A Kalman filter says where each should be next, and their colours say who is who."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..arrays import Array
from .detection import ABOVE_BELT, Detection, PersonDetector
from .keypoints import LIMB_JOINTS
from .networks import Region

SEARCH_SECONDS = 2.0  # between searches for new people, who are then followed back in time too
COASTING, RETRYING = 0.8, 0.1  # seconds for which someone who is lost is looked for where they should be, and how often
HANDOVER = 0.5  # seconds within which a newcomer can be someone who was just lost there
LONGEST_EXIT = 10.0  # seconds after which someone who comes back is a new person
FEWEST_SECONDS = 0.4  # that a person must be seen for
PRESENT, NEW = 0.6, 0.99  # how sure the network must be of someone who is followed, and of someone new
SAME = 0.06  # of a region: two sightings that are nearer are of one person
COVERED = 0.55  # the share of a newcomer's joints on someone else, above which they are that one
FALSE_ALARMS = 7  # after which a search ends; the detector gives its likeliest first
SMALLEST = 70  # pixels across the joints; clutter that is smaller passes for a person
TURNS = (-0.9, 0.9)  # radians
JITTER, HASTE, FIRST_SPEED = 0.02, 3.0, 0.5  # in regions: a sighting's error, acceleration a second², speed a second
GATE = 6.0  # standard deviations from the prediction
OTHER_COLOURS = 0.2  # the mean distance between the colours of two people
OTHER_HUE = 0.1  # and between two colours once their brightness is taken out


class Filter:
    """Constant velocity, for a region's centre and side. Lengths scale with the side, so they share a covariance."""

    def __init__(self, region: Region, time: float) -> None:
        self._state, self._time = np.array([[*region.centre, region.side], [0, 0, 0]]), time
        self._covariance = np.diag([JITTER**2, FIRST_SPEED**2])

    def predicted(self, time: float) -> tuple[Array, Array]:
        step = time - self._time
        moving, push = np.array([[1, step], [0, 1]]), HASTE * np.array([step**2 / 2, step])
        state = moving @ (self._state * [[1], [1 / (1 + abs(step) / COASTING)]])
        state[0, 2] = state[0, 2].clip(0.7 * self._state[0, 2], 1.4 * self._state[0, 2])
        return state, moving @ self._covariance @ moving.T + np.outer(push, push)

    def surprise(self, region: Region, time: float) -> float:
        """In standard deviations. The side is the less sure."""
        state, covariance = self.predicted(time)
        misses = ([*region.centre, region.side] - state[0]) * (1, 1, 0.25) / state[0, 2]
        return float(np.linalg.norm(misses) / np.sqrt(covariance[0, 0] + JITTER**2))

    def update(self, region: Region, time: float) -> None:
        state, covariance = self.predicted(time)
        gain = covariance[0] / (covariance[0, 0] + JITTER**2)
        self._state = state + np.outer(gain, [*region.centre, region.side] - state[0])
        self._covariance, self._time = covariance - np.outer(gain, covariance[0]), time


class Track:
    def __init__(self, frame: int, time: float, first: Detection) -> None:
        self.sightings, self.last, self.time = dict[int, Detection](), first, time
        self.filter, self._tried = Filter(first.region, time), time
        self._sums, self._counts = np.zeros(first.colours.shape), np.zeros((len(first.colours), 1))
        self.add(frame, time, first)

    @property
    def colours(self) -> Array:
        return np.where(self._counts > 0, self._sums / self._counts.clip(1), np.nan)

    def add(self, frame: int, time: float, seen: Detection) -> None:
        self.filter.update(seen.region, time)
        self.sightings[frame], self.last, self.time, self._tried = seen, seen, time, time
        self._sums, self._counts = (
            self._sums + np.nan_to_num(seen.colours),
            self._counts + np.isfinite(seen.colours[:, :1]),
        )

    def region_at(self, time: float) -> Region | None:
        """Where to look, if it is time to."""
        lost = self._tried != self.time
        if abs(time - self.time) > COASTING or (lost and abs(time - self._tried) < RETRYING):
            return None
        (x, y, side), self._tried = self.filter.predicted(time)[0][0], time
        return replace(self.last.region, centre=np.array([x, y]), side=side)

    def is_hidden_by(self, seen: Detection) -> bool:
        """Whether that is someone who stepped in front. Light spares the hue, and turning round spares the sleeves."""
        apart = (self.colours - seen.colours)[ABOVE_BELT].std(axis=1)
        return bool((apart > OTHER_HUE).any() and not (apart < OTHER_HUE / 2).any())

    def doubt(self, seen: Detection, time: float) -> float:
        """That it is of this person: one is too much."""
        return float(
            np.hypot(
                self.filter.surprise(seen.region, time) / GATE, unlikeness(self.colours, seen.colours) / OTHER_COLOURS
            )
        )


def unlikeness(colours: Array, others: Array) -> float:
    apart = np.linalg.norm(colours - others, axis=1) / np.sqrt(3)
    return float(np.nanmean(apart)) if np.isfinite(apart).any() else OTHER_COLOURS / 2


def follow_people(pictures: Iterator[Array], times: Array, looker: PersonDetector) -> list[dict[int, Detection]]:
    """Each person's sightings by the picture's number, the one who fills most of the clip first."""
    tracks, kept = list[Track](), dict[int, Array]()
    length, numbered = max(1, int(np.searchsorted(times, times[0] + SEARCH_SECONDS))), enumerate(pictures)
    while part := dict(islice(numbered, length)):
        kept = {frame: picture for frame, picture in kept.items() if frame >= min(part) - length // 2} | part
        for frame, picture in part.items():
            likely = _follow(tracks, [], frame, picture, times[frame], looker)
            likely += looker.regions(picture) if frame in (0, max(part)) else []
            for seen in _newcomers(likely, _sightings_in(tracks, frame), picture, looker):
                _take_in(tracks, frame, seen, kept, times, looker)
    enough = min(FEWEST_SECONDS / SEARCH_SECONDS * length, len(times))
    people = [
        track.sightings for track in tracks if sum(seen.presence > NEW for seen in track.sightings.values()) >= enough
    ]
    return sorted(people, key=lambda sightings: -sum(seen.region.side for seen in sightings.values()))


def _sightings_in(tracks: Iterable[Track], frame: int) -> list[Detection]:
    return [track.sightings[frame] for track in tracks if frame in track.sightings]


def _follow(
    tracks: Iterable[Track], taken: list[Detection], frame: int, picture: Array, time: float, looker: PersonDetector
) -> list[Region]:
    """Where two land on one person, the one that it surprises less keeps them. Returns where others are in the way."""
    looks = [(track, _look_again(picture, region, looker)) for track in tracks if (region := track.region_at(time))]
    taken, strangers = taken.copy(), []
    for track, seen in sorted(looks, key=lambda look: look[0].doubt(look[1], time)):
        if seen.presence <= PRESENT or any(seen.distance(other) <= SAME for other in taken):
            continue
        if track.is_hidden_by(seen):
            strangers.append(seen.region)
        elif track.doubt(seen, time) < 1.5 or (seen.presence > NEW and seen.distance(track.last) < SAME):
            track.add(frame, time, seen)
            taken.append(seen)
    return strangers


def _look_again(picture: Array, region: Region, looker: PersonDetector) -> Detection:
    """The network wants a person upright, which in a somersault takes a further turn or two."""
    if looker.hurried and (seen := looker.look(picture, region, quick=True)).presence > NEW:
        return seen
    if (seen := looker.look(picture, region)).presence > NEW:
        return seen
    turned = (looker.look(picture, replace(region, angle=region.angle + turn), quick=True) for turn in TURNS)
    best = max(turned, key=lambda each: each.presence)
    return max(seen, looker.look(picture, best.region), key=lambda each: each.presence) if best.presence > NEW else seen


def _newcomers(
    regions: list[Region], known: list[Detection], picture: Array, looker: PersonDetector
) -> list[Detection]:
    found, tried, chances = list[Detection](), [seen.region for seen in known], FALSE_ALARMS

    def is_new(seen: Detection, presence: float) -> bool:
        joints = seen.points[:LIMB_JOINTS][seen.confidence[:LIMB_JOINTS] > 0.5]
        others = (seen.distance(other) < SAME or other.covers(joints) > COVERED for other in known + found)
        large = len(joints) > 1 and np.ptp(seen.points[:LIMB_JOINTS], axis=0).max() > SMALLEST
        return seen.presence > presence and large and not any(others)

    for region in regions:
        if any(
            np.linalg.norm(region.centre - r.centre) < 0.1 * r.side and 0.7 < region.side / r.side < 1.4 for r in tried
        ):
            continue
        if (chances := chances - 1) < 0:
            break
        tried.append(region)
        if is_new(rough := looker.look(picture, region, quick=True), PRESENT) and is_new(
            first := looker.look(picture, rough.region), NEW
        ):
            seen = looker.look(picture, first.region)  # a real person stays put when the region is centred on them
            if is_new(seen, NEW) and seen.distance(first) < SAME / 2:
                found.append(seen)
                tried.append(seen.region)
                chances += 1
    return found


def _take_in(
    tracks: list[Track], frame: int, seen: Detection, pictures: dict[int, Array], times: Array, looker: PersonDetector
) -> None:
    """Follow a newcomer back in time. They may then turn out to be someone who was lost."""
    backwards = Track(frame, times[frame], seen)
    for earlier in range(frame - 1, min(pictures) - 1, -1):
        _follow([backwards], _sightings_in(tracks, earlier), earlier, pictures[earlier], times[earlier], looker)
    first, *later = sorted(backwards.sightings)

    def doubt(track: Track) -> float:
        """Over a moment, as in a fall, light changes the colours more than another person is likely to be there."""
        surprise = track.filter.surprise(backwards.last.region, max(times[first], track.time + RETRYING)) / GATE
        then = track.sightings[min(track.sightings, key=lambda own: abs(own - first))]
        near = np.linalg.norm(backwards.last.region.centre - then.region.centre) < then.region.side / 2
        if track.is_hidden_by(seen):
            return np.inf
        if near and times[first] - track.time < HANDOVER:
            return unlikeness(then.colours, backwards.last.colours) / (2 * OTHER_COLOURS)
        if times[first] < track.time:
            return np.inf
        return float(np.hypot(surprise, unlikeness(track.colours, backwards.colours) / OTHER_COLOURS))

    lost = [t for t in tracks if frame not in t.sightings and -2 * HANDOVER < times[first] - t.time < LONGEST_EXIT]
    if (track := min(lost, key=doubt, default=None)) is None or doubt(track) > 1:
        tracks.append(track := Track(first, times[first], backwards.last))
    track.filter = Filter(backwards.last.region, times[first])
    for own in (first, *later):
        track.add(own, times[own], backwards.sightings[own])
