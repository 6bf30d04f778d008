"""Read and solve the files and armatures of one import, and only then add them all to the scene."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import bpy

from ..cli.action_warnings import summed_up
from ..scene.blender import roles
from ..scene.blender.preferences import preferred_options
from ..scene.blender.viewing import present
from ..scene.clips import clip_jobs
from ..scene.clips.abstract_source import PLAYED, ClipSource
from ..scene.settings import solve_options
from ..scene.take import libraries, reports
from ..scene.take.bake import add_solved_take
from ..scene.take.clip_origins import ClipOrigin
from ..scene.take.compaction import form_of_rigs
from ..scene.take.inputs import note_input
from ..scene.take.marker_empties import add_take
from ..solver.capture.take_arrays import read_take
from ..solver.clips.skeleton_clip import ClipRig
from ..solver.errors import FleshoutError, WorkerError, counted
from ..solver.reports.report import Report, merged
from ..solver.reports.verdict_lines import doubt_lines
from ..solver.retarget.bone_map import BoneMap
from ..solver.runtime.worker import Job
from ..solver.solution import Solution, read_solution, read_solutions
from ..solver.storage.records import read_record
from . import refusals
from .failed_solves import note_failure
from .running import JobOperator, Work, report_warnings
from .take_jobs import announce
from .takes import show_newest_alone


class _Markers(NamedTuple):
    """What the worker made of a marker file."""

    path: Path
    arrays: Path  # a solve, or the markers alone
    unsolved_report: Report | None  # None for a solve
    failure: str = ""  # why it has none, if one was tried


class _SolvedAction(NamedTuple):
    origin: ClipOrigin
    solve: Path
    warnings: list[str]  # of the reader

    def solution(self) -> Solution:
        return read_solution(self.solve).with_warnings(*self.warnings)


class Offer(NamedTuple):
    """One of a file's several actions, of which the user has yet to choose."""

    path: Path
    action: str
    seconds: float


