"""Compare the tracker's inner step with the rate at which this machine multiplies large matrices.

python benchmarks/inner_step.py TAKE.c3d [--device cuda]

The step is one of Gauss and Newton for a minute of frames, with the markers, the priors and smoothness.
"""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from speed import to_and_fro
from torch.utils.flop_counter import FlopCounterMode

from fleshout.solver.optim.kinematics import Skeleton, SkinPoints
from fleshout.solver.optim.pcg import ITERATIONS, refine
from fleshout.solver.optim.terms.smoothness import SmoothnessTerm
from fleshout.solver.options import Options
from fleshout.solver.pipeline import staged
from fleshout.solver.stages.initialisation import PoseInitialiser

SECONDS, SIDE, GROUP = 60, 4096, 20


def quickest(work: Callable[[], torch.Tensor]) -> float:
    """Seconds. Reading a value waits for a GPU."""
    return min(timeit.repeat(lambda: work()[0, 0].item(), number=1, repeat=7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("take", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    chosen = parser.parse_args()
    prepared, performer, _ = staged(to_and_fro(chosen.take, SECONDS), Options(device="cpu"))
    skeleton = Skeleton(performer.body, chosen.device, torch.float32)
    labels = [site.label for site in prepared.matched().sites.values()]
    points = SkinPoints(skeleton, performer.shape, *performer.rest_markers(labels))
    start = PoseInitialiser(points, skeleton.tensor(prepared.markers))
    frames, smoothness = (
        torch.arange(len(start.observed), device=chosen.device),
        SmoothnessTerm(skeleton, prepared.take.rate, 1),
    )
    poses, matrix = start.solve(frames), torch.randn(SIDE, SIDE, device=chosen.device)

    def step() -> torch.Tensor:
        refine(start.terms(), smoothness, points, poses, frames, GROUP)
        return poses.values

    peak, seconds = 2 * SIDE**3 / quickest(lambda: matrix @ matrix), quickest(step)
    torch.set_num_threads(1)  # the counter sees its own thread only
    with FlopCounterMode(display=False) as counter:
        step()
    dense = len(frames) * 2 * skeleton.dofs**2 * (3 * points.count + 2 * ITERATIONS)
    print(f"A step takes {1e6 * seconds / len(frames):.1f} µs a frame. Large matrices: {peak / 1e9:,.0f} GFLOP/s.\n")
    print("| Products | MFLOP a frame | GFLOP/s | Share of that rate |\n|---|---|---|---|")
    for name, count in (("That the step does", counter.get_total_flops()), ("That a dense Jacobian needs", dense)):
        rate = count / seconds
        print(f"| {name} | {count / len(frames) / 1e6:.2f} | {rate / 1e9:,.0f} | {rate / peak:.1%} |")


if __name__ == "__main__":
    main()
