"""Survey the takes, calibrate each performer, solve what is not done, and write the index."""

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ...solver.body.smpl import SmplBody, load_model
from ...solver.capture.layout_lookup import find_layout, is_example
from ...solver.capture.registry import WRITE_SUFFIXES
from ...solver.clips.skeleton_clip import IF_HUMANOID
from ...solver.declarations import Evidence
from ...solver.errors import FleshoutError, counted, listed
from ...solver.export.choices import AMASS
from ...solver.judging.verdict import DOUBTFUL, GOOD
from ...solver.performer import read_performer
from ...solver.reports.report import seconds_of
from ...solver.reports.verdict_lines import is_doubtful
from ...solver.runtime.worker import Job
from ...solver.storage.drafts import check_spared, scratch
from ..console import Console
from ..inputs import named_inputs
from ..outputs import check_choices, drafts_of
from ..parser import BATCH_KINDS, narrowed_to
from ..solving import check_joined, check_set, write_report
from ..usage import given_on
from .calibrations import (
    calibration_notes,
    calibration_record,
    is_calibrated,
    must_calibrate_again,
    shares_performer,
    unsound_takes,
)
from .earlier_outputs import written_names
from .edit_names import EditNames
from .fingerprints import calibration_fingerprint, output_fingerprint, survey_fingerprint
from .folder import Item, find_takes, remove_drafts, writes_takes
from .groups import Group, find_groups
from .index import INDEX_PAGE, INDEX_TABLE, Row, write_index
from .passes import into_passes
from .pools import StepResult, allowed_cores, dask_pool, local_pool, result_of, run_step
from .records import PERFORMERS, RECORDS, REPORTS, WROTE_TAKES, Record, read_record, write_record
from .videos import is_reference_video, is_video

REPORT_FORMATS = (".json", ".html", ".png")  # each take's report, its page and its thumbnail
MOST_DOUBTS = 10  # in the last lines; the index has them all

Key = TypeVar("Key")


@dataclass(frozen=True)
class Outcome:
    summary: str
    failed: int  # takes
    doubts: list[str]  # a line on each doubtful take


def run_batch(arguments: Namespace, console: Console) -> Outcome:
    items = _chosen_items(arguments, console)
    _check_outputs(arguments, items)
    _check_inputs(arguments)
    if unused := _unused_flags(arguments, items):
        console.say(f"No file in {arguments.folder} is of a kind that {listed(unused)} can act on.")
    remove_drafts(arguments.output)
    if writes_takes(arguments.format):
        write_record(arguments.output / RECORDS / WROTE_TAKES, {})

    if arguments.scheduler:
        hosts = 0
        threads = arguments.cores or 1
        pool = dask_pool(arguments.scheduler)
    else:
        cores = arguments.cores or allowed_cores()
        hosts = min(cores, len(items))
        threads = cores // hosts
        pool = local_pool(hosts)
    with pool as executor:
        batch = _Batch(arguments, console, items, executor, hosts, threads)
        batch.survey()
        batch.calibrate()
        try:
            batch.solve()
        finally:
            page = write_index(arguments.output, batch.rows())

    if not (batch.solved or batch.failures):
        raise FleshoutError(f"{arguments.folder} holds nothing to solve; {page} says why each file was passed over.")
    if arguments.report:
        _write_joint_report([item for item in items if item in batch.solved], arguments, console)
    return Outcome(f"{batch.tally()}; see {page}", len(batch.failures), batch.doubt_lines())


def _chosen_items(arguments: Namespace, console: Console) -> list[Item]:
    """Return the takes of the kind that was asked for. Their outputs have the same names with or without the rest."""
    items = find_takes(arguments.folder, arguments.output, arguments.format, named_inputs(arguments))
    chosen = [item for item in items if not arguments.only or item.evidence is BATCH_KINDS[arguments.only]]
    if not arguments.only:
        others = [item.take for item in items if item.evidence is not Evidence.VIDEO]
        shown = {item for item in items if is_video(item.take) and is_reference_video(item.take, others)}
        chosen = [item for item in items if item not in shown]
        if shown:
            console.say(f"Left alone: {counted(len(shown), 'video')} named after takes, which --only videos solves.")
    if not chosen:
        raise FleshoutError(f"{arguments.folder} holds no {arguments.only}; leave out --only.")
    return chosen


