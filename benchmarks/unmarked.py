"""Solve real takes without the markers of some parts, and measure the invented joints against the whole take's solve.

python benchmarks/unmarked.py ../shared/takes
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.solution import Solution

TAKES = ("pig_walk", "qualisys_walk", "optitrack_walk", "cmu_02_05")
SECONDS = 8
# The joints that carry the markers which are taken away, and the joints that are measured.
CASES = {
    "arms": (("upperarm_l", "upperarm_r"), ("hand_l", "hand_r")),
    "all above the pelvis": (("spine_03",), ("hand_l", "hand_r")),
    "one leg": (("thigh_l",), ("foot_l",)),
    "legs": (("thigh_l", "thigh_r"), ("foot_l", "foot_r")),
}
LEAST_WEIGHT = 0.9  # so that a shoulder's and a hip's markers stay when a limb's go


def carried_labels(solution: Solution, joints: tuple[str, ...]) -> list[str]:
    body = solution.performer.body
    _, weights, _ = solution.performer.rest_markers(list(solution.sites))
    shares = weights @ body.lineage[:, [body.joint_index(name) for name in joints]].any(axis=1)
    return [label for label, share in zip(solution.labels, shares) if share > LEAST_WEIGHT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("takes", type=Path, help="the folder of takes")
    folder = parser.parse_args().takes
    print("Millimetres, as means: invented hands or feet from the whole take's, and the markers that are left")
    for name in TAKES:
        take = read_recording(folder / f"{name}.c3d")
        take = take.between(take.first_frame, take.first_frame + min(len(take.points), round(SECONDS * take.rate)) - 1)
        whole = solve(take)
        truth = whole.stage.to_file(whole.joints())
        for case, (carriers, measured) in CASES.items():
            gone = carried_labels(whole, carriers)
            kept = whole.take.select(tuple(label for label in whole.labels if label not in gone))
            part = solve(replace(kept, confidence=None), Options(up=whole.stage.up))
            joints = [whole.performer.body.joint_index(joint) for joint in measured]
            errors = np.linalg.norm(part.stage.to_file(part.joints()) - truth, axis=2)[:, joints]
            invented = ", ".join(part.report.get("invented", ()))
            print(f"{name}, {case}: {1000 * errors.mean():.0f}, {part.report['mean_error_mm']:.1f} ({invented})")


if __name__ == "__main__":
    main()
