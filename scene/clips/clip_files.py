"""Open a file of a skeleton's animation, without a trace in the user's own file."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from ...solver.capture.registry import TEXT_SUFFIXES
from ...solver.errors import listed
from ...solver.retarget.names import means, named_maps
from ..blender.datablocks import all_datablocks, without_number
from .abstract_source import ClipSource, NoAnimation
from .bvh_source import BvhSource
from .clip_imports import import_clip, reading
from .clip_skeletons import ClipSkeleton, skeletons_among
from .clip_sources import RigSource
from .hidden_scene import working_in
from .imported_files import ImportedFile
from .keyed_actions import KeyedAction
from .motive_source import MotiveSource
from .played_animation import is_animated
from .shared_skeletons import performers_warning

# The formats that need no importer. Each has one action, which is named after its file.
TEXT_SOURCES: dict[str, Callable[[Path], ClipSource]] = {".bvh": BvhSource} | dict.fromkeys(TEXT_SUFFIXES, MotiveSource)
LIMB_PARTS = ("thigh", "calf", "foot", "upperarm", "lowerarm", "hand")


@contextmanager
def open_clip(context: bpy.types.Context, path: Path) -> Iterator[ClipSource]:
    """Yield the file's skeleton and actions. All that was imported for that is removed afterwards."""
    path = Path(path)
    if source_type := TEXT_SOURCES.get(path.suffix.lower()):
        with reading(path, "a clip"):
            source = source_type(path)
        yield source
        return

    before = all_datablocks()
    taken_names = set(bpy.data.objects.keys())
    try:
        scene = bpy.data.scenes.new("Fleshout's clip")
        with working_in(scene) as hidden, reading(path, "a clip"):
            imported = import_clip(hidden, path)
    except BaseException:
        bpy.data.batch_remove(all_datablocks() - before)
        raise
    added = all_datablocks() - before  # now, so that what the caller makes in the block stays
    try:
        yield _source(path, imported, {obj: _name_in_file(obj, taken_names) for obj in scene.objects})
    finally:
        bpy.data.batch_remove(added)


def _name_in_file(obj: Any, taken_names: Collection[str]) -> str:
    """Return the object's name without the number that Blender added because the user has an object of that name."""
    plain = without_number(obj.name)
    return plain if plain in taken_names else obj.name


def _source(path: Path, imported: ImportedFile, names: dict[Any, str]) -> ClipSource:
    """Return the source of the animated skeleton that is most like a person's."""
    skeletons = skeletons_among(names)
    if not skeletons:
        raise NoAnimation(f"{path.name} has no skeleton; choose a file with an animated armature.")
    actions = {skeleton: imported.actions_of(skeleton) for skeleton in skeletons}
    merits = {each: _merit(each, actions[each]) for each in skeletons if actions[each] or is_animated(each)}
    if not merits:
        what = "a skeleton and no" if any(skeleton.rig for skeleton in skeletons) else "no"
        raise NoAnimation(f"{path.name} has {what} animation; export it again with its animation.")
    chosen, *others = sorted(merits, key=merits.__getitem__, reverse=True)

    source = RigSource(path.name, path.stem, imported.stand_of(chosen), chosen, actions[chosen])
    source.warnings += imported.warnings_of(chosen) + performers_warning(path.name, chosen.names, chosen.parents)
    if rivals := [names[other.main] for other in others if merits[other].is_rival_of(merits[chosen])]:
        choice = f"{names[chosen.main]} was read, and not {listed(rivals)}"
        advice = "for another, import the file in Blender and pick its armature"
        source.warnings.append(f"{path.name} has several animated skeletons, of which {choice}; {advice}.")
    return source


class _Merit(NamedTuple):
    """What speaks for a skeleton being the one that is meant, the weightiest first."""

    is_humanoid: bool  # by its bones' names
    moves: bool
    is_playing: bool  # as its file was saved
    is_armature: bool
    bones: int

    def is_rival_of(self, best: "_Merit") -> bool:
        return self[:4] == best[:4]


def _merit(skeleton: ClipSkeleton, actions: dict[str, KeyedAction]) -> _Merit:
    names = skeleton.names
    is_playing = is_animated(skeleton)
    moves = is_playing or not all(action.is_still for action in actions.values())
    is_humanoid = bool(named_maps(names)) or all(any(means(name, part) for name in names) for part in LIMB_PARTS)
    return _Merit(is_humanoid, moves, is_playing, skeleton.rig is not None, len(names))
