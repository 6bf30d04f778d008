import csv
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import run, with_role

from fleshout.cli.batch import running
from fleshout.cli.batch.folder import Item, find_takes
from fleshout.cli.batch.groups import find_groups
from fleshout.cli.batch.passes import into_passes
from fleshout.cli.batch.pools import run_step
from fleshout.scene.body.figure import solved_performer
from fleshout.scene.settings import delivery
from fleshout.scene.take.bake import has_shared_performer
from fleshout.solver.capture.recordings import write_recording
from fleshout.solver.capture.take import Notes
from fleshout.solver.errors import FleshoutError
from fleshout.solver.simulation.raw import stripped
from fleshout.solver.solution import read_solution

QUICK = ("--no-tissue", "--no-contacts")


def put(take, path, first=1, subject=None, prefix=""):
    part = replace(take.between(first, first + 39), notes=Notes(subjects=(subject,) if subject else ()))
    write_recording(replace(part, labels=tuple(prefix + label for label in part.labels)), path)


def index(out):
    with (out / "index.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.skipif(os.name == "nt", reason="kills a process group")
def test_a_tree_survives_a_kill_and_a_corrupt_file(truth, tmp_path, capfd):
    takes, out = tmp_path / "takes", tmp_path / "takes" / "out"
    put(truth.take, takes / "day" / "jump.c3d", 30, subject="Ann")
    put(truth.take, takes / "day" / "squat.TRC", 140, prefix="ann:")
    put(stripped(truth.take, np.random.default_rng(0)).take, takes / "=<b>raw.c3d", 60)
    (takes / "bad.c3d").write_bytes(b"nothing")
    command = ["batch", takes, "-o", out, "--format", "NPZ; .c3d", "--cores", "1", *QUICK]
    process = subprocess.Popen(
        [sys.executable, "-c", "from fleshout.cli import run; run()", *command], start_new_session=True
    )
    records = [out / ".fleshout" / f"{name}.json" for name in ("day/jump.c3d", "day/squat.TRC", "=<b>raw.c3d")]
    finished = wait_for(lambda: [path for path in records if path.exists() and '"bodies"' in path.read_text()])
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    (first,) = (out / path.relative_to(out / ".fleshout").with_suffix("").with_suffix(".npz") for path in finished)
    made = first.stat().st_mtime_ns

    assert run(*command) == 1
    assert "3 of 4 takes are done, 1 of them from before, 1 failed" in capfd.readouterr().err
    assert first.stat().st_mtime_ns == made
    assert not list(out.rglob(".fleshout-*"))
    bad, *rows = index(out)
    assert (bad["take"], bad["status"], "not a C3D" in bad["notes"]) == ("bad.c3d", "failed", True)
    errors = [float(row["mean_error_mm"]) for row in rows]
    assert errors == sorted(errors, reverse=True)
    assert {row["take"]: bool(row["performer"]) for row in rows} == {
        "day/jump.c3d": True,
        "day/squat.TRC": True,
        "'=<b>raw.c3d": False,
    }
    jump, squat, raw = (
        read_solution(out / f"{name}.npz").performer.shape for name in ("day/jump", "day/squat", "=<b>raw")
    )
    assert np.array_equal(jump, squat)
    assert not np.array_equal(jump, raw)
    page = (out / "index.html").read_text()
    assert "<b>raw" not in page
    assert page.count("<img") == 3
    assert bpy.data.images.load(str(out / "reports" / "day" / "jump.png")).size[:] == (384, 132)

    (takes / "bad.c3d").unlink()
    (out / "day" / "jump.c3d").unlink()
    kept = {path: path.stat().st_mtime_ns for path in out.rglob("*.npz")}
    assert run(*command) == 0
    assert (out / "day" / "jump.c3d").exists()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_cluster_that_loses_a_worker_finishes(truth, tmp_path):
    distributed = pytest.importorskip("distributed")
    for number in range(3):
        put(truth.take, tmp_path / "takes" / f"{number}.c3d", 1 + 50 * number)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids, lost = client.run(os.getpid), []

        def lose_a_busy_worker():
            wait_for(lambda: list((tmp_path / "out").glob(".fleshout-*")))
            lost.append(wait_for(lambda: next((name for name, busy in client.processing().items() if busy), None)))
            os.kill(pids[lost[0]], signal.SIGKILL if os.name == "posix" else signal.SIGTERM)

        killer = threading.Thread(target=lose_a_busy_worker)
        killer.start()
        status = run(
            "batch",
            tmp_path / "takes",
            "-o",
            tmp_path / "out",
            "--format=npz",
            f"--scheduler={cluster.scheduler_address}",
            *QUICK,
        )
        killer.join()
        assert lost[0] not in client.run(os.getpid)
    assert status == 0
    assert [row["status"] for row in index(tmp_path / "out")] == ["done"] * 3


def test_a_gpus_passes_keep_the_shared_performer_for_solving_again(scene, truth, tmp_path, monkeypatch, capfd):
    for name, first in (("jump", 30), ("squat", 140)):
        put(truth.take, tmp_path / "takes" / f"{name}.c3d", first, subject="Ann")
    put(replace(truth.take, labels=truth.take.labels[::-1]), tmp_path / "takes" / "wrong.c3d")
    jobs = []
    monkeypatch.setattr(running._Batch, "_has_gpu", lambda batch: True)  # the CPU then solves the passes
    monkeypatch.setattr(running, "run_step", lambda job, threads: jobs.append(job) or run_step(job, threads))
    assert run("batch", tmp_path / "takes", "-o", tmp_path / "out", "--cores=1", "--keep-labels", *QUICK) == 1
    assert "No one body fits the markers of wrong.c3d" in capfd.readouterr().err
    assert {job.subject for job in jobs if "solved" in job.arguments} == {"jump.c3d", "squat.c3d"}
    (tmp_path / "out" / "jump.blend").rename(tmp_path / "handed over.blend")
    shutil.rmtree(tmp_path / "out")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "handed over.blend"))
    (root,) = with_role(bpy.context.scene, "take")
    shared = solved_performer(root).shape
    assert bpy.ops.fleshout.solve() == {"FINISHED"}
    np.testing.assert_array_equal(solved_performer(root).shape, shared)
    root.fleshout.use_height, root.fleshout.height = True, 1.75
    assert bpy.ops.fleshout.solve() == {"FINISHED"}
    assert solved_performer(root).height == pytest.approx(1.75, abs=0.01)
    assert not has_shared_performer(root)


