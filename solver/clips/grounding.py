"""Put the body over the floor as a clip's figure is. Only its height and its toes change.

Heights here are metres at the body's size, along the scene's Z. A clip's mesh shows how high each of its parts is.
Without one, the body's own feet stand in at the clip's ankles.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothed
from ..geometry.rotations import matrices_from_rotvecs
from ..geometry.vectors import dot
from ..retarget.puppet import Pose, Puppet
from ..retarget.touch.moving_bodies import NO_FLOOR_DEPTH
from .clip_floor import StandingSoles
from .clip_survey import ClipSurvey
from .extremities import ARMS, FEET, Extremities
from .humanoid import JointTracks

MOSTLY_SKINNED = 0.25  # of the surface; a figure with less is made of hard parts, and not just wearing some
ON_ZERO = 0.15  # metres from zero, within which a rig without a mesh has its feet when it stands on that floor

NEARLY_LOWEST = 0.02  # metres; a part that is so much higher than the lowest has 1 / e of its say in the height
LIFT_EASING = 0.03  # seconds over which that say passes from one part to another
MOST_SINKING = 0.03  # metres by which the body is left in the floor, for planting to bend out
ARMS_SINKING = 0.12  # more for the arms, which are longer than a cartoon's and should not lift the body

TOE_LENGTH = 0.07  # metres from the ball of the foot to its tip
BALL_HEIGHT = 0.01  # metres over the sole
MOST_TOE_BEND = np.radians(60)


@dataclass(frozen=True, eq=False)
class Grounded:
    pose: Pose  # with the floor at zero
    foot_shifts: Array  # (F, 2, 3) from the body's feet to where the clip has them
    floor: float  # where that was


class Grounder:
    """Grounds any number of one rig's actions."""

    def __init__(self, survey: ClipSurvey, body: Puppet, scale: float) -> None:
        """`scale` is the body's metres in each of the clip's units."""
        humanoid = survey.humanoid
        character = humanoid.rig.character
        rest = humanoid.sized(scale * survey.played_size)
        self._ankles = [rest[f"foot_{side}"] for side in "lr"]
        self._own_ankles = [body[f"foot_{side}"] for side in "lr"]
        self._own_skin = Extremities(body, np.ones(len(body.vertices), bool))
        self._clips_skin = None
        # A leap goes with a figure's size, and not with its short legs.
        self._flight_scale = min(1.0, survey.size.metres / scale) if survey.is_stylized else 1.0

        heads = rest.heads @ survey.scene_from_clip.T
        self._rest_floor = 0.0 if survey.stands_at_rest and abs(heads[:, 2].min()) < ON_ZERO else None
        self._ankle_excess = None  # by which the clip's ankles stand higher than the body's
        if humanoid.rig.has_skin:
            is_skin = character.skinned | (character.areas @ character.skinned < MOSTLY_SKINNED)
            self._clips_skin = Extremities(rest, is_skin)
            if survey.stands_at_rest:
                turns = np.tile(survey.scene_from_clip, (1, len(heads), 1, 1))
                soles = self._clips_skin.heights(turns, heads[None], FEET)[0]
                self._rest_floor = float(soles.min())
                self._ankle_excess = heads[self._ankles, 2] - soles - body.heads[self._own_ankles, 2]

    def grounded(self, pose: Pose, tracks: JointTracks, rate: float, floor: float | None, holds: bool) -> Grounded:
        """Return the pose that follows those tracks over their floor, which is found unless it is given.

        If it `holds` its contacts, drift and what dips into the floor are taken out.
        """
        heads = pose.heads()
        foot_shifts = tracks.heads[:, self._ankles] - heads[:, self._own_ankles]
        if self._clips_skin:
            heights = self._clips_skin.heights(*tracks)
        else:
            _keep_toes_from_curling(pose)
            heights = self._own_skin.heights(pose.turns, heads, FEET) + foot_shifts[..., 2]
        soles = StandingSoles.of(pose, heights[:, FEET], rate)
        if floor is None:
            floor = soles.floor(self._rest_floor, float(tracks.heads[..., 2].min()))
        levels = floor + (soles.drifts(floor, rate) if holds else np.zeros(len(heads)))

        # How far each foot must rise to have its ankle where the clip's is, over that one's floor.
        to_ankles = foot_shifts[..., 2] - levels[:, None] - (0 if self._ankle_excess is None else self._ankle_excess)
        if holds:
            _bend_toes(pose, heads, to_ankles)
        if self._clips_skin:
            own = self._own_skin.heights(pose.turns, heads)
            wanted = self._wanted_heights(heights - levels[:, None], holds)
            rises = _rises(wanted, own, rate)
            to_soles = (wanted - own)[:, FEET]
            if self._ankle_excess is not None:  # a long foot on its toes does not bring a short one to the floor
                by_ankles = self._wanted_heights(own[:, FEET] + to_ankles, holds) - own[:, FEET]
                is_lowest = wanted[:, FEET] <= wanted.min(axis=1, keepdims=True) + MOST_SINKING
                to_soles = np.where(is_lowest, np.maximum(to_soles, np.minimum(by_ankles, rises[:, None])), to_soles)
        else:
            rises = to_ankles.mean(axis=1)
            to_soles = to_ankles
        foot_shifts[..., 2] = to_soles - rises[:, None]
        return Grounded(replace(pose, hips=pose.hips + np.outer(rises, (0, 0, 1))), foot_shifts, floor)

    def _wanted_heights(self, heights: Array, holds: bool) -> Array:
        """Return the body's heights for the clip's. What goes deep under the floor shows that there is none."""
        tolerance = NO_FLOOR_DEPTH if holds else 0
        heights = self._flight_scale * heights
        return heights.clip(0) + (heights + tolerance).clip(max=0)


