"""Ask the worker to solve or describe a source's actions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...solver.retarget.bone_map import BoneMap
from ...solver.runtime.worker import Job
from ...solver.storage.records import write_record
from .abstract_source import ClipSource


def ask(source: ClipSource, names: Sequence[str], bone_map: BoneMap, options: dict[str, Any], folder: Path) -> Job:
    """Return the job that solves the actions which `names` mean. Its `outs` are their solves, in `folder`."""
    arguments = ask_info(source, names, bone_map, options, folder).arguments
    outs = [folder / f"clip-solve-{number}.npz" for number in range(len(arguments["actions"]))]
    return Job("solve_clips", source.name, {**arguments, "outs": outs})


def ask_info(source: ClipSource, names: Sequence[str], bone_map: BoneMap, options: dict[str, Any], folder: Path) -> Job:
    """Return the job that answers with a report for each of those actions. Only one is in memory at a time."""
    chosen = source.chosen(names)
    rig = folder / "clip-rig.npz"
    write_record(source.rig(), rig)
    actions = [folder / f"clip-action-{number}.npz" for number in range(len(chosen))]
    for name, path in zip(chosen, actions):
        write_record(source.action(name), path)
    return Job("read_clips", source.name, {"rig": rig, "actions": actions, "bone_map": bone_map, "options": options})
