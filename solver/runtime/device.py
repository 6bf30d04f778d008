"""The device that torch solves on."""

import torch

from ..errors import FleshoutError


def chosen_device(name: str) -> torch.device:
    """Return the device for "cpu", "cuda" or "auto", which takes CUDA if there is one."""
    if name == "cuda" and not torch.cuda.is_available():
        raise FleshoutError("The solver's torch sees no CUDA device; install a CUDA build of torch, or use the CPU.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
