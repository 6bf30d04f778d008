"""A rough body fitted to a performer's labels so far, which says where each of their markers should be."""

from dataclasses import replace
from itertools import compress

import numpy as np
import torch

from ..arrays import Array
from ..body.model import load_body
from ..capture.layout import Site
from ..capture.take import Stage
from ..capture.units_and_axes import find_floor, find_up
from ..optim.kinematics import Skeleton, SkinPoints
from ..optim.poses import Poses
from ..options import Options
from ..performer import Placement
from ..stages.calibration import calibrate_roughly
from ..stages.tracking import marker_sigmas, track_roughly
from .marker_set import Marker, MarkerSet
from .skin_kernels import discovered_sites, kernel_at
from .tracklets import Cloud

RATE = 30.0  # Hz at which the body is fitted
BATCH = 512  # frames
SPREADS = (0.008, 0.025)  # metres along each axis by which the body may miss a marker that it was fitted to
LOOSEST = 0.06  # and one that it was not, on a limb that nothing else holds
GHOST_SPREAD = 0.13  # a marker known no better than this explains a point no better than a ghost does
TAIL = 3.0  # Student's degrees of freedom
FURTHEST_MISS, FURTHEST_OFF_SKIN = 0.028, 0.11  # metres, of a marker that is on this body
NEAR_SKIN = 0.05  # metres; for one that has neither a label nor the network to speak for it
LONGEST_STEP = 0.55  # metres from one marker to the next


def sites_of(figure: MarkerSet) -> list[Site]:
    labeler = figure.evidence.labeler
    kernels = [m.kernel if m.carried_at is None else kernel_at(m.carried_at, labeler) for m in figure.markers]
    found = discovered_sites(np.array(kernels), labeler)
    return [marker.site or site for marker, site in zip(figure.markers, found)]


