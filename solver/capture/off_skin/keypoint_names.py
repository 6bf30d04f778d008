"""Read which keypoint a label names, as labs, detectors and skeletons spell them. The tables are model-labelled.

Keypoints are named as in `body/keypoint_places.py`. A name alone rarely shows that a point is not on the skin: RKnee is
a marker in one file and a joint in the next. `point_sorting.py` decides that.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from ...body.keypoint_places import part_of
from ..layout import label_key

# In each table, a row is a part and the words for it, of which an earlier one is preferred.
JOINT_WORDS = {
    "shoulder": "shoulder sho",
    "elbow": "elbow elb",
    "wrist": "wrist wri",
    "hip": "hip",
    "knee": "knee kne",
    "ankle": "ankle ank",
}
CENTRE_CODES = {"shoulder": "sjc ghjc gh", "elbow": "ejc", "wrist": "wjc", "hip": "hjc", "knee": "kjc", "ankle": "ajc"}
CENTRE_ENDINGS = ("jc", "jointcentre", "jointcenter", "centre", "center", "joint")  # after a joint's word
# A skeleton names a joint after the bone that starts there. The last words are the origins of Plug-in Gait's segments.
BONE_WORDS = {
    "shoulder": "upperarm uparm uarm humerus uar shldr arm hup",
    "elbow": "forearm lowerarm lowarm farm larm ulna lar huo",
    "wrist": "hand han rao",
    "hip": "upleg upperleg thigh femur ule fep",
    "knee": "lowerleg lowleg shin shank calf tibia leg lle feo",
    "ankle": "talus tio foot foo",
}
# These count only in a set of keypoints, and only if no joint has taken the word.
EXTREMITY_WORDS = {
    "heel": "heel",
    "toe": "bigtoe footindex toetip toeend",
    "small-toe": "smalltoe",
    "ball": "toebase ball toes toe foot foo",
    "index": "handindexfingermcp handindex1 index01 index1 index",
    "middle": "handmiddlefingermcp handmiddle1 middle01 middle1 hand",
    "pinky": "handpinkymcp handpinky1 pinky01 pinky1 pinky",
    "thumb": "handthumbmcp handthumb2 thumb02 thumb2 thumb",
    "eye": "eye",
    "ear": "ear",
}
MIDLINE_WORDS = {
    "nose": "nose",
    "crown": "headtop tophead headtopend headend",
    "head": "head",
    "neck": "neck neck01 spineshoulder",
    "pelvis": "pelvis hips spinebase pelv midhip chip hip",
}
# OpenCap and Pose2Sim predict these from the keypoints, and end their names in _study.
AUGMENTED_WORDS = {
    "acromion": "shoulder",
    "elbow-outer": "lelbow",
    "elbow-inner": "melbow",
    "wrist-radial": "lwrist",
    "wrist-ulnar": "mwrist",
    "asis": "asis",
    "psis": "psis",
    "hip": "hjc",
    "knee-outer": "knee",
    "knee-inner": "mknee",
    "ankle-outer": "ankle",
    "ankle-inner": "mankle",
    "calcaneus": "calc",
    "second-metatarsal": "toe",
    "fifth-metatarsal": "5meta",
}
AUGMENTED_ENDING = "study"
# Detectors and skeletons have these, and marker sets seldom more than one or two.
TELLING_WORDS = re.compile(
    r"nose|eye|ear(left|right|[lr])?$|bigtoe|smalltoe|footindex|midhip|neck$|spine(base|mid|navel|chest)|toebase|handtip"
    r"|[lr](fe[op]|tio)$"
)
DECORATIONS = re.compile(r"^(mixamorig\d*|j(?=left|right))|(4x4|position|pos|joint)$")  # around a skeleton's names
SIDE_SPELLINGS = {"l": ("l", "left"), "r": ("r", "right")}
LONGEST_LABEL = 80  # characters; a longer one names no keypoint

Keypoints = dict[str, str]  # the label of each keypoint


def centre_named(label: str) -> str:
    """Return the joint whose centre the label plainly names, as R_HJC and V_R.Knee_JC do, or nothing.

    Words may stand before that name, and after it those that say how the centre was found, as in R_HJC_reg.
    """
    keys = _keys_between_separators(label.rpartition(":")[2])
    return next((_centres()[key] for key in keys if key in _centres()), "")


def joint_named(label: str) -> str:
    """Return the joint that is all that the label names, as r knee and RKNE do, or nothing."""
    return _joints().get(label_key(label.rpartition(":")[2]), "")


def is_augmented(label: str) -> bool:
    return AUGMENTED_ENDING in _words(label)[1:]


def telling_count(labels: Sequence[str]) -> int:
    """Return how many labels are a detector's or a skeleton's, and hardly a marker's."""
    return sum(bool(TELLING_WORDS.search(label_key(label))) for label in labels)


