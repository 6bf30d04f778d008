import atexit
import gc
import os
import sys

os.environ.update(OPENBLAS_NUM_THREADS="1", GOMP_SPINCOUNT="2000")  # as in the worker, before numpy and torch load

import pytest
from support import SHARED, Simulated

from fleshout.cli import end_process
from fleshout.solver.body.model import load_body
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.pipeline import solve
from fleshout.solver.solution import write_solution

# `--quick` runs these files alone. They cover the readers and the solver, without the slow commands and exports.
QUICK = ("architecture", "body", "dialects", "files", "manual", "reading", "solving", "text_exports")

_statuses = []


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a subset that takes under two minutes")


def pytest_ignore_collect(collection_path, config):
    is_left_out = collection_path.stem.startswith("test_") and collection_path.stem.removeprefix("test_") not in QUICK
    return True if config.getoption("quick") and is_left_out else None


def pytest_collection_modifyitems(items):
    """Run the quick files last, so that neither of two processes waits long for the other at the end."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") in QUICK)


def pytest_collection_finish():
    gc.freeze()  # every full collection would otherwise walk all that torch, bpy and the tests have imported


def pytest_sessionfinish(exitstatus):
    _statuses.append(int(exitstatus))


@atexit.register  # before pytest's own clean-up is registered, and so it runs after that
def _end_abruptly():
    """As it shuts down, the bpy module prints a screen about leaks, and after a failed test it can hang."""
    if _statuses and "bpy" in sys.modules:
        end_process(_statuses[-1])


@pytest.fixture(scope="session")
def body():
    return load_body()


@pytest.fixture(scope="session")
def truth():
    return Simulated.person()


@pytest.fixture(scope="session")
def solution(truth):
    return solve(truth.take)


@pytest.fixture(scope="session")
def take_file(truth, tmp_path_factory):
    path = tmp_path_factory.mktemp("takes") / "workout.c3d"
    write_c3d(truth.take, path)
    return path


@pytest.fixture(scope="session")
def solve_file(solution, tmp_path_factory):
    path = tmp_path_factory.mktemp("solves") / "workout.npz"
    write_solution(solution, path)
    return path


@pytest.fixture
def takes():
    if not (SHARED / "takes").is_dir():
        pytest.skip("needs the real takes in ../shared")
    return SHARED / "takes"


@pytest.fixture(scope="session")
def add_on():
    import bpy  # noqa: F401

    import fleshout

    fleshout.register()
    yield
    fleshout.unregister()


@pytest.fixture
def scene(add_on):
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy.context.scene


@pytest.fixture
def root(scene, solution):
    """The take at 30 frames a second, so that sample n is on frame n + 1."""
    from fleshout.scene.take.marker_empties import add_take

    scene.render.fps = 30
    return add_take(scene, solution.take, solution.stage)
