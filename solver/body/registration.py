"""Fit the bundled body to another model at rest, to learn which skin and which turn of each joint correspond."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_rotvecs, rotated, swing
from ..geometry.vectors import unit
from .model import BodyModel, load_body
from .smpl_files import LIMB_JOINTS
from .surface import Anchors, Surface

SAMPLES, STEPS = 1500, 10
SKIN_SLACK, ALONG_SKIN = 0.02, 0.15  # metres, wide as the samples are far from independent; the share that acts along
JOINT_SLACKS = {"lowerarm": 0.004, "hand": 0.004, "calf": 0.004, "foot": 0.004}  # metres; rigs agree on these alone
TURN_SLACKS = {"upperarm": 0.05, "lowerarm": 0.05, "hand": 0.2, "thigh": 0.05, "calf": 0.05, "foot": 0.1}  # radians
TRUNK_SLACK = 0.03
NORMAL_WEIGHT, PART_WEIGHT = 0.02, 0.03  # metres that a different normal and a different bone count for


@dataclass(frozen=True, eq=False)
class Other:
    """A model at rest in the bundled body's axes, with its J joints."""

    vertices: Array  # (V, 3)
    shape_directions: Array  # (S, V, 3)
    surface: Surface
    weights: Array  # (V, J)
    joints: Array  # (J, 3), NaN for those that it lacks
    joint_directions: Array  # (S, J, 3)


@dataclass(frozen=True, eq=False)
class Registration:
    anchors: Anchors  # each of the other model's vertices on the bundled skin
    turns: Array  # (J, 3, 3) in the world, from the bundled body's rest pose to the other's
    joints: Array  # (J, 3) where the bundled body's joints then are
    shape: Array  # (B,) the bundled shape that is likest the other's template
    shape_slopes: Array  # (S, B) how that changes with the other's shape

    def bundled_shape(self, shape: Array) -> Array:
        return self.shape + shape @ self.shape_slopes

    def moved(self, directions: Array, weights: Array) -> Array:
        """(K, B, 3) blend shapes of the bundled body as (K, V, 3) of the other, which has (V, J) weights."""
        turns = np.tensordot(weights, self.turns, 1)
        return np.einsum("vab,vkb->kva", turns, self.anchors.blend(directions.swapaxes(0, 1))).astype(np.float32)


