"""A finished solve, and its .npz file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .arrays import Array
from .body.model import BODY_NAME, load_body
from .capture.storage import take_arrays, take_from_arrays
from .capture.take import METRES_PER_UNIT, Stage, Take
from .files import check_format, reading, replacing
from .performer import Performer
from .tissue.model import load_tissue
from .tissue.offsets import flesh_offsets

SOLVE_VERSION = 1


@dataclass(frozen=True, eq=False)
class Solution:
    """F frames, J joints and N solved markers. Positions are metres in the scene."""

    take: Take  # every recorded point, as the file has it
    stage: Stage
    performer: Performer
    rotations: Array  # (F, J, 4) each joint's quaternion, wxyz, relative to its parent; rest frames are the world's
    translations: Array  # (F, 3) the pelvis
    labels: tuple[str, ...]  # of the solved markers, as the take spells them
    markers: Array  # (F, N, 3) the model's markers, with the tissue as exaggerated
    report: dict[str, Any]
    tissue: Array  # (F, T) coefficients as solved
    exaggeration: float

    @property
    def errors(self) -> Array:
        """(F, N) metres from each model marker to the recorded one; NaN where that is unseen."""
        return np.linalg.norm(self.markers - self.stage.to_scene(self.take.select(self.labels).metres), axis=-1)

    def vertices(self, frames: Array | list[int] | slice) -> Array:
        """(frames, V, 3) the posed body."""
        shape, rotations = self.performer.shape, self.rotations[frames]
        offsets = flesh_offsets(shape, rotations, self.tissue[frames] * np.float32(self.exaggeration))
        return load_body().pose_vertices(shape, rotations, self.translations[frames], offsets)

    def model_take(self) -> Take:
        """The model's markers in the take's own axes, origin and units."""
        points = self.stage.to_file(self.markers) / METRES_PER_UNIT[self.take.units]
        return replace(self.take, labels=self.labels, points=points)


def write_solution(solution: Solution, path: Path) -> None:
    body, shape, count = load_body(), solution.performer.shape, len(solution.translations)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            format="fleshout-solve",
            version=SOLVE_VERSION,
            body=BODY_NAME,
            shape=shape,
            poses=solution.rotations,
            translations=solution.translations,
            tissue=solution.tissue,
            tissue_names=load_tissue().names,
            exaggeration=solution.exaggeration,
            contacts=np.zeros((count, 0), bool),
            joints=body.pose_joints(shape, solution.rotations, solution.translations)[1],
            joint_names=body.joint_names,
            parents=body.parents,
            rest_joints=body.rest_joints(shape),
            labels=np.array(solution.labels, str),
            markers=solution.markers,
            errors=solution.errors,
            performer=json.dumps(solution.performer.as_json()),
            report=json.dumps(solution.report),
            **take_arrays(solution.take, solution.stage),
        )


def read_solution(path: Path) -> Solution:
    with reading(path, "solve", BadZipFile, EOFError), np.load(path) as stored:
        check_format(path, stored, "solve", SOLVE_VERSION)
        return Solution(
            *take_from_arrays(stored),
            performer=Performer.from_json(json.loads(str(stored["performer"]))),
            rotations=stored["poses"],
            translations=stored["translations"],
            labels=tuple(stored["labels"].tolist()),
            markers=stored["markers"],
            report=json.loads(str(stored["report"])),
            tissue=stored["tissue"],
            exaggeration=float(stored["exaggeration"]),
        )
