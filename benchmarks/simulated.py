"""Solve simulated people, whose true bodies are known, in every built-in layout.

python benchmarks/simulated.py
"""

import numpy as np

from fleshout.solver.body.model import load_body
from fleshout.solver.capture.layout import built_in_layouts
from fleshout.solver.pipeline import solve
from fleshout.solver.simulation.capture import record, simulate_tissue
from fleshout.solver.simulation.keyed_poses import perform
from fleshout.solver.simulation.sample import RATE, random_shape
from fleshout.solver.tissue.offsets import flesh_offsets

PEOPLE = 12


def main() -> None:
    body, rng = load_body(), np.random.default_rng(0)
    sexes = ["male", "female"] * (PEOPLE // 2)
    shapes = [random_shape(body, sex, rng, spread=1) for sex in sexes]
    motions = [perform(body, shape, RATE) for shape in shapes]
    print("| Layout | Vertex error, mm | Height error, mm | Mass error, % | Sex right, neutral, wrong |")
    print("|---|---|---|---|---|")
    for name, layout in built_in_layouts().items():
        errors, verdicts = [], []
        for sex, shape, (rotations, translations) in zip(sexes, shapes, motions):
            solution = solve(record(body, shape, (rotations, translations), layout, RATE, rng))
            found, some = solution.performer, slice(None, None, 30)
            apart = solution.stage.to_file(solution.vertices(some))
            tissue = simulate_tissue(body, shape, (rotations, translations), RATE)
            offsets = flesh_offsets(shape, rotations[some], tissue[some])
            apart -= body.pose_vertices(shape, rotations[some], translations[some], offsets)
            sizes = (found.height - body.height(shape), found.mass / body.mass(shape) - 1)
            errors.append((np.linalg.norm(apart, axis=-1).mean(), *sizes))
            verdicts.append("right" if found.sex == sex else "neutral" if found.sex == "neutral" else "wrong")
        vertex, height, mass = np.abs(errors).mean(axis=0) * (1000, 1000, 100)
        counts = ", ".join(str(verdicts.count(verdict)) for verdict in ("right", "neutral", "wrong"))
        print(f"| `{name}` | {vertex:.1f} | {height:.1f} | {mass:.1f} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
