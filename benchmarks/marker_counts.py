"""How well a solve from some markers predicts the others, on real takes and on simulated people.

python benchmarks/marker_counts.py TAKE.c3d...

Each take needs more than 41 markers. The solve never sees those that are held out, in calibration either.
The sites are where a solve of the whole take finds the markers, as labs differ by centimetres from any layout.
At its site, a held-out marker is predicted from the solved shape and pose.
Attached, it is given the place on the solved body that suits it best over the take, which leaves the error in motion.
Each choice holds out other markers, so the errors are also given for all of the take's markers, worn or not.
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import load_body
from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.layout import Layout, Site, write_layout
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.take import Take
from fleshout.solver.options import Options
from fleshout.solver.pipeline import calibrate_performer, solve
from fleshout.solver.shape.planner import plan_markers
from fleshout.solver.shape.virtual_markers import virtual_markers
from fleshout.solver.simulation.capture import record
from fleshout.solver.simulation.keyed_poses import perform
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.solution import Solution

COUNTS = (10, 15, 25, 33, 41)
PEOPLE, ADDED, RATE = 12, 20, 30.0


def spread_out(sites: Sequence[Site], count: int) -> list[Site]:
    """Each is the furthest from those before it, starting at the top."""
    places = np.array([site.position for site in sites])
    chosen = [int(places[:, 2].argmax())]
    while len(chosen) < count:
        chosen.append(int(np.linalg.norm(places[:, None] - places[chosen], axis=2).min(axis=1).argmax()))
    return [sites[index] for index in chosen]


def marker_errors(solution: Solution, take: Take, sites: Sequence[Site]) -> tuple[float, float]:
    """Metres, at their sites and attached."""
    body, motion = load_body(), (solution.performer.shape, solution.rotations, solution.translations)
    misses = solution.stage.to_scene(take.select(tuple(site.label for site in sites)).metres)
    misses -= virtual_markers(solution, Layout("", "", tuple(sites)))
    weights = body.skin_at([site.position for site in sites]).blend(body.weights)
    turns = np.einsum("nj,fjab->fnab", weights, body.pose_joints(*motion)[0])
    offsets = np.nanmedian(np.einsum("fnab,fna->fnb", turns, misses), axis=0)
    attached = misses - np.einsum("fnab,nb->fna", turns, offsets)
    return float(np.nanmean(np.linalg.norm(misses, axis=2))), float(np.nanmean(np.linalg.norm(attached, axis=2)))


def real_take(path: Path, saved: Path) -> Array:
    """(COUNTS, spread out or planned, held out or all, at site or attached)"""
    whole, errors = solve(read_c3d(path)), []
    labels = whole.sites
    take = replace(whole.stage.scene_take(whole.take.select(whole.labels[: len(labels)])), labels=labels)
    layout = whole.performer.measured_layout(labels=dict(zip(labels, labels)))
    write_layout(layout, saved)
    sites, known = list(layout.sites), Options(layout=str(saved), relabel=False, up="+Z", floor=0.0)
    fewest = spread_out(sites, COUNTS[0])
    for count in COUNTS:
        kept = fewest if count > len(fewest) else []
        for worn in (spread_out(sites, count), [*kept, *plan_markers(kept, count - len(kept), sites).added]):
            solution = solve(take.select(tuple(site.label for site in worn)), known)
            held_out = [site for site in sites if site not in worn]
            errors.append([marker_errors(solution, take, measured) for measured in (held_out, sites)])
    return np.reshape(errors, (len(COUNTS), 2, 2, 2))


def simulated_error(layout: Layout, saved: Path) -> float:
    """The RMS vertex error at rest, in metres, over people who do the demo's routine."""
    body, rng, squares = load_body(), np.random.default_rng(0), []
    shapes = [random_shape(body, sex, rng, 1) for sex in ("male", "female") * (PEOPLE // 2)]
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    write_layout(layout, saved)
    for shape in shapes:
        take = record(body, shape, perform(body, shape, RATE), layout, RATE, rng)
        found = calibrate_performer([take], Options(layout=str(saved), relabel=False))[0].shape
        squares.append(np.average(((body.rest_vertices(found) - body.rest_vertices(shape)) ** 2).sum(1), weights=areas))
    return float(np.sqrt(np.mean(squares)))


def main(saved: Path) -> None:
    errors = 1000 * np.mean([real_take(Path(path), saved) for path in sys.argv[1:]], axis=0)
    print(f"| Markers | Spread out: at site, mm | Attached | Planned: at site, mm | Attached |\n{'|---' * 5}|")
    for count, row in zip(COUNTS, errors):
        cells = [f"{held_out:.1f} ({of_all:.1f})" for held_out, of_all in row.swapaxes(1, 2).reshape(-1, 2)]
        print(f"| {count} | {' | '.join(cells)} |", flush=True)
    print("\n| Layout | Expected shape error, mm | Simulated |\n|---|---|---|")
    cmu = find_layout("cmu")
    plan = plan_markers(cmu.sites, ADDED)
    usual = [site for site in find_layout("vicon-53").sites + find_layout("cast").sites if _is_new(site, cmu)]
    bony = [replace(site, label=f"New{n}", aliases=()) for n, site in enumerate(spread_out(usual, ADDED))]
    layouts = {"`cmu`": cmu, f"With {ADDED} more from other layouts": replace(cmu, sites=(*cmu.sites, *bony))}
    for name, layout in (layouts | {f"With {ADDED} planned": plan.layout("planned")}).items():
        expected, simulated = plan_markers(layout.sites, 1).errors[0], simulated_error(layout, saved)
        print(f"| {name} | {1000 * expected:.1f} | {1000 * simulated:.1f} |", flush=True)


def _is_new(site: Site, layout: Layout) -> bool:
    return np.linalg.norm(np.subtract([own.position for own in layout.sites], site.position), axis=1).min() > 0.05


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "layout.json"))
