"""Make sense of a clip before any body follows it: its bones, its neutral pose, its size and its axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from .calibration_pose import calibration_samples
from .clip_hinges import Hinges, usual_hinges
from .clip_space import ClipUnit, scene_from_clip, size_of, unmirrored, up_axis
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
from .skeleton_clip import IF_HUMANOID, ClipAction, ClipRig
from .source_bones import source_bone_map

CALIBRATION = "the first frame's"
POOLED_SAMPLES = 3000  # spread over all actions, from which what they share is found
LEAD_IN = 2.0  # seconds of a cycle before itself, in which its tissue forgets how it started
LEAD_OUT = 1.0  # seconds after itself, which is longer than a contact reaches back
CREEP = (0.01, 0.03)  # of the height: a cycle's travel along the floor, and its climb, under which none was meant
SAME_AXIS = np.cos(np.radians(8))  # between the vertical and the up of a rest pose that stands on the floor
ON_FOUR_LEGS = 0.6  # the cosine between the trunk and the legs, under which a figure does not stand upright


@dataclass(frozen=True, eq=False)
class SurveyedAction:
    """The F samples of an action that are to be played."""

    name: str
    action: str
    rate: float
    first_frame: int
    tracks: JointTracks  # in the rig's own space
    skipped: int  # samples of a calibration pose, which came before or after these
    calibration: JointTracks | None  # the one sample of that pose, if it came first
    cycle: Cycle | None  # if its last sample repeats its first


@dataclass(frozen=True, eq=False)
class ClipSurvey:
    humanoid: Humanoid
    neutral: NeutralPose  # as large as the rig is while it plays
    hinges: Hinges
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
    rig, actions = unmirrored(rig, actions)
    humanoid = Humanoid.of(rig, source_bone_map(rig, actions[0], bone_map))
    rest = humanoid.puppet
    surveyed = [_played(humanoid, action, options) for action in actions]
    pooled = _pooled([action.tracks for action in surveyed])
    _check_lengths(humanoid, pooled)

    at_rest = places_of(rest, rest.heads)
    rest_axes = standing_axes(at_rest, _likely_ups(rig)) if is_neutral(at_rest) else None
    if rest_axes is None and not bone_map:
        _check_two_legged(humanoid, pooled)
    up = options.up or up_axis(rest, pooled.heads, rig.usual_up, None if rest_axes is None else rest_axes[2])
    vertical = np.array(UP_AXES[up][2], float)

    played_leg = np.median(leg_of(places_of(rest, pooled.heads)))
    played_size = float(played_leg / leg_of(at_rest)) if leg_of(at_rest) else 1.0
    neutral = _own_neutral_pose(humanoid, played_size, rest_axes, surveyed) or mean_pose(rest, pooled)
    if neutral.kind == INFERRED or not rig.has_skin:
        clips = [(action.tracks, action.rate) for action in surveyed]
        neutral = with_flat_soles(neutral, clips, vertical, is_modelled=rig.has_units)

    stature = float(stature_of(places_of(rest, neutral.puppet.heads)))
    stylized = is_stylized(neutral.puppet)
    return ClipSurvey(
        humanoid=humanoid,
        neutral=neutral,
        hinges=usual_hinges(neutral, pooled),
        played_size=played_size,
        size=size_of(stature, rig.has_units, options.units, stylized),
        is_stylized=stylized,
        up=up,
        scene_from_clip=scene_from_clip(up, rest_axes),
        stands_at_rest=bool(rest_axes is not None and rest_axes[2] @ vertical > SAME_AXIS),
        actions=[_without_creep(action, vertical, stature) for action in surveyed],
    )


def _played(humanoid: Humanoid, action: ClipAction, options: Options) -> SurveyedAction:
    """Return the samples that are left without calibration poses, and within the frames that are asked for."""
    rate = options.rate or action.rate
    whole = humanoid.tracks(action)
    leading, trailing = calibration_samples(humanoid.puppet, whole.heads, rate, _cycle_of(whole, rate) is not None)
    held = (action.first_frame + leading, action.first_frame + len(whole.heads) - 1 - trailing)
    first, last = frames_within(action.name, options.frames or held, held)
    tracks = whole.at(slice(first - action.first_frame, last + 1 - action.first_frame))
    return SurveyedAction(
        name=action.name,
        action=action.action,
        rate=rate,
        first_frame=first,
        tracks=tracks,
        skipped=leading + trailing,
        calibration=whole.at(slice(1)) if leading else None,
        cycle=_cycle_of(tracks, rate),
    )


def _cycle_of(tracks: JointTracks, rate: float) -> Cycle | None:
    return Cycle.of_joints(tracks.turns, tracks.heads, round(LEAD_IN * rate), round(LEAD_OUT * rate))


def _without_creep(action: SurveyedAction, vertical: Array, stature: float) -> SurveyedAction:
    """Return a cycle that ends a little beside or above its start as one that ends there. It would pop or float off."""
    if not action.cycle:
        return action
    travel = action.cycle.travel
    climb = (travel @ vertical) * vertical
    parts = np.array([travel - climb, climb])
    creep = (length(parts) < stature * np.array(CREEP)) @ parts
    heads = action.tracks.heads - np.linspace(0, creep, action.cycle.count)[:, None]
    cycle = replace(action.cycle, travel=travel - creep)
    return replace(action, tracks=action.tracks._replace(heads=heads), cycle=cycle)


def _likely_ups(rig: ClipRig) -> Array:
    """Return the (12, 3) directions along the axes of the rig's object and of its space."""
    return np.r_[rig.axes.T, -rig.axes.T, np.eye(3), -np.eye(3)]


def _pooled(clips: Sequence[JointTracks]) -> JointTracks:
    stride = 1 + sum(len(tracks.heads) for tracks in clips) // POOLED_SAMPLES
    return JointTracks(*map(np.concatenate, zip(*(tracks.at(slice(None, None, stride)) for tracks in clips))))


def _own_neutral_pose(
    humanoid: Humanoid, played_size: float, rest_axes: Array | None, actions: Sequence[SurveyedAction]
) -> NeutralPose | None:
    """Return the rig's own neutral pose, if it has one. A calibration pose is made for this, and so comes first."""
    rest = humanoid.sized(played_size)
    for (turns,), (heads,) in (action.calibration for action in actions if action.calibration):
        places = places_of(rest, heads)
        if is_neutral(places) and (rest_axes is None or not humanoid.rig.has_skin):
            axes = standing_axes(places, _likely_ups(humanoid.rig))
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
        raise FleshoutError(f"{humanoid.name} is no humanoid, as it stands on four legs; {IF_HUMANOID}")
