import os
import select
import subprocess
import sys

import pytest

from fleshout.solver.errors import FleshoutError, WorkerError
from fleshout.solver.runtime.worker import Job, Worker


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.stop()


def reading(path):
    return Job("read", path.name, {"source": {"file": path}, "options": {}})


def test_it_stays_warm_through_bad_input(worker, take_file):
    assert worker.run(reading(take_file))["layout"] == "cmu"
    pid = worker.pid
    with pytest.raises(FleshoutError, match="cannot be read"):
        worker.run(reading(take_file.with_name("missing.c3d")))
    assert worker.run(reading(take_file))["frames"] == 300
    assert worker.pid == pid


def test_its_death_is_explained_and_it_comes_back(worker, take_file):
    worker.start(reading(take_file))
    os.kill(worker.pid, 9)
    with pytest.raises(WorkerError, match=r"stopped on workout\.c3d"):
        worker.finished(30)
    assert worker.run(reading(take_file))["layout"] == "cmu"


def test_a_solver_python_that_cannot_solve_is_explained(take_file, tmp_path):
    with pytest.raises(WorkerError, match="cannot be started"):
        Worker(str(tmp_path / "nowhere")).run(reading(take_file))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare one"], check=True)
    with pytest.raises(WorkerError, match=r"bare one.* has no (ezc3d|numpy)"):
        Worker(str(tmp_path / "bare one")).run(reading(take_file))


@pytest.mark.skipif(sys.platform != "linux", reason="watches a process through Linux's pidfd")
def test_it_dies_with_its_parent(take_file):
    script = """if True:
        import sys
        from fleshout.solver.runtime.worker import Job, Worker
        worker = Worker()
        worker.run(Job("read", "", {"source": {"file": sys.argv[1]}, "options": {}}))
        print(worker.pid, flush=True)
        input()
    """
    with subprocess.Popen([sys.executable, "-c", script, take_file], stdin=-1, stdout=-1) as parent:
        pid = int(parent.stdout.readline())
        watched = os.pidfd_open(pid)
        parent.kill()
    assert select.select([watched], [], [], 30)[0]


@pytest.mark.parametrize(
    ("imports", "absent"),
    [
        ("fleshout.solver.pipeline", "bpy ezc3d"),
        ("bpy, fleshout.cli, fleshout.operators, fleshout.panels", "torch ezc3d"),
    ],
)
def test_each_process_loads_only_its_own_libraries(imports, absent):
    script = f"import os, sys, {imports}; print(set({absent.split()}) & set(sys.modules), flush=True); os._exit(0)"
    assert "set()" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.splitlines()
