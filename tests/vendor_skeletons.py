"""The skeletons that libraries and suits write: their names, hierarchies, units and rest poses.

A chain is a parent and then bones from there outwards. `Name=joint` is a bone that turns as the body's joint does and
starts at its head. `joint@other` starts at another joint's head, and `joint>0.5` halfway to the next joint.
A chain with {Side}, {side}, {S} or {s} is on both sides, and then a joint without a side is on that side.
"""

from dataclasses import dataclass, replace

FINGERS = ("thumb", "index", "middle", "ring", "pinky")


@dataclass(frozen=True)
class Vendor:
    chains: tuple[str, ...]
    format: str = "bvh"
    rest: str = "T"  # or A, spread, arms down, along X, mirrored X, first frame
    rate: float = 30
    metres: float = 0.01  # in its unit
    order: str = "ZXY"  # of a BVH's rotation channels
    z_up: bool = False
    calibration: bool = False  # whether a T-pose at the origin comes first
    all_positions: bool = False  # whether every joint of a BVH has position channels
    object_bone: bool = False  # whether the first bone is an object, with the rest as its armature
    empties: bool = False  # whether every bone is an object
    take: str = "Take 001"


def fingers(hand, stems):
    """A chain for each finger, whose stem has # in place of a phalanx's number."""
    return tuple(
        " ".join([hand, *(f"{stem.replace('#', number)}={finger}_0{number}" for number in "123")])
        for finger, stem in zip(FINGERS, stems.split())
    )


def with_metacarpals(hand, stems, marks):
    """Fingers whose four marks start in the palm. The thumb lacks the third."""
    palm, first, second, third = marks.split()
    thumb, *others = stems.split()
    chains = [f"{hand} {thumb}{palm}=thumb_01 {thumb}{first}=thumb_02 {thumb}{third}=thumb_03"]
    for finger, stem in zip(FINGERS[1:], others):
        phalanges = [f"{stem}{mark}={finger}_0{number}" for number, mark in zip("123", (first, second, third))]
        chains.append(" ".join([hand, f"{stem}{palm}=hand>0.3", *phalanges]))
    return tuple(chains)


def prefixed(prefix, chains):
    return tuple(" ".join(word if word == "-" else prefix + word for word in chain.split()) for chain in chains)


