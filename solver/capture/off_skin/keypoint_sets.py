"""Find the people in a take who are given as keypoints: a detector's, or the joints of a skeleton."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from ...arrays import Array
from ...body.keypoint_places import LIMB_PARTS, keypoints_of, part_of
from ...body.model import load_body
from ...errors import FleshoutError
from ...geometry.vectors import dot, length, unit
from ..layout import KEYPOINTS, Layout, Site
from ..recognition import FEWEST_MARKERS, Match, recognise, subject_named, without_subject
from ..take import Take
from .keypoint_names import Keypoints, centre_named, is_augmented, keypoints_by_prefix, telling_count
from .sampling import sample_of

# Metres by which a source's idea of a keypoint differs from the body's.
USUAL_SIGMA = 0.015
PART_SIGMAS = {
    "hip": 0.025,  # a regression from the skin, or a detector's guess through clothes
    "shoulder": 0.02,
    "asis": 0.025,
    "psis": 0.025,
    "heel": 0.02,
    "toe": 0.025,
    "small-toe": 0.025,
    "second-metatarsal": 0.025,
    "ball": 0.03,
    "index": 0.03,
    "pinky": 0.03,
    "middle": 0.05,
    "thumb": 0.05,
    "crown": 0.04,
    "neck": 0.06,  # between the shoulders for one detector, and under the chin for another
    "pelvis": 0.06,
    "head": 0.1,  # the top of the head, its middle, or the base of the skull
}
HEAD_AND_HAND_PARTS = ("nose", "eye", "ear", "crown", "head", "index", "middle", "pinky", "thumb")

FEWEST_JOINTS = 6  # of the limbs' twelve: both arms, or both legs
FEWEST_TELLING = 3  # labels that hardly a marker has
KEYPOINT_SHARE = 0.7  # of a person's labels, which must name keypoints if too few are so telling
# The hips' distance over a thigh's length is 0.35 to 0.6 between joints, and 0.8 or more between the trochanters.
WIDEST_HIPS = 0.7
FLATTEST = 1e-3  # of the keypoints' largest spread, which their smallest passes even on a straight run of 50 m
RIGID_SHARE = 0.005  # of the change in a leg's reach; between markers on the skin, a bone's length changes by more


def keypoint_sites(labels: Mapping[str, str]) -> dict[str, Site]:
    """Return a site for each label of some keypoints. It is named after its keypoint, and may be under the skin."""
    positions = keypoints_of(load_body(), tuple(labels)).rest.tolist()
    return {
        label: Site(keypoint, tuple(position), PART_SIGMAS.get(part_of(keypoint), USUAL_SIGMA))
        for (keypoint, label), position in zip(labels.items(), positions)
    }


def find_keypoint_sets(take: Take) -> dict[str, tuple[str, ...]]:
    """Return the labels that name keypoints, by the prefix of each person whose points are keypoints."""
    sets = {}
    for prefix, keypoints in keypoints_by_prefix(take.labels).items():
        own = _labels_of_person(take, prefix)
        if len(keypoints) >= FEWEST_MARKERS and _are_keypoints(take, keypoints, own):
            sets[prefix] = tuple(
                label for label in own if prefix in keypoints_by_prefix([label]) or is_augmented(label)
            )
    return sets


def markers_beside(take: Take, sets: Mapping[str, Collection[str]]) -> set[str]:
    """Return the labels of a layout that the take has too, as when a lab compares a detector with its markers."""
    in_sets = {label for labels in sets.values() for label in labels}
    markers = set()
    for match in recognise(tuple(label for label in take.labels if label not in in_sets)):
        spelled = {site.label for site in match.layout.sites}  # such as LKNE, which could be a keypoint's name
        markers |= {*match.sites, *(label for label in in_sets if without_subject(label, match.subject) in spelled)}
    return markers


def match_keypoints(take: Take, sets: Mapping[str, Collection[str]], muted: Collection[str]) -> list[Match]:
    """Return a match for each person of `sets` who has enough keypoints that are not muted, fullest first."""
    matches = []
    for prefix, labels in sets.items():
        unmuted = [label for label in labels if label not in muted]
        if sum(map(is_augmented, unmuted)) >= FEWEST_MARKERS:
            keypoints = _augmented_alone(keypoints_by_prefix(unmuted).get(prefix, {}))
        else:  # words are read with the muted ones, or a foot would stand in for its muted ankle
            named = keypoints_by_prefix([label for label in labels if not is_augmented(label)]).get(prefix, {})
            keypoints = {keypoint: label for keypoint, label in named.items() if label not in muted}
        if len(keypoints) < FEWEST_MARKERS:
            continue
        sites = keypoint_sites(keypoints)
        in_order = {label: sites[label] for label in take.labels if label in sites}
        subject = subject_named(prefix) if len(sets) > 1 or ":" in prefix else ""
        match = Match(Layout(KEYPOINTS, "Joints and landmarks", ()), subject, {}, keypoints=in_order)
        matches.append(match.mirror() if _is_mirrored(take, keypoints) else match)
    return sorted(matches, key=lambda match: -len(match.keypoints))


def refuse_if_flat(keypoints: Take) -> None:
    """Refuse the keypoints of one picture, whose third coordinate is nothing."""
    points = sample_of(keypoints).points.reshape(-1, 3)
    points = points[np.isfinite(points[:, 0])]
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[-1] < FLATTEST * spreads[0]:
        raise FleshoutError(
            f"The keypoints of {keypoints.name} lie in one plane, with no depth; solve their video instead."
        )


def _labels_of_person(take: Take, prefix: str) -> list[str]:
    subject = prefix.rpartition(":")[0]
    return [label for label in take.labels if label.startswith(prefix) and label.rpartition(":")[0] == subject]


def _are_keypoints(take: Take, keypoints: Keypoints, labels: list[str]) -> bool:
    """Judge by the company that the names keep among the person's `labels`, and by how far apart the hips are."""
    if sum(map(is_augmented, keypoints.values())) >= FEWEST_MARKERS:
        return True
    joints = [label for keypoint, label in keypoints.items() if part_of(keypoint) in LIMB_PARTS]
    if len(joints) < FEWEST_JOINTS:
        return False
    has_no_markers = len(keypoints) >= KEYPOINT_SHARE * len(labels) or len(labels) - len(joints) < FEWEST_MARKERS
    if any(map(centre_named, joints)):  # a lab's joint centres usually stand beside its markers
        return has_no_markers and sum(map(bool, map(centre_named, joints))) >= FEWEST_JOINTS
    is_telling = telling_count(labels) >= FEWEST_TELLING
    at = _sampled(take, keypoints)
    hip_width = _median(length(at("hip_l") - at("hip_r")))
    thigh_length = _median(length(at("hip_l") - at("knee_l")), length(at("hip_r") - at("knee_r")))
    if math.isnan(hip_width + thigh_length):
        return is_telling
    is_rigid = _is_rigid(at("hip_l") - at("knee_l"), at("knee_l") - at("ankle_l"), at("hip_l") - at("ankle_l"))
    has_axes = sum(f"{joint}Z" in labels for joint in joints) >= FEWEST_JOINTS  # as ART saves a skeleton's turns
    return hip_width < WIDEST_HIPS * thigh_length and (is_telling or has_no_markers or is_rigid or has_axes)


