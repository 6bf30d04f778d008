"""Solve takes on the CPU and on CUDA, and compare their speed and their results.

python benchmarks/devices.py TAKE.c3d...

Each take is solved with its labels and without them. A short one is played to and fro until a CPU needs several
windows for it, and the first also for ten minutes. Times are of a second run in the same process, from arrays to
the solution.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from speed import to_and_fro

from fleshout.solver.capture.take import Take
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.simulation.raw import stripped
from fleshout.solver.solution import Solution

SHORTEST_SECONDS = 20
LONG_SECONDS = 600


def cases(paths: Sequence[Path]) -> Iterator[tuple[str, Take]]:
    for path in paths:
        yield f"`{path.stem}`", (take := to_and_fro(path, SHORTEST_SECONDS))
        yield f"`{path.stem}`, raw", stripped(take, np.random.default_rng(0)).take
    yield f"`{paths[0].stem}`, ten minutes", to_and_fro(paths[0], LONG_SECONDS)


def timed(take: Take, device: str) -> tuple[Solution, float]:
    solve(take.between(take.first_frame, take.first_frame + 3000), Options(device=device))
    started = time.perf_counter()
    return solve(take, Options(device=device)), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("takes", type=Path, nargs="+")
    paths = parser.parse_args().takes
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} CPU threads, torch {torch.__version__}\n")
    print("| Take | Whole solve, s: CPU | CUDA | Tracking, frames/s: CPU | CUDA | Bodies differ by at most, mm |")
    print("|---|---|---|---|---|---|")
    for name, take in cases(paths):
        (cpu, cpu_seconds), (cuda, cuda_seconds) = timed(take, "cpu"), timed(take, "cuda")
        speeds = [len(take.points) / each.report["seconds"]["tracking"] for each in (cpu, cuda)]
        frames = slice(None, None, len(take.points) // 100 + 1)
        apart = 1000 * np.linalg.norm(cpu.vertices(frames) - cuda.vertices(frames), axis=-1).max()
        row = f"{cpu_seconds:.1f} | {cuda_seconds:.1f} | {speeds[0]:,.0f} | {speeds[1]:,.0f} | {apart:.2f}"
        print(f"| {name} | {row} |", flush=True)
    print(f"\nCUDA's peak memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
