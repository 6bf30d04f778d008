"""Train solver/assets/labeler.npz on synthetic clouds. A stopped run resumes from its checkpoint.

python training/train_labeler.py ../shared/motion CHECKPOINT [--refine LABELER.npz]
"""

import argparse
import time
from itertools import product
from pathlib import Path
from types import MethodType

import numpy as np
import torch
from clouds import GHOST, Cloud, Clouds
from hints import HintSampler
from muon import Optimiser
from torch import Tensor, nn
from torch.nn.functional import linear

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, load_body
from fleshout.solver.labeling.inference.network import UNIT_LENGTH, WIDTH, Hints, LabelerNetwork, network_inputs

SEED = 4
STEPS = 26_000
PATCHES = 511
DENSITIES = (1.2, 1, 1, 1.2, 1.5, 1.8, 1.8, 1, 1.2, 1.8)  # how much finer the patches are on each part
BLUR = 0.014  # metres over which a marker's patch is smeared
RATE, MATRIX_RATE = 3e-3, 0.012
REFINING_FACTOR = 0.4  # on those rates, when trained weights are the start
WARM_UP, COOL_DOWN = 100, 0.6  # steps, and the share of all steps


def skin_patches(clouds: Clouds) -> Array:
    """Return the (P, 3) centres of the patches, by farthest-point sampling."""
    sets, template = clouds.sets, clouds.body.template
    places, density = np.c_[template, 0.012 * sets.normals], np.array(DENSITIES)[sets.parts]
    used = np.bincount(clouds.skin[clouds.skin != GHOST], minlength=len(template)) > 0
    chosen, distances = [int(template[:, 2].argmax())], np.full(len(template), np.inf)
    while len(chosen) < PATCHES:
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
        chosen.append(int((distances * density * used).argmax()))
    return template[chosen]


def patch_targets(clouds: Clouds, patches: Array) -> Array:
    """Return each vertex's (V + 1, P + 1) distribution over the patches. The last row and column are GHOST."""
    template = clouds.body.template
    places = np.c_[template, 0.012 * clouds.sets.normals]
    centres = [((template - patch) ** 2).sum(axis=1).argmin() for patch in patches]
    squares = np.stack([((places - places[vertex]) ** 2).sum(axis=1) for vertex in centres], axis=1)
    odds = np.exp(-(squares - squares.min(axis=1, keepdims=True)) / (2 * BLUR**2))
    targets = np.pad(np.where(odds > 1e-4, odds, 0) / odds.sum(axis=1, keepdims=True), (0, 1))
    targets[GHOST, GHOST] = 1
    return targets.astype(np.float32)


def multiply_in_bfloat16(network: LabelerNetwork) -> None:
    """The wide layers only: distances between points need float32."""

    def forward(layer: nn.Linear, values: Tensor) -> Tensor:
        return linear(values.bfloat16(), layer.weight.bfloat16(), layer.bias.bfloat16()).float()

    for layer in network.modules():
        if isinstance(layer, nn.Linear) and layer.in_features >= WIDTH and layer is not network.hint:
            layer.forward = MethodType(forward, layer)  # type: ignore[method-assign]


def losses(network: LabelerNetwork, cloud: Cloud, vertex_targets: Tensor, likelihoods: Tensor) -> Tensor:
    """The mean cross entropy, and the mean miss of the directions."""
    positions, seen, neighbour_offsets = network_inputs(torch.from_numpy(cloud.points))
    scores, predicted = network(positions, seen, neighbour_offsets, Hints(likelihoods, torch.from_numpy(cloud.hints)))
    targets = vertex_targets[torch.from_numpy(cloud.vertices)]
    directions = torch.from_numpy(cloud.directions)
    directions[:, :, 0] /= UNIT_LENGTH
    real = seen & (targets[..., GHOST] == 0)
    entropy = -((scores.log_softmax(dim=2) * targets).sum(dim=2) * seen).sum() / seen.sum()
    misses = (((predicted - directions) ** 2).sum(dim=3) + 0.01).sqrt().mean(dim=2)
    return torch.stack([entropy, (misses * real).sum() / real.sum().clamp(min=1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=ASSETS / "labeler.npz")
    parser.add_argument("--refine", type=Path, help="a trained labeler to start from, whose patches are kept")
    parser.add_argument("--bfloat16", action="store_true", help="faster on processors that have it")
    chosen = parser.parse_args()
    torch.manual_seed(SEED)
    torch.set_flush_denormal(True)
    clouds = Clouds(load_body(), chosen.motion, np.random.default_rng(SEED))
    start = dict(np.load(chosen.refine)) if chosen.refine else {}
    patches = start["patches"] if start else skin_patches(clouds)
    targets = patch_targets(clouds, patches)
    clouds.hints = HintSampler(patches, targets[:, :GHOST].argmax(axis=1), clouds.rng)
    shares = np.bincount(clouds.skin[clouds.skin != GHOST], minlength=len(targets)) @ targets[:, :GHOST]
    network = LabelerNetwork(len(patches))
    nn.init.zeros_(network.hint.weight)
    network.load_state_dict({name: torch.from_numpy(values) for name, values in start.items()}, strict=False)
    optimiser = Optimiser(network, network.blocks, (RATE, MATRIX_RATE), betas=(0.9, 0.98), longest_gradient=2)
    if first := optimiser.resume(chosen.checkpoint):
        clouds.rng.bit_generator.advance(first << 32)  # type: ignore[attr-defined]
    if chosen.bfloat16:
        multiply_in_bfloat16(network)
    for block, step_name in product(network.blocks, ("attention_inputs", "update")):
        setattr(block, step_name, torch.compile(getattr(block, step_name), dynamic=False))

    started, recent = time.perf_counter(), []
    for step, cloud in zip(range(first + 1, chosen.steps + 1), clouds.batches()):
        factor = min(1, step / WARM_UP, 0.01 + (1 - step / chosen.steps) / COOL_DOWN)
        loss = losses(network, cloud, torch.from_numpy(targets), torch.from_numpy(clouds.hints.likelihoods))
        optimiser.step(loss.sum(), factor * (REFINING_FACTOR if start else 1))
        recent.append(loss.detach())
        if step % 100 == 0 or step == chosen.steps:
            entropy, miss = torch.stack(recent).mean(dim=0).tolist()
            print(f"step {step}: {entropy:.3f} {miss:.3f} in {time.perf_counter() - started:.0f} s", flush=True)
            recent.clear()
            optimiser.save(chosen.checkpoint, step)
            arrays = {name: values.numpy().astype(np.float16) for name, values in network.state_dict().items()}
            np.savez_compressed(chosen.out, patches=patches, shares=(shares / shares.sum()).astype("f4"), **arrays)


if __name__ == "__main__":
    main()
