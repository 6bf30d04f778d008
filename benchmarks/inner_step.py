"""Compare the tracker's inner step with the rate at which this machine multiplies large matrices.

python benchmarks/inner_step.py TAKE.c3d [--device cuda]

It is one Gauss-Newton step for a minute of frames, with the markers, the priors and smoothness.
"""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from speed import to_and_fro
from torch.utils.flop_counter import FlopCounterMode

from fleshout.solver.optim.forward_kinematics import Skeleton
from fleshout.solver.optim.normal_equations import FrameTerm
from fleshout.solver.optim.pcg import ITERATIONS, refine
from fleshout.solver.optim.skin_points import SkinPoints
from fleshout.solver.optim.terms.markers import MarkerTerm
from fleshout.solver.optim.terms.smoothness import SmoothnessTerm
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label_and_calibrate
from fleshout.solver.stages.initialisation import PoseInitialiser

SECONDS = 60  # of motion
MATRIX_SIDE = 4096  # large enough for the machine's peak rate
GROUP = 20  # frames that share a preconditioner, as in tracking at 120 Hz
FRAMES_PER_HESSIAN = 5  # likewise
REPEATS = 7  # of which the quickest counts, as the others were disturbed


def least_seconds(work: Callable[[], torch.Tensor]) -> float:
    """Return the time that `work` takes. Reading a value of its result waits for a GPU."""
    return min(timeit.repeat(lambda: work()[0, 0].item(), number=1, repeat=REPEATS))


def peak_rate(device: torch.device) -> float:
    """Return the floating-point operations a second with which the device multiplies large matrices."""
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE, device=device)
    return 2 * MATRIX_SIDE**3 / least_seconds(lambda: matrix @ matrix)


def counted_operations(work: Callable[[], torch.Tensor]) -> int:
    """Return the floating-point operations in the matrix products of `work`. It leaves torch with one thread."""
    torch.set_num_threads(1)  # the counter sees its own thread only
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("take", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()

    calibrated = label_and_calibrate(to_and_fro(arguments.take, SECONDS), Options(device="cpu"))
    prepared = calibrated.prepared
    performer = calibrated.performer
    skeleton = Skeleton(performer.body, arguments.device, torch.float32)
    labels = [site.label for site in prepared.matched().sites.values()]
    points = SkinPoints(skeleton, performer.shape, *performer.rest_markers(labels))
    initialiser = PoseInitialiser(points, skeleton.tensor(prepared.markers))
    smoothness = SmoothnessTerm(skeleton, prepared.take.rate, 1)
    count = len(prepared.markers)
    frames = torch.arange(count, device=arguments.device)
    poses = initialiser.solve(frames)

    markers = MarkerTerm(points, initialiser.observed, frames_per_hessian=FRAMES_PER_HESSIAN)
    terms: list[FrameTerm] = [markers, initialiser.pose_prior, initialiser.joint_limits]

    def step() -> torch.Tensor:
        refine(terms, smoothness, points, poses, frames, GROUP)
        return poses.values

    peak = peak_rate(arguments.device)
    seconds = least_seconds(step)
    # A dense solver forms JᵀJ from three rows a marker, and multiplies by two such matrices in each PCG iteration.
    dense_operations = count * 2 * skeleton.dofs**2 * (3 * points.count + 2 * ITERATIONS)
    rows = {"That the step does": counted_operations(step), "That a dense Jacobian needs": dense_operations}

    print(f"A step takes {1e6 * seconds / count:.1f} µs a frame. Large matrices: {peak / 1e9:,.0f} GFLOP/s.\n")
    print("| Products | MFLOP a frame | GFLOP/s | Share of that rate |\n|---|---|---|---|")
    for name, operations in rows.items():
        rate = operations / seconds
        print(f"| {name} | {operations / count / 1e6:.2f} | {rate / 1e9:,.0f} | {rate / peak:.1%} |")


if __name__ == "__main__":
    main()