HUMAN_IK_ARM = "{Side}Shoulder=clavicle {Side}Arm=upperarm {Side}ForeArm=lowerarm {Side}Hand=hand"
HUMAN_IK_LEG = "Hips {Side}UpLeg=thigh {Side}Leg=calf {Side}Foot=foot"
HUMAN_IK_FINGERS = fingers("{Side}Hand", " ".join(f"{{Side}}Hand{finger.title()}#" for finger in FINGERS))
HUMAN_IK_TRUNK = "- Hips=pelvis Spine=spine_01 Spine1=spine_02 Spine2=spine_03 Neck=neck_01 Head=head"
HUMAN_IK = (HUMAN_IK_TRUNK, f"Spine2 {HUMAN_IK_ARM}", f"{HUMAN_IK_LEG} {{Side}}ToeBase=ball", *HUMAN_IK_FINGERS)
MIXAMO = prefixed(
    "mixamorig:",
    (
        *HUMAN_IK,
        "Head HeadTop_End=head>1",
        "{Side}ToeBase {Side}Toe_End=ball>1",
        *(f"{{Side}}Hand{finger.title()}3 {{Side}}Hand{finger.title()}4={finger}_03>1" for finger in FINGERS),
    ),
)
ROKOKO = (
    "- Root=floor Hips=pelvis Spine1=spine_01 Spine2=spine_02 Spine3=spine_03 Spine4=spine_03>0.5 Neck=neck_01",
    "Neck Head=head HeadTip=head>1",
    f"Spine4 {HUMAN_IK_ARM}",
    "Hips {Side}Thigh=thigh {Side}Shin=calf {Side}Foot=foot {Side}Toe=ball {Side}ToeTip=ball>1",
    *with_metacarpals(
        "{Side}Hand", " ".join(f"{{Side}}Finger{number}" for number in "12345"), "Metacarpal Proximal Medial Distal"
    ),
)
XSENS_BVH = (
    "- Hips=pelvis Chest=spine_01 Chest2=spine_02 Chest3=spine_03 Chest4=spine_03>0.4 Neck=neck_01 Head=head",
    "Chest4 {Side}Collar=clavicle {Side}Shoulder=upperarm {Side}Elbow=lowerarm {Side}Wrist=hand",
    "Hips {Side}Hip=thigh {Side}Knee=calf {Side}Ankle=foot {Side}Toe=ball",
)
XSENS_SEGMENTS = (
    "- Pelvis=pelvis L5=spine_01 L3=spine_02 T12=spine_03 T8=spine_03>0.4 Neck=neck_01 Head=head",
    "T8 {Side}Shoulder=clavicle {Side}UpperArm=upperarm {Side}ForeArm=lowerarm {Side}Hand=hand {Side}Carpus=hand",
    "Pelvis {Side}UpperLeg=thigh {Side}LowerLeg=calf {Side}Foot=foot {Side}Toe=ball",
    *with_metacarpals("{Side}Carpus", "{Side}First {Side}Second {Side}Third {Side}Fourth {Side}Fifth", "MC PP MP DP"),
)
CMU = (
    "- Hips=pelvis LowerBack=spine_01@pelvis Spine=spine_02>-0.4 Spine1=spine_03",
    "Spine1 Neck=spine_03 Neck1=neck_01 Head=head",
    "Hips {S}HipJoint=pelvis {Side}UpLeg=thigh {Side}Leg=calf {Side}Foot=foot {Side}ToeBase=ball",
    "Spine1 {Side}Shoulder=clavicle@spine_03 {Side}Arm=upperarm {Side}ForeArm=lowerarm {Side}Hand=hand",
    "{Side}Hand {Side}FingerBase=hand {Side}HandIndex1=hand>0.4",
    "{Side}Hand {S}Thumb=hand",
)
DAZ = (
    "- hip=pelvis abdomen=spine_01 chest=spine_03 neck=neck_01 head=head",
    "chest {s}Collar=clavicle {s}Shldr=upperarm {s}ForeArm=lowerarm {s}Hand=hand",
    "hip {s}Buttock=pelvis@thigh {s}Thigh=thigh {s}Shin=calf {s}Foot=foot",
    *(
        f"{{s}}Hand {{s}}{stem}1={finger}_01 {{s}}{stem}2={finger}_02"
        for finger, stem in zip(FINGERS, ("Thumb", "Index", "Mid", "Ring", "Pinky"))
    ),
)
UNREAL_LIMBS = (
    "pelvis thigh_{s}=thigh calf_{s}=calf foot_{s}=foot ball_{s}=ball",
    "clavicle_{s} upperarm_{s}=upperarm lowerarm_{s}=lowerarm hand_{s}=hand",
    "upperarm_{s} upperarm_twist_01_{s}=upperarm>0.3",
    "lowerarm_{s} lowerarm_twist_01_{s}=lowerarm>0.6",
    "thigh_{s} thigh_twist_01_{s}=thigh>0.5",
    "calf_{s} calf_twist_01_{s}=calf>0.5",
    "root ik_foot_root=floor",
    "ik_foot_root ik_foot_{s}=floor@foot",
    "root ik_hand_root=floor ik_hand_gun=floor@hand_r",
    "ik_hand_gun ik_hand_{s}=floor@hand",
)
UNREAL_4 = (
    "- root=floor pelvis=pelvis spine_01=spine_01 spine_02=spine_02 spine_03=spine_03 neck_01=neck_01 head=head",
    "spine_03 clavicle_{s}=clavicle",
    *UNREAL_LIMBS,
    *fingers("hand_{s}", " ".join(f"{finger}_0#_{{s}}" for finger in FINGERS)),
)
UNREAL_5 = (
    "- root=floor pelvis=pelvis spine_01=pelvis>0.4 spine_02=spine_01 spine_03=spine_02 spine_04=spine_03",
    "spine_04 spine_05=spine_03>0.55 neck_01=neck_01 neck_02=neck_01>0.5 head=head",
    "spine_05 clavicle_{s}=clavicle",
    *UNREAL_LIMBS,
    "hand_{s} thumb_01_{s}=thumb_01 thumb_02_{s}=thumb_02 thumb_03_{s}=thumb_03",
    *(
        f"hand_{{s}} {each}_metacarpal_{{s}}=hand>0.3 " + " ".join(f"{each}_0{n}_{{s}}={each}_0{n}" for n in "123")
        for each in FINGERS[1:]
    ),
)
NEURON = (
    "- Hips=pelvis Spine=spine_01 Spine1=spine_02 Spine2=spine_03 Spine3=spine_03>0.5 Neck=neck_01 Head=head",
    f"Spine3 {HUMAN_IK_ARM}",
    HUMAN_IK_LEG,
    HUMAN_IK_FINGERS[0],
    *(
        chain.replace(" ", f" {{Side}}InHand{finger.title()}=hand>0.3 ", 1)
        for finger, chain in zip(FINGERS[1:], HUMAN_IK_FINGERS[1:])
    ),
)
LAFAN = (HUMAN_IK_TRUNK, f"Spine2 {HUMAN_IK_ARM}", f"{HUMAN_IK_LEG} {{Side}}Toe=ball")
BANDAI_NAMCO = (
    "- joint_Root=origin Hips=pelvis Spine=spine_02 Chest=spine_03 Neck=neck_01 Head=head",
    "Chest Shoulder_{S}=clavicle UpperArm_{S}=upperarm LowerArm_{S}=lowerarm Hand_{S}=hand",
    "Hips UpperLeg_{S}=thigh LowerLeg_{S}=calf Foot_{S}=foot Toes_{S}=ball",
)
MOCOPI = (
    "- root=pelvis torso_1=pelvis>0.5 torso_2=spine_01 torso_3=spine_01>0.7 torso_4=spine_02>0.5 torso_5=spine_03",
    "torso_5 torso_6=spine_03>0.3 torso_7=spine_03>0.65 neck_1=neck_01 neck_2=neck_01>0.5 head=head",
    "torso_7 {s}_shoulder=clavicle {s}_up_arm=upperarm {s}_low_arm=lowerarm {s}_hand=hand",
    "root {s}_up_leg=thigh {s}_low_leg=calf {s}_foot=foot {s}_toes=ball",
)
SMPL = (
    "- pelvis=pelvis spine1=spine_01 spine2=spine_02 spine3=spine_03 neck=neck_01 head=head",
    "spine3 {side}_collar=clavicle {side}_shoulder=upperarm {side}_elbow=lowerarm {side}_wrist=hand",
    "pelvis {side}_hip=thigh {side}_knee=calf {side}_ankle=foot {side}_foot=ball",
    *fingers("{side}_wrist", " ".join(f"{{side}}_{finger}#" for finger in FINGERS)),
)
BIOVISION = (
    "- Hips=pelvis Chest=spine_02 Neck=neck_01 Head=head",
    "Chest {Side}Collar=clavicle {Side}UpArm=upperarm {Side}LowArm=lowerarm {Side}Hand=hand",
    "Hips {Side}UpLeg=thigh {Side}LowLeg=calf {Side}Foot=foot",
)
BIPED = prefixed(
    "Bip01_",
    (
        "- Pelvis=pelvis Spine=spine_01 Spine1=spine_02 Spine2=spine_03 Neck=neck_01 Head=head",
        "Neck {S}_Clavicle=clavicle {S}_UpperArm=upperarm {S}_Forearm=lowerarm {S}_Hand=hand",
        "Spine {S}_Thigh=thigh {S}_Calf=calf {S}_Foot=foot {S}_Toe0=ball",
    ),
)