@dataclass
class Intake:
    """One import. If it was clicked, a file with several actions and no choice among them ends up in `offers`."""

    operator: JobOperator
    folder: Path
    options: dict[str, Any]
    bone_map: BoneMap = field(default_factory=dict)
    offers: list[Offer] = field(default_factory=list)
    _markers: list[_Markers] = field(default_factory=list)
    _actions: list[_SolvedAction] = field(default_factory=list)
    _has_refusals: bool = False

    def run(self, clips: Sequence[ClipOrigin], marker_files: Sequence[Path] = (), solve: bool = True) -> Work:
        """After a click, a clip that is refused does not stop the rest. `solve` is whether markers are solved."""
        sources: list[Path | ClipOrigin] = [*marker_files, *clips]
        failures = []
        for each in self.operator.counting(sources):
            folder = Path(mkdtemp(dir=self.folder))
            if isinstance(each, Path):
                yield from self._read_markers(each, solve, folder / "take.npz")
                continue
            try:
                yield from self._solve_clip(each, folder)
            except FleshoutError as error:
                if isinstance(error, WorkerError) or not self.operator.is_clicked:
                    raise
                failures.append(error)
        if len(failures) == len(sources):
            raise failures[0]
        if not self._has_refusals:
            refusals.forget()
        for markers in self._markers:
            self._add_markers(markers, solve)
        if len(self._actions) > 1:
            self._add_library()
        elif self._actions:
            self._add_clip()
        if self.operator.is_clicked and self.has_takes:
            show_newest_alone(bpy.context)
        report_warnings(self.operator, map(str, failures))

    @property
    def has_takes(self) -> bool:
        return bool(self._markers or self._actions)

    def _read_markers(self, path: Path, solve: bool, out: Path) -> Work:
        """A take that cannot be solved is still read, with the reason as a warning, so that it can be mended."""
        arguments = {"source": {"file": path}, "options": self.options | preferred_options(), "out": out}
        failure = ""
        if solve:
            failure = yield Job("try_solve", path.name, arguments)
            if not failure:
                self._markers.append(_Markers(path, out, None))
                return
        report = yield Job("read", path.name, arguments)
        self._markers.append(_Markers(path, out, merged(report, {"warnings": [failure] if failure else []}), failure))

    def _solve_clip(self, origin: ClipOrigin, folder: Path) -> Work:
        options = solve_options.for_clips(self.options | preferred_options())
        with origin.opened(bpy.context) as source:
            is_undecided = self.operator.is_clicked and not origin.actions
            if is_undecided and origin.path and (choices := _choices_in(source)):
                self.offers += [Offer(origin.path, name, seconds) for name, seconds in choices.items()]
                return
            job = clip_jobs.ask(source, origin.actions, self.bone_map, options, folder)
        try:
            yield job
        except FleshoutError as error:
            if not isinstance(error, WorkerError):
                self._note_refusal(origin, str(error), job)
            raise
        self._actions += [_SolvedAction(origin, solve, source.warnings) for solve in job.arguments["outs"]]

    def _note_refusal(self, origin: ClipOrigin, reason: str, job: Job) -> None:
        if self._has_refusals:
            refusals.REFUSAL.origins.append(origin)
        else:
            refusals.remember(origin, reason, read_record(ClipRig, job.arguments["rig"]), self.bone_map, self.options)
        self._has_refusals = True

    def _add_markers(self, markers: _Markers, solve: bool) -> None:
        context = bpy.context
        report = markers.unsolved_report
        if report is None:
            solutions = read_solutions(markers.arrays)
            root = add_solved_take(context, solutions, self.options)
            announce(self.operator, [solution.report for solution in solutions])
        else:
            root = add_take(context.scene, *read_take(markers.arrays))
            solve_options.remember_options(root, self.options)
            reports.show_report(root, report)
            if markers.failure:
                note_failure(root, markers.failure)
            context.scene.frame_set(context.scene.frame_current)
            present(context, root)
            roles.select_only(context, root)
            layout = f"{report['layout']} layout" if report["layout"] else "to be labelled"
            self.operator.report({"INFO"}, f"{report['take']}: {len(report['labels'])} markers, {layout}")
            report_warnings(self.operator, report["warnings"] if solve else [])
        note_input(root, "recording", markers.path)
        self._announce_compaction(root)

    def _add_clip(self) -> None:
        (action,) = self._actions
        armature = action.origin.find_armature(bpy.context.scene)
        root = add_solved_take(bpy.context, [action.solution()], self.options, armature)
        if action.origin.path:
            note_input(root, "recording", action.origin.path)
        announce(self.operator, [reports.last_report(root)])
        self._announce_compaction(root)

    def _announce_compaction(self, root: bpy.types.Object) -> None:
        if form_of_rigs(root):
            advice = "to key its bones by hand or to play it in slow motion, click Source > Key Every Sample"
            self.operator.report({"INFO"}, f"{root.name} is long, so it is keyed compactly; {advice}.")

    def _add_library(self) -> None:
        context = bpy.context
        library = libraries.add_library(context.scene, self._library_name())
        roots = []
        for action in self._actions:
            root = libraries.add_to_library(context, library, action.solution(), self.options)
            note_input(root, "recording", action.origin.path)
            roots.append(root)
        libraries.switch_to(context, roots[0])
        roles.select_only(context, roles.own(roots[0], roles.RIG))
        present(context, roots[0])
        self.operator.report({"INFO"}, f"{library.name}: {counted(len(roots), 'take')}, shown one at a time")
        solved = {root.name: reports.last_report(root) for root in roots}
        warnings = {name: doubt_lines(report) + report["warnings"] for name, report in solved.items()}
        report_warnings(self.operator, summed_up(warnings))

    def _library_name(self) -> str:
        """Return the name of its one file, or else that of the first file's folder."""
        paths = list(dict.fromkeys(each.origin.path for each in self._actions if each.origin.path))
        return paths[0].stem if len(paths) == 1 else paths[0].parent.name or "Clips"


def _choices_in(source: ClipSource) -> dict[str, float]:
    """Return the seconds of each action to choose from, or nothing if only one moves. A scene's NLA comes first."""
    listing = source.listing()
    if sum(seconds > 0 for seconds in listing.values()) < 2:
        return {}
    with suppress(FleshoutError):  # no action goes without saying
        if source.chosen([]) == [PLAYED]:
            return {PLAYED: 0.0} | listing
    return listing
