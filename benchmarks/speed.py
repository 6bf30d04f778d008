"""Time calibration and tracking beside Meta's Momentum, in alternating runs on an idle machine.

python benchmarks/speed.py MOMENTUM_PYTHON PEER_SCRIPT TAKE.c3d...

PEER_SCRIPT solves a take with Momentum and prints JSON with `seconds`, `frames_per_s` and `error_mm`.
Each of Fleshout's runs is a new process, as each of Momentum's is. Neither figure includes imports or reading.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.capture.take import Take
from fleshout.solver.options import Options
from fleshout.solver.runtime.worker import Job, Worker
from fleshout.solver.solution import read_solution

Figures = dict[str, float]


def time_fleshout(take: Path) -> Figures:
    worker = Worker()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "solve.npz")
        worker.run(Job("solve", take.name, {"source": {"file": take}, "options": {"device": "cpu"}, "out": out}))
        worker.stop()
        report = read_solution(out).report
    seconds, frames = report["seconds"], report["frames"]
    speed = frames / seconds["tracking"]
    return {"frames": frames, "calibration": seconds["calibration"], "speed": speed, "error": report["mean_error_mm"]}


def to_and_fro(path: Path, seconds: float) -> Take:
    take = prepare(read_c3d(path), Options()).take
    extra = max(0, round(seconds * take.rate) - len(take.points))
    return replace(take, points=np.pad(take.points, ((0, extra), (0, 0), (0, 0)), "reflect"))


def run_momentum(python: Path, script: Path, take: Path) -> Figures:
    output = subprocess.run([python, script, take], capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def time_momentum(python: Path, script: Path, take: Path, frames: float) -> Figures:
    peer = run_momentum(python, script, take)
    speed = peer["frames_per_s"]
    return {"calibration": peer["seconds"] - frames / speed, "speed": speed, "error": peer["error_mm"]}


def medians(runs: list[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=Path)
    parser.add_argument("script", type=Path)
    parser.add_argument("takes", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    chosen = parser.parse_args()
    print("| Take | Calibration, s | Momentum | Tracking, frames/s | Momentum | Error, mm | Momentum |")
    print("|---|---|---|---|---|---|---|")
    for take in chosen.takes:
        own_runs, peer_runs = [], []
        for _ in range(chosen.runs):
            own_runs.append(time_fleshout(take))
            peer_runs.append(time_momentum(chosen.python, chosen.script, take, own_runs[0]["frames"]))
        own, peer = medians(own_runs), medians(peer_runs)
        print(
            f"| `{take.stem}` | {own['calibration']:.2f} ({own['calibration'] / peer['calibration']:.2f}×) "
            f"| {peer['calibration']:.1f} | {own['speed']:.0f} ({own['speed'] / peer['speed']:.1f}×) "
            f"| {peer['speed']:.0f} | {own['error']:.1f} | {peer['error']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
