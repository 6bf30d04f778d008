"""Whatever goes wrong in mid-solve, no scene is harmed and nothing is left behind."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

import bpy
import pytest
from characters import cartoon, retarget_without_volume
from support import with_role

import fleshout
from fleshout.operators import preferences
from fleshout.operators.running import WORKER
from fleshout.scene.blender import roles
from fleshout.scene.take.bake import bake

ops = bpy.ops.fleshout
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and resource limits")


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The system's folder for temporary files, which must be left empty."""
    folder = tmp_path / "temp é"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.glob("fleshout*"))


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something as the user would, once the next job has started."""

    def arrange(deed):
        def start(job):
            monkeypatch.setattr(WORKER, "start", real)
            real(job)
            deed()

        real = WORKER.start
        monkeypatch.setattr(WORKER, "start", start)

    return arrange


def command(*arguments, before="pass", **options):
    script = f"{before}; from fleshout.cli import run; run()"
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)], stdout=-1, stderr=-1, text=True, **options
    )


def until(condition):
    for _ in range(300):
        if condition():
            return True
        time.sleep(0.1)
    return False


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_command_keeps_the_old_output(take_file, tmp_path, temporary, stop):
    out = tmp_path / "out" / "solve.npz"
    out.parent.mkdir()
    out.write_text("old")
    with command("solve", take_file, "-o", out) as process:
        while "Labelling" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(getattr(signal, stop))
    assert until(lambda: list(out.parent.iterdir()) == [out] and not list(temporary.glob("fleshout*")))
    assert out.read_text() == "old"


@posix
@pytest.mark.parametrize(("stop", "name"), [("SIGHUP", "a.usda"), ("SIGKILL", "a.glb"), ("SIGKILL", "a.abc")])
def test_an_export_whose_whole_process_group_is_stopped_leaves_nothing(solve_file, tmp_path, temporary, stop, name):
    out = tmp_path / "out" / name
    with command("export", solve_file, "-o", out, start_new_session=True) as process:
        while "Writing" not in process.stderr.readline():
            assert process.poll() is None
        assert list(temporary.rglob("blender_*"))
        os.killpg(process.pid, getattr(signal, stop))
    assert until(lambda: not list(out.parent.iterdir()) and not list(temporary.iterdir()))


def test_a_process_that_is_killed_while_it_writes_leaves_no_draft(tmp_path):
    script = """if True:
        import pathlib, sys
        from fleshout.solver.storage.drafts import replacing
        with replacing(pathlib.Path(sys.argv[1])) as draft, draft.open("w"):
            print(flush=True)
            input()
    """
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.txt"], stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        assert list(tmp_path.iterdir())
        process.kill()
    assert until(lambda: not list(tmp_path.iterdir()))


@posix
def test_a_hangup_under_nohup_stops_nothing(take_file, tmp_path, temporary):
    nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    with command("convert", take_file, "-o", tmp_path / "a.trc", before=nohup) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert (process.returncode, (tmp_path / "a.trc").exists()) == (0, True)


def test_a_good_run_leaves_no_temporary_file(solve_file, tmp_path, temporary):
    outputs = [f"--output={tmp_path / name}" for name in ("a.blend", "a.abc", "a.usdz", "a.c3d", "a.mp4")]
    process = command("export", solve_file, "--frames", "1-2", "--size", "32x32", *outputs)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert not list(temporary.iterdir())


@posix
@pytest.mark.parametrize(("job", "name"), [("convert", "out.c3d"), ("convert", "out.trc"), ("solve", "out.blend")])
def test_a_full_disk_is_named_and_leaves_no_half_file(take_file, tmp_path, temporary, job, name):
    room = 2_000_000 if job == "solve" else 50_000
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    frames = ["--frames=1-10"] if job == "solve" else []  # the body's shape keys alone fill the disk
    process = command(job, take_file, "-o", tmp_path / "full" / name, *frames, before=limit)
    last = process.communicate()[1].splitlines()[-1]
    assert (process.returncode, "cannot be written" in last, ".fleshout-" in last) == (1, True, False), last
    assert not list((tmp_path / "full").iterdir())


def test_two_at_once_share_nothing(take_file, tmp_path, temporary):
    out = tmp_path / "à deux" / "same.c3d"
    both = [command("solve", take_file, "--frames", "1-30", "-o", out) for _ in range(2)]
    assert [(process.communicate(), process.returncode)[1] for process in both] == [0, 0]
    assert list(out.parent.iterdir()) == [out]


def test_markers_deleted_in_mid_solve_are_missed(scene, root, meanwhile, temporary):
    meanwhile(lambda: bpy.data.batch_remove(roles.markers_of(root)))
    with pytest.raises(RuntimeError, match="no animated markers left"):
        ops.solve()
    assert not with_role(scene, "body")


@pytest.mark.parametrize("deed", ["delete", "undo"])
def test_a_take_that_leaves_in_mid_solve_gets_nothing(scene, take_file, meanwhile, temporary, deed):
    bpy.ops.ed.undo_push()
    ops.import_c3d(filepath=str(take_file), use_floor=True)
    bpy.ops.ed.undo_push()
    meanwhile(bpy.ops.ed.undo if deed == "undo" else lambda: bpy.data.batch_remove(bpy.data.objects[:]))
    with pytest.raises(RuntimeError, match="left the scene"):
        ops.solve()
    assert not bpy.data.objects


@pytest.mark.parametrize("how", ["escape", "file loaded"])
def test_cancelling_stops_the_worker_and_changes_nothing(scene, root, meanwhile, temporary, monkeypatch, how):
    """Blender calls an operator's `cancel` when another file is loaded, or it quits."""
    solving, blocks = bpy.types.FLESHOUT_OT_solve, set(bpy.data.user_map())

    def interrupted(self, context, first=False, wait=0):
        status = advance(self, context, first, wait)
        if how == "escape":
            return self.modal(context, SimpleNamespace(type="ESC", value="PRESS"))
        self.cancel(context)
        return status and {"CANCELLED"}

    advance = solving._advance
    monkeypatch.setattr(solving, "_advance", interrupted)
    assert ops.solve() == {"CANCELLED"}
    assert (WORKER.pid, set(bpy.data.user_map())) == (None, blocks)


