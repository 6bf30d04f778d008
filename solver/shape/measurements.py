"""A tape measure for the body at rest, which takes the measurements of the ANSUR II anthropometric survey.

Girths, breadths and depths are taken on the section where a plane cuts a part of the mesh. Lengths and heights are
taken at joints. The left side stands for both.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from ..body.smpl import bundled_shape_of
from ..geometry.vectors import unit

REPORTED = {  # the survey's name for each
    "chest_girth": "chestcircumference",
    "waist_girth": "waistcircumference",
    "hip_girth": "buttockcircumference",
    "thigh_girth": "thighcircumference",
    "calf_girth": "calfcircumference",
    "upper_arm_girth": "bicepscircumferenceflexed",
    "neck_girth": "neckcircumference",
    "head_girth": "headcircumference",
    "shoulder_breadth": "biacromialbreadth",
    "hip_breadth": "hipbreadth",
    "inseam": "crotchheight",
    "upper_arm_length": "acromionradialelength",
    "forearm_length": "radialestylionlength",
    "foot_length": "footlength",
}

# The skin weight on a part's bones above which a vertex belongs to the part.
TRUNK_WEIGHT = 0.8  # high, to keep the arms out of the chest's section
LIMB_WEIGHT = 0.5
HEAD_WEIGHT = 0.3  # low, to take in the whole neck

# The shares of stature at which the survey finds these levels. Each is tied to the back's vertices at that height on
# the template, so that it moves with a shape's proportions.
LEVEL_HEIGHTS = {"chest": 0.72, "waist": 0.602, "buttock": 0.508, "brow": 0.958}
LEVEL_VERTICES = 12  # whose mean height is the level, since no single one lies exactly on it
BACK_HALF_WIDTH = 0.1  # metres from the midline, within which those are found
MIDLINE_HALF_WIDTH = 0.004  # metres; the lowest vertex within it is the crotch
THIGH_BELOW_CROTCH = 0.015  # metres, so that the tape passes round one leg alone

# Where a girth is taken, as shares of the way down its bone.
LOWER_THIGH = 0.87
CALF = (0.24, 0.3, 0.36)  # the survey takes the largest girth
ANKLE = (0.8, 0.86)  # the survey takes the smallest
BICEPS = 0.6
FOREARM = 0.25
WRIST = 0.96
NECK = 0.4  # of the way up

# Metres from a joint's centre of rotation to the survey's landmark beside it.
TROCHANTER_BELOW_HIP = 0.015
MALLEOLUS_BELOW_ANKLE = 0.008
ACROMIA_BEYOND_SHOULDERS = 0.035  # on both sides together

WIDTH_DIRECTIONS = 180  # over which a section's width is averaged: one for each degree


def measurements(body: BodyModel, shape: Array) -> dict[str, float]:
    """Return the REPORTED measurements in metres. A user's model is measured on the bundled body most like it."""
    measured = _bundled_tape().measure(bundled_shape_of(body, shape))
    return {name: round(float(measured[survey_name]), 3) for name, survey_name in REPORTED.items()}


@cache
def _bundled_tape() -> "Tape":
    return Tape(load_body())


