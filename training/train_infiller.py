"""Train solver/assets/infiller.npz on CMU's motion with limbs hidden. A stopped run resumes from its checkpoint.

python training/train_infiller.py ../shared/motion CHECKPOINT
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from cmu_motion import RATE as CMU_RATE
from cmu_motion import Clip, read_clips
from muon import Optimiser
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, load_body
from fleshout.solver.priors.infiller import INFILLER_RATE, WINDOW, BodyFrame, Infiller, filling_loss
from fleshout.solver.priors.probes import PROBES, SOLES, leg_length, probe_points

SEED = 6
STEPS, BATCH = 9000, 16
ADAM_RATE, MATRIX_RATE, DECAY = 2e-3, 0.01, 0.08
BODIES = 3  # that perform each clip
TEMPOS = (0.75, 1.3)
MIRROR = [PROBES.index(n.replace("_l", "_r") if n.endswith("_l") else n.replace("_r", "_l")) for n in PROBES]
LEG, ARM = ("knee", "ankle", "heel", "ball"), ("elbow", "wrist")
GAPS = ((LEG, 4), (LEG[1:], 4), (LEG[2:], 0.6), (ARM, 2), (ARM[1:], 1.5), (("crown", "face"), 0.7), (("knee",), 0.2))
SLOW, LOW = 0.25, 0.06  # legs a second, and legs: a sole in contact


class Windows:
    def __init__(self, clips: list[Clip], rng: np.random.Generator) -> None:
        body, self.rng, self.tracks, odds = load_body(), rng, [], []
        for clip in (clip for clip in clips for _ in range(BODIES)):
            shape = rng.multivariate_normal(body.shape_means[0], body.shape_covariances[0], check_valid="ignore")
            rest, weights = probe_points(body, shape)
            self.tracks.append(
                (body.skin(shape, *clip.motion(body, shape), rest, weights) / leg_length(rest)).astype("f4")
            )
            odds.append(len(clip.good) ** 0.8 * clip.good.mean() ** 8)
        self.odds = np.array(odds) / sum(odds)

    def batch(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The points as seen and as they are, which are known, and which are scored."""
        truth, real = map(np.stack, zip(*(self._window() for _ in range(count))))
        known, rng = np.stack([self._known() for _ in range(count)]), self.rng
        sizes = rng.uniform(0, 1, (count, 1, 1, 1))
        truth = truth + rng.normal(0, 0.008, (count, 1, len(PROBES), 3)) * (0, 0, 1)
        drift = rng.normal(0, 0.0012, truth.shape).cumsum(axis=1)
        seen = truth + sizes * (drift - drift.mean(axis=1, keepdims=True) + rng.normal(0, 0.002, truth.shape))
        arrays = seen.astype("f4"), truth.astype("f4"), known, ~known & real[..., None]
        return tuple(map(torch.from_numpy, arrays))  # type: ignore[return-value]

    def _window(self) -> tuple[Array, Array]:
        """(T, P, 3), and the (T,) frames that the clip covers. Past those it stands still."""
        rng = self.rng
        track = self.tracks[rng.choice(len(self.tracks), p=self.odds)]
        times = np.arange(WINDOW) * CMU_RATE / INFILLER_RATE * np.exp(rng.uniform(*np.log(TEMPOS)))
        times += rng.uniform(*sorted((0, len(track) - 1 - times[-1])))
        real, times = (times >= 0) & (times < len(track) - 1), times.clip(0, len(track) - 1.001)
        first, share = times.astype(int), (times % 1)[:, None, None]
        points = track[first] * (1 - share) + track[first + 1] * share
        return points[:, MIRROR] * (-1, 1, 1) if rng.random() < 0.5 else points, real

    def _known(self) -> Array:
        rng, known = self.rng, np.ones((WINDOW, len(PROBES)), bool)
        odds = np.array([share for _, share in GAPS])
        for _ in range(rng.integers(2, 6)):
            parts, sides = GAPS[rng.choice(len(GAPS), p=odds / odds.sum())][0], rng.choice(["l", "r", "lr"])
            length = 2 * WINDOW if rng.random() < 0.05 else INFILLER_RATE * np.exp(rng.normal(-0.15, 0.55))
            middle = rng.uniform(0, WINDOW)
            for number, name in enumerate(PROBES):
                if name.partition("_")[0] in parts and name.partition("_")[2] in sides:
                    ragged = rng.normal(0, 1.5) * (rng.random() < 0.2)
                    known[np.abs(np.arange(WINDOW) - middle) < length / 2 + ragged, number] = False
        return known


def losses(network: Infiller, seen: Tensor, truth: Tensor, known: Tensor, scored: Tensor) -> tuple[Tensor, Tensor]:
    """The whole, and the mean miss in legs."""
    filled, soles = network(seen, known), truth[:, :, SOLES]
    misses = (filled.points.detach() - truth).norm(dim=3)
    doubt = ((misses / filled.expected_errors + filled.expected_errors.log()) * scored).sum() / scored.sum()
    down = (torch.gradient(soles, dim=1)[0].norm(dim=3) * INFILLER_RATE < SLOW) & (soles[..., 2] < LOW)
    contact = binary_cross_entropy_with_logits(filled.contact_log_odds, down.float())
    return 10 * filling_loss(filled, truth, scored) + 0.15 * doubt + 0.5 * contact, misses[scored].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    parser.add_argument("checkpoint", type=Path)
    chosen, rng = parser.parse_args(), np.random.default_rng(SEED)
    torch.manual_seed(SEED)
    torch.set_flush_denormal(True)
    clips = list(read_clips(chosen.motion, load_body()))
    windows, held_out = (Windows([clip for clip in clips if clip.held_out == held], rng) for held in (False, True))
    network, check, sample = Infiller(), held_out.batch(128), windows.batch(256)[1]
    network.usual[:] = BodyFrame.of(sample).to_local(sample).mean(dim=(0, 1))
    optimiser = Optimiser(network, network.blocks, (ADAM_RATE, MATRIX_RATE), (DECAY, DECAY), longest_gradient=1)
    if first := optimiser.resume(chosen.checkpoint):
        rng.bit_generator.advance(first << 32)  # type: ignore[attr-defined]

    started, recent = time.perf_counter(), []
    for step in range(first + 1, STEPS + 1):
        loss, miss = losses(network.train(), *windows.batch(BATCH))
        optimiser.step(loss, min(step / 100, 1.01 - step / STEPS))
        recent.append(float(miss))
        if step % 250 == 0:
            with torch.no_grad():
                unseen, seconds = losses(network.eval(), *check)[1], time.perf_counter() - started
            print(f"step {step}: {np.mean(recent):.4f}, held out {unseen:.4f} in {seconds:.0f} s", flush=True)
            recent.clear()
            optimiser.save(chosen.checkpoint, step)
            arrays = {name: values.numpy().astype(np.float16) for name, values in network.state_dict().items()}
            np.savez_compressed(ASSETS / "infiller.npz", **arrays)


if __name__ == "__main__":
    main()
