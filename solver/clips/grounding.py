"""Put the body over the floor as a clip's figure is. Its height and its toes change, and its legs if it lies.

Heights here are metres at the body's size, along the scene's Z. A clip's mesh shows how high each of its parts is.
Without one, the body's own feet stand in at the clip's ankles.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle
from ..geometry.filters import smoothed, smoothstep
from ..geometry.rotations import matrices_from_rotvecs
from ..geometry.vectors import dot
from ..retarget.puppet import Pose, Puppet
from ..retarget.touch.moving_bodies import NO_FLOOR_DEPTH
from .clip_floor import DRIFT, StandingSoles
from .clip_survey import ClipSurvey
from .extremities import ARMS, FEET, TRUNK, Extremities
from .humanoid import JointTracks
from .sitting import raise_legs

MOSTLY_SKINNED = 0.25  # of the surface; a figure with less is made of hard parts, and not just wearing some
ON_ZERO = 0.15  # metres from zero, within which a rig without a mesh has its feet when it stands on that floor

NEARLY_LOWEST = 0.02  # metres; a part that is so much higher than the lowest has 1 / e of its say in the height
LIFT_EASING = 0.03  # seconds over which that say passes from one part to another
MOST_SINKING = 0.03  # metres by which the body is left in the floor, for planting to bend out
ARMS_SINKING = 0.12  # more for the arms, which are longer than a cartoon's and should not lift the body

LYING = (0.03, 0.15)  # metres of a clip's trunk over the floor, between which it stops resting on that

TOE_LENGTH = 0.07  # metres from the ball of the foot to its tip
BALL_HEIGHT = 0.01  # metres over the sole
MOST_TOE_BEND = np.radians(60)


class Footing(NamedTuple):
    """What is known of the ground under one action."""

    rate: float
    floor: float | None  # if the user gave it
    holds_contacts: bool  # if so, drift and what dips into the floor are taken out
    has_set: bool
    cycle: Cycle | None  # with which the action is padded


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
        own_ankles = body.heads[self._own_ankles, 2]
        if humanoid.rig.has_skin:
            is_skin = character.skinned | (character.areas @ character.skinned < MOSTLY_SKINNED)
            self._clips_skin = Extremities(rest, is_skin)
            if survey.stands_at_rest:
                turns = np.tile(survey.scene_from_clip, (1, len(heads), 1, 1))
                soles = self._clips_skin.heights(turns, heads[None], FEET)[0]
                self._rest_floor = float(soles.min())
                self._ankle_excess = heads[self._ankles, 2] - soles - own_ankles
        elif survey.is_stylized and self._rest_floor is not None:
            self._ankle_excess = heads[self._ankles, 2] - own_ankles

    def grounded(self, pose: Pose, tracks: JointTracks, footing: Footing) -> Grounded:
        """Return the pose that follows those tracks, over their floor."""
        heads = pose.heads()
        to_ankles = tracks.heads[:, self._ankles] - heads[:, self._own_ankles]
        # How far each foot must rise to have its ankle where the clip's is.
        ankle_rises = to_ankles[..., 2] - (0 if self._ankle_excess is None else self._ankle_excess)
        if self._clips_skin:
            heights = self._clips_skin.heights(*tracks)
        else:
            _keep_toes_from_curling(pose)
            heights = self._own_skin.heights(pose.turns, heads, FEET) + ankle_rises
        floor, levels = self._ground_under(StandingSoles.of(pose, heights[:, FEET], footing.rate), tracks, footing)

        ankle_rises = ankle_rises - levels[:, None]
        if footing.holds_contacts:
            _bend_toes(pose, heads, ankle_rises)
        if self._clips_skin:
            rises, foot_rises = self._rises_like_skin(pose, heights - levels[:, None], ankle_rises, footing)
        else:
            rises, foot_rises = self._rises_like_ankles(pose, ankle_rises)
        foot_shifts = np.dstack([to_ankles[..., :2], foot_rises - rises[:, None]])
        return Grounded(replace(pose, hips=pose.hips + np.outer(rises, (0, 0, 1))), foot_shifts, floor)

    def _ground_under(self, soles: StandingSoles, tracks: JointTracks, footing: Footing) -> tuple[float, Array]:
        """Return the floor's height, and the (F,) heights of the ground, which may drift from it."""
        cycle = footing.cycle
        has_skin = self._clips_skin is not None
        floor = footing.floor
        if floor is None:
            # A figure with a mesh was animated over its floor, and may well dip its toes through that.
            depth = NO_FLOOR_DEPTH / self._flight_scale if has_skin else DRIFT
            lowest = float((cycle.cut(tracks.heads) if cycle else tracks.heads)[..., 2].min())
            own_soles = soles.cut(cycle) if cycle else soles
            floor = own_soles.floor(self._rest_floor, lowest, depth, has_platforms=has_skin or footing.has_set)
        if not footing.holds_contacts:
            return floor, np.full(len(tracks.heads), floor)
        return floor, floor + soles.drifts(floor, footing.rate, may_wander=not (cycle or footing.has_set))

    def _rises_like_ankles(self, pose: Pose, ankle_rises: Array) -> tuple[Array, Array]:
        """Return the (F,) rises of the body and the (F, 2) of its feet, for a clip without a mesh."""
        if self._flight_scale < 1:
            own = self._own_skin.heights(pose.turns, pose.heads())
            clearances = np.c_[own + ankle_rises.mean(axis=1, keepdims=True), own[:, FEET] + ankle_rises].min(axis=1)
            ankle_rises = ankle_rises - (1 - self._flight_scale) * clearances.clip(0)[:, None]
        return ankle_rises.mean(axis=1), ankle_rises

    def _rises_like_skin(self, pose: Pose, heights: Array, ankle_rises: Array, footing: Footing) -> tuple[Array, Array]:
        """Return the (F,) rises of the body and the (F, 2) of its feet, for the (F, P) heights of the clip's parts."""
        wanted = self._wanted_heights(heights, footing.holds_contacts)
        own = self._own_skin.heights(pose.turns, pose.heads())
        lies = 1 - smoothstep(wanted[:, TRUNK], *LYING)
        if footing.holds_contacts and lies.any():
            # The body comes down until its trunk is as low as the clip's, or its arms bear it.
            lowest_rises = np.maximum(wanted[:, TRUNK] - own[:, TRUNK], -own[:, ARMS])
            hover = (wanted - own)[:, FEET] - lowest_rises[:, None]
            raise_legs(pose, smoothed(lies[:, None] * hover.clip(0), LIFT_EASING * footing.rate))
            own = self._own_skin.heights(pose.turns, pose.heads())
        rises = _rises(wanted, own, footing.rate)[:, None]

        foot_rises = (wanted - own)[:, FEET]
        if self._ankle_excess is not None:  # a long foot on its toes does not bring a short one to the floor
            by_ankles = self._wanted_heights(own[:, FEET] + ankle_rises, footing.holds_contacts) - own[:, FEET]
            is_lowest = wanted[:, FEET] <= wanted.min(axis=1, keepdims=True) + MOST_SINKING
            foot_rises = np.where(is_lowest, np.maximum(foot_rises, np.minimum(by_ankles, rises)), foot_rises)

        # A figure that lies does not stand on its feet, so one that is far from the floor stays in the air.
        is_far = smoothstep(rises - foot_rises, *LYING)
        return rises[:, 0], foot_rises + lies[:, None] * is_far * (rises - foot_rises)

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
