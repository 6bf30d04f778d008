import json

import bpy
import numpy as np
import pytest
from support import evaluated_vertices, run, with_role

from fleshout.scene.settings import take_settings
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.layout import read_layout
from fleshout.solver.capture.take import Stage, Take
from fleshout.solver.performer import read_performer
from fleshout.solver.simulation.raw import side_by_side, stripped
from fleshout.solver.solution import read_solution, read_solutions


def test_info(take_file, capfd):
    assert run("info", take_file, "--json", "--up", "-y", "--frames", "11-20", "--mute", "c7, t10") == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["layout"], report["up"], report["frames"]) == ("cmu", "-Y", 10)
    assert report["muted_markers"] == ["C7", "T10"]


def test_convert(take_file, truth, tmp_path):
    assert run("convert", take_file, "-o", tmp_path / "new folder" / "plain.C3D") == 0
    np.testing.assert_array_equal(read_c3d(tmp_path / "new folder" / "plain.C3D").points, truth.take.points)


def test_calibrate_then_solve_to_every_format(truth, tmp_path, scene):
    points = Stage("+Y", 0.4).to_file(truth.take.metres) * 100
    take, performer = tmp_path / "y up.c3d", tmp_path / "performer"
    write_c3d(Take("", truth.take.labels, points, 29.97, "cm", first_frame=50), take)
    assert run("calibrate", take, "-o", performer, "--height", "1,80") == 0
    assert read_performer(performer).height == pytest.approx(1.8, abs=0.004)
    outputs = [part for suffix in ("blend", "c3d", "npz") for part in ("-o", tmp_path / f"out.{suffix}")]
    assert run("solve", take, *outputs, "--performer", performer, "--report", tmp_path / "report.json") == 0

    fitted = read_c3d(tmp_path / "out.c3d")
    assert (fitted.labels, fitted.units, fitted.first_frame) == (truth.take.labels, "cm", 50)
    assert fitted.seen.all()
    error = np.nanmean(np.linalg.norm(fitted.points - points, axis=-1)) * 10
    assert json.loads((tmp_path / "report.json").read_text())["mean_error_mm"] == pytest.approx(error, abs=0.02)
    assert error < 3

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"), use_scripts=False)
    scene = bpy.context.scene
    assert (scene.render.fps / scene.render.fps_base, scene.frame_end) == (pytest.approx(29.97), 300)
    vertices = evaluated_vertices(scene, 3)
    assert np.abs(vertices - read_solution(tmp_path / "out.npz").vertices([2])[0]).max() < 1e-3
    assert abs(vertices[:, 2].min()) < 0.008
    assert take_settings.of(with_role(scene, "take")[0]).performer_file == str(performer)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["solve", "a.c3d"],
        ["solve", "a.c3d", "-o", "a.txt"],
        ["solve", "a.c3d", "-o", "a.npz", "--height", "175"],
        ["solve", "a.c3d", "-o", "a.npz", "--smoothing", "nan"],
        ["solve", "a.c3d", "-o", "a.npz", "--frames", "many"],
        ["solve", "a.c3d", "-o", "a.npz", "--performer", "p.json", "--mass", "70"],
    ],
)
def test_wrong_usage(arguments):
    assert run(*arguments) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--layout", "vicon-99"], "no layout vicon-99"),
        (["--layout", "optitrack-41"], "layout optitrack-41; cmu fits them"),
        (["--floor", "20"], "nowhere near a floor at 20 m"),
        (["--performer", "nobody.json"], "nobody.json cannot be read"),
    ],
)
def test_a_failure_is_one_sentence_and_writes_nothing(take_file, tmp_path, capfd, options, cause):
    (tmp_path / "old.npz").write_text("kept")
    assert run("solve", take_file, "-o", tmp_path / "old.npz", "-o", tmp_path / "new.c3d", *options) == 1
    assert cause in capfd.readouterr().err.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize("command", ["solve", "convert", "calibrate"])
def test_a_take_is_never_overwritten(take_file, command):
    before = take_file.read_bytes()
    assert run(command, take_file, "-o", take_file.parent / "." / take_file.name) == 1
    assert take_file.read_bytes() == before


def test_a_performer_overwrites_no_scene_and_no_report(take_file, tmp_path):
    assert run("calibrate", take_file, "-o", tmp_path / "shot.blend") == 1
    assert run("calibrate", take_file, "-o", tmp_path / "ann.json", "--report", tmp_path / "ann.json") == 1
    assert not list(tmp_path.iterdir())


def test_label_writes_the_labelled_take_and_its_layout(truth, tmp_path):
    raw = stripped(truth.take.between(1, 120), np.random.default_rng(1), 2, 2)
    write_c3d(raw.take, tmp_path / "raw.c3d")
    outputs = ["-o", tmp_path / "out.c3d", "--save-layout", tmp_path / "lab.json", "--report", tmp_path / "report.json"]
    assert run("label", tmp_path / "raw.c3d", *outputs) == 0
    assert raw.accuracy(read_c3d(tmp_path / "out.c3d")) > 0.99
    assert {site.label for site in read_layout(tmp_path / "lab.json").sites} == set(truth.take.labels)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["layout"], report["ghost_share"]) == ("cmu", pytest.approx(0.05, abs=0.01))


def test_every_output_holds_every_performer(truth, tmp_path, scene):
    both = side_by_side([truth.take.between(1, 90), truth.take.between(150, 239)], ["Ann (1)", "Ann (2)"], (1.5, 0, 0))
    write_c3d(both, tmp_path / "both.c3d")
    outputs = [part for suffix in ("blend", "c3d", "npz") for part in ("-o", tmp_path / f"out.{suffix}")]
    assert run("solve", tmp_path / "both.c3d", *outputs, "--report", tmp_path / "report.json") == 0
    fitted = read_c3d(tmp_path / "out.c3d").select(both.labels)
    assert np.nanmean(np.linalg.norm(fitted.metres - both.metres, axis=2)) < 0.005
    assert len(read_solutions(tmp_path / "out.npz")) == 2
    assert json.loads((tmp_path / "report.json").read_text())["others"][0]["subject"] == "Ann (2)"
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert len(with_role(bpy.context.scene, "body")) == 2