def _is_rigid(thigh: Array, shank: Array, leg: Array) -> bool:
    """Say whether a leg's (F, 3) bones keep their lengths as it bends, as only those of a skeleton do."""
    thigh_change, shank_change, leg_change = (
        _median(abs(length(bone) - _median(length(bone)))) for bone in (thigh, shank, leg)
    )
    return max(thigh_change, shank_change) < RIGID_SHARE * leg_change


def _augmented_alone(keypoints: Keypoints) -> Keypoints:
    """Leave out the keypoints that the augmented landmarks were predicted from. They have no head and no hands."""
    return {
        keypoint: label
        for keypoint, label in keypoints.items()
        if is_augmented(label) or part_of(keypoint) in HEAD_AND_HAND_PARTS
    }


def _is_mirrored(take: Take, keypoints: Keypoints) -> bool:
    """Say whether the toes, the knees and the nose point backwards, as in a Kinect's mirror image.

    Forwards is left × up. For a leg those are across the hips and along it, and for the nose they are the trunk's.
    """
    at = _sampled(take, keypoints)
    leads = []
    for side in "lr":
        hip = at(f"hip_{side}")
        knee = at(f"knee_{side}", f"knee-outer_{side}")
        ankle = at(f"ankle_{side}", f"ankle-outer_{side}")
        toe = at(f"toe_{side}", f"ball_{side}", f"second-metatarsal_{side}")
        left = at("hip_l") - at("hip_r")
        leads.append(dot(toe - ankle, unit(np.cross(left, knee - ankle))))
        leads.append(dot(knee - ankle, unit(np.cross(left, hip - ankle))))
    shoulders = (at("shoulder_l") + at("shoulder_r")) / 2
    up = shoulders - (at("hip_l") + at("hip_r")) / 2
    leads.append(dot(at("nose") - shoulders, unit(np.cross(at("shoulder_l") - at("shoulder_r"), up))))
    return bool(np.nansum(leads) < 0)


def _sampled(take: Take, keypoints: Keypoints) -> Callable[..., Array]:
    """Return a function for the (S, 3) points, in some frames, of the first of its keypoints that the take has."""
    points = sample_of(take).points

    def at(*names: str) -> Array:
        columns = [take.labels.index(keypoints[name]) for name in names if name in keypoints]
        return points[:, columns[0]] if columns else np.full((len(points), 3), np.nan)

    return at


def _median(*series: Array) -> float:
    """Return the median of the numbers in all the series, or NaN if they have none."""
    values = np.concatenate(series)
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else math.nan
