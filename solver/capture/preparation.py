"""From a take as it was saved to what the solver needs: one performer's markers, in the scene.

`recognise_take` comes before labelling, and `prepare_labelled` after it. `prepare` goes by the take's own labels alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..options import Options
from .layout import Layout, Site
from .layout_lookup import find_layout, is_example
from .off_skin.point_sorting import OffSkin, find_off_skin, with_joint_centres
from .recognition import FEWEST_MARKERS, Match, recognise
from .selection import chosen_subject, in_range, muted_labels, recorded_points
from .staging.keypoint_floor import find_keypoint_tilt
from .staging.units_and_axes import find_floor, find_tilt, find_units, find_up, is_mirrored
from .take import Stage, Take

FURTHEST_FLOOR = 6.0  # metres from the markers; a floor that is given further off was likely typed in another unit


@dataclass(frozen=True, eq=False)
class Recognised:
    """A take with its units found, and with what its own labels say."""

    whole: Take  # the recorded points of every frame
    take: Take  # those in the frames that were asked for
    layout: Layout | None  # None if every built-in layout was tried
    matches: tuple[Match, ...]  # one for each labelled performer, fullest first, without the muted markers
    muted: tuple[str, ...]
    off_skin: OffSkin = field(default_factory=OffSkin)  # no match has one of these at a site on the skin

    @property
    def is_unmuted(self) -> Array:
        """(C,) whether each of the take's columns is."""
        return np.array([label not in self.muted for label in self.take.labels], bool)


@dataclass(frozen=True, eq=False)
class Prepared:
    """One performer's part in a take, and the stage that the take stands on."""

    take: Take  # the recorded points in the frames that were asked for, with their units found
    stage: Stage
    match: Match | None  # without muted markers; None if the labels fit no layout
    other_subjects: tuple[str, ...]
    muted: tuple[str, ...]

    @property
    def unknown(self) -> tuple[str, ...]:
        """The labels that the layout has no site for."""
        known = {*self.muted, *self.take.computed, *(self.match.labels if self.match else ())}
        return tuple(label for label in self.take.labels if label not in known)

    @cached_property
    def markers(self) -> Array:
        """(F, N, 3) the matched markers and then the keypoints, in metres in the scene."""
        return self.stage.to_scene(self.take.select(tuple(self.matched().tracked)).metres)

    def with_floor_raised(self, height: float) -> "Prepared":
        """Return it with the floor raised by `height` metres."""
        return replace(self, stage=replace(self.stage, floor=round(self.stage.floor + float(height), 4)))

    def matched(self) -> Match:
        if self.match is None:
            raise no_performer(self.take)
        return self.match


def no_performer(take: Take) -> FleshoutError:
    return FleshoutError(
        f"No performer was found among the points of {take.name}; check its units, and that it shows "
        f"at least {FEWEST_MARKERS} markers on a body."
    )


def recognise_take(source: Take, options: Options, layout: Layout | None = None) -> Recognised:
    """Match the take's labels to `layout`, or to the best built-in one, and find the units by the fullest performer."""
    muted = muted_labels(source, options.mute)
    whole = recorded_points(source)
    if not whole.labels:
        raise no_performer(source)
    take = in_range(whole, options.frames)
    off_skin = find_off_skin(whole, muted, layout)
    if off_skin.matches is None:
        aside = {*muted, *off_skin.labels}
        matches = recognise(tuple(label for label in take.labels if label not in aside), layout)
    else:
        matches = [seen for match in off_skin.matches if (seen := _seen_in(take, match))]

    if options.units:
        units = options.units
    elif matches:
        fullest = matches[0].tracked
        units = find_units(whole.select(tuple(fullest)).points, whole.units, _positions(list(fullest.values())))
    else:
        unmuted = whole.select(tuple(label for label in whole.labels if label not in muted))
        units = find_units(unmuted.points if unmuted.labels else whole.points, whole.units, None)
    take = take.in_units(units)
    sided = tuple(_with_sides_as_recorded(take, match) if match.sites else match for match in matches)
    return Recognised(whole.in_units(units), take, layout, sided, muted, off_skin)


