"""Join points from frame to frame, for as long as they are surely the same marker."""

from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import dot
from ..runtime.windows import side_by_side
from .tracklets import Cloud

JITTER = 0.012  # metres by which a marker may miss its predicted place at any rate
ACCELERATION = 150.0  # m/s²
SPEED = 4.0  # m/s, of a point that has only just appeared
FURTHEST = 0.12  # metres from the predicted place, however slow the rate
RIVAL_FACTOR = 2.0  # how much further the next candidate must be, unless the file has linked the two points
FAR = 1e4  # metres
BATCH = 128  # frames


def link(points: Array, rate: float, kinds: Array) -> Cloud:
    """From (F, C, 3) metres, NaN where unseen. Only points of the same (F, C) kind are linked."""
    seen, rows = np.isfinite(points[..., 0]), np.arange(len(points))[:, None]
    columns = np.argsort(~seen, axis=1, kind="stable")[:, : seen.sum(axis=1).max()]
    packed, there = points.reshape(-1, 3).take(rows * seen.shape[1] + columns, axis=0), seen[rows, columns]
    packed[~there] = np.nan
    steps = np.linalg.norm(np.diff(points[:2000], axis=0), axis=2)
    tracked = (steps < FURTHEST).sum() > 2 * (steps >= FURTHEST).sum()
    gates = np.minimum(JITTER + ACCELERATION / rate**2 + np.array([SPEED / rate, 0]), FURTHEST) ** 2
    frames = _Frames(packed, np.where(there, kinds[rows, columns] - kinds.min(), -1), columns, tracked, gates)
    # A frame's links need those of the frame before. All are guessed at once, and found again until none changes.
    earlier = np.where(there & (rows > 0) & tracked, np.where(seen, seen.cumsum(axis=1) - 1, -1)[rows - 1, columns], -1)
    stale = np.arange(1, len(points) if seen.any() else 0)
    while len(stale):
        parts = np.split(stale, range(BATCH, len(stale), BATCH))
        found = np.concatenate(side_by_side(lambda part: frames.links(part, earlier), parts))
        changed, earlier[stale] = stale[(found != earlier[stale]).any(axis=1)], found
        stale = changed[changed < len(points) - 1] + 1
    return Cloud(packed.astype(np.float32), columns, _numbered(earlier, there), rate)


@dataclass(frozen=True, eq=False)
class _Frames:
    points: Array  # (F, N, 3)
    kinds: Array  # (F, N), from zero; -1 as padding
    columns: Array  # (F, N)
    tracked: bool  # whether the file's columns are tracks
    gates: Array  # (2,) square metres, for a point that has just appeared and for one whose speed is known

    def links(self, frames: Array, earlier: Array) -> Array:
        """(B, N) each point's place in the frame before, or -1, given such (F, N) links of the frames before."""
        rows, before, moving = np.arange(len(frames))[:, None], self.points[frames - 1], earlier[frames - 1] >= 0
        oldest = self.points[(frames - 2).clip(0)[:, None], earlier[frames - 1]]
        expected = np.where(moving[..., None], 2 * before - oldest, before)
        ordered = np.sort(self.kinds[[frames, frames - 1]])
        shared = ((np.diff(ordered) == 0) & (ordered[..., 1:] >= 0)).any()
        chosen = self._nearest(frames, expected) if shared else self._namesakes(frames)
        misses = self.points[frames] - expected[rows, chosen]
        return np.where(dot(misses, misses) < self.gates[moving[rows, chosen].astype(int)], chosen, -1)

    def _namesakes(self, frames: Array) -> Array:
        """(B, N) where every point is the only one of its kind, as in a labelled take."""
        rows, kinds = np.arange(len(frames))[:, None], self.kinds[[frames, frames - 1]]
        places = np.full((len(frames), kinds.max() + 2), -1)
        places[rows, kinds[1]] = np.arange(kinds.shape[2])
        return places[rows, kinds[0]]

    def _nearest(self, frames: Array, expected: Array) -> Array:
        """(B, N) among the (B, N, 3) expected places, or -1 where either side has a rival."""
        now, then = (np.nan_to_num(each, nan=far) for each, far in ((self.points[frames], FAR), (expected, -FAR)))
        squares = torch.cdist(torch.tensor(now), torch.tensor(then), compute_mode="donot_use_mm_for_euclid_dist") ** 2
        kinds, columns = (torch.from_numpy(each[[frames, frames - 1]]) for each in (self.kinds, self.columns))
        if self.tracked:
            squares = torch.where(columns[0, :, :, None] == columns[1, :, None], squares / RIVAL_FACTOR**4, squares)
        best, nearest = squares.masked_fill_(kinds[0, :, :, None] != kinds[1, :, None], FAR).min(dim=2, keepdim=True)
        bound, claims = best * RIVAL_FACTOR**2 + 1e-10, squares.mT.gather(1, nearest.expand_as(squares))
        alone = ((squares <= bound).sum(dim=2) + (claims <= bound).sum(dim=2) == 2) & (best[..., 0] < FAR)
        return torch.where(alone, nearest[..., 0], -1).numpy()


def _numbered(earlier: Array, seen: Array) -> Array:
    """(F, N) tracklets in the order of their starts, from (F, N) links."""
    own = np.arange(earlier.size).reshape(earlier.shape)
    firsts = np.where(earlier >= 0, own[:, :1] - earlier.shape[1] + earlier, own).ravel()
    for _ in range(len(earlier).bit_length()):  # each pass doubles the way back
        firsts = firsts[firsts]
    return np.where(seen, ((seen & (earlier < 0)).cumsum() - 1)[firsts].reshape(seen.shape), -1)
