"""The files of SMPL, SMPL+H, SMPL-X and DMPL, as .npz or as .pkl. Nothing in them is ever run."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..storage.archives import open_arrays
from ..storage.versioned_files import reading
from .array_pickles import ArraysOnlyUnpickler, as_array

BETAS = 16  # shape directions that are kept, as many as AMASS uses
DMPLS = 8  # tissue directions, likewise
_TRUNK = (
    "pelvis thigh_l thigh_r spine_01 calf_l calf_r spine_02 foot_l foot_r spine_03 ball_l ball_r neck_01 "
    "clavicle_l clavicle_r head upperarm_l upperarm_r lowerarm_l lowerarm_r hand_l hand_r"
)
LIMB_JOINTS = tuple(_TRUNK.split())
FINGER_JOINTS = tuple(
    f"{finger}_0{number}_{side}"
    for side in "lr"
    for finger in ("index", "middle", "pinky", "ring", "thumb")
    for number in (1, 2, 3)
)
# By its count of joints, each model's name and what Fleshout calls those joints. Those without a name stay still:
# SMPL's palms, and SMPL-X's jaw and eyes.
FAMILY = {
    24: ("smpl", (*LIMB_JOINTS, "", "")),
    52: ("smplh", (*LIMB_JOINTS, *FINGER_JOINTS)),
    55: ("smplx", (*LIMB_JOINTS, "", "", "", *FINGER_JOINTS)),
}
WEIGHT_TOLERANCE = 0.01  # by which a vertex's skin weights may miss a sum of one
HEIGHT_RANGE = (1.0, 2.5)  # metres; a template outside it is in other units, or has another axis up


@dataclass(frozen=True, eq=False)
class SmplFile:
    """A model of V vertices and K joints as its file has it: in metres with Y up, facing +Z."""

    template: Array  # (V, 3)
    triangles: Array  # (T, 3)
    shape_directions: Array  # (S, V, 3)
    pose_directions: Array  # (K - 1, 3, 3, V, 3) for each entry of each joint's R - I
    regressor: Array  # (K, V) from vertices to joints
    weights: Array  # (V, K)
    parents: Array  # (K,)


def read_smpl(path: Path) -> SmplFile:
    with _entries(path, "SMPL model") as stored:
        if "v_template" not in stored and "eigvec" in stored:
            raise FleshoutError(f"{path} is a DMPL file, which has no body; give it as DMPL, beside an SMPL model.")
        template = _numbers(stored, "v_template")
        weights = _numbers(stored, "weights")
        vertex_count, joint_count = weights.shape
        if joint_count not in FAMILY:
            raise ValueError(f"it has {joint_count} joints, where SMPL has 24, SMPL+H 52 and SMPL-X 55")
        shape_directions = _numbers(stored, "shapedirs").reshape(vertex_count, 3, -1)
        # The first SMPL-X has ten directions of shape and then ten of expression.
        is_first_smplx = joint_count == 55 and shape_directions.shape[2] == 20
        shape_count = 10 if is_first_smplx else BETAS
        triangles = as_array(stored["f"]).astype(int)
        parents = as_array(stored["kintree_table"])[0].astype(int)
        _check_model(template, triangles, weights, parents)
        pose_directions = _numbers(stored, "posedirs").reshape(vertex_count, 3, joint_count - 1, 3, 3)
        return SmplFile(
            template=template.reshape(vertex_count, 3),
            triangles=triangles,
            shape_directions=shape_directions[..., :shape_count].transpose(2, 0, 1),
            pose_directions=pose_directions.transpose(2, 3, 4, 0, 1),
            regressor=_numbers(stored, "J_regressor").reshape(joint_count, vertex_count),
            weights=weights,
            parents=parents,
        )


def _check_model(template: Array, triangles: Array, weights: Array, parents: Array) -> None:
    vertex_count, joint_count = weights.shape
    if triangles.shape[1:] != (3,) or not np.array_equal(np.unique(triangles), np.arange(vertex_count)):
        raise ValueError("its triangles do not use its vertices")
    if parents.shape != (joint_count,) or not all(0 <= parents[joint] < joint for joint in range(1, joint_count)):
        raise ValueError("its joints are no tree")
    if np.abs(weights.sum(axis=1) - 1).max() > WEIGHT_TOLERANCE:
        raise ValueError("its weights do not add up to one")
    shortest, tallest = HEIGHT_RANGE
    if not shortest < np.ptp(template[:, 1]) < tallest:
        raise ValueError("it is not a person in metres, with Y up")


def read_dmpl(path: Path, vertex_count: int) -> Array:
    """Return the (DMPLS, V, 3) tissue directions of a DMPL file, which must be for a model of so many vertices."""
    with _entries(path, "DMPL") as stored:
        directions = _numbers(stored, "eigvec")
        if len(directions) not in (vertex_count, 3 * vertex_count):
            raise FleshoutError(
                f"{path} is for a model of {len(directions)} vertices, not {vertex_count}; leave it out."
            )
        directions = directions.reshape(vertex_count, 3, -1).transpose(2, 0, 1)[:DMPLS]
        if len(directions) < DMPLS or not directions.any(axis=(1, 2)).all():
            raise ValueError(f"it has fewer than {DMPLS} directions")
        return directions


@contextmanager
def _entries(path: Path, kind: str) -> Iterator[Mapping[str, Any]]:
    """Open a file's arrays by name. A ValueError inside the block becomes a message about this `kind` of file."""
    if path.suffix.lower() not in (".npz", ".pkl"):
        raise FleshoutError(f"{path} is no {kind} file; unpack the download, and choose a .npz or .pkl file in it.")
    if path.suffix.lower() == ".npz":
        with open_arrays(path, kind) as stored:
            yield stored
    else:
        with reading(path, kind, EOFError, MemoryError, pickle.UnpicklingError), path.open("rb") as file:
            yield ArraysOnlyUnpickler(file, encoding="latin1").load()


def _numbers(stored: Mapping[str, Any], key: str) -> Array:
    values = as_array(stored[key]).astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError(f"its {key} is not all numbers")
    return values
