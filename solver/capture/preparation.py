"""From a take as it was saved to what the solver needs: one performer's markers, in the scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..options import Options
from .layout import Layout, built_in_layouts, find_layout, label_key
from .recognition import FEWEST_MARKERS, Match, recognise
from .staging import find_floor, find_units, find_up, is_mirrored
from .take import Stage, Take

FURTHEST_FLOOR = 6.0  # metres from the markers


@dataclass(frozen=True, eq=False)
class Prepared:
    take: Take  # the recorded points in the frames asked for, with its units found
    stage: Stage
    match: Match | None  # without muted markers; None if the labels fit no layout
    other_subjects: tuple[str, ...]
    muted: tuple[str, ...]

    @property
    def unknown(self) -> tuple[str, ...]:
        """The labels that the layout has no site for."""
        known = {*self.muted, *(self.match.sites if self.match else ())}
        return tuple(label for label in self.take.labels if label not in known)

    @cached_property
    def markers(self) -> Array:
        """(F, N, 3) the matched markers, in metres in the scene."""
        return self.stage.to_scene(self.take.select(tuple(self.matched().sites)).metres)

    def on_floor(self, height: float) -> "Prepared":
        """With the floor raised by `height` metres."""
        return replace(self, stage=replace(self.stage, floor=round(self.stage.floor + float(height), 4)))

    def matched(self) -> Match:
        if self.match is None:
            raise FleshoutError(
                f"{self.take.name} has fewer than {FEWEST_MARKERS} markers with the labels of one layout; label it as "
                f"one of {', '.join(built_in_layouts())}, or give a layout file that has its labels."
            )
        return self.match


def prepare(whole: Take, options: Options, layout: Layout | None = None) -> Prepared:
    """Units, up axis and floor come from the whole take, so that every range of it lands in the same scene."""
    muted = tuple(dict.fromkeys(label for name in options.mute for label in labels_meant(whole, name)))
    whole = (whole if whole.recorded().labels else replace(whole, computed=())).recorded()
    take = _in_range(whole, options.frames).recorded()
    if not take.labels:
        raise FleshoutError(f"{take.name} shows no marker in those frames; choose others.")
    layout = find_layout(options.layout) if options.layout else layout
    matches = recognise(tuple(label for label in take.labels if label not in muted), layout)
    match = _chosen(take, matches, options.subject)
    if options.layout and not match:
        fitting = next((f"{other.layout.name} fits them" for other in recognise(take.labels)), "add them as aliases")
        raise FleshoutError(f"{take.name} has too few of the labels of the layout {options.layout}; {fitting}.")
    sites = np.array([site.position for site in match.sites.values()]) if match else None
    markers = whole.select(tuple(match.sites)) if match else whole
    units = options.units or find_units(markers.points, whole.units, sites)
    metres = markers.in_units(units).metres
    up = options.up or find_up(metres, sites)
    floor = find_floor(Stage(up).to_scene(metres)[..., 2], sites) if options.floor is None else options.floor
    if abs(floor - np.nanmedian(Stage(up).to_scene(metres)[..., 2])) > FURTHEST_FLOOR and options.floor:
        raise FleshoutError(f"{take.name} is nowhere near a floor at {floor:g} m; give its height in metres.")
    others = tuple(other.subject for other in matches if other is not match)
    if match and sites is not None and is_mirrored(metres, sites):
        match = match.mirror()
    return Prepared(take.in_units(units), Stage(up, floor), match, others, muted)


def labels_meant(take: Take, name: str) -> list[str]:
    """The labels that a user means by `name`, which may leave out the subject's prefix."""
    if name in take.labels:
        return [name]
    bare = {label: label.removeprefix(match.subject) for match in recognise(take.labels) for label in match.sites}
    spellings = {label: (label, label.rpartition(":")[2], bare.get(label, label)) for label in take.labels}
    return [label for label in take.labels if label_key(name) in map(label_key, spellings[label])]


def check_muted(takes: Sequence[Take], options: Options) -> None:
    for name in options.mute:
        if not any(labels_meant(take, name) for take in takes):
            raise FleshoutError(f"{takes[0].name} has no marker {name} to mute; check its spelling against the labels.")


def _in_range(take: Take, frames: tuple[int, int] | None) -> Take:
    if frames is None:
        return take
    last = take.first_frame + len(take.points) - 1
    first, stop = max(frames[0], take.first_frame), min(frames[1], last) + 1
    if first >= stop:
        whole = f"{take.first_frame} to {last}"
        raise FleshoutError(f"{take.name} has no frames from {frames[0]} to {frames[1]}; give a range within {whole}.")
    return replace(take, points=take.points[first - take.first_frame : stop - take.first_frame], first_frame=first)


def _chosen(take: Take, matches: list[Match], subject: str | None) -> Match | None:
    if not subject or not matches:
        return next(iter(matches), None)
    for match in matches:
        if label_key(match.subject) == label_key(subject):
            return match
    names = ", ".join(match.subject or "one without a name" for match in matches)
    raise FleshoutError(f"{take.name} has no subject {subject}; it has {names}.")
