"""MoSh's first stage: shape, each marker's place on the skin and the floor, with the poses of a few frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..arrays import Array
from ..body.model import BodyModel
from ..body.surface import Anchors
from ..capture.layout import Site
from ..optim.kinematics import Skeleton
from ..optim.normal_equations import descend, linearise
from ..optim.schur import Estimate, SchurSystem, SharedTerm
from ..optim.terms.known_size import KnownSizeTerm
from ..optim.terms.marker_placement import MarkerPlacementTerm
from ..optim.terms.markers import OUTLIER_DISTANCE
from ..optim.terms.shape_prior import ShapePriorTerm, likely_sex, male_evidence
from ..optim.terms.site_prior import SitePriorTerm
from ..optim.terms.skin_distance import SkinDistanceTerm
from ..optim.terms.soles import SoleTerm
from ..options import Options
from ..performer import Performer, Placement
from .frame_selection import planted_feet, spread_frames
from .initialisation import PoseInitialiser

FRAMES, ROUGH_FRAMES = 48, 20
FEWEST_FRAMES_PER_TAKE = 6
INDEPENDENT_FRAMES = 5  # what all frames together count for against the priors
USUAL_DIAMETER = 14.0  # millimetres
DIAMETER_SLACK = 0.002  # metres of radius, when the diameter is not given
SKIN_SLACK = 0.004  # metres by which the best shape misses real skin
MARKER_BASE = 0.0015  # metres between a marker's ball and the skin
# Each step's distance at which a marker counts as an outlier, and its factor on the pose prior.
SETTLING = ((0.15, 20), (0.08, 8), (0.05, 4))
CONVERGING = ((OUTLIER_DISTANCE, 2),) * 4
FINISHING = ((OUTLIER_DISTANCE, 2),) * 3


@dataclass(frozen=True)
class Calibration:
    performer: Performer
    floors: Array  # (T,) metres: where each take's soles are, above the floor that its points assumed


def calibrate(
    skeleton: Skeleton,
    sites: Sequence[Site],
    takes: Sequence[Array],
    options: Options,
    known: Performer | None,
    progress: Callable[[float], None],
) -> Calibration:
    """Each take is (F, N, 3) metres in the scene, NaN where unseen. What `known` holds stays as it is."""
    fit = _Fit(skeleton, sites, takes, options, known)
    fit.improve(SETTLING)
    progress(0.4)
    fit.restart_poses(CONVERGING[0])
    fit.improve(CONVERGING)
    progress(0.75)
    if not known and options.sex is None:
        fit.sex = likely_sex(male_evidence(fit.equations(*FINISHING[0]), fit.estimate))
    fit.improve(FINISHING)
    performer = fit.performer(sites)
    placements = performer.placements | (known.placements if known else {})
    return Calibration(replace(performer, placements=placements), fit.estimate.floors)


def calibrate_roughly(skeleton: Skeleton, sites: Sequence[Site], points: Array, options: Options) -> Performer:
    """Good enough to tell markers apart, in a third of the time."""
    fit = _Fit(skeleton, sites, [points], options, None, ROUGH_FRAMES)
    fit.improve(SETTLING + CONVERGING[:2])
    return fit.performer(sites)


class _Fit:
    def __init__(
        self,
        skeleton: Skeleton,
        sites: Sequence[Site],
        takes: Sequence[Array],
        options: Options,
        known: Performer | None,
        frame_count: int = FRAMES,
    ) -> None:
        body, positions = skeleton.body, np.array([site.position for site in sites])
        planted = [planted_feet(points, positions) for points in takes]
        count = max(frame_count // len(takes), FEWEST_FRAMES_PER_TAKE)
        chosen = [spread_frames(points, feet, count) for points, feet in zip(takes, planted)]
        self.observed = skeleton.tensor(np.concatenate([points[frames] for points, frames in zip(takes, chosen)]))
        self.frames = skeleton.index(np.arange(len(self.observed)))
        self.sex = known.sex if known else options.sex or "neutral"

        anchors = body.skin_at(positions)
        slacks, lifts, lift_sigmas = np.array([(site.sigma, site.lift, site.lift_sigma) for site in sites]).T
        standoffs = (options.marker_diameter or USUAL_DIAMETER) / 2000 + MARKER_BASE + lifts
        self.terms: list[SharedTerm] = [
            SoleTerm(
                skeleton,
                np.concatenate([feet[frames] for feet, frames in zip(planted, chosen)]),
                np.repeat(np.arange(len(takes)), list(map(len, chosen))),
            ),
            SkinDistanceTerm(
                standoffs, np.hypot(lift_sigmas, SKIN_SLACK), 0 if options.marker_diameter else DIAMETER_SLACK
            ),
            SitePriorTerm(anchors, standoffs, slacks),
            KnownSizeTerm(options.height, options.mass),
        ]
        shape = known.shape if known else ShapePriorTerm(body, self.sex).mean
        estimate = Estimate(
            skeleton, shape, 0 * positions, np.zeros(len(takes)), anchors, _reach(body, anchors, slacks)
        )
        placements = anchors.blend(estimate.vertices) + estimate.offsets_from(anchors)[2] * standoffs[:, None]
        placed = known.placements if known else {}
        for placement, site in zip(placements, sites):
            placement[:] = placed[site.label].position if site.label in placed else placement
        self.estimate = replace(estimate, placements=placements)
        unplaced = np.repeat([site.label not in placed for site in sites], 3)
        self.free = np.r_[[not known] * len(shape), unplaced, [True] * len(takes)]
        self.start = PoseInitialiser(self.estimate.markers, self.observed)
        self.poses = self.start.solve(self.frames)

    def performer(self, sites: Sequence[Site]) -> Performer:
        estimate = self.estimate
        skin = estimate.anchors.blend(estimate.skeleton.body.chart)
        fitted = zip(sites, estimate.placements.round(5).tolist(), skin.round(5).tolist())
        placements = {site.label: Placement(tuple(position), tuple(place)) for site, position, place in fitted}
        misses = estimate.markers.positions(estimate.markers.pose(self.poses)) - self.observed
        error = float(misses.norm(dim=2).nanmedian())
        return Performer(estimate.shape.round(5), self.sex, placements, error=error, body=estimate.skeleton.body)

    def restart_poses(self, stage: tuple[float, float]) -> None:
        """Start each frame cold again on the body as it now is, and keep whichever pose fits better."""
        self.start = start = PoseInitialiser(self.estimate.markers, self.observed)
        (old, old_costs), (new, new_costs) = (
            descend(start.terms(*stage), start.points, poses, self.frames)
            for poses in (self.poses, start.solve(self.frames))
        )
        self.poses = replace(old, values=torch.where((new_costs < old_costs)[:, None], new.values, old.values))

    def equations(self, outlier_distance: float, prior_factor: float) -> SchurSystem:
        """Of every term but the shape prior."""
        bones = self.estimate.markers.pose(self.poses)
        frames = linearise([self.start.pose_prior.scaled(prior_factor), self.start.limits], bones, self.frames)
        equations = SchurSystem(frames, self.estimate.size, min(1, INDEPENDENT_FRAMES / len(self.frames)))
        for term in (MarkerPlacementTerm(self.observed, outlier_distance), *self.terms):
            term.add(equations, self.estimate, bones)
        return equations

    def improve(self, stages: Sequence[tuple[float, float]]) -> None:
        prior = ShapePriorTerm(self.estimate.skeleton.body, self.sex)
        for stage in stages:
            equations = self.equations(*stage)
            prior.add(equations, self.estimate)
            shared_step, pose_steps = equations.steps(self.free)
            self.estimate, self.poses = self.estimate.stepped(shared_step), self.poses.stepped(pose_steps)


def _reach(body: BodyModel, anchors: Anchors, slacks: Array) -> Array:
    """(N, V) the skin near each site that is on its own limb or the next."""
    kinship = np.eye(len(body.parents), dtype=np.float32)
    kinship[np.arange(1, len(kinship)), body.parents[1:]] = 1
    kinship += kinship.T
    related = (anchors.blend(body.weights).astype(np.float32) @ kinship @ kinship > 0.2) @ body.weights.T > 0.5
    sites = anchors.blend(body.template)
    squares = (body.template**2).sum(axis=1) - 2 * sites @ body.template.T + (sites**2).sum(axis=1)[:, None]
    return related & (squares < (4 * slacks[:, None] + 0.03) ** 2)
