import os
import select
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.errors import FleshoutError, WorkerError
from fleshout.solver.runtime.worker import Job, Worker
from fleshout.solver.simulation.raw import stripped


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


@pytest.mark.skipif(os.name == "nt", reason="links packages into an environment")
def test_a_solver_python_without_scipy_is_explained(truth, tmp_path):
    environment = tmp_path / "without"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith("scipy"):
            (site / package.name).symlink_to(package)
    write_c3d(stripped(truth.take.between(1, 30), np.random.default_rng(0), 0, 0).take, tmp_path / "raw.c3d")
    arguments = {"source": {"file": tmp_path / "raw.c3d"}, "options": {}, "out": tmp_path / "labelled.c3d"}
    with pytest.raises(WorkerError, match=r"without.* has no scipy\); install scipy there"):
        Worker(str(environment)).run(Job("label", "raw.c3d", arguments))


def test_a_cleanly_labelled_take_does_not_wait_for_scipys_assignment_to_load(take_file):
    script = """if True:
        import sys
        from pathlib import Path
        from fleshout import api
        labelling = api.label(api.read_recording(Path(sys.argv[1])))
        print(len(labelling.matches), "scipy.optimize" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", script, take_file], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1", "False"]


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
        ("fleshout.solver.runtime.jobs, fleshout.solver.pipeline", "bpy ezc3d scipy.spatial scipy.special"),
        ("bpy, fleshout.cli, fleshout.operators, fleshout.panels", "torch scipy ezc3d"),
    ],
)
def test_each_process_loads_only_its_own_libraries(imports, absent):
    script = f"import os, sys, {imports}; print(set({absent.split()}) & set(sys.modules), flush=True); os._exit(0)"
    assert "set()" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.splitlines()
