"""A calibrated performer: their shape, and where each marker sits on them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .body.model import BODY_NAME, SEXES, BodyModel, load_body
from .body.smpl import SmplBody, load_model
from .body.surface import Anchors
from .capture.layout import Layout, Site
from .errors import FleshoutError
from .storage.drafts import replacing
from .storage.versioned_files import json_text, read_json, reading

PERFORMER_VERSION = 1
MODEL_FILES = ("model", "dmpl")
ModelFiles = tuple[str | None, str | None]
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
    body: BodyModel = field(default_factory=load_body)

    @property
    def height(self) -> float:
        return self.body.height(self.shape)

    @property
    def mass(self) -> float:
        return self.body.mass(self.shape)

    def rest_markers(self, labels: list[str]) -> tuple[Array, Array, Anchors]:
        """(N, 3) rest positions, (N, J) skin weights, and the skin that those come from."""
        body, placed = self.body, [self.placements[label] for label in labels]
        anchors = body.skin_at([placement.skin for placement in placed])
        return np.array([placement.position for placement in placed]), anchors.blend(body.weights), anchors

    def measured_layout(self, name: str = "", labels: dict[str, str] | None = None) -> Layout:
        """With a site wherever a marker sits on this performer. `labels` renames markers, and leaves out the rest."""
        body, labels = self.body, labels or {label: label for label in self.placements}
        positions, _, anchors = self.rest_markers(list(labels))
        vertices = body.rest_vertices(self.shape)
        heights = ((positions - anchors.blend(vertices)) * anchors.blend(body.surface.normals(vertices))).sum(axis=1)
        lifts = (heights - USUAL_STANDOFF).clip(0).round(3).tolist()
        sites = [
            Site(label, self.placements[own].skin, lift=lift, lift_sigma=round(0.004 + lift / 3, 3))
            for (own, label), lift in zip(labels.items(), lifts)
        ]
        return Layout(name or self.layout, "Measured on a performer", tuple(sites))

    def as_json(self) -> dict[str, Any]:
        return {
            "body": self.body.name,
            **(dict(zip(MODEL_FILES, self.body.files)) if isinstance(self.body, SmplBody) else {}),
            "layout": self.layout,
            "sex": self.sex,
            "error": round(self.error, 5),
            "shape": self.shape.tolist(),
            "markers": [{"label": label, **asdict(placement)} for label, placement in self.placements.items()],
        }

    @staticmethod
    def from_json(stored: dict[str, Any], elsewhere: ModelFiles = (None, None)) -> "Performer":
        """A user's model is looked for where it was, and then `elsewhere`."""
        body = _body_named(stored, elsewhere)
        if stored["sex"] not in SEXES:
            raise ValueError(f"its sex is none of {', '.join(SEXES)}")
        placements = {
            str(marker["label"]): Placement(*(tuple(_numbers(marker, key, 3).tolist()) for key in ("position", "skin")))
            for marker in stored["markers"]
        }
        shape = _numbers(stored, "shape", len(body.shape_directions))
        return Performer(shape, stored["sex"], placements, str(stored["layout"]), float(stored["error"]), body)


def read_performer(path: Path, elsewhere: ModelFiles = (None, None)) -> Performer:
    with reading(path, "performer"):
        return Performer.from_json(read_json(path, "performer", PERFORMER_VERSION), elsewhere)


def write_performer(performer: Performer, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json_text("performer", PERFORMER_VERSION, performer.as_json()), "utf-8")


def _body_named(stored: dict[str, Any], elsewhere: ModelFiles) -> BodyModel:
    if stored["body"] == BODY_NAME:
        return load_body()
    if "model" not in stored:
        raise ValueError(f"it is for the body {stored['body']}, not {BODY_NAME}")
    files = stored["model"], stored.get("dmpl")
    for model, dmpl in (files, (elsewhere[0], files[1] and elsewhere[1])):
        present = model and all(Path(path).is_file() for path in (model, dmpl) if path)
        if present and (body := load_model(model, dmpl)).name == stored["body"]:
            return body
    advice = "give its new place with --model, or in the add-on's preferences"
    raise FleshoutError(
        f"The performer's body is {' with '.join(filter(None, files))}, which moved or changed; {advice}."
    )


def _numbers(stored: dict[str, Any], key: str, count: int) -> Array:
    numbers = np.array(stored[key], float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"a {key} is not {count} numbers")
    return numbers
