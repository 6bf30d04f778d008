"""Gather the assigned points into a `Labelling`: a take with a column for each marker, its performers and its props."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from os.path import commonprefix

import numpy as np

from ..arrays import Array
from ..capture.layout import DISCOVERED, Layout, Site, label_key
from ..capture.preparation import Recognised
from ..capture.recognition import Match, without_subject
from ..capture.site_names import made_up_labels
from ..capture.take import Take
from ..errors import listed
from .label_state import LabelState
from .labelling import Labelling
from .marker_set import Marker, MarkerSet
from .prop_detection import FEWEST_PROP_MARKERS, moving_props, parts_that_move_as_one, rigid_groups
from .take_builder import TakeBuilder
from .tracklets import Cloud
from .vetting.set_aside import SetAside

MOST_CONFIDENCE = 0.99  # less than the 1 of the file's own labels, so that the two can be told apart
NUMBERING = "0123456789_-: "  # the characters that end a label of a series
SHORTEST_STEM = 3  # letters; names may share fewer by chance
EMPTY_NAMES = ("marker", "prop", "rigid", "rigidbody")  # these say nothing of what a prop is

Props = dict[str, tuple[str, ...]]  # the labels of each prop's markers, by its name


def gather_unchanged(take: Take, matches: Sequence[Match], muted: Collection[str]) -> Labelling:
    """Return the labelling in which the take's own labels stand."""
    builder = TakeBuilder(take)
    off_body = _off_body(builder, matches, muted)
    labelled = builder.build()
    return Labelling(labelled, _fullest_first(matches), _joined(labelled, _labelled_props(take, off_body), off_body))


def gather(
    recognised: Recognised,
    state: LabelState,
    moved_columns: Sequence[int],
    sites: Mapping[Marker, Site],
    set_aside: SetAside,
) -> Labelling:
    """Return the labelling that `state` has arrived at. `sites` take the place of those markers' own."""
    take = recognised.take
    builder = TakeBuilder(take)
    builder.release([marker.column for marker in state.all_markers() if marker.has_label])
    subjects = _subject_names(state.marker_sets, recognised.matches)
    matches = [
        _add_performer(builder, state, marker_set, subject, sites)
        for marker_set, subject in zip(state.marker_sets, subjects)
    ]
    is_unused = _by_column(take, state.cloud, set_aside.unused)
    unused = {*recognised.muted, *builder.leftover_labels(is_unused)}
    props = _labelled_props(take, _off_body(builder, matches, unused))
    taken_columns = [take.labels.index(label) for labels in props.values() for label in labels]
    props |= _add_unlabelled_props(builder, state, taken_columns, set_aside)

    moved = [take.labels[column] for column in moved_columns]
    warnings = _warnings(builder.overruled_labels(), moved)
    labelled = builder.build()
    props = _joined(labelled, props, _off_body(builder, matches, unused))
    left_out = tuple(builder.leftover_labels(is_unused))
    certainties = {
        subject: float(np.mean([marker.certainty for marker in marker_set.markers]))
        for marker_set, subject in zip(state.marker_sets, subjects)
    }
    return Labelling(labelled, _fullest_first(matches), props, (), warnings, left_out, certainties)


def _by_column(take: Take, cloud: Cloud, points: Array) -> Array:
    """Return an (F, N) mask of the cloud's points as an (F, C) mask of the take's."""
    mask = np.zeros(take.seen.shape, bool)
    mask[np.nonzero(points)[0], cloud.columns[points]] = True
    return mask


def _fullest_first(matches: Sequence[Match]) -> tuple[Match, ...]:
    return tuple(sorted(matches, key=lambda match: -len(match.sites)))


def _subject_names(marker_sets: Sequence[MarkerSet], file_matches: Sequence[Match]) -> list[str]:
    """Return the prefix of each performer's labels. One who is alone in the take needs none."""
    if len(marker_sets) == 1:
        return [marker_sets[0].subject]
    taken = {label_key(match.subject) for match in file_matches}
    unused = (f"Performer{number}" for number in count(1) if f"performer{number}" not in taken)
    return [marker_set.subject or next(unused) for marker_set in marker_sets]


def _add_performer(
    builder: TakeBuilder, state: LabelState, marker_set: MarkerSet, subject: str, new_sites: Mapping[Marker, Site]
) -> Match:
    """Add a column for each of a performer's markers that has points, and return the match of their labels."""
    sites = [new_sites.get(marker, site) for marker, site in zip(marker_set.markers, marker_set.sites())]
    names = _marker_names(marker_set, sites, builder.labels)
    sources = marker_set.per_marker(state.cloud.columns, -1)
    confidence = marker_set.per_marker(_confidence(state.margins), 0)
    prefix = f"{subject}:" if subject else ""
    is_alone = len(state.marker_sets) == 1

    body_sites: dict[str, Site] = {}
    finger_sites: dict[str, Site] = {}
    for number, (marker, site, name) in enumerate(zip(marker_set.markers, sites, names)):
        if (sources[:, number] < 0).all():
            continue
        label = builder.labels[marker.column] if marker.has_label and is_alone else prefix + name
        builder.add_marker(label, marker.column, sources[:, number], confidence[:, number])
        named_site = replace(site, label=site.label or name)
        if marker.on_finger:
            finger_sites[label] = named_site
        else:
            body_sites[label] = named_site

    layout = _layout_with(marker_set.layout, list((body_sites | finger_sites).values()))
    is_mirrored = marker_set.match is not None and marker_set.match.mirrored
    return Match(layout, subject, body_sites, is_mirrored, finger_sites)