def prepare(source: Take, options: Options) -> Prepared:
    """Prepare the chosen performer by the labels that the take has. It needs no torch."""
    is_named = options.layout and not is_example(options.layout)
    recognised = recognise_take(source, options, find_layout(str(options.layout)) if is_named else None)
    off_skin = recognised.off_skin
    matches = with_joint_centres(recognised.take, recognised.matches, off_skin.centres)
    match = chosen_subject(recognised.take, matches, options.subject)
    others = tuple(other.subject for other in matches if other is not match)
    if match:
        sites = match.sites or match.keypoints
        stage = _find_stage(
            recognised.whole.select(tuple(sites)), _positions(list(sites.values())), options, not match.sites
        )
    else:
        stage = _find_stage(recognised.whole, None, options)
    if not matches:  # the joint centres wait for the labeler to find their performer
        off_skin = replace(off_skin, labels=tuple(label for label in off_skin.labels if label not in off_skin.centres))
    return Prepared(off_skin.flagged(recognised.take, matches), stage, match, others, recognised.muted)


def prepare_labelled(source: Take, take: Take, match: Match, options: Options, stage: Stage | None = None) -> Prepared:
    """Prepare one performer of `take`, which is a range of `source` after labelling. A given `stage` is kept."""
    muted = muted_labels(take, options.mute)
    sites = {label: site for label, site in match.sites.items() if label not in muted}
    fingers = {label: site for label, site in match.fingers.items() if label not in muted}
    if stage is None:
        leading = sites or match.keypoints  # joint centres that come with markers do not change the stage
        markers = _longest_tracks(source, take, tuple(leading))
        stage = _find_stage(markers, _positions([leading[label] for label in markers.labels]), options, not sites)
    return Prepared(take, stage, replace(match, sites=sites, fingers=fingers), (), muted)


def _seen_in(take: Take, match: Match) -> Match | None:
    """Return the match with those of its keypoints that a range of the take shows, unless they are too few."""
    keypoints = {label: site for label, site in match.keypoints.items() if label in take.labels}
    return replace(match, keypoints=keypoints) if len(keypoints) >= FEWEST_MARKERS else None


def _longest_tracks(source: Take, take: Take, labels: tuple[str, ...]) -> Take:
    """Return the markers over the whole source if it labels most of them, so that every range gets the same stage."""
    in_source = tuple(label for label in labels if label in source.labels)
    is_range = len(source.points) > len(take.points)
    if is_range and len(in_source) >= max(FEWEST_MARKERS, len(labels) / 2):
        return source.select(in_source).in_units(take.units)
    return take.select(labels)


def _find_stage(markers: Take, sites: Array | None, options: Options, are_keypoints: bool = False) -> Stage:
    """Find the up axis, the tilt and the floor, unless the options give them. `sites` is (N, 3) on the neutral body."""
    points = markers.metres
    up = options.up or find_up(points, sites)
    tilt = (0.0, 0.0)
    if options.floor is None and sites is not None:
        upright = Stage(up).to_scene(points)
        tilt = find_keypoint_tilt(upright, sites) if are_keypoints else find_tilt(upright, sites, markers.rate)
    heights = Stage(up, tilt=tilt).to_scene(points)[..., 2]
    floor = find_floor(heights, sites) if options.floor is None else options.floor
    if options.floor and abs(floor - np.nanmedian(heights)) > FURTHEST_FLOOR:
        raise FleshoutError(f"{markers.name} is nowhere near a floor at {floor:g} m; give its height in metres.")
    return Stage(up, floor, tilt)


def _with_sides_as_recorded(take: Take, match: Match) -> Match:
    """Mirror the match's sites if the take's left and right are exchanged."""
    points = take.select(tuple(match.sites)).metres
    return match.mirror() if is_mirrored(points, _positions(list(match.sites.values()))) else match


def _positions(sites: Sequence[Site]) -> Array:
    return np.array([site.position for site in sites])
