"""Take → Performer → Solution. Works from arrays alone: it needs torch, but not bpy."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from .body.smpl import load_model
from .capture.layout import Layout, built_in_layouts, label_key
from .capture.layout_lookup import find_layout, is_example
from .capture.preparation import Prepared, Recognised, no_performer, prepare_labelled, recognise_take
from .capture.recognition import FEWEST_MARKERS, anonymous, bare, recognise
from .capture.recordings import read_recording
from .capture.selection import check_muted, chosen_subject
from .capture.take import Take
from .errors import FleshoutError
from .labeling.labeler import label_take
from .labeling.labelling import Labelling
from .options import Options
from .performer import Performer, read_performer
from .reports.report import Report, describe_labelling, describe_performer, describe_placements, describe_take, merged
from .solution import Solution
from .stages.marker_motion import Progress, calibration_of, chosen_device, on_its_floor, solve_performer
from .surroundings import Surroundings

UNLIKE_FACTOR, UNLIKE_METRES = 1.25, 0.001  # by which takes of unlike sessions, together, grow the error


def _silent(stage: str, share: float) -> None:
    pass


@torch.inference_mode()
def label(take: Take, options: Options | None = None, progress: Progress = _silent) -> Labelling:
    """Label what the take leaves unlabelled, and overrule what is plainly wrong."""
    options = options or Options()
    labelling = _labelled(take, options, chosen_layout(options), progress)
    check_muted([take, labelling.take], options.mute)
    return labelling


def labelling_report(take: Take, labelling: Labelling, options: Options) -> Report:
    """Of the first performer, with those of the rest under "others"."""
    everyone = [replace(prepared, other_subjects=()) for prepared in _prepared(take, labelling, options)]
    first, *others = (merged(describe_take(p, take.computed), describe_labelling(labelling, p)) for p in everyone)
    return first | {"others": others}


@torch.inference_mode()
def chosen_layout(options: Options) -> Layout | None:
    if not is_example(options.layout):
        return find_layout(options.layout) if options.layout else None
    example, plain = read_recording(Path(str(options.layout))), Options(device=options.device)
    if len(set(example.labels) - anonymous(example)) < FEWEST_MARKERS:
        raise FleshoutError(f"{example.name} has no labels to make a layout of; give a labelled take.")
    labelling = _labelled(example, replace(plain, relabel=False), None, _silent)
    return measured_layout(labelling, plain, Path(example.name).stem)


@torch.inference_mode()
def measured_layout(labelling: Labelling, options: Options, name: str) -> Layout:
    """The labels of the chosen performer, each where calibration finds its marker."""
    prepared = _prepared(labelling.take, labelling, options)[0]
    match, performer = prepared.matched(), calibration_of([prepared], options, None, _silent).performer
    layout = performer.measured_layout(name, {site.label: bare(n, match.subject) for n, site in match.sites.items()})
    fingers = [replace(site, label=bare(n, match.subject)) for n, site in match.fingers.items()]
    return replace(layout, sites=(*layout.sites, *fingers))


@torch.inference_mode()
def calibrate_performer(
    takes: Sequence[Take], options: Options | None = None, progress: Progress = _silent
) -> tuple[Performer, Report]:
    """One performer from takes that were recorded with the same markers in place."""
    options = options or Options()
    given = chosen_layout(options)
    counts = [
        len(match.sites) if (match := next(iter(_by_its_labels(take, options, given).matches), None)) else 0
        for take in takes
    ]
    fullest = takes[int(np.argmax(counts))]
    first = _labelled(fullest, options, given, progress)
    layout = _prepared(fullest, first, options)[0].matched().layout
    labellings = [first if take is fullest else _labelled(take, options, layout, progress) for take in takes]
    check_muted([*takes, *(labelling.take for labelling in labellings)], options.mute)
    prepared = [_prepared(take, labelling, options)[0] for take, labelling in zip(takes, labellings)]
    performer = calibration_of(prepared, options, None, progress).performer
    notes: Report = {}
    if len(takes) > 1:
        alone = calibration_of([max(prepared, key=lambda each: len(each.markers))], options, None, progress).performer
        if performer.error > alone.error * UNLIKE_FACTOR + UNLIKE_METRES:
            heights = [round(calibration_of([each], options, None, progress).performer.height, 2) for each in prepared]
            apart = f"The markers sit differently from take to take, on bodies of {min(heights)} to {max(heights)} m"
            notes = {"heights_m": heights, "warnings": [f"{apart}; check that these are of one person."]}
            performer = replace(performer, error=0.0)  # so that each solve places them anew
    parts = [
        merged(describe_take(each), describe_labelling(labelling, each), describe_placements(performer, each.matched()))
        for each, labelling in zip(prepared, labellings)
    ]
    return performer, merged(
        describe_performer(performer),
        {"takes": parts},
        notes,
        *({"warnings": p["warnings"]} for p in parts),
    )


def solve(
    take: Take, options: Options | None = None, progress: Progress = _silent, around: Surroundings | None = None
) -> Solution:
    """The performer that the options name, or else the one with most markers."""
    return _solve(take, options or Options(), progress, around or Surroundings(), everyone=False)[0]


def solve_all(
    take: Take,
    options: Options | None = None,
    progress: Progress = _silent,
    around: Surroundings | None = None,
    performers: Mapping[str, Performer] | None = None,
) -> list[Solution]:
    """Every performer, unless the options name or describe one. `performers` are those already known, by subject."""
    options = options or Options()
    one = options.subject or options.performer or options.height or options.mass or options.sex
    return _solve(take, options, progress, around or Surroundings(), not one, performers)


@torch.inference_mode()
def staged(take: Take, options: Options, progress: Progress = _silent) -> tuple[Prepared, Performer, list[str]]:
    """The labelled take with its floor under the performer's soles, the performer, and warnings."""
    known = _saved_performer(options)
    labelling = _labelled_for(take, options, known, progress)
    return on_its_floor(_prepared(take, labelling, options)[0], options, known, progress)


