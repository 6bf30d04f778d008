"""Choose the frames that calibration looks at. Points are (F, N, 3) metres in the scene, NaN where unseen."""

import warnings

import numpy as np

from ..arrays import Array
from ..capture.units_and_axes import FOOT_HEIGHT

CANDIDATES = 1500
LOOKS_PER_MARKER = 3
LOOKS_PER_SOLE = 4


def spread_frames(points: Array, planted: Array, count: int) -> Array:
    """About `count` frames, evenly spread over the changes of pose, that between them show every marker and sole."""
    seen = np.isfinite(points[..., 0])
    counts = seen.sum(axis=1)
    usable = np.flatnonzero(counts >= counts.max() / 2)
    candidates = usable[:: -(-len(usable) // CANDIDATES)]
    sample = points[candidates]
    apart = np.linalg.norm(sample - np.roll(sample, len(seen.T) // 2, axis=1), axis=-1)
    change = np.nan_to_num(np.abs(np.diff(apart, axis=0, prepend=apart[:1]))).mean(axis=1)
    change = change.clip(max=np.percentile(change, 90))  # a glitch is no change of pose
    travelled = np.cumsum(change + 0.2 * change.mean() + 1e-9)
    bins = np.split(candidates, np.searchsorted(travelled, np.linspace(0, travelled[-1], count + 1)[1:-1]))
    chosen = {int(frames[counts[frames].argmax()]) for frames in bins if len(frames)}
    needs = [(column, LOOKS_PER_MARKER) for column in seen.T] + [(column, LOOKS_PER_SOLE) for column in planted.T]
    for shown, looks in needs:
        if shown[list(chosen)].sum() < looks and shown.any():
            frames = np.flatnonzero(shown & (counts >= np.median(counts[shown])))
            chosen.update(frames[np.linspace(0, len(frames) - 1, looks + 2)[1:-1].astype(int)].tolist())
    return np.array(sorted(chosen))


def planted_feet(points: Array, sites: Array) -> Array:
    """(F, 2) whether the left and the right sole lie flat on the floor. `sites` is (N, 3) on the body at rest."""
    planted = np.zeros((len(points), 2), bool)
    for side, sign in enumerate((1, -1)):
        foot = (sites[:, 2] < FOOT_HEIGHT) & (sites[:, 0] * sign > 0) & np.isfinite(points[..., 2]).any(axis=0)
        if foot.sum() < 2:
            continue
        heights = points[:, foot, 2] - sites[foot, 2]
        standing = np.nanpercentile(heights, 15, axis=0)
        if np.ptp(standing) < 0.06 and abs(standing.mean()) < 0.05:  # otherwise on tiptoe or raised throughout
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                near = np.nanmax(np.abs(heights - standing), axis=1) < 0.01
            planted[:, side] = near & (np.isfinite(heights).mean(axis=1) > 0.7)
    return planted
