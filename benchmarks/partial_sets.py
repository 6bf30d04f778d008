"""Solve parts of real takes' marker sets, and compare the marked limbs with those of the whole set's solve.

python benchmarks/partial_sets.py ../shared/takes

Each part is solved without labels, and with labels of a lab's own that name only the side and the part.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.site_names import made_up_labels
from fleshout.solver.capture.take import Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve, solve_all
from fleshout.solver.solution import Solution

TAKES = ("optitrack_walk", "qualisys_walk", "vicon53_squat", "cmu_05_03", "rehazenter_walk")
SECONDS = 2.5  # from the middle of each take
RATE = 30  # frames a second, or a little more
RIGHT_DISTANCE = 0.06  # metres: the mean over the marked joints, within which a solve counts as right

# Each part's sites, by their X and Z on the neutral body, and the joints that they show.
PARTS: dict[str, tuple[Callable[[Array, Array], Array], str]] = {
    "Pelvis and legs": (lambda x, z: (z < 1.02) & (abs(x) < 0.3), "thigh_l calf_l foot_l thigh_r calf_r foot_r"),
    "Pelvis and one leg": (lambda x, z: (z < 1.02) & (abs(x) < 0.3) & ((x > 0) | (z > 0.9)), "thigh_l calf_l foot_l"),
    "All but the legs": (lambda x, z: (z > 0.9) | (abs(x) > 0.3), "neck_01 lowerarm_l hand_l lowerarm_r hand_r"),
    "Chest, head and arms": (lambda x, z: (z > 1.1) | (abs(x) > 0.3), "neck_01 lowerarm_l hand_l lowerarm_r hand_r"),
    "Trunk and one arm": (lambda x, z: (z > 0.9) & (z < 1.5) & (x < 0.13), "neck_01 upperarm_r lowerarm_r hand_r"),
}


def middle_of(take: Take) -> Take:
    """Return the SECONDS around the middle of the frames that show most markers, at about RATE."""
    counts = take.seen.sum(axis=1)
    middle = int(np.median(np.flatnonzero(counts >= 0.9 * counts.max())))
    half = round(SECONDS * take.rate / 2)
    stride = int(take.rate // RATE)
    return replace(take, points=take.points[max(0, middle - half) : middle + half : stride], rate=take.rate / stride)


def is_right(part: Take, whole: Solution, joint_names: str) -> bool:
    """Return whether the part solves as one body, the right way up, whose marked joints are where the whole's are."""
    try:
        solutions = solve_all(part)
    except FleshoutError:
        return False
    joints = [whole.performer.body.joint_index(name) for name in joint_names.split()]
    found, true = (each.stage.to_file(each.joints()[:, joints]) for each in (solutions[0], whole))
    distance = np.linalg.norm(found - true, axis=2).mean()
    return len(solutions) == 1 and solutions[0].stage.up == whole.stage.up and distance < RIGHT_DISTANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("takes", type=Path)
    folder = parser.parse_args().takes
    right_counts = np.zeros((len(PARTS), 2), int)
    for name in TAKES:
        prepared = prepare(read_recording(folder / f"{name}.c3d"), Options())
        sites = prepared.matched().sites
        take = middle_of(prepared.take.select(tuple(sites)))
        whole = solve(take)
        x, _, z = np.transpose([site.position for site in sites.values()])
        words = np.array(made_up_labels(list(sites.values()), ()))
        for row, (is_in_part, joint_names) in enumerate(PARTS.values()):
            columns = np.flatnonzero(is_in_part(x, z))
            for column, labels in enumerate(([f"*{number}" for number in columns], words[columns].tolist())):
                part = replace(take, labels=tuple(labels), points=take.points[:, columns])
                right_counts[row, column] += is_right(part, whole, joint_names)
    print(f"| Markers on | Right of {len(TAKES)}, without labels | With a lab's own |\n|---|---|---|")
    for part_name, (raw, named) in zip(PARTS, right_counts):
        print(f"| {part_name} | {raw} | {named} |")


if __name__ == "__main__":
    main()
