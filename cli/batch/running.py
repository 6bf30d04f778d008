"""Survey the takes, calibrate each performer, solve what is not done, and write the index."""

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ...solver.body.smpl import SmplBody, load_model
from ...solver.capture.layout_lookup import find_layout, is_example
from ...solver.errors import FleshoutError
from ...solver.export.choices import AMASS
from ...solver.performer import read_performer
from ...solver.runtime.worker import Job
from ...solver.storage.drafts import check_spared
from ..console import Console
from ..inputs import named_inputs
from ..outputs import check_choices, drafts_of
from ..solving import check_set, write_report
from . import folder as files
from .folder import Item, Record
from .groups import Group, find_groups
from .index import INDEX_PAGE, INDEX_TABLE, Row, write_index
from .pools import allowed_cores, dask_pool, local_pool, outcome_of, run_step

CALIBRATING = (
    "layout",
    "relabel",
    "units",
    "up",
    "floor",
    "mute",
    "model",
    "dmpl",
    "height",
    "mass",
    "sex",
    "marker_diameter",
    "frames",
    "rate",
    "partial",
)
REPORT_FORMATS = (".json", ".html", ".png")

Key = TypeVar("Key")


@dataclass(frozen=True)
class Outcome:
    summary: str
    failed: int


def run_batch(chosen: Namespace, console: Console) -> Outcome:
    items = files.find_takes(chosen.folder, chosen.output, chosen.format)
    _check(chosen, items)
    files.remove_drafts(chosen.output)
    if files.writes_takes(chosen.format):
        files.write_record(chosen.output / files.RECORDS / files.WROTE_TAKES, {})
    cores = chosen.cores or (1 if chosen.scheduler else allowed_cores())
    at_once = 1 if chosen.scheduler else min(cores, len(items))
    batch = _Batch(chosen, console, items, cores // at_once)
    with dask_pool(chosen.scheduler) if chosen.scheduler else local_pool(at_once) as pool:
        batch.survey(pool)
        batch.calibrate(pool)
        try:
            batch.solve(pool)
        finally:
            page = write_index(chosen.output, batch.rows())
    if chosen.report:
        solved = [item.report(".json") for item in items if item in batch.solved]
        with drafts_of([chosen.report], named_inputs(chosen), console) as drafts:
            write_report({"takes": [json.loads(path.read_text("utf-8")) for path in solved]}, drafts[chosen.report])
    parts = [f"{len(batch.solved)} of {len(items)} takes are done"]
    parts += [f"{batch.kept} of them from before"] * bool(batch.kept)
    parts += [f"{len(batch.failures)} failed"] * bool(batch.failures)
    return Outcome(f"{', '.join(parts)}; see {page}", len(batch.failures))


def _check(chosen: Namespace, items: list[Item]) -> None:
    """Refuse what would fail for every take, or overwrite an input."""
    check_choices(chosen, [items[0].output(suffix) for suffix in chosen.format])
    inputs = named_inputs(chosen)
    outputs = [item.output(suffix) for item in items for suffix in chosen.format]
    outputs += [item.report(suffix) for item in items for suffix in REPORT_FORMATS]
    outputs += [chosen.output / name for name in (INDEX_TABLE, INDEX_PAGE)]
    check_spared(outputs, [*inputs, *(item.take for item in items)])
    kept = [*inputs, *(chosen.output / name for name in (files.RECORDS, files.REPORTS, files.PERFORMERS))]
    if chosen.report and any(chosen.report.resolve().is_relative_to(Path(path).resolve()) for path in kept):
        raise FleshoutError(f"{chosen.report} would overwrite a file that the batch uses; put the report elsewhere.")
    load_model(chosen.model, chosen.dmpl)
    if chosen.performer:
        body = read_performer(Path(chosen.performer), (chosen.model, chosen.dmpl)).body
        if AMASS in chosen.format and not isinstance(body, SmplBody):
            raise FleshoutError(f"{chosen.performer} is no SMPL body, which AMASS needs; calibrate it with --model.")
    if chosen.layout and not is_example(chosen.layout):
        find_layout(chosen.layout)
    if chosen.scene:
        check_set(chosen.scene)


def _still_there(stamps: list[list[Any]], group: Group) -> bool:
    present = [files.file_stamp(item.take) for item in group.subjects]
    return all(stamp in present for stamp in stamps)


class _Batch:
    def __init__(self, chosen: Namespace, console: Console, items: list[Item], threads: int) -> None:
        self._chosen, self._console, self._threads = chosen, console, threads
        self._records: dict[Item, Record] = {item: files.read_record(item.record()) for item in items}
        self._performers: dict[Item, dict[str, str]] = defaultdict(dict)  # files, by subject
        self._notes: dict[Item, list[str]] = defaultdict(list)
        self.failures, self.solved, self.kept = dict[Item, str](), set[Item](), 0

    def survey(self, pool: Executor) -> None:
        reading = files.options_stamp(self._chosen, ["layout", "partial", "rate"])
        stamps = {item: files.digest([files.file_stamp(item.take), reading]) for item in self._records}
        jobs = {
            item: self._job("survey", item.name, take=item.take)
            for item, record in self._records.items()
            if record.get("surveyed") != stamps[item]
        }
        for item, answer, failure in self._run(pool, "Reading", jobs):
            if failure:
                self._fail(item, failure)
            else:
                self._records[item] |= {"surveyed": stamps[item], "survey": answer}
                try:
                    files.write_record(item.record(), self._records[item])
                except FleshoutError as error:
                    self._fail(item, str(error))

    def calibrate(self, pool: Executor) -> None:
        """A performer's file stands until its takes or the options change, so new takes undo no finished ones."""
        chosen, stamp = self._chosen, files.digest(files.options_stamp(self._chosen, list(CALIBRATING)))
        surveys = {item: record["survey"] for item, record in self._records.items() if item not in self.failures}
        groups = [] if chosen.performer else find_groups(surveys, chosen.calibrate_per, chosen.subject)
        check_spared([group.file for group in groups], named_inputs(chosen))
        records = [files.read_record(self._record_of(group)) for group in groups]
        jobs = {
            number: self._job(
                "calibrate",
                group.file.stem,
                takes=[item.take for item in group.calibrating],
                subject=group.subjects[group.calibrating[0]],
                out=group.file,
            )
            for number, (group, record) in enumerate(zip(groups, records))
            if record.get("stamp") != stamp
            or (record["shared"] and not group.file.exists())
            or not _still_there(record["takes"], group)
        }
        for number, warnings, failure in self._run(pool, "Calibrating", jobs):
            notes = [f"Calibrated on this take alone. {failure}"] if failure else warnings
            records[number] = {"stamp": stamp, "shared": not failure, "warnings": notes}
            records[number]["takes"] = [files.file_stamp(item.take) for item in groups[number].calibrating]
            files.write_record(self._record_of(groups[number]), records[number])
        for group, record in zip(groups, records):
            for item, subject in group.subjects.items():
                self._notes[item] += record["warnings"]
                self._performers[item] |= {subject: str(group.file)} if record["shared"] else {}

    def solve(self, pool: Executor) -> None:
        jobs, waiting = {}, [item for item in self._records if item not in self.failures]
        for item in sorted(waiting, key=lambda item: -self._records[item]["survey"]["frames"]):
            record, known = self._records[item], self._performers[item]
            stamps = {suffix: files.output_stamp(self._chosen, item, known, suffix) for suffix in self._chosen.format}
            made = {
                suffix: stamp for suffix, stamp in record.get("outputs", {}).items() if item.output(suffix).is_file()
            }
            outputs = [item.output(suffix) for suffix, stamp in stamps.items() if made.get(suffix) != stamp]
            reports = [item.report(suffix) for suffix in REPORT_FORMATS]
            if outputs or not all(map(Path.is_file, reports)):
                done = {"record_file": item.record(), "record": record | {"outputs": made | stamps}}
                jobs[item] = self._job(
                    "solve", item.name, take=item.take, outputs=outputs, reports=reports, performers=known, **done
                )
            else:
                self.solved.add(item)
                self.kept += 1
        for item, record, failure in self._run(pool, "Solving", jobs):
            if failure:
                self._fail(item, failure)
            else:
                self._records[item] = record
                self.solved.add(item)
                error = max(body["mean_error_mm"] for body in record["bodies"])
                self._console.result(" ".join([f"{item.name}: {error:.1f} mm.", *record["warnings"]]))

    def rows(self) -> list[Row]:
        rows = []
        for item, record in self._records.items():
            if item in self.solved:
                outputs = [path for suffix in self._chosen.format if (path := item.output(suffix)).is_file()]
                known, notes = self._performers[item], [*self._notes[item], *record["warnings"]]
                for body in record["bodies"]:
                    performer = self._chosen.performer or known.get(body["subject"], known.get("", ""))
                    rows.append(Row(item, "done", body, outputs, performer, notes))
            else:
                failure = self.failures.get(item)
                rows.append(Row(item, "failed" if failure else "waiting", {}, [], "", [failure] if failure else []))
        return rows

    def _record_of(self, group: Group) -> Path:
        return self._chosen.output / files.RECORDS / group.file.relative_to(self._chosen.output)

    def _fail(self, item: Item, failure: str) -> None:
        self.failures[item] = failure
        self._console.say(failure)

    def _job(self, step: str, name: str, **details: Any) -> Job:
        command = self._chosen.command_line | {"folder": Path.cwd()}
        return Job("batch_step", name, {"command": command, "step": step, **details})

    def _run(self, pool: Executor, stage: str, jobs: Mapping[Key, Job]) -> Iterator[tuple[Key, Any, str]]:
        """Each one's key with its answer or its failure, as they end."""
        futures = {pool.submit(run_step, job, self._threads): key for key, job in jobs.items()}
        if futures:
            self._console.progress(f"{stage}: 0 of {len(jobs)}")
        for count, future in enumerate(as_completed(futures), 1):
            yield futures[future], *outcome_of(future, jobs[futures[future]].subject)
            self._console.progress(f"{stage}: {count} of {len(jobs)}", count / len(jobs))
