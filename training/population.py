"""Draw bodies from Anny, standing on Z = 0 with relaxed hands."""

import re
from dataclasses import dataclass

import anny
import numpy as np
import torch
from anny.shape_distribution import SimpleShapeDistribution
from scipy.spatial.transform import Rotation
from suit import smoother

from fleshout.solver.arrays import Array
from fleshout.solver.geometry.vectors import unit

# Anny's local sliders that change build, with their spread. Left and right move together.
GIRTH_SLIDERS = {
    r"(upper|lower)(arm|leg)-(fat|muscle|shoulder-muscle)-incr": 0.3,
    r"(upper|lower)(arm|leg)-scale-(depth|horiz)-incr": 0.15,
    r"measure-(upperarm|calf|knee|thigh|ankle|neck|underbust|hips|waist|bust)-circ-incr": 0.25,
    r"(torso|hip)-scale-(horiz|depth)-incr": 0.25,
    r"torso-(vshape|muscle-pectoral|muscle-dorsi)-incr|measure-frontchest-dist-incr": 0.25,
    r"buttocks-volume-incr|stomach-(pregnant|tone)-incr|pelvis-tone-incr|breast-(trans|volume-vert)-up": 0.2,
}
LENGTH_SLIDERS = {
    r"measure-(upperarm-length|lowerarm-length|upperleg-height|lowerleg-height|neck-height)-incr": 0.3,
    r"measure-(napetowaist|waisttohip|shoulder)-dist-incr|measure-wrist-circ-incr": 0.3,
    r"(torso|hip)-scale-vert-incr|(hand|foot)-scale-incr|foot-scale-(horiz|depth|vert)-incr": 0.25,
    r"head-scale-(vert|depth|horiz)-incr|head-fat-incr|neck-scale-(depth|horiz)-incr|leg-valgus-incr": 0.2,
}
GIRTH_SMOOTHING = 0.03  # metres; unsmoothed, independent girth sliders add up to lumps
FINGER_CURL = {"index": (2, 16, 10), "middle": (4, 20, 12), "ring": (7, 22, 13), "pinky": (9, 24, 13)}  # degrees
FINGER_CLOSING = 0.65  # share of each finger's splay from the middle finger that is taken out
THUMB_CLOSING = 0.4
# The share by which a child's head is made broader and longer, by age in years. Anny's measures 44 cm round at four,
# where the WHO's growth standard has 50.
HEAD_WIDENING = {4: 0.12, 16: 0.0}
PUBERTY = {9: 0.3, 16: 1.0}  # how far a girl is from a boy, by age; Anny's have a woman's waist and hips at any age


@dataclass(frozen=True)
class Topology:
    quads: Array  # (Q, 4)
    uvs: Array  # (Q, 4, 2)
    weights: Array  # (V, J)
    names: list[str]
    parents: list[int]


