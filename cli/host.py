"""A second Blender without a window, for renders and the takes of a batch. It may crash, and this one goes on."""

import sys
from pathlib import Path

from ..solver.worker import Worker

BOOTSTRAP = """
import sys
from importlib.util import module_from_spec, spec_from_file_location
root, *folders = sys.argv[sys.argv.index("--") + 1 :]
sys.path += folders
spec = spec_from_file_location("fleshout", root)
sys.modules["fleshout"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["fleshout"])
from fleshout.solver.server import serve
serve("fleshout.cli.host_jobs")
"""


class Host(Worker):
    """It runs the functions of host_jobs.py."""

    what, starting = "Blender", "Starting"

    def _command(self, folders: list[str]) -> list[str]:
        blender = sys.modules["bpy"].app.binary_path if "bpy" in sys.modules else ""  # the module has none
        start = [blender, "-b", "--factory-startup", "--python-expr"] if blender else [sys.executable, "-P", "-c"]
        return [*start, BOOTSTRAP, "--", str(Path(__file__).parents[1] / "__init__.py"), *folders]
