"""The lasting points that no performer has, as tracks that can be compared with the markers'."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..label_state import LabelState

MOST_LEFTOVERS = 60  # the longest; it bounds the time of the comparisons
LEAST_PRESENCE = 0.25  # the share of the frames in which one must be seen


@dataclass(frozen=True, eq=False)
class Leftovers:
    """M tracks among a cloud's (F, N) points."""

    tracks: Array  # (F / stride, M, 3) metres; NaN where unseen
    point_tracks: Array  # (F, N) each point's track, or -1

    @staticmethod
    def of(state: LabelState, is_unused: Array, stride: int) -> "Leftovers":
        """Collect them in every `stride`th frame, without the points of an (F, N) mask.

        If the file keeps each tracklet in one column, it likely does so across gaps too, and a column is one track.
        """
        cloud = state.cloud
        is_left = cloud.seen & (state.point_markers() < 0) & ~is_unused
        keeps_column = (cloud.per_point(cloud.per_tracklet(cloud.columns)) == cloud.columns)[cloud.seen]
        keys = np.where(is_left, cloud.columns if keeps_column.mean() > 0.5 else cloud.tracklets, -1)
        counts = np.bincount(keys[is_left])
        longest = np.argsort(-counts, kind="stable")[:MOST_LEFTOVERS]
        longest = longest[counts[longest] >= LEAST_PRESENCE * len(keys)]
        track_by_key = np.full(len(counts) + 1, -1)  # the last is for the points that have no key
        track_by_key[longest] = np.arange(len(longest))
        point_tracks = track_by_key[keys]

        sampled = point_tracks[::stride]
        tracks = np.full((len(sampled), len(longest), 3), np.nan, np.float32)
        frames, slots = np.nonzero(sampled >= 0)
        tracks[frames, sampled[frames, slots]] = cloud.points[frames * stride, slots]
        return Leftovers(tracks, point_tracks)

    def points_of(self, is_chosen: Array) -> Array:
        """Return the (F, N) mask of the points of the tracks in an (M,) mask."""
        return np.append(is_chosen, False)[self.point_tracks]
