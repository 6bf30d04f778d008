"""Make sense of a clip before any body follows it: its bones, its neutral pose, its size and its axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..capture.selection import frames_within
from ..capture.take import UP_AXES
from ..declarations import Evidence
from ..errors import FleshoutError
from ..geometry.cycles import Cycle
from ..geometry.vectors import dot, length, unit
from ..options import Options
from ..retarget.bone_map import BoneMap
from ..retarget.puppet import HEIGHT
from .calibration_pose import calibration_samples
from .clip_space import ClipUnit, scene_from_clip, size_of, up_axis
from .flat_soles import with_flat_soles
from .humanoid import Humanoid, JointTracks
from .mean_pose import INFERRED, mean_pose
from .neutral_pose import (
    ASYMMETRY,
    NeutralPose,
    asymmetry,
    is_neutral,
    leg_of,
    middle_of,
    places_of,
    pose_name,
    standing_axes,
    stature_of,
)
from .proportions import is_stylized
from .skeleton_clip import ClipAction, ClipRig
from .source_bones import source_bone_map

CALIBRATION = "the first frame's"
POOLED_SAMPLES = 3000  # spread over all actions, from which what they share is found
LEAD_IN = 2.0  # seconds of a cycle before itself, in which its tissue forgets how it started
LEAD_OUT = 1.0  # seconds after itself, which is longer than a contact reaches back
LEVER = 0.1  # of the height: how far from a joint the points are that show its rotation
ON_FOUR_LEGS = 0.6  # the cosine between the trunk and the legs, under which a figure does not stand upright


@dataclass(frozen=True, eq=False)
class SurveyedAction:
    """The F samples of an action that are to be played."""

    name: str
    action: str
    rate: float
    first_frame: int
    tracks: JointTracks  # in the rig's own space
    skipped: int  # samples of a calibration pose, which came before these
    cycle: Cycle | None  # if its last sample repeats its first


@dataclass(frozen=True, eq=False)
class ClipSurvey:
    humanoid: Humanoid
    neutral: NeutralPose  # as large as the rig is while it plays
    played_size: float  # of the rig while it plays, over that at rest
    size: ClipUnit
    is_stylized: bool
    up: str  # a key of UP_AXES
    scene_from_clip: Array  # (3, 3)
    stands_at_rest: bool  # whether the rest pose is neutral, and along that vertical
    actions: list[SurveyedAction]

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.neutral.kind != INFERRED:
            return ()
        guess = "so how it carries its trunk, head and hands is guessed from its motion"
        return (f"{self.humanoid.name} has no T-pose or A-pose, {guess}; export it with one if they look wrong.",)


def survey_clip(rig: ClipRig, actions: Sequence[ClipAction], bone_map: BoneMap, options: Options) -> ClipSurvey:
    """Return what the actions share, and each one's samples. An empty `bone_map` is found."""
    options.check_applies(Evidence.CLIP, rig.character.name)
    humanoid = Humanoid.of(rig, source_bone_map(rig, actions[0], bone_map))
    rest = humanoid.puppet
    whole = [humanoid.tracks(action) for action in actions]
    _check_lengths(humanoid, whole[0])
    surveyed = [_played(humanoid, action, tracks, options) for action, tracks in zip(actions, whole)]
    pooled = _pooled([action.tracks for action in surveyed])

    at_rest = places_of(rest, rest.heads)
    likely_ups = np.r_[rig.axes.T, -rig.axes.T, np.eye(3), -np.eye(3)]
    rest_axes = standing_axes(at_rest, likely_ups) if is_neutral(at_rest) else None
    if rest_axes is None and not bone_map:
        _check_two_legged(humanoid, pooled)
    up = options.up or up_axis(rest, pooled.heads, rig.usual_up, None if rest_axes is None else rest_axes[2])
    vertical = np.array(UP_AXES[up][2], float)

    played_leg = np.median(leg_of(places_of(rest, pooled.heads)))
    played_size = float(played_leg / leg_of(at_rest)) if leg_of(at_rest) else 1.0
    calibrations = [tracks.at(slice(1)) for tracks, action in zip(whole, surveyed) if action.skipped]
    neutral = _neutral_pose(humanoid, played_size, rest_axes, calibrations, likely_ups) or mean_pose(rest, pooled)
    if neutral.kind == INFERRED or not rig.has_skin:
        clips = [(action.tracks, action.rate) for action in surveyed]
        neutral = with_flat_soles(neutral, clips, vertical, is_modelled=rig.has_units)

    stature = float(stature_of(places_of(rest, neutral.puppet.heads)))
    stylized = is_stylized(neutral.puppet)
    size = size_of(stature, rig.has_units, options.units, HEIGHT)
    if stylized and not options.units:
        size = ClipUnit("", HEIGHT / stature)
    stands = rest_axes is not None and rest_axes[2] @ vertical > 0.99
    rotation = scene_from_clip(up, rest_axes)
    return ClipSurvey(humanoid, neutral, played_size, size, stylized, up, rotation, bool(stands), surveyed)


