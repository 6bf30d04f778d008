"""Model-labelled marker sites on the neutral body: each is where a ray from inside leaves the skin.

Sites off the midline are given for the left side. Heights follow the mean landmarks of ANSUR II.
"""

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import BodyModel
from fleshout.solver.geometry.vectors import unit

LEFT, BACK, UP = np.eye(3)
FRONT = -BACK


def skin_sites(body: BodyModel) -> dict[str, Array]:
    """(3,) positions in metres, by anatomical name."""
    at = dict(zip(body.joint_names, body.joints.astype(float)))
    rays = _head(body) | _trunk(at) | _arm(at) | _leg(at, body)
    return {name: exit_point(body, np.asarray(start), unit(np.asarray(way))) for name, (start, way) in rays.items()}


Rays = dict[str, tuple[Array | tuple[float, ...], Array]]


def _turned(first: Array, second: Array, degrees: float) -> Array:
    return first * np.cos(np.radians(degrees)) + second * np.sin(np.radians(degrees))


def _head(body: BodyModel) -> Rays:
    top = body.template[:, 2].max()
    skull = body.template[np.abs(body.template[:, 2] - top + 0.07) < 0.01, 1]
    centre = np.array([0, (skull.min() + skull.max()) / 2, top - 0.07])
    return {
        "head_top": (centre, UP),
        "forehead": (centre + 0.01 * UP, FRONT),
        "temple": (centre + 0.005 * UP, _turned(FRONT, LEFT, 42)),
        "head_side": (centre, LEFT),
        "head_back_side": (centre - 0.02 * UP, _turned(BACK, LEFT, 42)),
        "head_back": (centre, BACK),
    }


def _trunk(at: dict[str, Array]) -> Rays:
    shoulder = at["upperarm_l"]
    return {
        "c7": ((0, 0.01, 1.452), BACK),
        "t2": ((0, 0.01, 1.405), BACK),
        "t5": ((0, 0.01, 1.33), BACK),
        "t8": ((0, 0.01, 1.25), BACK),
        "t10": ((0, 0.01, 1.195), BACK),
        "t12": ((0, 0.01, 1.135), BACK),
        "l3": ((0, 0.01, 1.055), BACK),
        "jugular_notch": ((0, 0.01, 1.378), FRONT),
        "mid_sternum": ((0, 0.01, 1.28), FRONT),
        "xiphoid": ((0, 0.01, 1.21), FRONT),
        "scapula": ((0.09, 0.01, 1.3), BACK),
        "scapula_root": ((0.075, 0.01, 1.36), BACK),
        "scapula_tip": ((0.09, 0.01, 1.245), BACK),
        "acromion": (shoulder - 0.008 * LEFT, UP),
        "acromial_angle": (shoulder - 0.005 * LEFT, _turned(UP, BACK, 55)),
        "shoulder_front": (shoulder - 0.03 * LEFT, _turned(UP, FRONT, 60)),
        "shoulder_back": (shoulder - 0.04 * LEFT, _turned(UP, BACK, 70)),
        "breast": ((0.095, 0.01, 1.25), FRONT),
        "upper_belly": ((0, 0, 1.12), FRONT),
        "lower_belly": ((0, 0, 1.0), FRONT),
        "belly_side": ((0.04, 0, 1.05), _turned(FRONT, LEFT, 40)),
        "buttock": ((0.085, 0.01, 0.855), BACK),
        "asis": ((0.115, 0, 0.948), FRONT),
        "psis": ((0.045, 0, 0.99), BACK),
        "sacrum": ((0, 0, 0.985), BACK),
        "waist_front": ((0.06, 0, 0.955), _turned(FRONT, LEFT, 42)),
        "waist_side": ((0, 0, 0.975), LEFT),
        "waist_back": ((0.075, 0, 0.985), BACK),
    }


