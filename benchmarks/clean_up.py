"""Each motion prior on and off, on CMU clips that training left out, recorded in the CMU layout on a known body.

python benchmarks/clean_up.py noise|gaps|legs ../shared/motion
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import load_body
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.optim.kinematics import Skeleton, SkinPoints
from fleshout.solver.optim.terms import smoothness
from fleshout.solver.options import Options
from fleshout.solver.priors.probes import SOLES, probe_points
from fleshout.solver.simulation.capture import place_markers
from fleshout.solver.stages.tissue_fitting import TissueFit
from fleshout.solver.stages.tracking import track
from fleshout.solver.surroundings import Surroundings
from fleshout.solver.tissue.dynamics import Dynamics

sys.path.append(str(Path(__file__).parents[1] / "training"))
from cmu_motion import RATE, read_clips

FRAMES = 4 * RATE
CLEAN, NOISY = 0.0005, 0.01  # metres along each axis
KNEE_HEIGHT, HIP_HEIGHT = 0.56, 0.85  # metres, of the sites that are hidden
PLANTED = (0.03, 0.2)  # metres and m/s under which a true heel or ball is down


@dataclass(frozen=True)
class Case:
    markers: Array  # (F, N, 3) true
    soles: Array  # (F, 4, 3)


class Bench:
    def __init__(self, folder: Path) -> None:
        body, layout = load_body(), find_layout("cmu")
        self.shape, self.heights = body.shape_means[1], np.array([site.position[2] for site in layout.sites])
        placed, anchors = place_markers(body, self.shape, layout, np.random.default_rng(0))
        weights, probes = anchors.blend(body.weights), [each[SOLES] for each in probe_points(body, self.shape)]
        skeleton = Skeleton(body, torch.device("cpu"), torch.float32)
        self.markers, self.soles = (
            SkinPoints(skeleton, self.shape, placed, weights),
            SkinPoints(skeleton, self.shape, probes[0], probes[1]),
        )
        self.flesh = TissueFit(
            SkinPoints(skeleton, self.shape, placed, weights, anchors), Dynamics(self.shape), firm=True
        )
        self.cases = []
        for clip in read_clips(folder, body):
            frames = slice(max(0, len(clip.good) - FRAMES) // 2, (len(clip.good) + FRAMES) // 2)
            if clip.held_out and clip.exact and len(clip.good) >= FRAMES and clip.good[frames].all():
                motion = [part[frames] for part in clip.motion(body, self.shape)]
                self.cases.append(
                    Case(*(body.skin(self.shape, *motion, *each) for each in ((placed, weights), probes)))
                )

    def row(self, name: str, options: Options, noise: float = CLEAN, hidden: Array | None = None) -> str:
        """The error is that of the hidden markers, if there are any."""
        rng, errors, skates, spectra = np.random.default_rng(0), [], [], []
        for case in self.cases:
            seen = case.markers + rng.normal(0, noise, case.markers.shape)
            seen = (seen if hidden is None else np.where(hidden[..., None], np.nan, seen)).astype(np.float32)
            poses = track(self.markers, self.flesh, seen, RATE, options, Surroundings(), lambda done: None).poses
            markers, soles = (each.positions(each.pose(poses)).numpy() for each in (self.markers, self.soles))
            errors.append(np.linalg.norm(markers - case.markers, axis=2)[... if hidden is None else hidden].mean())
            skates.append(_speeds(soles)[(case.soles[1:, :, 2] < PLANTED[0]) & (_speeds(case.soles) < PLANTED[1])])
            spectra.append(_divergence(markers, case.markers))
        error, skate = 1000 * np.mean(errors), 1000 * np.concatenate(skates).mean()
        return f"| {name} | {error:.1f} | {skate:.0f} | {np.mean(spectra):.3f} |"


def _speeds(points: Array) -> Array:
    return np.linalg.norm(np.diff(points[..., :2], axis=0), axis=2) * RATE


def _divergence(solved: Array, true: Array) -> float:
    """Kullback and Leibler's, both ways, between each marker's power spectra of acceleration in bands of 1 Hz."""
    shares = []
    for points in (solved, true):
        power = np.abs(np.fft.rfft(np.diff(points, 2, axis=0) * np.hanning(FRAMES - 2)[:, None, None], axis=0)) ** 2
        bands = power.sum(axis=2).reshape(-1, FRAMES // RATE, points.shape[1]).sum(axis=1)
        shares.append(bands / bands.sum(axis=0) + 1e-8)
    return float(((shares[0] - shares[1]) * np.log(shares[0] / shares[1])).sum(axis=0).mean() / 2)


def noise(bench: Bench) -> Iterator[str]:
    bare = Options(smoothing=0, denoise=0, contacts=False)
    yield bench.row("None", bare, NOISY)
    for speed in (1.0, 0.5):
        with patch.multiple(smoothness, SPEED=speed * 4, ACCELERATIONS={"*": 1e6}):
            yield bench.row(f"Velocity ×{1 / speed:g}", replace(bare, smoothing=1), NOISY)
    for strength in (1, 2, 4, 8):
        yield bench.row(f"Acceleration ×{strength}", replace(bare, smoothing=strength), NOISY)
    for strength in (1, 2):
        yield bench.row(f"Learned ×{strength}", replace(bare, denoise=strength), NOISY)
    yield bench.row("Learned and acceleration ×1", Options(contacts=False), NOISY)
    yield bench.row("Those and contacts: the default", Options(), NOISY)


def _filling(bench: Bench, hidden: Array) -> Iterator[str]:
    yield bench.row("Interpolated pose", Options(infill=False, contacts=False), hidden=hidden)
    yield bench.row("Infiller", Options(contacts=False), hidden=hidden)
    yield bench.row("Infiller and contacts: the default", Options(), hidden=hidden)


def gaps(bench: Bench) -> Iterator[str]:
    """Knees and all below, for the middle second."""
    return _filling(bench, np.outer(np.abs(np.arange(FRAMES) - FRAMES / 2) < RATE / 2, bench.heights < KNEE_HEIGHT))


def legs(bench: Bench) -> Iterator[str]:
    """Thighs and all below, throughout."""
    return _filling(bench, np.outer(np.ones(FRAMES, bool), bench.heights < HIP_HEIGHT))


@torch.inference_mode()
def main() -> None:
    tables: dict[str, Any] = {table.__name__: table for table in (noise, gaps, legs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("motion", type=Path)
    chosen = parser.parse_args()
    bench = Bench(chosen.motion)
    print(f"{len(bench.cases)} clips\n\n| Prior | Error, mm | Skate, mm/s | Divergence |\n|---|---|---|---|")
    for line in tables[chosen.table](bench):
        print(line, flush=True)


if __name__ == "__main__":
    main()
