"""Time each stage of `fleshout solve` from a minute's clip to a keyed character, before its flesh. For Linux.

python benchmarks/clip_speed.py SOLVE.npz CHARACTER [FOLDER]

The solve is played to and fro for a minute, and exported as BVH and FBX at 30 and 120 frames a second. FOLDER keeps
those clips for the next run. CPU seconds are those of Blender and the worker together.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timed_export import FLESHOUT

from fleshout import api

SECONDS = 60
RATES = (30, 120)
# Each stage, with the words in the command's log at which it ends.
STAGES = {
    "start": "Reading minute",
    "read": "solve_clips starts",
    "solve": "solve_clips is done",
    "scene": "retarget starts",
    "retarget": "retarget is done",
    "key": " is keyed",
}


def minute_of(solve: Path) -> api.Motion:
    solution = api.read_solution(solve)
    last = solution.frame_count - 1
    rows = np.abs((np.arange(round(SECONDS * solution.rate) + 1) + last) % (2 * last) - last)
    arrays = {name: getattr(solution, name)[rows] for name in ("rotations", "translations", "tissue")}
    return api.Motion(name="minute", performer=solution.performer, rate=solution.rate, **arrays)


def stage_costs(clip: Path, character: str) -> dict[str, tuple[float, float]]:
    """Return each stage's wall and CPU seconds. The command is stopped after the last."""
    flags = [f"--character={character}", f"--output={clip.with_suffix('.blend')}", "--verbose"]
    waiting = list(STAGES)
    costs = {}
    log = []
    before = np.array([time.perf_counter(), 0])
    with subprocess.Popen([*FLESHOUT, "solve", str(clip), *flags], stderr=subprocess.PIPE, text=True) as command:
        assert command.stderr
        for line in command.stderr:
            log.append(line)
            if waiting and STAGES[waiting[0]] in line:
                now = np.array([time.perf_counter(), _cpu_seconds(command.pid)])
                costs[waiting.pop(0)] = tuple(now - before)
                before = now
                if not waiting:
                    command.terminate()
    if waiting:
        raise RuntimeError(f"The command did not finish the stage {waiting[0]}:\n{''.join(log)}")
    return costs


def _cpu_seconds(parent: int) -> float:
    """Return the user and system time so far of a process and its children."""
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    ticks = 0
    for process in (parent, *children):
        user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def main(solve: str, character: str, kept: str = "") -> None:
    motion = minute_of(Path(solve))
    print(f"| Wall (CPU) seconds | {' | '.join(STAGES)} | all |\n|{'---|' * (len(STAGES) + 2)}")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in (".bvh", ".fbx"):
            for rate in RATES:
                clip = Path(kept or scratch, f"minute{rate}{suffix}")
                if not clip.exists():
                    api.export(motion, clip, api.Delivery(fps=rate))
                costs = list(stage_costs(clip, character).values())
                cells = [f"{wall:.1f} ({cpu:.1f})" for wall, cpu in (*costs, np.sum(costs, axis=0))]
                print(f"| {suffix[1:].upper()} at {rate} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
