"""What bones' names say: a whole bone map for the common rigs, and hints for any other."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..body.hands import FINGERS
from .bone_map import ARM, LEG, NEEDED, BoneMap

HELPER = re.compile(r"twist|roll|\bik\b|pole|target|slot|weapon|prop|\b(end|top|nub|leaf)\b")
MEANINGS = {
    "head": r"\bhead\b",
    "upperarm": r"\b(up(per)? ?arm|bicep|humerus)|^(?!.*(fore|lo(wer)? ?arm)).*\barm\b",
    "lowerarm": r"fore ?arm|lo(wer)? ?arm|elbow",
    "hand": r"\b(hand|wrist)( [lr])?( \d+)?$",
    "thigh": r"thigh|up(per)? ?leg|femur",
    "calf": r"calf|shin|lo(wer)? ?leg|knee|(left|right) leg$",
    "foot": r"\b(foot|ankle)\b",
    "ball": r"\b(ball|toes?)\b",
    "palm": r"palm|carpal",
    "thumb": "thumb",
    "index": "index|pointer",
    "middle": r"\bmid(dle)?\b",
    "ring": r"\bring\b",
    "pinky": "pink|little",
    "l": r"\b(l|left)\b",
    "r": r"\b(r|right)\b",
}
SIDE_WORDS = {"l": "l", "left": "l", "左": "l", "r": "r", "right": "r", "右": "r"}
CENTRE_WORDS = ("c", "x")  # which VRoid and Auto-Rig Pro put where a side would be


class Convention(NamedTuple):
    """One family's bone names, in lower case and without sides, separators or the prefix that all of a rig's share.

    Each field lists names from the root outwards. Those that are joined by "|" are alternatives.
    """

    pelvis: str
    spine: str  # as many as the family may have
    neck_and_head: str
    arm: str  # as in ARM
    leg: str  # as in LEG
    fingers: str  # as in FINGERS, each with "#" in place of a phalanx's mark
    phalanges: tuple[str, ...] = ("1", "2", "3")  # their marks; the first three that a finger has are taken
    telltale: str = ""  # a bone without which a rig is not of this family, and with which it is of no other


CONVENTIONS = {
    "Unreal 4 and 5": Convention(
        "pelvis",
        "spine01 spine02 spine03 spine04 spine05",
        "neck01 head",
        "clavicle upperarm lowerarm hand",
        "thigh calf foot ball",
        "thumb0# index0# middle0# ring0# pinky0#",
    ),
    "Mixamo and HumanIK": Convention(
        "hips",
        "spine spine1 spine2 spine3 spine4",
        "neck head",
        "shoulder arm forearm hand",
        "upleg leg foot toebase|toe",
        "handthumb# handindex# handmiddle# handring# handpinky#",
    ),
    "VRM, Unity and Godot": Convention(
        "hips",
        "spine chest upperchest",
        "neck head",
        "shoulder upperarm lowerarm hand",
        "upperleg lowerleg foot toes|toebase",
        "thumb# index# middle# ring# little#",
        ("metacarpal", "proximal", "intermediate", "distal", "1", "2", "3"),  # the numbers are VRoid's
    ),
    "CMU, as Bruce Hahne converted it": Convention(
        "hips",
        "lowerback spine spine1",
        "neck1 head",  # its Neck starts in the chest
        "shoulder arm forearm hand",
        "upleg leg foot toebase",
        "",  # its one finger and its thumb hold only noise
        telltale="lowerback",
    ),
    "Rokoko Newton": Convention(
        "hips",
        "spine1 spine2 spine3 spine4",
        "neck head",
        "shoulder arm forearm hand",
        "thigh shin foot toe",
        "finger1# finger2# finger3# finger4# finger5#",
        ("metacarpal", "proximal", "medial", "distal"),
    ),
    "Biovision, and Xsens' BVH": Convention(
        "hips",
        "ab chest chest2 chest3 chest4",
        "neck head",
        "collar uparm|shoulder lowarm|elbow wrist|hand",
        "upleg|hip lowleg|knee ankle|foot toe|toes",
        "first# second# third# fourth# fifth#",
        ("mc", "pp", "mp", "dp"),
        telltale="collar",  # elsewhere a shoulder is the clavicle
    ),
    "Xsens' segments": Convention(
        "pelvis",
        "l5 l3 t12 t8",
        "neck head",
        "shoulder upperarm forearm hand",
        "upperleg lowerleg foot toe",
        "first# second# third# fourth# fifth#",
        ("mc", "pp", "mp", "dp"),
    ),
    "Motive's own names": Convention(
        "hip",
        "ab spine2 spine3 spine4 chest",
        "neck head",
        "shoulder uarm farm hand",
        "thigh shin foot toe",
        "thumb# index# middle# ring# pinky#",
    ),
    "Sony mocopi": Convention(
        "root",
        "torso2 torso3 torso4 torso5 torso6 torso7",
        "neck1 head",
        "shoulder uparm lowarm hand",
        "upleg lowleg foot toes",
        "",
    ),
    "SMPL": Convention(
        "pelvis",
        "spine1 spine2 spine3",
        "neck head",
        "collar shoulder elbow wrist",
        "hip knee ankle foot",
        "thumb# index# middle# ring# pinky#",
        telltale="collar",
    ),
    "Rigify's metarig and deforming bones": Convention(
        "hips|spine",
        "spine001 spine002 spine003",
        "neck|spine004 head|spine006",
        "shoulder upperarm forearm hand",
        "thigh shin foot toe",
        "thumb0# findex0# fmiddle0# fring0# fpinky0#",
    ),
    "Character Creator": Convention(
        "hip",
        "waist spine01 spine02",
        "necktwist01 head",
        "clavicle upperarm forearm hand",
        "thigh calf foot toebase",
        "thumb# index# mid# ring# pinky#",
    ),
    "Daz Genesis": Convention(
        "hip",
        "abdomenlower|abdomen|spine1 abdomenupper|abdomen2|spine2 chestlower|chest|spine3 chestupper|spine4",
        "necklower|neck|neck1 head",
        "collar|shoulder shldrbend|shldr|upperarm forearmbend|forearm hand",
        "thighbend|thigh shin foot toe|toes",
        "thumb# index# mid# ring# pinky#",
    ),
    "3ds Max Biped": Convention(
        "pelvis",
        "spine spine1 spine2 spine3 spine4",
        "neck head",
        "clavicle upperarm forearm hand",
        "thigh calf foot toe0",
        "finger0# finger1# finger2# finger3# finger4#",
        ("", "1", "2"),
    ),
    "MakeHuman": Convention(
        "root",
        "spine05 spine04 spine03 spine02 spine01",
        "neck01 head",
        "clavicle upperarm01 lowerarm01 wrist",
        "upperleg01 lowerleg01 foot",
        "finger1# finger2# finger3# finger4# finger5#",
    ),
    "Auto-Rig Pro, as exported": Convention(
        "root",
        "spine01 spine02 spine03 spine04 spine05",
        "neck head",
        "shoulder armstretch forearmstretch hand",
        "thighstretch legstretch foot toes01",
        "thumb# index# middle# ring# pinky#",
    ),
    "MikuMikuDance": Convention(
        "下半身",
        "上半身 上半身2 上半身3",
        "首 頭",
        "肩 腕 ひじ 手首",
        "足 ひざ 足首 足先ex",
        "親指# 人指#|人差指# 中指# 薬指# 小指#",
        ("0", "1", "2", "3"),
    ),
}
PALM_MARKS = ("metacarpal", "mc", "0")  # a thumb starts with such a bone, but a finger's is in the palm

RIGIFY_LIMBS = {
    "clavicle": "shoulder",
    "upperarm": "upper_arm_fk",
    "lowerarm": "forearm_fk",
    "hand": "hand_fk",
    "thigh": "thigh_fk",
    "calf": "shin_fk",
    "foot": "foot_fk",
}
RIGIFY_FINGERS = {
    f"{finger}_0{number}": f"{'' if finger == 'thumb' else 'f_'}{finger}.0{number}"
    for finger in FINGERS
    for number in (1, 2, 3)
}
RIGIFY_TWINS = {  # IK controls get the pose of these joints, so that each limb may be switched either way
    "upperarm": ("upper_arm_ik", "upper_arm_ik_target"),
    "hand": ("hand_ik",),
    "thigh": ("thigh_ik", "thigh_ik_target"),
    "foot": ("foot_ik",),
    "ball": ("toe_ik",),
}


def means(name: str, part: str) -> bool:
    """Return whether a bone's name says that it is this part, or on this side. A helper bone is no part."""
    words = " ".join(_words(name))
    is_side = part in ("l", "r")
    return bool(re.search(MEANINGS[part], words) and (is_side or not HELPER.search(words)))


