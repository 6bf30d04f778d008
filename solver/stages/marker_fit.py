"""MoSh's stage I: find a performer's shape, and where each marker sits, from the markers of a few frames.

The unknowns are the shape β, each marker's placement m (its position on the body at rest), the height of each take's
floor, and the pose θ of each chosen frame. Together they minimise the sum of these terms:

    MarkerPlacementTerm   the posed markers are where they were seen                θ, β, m
    SkinDistanceTerm      each marker stands its standoff above the skin            β, m
    SitePriorTerm         each marker is near the site that its layout gives it     β, m
    SoleTerm              planted soles lie flat on the floor                       θ, β, floors
    SharedPriorTerm       each floor is near the first guess at it                  floors
    KnownSizeTerm         the body has any height and mass that the user gave       β
    KeypointPriorTerm     each keypoint is near the body's own                      β, m
    AverageBuildTerm      a body whose girth nothing shows has a usual build        β

`Calibrator` adds the priors on pose and shape, weighs the frames' terms down, and takes the steps. The poses start
from `PoseInitialiser`, which has an annealing of its own. Then come three annealed steps, a fresh start of the poses,
four steps, the choice of sex, and three more steps. `marker_calibration.py` runs this on takes, and judges the result.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.keypoint_places import keypoints_of
from ..body.model import SEXES, BodyModel
from ..body.surface import Anchors
from ..capture.layout import Site
from ..geometry.vectors import unit
from ..optim.block_values import BlockValues
from ..optim.body_estimate import FLOORS, KEYPOINT_PLACES, PLACEMENTS, SHAPE, MarkerEstimate
from ..optim.body_tensors import SkinPlaces
from ..optim.forward_kinematics import Skeleton
from ..optim.normal_equations import descend
from ..optim.poses import Poses
from ..optim.schur import FixedBlocks, SharedTerm
from ..optim.terms.average_build import PLATE_SIGMA, AverageBuildTerm
from ..optim.terms.keypoint_prior import KeypointPriorTerm
from ..optim.terms.known_size import KnownSizeTerm
from ..optim.terms.marker_placement import MarkerPlacementTerm
from ..optim.terms.markers import OUTLIER_DISTANCE
from ..optim.terms.shared_prior import SharedPriorTerm
from ..optim.terms.site_prior import SitePriorTerm
from ..optim.terms.skin_distance import SkinDistanceTerm
from ..optim.terms.soles import SoleTerm
from ..options import Options
from ..performer import Performer, Placement
from ..runtime.device import downloaded
from .calibrated_frames import CalibratedFrames
from .calibrator import Calibrator
from .frame_selection import CalibrationFrames, choose_frames
from .initialisation import AnnealingStep, PoseInitialiser

FRAMES = 48  # over all takes; more frames take longer
ROUGH_FRAMES = 20
INDEPENDENT_FRAMES = 5  # what all frames together count for against the priors, as skin slides the same way in each

# The first guess is far off, so the first steps count few markers as outliers and lean on the pose prior.
ANNEALING = (AnnealingStep(0.15, 20), AnnealingStep(0.08, 8), AnnealingStep(0.05, 4))
ANNEALED = AnnealingStep(OUTLIER_DISTANCE, 2)  # every later step
CONVERGING_STEPS = 4  # before the sex is chosen
FINISHING_STEPS = 3  # after it
ROUGH_STEPS = 2  # in place of both

USUAL_DIAMETER = 14.0  # millimetres, of markers whose size is not given
RADIUS_SIGMA = 0.002  # metres by which their radius may then be off
MARKER_BASE = 0.0015  # metres between a marker's ball and the skin
SKIN_SIGMA = 0.004  # metres by which the best shape is off real skin
FIRM_LIFT_SIGMA = 0.015  # metres; a marker whose lift is less sure is on a plate or a wand
LEAST_FIRM_SHARE = 0.1  # of the markers; with fewer, the mass swings by a quarter between ranges of one take
GIRTH_HEIGHTS = (0.13, 1.48)  # metres on the neutral body, from the ankles to the neck
GIRTH_HALF_WIDTH = 0.45  # metres, to the wrists
FLOOR_SIGMA = 0.1  # metres from the first guess at a floor, which stands if no foot is ever planted

# A marker may sit on skin that is near its site, and that is not another limb which happens to be close at rest.
REACH_SIGMAS = 4  # of its site's standard deviation
REACH_MARGIN = 0.03  # metres more
# A joint counts as a site's own if a joint two links away has this share of its skin weight. A nearer one needs less.
RELATED_SHARE = 0.2
DECIMALS = 5  # that a performer keeps of each number; for a length, a hundredth of a millimetre


@dataclass(frozen=True)
class Calibration:
    performer: Performer
    floors: Array  # (T,) metres: where each take's soles are, above the floor that its points assumed
    keypoint_places: dict[str, Array]  # by name, each keypoint's (3,) position on the performer at rest, in metres
    frames: tuple[CalibratedFrames, ...]  # of each take


def calibrate(
    skeleton: Skeleton,
    sites: Sequence[Site],
    takes: Sequence[Array],
    options: Options,
    known: Performer | None,
    progress: Callable[[float], None],
    keypoints: Sequence[Site] = (),
) -> Calibration:
    """Calibrate on takes of (F, N, 3) markers, in metres in the scene and NaN where unseen, one for each site.

    Any `keypoints` have the columns after those. The shape and the placements of a `known` performer stay as they are.
    `progress` gets the share that is done.
    """
    fit = _MarkerFit(skeleton, sites, choose_frames(takes, [*sites, *keypoints], FRAMES), options, known, keypoints)
    fit.improve(ANNEALING)
    progress(0.4)

    fit.restart_poses()
    fit.improve([ANNEALED] * CONVERGING_STEPS)
    progress(0.75)

    fit.improve([ANNEALED], choose_sex=bool(sites) and not known and options.sex is None)
    fit.improve([ANNEALED] * (FINISHING_STEPS - 1))

    performer = fit.performer()
    if known:
        performer = replace(performer, placements=performer.placements | known.placements)
    estimate = fit.calibrator.estimate
    places = estimate.on_host(KEYPOINT_PLACES).reshape(-1, 3) if keypoints else ()
    keypoint_places = {site.label: place for site, place in zip(keypoints, places)}
    return Calibration(performer, estimate.on_host(FLOORS), keypoint_places, fit.frames())


def calibrate_roughly(skeleton: Skeleton, sites: Sequence[Site], points: Array, options: Options) -> Performer:
    """Calibrate on one take well enough to tell its markers apart, in a third of the time."""
    fit = _MarkerFit(skeleton, sites, choose_frames([points], sites, ROUGH_FRAMES), options, known=None)
    fit.improve(ANNEALING)
    fit.improve([ANNEALED] * ROUGH_STEPS)
    return fit.performer()


def are_on_plates(sites: Sequence[Site]) -> bool:
    """Say whether the trunk and the limbs have markers, but hardly any on the skin itself to show their girth."""
    lift_sigmas = [
        site.lift_sigma
        for site in sites
        if GIRTH_HEIGHTS[0] < site.position[2] < GIRTH_HEIGHTS[1] and abs(site.position[0]) < GIRTH_HALF_WIDTH
    ]
    return sum(sigma < FIRM_LIFT_SIGMA for sigma in lift_sigmas) < LEAST_FIRM_SHARE * len(lift_sigmas)


class _MarkerFit:
    """What markers bring to the `Calibrator`: the first guess, and their terms."""

    def __init__(
        self,
        skeleton: Skeleton,
        sites: Sequence[Site],
        frames: CalibrationFrames,
        options: Options,
        known: Performer | None,
        keypoints: Sequence[Site] = (),
    ) -> None:
        self._labels = [site.label for site in sites]
        self._takes = frames.takes
        self._observed = skeleton.tensor(frames.markers)
        self._frames = torch.arange(len(frames.markers), device=skeleton.device)
        standoffs = _standoffs(sites, options)
        self._regularisers = _regularisers(skeleton, sites, standoffs, frames, options)
        self._regularisers += _keypoint_regularisers(skeleton.body, keypoints, options, has_markers=bool(sites))
        if are_on_plates(sites) and not options.mass:
            self._regularisers.append(AverageBuildTerm(options.sex or "neutral", PLATE_SIGMA))

        if known:
            sex = known.sex
            shape = known.shape
            placed = known.placements
        else:
            sex = options.sex or "neutral"
            shape = skeleton.body.shape_means[SEXES.index(sex)].astype(float)
            placed = {}
        is_placed = [label in placed for label in self._labels]
        fixed: FixedBlocks = {SHAPE: known is not None, PLACEMENTS: np.repeat(is_placed, 3).astype(bool)}
        estimate = _first_estimate(skeleton, sites, standoffs, shape, placed, frames.take_count)
        if keypoints:
            estimate = _with_keypoints(estimate, keypoints)
        poses = PoseInitialiser(estimate.points, self._observed).solve(self._frames)
        self.calibrator = Calibrator(estimate, poses, sex, fixed, INDEPENDENT_FRAMES)

    def improve(self, schedule: Sequence[AnnealingStep], choose_sex: bool = False) -> None:
        for step in schedule:
            self.calibrator.step(self._terms(step.outlier_distance), step.prior_factor, choose_sex)

    def restart_poses(self) -> None:
        """Solve each frame from scratch on the body as it now is, and keep whichever of its two poses fits better.

        On the first guess at the body, a limb may have settled in a wrong local minimum.
        """
        markers = self.calibrator.estimate.points
        initialiser = PoseInitialiser(markers, self._observed)
        terms = initialiser.terms(ANNEALED.outlier_distance, ANNEALED.prior_factor)
        kept, kept_costs = descend(terms, markers, self.calibrator.poses, self._frames)
        fresh, fresh_costs = descend(terms, markers, initialiser.solve(self._frames), self._frames)
        is_fresh_better = fresh_costs < kept_costs
        self.calibrator.poses = Poses(torch.where(is_fresh_better[:, None], fresh.values, kept.values))

    def performer(self) -> Performer:
        """Return the performer as it now is. Its error is the median residual of the markers, or else the keypoints."""
        estimate = self.calibrator.estimate
        body = estimate.skeleton.body
        positions = estimate.on_host(PLACEMENTS).reshape(-1, 3).round(DECIMALS).tolist()
        skin_places = estimate.anchors.blend(body.chart).round(DECIMALS).tolist()
        placements = {
            label: Placement(tuple(position), tuple(skin_place))
            for label, position, skin_place in zip(self._labels, positions, skin_places)
        }
        error = float(self._errors()[:, : len(self._labels) or None].nanmedian())
        return Performer(estimate.shape.round(DECIMALS), self.calibrator.sex, placements, error=error, body=body)

    def frames(self) -> tuple[CalibratedFrames, ...]:
        """Return each take's chosen frames as they are now fitted."""
        estimate = self.calibrator.estimate
        poses = self.calibrator.poses
        floors = estimate.on_host(FLOORS)
        translations, orientations, angles, errors = downloaded(
            poses.translations, poses.orientations, poses.angles, self._errors()
        )
        rotations = estimate.skeleton.body.local_rotations(angles)
        rotations[:, 0] = orientations
        translations = translations - np.outer(floors[self._takes], (0, 0, 1))
        rows_by_take = (self._takes == number for number in range(len(floors)))
        return tuple(CalibratedFrames(rotations[rows], translations[rows], errors[rows]) for rows in rows_by_take)

    def _errors(self) -> Tensor:
        """Return the (F, N) metres from the points to where they were seen."""
        estimate = self.calibrator.estimate
        positions = estimate.movable_points.positions(estimate.pose(self.calibrator.poses))
        return (positions - self._observed).norm(dim=2)

    def _terms(self, outlier_distance: float) -> list[SharedTerm[MarkerEstimate]]:
        return [MarkerPlacementTerm(self._observed, outlier_distance), *self._regularisers]


