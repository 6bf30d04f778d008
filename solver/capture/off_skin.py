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

from ..arrays import Array
from ..body.keypoint_places import opposite, part_of
from ..geometry.vectors import length
from .dependent_points import find_dependents
from .keypoint_names import centre_named, joint_named
from .keypoint_sets import find_keypoint_sets, keypoint_sites, markers_beside, match_keypoints
from .label_words import meanings_of
from .layout import Layout, built_in_layouts, label_key
from .recognition import NO_LABEL, Match, recognise, without_subject
from .take import Take
from .units_and_axes import find_units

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

SAMPLE_FRAMES = 32
NEAREST_MARKERS = 0.02  # metres between their centres; two points that stay nearer are one marker and its copy
VERSION_REACH = 0.06  # metres from a marker, within which software puts its version of it
CENTRE_REACH = 0.075  # metres from a knee's or an ankle's centre to the marker beside it; a cluster is further off
LEAST_HALF_WIDTH = 0.025  # metres, of a child's ankle with its marker
MIDWAY = 0.006  # metres from the middle of two markers; the skin between them is several times as far
HINGES = ("knee", "ankle", "elbow")
FURTHEST_CENTRE = 0.3  # metres from the nearest marker of its performer
NEXT_JOINTS = {"hip": "knee", "knee": "ankle", "shoulder": "elbow", "elbow": "wrist"}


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
    candidates = [label for label in take.labels if label not in own and label not in in_sets]
    computed = _computed_by_name(candidates)
    centres = {label: joint for label in candidates if label not in computed and (joint := centre_named(label))}
    sample = _sample_in_metres(take)
    unnamed = [label for label in candidates if label not in computed and label not in centres]
    dependent, bare_centres = _computed_by_geometry(sample, unnamed)
    computed |= dependent | _versions_of_markers(sample, unnamed, bare_centres)
    centres |= bare_centres

    aside = in_sets | computed | set(centres)
    unmuted_centres = {label: joint for label, joint in centres.items() if label not in muted}
    return OffSkin(tuple(label for label in take.labels if label in aside), unmuted_centres)


def with_joint_centres(take: Take, matches: Sequence[Match], centres: dict[str, str]) -> tuple[Match, ...]:
    """Give each of the `centres` to the performer whose markers are nearest. A joint takes its plainest label."""
    labels = sorted((label for label in centres if label in take.labels), key=len)
    if not labels or not matches:
        return tuple(matches)
    sample = _sample(take).metres
    by_match: list[dict[str, str]] = [{} for _ in matches]
    for label in labels:
        distances = _typical_distances(sample, take.labels.index(label))
        nearest = [min(distances[take.labels.index(marker)] for marker in match.sites) for match in matches]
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
    parted = re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name)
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

    # Software appends what it computes. A layout's markers are measured, wherever they stand.
    order = sorted(labels, key=lambda label: (label in bare or label not in known, label in placeholders))
    columns = {label: column for column, label in enumerate(sample.labels)}
    found = find_dependents(
        sample.points,
        [columns[label] for label in order],
        suspects={columns[label] for label in (*suspects, *bare)},
        trusted={columns[label] for label in known},
    )
    redundant = {sample.labels[column] for column in found.redundant}
    attached = {sample.labels[column] for column in found.attached}

    dependent = redundant | attached
    measured = [label for label in labels if label not in dependent and label not in bare]
    centres = _bare_centres(sample, bare, dependent, measured)
    return (redundant | (attached - _on_named_skin(labels) if attached else set())) - known - set(centres), centres


def _on_named_skin(labels: Sequence[str]) -> set[str]:
    """Return the labels that name a place on the skin. Such a landmark is of use even if a cluster carries it."""
    meanings = meanings_of([without_subject(label) for label in labels])
    return {label for label, meaning in zip(labels, meanings) if meaning.places}


