"""Each motion prior on and off, on CMU clips that training left out, recorded in the CMU layout on a known body.

python benchmarks/clean_up.py noise|gaps|legs ../shared/motion [--strangers]
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.stats import spearmanr

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import SEXES, load_body
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.optim.forward_kinematics import Skeleton
from fleshout.solver.optim.skin_points import SkinPoints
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

SECONDS = 4  # from the middle of each clip
FRAMES = SECONDS * RATE
CLEAN_SIGMA = 0.0005  # metres of noise along each axis
NOISY_SIGMA = 0.01
KNEE_HEIGHT = 0.56  # metres at rest; the markers under it are the knees' and all below
HIP_HEIGHT = 0.85  # and under this, the thighs' too
PLANTED_HEIGHT = 0.03  # metres under which a true heel or ball is down, if it is also slow
PLANTED_SPEED = 0.2  # m/s


@dataclass(frozen=True)
class Case:
    """The truth of one clip, in metres."""

    name: str
    markers: Array  # (F, N, 3)
    soles: Array  # (F, 4, 3) heels and balls


class Bench:
    def __init__(self, folder: Path, of_strangers: bool) -> None:
        body = load_body()
        layout = find_layout("cmu")
        shape = body.shape_means[SEXES.index("male")]
        skeleton = Skeleton(body, torch.device("cpu"), torch.float32)
        self.marker_heights = np.array([site.position[2] for site in layout.sites])

        rest_markers, anchors = place_markers(body, shape, layout, np.random.default_rng(0))
        marker_weights = anchors.blend(body.weights)
        self.markers = SkinPoints(skeleton, shape, rest_markers, marker_weights)
        on_flesh = SkinPoints(skeleton, shape, rest_markers, marker_weights, anchors)
        self.flesh = TissueFit(on_flesh, Dynamics(shape), firm=True)

        rest_probes, probe_weights = probe_points(body, shape)
        self.soles = SkinPoints(skeleton, shape, rest_probes[SOLES], probe_weights[SOLES])

        self.errors: dict[str, list[float]] = {}  # by row, each case's mean in metres
        self.expected_errors: list[float] = []  # of the last row
        self.cases = []
        for clip in read_clips(folder, body):
            frame_count = len(clip.good)
            middle = slice((frame_count - FRAMES) // 2, (frame_count + FRAMES) // 2)
            is_chosen = clip.is_of_stranger if of_strangers else clip.held_out
            if not (is_chosen and clip.exact and frame_count >= FRAMES and clip.good[middle].all()):
                continue
            rotations, translations = clip.motion(body, shape)
            motion = (rotations[middle], translations[middle])
            markers = body.skin(shape, *motion, rest_markers, marker_weights)
            soles = body.skin(shape, *motion, rest_probes[SOLES], probe_weights[SOLES])
            self.cases.append(Case(clip.name, markers, soles))

    def row(self, name: str, options: Options, sigma: float = CLEAN_SIGMA, hidden: Array | None = None) -> str:
        """Track every case, and return a row of the table. With an (F, N) `hidden` mask, the error is of those."""
        rng = np.random.default_rng(0)
        errors = self.errors[name] = []
        self.expected_errors = []
        skates = []
        divergences = []
        for case in self.cases:
            recorded = (case.markers + rng.normal(0, sigma, case.markers.shape)).astype(np.float32)
            if hidden is not None:
                recorded[hidden] = np.nan
            tracked = track(self.markers, self.flesh, recorded, RATE, options, Surroundings(), lambda done: None)
            poses = tracked.poses
            self.expected_errors.append(tracked.fill_errors.sum() / max(1, np.count_nonzero(tracked.fill_errors)))
            markers = self.markers.placed(poses).numpy()
            soles = self.soles.placed(poses).numpy()

            distances = np.linalg.norm(markers - case.markers, axis=2)
            errors.append(distances.mean() if hidden is None else distances[hidden].mean())
            planted = (case.soles[1:, :, 2] < PLANTED_HEIGHT) & (_horizontal_speeds(case.soles) < PLANTED_SPEED)
            skates.append(_horizontal_speeds(soles)[planted])
            divergences.append(_spectral_divergence(markers, case.markers))
        error_mm = 1000 * np.mean(errors)
        skate_mm = 1000 * np.concatenate(skates).mean()
        return f"| {name} | {error_mm:.1f} | {skate_mm:.0f} | {np.mean(divergences):.3f} |"


def _horizontal_speeds(points: Array) -> Array:
    return np.linalg.norm(np.diff(points[..., :2], axis=0), axis=2) * RATE


def _spectral_divergence(solved: Array, true: Array) -> float:
    """Return the symmetric Kullback-Leibler divergence of the markers' spectra, which shows jitter and blur alike."""
    solved_spectra = _acceleration_spectra(solved)
    true_spectra = _acceleration_spectra(true)
    both_ways = ((solved_spectra - true_spectra) * np.log(solved_spectra / true_spectra)).sum(axis=0)
    return float(both_ways.mean() / 2)