VENDORS = {
    "mixamo": Vendor(MIXAMO, "fbx", take="mixamo.com"),
    "mixamo_gltf": Vendor(MIXAMO, "glb", take="Walk"),
    "mixamo_bvh": Vendor(MIXAMO, all_positions=True),
    "rokoko": Vendor(ROKOKO, "fbx", rate=100),
    "rokoko_bvh": Vendor(ROKOKO, rate=60, order="YXZ", calibration=True),
    "xsens_bvh": Vendor(XSENS_BVH, rate=240, order="YXZ", calibration=True),
    "xsens_z_up": Vendor(XSENS_BVH, rate=60, metres=1, order="ZYX", z_up=True),
    "xsens_segments": Vendor(XSENS_SEGMENTS, "fbx", rate=60, object_bone=True),
    "cmu": Vendor(CMU, rest="spread", rate=120, metres=0.0254 / 0.45, order="ZYX", calibration=True),
    "cmu_daz": Vendor(DAZ, rate=120, calibration=True),
    "unreal_4": Vendor(UNREAL_4, "fbx", rest="A", object_bone=True, take="Unreal Take"),
    "unreal_5": Vendor(UNREAL_5, "fbx", rest="A", rate=30000 / 1001, object_bone=True, take="Unreal Take"),
    "neuron": Vendor(NEURON, rate=125, order="YXZ", all_positions=True),
    "lafan": Vendor(LAFAN, rest="along X", order="ZYX"),
    "bandai_namco": Vendor(BANDAI_NAMCO, rest="mirrored X", all_positions=True),
    "mocopi": Vendor(MOCOPI, rate=50, all_positions=True),
    "smpl": Vendor(SMPL, "glb", empties=True),
    "biovision": Vendor(BIOVISION, rest="arms down", metres=0.0254),
    "biped": Vendor(BIPED, rest="arms down"),
    "posed_rest": Vendor(HUMAN_IK, "fbx", rest="first frame"),
}
VENDORS["null_nodes"] = replace(VENDORS["posed_rest"], rest="T", empties=True)
