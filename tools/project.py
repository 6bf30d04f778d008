"""What the set-up and the build both need. Runs on a bare Python."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("__init__.py", "api.py", "cli", "operators", "panels", "scene", "solver")
DEVELOPMENT_PYTHON = "3.11"  # the only one that bpy 4.5 has wheels for
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
LINUX_TORCH = "torch==2.13.0+cpu"  # Linux has no short limit on paths, which holds the other platforms back


def shipped_files() -> list[Path]:
    """Relative to the repository's root."""
    found = [path for name in SHIPPED for path in (ROOT / name, *sorted((ROOT / name).rglob("*")))]
    return [path.relative_to(ROOT) for path in found if path.suffix in (".py", ".json", ".npz")]


def pinned(linux: bool = sys.platform == "linux", python: str = DEVELOPMENT_PYTHON) -> list[str]:
    """Return the requirements that the zip for a platform and a Python carries, torch first.

    A line may be limited to one Python. That is decided here, because pip would go by the Python that runs the build.
    """
    requirements = []
    for line in (ROOT / "wheels" / "requirements.txt").read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        requirement, _, condition = line.partition("; ")
        if condition in ("", f'python_version == "{python}"'):
            requirements.append(requirement)
    if linux:
        requirements[0] = LINUX_TORCH
    return requirements


def get_cpu_torch(pip_command: list[str], linux: bool = sys.platform == "linux") -> None:
    """PyPI's torch for Linux is a CUDA build of several gigabytes. Take the CPU one from pip's sources or PyTorch's."""
    command = [*pip_command, "--no-deps", pinned(linux)[0]]
    if not linux:
        subprocess.run(command, check=True)
    elif subprocess.run(command, capture_output=True).returncode:
        subprocess.run([*command, "--index-url", TORCH_CPU_INDEX], check=True)
