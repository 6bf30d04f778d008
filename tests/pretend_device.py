"""A pretend CUDA device, which holds the solver to a GPU's rules on a machine that has none.

Its tensors are really on the CPU, and are only marked. It fails where CUDA would: when devices mix, and when numpy
reads a device's tensor. And it counts, by the line of Fleshout that caused them:

    syncs      the host waits for the device, to read a value or to learn a result's size
    uploads    data goes from the host to the device, also as a Python list or a numpy array that is used as an index
    launches   a call of torch computes on the device, which takes one kernel or more; a view takes none
"""

import sys
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter
from torch.overrides import TorchFunctionMode

import fleshout

CUDA = torch.device("cuda")
MEMORY = 24e9  # bytes
SOLVER = str(Path(fleshout.__file__).parent / "solver")
PLUMBING = {"tensor", "index", "tensors", "indices", "uploaded", "downloaded"}  # whose caller is the site that counts

READS = {"item", "tolist", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__", "__contains__"}
SIZED_BY_DATA = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
CHECK_FOR_ERRORS = {"cholesky_inverse", "inverse", "multinomial"} | {
    f"linalg_{name}" for name in ("solve", "inv", "cholesky", "lu_factor", "svd", "eigh", "eigvalsh", "lstsq", "pinv")
}
FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
ONLY_ALLOCATE = {"empty", "empty_like", "new_empty"}
IN_PLACE_OPERATORS = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__iand__", "__ior__"}


class Counts(NamedTuple):
    syncs: Counter
    uploads: Counter
    launches: Counter


class DeviceError(Exception):
    """What CUDA would refuse."""


@contextmanager
def pretend_cuda():
    """Let torch see a CUDA device, in this thread and in any that it starts. Yield the counts."""
    counts = Counts(Counter(), Counter(), Counter())
    run = threading.Thread.run
    deepcopy = Parameter.__deepcopy__

    def run_with_device(thread):
        with _PretendMode(counts):
            run(thread)

    def deepcopy_on_same_device(parameter, memo):
        copied = deepcopy(parameter, memo)
        return _marked(copied) if is_on_device(parameter) else copied

    with (
        patch("torch.cuda.is_available", lambda: True),
        patch("torch.cuda.get_device_properties", lambda device: SimpleNamespace(total_memory=MEMORY)),
        patch("threading.Thread.run", run_with_device),
        patch.object(Parameter, "__deepcopy__", deepcopy_on_same_device),
        _PretendMode(counts),
    ):
        yield counts


def is_on_device(value):
    return isinstance(value, Tensor) and "on_pretend_device" in vars(value)


class _PretendMode(TorchFunctionMode):
    def __init__(self, counts):
        super().__init__()
        self._counts = counts

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name == "__get__":
            return _attribute(function, args[0])
        if name == "__set__" and is_on_device(args[1]):  # as when a network moves its weights
            _marked(args[0])
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, args, kwargs)
        tensors = _tensors_in([*args, *kwargs.values()])
        if _is_cuda(kwargs.get("device")) or (name == "new_tensor" and is_on_device(args[0])):
            return self._made(function, args, kwargs)
        if (name.startswith("_") and not name.startswith("__")) or not any(map(is_on_device, tensors)):
            result = function(*args, **kwargs)
            return _marked(result) if any(map(is_on_device, tensors)) else result

        self._check(name, args, kwargs, tensors)
        result = function(*args, **kwargs)
        if _computes(name, kwargs, tensors, result):
            self._count("launches")
        return result if name == "copy_" else _marked(result)

    def _check(self, name, args, kwargs, tensors):
        if name in ("numpy", "__array__"):
            raise DeviceError("numpy cannot read a tensor that is on the device.")
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(*args)
        elif name == "copy_":
            if is_on_device(args[0]) != is_on_device(args[1]):
                self._count("uploads" if is_on_device(args[0]) else "syncs")
        elif any(isinstance(each, np.ndarray) for each in args):
            raise DeviceError(f"{name} is given an array and a tensor that is on the device.")
        elif any(each.dim() and not is_on_device(each) for each in tensors):
            raise DeviceError(f"{name} is given tensors on two devices.")

        is_nonzero = name == "where" and len(args) == 1
        has_counts = name == "repeat_interleave" and isinstance(args[-1], Tensor) and "output_size" not in kwargs
        if name in READS | SIZED_BY_DATA | CHECK_FOR_ERRORS or is_nonzero or has_counts:
            self._count("syncs")

    def _check_indexing(self, tensor, key, value=None):
        indices = [each for each in (key if isinstance(key, tuple) else [key]) if _is_index(each)]
        if not is_on_device(tensor):
            if any(map(is_on_device, indices)) or (indices and is_on_device(value)):
                raise DeviceError("A tensor on the host is indexed with one that is on the device.")
            self._count("syncs")  # a slice of it is filled from the device
            return
        for index in indices:
            if not is_on_device(index):
                self._count("uploads")
            elif index.dtype == torch.bool or not index.dim():
                self._count("syncs")
        if isinstance(value, Tensor) and value.dim() and not is_on_device(value):
            if indices:
                raise DeviceError("Values on the host are put into a tensor that is on the device.")
            self._count("uploads")

    def _made(self, function, args, kwargs):
        """Run a factory that is asked for a tensor on the device."""
        result = function(*args, **kwargs | {"device": "cpu"})
        if function.__name__ not in FROM_DATA:
            self._count("launches")
        elif not is_on_device(args[-1]):
            self._count("uploads")
            result = result.clone()
        return _marked(result)

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        options = [*rest, *kwargs.values()]
        dtypes = [getattr(each, "dtype", each) for each in options if isinstance(each, torch.dtype | Tensor)]
        result = tensor.to(*dtypes) if dtypes else tensor
        places = [each for each in options if isinstance(each, str | torch.device | Tensor)]
        if name != "to":
            to_device = name == "cuda"
        elif places:
            to_device = is_on_device(places[0]) or _is_cuda(places[0])
        else:
            to_device = is_on_device(tensor)
        if to_device != is_on_device(tensor):
            self._count("uploads" if to_device else "syncs")
            result = result.clone()
        elif to_device and result is not tensor:
            self._count("launches")
        return _marked(result) if to_device else result

    def _count(self, kind):
        frame = sys._getframe()
        while frame.f_back and (not frame.f_code.co_filename.startswith(SOLVER) or frame.f_code.co_name in PLUMBING):
            frame = frame.f_back
        site = f"{frame.f_code.co_filename.removeprefix(SOLVER)[1:]}:{frame.f_lineno} {frame.f_code.co_name}"
        getattr(self._counts, kind)[site] += 1


def _attribute(getter, tensor):
    if not is_on_device(tensor):
        return getter(tensor)
    pretended = {"device": CUDA, "is_cuda": True, "is_cpu": False}
    name = getter.__self__.__name__
    return pretended[name] if name in pretended else _marked(getter(tensor))


def _is_cuda(place):
    return isinstance(place, str | torch.device) and torch.device(place).type == "cuda"


def _is_index(value):
    return isinstance(value, Tensor | np.ndarray | list | tuple)


def _tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    return [tensor for part in value for tensor in _tensors_in(part)] if isinstance(value, list | tuple) else []


def _marked(result):
    for tensor in _tensors_in(result):
        tensor.on_pretend_device = True
    return result


def _computes(name, kwargs, given, result):
    """Say whether a call writes to the device's memory, and does not only give a view or allocate."""
    if name in IN_PLACE_OPERATORS or "out" in kwargs or (name.endswith("_") and not name.endswith("__")):
        return True
    storages = {tensor.untyped_storage().data_ptr() for tensor in given}
    are_new = [tensor.untyped_storage().data_ptr() not in storages for tensor in _tensors_in(result)]
    return any(are_new) and name not in ONLY_ALLOCATE
