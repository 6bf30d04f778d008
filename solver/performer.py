"""A calibrated performer: their shape, and where each marker sits on them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .body.model import BODY_NAME, FIRST_BODY_NAME, SEXES, BodyModel, current_name, load_body, with_added_directions
from .body.smpl import SmplBody, load_model
from .body.surface import Anchors
from .capture.layout import Layout, Site
from .errors import FleshoutError
from .storage.drafts import replacing
from .storage.versioned_files import json_text, read_json, reading

PERFORMER_VERSION = 1
MODEL_FILES = ("model", "dmpl")  # the entries for the paths of a user's SMPL model and of its soft-tissue model
ModelFiles = tuple[str | None, str | None]  # those paths
USUAL_STANDOFF = 0.0085  # metres from the skin to the centre of a marker that has no lift
# A measured lift's standard deviation grows with it, as hair, shoes and wands differ from one day to the next.
BASE_LIFT_SIGMA = 0.004  # metres, for a marker on bare skin
LIFT_PER_SIGMA = 3  # metres of lift that add one metre to it
LIFT_DECIMALS = 3  # a layout keeps whole millimetres


@dataclass(frozen=True)
class Placement:
    """Where one marker sits on a performer."""

    position: tuple[float, ...]  # metres: the marker's centre on this performer at rest
    skin: tuple[float, ...]  # metres: the place on the neutral body whose skin weights carry it


@dataclass(frozen=True, eq=False)
class Performer:
    """What calibration finds, and what holds for every take in which the markers stay on."""

    shape: Array  # (S,) coefficients of the body's shape directions
    sex: str  # the shape prior that was used, one of SEXES
    placements: dict[str, Placement]  # by the layout's labels
    layout: str = ""  # the layout's name
    error: float = 0.0  # metres: the median marker error in the frames that were calibrated
    body: BodyModel = field(default_factory=load_body)

    @property
    def height(self) -> float:
        """Metres, at rest."""
        return self.body.height(self.shape)

    @property
    def mass(self) -> float:
        """Kilograms, from the body's volume."""
        return self.body.mass(self.shape)

    @property
    def squared_distance(self) -> float:
        """How unlikely the shape is: its squared Mahalanobis distance from the nearest group of people of any sex."""
        return min(mixture.squared_distance(self.shape) for mixture in self.body.shape_mixtures.values())

    def rest_markers(self, labels: list[str]) -> tuple[Array, Array, Anchors]:
        """Return the markers' (N, 3) positions at rest, their (N, J) skin weights, and the skin that gives those."""
        placements = [self.placements[label] for label in labels]
        positions = np.array([placement.position for placement in placements]).reshape(-1, 3)
        anchors = self.body.skin_at([placement.skin for placement in placements])
        return positions, anchors.blend(self.body.weights), anchors

    def measured_layout(self, name: str = "", labels: dict[str, str] | None = None) -> Layout:
        """Return a layout with a site wherever a marker sits on this performer.

        `labels` gives markers new labels, and leaves out the markers that it does not name.
        """
        new_labels = labels or {label: label for label in self.placements}
        sites = []
        for (label, new_label), lift in zip(new_labels.items(), self._lifts(list(new_labels))):
            lift_sigma = round(BASE_LIFT_SIGMA + lift / LIFT_PER_SIGMA, LIFT_DECIMALS)
            sites.append(Site(new_label, self.placements[label].skin, lift=lift, lift_sigma=lift_sigma))
        return Layout(name or self.layout, "Measured on a performer", tuple(sites))

    def _lifts(self, labels: list[str]) -> list[float]:
        """Return the metres by which each marker stands further off the skin than a bare marker would."""
        positions, _, anchors = self.rest_markers(labels)
        vertices = self.body.rest_vertices(self.shape)
        normals = anchors.blend(self.body.surface.normals(vertices))
        standoffs = ((positions - anchors.blend(vertices)) * normals).sum(axis=1)
        return (standoffs - USUAL_STANDOFF).clip(0).round(LIFT_DECIMALS).tolist()

    def as_json(self) -> dict[str, Any]:
        model_files = dict(zip(MODEL_FILES, self.body.files)) if isinstance(self.body, SmplBody) else {}
        return {
            "body": self.body.name,
            **model_files,
            "layout": self.layout,
            "sex": self.sex,
            "error": round(self.error, 5),
            "shape": self.shape.tolist(),
            "markers": [{"label": label, **asdict(placement)} for label, placement in self.placements.items()],
        }

    @staticmethod
    def from_json(stored: dict[str, Any], elsewhere: ModelFiles = (None, None)) -> "Performer":
        """Undo `as_json`. A user's body model is looked for where it was, and then `elsewhere`."""
        body = _stored_body(stored, elsewhere)
        if stored["sex"] not in SEXES:
            raise ValueError(f"its sex is none of {', '.join(SEXES)}")
        placements = {str(marker["label"]): _stored_placement(marker) for marker in stored["markers"]}
        if stored["body"] == FIRST_BODY_NAME:
            shape = with_added_directions(
                _stored_numbers(stored, "shape", len(body.shape_directions) - body.added_count)
            )
        else:
            shape = _stored_numbers(stored, "shape", len(body.shape_directions))
        return Performer(shape, stored["sex"], placements, str(stored["layout"]), float(stored["error"]), body)


def read_performer(path: Path | str, elsewhere: ModelFiles = (None, None)) -> Performer:
    """Read a performer's file. `elsewhere` is where to look for a user's body model that has moved."""
    path = Path(path)
    with reading(path, "performer"):
        return Performer.from_json(read_json(path, "performer", PERFORMER_VERSION), elsewhere)


def write_performer(performer: Performer, path: Path | str) -> None:
    with replacing(Path(path)) as draft:
        draft.write_text(json_text("performer", PERFORMER_VERSION, performer.as_json()), "utf-8")


def _stored_body(stored: dict[str, Any], elsewhere: ModelFiles) -> BodyModel:
    """Return the bundled body, or the user's model whose name, which holds its checksum, is the stored one."""
    if current_name(stored["body"]) == BODY_NAME:
        return load_body()
    if "model" not in stored:
        raise ValueError(f"it is for the body {stored['body']}, not {BODY_NAME}")

    stored_files = (stored["model"], stored.get("dmpl"))
    moved_model, moved_dmpl = elsewhere
    moved_files = (moved_model, moved_dmpl if stored.get("dmpl") else None)
    for model, dmpl in (stored_files, moved_files):
        if model and all(Path(path).is_file() for path in (model, dmpl) if path):
            body = load_model(model, dmpl)
            if body.name == stored["body"]:
                return body
    names = " with ".join(filter(None, stored_files))
    advice = "give its new place with --model, or in the add-on's preferences"
    raise FleshoutError(f"The performer's body is {names}, which moved or changed; {advice}.")


def _stored_placement(marker: dict[str, Any]) -> Placement:
    position = _stored_numbers(marker, "position", 3)
    skin = _stored_numbers(marker, "skin", 3)
    return Placement(tuple(position.tolist()), tuple(skin.tolist()))


def _stored_numbers(stored: dict[str, Any], key: str, count: int) -> Array:
    numbers = np.array(stored[key], float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"a {key} is not {count} numbers")
    return numbers