class Tape:
    """Finds a body model's parts and levels once, on its template, and then measures any of its shapes."""

    def __init__(self, body: BodyModel) -> None:
        self.body = body
        x, y, z = body.template.T
        is_left = x > 0

        half_edges = np.stack([body.quads, np.roll(body.quads, 1, axis=1)], axis=-1).reshape(-1, 2)
        edges = half_edges[half_edges[:, 0] < half_edges[:, 1]]

        def edges_within(part: Array) -> Array:
            return edges[part[edges].all(axis=1)]

        # Each part is (E, 2), the vertices of its edges.
        self._trunk = edges_within(body.share_of("pelvis", "spine", "thigh", "clavicle") > TRUNK_WEIGHT)
        self._leg = edges_within((body.share_of("thigh", "calf", "foot", "pelvis") > LIMB_WEIGHT) & is_left)
        self._arm = edges_within((body.share_of("upperarm", "lowerarm", "hand") > LIMB_WEIGHT) & is_left)
        self._head = edges_within(body.share_of("neck", "head") > HEAD_WEIGHT)
        self._on_foot = (body.share_of("foot", "ball") > LIMB_WEIGHT) & is_left

        midline = np.flatnonzero(np.abs(x) < MIDLINE_HALF_WIDTH)
        self._crotch_vertex = midline[z[midline].argmin()]
        back = np.flatnonzero((np.abs(x) < BACK_HALF_WIDTH) & (y > 0))
        self._level_vertices = {}
        for name, share in LEVEL_HEIGHTS.items():
            nearest_first = np.argsort(np.abs(z[back] / z.max() - share))
            self._level_vertices[name] = back[nearest_first[:LEVEL_VERTICES]]

    def measure(self, shape: Array) -> dict[str, float]:
        """Return metres by the survey's names. Weight is the cube root of kilograms, which grows as a length does."""
        joints = dict(zip(self.body.joint_names, self.body.rest_joints(shape)))
        shaped = _MeasuredBody(self.body.rest_vertices(shape).astype(float), joints)
        crotch_height = shaped.vertices[self._crotch_vertex, 2]
        return {
            "stature": self.body.height(shape),
            "weightkg": np.cbrt(self.body.mass(shape)),
            "crotchheight": crotch_height,
            **self._measure_trunk(shaped),
            **self._measure_leg(shaped, crotch_height),
            **self._measure_arm(shaped),
            **self._measure_head(shaped),
            **_measure_skeleton(shaped),
        }

    def _section_at(self, level: str, shaped: "_MeasuredBody", part: Array) -> Array:
        height = shaped.vertices[self._level_vertices[level], 2].mean()
        return shaped.level_section(part, height)

    def _measure_trunk(self, shaped: "_MeasuredBody") -> dict[str, float]:
        chest = self._section_at("chest", shaped, self._trunk)
        waist = self._section_at("waist", shaped, self._trunk)
        buttock = self._section_at("buttock", shaped, self._trunk)
        return {
            "chestcircumference": _girth(chest),
            "chestbreadth": _breadth(chest),
            "chestdepth": _depth(chest),
            "waistcircumference": _girth(waist),
            "waistbreadth": _breadth(waist),
            "waistdepth": _depth(waist),
            "buttockcircumference": _girth(buttock),
            "buttockdepth": _depth(buttock),
            "hipbreadth": _breadth(buttock),
        }

    def _measure_leg(self, shaped: "_MeasuredBody", crotch_height: float) -> dict[str, float]:
        leg = self._leg
        foot = shaped.vertices[self._on_foot]
        return {
            "thighcircumference": _girth(shaped.level_section(leg, crotch_height - THIGH_BELOW_CROTCH)),
            "lowerthighcircumference": shaped.bone_girth(leg, "thigh_l", "calf_l", LOWER_THIGH),
            "calfcircumference": max(shaped.bone_girth(leg, "calf_l", "foot_l", share) for share in CALF),
            "anklecircumference": min(shaped.bone_girth(leg, "calf_l", "foot_l", share) for share in ANKLE),
            "footlength": _depth(foot),
            "footbreadthhorizontal": _breadth(foot),
        }

    def _measure_arm(self, shaped: "_MeasuredBody") -> dict[str, float]:
        return {
            "bicepscircumferenceflexed": shaped.bone_girth(self._arm, "upperarm_l", "lowerarm_l", BICEPS),
            "forearmcircumferenceflexed": shaped.bone_girth(self._arm, "lowerarm_l", "hand_l", FOREARM),
            "wristcircumference": shaped.bone_girth(self._arm, "lowerarm_l", "hand_l", WRIST),
        }

    def _measure_head(self, shaped: "_MeasuredBody") -> dict[str, float]:
        skull = self._section_at("brow", shaped, self._head)
        return {
            "neckcircumference": shaped.bone_girth(self._head, "neck_01", "head", NECK),
            "headcircumference": _girth(skull),
            "headbreadth": _breadth(skull),
            "headlength": _depth(skull),
        }


