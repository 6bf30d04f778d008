"""Build the extension's zips into dist/: one with wheels for each platform and Python, and a small one without.

python tools/build_extension.py [TARGET ...]
"""

import argparse
import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from project import ROOT, get_cpu_torch, pinned, shipped_files
from wheel_checks import UnfitWheel, check_dependencies, check_paths

SMALL = "no-wheels"
PLATFORMS = {  # Blender's name: pip's
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_14_0_arm64",),
}
PYTHONS = {"3.11": {"blender_version_max": "5.1.0"}, "3.13": {}}  # Blender 5.1 moved to Python 3.13
TARGETS = {f"{platform}-py{python}": (platform, python) for platform in PLATFORMS for python in PYTHONS}


def download_wheels(target: str) -> list[Path]:
    """Download a target's wheels into wheels/, which keeps them until the pinned list changes."""
    platform, python = TARGETS[target]
    folder = ROOT / "wheels" / target
    receipt = folder / "pinned.txt"
    linux = platform.startswith("linux")
    requirements = pinned(linux, python)
    if not receipt.exists() or receipt.read_text("utf-8").split() != requirements:
        for stale in folder.glob("*.whl"):
            stale.unlink()
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(folder), "--only-binary", ":all:"]
        pip += ["--python-version", python, *(f"--platform={tag}" for tag in PLATFORMS[platform])]
        get_cpu_torch(pip, linux)
        subprocess.run([*pip, "--no-deps", *requirements[1:]], check=True)
        receipt.write_text("\n".join(requirements), "utf-8")
    return sorted(folder.glob("*.whl"))


def download_models() -> list[Path]:
    """Download the video models into wheels/ too. The solver's own module for that needs nothing but Python."""
    folder = ROOT / "wheels" / "video"
    fetching = "import sys, pathlib; from solver.video.models import fetch_models as f; f(pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", fetching, folder], cwd=ROOT, check=True)
    return sorted(folder.glob("*.tflite"))


def build(target: str, folder: Path) -> Path:
    manifest = (ROOT / "blender_manifest.toml").read_text("utf-8")
    wheels = [] if target == SMALL else download_wheels(target)
    if wheels:
        platform, python = TARGETS[target]
        check_dependencies(wheels, platform.partition("-")[0])
        if platform.startswith("windows"):
            check_paths(wheels)
        added = {"platforms": [platform], "wheels": [f"./wheels/{wheel.name}" for wheel in wheels], **PYTHONS[python]}
        manifest = "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items()) + manifest
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"fleshout-{tomllib.loads(manifest)['version']}-{target}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", manifest)
        for file in (*shipped_files(), Path("LICENSE")):
            archive.write(ROOT / file, file)
        archive.write(ROOT / "docs" / "credits.md", "CREDITS.md")
        if wheels:
            for model in download_models():
                archive.write(model, f"solver/assets/video/{model.name}")
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
    return path


def main() -> int:
    known = [SMALL, *TARGETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(known)}; default: all")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="DIR")
    chosen = parser.parse_args()
    unknown = set(chosen.targets) - set(known)
    if unknown:
        parser.error(f"{min(unknown)} is none of {', '.join(known)}")
    failed = False
    for target in chosen.targets or known:
        try:
            path = build(target, chosen.output)
            print(f"{path} ({path.stat().st_size / 1e6:.0f} MB)")
        except subprocess.CalledProcessError:
            print(f"{target} was not built: its wheels or the video models could not be downloaded.", file=sys.stderr)
            failed = True
        except UnfitWheel as error:
            print(f"{target} was not built: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
