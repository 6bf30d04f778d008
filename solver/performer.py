"""A calibrated performer: their shape, and where each marker sits on them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .body.model import BODY_NAME, SEXES, load_body
from .body.surface import Anchors
from .capture.layout import Layout, Site
from .files import json_text, read_json, reading, replacing

PERFORMER_VERSION = 1
USUAL_STANDOFF = 0.0085  # metres from the skin to the centre of a marker that has no lift


@dataclass(frozen=True)
class Placement:
    position: tuple[float, ...]  # metres: the marker's centre on this performer at rest
    skin: tuple[float, ...]  # metres: the place on the neutral body whose skin weights carry it


@dataclass(frozen=True, eq=False)
class Performer:
    shape: Array  # (S,)
    sex: str  # the shape prior that was used, one of SEXES
    placements: dict[str, Placement]  # by the layout's labels
    layout: str = ""  # the layout's name
    error: float = 0.0  # metres: the median marker error in the frames that were calibrated

    @property
    def height(self) -> float:
        return load_body().height(self.shape)

    @property
    def mass(self) -> float:
        return load_body().mass(self.shape)

    def rest_markers(self, labels: list[str]) -> tuple[Array, Array, Anchors]:
        """(N, 3) rest positions, (N, J) skin weights, and the skin that those come from."""
        body, placed = load_body(), [self.placements[label] for label in labels]
        anchors = body.surface.anchor(np.array([placement.skin for placement in placed]), body.template)
        return np.array([placement.position for placement in placed]), anchors.blend(body.weights), anchors

    def measured_layout(self, name: str = "", labels: dict[str, str] | None = None) -> Layout:
        """With a site wherever a marker sits on this performer. `labels` renames markers, and leaves out the rest."""
        body, labels = load_body(), labels or {label: label for label in self.placements}
        positions, _, anchors = self.rest_markers(list(labels))
        vertices = body.rest_vertices(self.shape)
        heights = ((positions - anchors.blend(vertices)) * anchors.blend(body.surface.normals(vertices))).sum(axis=1)
        lifts = (heights - USUAL_STANDOFF).clip(0).round(3).tolist()
        sites = [
            Site(label, self.placements[own].skin, lift=lift, lift_slack=round(0.004 + lift / 3, 3))
            for (own, label), lift in zip(labels.items(), lifts)
        ]
        return Layout(name or self.layout, "Measured on a performer", tuple(sites))

    def as_json(self) -> dict[str, Any]:
        return {
            "body": BODY_NAME,
            "layout": self.layout,
            "sex": self.sex,
            "error": round(self.error, 5),
            "shape": self.shape.tolist(),
            "markers": [{"label": label, **asdict(placement)} for label, placement in self.placements.items()],
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Performer":
        if stored["body"] != BODY_NAME:
            raise ValueError(f"it is for the body {stored['body']}, not {BODY_NAME}")
        if stored["sex"] not in SEXES:
            raise ValueError(f"its sex is none of {', '.join(SEXES)}")
        placements = {
            str(marker["label"]): Placement(*(tuple(_numbers(marker, key, 3).tolist()) for key in ("position", "skin")))
            for marker in stored["markers"]
        }
        shape = _numbers(stored, "shape", len(load_body().shape_directions))
        return Performer(shape, stored["sex"], placements, str(stored["layout"]), float(stored["error"]))


def read_performer(path: Path) -> Performer:
    with reading(path, "performer"):
        return Performer.from_json(read_json(path, "performer", PERFORMER_VERSION))


def write_performer(performer: Performer, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json_text("performer", PERFORMER_VERSION, performer.as_json()), "utf-8")


def _numbers(stored: dict[str, Any], key: str, count: int) -> Array:
    numbers = np.array(stored[key], float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"a {key} is not {count} numbers")
    return numbers
