"""Set up an environment in .venv, if that is not done yet, and run something in it.

python3 tools/run.py demo [-o DIR]         the demo; any other fleshout command works too
python3 tools/run.py test [--quick] [PYTEST OPTIONS]
python3 tools/run.py lint                  ruff on all code, and mypy on the source
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from ctypes.util import find_library
from pathlib import Path

from project import DEVELOPMENT_PYTHON, ROOT, get_cpu_torch, pinned, shipped_files

ENVIRONMENT = ROOT / ".venv"
BPY_LIBRARIES = "libgl1 libsm6 libice6 libx11-6 libxext6 libxfixes3 libxi6 libxrender1 libxkbcommon0"
GRAPHICS_DRIVER = "libegl1 libegl-mesa0 libgl1-mesa-dri"  # renders Workbench and EEVEE on the processor
SCRIPT_FOLDERS = ("tools", "training", "benchmarks")


def program(name: str, environment: Path = ENVIRONMENT) -> str:
    return str(environment / ("Scripts" if os.name == "nt" else "bin") / name)


def call(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True)


def create_environment() -> None:
    if sysconfig.get_python_version() == DEVELOPMENT_PYTHON:
        call(sys.executable, "-m", "venv", ENVIRONMENT)
        return
    with tempfile.TemporaryDirectory() as folder:  # uv finds the right Python, or fetches it
        call(sys.executable, "-m", "venv", folder)
        call(program("python", Path(folder)), "-m", "pip", "install", "--quiet", "uv")
        call(program("uv", Path(folder)), "venv", "--clear", "--seed", "--python", DEVELOPMENT_PYTHON, ENVIRONMENT)


def install_system_libraries() -> None:
    """bpy links to X11 and OpenGL, which a server lacks."""
    loads = subprocess.run([program("python"), "-c", "import bpy"], capture_output=True).returncode == 0
    if loads and (find_library("EGL") or not shutil.which("apt-get")):
        return
    if not shutil.which("apt-get"):
        sys.exit(f"bpy does not load; install your system's equivalents of {BPY_LIBRARIES}.")
    print(f"Installing the system libraries that bpy needs: {BPY_LIBRARIES} {GRAPHICS_DRIVER}", file=sys.stderr)
    apt = ["sudo", "apt-get"] if os.geteuid() else ["apt-get"]
    call(*apt, "update", "-q")
    call(*apt, "install", "-qy", "--no-install-recommends", *BPY_LIBRARIES.split(), *GRAPHICS_DRIVER.split())


def set_up() -> None:
    stamp = ENVIRONMENT / "fleshout-ready"
    wanted = hashlib.sha256(repr((ROOT, pinned(), (ROOT / "pyproject.toml").read_bytes())).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}; this takes a few minutes, once.", file=sys.stderr)
    create_environment()
    pip = [program("python"), "-m", "pip", "install", "--quiet"]
    get_cpu_torch(pip)
    call(*pip, "bpy==4.5.*", *pinned(), "--editable", f"{ROOT}[test]")
    install_system_libraries()
    stamp.write_text(wanted)


def lint() -> int:
    statuses = [subprocess.call([program("ruff"), *job], cwd=ROOT) for job in (["check"], ["format", "--check"])]
    with tempfile.TemporaryDirectory() as folder:  # the checkout is the package, whatever its folder is called
        for file in shipped_files():
            Path(folder, "fleshout", file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, Path(folder, "fleshout", file))
        for name in SCRIPT_FOLDERS:
            shutil.copytree(ROOT / name, Path(folder, name))
        mypy = [program("mypy"), f"--config-file={ROOT / 'pyproject.toml'}"]
        statuses.append(subprocess.call([*mypy, "fleshout", *SCRIPT_FOLDERS], cwd=folder))
    return max(statuses)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    try:
        set_up()
    except subprocess.CalledProcessError as error:
        sys.exit(f"The set-up failed at: {' '.join(error.cmd)}")
    if arguments[0] == "lint":
        return lint()
    if arguments[0] == "test":
        side_by_side = ["-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"]
        # The tests start hundreds of processes, and each would compile the source again if it could not be cached.
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
        return subprocess.call([program("pytest"), *side_by_side, *arguments[1:]], cwd=ROOT, env=environment)
    return subprocess.call([program("fleshout"), *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
