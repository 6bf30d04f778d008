"""The game rig: Anny's bones with twist bones added, the joint angles that move them, and their limits."""

from dataclasses import dataclass

import numpy as np
from population import Topology
from scipy.spatial.transform import Rotation

from fleshout.solver.arrays import Array
from fleshout.solver.geometry.vectors import unit

# Twist bone: its parent, the joint at the parent's far end, and its own head and tail as shares of the way there.
TWIST_BONES = {
    "upperarm_twist_01": ("upperarm", "lowerarm", 0.0, 0.35),
    "lowerarm_twist_02": ("lowerarm", "hand", 0.4, 0.65),
    "lowerarm_twist_01": ("lowerarm", "hand", 1.0, 0.75),
    "thigh_twist_01": ("thigh", "calf", 0.0, 0.35),
    "calf_twist_01": ("calf", "foot", 0.6, 0.9),
}
# A limb's skin passes from bone to bone along it: the share of the way at which each bone has all the weight.
WEIGHT_RAMPS = {
    "upperarm": {"upperarm_twist_01": 0.1, "upperarm": 0.8},
    "lowerarm": {"lowerarm": 0.1, "lowerarm_twist_02": 0.5, "lowerarm_twist_01": 0.85},
    "thigh": {"thigh_twist_01": 0.05, "thigh": 0.7},
    "calf": {"calf": 0.4, "calf_twist_01": 1.0},
}
SHOULDER_MID_RANGE = (0.88, -0.35, -0.3)  # where the left arm points at zero angles, far from any singularity
HIP_NARROWING = 0.86  # Anny's hip joints are further apart than femoral heads are
# How far a person's centres of rotation stray from where their skin suggests: metres along X, Y and Z.
JOINT_PLAY = {
    "spine_01": (0, 0.012, 0.012),
    "spine_02": (0, 0.012, 0.012),
    "spine_03": (0, 0.012, 0.02),
    "neck_01": (0, 0.008, 0.008),
    "head": (0, 0.008, 0.008),
    "clavicle": (0.008, 0.012, 0.012),
    "upperarm": (0.006, 0.006, 0.006),
    "lowerarm": (0.004, 0.004, 0.004),
    "thigh": (0.006, 0.007, 0.007),
    "calf": (0, 0.005, 0.005),
    "foot": (0, 0.004, 0.004),
}
X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Rig:
    names: list[str]
    parents: list[int]
    heads_from_anny: Array  # (J, 2K) each head as a mix of Anny's K heads and K tails
    tails_from_anny: Array  # (J, 2K)


def extend_rig(topology: Topology) -> Rig:
    """Drop Anny's root and add twist bones. The hand hangs from the forearm's twist, so the wrist turns with it."""
    count = len(topology.names)
    ends = np.eye(2 * count)
    bones = {}
    for index, name in enumerate(topology.names[1:], 1):
        parent = topology.names[topology.parents[index]]
        stem, side = name[:-2], name[-2:]
        bones[name] = (f"lowerarm_twist_01{side}" if stem == "hand" else parent, ends[index], ends[count + index])
        for twist, (limb, far_end, head, tail) in TWIST_BONES.items():
            if limb == stem:
                span = ends[topology.names.index(far_end + side)] - ends[index]
                bones[twist + side] = (name, ends[index] + head * span, ends[index] + tail * span)
    names = list(bones)
    parent_names, heads, tails = zip(*bones.values())
    return Rig(names, [-1, *map(names.index, parent_names[1:])], np.array(heads), np.array(tails))


def narrow_hips(topology: Topology, ends: Array) -> Array:
    """Anny's (2K, 3) heads and tails with the hip joints moved inwards."""
    narrowed = ends.copy()
    narrowed[[topology.names.index("thigh_l"), topology.names.index("thigh_r")], 0] *= HIP_NARROWING
    return narrowed


def joint_play(topology: Topology) -> Array:
    """(N, 2K, 3) shape directions over Anny's heads and tails that move a pair of joints under unmoved skin."""
    count, directions = len(topology.names), []
    for stem, spreads in JOINT_PLAY.items():
        for shift in (shift for shift in np.diag(spreads) if shift.any()):
            directions.append(np.zeros((2 * count, 3)))
            for joint in (j for j, name in enumerate(topology.names) if name in (stem, f"{stem}_l", f"{stem}_r")):
                directions[-1][joint] = shift * (-1 if topology.names[joint].endswith("_r") else 1, 1, 1)
                if stem not in ("clavicle", "thigh"):  # the others sit on their parent's tail
                    directions[-1][count + topology.parents[joint]] = directions[-1][joint]
    return np.array(directions)


def skin_weights(rig: Rig, topology: Topology, anny_weights: Array, vertices: Array, joints: Array) -> Array:
    """(V, J) Anny's weights shared out to the twist bones, cut to the four that export formats keep."""
    weights = np.zeros((len(vertices), len(rig.names)))
    for name, column in zip(topology.names, anny_weights.clip(0).T):
        stem, side = name[:-2], name[-2:]
        if stem not in WEIGHT_RAMPS:
            weights[:, rig.names.index("pelvis" if name == "Root" else name)] += column
            continue
        far_end = next(end for limb, end, _, _ in TWIST_BONES.values() if limb == stem)
        start = joints[rig.names.index(name)]
        span = joints[rig.names.index(far_end + side)] - start
        along, ramp = (vertices - start) @ span / (span @ span), WEIGHT_RAMPS[stem]
        for bone, peak in zip(ramp, np.eye(len(ramp))):
            weights[:, rig.names.index(bone + side)] += column * np.interp(along, list(ramp.values()), peak)
    # Lowering all by the fifth largest keeps the weights continuous where the set of four changes.
    weights = (weights - np.maximum(np.sort(weights, axis=1)[:, -5:-4], 0.004)).clip(0)
    return weights / weights.sum(axis=1, keepdims=True)


