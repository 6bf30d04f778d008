"""Find a clip's floor, and put the body on it as the clip's figure is."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..geometry.filters import smoothed
from ..geometry.rotations import matrices_from_rotvecs
from ..geometry.vectors import directions, dot, length
from ..retarget.puppet import Pose, Puppet
from ..retarget.spacetime.skin_patch import SkinPatch
from ..retarget.touch.moving_bodies import NO_FLOOR_DEPTH

PARTS = ("foot_l", "foot_r", "arms", "trunk")  # the trunk has the head and the thighs
FEET = slice(0, 2)
OUTERMOST = {"foot": 60, "ball": 40}  # directions in which a joint's furthest skin is taken
FEW_OUTERMOST = 26  # for the other joints
BATCH = 2048  # samples that are skinned at once

FLAT = np.cos(np.radians(20))  # of a sole that may be standing
LEVEL_SPEED = 0.08  # m/s up or down, under which it may be
SAME_LEVEL = 0.025  # metres within which such soles are on one floor
LEAST_STANDING = 0.15  # the share of a clip in which they must be, to overrule a floor that the rig shows
DRIFT = 0.07  # metres; a sole that stands so near the floor is on it, and the capture has drifted
HIGHEST_PLATFORM = 0.5  # metres; a figure that stands no higher is left on what it was animated on
DRIFT_EASING = 0.2  # seconds

NEARLY_LOWEST = 0.02  # metres; a part that is so much higher than the lowest has 1 / e of its say in the height
LIFT_EASING = 0.03  # seconds over which that say passes from one part to another

TOE_LENGTH = 0.07  # metres from the ball of the foot to its tip
MOST_TOE_BEND = np.radians(60)


class Extremities:
    """The outermost skin of a figure's PARTS, from which their heights are measured."""

    def __init__(self, puppet: Puppet, is_skin: Array) -> None:
        """`is_skin` is (V,) whether each vertex counts. A part that has none is measured at its joints."""
        main_joints = np.where(is_skin & puppet.weights.any(axis=1), puppet.weights.argmax(axis=1), -1)
        self._patches = []
        for part in PARTS:
            joints = [joint for joint, name in enumerate(puppet.names) if _part_of(name) == part]
            points = [puppet.heads[joints]]
            weights = [np.eye(len(puppet.names))[joints]]
            for joint in joints:
                if len(own := np.flatnonzero(main_joints == joint)):
                    count = OUTERMOST.get(puppet.names[joint].partition("_")[0], FEW_OUTERMOST)
                    outermost = own[np.unique((puppet.vertices[own] @ directions(count).T).argmax(axis=0))]
                    points.append(puppet.vertices[outermost])
                    weights.append(puppet.weights[outermost])
            self._patches.append(SkinPatch(puppet, np.concatenate(points), np.concatenate(weights)))

    def heights(self, turns: Array, heads: Array, parts: slice = slice(None)) -> Array:
        """Return the (F, parts) lowest Z, for the joints' (F, N, 3, 3) turns and (F, N, 3) heads."""
        patches = self._patches[parts]
        heights = np.empty((len(heads), len(patches)))
        for first in range(0, len(heads), BATCH):
            rows = slice(first, first + BATCH)
            for column, patch in enumerate(patches):
                heights[rows, column] = patch.posed(turns[rows], heads[rows])[:, 2].min(axis=1)
        return heights


def _part_of(joint: str) -> str:
    kind = joint.partition("_")[0]
    if kind in ("foot", "ball"):
        return f"foot_{joint[-1]}"
    if kind in FINGERS:
        return ""  # they bend out of the way
    return "arms" if kind in ("lowerarm", "hand") else "trunk"


