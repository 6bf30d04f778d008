"""The finished solve of one performer, and the .npz file that holds one or more."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .capture.limits import MOST_FRAMES
from .capture.take import METRES_PER_UNIT, UP_AXES, Stage, Take
from .capture.take_arrays import take_arrays, take_from_arrays
from .contact.patches import CONTACTS
from .errors import FleshoutError
from .geometry.vectors import length
from .options import RANGES
from .performer import ModelFiles, Performer
from .priors.probes import LIMBS
from .storage.archives import Archive, open_arrays, write_arrays
from .storage.drafts import replacing
from .storage.versioned_files import check_format
from .tissue.modes import load_tissue, tissue_of
from .tissue.offsets import at_anchors, flesh_offsets

SOLVE_VERSION = 2  # 2 added the details of events to `take_notes`
QUATERNION_TOLERANCE = 0.01  # of their length; rounding stays far below it
REPORT_ENTRIES = ("subject", "labels", "muted_markers", "frame_errors_mm", "warnings")  # those that a scene needs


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
        return length(self.markers - self.stage.to_scene(self.take.select(self.labels).metres))

    def vertices(self, frames: Array | list[int] | slice) -> Array:
        """(frames, V, 3) the posed body."""
        body, shape, rotations = self.performer.body, self.performer.shape, self.rotations[frames]
        offsets = flesh_offsets(shape, rotations, self.tissue[frames] * np.float32(self.exaggeration), body=body)
        return body.pose_vertices(shape, rotations, self.translations[frames], offsets)

    def joints(self) -> Array:
        """(F, J, 3)"""
        return self.performer.body.pose_joints(self.performer.shape, self.rotations, self.translations)[1]

    def exaggerated(self, factor: float) -> "Solution":
        """With the model's markers moved to suit. Those on the fingers, which come last, have no tissue."""
        body, shape, placed = self.performer.body, self.performer.shape, list(self.performer.placements)
        labels, markers = self.report.get("sites", placed[: len(self.labels)]), self.markers.copy()
        if labels:
            _, weights, anchors = self.performer.rest_markers(labels)
            offsets = np.tensordot(
                (factor - self.exaggeration) * self.tissue, at_anchors(tissue_of(body).directions, anchors), 1
            )
            moved, still = (
                body.skin(shape, self.rotations, self.translations, each, weights) for each in (offsets, 0 * offsets[0])
            )
            markers[:, : len(labels)] += moved - still
        return replace(self, markers=markers, exaggeration=factor)

    def between(self, first: int, last: int) -> "Solution":
        """Frames as the take numbers them. The report's summaries stay those of the whole."""
        take = self.take.between(first, max(last, self.take.first_frame - 1))
        if not len(take.points):
            whole = f"{self.take.first_frame} to {self.take.last_frame}"
            raise FleshoutError(f"{take.name} has no frames from {first} to {last}; give a range within {whole}.")
        rows = slice(start := take.first_frame - self.take.first_frame, start + len(take.points))
        timed = ("rotations", "translations", "markers", "tissue", "contacts", "filled")
        parts = {name: values[rows] for name in timed if (values := getattr(self, name)) is not None}
        report = self.report | {"first_frame": take.first_frame, "frames": len(take.points)}
        return replace(
            self, take=take, report=report | {"frame_errors_mm": self.report["frame_errors_mm"][rows]}, **parts
        )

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
    body, bodies = solutions[0].performer.body, dict[str, Any]()
    for number, solution in enumerate(solutions, 1):
        bodies |= {_prefix(number) + name: values for name, values in _body_arrays(solution).items()}
    shared = {
        "format": "fleshout-solve",
        "version": SOLVE_VERSION,
        "body": body.name,
        "performers": len(solutions),
        "tissue_names": load_tissue().names,
        "contact_names": CONTACTS,
        "filled_names": list(LIMBS),
        "joint_names": body.joint_names,
        "parents": body.parents,
    }
    with replacing(path) as draft:
        write_arrays(draft, shared | take_arrays(solutions[0].take, solutions[0].stage) | bodies)


