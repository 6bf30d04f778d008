"""Read the arrays in a pickle without running anything that it names.

Each class or function of numpy, scipy or chumpy that a pickle asks for is replaced by an inert record, and all others
are refused. The arrays are rebuilt from those records' bytes afterwards, so not even numpy sees the pickle's calls.
"""

import codecs
import math
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array

RECORDED_LIBRARIES = ("numpy", "scipy", "chumpy")
RECORDED_BUILT_INS = ("_reconstructor", "object", "set", "bytes")  # with which old protocols rebuild their objects
LARGEST_SPARSE = 100_000_000  # entries, once dense; SMPL-X's joint regressor has 576,125


class _Record:
    """Stand for any object in a pickle, and only keep what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class ArraysOnlyUnpickler(pickle.Unpickler):
    """Load plain values, and records that `as_array` makes arrays of."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "_codecs" and name == "encode":  # how old protocols store bytes
            return _latin1_bytes
        if module.partition(".")[0] in RECORDED_LIBRARIES or name in RECORDED_BUILT_INS:
            return type(name, (_Record,), {})
        raise pickle.UnpicklingError(f"it calls {module}.{name}, and only arrays are read")


def _latin1_bytes(text: str, encoding: str = "") -> bytes:
    """Stand for `codecs.encode`. The pickle's own choice of encoding is ignored."""
    return codecs.latin_1_encode(text)[0]


def as_array(value: Any) -> Array:
    """Return the array of a plain value, or of the record of a numpy array, a chumpy one or a scipy sparse matrix."""
    if not isinstance(value, _Record):
        return np.asarray(value)
    kind = type(value).__name__
    state = value.state
    if kind == "_frombuffer":  # numpy's, in protocol 5
        data, dtype, shape, order = value.arguments[:4]
        return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order)
    if isinstance(state, tuple):  # numpy's, in earlier protocols
        shape, dtype, is_fortran, data = state[-4:]
        if isinstance(data, str):  # from Python 2
            data = _latin1_bytes(data)
        return np.frombuffer(data, _dtype(dtype)).reshape(shape, order="F" if is_fortran else "C")
    if "x" in state:  # chumpy's array
        return as_array(state["x"])
    if "idxs" in state:  # chumpy's selection from another array
        selected = as_array(state["a"]).ravel()[as_array(state["idxs"])]
        return selected.reshape(state["preferred_shape"])
    sparse_class = value.arguments[0].__name__ if kind == "_reconstructor" else kind
    return _dense(sparse_class, state)


def _dense(kind: str, state: Mapping[str, Any]) -> Array:
    """Return the matrix that one of scipy's sparse classes, such as `csc_matrix`, has as its state."""
    shape = state["_shape"] if "_shape" in state else state["shape"]  # scipy renamed it
    if math.prod(shape) > LARGEST_SPARSE:
        raise ValueError(f"a sparse matrix in it claims the shape {shape}")
    if kind.startswith("coo"):
        rows, columns = map(as_array, state.get("coords") or (state["row"], state["col"]))  # coords from scipy 1.13
    elif kind.startswith("csr"):
        rows, columns = _decompressed(state)
    elif kind.startswith("csc"):
        columns, rows = _decompressed(state)
    else:
        raise ValueError(f"it holds a {kind}, and only dense, COO, CSR and CSC arrays are read")
    dense = np.zeros(shape, np.float32)
    np.add.at(dense, (rows, columns), as_array(state["data"]))  # entries that share a place add up
    return dense


def _decompressed(state: Mapping[str, Any]) -> tuple[Array, Array]:
    """Return each entry's index along the compressed axis of a CSR or CSC matrix, and along the other axis."""
    starts = as_array(state["indptr"])
    minor = as_array(state["indices"])
    major = np.searchsorted(starts, np.arange(len(minor)), "right") - 1
    return major, minor


def _dtype(record: _Record) -> np.dtype[Any]:
    byte_order = record.state[1]
    dtype = np.dtype(record.arguments[0]).newbyteorder(byte_order)
    if dtype.kind not in "fiu":
        raise ValueError("an array in it holds no numbers")
    return dtype