def _check_outputs(arguments: Namespace, items: list[Item]) -> None:
    """Refuse outputs that cannot be made, or that would overwrite an input."""
    check_choices(arguments, [items[0].output(suffix) for suffix in arguments.format])
    inputs = named_inputs(arguments)
    outputs = [item.output(suffix) for item in items for suffix in arguments.format]
    outputs += [item.report(suffix) for item in items for suffix in REPORT_FORMATS]
    outputs += [arguments.output / name for name in (INDEX_TABLE, INDEX_PAGE)]
    check_spared(outputs, [*inputs, *(item.take for item in items)])
    in_use = [*inputs, *(arguments.output / name for name in (RECORDS, REPORTS, PERFORMERS))]
    if arguments.report and any(arguments.report.resolve().is_relative_to(path.resolve()) for path in in_use):
        raise FleshoutError(f"{arguments.report} would overwrite a file that the batch uses; put the report elsewhere.")


def _check_inputs(arguments: Namespace) -> None:
    """Refuse a file that would make every take fail."""
    load_model(arguments.model, arguments.dmpl)
    if arguments.performer:
        body = read_performer(Path(arguments.performer), (arguments.model, arguments.dmpl)).body
        if AMASS in arguments.format and not isinstance(body, SmplBody):
            raise FleshoutError(f"{arguments.performer} is no SMPL body, which AMASS needs; calibrate it with --model.")
    if arguments.layout and not is_example(arguments.layout):
        find_layout(arguments.layout)
    if arguments.scene:
        check_set(arguments.scene)
    check_joined(arguments)


def _unused_flags(arguments: Namespace, items: list[Item]) -> list[str]:
    kinds = {item.evidence for item in items}
    return [option.flag for option in given_on(arguments) if kinds.isdisjoint(option.applies_to)]


def _write_joint_report(solved: list[Item], arguments: Namespace, console: Console) -> None:
    with drafts_of([arguments.report], named_inputs(arguments), console) as drafts:
        reports = [json.loads(item.report(".json").read_text("utf-8")) for item in solved]
        write_report({"takes": reports}, drafts[arguments.report])


def _no_markers_note(item: Item) -> str:
    return f"{item.take.name} is a clip, which has no markers to write; name a layout with --virtual-markers."


def _headline(item: Item, record: Record) -> str:
    """Return a solved take's verdict, and its worst error or a clip's length."""
    bodies = record["bodies"]
    grade = DOUBTFUL if any(map(is_doubtful, bodies)) else GOOD
    if item.evidence is not Evidence.CLIP:
        return f"{grade}, {max(body['mean_error_mm'] for body in bodies):.1f} mm"
    seconds = sum(map(seconds_of, bodies))
    return f"{grade}, {counted(len(bodies), 'action')}, {seconds:.1f} s"


def _with_solve(job: Job, solve: Path) -> Job:
    """Return the job that writes the outputs of that solve. A take that its pass gave none is solved alone."""
    return replace(job, arguments=job.arguments | {"solved": solve}) if solve.is_file() else job


