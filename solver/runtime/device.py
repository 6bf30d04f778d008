"""The device that torch solves on, and the traffic to it and from it.

A GPU works through a queue. Each upload, and each value that the host reads, makes the host wait until that is empty.
So a Gauss-Newton step does neither.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..arrays import Array
from ..errors import FleshoutError

KEPT_CONSTANTS = 1024  # enough for the takes that are solved together, which have a few dozen each


def chosen_device(name: str) -> torch.device:
    """Return the device for "cpu", "cuda" or "auto", which takes CUDA if there is one."""
    if name == "cuda" and not torch.cuda.is_available():
        raise FleshoutError("The solver's torch sees no CUDA device; install a CUDA build of torch, or use the CPU.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def constant(values: ArrayLike, like: Tensor) -> Tensor:
    """Return a few values with the device and the type of `like`. They are uploaded once, and must not be changed."""
    array = np.asarray(values, float)
    return _uploaded_once(array.tobytes(), array.shape, like.dtype, like.device)


def constant_indices(values: ArrayLike, like: Tensor) -> Tensor:
    """Return `constant` indices into `like`. A list or an array would be uploaded at each use as an index."""
    array = np.asarray(values, float)
    return _uploaded_once(array.tobytes(), array.shape, torch.long, like.device)


@lru_cache(KEPT_CONSTANTS)
@torch.inference_mode(False)  # so that training may use it too
def _uploaded_once(data: bytes, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(np.frombuffer(data).reshape(shape), dtype=dtype, device=device)


def uploaded(arrays: Sequence[Array], dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    """Return the arrays as tensors, by one upload."""
    host_type = torch.empty(0, dtype=dtype).numpy().dtype  # or else one array of doubles would make all of them so
    flat = np.concatenate([np.ravel(array) for array in arrays], dtype=host_type, casting="unsafe")
    joined = torch.as_tensor(flat, device=device)
    parts = joined.split([array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays)]


def downloaded(*tensors: Tensor) -> list[Array]:
    """Return tensors of one type as arrays, waiting for their device only once."""
    if tensors[0].is_cpu:
        return [tensor.numpy() for tensor in tensors]
    joined = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
    parts = joined.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape).numpy() for part, tensor in zip(parts, tensors)]
