"""Time a warm click on Solve in Blender, until the body plays, beside Meta's Momentum on the same take.

python benchmarks/solve_click.py MOMENTUM_PYTHON PEER_SCRIPT TAKE.c3d

The take is played to and fro for a minute. Its raw twin has no labels, two markers hidden and three ghosts.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np
from speed import run_momentum, to_and_fro

import fleshout
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.simulation.raw import stripped

SECONDS = 60


def click(path: Path) -> float:
    """Seconds, on markers that are in the scene."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    operators = bpy.ops.fleshout  # type: ignore[attr-defined]
    operators.import_c3d(filepath=str(path))
    started = time.perf_counter()
    operators.solve()
    bpy.context.evaluated_depsgraph_get()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("python", "script", "take"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--runs", type=int, default=3)
    chosen = parser.parse_args()
    fleshout.register()
    with tempfile.TemporaryDirectory() as folder:
        take, labelled, raw = to_and_fro(chosen.take, SECONDS), Path(folder, "labelled.c3d"), Path(folder, "raw.c3d")
        write_c3d(take, labelled)
        write_c3d(stripped(take, np.random.default_rng(0), hidden=2, ghosts=3, tracked=True).take, raw)
        click(raw)
        runs = [
            (click(labelled), click(raw), run_momentum(chosen.python, chosen.script, labelled)["seconds"])
            for _ in range(chosen.runs)
        ]
    *own, peer = map(statistics.median, zip(*runs))
    print("| A minute's take | Click to body, s | Momentum, labelled | Share |\n|---|---|---|---|")
    for name, seconds in zip(("Labelled", "Raw"), own):
        print(f"| {name} | {seconds:.1f} | {peer:.1f} | {seconds / peer:.2f} |")
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