def _standoffs(sites: Sequence[Site], options: Options) -> Array:
    """Return the (N,) metres from the skin to each marker's centre: its radius, its base and its site's lift."""
    radius = (options.marker_diameter or USUAL_DIAMETER) / 2000
    return radius + MARKER_BASE + np.array([site.lift for site in sites])


def _regularisers(
    skeleton: Skeleton, sites: Sequence[Site], standoffs: Array, frames: CalibrationFrames, options: Options
) -> list[SharedTerm[MarkerEstimate]]:
    """Return every term but the data term, which alone changes with the annealing."""
    standoff_sigmas = np.hypot([site.lift_sigma for site in sites], SKIN_SIGMA)
    radius_sigma = 0 if options.marker_diameter else RADIUS_SIGMA
    on_skin: list[SharedTerm[MarkerEstimate]] = [
        SkinDistanceTerm(standoffs, standoff_sigmas, radius_sigma),
        SitePriorTerm(standoffs, np.array([site.sigma for site in sites])),
    ]
    return [
        *(on_skin if sites else ()),
        SoleTerm(skeleton, frames.planted, frames.takes),
        SharedPriorTerm.around_zero(FLOORS, frames.take_count, FLOOR_SIGMA),
        KnownSizeTerm(options.height, options.mass),
    ]


