"""Label real takes that were stripped of their labels and shuffled in every frame.

python benchmarks/labelling.py stages|unseen|merged|ghosts|speed ../shared/takes

A take's truth is its own labels, but for those in EXCHANGED.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from silences import watched

from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.layout import Layout
from fleshout.solver.capture.preparation import prepare, recognise_take
from fleshout.solver.capture.take import Take
from fleshout.solver.labeling.assignment import sinkhorn
from fleshout.solver.labeling.inference.network import load_labeler
from fleshout.solver.labeling.inference.predictions import key_frames, predict
from fleshout.solver.labeling.inference.skin_distributions import site_distributions
from fleshout.solver.labeling.labeler import label_take
from fleshout.solver.labeling.linking import link_tracklets
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label
from fleshout.solver.simulation.raw import RawTake, side_by_side, stripped

TAKES = ("cmu_01_01", "cmu_85_02", "hdm05_bd_05-01", "pig_kick", "vicon53_squat", "optitrack_walk", "qualisys_walk")
UNSEEN = "rehazenter_walk"  # in the layout that training leaves out
PAIRS = (("cmu_01_01", "cmu_05_03"), ("cmu_02_05", "cmu_85_02"), ("hdm05_bd_05-01", "cmu_135_02"))
TIMED = ("cmu_02_05", "cmu_01_01")
# In these files the heel's label is on the toe, and the big toe's on the little toe's side, from first frame to last.
EXCHANGED = {"pig_kick": [("LHEE", "LTOE")], "vicon53_squat": [("LMT1", "LMT5"), ("RMT1", "RMT5")]}
SECONDS = 8.0  # of each take, in all but the timing and the crowds of ghosts
CROWD = 500  # ghosts
CROWDED_SECONDS = 10.0
VOLUME = ((-3, -3, 0), (3, 3, 2.5))  # metres around the performer, in which the ghosts are scattered
CPU = torch.device("cpu")


def truth_of(path: Path, seconds: float = SECONDS) -> tuple[Take, Layout]:
    """Z up, with the markers of its layout alone, under the layout's names."""
    prepared = prepare(read_c3d(path), Options())
    match, take = prepared.matched(), prepared.take
    take = replace(take.select(tuple(match.sites)), labels=tuple(site.label for site in match.sites.values()))
    other = {a: b for pair in EXCHANGED.get(path.stem, ()) for a, b in (pair, pair[::-1])}
    take = replace(prepared.stage.scene_take(take), labels=tuple(other.get(name, name) for name in take.labels))
    return take.between(take.first_frame, take.first_frame + round(seconds * take.rate)), match.layout


def network_accuracy(raw: RawTake, layout: Layout) -> float:
    """In the key frames, each labelled by itself."""
    cloud = link_tracklets(raw.take.points, raw.take.rate, np.zeros(raw.truth.shape, int))
    frames, labeler = key_frames(cloud), load_labeler(CPU)
    predictions = predict(labeler, cloud, frames, cloud.seen[frames])
    shares = sinkhorn(predictions.marker_odds(site_distributions(layout.sites, labeler)))
    chosen = torch.cat([shares, 1 - shares.sum(dim=2, keepdim=True)], dim=2).argmax(dim=2).numpy()
    said = np.array([*(site.label for site in layout.sites), ""], object)[chosen]
    return float((said == np.take_along_axis(raw.truth, cloud.columns, axis=1)[frames])[cloud.seen[frames]].mean())


@torch.inference_mode()
def stage_accuracies(raw: RawTake, layout: Layout) -> list[float]:
    later = (
        label_take(recognise_take(raw.take, Options(), layout), Options(), CPU, lambda _: None, bodies)
        for bodies in (False, True)
    )
    return [network_accuracy(raw, layout), *(raw.accuracy(labelling.without_ghosts()) for labelling in later)]


def stages(folder: Path) -> Iterator[str]:
    truths = [truth_of(folder / f"{name}.c3d") for name in TAKES]
    cases: dict[str, tuple[float, int]] = {f"{count} hidden": (count, 0) for count in range(6)}
    cases |= {"30% hidden": (0.3, 0), "20 ghosts": (0, 20)}
    yield "| Damage | Network alone | With tracklets | With the body | Worst take |\n|---|---|---|---|---|"
    for name, (hidden, ghosts) in cases.items():
        rng, scores = np.random.default_rng(0), []
        for take, layout in truths:
            count = round(hidden * len(take.labels) if hidden < 1 else hidden)
            scores.append(stage_accuracies(stripped(take, rng, count, ghosts), layout))
        yield _row(name, *np.mean(scores, axis=0), np.min(scores, axis=0)[-1])