def _bare_centres(
    sample: Take, bare: dict[str, str], dependent: Collection[str], measured: Sequence[str]
) -> dict[str, str]:
    """Return those of the `bare` labels, each with its joint, that are joint centres.

    A hip is one if other points determine it. Any other joint also needs a `measured` marker close beside it, since a
    marker that was filled in is determined too. A hinge may also lie midway between two markers. The other
    side is then alike, and so is the next joint down the limb.
    """

    def has_marker_beside(label: str) -> bool:
        distances = _typical_distances(sample.points, sample.labels.index(label))
        return any(distances[sample.labels.index(marker)] < CENTRE_REACH for marker in measured)

    def subject_and(joint: str, label: str) -> tuple[str, str]:
        return label.rpartition(":")[0], joint

    centres: dict[str, str] = {}
    for part in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist"):
        of_part = {label: joint for label, joint in bare.items() if part_of(joint) == part}
        below_centres = {
            subject_and(f"{NEXT_JOINTS.get(part_of(joint))}_{joint[-1]}", label)
            for label, joint in centres.items()
            if part_of(joint) in NEXT_JOINTS
        }
        subjects = set()
        for label, joint in of_part.items():
            follows = subject_and(joint, label) in below_centres and _label_before(sample, label) in centres
            is_computed = label in dependent or follows or (part in HINGES and _is_midway(sample, label, measured))
            if is_computed and (part == "hip" or has_marker_beside(label)):
                subjects.add(label.rpartition(":")[0])
        centres |= {label: joint for label, joint in of_part.items() if label.rpartition(":")[0] in subjects}
    return centres


def _is_midway(sample: Take, label: str, markers: Sequence[str]) -> bool:
    """Say whether a point stays midway between two markers, which across a joint is inside it."""
    column = sample.labels.index(label)
    distances = dict(zip(sample.labels, _typical_distances(sample.points, column)))
    beside = sample.select(tuple(marker for marker in markers if LEAST_HALF_WIDTH < distances[marker] < CENTRE_REACH))
    midpoints = (beside.points[:, :, None] + beside.points[:, None]).reshape(len(sample.points), -1, 3) / 2
    return bool((_typical_distances(np.hstack([sample.points[:, [column]], midpoints]), 0)[1:] < MIDWAY).any())


def _label_before(take: Take, label: str) -> str:
    return take.labels[take.labels.index(label) - 1]


def _versions_of_markers(sample: Take, labels: Sequence[str], centres: Collection[str]) -> set[str]:
    """Return the labels that repeat a marker's, and whose points stay beside it: its copy, moved or filled in."""
    versions = set()
    for label in labels:
        found = VERSION_OF_LABEL.fullmatch(label)
        if not found or found["stem"] not in labels or found["stem"] in centres:
            continue
        distance = _typical_distances(sample.points, sample.labels.index(label))[sample.labels.index(found["stem"])]
        is_plainly_computed = found["virtual"] or centres
        if distance < (VERSION_REACH if is_plainly_computed else NEAREST_MARKERS):
            versions.add(label)
    return versions


def _sample(take: Take) -> Take:
    """Return evenly spaced frames, among those that show at least half as many points as the fullest."""
    counts = take.seen.sum(axis=1)
    full = np.flatnonzero(counts >= counts.max() / 2)
    frames = full[np.unique(np.linspace(0, len(full) - 1, SAMPLE_FRAMES).astype(int))]
    return replace(take, points=take.points[frames].astype(float), confidence=None)


def _sample_in_metres(take: Take) -> Take:
    sample = _sample(take)
    return replace(sample, points=sample.in_units(find_units(sample.points, take.units, None)).metres, units="m")


def _typical_distances(points: Array, column: int) -> Array:
    """Return the (N,) median distances from one of (S, N, 3) points to each; infinite for one never seen with it."""
    distances = np.ma.masked_invalid(length(points - points[:, column, None]))
    return np.ma.median(distances, axis=0).filled(np.inf)