def _keypoint_regularisers(
    body: BodyModel, keypoints: Sequence[Site], options: Options, has_markers: bool
) -> list[SharedTerm[MarkerEstimate]]:
    terms: list[SharedTerm[MarkerEstimate]] = []
    if keypoints:
        model = keypoints_of(body, tuple(site.label for site in keypoints))
        terms.append(KeypointPriorTerm(model, np.array([site.sigma for site in keypoints])))
    if not (has_markers or options.mass):
        terms.append(AverageBuildTerm(options.sex or "neutral"))
    return terms


def _with_keypoints(estimate: MarkerEstimate, keypoints: Sequence[Site]) -> MarkerEstimate:
    """Return the estimate with each keypoint where its body has it."""
    model = keypoints_of(estimate.skeleton.body, tuple(site.label for site in keypoints))
    blocks = {block.name: estimate.shared.block(block.name) for block in estimate.shared.layout.blocks}
    blocks[KEYPOINT_PLACES] = estimate.skeleton.tensor(model.at(estimate.shape).ravel())
    return replace(estimate, shared=BlockValues.of_vectors(blocks), keypoint_weights=model.weights)


def _first_estimate(
    skeleton: Skeleton,
    sites: Sequence[Site],
    standoffs: Array,
    shape: Array,
    placed: Mapping[str, Placement],
    take_count: int,
) -> MarkerEstimate:
    """Return a body of that shape, with each marker that is not `placed` already at its standoff above its site."""
    body = skeleton.body
    anchors = body.skin_at([site.position for site in sites])
    vertices = body.rest_vertices(shape)
    normals = unit(anchors.blend(body.surface.volume_gradient(vertices)))
    placements = anchors.blend(vertices) + normals * standoffs[:, None]
    for marker, site in enumerate(sites):
        if site.label in placed:
            placements[marker] = placed[site.label].position

    blocks = {FLOORS: np.zeros(take_count), SHAPE: shape, PLACEMENTS: placements}  # each term's are side by side
    shared = BlockValues.of_vectors(dict(zip(blocks, skeleton.tensors(*blocks.values()))))
    allowed = _allowed_skin(body, anchors, np.array([site.sigma for site in sites]))
    return MarkerEstimate(shared, skeleton, SkinPlaces.of(anchors, skeleton), skeleton.index(allowed))


def _allowed_skin(body: BodyModel, sites: Anchors, sigmas: Array) -> Array:
    """Return the (N, M) vertices that each marker may sit on: those near its site, on its own limb or the next.

    A marker's are repeated to fill its row.
    """
    links = np.eye(len(body.parents), dtype=np.float32)  # from each joint to itself, its parent and its children
    links[np.arange(1, len(links)), body.parents[1:]] = 1
    links += links.T
    related_joints = sites.blend(body.weights).astype(np.float32) @ links @ links > RELATED_SHARE  # (N, J)
    is_related = related_joints @ body.weights.T > 0.5  # such joints have most of the vertex's skin weight

    places = sites.blend(body.template)
    squared_distances = (body.template**2).sum(axis=1) - 2 * places @ body.template.T + (places**2).sum(axis=1)[:, None]
    reaches = REACH_SIGMAS * sigmas[:, None] + REACH_MARGIN
    allowed = [np.flatnonzero(row) for row in is_related & (squared_distances < reaches**2)]
    width = max(map(len, allowed), default=1)
    return np.array([np.resize(row, width) for row in allowed], int).reshape(-1, width)