def keypoints_by_prefix(labels: Sequence[str]) -> dict[str, Keypoints]:
    """Return the keypoints that the labels would be if they were any, for each prefix that stands before those."""
    labels_by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for label in labels:
        if split := _split_prefix(label):
            prefix, key = split
            labels_by_key[prefix].setdefault(key, label)
    return {prefix: _keypoints_among(by_key) for prefix, by_key in labels_by_key.items()}


def _keypoints_among(labels_by_key: dict[str, str]) -> Keypoints:
    """Give each keypoint the label with its most preferred word, and no label to two of them."""
    unused = dict(labels_by_key)
    found: Keypoints = {}

    def claim(keypoints_by_key: dict[str, str]) -> None:
        for key, keypoint in keypoints_by_key.items():
            if key in unused and keypoint not in found:
                found[keypoint] = unused.pop(key)

    claim(_augmented())
    claim(_centres())
    # Beside a forearm, and with no elbow, a shoulder is a skeleton's collarbone.
    has_elbow = any(part_of(_joints().get(key, "")) == "elbow" for key in unused)
    has_forearm = any(part_of(_bones().get(key, "")) == "elbow" for key in unused)
    if has_forearm and not has_elbow:
        claim({key: keypoint for key, keypoint in _bones().items() if part_of(keypoint) == "shoulder"})
    claim(_joints())
    claim(_bones())
    claim(_extremities())
    return found


@lru_cache(4096)
def _split_prefix(label: str) -> tuple[str, str] | None:
    """Return the shortest prefix after which the label names a keypoint, and the key of that name."""
    if len(label) > LONGEST_LABEL:
        return None
    first = label.rfind(":") + 1
    for start in (first, *(separator.end() for separator in re.compile(r"[\W_]+").finditer(label, first))):
        key = label_key(label[start:])
        for spelling in (key, DECORATIONS.sub("", key)):
            if spelling in _all_keys():
                return label[:start], spelling
    return None


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", label[-LONGEST_LABEL:].casefold())


def _keys_between_separators(label: str) -> Iterator[str]:
    words = _words(label)
    for first in range(len(words)):
        for end in range(len(words), first, -1):
            yield "".join(words[first:end])


def _sided(table: dict[str, str], endings: Sequence[str] = ("",)) -> dict[str, str]:
    """Return the keypoint for each key: a side before or after a word of the table, and then an ending."""
    keypoints: dict[str, str] = {}
    for part, words in table.items():
        for word in words.split():
            for side, spellings in SIDE_SPELLINGS.items():
                for spelled in spellings:
                    for ending in endings:
                        for key in (spelled + word + ending, word + ending + spelled, word + spelled + ending):
                            keypoints.setdefault(key, f"{part}_{side}")
    return keypoints


@cache
def _joints() -> dict[str, str]:
    return _sided(JOINT_WORDS)


@cache
def _centres() -> dict[str, str]:
    return _sided(CENTRE_CODES) | _sided(JOINT_WORDS, CENTRE_ENDINGS)


@cache
def _bones() -> dict[str, str]:
    return _sided(BONE_WORDS)


@cache
def _extremities() -> dict[str, str]:
    return _sided(EXTREMITY_WORDS) | {word: part for part, words in MIDLINE_WORDS.items() for word in words.split()}


@cache
def _augmented() -> dict[str, str]:
    return _sided(AUGMENTED_WORDS, (AUGMENTED_ENDING,)) | {f"c7{AUGMENTED_ENDING}": "c7"}


@cache
def _all_keys() -> set[str]:
    return {*_joints(), *_centres(), *_bones(), *_extremities(), *_augmented()}
