"""Labelled takes turned back into what cameras give, and the share of such points that a labelling gets right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..capture.take import Take

SPELL = 0.25  # seconds for which the same markers stay hidden and the same ghosts stay
GHOST_JITTER = 0.001  # metres


@dataclass(frozen=True, eq=False)
class RawTake:
    take: Take  # in metres, labelled *0, *1 and so on
    truth: Array  # (F, N) each point's own label; empty for a ghost

    def said(self, labelled: Take) -> Array:
        """(F, N) the label that each point has in `labelled`; empty for a point that is not there."""
        said, names = np.full(self.truth.shape, "", object), np.array(labelled.labels, object)
        for row, points, named in zip(said, self.take.points, labelled.metres):
            found, columns = np.nonzero((np.abs(points[:, None] - named) < 1e-5).all(axis=2))
            row[found] = names[columns]
        return said

    def accuracy(self, labelled: Take, renamed: Mapping[str, str] | None = None) -> float:
        """The share of all points that have their own label, or that are ghosts and left out."""
        labels = tuple((renamed or {}).get(label, label) for label in labelled.labels)
        return float((self.said(replace(labelled, labels=labels)) == self.truth)[self.take.seen].mean())

    def likeliest_names(self, labelled: Take) -> dict[str, str]:
        """For each label, the true one that most of its points have; no true one is given twice."""
        said, seen, names = self.said(labelled), self.take.seen & (self.truth != ""), dict[str, str]()
        for label in sorted(labelled.labels, key=lambda label: -(said == label).sum()):
            truths, counts = np.unique(self.truth[seen & (said == label)], return_counts=True)
            if len(truths) and truths[counts.argmax()] not in names.values():
                names[label] = truths[counts.argmax()]
        return names


def stripped(take: Take, rng: np.random.Generator, hidden: int = 0, ghosts: int = 0, tracked: bool = False) -> RawTake:
    """With so many markers hidden and ghosts added in every frame. Unless `tracked`, every frame is shuffled."""
    count, spell = len(take.labels), max(1, round(SPELL * take.rate))
    points = np.pad(take.metres, ((0, 0), (0, ghosts), (0, 0)), constant_values=np.nan)
    for part in np.split(points, range(spell, len(points), spell)):
        if len(body := part[0, np.isfinite(part[0, :, 0])]):
            places = rng.normal(body.mean(axis=0), body.std(axis=0), (ghosts, 3))
            part[:, count:] = places + rng.normal(0, GHOST_JITTER, (len(part), ghosts, 3))
        part[:, rng.permutation(count)[:hidden]] = np.nan
    order = rng.random((1 if tracked else len(points), count + ghosts)).argsort(axis=1)
    order = np.broadcast_to(order, points.shape[:2])
    labels = tuple(f"*{number}" for number in range(count + ghosts))
    raw = Take(take.name, labels, np.take_along_axis(points, order[..., None], axis=1), take.rate)
    return RawTake(raw, np.array([*take.labels, *[""] * ghosts], object)[order])


def side_by_side(takes: Sequence[Take], subjects: Sequence[str], apart: Sequence[float]) -> Take:
    """As long as the shortest, with the mean place of each one (3,) `apart` metres from the one before."""
    frames, first = min(len(take.points) for take in takes), takes[0]
    parts = [take.metres[:frames] for take in takes]
    centres = [np.nanmean(part, axis=(0, 1)) * (1, 1, 0) for part in parts]
    moved = [part - centre + number * np.array(apart) for number, (part, centre) in enumerate(zip(parts, centres))]
    labels = tuple(f"{subject}:{label}" for take, subject in zip(takes, subjects) for label in take.labels)
    return Take(first.name, labels, np.concatenate(moved, axis=1).astype(np.float32), first.rate)
