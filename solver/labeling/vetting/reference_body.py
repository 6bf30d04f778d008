"""A body that is fitted to the markers whose places are known, against which other points are measured."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ...arrays import Array
from ...body.model import load_body
from ...capture.layout import Site
from ...geometry.vectors import length
from ...optim.forward_kinematics import skeleton_of
from ...optim.skin_points import SkinPoints
from ...options import Options
from ...stages.initialisation import PoseInitialiser
from ...stages.marker_fit import calibrate_roughly
from ...stages.tracking import marker_sigmas
from ..marker_set import frames_with_performer
from ..skin_places import skin_under

JUDGED_FRAMES = 40  # spread over the take; more take longer
FEWEST_LOOKS = 4  # of those frames, in which a point must be seen to be judged
HELD_SIGMA = 0.025  # metres by which the pose may leave a patch uncertain, if it is to count as held by the markers
DRIFT_WEIGHT = 3  # of a point's drift over a patch, against its distance from it, in the choice of its patch


def judged_frames(tracks: Array) -> Array:
    """Return the (B,) frames in which to fit a body to (F, K, 3) markers: a few of those that show the performer."""
    frames = np.flatnonzero(frames_with_performer(np.isfinite(tracks[..., 0]).sum(axis=1)))
    return frames[:: 1 + len(frames) // JUDGED_FRAMES]


class SkinAttachment(NamedTuple):
    """Where a point rides on a body."""

    place: Array  # (3,) the skin under it, on the neutral body
    height: float  # metres above that skin; negative inside the body
    drift: float  # metres by which it strays from its usual place there, as a median


class ReferenceBody:
    """A body in the poses of B frames."""

    def __init__(
        self, sites: Sequence[Site], observed: Array, patches: Array, options: Options, device: torch.device
    ) -> None:
        """Fit it to the (B, K, 3) markers of these sites, in the scene. `patches` is (P, 3) on the neutral body."""
        body = load_body()
        sites = [replace(site, label=str(number)) for number, site in enumerate(sites)]
        skeleton = skeleton_of(body, device, torch.float32)
        performer = calibrate_roughly(skeleton, sites, observed, options)
        self.error = performer.error  # metres: the markers' median residual
        self._shape = performer.shape
        self._patches = patches

        positions, weights, _ = performer.rest_markers([site.label for site in sites])
        markers = SkinPoints(skeleton, self._shape, positions, weights)
        poses = PoseInitialiser(markers, skeleton.tensor(observed)).solve(skeleton.index(np.arange(len(observed))))

        anchors = body.skin_at(patches)
        self._rest_patches = anchors.blend(body.rest_vertices(self._shape))
        patch_weights = anchors.blend(body.weights)
        self._patch_points = SkinPoints(skeleton, self._shape, self._rest_patches, patch_weights)
        self._bones = self._patch_points.pose(poses)

        # The patches are taken as markers that are never seen, to learn how surely the others place them.
        both = SkinPoints(skeleton, self._shape, np.r_[positions, self._rest_patches], np.r_[weights, patch_weights])
        padded = np.pad(observed, ((0, 0), (0, len(patches)), (0, 0)), constant_values=np.nan)
        self._is_held = marker_sigmas(both, padded, poses)[:, len(sites) :] < HELD_SIGMA  # (B, P)

    def holds(self, place: Array, frames: Array) -> bool:
        """Return whether the markers place this (3,) skin of the neutral body, in most of the frames of a (B,) mask."""
        return bool(self._is_held[frames, length(self._patches - place).argmin()].mean() > 0.5)

    def attachment_of(self, track: Array) -> SkinAttachment | None:
        """Return the held skin on which a point's (B, 3) track rides best, or None if that cannot be told.

        patch = argmin ‖median(d)‖ + DRIFT_WEIGHT · median(‖d − median(d)‖)

        d is the vector from the patch to the point in each frame, taken back to the rest pose.
        """
        is_seen = np.isfinite(track[:, 0])
        is_held = 2 * self._is_held[is_seen].sum(axis=0) > is_seen.sum()
        if is_seen.sum() < FEWEST_LOOKS or not is_held.any():
            return None
        observed = self._patch_points.skeleton.tensor(track)[:, None]
        offsets = self._patch_points.rest_residuals(self._bones, observed).cpu().numpy()[is_seen]
        usual_offsets = np.median(offsets, axis=0)
        drifts = np.median(length(offsets - usual_offsets), axis=0)
        patch = np.where(is_held, length(usual_offsets) + DRIFT_WEIGHT * drifts, np.inf).argmin()
        position = self._rest_patches[patch] + usual_offsets[patch]
        places, heights = skin_under(position[None], self._patches[patch][None], self._shape)
        return SkinAttachment(places[0], float(heights[0]), float(drifts[patch]))
