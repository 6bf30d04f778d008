"""Run jobs in a second Blender without a window, so that a crash there spares the open scene."""

import sys
from contextlib import ExitStack
from pathlib import Path

from ...solver.runtime.worker import THREADING, Worker
from ...solver.storage.drafts import TEMP_VARIABLES, scratch

# The script that the second Blender starts with. It loads this package by its path, as it enables no extensions.
BOOTSTRAP = """
import sys
from importlib.util import module_from_spec, spec_from_file_location
root, jobs, *folders = sys.argv[sys.argv.index("--") + 1 :]
sys.path += folders
spec = spec_from_file_location("fleshout", root)
sys.modules["fleshout"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["fleshout"])
from fleshout.solver.runtime.server import serve
serve(jobs)
"""


class SecondBlender(Worker):
    """A worker that has `bpy`. It gets a temporary folder of its own, since it is stopped before it can clear up."""

    what = "Blender"
    starting = "Starting"
    tuning = THREADING
    jobs: str  # the module whose JOBS it runs

    def __init__(self, python: str = "", threads: int | None = None) -> None:
        super().__init__(python, threads)
        self._temporary = ExitStack()

    def stop(self) -> None:
        super().stop()
        self._temporary.close()

    def _environment(self) -> dict[str, str]:
        folder = self._temporary.enter_context(scratch())
        return super()._environment() | dict.fromkeys(TEMP_VARIABLES, str(folder))

    def _command(self, folders: list[str]) -> list[str]:
        binary = sys.modules["bpy"].app.binary_path if "bpy" in sys.modules else ""  # empty if bpy is only a module
        interpreter = [binary, "-b", "--factory-startup", "--python-expr"] if binary else [sys.executable, "-P", "-c"]
        package = Path(__file__).parents[2] / "__init__.py"
        return [*interpreter, BOOTSTRAP, "--", str(package), self.jobs, *folders]
