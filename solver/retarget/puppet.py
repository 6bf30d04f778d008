"""A character as a humanoid: the bones that are posed, in the body's own axes and at a human's size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..geometry.vectors import directions, unit
from .bone_map import ARM, LEG, TRUNK, BoneMap
from .character import Character
from .controls import Response

HEIGHT = 1.7  # metres, whatever the character's own
NO_BONE = -1


@dataclass(frozen=True, eq=False)
class Puppet:
    """N joints, parents first. At rest it stands on Z = 0 under its hips, faces -Y and has its left on +X."""

    names: list[str]  # the body's joint that each follows, or "spine" or "neck" for one that it has more
    parents: Array  # (N,)
    heads: Array  # (N, 3)
    vertices: Array  # (V, 3)
    weights: Array  # (V, N)
    areas: Array  # (V,)

    def __getitem__(self, name: str) -> int:
        return self.names.index(name)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def head(self, name: str) -> Array:
        return self.heads[self[name]]

    def middle(self, part: str) -> Array:
        """(3,) between the left and the right joint."""
        return (self.head(f"{part}_l") + self.head(f"{part}_r")) / 2

    def below(self, joint: int) -> list[int]:
        """It and its descendants."""
        found = [joint]
        for other, parent in enumerate(self.parents):
            if parent in found:
                found.append(other)
        return found

    @cached_property
    def trunk(self) -> list[int]:
        """From the pelvis to the chest."""
        return [joint for joint, name in enumerate(self.names) if name.startswith(("pelvis", "spine"))]

    @cached_property
    def leg_length(self) -> float:
        return float(self.middle("thigh")[2])

    def skin_of(self, joints: list[int]) -> Array:
        """(N,) the vertices that mostly follow these joints."""
        return np.flatnonzero(np.isin(self.weights.argmax(axis=1), joints) & self.weights.any(axis=1))

    def outline(self, joints: list[int], count: int = 60) -> Array:
        """The vertices that stick out furthest from each joint's skin, in `count` directions."""
        parts = [skin for joint in joints if len(skin := self.skin_of([joint]))]
        furthest = [skin[(self.vertices[skin] @ directions(count).T).argmax(axis=0)] for skin in parts]
        return np.unique(np.concatenate([np.zeros(0, int), *furthest]))


@dataclass(frozen=True, eq=False)
class Pose:
    """F frames of a puppet."""

    puppet: Puppet
    turns: Array  # (F, N, 3, 3) from rest, in the world
    hips: Array  # (F, 3) between the hip joints
    grounded: Array | None = None  # (F, 2) whether the take's contacts have the left and the right foot down

    def heads(self) -> Array:
        """(F, N, 3)"""
        rest, heads = self.puppet.heads, np.empty(self.turns.shape[:3])
        heads[:, 0] = self.hips + self.turns[:, 0] @ (rest[0] - self.puppet.middle("thigh"))
        for joint, parent in enumerate(self.puppet.parents[1:], 1):
            heads[:, joint] = heads[:, parent] + self.turns[:, parent] @ (rest[joint] - rest[parent])
        return heads

    def skin(self, vertices: Array) -> Array:
        """(F, P, 3) the (P,) vertices."""
        puppet, used = self.puppet, np.flatnonzero(self.puppet.weights[vertices].any(axis=0))
        levers = np.pad(
            puppet.vertices[vertices, None] - puppet.heads[used], ((0, 0), (0, 0), (0, 1)), constant_values=1
        )
        frames = np.concatenate([self.turns[:, used], self.heads()[:, used, :, None]], axis=3)
        posed = np.tensordot(frames, levers * puppet.weights[vertices][:, used, None], ((1, 3), (1, 2)))
        return posed.swapaxes(1, 2)

    def turn(self, joints: list[int], rotations: Array) -> None:
        """By (F, 3, 3) rotations in the world."""
        self.turns[:, joints] = rotations[:, None] @ self.turns[:, joints]


@dataclass(frozen=True, eq=False)
class Binding:
    """How a puppet stands for a character."""

    puppet: Puppet
    bones: Array  # (N,) each joint's, or NO_BONE for a hand or a foot that the rig lacks
    owners: Array  # (B,) the joint that each bone goes with, or -1
    axes: Array  # (3, 3) the puppet's in the scene, as rows
    origin: Array  # (3,) in the scene
    size: float  # the scene's units in one of the puppet's metres


def body_puppet(shape: Array) -> Puppet:
    """At its own size. The twist bones are among its joints."""
    body = load_body()
    vertices = body.rest_vertices(shape)
    areas, floor = np.linalg.norm(body.surface.volume_gradient(vertices), axis=1), (0, 0, vertices[:, 2].min())
    joints = body.rest_joints(shape) - floor
    return Puppet(body.joint_names.tolist(), body.parents, joints, vertices - floor, body.weights, areas / areas.sum())


