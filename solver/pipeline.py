"""From a marker take to its solutions. It works from arrays alone: it needs torch, but not bpy.

    Take → recognise → label → prepare → calibrate → fit props → track → hold props → judge → finish → Solution

Each stage hands on a typed result, and none is run again by a later one. Those from `prepare` to `finish` run for each
performer, but props are fitted once. Some stages try twice. A saved performer's own layout and their markers' old
placements are tried. Calibration is repeated without stray joint centres. And one whose hands only a prop shows is
calibrated and tracked again with those hands.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from .body.smpl import load_model
from .capture.layout import Layout, built_in_layouts, label_key
from .capture.layout_lookup import find_layout, is_example
from .capture.preparation import Prepared, Recognised, no_performer, prepare_labelled, recognise_take
from .capture.recognition import FEWEST_MARKERS, Match, anonymous_labels, recognise, without_subject
from .capture.recordings import read_recording
from .capture.selection import check_muted, chosen_subject
from .capture.take import Stage, Take
from .data.props import Prop
from .errors import FleshoutError, listed
from .face_takes import solve_face_alone, with_marked_face
from .judging.marker_verdicts import judge_calibration, judge_markers, shape_advice
from .judging.screening import JointCalibration, calibrate_screened
from .judging.verdict import GOOD
from .labeling.labeler import label_take
from .labeling.labelling import Labelling
from .labeling.skin_only import label_skin_points
from .labeling.spot_check import confirmed_labelling
from .labeling.swaps.mending import mend_swaps
from .options import Options
from .performer import Performer, read_performer
from .props.marker_clusters import is_marker_cluster
from .reports.report import Report
from .reports.sections import describe_calibration, describe_fit, describe_labelled
from .reports.solve_warnings import fit_warnings, gap_warnings, grip_warnings, prop_warnings
from .runtime.device import chosen_device
from .runtime.progress_callback import Progress, silent
from .runtime.progress_shares import begin_stage, share_of, unwatched
from .solution import Solution
from .stages.finishing import finish
from .stages.grip_calibration import calibrate_with_grips
from .stages.marker_calibration import Calibrated, are_unlike, calibrate_take, calibrate_takes
from .stages.marker_motion import track_markers
from .stages.prop_fitting import fit_props
from .stages.stray_centres import without_stray_centres
from .surroundings import Surroundings

MENDING_SHARE = 0.1  # of the progress of labelling


@dataclass(frozen=True, eq=False)
class LabelledTake:
    source: Take  # as it was read, with all of its frames and any computed points
    labelling: Labelling
    matches: tuple[Match, ...]  # the labelling's, with the chosen performer first
    seconds: float  # that recognising and labelling took

    def prepared(self, match: Match, options: Options, stage: Stage | None = None) -> Prepared:
        return prepare_labelled(self.source, self.labelling.take, match, options, stage)


def solve(
    take: Take, options: Options | None = None, progress: Progress = silent, around: Surroundings | None = None
) -> Solution:
    """Solve the performer that the options name, or else the one with most markers."""
    return _solve(take, options or Options(), progress, around or Surroundings(), {}, everyone=False)[0]


def solve_all(
    take: Take,
    options: Options | None = None,
    progress: Progress = silent,
    around: Surroundings | None = None,
    performers: Mapping[str, Performer] | None = None,
) -> list[Solution]:
    """Solve every performer, unless the options name or describe one. `performers` are those known, by subject."""
    options = options or Options()
    everyone = not options.speaks_of_one_performer
    return _solve(take, options, progress, around or Surroundings(), performers or {}, everyone)


@torch.inference_mode()
def _solve(
    take: Take,
    options: Options,
    progress: Progress,
    around: Surroundings,
    performers: Mapping[str, Performer],
    everyone: bool,
) -> list[Solution]:
    """A take in which no body is found may show a face alone."""
    options.check_for_take(take)
    try:
        return _solve_bodies(take, options, progress, around, performers, everyone)
    except FleshoutError:
        if alone := solve_face_alone(take, options):
            return [alone]
        raise


def _solve_bodies(
    take: Take,
    options: Options,
    progress: Progress,
    around: Surroundings,
    performers: Mapping[str, Performer],
    everyone: bool,
) -> list[Solution]:
    saved = _saved_performer(options)
    by_subject = {label_key(subject): performer for subject, performer in performers.items()}
    nameless = by_subject.get("") if len(by_subject) == 1 else None  # stands for a take's only performer
    labelled = _recognise_and_label(take, options, saved or nameless, progress)
    first, *others = labelled.matches

    def known(match: Match) -> Performer | None:
        return saved or by_subject.get(label_key(match.subject), None if others else nameless)

    prepared = labelled.prepared(first, options)
    if not (everyone or options.subject):
        prepared = replace(prepared, other_subjects=tuple(match.subject for match in others))
    solutions = [_solve_performer(labelled, prepared, known(first), None, options, around, progress)]
    stage = solutions[0].stage

    # Further performers stand on the first one's stage. Any given floor keeps calibration from moving that.
    # The given contacts and grips are the first performer's.
    options = replace(options, floor=0.0)
    around = Surroundings(around.triangles)
    props = solutions[0].props
    for match in others if everyone else ():
        prepared = labelled.prepared(match, options, stage)
        try:
            solutions.append(_solve_performer(labelled, prepared, known(match), props, options, around, progress))
        except FleshoutError:
            solutions[0] = solutions[0].with_warnings(f"No body fits the markers of {match.subject}.")
        else:
            props = _held_by_anyone(props, solutions[-1].props)

    shown = [prop for prop in props if not any(is_marker_cluster(prop, solution) for solution in solutions)]
    solutions[0] = solutions[0].with_warnings(*prop_warnings(shown, solutions[0].rate))
    return [replace(solution, props=_with_own_grips(props, solution)) for solution in solutions]


def _held_by_anyone(earlier: Sequence[Prop], latest: Sequence[Prop]) -> tuple[Prop, ...]:
    """Return the props as the latest performer left them, held whenever that one or an earlier one holds them."""
    return tuple(replace(prop, held=prop.grips | before.grips) for before, prop in zip(earlier, latest))


def _with_own_grips(props: Sequence[Prop], solution: Solution) -> tuple[Prop, ...]:
    return tuple(replace(prop, held=own.held) for prop, own in zip(props, solution.props))


def _solve_performer(
    labelled: LabelledTake,
    prepared: Prepared,
    known: Performer | None,
    props: Sequence[Prop] | None,
    options: Options,
    around: Surroundings,
    progress: Progress,
) -> Solution:
    """The first performer has no `props` yet, since their calibration is what finds the stage that those are on."""
    started = time.perf_counter()
    calibrated = calibrate_take(prepared, options, known, progress)
    calibration_ended = time.perf_counter()
    if props is None:
        props = fit_props(labelled.labelling.take, calibrated.prepared.stage, labelled.labelling.props)
    tracked = track_markers(calibrated, options, around, progress, props)
    if tracked.placed_hands and not known:
        calibrated = calibrate_with_grips(calibrated, tracked.motion, tracked.placed_hands, options, progress)
        tracked = track_markers(calibrated, options, around, progress, props)

    left_out = [label for label in labelled.labelling.unexplained if label not in prepared.muted]
    advice = shape_advice(options, has_performer=known is not None)
    certainty = labelled.labelling.certainties.get(prepared.matched().subject, 1.0)
    verdict = judge_markers(tracked, calibrated, left_out, certainty, advice, has_set=around.triangles is not None)
    verdict.refuse_if_failed(prepared.take.name)

    match = calibrated.prepared.matched()
    solution = Solution.of(
        tracked.motion,
        take=calibrated.prepared.take,
        labels=match.labels,
        markers=tracked.markers,
        sites=tuple(site.label for site in match.sites.values()),
        frame_errors=tracked.quality.frame_errors,
    )
    solution = finish(solution, options, tracked.posed_hands, has_tissue=True)

    seconds = {
        "labelling": labelled.seconds,
        "calibration": calibration_ended - started,
        "tracking": time.perf_counter() - calibration_ended,
    }
    about_take = describe_labelled(calibrated.prepared, labelled.labelling, labelled.source.computed)
    about_fit = describe_fit(solution, tracked.quality, solution.sites, seconds, options.tissue)
    solution = replace(solution, report=about_take | about_fit).with_verdict(verdict)
    solution = with_marked_face(solution, options)
    return solution.with_warnings(
        *about_take["warnings"],
        *calibrated.warnings,
        *(fit_warnings(tracked.tracked_quality, match, solution.first_frame) if verdict.grade == GOOD else ()),
        *gap_warnings(tracked.quality, solution.first_frame),
        *grip_warnings(tracked.tracked_quality, tracked.quality),
    )


@torch.inference_mode()
def label(take: Take, options: Options | None = None, progress: Progress = silent) -> Labelling:
    """Label what the take leaves unlabelled, and overrule what is plainly wrong."""
    options = options or Options()
    options.check_for_take(take)
    labelling = _label(recognise_take(take, options, _chosen_layout(options)), options, progress)
    check_muted([take, labelling.take], options.mute)
    return labelling


def labelling_report(take: Take, labelling: Labelling, options: Options) -> Report:
    """Describe the chosen performer's labels, and those of the rest under "others"."""
    reports = []
    for match in _chosen_first(take, labelling, options):
        prepared = prepare_labelled(take, labelling.take, match, options)
        reports.append(describe_labelled(prepared, labelling, take.computed))
    return reports[0] | {"others": reports[1:]}


