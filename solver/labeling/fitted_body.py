"""A rough body that is fitted to a performer's labels so far, and says where each of their markers should be."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from ..arrays import Array
from ..body.model import load_body
from ..capture.layout import Site
from ..capture.staging.units_and_axes import find_floor, find_up
from ..capture.take import Stage
from ..geometry.vectors import length
from ..optim.forward_kinematics import skeleton_of
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..options import Options
from ..performer import Placement
from ..runtime.progress_shares import Advance, advancing, share_of
from ..stages.marker_fit import calibrate_roughly
from ..stages.tracking import marker_sigmas, track_roughly
from .marker_set import Marker, MarkerSet, frames_with_performer
from .prop_detection import has_travelled
from .skin_places import FEET, HANDS, across_trunk, is_carried_by, skin_under
from .stand_offs import HIGHEST_MOUNT, LEAST_MOUNTED_PRESENCE, MOST_MOUNTED_DRIFT
from .tracklets import Cloud

FIT_RATE = 30.0  # frames a second at which poses are fitted; those between are interpolated, which saves time
BATCH_POINTS = 5000  # whose distances from every marker are taken at once; more no longer fit the cache
POSING_SHARE = 0.8  # of the time of tracking; predicting the markers takes the rest
# Statistics over a long take are taken from no more than this many frames, evenly spaced.
RESIDUAL_FRAMES = 1000  # for a marker's median residual
PLACEMENT_FRAMES = 300  # for its place on the body
SKIN_SEARCH_FRAMES = 100  # for the search of the skin under it, which poses every patch

# A predicted marker's standard deviation, along each axis.
SIGMA_PER_RESIDUAL = 0.9  # as a share of its median residual
SIGMA_RANGE = (0.008, 0.025)  # metres, in a frame in which the body was fitted to the marker
POSE_SIGMA_WEIGHT = 0.7  # of the uncertainty that the pose adds in a frame in which it was not
MOST_UNSEEN_SIGMA = 0.06  # metres, then, on a limb that nothing else holds
LONGEST_SPAN = 10  # fitted frames that share that uncertainty, which mostly depends on which markers are seen
GHOST_SIGMA = 0.13  # metres; a marker that is known no better than this explains a point no better than a ghost does
STUDENT_DOFS = 3.0  # of Student's t; its heavy tails keep a few badly fitted frames from outweighing the rest

MOST_RESIDUAL = 0.028  # metres, the median of a marker that is on this body
LENIENT_RESIDUAL_FACTOR = 2.5  # for one that has a label, or that is on a finger, which this body does not move
RELATIVE_RESIDUAL_FACTOR = 3.5  # of the median over all markers; where the whole fit is poor, that is the limit
MOST_BODY_RESIDUAL = 2 * MOST_RESIDUAL  # metres, that median, above which the markers are no body's
MOST_SKIN_DISTANCE = 0.11  # metres from a marker to the skin that carries it
MOST_FOREARM_SKIN_DISTANCE = 0.16  # metres, for one on the forearm that its label names
MOST_UNSUPPORTED_SKIN_DISTANCE = 0.05  # metres, for one that has neither a label nor the network to speak for it
LONGEST_LINK = 0.55  # metres between two markers that are neighbours on one body
MOST_LINKS = 8  # in a chain of neighbours that crosses a body


class BodyScores(NamedTuple):
    tracklet_scores: Array  # (T, K) mean log odds of being each marker, against being a ghost
    nearest_distances: Array  # (F, N) metres from each point to the nearest predicted marker


def options_for_each(options: Options, performer_count: int) -> Options:
    """Return the options for a rough body. A given size is one performer's, and of several it is not known whose."""
    return replace(options, height=None, mass=None, sex=None) if performer_count > 1 else options


