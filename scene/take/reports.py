"""Keep a take's last report on its empty, and fill the panels' lists from it."""

import json
from collections.abc import Iterator

import bpy

from ...solver.capture.take import Take
from ...solver.labeling.labelling import doubtful_stretches
from ...solver.reports.quality import REPAIRS, part_words
from ...solver.reports.report import VIDEO, Report
from ..blender import roles
from ..blender.timing import Timing
from ..settings.take_settings import of

REPORT = "fleshout_report"
MOST_SPIKES = 30  # in the list of moments


def show_report(root: bpy.types.Object, report: Report) -> None:
    """Keep what the panel shows of an import's or a solve's report."""
    chosen, timing = of(root), Timing.of(root)
    muted = {*report["muted_markers"], *(marker.name for marker in chosen.markers if not marker.used)}
    chosen.markers.clear()
    for label in dict.fromkeys([*report["labels"], *report["muted_markers"]]):
        marker = chosen.markers.add()
        marker.name, marker.used = label, label not in muted
        if errors := report.get("markers", {}).get(label):
            marker.error, marker.worst_frame = errors["mean_error_mm"], timing.frames(errors["worst_frame"], 1)[0]
    chosen.moments.clear()
    for kind, frame, words in _moments(report):
        moment = chosen.moments.add()
        moment.name, moment.kind, moment.frame = words, kind, timing.frames(frame, 1)[0]
    root[REPORT] = json.dumps(
        {key: value for key, value in report.items() if key not in ("frame_errors_mm", "contacts")}
    )


def _moments(report: Report) -> Iterator[tuple[str, int, str]]:
    for each in report.get("worst_moments", ()):
        yield "worst", each["frame"], f"{each['error_mm']:.1f} mm, {each['label'].rpartition(':')[2]}"
    for limb, gaps in report.get("filled", {}).items():
        yield from (("filled", (first + last) // 2, f"{part_words(limb)} filled") for first, last in gaps)
    repairs = sorted(report.get("repairs", ()), key=lambda each: each["kind"] == "spike")
    for each in repairs[: sum(each["kind"] != "spike" for each in repairs) + MOST_SPIKES]:
        yield "repair", each["first"], f"{each['label'].rpartition(':')[2]} {REPAIRS[each['kind']]}"


def show_doubts(root: bpy.types.Object, take: Take) -> None:
    """Of all the take's performers."""
    root = roles.recording_of(root)
    doubts, timing = of(root).doubts, Timing.of(root)
    doubts.clear()
    for label, first, last in doubtful_stretches(take):
        doubt = doubts.add()
        doubt.name, doubt.start, doubt.end = label, timing.frames(first, 1)[0], timing.frames(last, 1)[0]


def last_report(root: bpy.types.Object) -> Report:
    return json.loads(root.get(REPORT, "{}"))


def has_markers(root: bpy.types.Object) -> bool:
    """Not so a take from video or from AMASS."""
    report = last_report(root)
    return report.get("labels") != [] and report.get("layout") != VIDEO
