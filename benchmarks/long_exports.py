"""What `fleshout export` costs for a long solve, as whole commands. For Linux.

python benchmarks/long_exports.py TAKE.c3d|SOLVE.npz [--seconds 300] [--only WORD...] [OPTION...]

A take is played to and fro to that length, and solved once. Further options, such as --character, go to each export.
CPU seconds and memory are those of all the command's processes. silences.py says what a silence and a stall are.
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from silences import changes_among, watched

HEADINGS = ("Output", "Wall, s", "CPU, s", "Peak, GB", "File, MB", "Longest silence, s", "Longest stall, s")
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


def row_of(words: list[str], out: Path) -> str:
    moments, megabytes = watched(words)
    silence = max(end.seconds - start.seconds for start, end in pairwise(moments))
    stall, line = max((end.seconds - start.seconds, start.line) for start, end in pairwise(changes_among(moments)))
    seconds = f"{moments[-1].seconds - moments[0].seconds:.1f} | {moments[-1].cpu_seconds:.1f}"
    sizes = f"{megabytes / 1000:.2f} | {out.stat().st_size / 1e6:.0f}"
    return f"{seconds} | {sizes} | {silence:.1f} | {stall:.1f}, after {line}"


def long_solve(take: Path, seconds: float, folder: Path) -> Path:
    """Another process lengthens the take, since a child's peak memory starts from its parent's."""
    long_take = folder / "long.c3d"
    lengthen = (
        "import sys; from pathlib import Path; from speed import to_and_fro;"
        "from fleshout.solver.capture.formats.c3d_writing import write_c3d;"
        "write_c3d(to_and_fro(Path(sys.argv[1]), float(sys.argv[2])), Path(sys.argv[3]))"
    )
    words = [sys.executable, "-c", lengthen, str(take.absolute()), str(seconds), str(long_take)]
    subprocess.run(words, cwd=Path(__file__).parent, check=True)
    solve = folder / "long.npz"
    watched(["solve", str(long_take), f"--output={solve}"])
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
        print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
        for case in (case for case in CASES if any(word in case for word in chosen.only)):
            file_name, *own_options = case.split()
            out = folder / file_name
            row = row_of(["export", str(solve), f"--output={out}", *own_options, *options], out)
            print(f"| `{case}` | {row} |", flush=True)
            out.unlink()


if __name__ == "__main__":
    main()
