"""The part of a report that says where a solve is weak, and what was done to clean it up."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..contact.patches import CONTACTS
from ..errors import counted, listed
from ..geometry.filters import runs
from ..priors.probes import LIMBS
from ..stages.marker_faults import Fault
from .report import Report

MOMENTS, MOMENT_SECONDS = 8, 0.5  # how many, and how far apart at least
REPAIRS = {"spike": "spike left out", "fell": "off the body, left out", "slipped": "slipped, moved back"}


def describe_clean_up(
    faults: Sequence[Fault], contacts: Array, filled: Array, labels: Sequence[str], first_frame: int
) -> Report:
    """`contacts` is (F, C) and `filled` (F, L). Frames are numbered as the take numbers them."""

    def stretches(names: Sequence[str], states: Array) -> dict[str, list[list[int]]]:
        return {name: [[first_frame + end for end in run] for run in runs(own)] for name, own in zip(names, states.T)}

    repairs = [
        {"label": labels[f.marker], "kind": f.kind, "first": first_frame + f.first, "last": first_frame + f.last}
        for f in sorted(faults, key=lambda fault: fault.first)
    ]
    return {"repairs": repairs, "contacts": stretches(CONTACTS, contacts), "filled": stretches(list(LIMBS), filled)}


def describe_moments(errors: Array, labels: Sequence[str], first_frame: int, rate: float) -> Report:
    """The peaks of (F, N) errors in metres, worst first."""
    by_frame, moments = np.ma.masked_invalid(errors).mean(axis=1).filled(0), list[Report]()
    reach = round(MOMENT_SECONDS * rate)
    while len(moments) < MOMENTS and by_frame[frame := int(by_frame.argmax())] > 0:
        label, error = labels[int(np.nanargmax(errors[frame]))], round(1000 * float(by_frame[frame]), 2)
        moments.append({"frame": first_frame + frame, "error_mm": error, "label": label})
        by_frame[max(0, frame - reach) : frame + reach + 1] = 0
    return {"worst_moments": moments}


def part_words(name: str) -> str:
    """Of a contact or a limb."""
    part, _, side = name.partition("_")
    return {"l": "left ", "r": "right ", "": ""}[side] + part


def clean_up_line(report: Report) -> str:
    """Empty if nothing was repaired or filled."""
    repairs, parts = report.get("repairs", []), []
    if spikes := sum(repair["kind"] == "spike" for repair in repairs):
        parts.append(f"{counted(spikes, 'spike')} left out")
    for kind in ("fell", "slipped"):
        if labels := dict.fromkeys(repair["label"] for repair in repairs if repair["kind"] == kind):
            parts.append(f"{listed(labels)} {REPAIRS[kind]}")
    if limbs := [part_words(limb) for limb, gaps in report.get("filled", {}).items() if gaps]:
        parts.append(f"gaps filled in {', '.join(limbs)}")
    parts += ["jitter removed"] * bool(report.get("denoising"))
    return f"Clean-up: {'; '.join(parts)}" if parts else ""