class _Batch:
    """One run over a folder. Each stage gives the pool only those steps that the records do not show as done."""

    def __init__(
        self, arguments: Namespace, console: Console, items: list[Item], pool: Executor, hosts: int, threads: int
    ) -> None:
        self._arguments = arguments
        self._narrowed = {kind: narrowed_to(arguments, kind) for kind in Evidence}
        self._console = console
        self._pool = pool
        self._hosts = hosts  # on this machine; a cluster has none
        self._threads = threads  # for each step
        self._records = {item: read_record(item.record()) for item in items}
        self._performers: dict[Item, dict[str, str]] = defaultdict(dict)  # the shared files, by subject
        self._notes: dict[Item, list[str]] = defaultdict(list)
        self._kept = 0  # takes that an earlier run solved
        self._skipped: dict[Item, str] = {}  # files that hold nothing to solve, each with the reason
        self.failures: dict[Item, str] = {}
        self.solved: set[Item] = set()

    def survey(self) -> None:
        """Find who is in each take, which actions each clip has, and how long each is."""
        for item in self._records:
            if not self._suffixes(item):  # it is not even read, so that a damaged one fails no batch of markers
                self._skip(item, _no_markers_note(item))
        fingerprints = {item: survey_fingerprint(self._narrowed[item.evidence], item) for item in self._readable()}
        jobs = {
            item: self._job("survey", item.name, take=item.take)
            for item, fingerprint in fingerprints.items()
            if self._records[item].get("surveyed") != fingerprint
        }
        for item, result in self._run("Reading", jobs):
            if result.failure:
                self._fail(item, result.failure)
                continue
            self._records[item] |= {"surveyed": fingerprints[item], "survey": result.answer}
            try:
                write_record(item.record(), self._records[item])
            except FleshoutError as error:
                self._fail(item, str(error))
        for item in self._readable():
            if reason := self._records[item]["survey"].get("skipped"):
                self._skip(item, reason)
        self._edit_names = EditNames({item: self._actions(item) for item in self._readable()}, self._arguments)
        if self._edit_names.unknown:
            names = listed(self._edit_names.unknown)
            self._console.say(f"No file or library's action is called {names}; check the names in the edits.")

    def calibrate(self) -> None:
        """Calibrate each performer who is in several takes. If that fails, each of those takes calibrates alone."""
        arguments = self._arguments
        if arguments.performer:
            return
        takes = [item for item in self._readable() if item.evidence is Evidence.MARKERS]  # the rest need no calibration
        surveys = {item: self._records[item]["survey"] for item in takes}
        groups = find_groups(surveys, arguments.calibrate_per, arguments.subject)
        check_spared([group.file for group in groups], named_inputs(arguments))

        fingerprint = calibration_fingerprint(arguments)
        records = [read_record(self._record_path(group)) for group in groups]
        due = {
            number: group
            for number, group in enumerate(groups)
            if not is_calibrated(group, records[number], fingerprint)
        }
        while due:  # each further round has fewer takes to choose from
            jobs = {number: self._calibration_job(group) for number, group in due.items()}
            for number, result in self._run("Calibrating", jobs):
                group = due.pop(number)
                sound = group.without(unsound_takes(group, result))
                if must_calibrate_again(group, sound):
                    due[number] = sound
                    continue
                records[number] = {"stamp": fingerprint} | calibration_record(sound, result)
                if not records[number]["shared"]:
                    group.file.unlink(missing_ok=True)
                write_record(self._record_path(group), records[number])

        for group, record in zip(groups, records):
            for item, subject in group.subjects.items():
                self._notes[item] += calibration_notes(item, record)
                if shares_performer(item, record):
                    self._performers[item][subject] = str(group.file)

    def solve(self) -> None:
        """Solve the takes that lack an output, the longest first so that the hosts finish together."""
        jobs = {}
        for item in sorted(self._readable(), key=lambda item: -self._records[item]["survey"]["frames"]):
            if job := self._solving_job(item):
                jobs[item] = job
            else:
                self.solved.add(item)
                self._kept += 1
        has_markers = any(item.evidence is Evidence.MARKERS for item in self._records)
        for item, result in self._run_solving(jobs):
            if has_markers and result.failure.endswith(IF_HUMANOID):  # an animated prop fails no batch of markers
                self._skip(item, result.failure)
                continue
            if result.failure:
                self._fail(item, result.failure)
                continue
            record = result.answer
            self._records[item] = record
            self.solved.add(item)
            self._console.result(" ".join([f"{item.name}: {_headline(item, record)}.", *self._warnings(item)]))

    def _run_solving(self, jobs: Mapping[Item, Job]) -> Iterator[tuple[Item, StepResult]]:
        """Run the solving jobs. A GPU first solves each pass of marker takes together, so their jobs only write."""
        takes = [item for item in jobs if item.evidence is Evidence.MARKERS]
        if len(takes) < 2 or not self._has_gpu():
            yield from self._run("Solving", jobs)
            return
        passes = into_passes({item: self._records[item]["survey"]["frames"] for item in takes})
        for number, items in enumerate(passes, 1):
            with scratch() as folder:
                solves = {item: folder / f"{index}.npz" for index, item in enumerate(items)}
                self._solve_pass(f"Solving pass {number} of {len(passes)}", solves)
                writing = {item: _with_solve(jobs[item], solve) for item, solve in solves.items()}
                yield from self._run(f"Writing pass {number} of {len(passes)}", writing)
        yield from self._run("Solving", {item: job for item, job in jobs.items() if item not in takes})

    def _has_gpu(self) -> bool:
        """Ask the solver. Every host does, so that they load torch side by side, as they all must before they solve."""
        if self._arguments.options.get("device") == "cpu":
            return False
        jobs = dict.fromkeys(range(self._hosts), self._job("find_device", str(self._arguments.folder)))
        return "cuda" in [result.answer for _, result in self._run("Starting the solvers", jobs)]

    def _solve_pass(self, stage: str, solves: dict[Item, Path]) -> None:
        """Solve the takes together, each into its file. If the whole pass fails, none of the files is left."""
        takes = [item.take for item in solves]
        performers = [self._performers[item] for item in solves]
        name = counted(len(takes), "take")
        job = self._job("solve_pass", name, takes=takes, outs=list(solves.values()), performers=performers)
        self._console.progress(f"{stage}, of {name}")
        if failure := result_of(self._pool.submit(run_step, job, self._threads), name).failure:
            self._console.say(f"{failure} Each of them is now solved alone.")
            for solve in solves.values():
                solve.unlink(missing_ok=True)

    def rows(self) -> list[Row]:
        """Return the index's rows: one for each solved performer or action, and one for each other take."""
        rows: list[Row] = []
        for item in self._records:
            if item in self.solved:
                rows += self._solved_rows(item)
            elif item in self.failures:
                rows.append(Row(item, "failed", notes=[self.failures[item]]))
            elif item in self._skipped:
                rows.append(Row(item, "skipped", notes=[self._skipped[item]]))
            else:
                rows.append(Row(item, "waiting"))
        return rows

    def doubt_lines(self) -> list[str]:
        """Return the strongest reason for each of the first doubtful takes."""
        return [
            f"Doubtful: {item.name}, as {reason['cause']}; {reason['advice']}."
            for item, reason in islice(self._doubts().items(), MOST_DOUBTS)
        ]

    def _doubts(self) -> dict[Item, dict[str, str]]:
        solved = {item: record for item, record in self._records.items() if item in self.solved}
        return {
            item: body["reasons"][0]
            for item, record in solved.items()
            for body in record["bodies"]
            if is_doubtful(body)
        }

    def tally(self) -> str:
        parts = [f"{len(self.solved)} of {len(self._records) - len(self._skipped)} takes are done"]
        if self._kept:
            parts.append(f"{self._kept} of them from before")
        if doubts := self._doubts():
            parts.append(f"{len(doubts)} doubtful")
        if self.failures:
            parts.append(f"{len(self.failures)} failed")
        if self._skipped:
            parts.append(f"{counted(len(self._skipped), 'file')} passed over")
        return ", ".join(parts)

    def _suffixes(self, item: Item) -> list[str]:
        """Return the formats that the item can be written to. A clip has markers only if it is given virtual ones."""
        arguments = self._arguments
        has_markers = item.evidence is not Evidence.CLIP or arguments.virtual_markers
        return [suffix for suffix in arguments.format if has_markers or suffix not in WRITE_SUFFIXES]

    def _files(self, item: Item) -> dict[str, list[Path]]:
        """Return the item's outputs by their suffix."""
        return {suffix: item.outputs(suffix, self._actions(item)) for suffix in self._suffixes(item)}

    def _actions(self, item: Item) -> list[str]:
        """Return those that are taken of a library. Any other file has none to choose from."""
        return self._records[item]["survey"].get("actions", [])

    def _warnings(self, item: Item) -> list[str]:
        """Return those of a solved take, and say if it lacks a format that was asked for."""
        lacks_a_format = len(self._suffixes(item)) < len(self._arguments.format)
        return [*self._records[item]["warnings"], *([_no_markers_note(item)] if lacks_a_format else [])]

    def _solved_rows(self, item: Item) -> Iterator[Row]:
        record = self._records[item]
        files = self._files(item)
        notes = [*self._notes[item], *self._warnings(item)]
        shared = self._performers[item]
        for number, body in enumerate(record["bodies"]):
            own_files = [paths[number] if len(paths) > 1 else paths[0] for paths in files.values()]
            outputs = [path for path in own_files if path.is_file()]
            performer = self._arguments.performer or shared.get(body["subject"]) or shared.get("", "")
            yield Row(item, "done", body, outputs, performer, notes)

    def _calibration_job(self, group: Group) -> Job:
        takes = [item.take for item in group.calibrating]
        subject = group.subjects[group.calibrating[0]]
        return self._job("calibrate", group.file.stem, takes=takes, subject=subject, out=group.file)

    def _solving_job(self, item: Item) -> Job | None:
        """Return the job that writes the take's missing and outdated files, or None if it has none."""
        record = self._records[item]
        performers = self._performers[item]
        actions = self._actions(item)
        files = self._files(item)
        arguments = self._edit_names.narrowed(self._narrowed[item.evidence], item)
        wanted = {suffix: output_fingerprint(arguments, item, performers, suffix) for suffix in files}
        recorded = record.get("outputs", {})
        made = {
            suffix: recorded[suffix] for suffix in recorded if all(map(Path.is_file, item.outputs(suffix, actions)))
        }
        outputs = [files[suffix] for suffix in wanted if made.get(suffix) != wanted[suffix]]
        reports = [item.report(suffix) for suffix in REPORT_FORMATS]
        if not outputs and all(path.is_file() for path in reports):
            return None
        written = written_names(item.out, Path(item.name), record, item.stem, made | wanted)
        return self._job(
            "solve",
            item.name,
            take=item.take,
            outputs=outputs,
            reports=reports,
            performers=performers,
            record_file=item.record(),
            record=record | {"outputs": made | wanted, "written": written},
        )

    def _readable(self) -> list[Item]:
        return [item for item in self._records if item not in self.failures and item not in self._skipped]

    def _record_path(self, group: Group) -> Path:
        out = self._arguments.output
        return out / RECORDS / group.file.relative_to(out)

    def _skip(self, item: Item, reason: str) -> None:
        self._skipped[item] = reason
        self._console.result(f"Passed over: {reason}")

    def _fail(self, item: Item, failure: str) -> None:
        if item.evidence is Evidence.VIDEO and any(each.evidence is not Evidence.VIDEO for each in self._records):
            self._skip(item, failure)  # a stray video fails no batch of takes and clips
            return
        self.failures[item] = failure
        self._console.say(failure)

    def _job(self, step: str, name: str, **details: Any) -> Job:
        command = self._arguments.command_line | {"folder": Path.cwd()}
        return Job("batch_step", name, {"command": command, "step": step, **details})

    def _run(self, stage: str, jobs: Mapping[Key, Job]) -> Iterator[tuple[Key, StepResult]]:
        """Run the jobs in the pool, and yield each one's key and result as it ends."""
        keys = {self._pool.submit(run_step, job, self._threads): key for key, job in jobs.items()}
        if jobs:
            self._console.progress(f"{stage}: 0 of {len(jobs)}")
        for count, future in enumerate(as_completed(keys), 1):
            key = keys[future]
            yield key, result_of(future, jobs[key].subject)
            self._console.progress(f"{stage}: {count} of {len(jobs)}", count / len(jobs))
