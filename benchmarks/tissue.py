"""What solving the tissue gains: on simulated people with another model's flesh, and on markers held out of real takes.

python benchmarks/tissue.py [TAKE.c3d ...]
"""

import sys
import tempfile
from copy import deepcopy
from itertools import product
from pathlib import Path

import numpy as np
from lattice_flesh import LatticeFlesh

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import load_body
from fleshout.solver.body.surface import Anchors
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.options import Options
from fleshout.solver.performer import Performer, Placement, write_performer
from fleshout.solver.pipeline import solve
from fleshout.solver.simulation.capture import place_markers, record
from fleshout.solver.simulation.keyed_poses import perform
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.tissue.modes import load_tissue
from fleshout.solver.tissue.offsets import flesh_offsets

RATE, PEOPLE, FOLDS = 120.0, 4, 8
SOME = slice(None, None, 13)


def simulated_errors(layout: str, sex: str, rng: np.random.Generator, saved: Path) -> Array:
    """Mean surface errors in metres, without and with tissue: for the calibrated performer, then the true one.

    Each is given whole, then without each vertex's mean error over the take, which is the fixed shape's.
    """
    body = load_body()
    shape = random_shape(body, sex, rng)
    rotations, translations = motion = perform(body, shape, RATE)
    lattice, none = LatticeFlesh(body, shape, motion, RATE), np.zeros((len(rotations), len(load_tissue().names)))

    def flesh(anchors: Anchors) -> Array:
        return flesh_offsets(shape, rotations, none, anchors) + lattice.at_anchors(anchors)

    placed, anchors = place_markers(body, shape, find_layout(layout), deepcopy(rng))
    spots = zip(find_layout(layout).sites, placed.tolist(), anchors.blend(body.template).tolist())
    placements = {site.label: Placement(tuple(position), tuple(skin)) for site, position, skin in spots}
    take = record(body, shape, motion, find_layout(layout), RATE, rng, flesh)
    offsets = flesh_offsets(shape, rotations[SOME], none[SOME]) + lattice.at_vertices(SOME)
    true = body.pose_vertices(shape, rotations[SOME], translations[SOME], offsets)
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    write_performer(Performer(shape, sex, placements, layout, error=0.01), saved)
    turns = np.einsum("vj,fjab->fvab", body.weights, body.pose_joints(shape, rotations[SOME], translations[SOME])[0])
    errors = []
    for performer, tissue in product((None, str(saved)), (False, True)):
        solution = solve(take, Options(performer=performer, tissue=tissue))
        apart = solution.stage.to_file(solution.vertices(SOME)) - true
        apart = np.einsum("fvab,fva->fvb", turns, apart)
        parts = np.array([apart, apart - apart.mean(axis=0)])
        errors.append(np.average(np.linalg.norm(parts, axis=-1).mean(axis=1), axis=1, weights=areas))
    return np.reshape(errors, (2, 2, 2)).swapaxes(1, 2)


def held_out_errors(path: Path, saved: Path) -> Array:
    """Mean errors in metres, without and with tissue, of markers that were muted a fold at a time."""
    body, take = load_body(), read_c3d(path)
    errors: list[list[float]] = [[], []]
    performer, sites = solve(take).performer, prepare(take, Options()).matched().sites
    write_performer(performer, saved)
    labels = np.random.default_rng(0).permutation(list(sites)).tolist()
    for muted in (tuple(labels[fold::FOLDS]) for fold in range(FOLDS)):
        points, weights, anchors = performer.rest_markers([sites[label].label for label in muted])
        for tissue in (False, True):
            solution = solve(take, Options(performer=str(saved), mute=muted, tissue=tissue))
            offsets = flesh_offsets(performer.shape, solution.rotations, solution.tissue, anchors)
            model = body.skin(performer.shape, solution.rotations, solution.translations, points + offsets, weights)
            misses = model - solution.stage.to_scene(take.select(muted).metres)
            errors[tissue] += np.nanmean(np.linalg.norm(misses, axis=-1), axis=0).tolist()
    return np.mean(errors, axis=1)


def cells(errors: Array) -> str:
    return " | ".join(f"{a * 1000:.2f} to {b * 1000:.2f} ({b / a:.2f})" for a, b in errors.reshape(-1, 2))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "performer.json")
        print("| Layout | Surface error, mm | Its moving part | With the true performer | Its moving part |")
        print("|---|---|---|---|---|")
        for layout in ("flesh-67", "cmu"):
            rng = np.random.default_rng(0)
            errors = [simulated_errors(layout, sex, rng, saved) for sex in ("male", "female") * (PEOPLE // 2)]
            print(f"| `{layout}` | {cells(np.mean(errors, axis=0))} |", flush=True)
        print("\n| Take | Held-out error, mm |\n|---|---|")
        for path in map(Path, sys.argv[1:]):
            print(f"| `{path.stem}` | {cells(held_out_errors(path, saved))} |", flush=True)


if __name__ == "__main__":
    main()