def articulation(names: list[str], joints: Array, tails: Array) -> dict[str, Array]:
    """The BodyModel fields that say how joint angles turn the bones."""
    angles = _trunk_angles() | _left_angles(dict(zip(names, joints)))
    for name, (axes, limits) in [item for item in angles.items() if "_l." in item[0]]:
        angles[name.replace("_l.", "_r.")] = ({f"{bone[:-1]}r": _mirror(axis) for bone, axis in axes.items()}, limits)
    angle_axes = np.zeros((len(names), 3, len(angles)))
    for index, (axes, _) in enumerate(angles.values()):
        for bone, axis in axes.items():
            angle_axes[names.index(bone), :, index] = axis

    upper_arm = joints[names.index("lowerarm_l")] - joints[names.index("upperarm_l")]
    lift = Rotation.align_vectors([SHOULDER_MID_RANGE], [upper_arm])[0].as_rotvec()
    neutral = np.zeros((len(names), 3))
    neutral[names.index("upperarm_l")], neutral[names.index("upperarm_r")] = lift, _mirror(lift)
    return {
        "angle_names": np.array(list(angles)),
        "angle_axes": angle_axes,
        "angle_limits": np.radians([limits for _, limits in angles.values()]),
        "neutral_rotations": Rotation.from_rotvec(neutral).as_quat(scalar_first=True),
        "hinges": np.array([_hinge(name, tail - head, angles) for name, head, tail in zip(names, joints, tails)]),
    }


Angles = dict[str, tuple[dict[str, Array], tuple[float, float]]]  # name: the axis on each bone, and limits in degrees


def _mirror(axis: Array) -> Array:
    return axis * (1, -1, -1)


def _hinge(bone: str, along: Array, angles: Angles) -> Array:
    side = bone[-2:]
    if "arm" in bone:
        return angles[f"elbow{side}.flex"][0][f"lowerarm{side}"]
    if bone.startswith(("hand", "index", "middle", "ring", "pinky", "thumb")):
        return angles[f"wrist{side}.flex"][0][f"hand{side}"]
    return np.cross(along, Z) if bone.startswith("clavicle") else X


def _trunk_angles() -> Angles:
    ranges = {
        "spine_01": ((-35, 50), 28, 25),
        "spine_02": ((-30, 45), 28, 28),
        "spine_03": ((-30, 45), 28, 35),
        "neck_01": ((-50, 55), 38, 45),
        "head": ((-50, 40), 30, 55),
    }
    angles: Angles = {}
    for bone, (flex, lean, twist) in ranges.items():
        angles[f"{bone}.flex"] = ({bone: X}, flex)
        angles[f"{bone}.lean"] = ({bone: Y}, (-lean, lean))
        angles[f"{bone}.twist"] = ({bone: Z}, (-twist, twist))
    return angles


def _left_angles(at: dict[str, Array]) -> Angles:
    """Limits are generous ranges of motion, measured from the rest pose: its elbows and knees are a little bent."""
    upper_arm, forearm = unit(at["lowerarm_l"] - at["upperarm_l"]), unit(at["hand_l"] - at["lowerarm_l"])
    thigh, calf = unit(at["calf_l"] - at["thigh_l"]), unit(at["foot_l"] - at["calf_l"])
    elbow, bent = unit(np.cross(upper_arm, forearm)), np.degrees(np.arccos(upper_arm @ forearm))
    deviation = unit(np.cross(forearm, at["index_01_l"] - at["pinky_01_l"]))
    hip, knee = unit(np.cross(thigh, -Y)), unit(np.cross(calf, Y))
    return {
        "clavicle_l.raise": ({"clavicle_l": -Y}, (-20, 50)),
        "clavicle_l.forward": ({"clavicle_l": -Z}, (-35, 40)),
        "shoulder_l.forward": ({"upperarm_l": elbow}, (-115, 135)),
        "shoulder_l.raise": ({"upperarm_l": np.cross(elbow, upper_arm)}, (-115, 125)),
        "shoulder_l.twist": ({"upperarm_l": upper_arm, "upperarm_twist_01_l": -0.6 * upper_arm}, (-135, 115)),
        "elbow_l.flex": ({"lowerarm_l": elbow}, (-10 - bent, 155 - bent)),
        "elbow_l.carry": ({"lowerarm_l": np.cross(elbow, forearm)}, (-18, 18)),
        "forearm_l.twist": ({"lowerarm_twist_01_l": forearm, "lowerarm_twist_02_l": 0.5 * forearm}, (-120, 110)),
        "wrist_l.flex": ({"hand_l": np.cross(forearm, deviation)}, (-95, 90)),
        "wrist_l.deviate": ({"hand_l": deviation}, (-50, 35)),
        "hip_l.flex": ({"thigh_l": hip}, (-55, 150)),
        "hip_l.abduct": ({"thigh_l": np.cross(hip, thigh)}, (-45, 95)),
        "hip_l.twist": ({"thigh_l": thigh, "thigh_twist_01_l": -0.6 * thigh}, (-85, 65)),
        "knee_l.flex": ({"calf_l": knee}, (-22, 155)),
        "knee_l.lean": ({"calf_l": np.cross(knee, calf)}, (-15, 15)),
        "knee_l.twist": ({"calf_l": calf}, (-35, 35)),
        "ankle_l.flex": ({"foot_l": -X}, (-80, 50)),
        "ankle_l.roll": ({"foot_l": Y}, (-35, 45)),
        "ankle_l.twist": ({"foot_l": -Z, "calf_twist_01_l": 0.5 * calf}, (-40, 40)),
        "toes_l.flex": ({"ball_l": -X}, (-25, 75)),
    }