def _marker_names(marker_set: MarkerSet, sites: Sequence[Site], labels: Sequence[str]) -> list[str]:
    """Return each marker's name without a prefix: its label's, or its site's, or one made up from where it is."""
    markers = marker_set.markers
    nameless_sites = [site for marker, site in zip(markers, sites) if not marker.has_label and not marker.site]
    layout_names = [site.label for site in marker_set.layout.sites] if marker_set.layout else []
    made_up = iter(made_up_labels(nameless_sites, [*layout_names, *map(without_subject, labels)]))
    names = []
    for marker in markers:
        if marker.has_label:
            names.append(without_subject(labels[marker.column], marker_set.subject))
        elif marker.site:
            names.append(marker.site.label)
        else:
            names.append(next(made_up))
    return names


def _confidence(margins: Array) -> Array:
    """Return 1 − exp(−margin / 2) / 2 of margins in log odds. It rises from one half, for a tie, towards one."""
    confidence = np.where(margins > 0, 1 - np.exp(-margins / 2) / 2, 0.5)
    return confidence.clip(max=MOST_CONFIDENCE)


def _layout_with(layout: Layout | None, sites: Sequence[Site]) -> Layout:
    """Return the layout, or an empty one, with those of these sites added that it lacks."""
    layout = layout or Layout(DISCOVERED, "Discovered from a take", ())
    extra_sites = [site for site in sites if label_key(site.label) not in layout.site_by_key]
    return replace(layout, sites=(*layout.sites, *extra_sites)) if extra_sites else layout


def _off_body(builder: TakeBuilder, matches: Sequence[Match], unused: Collection[str]) -> list[str]:
    """Return the take's own labels that are on no body, and so may be on a prop. The `unused` ones may not."""
    on_bodies = {label for match in matches for label in match.labels}
    return [label for label in builder.untouched_labels() if label not in on_bodies and label not in unused]


def _labelled_props(take: Take, off_body: Sequence[str]) -> Props:
    """Return the rigid groups among the labels that are on no body.

    Labels that share a prefix or a stem are searched by themselves, and give their prop that name.
    """
    families = defaultdict(list)
    for label in off_body:
        family = label.rpartition(":")[0] or label.rstrip(NUMBERING)
        families[family].append(label)
    searches = [(family, labels) for family, labels in families.items() if len(labels) >= FEWEST_PROP_MARKERS]
    loose_labels = [label for labels in families.values() if len(labels) < FEWEST_PROP_MARKERS for label in labels]
    searches.append(("", loose_labels))

    props: Props = {}
    for family, labels in searches:
        for group in rigid_groups(take.select(tuple(labels)).metres):
            name = family if family and family not in props else f"{family or 'Rigid'}{len(props) + 1}"
            props[name] = tuple(labels[index] for index in group)
    return props


def _add_unlabelled_props(
    builder: TakeBuilder, state: LabelState, taken_columns: Sequence[int], set_aside: SetAside
) -> Props:
    """Add a column for each marker of the props that move among the free tracklets, and return those props.

    The points in `taken_columns` are on props that have labels already.
    """
    cloud = state.cloud
    free = state.free_tracklets() | cloud.per_tracklet(set_aside.equipment)
    free &= ~cloud.per_tracklet(set_aside.unused)
    free[cloud.tracklets[cloud.seen & np.isin(cloud.columns, taken_columns)]] = False
    all_names = (f"Prop{number}" for number in count(1))
    unused_names = (name for name in all_names if not any(label.startswith(f"{name}:") for label in builder.labels))
    props: Props = {}
    for tracklet_markers in moving_props(cloud, free):
        name = next(unused_names)
        props[name] = tuple(f"{name}:{name}_{marker + 1}" for marker in range(tracklet_markers.max() + 1))
        point_markers = cloud.per_point(tracklet_markers)
        for marker, label in enumerate(props[name]):
            sources = np.where(point_markers == marker, cloud.columns, -1).max(axis=1)
            builder.add_marker(label, -1, sources, np.full(len(sources), MOST_CONFIDENCE))
    return props


def _joined(take: Take, props: Props, off_body: Sequence[str]) -> Props:
    """Make one prop of those that move as one, and add to a prop the single markers that move with it."""
    if not props:
        return props
    names = list(props)
    on_props = {label for labels in props.values() for label in labels}
    parts = [*props.values(), *((label,) for label in off_body if label not in on_props and label in take.labels)]
    joined: Props = {}
    for group in parts_that_move_as_one([take.select(labels).metres for labels in parts]):
        part_names = [names[part] for part in group if part < len(names)]
        taken_names = {*joined, *names} - set(part_names)
        joined[_joint_name(part_names, taken_names)] = tuple(label for part in group for label in parts[part])
    return joined


def _joint_name(part_names: Sequence[str], taken_names: Collection[str]) -> str:
    """Return what the parts' names start with, such as Club for ClubHead and ClubShaft, or else a number."""
    if len(part_names) == 1:
        return part_names[0]
    stem = commonprefix(part_names).rstrip(NUMBERING)  # noqa: RUF071 - these are no paths
    if len(stem) >= SHORTEST_STEM and label_key(stem) not in EMPTY_NAMES and stem not in taken_names:
        return stem
    return next(name for number in count(1) if (name := f"Prop{number}") not in taken_names)


def _warnings(overruled: list[str], moved: list[str]) -> tuple[str, ...]:
    warnings = []
    if overruled:
        warnings.append(f"These labels were overruled in frames where they are plainly wrong: {listed(overruled)}.")
    if moved:
        warnings.append(f"These markers are not where their layout has them, and were placed anew: {listed(moved)}.")
    return tuple(warnings)
