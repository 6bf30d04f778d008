"""What the set-up and the build both need. Runs on a bare Python."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("__init__.py", "api.py", "cli", "operators", "panels", "scene", "solver")
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
LINUX_TORCH = "torch==2.13.0+cpu"  # Linux has no short limit on paths, which holds the other platforms back


def shipped_files() -> list[Path]:
    """Relative to the repository's root."""
    found = [path for name in SHIPPED for path in (ROOT / name, *sorted((ROOT / name).rglob("*")))]
    return [path.relative_to(ROOT) for path in found if path.suffix in (".py", ".json", ".npz")]


def pinned(linux: bool = sys.platform == "linux") -> list[str]:
    """Return the requirements that a platform's zips carry, torch first."""
    lines = (ROOT / "wheels" / "requirements.txt").read_text("utf-8").splitlines()
    torch, *others = [line for line in lines if line and not line.startswith("#")]
    return [LINUX_TORCH if linux else torch, *others]


def get_cpu_torch(pip_command: list[str], linux: bool = sys.platform == "linux") -> None:
    """PyPI's torch for Linux is a CUDA build of several gigabytes. Take the CPU one from pip's sources or PyTorch's."""
    command = [*pip_command, "--no-deps", pinned(linux)[0]]
    if not linux:
        subprocess.run(command, check=True)
    elif subprocess.run(command, capture_output=True).returncode:
        subprocess.run([*command, "--index-url", TORCH_CPU_INDEX], check=True)
