"""Fleshout's public Python names, in one place. They work without Blender, and each is imported when it is first used.

from fleshout import api

solution = api.solve(api.read_recording(Path("walk.c3d")), api.Options(height=1.82))
"""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

# The modules of `solver`, with the names that each gives.
_DATA_AND_FILES = {
    "errors": ("FleshoutError",),
    "options": ("Options",),
    "capture.take": ("Take",),
    "capture.recordings": ("read_recording", "write_recording"),
    "labeling.labelling": ("Labelling",),
    "performer": ("Performer", "read_performer", "write_performer"),
    "solution": ("Solution", "read_solution", "read_solutions", "write_solution", "write_solutions"),
    "surroundings": ("Surroundings",),
}
_SOLVERS = {  # these load torch
    "pipeline": ("label", "calibrate_performer", "solve", "solve_all"),
    "video.footage": ("read_footage",),
    "video.solving": ("solve_footage",),
}
_MODULE_OF = {name: module for module, names in (_DATA_AND_FILES | _SOLVERS).items() for name in names}

__all__ = list(_MODULE_OF)


def __dir__() -> list[str]:
    return sorted(__all__)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULE_OF[name]
    if module in _SOLVERS:
        value = _with_one_blas_thread(getattr(_imported_with_torch(module), name))
    else:
        value = getattr(import_module(f".solver.{module}", __package__), name)
    globals()[name] = value
    return value


def _imported_with_torch(module: str) -> ModuleType:
    """Have torch's idle threads sleep soon, as in the worker. Its OpenMP reads this setting once, as it loads."""
    from .solver.runtime.worker import THREADING

    variable = "GOMP_SPINCOUNT"
    was_set = variable in os.environ
    os.environ.setdefault(variable, THREADING[variable])
    try:
        return import_module(f".solver.{module}", __package__)
    finally:
        if not was_set:
            del os.environ[variable]


def _with_one_blas_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep numpy to one thread while the function runs, since its idle threads would spin on torch's cores."""
    from threadpoolctl import threadpool_limits

    @functools.wraps(function)
    def limited(*arguments: Any, **options: Any) -> Any:
        with threadpool_limits(1, "blas"):
            return function(*arguments, **options)

    return limited