def _arm(at: dict[str, Array]) -> Rays:
    shoulder, elbow, wrist = at["upperarm_l"], at["lowerarm_l"], at["hand_l"]
    index, pinky = at["index_01_l"], at["pinky_01_l"]
    upper, fore = elbow - shoulder, wrist - elbow
    outer = unit(np.cross(fore, upper))
    behind = unit(np.cross(outer, upper))
    dorsal = unit(np.cross(index - pinky, fore))
    radial = unit(np.cross(fore, dorsal))
    return {
        "upper_arm": (shoulder + 0.55 * upper, _turned(outer, behind, 25)),
        "upper_arm_back": (shoulder + 0.5 * upper, _turned(outer, behind, 65)),
        "biceps": (shoulder + 0.6 * upper, -behind),
        "triceps": (shoulder + 0.55 * upper, _turned(behind, -outer, 15)),
        "elbow_outer": (elbow, _turned(outer, behind, 15)),
        "elbow_inner": (elbow, _turned(-outer, behind, 15)),
        "olecranon": (elbow, unit(upper) - unit(fore)),
        "forearm": (elbow + 0.5 * fore, unit(dorsal + outer)),
        "wrist_radial": (wrist - 0.03 * fore, _turned(radial, dorsal, 12)),
        "wrist_ulnar": (wrist - 0.04 * fore, _turned(-radial, dorsal, 20)),
        "wrist_back": (wrist - 0.03 * fore, dorsal),
        "hand_back": (0.25 * wrist + 0.75 * (0.75 * index + 0.25 * pinky), dorsal),
        "knuckle_index": (0.12 * wrist + 0.88 * index, dorsal),
        "knuckle_little": (0.12 * wrist + 0.88 * pinky, dorsal),
    }


def _leg(at: dict[str, Array], body: BodyModel) -> Rays:
    hip, knee, ankle = at["thigh_l"], at["calf_l"], at["foot_l"]
    thigh, shank = knee - hip, ankle - knee
    foot = body.template[(body.template[:, 2] < 0.05) & (body.template[:, 0] > 0)]
    heel, tip = foot[:, 1].max(), foot[:, 1].min()

    def in_foot(share: float, height: float, aside: float = 0) -> tuple[float, ...]:
        y = heel + share * (tip - heel)
        across = foot[np.abs(foot[:, 1] - y) < 0.012, 0]
        return (across.min() + across.max()) / 2 + aside, y, height

    return {
        "trochanter": (hip - 0.02 * UP, _turned(LEFT, FRONT, 8)),
        "thigh_side": (hip + 0.55 * thigh, LEFT),
        "thigh_front_side": (hip + 0.55 * thigh, _turned(LEFT, FRONT, 45)),
        "thigh_front": (hip + 0.55 * thigh, _turned(LEFT, FRONT, 80)),
        "quadriceps": (hip + 0.42 * thigh, FRONT),
        "hamstring": (hip + 0.45 * thigh, BACK),
        "thigh_inner": (hip + 0.55 * thigh, _turned(-LEFT, FRONT, 25)),
        "calf": (knee + 0.33 * shank, BACK),
        "knee_outer": (knee + 0.01 * UP, _turned(LEFT, BACK, 10)),
        "knee_inner": (knee, _turned(-LEFT, FRONT, 10)),
        "patella": (knee + 0.015 * UP, FRONT),
        "fibula_head": (knee + 0.13 * shank, _turned(LEFT, BACK, 15)),
        "tibial_tuberosity": (knee + 0.17 * shank, _turned(FRONT, LEFT, 8)),
        "shank_side": (knee + 0.55 * shank, LEFT),
        "shank_front_side": (knee + 0.5 * shank, _turned(LEFT, FRONT, 45)),
        "shank_front": (knee + 0.45 * shank, _turned(LEFT, FRONT, 80)),
        "ankle_outer": (ankle - 0.005 * UP, _turned(LEFT, BACK, 15)),
        "ankle_inner": (ankle + 0.005 * UP, _turned(-LEFT, FRONT, 15)),
        "heel": (in_foot(0.15, 0.04), BACK),
        "metatarsal_1": (in_foot(0.72, 0.018, -0.022), _turned(-LEFT, UP, 50)),
        "metatarsal_2": (in_foot(0.72, 0.018, -0.008), UP),
        "metatarsal_5": (in_foot(0.65, 0.015, 0.02), _turned(LEFT, UP, 35)),
        "toe_base": (in_foot(0.8, 0.015, -0.008), UP),
        "toe_tip": (in_foot(0.92, 0.012, -0.004), _turned(UP, FRONT, 20)),
    }


def exit_point(body: BodyModel, start: Array, way: Array) -> Array:
    corners = body.template[body.triangles].astype(float) - start
    fans = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)) @ way
    leaving = (fans >= -1e-12).all(axis=1) & (fans.sum(axis=1) > 0)
    hits = np.einsum("tc,tca->ta", fans[leaving] / fans[leaving].sum(axis=1, keepdims=True), corners[leaving])
    return start + way * min(distance for distance in hits @ way if distance > 0)
