"""Fleshout's public Python names, in one place. Each is imported when it is first used.

from fleshout import api

solution = api.solve(api.read_recording("walk.c3d"), api.Options(height=1.82))
api.retarget(solution, "hero.glb", "hero_walk.fbx")
"""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

# The modules, with the names that each gives.
_DATA_AND_FILES = {
    "solver.errors": ("FleshoutError",),
    "solver.options": ("Options",),
    "solver.capture.take": ("Take",),
    "solver.capture.recordings": ("read_recording", "write_recording"),
    "solver.capture.layout_lookup": ("find_layout",),
    "solver.labeling.labelling": ("Labelling",),
    "solver.performer": ("Performer", "read_performer", "write_performer"),
    "solver.data.motion": ("Motion",),
    "solver.face.expression": ("Expression",),
    "solver.data.props": ("Prop", "PropShape"),
    "solver.data.cameras": ("CameraTrack",),
    "solver.solution": ("Solution", "read_solution", "read_solutions", "write_solution", "write_solutions"),
    "solver.judging.verdict": ("Verdict", "Reason"),
    "solver.surroundings": ("Surroundings",),
    "solver.body.smpl": ("load_model",),
    "solver.export.amass": ("read_amass", "write_amass"),
    "solver.shape.virtual_markers": ("virtual_take",),
    "solver.editing.edits": ("Edits",),
    "solver.editing.fix": ("Fix", "read_fixes", "write_fixes"),
    "solver.edited_solves": ("edit",),
    "solver.retarget.style": ("Style",),
    "solver.export.choices": ("Delivery",),
    "cli.physique": ("Physique",),
    "cli.from_python": ("export", "retarget", "list_actions", "solve_clip", "solve_clips"),
}
_SOLVERS = {  # these load torch
    "solver.pipeline": ("label", "calibrate_performer", "solve", "solve_all"),
    "solver.many_takes": ("solve_takes",),
    "solver.face_takes": ("face_from_markers",),
    "solver.video.footage": ("read_footage",),
    "solver.video.solving": ("solve_footage",),
    "solver.video.solving_again": ("solve_again",),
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
        value = getattr(import_module(f".{module}", __package__), name)
    globals()[name] = value
    return value


def _imported_with_torch(module: str) -> ModuleType:
    """Have torch's idle threads sleep soon, as in the worker. Its OpenMP reads this setting once, as it loads."""
    from .solver.runtime.worker import THREADING

    variable = "GOMP_SPINCOUNT"
    was_set = variable in os.environ
    os.environ.setdefault(variable, THREADING[variable])
    try:
        return import_module(f".{module}", __package__)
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