class FittedBody:
    """A body that is calibrated when it is made. `track` poses it, and must come before its other methods.

    It works on a stage of its own, with Z up and the floor at zero, and gives its predictions in the take's axes.
    """

    _predicted: Array  # (F, K, 3) metres, in the take's axes
    _is_seen: Array  # (F, K) whether each marker had a point when the body was tracked
    _median_residuals: Array  # (K,) metres between each marker's points and its predictions
    _pose_sigmas: Array  # (F, K) metres by which the uncertainty of the pose moves each marker

    def __init__(self, marker_set: MarkerSet, cloud: Cloud, options: Options, device: torch.device) -> None:
        self.marker_set = marker_set
        self._skeleton = skeleton_of(load_body(), device, torch.float32)
        self._stride = max(1, round(cloud.rate / FIT_RATE))
        self._poses: Poses | None = None

        self._calibrate(cloud, options)
        if self._move_across_trunk():
            self._calibrate(cloud, options)

    def _calibrate(self, cloud: Cloud, options: Options) -> None:
        marker_set = self.marker_set
        # Calibration tells markers apart by their labels, which some do not have yet.
        all_sites = [replace(site, label=str(number)) for number, site in enumerate(marker_set.sites())]
        is_on_finger = np.array([marker.on_finger for marker in marker_set.markers], bool)
        is_used = ~_isolated_markers(marker_set, all_sites) & ~is_on_finger
        sites = list(compress(all_sites, is_used))
        observed = marker_set.per_marker(cloud.points)[:, is_used]

        self.stage = _find_stage(observed, sites, options)
        self._performer = calibrate_roughly(self._skeleton, sites, self.stage.to_scene(observed), options)
        used_markers = compress(marker_set.markers, is_used)
        self._placements: dict[Marker, Placement] = dict(zip(used_markers, self._performer.placements.values()))

    def track(self, cloud: Cloud, from_scratch: bool, advance: Advance) -> None:
        """Fit the poses to the points that the markers have, move each marker to their middle, and predict it."""
        observed = self.stage.to_scene(self.marker_set.per_marker(cloud.points))
        strided = _strided(observed, self._stride)
        # A new marker's place is only a guess until it has been moved, so it does not pull on the poses yet.
        is_fitted = np.array([marker in self._placements and not marker.on_finger for marker in self._markers])
        targets = np.where(is_fitted[:, None], strided, np.nan)
        self._place_new_markers()

        initial_poses = None if from_scratch else self._poses
        poses = track_roughly(
            self._marker_points(), targets, cloud.rate / self._stride, initial_poses, share_of(advance, 0, POSING_SHARE)
        )
        self._poses = poses
        self._centre_placements(poses, strided)
        if self._reattach_distant_markers(poses, strided):
            self._centre_placements(poses, strided)
        self._predict(poses, targets, observed)

    def scores(self, cloud: Cloud, advance: Advance) -> BodyScores:
        """Score each tracklet against each marker, by the mean over its points of a log likelihood ratio.

        score = 3 log(GHOST_SIGMA / σ) − (ν + 3) / 2 · log(1 + d² / (ν σ²))

        That is Student's t in three dimensions around the predicted marker, over a uniform density of ghosts. d is the
        point's distance from the prediction, σ the prediction's standard deviation, and ν is STUDENT_DOFS.
        """
        sums = torch.zeros(cloud.tracklet_count + 1, self._predicted.shape[1])  # the first row takes the padding
        nearest_distances = []
        all_points = np.nan_to_num(cloud.points)
        all_sigmas = self._prediction_sigmas()
        batch_frames = 1 + BATCH_POINTS // all_points.shape[1]
        for first in advancing(range(0, len(all_points), batch_frames), advance):
            frames = slice(first, first + batch_frames)
            points = torch.from_numpy(all_points[frames])
            predicted = torch.from_numpy(self._predicted[frames])
            sigmas = torch.from_numpy(all_sigmas[frames, None])
            centres = predicted.mean(dim=1, keepdim=True)  # far from the origin, cdist loses precision
            distances = torch.cdist(points - centres, predicted - centres)
            peaks = 3 * (GHOST_SIGMA / sigmas).log()
            falloffs = (STUDENT_DOFS + 3) / 2 * ((distances / sigmas) ** 2 / STUDENT_DOFS).log1p()
            rows = torch.from_numpy(cloud.tracklets[frames] + 1)
            sums.index_add_(0, rows.flatten(), (peaks - falloffs).flatten(0, 1))
            nearest_distances.append(distances.amin(dim=2))
        means = sums[1:].numpy() / cloud.lengths[:, None].astype(np.float32)
        return BodyScores(means, torch.cat(nearest_distances).numpy())

    def point_residuals(self, cloud: Cloud) -> Array:
        """Return the (F, N) metres from each of this performer's points to its predicted marker; NaN for others."""
        point_markers = self.marker_set.point_markers
        predicted = np.take_along_axis(self._predicted, point_markers.clip(0)[..., None], axis=1)
        return np.where(point_markers >= 0, length(predicted - cloud.points), np.nan)

    def rest_positions(self) -> Array:
        """Return the (K, 3) metres at which the markers are on the body at rest."""
        return np.array([self._placements[marker].position for marker in self._markers])

    def heights(self) -> Array:
        """Return the (K,) metres by which the markers stand above the skin; negative for one inside the body."""
        places = self.skin_places()
        return skin_under(self.rest_positions(), places, self._performer.shape)[1]

    def skin_places(self) -> Array:
        """Return the (K, 3) places on the neutral body whose skin carries the markers."""
        return np.array([self._placements[marker].skin for marker in self._markers])

    def fits(self) -> bool:
        """Return whether the markers move as a body can. Those of a known layout are left to the solve to judge."""
        return bool(self.marker_set.match or np.median(self._median_residuals) < MOST_BODY_RESIDUAL)

    def outlier_markers(self) -> Array:
        """Return the (K,) mask of the markers that do not move with the body, or that are far off its skin.

        One with a layout's label is never among them.
        """
        has_label = np.array([marker.has_label for marker in self._markers], bool)
        is_on_finger = np.array([marker.on_finger for marker in self._markers], bool)
        was_reattached = np.array([marker.fitted_skin is not None for marker in self._markers], bool)
        has_layout_label = np.array([marker.has_layout_label for marker in self._markers], bool)

        residual_limits = np.where(has_label | is_on_finger, LENIENT_RESIDUAL_FACTOR * MOST_RESIDUAL, MOST_RESIDUAL)
        residual_limits = np.maximum(residual_limits, RELATIVE_RESIDUAL_FACTOR * np.median(self._median_residuals))
        skin_limits = np.where(was_reattached & ~has_label, MOST_UNSUPPORTED_SKIN_DISTANCE, self._skin_limits())
        skin_limits = np.where(self._may_be_mounted(), skin_limits.clip(HIGHEST_MOUNT), skin_limits)
        is_outlier = (self._median_residuals > residual_limits) | (self._skin_distances() > skin_limits)
        return is_outlier & ~has_layout_label

    @property
    def _markers(self) -> list[Marker]:
        return self.marker_set.markers

    def _predict(self, poses: Poses, targets: Array, observed: Array) -> None:
        """Predict the markers in all the frames of the (F, K, 3) observed ones, from poses fitted to `targets`."""
        frame_count = len(observed)
        marker_points = self._marker_points()
        firsts, spans = _steady_spans(np.isfinite(targets[..., 0]))
        sigmas = marker_sigmas(marker_points, targets[firsts], poses[self._skeleton.index(firsts)])
        self._pose_sigmas = sigmas.repeat(spans * self._stride, axis=0)[:frame_count]
        pose_times = torch.arange(frame_count, device=poses.values.device) / self._stride
        predicted = marker_points.placed(poses.between(pose_times, cubic=True)).cpu().numpy()
        self._predicted = self.stage.to_file(predicted)
        residuals = length(predicted - observed)
        self._is_seen = np.isfinite(residuals)
        self._median_residuals = _median_over_frames(residuals[_at_most(RESIDUAL_FRAMES, frame_count)])

    def _prediction_sigmas(self) -> Array:
        """Return the (F, K) standard deviation of each predicted marker along an axis, in metres."""
        seen_sigmas = (SIGMA_PER_RESIDUAL * self._median_residuals).clip(*SIGMA_RANGE)
        unseen_sigmas = np.hypot(seen_sigmas, POSE_SIGMA_WEIGHT * self._pose_sigmas).clip(max=MOST_UNSEEN_SIGMA)
        return np.where(self._is_seen, seen_sigmas, unseen_sigmas).astype(np.float32)

    def _marker_points(self) -> SkinPoints:
        """Return the markers, at their present placements, as points that a pose moves."""
        placements = {str(number): self._placements[marker] for number, marker in enumerate(self._markers)}
        rest_markers = replace(self._performer, placements=placements).rest_markers(list(placements))
        return SkinPoints(self._skeleton, self._performer.shape, *rest_markers)

    def _place_new_markers(self) -> None:
        """Put each marker that has no placement yet on the skin at its site."""
        if all(marker in self._placements for marker in self._markers):
            return
        places = np.array([site.position for site in self.marker_set.sites()])
        positions = self._on_performer(places)
        for marker, position, place in zip(self._markers, positions.tolist(), places.tolist()):
            self._placements.setdefault(marker, Placement(tuple(position), tuple(place)))

    def _centre_placements(self, poses: Poses, observed: Array) -> None:
        """Move each marker by the median of its residuals, taken back to the rest pose. Each pose has a frame."""
        frames = _at_most(PLACEMENT_FRAMES, len(observed))
        marker_points = self._marker_points()
        posed = marker_points.pose(poses[frames])
        rest_residuals = marker_points.rest_residuals(posed, self._skeleton.tensor(observed[frames]))
        for marker, shift in zip(self._markers, _median_over_frames(rest_residuals.cpu().numpy())):
            placement = self._placements[marker]
            self._placements[marker] = replace(placement, position=tuple((placement.position + shift).tolist()))

    def _move_across_trunk(self) -> bool:
        """Move the markers that the network alone has put on the trunk's wrong side. Return whether any was."""
        markers = [marker for marker in self._placements if not marker.has_layout_label and not marker.meaning]
        if not markers:
            return False
        places = np.array([self._placements[marker].skin for marker in markers])
        positions = np.array([self._placements[marker].position for marker in markers])
        moves = across_trunk(places, skin_under(positions, places, self._performer.shape)[1])
        for number, place in moves.items():
            markers[number].fitted_skin = place
            markers[number].site = None
        return bool(moves)

    def _reattach_distant_markers(self, poses: Poses, observed: Array) -> bool:
        """Attach each marker that is far from its skin to the patch that stays nearest to it. Return whether any was.

        The network has then put it on the wrong part of the body. A marker gets this second chance once.
        """
        may_move = [
            not marker.has_layout_label and not marker.on_finger and marker.fitted_skin is None
            for marker in self._markers
        ]
        distant = np.flatnonzero((self._skin_distances() > self._skin_limits()) & may_move)
        if not len(distant):
            return False
        body = load_body()
        patches = self.marker_set.labeler.patches
        rest_patches = self._on_performer(patches)
        patch_weights = body.surface.anchor(patches, body.template).blend(body.weights)
        patch_points = SkinPoints(self._skeleton, self._performer.shape, rest_patches, patch_weights)
        for number in distant:
            seen_frames = np.flatnonzero(np.isfinite(observed[:, number, 0]))
            frames = seen_frames[_at_most(SKIN_SEARCH_FRAMES, len(seen_frames))]
            posed = patch_points.pose(poses[self._skeleton.index(frames)])
            posed_patches = patch_points.positions(posed).cpu().numpy()
            distances = np.linalg.norm(posed_patches - observed[frames, number, None], axis=2).sum(axis=0)
            marker = self._markers[number]
            patch = np.where(marker.possible_patches(), distances, np.inf).argmin()
            marker.fitted_skin = patches[patch]
            marker.site = None
            self._placements[marker] = Placement(tuple(rest_patches[patch].tolist()), tuple(patches[patch].tolist()))
        return True

    def _may_be_mounted(self) -> Array:
        """Return the (K,) mask of the markers that are seen throughout and travel closely with a limb, as on a wand.

        What does so at a distance from a hand or a foot is more likely held, or stood on.
        """
        frames = np.flatnonzero(frames_with_performer(self._is_seen.sum(axis=1)))
        frames = frames[_at_most(PLACEMENT_FRAMES, len(frames))]
        is_lasting = self._is_seen[frames].mean(axis=0) > LEAST_MOUNTED_PRESENCE
        places = self.skin_places()
        is_close = self._median_residuals < MOST_MOUNTED_DRIFT
        return is_lasting & is_close & has_travelled(self._predicted[frames]) & ~is_carried_by(places, (*HANDS, *FEET))

    def _skin_limits(self) -> Array:
        """Return the (K,) metres by which each marker may be off its skin.

        A rough fit places a wrist's lone marker badly. If both hands are on one handle, the other is then nearer to it.
        """
        body = load_body()
        elbow_x = body.joints[body.joint_index("lowerarm_l"), 0]
        is_on_forearm = [marker.meaning.side * self._placements[marker].skin[0] > elbow_x for marker in self._markers]
        return np.where(is_on_forearm, MOST_FOREARM_SKIN_DISTANCE, MOST_SKIN_DISTANCE)

    def _skin_distances(self) -> Array:
        """Return the (K,) metres from each marker to the skin that carries it."""
        places = self.skin_places()
        return np.linalg.norm(self.rest_positions() - self._on_performer(places), axis=1)

    def _on_performer(self, places: Array) -> Array:
        """Return where (M, 3) places on the neutral body are on this performer's body, at rest."""
        body = load_body()
        return body.surface.anchor(places, body.template).blend(body.rest_vertices(self._performer.shape))