@dataclass(frozen=True, eq=False)
class _MeasuredBody:
    """One shape at rest, in metres. A `part` is (E, 2), the vertices of the edges that a plane may cut."""

    vertices: Array  # (V, 3)
    joints: dict[str, Array]  # (3,) each

    def height_of(self, joint: str) -> float:
        return self.joints[joint][2]

    def distance(self, start: str, end: str) -> float:
        return float(np.linalg.norm(self.joints[end] - self.joints[start]))

    def level_section(self, part: Array, height: float) -> Array:
        """Return the (N, 2) X and Y at which a level plane cuts the part."""
        return self._section(part, np.array([0, 0, height]), np.array([0, 0, 1.0]))

    def bone_girth(self, part: Array, start: str, end: str, share: float) -> float:
        """Return the girth square to a bone, at that share of the way from one joint to the other."""
        bone = self.joints[end] - self.joints[start]
        return _girth(self._section(part, self.joints[start] + share * bone, unit(bone)))

    def _section(self, part: Array, origin: Array, normal: Array) -> Array:
        """Return the (N, 2) places in a plane at which it cuts the part's edges.

        An edge whose ends have the signed distances d₀ and d₁ from the plane is cut at the share d₀ / (d₀ − d₁).
        """
        ends = self.vertices[part] - origin
        distances = ends @ normal
        is_cut = distances[:, 0] * distances[:, 1] < 0
        shares = distances[is_cut, :1] / (distances[is_cut, :1] - distances[is_cut, 1:])
        cuts = ends[is_cut, 0] * (1 - shares) + ends[is_cut, 1] * shares
        first_axis = unit(np.cross([0, 1, 0], normal))
        second_axis = np.cross(normal, first_axis)
        return cuts @ np.array([first_axis, second_axis]).T


def _measure_skeleton(shaped: _MeasuredBody) -> dict[str, float]:
    return {
        "cervicaleheight": shaped.height_of("neck_01"),
        "acromialheight": shaped.height_of("upperarm_l"),
        "trochanterionheight": shaped.height_of("thigh_l") - TROCHANTER_BELOW_HIP,
        "lateralfemoralepicondyleheight": shaped.height_of("calf_l"),
        "lateralmalleolusheight": shaped.height_of("foot_l") - MALLEOLUS_BELOW_ANKLE,
        "biacromialbreadth": shaped.distance("upperarm_l", "upperarm_r") + ACROMIA_BEYOND_SHOULDERS,
        "acromionradialelength": shaped.distance("upperarm_l", "lowerarm_l"),
        "radialestylionlength": shaped.distance("lowerarm_l", "hand_l"),
        "palmlength": shaped.distance("hand_l", "middle_01_l"),
        "handbreadth": shaped.distance("index_01_l", "pinky_01_l"),
    }


def _girth(section: Array) -> float:
    """Return the length of a taut tape around (N, 2) points, which is the perimeter of their convex hull.

    By Cauchy's formula, that is π times their mean width over all directions, so no hull need be built.
    """
    angles = np.linspace(0, np.pi, WIDTH_DIRECTIONS, endpoint=False)
    widths = np.ptp(section @ [np.cos(angles), np.sin(angles)], axis=0)
    return float(np.pi * widths.mean())


def _breadth(points: Array) -> float:
    """Return the points' extent from side to side."""
    return np.ptp(points[:, 0])


def _depth(points: Array) -> float:
    """Return the points' extent from front to back."""
    return np.ptp(points[:, 1])
