"""What was found in a take and how well it was solved, as plain data and as text."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..capture.layout import DISCOVERED, built_in_layouts
from ..capture.preparation import Prepared
from ..capture.recognition import Match
from ..errors import counted, listed
from ..labeling.labelling import Labelling, doubtful_stretches
from ..performer import Performer
from ..shape.measurements import measurements

REPORT_VERSION = 1
VIDEO = "video"  # in place of a layout's name
POOR_ERROR = 12.0  # millimetres, over the whole take
POOR_MARKER_ERROR = 30.0
POOR_FRAME_ERROR = 40.0

Report = dict[str, Any]


def describe_take(prepared: Prepared, computed: tuple[str, ...] = ()) -> Report:
    take, match = prepared.take, prepared.match
    found = {site.label for site in (match.sites | match.fingers).values()} if match else set()
    warnings = []
    if match and match.mirrored:
        warnings.append(
            "Left and right labels are exchanged, or the coordinates are mirrored; the body follows the points."
        )
    if match and prepared.other_subjects:
        others = listed(subject or "one without a name" for subject in prepared.other_subjects)
        warnings.append(f"The take has other subjects ({others}); choose one with the subject option.")
    return {
        "format": "fleshout-report",
        "version": REPORT_VERSION,
        "take": take.name,
        "frames": len(take.points),
        "first_frame": take.first_frame,
        "rate": take.rate,
        "units": take.units,
        "up": prepared.stage.up,
        "floor_m": round(prepared.stage.floor, 4),
        "tilt_degrees": round(float(np.degrees(np.hypot(*prepared.stage.tilt))), 2),
        "layout": match.layout.name if match else None,
        "subject": match.subject if match else None,
        "labels": list(take.labels),
        "seen_share": round(float(take.seen.mean()), 4),
        "unknown_markers": list(prepared.unknown),
        "muted_markers": list(prepared.muted),
        "missing_markers": [site.label for site in match.layout.sites if site.label not in found] if match else [],
        "computed_points": list(computed),
        "events": [{"frame": round(frame, 2), "name": name} for frame, name in take.events],
        "timecode": take.notes.timecode_text,
        "warnings": warnings,
    }


def describe_labelling(labelling: Labelling, prepared: Prepared) -> Report:
    """As it concerns the performer of `prepared`. It overrules `describe_take`, which counts ghosts as markers."""
    take, match, ghosts = labelling.take, prepared.matched(), labelling.ghosts
    elsewhere = {
        *ghosts,
        *(n for m in labelling.matches for n in m.labels),
        *(n for p in labelling.props.values() for n in p),
    }
    usual = built_in_layouts().get(match.layout.name, match.layout)
    sites = match.sites | match.fingers
    doubtful = doubtful_stretches(take.select(match.labels))
    named = labelling.without_ghosts()
    return {
        "labels": list(named.labels),
        "seen_share": round(float(named.seen.mean()), 4),
        "performers": [each.subject for each in labelling.matches],
        "unknown_markers": [label for label in prepared.unknown if label not in elsewhere],
        "placed_markers": [
            n
            for n, site in sites.items()
            if usual.name == DISCOVERED or site.label not in {s.label for s in usual.sites}
        ],
        "props": {name: list(labels) for name, labels in labelling.props.items()},
        "ghost_share": round(float(take.select(tuple(ghosts)).seen.sum() / take.seen.sum()), 4),
        "doubtful": [{"label": label, "first": first, "last": last} for label, first, last in doubtful],
        "warnings": list(labelling.warnings),
    }


def describe_performer(performer: Performer) -> Report:
    size = {"height_m": round(performer.height, 3), "mass_kg": round(performer.mass, 1), "sex": performer.sex}
    return size | {"body": performer.body.name, "measurements_m": measurements(performer.body, performer.shape)}


def describe_tissue(measured: dict[str, bool]) -> Report:
    return {"tissue": {region: "measured" if seen else "simulated" for region, seen in measured.items()}}


def describe_errors(errors: Array, labels: tuple[str, ...], first_frame: int) -> Report:
    """`errors` is (F, N) metres, NaN where a marker is unseen. Frames are numbered as the take numbers them."""
    known = np.ma.masked_invalid(errors.astype(float) * 1000)
    means, by_frame = known.mean(axis=0), known.mean(axis=1)
    markers = {
        label: {
            "mean_error_mm": round(float(mean), 2),
            "worst_error_mm": round(float(column.max()), 2),
            "worst_frame": first_frame + int(column.argmax()),
            "seen_share": round(column.count() / len(column), 4),
        }
        for label, mean, column in zip(labels, means, known.T)
    }
    warnings = []
    if known.mean() > POOR_ERROR:
        warnings.append(f"The fit is poor, {known.mean():.0f} mm on average; check the labels and the layout.")
    elif poor := [label for label, mean in zip(labels, means) if mean > POOR_MARKER_ERROR]:
        warnings.append(f"The body does not follow {listed(poor)}; check their labels, or mute them.")
    if bad_frames := int((by_frame > POOR_FRAME_ERROR).sum()):
        share = max(bad_frames / len(by_frame), 0.001)
        warnings.append(f"{share:.1%} of the take fits badly; check the labels at the worst frames.")
    return {
        "mean_error_mm": round(float(known.mean()), 2),
        "worst_frame": first_frame + int(by_frame.argmax()),
        "markers": markers,
        "frame_errors_mm": by_frame.round(2).tolist(),
        "warnings": warnings,
    }


def describe_placements(performer: Performer, match: Match) -> Report:
    """Warn of markers that calibration found far from where their labels belong."""
    body, sites = performer.body, list(match.sites.values())
    vertices = body.rest_vertices(performer.shape)
    expected = body.skin_at([site.position for site in sites]).blend(vertices)
    distances = np.linalg.norm(performer.rest_markers([site.label for site in sites])[0] - expected, axis=1)
    reaches = [0.025 + site.lift + 3 * np.hypot(site.sigma, site.lift_sigma) for site in sites]
    far = [label for label, distance, reach in zip(match.sites, distances, reaches) if distance > reach]
    advice = "check that no labels are exchanged, and any height, mass or performer given"
    return {"warnings": [f"These markers are far from their sites: {listed(far)}; {advice}."] if far else []}


def merged(*parts: Report) -> Report:
    warnings = list(dict.fromkeys(warning for part in parts for warning in part.get("warnings", [])))
    return {key: value for part in parts for key, value in part.items()} | {"warnings": warnings}


def take_lines(report: Report) -> list[str]:
    last = report["first_frame"] + report["frames"] - 1
    lines = [
        f"{report['take']}: frames {report['first_frame']} to {last} at {report['rate']:g} Hz "
        f"({report['frames'] / report['rate']:.1f} s)",
        f"Units {report['units']}, {report['up']} up, floor at {report['floor_m']:.3f} m"
        + (f", levelled by {report['tilt_degrees']:g}°" if report.get("tilt_degrees") else ""),
        f"{len(report['labels'])} markers, seen {report['seen_share']:.0%} of the time",
    ]
    if report["layout"] == VIDEO:
        lines[1:] = [
            f"{counted(len(report['cameras']), 'camera')}, {counted(len(report['performers']), 'person', 'people')}"
        ]
    lines += [f"Timecode: {report['timecode']}"] if report.get("timecode") else []
    lines += [f"Events: {listed(dict.fromkeys(e['name'] for e in report['events']))}"] if report.get("events") else []
    lists = {"muted_markers": "Muted", "computed_points": "Computed, left out", "props": "Props"}
    lists |= {"unknown_markers": "On no body" if "performers" in report else "Not in the layout"}
    return lines + _list_lines(report, lists) + layout_lines(report)


def layout_lines(report: Report) -> list[str]:
    """Those that differ between the performers of a take."""
    if report["layout"] == VIDEO:
        return ["{}, in view from frame {} to {}".format(report["subject"], *report["in_view"])]
    subject = f", subject {report['subject']}" * bool(report["subject"])
    lines = [f"Layout: {report['layout'] or 'none recognised'}{subject}"]
    lines += _list_lines(report, {"placed_markers": "Placed on the skin"})
    return lines + ([labelling_line(report)] if report.get("ghost_share") or report.get("doubtful") else [])


def _list_lines(report: Report, titles: dict[str, str]) -> list[str]:
    return [f"{title}: {listed(report[key])}" for key, title in titles.items() if report.get(key)]


def labelling_line(report: Report) -> str:
    doubts = counted(len(report["doubtful"]), "doubtful stretch", "doubtful stretches")
    return f"{report['ghost_share']:.1%} of the points are ghosts; {doubts}"


def performer_line(report: Report) -> str:
    return f"{report['height_m']:.2f} m, {report['mass_kg']:.0f} kg, {report['sex']} shape"


def measurement_rows(report: Report) -> list[tuple[str, str]]:
    taken = report.get("measurements_m", {})
    return [(name.replace("_", " ").capitalize(), f"{100 * metres:.0f} cm") for name, metres in taken.items()]


def tissue_line(report: Report) -> str:
    if not report["tissue"]:
        return "Flesh not solved"
    measured = [region for region, source in report["tissue"].items() if source == "measured"]
    named = list(dict.fromkeys(_region_words(region, measured) for region in measured))
    rest = "; simulated elsewhere" * (len(measured) < len(report["tissue"]))
    return f"Flesh measured at {', '.join(named)}{rest}" if named else "Flesh simulated: no marker sees it"


def _region_words(region: str, measured: list[str]) -> str:
    """With its side only if the other is not measured."""
    kind, _, side = region.replace("upperarm", "upper arm").partition("_")
    alone = side and sum(name[:-1] == region[:-1] for name in measured) == 1
    return f"{'left' if side == 'l' else 'right'} {kind}" if alone else kind


def error_line(report: Report) -> str:
    label, worst = max(report["markers"].items(), key=lambda item: item[1]["mean_error_mm"])
    largest = f"largest on {label} ({worst['mean_error_mm']:.1f} mm) and at frame {report['worst_frame']}"
    return (
        f"{'Keypoint' if report.get('layout') == VIDEO else 'Marker'} error {report['mean_error_mm']:.1f} mm; {largest}"
    )
