"""Train solver/assets/lifter.npz on CMU's motion, seen by random cameras with a detector's faults.

python training/train_lifter.py ../shared/motion
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from cmu_motion import RATE as CMU_RATE
from cmu_motion import Clip, read_clips
from muon import Optimiser
from torch.nn.functional import binary_cross_entropy_with_logits

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, SEXES, BodyModel, load_body
from fleshout.solver.geometry.filters import resampled
from fleshout.solver.geometry.rotations import matrices_from_rotvecs, quaternion_product, quaternions_from_rotvecs
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.video.keypoints import LIFTED_COUNT, MIRRORED, SOLES, TRUNK, keypoint_model
from fleshout.solver.video.lifter import HEIGHT, RATE, Lifter, LifterOutput
from fleshout.solver.video.views import LEGS

SEED = 9
STEPS, BATCH, FRAMES, VARIANTS = 9000, 40, 32, 6
ADAM_RATE, MATRIX_RATE = 2e-3, 0.012
# Radians of slow drift on top of a recorded pose, as people do much that CMU's subjects did not.
DRIFTS = {"hip": 0.22, "knee": 0.1, "ankle": 0.15, "spine": 0.1, "neck": 0.12, "head": 0.15, "clavicle": 0.08}
DRIFTS |= {"shoulder": 0.35, "elbow": 0.15}
PLANTED = (0.05, 0.35)  # metres over the lowest sole, and m/s


def slow_noise(rng: np.random.Generator, count: int, period: float, *shape: int) -> Array:
    return resampled(rng.standard_normal((int(count / period) + 2, *shape), np.float32), np.arange(count) / period)


def varied(clip: Clip, body: BodyModel, rng: np.random.Generator, strength: float) -> tuple[Array, Array]:
    """(T, L, 3) keypoints of a random person who is HEIGHT tall, and (T, 4) whether each sole is planted."""
    shape, model, step = (
        random_shape(body, str(rng.choice(SEXES)), rng, 1),
        keypoint_model(body),
        round(CMU_RATE / RATE),
    )
    rotations, pelvis = replace(clip, rotations=clip.rotations[::step], hips=clip.hips[::step]).motion(body, shape)
    soles = body.skin(shape, rotations, pelvis, model.at(shape)[SOLES], model.weights[SOLES])
    speeds = np.linalg.norm(np.gradient(soles, axis=0), axis=2) * RATE
    planted = (soles[..., 2] < soles[..., 2].min(axis=1, keepdims=True) + PLANTED[0]) & (speeds < PLANTED[1])
    drifts = np.array([DRIFTS.get(name.partition(".")[0].partition("_")[0], 0) for name in body.angle_names])
    drifts *= [0.2 if name.startswith(("knee", "elbow")) and ".flex" not in name else 1 for name in body.angle_names]
    angles = strength * drifts * slow_noise(rng, len(pelvis), 2 * RATE, len(drifts))
    rotations = quaternion_product(rotations, quaternions_from_rotvecs(np.tensordot(angles, body.angle_axes, (1, 2))))
    points = body.skin(shape, rotations, pelvis, model.at(shape)[:LIFTED_COUNT], model.weights[:LIFTED_COUNT])
    if strength:  # the planted feet stay where they were, and a lifted foot bears nothing
        shifts = ((soles - points[:, SOLES]) * (planted + 1e-3)[..., None]).sum(axis=1) / (planted + 1e-3).sum(1)[
            :, None
        ]
        points += np.transpose([np.convolve(np.pad(axis, 5, "edge"), np.ones(11) / 11, "valid") for axis in shifts.T])[
            :, None
        ]
        planted &= points[:, SOLES, 2] < points[:, SOLES, 2].min(axis=1, keepdims=True) + 2 * PLANTED[0]
    return (points * HEIGHT / body.height(shape)).astype(np.float32), planted


def filmed(points: Array, planted: Array, rng: np.random.Generator) -> list[torch.Tensor]:
    """For (B, T, L, 3) points: rays and whether each is seen, then the true points, up directions and contacts."""
    count, flipped = len(points), rng.random(len(points)) < 0.5
    points = np.where(
        flipped[:, None, None, None], points[:, :, MIRRORED[:LIFTED_COUNT]] * np.float32(-1) ** np.eye(3)[0], points
    )
    planted = np.where(flipped[:, None, None], planted[..., [1, 0, 3, 2]], planted)
    pitches, rolls = rng.normal(0.15, 0.25, count), rng.normal(0, 1, count) * rng.choice([0.03, 0.1, 0.35], count)
    turns = [(rolls, 2), (np.pi / 2 + pitches, 0), (rng.uniform(0, 2 * np.pi, count), 2)]
    roll, pitch, yaw = (matrices_from_rotvecs(np.outer(angles, np.eye(3)[axis])) for angles, axis in turns)
    cameras, distances = (roll @ pitch @ yaw).astype(np.float32), np.exp(rng.uniform(np.log(1.8), np.log(14), count))
    points = (points - points.mean(axis=(1, 2), keepdims=True)) @ cameras[:, None].swapaxes(2, 3)
    points += (np.c_[rng.normal(0, 0.18, (count, 2)), np.ones(count)] * distances[:, None])[:, None, None]
    sizes = rng.uniform(0.3, 1.6, (count, 1, 1, 1))
    errors = 0.014 * slow_noise(rng, FRAMES, 5, count, LIFTED_COUNT, 3) + 0.006 * slow_noise(
        rng, FRAMES, 1, count, LIFTED_COUNT, 3
    )
    errors += (
        0.07
        * (slow_noise(rng, FRAMES, 8, count, LIFTED_COUNT, 1) > 1.7)
        * slow_noise(rng, FRAMES, 8, count, LIFTED_COUNT, 3)
    )
    errors = sizes * errors.swapaxes(0, 1) + rng.normal(0, 0.013, (count, 1, LIFTED_COUNT, 3))
    seen = slow_noise(rng, FRAMES, 12, count, LIFTED_COUNT).swapaxes(0, 1) < rng.uniform(0.7, 3.5, (count, 1, 1))
    cut = rng.random((count, 1, 1))
    seen[..., LEGS[:LIFTED_COUNT]] &= cut > 0.08
    seen[..., [*TRUNK[2:], 2, 3, 4, 5]] &= cut > 0.02
    seen[..., SOLES] &= cut < 0.92
    truth = points - points[:, :, TRUNK[2:]].mean(axis=2, keepdims=True)
    arrays = (unit(points + errors), truth, cameras[:, None, :, 2], planted)
    rays, *truths = (torch.from_numpy(each.astype(np.float32)) for each in arrays)
    return [rays, torch.from_numpy(seen), *truths]


def losses(found: LifterOutput, truth: torch.Tensor, ups: torch.Tensor, planted: torch.Tensor) -> torch.Tensor:
    """The mean miss in metres, its likelihood, the miss of up in radians, and the contacts' cross entropy."""
    misses = (found.points - truth).norm(dim=3)
    likelihood = (misses.detach() / found.expected_errors + found.expected_errors.log()).mean()
    contacts = binary_cross_entropy_with_logits(found.contacts, planted)
    return torch.stack([misses.mean(), likelihood, (found.ups - ups).norm(dim=2).mean(), contacts])


