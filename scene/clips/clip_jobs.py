"""Ask the worker to solve or describe a source's actions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...solver.runtime.worker import Job
from ...solver.storage.records import write_record
from .abstract_source import ClipSource


def ask(
    source: ClipSource,
    names: Sequence[str],
    bone_map: Mapping[str, str],
    options: dict[str, Any],
    folder: Path,
) -> Job:
    """Return the job that solves the actions which `names` mean. Its `outs` are their solves, in `folder`."""
    arguments = _arguments(source, names, bone_map, options, folder)
    outs = [folder / f"clip-solve-{number}.npz" for number in range(len(arguments["actions"]))]
    return Job("solve_clips", source.name, {**arguments, "outs": outs})


def ask_info(
    source: ClipSource,
    names: Sequence[str],
    bone_map: Mapping[str, str],
    options: dict[str, Any],
    folder: Path,
) -> Job:
    """Return the job that answers with a report for each of those actions."""
    return Job("read_clips", source.name, _arguments(source, names, bone_map, options, folder))


def _arguments(
    source: ClipSource,
    names: Sequence[str],
    bone_map: Mapping[str, str],
    options: dict[str, Any],
    folder: Path,
) -> dict[str, Any]:
    """Write the rig and the actions, of which only one is in memory at a time."""
    chosen = source.chosen(names)
    rig = folder / "clip-rig.npz"
    write_record(source.rig(), rig)
    actions = [folder / f"clip-action-{number}.npz" for number in range(len(chosen))]
    for name, path in zip(chosen, actions):
        write_record(source.action(name), path)
    return {"rig": rig, "actions": actions, "bone_map": dict(bone_map), "options": options}
