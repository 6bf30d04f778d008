"""Tell the user which labels were found swapped, and in which frames."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from ...arrays import Array
from ...capture.layout import Site
from ...capture.take import Take
from ...errors import listed, listed_spans
from ...geometry.filters import runs
from ..skin_places import ARMS, LEGS, is_carried_by
from .twins import named_pairs


def exchange_warnings(exchanged: tuple[tuple[str, str], ...]) -> list[str]:
    """Warn of the labels that are on each other's markers throughout."""
    if not exchanged:
        return []
    pairs = listed(f"{first} and {second}" for first, second in exchanged)
    return [f"{pairs} are plainly on each other's markers; solving allows for it, and labelling mends it."]


def stretch_warnings(take: Take, sources: Array, sites: Mapping[str, Site]) -> list[str]:
    """Warn of the points of a take that came from other columns, by their (F, C) sources. `sites` are by label."""
    is_moved = sources != np.arange(len(take.labels))
    seen = take.seen
    warnings = []
    twins = np.arange(len(take.labels))
    pairs = named_pairs(take.labels)
    twins[pairs] = pairs[:, ::-1]
    for limb, joints in (("legs", LEGS), ("arms", ARMS)):
        is_crossed = is_moved & (sources == twins) & _is_on(joints, take.labels, sites)
        if (is_crossed & seen).any():
            spans = _spans(is_crossed, seen, take.first_frame)
            labels = listed(np.array(take.labels)[is_crossed.any(axis=0)])
            warnings.append(
                f"The left and right {limb} had each other's labels in {spans}, which was mended: {labels}."
            )
            is_moved &= ~is_crossed

    frames, columns = np.nonzero(is_moved & seen)
    pairs = np.sort(np.column_stack([columns, sources[frames, columns]]))
    _, first_rows = np.unique(pairs @ (len(take.labels), 1), return_index=True)
    swaps = []
    for first, second in pairs[np.sort(first_rows)].tolist():  # in order of time
        is_swapped = sources[:, [first, second]] == [second, first]
        spans = _spans(is_swapped, seen[:, [first, second]], take.first_frame)
        swaps.append(f"{take.labels[first]} and {take.labels[second]} ({spans})")
    if swaps:
        warnings.append(f"These labels were on each other's markers for a time, which was mended: {listed(swaps)}.")
    return warnings


def _is_on(joints: tuple[str, ...], labels: tuple[str, ...], sites: Mapping[str, Site]) -> Array:
    """Return the (C,) mask of the labels whose sites these joints carry."""
    if not sites:
        return np.zeros(len(labels), bool)
    is_carried = is_carried_by(np.array([site.position for site in sites.values()]), joints)
    return np.isin(labels, list(compress(sites, is_carried)))


def _spans(is_swapped: Array, seen: Array, first_frame: int) -> str:
    """Return the frames of an (F, N) mask in words, such as "frames 10 to 20, 35". Each run ends on points seen."""
    is_shown = (is_swapped & seen).any(axis=1)
    shown = [
        first_frame + first + np.flatnonzero(is_shown[first : last + 1]) for first, last in runs(is_swapped.any(axis=1))
    ]
    words = listed_spans((run[0], run[-1]) for run in shown if len(run))
    return f"frames {words}" if is_shown.sum() > 1 else f"frame {words}"