def register(other: Other) -> Registration:
    """By iterated closest points, over the body's place, its limbs' turns and its shape."""
    fit, areas = _RegistrationFit(other), np.linalg.norm(other.surface.volume_gradient(other.vertices), axis=1)
    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        some = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
        fit.step(fit.closest(some), some)
    everyone = np.array_split(np.arange(len(areas)), 1 + len(areas) // SAMPLES)
    nearest, vertices = np.concatenate([fit.closest(part) for part in everyone]), fit.vertices()
    anchors = fit.body.surface.anchor_around(other.vertices, vertices, nearest)
    return Registration(anchors, fit.turns, fit.heads(), fit.shape, fit.shape_slopes)


class _RegistrationFit:
    def __init__(self, other: Other) -> None:
        self.body = body = load_body()
        self.other, self.shape = other, body.shape_means[0].astype(float)
        self.free = np.array([body.joint_index(name) for name in LIMB_JOINTS])
        self.lineage = body.lineage
        self.carried = self.lineage[:, self.free].astype(np.float32)  # (J, free joints)
        parts = np.eye(len(self.free), dtype=np.float32)[(self.carried * self.lineage[self.free].sum(axis=1)).argmax(1)]
        self.parts = body.weights @ parts, other.weights @ parts
        self.normals = other.surface.normals(other.vertices)
        self.turns, self.turned = _first_turns(body, other), np.zeros((len(self.free), 3))
        self.pelvis = np.zeros(3)
        self.marked = [body.joint_index(f"{name}_{side}") for name in JOINT_SLACKS for side in "lr"]
        self.pelvis = (other.joints - self.heads())[self.marked].mean(axis=0)
        self._features: Array | None = None

    def _chained(self, rest: Array) -> Array:
        """(..., J, 3) joints at rest, as the turns put them about the pelvis."""
        above = np.maximum(self.body.parents, 0)
        return self.lineage @ rotated(self.turns[above], rest - rest[..., above, :])

    def heads(self) -> Array:
        return self.pelvis + self._chained(self.body.rest_joints(self.shape))

    def vertices(self) -> Array:
        body = self.body
        origins = self.heads() - rotated(self.turns, body.rest_joints(self.shape))
        return (
            rotated(np.tensordot(body.weights, self.turns, 1), body.rest_vertices(self.shape)) + body.weights @ origins
        )

    def closest(self, some: Array) -> Array:
        """The bundled vertex for each of the other's, on a like bone and facing a like way."""
        if self._features is None:
            vertices = self.vertices()
            self._features = _features(vertices, self.body.surface.normals(vertices), self.parts[0])
        wanted = _features(self.other.vertices[some], self.normals[some], self.parts[1][some])
        distances = wanted @ (-2 * self._features.T)
        distances += (self._features**2).sum(axis=1)
        return distances.argmin(axis=1)

    def step(self, own: Array, some: Array) -> None:
        body, heads, normals = self.body, self.heads(), self.normals[some]
        points = np.r_[self.vertices()[own], heads[self.marked]]
        weights = np.r_[body.weights[own], np.eye(len(heads))[self.marked]]
        directions = np.concatenate([body.shape_directions[:, own], body.joint_directions[:, self.marked]], axis=1)
        origins = self._chained(body.joint_directions) - rotated(self.turns, body.joint_directions)
        by_shape = rotated(np.tensordot(weights, self.turns, 1), directions) + weights @ origins
        levers = (weights @ self.carried)[..., None] * (points[:, None] - heads[self.free])
        by_turn = np.cross(np.eye(3), levers[:, :, None]).reshape(len(points), -1, 3)
        columns = np.concatenate([np.tile(np.eye(3), (len(points), 1, 1)), by_turn, by_shape.swapaxes(0, 1)], axis=1)
        on_skin = (ALONG_SKIN * np.eye(3) + normals[:, :, None] * normals[:, None]) / SKIN_SLACK
        metric = np.r_[on_skin, np.eye(3) / np.repeat(list(JOINT_SLACKS.values()), 2)[:, None, None]]
        rows = (columns @ metric).swapaxes(1, 2).reshape(3 * len(points), -1)
        misses = rotated(metric, np.r_[self.other.vertices[some], self.other.joints[self.marked]] - points).ravel()

        slacks = np.repeat([TURN_SLACKS.get(name.split("_")[0], TRUNK_SLACK) for name in LIMB_JOINTS], 3)
        prior, first = np.diag(np.r_[0, 0, 0, slacks**-2.0, 0 * self.shape]), 3 + len(slacks)
        prior[first:, first:] = np.linalg.inv(body.shape_covariances[0].astype(float))
        strayed = np.r_[0, 0, 0, self.turned.ravel(), self.shape - body.shape_means[0]]
        moves = np.hstack([self.other.shape_directions[:, some], self.other.joint_directions[:, self.marked]])
        sides = np.c_[rows.T @ misses - prior @ strayed, (rotated(metric, moves).reshape(len(moves), -1) @ rows).T]
        step, *slopes = np.linalg.solve(rows.T @ rows + prior, sides).T
        turns = step[3:first].reshape(-1, 3)
        self.pelvis, self.turned, self.shape = self.pelvis + step[:3], self.turned + turns, self.shape + step[first:]
        self.turns, self.shape_slopes = (
            matrices_from_rotvecs(self.carried @ turns) @ self.turns,
            np.array(slopes)[:, first:],
        )
        self._features = None


def _features(vertices: Array, normals: Array, parts: Array) -> Array:
    return np.c_[vertices, NORMAL_WEIGHT * normals, PART_WEIGHT * parts].astype(np.float32)


def _first_turns(body: BodyModel, other: Other) -> Array:
    """Each limb's and finger's bone points as the other's does, and each palm faces as the other's does."""
    turns, at = np.tile(np.eye(3), (len(body.parents), 1, 1)), body.joint_index
    models = ((body.template, body.weights, body.joints), (other.vertices, other.weights, other.joints))
    ends = {"upperarm": "lowerarm", "lowerarm": "hand", "thigh": "calf", "calf": "foot"}
    for joint, (name, parent) in enumerate(zip(body.joint_names[1:], body.parents[1:]), 1):
        kind, side = name[:-2], name[-2:]
        turns[joint] = np.eye(3) if kind == "foot" else turns[parent]
        if kind in ends:
            own, its = (heads[at(ends[kind] + side)] - heads[joint] for _, _, heads in models)
        elif body.lineage[joint, [at("hand_l"), at("hand_r")]].any() and other.weights[:, joint].any():
            below = body.lineage[:, joint] if kind == "hand" else np.arange(len(turns)) == joint
            skins = [(vertices - heads[joint], weights @ below) for vertices, weights, heads in models]
            own, its = (np.average(skin, axis=0, weights=shares) for skin, shares in skins)
        else:
            continue
        turns[joint] = swing(turns[joint] @ own, its) @ turns[joint]
        if kind == "hand":
            palm, wanted = (np.linalg.eigh(np.cov(skin.T, aweights=shares.clip(0)))[1][:, 0] for skin, shares in skins)
            palm, wanted = (unit(np.cross(each, its)) for each in (turns[joint] @ palm, wanted))
            turns[joint] = swing(palm, wanted * np.sign(palm @ wanted)) @ turns[joint]
    return turns
