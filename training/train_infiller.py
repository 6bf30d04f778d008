"""Train solver/assets/infiller.npz on motion with limbs hidden. A stopped run resumes from its checkpoint.

python training/train_infiller.py ../shared/motion CHECKPOINT --solves SOLVE.npz... --keyed SOLVE.npz...
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from cmu_motion import read_clips
from muon import Optimiser
from probe_windows import ProbeWindows, Track, WindowSampler, track_of_clip, track_of_motion
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fleshout.solver.body.model import ASSETS, load_body
from fleshout.solver.priors.body_frames import BodyFrames
from fleshout.solver.priors.infiller import INFILLER_RATE, Infiller, filling_loss
from fleshout.solver.priors.probes import PROBES, TRUNK_PROBES
from fleshout.solver.solution import read_solution

SEED = 6
STEPS = 17_000
FRAMES = 2304  # in a step, over all its windows
LENGTHS = (96, 36, 96, 64)  # frames in a window, step by step; most runs and jumps are in clips of two seconds
WARM_UP = 100  # steps
COOL_DOWN = 0.7  # the share of the run over which the rates fall to nothing
RATES = (1.5e-3, 0.006)  # of Adam and of Muon
DECAY = 0.06
REPORT_STEPS = 500
WEIGHT_STEP = 2**-9  # to which the stored weights are rounded, so that they compress

LEG = ("knee", "ankle", "heel", "ball")
ARM = ("elbow", "wrist")
GAP_ODDS = {LEG: 5, LEG[1:]: 2.5, LEG[2:]: 0.5, ARM: 2, ARM[1:]: 1.5, ("crown", "face"): 0.8, ("knee",): 0.2}
GAP_SIDES = ("l", "r", "lr", "lr")
GAPS_A_SECOND = (0.5, 1.5)  # the fewest and the most
GAP_SECONDS = (-0.15, 0.5)  # the mean and the standard deviation of their logarithm
THROUGHOUT = 0.04  # the share of the gaps that last the whole window
WITHOUT_LEGS = 0.2  # the share of the windows in which both legs are hidden throughout
RAGGED = 0.2  # the share of a gap's probes that vanish some frames before or after the rest
JITTER = 0.001  # legs of noise on what is seen, at most
WANDER = 0.0012  # and of its random walk, in each frame

FILLING_WEIGHT = 10
DOUBT_WEIGHT = 0.1
CONTACT_WEIGHT = 0.5


class Batch(NamedTuple):
    seen: Tensor  # (B, T, P, 3) in legs, with noise
    truth: Tensor
    hidden: Tensor  # (B, T, P)
    soles_down: Tensor  # (B, T, 4)


def members(parts: Sequence[str], sides: str) -> list[bool]:
    """Return which probes are of those parts, on those sides or on the midline."""
    return [part in parts and side in sides for part, _, side in (name.partition("_") for name in PROBES)]


def random_gaps(count: int, length: int) -> Tensor:
    """Return the (B, T, P) mask of the probes that are hidden in B windows."""
    kinds = [(parts, sides) for parts in GAP_ODDS for sides in GAP_SIDES]
    fewest, most = (round(each * length / INFILLER_RATE) for each in GAPS_A_SECOND)
    odds = torch.tensor([GAP_ODDS[parts] for parts, _ in kinds])
    chosen = odds.multinomial(count * most, replacement=True).view(count, most, 1)
    probes = torch.tensor([members(*kind) for kind in kinds])[chosen]  # (B, G, 1, P)
    is_used = torch.arange(most)[:, None, None] < torch.randint(fewest, most + 1, (count, 1, 1, 1))
    lengths = INFILLER_RATE * torch.normal(*GAP_SECONDS, (count, most, 1, 1)).exp()
    lengths += 2 * length * (torch.rand_like(lengths) < THROUGHOUT)
    ragged = 1.5 * torch.randn(probes.shape) * (torch.rand(probes.shape) < RAGGED)
    from_middle = (torch.arange(length)[:, None] - length * torch.rand_like(lengths)).abs()
    in_gaps = (is_used & probes & (from_middle < lengths / 2 + ragged)).any(dim=1)

    # Without its legs a window mostly keeps its arms, as they tell the most about the legs.
    is_legless = torch.rand(count, 1, 1) < WITHOUT_LEGS
    keeps_gaps = ~is_legless | (torch.rand(count, 1, 1) < 0.4)
    return (in_gaps & keeps_gaps) | (is_legless & torch.tensor(members(LEG, "lr")))


def damaged(windows: ProbeWindows) -> Batch:
    truth = windows.points
    wander = WANDER * torch.randn_like(truth).cumsum(dim=1)
    noise = wander - wander.mean(dim=1, keepdim=True) + JITTER * torch.randn_like(truth)
    seen = truth + torch.rand(len(truth), 1, 1, 1) ** 2 * noise
    return Batch(seen, truth, random_gaps(*truth.shape[:2]), windows.soles_down)


def losses(network: Infiller, batch: Batch, in_bfloat16: bool) -> tuple[Tensor, Tensor]:
    """Return the whole loss, and the mean error in legs.

    The expected error e learns from the true one d by the likelihood of an exponential distribution: d / e + log e.
    """
    filled = network(batch.seen, ~batch.hidden, in_bfloat16)
    weights = batch.hidden / batch.hidden.sum()
    errors = (filled.points.detach() - batch.truth).square().sum(dim=3).sqrt()
    doubt = ((errors / filled.expected_errors + filled.expected_errors.log()) * weights).sum()
    contact = binary_cross_entropy_with_logits(filled.contact_log_odds, batch.soles_down.float())
    filling = filling_loss(filled, batch.truth, batch.hidden)
    return FILLING_WEIGHT * filling + DOUBT_WEIGHT * doubt + CONTACT_WEIGHT * contact, (errors * weights).sum()


def untrained_network(sampler: WindowSampler) -> Infiller:
    """Return a network that knows the median pose."""
    points = sampler.draw(512, min(LENGTHS)).points
    frames = BodyFrames.of(points)
    in_heading = frames.heading.to_local(points).flatten(0, 1).median(dim=0).values
    on_carriers = frames.to_carriers(points[:, :, TRUNK_PROBES:]).flatten(0, 1).median(dim=0).values
    network = Infiller()
    network.mean_trunk[:] = in_heading[:TRUNK_PROBES]
    network.mean_limbs[:] = torch.stack([in_heading[TRUNK_PROBES:], on_carriers])
    return network


def save_weights(network: Infiller, path: Path) -> None:
    arrays = {}
    for name, values in network.state_dict().items():
        is_matrix = name.endswith("weight") and values.ndim == 2
        arrays[name] = ((values / WEIGHT_STEP).round() * WEIGHT_STEP if is_matrix else values).half().numpy()
    np.savez_compressed(path, **arrays)


def training_tracks(chosen: argparse.Namespace) -> list[Track]:
    body = load_body()
    clips = [clip for clip in read_clips(chosen.motion, body) if not (clip.held_out or clip.is_of_stranger)]
    return [
        *(track_of_clip(clip, body) for clip in clips),
        *(track_of_motion(read_solution(path), is_keyed=False) for path in chosen.solves),
        *(track_of_motion(read_solution(path), is_keyed=True) for path in chosen.keyed),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--solves", type=Path, nargs="+", default=[], help="solves of marker takes to train on too")
    parser.add_argument("--keyed", type=Path, nargs="+", default=[], help="solves of keyed actions to train on too")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=ASSETS / "infiller.npz")
    parser.add_argument("--bfloat16", action="store_true", help="twice as fast on a CPU that has it")
    chosen = parser.parse_args()
    torch.manual_seed(SEED)
    torch.set_flush_denormal(True)

    sampler = WindowSampler(training_tracks(chosen), load_body())
    network = untrained_network(sampler).train()
    optimiser = Optimiser(
        network, network.blocks, RATES, (DECAY, DECAY), longest_gradient=1, in_bfloat16=chosen.bfloat16
    )
    done = optimiser.resume(chosen.checkpoint)
    torch.manual_seed(SEED + done)

    started = time.perf_counter()
    errors = []
    for step in range(done + 1, chosen.steps + 1):
        length = LENGTHS[step % len(LENGTHS)]
        loss, error = losses(network, damaged(sampler.draw(FRAMES // length, length)), chosen.bfloat16)
        optimiser.step(loss, min(step / WARM_UP, 1, (1.005 - step / chosen.steps) / COOL_DOWN))
        errors.append(float(error))
        if step % REPORT_STEPS == 0 or step == chosen.steps:
            print(f"step {step}: {np.mean(errors):.4f} legs in {time.perf_counter() - started:.0f} s", flush=True)
            errors.clear()
            optimiser.save(chosen.checkpoint, step)
            save_weights(network, chosen.out)


if __name__ == "__main__":
    main()
