"""Hide the legs of real takes for one second in every two, and compare the solve with plain interpolation.

python benchmarks/hidden_limbs.py ../shared [tuning|held-out] [--arms]

The infiller was trained on none of these takes. Its constants were chosen on the tuning ones alone. The
held-out ones are from other sources than those, and than its training.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from fleshout.api import Options, read_recording, solve
from fleshout.solver.arrays import Array
from fleshout.solver.geometry.vectors import length
from fleshout.solver.solution import Solution

HALVES = {
    "tuning": """
        cmu_01_01 cmu_02_05 cmu_85_02 cmu_135_02 hdm05_bd_05-01 vicon53_squat optitrack_walk pig_kick
        clusters_kneel_to_prone partly_labelled_bike
    """,
    "held-out": """
        qtm_dance unlabelled_dance_x_up pig_movement pig_walk qualisys_walk rehazenter_walk optitrack_arena_36
        vicon53_with_fingers half_labelled_sidestep heavy_clinical_gait child_gait golf_driver motive_export
    """,
}
FOLDERS = ("takes", "takes/unscored", "field")
LONGEST_SECONDS = 20  # of each take
LEGS = ("calf_l", "calf_r")
ARMS = ("lowerarm_l", "lowerarm_r")
LEAST_WEIGHT = 0.2  # that those joints carry of a marker, so that a knee's and an elbow's go too


def carried_markers(solution: Solution, joints: tuple[str, ...]) -> Array:
    """Return which of the solution's (N,) markers on the skin those joints carry."""
    body = solution.performer.body
    _, weights, _ = solution.performer.rest_markers(list(solution.sites))
    shares = weights @ body.lineage[:, [body.joint_index(name) for name in joints]].any(axis=1)
    return shares > LEAST_WEIGHT


def hidden_frames(frame_count: int, rate: float) -> Array:
    """Return every second second, with half a second in view at either end, or else a short take's middle half."""
    seconds = np.arange(frame_count) / rate + 0.5
    hidden = (seconds.astype(int) % 2 == 1) & (np.floor(seconds) + 1 < seconds[-1] - 0.5)
    return hidden if hidden.any() else np.abs(np.linspace(-1, 1, frame_count)) < 0.5


def splined(points: Array) -> Array:
    frames = np.arange(len(points))
    filled = np.full_like(points, np.nan)
    for marker, seen in enumerate(np.isfinite(points[..., 0]).T):
        if seen.sum() > 1:
            filled[:, marker] = CubicSpline(frames[seen], points[seen, marker], extrapolate=False)(frames)
    return filled


def model_markers(solution: Solution, labels: tuple[str, ...]) -> Array:
    """Return the model's (F, N, 3) markers in metres, and NaN for one that was seen too seldom to be solved."""
    model = solution.model_take()
    by_label = dict(zip(model.labels, model.metres.swapaxes(0, 1)))
    return np.stack([by_label.get(label, np.full((len(model.points), 3), np.nan)) for label in labels], axis=1)


def errors_of(path: Path, joints: tuple[str, ...]) -> list[float]:
    """Return the hidden markers' mean error in millimetres: by a spline, by joint angles, by default, and in view.

    A take that has no markers there gives none.
    """
    take = read_recording(path)
    frame_count = min(len(take.points), round(LONGEST_SECONDS * take.rate))
    whole = solve(take.between(take.first_frame, take.first_frame + frame_count - 1))
    labels = whole.labels[: len(whole.sites)]  # without the fingers', which the infiller does not place
    labelled = replace(whole.take.select(labels), confidence=None)
    hidden = np.outer(hidden_frames(frame_count, take.rate), carried_markers(whole, joints))
    if not hidden.any():
        return []
    damaged = replace(labelled, points=np.where(hidden[..., None], np.nan, labelled.points))

    solves = [solve(damaged, Options(up=whole.stage.up, relabel=False, infill=infill)) for infill in (False, True)]
    guesses = [splined(damaged.metres), *(model_markers(each, labels) for each in (*solves, whole))]
    distances = np.array([length(guess - labelled.metres)[hidden] for guess in guesses])
    return list(1000 * distances[:, np.isfinite(distances).all(axis=0)].mean(axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder that holds `takes` and `field`")
    parser.add_argument("half", choices=HALVES, nargs="?")
    parser.add_argument("--arms", action="store_true", help="hide the forearms and hands instead")
    chosen = parser.parse_args()
    paths = {path.stem: path for folder in FOLDERS for path in (chosen.shared / folder).iterdir()}
    for half in [chosen.half] if chosen.half else HALVES:
        print(f"\n| Take ({half}) | Cubic spline, mm | Interpolated pose | Default | In view |\n|---|---|---|---|---|")
        rows = []
        for name in HALVES[half].split():
            if errors := errors_of(paths[name], ARMS if chosen.arms else LEGS):
                rows.append(errors)
                print("| `{}` | {:.1f} | {:.1f} | {:.1f} | {:.1f} |".format(name, *errors), flush=True)
        print("| Mean | {:.1f} | {:.1f} | {:.1f} | {:.1f} |".format(*np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
