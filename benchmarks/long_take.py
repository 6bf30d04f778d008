"""The time and the memory that a take of twenty minutes needs, from C3D to .blend. For Linux.

python benchmarks/long_take.py TAKE.c3d
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import to_and_fro

from fleshout.solver.capture.formats.c3d_writing import write_c3d

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_c3d(to_and_fro(Path(sys.argv[1]), 20 * 60), take := Path(folder, "long.c3d"))
        started, command = time.perf_counter(), Path(sys.executable).with_name("fleshout")
        subprocess.run([command, "solve", take, "-o", take.with_suffix(".blend")], check=True, capture_output=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"{time.perf_counter() - started:.0f} s; the larger of its two processes peaks at {peak / 1e6:.1f} GB")