@dataclass(frozen=True, eq=False)
class StandingSoles:
    """The samples in which the lower foot is flat and keeps its height."""

    heights: Array  # (F,) of that foot's sole, in metres
    is_standing: Array  # (F,)

    @staticmethod
    def of(pose: Pose, sole_heights: Array, rate: float) -> "StandingSoles":
        """Return it for the body's pose, and the (F, 2) heights of its left and right sole."""
        samples = np.arange(len(sole_heights))
        lower = sole_heights.argmin(axis=1)
        feet = [pose.puppet[f"foot_{side}"] for side in "lr"]
        steady = smoothed(sole_heights, 0.02 * rate)
        speeds = np.abs(np.gradient(steady, axis=0)) * rate if len(steady) > 1 else np.zeros_like(steady)
        could_stand = (pose.turns[:, feet, 2, 2] > FLAT) & (speeds < LEVEL_SPEED)
        heights = sole_heights[samples, lower]
        return StandingSoles(heights, could_stand[samples, lower] & (heights < pose.hips[:, 2]))

    def floor(self, known: float | None, lowest: float) -> float:
        """Return the floor's height. `known` is where the rig stands at rest, and `lowest` the clip's lowest joint."""
        levels = self.heights[self.is_standing]
        if not len(levels):
            is_over_zero = -NO_FLOOR_DEPTH < lowest < HIGHEST_PLATFORM
            return known if known is not None else 0.0 if is_over_zero else lowest
        low_level = np.quantile(levels, 0.2, method="lower")  # of stairs, it is the foot
        on_floor = levels[np.abs(levels - low_level) < SAME_LEVEL]
        found = float(np.median(on_floor))
        if known is None:
            return found
        is_sure = len(on_floor) >= LEAST_STANDING * len(self.heights)
        return found if is_sure and not -DRIFT < found - known < HIGHEST_PLATFORM else known

    def drifts(self, floor: float, rate: float) -> Array:
        """Return the (F,) metres by which the ground under the feet strays from the floor, as a suit's does."""
        samples = np.flatnonzero(self.is_standing & (np.abs(self.heights - floor) < DRIFT))
        if not len(samples):
            return np.zeros(len(self.heights))
        offsets = np.interp(np.arange(len(self.heights)), samples, self.heights[samples] - floor)
        return smoothed(offsets, DRIFT_EASING * rate)


def out_of_floor(heights: Array) -> Array:
    """Return the heights with what only dips into the floor on it. What goes deeper shows that there is none."""
    return heights.clip(0) + (heights + NO_FLOOR_DEPTH).clip(max=0)


def lifts(wanted: Array, own: Array, rate: float) -> Array:
    """Return the (F,) metres that bring the body's (F, P) heights to the wanted ones, for the parts that are lowest."""
    says = np.exp((wanted.min(axis=1, keepdims=True) - wanted) / NEARLY_LOWEST)
    says = smoothed(says / says.sum(axis=1, keepdims=True), LIFT_EASING * rate)
    return dot(says, wanted - own)


def bend_toes(pose: Pose, ball_heights: Array, side: str) -> None:
    """Bend toes that a clip does not move, so that they stay out of the floor. The (F,) heights are their joint's."""
    ball = pose.puppet[f"ball_{side}"]
    turns = pose.turns[:, ball]
    pitches = np.arcsin(turns[:, 2, 1].clip(-1, 1))  # downwards, as the toes point along -Y
    allowed = np.arcsin((ball_heights / TOE_LENGTH).clip(0, 1))
    is_upright = (turns[:, 2, 2] + 1).clip(0, 1) ** 4  # a foot that lies on its instep does not bend so
    bends = (pitches - allowed).clip(0, MOST_TOE_BEND) * is_upright * (ball_heights > -NO_FLOOR_DEPTH)
    pose.turns[:, ball] = turns @ matrices_from_rotvecs(np.outer(bends, (-1, 0, 0)))


def has_stiff_toes(pose: Pose, side: str) -> bool:
    """Return whether the toes stay as they are to their foot."""
    foot, ball = (pose.turns[:, pose.puppet[f"{part}_{side}"]] for part in ("foot", "ball"))
    local = foot.swapaxes(1, 2) @ ball
    return bool(length((local - local[0]).reshape(-1, 9)).max() < 0.01)
