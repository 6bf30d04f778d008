"""The files of SMPL, SMPL+H, SMPL-X and DMPL, as .npz or as .pkl. Nothing in them is ever run."""

import codecs
import math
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

BETAS, DMPLS = 16, 8  # as many as AMASS uses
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
LARGEST_SPARSE = 100_000_000  # entries, once dense; SMPL-X's joint regressor has 576,125


@dataclass(frozen=True, eq=False)
class SmplFile:
    """V vertices and K joints, in metres with Y up, facing +Z."""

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
        template, weights = _numbers(stored, "v_template"), _numbers(stored, "weights")
        count, joints = weights.shape
        if joints not in FAMILY:
            raise ValueError(f"it has {joints} joints, where SMPL has 24, SMPL+H 52 and SMPL-X 55")
        shapes = _numbers(stored, "shapedirs").reshape(count, 3, -1)
        # The first SMPL-X has ten directions of shape and then ten of expression.
        shapes = shapes[..., : 10 if (joints, shapes.shape[2]) == (55, 20) else BETAS]
        triangles, parents = _array(stored["f"]).astype(int), _array(stored["kintree_table"])[0].astype(int)
        if triangles.shape[1:] != (3,) or not np.array_equal(np.unique(triangles), np.arange(count)):
            raise ValueError("its triangles do not use its vertices")
        if parents.shape != (joints,) or not ((parents >= 0) & (parents < np.arange(joints)))[1:].all():
            raise ValueError("its joints are no tree")
        if np.abs(weights.sum(axis=1) - 1).max() > 0.01:
            raise ValueError("its weights do not add up to one")
        if not 1 < np.ptp(template[:, 1]) < 2.5:
            raise ValueError("it is not a person in metres, with Y up")
        return SmplFile(
            template.reshape(count, 3),
            triangles,
            shapes.transpose(2, 0, 1),
            _numbers(stored, "posedirs").reshape(count, 3, joints - 1, 3, 3).transpose(2, 3, 4, 0, 1),
            _numbers(stored, "J_regressor").reshape(joints, count),
            weights,
            parents,
        )


def read_dmpl(path: Path, count: int) -> Array:
    """(DMPLS, V, 3), for a model of `count` vertices."""
    with _entries(path, "DMPL") as stored:
        directions = _numbers(stored, "eigvec")
        if len(directions) not in (count, 3 * count):
            raise FleshoutError(f"{path} is for a model of {len(directions)} vertices, not {count}; leave it out.")
        directions = directions.reshape(count, 3, -1).transpose(2, 0, 1)[:DMPLS]
        if len(directions) < DMPLS or not directions.any(axis=(1, 2)).all():
            raise ValueError(f"it has fewer than {DMPLS} directions")
        return directions


@contextmanager
def _entries(path: Path, kind: str) -> Iterator[Mapping[str, Any]]:
    if path.suffix.lower() not in (".npz", ".pkl"):
        raise FleshoutError(f"{path} is no {kind} file; unpack the download, and choose a .npz or .pkl file in it.")
    if path.suffix.lower() == ".npz":
        with open_arrays(path, kind) as stored:
            yield stored
    else:
        with reading(path, kind, EOFError, MemoryError, pickle.UnpicklingError), path.open("rb") as file:
            yield _ArraysOnly(file, encoding="latin1").load()


class _Record:
    """Stands for any object in a pickle, and only keeps what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _latin1(text: str, encoding: str = "") -> bytes:
    return codecs.latin_1_encode(text)[0]


class _ArraysOnly(pickle.Unpickler):
    """Not even numpy sees the pickle's calls: arrays are made afterwards, from their bytes."""

    LIBRARIES, PLAIN = ("numpy", "scipy", "chumpy"), ("_reconstructor", "object", "set", "bytes")

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):
            return _latin1
        if module.partition(".")[0] in self.LIBRARIES or name in self.PLAIN:
            return type(name, (_Record,), {})
        raise pickle.UnpicklingError(f"it calls {module}.{name}, and only arrays are read")


def _numbers(stored: Mapping[str, Any], key: str) -> Array:
    if not np.isfinite(values := _array(stored[key]).astype(np.float32)).all():
        raise ValueError(f"its {key} is not all numbers")
    return values


def _array(value: Any) -> Array:
    """Of numpy's arrays, chumpy's and scipy's sparse ones."""
    if not isinstance(value, _Record):
        return np.asarray(value)
    state, kind = value.state, type(value).__name__
    if kind == "_frombuffer":
        data, dtype, shape, order = value.arguments[:4]
        return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order)
    if isinstance(state, tuple):
        shape, dtype, columns_first, data = state[-4:]
        data = _latin1(data) if isinstance(data, str) else data
        return np.frombuffer(data, _dtype(dtype)).reshape(shape, order="F" if columns_first else "C")
    if "x" in state:
        return _array(state["x"])
    if "idxs" in state:
        return _array(state["a"]).ravel()[_array(state["idxs"])].reshape(state["preferred_shape"])
    return _dense(value.arguments[0].__name__ if kind == "_reconstructor" else kind, state)


def _dense(kind: str, state: Mapping[str, Any]) -> Array:
    """Return the matrix that one of scipy's sparse classes, such as `csc_matrix`, has as its state."""
    shape = state["_shape"] if "_shape" in state else state["shape"]  # scipy renamed it
    if math.prod(shape) > LARGEST_SPARSE:
        raise ValueError(f"a sparse matrix in it claims the shape {shape}")
    if kind.startswith("coo"):
        rows, columns = map(_array, state.get("coords") or (state["row"], state["col"]))  # coords from scipy 1.13
    elif kind.startswith(("csr", "csc")):
        ends = _array(state["indptr"])
        indices = _array(state["indices"])
        lines = np.searchsorted(ends, np.arange(len(indices)), "right") - 1
        rows, columns = (lines, indices) if kind.startswith("csr") else (indices, lines)
    else:
        raise ValueError(f"it holds a {kind}, and only dense, COO, CSR and CSC arrays are read")
    dense = np.zeros(shape, np.float32)
    np.add.at(dense, (rows, columns), _array(state["data"]))  # entries that share a place add up
    return dense


def _dtype(record: _Record) -> np.dtype[Any]:
    dtype = np.dtype(record.arguments[0]).newbyteorder(record.state[1])
    if dtype.kind not in "fiu":
        raise ValueError("an array in it holds no numbers")
    return dtype