def read_solution(path: Path) -> Solution:
    """Of the first performer."""
    return read_solutions(path)[0]


def read_solutions(path: Path, elsewhere: ModelFiles = (None, None)) -> list[Solution]:
    with open_arrays(path, "solve") as stored:
        check_format(path, stored, "solve", SOLVE_VERSION)
        take, stage = take_from_arrays(stored)
        _check_take(take, stage)
        count = max(1, int(stored.get("performers", 1)))
        return [_solution(take, stage, stored, _prefix(number), elsewhere) for number in range(1, count + 1)]


def _check_take(take: Take, stage: Stage) -> None:
    slowest, fastest, _ = RANGES["rate"]
    if not 0 < len(take.points) <= MOST_FRAMES:
        raise ValueError(f"it has {len(take.points):,} frames, where 1 to {MOST_FRAMES:,} are possible")
    if not slowest <= take.rate <= fastest:
        raise ValueError(f"its rate is {take.rate:g}")
    if take.units not in METRES_PER_UNIT or stage.up not in UP_AXES:
        raise ValueError("its units or its up axis are unknown")


def _prefix(number: int) -> str:
    return f"performer{number}_" * (number > 1)


def _body_arrays(solution: Solution) -> dict[str, Any]:
    body, shape = solution.performer.body, solution.performer.shape
    nothing = np.zeros((len(solution.translations), 0), bool)
    return {
        "shape": shape,
        "poses": solution.rotations,
        "translations": solution.translations,
        "tissue": solution.tissue,
        "exaggeration": solution.exaggeration,
        "contacts": nothing if solution.contacts is None else solution.contacts,
        "filled": nothing if solution.filled is None else solution.filled,
        "joints": solution.joints(),
        "rest_joints": body.rest_joints(shape),
        "labels": np.array(solution.labels, str),
        "markers": solution.markers,
        "errors": solution.errors,
        "performer": json.dumps(solution.performer.as_json()),
        "report": json.dumps(solution.report),
    }


def _solution(take: Take, stage: Stage, stored: Archive, prefix: str, elsewhere: ModelFiles) -> Solution:
    """Raises ValueError unless every array has the take's frames and the body's joints."""
    frames = len(take.points)
    performer = Performer.from_json(json.loads(str(stored[f"{prefix}performer"])), elsewhere)
    labels = stored.texts(f"{prefix}labels")
    if unknown := set(labels) - set(take.labels):
        raise ValueError(f"its take has no point {min(unknown)}")
    rotations = stored.numbers(f"{prefix}poses", (frames, len(performer.body.parents), 4))
    if np.abs(np.linalg.norm(rotations, axis=2) - 1).max() > QUATERNION_TOLERANCE:
        raise ValueError(f"its {prefix}poses are not all unit quaternions")
    return Solution(
        take,
        stage,
        performer=performer,
        rotations=rotations,
        translations=stored.numbers(f"{prefix}translations", (frames, 3)),
        labels=labels,
        markers=stored.numbers(f"{prefix}markers", (frames, len(labels), 3), gaps=True),
        report=_report(str(stored[f"{prefix}report"]), frames),
        tissue=stored.numbers(f"{prefix}tissue", (frames, len(load_tissue().names))),
        exaggeration=float(stored.numbers(f"{prefix}exaggeration", ())),
        contacts=_switches(stored, f"{prefix}contacts", (frames, len(CONTACTS))),
        filled=_switches(stored, f"{prefix}filled", (frames, len(LIMBS))),
    )


def _switches(stored: Archive, name: str, shape: tuple[int, int]) -> Array | None:
    """A solve that did not look for them has an empty array, or none."""
    if name not in stored or 0 in stored.shape(name)[1:]:
        return None
    return stored.numbers(name, shape).astype(bool)


def _report(text: str, frames: int) -> dict[str, Any]:
    report = json.loads(text)
    if missing := [name for name in REPORT_ENTRIES if name not in report]:
        raise ValueError(f"its report lacks {missing[0]}")
    if len(report["frame_errors_mm"]) != frames:
        raise ValueError(f"its report is of {len(report['frame_errors_mm'])} frames, and its take has {frames}")
    return report
