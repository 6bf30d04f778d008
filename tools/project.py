"""What the set-up and the build both need. Runs on a bare Python."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("__init__.py", "cli", "operators", "panels", "scene", "solver")
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def shipped_files() -> list[Path]:
    """Relative to the repository's root."""
    found = [path for name in SHIPPED for path in (ROOT / name, *sorted((ROOT / name).rglob("*")))]
    return [path.relative_to(ROOT) for path in found if path.suffix in (".py", ".json", ".npz")]


def pinned() -> list[str]:
    """The requirements that the zips carry, torch first."""
    lines = (ROOT / "wheels" / "requirements.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def get_cpu_torch(pip_command: list[str], linux: bool = sys.platform == "linux") -> None:
    """PyPI's torch for Linux is a CUDA build of several gigabytes. Take the CPU one from pip's sources or PyTorch's."""
    command = [*pip_command, "--no-deps", pinned()[0] + "+cpu" * linux]
    if not linux or subprocess.run(command, capture_output=True).returncode:
        subprocess.run(command + ["--index-url", TORCH_CPU_INDEX] * linux, check=True)