def named_maps(bones: Collection[str]) -> list[BoneMap]:
    """Return each map with all the needed joints that a convention gives, the fullest first."""
    families: dict[tuple[str, ...], dict[tuple[str, str], str]] = {}  # by prefix, the bone of each side and stem
    for bone in bones:
        words = [word for word in _words(bone) if word not in CENTRE_WORDS]
        side = next((SIDE_WORDS[word] for word in reversed(words) if word in SIDE_WORDS), "")
        words = [word for word in words if word not in SIDE_WORDS]
        for split in range(len(words)):
            families.setdefault(tuple(words[:split]), {}).setdefault((side, "".join(words[split:])), bone)
    maps = [
        (convention, dict(_named_joints(convention, family)))
        for family in families.values()
        if len(family) >= len(NEEDED)
        for convention in CONVENTIONS.values()
        if not convention.telltale or any(stem == convention.telltale for _, stem in family)
    ]
    whole = [(convention, found) for convention, found in maps if set(NEEDED) <= set(found)]
    certain = [found for convention, found in whole if convention.telltale]
    return sorted(certain or [found for _, found in whole], key=len, reverse=True)


def spine_joints(count: int) -> dict[str, int]:
    """Return which of a spine's `count` bones follow the body's three: the last, the first and the middle one."""
    joints = {count // 2: "spine_02"} | {0: "spine_01"} | {count - 1: "spine_03"}
    return {joint: number for number, joint in joints.items()} if count else {}


def rigify_map(bones: Collection[str]) -> BoneMap:
    """Return the FK controls of a generated Rigify rig, or an empty map for any other rig."""
    if not {"torso", "thigh_fk.L", "upper_arm_fk.L"} <= set(bones):
        return {}
    spine = sorted(bone for bone in bones if re.fullmatch(r"spine_fk(\.\d+)?", bone))
    chosen = {"pelvis": "torso", "neck_01": "neck", "head": "head"}
    chosen |= {"spine_02": spine[-2], "spine_03": spine[-1]} if len(spine) > 3 else {"spine_03": "chest"}
    parts = RIGIFY_LIMBS | RIGIFY_FINGERS | {"ball": "toe_fk" if "toe_fk.L" in bones else "toe"}
    chosen |= {f"{part}_{side}": f"{bone}.{side.upper()}" for part, bone in parts.items() for side in "lr"}
    return {joint: bone for joint, bone in chosen.items() if bone in bones}


def rigify_twins(bones: Collection[str]) -> dict[str, str]:
    """Return the joint that each IK control of a generated Rigify rig follows."""
    if not rigify_map(bones):
        return {}
    twins = {
        f"{control}.{side.upper()}": f"{part}_{side}"
        for part, controls in RIGIFY_TWINS.items()
        for control in controls
        for side in "lr"
    }
    return {bone: joint for bone, joint in twins.items() if bone in bones}


def _words(name: str) -> list[str]:
    """Split a name without its namespace at separators, at capitals and before numbers, and put it in lower case."""
    plain = unicodedata.normalize("NFKC", name.rpartition(":")[2])
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[左右])|[\W_]+", " ", plain).lower().split()