def _acceleration_spectra(points: Array) -> Array:
    """Return the (bands, N) share of the power of acceleration of (F, N, 3) points in each band of 1 Hz."""
    windowed = np.diff(points, 2, axis=0) * np.hanning(FRAMES - 2)[:, None, None]
    power = (np.abs(np.fft.rfft(windowed, axis=0)) ** 2).sum(axis=2)
    bands = power.reshape(-1, SECONDS, points.shape[1]).sum(axis=1)
    return bands / bands.sum(axis=0) + 1e-8


def noise(bench: Bench) -> Iterator[str]:
    bare = Options(smoothing=0, denoise=0, contacts=False)
    yield bench.row("None", bare, NOISY_SIGMA)
    for speed in (1.0, 0.5):
        with patch.multiple(smoothness, SPEED=speed * 4, ACCELERATIONS={"*": 1e6}):
            yield bench.row(f"Velocity ×{1 / speed:g}", replace(bare, smoothing=1), NOISY_SIGMA)
    for strength in (1, 2, 4, 8):
        yield bench.row(f"Acceleration ×{strength}", replace(bare, smoothing=strength), NOISY_SIGMA)
    for strength in (1, 2):
        yield bench.row(f"Learned ×{strength}", replace(bare, denoise=strength), NOISY_SIGMA)
    yield bench.row("Learned and acceleration ×1", Options(contacts=False), NOISY_SIGMA)
    yield bench.row("Those and contacts: the default", Options(), NOISY_SIGMA)


def _filling(bench: Bench, hidden: Array) -> Iterator[str]:
    yield bench.row("Interpolated pose", Options(infill=False, contacts=False), hidden=hidden)
    yield bench.row("Infiller", Options(contacts=False), hidden=hidden)
    yield bench.row("Infiller and contacts: the default", Options(), hidden=hidden)

    # Contacts are left out of this comparison, as they hold feet that slide in the clips themselves.
    interpolated, filled, default = bench.errors.values()
    plain = np.array(interpolated)
    if not hidden.all(axis=0).any():
        splined = [_spline_error(case.markers, hidden) for case in bench.cases]
        plain = np.minimum(plain, splined)
        yield f"| Cubic spline of the markers | {1000 * np.mean(splined):.1f} | | |"
    losses = [
        f"{case.name} ({1000 * ours:.0f} against {1000 * theirs:.0f} mm)"
        for case, ours, theirs in zip(bench.cases, filled, plain)
        if ours > theirs
    ]
    yield f"\nThe infiller loses to an interpolation in: {', '.join(losses) or 'none'}."
    agreement = spearmanr(bench.expected_errors, default).statistic
    expected_mm = 1000 * np.mean(bench.expected_errors)
    yield f"It expects the feet to be {expected_mm:.0f} mm off, and ranks the clips by that with ρ = {agreement:.2f}."


def _spline_error(markers: Array, hidden: Array) -> float:
    in_gap = hidden.any(axis=1)
    frames = np.arange(FRAMES)
    splined = CubicSpline(frames[~in_gap], markers[~in_gap])(frames)
    return float(np.linalg.norm(splined - markers, axis=2)[hidden].mean())


def gaps(bench: Bench) -> Iterator[str]:
    """Hide the knees and all below, for the middle second."""
    in_middle_second = np.abs(np.arange(FRAMES) - FRAMES / 2) < RATE / 2
    return _filling(bench, np.outer(in_middle_second, bench.marker_heights < KNEE_HEIGHT))


def legs(bench: Bench) -> Iterator[str]:
    """Hide the thighs and all below, throughout."""
    return _filling(bench, np.tile(bench.marker_heights < HIP_HEIGHT, (FRAMES, 1)))


@torch.inference_mode()
def main() -> None:
    tables = {"noise": noise, "gaps": gaps, "legs": legs}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("motion", type=Path)
    parser.add_argument("--strangers", action="store_true", help="use the subjects whom the infiller never saw")
    chosen = parser.parse_args()
    bench = Bench(chosen.motion, chosen.strangers)
    print(f"{len(bench.cases)} clips\n\n| Prior | Error, mm | Skate, mm/s | Divergence |\n|---|---|---|---|")
    for line in tables[chosen.table](bench):
        print(line, flush=True)


if __name__ == "__main__":
    main()