def unseen(folder: Path) -> Iterator[str]:
    take, layout = truth_of(folder / f"{UNSEEN}.c3d")
    raw = stripped(take, np.random.default_rng(0), 3, 2)
    yield "| Take | Network alone | With tracklets | With the body |\n|---|---|---|---|"
    yield _row(f"`{UNSEEN}` in `{layout.name}`", *stage_accuracies(raw, layout))


def merged(folder: Path) -> Iterator[str]:
    yield "| Takes | Accuracy |\n|---|---|"
    for names in PAIRS:
        both = side_by_side([truth_of(folder / f"{name}.c3d")[0] for name in names], "AB", (1, 0, 0))
        raw = stripped(both, np.random.default_rng(0), 6, 2)
        labelled = label(raw.take, Options(layout="cmu")).without_ghosts()
        renamings = [
            {
                f"Performer{n}:{name[2:]}": f"{subject}:{name[2:]}"
                for name in both.labels
                for n, subject in enumerate(order, 1)
            }
            for order in ("AB", "BA")
        ]
        yield _row(" and ".join(f"`{name}`" for name in names), max(raw.accuracy(labelled, r) for r in renamings))


def among_ghosts(take: Take, lasting_frames: int, tracked: bool) -> RawTake:
    """With a CROWD of ghosts in the VOLUME, which jitter by a millimetre and all jump after so many frames."""
    rng, frame_count = np.random.default_rng(0), len(take.points)
    places = rng.uniform(*VOLUME, (1 + frame_count // lasting_frames, CROWD, 3))
    places += np.nanmean(take.metres, axis=(0, 1)) * (1, 1, 0)
    ghosts = rng.normal(places[np.arange(frame_count) // lasting_frames], 0.001)
    points = np.concatenate([take.metres, ghosts], axis=1, dtype=np.float32)
    return stripped(Take(take.name, (*take.labels, *[""] * CROWD), points, take.rate), rng, tracked=tracked)


def ghosts(folder: Path) -> Iterator[str]:
    take = truth_of(folder / f"{TIMED[1]}.c3d", CROWDED_SECONDS)[0]
    whole = len(take.points)
    cases = {
        "Still": among_ghosts(take, whole, tracked=True),
        "Still, shuffled": among_ghosts(take, whole, tracked=False),
        "Flickering, shuffled": among_ghosts(take, 1, tracked=False),
        "All at the body, shuffled": stripped(take, np.random.default_rng(0), 3, CROWD),
    }
    yield "| Ghosts | Markers right | Ghosts left out | GB of `label` | Of `solve` |\n|---|---|---|---|---|"
    for name, raw in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, labelled, solved = (Path(scratch, file) for file in ("raw.c3d", "labelled.c3d", "solved.npz"))
            write_c3d(raw.take, source)
            commands = {"label": labelled, "solve": solved}
            megabytes = [watched([command, str(source), "-o", str(out)])[1] for command, out in commands.items()]
            is_right = raw.assigned_labels(read_c3d(labelled)) == raw.truth
        shares = (is_right[raw.take.seen & kind].mean() for kind in (raw.truth != "", raw.truth == ""))
        yield _row(name, *shares) + "".join(f" {peak / 1000:.2f} |" for peak in megabytes)


def speed(folder: Path) -> Iterator[str]:
    yield "| Take | Frames/s, tracked | Shuffled |\n|---|---|---|"
    for name in TIMED:
        take, rates = truth_of(folder / f"{name}.c3d", 1000)[0], []
        for tracked in (True, False):
            raw, seconds = stripped(take, np.random.default_rng(0), 3, 2, tracked).take, []
            for _ in range(3):
                started = time.perf_counter()
                label(raw, Options(device="cpu"))
                seconds.append(time.perf_counter() - started)
            rates.append(len(take.points) / statistics.median(seconds))
        yield f"| `{name}` | {rates[0]:.0f} | {rates[1]:.0f} |"


def _row(name: str, *shares: float) -> str:
    return f"| {name} | " + " | ".join(f"{100 * share:.2f}" for share in shares) + " |"


def main() -> None:
    tables = {table.__name__: table for table in (stages, unseen, merged, ghosts, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("takes", type=Path)
    chosen = parser.parse_args()
    for line in tables[chosen.table](chosen.takes):
        print(line, flush=True)


if __name__ == "__main__":
    main()
