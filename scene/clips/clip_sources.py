"""A skeleton in a scene as a source of clips. The scene is the user's, or a hidden one that a file was imported to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.clips.skeleton_clip import ClipAction, ClipRig
from ...solver.errors import FleshoutError
from ..blender.animation import Curves
from ..blender.playback import enabled, go_to
from ..blender.timing import frame_rate
from .abstract_source import PLAYED, ClipSource
from .action_playing import Paths, playing_alone, posed_paths
from .clip_limits import check_bone_count, check_frame_count
from .clip_rates import rate_of_keys
from .clip_sampling import sample_skinning
from .clip_skeletons import ClipSkeleton, skeleton_of_rig
from .hidden_scene import working_in
from .keyed_actions import KeyedAction, blender_actions
from .played_animation import is_animated, played_key_frames, plays_more_than_an_action, span_of_movers

LAST_FRAME = 1_048_574  # Blender's timeline reaches no further either way


@dataclass(frozen=True)
class Stand:
    """Where a skeleton stands, and what that scene's numbers mean."""

    scene: bpy.types.Scene
    frames_per_second: float  # of the timeline that the keys are on
    rate: float | None  # that the animation is said to have
    metres: float = 1.0  # in the scene's unit
    is_imported: bool = False  # whether an importer has set each channel as the file has it where nothing keys it

    @staticmethod
    def of(scene: bpy.types.Scene, settings: bpy.types.Scene) -> "Stand":
        """Return a stand in a scene, with the rate and the unit of the scene `settings`."""
        return Stand(scene, frame_rate(settings), frame_rate(settings), settings.unit_settings.scale_length)


class RigSource(ClipSource):
    """A skeleton that Blender plays."""

    def __init__(
        self, name: str, title: str, stand: Stand, skeleton: ClipSkeleton, actions: dict[str, KeyedAction]
    ) -> None:
        super().__init__(name, title)
        check_bone_count(name, len(skeleton.names))
        self._stand = stand
        self._skeleton = skeleton
        self._actions = actions
        self.prefers_played = plays_more_than_an_action(skeleton)  # whether PLAYED is meant if no action is named

    def listing(self) -> dict[str, float]:
        spans = {name: action.span for name, action in self._actions.items()}
        return {name: (last - first) / self._stand.frames_per_second for name, (first, last) in spans.items()}

    def rig(self) -> ClipRig:
        return self._rest[0]

    def action(self, name: str) -> ClipAction:
        if name == PLAYED:
            return self.played()
        action = self._actions[name]
        is_one_of_many = self._obvious_action != name
        playing = playing_alone(self._skeleton, action, self._stale_paths)
        return self._sampled(name if is_one_of_many else self.title, name, action.span, action.key_frames, playing)

    def played(self) -> ClipAction:
        """Sample all that the skeleton plays in its scene, with NLA strips, constraints and drivers."""
        if self._stand.is_imported:
            return super().played()
        if not is_animated(self._skeleton):
            advice = "choose one of its actions" if self._actions else "pick an armature that is animated"
            raise FleshoutError(f"{self.name} plays no animation; {advice}.")
        keys = played_key_frames(self._skeleton)
        return self._sampled(self.title, PLAYED, self._played_span(), keys, nullcontext())

    def active_action(self) -> str | None:
        main = self._skeleton.main
        playing = Curves.playing_on(main)
        own_actions = {keyed.curves[main].action: name for name, keyed in self._actions.items() if main in keyed.curves}
        return own_actions.get(playing.action) if playing else None

    def _obvious(self) -> str | None:
        return PLAYED if self.prefers_played else self._obvious_action

    @cached_property
    def _obvious_action(self) -> str | None:
        """The one action, or the only one that moves. Exporters often add a pose to a file's animation."""
        moving = list(islice((name for name, action in self._actions.items() if not action.is_still), 2))
        candidates = moving or list(self._actions)
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _stale_paths(self) -> Paths:
        """The armature's channels that any action may have left posed."""
        posed = {} if self._stand.is_imported else posed_paths(self._actions.values())
        return {owner: paths for owner, paths in posed.items() if owner == self._skeleton.rig}

    @cached_property
    def _rest(self) -> tuple[ClipRig, Array]:
        """The rig, and its (B, 4, 4) world_from_joint."""
        with self._at_start() as context:
            rest = self._skeleton.at_rest()
            if not np.isfinite(rest).all() or not np.linalg.det(rest).any():
                raise FleshoutError(f"The skeleton of {self.name} has no size; give it a scale above zero.")
            return self._skeleton.read(context, self.name, self._stand.metres), rest

    @contextmanager
    def _at_start(self) -> Iterator[bpy.types.Context]:
        """Put the objects where their animation starts, so that nothing depends on the frame that the user is on."""
        scene = self._stand.scene
        with working_in(scene) as context, enabled(scene, self._skeleton.movers):
            go_to(scene, self._played_span()[0])
            yield context

    def _played_span(self) -> tuple[float, float]:
        """Return the first and last frame of all that moves the skeleton, or else of the scene."""
        scene = self._stand.scene
        return span_of_movers(self._skeleton) or (scene.frame_start, scene.frame_end)

    def _sampled(
        self, title: str, name: str, span: tuple[float, float], keys: Array, playing: AbstractContextManager[None]
    ) -> ClipAction:
        """Sample a span of frames, at the rate of the (K,) frames that have keys."""
        stand = self._stand
        subject = self.name if title == self.title else f"{title} of {self.name}"
        first, last = span
        if not np.isfinite([first, last, *keys]).all():
            raise FleshoutError(f"{subject} has a key at no time; export it again.")
        rate = rate_of_keys((keys if len(keys) else np.array(span)) / stand.frames_per_second, stand.rate)
        count = round((last - first) / stand.frames_per_second * rate) + 1
        check_frame_count(subject, len(self._skeleton.names), count)
        if max(abs(first), abs(last)) > LAST_FRAME:
            raise FleshoutError(f"{subject} has keys beyond the end of Blender's timeline; move them to its start.")

        frames = np.linspace(first, last, count)
        rest = self._rest[1]
        with self._at_start(), playing:
            skinning = sample_skinning(stand.scene, self._skeleton, frames, rest, stand.metres)
        is_finite = np.isfinite(skinning.sum(axis=(1, 2, 3)))
        if not is_finite.all():
            frame = frames[is_finite.argmin()]
            raise FleshoutError(f"{subject} has a pose that is not a number at frame {frame:.0f}; mend its keys there.")
        return ClipAction(title, name, rate, round(first / stand.frames_per_second * rate), skinning)


def source_of_rig(context: bpy.types.Context, armature: bpy.types.Object) -> RigSource:
    """Return the source of an armature in the scene. If no action is named, it gives all that the armature plays."""
    rig: Any = armature
    if rig.type != "ARMATURE" or not rig.data.bones:
        raise FleshoutError(f"{rig.name} has no bones; pick an animated armature.")
    if rig.mode == "EDIT":
        raise FleshoutError(f"{rig.name} is in Edit Mode, where it does not move; leave that, and try again.")
    skeleton = skeleton_of_rig(rig, rig.name)
    actions = blender_actions(skeleton, {action: action.name for action in bpy.data.actions})
    source = RigSource(rig.name, rig.name, Stand.of(context.scene, context.scene), skeleton, actions)
    source.prefers_played = is_animated(skeleton) or not actions
    return source
