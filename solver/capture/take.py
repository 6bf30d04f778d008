"""A marker recording, and the stage that it stands on."""

import json
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.rotations import swing

METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "in": 0.0254, "dm": 0.1, "m": 1.0}
# For each up axis, the file's directions that become the scene's X, Y and Z.
UP_AXES = {
    "+Z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "+Y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "+X": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-Z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "-Y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "-X": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}
DOUBTFUL = 0.8  # a label's confidence below this
VIDEO_FORMATS = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".mpg", ".mpeg", ".wmv", ".gif")
PINNED = 2.0  # the confidence of a label that the user chose, which no labelling changes


def is_footage(path: Path) -> bool:
    """A video, or a folder of OpenPose's files."""
    return path.suffix.lower() in VIDEO_FORMATS or (path.is_dir() and any(path.glob("*.[jJ][sS][oO][nN]")))


def unit_named(text: str) -> str:
    """A key of METRES_PER_UNIT, or "" for text that names none."""
    name = text.strip().lower()
    spelled = {"millim": "mm", "centim": "cm", "decim": "dm", "met": "m", "inch": "in"}
    return name if name in METRES_PER_UNIT else next((u for start, u in spelled.items() if name.startswith(start)), "")


class EventDetails(NamedTuple):
    """What a C3D says of an event beside its time and its label."""

    context: str = ""  # such as Left, Right or General
    subject: str = ""
    description: str = ""
    icon: int = 0  # Vicon's software knows a foot strike from a foot off by this
    generic: int = 0

    def name_of(self, label: str) -> str:
        """Return the name that users see, such as Left Foot Strike."""
        return f"{self._side()} {label}".strip() or "Event"

    def label_of(self, name: str) -> str:
        """Undo `name_of`."""
        return name.removeprefix(self._side()).strip()

    def _side(self) -> str:
        return "" if self.context.lower() == "general" else self.context


@dataclass(frozen=True)
class Notes:
    """What a file says beside its points."""

    events: tuple[tuple[float, str], ...] = ()  # each one's seconds after frame number 1, and its name
    timecode: dict[str, list[Any]] = field(default_factory=dict)  # C3D's TIMECODE group
    subjects: tuple[str, ...] = ()  # the names in C3D's SUBJECTS group
    event_details: tuple[EventDetails, ...] = ()  # one for each event, or none at all

    def labelled_events(self) -> list[tuple[float, str, EventDetails]]:
        """Return each event's seconds, its label without its context, and its details."""
        details = self.event_details if len(self.event_details) == len(self.events) else repeat(EventDetails())
        return [(seconds, each.label_of(name), each) for (seconds, name), each in zip(self.events, details)]

    @property
    def timecode_text(self) -> str | None:
        return "{:02}:{:02}:{:02}:{:02}".format(*self.timecode["TIMECODES"]) if self.timecode else None

    def as_json(self) -> str:
        return json.dumps(vars(self))

    @staticmethod
    def from_json(text: str) -> "Notes":
        stored = json.loads(text or "{}")
        events = tuple((seconds, name) for seconds, name in stored.get("events", ()))
        details = tuple(EventDetails(*each) for each in stored.get("event_details", ()))  # version 1 kept none
        return Notes(events, stored.get("timecode", {}), tuple(stored.get("subjects", ())), details)


@dataclass(frozen=True, eq=False)
class Take:
    name: str  # the file's name, or the take's in a scene: what messages call it
    labels: tuple[str, ...]  # distinct, and otherwise as the file spells them
    points: Array  # (F, N, 3) in `units` and the file's axes; NaN where unseen
    rate: float  # frames a second
    units: str = "m"  # a key of METRES_PER_UNIT, or "" if the file does not say
    first_frame: int = 1  # the capture system's number for the first frame
    computed: tuple[str, ...] = ()  # labels of the points that software made: joint centres, angles, forces
    confidence: Array | None = None  # (F, N) in each sample's label: 1 for the file's own, less, or PINNED
    notes: Notes = field(default_factory=Notes)
    analog_channels: int = 0  # how many the file has beside its points; Fleshout reads none of them

    @property
    def events(self) -> list[tuple[float, str]]:
        """The frame and the name of each that falls within it."""
        framed = ((1 + seconds * self.rate, name) for seconds, name in self.notes.events)
        return [(frame, name) for frame, name in framed if self.first_frame - 1 < frame < self.last_frame + 1]

    @property
    def seen(self) -> Array:
        """(F, N)"""
        return np.isfinite(self.points[..., 0])

    @property
    def last_frame(self) -> int:
        return self.first_frame + len(self.points) - 1

    @property
    def metres(self) -> Array:
        """(F, N, 3)"""
        return self.points * METRES_PER_UNIT[self.units]

    def in_units(self, units: str) -> "Take":
        """The same numbers, understood as `units`."""
        return replace(self, units=units)

    def select(self, labels: tuple[str, ...]) -> "Take":
        columns = np.array([self.labels.index(label) for label in labels], int)
        computed = tuple(label for label in self.computed if label in labels)
        confidence = None if self.confidence is None else self.confidence.take(columns, axis=1)
        points = self.points.take(columns, axis=1)  # indexing would lay them out marker by marker
        return replace(self, labels=labels, points=points, computed=computed, confidence=confidence)

    def between(self, first: int, last: int) -> "Take":
        """Frames as the take numbers them."""
        first = max(first, self.first_frame)
        rows = slice(first - self.first_frame, last + 1 - self.first_frame)
        confidence = None if self.confidence is None else self.confidence[rows]
        return replace(self, points=self.points[rows], first_frame=first, confidence=confidence)

    def recorded(self) -> "Take":
        """The points that a camera saw at least once."""
        ever = self.seen.any(axis=0)
        return self.select(tuple(n for n, seen in zip(self.labels, ever) if seen and n not in self.computed))


@dataclass(frozen=True)
class Stage:
    """How a file's axes lie in the scene, where Z is up and the floor is at zero."""

    up: str = "+Z"  # a key of UP_AXES
    floor: float = 0.0  # metres along `up`
    tilt: tuple[float, float] = (0.0, 0.0)  # the floor's rise per metre of X and Y, which the scene takes out

    def _axes(self, like: Array) -> Array:
        level = swing(np.array([-self.tilt[0], -self.tilt[1], 1]), np.array([0, 0, 1]))
        return (level @ UP_AXES[self.up]).astype(like.dtype)

    def to_scene(self, points: Array) -> Array:
        turned = (points.reshape(-1, 3) @ self._axes(points).T).reshape(points.shape)
        turned[..., 2] -= self.floor
        return turned

    def scene_take(self, take: Take) -> Take:
        return replace(take, points=self.to_scene(take.metres), units="m")

    def to_file(self, points: Array) -> Array:
        return (points + np.array([0, 0, self.floor], points.dtype)) @ self._axes(points)
