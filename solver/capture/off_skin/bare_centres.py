"""Tell the joint centres that have only a joint's name, as BTS's r knee has, from the markers that are named so."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from ...body.keypoint_places import part_of
from ..label_words import Meaning
from ..take import Take
from .sampling import distances_from, median_lengths

CENTRE_REACH = 0.075  # metres from a joint's centre to the marker beside it; a cluster is further off
LEAST_HALF_WIDTH = 0.025  # metres, of a child's ankle with its marker
MIDWAY = 0.006  # metres from the middle of two markers; the skin between them is several times as far
HINGES = ("knee", "ankle", "elbow")
PARENTS = {"hip": "", "knee": "hip", "ankle": "knee", "shoulder": "", "elbow": "shoulder", "wrist": "elbow"}


def find_bare_centres(
    sample: Take, bare: Mapping[str, str], dependent: Collection[str], measured: Mapping[str, Meaning]
) -> dict[str, str]:
    """Return those of the `bare` labels, each with its joint, that are centres. The sample is in metres.

    Other points determine the `dependent` ones, and `measured` has what the labels of the markers say. If one side's
    point is a centre, so is the other's.
    """
    by_subject: dict[str, dict[str, str]] = defaultdict(dict)
    for label, joint in bare.items():
        by_subject[label.rpartition(":")[0]][label] = joint

    centres: dict[str, str] = {}
    for joints in by_subject.values():
        for part, parent in PARENTS.items():
            pair = {label: joint for label, joint in joints.items() if part_of(joint) == part}
            is_below_centre = any(part_of(joint) == parent for label, joint in joints.items() if label in centres)
            if any(_is_centre(sample, label, part, is_below_centre or label in dependent, measured) for label in pair):
                centres |= pair
    return centres


def _is_centre(sample: Take, label: str, part: str, is_suspect: bool, measured: Mapping[str, Meaning]) -> bool:
    """Judge a point that `is_suspect` if it is dependent, or if the joint above it is a centre.

    A marker that was filled in is dependent too, so any joint but the hip must have a marker of its own besides.
    """
    if part == "hip":
        return is_suspect
    distances = distances_from(sample, label)
    near = {
        marker: meaning for marker, meaning in measured.items() if LEAST_HALF_WIDTH < distances[marker] < CENTRE_REACH
    }
    on_joint = [marker for marker, meaning in near.items() if _names_joint(meaning, part)]
    if is_suspect and any(near[marker].facing != "medial" for marker in on_joint):
        return True
    across = [marker for marker in near if marker in on_joint or not near[marker].places]
    return part in HINGES and len(across) > 1 and _is_midway(sample, label, tuple(across))


def _names_joint(meaning: Meaning, part: str) -> bool:
    landmarks = (part, "acromion") if part == "shoulder" else (part,)
    return any(place.startswith(landmarks) for places in meaning.places for place in places)


def _is_midway(sample: Take, label: str, markers: tuple[str, ...]) -> bool:
    """Say whether a point stays midway between two of the markers, which across a joint is inside it."""
    offsets = sample.select(markers).points - sample.select((label,)).points
    return bool((median_lengths((offsets[:, :, None] + offsets[:, None]) / 2) < MIDWAY).any())
