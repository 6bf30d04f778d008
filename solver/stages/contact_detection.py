"""Contact detection: decide when each heel, toe, hand, knee and buttock bears on the ground.

Contacts are handled in four steps:

1. contact/patches.py divides the skin into patches, and contact/ground.py finds the plane of the ground at each point.
2. patch_measurement.py poses the patches, and measures how high each one is and how its loaded skin moves.
3. This file calls a patch in contact while it is low and slow, and traction.py says how it really slides and twists.
4. Before each Gauss-Newton step, contact_targets.py makes of that the constraints of optim/terms/contact.py.

Tracking classifies contacts once, at about 30 Hz and after the gaps are filled. They are then held in its last two to
five steps. Apart from all this, optim/terms/toes.py always bends the toes out of the floor, even without contacts.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..contact.belt import ground_velocity
from ..contact.debouncing import FOOT_ROLL, VELOCITY_SMOOTHING, debounced
from ..contact.ground import NO_FLOOR_LEVEL, Ground, SetSurface
from ..contact.patches import CONTACTS, FOOT_PATCHES, patch_vertices
from ..contact.sliding import slip_speeds
from ..geometry.filters import distances_to_nearest, resampled, smoothed
from ..optim.forward_kinematics import Skeleton
from ..optim.poses import Poses
from .contact_targets import ContactTargets
from .patch_measurement import PatchMeasurement, SkinPatches
from .traction import FEET, Traction


class ContactThresholds(NamedTuple):
    height: float  # metres over the ground, under which a patch is low
    speed: float  # m/s over the ground, under which it is slow


# Wider thresholds find more contacts in a poor fit, and also hold skin that only passes close to the ground.
THRESHOLDS = {
    "heel": ContactThresholds(height=0.025, speed=0.3),
    "toe": ContactThresholds(height=0.025, speed=0.3),
    "hand": ContactThresholds(height=0.03, speed=0.25),
    "knee": ContactThresholds(height=0.025, speed=0.2),
    "buttock": ContactThresholds(height=0.03, speed=0.15),
}
MAX_HEIGHTS, MAX_SPEEDS = np.transpose([THRESHOLDS[name.partition("_")[0]] for name in CONTACTS])  # each (C,)
SLOWEST_TREADMILL = 0.25  # m/s; feet that usually move less than this are on still ground

INFILL_LOG_ODDS = 0.5  # above which the infiller is believed, when it says that a hidden heel or toe is down
INFILL_MAX_HEIGHT = 2 * THRESHOLDS["heel"].height  # metres; lenient, as the height of a hidden foot is a guess

BELOW_FLOOR_DEPTH = 0.06  # metres; a foot further under the floor is on something else, such as stairs going down
BELOW_FLOOR_SECONDS = 0.4  # before and after such a foot, in which the floor is not believed
# A patch that never comes near the ground is left out of the term, to save time.
NEAR_FLOOR = 0.06  # metres; a standing shin is just higher
NEAR_SET = 0.1  # metres, as a set may push a limb far
MOST_LIFT = 0.01  # metres by which flesh in the floor may lift the body; any more depth is allowed as compression
COMPRESSION_SMOOTHING = 0.12  # seconds


class ContactDetector:
    """Detect the C contacts of a take of F frames, against the floor at zero and against a set if there is one."""

    def __init__(
        self,
        skeleton: Skeleton,
        shape: Array,
        rate: float,
        frame_count: int,
        set_triangles: Array | None,
        infill_log_odds: Array | None,
    ) -> None:
        """`set_triangles` is (T, 3, 3) metres in the scene.

        `infill_log_odds` is (F, FOOT_PATCHES): the infiller's belief that a hidden heel or toe is down, and NaN for
        one that is seen.
        """
        self._skeleton = skeleton
        self._shape = shape
        self._rate = rate
        self._frame_count = frame_count
        self._set_triangles = set_triangles
        self._infill_log_odds = infill_log_odds
        self._patch_vertices = patch_vertices(skeleton.body, dense=set_triangles is not None)

    def detect(self, poses: Poses, stride: int, given: Array | None = None) -> ContactTargets:
        """Return the contacts that the poses of every `stride`th frame show, with what is needed to hold them.

        `given` (F, C) contacts are taken as they are, in place of detected ones.
        """
        all_patches = self._patches(np.arange(len(self._patch_vertices)))
        ground = Ground(self._floor_levels(poses, stride), self._set_surface(all_patches, poses))
        support, walls = all_patches.measure(poses, stride, ground)
        contacts = self._classify(support, stride) if given is None else given

        in_contact = np.zeros((self._frame_count, len(self._patch_vertices)), bool)
        in_contact[:, : len(CONTACTS)] = contacts
        kept = _comes_near(support, walls) | in_contact.any(axis=0)
        kept[:FOOT_PATCHES] = True
        in_contact = in_contact[:, kept]
        compressions = _compressions(support, ground.floor_levels[::stride])[:, kept]
        hidden = self._hidden_feet()[::stride]
        traction = Traction.detected(support.of_patches(kept), in_contact[::stride], hidden, stride, self._rate)
        return ContactTargets(
            contacts=contacts,
            patches=self._patches(np.flatnonzero(kept)),
            ground=ground,
            rate=self._rate,
            in_contact=in_contact,
            traction=traction,
            detection_stride=stride,
            compressions=smoothed(compressions, COMPRESSION_SMOOTHING * (self._rate / stride)),
        )

    def _classify(self, support: PatchMeasurement, stride: int) -> Array:
        """Return the (F, C) contacts of every frame, from the measurement of every `stride`th one."""
        pose_rate = self._rate / stride
        heights = support.heights[:, : len(CONTACTS)].copy()
        feet = np.s_[:, :FOOT_PATCHES]

        # A foot is low or not as a whole. Its heel and its toe each bear unless the foot has rolled off them.
        sole_heights = _sole_heights(heights[feet])
        rolled_off = np.zeros(heights.shape, bool)
        rolled_off[feet] = heights[feet] >= sole_heights + FOOT_ROLL
        heights[feet] = sole_heights

        low = heights < MAX_HEIGHTS
        slow = _speeds_over_ground(support, pose_rate) < MAX_SPEEDS
        bearing = low & slow
        if self._infill_log_odds is not None:
            believed_down = self._infill_log_odds[::stride] > INFILL_LOG_ODDS
            bearing[feet] |= believed_down & (sole_heights < INFILL_MAX_HEIGHT)
        bearing &= ~rolled_off

        steady = np.transpose([debounced(states, pose_rate) for states in bearing.T])
        positions = np.arange(self._frame_count) / stride
        return resampled(steady.astype(np.float32), positions) > 0.5

    def _hidden_feet(self) -> Array:
        """Return (F, FEET) whether the infiller placed the heel or the toe of each foot."""
        if self._infill_log_odds is None:
            return np.zeros((self._frame_count, FEET), bool)
        heels, toes = np.split(~np.isnan(self._infill_log_odds), 2, axis=1)
        return heels | toes

    def _floor_levels(self, poses: Poses, stride: int) -> Array:
        """Return the floor's (F,) level: zero, or far down in the frames around a foot that is seen well under it."""
        feet = self._patches(np.arange(FOOT_PATCHES))
        lowest = feet.points.placed(poses)[..., 2].amin(dim=1).cpu().numpy()
        below_floor = np.zeros(self._frame_count, bool)
        below_floor[::stride] = lowest < -BELOW_FLOOR_DEPTH
        # A guessed foot is no evidence against the floor or for it, so a gap goes by the seen frames at its ends.
        is_seen = ~self._hidden_feet().any(axis=1)
        if not is_seen.any():
            return np.zeros(self._frame_count)
        among_seen = distances_to_nearest(below_floor[is_seen, None])[:, 0]
        frames_apart = among_seen[(is_seen.cumsum() - 1).clip(0)]
        return np.where(frames_apart > BELOW_FLOOR_SECONDS * self._rate, 0, NO_FLOOR_LEVEL)

    def _set_surface(self, patches: SkinPatches, poses: Poses) -> SetSurface | None:
        """Return the part of the set that the body comes near."""
        if self._set_triangles is None:
            return None
        joints = patches.points.pose(poses).transforms[:, 3] + poses.translations.T  # (K, 3, F)
        return SetSurface(self._set_triangles, joints.mT.flatten(0, 1).cpu().numpy())

    def _patches(self, indices: Array) -> SkinPatches:
        only_feet = indices.max() < FOOT_PATCHES
        return SkinPatches(
            self._skeleton,
            self._shape,
            self._patch_vertices[indices],
            with_correctives=not only_feet,
            with_ray_origins=self._set_triangles is not None,
        )