@torch.inference_mode()
def label_and_calibrate(take: Take, options: Options, progress: Progress = silent) -> Calibrated:
    """Run the stages before tracking, for the chosen performer. They put the floor under that one's soles."""
    saved = _saved_performer(options)
    labelled = _recognise_and_label(take, options, saved, progress)
    return calibrate_take(labelled.prepared(labelled.matches[0], options), options, saved, progress)


@torch.inference_mode()
def calibrate_performer(
    takes: Sequence[Take], options: Options | None = None, progress: Progress = silent
) -> tuple[Performer, Report]:
    """Calibrate one performer on takes that were recorded with the same markers in place.

    A take that is worse than the best of them, when each is judged alone, is left out with a warning.
    """
    options = options or Options()
    for take in takes:
        options.check_for_take(take)
    screened = calibrate_screened(takes, lambda chosen: _calibrate_jointly(chosen, options, progress))
    joint = screened.joint
    check_muted([*takes, *(labelling.take for labelling in joint.labellings)], options.mute)
    performer = joint.performer
    if joint.are_unlike:
        performer = replace(performer, error=0.0)  # then only a take that they fit closely keeps the placements
    return performer, describe_calibration(screened)


def _calibrate_jointly(takes: Sequence[Take], options: Options, progress: Progress) -> JointCalibration:
    labellings = _label_alike(takes, options, progress)
    prepared = [_prepare_chosen(take, labelling, options) for take, labelling in zip(takes, labellings)]
    calibration = calibrate_takes(prepared, options, progress)
    sound = [
        without_stray_centres(take, calibration.performer, calibration.keypoint_places, frames.errors)
        for take, frames in zip(prepared, calibration.frames)
    ]
    if sound != prepared:
        prepared = sound
        calibration = calibrate_takes(prepared, options, progress)
    performer = calibration.performer
    advice = shape_advice(options, has_performer=False)
    verdicts = [
        judge_calibration(Calibrated(take, performer, (), calibration.keypoint_places), frames, advice)
        for take, frames in zip(prepared, calibration.frames)
    ]
    verdict = max(verdicts, key=lambda each: each.rank)
    verdict.refuse_if_failed(listed(take.name for take in takes))
    return JointCalibration(
        performer, prepared, labellings, verdict, are_unlike(prepared, performer, options, progress)
    )


