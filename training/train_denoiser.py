"""Train solver/assets/denoiser.npz on CMU's motion with noise added.

python training/train_denoiser.py ../shared/motion
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from cmu_motion import RATE, read_clips
from muon import Optimiser
from scipy.interpolate import CubicSpline
from torch import Tensor

from fleshout.solver.body.model import ASSETS, load_body
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.priors.denoiser import RATE_RANGE, SIGMA_RANGE, Denoiser
from fleshout.solver.priors.probes import PROBES, probe_points

SEED = 7
STEPS, CLIPS, POINTS, FRAMES = 4000, 10, 4, 96
ADAM_RATE, MATRIX_RATE = 4e-3, 0.015


def batch(splines: list[CubicSpline], rng: np.random.Generator) -> list[Tensor]:
    """(B, T, 3) true tracks, and their (B, 1, 1) rates."""
    tracks, rates = [], np.exp(rng.uniform(np.log(RATE_RANGE[0]), np.log(RATE_RANGE[1]), size=CLIPS))
    for rate in rates:
        times = np.arange(FRAMES) / rate * rng.uniform(0.85, 1.2)
        while (spline := splines[rng.integers(len(splines))]).x[-1] < times[-1]:
            pass
        points = spline(times + rng.uniform(0, spline.x[-1] - times[-1]))[:, rng.choice(len(PROBES), POINTS)]
        tracks.append(points.swapaxes(0, 1) @ matrices_from_rotvecs(np.array([0, 0, rng.uniform(0, 7)])))
    return [torch.from_numpy(each).float() for each in (np.concatenate(tracks), rates.repeat(POINTS)[:, None, None])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    body, rng = load_body(), np.random.default_rng(SEED)
    torch.manual_seed(SEED)
    shape, splines = body.shape_means[0], []
    for clip in read_clips(parser.parse_args().motion, body):
        if clip.exact and not clip.held_out and clip.good.mean() > 0.98:
            points = body.skin(shape, *clip.motion(body, shape), *probe_points(body, shape))
            splines.append(CubicSpline(np.arange(len(points)) / RATE, points))
    network, recent = Denoiser(), []
    optimiser = Optimiser(network, network.encode[1:], (ADAM_RATE, MATRIX_RATE))
    for step in range(1, STEPS + 1):
        truth, rates = batch(splines, rng)
        noises = torch.empty_like(rates).uniform_(*np.log(SIGMA_RANGE)).exp()
        noisy = truth + noises * torch.randn_like(truth) * (0.12 * torch.randn(len(truth), 1, 3)).exp()
        errors = (network(noisy, noises, rates) - truth) / noises
        miss = errors.norm(dim=2).mean()
        optimiser.step(miss + errors.diff(dim=1).norm(dim=2).mean(), min(step / 50, 1.01 - step / STEPS))
        recent.append(miss.item())
        if step % 250 == 0:
            print(f"step {step}: {np.mean(recent[-250:]) / 1.596:.3f} of the noise is left", flush=True)
            arrays = {name: values.numpy() for name, values in network.state_dict().items()}
            np.savez_compressed(ASSETS / "denoiser.npz", **arrays)


if __name__ == "__main__":
    main()