@pytest.mark.parametrize("wrong", ["folder", "text", "program"])
def test_a_solver_python_that_is_no_python(scene, root, tmp_path, monkeypatch, temporary, wrong):
    (tmp_path / "notes.txt").write_text("")
    path = {"folder": tmp_path, "text": tmp_path / "notes.txt", "program": "git"}[wrong]
    monkeypatch.setattr(preferences, "solver_python", lambda: str(path))
    with pytest.raises(RuntimeError, match="Solver Python"):
        ops.solve()
    assert not with_role(scene, "body")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("raise OSError(126, 'Error loading c10.dll')", "cannot load torch: OSError.*c10.dll"),
        ("import torch._C", "cannot load torch: ModuleNotFoundError"),
        ("", "cannot load torch: ImportError"),
    ],
)
def test_a_torch_that_is_there_but_broken_is_noticed(add_on, tmp_path, monkeypatch, content, cause):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").write_text(content)
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONPATH", str(tmp_path))
        ops.check_solver()
        assert not preferences.has_solver()
        assert re.search(f"{cause}.*set Solver Python", preferences.solver_fault())
    ops.check_solver()
    assert preferences.has_solver()


def test_the_add_on_is_disabled_and_enabled_again(scene, root, take_file, temporary):
    ops.import_c3d(filepath=str(take_file), use_floor=True)
    root.fleshout.smoothing, worker = 2, WORKER._process
    fleshout.unregister()
    assert worker.poll() is not None
    fleshout.register()
    assert root.fleshout.smoothing == 2
    assert ops.solve() == {"FINISHED"}


def test_a_characters_blend_runs_no_code(scene, root, solution, tmp_path):
    rig, _ = cartoon()
    trace, script = tmp_path / "ran", bpy.data.texts.new("rig_ui.py")
    code = f"open({os.fspath(trace)!r}, 'w').write('x')"
    script.write(code)
    rig["ui"], script.use_module = script, True
    rig.driver_add("location", 0).driver.expression = code
    rig.driver_add("location", 1).driver.expression = "0.5 * 2"
    bpy.data.libraries.write(str(tmp_path / "hero.blend"), {rig, *rig.children})
    bpy.data.batch_remove([rig, script, *rig.children])
    trace.unlink(missing_ok=True)
    bake(bpy.context, root, solution)
    ops.add_character(filepath=str(tmp_path / "hero.blend"))
    retarget_without_volume()
    assert [curve.mute for curve in bpy.data.objects["Pudge"].animation_data.drivers] == [True, False]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"), use_scripts=True)
    assert not trace.exists()
