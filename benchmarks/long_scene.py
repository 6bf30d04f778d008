"""The size of a long take in a 24 fps scene, and how long each step keeps Blender's own thread from its window.

python benchmarks/long_scene.py TAKE.c3d [--seconds 300] [--character pudge]

The take is played to and fro, with a tenth of a millimetre of noise so that its repeats do not compress.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from speed import to_and_fro

import fleshout
from fleshout.operators.running import WORKER
from fleshout.solver.capture.formats.c3d_writing import write_c3d

NOISE = 1e-4  # metres


def step(name: str, operator: Any, folder: str, **properties: Any) -> None:
    """Run an operator and save the file. A click would redraw the window whenever the operator asks the worker."""
    polls = [time.thread_time()]
    finished = WORKER.finished

    def noted(timeout: float = 0) -> bool:
        polls.append(time.thread_time())
        return finished(timeout)

    WORKER.finished = noted  # type: ignore[method-assign]
    operator(**properties)
    del WORKER.finished
    polls.append(time.thread_time())
    path = Path(folder, f"{name}.blend")
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
    busy = max(end - start for start, end in pairwise(polls))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"| {name} | {busy:.1f} | {path.stat().st_size / 1e6:.0f} | {peak:.0f} |", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("take", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--character", help="a built-in one, which gets the take and its full flesh")
    chosen = parser.parse_args()
    fleshout.register()
    operators = bpy.ops.fleshout  # type: ignore[attr-defined]
    take = to_and_fro(chosen.take, chosen.seconds)
    noise = np.random.default_rng(0).normal(0, NOISE, take.points.shape)
    print("| Step | Longest freeze, CPU s | File, MB | Blender's peak, MB |\n|---|---|---|---|", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        write_c3d(replace(take, points=take.metres + noise, units="m"), path := Path(folder, "long.c3d"))
        step("Import", operators.import_c3d, folder, filepath=str(path))
        step("Solve", operators.solve, folder)
        if chosen.character:
            operators.add_character(source=chosen.character)
            step("Retarget", operators.retarget, folder)
        step("Mirror", operators.edit_take, folder, mirror=True)
        step("Loop", operators.edit_take, folder, loop=True)
    WORKER.stop()
    os._exit(0)


if __name__ == "__main__":
    main()
