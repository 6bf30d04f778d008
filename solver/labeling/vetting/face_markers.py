"""Find the markers on a face. The network has never seen such a crowd, and the body has no jaw or brows to follow it.

A crowd is thinned to a few points, which look like any head's markers. If the network then puts those on a head, the
crowd is a face. The fingers of a hand and the markers on a shoulder blade are crowds too, and stay whole.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ...runtime.progress_shares import Advance, unwatched
from ..inference.network import TrainedNetwork
from ..inference.predictions import predict
from ..skin_places import HEAD, is_carried_by
from ..tracklets import Cloud

CROWD_RADIUS = 0.115  # metres from the middle of a face to its chin and its temples
FEWEST_IN_CROWD = 9  # points; no layout puts as many on one side of a head
MEAN_SHIFT_STEPS = 2  # that take a crowd's middle from its densest point towards its centre
KEPT_POINTS = 3  # of a crowd, which are enough to turn a head
PROBED_FRAMES = 8  # key frames that tell whether there is any face, so that other takes lose no time


class LabelledPoints(NamedTuple):
    """What their labels say of a cloud's (F, N) points."""

    has_site: Array  # a layout or the user has placed it, so it is on no face
    is_elsewhere: Array  # its words name another part than the head, which a face's code may do by chance


class Faces(NamedTuple):
    """Masks of a cloud's (F, N) points."""

    points: Array  # those on a face
    surplus: Array  # those of them that are not needed to turn the head


class _Crowd(NamedTuple):
    row: int  # its key frame
    members: Array  # (M,) its points


def find_faces(
    labeler: TrainedNetwork, cloud: Cloud, frames: Array, shown: Array, labelled: LabelledPoints, advance: Advance
) -> Faces:
    """Find the faces among the (F, N) shown points, by the (B,) key frames."""
    probed = frames[:: 1 + len(frames) // PROBED_FRAMES]
    has_face = _faces(labeler, cloud, probed, shown, labelled, unwatched)
    faces = _faces(labeler, cloud, frames, shown, labelled, advance) if has_face else []
    if not faces:
        return Faces(np.zeros_like(shown), np.zeros_like(shown))

    tracklets = cloud.tracklets[frames]
    look_counts = np.bincount(tracklets[tracklets >= 0], minlength=cloud.tracklet_count)
    members = np.concatenate([tracklets[face.row, face.members] for face, _ in faces])
    votes = np.bincount(members, minlength=cloud.tracklet_count)
    is_on_face = (2 * votes > look_counts) & ~cloud.per_tracklet(labelled.has_site)

    # The brow is the steadiest part of a face. A tracklet that is kept stays so, to become one marker.
    is_kept = cloud.per_tracklet(labelled.has_site)
    may_be_kept = ~cloud.per_tracklet(labelled.is_elsewhere)
    for face, chest in faces:
        own_tracklets = tracklets[face.row, face.members]
        points = cloud.points[frames[face.row], face.members]
        from_chest = length(points - chest)
        is_upper = ((from_chest >= np.median(from_chest)) & may_be_kept[own_tracklets]) | is_kept[own_tracklets]
        upper_tracklets = own_tracklets[is_upper]
        is_kept[upper_tracklets] = _spread_out(points[is_upper], is_kept[upper_tracklets])
    return Faces(cloud.per_point(is_on_face, False), cloud.per_point(is_on_face & ~is_kept, False))


def _faces(
    labeler: TrainedNetwork, cloud: Cloud, frames: Array, shown: Array, labelled: LabelledPoints, advance: Advance
) -> list[tuple[_Crowd, Array]]:
    """Return the crowds of these frames that are on a head, each with the (3,) place of its performer's chest."""
    thinned = shown[frames].copy()
    crowds = [
        _Crowd(row, members)
        for row, frame in enumerate(frames)
        for members in _crowds(cloud.points[frame], shown[frame])
    ]
    has_site = labelled.has_site[frames]
    is_accounted_for = has_site | labelled.is_elsewhere[frames]
    crowds = [crowd for crowd in crowds if is_accounted_for[crowd.row, crowd.members].mean() < 0.5]
    if not crowds:
        return []
    for row, members in crowds:
        thinned[row, members] = _spread_out(cloud.points[frames[row], members], has_site[row, members])

    predictions = predict(labeler, cloud, frames, thinned, advance=advance)
    is_head_patch = is_carried_by(labeler.patches, (HEAD,))
    on_head = (predictions.patch_probabilities.numpy() * is_head_patch[predictions.patches.numpy()]).sum(axis=2)
    faces = []
    for crowd in crowds:
        kept = crowd.members[thinned[crowd.row, crowd.members]]
        if 2 * on_head[crowd.row, kept].sum() > predictions.on_body[crowd.row, kept].sum():
            faces.append((crowd, np.median(predictions.chests[crowd.row, kept], axis=0)))
    return faces


def _crowds(points: Array, shown: Array) -> list[Array]:
    """Return the points of each crowd among one frame's (N, 3) points, of which (N,) are shown. It is mean shift."""
    slots = np.flatnonzero(shown)
    points = points[slots]
    is_free = np.ones(len(points), bool)
    is_near = length(points[:, None] - points) < CROWD_RADIUS
    counts = is_near.sum(axis=1)  # of each point's free neighbours
    crowds: list[Array] = []
    while (counts * is_free).max(initial=0) >= FEWEST_IN_CROWD:
        is_seed = is_near[(counts * is_free).argmax()] & is_free
        is_member = is_seed
        for _ in range(MEAN_SHIFT_STEPS):
            is_member = is_seed | is_free & (length(points - points[is_member].mean(axis=0)) < CROWD_RADIUS)
        crowds.append(slots[is_member])
        is_free &= ~is_member
        counts -= is_near[is_member].sum(axis=0)
    return crowds


def _spread_out(points: Array, is_chosen: Array) -> Array:
    """Return the (M,) mask of the chosen points, filled up to KEPT_POINTS by farthest point sampling."""
    is_chosen = is_chosen.copy()
    for _ in range(min(KEPT_POINTS, len(points)) - is_chosen.sum()):
        others = points[is_chosen] if is_chosen.any() else points.mean(axis=0, keepdims=True)
        is_chosen[length(points[:, None] - others).min(axis=1).argmax()] = True
    return is_chosen
