"""Set two hands on a rod one beside the other."""

from itertools import islice

import numpy as np
import scipy  # it loads a subpackage on first use, so a solve that needs none does not wait

from ..arrays import Array
from ..geometry.filters import smoothed
from ..geometry.vectors import dot, farthest_points, length
from .handle_grip import AXIS, STRAYING_SECONDS, HandleGrip, straying

NEIGHBOURLY_GAP = 0.05  # metres; hands that seem to be nearer than this to touching do touch
TOUCHING = 0.003  # metres between the nearest vertices of two hands that touch, about half their spacing
APPROACH_STEP = 0.002  # metres by which two hands are moved together until then
ALIKE_POSTURES = np.radians(3)  # within which that is done only once
MOST_POSTURES = 20
WIDEST_SPACING = 0.2  # metres between two hands' stations, from which they approach


def side_by_side(first: HandleGrip, second: HandleGrip) -> tuple[Array, Array]:
    """Return the (N,) metres by which each of two hands slides, so that they touch if they overlap or nearly touch."""
    rows = first.hold.shared_rows(second.hold)
    first_frames = rows - first.hold.rows.start
    second_frames = rows - second.hold.rows.start
    spacings = second.places[second_frames, 2] - first.places[first_frames, 2]
    movable = np.array([not first.hold.is_measured, not second.hold.is_measured])
    if not movable.any() or not (np.abs(spacings) < WIDEST_SPACING).any():
        return np.zeros(len(first.places)), np.zeros(len(second.places))

    order = np.copysign(1, np.median(spacings))
    gaps = order * spacings - _touching_spacings(first, second, first_frames, second_frames, order * AXIS)
    wanted_gaps = gaps
    if np.median(gaps) < NEIGHBOURLY_GAP:  # then they part only where they plainly do
        wanted_gaps = straying(gaps, NEIGHBOURLY_GAP / 2, first.hold.rate)
    widenings = order * (wanted_gaps.clip(0) - gaps) / movable.sum()
    first_slides = np.interp(np.arange(len(first.places)), first_frames, -widenings * movable[0])
    second_slides = np.interp(np.arange(len(second.places)), second_frames, widenings * movable[1])
    return first_slides, second_slides


def _touching_spacings(
    first: HandleGrip, second: HandleGrip, first_frames: Array, second_frames: Array, direction: Array
) -> Array:
    """Return the spacing at which two hands touch in each of their shared frames, with the second in that direction.

    It depends on how they rock and roll, so it is measured in a few frames that differ in that.
    """
    first_normals = first.rotations[first_frames] @ first.hold.hand.normal
    rolls = dot(first_normals, second.rotations[second_frames] @ second.hold.hand.along)
    postures = np.c_[first.rockings[first_frames], second.rockings[second_frames], rolls]
    tried = list(islice(farthest_points(postures, np.full(len(rolls), np.inf), ALIKE_POSTURES), MOST_POSTURES))
    spacings = [
        _touching_spacing(first.skin_at(first_frames[frame]), second.skin_at(second_frames[frame]), direction)
        for frame in tried
    ]
    nearest = length(postures[:, None] - postures[tried]).argmin(axis=1)
    return smoothed(np.array(spacings)[nearest], STRAYING_SECONDS * first.hold.rate)


def _touching_spacing(first_skin: Array, second_skin: Array, direction: Array) -> float:
    """Return the metres along a direction at which the second of two (V, 3) skins meets the first, coming from afar."""
    tree = scipy.spatial.KDTree(first_skin)
    spacing = WIDEST_SPACING
    while spacing > 0:
        gap = tree.query(second_skin + spacing * direction)[0].min()
        if gap < TOUCHING:
            break
        spacing -= max(gap - TOUCHING, APPROACH_STEP)
    return spacing