@torch.inference_mode()
def _solve(
    take: Take,
    options: Options,
    progress: Progress,
    around: Surroundings,
    everyone: bool,
    performers: Mapping[str, Performer] | None = None,
) -> list[Solution]:
    started, known = time.perf_counter(), _saved_performer(options)
    performers = {label_key(subject): performer for subject, performer in (performers or {}).items()}
    sole = performers.get("") if len(performers) == 1 else None
    labelling = _labelled_for(take, options, known or sole, progress)
    labelling_seconds, solutions = round(time.perf_counter() - started, 3), list[Solution]()
    for prepared in _prepared(take, labelling, options)[: None if everyone else 1]:
        prepared = replace(prepared, other_subjects=()) if everyone or options.subject else prepared
        if solutions:  # they share the first one's stage
            prepared, options = replace(prepared, stage=solutions[0].stage), replace(options, floor=0.0)
            around = Surroundings(around.triangles)
        try:
            own = known or performers.get(
                label_key(prepared.matched().subject), sole if len(labelling.matches) == 1 else None
            )
            solution = solve_performer(prepared, options, own, progress, around)
        except FleshoutError:
            if not solutions:
                raise
            solutions[0].report["warnings"].append(f"No body fits the markers of {prepared.matched().subject}.")
            continue
        about_take = merged(describe_take(prepared, take.computed), describe_labelling(labelling, prepared))
        solution.report["seconds"]["labelling"] = labelling_seconds
        solutions.append(replace(solution, report=merged(about_take, solution.report)))
    return solutions


def _saved_performer(options: Options) -> Performer | None:
    load_model(options.model, options.dmpl)  # a bad file is told of before the wait
    return read_performer(Path(options.performer), (options.model, options.dmpl)) if options.performer else None


def _by_its_labels(take: Take, options: Options, layout: Layout | None) -> Recognised:
    prepared = recognise_take(take, options, layout)
    if options.layout and not prepared.matches and (other := next(iter(recognise(take.labels)), None)):
        fitting = f"{other.layout.name} fits them"
        raise FleshoutError(f"{take.name} has too few of the labels of the layout {options.layout}; {fitting}.")
    return prepared


def _labelled(take: Take, options: Options, layout: Layout | None, progress: Progress) -> Labelling:
    progress("Labelling", 0)
    recorded = recognise_take(take, options, layout)
    labelling = label_take(recorded, options, chosen_device(options.device), lambda done: progress("Labelling", done))
    if not labelling.matches:
        raise no_performer(take)
    return labelling


def _labelled_for(take: Take, options: Options, known: Performer | None, progress: Progress) -> Labelling:
    """In the layout that is asked for, or else in the known performer's if that suits the take as well as any."""
    layout = chosen_layout(options)
    match = next(iter(_by_its_labels(take, options, layout).matches), None)
    if known and known.placements and not layout:
        usual = built_in_layouts().get(known.layout, Layout(known.layout, "", ()))
        extra = [site for site in known.measured_layout().sites if label_key(site.label) not in usual.site_by_key]
        own = replace(usual, sites=(*usual.sites, *extra))
        count = max((len(each.sites) for each in recognise(take.labels, own)), default=0)
        raw = len(anonymous(take)) > len(take.labels) / 2
        layout = own if (count >= len(match.sites) if match else count or raw) else None
    labelling = _labelled(take, options, layout, progress)
    check_muted([take, labelling.take], options.mute)
    return labelling


def _prepared(whole: Take, labelling: Labelling, options: Options) -> list[Prepared]:
    """For each performer, the chosen one first."""
    chosen = chosen_subject(whole, labelling.matches, options.subject)
    return [
        prepare_labelled(
            whole, labelling.take, match, tuple(m.subject for m in labelling.matches if m is not match), options
        )
        for match in sorted(labelling.matches, key=lambda match: match is not chosen)
    ]
