"""Count how often a solve waits for a GPU, uploads to it and launches work on it. No GPU is needed.

python benchmarks/device_traffic.py TAKE.c3d... [--sites]

The counts come from the pretend device of tests/pretend_device.py. A process uploads the body and the networks once,
so the first take is counted twice. Then the takes are cut into short pieces, which are solved alone and together.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from pretend_device import Counts, pretend_cuda

from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import Take
from fleshout.solver.many_takes import solve_takes
from fleshout.solver.pipeline import solve

SITES = 12  # that are listed of each kind
PIECE_SECONDS = 2
PIECES = 16


def pieces(takes: Sequence[Take]) -> list[Take]:
    """Return short takes that are cut from each of the given ones in turn."""
    cut = []
    for number in range(PIECES):
        take = takes[number % len(takes)]
        length = min(len(take.points), round(PIECE_SECONDS * take.rate))
        first = take.first_frame + number * (len(take.points) - length) // PIECES
        cut.append(take.between(first, first + length - 1))
    return cut


def print_row(name: str, takes: Sequence[Take], counts: Counts) -> None:
    numbers = [sum(len(take.points) for take in takes), *(kind.total() for kind in counts)]
    print(f"| {name} | {' | '.join(f'{number:,}' for number in numbers)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("takes", type=Path, nargs="+")
    parser.add_argument("--sites", action="store_true", help="list the lines that cause most, for the first take")
    arguments = parser.parse_args()
    takes = [read_recording(path) for path in arguments.takes]

    print("| Solved | Frames | Syncs | Uploads | Launches |\n|---|---|---|---|---|")
    for name in (f"`{takes[0].name}`, first in its process", "The same again"):
        with pretend_cuda() as counts:
            solve(takes[0])
        print_row(name, takes[:1], counts)
    if arguments.sites:
        for kind, sites in counts._asdict().items():
            print(f"\n{kind}:", *(f"{count:6} {site}" for site, count in sites.most_common(SITES)), sep="\n")
        return

    short = pieces(takes)
    with pretend_cuda() as counts:
        alone = [solve(take) for take in short]
    print_row(f"{PIECES} short takes, one by one", short, counts)
    with pretend_cuda() as counts:
        together = solve_takes(short)
    print_row("The same together", short, counts)
    apart = 0.0
    for own, outcome in zip(alone, together):
        if isinstance(outcome, Exception):
            raise outcome
        apart = max(apart, np.linalg.norm(own.markers - outcome[0].markers, axis=-1).max())
    print(f"\nTogether, a marker is at most {1000 * apart:.3f} mm from where it is alone.")


if __name__ == "__main__":
    main()
