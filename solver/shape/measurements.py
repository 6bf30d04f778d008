"""A tape measure for the body at rest."""

from functools import cache

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from ..body.smpl import SmplBody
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


def measurements(body: BodyModel, shape: Array) -> dict[str, float]:
    """Metres. A user's model is measured on the bundled body that is likest it."""
    taken = _tape().measure(body.registration.bundled_shape(shape) if isinstance(body, SmplBody) else shape)
    return {name: round(float(taken[own]), 3) for name, own in REPORTED.items()}


@cache
def _tape() -> "Tape":
    return Tape(load_body())


class Tape:
    """Takes ANSUR II's measurements on the rest mesh, at levels that ride on its vertices."""

    def __init__(self, body: BodyModel) -> None:
        self.body = body
        edges = np.stack([body.quads, np.roll(body.quads, 1, axis=1)], axis=-1).reshape(-1, 2)
        self.edges = edges[edges[:, 0] < edges[:, 1]]
        left = body.template[:, 0] > 0
        self.trunk = body.share_of("pelvis", "spine", "thigh", "clavicle") > 0.8
        self.leg = (body.share_of("thigh", "calf", "foot", "pelvis") > 0.5) & left
        self.arm = (body.share_of("upperarm", "lowerarm", "hand") > 0.5) & left
        self.head = body.share_of("neck", "head") > 0.3
        self.foot = (body.share_of("foot", "ball") > 0.5) & left
        x, y, z = body.template.T
        height, middle = z.max(), np.abs(x) < 0.004
        self.crotch = np.flatnonzero(middle)[z[middle].argmin()]
        back = np.flatnonzero((np.abs(x) < 0.1) & (y > 0))
        # Shares of stature at which the survey finds these levels.
        levels = {"chest": 0.72, "waist": 0.602, "buttock": 0.508, "brow": 0.958}
        self.levels = {name: back[np.argsort(np.abs(z[back] / height - at))[:12]] for name, at in levels.items()}

    def measure(self, shape: Array) -> dict[str, float]:
        vertices = self.body.rest_vertices(shape).astype(float)
        at = dict(zip(self.body.joint_names, self.body.rest_joints(shape)))

        def level(part: Array, height: float) -> Array:
            return self._section(vertices, part, np.array([0, 0, height]), np.array([0, 0, 1.0]))

        def limb(part: Array, start: str, end: str, share: float) -> float:
            span = at[end] - at[start]
            return _girth(self._section(vertices, part, at[start] + share * span, unit(span)))

        def distance(start: str, end: str) -> float:
            return float(np.linalg.norm(at[end] - at[start]))

        heights = {name: vertices[ring, 2].mean() for name, ring in self.levels.items()}
        chest, waist, buttock = (level(self.trunk, heights[name]) for name in ("chest", "waist", "buttock"))
        skull, foot, crotch = level(self.head, heights["brow"]), vertices[self.foot], vertices[self.crotch, 2]
        # The constants are the distances from a centre of rotation to the landmark beside it.
        return {
            "stature": self.body.height(shape),
            "weightkg": np.cbrt(self.body.mass(shape)),
            "crotchheight": crotch,
            "chestcircumference": _girth(chest),
            "chestbreadth": np.ptp(chest[:, 0]),
            "chestdepth": np.ptp(chest[:, 1]),
            "waistcircumference": _girth(waist),
            "waistbreadth": np.ptp(waist[:, 0]),
            "waistdepth": np.ptp(waist[:, 1]),
            "buttockcircumference": _girth(buttock),
            "buttockdepth": np.ptp(buttock[:, 1]),
            "hipbreadth": np.ptp(buttock[:, 0]),
            "thighcircumference": _girth(level(self.leg, crotch - 0.015)),
            "lowerthighcircumference": limb(self.leg, "thigh_l", "calf_l", 0.87),
            "calfcircumference": max(limb(self.leg, "calf_l", "foot_l", share) for share in (0.24, 0.3, 0.36)),
            "anklecircumference": min(limb(self.leg, "calf_l", "foot_l", share) for share in (0.8, 0.86)),
            "footlength": np.ptp(foot[:, 1]),
            "footbreadthhorizontal": np.ptp(foot[:, 0]),
            "bicepscircumferenceflexed": limb(self.arm, "upperarm_l", "lowerarm_l", 0.6),
            "forearmcircumferenceflexed": limb(self.arm, "lowerarm_l", "hand_l", 0.25),
            "wristcircumference": limb(self.arm, "lowerarm_l", "hand_l", 0.96),
            "neckcircumference": limb(self.head, "neck_01", "head", 0.4),
            "headcircumference": _girth(skull),
            "headbreadth": np.ptp(skull[:, 0]),
            "headlength": np.ptp(skull[:, 1]),
            "cervicaleheight": at["neck_01"][2],
            "acromialheight": at["upperarm_l"][2],
            "trochanterionheight": at["thigh_l"][2] - 0.015,
            "lateralfemoralepicondyleheight": at["calf_l"][2],
            "lateralmalleolusheight": at["foot_l"][2] - 0.008,
            "biacromialbreadth": distance("upperarm_l", "upperarm_r") + 0.035,
            "acromionradialelength": distance("upperarm_l", "lowerarm_l"),
            "radialestylionlength": distance("lowerarm_l", "hand_l"),
            "palmlength": distance("hand_l", "middle_01_l"),
            "handbreadth": distance("index_01_l", "pinky_01_l"),
        }

    def _section(self, vertices: Array, part: Array, origin: Array, normal: Array) -> Array:
        """(N, 2) where a plane cuts that part of the mesh; a level plane gives X and Y."""
        ends = vertices[self.edges[part[self.edges].all(axis=1)]] - origin
        above = ends @ normal
        cut = above[:, 0] * above[:, 1] < 0
        share = above[cut, :1] / (above[cut, :1] - above[cut, 1:])
        first = unit(np.cross([0, 1, 0], normal))
        return (ends[cut, 0] * (1 - share) + ends[cut, 1] * share) @ np.array([first, np.cross(normal, first)]).T


def _girth(section: Array) -> float:
    """Of a taut tape around (N, 2) points: π times their mean width, by Cauchy's formula."""
    angles = np.linspace(0, np.pi, 180, endpoint=False)
    return float(np.pi * np.ptp(section @ [np.cos(angles), np.sin(angles)], axis=0).mean())
