"""How still the soles are on real takes with markers on the feet: in standing, and in short, turning and rolling steps.

python benchmarks/feet.py ../shared [tuning|held-out]

The markers alone say when a foot is down, so a contact that the solver misses still counts. The takes are split by
person, and the contacts' constants were chosen on the tuning half alone.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fleshout.api import read_recording, solve
from fleshout.solver.arrays import Array
from fleshout.solver.body.surface import Anchors
from fleshout.solver.capture.staging.units_and_axes import FOOT_HEIGHT
from fleshout.solver.data.motion import Motion
from fleshout.solver.geometry.filters import column_quantiles, evenly_spaced
from fleshout.solver.geometry.vectors import length
from fleshout.solver.tissue.offsets import flesh_offsets

HALVES = {
    "tuning": """
        cmu_05_03 cmu_05_08_dec cmu_01_01 cmu_135_02 vicon53_squat optitrack_arena_36 pig_kick pig_walk pig_static_a
        qualisys_walk custom_change_direction helen_hayes_jump isb_static pig_z_down_12hz unlabelled_phasespace
        clusters_kneel_to_prone clusters_prone_to_run unlabelled_clusters_kneel_to_run child_gait golf_driver
        lower_body_walk
    """,
    "held-out": """
        qtm_dance unlabelled_dance_x_up cmu_85_02 cmu_85_12_breakdance cmu_02_05 cmu_10_03_ball hdm05_bd_05-01
        optitrack_walk vicon53_with_fingers pig_movement pig_static_b rehazenter_walk heavy_clinical_gait
        half_labelled_sidestep heavy_static_joint_centres motive_export
    """,
}
FOLDERS = ("takes", "takes/unscored", "field")

VIEWING_RATE = 30  # Hz; every speed is over one such frame
SOLE_DEPTH = 0.005  # metres over the lowest vertex, within which skin is on the floor
MOST_SAMPLES = 240  # frames that are posed, of standing and of each foot's steps

LOW = 0.06  # metres over the take's lowest markers
STILL = 0.06  # m/s
FEWEST_LOW_MARKERS = 3

STANDING_SHARE = 0.15  # the quantile of a marker's heights at which its foot stands
DOWN = 0.02  # metres over that height, within which a marker's part of the foot is on the floor
SLOW = 0.15  # m/s; a marker is a few centimetres from the point that bears, so it moves as the foot turns on that
JOLT_PERCENTILE = 99


class Footing(NamedTuple):
    """The figures of one take, in mm, mm/s and m/s². One that the take does not show is NaN."""

    slide: float  # of the lowest skin, while every low marker is still
    sinking: float  # the 95th percentile, in those frames
    floating: float  # likewise
    step_slide: float  # of the point that bears, in steps
    step_height: float  # how far that point is from the floor, either way
    foot_error: float  # of the feet's markers
    error: float  # of all markers
    jolt: float  # the acceleration of the feet's markers that the recorded ones lack


def footing(motion: Motion, observed: Array, modelled: Array, rest: Array) -> Footing:
    """Measure a motion by its (F, N, 3) observed and modelled markers, which have (N, 3) places at rest."""
    step = max(1, round(motion.rate / VIEWING_RATE))
    speeds = length(observed[step:] - observed[:-step]) * motion.rate / step
    heights = observed[..., 2]
    feet = [(rest[:, 2] < FOOT_HEIGHT) & (rest[:, 0] * sign > 0) for sign in (1, -1)]

    low = heights[:-step] < np.nanpercentile(heights, 1) + LOW
    standing = (low.sum(axis=1) >= FEWEST_LOW_MARKERS) & (np.where(low, speeds, 0).max(axis=1) < STILL)
    skin_speeds, on_floor, lowest = _lowest_skin(motion, np.arange(len(motion.performer.body.template)), standing, step)
    slides = (skin_speeds * on_floor).sum(axis=1) / on_floor.sum(axis=1)

    down = heights[:-step] < column_quantiles(heights, STANDING_SHARE) + DOWN
    step_slides, step_heights = [], []
    for side, foot in zip("lr", feet):
        stepping = (down & (speeds < SLOW))[:, foot].any(axis=1) & (speeds[:, foot] > STILL).any(axis=1)
        vertices = np.flatnonzero(motion.performer.body.share_of(f"foot_{side}", f"ball_{side}") > 0.5)
        skin_speeds, on_floor, sole_heights = _lowest_skin(motion, vertices, stepping, step)
        step_slides += list(np.where(on_floor, skin_speeds, np.inf).min(axis=1))  # a pivot may turn about it
        step_heights += list(abs(sole_heights))

    misses = modelled - observed
    foot_misses = misses[:, feet[0] | feet[1]]
    jolts = length(np.diff(foot_misses[::step], 2, axis=0)) * (motion.rate / step) ** 2
    return Footing(
        slide=1000 * _mean(slides),
        sinking=1000 * np.maximum(0, _percentile(-lowest, 95)),
        floating=1000 * np.maximum(0, _percentile(lowest, 95)),
        step_slide=1000 * _mean(np.array(step_slides)),
        step_height=1000 * _mean(np.array(step_heights)),
        foot_error=1000 * _mean(length(foot_misses)),
        error=1000 * _mean(length(misses)),
        jolt=_percentile(jolts, JOLT_PERCENTILE),
    )


def _lowest_skin(motion: Motion, vertices: Array, chosen: Array, step: int) -> tuple[Array, Array, Array]:
    """Measure V vertices in S of the frames that are (F,) chosen.

    Return their (S, V) horizontal m/s over the next `step` frames, which of them are lowest, and the (S,) least height.
    """
    if not chosen.any():
        return np.zeros((0, 1)), np.zeros((0, 1), bool), np.zeros(0)
    frames = evenly_spaced(np.flatnonzero(chosen), MOST_SAMPLES)
    before, after = (posed(motion, vertices, each) for each in (frames, frames + step))
    lowest = before[..., 2].min(axis=1)
    speeds = length((after - before)[..., :2]) * motion.rate / step
    return speeds, before[..., 2] < lowest[:, None] + SOLE_DEPTH, lowest


def posed(motion: Motion, vertices: Array, frames: Array) -> Array:
    """Return the (S, V, 3) places of some vertices in some frames."""
    body, shape = motion.performer.body, motion.performer.shape
    rotations = motion.rotations[frames]
    anchors = Anchors(vertices[:, None], np.ones((len(vertices), 1), np.float32))
    rest = body.rest_vertices(shape)[vertices] + flesh_offsets(shape, rotations, motion.tissue[frames], anchors, body)
    return body.skin(shape, rotations, motion.translations[frames], rest, body.weights[vertices])


def _mean(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def _percentile(values: Array, percent: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.percentile(known, percent)) if len(known) else np.nan


def take_path(shared: Path, name: str) -> Path:
    return next(path for folder in FOLDERS for path in (shared / folder).glob(f"{name}.*"))


def solved_footing(path: Path) -> Footing:
    solution = solve(read_recording(path))
    rest, _, _ = solution.performer.rest_markers(solution.sites)
    observed = solution.stage.to_scene(solution.take.select(solution.labels[: len(rest)]).metres)
    return footing(solution, observed, solution.markers[:, : len(rest)], rest)


def row(name: str, figures: Footing | list[float]) -> str:
    return f"| {name} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("half", nargs="?", choices=HALVES, help="default: both")
    chosen = parser.parse_args()
    for half in [chosen.half] if chosen.half else HALVES:
        print(f"\n| {half} | " + " | ".join(Footing._fields) + " |\n" + "|---" * (1 + len(Footing._fields)) + "|")
        results = []
        for name in HALVES[half].split():
            results.append(solved_footing(take_path(chosen.shared, name)))
            print(row(name, results[-1]), flush=True)
        for name, summary in (("Mean", np.nanmean), ("Median", np.nanmedian), ("Worst", np.nanmax)):
            print(row(name, list(summary(results, axis=0))))


if __name__ == "__main__":
    main()
