"""Set aside the points of a take that are not on the skin, before any layout or the labeler sees them.

Keypoints and joint centres are tied to the body's skeleton. Midpoints, projections and the rest of what software has
computed are left out. Only the labels and the points decide, so a take gives the same answer from a scene as from its
file. `computed.py` has what a file itself says.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ...body.keypoint_places import opposite, part_of
from ..label_words import Meaning, label_meanings
from ..layout import Layout, built_in_layouts, label_key
from ..recognition import NO_LABEL, Match, recognise, without_subject
from ..staging.units_and_axes import units_by_extent
from ..take import Take
from .bare_centres import find_bare_centres
from .dependent_points import find_dependents
from .keypoint_names import centre_named, joint_named
from .keypoint_sets import find_keypoint_sets, keypoint_sites, markers_beside, match_keypoints
from .sampling import distances_from, sample_of

# A label with one of these words is no marker's, and no plain joint centre's.
COMPUTED_WORDS = re.compile(
    r"\b(proj(ected|ection)?|virt(ual)?|vrt|origin|axis|centroid|com|cog|cop|score|sara|(centre|center) of"
    r"|(mid|mean|avg) ?(point|asis?|hips?|[hka]jc|pelvis|shoulders?|sho|acrom\w*|knees?|ankles?|elbows?|wrists?|ears?)"
    r"|\w*(angles?|force|moment|power|grf)$"
    r"|^(asis?|hips?|pelvis|shoulders?) (mid|centre|center)$)\b"
)
MID_PSIS = re.compile(r"\bmid ?psis?\b|\bpsis? mid\b")  # some labs call a marker on the sacrum so
OTHER_CENTRE = re.compile(r"\bjc\b|\b[lr]?[a-z]jc\b")  # of a joint that the body lacks, or without a side
AXIS_BEFORE = re.compile(r"(?P<axis>[oxyz])[\W_](?P<stem>.{3,})", re.I)  # x_Trunk
AXIS_AFTER = re.compile(r"(?P<stem>.{3,})(?P<axis>[oxyz])", re.I)  # LFEMUR_X
VERSION_OF_LABEL = re.compile(r"(?P<stem>.+?)(?:(?P<virtual>[\W_]?[vV])| \(\d+\)|1)")  # RANKv, RANK (2) or RANK1

NEAREST_MARKERS = 0.02  # metres between their centres; two points that stay nearer are one marker and its copy
VERSION_REACH = 0.06  # metres from a marker, within which software puts its version of it
FURTHEST_CENTRE = 0.3  # metres from the nearest marker of its performer
PLACES_WITH_CENTRES = {"pelvis", "trunk", "neck", "head", "shoulder", "elbow", "wrist", "knee", "ankle"}


@dataclass(frozen=True)
class OffSkin:
    labels: tuple[str, ...] = ()  # of all such points, in the take's order
    centres: dict[str, str] = field(default_factory=dict)  # for each label of a joint centre beside markers, its joint
    matches: tuple[Match, ...] | None = None  # the people of a take of keypoints; None for a take of markers

    def flagged(self, take: Take, matches: Sequence[Match]) -> Take:
        """Return the take with those of these points as its computed ones that no match uses."""
        unused = set(self.labels).difference(*(match.keypoints for match in matches))
        return replace(take, computed=tuple(label for label in take.labels if label in unused))


def find_off_skin(take: Take, muted: Collection[str], layout: Layout | None = None) -> OffSkin:
    """Sort the take's points. One that a `layout` of the user's own has a site for is a marker, whatever it seems."""
    own = _own_labels(take, layout)
    sets = find_keypoint_sets(take.select(tuple(label for label in take.labels if label not in own)) if own else take)
    markers = markers_beside(take, sets) if sets else set()
    if sets and not markers:
        return OffSkin(take.labels, matches=tuple(match_keypoints(take, sets, muted)))

    in_sets = {label for labels in sets.values() for label in labels} - markers
    candidates = [label for label in take.labels if label not in in_sets]
    computed = _computed_by_name(candidates)
    centres = {label: joint for label in candidates if label not in computed and (joint := centre_named(label))}
    sample = _sample_in_metres(take)
    unnamed = [label for label in candidates if label not in computed and label not in centres]
    dependent, bare_centres = _computed_by_geometry(sample, unnamed)
    computed |= dependent | _versions_of_markers(sample, unnamed, bare_centres)
    centres |= bare_centres

    aside = (in_sets | computed | set(centres)) - own
    unmuted_centres = {label: joint for label, joint in centres.items() if label in aside and label not in muted}
    return OffSkin(tuple(label for label in take.labels if label in aside), unmuted_centres)


def with_joint_centres(take: Take, matches: Sequence[Match], centres: dict[str, str]) -> tuple[Match, ...]:
    """Give each of the `centres` to the performer whose markers are nearest. A joint takes its plainest label."""
    labels = sorted((label for label in centres if label in take.labels), key=len)
    if not labels or not matches:
        return tuple(matches)
    sample = sample_of(take)
    sample = replace(sample, points=sample.metres, units="m")
    by_match: list[dict[str, str]] = [{} for _ in matches]
    for label in labels:
        distances = distances_from(sample, label)
        nearest = [min(distances[marker] for marker in match.sites) for match in matches]
        if min(nearest) < FURTHEST_CENTRE:
            number = int(np.argmin(nearest))
            joint = opposite(centres[label]) if matches[number].mirrored else centres[label]
            by_match[number].setdefault(joint, label)
    return tuple(replace(match, keypoints=keypoint_sites(joints)) for match, joints in zip(matches, by_match))


def _own_labels(take: Take, layout: Layout | None) -> set[str]:
    own_keys = {label_key(site.label) for site in layout.sites} - _built_in_keys() if layout else set()
    return {label for label in take.labels if label_key(without_subject(label)) in own_keys}


@cache
def _built_in_keys() -> set[str]:
    return {key for layout in built_in_layouts().values() for key in layout.site_by_key}


def _computed_by_name(labels: Sequence[str]) -> set[str]:
    psis_count = sum("psi" in label_key(without_subject(label)) for label in labels)
    computed = _axis_points(labels)
    for label in labels:
        words = _spaced_words(without_subject(label))
        is_mid_psis = psis_count > 2 and MID_PSIS.search(words)
        is_other_centre = OTHER_CENTRE.search(words) and not centre_named(label)
        if COMPUTED_WORDS.search(words) or is_mid_psis or is_other_centre:
            computed.add(label)
    return computed


def _spaced_words(name: str) -> str:
    """Return the name in lower case, with a space between its words. R_midHip gives r mid hip."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z]|[LR]$)|(?<=^[LR])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted)).casefold()


