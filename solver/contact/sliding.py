"""Tell the real sliding of skin on the ground from the wobble of a fit, which is seen as foot skate."""

import numpy as np

from ..arrays import Array
from ..geometry.filters import distances_to
from ..geometry.vectors import length

BACKLASH = 0.006  # metres that a patch must slide before that counts as real; more would also swallow small slides


def real_slides(displacements: Array, in_contact: Array) -> Array:
    """Return the (F, R, 3) metres that each patch has really slid, summed over its (F, R) frames in contact.

    `displacements` is (F, R, 3) metres since the frame before. They pass through a backlash, which absorbs a wobble and
    lets a slide, a pivot or a treadmill through. A backlash lags, so it is run forwards and backwards in time, and
    the two are averaged.
    """
    displacements = np.where(in_contact[..., None], displacements, 0)
    forwards = _through_backlash(displacements, in_contact)
    backwards = _time_reversed(_through_backlash(_time_reversed(displacements), in_contact[::-1]))
    return ((forwards + backwards) / 2).cumsum(axis=0, dtype=float)


def _time_reversed(displacements: Array) -> Array:
    """Return the displacements since the frame before of the same motion, played backwards."""
    return -np.roll(displacements, -1, axis=0)[::-1]


def _through_backlash(displacements: Array, in_contact: Array) -> Array:
    """Return the (F, R, 3) displacements of an anchor that each patch drags on a slack tether, BACKLASH long.

    This is the play operator of hysteresis. The anchor starts under the patch in each contact.
    """
    frame_count, patch_count = in_contact.shape
    frames_since_free, _ = distances_to(~in_contact)
    ages = np.minimum(frames_since_free, np.arange(1, frame_count + 1)[:, None]).astype(int)  # 1 as a contact begins

    # A contact's frames depend on each other, but contacts do not. So the loop is over ages, for all contacts at once.
    samples_by_age = np.split(np.argsort(ages.ravel(), kind="stable"), np.bincount(ages.ravel()).cumsum()[:-1])
    patch_moves = displacements.reshape(-1, 3)
    anchor_moves = np.zeros_like(patch_moves)
    tethers = np.zeros(((frame_count + 1) * patch_count, 3))  # from the anchor to the patch, before each frame's move
    for samples in samples_by_age[1:]:
        stretched = tethers[samples] + patch_moves[samples]
        limited = stretched * (BACKLASH / np.maximum(length(stretched), BACKLASH))[:, None]
        anchor_moves[samples] = stretched - limited
        tethers[samples + patch_count] = limited
    return anchor_moves.reshape(displacements.shape)


def run_means(values: Array, states: Array) -> Array:
    """Return (F, R, 3) values averaged over each run of frames in which a patch's (F, R) state stays the same."""
    run_starts = np.diff(states.T, prepend=~states[:1].T)  # (R, F)
    run_numbers = (run_starts.ravel().cumsum() - 1).reshape(run_starts.shape).T
    sums = [np.bincount(run_numbers.ravel(), values[..., axis].ravel()) for axis in range(3)]
    means = np.transpose(sums) / np.bincount(run_numbers.ravel())[:, None]
    return means[run_numbers]
