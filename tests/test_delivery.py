"""The extension's zip and the pip wheel, each installed as a user would."""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import bpy
import pytest
from support import ROOT

import fleshout

SOLVE_THROUGH_ZIP = """
import importlib.util, json, os, sys
import bpy
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("fleshout")
assert not importlib.util.find_spec("scipy")
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
bpy.ops.fleshout.import_c3d(filepath=sys.argv[2])
bpy.ops.fleshout.solve()
from bl_ext.user_default.fleshout.solver.runtime.worker import Job, Worker
Worker().run(Job("check", "the zip", {}))  # this loads scipy, which a labelled take does not need
take = next(obj for obj in bpy.data.objects if obj.get("fleshout_role") == "take")
report = json.loads(take["fleshout_report"])
print(json.dumps({"torch": "torch" in sys.modules, "scipy": "scipy" in sys.modules, **report}), flush=True)
os._exit(0)
"""


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment_with(folder, *packages):
    """A new environment whose only packages are links to these."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in map(distribution, packages):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    return folder / "bin" / "python"


def build_zip(target, folder):
    run(sys.executable, ROOT / "tools" / "build_extension.py", target, "-o", folder)
    path = next(folder.glob(f"*{target}.zip"))
    checker = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core", "bl_pkg", "cli", "blender_ext.py")
    assert "Success" in run(sys.executable, checker, "validate", path)
    return path


def test_the_manifest_and_the_package_have_one_version():
    manifest, project = (
        tomllib.loads((ROOT / name).read_text()) for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == project["project"]["version"] == fleshout.__version__


def test_the_small_zip_is_valid_and_small(tmp_path):
    assert build_zip("no-wheels", tmp_path).stat().st_size < 12e6


@pytest.fixture
def builder(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return import_module("build_extension")


@pytest.mark.parametrize("linux", [True, False])
def test_each_python_gets_its_own_scipy(builder, linux):
    pins = [[pin for pin in builder.pinned(linux, python) if pin.startswith("scipy")] for python in builder.PYTHONS]
    assert [len(each) for each in pins] == [1] * len(builder.PYTHONS)
    assert len({each[0] for each in pins}) == len(builder.PYTHONS)


@pytest.mark.parametrize(
    ("target", "length", "needs", "refusal"),
    [
        ("windows-x64", 140, "numpy>=1.23", None),
        ("windows-x64", 141, "numpy", "has a path of 141 characters"),
        ("linux-x64", 171, "scipy; extra == 'all'", None),
        ("linux-x64", 20, "ML_dtypes (>=0.5)", "needs ml-dtypes"),
        ("windows-x64", 20, 'colorama; platform_system == "Windows"', "needs colorama"),
        ("macos-arm64", 20, 'colorama; platform_system == "Windows"', None),
    ],
)
def test_the_build_refuses_a_wheel_that_would_not_work(builder, tmp_path, monkeypatch, target, length, needs, refusal):
    wheel = tmp_path / "made-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("made-1.dist-info/METADATA", f"Name: made\nRequires-Dist: {needs}\n")
        archive.writestr("x" * length, "")
    monkeypatch.setattr(builder, "download_wheels", lambda target: [wheel])
    monkeypatch.setattr(builder, "download_models", list)
    if refusal:
        with pytest.raises(builder.UnfitWheel, match=refusal):
            builder.build(f"{target}-py3.11", tmp_path / "dist")
    else:
        builder.build(f"{target}-py3.11", tmp_path / "dist")
    assert len(list(tmp_path.glob("dist/*.zip"))) == (0 if refusal else 1)


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="builds the Linux zip")
def test_the_zip_with_wheels_solves_where_there_is_only_bpy(take_file, tmp_path):
    archive = build_zip("linux-x64-py{}.{}".format(*sys.version_info), tmp_path)
    python = environment_with(tmp_path / "env", "bpy", "numpy")
    (tmp_path / "profile").mkdir()
    profile = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "profile")}
    output = run(python, "-c", SOLVE_THROUGH_ZIP, archive, take_file, env=profile, cwd=tmp_path)
    report = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    assert report["mean_error_mm"] < 2.5
    assert not report["torch"]
    assert not report["scipy"]
    shutil.rmtree(tmp_path / "profile")


@pytest.mark.skipif(os.name == "nt", reason="links packages into an environment")
def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    left_out = shutil.ignore_patterns(".*", "dist", "build", "wheels", "demo", "*.egg-info")
    shutil.copytree(ROOT, tmp_path / "any name", ignore=left_out)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "any name")
    shutil.rmtree(tmp_path / "any name")
    python = environment_with(tmp_path / "env", "bpy", "numpy")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", next(tmp_path.glob("*.whl")))
    run(python.with_name("fleshout"), "demo", "--solver-python", sys.executable, cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "demo").iterdir()) == ["sample.blend", "sample.c3d", "sample.png"]
    picture = bpy.data.images.load(str(tmp_path / "demo" / "sample.png"))
    red, blue = (picture.pixels[:][channel::4] for channel in (0, 2))
    assert sum(b > r + 0.1 for r, b in zip(red, blue)) > 0.02 * len(red)  # the performer's suit
    assert sum(r > b + 0.4 for r, b in zip(red, blue)) > 0.02 * len(red)  # the character's
