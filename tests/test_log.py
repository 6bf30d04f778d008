"""A fault is one sentence to the user, and a traceback to whoever mends it."""

import os

import bpy
import pytest
from support import run

from fleshout.operators import takes
from fleshout.operators.diagnostics import diagnostics
from fleshout.operators.running import WORKER

BUG = """
import numpy
def planted_bug(*arguments, **options):
    return ()[3]
numpy.nanmedian = numpy.median = numpy.hypot = planted_bug
"""


@pytest.fixture
def buggy_worker(tmp_path, monkeypatch):
    """Any worker that starts now raises an IndexError once it has read a take."""
    (tmp_path / "sitecustomize.py").write_text(BUG)
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))
    WORKER.stop()
    yield
    WORKER.stop()


def test_only_verbose_prints_the_workers_traceback(take_file, buggy_worker, capfd):
    assert run("info", take_file) == 1
    plain = capfd.readouterr().err
    assert "IndexError: tuple index out of range" in plain
    assert "--verbose" in plain
    assert "Traceback" not in plain
    assert run("info", take_file, "--verbose") == 1
    verbose = capfd.readouterr().err
    assert "in planted_bug" in verbose
    assert verbose.splitlines()[-1] == plain.splitlines()[-1]


def test_verbose_times_each_job_and_leaves_the_result_alone(take_file, capfd):
    assert run("info", take_file, "--json") == 0
    plain = capfd.readouterr()
    assert run("info", take_file, "--json", "-v") == 0
    verbose = capfd.readouterr()
    assert verbose.out == plain.out
    assert ("read is done after" in plain.err, "read is done after" in verbose.err) == (False, True)


def test_diagnostics_have_the_versions_and_the_workers_traceback(scene, take_file, buggy_worker):
    with pytest.raises(RuntimeError, match=r"IndexError.*Copy Diagnostics"):
        bpy.ops.fleshout.import_c3d(filepath=str(take_file))
    assert bpy.ops.fleshout.copy_diagnostics() == {"FINISHED"}
    text = diagnostics()
    assert f"Blender {bpy.app.version_string}" in text
    assert "in planted_bug" in text.partition("Last traceback:")[2]


def test_diagnostics_have_a_traceback_from_blenders_own_process(scene, root, monkeypatch):
    monkeypatch.setattr(takes, "look_at", lambda *arguments: 1 / 0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        bpy.ops.fleshout.show_take(take=root.name)
    assert "ZeroDivisionError" in diagnostics().partition("Last traceback:")[2]
