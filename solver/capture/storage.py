"""A take and its stage as arrays: the form in which they reach the worker and are kept in a solve."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .take import Notes, Stage, Take


def take_arrays(take: Take, stage: Stage) -> dict[str, Any]:
    return {
        "take_name": take.name,
        "take_labels": np.array(take.labels, str),
        "take_points": take.points,
        "rate": take.rate,
        "units": take.units,
        "first_frame": take.first_frame,
        "up": stage.up,
        "floor": stage.floor,
        "tilt": stage.tilt,
        "take_notes": take.notes.as_json(),
    } | ({} if take.confidence is None else {"take_confidence": take.confidence})


def take_from_arrays(stored: Mapping[str, Any]) -> tuple[Take, Stage]:
    take = Take(
        name=str(stored["take_name"]),
        labels=tuple(stored["take_labels"].tolist()),
        points=stored["take_points"],
        rate=float(stored["rate"]),
        units=str(stored["units"]),
        first_frame=int(stored["first_frame"]),
        confidence=stored.get("take_confidence"),
        notes=Notes.from_json(str(stored.get("take_notes", ""))),
    )
    x, y = map(float, stored.get("tilt", (0, 0)))
    return take, Stage(str(stored["up"]), float(stored["floor"]), (x, y))


def write_take(take: Take, stage: Stage, path: Path) -> None:
    np.savez(path, **take_arrays(take, stage))


def read_take(path: Path) -> tuple[Take, Stage]:
    with np.load(path) as stored:
        return take_from_arrays(stored)
