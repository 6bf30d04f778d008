"""Shape priors whose bodies measure like the 6,068 adults of the ANSUR II survey."""

import csv
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull

from fleshout.solver.arrays import Array, unit
from fleshout.solver.body.model import BodyModel

Gaussian = tuple[Array, Array]  # mean (S,) and covariance (S, S)

# How closely the tape on the mesh repeats the survey's, as a share of the measurement.
TOLERANCES = {"stature": 0.001, "weightkg": 0.002, "lateralmalleolusheight": 0.06, "chestbreadth": 0.05}
DEFAULT_TOLERANCE = 0.02
# These rest on bony landmarks or flexed muscles that the mesh lacks. They set spread, correlation and the
# difference between the sexes, but not the overall mean.
RELATIVE = (
    "acromialheight",
    "acromionradialelength",
    "bicepscircumferenceflexed",
    "cervicaleheight",
    "chestbreadth",
    "chestcircumference",
    "forearmcircumferenceflexed",
    "handbreadth",
    "neckcircumference",
    "palmlength",
)
CIVILIAN_SPREAD = 1.25  # soldiers vary less than performers do


def read_survey(path: Path, sex: str) -> dict[str, Array]:
    """Each measurement of one sex, in metres; mass as the cube root of kilograms, which is nearly linear in shape."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["sex"].lower() == sex]
    survey = {name: np.array([float(row[name]) for row in rows]) / 1000 for name in rows[0] if name != "sex"}
    return survey | {"weightkg": np.cbrt(survey["weightkg"] * 100)}


class Tape:
    """Takes the survey's measurements on the rest mesh, at levels that ride on its vertices."""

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
    return float(ConvexHull(section).area)


def match_survey(
    tape: Tape, starts: dict[str, Gaussian], survey_path: Path, rng: np.random.Generator
) -> dict[str, Gaussian]:
    """Move each sex's Gaussian so that its bodies measure like the survey's.

    The tape is linearised by regression over the current Gaussian. Conditioning on each surveyed person and
    pooling the results then has a closed form.
    """
    surveys = {sex: read_survey(survey_path, sex) for sex in starts}
    matched = dict(starts)
    names = list(tape.measure(starts["male"][0]))
    relative = np.isin(names, RELATIVE)
    tolerances = np.array([TOLERANCES.get(name, DEFAULT_TOLERANCE) for name in names])
    targets = {sex: np.array([survey[name] for name in names]).T for sex, survey in surveys.items()}
    for round_number in range(4):
        shapes = {sex: rng.multivariate_normal(mean, spread / 4, 300) for sex, (mean, spread) in matched.items()}
        taken = {sex: np.array([list(tape.measure(s).values()) for s in drawn]) for sex, drawn in shapes.items()}
        bias = np.mean([taken[sex].mean(axis=0) / targets[sex].mean(axis=0) for sex in starts], axis=0)
        for sex, (mean, spread) in starts.items():
            wanted = targets[sex] * np.where(relative, bias, 1)
            design = np.c_[shapes[sex], np.ones(len(shapes[sex]))]
            slopes, intercept = np.split(np.linalg.lstsq(design, taken[sex], rcond=None)[0], [-1])
            # The relative measurements wait until the others have set the size from which their bias is taken.
            noise = np.where(relative & (round_number < 2), 10, tolerances * wanted.mean(axis=0)) ** 2
            gain = spread @ slopes @ np.linalg.inv(slopes.T @ spread @ slopes + np.diag(noise))
            matched[sex] = (
                mean + gain @ (wanted.mean(axis=0) - intercept[0] - mean @ slopes),
                spread - gain @ slopes.T @ spread + gain @ np.cov(wanted.T) @ gain.T,
            )
    for index, name in enumerate(names):
        cells = [f"{tape.measure(matched[s][0])[name]:.3f} for {targets[s][:, index].mean():.3f}" for s in starts]
        print(f"{name:32}", *cells, sep="   ")
    return {sex: (mean, spread * CIVILIAN_SPREAD**2) for sex, (mean, spread) in matched.items()}