def _named_joints(convention: Convention, family: dict[tuple[str, str], str]) -> Iterator[tuple[str, str]]:
    """Yield each joint for which the family has a bone, and that bone."""

    def bones_of(side: str, names: str) -> list[str]:
        """Return the bone of each name, or "" where there is none."""
        choices = [[family.get((side, stem), "") for stem in name.split("|")] for name in names.split()]
        return [next(filter(None, each), "") for each in choices]

    found = dict(zip(("pelvis", "neck_01", "head"), bones_of("", f"{convention.pelvis} {convention.neck_and_head}")))
    spine = list(filter(None, bones_of("", convention.spine)))
    found |= {joint: spine[number] for joint, number in spine_joints(len(spine)).items()}
    for side in "lr":
        for parts, names in ((ARM, convention.arm), (LEG, convention.leg)):
            found |= {f"{part}_{side}": bone for part, bone in zip(parts, bones_of(side, names))}
        for finger, pattern in zip(FINGERS, convention.fingers.split()):
            marks = [mark for mark in convention.phalanges if finger == "thumb" or mark not in PALM_MARKS]
            chain = filter(None, bones_of(side, " ".join(pattern.replace("#", mark) for mark in marks)))
            found |= {f"{finger}_0{number}_{side}": bone for number, bone in zip((1, 2, 3), chain)}
    return ((joint, bone) for joint, bone in found.items() if bone)
