"""Read what objects, bones and properties play in many frames, by the quickest way that gives Blender's own result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.filters import evenly_spaced
from ...solver.runtime.log import LOG
from ...solver.runtime.progress_shares import Advance, unwatched
from .bulk import pose_matrices
from .bulk_playback import BulkPlayback
from .driver_expressions import NeedsPlayback
from .playback import play
from .timing import is_time_stretched

CHECKED_FRAMES = 7  # in which what was worked out in bulk is compared with Blender's own
FEWEST_BULK_FRAMES = 3 * CHECKED_FRAMES  # fewer are played sooner than they are worked out and checked
# The difference that is allowed, as a share of the largest value or of 1. It is well above rounding, because in bulk a
# frame within SAME_FRAME of a key takes that key's value.
AGREEMENT = 1e-3

Property = tuple[Any, str] | None  # a struct and a name, or a datablock and `["name"]`; a missing one reads as zero


class Samples(NamedTuple):
    world_from_objects: Array  # (F, O, 4, 4)
    rig_from_bones: Array  # (F, B, 4, 4)
    values: Array  # (F, P)


@dataclass(frozen=True)
class Sampled:
    """What is to be read."""

    objects: Sequence[Any]  # the first is the rig, if there are bones
    bones: Sequence[str] = ()
    properties: Sequence[Property] = ()
    meshes: Sequence[Any] = ()  # the objects whose shape keys are among those

    def empty(self, frame_count: int) -> Samples:
        """Each bone's matrices lie together in memory, since most work on them goes bone by bone."""
        return Samples(
            np.empty((frame_count, len(self.objects), 4, 4)),
            np.empty((len(self.bones), frame_count, 4, 4)).swapaxes(0, 1),
            np.zeros((frame_count, len(self.properties)), np.float32),
        )


def custom_properties(block: Any, names: Sequence[str]) -> list[Property]:
    return [(block, f'["{bpy.utils.escape_identifier(name)}"]') if name in block else None for name in names]


def sample_motion(scene: bpy.types.Scene, wanted: Sampled, frames: Array, advance: Advance = unwatched) -> Samples:
    """Return what the scene plays at (F,) frames. `advance` is told the share that is done."""
    if len(frames) < FEWEST_BULK_FRAMES or is_time_stretched(scene):
        return _played(scene, wanted, frames, advance)
    checked = evenly_spaced(np.arange(len(frames)), CHECKED_FRAMES)
    played = _played(scene, wanted, frames[checked], unwatched)  # first, as it shows which drivers are invalid
    try:
        samples = _in_bulk(wanted, frames, advance)
        for own, blenders in zip(samples, played):
            if not _agree(own[checked], blenders):
                raise NeedsPlayback("something beside its keys, drivers and constraints")
    except NeedsPlayback as cause:
        LOG.debug("%s is played frame by frame because of %s", wanted.objects[0].name, cause)
    else:
        return samples
    return _played(scene, wanted, frames, advance)


def _agree(own: Array, blenders: Array) -> bool:
    """Compare each column of matrices by itself, as translations have another unit than axes do."""
    other_axes = tuple(range(blenders.ndim - 1))
    tolerances = AGREEMENT * np.abs(blenders).max(axis=other_axes, initial=1)
    return bool((np.abs(own - blenders) <= tolerances).all())


def _in_bulk(wanted: Sampled, frames: Array, advance: Advance) -> Samples:
    playback = BulkPlayback(frames)
    samples = wanted.empty(len(frames))
    for column, obj in enumerate(wanted.objects):
        samples.world_from_objects[:, column] = playback.world_from_object(obj)
    step_count = len(wanted.bones) + len(wanted.properties)
    if wanted.bones:
        names = np.array(wanted.bones)
        for step, (name, matrices) in enumerate(playback.rig_from_bones(wanted.objects[0], set(wanted.bones))):
            samples.rig_from_bones[:, names == name] = matrices[:, None]
            advance(step / step_count)
    for column, found in enumerate(wanted.properties):
        if found:
            samples.values[:, column] = playback.values(*found)
        advance((len(wanted.bones) + column) / step_count)
    return samples


def _played(scene: bpy.types.Scene, wanted: Sampled, frames: Array, advance: Advance) -> Samples:
    samples = wanted.empty(len(frames))
    rig = wanted.objects[0]
    rows = [rig.pose.bones.find(name) for name in wanted.bones]
    needed = [*wanted.objects, *wanted.meshes]
    skipped = [obj for obj in scene.objects if obj not in needed]  # Blender still evaluates any that those depend on
    for index in play(scene, frames, needed, skipped):
        samples.world_from_objects[index] = [obj.matrix_world for obj in wanted.objects]
        if rows:
            samples.rig_from_bones[index] = pose_matrices(rig)[rows]
        samples.values[index] = [found[0].path_resolve(found[1]) if found else 0 for found in wanted.properties]
        advance(index / len(frames))
    return samples
