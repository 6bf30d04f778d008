"""Measure the verdict: how many real takes are doubted, and how many wrong bodies are called good.

python benchmarks/verdicts.py ../shared [--seconds S] [--rounds N]

Each round does every damage of `damaged_takes.py` to another of the sound takes. The truth of a damaged solve is its
distance from the undamaged one. Nothing here knows whether a real take's body is right, so look at those.
"""

import argparse
import csv
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from damaged_takes import DAMAGES, Sound

from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.judging.verdict import FAILED, GOOD, GRADES
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve, solve_all
from fleshout.solver.solution import Solution

# In five layouts, of people from 1.5 to 1.8 m.
SOUND_TAKES = ("cmu_02_05", "pig_walk", "qualisys_walk", "cmu_05_03", "optitrack_walk", "pig_kick", "vicon53_squat")
SOUND_SECONDS = 1.5
JOINTS: tuple[str, ...] = ("pelvis", "spine_03", "head")
JOINTS += tuple(f"{bone}_{side}" for bone in ("upperarm", "lowerarm", "hand", "thigh", "calf", "foot") for side in "lr")
WORST_PERCENTILE = 90  # of the frames
# The joints' mean distance in metres, the furthest joint's in the worst frames, and the share by which the mass is off.
RIGHT = (0.02, 0.06, 0.1)  # a body is right within all of these
WRONG = (0.05, 0.15, 0.25)  # and wrong beyond any of these; in between, either verdict is fair
TRUTHS = ("right", "in between", "wrong", "no body")


def middle(take: Take, seconds: float) -> Options:
    """Return options for that much of the take's middle."""
    spare = max(0, len(take.points) - round(seconds * take.rate)) // 2
    return Options(frames=(take.first_frame + spare, take.last_frame - spare))


def real_takes(shared: Path) -> Iterator[Path]:
    with (shared / "field" / "field.tsv").open(encoding="utf-8") as table:
        yield from (shared / "field" / row["file"] for row in csv.DictReader(table, delimiter="\t"))
    yield from sorted((shared / "takes").rglob("*.c3d"))


def differences(solved: Solution, sound: Solution) -> tuple[float, float, float]:
    """Return the measures of RIGHT, once the bodies are turned and moved along the floor to meet."""
    columns = [sound.performer.body.joint_index(name) for name in JOINTS]
    own, true = (each.joints()[:, columns] for each in (solved, sound))
    own_plan, true_plan = (joints[..., 0] + 1j * joints[..., 1] for joints in (own, true))  # as complex numbers
    own_plan -= own_plan.mean()
    true_plan -= true_plan.mean()
    turn = np.exp(1j * np.angle((true_plan * own_plan.conj()).sum()))
    distances = np.hypot(abs(turn * own_plan - true_plan), own[..., 2] - true[..., 2])
    mass_error = abs(solved.performer.mass / sound.performer.mass - 1)
    return float(distances.mean()), float(np.percentile(distances.max(axis=1), WORST_PERCENTILE)), mass_error


def truth_of(measures: tuple[float, float, float]) -> str:
    if np.greater(measures, WRONG).any():
        return "wrong"
    return "right" if np.less(measures, RIGHT).all() else "in between"


def words(solution: Solution) -> tuple[str, str]:
    """Return its grade, and the kinds of its reasons."""
    assert solution.verdict
    return solution.verdict.grade, ", ".join(reason.kind for reason in solution.verdict.reasons)


def measure_real(shared: Path, seconds: float | None) -> None:
    grades: Counter[str] = Counter()
    for path in real_takes(shared):
        try:
            take = read_recording(path)
            verdicts = [words(each) for each in solve_all(take, middle(take, seconds) if seconds else Options())]
        except FleshoutError as error:
            verdicts = [(FAILED, str(error))]
        grades.update(grade for grade, _ in verdicts)
        for grade, reasons in verdicts:
            if grade != GOOD:
                print(f"{path.name} is {grade}: {reasons}", flush=True)
    print(f"Of {grades.total()} real bodies, {', '.join(f'{grades[grade]} {grade}' for grade in GRADES)}.\n")


def measure_damaged(shared: Path, rounds: range, folder: Path) -> None:
    takes = [read_recording(shared / "takes" / f"{name}.c3d") for name in SOUND_TAKES]
    solutions = [solve(take, middle(take, SOUND_SECONDS)) for take in takes]
    by_height = sorted(solutions, key=lambda solution: solution.performer.height)
    counts: Counter[tuple[str, str]] = Counter()
    for turn in rounds:
        for number, (damage, damaged) in enumerate(DAMAGES.items()):
            sound = solutions[(number + turn) % len(solutions)]
            stranger = by_height[-1] if sound is by_height[0] else by_height[0]
            try:
                solved = solve(*damaged(Sound(sound, stranger, folder, np.random.default_rng([turn, number]))))
            except FleshoutError:
                counts["no body", FAILED] += 1
                print(f"{damage}, {sound.name}: {FAILED}", flush=True)
                continue
            mean, worst, mass = measures = differences(solved, sound)
            grade, reasons = words(solved)
            counts[truth_of(measures), grade] += 1
            apart = f"{1000 * mean:.0f} mm off, {1000 * worst:.0f} at worst, mass {mass:.0%} off"
            print(f"{damage}, {sound.name}: {truth_of(measures)} ({apart}); {grade} {reasons}", flush=True)
    print(f"\n| Damaged solves | {' | '.join(GRADES)} |\n|---|---|---|---|")
    for truth in TRUTHS:
        print(f"| {truth} | {' | '.join(str(counts[truth, grade]) for grade in GRADES)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seconds", type=float, help="of each real take; by default all of it")
    parser.add_argument("--rounds", type=int, default=len(SOUND_TAKES))
    arguments = parser.parse_args()
    measure_real(arguments.shared, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder:
        measure_damaged(arguments.shared, range(arguments.rounds), Path(folder))


if __name__ == "__main__":
    main()