class Population:
    """A body is one (V + 2J, 3) array: vertices, then bone heads, then bone tails."""

    def __init__(self) -> None:
        self.model = anny.Anny(
            rig="game_engine", topology="anny-quads", local_changes="default", phenotypes="all", skinning_method="lbs"
        )
        self.topology = Topology(
            self.model.faces.numpy(),
            self.model.texture_coordinates[self.model.face_texture_coordinate_indices].numpy(),
            self.model.dense_vertex_bone_weights.numpy().astype(float),
            list(self.model.bone_labels),
            [int(parent) for parent in self.model.bone_parents],
        )
        self.count = len(self.topology.weights)
        self.average = self._evaluate({"age": 0.8, "height": 0.4})[0]
        smooth = smoother(self.average[: self.count], self.topology.quads, np.full(self.count, GIRTH_SMOOTHING))
        girths = self._slider_directions(GIRTH_SLIDERS)
        for direction in girths:
            direction[: self.count] = smooth(direction[: self.count])
        self.directions = np.concatenate([girths, self._slider_directions(LENGTH_SLIDERS)])

    def split(self, bodies: Array) -> list[Array]:
        """Vertices, heads and tails."""
        return np.split(bodies, [self.count, self.count + len(self.topology.names)], axis=-2)

    def draw(self, rng: np.random.Generator, count: int, female: bool, flat_chested: bool = False) -> Array:
        """(count, V + 2J, 3) bodies with Anny's own hands."""
        ancestry = rng.dirichlet([2, 2, 3], count)
        phenotypes = {
            "gender": np.abs(female - rng.beta(1, 9, count)),
            "age": rng.uniform(0.64, 0.92, count),
            "muscle": rng.beta(4, 3.5, count),
            "weight": rng.beta(4, 2.5, count),
            "height": rng.normal(0.38, 0.09, count).clip(0, 1),
            "proportions": rng.beta(3, 3, count),
            "cupsize": rng.uniform(0, 0.1, count) if flat_chested else rng.beta(5, 6, count),
            "firmness": rng.uniform(0.5, 0.9, count),
            "african": ancestry[:, 0],
            "asian": ancestry[:, 1],
            "caucasian": ancestry[:, 2],
        }
        bodies = self._evaluate({name: torch.tensor(values) for name, values in phenotypes.items()})
        return bodies + np.tensordot(rng.normal(size=(count, len(self.directions))), self.directions, 1)

    def draw_children(self, rng: np.random.Generator, years: Array, female: bool) -> Array:
        """(N, V + 2J, 3) flat-chested children of (N,) ages, with Anny's own hands and without its local sliders."""
        count = len(years)
        ancestry = rng.dirichlet([2, 2, 3], count)
        phenotypes = {
            "gender": female * np.interp(years, list(PUBERTY), list(PUBERTY.values())),
            "age": self._anny_ages(years),
            "muscle": rng.beta(8, 10, count),
            "weight": rng.beta(4, 4, count),
            "height": rng.normal(0.38, 0.05, count),  # at which Anny's children are as tall as the WHO's
            "cupsize": np.zeros(count),
            "african": ancestry[:, 0],
            "asian": ancestry[:, 1],
            "caucasian": ancestry[:, 2],
        }
        bodies = self._evaluate({name: torch.tensor(values) for name, values in phenotypes.items()})

        vertices, heads, _ = self.split(bodies)
        head = self.topology.names.index("head")
        widening = np.interp(years, list(HEAD_WIDENING), list(HEAD_WIDENING.values()))
        shares = np.outer(widening, self.topology.weights[:, head])
        vertices[..., :2] += shares[..., None] * (vertices - heads[:, None, head])[..., :2]
        return bodies

    def average_at(self, years: Array, female: bool) -> Array:
        """(N, V + 2J, 3) the average adult at each of (N,) ages."""
        return self._evaluate({"gender": float(female), "age": torch.tensor(self._anny_ages(years)), "height": 0.4})

    def _anny_ages(self, years: Array) -> Array:
        mapping = SimpleShapeDistribution(self.model).morphological_age_mapping
        return np.interp(years, mapping.morphological_age_anchors, mapping.anny_age_anchors)

    def moved_by(self, slider: str) -> Array:
        """(V,) how far one of Anny's local sliders moves each vertex."""
        moved = self._evaluate({}, {slider: 1.0})[0] - self._evaluate({})[0]
        return np.linalg.norm(moved[: self.count], axis=1)

    def relax_hands(self, body: Array) -> Array:
        """The body with its fingers closed and gently curled."""
        vertices, heads, tails = self.split(body)
        world, moved_heads = np.tile(np.eye(3), (len(heads), 1, 1)), heads.copy()
        posed = vertices.copy()
        for bone, local in self._finger_rotations().items():
            parent = self.topology.parents[bone]
            world[bone] = world[parent] @ local
            moved_heads[bone] = moved_heads[parent] + world[parent] @ (heads[bone] - heads[parent])
            held = np.flatnonzero(self.topology.weights[:, bone])
            carried = (vertices[held] - heads[bone]) @ world[bone].T + moved_heads[bone]
            posed[held] += self.topology.weights[held, bone, None] * (carried - vertices[held])
        return np.concatenate([posed, moved_heads, moved_heads + np.einsum("jab,jb->ja", world, tails - heads)])

    def _finger_rotations(self) -> dict[int, Array]:
        _, heads, tails = self.split(self.average)
        along, bone = unit(tails - heads), self.topology.names.index
        rotvecs = {}
        for side, sign in (("l", 1), ("r", -1)):
            middle = along[bone(f"middle_01_{side}")]
            across = unit(heads[bone(f"pinky_01_{side}")] - heads[bone(f"index_01_{side}")])
            palm = unit(np.cross(across, middle)) * sign
            for finger, curls in FINGER_CURL.items():
                for number, curl in enumerate(curls, 1):
                    index = bone(f"{finger}_0{number}_{side}")
                    rotvecs[index] = unit(np.cross(along[index], palm)) * np.radians(curl)
                    if number == 1:
                        rotvecs[index] += palm * (np.cross(along[index], middle) @ palm) * FINGER_CLOSING
            for number in (1, 2):
                index = bone(f"thumb_0{number}_{side}")
                rotvecs[index] = np.cross(along[index], middle) * THUMB_CLOSING / number
            rotvecs[bone(f"thumb_03_{side}")] = np.cross(along[bone(f"thumb_03_{side}")], across) * 0.25
        return {index: Rotation.from_rotvec(rotvecs[index]).as_matrix() for index in sorted(rotvecs)}

    def _evaluate(self, phenotypes: dict, sliders: dict[str, float] | None = None) -> Array:
        with torch.no_grad():
            out = self.model(phenotype_kwargs=phenotypes, local_changes_kwargs=sliders)
        return torch.cat([out["rest_vertices"], out["rest_bone_heads"], out["rest_bone_tails"]], dim=1).numpy()

    def _slider_directions(self, spreads: dict[str, float]) -> Array:
        groups: dict[tuple[str, float], list[str]] = {}
        for label in self.model.local_change_labels:
            name = re.sub(r"^[lr]-", "", label)
            for pattern, spread in spreads.items():
                if re.fullmatch(pattern, name):
                    groups.setdefault((name, spread), []).append(label)
        directions = []
        for (_, spread), labels in groups.items():
            more, less = (self._evaluate({}, dict.fromkeys(labels, value))[0] for value in (1.0, -1.0))
            directions.append((more - less) / 2 * spread)
        return np.array(directions)