def _rises(wanted: Array, own: Array, rate: float) -> Array:
    """Return the (F,) rises that bring the body's (F, P) heights to the wanted ones, for the parts that are lowest.

    Its own lowest part ends no higher than the clip's lowest, and not much lower.
    """
    lowest = wanted.min(axis=1)
    says = np.exp((lowest[:, None] - wanted) / NEARLY_LOWEST)
    says = smoothed(says / says.sum(axis=1, keepdims=True), LIFT_EASING * rate)
    yielding = own.copy()
    yielding[:, ARMS] += ARMS_SINKING
    least = lowest - yielding.min(axis=1) - MOST_SINKING
    return dot(says, wanted - own).clip(least, lowest - own.min(axis=1))


def _keep_toes_from_curling(pose: Pose) -> None:
    """Take out any downward bend of the toes, which is noise in a capture and would reach through the floor."""
    for side in "lr":
        foot, ball = (pose.puppet[f"{part}_{side}"] for part in ("foot", "ball"))
        downwards = np.arcsin(dot(pose.turns[:, foot, :, 2], pose.turns[:, ball, :, 1]).clip(0, 1))
        pose.turns[:, ball] = pose.turns[:, ball] @ matrices_from_rotvecs(np.outer(downwards, (-1, 0, 0)))


def _bend_toes(pose: Pose, heads: Array, foot_rises: Array) -> None:
    """Bend the toes out of the floor, for the (F, J, 3) heads and each foot's (F, 2) rise. Many clips never do."""
    for side, rises in zip("lr", foot_rises.T):
        ball = pose.puppet[f"ball_{side}"]
        heights = heads[:, ball, 2] + rises - BALL_HEIGHT
        turns = pose.turns[:, ball]
        pitches = np.arcsin(turns[:, 2, 1].clip(-1, 1))  # downwards, as the toes point along -Y
        allowed = np.arcsin((heights / TOE_LENGTH).clip(0, 1))
        is_upright = (turns[:, 2, 2] + 1).clip(0, 1) ** 4  # a foot that lies on its instep does not bend so
        has_floor = (2 + heights / NO_FLOOR_DEPTH).clip(0, 1)
        bends = (pitches - allowed).clip(0, MOST_TOE_BEND) * is_upright * has_floor
        pose.turns[:, ball] = turns @ matrices_from_rotvecs(np.outer(bends, (-1, 0, 0)))
