"""Find the floor under a performer whose legs wear no markers."""

import numpy as np
import torch

from ..arrays import Array
from ..body.surface import Anchors
from ..capture.preparation import Prepared
from ..invention.balanced_torso import hang_pelvis
from ..invention.foot_paths import HIGHEST_SEAT, standing_hip_height
from ..invention.posed_body import accelerations, hips_of, velocities
from ..invention.unmarked_parts import find_unmarked_parts
from ..optim.forward_kinematics import Skeleton
from ..optim.skin_points import SkinPoints
from ..performer import Performer
from .initialisation import PoseInitialiser
from .inventing import posed_body

SAMPLE_FRAMES = 100  # at most, that are posed
TALL_PERCENTILE = 90  # of the hips' heights, at which the legs are taken to be straight
KNEE_SLACK = 0.004  # metres by which relaxed knees lower the hips
HIGHEST_STANDING = 1.12  # of the hips' height in standing, as a leg's length is only a guess
LOWEST_SEAT = 0.3  # likewise; an upright trunk on lower hips more likely has its origin on a table
LEAST_STANDING_SHARE = 0.05  # of the frames
UPRIGHT_COSINE = 0.7  # of the chest's tilt
FALLING = -6.0  # m/s²; markers that accelerate so are in the air
LEAPING = 1.0  # m/s; markers that rise or fall so fast are of someone on their toes
WALKING_BOUNCE = 0.6  # m/s², as the median size of the vertical acceleration, which a wheelchair lacks
WALKING_DISTANCE = 1.0  # metres


def floor_without_legs(
    prepared: Prepared, performer: Performer, at_rest: tuple[Array, Array, Anchors], device: torch.device
) -> float:
    """Return the metres by which to raise the floor so that invented legs stand on it. It is zero for marked legs.

    The floor stays if the hips are always at a seat's height over it, or if the performer lies on it. `at_rest` has the
    positions, skin weights and anchors of the prepared points.
    """
    markers = prepared.markers
    seen = np.isfinite(markers[..., 0])
    places, weights, anchors = at_rest
    unmarked = find_unmarked_parts(performer.body, performer.shape, places, weights, seen)
    if not unmarked.has_both_legs:
        return 0.0

    rate = prepared.take.rate
    climbs = _median_of_markers(velocities(markers[..., 2], rate))
    bounces = _median_of_markers(accelerations(markers[..., 2], rate))
    is_full = seen.sum(axis=1) >= np.median(seen.sum(axis=1)[seen.any(axis=1)])
    is_borne = is_full & (bounces > FALLING) & (abs(climbs) < LEAPING)
    frames = np.flatnonzero(is_borne if is_borne.any() else is_full)
    frames = frames[:: 1 + len(frames) // SAMPLE_FRAMES]
    skeleton = Skeleton(performer.body, device, torch.float32)
    points = SkinPoints(skeleton, performer.shape, places, weights, anchors)
    poses = PoseInitialiser(points, skeleton.tensor(markers)).solve(skeleton.index(frames))
    posed = posed_body(points, performer.shape, poses, rate)
    if "pelvis" in unmarked:
        hang_pelvis(posed, steadying=0)
    rotations, positions = posed.world()
    hips = hips_of(positions)
    leg = standing_hip_height(posed)

    heights = hips[:, 2] / leg
    is_standing = (heights > HIGHEST_SEAT) & (heights < HIGHEST_STANDING)
    if is_standing.mean() < LEAST_STANDING_SHARE:
        walks = np.ptp(hips[:, :2], axis=0).max() > WALKING_DISTANCE and np.median(abs(bounces)) > WALKING_BOUNCE
        is_upright = np.median(rotations["spine_03"][:, 2, 2]) > UPRIGHT_COSINE
        lowest = LOWEST_SEAT if is_upright else 0
        if lowest < np.median(heights) < HIGHEST_SEAT and not (walks and is_upright):
            return 0.0
        is_standing[:] = True
    return float(np.percentile(hips[is_standing, 2], TALL_PERCENTILE)) - leg + KNEE_SLACK


def _median_of_markers(values: Array) -> Array:
    """Return each frame's median of (F, N) values, or zero if all are NaN."""
    return np.ma.median(np.ma.masked_invalid(values), axis=1).filled(0)