def _played(humanoid: Humanoid, action: ClipAction, tracks: JointTracks, options: Options) -> SurveyedAction:
    """Return the samples that are left without a calibration pose, and within the frames that are asked for."""
    rate = options.rate or action.rate
    skipped = 0 if _cycle_of(humanoid, tracks, rate) else calibration_samples(humanoid.puppet, tracks.heads, rate)
    held = (action.first_frame + skipped, action.first_frame + len(tracks.heads) - 1)
    first, last = frames_within(action.name, options.frames or held, held)
    tracks = tracks.at(slice(first - action.first_frame, last + 1 - action.first_frame))
    return SurveyedAction(action.name, action.action, rate, first, tracks, skipped, _cycle_of(humanoid, tracks, rate))


def _cycle_of(humanoid: Humanoid, tracks: JointTracks, rate: float) -> Cycle | None:
    lever = LEVER * stature_of(places_of(humanoid.puppet, tracks.heads[0]))
    points = tracks.heads[:, :, None] + lever * tracks.turns.swapaxes(2, 3)
    return Cycle.of(points.reshape(len(points), -1, 3), round(LEAD_IN * rate), round(LEAD_OUT * rate))


def _pooled(clips: Sequence[JointTracks]) -> JointTracks:
    stride = 1 + sum(len(tracks.heads) for tracks in clips) // POOLED_SAMPLES
    return JointTracks(*map(np.concatenate, zip(*(tracks.at(slice(None, None, stride)) for tracks in clips))))


def _neutral_pose(
    humanoid: Humanoid, played_size: float, rest_axes: Array | None, calibrations: list[JointTracks], likely_ups: Array
) -> NeutralPose | None:
    """Return the rig's own neutral pose, if it has one. A calibration pose is made for this, and so comes first."""
    rest = humanoid.sized(played_size)
    for (turns,), (heads,) in calibrations:
        places = places_of(rest, heads)
        if is_neutral(places) and (rest_axes is None or not humanoid.rig.has_skin):
            axes = standing_axes(places, likely_ups)
            return NeutralPose.of(rest, turns, heads, axes, f"{CALIBRATION} {pose_name(places)}")
    if rest_axes is None:
        return None
    unturned = np.tile(np.eye(3), (len(rest.names), 1, 1))
    return NeutralPose.of(rest, unturned, rest.heads, rest_axes, pose_name(places_of(rest, rest.heads)))


def _check_lengths(humanoid: Humanoid, tracks: JointTracks) -> None:
    puppet = humanoid.puppet
    ends = [puppet[f"{part}_{side}"] for part in ("calf", "foot", "lowerarm", "hand") for side in "lr"]
    lengths = np.median(length(tracks.heads[:, ends] - tracks.heads[:, puppet.parents[ends]]), axis=0)
    if lengths.min() <= 1e-3 * lengths.max():
        bone = humanoid.bone_map[puppet.names[puppet.parents[ends[lengths.argmin()]]]]
        raise FleshoutError(f"The limb bone {bone} of {humanoid.name} has no length; give a bone map with another.")


def _check_two_legged(humanoid: Humanoid, pooled: JointTracks) -> None:
    """Refuse an animal, whose bones may well be named as a person's. It is on all fours at rest, and stays so."""
    rest = humanoid.puppet
    places = places_of(rest, np.r_[rest.heads[None], pooled.heads])
    hips = middle_of(places, "thigh")
    shoulders = middle_of(places, "upperarm")
    legs = unit(hips - middle_of(places, "foot"))
    arms = unit(shoulders - middle_of(places, "hand"))
    is_on_all_fours = (np.abs(dot(legs, unit(shoulders - hips))) < ON_FOUR_LEGS) & (dot(legs, arms) > ON_FOUR_LEGS)
    if is_on_all_fours[0] and asymmetry(places)[0] < ASYMMETRY and is_on_all_fours.mean() > 0.5:
        raise FleshoutError(
            f"{humanoid.name} is no humanoid, as it stands on four legs; if it is one, give its bone map."
        )