class FittedBody:
    def __init__(self, figure: MarkerSet, cloud: Cloud, options: Options, device: torch.device) -> None:
        self.figure, self._skeleton = figure, Skeleton(load_body(), device, torch.float32)
        sites = [replace(site, label=str(number)) for number, site in enumerate(sites_of(figure))]
        firm = ~_adrift(figure, sites) & [not marker.on_finger for marker in figure.markers]
        markers, sites = list(compress(figure.markers, firm)), list(compress(sites, firm))
        observed, positions = figure.samples(cloud.points)[:, firm], np.array([site.position for site in sites])
        up = options.up or find_up(observed, positions)
        self._stage = Stage(up, find_floor(Stage(up).to_scene(observed)[..., 2], positions))
        exact = Skeleton(load_body(), device, torch.float64)
        self.performer = calibrate_roughly(exact, sites, self._stage.to_scene(observed), options)
        self.placements: dict[Marker, Placement] = dict(zip(markers, self.performer.placements.values()))
        self._step = max(1, round(cloud.rate / RATE))
        self._poses: Poses | None = None

    def follow(self, cloud: Cloud, afresh: bool) -> None:
        """Fit the poses to the points that the markers now have, and move each marker to the middle of its points."""
        markers, observed = self.figure.markers, self._stage.to_scene(self.figure.samples(cloud.points))
        placed = np.array([marker in self.placements and not marker.on_finger for marker in markers])
        self._place_new_markers()
        fitted = np.where(placed[:, None], observed[:: self._step], np.nan)
        self._poses = poses = track_roughly(
            self._points(), fitted, cloud.rate / self._step, None if afresh else self._poses
        )
        self._move_placements(poses, observed[:: self._step])
        if self._find_skin(poses, observed[:: self._step]):
            self._move_placements(poses, observed[:: self._step])
        self._play = marker_sigmas(self._points(), fitted, poses).repeat(self._step, axis=0)[: len(observed)]
        points, moments = self._points(), torch.arange(len(observed), device=poses.values.device) / self._step
        predicted = points.placed(poses.between(moments, cubic=True)).cpu().numpy()
        self.predicted = self._stage.to_file(predicted)
        self.misses = np.linalg.norm(predicted - observed, axis=2)
        self.usual_misses = _median(self.misses[:: 1 + len(observed) // 1000])

    def scores(self, cloud: Cloud) -> tuple[Array, Array]:
        """Each tracklet's (T, K) mean log odds, and each point's (F, N) metres from the nearest marker."""
        seen = np.isfinite(self.misses)
        usual = (0.9 * self.usual_misses).clip(*SPREADS)
        spreads = np.where(seen, usual, np.hypot(usual, 0.7 * self._play).clip(max=LOOSEST)).astype(np.float32)
        sums, nearest = torch.zeros(len(cloud.lengths) + 1, len(usual)), []
        arrays = (np.nan_to_num(cloud.points), self.predicted, spreads[:, None], cloud.ids + 1)
        for points, predicted, spread, ids in zip(*(torch.from_numpy(array).split(BATCH) for array in arrays)):
            centres = predicted.mean(dim=1, keepdim=True)
            distances = torch.cdist(points - centres, predicted - centres)
            scores = 3 * (GHOST_SPREAD / spread).log() - (TAIL + 3) / 2 * ((distances / spread) ** 2 / TAIL).log1p()
            sums.index_add_(0, ids.flatten(), scores.flatten(0, 1))
            nearest.append(distances.amin(dim=2))
        return sums[1:].numpy() / cloud.lengths[:, None].astype(np.float32), torch.cat(nearest).numpy()

    def rest_positions(self) -> Array:
        """(K, 3)"""
        return np.array([self.placements[marker].position for marker in self.figure.markers])

    def fits(self) -> bool:
        """Whether the markers move as a body can. Those of a known layout are left to the solve to judge."""
        return bool(self.figure.match or np.median(self.usual_misses) < 2 * FURTHEST_MISS)

    def strays(self) -> Array:
        """(K,) the markers that do not move with the body or are far off its skin, and that no label holds to it."""
        markers = self.figure.markers
        limits = np.array([2.5 if marker.on_finger or marker.column >= 0 else 1 for marker in markers]) * FURTHEST_MISS
        limits = np.maximum(limits, 3.5 * np.median(self.usual_misses))
        reaches = [FURTHEST_OFF_SKIN if m.carried_at is None or m.column >= 0 else NEAR_SKIN for m in markers]
        return ((self.usual_misses > limits) | (self._off_skin() > reaches)) & [not marker.held for marker in markers]

    def _off_skin(self) -> Array:
        """(K,) metres from each marker to the skin that carries it."""
        skin = np.array([self.placements[marker].skin for marker in self.figure.markers])
        return np.linalg.norm(self.rest_positions() - self._on_performer(skin), axis=1)

    def _on_performer(self, places: Array) -> Array:
        """(N, 3) places on the neutral body."""
        body = load_body()
        return body.surface.anchor(places, body.template).blend(body.rest_vertices(self.performer.shape))

    def _find_skin(self, poses: Poses, observed: Array) -> bool:
        """Give a marker that is far from its skin to the patch that stays nearest to it. Returns whether any was."""
        markers, body, patches = self.figure.markers, load_body(), self.figure.evidence.labeler.patches
        open_to_doubt = [not (marker.held or marker.on_finger) and marker.carried_at is None for marker in markers]
        if not len(lost := np.flatnonzero((self._off_skin() > FURTHEST_OFF_SKIN) & open_to_doubt)):
            return False
        rest, weights = self._on_performer(patches), body.surface.anchor(patches, body.template).blend(body.weights)
        skin = SkinPoints(self._skeleton, self.performer.shape, rest, weights)
        for number in lost:
            frames = np.flatnonzero(np.isfinite(observed[:, number, 0]))
            frames = frames[:: 1 + len(frames) // 100]
            posed = skin.positions(skin.pose(poses[self._skeleton.index(frames)])).cpu().numpy()
            patch = np.linalg.norm(posed - observed[frames, number, None], axis=2).sum(axis=0).argmin()
            markers[number].carried_at, markers[number].site = patches[patch], None
            self.placements[markers[number]] = Placement(tuple(rest[patch].tolist()), tuple(patches[patch].tolist()))
        return True

    def _points(self) -> SkinPoints:
        placements = {str(number): self.placements[marker] for number, marker in enumerate(self.figure.markers)}
        rest = replace(self.performer, placements=placements).rest_markers(list(placements))
        return SkinPoints(self._skeleton, self.performer.shape, *rest)

    def _place_new_markers(self) -> None:
        if any(marker not in self.placements for marker in self.figure.markers):
            skin = np.array([site.position for site in sites_of(self.figure)])
            for marker, position, place in zip(self.figure.markers, self._on_performer(skin).tolist(), skin.tolist()):
                self.placements.setdefault(marker, Placement(tuple(position), tuple(place)))

    def _move_placements(self, poses: Poses, observed: Array) -> None:
        some, points = slice(None, None, 1 + len(observed) // 300), self._points()
        moves = _median(
            points.rest_misses(points.pose(poses[some]), self._skeleton.tensor(observed[some])).cpu().numpy()
        )
        for marker, move in zip(self.figure.markers, moves):
            placement = self.placements[marker]
            self.placements[marker] = replace(placement, position=tuple((placement.position + move).tolist()))


def _adrift(figure: MarkerSet, sites: list[Site]) -> Array:
    """(K,) the markers that no chain of others joins to the most. One alone on a limb would drag that anywhere."""
    places = np.array([site.position for site in sites])
    steps = (np.linalg.norm(places[:, None] - places, axis=2) < LONGEST_STEP).astype(float)
    joined = np.linalg.matrix_power(steps, 8) > 0
    return ~joined[joined.sum(axis=1).argmax()] & [not marker.held for marker in figure.markers]


def _median(values: Array) -> Array:
    """Along the first axis, or zero where nothing is known."""
    return torch.from_numpy(values).nanmedian(dim=0).values.nan_to_num().numpy()
