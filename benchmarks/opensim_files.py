"""Write every take in some folders as TRC, and count those that OpenSim loads with the same numbers.

python benchmarks/opensim_files.py DIR/bin/python FOLDER...

DIR is an environment with `opensim` from PyPI, which needs a newer numpy than bpy 4.5 allows.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from fleshout.solver.capture.recordings import read_recording, write_recording
from fleshout.solver.capture.registry import WRITE_SUFFIXES
from fleshout.solver.capture.take import Take
from fleshout.solver.errors import FleshoutError

# It runs in OpenSim's Python, and saves the (F, 3 N) coordinates beside the file.
LOAD = """
import sys, numpy, opensim
table = opensim.TimeSeriesTableVec3(sys.argv[1])
numpy.save(sys.argv[1] + ".npy", table.flatten().getMatrix().to_numpy())
"""


def failure(python: str, take: Take, path: Path) -> str:
    """Return why OpenSim does not read the take from that file, or nothing if it does."""
    write_recording(take, path)
    done = subprocess.run([python, "-c", LOAD, path], capture_output=True, text=True, cwd=path.parent)
    if done.returncode:
        return " ".join(done.stderr.split())[-200:]
    written = read_recording(path).points
    loaded = np.load(f"{path}.npy")
    is_same = loaded.size == written.size and np.allclose(loaded.ravel(), written.ravel(), equal_nan=True)
    return "" if is_same else "it reads other numbers"


def main(python: str, *folders: str) -> int:
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*")) if path.suffix in WRITE_SUFFIXES]
    count = 0
    loaded = 0
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            try:
                take = read_recording(path)
            except FleshoutError:  # some samples of the format hold no markers
                continue
            count += 1
            if cause := failure(python, take.in_units(take.units or "mm"), Path(scratch, "take.trc")):
                print(f"{path.name}: {cause}")
            else:
                loaded += 1
    print(f"OpenSim loads {loaded} of {count} takes")
    return int(loaded < count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