def test_passes_are_bounded_in_takes_and_in_frames():
    frame_counts = dict(enumerate([90_000, 40_000, 30_000, *[100] * 40]))
    assert [len(takes) for takes in into_passes(frame_counts)] == [1, 1, 32, 9]


def test_the_panel_starts_one(scene, truth, tmp_path, capfd):
    put(truth.take, tmp_path / "-takes" / "a.c3d")
    chosen = delivery.of(scene)
    chosen.folder, chosen.output, chosen.batch_formats = str(tmp_path / "-takes"), str(tmp_path / "out"), {"bvh"}
    chosen.use_fps, chosen.fps, chosen.markers, chosen.root_motion = True, 15, True, True
    (tmp_path / "-takes" / "b.c3d").touch()
    bpy.ops.fleshout.batch()
    assert "Warning: 1 of 2 takes are done, 1 failed" in capfd.readouterr().out
    assert "ROOT root" in (text := (tmp_path / "out" / "a.bvh").read_text())
    assert "Frames: 20\n" in text


@pytest.mark.parametrize("report", ["out/reports/a.json", "ann.json"])
def test_its_report_overwrites_nothing(report, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.c3d").touch()
    assert run("batch", ".", "-o", "out", "--performer", "ann.json", "--report", report) == 1
    assert "would overwrite" in capfd.readouterr().err


def test_outputs_never_collide_with_each_other_or_a_take(tmp_path):
    for name in (
        "a.c3d",
        "A.trc",
        "a.amass.c3d",
        "._a.c3d",
        ".hidden/b.c3d",
        "old/c.c3d",
        "old/.fleshout/wrote-takes.json",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [item.stem for item in find_takes(tmp_path, tmp_path, [".blend"])] == ["A", "a.amass_c3d", "a_c3d"]
    with pytest.raises(FleshoutError, match="could overwrite"):
        find_takes(tmp_path, tmp_path, [".trc"])
    with pytest.raises(FleshoutError, match="could overwrite"):
        find_takes(tmp_path, tmp_path / ".hidden", [".c3d"])


@pytest.mark.parametrize(("by", "wanted"), [("subject", {"x/ann": 3}), ("folder", {"x/performer": 3}), ("take", {})])
def test_who_shares_a_performer(by, wanted):
    names = {"x/1": ["Ann"], "x/2": ["ann"], "x/3": ["Ann", "Bob"], "x/4": [""], "y/1": ["Ann"]}
    surveys = {
        Item(Path(take), take, take, Path("out")): {"performers": [[name, name, "cmu", 41] for name in subjects]}
        for take, subjects in names.items()
    }
    found = {group.file: len(group.subjects) for group in find_groups(surveys, by, None)}
    assert found == {Path(f"out/performers/{name}.json"): count for name, count in wanted.items()}
