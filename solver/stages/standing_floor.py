"""Find the floor under a performer whose legs wear no markers."""

import numpy as np
import torch

from ..arrays import Array
from ..body.surface import Anchors
from ..capture.preparation import Prepared
from ..invention.balanced_torso import hang_pelvis
from ..invention.foot_paths import HIGHEST_SEAT, standing_hip_height
from ..invention.gait_signals import accelerations, velocities
from ..invention.posed_body import hips_of
from ..invention.unmarked_parts import find_unmarked_parts
from ..optim.forward_kinematics import skeleton_of
from ..optim.skin_points import SkinPoints
from ..performer import Performer
from .initialisation import PoseInitialiser
from .inventing import posed_body

SAMPLE_FRAMES = 100  # at most, that are posed
WELL_SEEN = 0.7  # of the usual count of markers, which such a frame must show
TALL_PERCENTILE = 90  # of the hips' heights, at which the legs are taken to be straight
KNEE_SLACK = 0.004  # metres by which relaxed knees lower the hips
HIGHEST_STANDING = 1.12  # of the hips' height in standing, as a leg's length is only a guess
LOWEST_SEAT = 0.3  # likewise; an upright trunk on lower hips more likely has its origin on a table
RACING_SEAT, LYING_HIPS = 0.75, 0.13  # likewise
LEAST_SHARE = 0.05  # of the frames, in which a posture counts
UPRIGHT_COSINE = 0.7  # of the chest's tilt
FACE_DOWN_COSINE = 0.4  # between the back and the vertical
FALLING = -6.0  # m/s²; markers that accelerate so are in the air
LEAPING = 1.0  # m/s; markers that rise or fall so fast are of someone on their toes
WALKING_BOUNCE = 0.6  # m/s², as the median size of the vertical acceleration, which a wheelchair lacks
WALKING_DISTANCE = 1.0  # metres


def floor_without_legs(
    prepared: Prepared, performer: Performer, at_rest: tuple[Array, Array, Anchors], device: torch.device
) -> float:
    """Return the metres by which to raise the floor so that invented legs stand on it. It is zero for marked legs.

    The floor is the file's own zero if the performer sits or lies on that throughout. `at_rest` has the positions,
    skin weights and anchors of the prepared points.
    """
    markers = prepared.markers
    seen = np.isfinite(markers[..., 0])
    places, weights, anchors = at_rest
    unmarked = find_unmarked_parts(performer.body, performer.shape, places, weights, seen)
    if not unmarked.includes_both_legs:
        return 0.0

    rate = prepared.take.rate
    climbs = _median_of_markers(velocities(markers[..., 2], rate))
    bounces = _median_of_markers(accelerations(markers[..., 2], rate))
    counts = seen.sum(axis=1)
    frames = np.flatnonzero(counts >= WELL_SEEN * np.median(counts[counts > 0]))
    frames = frames[:: 1 + len(frames) // SAMPLE_FRAMES]
    skeleton = skeleton_of(performer.body, device, torch.float32)
    points = SkinPoints(skeleton, performer.shape, places, weights, anchors)
    poses = PoseInitialiser(points, skeleton.tensor(markers)).solve(skeleton.index(frames))
    posed = posed_body(points, performer.shape, poses, rate)
    posed.translations[:, 2] += prepared.stage.floor
    if "pelvis" in unmarked:
        hang_pelvis(posed, steadying=0)
    rotations, positions = posed.world()
    hips = hips_of(positions)
    travels = np.ptp(hips[:, :2], axis=0).max() > WALKING_DISTANCE
    walks = bool(travels and np.median(abs(bounces)) > WALKING_BOUNCE)
    ups = rotations["spine_03"][:, 2]
    is_in_jump = ((bounces < FALLING) | (abs(climbs) > LEAPING))[frames] & (ups[:, 2] > UPRIGHT_COSINE)
    kept = ~is_in_jump | is_in_jump.all()
    rise = _floor_under(hips[kept, 2], ups[kept], standing_hip_height(posed), walks) - prepared.stage.floor
    lowest_markers = np.nanmin(markers[frames, :, 2], axis=1)
    return min(rise, float(np.percentile(lowest_markers, 100 * LEAST_SHARE)))  # it buries no hand


def _floor_under(hips: Array, ups: Array, leg: float, walks: bool) -> float:
    """Return the floor's height for hips at (F,) heights. `ups` is the (F, 3) vertical in the chest's axes."""
    is_upright = ups[:, 2] > UPRIGHT_COSINE
    if walks or is_upright.mean() >= LEAST_SHARE:
        upright = hips if walks else hips[is_upright]
        standing = upright[(upright > HIGHEST_SEAT * leg) & (upright < HIGHEST_STANDING * leg)]
        if len(standing) < LEAST_SHARE * len(upright):
            if not walks and LOWEST_SEAT < np.median(upright) / leg < HIGHEST_SEAT:
                return 0.0
            standing = upright
        return float(np.percentile(standing, TALL_PERCENTILE)) - leg + KNEE_SLACK

    # Someone who is never upright is lying, or else bent over on a seat, as in a racing wheelchair or on a bicycle.
    highest = float(hips.max())
    if 0 < highest < HIGHEST_SEAT * leg:
        return 0.0
    is_face_down = np.median(ups[:, 1]) > FACE_DOWN_COSINE
    return highest - (RACING_SEAT if is_face_down else LYING_HIPS) * leg


def _median_of_markers(values: Array) -> Array:
    """Return each frame's median of (F, N) values, or zero if all are NaN."""
    return np.ma.median(np.ma.masked_invalid(values), axis=1).filled(0)
