"""The finished solve of one performer, and the .npz file that holds one or more."""

import json
from collections.abc import Mapping, Sequence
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
from .motion.patches import CONTACTS
from .motion.probes import LIMBS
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
    contacts: Array | None = None  # (F, C) whether each of CONTACTS bears on the ground
    filled: Array | None = None  # (F, L) whether each of LIMBS was hidden, and placed by the infiller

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
        return replace(self.take, labels=self.labels, points=points, confidence=None)


def model_take(solutions: Sequence[Solution]) -> Take:
    """The model's markers of all the performers of one take."""
    takes = [solution.model_take() for solution in solutions]
    labels = tuple(label for take in takes for label in take.labels)
    return replace(takes[0], labels=labels, points=np.concatenate([take.points for take in takes], axis=1))


def write_solution(solution: Solution, path: Path) -> None:
    write_solutions([solution], path)


def write_solutions(solutions: Sequence[Solution], path: Path) -> None:
    """Of the performers of one take."""
    body, bodies = load_body(), dict[str, Any]()
    for number, solution in enumerate(solutions, 1):
        bodies |= {_prefix(number) + name: values for name, values in _body_arrays(solution).items()}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            format="fleshout-solve",
            version=SOLVE_VERSION,
            body=BODY_NAME,
            performers=len(solutions),
            tissue_names=load_tissue().names,
            contact_names=CONTACTS,
            filled_names=list(LIMBS),
            joint_names=body.joint_names,
            parents=body.parents,
            **take_arrays(solutions[0].take, solutions[0].stage),
            **bodies,
        )


def read_solution(path: Path) -> Solution:
    """Of the first performer."""
    return read_solutions(path)[0]


def read_solutions(path: Path) -> list[Solution]:
    with reading(path, "solve", BadZipFile, EOFError), np.load(path) as stored:
        check_format(path, stored, "solve", SOLVE_VERSION)
        take, stage = take_from_arrays(stored)
        return [_solution(take, stage, stored, _prefix(n + 1)) for n in range(int(stored.get("performers", 1)))]


def _prefix(number: int) -> str:
    return f"performer{number}_" * (number > 1)


def _body_arrays(solution: Solution) -> dict[str, Any]:
    body, shape = load_body(), solution.performer.shape
    nothing = np.zeros((len(solution.translations), 0), bool)
    return {
        "shape": shape,
        "poses": solution.rotations,
        "translations": solution.translations,
        "tissue": solution.tissue,
        "exaggeration": solution.exaggeration,
        "contacts": nothing if solution.contacts is None else solution.contacts,
        "filled": nothing if solution.filled is None else solution.filled,
        "joints": body.pose_joints(shape, solution.rotations, solution.translations)[1],
        "rest_joints": body.rest_joints(shape),
        "labels": np.array(solution.labels, str),
        "markers": solution.markers,
        "errors": solution.errors,
        "performer": json.dumps(solution.performer.as_json()),
        "report": json.dumps(solution.report),
    }


def _solution(take: Take, stage: Stage, stored: Mapping[str, Any], prefix: str) -> Solution:
    return Solution(
        take,
        stage,
        performer=Performer.from_json(json.loads(str(stored[f"{prefix}performer"]))),
        rotations=stored[f"{prefix}poses"],
        translations=stored[f"{prefix}translations"],
        labels=tuple(stored[f"{prefix}labels"].tolist()),
        markers=stored[f"{prefix}markers"],
        report=json.loads(str(stored[f"{prefix}report"])),
        tissue=stored[f"{prefix}tissue"],
        exaggeration=float(stored[f"{prefix}exaggeration"]),
        **{name: stored[prefix + name] for name in ("contacts", "filled") if np.size(stored.get(prefix + name, []))},
    )
