"""A take and its stage as arrays: the form in which they reach the worker and are kept in a solve."""

from pathlib import Path
from typing import Any

import numpy as np

from ..storage.archives import Archive, open_arrays, write_arrays
from .take import Notes, Stage, Take


def source_arrays(name: str, rate: float, units: str, first_frame: int, notes: Notes, stage: Stage) -> dict[str, Any]:
    """Return what a take and a motion both keep of the file that they came from."""
    return {
        "take_name": name,
        "rate": rate,
        "units": units,
        "first_frame": first_frame,
        "take_notes": notes.as_json(),
        "up": stage.up,
        "floor": stage.floor,
        "tilt": stage.tilt,
    }


def stage_from_arrays(stored: Archive) -> Stage:
    tilt = tuple(stored.numbers("tilt", (2,)).tolist()) if "tilt" in stored else (0.0, 0.0)
    return Stage(str(stored["up"]), float(stored.numbers("floor", ())), tilt)


def take_arrays(take: Take, stage: Stage) -> dict[str, Any]:
    arrays = source_arrays(take.name, take.rate, take.units, take.first_frame, take.notes, stage)
    arrays |= {"take_labels": np.array(take.labels, str), "take_points": take.points}
    if take.confidence is not None:
        arrays["take_confidence"] = take.confidence
    return arrays


def take_from_arrays(stored: Archive) -> tuple[Take, Stage]:
    """Return the take and its stage, or raise ValueError if the arrays do not agree with each other."""
    labels = stored.texts("take_labels")
    points = stored.numbers("take_points", (None, len(labels), 3), gaps=True)
    confidence = None
    if "take_confidence" in stored:
        confidence = stored.numbers("take_confidence", points.shape[:2], gaps=True)
    take = Take(
        name=str(stored["take_name"]),
        labels=labels,
        points=points,
        rate=float(stored.numbers("rate", ())),
        units=str(stored["units"]),
        first_frame=int(stored.numbers("first_frame", ())),
        confidence=confidence,
        notes=Notes.from_json(str(stored.get("take_notes", ""))),
    )
    return take, stage_from_arrays(stored)


def write_take(take: Take, stage: Stage, path: Path) -> None:
    write_arrays(path, take_arrays(take, stage))


def read_take(path: Path) -> tuple[Take, Stage]:
    with open_arrays(path, "take") as stored:
        return take_from_arrays(stored)
