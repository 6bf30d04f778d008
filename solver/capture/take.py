"""A marker recording, and the stage that it stands on."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.rotations import swing

METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "in": 0.0254, "dm": 0.1, "m": 1.0}
# How each unit starts when it is spelled out, whether it ends in -metre, -meter or a plural.
UNIT_SPELLINGS = {"millim": "mm", "centim": "cm", "decim": "dm", "met": "m", "inch": "in"}
# For each up axis, the file's directions that become the scene's X, Y and Z.
UP_AXES = {
    "+Z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "+Y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "+X": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-Z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "-Y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "-X": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}
VIDEO_FORMATS = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".mpg", ".mpeg", ".wmv", ".gif")
CLIP_FORMATS = (".bvh", ".fbx", ".glb", ".gltf", ".vrm", ".blend")
DOUBTFUL = 0.8  # a label whose confidence is below this is shown to the user for review
PINNED = 2.0  # the confidence of a label that the user chose, which no labelling changes


def is_footage(path: Path) -> bool:
    """Say whether the path is a video, or a folder of OpenPose's files."""
    return path.suffix.lower() in VIDEO_FORMATS or (path.is_dir() and any(path.glob("*.[jJ][sS][oO][nN]")))


def unit_named(text: str) -> str:
    """Return the key of METRES_PER_UNIT that the text names, or "" if it names none."""
    name = text.strip().lower()
    if name in METRES_PER_UNIT:
        return name
    for start, unit in UNIT_SPELLINGS.items():
        if name.startswith(start):
            return unit
    return ""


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
        details = self.event_details
        if len(details) != len(self.events):
            details = (EventDetails(),) * len(self.events)
        return [(seconds, each.label_of(name), each) for (seconds, name), each in zip(self.events, details)]

    @property
    def timecode_text(self) -> str | None:
        """The timecode as HH:MM:SS:FF, if there is one."""
        if not self.timecode:
            return None
        return "{:02}:{:02}:{:02}:{:02}".format(*self.timecode["TIMECODES"])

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
    """A recording of N labelled points over F frames, as its file has them."""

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
        """The frame and the name of each event that falls within the take. A frame may be fractional."""
        framed = ((1 + seconds * self.rate, name) for seconds, name in self.notes.events)
        return [(frame, name) for frame, name in framed if self.first_frame - 1 < frame < self.last_frame + 1]

    @property
    def seen(self) -> Array:
        """(F, N) whether each point has a position in each frame."""
        return np.isfinite(self.points[..., 0])

    @property
    def last_frame(self) -> int:
        return self.first_frame + len(self.points) - 1

    @property
    def metres(self) -> Array:
        """(F, N, 3) the points in metres, still in the file's axes."""
        return self.points * METRES_PER_UNIT[self.units]

    def in_units(self, units: str) -> "Take":
        """Return the take with the same numbers, understood as `units`."""
        return replace(self, units=units)

    def select(self, labels: tuple[str, ...]) -> "Take":
        """Return the take with only these points, in this order."""
        columns = np.array([self.labels.index(label) for label in labels], int)
        computed = tuple(label for label in self.computed if label in labels)
        confidence = None if self.confidence is None else self.confidence.take(columns, axis=1)
        points = self.points.take(columns, axis=1)  # indexing would lay them out marker by marker
        return replace(self, labels=labels, points=points, computed=computed, confidence=confidence)

    def between(self, first: int, last: int) -> "Take":
        """Return the frames from `first` to `last` inclusive, as the take numbers them."""
        first = max(first, self.first_frame)
        rows = slice(first - self.first_frame, last + 1 - self.first_frame)
        confidence = None if self.confidence is None else self.confidence[rows]
        return replace(self, points=self.points[rows], first_frame=first, confidence=confidence)

    def recorded(self) -> "Take":
        """Return the take with only the points that a camera saw at least once."""
        ever_seen = self.seen.any(axis=0)
        labels = [label for label, is_seen in zip(self.labels, ever_seen) if is_seen and label not in self.computed]
        return self.select(tuple(labels))


@dataclass(frozen=True)
class Stage:
    """How a file's axes lie in the scene, where Z is up and the floor is at zero.

    scene = L U file − (0, 0, floor)

    U is the rotation that takes the axis `up` to Z, and L the smallest one that then makes the tilted floor level.
    """

    up: str = "+Z"  # a key of UP_AXES
    floor: float = 0.0  # metres along `up`
    tilt: tuple[float, float] = (0.0, 0.0)  # the floor's rise per metre of X and Y, which the scene takes out

    def _scene_from_file(self, dtype: np.dtype) -> Array:
        """Return the (3, 3) rotation L U."""
        floor_normal = np.array([-self.tilt[0], -self.tilt[1], 1])
        levelling = swing(floor_normal, np.array([0, 0, 1]))
        return (levelling @ UP_AXES[self.up]).astype(dtype)

    def to_scene(self, points: Array) -> Array:
        """Return (..., 3) points in the scene, from metres in the file's axes."""
        rotation = self._scene_from_file(points.dtype)
        in_scene = (points.reshape(-1, 3) @ rotation.T).reshape(points.shape)
        in_scene[..., 2] -= self.floor
        return in_scene

    def scene_take(self, take: Take) -> Take:
        """Return the take with its points in metres in the scene."""
        return replace(take, points=self.to_scene(take.metres), units="m")

    def to_file(self, points: Array) -> Array:
        """Undo `to_scene`."""
        floor_offset = np.array([0, 0, self.floor], points.dtype)
        return (points + floor_offset) @ self._scene_from_file(points.dtype)