def _find_stage(observed: Array, sites: list[Site], options: Options) -> Stage:
    """Return the up axis and the floor of the (F, K, 3) markers that are on these sites."""
    positions = np.array([site.position for site in sites])
    up = options.up or find_up(observed, positions)
    heights = Stage(up).to_scene(observed)[..., 2]
    return Stage(up, find_floor(heights, positions))


def _isolated_markers(marker_set: MarkerSet, sites: list[Site]) -> Array:
    """Return the (K,) mask of the markers that no chain of neighbours joins to most others, and no layout vouches for.

    One that is alone on a limb would drag that limb anywhere.
    """
    places = np.array([site.position for site in sites])
    adjacency = (np.linalg.norm(places[:, None] - places, axis=2) < LONGEST_LINK).astype(float)
    is_reachable = np.linalg.matrix_power(adjacency, MOST_LINKS) > 0
    is_in_largest_component = is_reachable[is_reachable.sum(axis=1).argmax()]
    return ~is_in_largest_component & [not marker.has_layout_label for marker in marker_set.markers]


def _strided(observed: Array, stride: int) -> Array:
    """Return every `stride`th frame of (F, K, 3) markers. If all are empty, each stride's fullest stands in."""
    if np.isfinite(observed[::stride]).any():
        return observed[::stride]
    counts = np.pad(np.isfinite(observed[..., 0]).sum(axis=1), (0, -len(observed) % stride))
    return observed[np.arange(0, len(observed), stride) + counts.reshape(-1, stride).argmax(axis=1)]


def _steady_spans(seen: Array) -> tuple[Array, Array]:
    """Return the first frames and the lengths of spans, of LONGEST_SPAN at most, in which an (F, K) mask is steady."""
    frames = np.arange(len(seen))
    changes = np.r_[True, (seen[1:] != seen[:-1]).any(axis=1)]
    firsts = frames[(frames - np.maximum.accumulate(frames * changes)) % LONGEST_SPAN == 0]
    return firsts, np.diff(firsts, append=len(seen))


def _at_most(wanted: int, count: int) -> slice:
    """Return a slice that takes no more than `wanted` of `count` frames, evenly spaced."""
    return slice(None, None, 1 + count // wanted)


def _median_over_frames(values: Array) -> Array:
    """Return the median of (F, ...) values that are NaN where unknown, or zero where none is known."""
    return torch.from_numpy(values).nanmedian(dim=0).values.nan_to_num().numpy()
