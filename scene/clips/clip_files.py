"""Open a file of a skeleton's animation, without a trace in the user's own file."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import bpy

from ...solver.errors import FleshoutError, listed
from ...solver.retarget.names import means, named_maps
from ..blender.datablocks import all_datablocks
from ..blender.failures import cause_of
from .abstract_source import ClipSource, NoAnimation
from .bvh_source import BvhSource
from .clip_imports import ImportedFile, import_clip
from .clip_limits import check_file_size
from .clip_skeletons import ClipSkeleton, drivers_of, skeletons_among
from .clip_sources import RigSource, is_animated
from .hidden_scene import working_in

LIMB_PARTS = ("thigh", "calf", "foot", "upperarm", "lowerarm", "hand")


@contextmanager
def open_clip(context: bpy.types.Context, path: Path) -> Iterator[ClipSource]:
    """Yield the file's skeleton and actions. All that was imported for that is removed afterwards."""
    path = Path(path)
    if not path.is_file():
        raise FleshoutError(f"{path} does not exist; check its name." if not path.exists() else f"{path} is no file.")
    check_file_size(path)
    if path.suffix.lower() == ".bvh":
        with _reading(path):
            source: ClipSource = BvhSource(path)
        yield source
        return

    before = all_datablocks()
    taken_names = set(bpy.data.objects.keys())
    try:
        scene = bpy.data.scenes.new("Fleshout's clip")
        with working_in(scene) as hidden, _reading(path):
            imported = import_clip(hidden, path)
    except BaseException:
        bpy.data.batch_remove(all_datablocks() - before)
        raise
    added = all_datablocks() - before  # now, so that what the caller makes in the block stays
    try:
        yield _source(path, imported, {obj: _name_in_file(obj, taken_names) for obj in scene.objects})
    finally:
        bpy.data.batch_remove(added)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Word an importer's failure, and keep what it prints out of a command's output."""
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    except (RuntimeError, OSError) as error:
        raise FleshoutError(f"{path.name} cannot be read as a clip ({cause_of(error)}); export it again.") from error


def _name_in_file(obj: Any, taken_names: Collection[str]) -> str:
    """Return the object's name without the number that Blender added because the user has an object of that name."""
    plain = re.sub(r"\.\d{3}$", "", obj.name)
    return plain if plain in taken_names else obj.name


def _source(path: Path, imported: ImportedFile, names: dict[Any, str]) -> ClipSource:
    """Return the source of the animated skeleton that is most like a person's."""
    skeletons = skeletons_among(names)
    if not skeletons:
        raise NoAnimation(f"{path.name} has no skeleton; choose a file with an animated armature.")
    actions = {skeleton: imported.actions_of(skeleton) for skeleton in skeletons}
    animated = [skeleton for skeleton in skeletons if actions[skeleton] or is_animated(skeleton)]
    if not animated:
        raise NoAnimation(f"{path.name} has a skeleton and no animation; export it again with its animation.")
    chosen, *others = sorted(animated, key=_merit, reverse=True)

    source = RigSource(path.name, path.stem, imported.stand_of(chosen), chosen, actions[chosen])
    rivals = [names[other.main] for other in others if _merit(other)[:2] == _merit(chosen)[:2]]
    if rivals:
        choice = f"{names[chosen.main]} was read, and not {listed(rivals)}"
        advice = "for another, import the file in Blender and pick its armature"
        source.warnings.append(f"{path.name} has several animated skeletons, of which {choice}; {advice}.")
    if any(curve in imported.muted_drivers for obj in chosen.movers for curve in drivers_of(obj)):
        cause = "has drivers that need Python, which were not run, so its motion may differ"
        source.warnings.append(f"{path.name} {cause}; bake its action, or open the file and pick its armature.")
    return source


def _merit(skeleton: ClipSkeleton) -> tuple[bool, bool, bool, int]:
    """Return what speaks for a skeleton, the weightiest first: a person's bones, playing now, an armature, its size."""
    names = skeleton.names
    is_humanoid = bool(named_maps(names)) or all(any(means(name, part) for name in names) for part in LIMB_PARTS)
    return is_humanoid, is_animated(skeleton), skeleton.rig is not None, len(names)