class Windows:
    def __init__(self, clips: list[Clip], strengths: list[float], rng: np.random.Generator) -> None:
        body, self.rng = load_body(), rng
        parts = [varied(clip, body, rng, strength) for strength in strengths for clip in clips]
        self.points, self.planted = (np.concatenate(each) for each in zip(*parts))
        good = np.concatenate(
            [np.r_[False, clip.good[:: round(CMU_RATE / RATE)][1:]] for clip in clips] * len(strengths)
        )
        self.starts = np.flatnonzero(np.convolve(good, np.ones(FRAMES), "valid") == FRAMES)
        motion = np.linalg.norm(self.points[self.starts + FRAMES - 1] - self.points[self.starts], axis=2).std(axis=1)
        self.odds = np.cumsum(motion + 0.05, dtype=float)  # people mostly stand about

    def batch(self, count: int) -> list[torch.Tensor]:
        frames = self.starts[np.searchsorted(self.odds, self.rng.uniform(0, self.odds[-1], (count, 1)))] + np.arange(
            FRAMES
        )
        return filmed(self.points[frames], self.planted[frames], self.rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    rng, started = np.random.default_rng(SEED), time.perf_counter()
    torch.manual_seed(SEED)
    clips = [clip for clip in read_clips(parser.parse_args().motion, load_body()) if len(clip.good) > 3 * FRAMES]
    windows = Windows([clip for clip in clips if not clip.held_out], np.linspace(0, 1.3, VARIANTS).tolist(), rng)
    rays, seen, *truths = Windows([clip for clip in clips if clip.held_out], [0], rng).batch(400)
    network = Lifter()
    optimiser = Optimiser(network, network.blocks, (ADAM_RATE, MATRIX_RATE))
    for step in range(1, STEPS + 1):
        own_rays, own_seen, *own = windows.batch(BATCH)
        optimiser.step(
            losses(network(own_rays, own_seen), *own) @ torch.tensor([10, 0.1, 1, 0.5]),
            min(step / 50, 1.01 - step / STEPS),
        )
        if step % 250 == 0:
            with torch.no_grad():
                miss, _, up, contacts = losses(network(rays, seen), *truths).tolist()
            held_out = f"{1000 * miss:.0f} mm, up {np.degrees(up):.1f}°, contacts {contacts:.2f}"
            print(f"step {step}, {time.perf_counter() - started:.0f} s: held out {held_out}", flush=True)
            arrays = {name: values.numpy().astype(np.float16) for name, values in network.state_dict().items()}
            np.savez_compressed(ASSETS / "lifter.npz", **arrays)


if __name__ == "__main__":
    main()