def bind(character: Character, response: Response, bone_map: BoneMap) -> Binding:
    names, bones, parents = _joints(character, response, bone_map)
    real = np.flatnonzero(bones != NO_BONE)
    owners = np.append(real, -1)[response.leaders(bones[real])]
    for bone in np.flatnonzero((owners < 0) & (character.masses > 0)):  # in a rig that was exported flat
        skin = character.vertices[character.carried_by(np.arange(len(owners)) == bone).argmax()]
        nearest = real[
            np.linalg.norm(character.heads[bones[real]] - (skin + character.heads[bone]) / 2, axis=1).argmin()
        ]
        owners[character.lineage[bone] & (owners < 0)] = nearest
    weights = np.zeros((len(character.vertices), len(names) + 1), np.float32)
    np.add.at(weights, (np.arange(len(weights))[:, None], owners[character.carriers]), character.shares)
    rough = Puppet(names, parents, character.heads[bones], character.vertices, weights[:, :-1], character.areas)
    for joint in np.flatnonzero(bones == NO_BONE):
        rough.heads[joint] = _limb_end(rough, joint, character, bones)

    trunk = rough.middle("upperarm") - rough.middle("foot")
    up = np.sign(trunk) * (np.abs(trunk) == np.abs(trunk).max())
    across = sum(rough.head(f"{part}_l") - rough.head(f"{part}_r") for part in ("thigh", "upperarm"))
    back = unit(np.cross(up, across))
    axes, legs = np.array([np.cross(back, up), back, up]), rough.below(rough["calf_l"]) + rough.below(rough["calf_r"])
    floor = np.r_[rough.vertices[rough.skin_of(legs)], [rough.middle("foot")]] @ up
    origin = rough.middle("thigh") + up * (floor.min() - rough.middle("thigh") @ up)
    size = float(((rough.vertices[rough.weights.any(axis=1)] - origin) @ up).max() / HEIGHT)
    heads, vertices = ((points - origin) @ axes.T / size for points in (rough.heads, rough.vertices))
    return Binding(replace(rough, heads=heads, vertices=vertices), bones, owners, axes, origin, size)


def _joints(character: Character, response: Response, bone_map: BoneMap) -> tuple[list[str], Array, Array]:
    """Their names, bones and parents."""
    mapped = {joint: character.bones.tolist().index(bone) for joint, bone in bone_map.items()}
    names, bones, parents = list[str](), list[int](), list[int]()

    def chain(joints: list[str], parent: int) -> int:
        for joint in joints:
            if joint in mapped or joint.startswith(("hand", "foot")):
                further = character.between(bones[parent], mapped[joint]) if joint in TRUNK[1:] else []
                further = [bone for bone in further if response.free[bone] and character.masses[bone]]
                kind = "neck" if names and names[parent].startswith("neck") else "spine"
                for name, bone in (*((kind, bone) for bone in further), (joint, mapped.get(joint, NO_BONE))):
                    names.append(name)
                    bones.append(bone)
                    parents.append(parent)
                    parent = len(names) - 1
        return parent

    chain(list(TRUNK), -1)
    chest = max(joint for joint, name in enumerate(names) if name.startswith(("pelvis", "spine")))
    for side in "lr":
        chain([f"{part}_{side}" for part in LEG], 0)
        hand = chain([f"{part}_{side}" for part in ARM], chest)
        for finger in FINGERS:
            chain([f"{finger}_0{number}_{side}" for number in (1, 2, 3)], hand)
    return names, np.array(bones), np.array(parents)


def _limb_end(puppet: Puppet, joint: int, character: Character, bones: Array) -> Array:
    """(3,) where a wrist or an ankle would be: at the palm's bones, short of the fingers, or at the skin's end."""
    lower = puppet.parents[joint]
    if (children := puppet.parents == joint).any():
        if palm := [bone for finger in bones[children] for bone in character.between(bones[lower], finger)[:1]]:
            return character.heads[palm].mean(axis=0)
        return puppet.heads[lower] + 0.85 * (puppet.heads[children].mean(axis=0) - puppet.heads[lower])
    reach = puppet.vertices[puppet.skin_of([lower])] - puppet.heads[lower]
    if not len(reach):
        return 2 * puppet.heads[lower] - puppet.heads[puppet.parents[lower]]
    distances = np.linalg.norm(reach, axis=1)
    return puppet.heads[lower] + reach[distances > 0.85 * distances.max()].mean(axis=0)
