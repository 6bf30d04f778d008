"""What bones' names say. They only weigh on the choice that a skeleton's shape makes, except on Rigify."""

import re
from collections.abc import Collection

from .bone_map import BoneMap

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
RIGIFY = {"clavicle": "shoulder", "upperarm": "upper_arm_fk", "lowerarm": "forearm_fk", "hand": "hand_fk"}
RIGIFY |= {"thigh": "thigh_fk", "calf": "shin_fk", "foot": "foot_fk"}
RIGIFY |= {
    f"{finger}_0{n}": f"{'' if finger == 'thumb' else 'f_'}{finger}.0{n}"
    for finger in ("thumb", "index", "middle", "ring", "pinky")
    for n in (1, 2, 3)
}
# Its IK controls get the same pose, so that each limb may be switched either way.
RIGIFY_TWINS = {"upperarm": ("upper_arm_ik", "upper_arm_ik_target"), "hand": ("hand_ik",)}
RIGIFY_TWINS |= {"thigh": ("thigh_ik", "thigh_ik_target"), "foot": ("foot_ik",), "ball": ("toe_ik",)}


def means(name: str, part: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+", " ", name.rpartition(":")[2])
    words = spaced.lower().strip()
    return bool(re.search(MEANINGS[part], words) and (part in "lr" or not HELPER.search(words)))


def rigify_map(bones: Collection[str]) -> BoneMap:
    """The FK controls of a generated Rigify rig; empty for any other."""
    if not {"torso", "thigh_fk.L", "upper_arm_fk.L"} <= set(bones):
        return {}
    spine = sorted(bone for bone in bones if re.fullmatch(r"spine_fk(\.\d+)?", bone))
    chosen = {"pelvis": "torso", "neck_01": "neck", "head": "head"}
    chosen |= dict(zip(("spine_02", "spine_03"), spine[-2:])) if len(spine) > 3 else {"spine_03": "chest"}
    parts = RIGIFY | {"ball": "toe_fk" if "toe_fk.L" in bones else "toe"}
    chosen |= {f"{part}_{side}": f"{bone}.{side.upper()}" for part, bone in parts.items() for side in "lr"}
    return {joint: bone for joint, bone in chosen.items() if bone in bones}


def rigify_twins(bones: Collection[str]) -> dict[str, str]:
    """The joint that each IK control follows."""
    twins = {f"{n}.{s.upper()}": f"{part}_{s}" for part, names in RIGIFY_TWINS.items() for n in names for s in "lr"}
    return {bone: joint for bone, joint in twins.items() if bone in bones and rigify_map(bones)}