@torch.inference_mode()
def measured_layout(labelling: Labelling, options: Options, name: str) -> Layout:
    """Return a layout of the chosen performer's labels, each where calibration finds its marker."""
    prepared = _prepare_chosen(labelling.take, labelling, options)
    match = prepared.matched()
    if not match.sites:
        raise FleshoutError(
            f"{prepared.take.name} has joints and no markers, so it gives no layout; solve it as it is."
        )
    performer = calibrate_takes([prepared], options, silent).performer
    own_names = {site.label: without_subject(label, match.subject) for label, site in match.sites.items()}
    layout = performer.measured_layout(name, own_names)
    fingers = [replace(site, label=without_subject(label, match.subject)) for label, site in match.fingers.items()]
    return replace(layout, sites=(*layout.sites, *fingers))


def _saved_performer(options: Options) -> Performer | None:
    load_model(options.model, options.dmpl)  # a bad file is told of before the wait
    return read_performer(Path(options.performer), (options.model, options.dmpl)) if options.performer else None


def _recognise_and_label(take: Take, options: Options, known: Performer | None, progress: Progress) -> LabelledTake:
    started = time.perf_counter()
    recognised = _recognise(take, options, _chosen_layout(options))
    if known and known.placements and not options.layout:
        recognised = _in_own_layout(take, recognised, known, options)
    labelling = _label(recognised, options, progress, may_spot_check=True)
    check_muted([take, labelling.take], options.mute)
    return LabelledTake(take, labelling, _chosen_first(take, labelling, options), time.perf_counter() - started)


