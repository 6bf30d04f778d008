"""From a clip to its solutions. It needs neither bpy nor, unless the clip is noisy, torch.

survey → proportions → for each action: turn the joints → denoise → ground → fingers → plant → finish → judge → Solution

A cycle is padded with itself before those steps and closed after them, so that it still loops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..body.smpl import bundled_shape_of, from_bundled
from ..capture.take import Take
from ..data.motion import Motion
from ..data.motion_cycles import closed_cycle
from ..geometry.rotations import composed, quaternions_from_matrices, without_sign_jumps
from ..judging.motion_verdicts import judge_clip
from ..options import Options
from ..performer import Performer, read_performer
from ..reports.report import Report
from ..retarget.bone_map import BoneMap
from ..retarget.puppet import Pose, Puppet, body_puppet
from ..runtime.progress_callback import Progress, silent
from ..runtime.progress_shares import Advance, begin_stage, in_shares, share_of
from ..solution import Solution
from ..stages.finishing import finish
from ..surroundings import Surroundings
from ..tissue.modes import load_tissue
from .body_turns import body_turns, with_twist_joints
from .clip_fingers import follow_fingers
from .clip_jitter import FINGER_SMOOTHING, is_jittery, moved_along, without_jitter
from .clip_reports import describe_clip, describe_clip_solve, describe_origin
from .clip_survey import ClipSurvey, SurveyedAction, survey_clip
from .grounding import Footing, Grounder
from .humanoid import JointTracks
from .neutral_pose import leg_of, middle_of, places_of
from .planting import Planter
from .proportions import performer_like
from .skeleton_clip import ClipAction, ClipRig


def solve_clips(
    rig: ClipRig,
    actions: Sequence[ClipAction],
    bone_map: BoneMap,
    options: Options,
    progress: Progress = silent,
    around: Surroundings | None = None,
) -> Iterator[Solution]:
    """Yield a solution for each action, all with one performer. An empty `bone_map` is found."""
    advance = begin_stage(progress, "Following the clip")
    follower = _Follower.of(survey_clip(rig, actions, bone_map, options), options)
    for action, of_action in in_shares(follower.survey.actions, advance):
        yield follower.solution(action, around or Surroundings(), of_action)


def describe_clips(rig: ClipRig, actions: Sequence[ClipAction], bone_map: BoneMap, options: Options) -> list[Report]:
    """Return what is found from each action without solving it."""
    follower = _Follower.of(survey_clip(rig, actions, bone_map, options), options)
    survey = follower.survey
    return [describe_clip(survey, action, follower.floor_of(action)) for action in survey.actions]


@dataclass(frozen=True, eq=False)
class _Follower:
    """A body that follows one rig's actions."""

    survey: ClipSurvey
    options: Options
    performer: Performer
    body: Puppet  # the bundled body that is most like the performer
    scale: float  # metres for each of the clip's units, at which its legs are as long as the body's

    @staticmethod
    def of(survey: ClipSurvey, options: Options) -> "_Follower":
        neutral = survey.neutral.puppet
        if options.performer:
            performer = read_performer(Path(options.performer), (options.model, options.dmpl))
        else:
            performer = performer_like(neutral, survey.size.metres, options)
        body = body_puppet(bundled_shape_of(performer.body, performer.shape))
        scale = leg_of(places_of(body, body.heads)) / leg_of(places_of(neutral, neutral.heads))
        return _Follower(survey, options, performer, body, float(scale))

    def floor_of(self, action: SurveyedAction) -> float:
        """Return the floor's height along the clip's vertical, in metres by its unit."""
        tracks = self._in_scene(action)
        pose = self._pose(tracks, action.rate)
        grounded = self._grounder.grounded(pose, tracks, self._footing(action, Surroundings()))
        return self._in_clips_metres(grounded.floor)

    def solution(self, action: SurveyedAction, around: Surroundings, advance: Advance) -> Solution:
        options = self.options
        humanoid = self.survey.humanoid
        tracks = self._in_scene(action)
        pose = self._pose(tracks, action.rate)
        advance(0.1)
        denoising = self._denoising(action, pose)
        if denoising:
            smooth = without_jitter(pose, action.rate, denoising)
            tracks = moved_along(tracks, humanoid.puppet, pose, smooth)
            pose = smooth
        grounded = self._grounder.grounded(pose, tracks, self._footing(action, around))
        pose = grounded.pose
        advance(0.3)
        posed_hands = follow_fingers(pose, humanoid, tracks, denoising * FINGER_SMOOTHING * action.rate)

        contacts = None
        if options.contacts:
            around = _around_samples(action, around)
            planting = share_of(advance, 0.3, 0.9)
            shifts = grounded.foot_shifts
            pose, contacts = self._planter.planted(pose, shifts, action.rate, around, not posed_hands, planting)
        motion = finish(self._motion(action, pose, contacts), options, posed_hands, has_tissue=False)
        if action.cycle:
            travel = self.scale * self.survey.scene_from_clip @ action.cycle.travel
            motion = closed_cycle(motion, replace(action.cycle, travel=travel))
        return self._reported(action, motion, grounded.floor, denoising)

    @cached_property
    def _planter(self) -> Planter:
        return Planter(self.body)

    @cached_property
    def _grounder(self) -> Grounder:
        return Grounder(self.survey, self.body, self.scale)

    def _in_clips_metres(self, height: float) -> float:
        return height / self.scale * self.survey.size.metres

    def _in_scene(self, action: SurveyedAction) -> JointTracks:
        """Return the action's joints in the scene's axes and at the body's size, padded if it is a cycle."""
        turns, heads = action.tracks
        if cycle := action.cycle:
            turns = cycle.padded(turns)
            heads = cycle.padded(heads) + cycle.travelled()[:, None]
        rotation = self.survey.scene_from_clip
        return JointTracks(composed(rotation, turns), self.scale * heads @ rotation.T)

    def _pose(self, tracks: JointTracks, rate: float) -> Pose:
        neutral = self.survey.neutral
        hips = middle_of(places_of(neutral.puppet, tracks.heads), "thigh")
        return Pose(self.body, body_turns(self.body, neutral, self.survey.hinges, tracks, rate), hips)

    def _denoising(self, action: SurveyedAction, pose: Pose) -> float:
        """Return the denoiser's strength. A cycle was keyed or cleaned by hand, and gets none unasked."""
        if self.options.denoise is not None:
            return self.options.denoise
        return float(not action.cycle and is_jittery(pose, action.rate))

    def _footing(self, action: SurveyedAction, around: Surroundings) -> Footing:
        given = self.options.floor
        floor = None if given is None else given / self.survey.size.metres * self.scale
        return Footing(action.rate, floor, self.options.contacts, around.triangles is not None, action.cycle)

    def _motion(self, action: SurveyedAction, pose: Pose, contacts: Array | None) -> Motion:
        performer = self.performer
        with_twist_joints(pose.turns)
        local, pelvis = from_bundled(performer.body, performer.shape, pose.turns, pose.heads()[:, 0])
        return Motion(
            name=action.name,
            performer=performer,
            rate=action.rate,
            first_frame=action.first_frame,
            rotations=without_sign_jumps(quaternions_from_matrices(local)).astype(np.float32),
            translations=pelvis.astype(np.float32),
            tissue=np.zeros((len(pelvis), len(load_tissue().names)), np.float32),
            contacts=contacts,
            warnings=self.survey.warnings,
        )

    def _reported(self, action: SurveyedAction, motion: Motion, floor: float, denoising: float) -> Solution:
        no_points = np.zeros((motion.frame_count, 0, 3), np.float32)
        take = Take(action.name, (), no_points, action.rate, first_frame=action.first_frame)
        report = describe_clip(self.survey, action, self._in_clips_metres(floor))
        report |= describe_clip_solve(motion, denoising, self.options.tissue)
        report |= describe_origin(self.survey, self.scale, floor)
        solution = Solution.of(motion, take=take, labels=(), markers=no_points, report=report)
        return solution.with_verdict(judge_clip(motion, is_up_given=self.options.up is not None))


def _around_samples(action: SurveyedAction, around: Surroundings) -> Surroundings:
    """Return the surroundings of the samples that are solved, with those of a cycle's padding."""
    around = around.within(action.first_frame, len(action.tracks.heads))
    if action.cycle and around.contacts is not None:
        return replace(around, contacts=action.cycle.padded(around.contacts))
    return around
