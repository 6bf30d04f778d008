"""Strip labelled takes back to what cameras give, and score a labelling of such points against the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..capture.take import Take

EPISODE_SECONDS = 0.25  # for which the same markers stay hidden and the same ghosts stay
GHOST_SIGMA = 0.001  # metres: the standard deviation of a ghost's jitter
SAME_POINT = 1e-5  # metres; a labelling moves no point, so only rounding sets its copy apart


@dataclass(frozen=True, eq=False)
class RawTake:
    """Unlabelled points, with the labels that they should get."""

    take: Take  # in metres, labelled *0, *1 and so on
    truth: Array  # (F, N) each point's true label; empty for a ghost

    def assigned_labels(self, labelled: Take) -> Array:
        """Return (F, N) the label that each point has in `labelled`, found by position; empty if it is not there."""
        assigned = np.full(self.truth.shape, "", object)
        labels = np.array(labelled.labels, object)
        for frame, (raw_points, labelled_points) in enumerate(zip(self.take.points, labelled.metres)):
            coincide = (np.abs(raw_points[:, None] - labelled_points) < SAME_POINT).all(axis=2)
            raw_columns, labelled_columns = np.nonzero(coincide)
            assigned[frame, raw_columns] = labels[labelled_columns]
        return assigned

    def accuracy(self, labelled: Take, renamed: Mapping[str, str] | None = None) -> float:
        """Return the share of all points that have their true label, or that are ghosts and left out."""
        renamed = renamed or {}
        labels = tuple(renamed.get(label, label) for label in labelled.labels)
        is_right = self.assigned_labels(replace(labelled, labels=labels)) == self.truth
        return float(is_right[self.take.seen].mean())

    def likeliest_names(self, labelled: Take) -> dict[str, str]:
        """Return, for each label, the true one that most of its points have. No true one is given twice."""
        assigned = self.assigned_labels(labelled)
        is_marker = self.take.seen & (self.truth != "")
        fullest_first = sorted(labelled.labels, key=lambda label: -(assigned == label).sum())
        names: dict[str, str] = {}
        for label in fullest_first:
            true_labels, counts = np.unique(self.truth[is_marker & (assigned == label)], return_counts=True)
            if len(true_labels) and true_labels[counts.argmax()] not in names.values():
                names[label] = true_labels[counts.argmax()]
        return names


def stripped(take: Take, rng: np.random.Generator, hidden: int = 0, ghosts: int = 0, tracked: bool = False) -> RawTake:
    """Return the take without its labels, with so many markers hidden and ghosts added in every frame.

    The points of every frame are shuffled anew, unless they are `tracked` and so keep their columns.
    """
    marker_count = len(take.labels)
    point_count = marker_count + ghosts
    points = np.pad(take.metres, ((0, 0), (0, ghosts), (0, 0)), constant_values=np.nan)
    episode_frames = max(1, round(EPISODE_SECONDS * take.rate))
    for start in range(0, len(points), episode_frames):
        episode = points[start : start + episode_frames]
        _add_ghosts(episode, ghosts, rng)
        episode[:, rng.permutation(marker_count)[:hidden]] = np.nan

    shuffle_count = 1 if tracked else len(points)
    order = np.broadcast_to(rng.random((shuffle_count, point_count)).argsort(axis=1), points.shape[:2])
    shuffled = np.take_along_axis(points, order[..., None], axis=1)
    placeholders = tuple(f"*{number}" for number in range(point_count))
    true_labels = np.array(list(take.labels) + [""] * ghosts, object)
    return RawTake(Take(take.name, placeholders, shuffled, take.rate), true_labels[order])


def _add_ghosts(points: Array, count: int, rng: np.random.Generator) -> None:
    """Fill the last `count` columns of (F, N, 3) points with ghosts, scattered as the first frame's markers are."""
    frame_count, point_count, _ = points.shape
    markers = points[0, np.isfinite(points[0, :, 0])]
    if len(markers):
        places = rng.normal(markers.mean(axis=0), markers.std(axis=0), (count, 3))
        points[:, point_count - count :] = places + rng.normal(0, GHOST_SIGMA, (frame_count, count, 3))


def side_by_side(takes: Sequence[Take], subjects: Sequence[str], apart: Sequence[float]) -> Take:
    """Join takes into one of several subjects, as long as the shortest. Each is (3,) `apart` metres from the last."""
    frame_count = min(len(take.points) for take in takes)
    performers = []
    for number, take in enumerate(takes):
        points = take.metres[:frame_count]
        centre_on_floor = np.nanmean(points, axis=(0, 1)) * (1, 1, 0)
        performers.append(points - centre_on_floor + number * np.array(apart))
    labels = tuple(f"{subject}:{label}" for take, subject in zip(takes, subjects) for label in take.labels)
    return Take(takes[0].name, labels, np.concatenate(performers, axis=1).astype(np.float32), takes[0].rate)