def _recognise(take: Take, options: Options, layout: Layout | None) -> Recognised:
    """Refuse a layout that the take's labels contradict."""
    recognised = recognise_take(take, options, layout)
    if options.layout and not recognised.matches and (others := recognise(take.labels)):
        fitting = f"{others[0].layout.name} fits them"
        raise FleshoutError(f"{take.name} has too few of the labels of the layout {options.layout}; {fitting}.")
    return recognised


def _in_own_layout(take: Take, by_built_in: Recognised, known: Performer, options: Options) -> Recognised:
    """Prefer the layout that a known performer was calibrated in, if it suits the take as well as a built-in one."""
    usual = built_in_layouts().get(known.layout, Layout(known.layout, "", ()))
    extra = [site for site in known.measured_layout().sites if label_key(site.label) not in usual.site_by_key]
    by_own = recognise_take(take, options, replace(usual, sites=(*usual.sites, *extra)))
    if by_built_in.matches:
        suits = _marker_count(by_own) >= _marker_count(by_built_in)
    else:
        is_raw = len(anonymous_labels(take)) > len(take.labels) / 2
        suits = is_raw or bool(by_own.matches)
    return by_own if suits else by_built_in


def _label(recognised: Recognised, options: Options, progress: Progress, may_spot_check: bool = False) -> Labelling:
    """A solve `may_spot_check` the labels, because tracking copes with a sample that is wrong for an instant."""
    advance = begin_stage(progress, "Labelling")
    device = chosen_device(options.device)
    mended = mend_swaps(recognised, options.relabel, device, share_of(advance, 0, MENDING_SHARE))

    def label_on_skin(on_skin: Recognised) -> Labelling:
        confirmed = None
        if may_spot_check:
            confirmed = confirmed_labelling(on_skin, lambda sample: label_take(sample, options, device, unwatched))
        return confirmed or label_take(on_skin, options, device, share_of(advance, MENDING_SHARE, 1))

    labelling = label_skin_points(replace(recognised, take=mended.take), label_on_skin)
    if not labelling.matches:
        raise no_performer(recognised.take)
    return mended.reported(labelling)


def _label_alike(takes: Sequence[Take], options: Options, progress: Progress) -> list[Labelling]:
    """Label the take with most known markers, and then the rest in its layout, so that all get the same names."""
    given = _chosen_layout(options)
    recognised = [_recognise(take, options, given) for take in takes]
    fullest = max(range(len(takes)), key=lambda number: _marker_count(recognised[number]))
    leading = _label(recognised[fullest], options, progress)
    layout = _chosen_first(takes[fullest], leading, options)[0].layout
    return [
        leading if number == fullest else _label(recognise_take(take, options, layout), options, progress)
        for number, take in enumerate(takes)
    ]


def _chosen_layout(options: Options) -> Layout | None:
    """Return the layout that the options name. If they name a labelled take, measure it on that."""
    if not options.layout:
        return None
    if not is_example(options.layout):
        return find_layout(options.layout)
    example = read_recording(Path(options.layout))
    if len(set(example.labels) - anonymous_labels(example)) < FEWEST_MARKERS:
        raise FleshoutError(f"{example.name} has no labels to make a layout of; give a labelled take.")
    plain = Options(device=options.device)
    labelling = _label(recognise_take(example, plain), replace(plain, relabel=False), silent)
    return measured_layout(labelling, plain, Path(example.name).stem)


def _marker_count(recognised: Recognised) -> int:
    """Return how many markers of the fullest performer have known labels."""
    return len(recognised.matches[0].sites) if recognised.matches else 0


def _chosen_first(take: Take, labelling: Labelling, options: Options) -> tuple[Match, ...]:
    chosen = chosen_subject(take, labelling.matches, options.subject)
    return tuple(sorted(labelling.matches, key=lambda match: match is not chosen))


def _prepare_chosen(take: Take, labelling: Labelling, options: Options) -> Prepared:
    chosen, *others = _chosen_first(take, labelling, options)
    prepared = prepare_labelled(take, labelling.take, chosen, options)
    return replace(prepared, other_subjects=tuple(match.subject for match in others))
