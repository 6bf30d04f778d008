"""From a take as it was saved to what the solver needs: one performer's markers, in the scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..options import Options
from .layout import Layout, label_key
from .layout_lookup import find_layout, is_example
from .recognition import FEWEST_MARKERS, Match, recognise
from .take import Stage, Take
from .units_and_axes import find_floor, find_tilt, find_units, find_up, is_mirrored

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
        known = {*self.muted, *(self.match.labels if self.match else ())}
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
                f"No performer was found among the points of {self.take.name}; check its units, and that it shows "
                f"at least {FEWEST_MARKERS} markers on a body."
            )
        return self.match


def prepare(whole: Take, options: Options, layout: Layout | None = None) -> Prepared:
    """By the labels that the take has. `layout` stands in for the one that the options name."""
    muted, whole = muted_labels(whole, options), recorded_points(whole)
    take = in_range(whole, options.frames)
    if not layout and options.layout and not is_example(options.layout):
        layout = find_layout(options.layout)
    matches = recognise(tuple(label for label in take.labels if label not in muted), layout)
    match = chosen_subject(take, matches, options.subject)
    sites = np.array([site.position for site in match.sites.values()]) if match else None
    markers = whole.select(tuple(match.sites)) if match else whole
    markers = markers.in_units(options.units or find_units(markers.points, whole.units, sites))
    others = tuple(other.subject for other in matches if other is not match)
    if match and sites is not None and is_mirrored(markers.metres, sites):
        match = match.mirror()
    return Prepared(take.in_units(markers.units), _stage(markers, sites, options), match, others, muted)


def prepare_labelled(whole: Take, take: Take, match: Match, others: tuple[str, ...], options: Options) -> Prepared:
    """For one performer of `take`, which is a range of `whole` after labelling."""
    muted = muted_labels(take, options)
    sites, fingers = ({n: site for n, site in part.items() if n not in muted} for part in (match.sites, match.fingers))
    shared = tuple(label for label in sites if label in whole.labels)
    ranged = len(whole.points) > len(take.points) and len(shared) >= max(FEWEST_MARKERS, len(sites) / 2)
    markers = whole.select(shared).in_units(take.units) if ranged else take.select(tuple(sites))
    stage = _stage(markers, np.array([sites[label].position for label in markers.labels]), options)
    return Prepared(take, stage, replace(match, sites=sites, fingers=fingers), others, muted)


def recorded_points(take: Take) -> Take:
    """Or the computed ones, if it has no others."""
    return (take if take.recorded().labels else replace(take, computed=())).recorded()


def muted_labels(take: Take, options: Options) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label for name in options.mute for label in labels_meant(take, name)))


def _stage(markers: Take, sites: Array | None, options: Options) -> Stage:
    """From the whole take where that is labelled, so that every range of it lands in the same scene."""
    up = options.up or find_up(markers.metres, sites)
    tilt = (0.0, 0.0)
    if options.floor is None and sites is not None:
        tilt = find_tilt(Stage(up).to_scene(markers.metres), sites, markers.rate)
    heights = Stage(up, tilt=tilt).to_scene(markers.metres)[..., 2]
    floor = find_floor(heights, sites) if options.floor is None else options.floor
    if abs(floor - np.nanmedian(heights)) > FURTHEST_FLOOR and options.floor:
        raise FleshoutError(f"{markers.name} is nowhere near a floor at {floor:g} m; give its height in metres.")
    return Stage(up, floor, tilt)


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


def in_range(take: Take, frames: tuple[int, int] | None) -> Take:
    if frames is None:
        return take
    last = take.last_frame
    first, stop = max(frames[0], take.first_frame), min(frames[1], last) + 1
    if first >= stop:
        whole = f"{take.first_frame} to {last}"
        raise FleshoutError(f"{take.name} has no frames from {frames[0]} to {frames[1]}; give a range within {whole}.")
    part = take.between(first, stop - 1).recorded()
    if not part.labels:
        raise FleshoutError(f"{take.name} shows no marker in those frames; choose others.")
    return part


def chosen_subject(take: Take, matches: Sequence[Match], subject: str | None) -> Match | None:
    if not subject or not matches:
        return next(iter(matches), None)
    for match in matches:
        if label_key(match.subject) == label_key(subject):
            return match
    names = ", ".join(match.subject or "one without a name" for match in matches)
    raise FleshoutError(f"{take.name} has no subject {subject}; it has {names}.")