def _axis_points(labels: Sequence[str]) -> set[str]:
    """Return the labels that draw a frame's axes: those that differ in nothing but a Y and a Z, with their X and O."""
    frames: dict[tuple[str, str], dict[str, str]] = {}
    for label in labels:
        subject, _, name = label.rpartition(":")
        for found in filter(None, (AXIS_BEFORE.fullmatch(name), AXIS_AFTER.fullmatch(name))):
            frames.setdefault((subject, found["stem"]), {})[found["axis"].lower()] = label
    return {label for axes in frames.values() if "y" in axes and "z" in axes for label in axes.values()}


def _computed_by_geometry(sample: Take, labels: Sequence[str]) -> tuple[set[str], dict[str, str]]:
    """Return the labels of the points that others determine, and the joints of the centres that have a joint's name."""
    known = {label for match in recognise(tuple(labels)) for label in match.sites}
    placeholders = {label for label in labels if NO_LABEL.fullmatch(without_subject(label))}
    is_raw = len(placeholders) > len(labels) / 2  # then the columns' order says nothing of which came first
    # A joint's name alone may be a marker's or a centre's, even where a layout has it.
    bare = {label: joint for label in labels if (joint := joint_named(label))}
    suspects = [label for label in labels if label not in known and not (is_raw and label in placeholders)]
    if not suspects:
        return set(), {}

    meanings = dict(zip(labels, label_meanings(labels)))
    columns = {label: column for column, label in enumerate(sample.labels)}

    def dependents(last: Collection[str]) -> tuple[set[str], set[str]]:
        """Return the redundant and the attached labels. The more a name says, the likelier it is a marker's."""

        def rank(label: str) -> tuple[bool, ...]:
            is_layouts = label in known and label not in bare
            is_vague = not (meanings[label].places or label in known) or _repeated_label(label, labels) is not None
            return label in last, not is_layouts, label in placeholders, is_vague

        order = [columns[label] for label in sorted(labels, key=rank)]  # among equals, software appends its own
        suspected = {columns[label] for label in (*suspects, *bare)}
        found = find_dependents(sample.points, order, suspected, trusted={columns[label] for label in known})
        return {sample.labels[each] for each in found.redundant}, {sample.labels[each] for each in found.attached}

    # Software that gives a hip's centre its bare name does so for the other joints too, wherever their columns are.
    hips = {label for label, joint in bare.items() if part_of(joint) == "hip"}
    redundant, attached = dependents(last=bare if hips else ())
    if hips and not hips & (redundant | attached):
        redundant, attached = dependents(last=())

    dependent = redundant | attached
    measured = {label: meaning for label, meaning in meanings.items() if label not in dependent and label not in bare}
    centres = find_bare_centres(sample, bare, dependent, measured)
    off_skin = redundant | {label for label in attached if not _names_skin(meanings[label])}
    return off_skin - known - set(centres), centres


def _repeated_label(label: str, labels: Collection[str]) -> re.Match[str] | None:
    """Return how the label repeats another of the labels, if it does. M11 beside M1 and M12 is only one of a series."""
    found = VERSION_OF_LABEL.fullmatch(label)
    if not found or found["stem"] not in labels:
        return None
    is_in_series = label.endswith("1") and any(found["stem"] + digit in labels for digit in "02")
    return None if is_in_series else found


def _names_skin(meaning: Meaning) -> bool:
    """Say whether a label names a place on the skin. Such a landmark is of use even if a cluster carries it."""
    may_be_inside = any(set(places) & PLACES_WITH_CENTRES for places in meaning.places) and not meaning.facing
    return bool(meaning.places) and not may_be_inside


def _versions_of_markers(sample: Take, labels: Sequence[str], centres: Collection[str]) -> set[str]:
    """Return the labels that repeat a marker's, and whose points stay beside it: its copy, moved or filled in."""
    versions = set()
    for label in labels:
        found = _repeated_label(label, labels)
        if not found or found["stem"] in centres:
            continue
        distance = distances_from(sample, label)[found["stem"]]
        is_plainly_computed = found["virtual"] or centres
        if distance < (VERSION_REACH if is_plainly_computed else NEAREST_MARKERS):
            versions.add(label)
    return versions


def _sample_in_metres(take: Take) -> Take:
    sample = sample_of(take)
    return replace(sample, points=sample.in_units(units_by_extent(sample.points, take.units)).metres, units="m")