def _sole_heights(foot_heights: Array) -> Array:
    """Return, for each of the (F, 4) heels and toes, the height of the lowest point of its whole foot."""
    heels, toes = np.split(foot_heights, 2, axis=1)
    return np.tile(np.minimum(heels, toes), 2)


def _speeds_over_ground(support: PatchMeasurement, rate: float) -> Array:
    """Return the (F, C) m/s at which loaded skin slips, over still ground or a treadmill's belt, whichever is less."""
    velocities = smoothed(support.displacements[:, : len(CONTACTS)], VELOCITY_SMOOTHING * rate) * rate
    angular_velocities = smoothed(support.turns[:, : len(CONTACTS)], VELOCITY_SMOOTHING * rate) * rate
    speeds = slip_speeds(velocities, angular_velocities)
    belt_velocity = ground_velocity(support.heights[:, :FOOT_PATCHES].T, velocities[:, :FOOT_PATCHES].swapaxes(0, 1))
    if np.linalg.norm(belt_velocity) <= SLOWEST_TREADMILL:
        return speeds
    return np.minimum(speeds, slip_speeds(velocities - belt_velocity, angular_velocities))


def _comes_near(support: PatchMeasurement, walls: PatchMeasurement | None) -> Array:
    """Return whether each of the R patches ever comes near the ground."""
    if walls is None:
        return support.heights.min(axis=0) < NEAR_FLOOR
    return np.minimum(support.heights, walls.heights).min(axis=0) < NEAR_SET


def _compressions(support: PatchMeasurement, floor_levels: Array) -> Array:
    """Return the (F, R) metres by which each patch may stay under the floor, which is at its (F,) levels.

    Flesh that the markers put deep in the floor is squashed there, or the model is too stout. Lifting it all the way
    out would pull the body off its markers. Feet do not compress.
    """
    excess_depths = (-support.heights - MOST_LIFT).clip(0)
    in_floor = support.centres[..., 2] < floor_levels[:, None]
    in_floor[:, :FOOT_PATCHES] = False
    return np.where(in_floor, excess_depths, 0)
