"""What `fleshout export` costs for a long solve, as whole commands. For Linux.

python benchmarks/long_exports.py TAKE.c3d|SOLVE.npz [--seconds 300] [--only WORD...] [OPTION...]

A take is played to and fro to that length, and solved once. Further options, such as --character, go to each export.
CPU seconds are those of all the command's processes, and the memory is the peak of the largest. The longest silence is
the longest time for which the progress on a terminal does not change.
"""

import argparse
import os
import pty
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

FLESHOUT = [sys.executable, "-c", "from fleshout.cli import run; run()"]
CASES = (  # each output's name, and its options
    "120.fbx",
    "24.fbx --fps=24",
    "24.glb --fps=24",
    "120.glb",
    "unreal.fbx --fps=30 --preset=unreal",
    "godot.glb --fps=30 --preset=godot --max-shape-keys=16 --tolerance=2",
    "120.bvh",
    "24.usdc --fps=24",
    "24.abc --fps=24",
    "120.c3d",
    "120.trc",
)


@dataclass(frozen=True)
class CommandCost:
    wall_seconds: float
    cpu_seconds: float
    gigabytes: float
    silent_seconds: float
    shown_in_silence: str


def command_cost(words: list[str]) -> CommandCost:
    """Run a command of Fleshout's with a terminal for its progress."""
    reader, terminal = pty.openpty()
    shown = [(time.perf_counter(), "at the start")]
    with subprocess.Popen([*FLESHOUT, *words], stdout=subprocess.DEVNULL, stderr=terminal) as command:
        os.close(terminal)
        with os.fdopen(reader, "rb", buffering=0) as screen, suppress(OSError):  # which is how a terminal ends
            while written := screen.read(4096):
                text = written.decode(errors="replace").strip().rpartition("\r")[2].strip()
                if text and text != shown[-1][1]:
                    shown.append((time.perf_counter(), text))
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        raise RuntimeError(f"fleshout {' '.join(words)} failed: {shown[-1][1]}")
    ends = [moment for moment, _ in shown[1:]] + [time.perf_counter()]
    silence, text = max((end - start, text) for (start, text), end in zip(shown, ends))
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    return CommandCost(ends[-1] - shown[0][0], usage.ru_utime + usage.ru_stime, gigabytes, silence, text)


def long_solve(take: Path, seconds: float, folder: Path) -> Path:
    """Another process lengthens the take, since a child's peak memory starts from its parent's."""
    long_take = folder / "long.c3d"
    lengthen = (
        "import sys; from pathlib import Path; from speed import to_and_fro;"
        "from fleshout.solver.capture.formats.c3d_writing import write_c3d;"
        "write_c3d(to_and_fro(Path(sys.argv[1]), float(sys.argv[2])), Path(sys.argv[3]))"
    )
    words = [sys.executable, "-c", lengthen, take.absolute(), str(seconds), long_take]
    subprocess.run(words, cwd=Path(__file__).parent, check=True)
    solve = folder / "long.npz"
    subprocess.run([*FLESHOUT, "solve", long_take, "-o", solve], check=True, capture_output=True)
    return solve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the cases that have one of these")
    chosen, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        solve = chosen.source if chosen.source.suffix == ".npz" else long_solve(chosen.source, chosen.seconds, folder)
        print("| Output | Wall, s | CPU, s | Peak, GB | File, MB | Longest silence, s |\n|---|---|---|---|---|---|")
        for case in (case for case in CASES if any(word in case for word in chosen.only)):
            file_name, *own_options = case.split()
            out = folder / file_name
            cost = command_cost(["export", str(solve), f"--output={out}", *own_options, *options])
            figures = f"{cost.wall_seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.gigabytes:.2f}"
            silence = f"{cost.silent_seconds:.1f} ({cost.shown_in_silence})"
            print(f"| `{case}` | {figures} | {out.stat().st_size / 1e6:.0f} | {silence} |", flush=True)
            out.unlink()


if __name__ == "__main__":
    main()
