"""Open clips for a command, and write what the worker needs of them."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from ..scene.clips import clip_jobs
from ..scene.clips.abstract_source import ALL, ClipSource, NoAnimation
from ..scene.clips.clip_files import open_clip
from ..scene.take.inputs import files_in_use
from ..solver.errors import FleshoutError, listed
from ..solver.retarget.bone_map import BoneMap, fitted_to, read_bone_map
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import spare
from .action_names import says_nothing
from .chatter import blender_chatter_hidden
from .clip_choice import choice_among_files, default_choice, is_library, matching, obvious_choice
from .console import Console
from .inputs import files_beside

LONGEST_POSE = 0.05  # seconds; Mixamo keys a character's rest pose on two frames
SURVEY_RATE = 60  # frames a second, at which a batch compares a clip's length with the frames of other takes


class AskedClip(NamedTuple):
    job: Job
    listing: dict[str, float]  # the seconds of each of the file's actions, whether or not it is in the job
    warnings: list[str]
    is_chosen: bool = True  # if not, the job has a library's first action, only to tell of the rig


def ask_solves(paths: Sequence[Path], arguments: Namespace, console: Console, folder: Path) -> list[AskedClip]:
    """Return a job for the chosen actions of each file. All files are read first, so that a bad one costs no wait."""
    names = arguments.action
    unmatched = list(names)
    asked = []
    for number, path in enumerate(paths):
        with _opened(path, console) as source:
            if not names:
                chosen, warnings = default_choice(source)
            else:
                chosen = choice_among_files(source, names) if len(paths) > 1 else []
                chosen = chosen or source.chosen(names)
                warnings = []
            matched = matching(source, names)
            unmatched = [name for name in unmatched if name not in matched]
            own_folder = folder / str(number)
            own_folder.mkdir()
            job = clip_jobs.ask(source, chosen, _bone_map(source, arguments), arguments.options, own_folder)
            asked.append(AskedClip(job, source.listing(), [*source.warnings, *warnings]))
    if unmatched:
        raise FleshoutError(f"None of the clips has an action {unmatched[0]}; info lists the actions of each.")
    return asked


def ask_info(path: Path, arguments: Namespace, console: Console, folder: Path) -> AskedClip:
    """Return the job that describes the chosen actions."""
    with _opened(path, console) as source:
        listing = source.listing()
        chosen = source.chosen(arguments.action) if arguments.action else obvious_choice(source)
        described = chosen or list(listing)[:1]
        job = clip_jobs.ask_info(source, described, _bone_map(source, arguments), arguments.options, folder)
        return AskedClip(job, listing, source.warnings, bool(chosen))


def list_actions(path: Path, console: Console) -> dict[str, float]:
    with _opened(path, console) as source:
        return source.listing()


def survey_clip(path: Path, arguments: Namespace, console: Console) -> dict[str, Any]:
    """Return why a batch passes the file over, or else its length and, of a library, the actions that are taken."""
    try:
        with _opened(path, console) as source:
            listing = source.listing()
            names = arguments.action
            chosen = choice_among_files(source, names) if names else obvious_choice(source) or source.chosen([ALL])
            has_several = is_library(source)
    except NoAnimation:
        return {"skipped": f"{path.name} is a model without animation."}
    if _is_mere_pose(listing):
        return {"skipped": f"{path.name} is a model with a pose, and no animation."}
    if not chosen:
        return {"skipped": f"{path.name} has no action {listed(names)}."}
    seconds = sum(listing.get(name, 0) for name in chosen)
    return {"frames": round(seconds * SURVEY_RATE), "actions": chosen if has_several and all(chosen) else []}


def is_model(path: Path, console: Console) -> bool:
    """Say whether the file has no animation, or only the pose that its exporter keyed."""
    try:
        return _is_mere_pose(list_actions(path, console))
    except NoAnimation:
        return True


def _is_mere_pose(listing: dict[str, float]) -> bool:
    return bool(listing) and all(seconds < LONGEST_POSE and says_nothing(name) for name, seconds in listing.items())


@contextmanager
def _opened(path: Path, console: Console) -> Iterator[ClipSource]:
    """Open the clip without its importer's chatter, and protect the files that it reads beside itself."""
    console.progress(f"Reading {path.name}")
    with blender_chatter_hidden(), console.errors_hidden():
        _close_if_open(path)
        with open_clip(bpy.context, path) as source:
            spare([*files_beside(path), *files_in_use()])
            yield source


def _close_if_open(path: Path) -> None:
    """Blender appends nothing from its open file, as after `blender -b hero.blend -c fleshout`."""
    open_file = Path(bpy.data.filepath)
    if open_file.is_file() and path.is_file() and open_file.samefile(path):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def _bone_map(source: ClipSource, arguments: Namespace) -> BoneMap:
    """Return the preset that was given for the clip, or an empty map."""
    if not arguments.clip_bone_map:
        return {}
    return fitted_to(read_bone_map(arguments.clip_bone_map), source.rig().character.bones.tolist(), source.name)
