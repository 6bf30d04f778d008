"""Planned markers against as many that are spread evenly, on simulated people whose true skin is known.

python benchmarks/planned_layouts.py ../shared/motion

Both choose from the same wearable sites. Each person is drawn from the whole adult population, and performs another of
CMU's held-out clips with misplaced markers, flesh, noise and gaps. Each take is calibrated and tracked on its own.
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import load_body
from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.capture.layout import Layout, Site, write_layout
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.site_names import made_up_labels
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.vectors import farthest_points, length, nearest_points
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.shape.planner import plan_markers
from fleshout.solver.shape.wearable_sites import wearable_sites
from fleshout.solver.simulation.capture import record
from fleshout.solver.simulation.sample import random_shape

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from cmu_motion import RATE as CMU_RATE
from cmu_motion import read_clips

PEOPLE = 12
RATE = 30
SECONDS = 3  # from the middle of each clip
MEASURED_FRAMES = slice(None, None, 5)
PROBES = 2000
WRIST_SECONDS = 0.4  # the standard deviation of the Gaussian that smooths the wrists' random motion
WRIST_SPREAD = 0.7  # of the pose prior's standard deviations, which keeps them within their limits


class Person(NamedTuple):
    shape: Array
    motion: tuple[Array, Array]


def people(folder: Path) -> list[Person]:
    body = load_body()
    rng = np.random.default_rng(0)
    found: list[Person] = []
    for clip in read_clips(folder, body):
        start = (len(clip.good) - SECONDS * CMU_RATE) // 2
        frames = slice(start, start + SECONDS * CMU_RATE, CMU_RATE // RATE)
        if clip.held_out and start >= 0 and clip.good[frames].all():
            shape = random_shape(body, ("male", "female")[len(found) % 2], rng, spread=1)
            rotations, pelvis = clip.motion(body, shape)
            found.append(Person(shape, (_with_moving_wrists(rotations[frames], rng), pelvis[frames])))
    return [found[index] for index in np.linspace(0, len(found) - 1, PEOPLE).round().astype(int)]


def _with_moving_wrists(rotations: Array, rng: np.random.Generator) -> Array:
    """CMU records no wrists, and stiff ones would need no markers."""
    body = load_body()
    is_wrist = body.named_angles({"wrist_*": 1, "forearm_*": 1})
    noise = gaussian_filter1d(rng.normal(size=(len(rotations), len(is_wrist))), WRIST_SECONDS * RATE, 0, mode="wrap")
    angles = WRIST_SPREAD * load_pose_prior().sigmas() * is_wrist * noise / noise.std()
    is_moved = (body.angle_axes @ is_wrist).any(axis=1, keepdims=True)
    return np.where(is_moved, body.local_rotations(angles), rotations).astype(np.float32)


def with_even_spread(worn: Sequence[Site], count: int) -> tuple[Site, ...]:
    """Each added site is the furthest from those before it. With none worn, the first is at the top."""
    sites = wearable_sites()
    places = np.array([site.position for site in sites])
    added = [] if worn else [sites[places[:, 2].argmax()]]
    _, distances = nearest_points(places, np.array([site.position for site in (*worn, *added)]))
    added += [sites[index] for index in islice(farthest_points(places, distances), count - len(added))]
    labels = made_up_labels(added, [site.label for site in worn])
    return (*worn, *(replace(site, label=label) for site, label in zip(added, labels)))


def skin_errors(sites: tuple[Site, ...], person: Person, seed: int, saved: Path) -> tuple[float, float]:
    """The mean error of the posed skin by area, and the error that its worst twentieth exceeds, in millimetres."""
    body = load_body()
    layout = Layout("", "", sites)
    write_layout(layout, saved)
    take = record(body, person.shape, person.motion, layout, RATE, np.random.default_rng(seed))
    try:
        solution = solve(take, Options(layout=str(saved), relabel=False, up="+Z", floor=0.0))
    except FleshoutError:
        return np.nan, np.nan
    solved = Person(solution.performer.shape, (solution.rotations, solution.translations))
    errors = 1000 * length(solution.stage.to_file(_posed_skin(solved)) - _posed_skin(person))
    return float(errors.mean()), float(np.quantile(errors, 0.95))


def _posed_skin(person: Person) -> Array:
    """(F, PROBES, 3) vertices, which are drawn by area and are the same for everyone."""
    body = load_body()
    areas = length(body.surface.volume_gradient(body.template))
    probes = np.random.default_rng(0).choice(len(areas), PROBES, p=areas / areas.sum())
    rotations, pelvis = (part[MEASURED_FRAMES] for part in person.motion)
    return body.skin(person.shape, rotations, pelvis, body.rest_vertices(person.shape)[probes], body.weights[probes])


def comparison(even: Array, planned: Array) -> str:
    """Cells for each person's (P, 2) errors. The means leave out anyone whose take either layout fails to solve."""
    wins = (np.nan_to_num(planned[:, 0], nan=np.inf) < np.nan_to_num(even[:, 0], nan=np.inf)).sum()
    failures = [int(np.isnan(errors[:, 0]).sum()) for errors in (even, planned)]
    solved = np.isfinite(even + planned).all(axis=1)
    gains = (even - planned)[solved, 0]
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    even_mean, even_worst = even[solved].mean(axis=0)
    planned_mean, planned_worst = planned[solved].mean(axis=0)
    means = f"{even_mean:.1f} | {planned_mean:.1f} | {gains.mean():.1f} ± {standard_error:.1f} | {wins}"
    failed = f" ({failures[0]} spread-out and {failures[1]} planned takes fail)" if any(failures) else ""
    return f"{means} | {even_worst:.0f} | {planned_worst:.0f} |{failed}"


def main(folder: Path, saved: Path) -> None:
    everyone = people(folder)
    cases = {
        "None": ((), (8, 12, 25, 50, 100)),
        "10 spread out": (with_even_spread((), 10), (1,)),
        "`cmu`": (find_layout("cmu").sites, (20,)),
    }
    columns = "Worn | Added | Spread out, mm | Planned | Gain | Wins | Worst 5%: spread out, mm | Planned"
    print(f"| {columns} |\n{'|---' * 8}|")
    for name, (worn, counts) in cases.items():
        for count in counts:
            layouts = with_even_spread(worn, count), plan_markers(worn, count).layout("").sites
            even, planned = (
                np.array([skin_errors(sites, person, seed, saved) for seed, person in enumerate(everyone)])
                for sites in layouts
            )
            print(f"| {name} | {count} | {comparison(even, planned)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch, "layout.json"))
