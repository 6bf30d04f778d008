"""No output replaces an input, and no failed write replaces an old file."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import run, with_role

from fleshout.cli.parser import SOLVE_FORMATS
from fleshout.scene.settings import delivery
from fleshout.scene.take.bake import add_solved_take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.export.completeness import CHECKS, check_textures, is_complete
from fleshout.solver.storage.drafts import TEXTURES, replacing, replacing_all

ops = bpy.ops.fleshout
OVERWRITTEN = "is an input, and would be overwritten"

# It runs where a small disk is mounted, and says of each output how its export ended.
EXPORT_TO_FULL_DISK = """
import json, os, sys
from pathlib import Path
from fleshout.cli import main
solve, disk, *suffixes = sys.argv[1:]
Path(disk, "filler").write_bytes(bytes(290_000))
for suffix in suffixes:
    out = Path(disk, f"old{suffix}")
    out.write_text("old")
    size = ["--size", "320x240"] if suffix in (".mp4", ".png") else []
    status = main(["export", solve, "--frames", "31-50", "-o", str(out), *size])
    print(json.dumps([suffix, status, out.read_text("latin1"), sorted(os.listdir(disk))]), flush=True)
    out.unlink()
os._exit(0)
"""


@pytest.fixture
def here(take_file, tmp_path, monkeypatch):
    """The current folder, with a take in it."""
    shutil.copy(take_file, tmp_path / "t.c3d")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, capfd, *arguments):
    before = contents(folder)
    assert run(*arguments) == 1
    assert OVERWRITTEN in capfd.readouterr().err
    assert contents(folder) == before


def painted(material, name, red):
    texture = material.node_tree.nodes.get("Image Texture") or material.node_tree.nodes.new("ShaderNodeTexImage")
    bpy.data.batch_remove(bpy.data.images[:])
    texture.image = bpy.data.images.new(name, 4, 4)
    texture.image.pixels[0] = red
    texture.image.pack()
    material.node_tree.links.new(texture.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
    return texture.image


@pytest.mark.parametrize("command", ["solve", "convert", "label"])
@pytest.mark.parametrize("spelling", ["new/../t.c3d", "a/b/../../t.c3d", "./new/.././t.c3d", "t.c3d/../t.c3d"])
def test_no_spelling_reaches_the_take(here, capfd, command, spelling):
    assert_refused(here, capfd, command, "t.c3d", "-o", spelling)


def test_an_input_may_be_the_one_that_is_spelled_oddly(here, capfd):
    assert_refused(here, capfd, "solve", "new/../t.c3d", "-o", "new/a.npz", "-o", "t.c3d")


@pytest.mark.skipif(os.name == "nt", reason="makes symbolic links")
@pytest.mark.parametrize("spelling", ["hard.c3d", "soft.c3d", "new/../soft.c3d", "deep/../../t.c3d"])
def test_no_link_reaches_the_take(here, capfd, spelling):
    (here / "a" / "b").mkdir(parents=True)
    (here / "hard.c3d").hardlink_to("t.c3d")
    (here / "soft.c3d").symlink_to("t.c3d")
    (here / "deep").symlink_to("a/b")
    assert_refused(here, capfd, "convert", "t.c3d", "-o", spelling)


@pytest.mark.skipif(os.name != "nt", reason="Windows' own spellings")
@pytest.mark.parametrize("spelling", ["T.C3D", "new\\..\\t.c3d", "\\\\?\\{}\\t.c3d"])
def test_no_windows_spelling_reaches_the_take(here, capfd, spelling):
    assert_refused(here, capfd, "convert", "t.c3d", "-o", spelling.format(here))


def test_a_path_through_a_missing_folder_is_written_where_it_leads(here):
    assert run("convert", "t.c3d", "-o", "new/../copy.trc") == 0
    assert sorted(path.name for path in here.iterdir()) == ["copy.trc", "t.c3d"]


@pytest.mark.parametrize(
    "arguments",
    [
        "solve cam --rate 30 -o a.npz --report cam/1.json",
        "solve a.mp4 --cameras c.json -o a.npz --report c.json",
        "solve a.mp4 --cameras c.json --depth cam -o cam/1.png",
        "calibrate t.c3d --model model.pkl -o new/../model.pkl",
        "batch . -o . --format glb --character t.glb",
        "batch . -o new/.. --format glb --character t.glb",
    ],
)
def test_every_kind_of_input_is_spared(here, capfd, arguments):
    (here / "cam").mkdir()
    for name in ("cam/1.json", "cam/1.png", "a.mp4", "c.json", "model.pkl", "t.glb"):
        (here / name).write_text("input")
    assert_refused(here, capfd, *arguments.split())


def test_a_folder_that_is_named_like_a_built_in_layout_holds_no_inputs(here):
    for _ in range(2):
        assert run("plan", "--layout", "cmu", "-n", "1", "-o", "cmu/more.json") == 0


def test_a_batch_does_not_reach_its_takes_through_a_missing_folder(here, capfd):
    before = contents(here)
    assert run("batch", ".", "-o", "new/..", "--format", "c3d") == 1
    assert "could overwrite" in capfd.readouterr().err
    assert contents(here) == before


def test_a_review_does_not_replace_a_texture_of_the_template(scene, solve_file, tmp_path, capfd):
    bpy.ops.mesh.primitive_plane_add()
    bpy.context.object.active_material = material = bpy.data.materials.new("Backdrop")
    material.use_nodes = True
    image = painted(material, "backdrop", 1)
    image.save(filepath=str(tmp_path / "backdrop.png"))
    material.node_tree.nodes["Image Texture"].image = bpy.data.images.load(str(tmp_path / "backdrop.png"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "studio.blend"))
    review = ("--template", tmp_path / "studio.blend", "--engine", "workbench", "--size", "32x32", "--frames", "1-2")
    assert_refused(tmp_path, capfd, "export", solve_file, *review, "-o", tmp_path / "backdrop.png")


def test_operators_spare_the_recording_after_the_file_is_opened_again(scene, here):
    ops.import_c3d(filepath="t.c3d", use_floor=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(here / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(here / "shot.blend"))
    before = contents(here)
    with pytest.raises(RuntimeError, match=OVERWRITTEN):
        ops.export_labelled(filepath="new/../t.c3d")
    assert contents(here) == before


def test_virtual_markers_spare_the_recording_of_a_solve_from_the_shell(scene, here):
    assert run("solve", "t.c3d", "--frames", "1-10", "-o", "shot.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(here / "shot.blend"))
    with pytest.raises(RuntimeError, match=OVERWRITTEN):
        ops.export(filepath="t.c3d")


def test_an_export_spares_the_characters_file_but_not_another_takes(scene, solution, here):
    take = add_solved_take(bpy.context, [solution.between(1, 2)], {})
    ops.export(filepath="markers.c3d")
    ops.import_c3d(filepath="markers.c3d", use_floor=True)
    ops.show_take(take=take.name)
    assert ops.export(filepath="markers.c3d") == {"FINISHED"}
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.export_scene.gltf(filepath="hero.glb", use_selection=True, export_animations=False)
    ops.add_character(filepath="hero.glb")
    with pytest.raises(RuntimeError, match=OVERWRITTEN):
        ops.export(filepath="hero.glb")


def test_a_texture_that_was_copied_in_part_is_noticed(tmp_path):
    (tmp_path / TEXTURES).mkdir()
    (source := tmp_path / "skin.tga").write_bytes(b"whole picture")
    for content in (b"whole picture", b"another"):
        (tmp_path / TEXTURES / source.name).write_bytes(content)
        check_textures(tmp_path / TEXTURES, [source], "a.usd")
    (tmp_path / TEXTURES / source.name).write_bytes(b"whole")
    with pytest.raises(FleshoutError, match=r"a\.usd cannot be written"):
        check_textures(tmp_path / TEXTURES, [source], "a.usd")


def test_one_usd_does_not_repaint_another(scene, solution, tmp_path):
    add_solved_take(bpy.context, [solution.between(1, 2)], {})
    material = with_role(scene, "body")[0].active_material
    painted(material, "skin", 0)
    ops.export(filepath=str(tmp_path / "first.usdc"))
    ops.export(filepath=str(tmp_path / "alike.usdc"))
    before = contents(tmp_path)
    painted(material, "skin", 1)
    with pytest.raises(RuntimeError, match="with another picture"):
        ops.export(filepath=str(tmp_path / "second.usdc"))
    assert contents(tmp_path) == before
    ops.export(filepath=str(tmp_path / "first.usdc"))
    assert (tmp_path / TEXTURES / "skin.png").read_bytes() != before[tmp_path / TEXTURES / "skin.png"]


def test_a_full_disk_keeps_the_old_file_in_every_format(solve_file, tmp_path):
    mounted = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs -o size=300k tmpfs "$0"; exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("needs Linux's user namespaces, to mount a small disk")
    suffixes = [suffix for suffix in SOLVE_FORMATS if suffix != ".amass.npz"]  # that has the writer of .npz
    script = [sys.executable, "-c", EXPORT_TO_FULL_DISK, solve_file, tmp_path, *suffixes]
    done = subprocess.run([*mounted, *script], capture_output=True, text=True)
    outcomes = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]
    assert outcomes == [[suffix, 1, "old", ["filler", f"old{suffix}"]] for suffix in suffixes], done.stderr
    progress = ("Reading", "Placing", "Writing", "Building", "Saving", "Starting", "Rendering")
    messages = [line for line in done.stderr.splitlines() if not line.startswith(progress)]
    assert len(messages) == len(suffixes), done.stderr
    for suffix, message in zip(suffixes, messages):
        assert f"old{suffix} cannot be " in message
        assert ".fleshout-" not in message


def test_a_file_that_is_cut_off_anywhere_is_noticed(scene, solution, tmp_path):
    add_solved_take(bpy.context, [solution.between(1, 3)], {})
    with_role(scene, "body")[0].shape_key_clear()  # for small files
    chosen = delivery.of(scene)
    chosen.use_size, chosen.size = True, (64, 48)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "whole.blend"), compress=True, copy=True)
    for suffix in CHECKS:
        whole, cut = tmp_path / f"whole{suffix}", tmp_path / f"cut{suffix}"
        if suffix != ".blend":
            (ops.render if suffix in (".mp4", ".png") else ops.export)(filepath=str(whole))
        assert is_complete(whole)
        assert not is_complete(cut)
        content = whole.read_bytes()
        for length in np.linspace(0, len(content) - 8, 40).astype(int):
            cut.write_bytes(content[:length])
            assert not is_complete(cut), (suffix, length)


def test_a_read_only_texture_arrives_and_can_be_replaced_later(tmp_path):
    with replacing(tmp_path / "a.usda") as draft:
        draft.write_text("stage")
        (draft.parent / TEXTURES).mkdir()
        (draft.parent / TEXTURES / "skin.png").touch(mode=0o444)
    assert (tmp_path / TEXTURES / "skin.png").stat().st_mode & stat.S_IWUSR


def test_no_output_is_replaced_unless_all_are_written(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("old")
    with pytest.raises(FleshoutError, match="second cannot be written"), replacing_all([first, second]) as drafts:
        drafts[first].write_text("new")
    assert contents(tmp_path) == {first: b"old"}


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks a file that is open")
def test_an_output_that_is_open_elsewhere_stops_all_of_them(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("old")
    with (
        second.open("w"),
        pytest.raises(FleshoutError, match="close it in other programs"),
        replacing_all([first, second]) as drafts,
    ):
        for draft in drafts.values():
            draft.write_text("new")
    assert first.read_text() == "old"


def test_a_draft_is_as_open_to_others_as_its_folder(tmp_path, monkeypatch):
    """On Windows, Python gives a folder that is made with the mode 0o700 a private access list, which files keep."""
    modes = []
    make = Path.mkdir

    def mkdir(folder, mode=0o777, **options):
        modes.append(mode)
        make(folder, mode, **options)

    monkeypatch.setattr(Path, "mkdir", mkdir)
    (tmp_path / "plain").mkdir()
    with replacing(tmp_path / "out.txt") as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == stat.S_IMODE((tmp_path / "plain").stat().st_mode)
    assert set(modes) == {0o777}
