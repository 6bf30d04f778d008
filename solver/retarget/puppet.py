"""A character as a humanoid: the bones that are posed, in the body's own axes and at a human's size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..geometry.rotations import composed, rotated
from .bone_map import ARM, LEG, TRUNK, BoneMap
from .character import Character, far_end
from .controls import Response
from .upright import Leg, axes_of, up_direction

HEIGHT = 1.7  # metres, whatever the character's own
NO_BONE = -1
WRIST_PLACE = 0.85  # of the way from the elbow to the knuckles, in a rig that has fingers and no hand


@dataclass(frozen=True, eq=False)
class Puppet:
    """N joints, parents first. At rest it stands on Z = 0 under its hips, faces -Y and has its left on +X."""

    names: list[str]  # the body's joint that each follows, or "spine" or "neck" for one that it has more
    parents: Array  # (N,)
    heads: Array  # (N, 3)
    vertices: Array  # (V, 3)
    weights: Array  # (V, N)
    areas: Array  # (V,) each vertex's share of the surface
    hinges: Array | None = None  # (N, 3) the axis about which each joint bends, where that is known

    def __getitem__(self, name: str) -> int:
        return self.names.index(name)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def head(self, name: str) -> Array:
        """Return the (3,) place of a joint."""
        return self.heads[self[name]]

    def middle(self, part: str) -> Array:
        """Return the (3,) place between the left and the right joint of a part."""
        return (self.head(f"{part}_l") + self.head(f"{part}_r")) / 2

    def below(self, joint: int) -> list[int]:
        """Return the joint and its descendants."""
        found = [joint]
        for other, parent in enumerate(self.parents):
            if parent in found:
                found.append(other)
        return found

    @cached_property
    def trunk(self) -> list[int]:
        """The joints from the pelvis to the chest."""
        return [joint for joint, name in enumerate(self.names) if name.startswith(("pelvis", "spine"))]

    @cached_property
    def leg_length(self) -> float:
        """The height of the hip joints at rest."""
        return float(self.middle("thigh")[2])

    def skin_of(self, joints: list[int]) -> Array:
        """Return the indices of the vertices that mostly follow these joints."""
        return np.flatnonzero(np.isin(self.weights.argmax(axis=1), joints) & self.weights.any(axis=1))

    def leg(self, side: str) -> Leg:
        """Return the joints of the leg on the side "l" or "r", and its foot's skin."""
        hip, knee, ankle = (self.head(f"{part}_{side}") for part in LEG[:3])
        foot = self.vertices[self.skin_of(self.below(self[f"foot_{side}"]))]
        shin = self.vertices[self.skin_of([self[f"calf_{side}"]])]
        heel = shin[(shin - ankle) @ (ankle - knee) > 0]  # which some rigs leave to the calf
        return Leg(hip, knee, ankle, np.r_[foot, heel])


@dataclass(frozen=True, eq=False)
class Pose:
    """F frames of a puppet. A long one's turns are in Fortran order, in which `rotated` and `composed` are fast."""

    puppet: Puppet
    turns: Array  # (F, N, 3, 3) each joint's rotation from rest, in the world
    hips: Array  # (F, 3) between the hip joints
    grounded: Array | None = None  # (F, 2) whether the take's contacts have the left and the right foot down

    def heads(self) -> Array:
        """Return the (F, N, 3) places of the joints, by forward kinematics."""
        rest = self.puppet.heads
        heads = np.empty(self.turns.shape[:3], order="F")
        heads[:, 0] = self.hips + rotated(self.turns[:, 0], rest[0] - self.puppet.middle("thigh"))
        for joint, parent in enumerate(self.puppet.parents[1:], 1):
            heads[:, joint] = heads[:, parent] + rotated(self.turns[:, parent], rest[joint] - rest[parent])
        return heads

    def skin(self, vertices: Array) -> Array:
        """Return the (F, P, 3) places of the (P,) vertices, by linear blend skinning."""
        puppet = self.puppet
        weights = puppet.weights[vertices]
        used = np.flatnonzero(weights.any(axis=0))
        offsets = puppet.vertices[vertices, None] - puppet.heads[used]
        homogeneous = np.pad(offsets, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        matrices = np.concatenate([self.turns[:, used], self.heads()[:, used, :, None]], axis=3)
        return np.tensordot(matrices, homogeneous * weights[:, used, None], ((1, 3), (1, 2))).swapaxes(1, 2)

    def turn(self, joints: list[int], rotations: Array) -> None:
        """Rotate the joints further, by (F, 3, 3) rotations in the world."""
        self.turns[:, joints] = composed(rotations[:, None], self.turns[:, joints])


@dataclass(frozen=True, eq=False)
class Binding:
    """How a puppet stands for a character. The puppet's point p is at origin + size · p @ axes in the scene at rest."""

    puppet: Puppet
    bones: Array  # (N,) each joint's, or NO_BONE for a hand or a foot that the rig lacks
    owners: Array  # (B,) the joint that each bone goes with, or -1
    axes: Array  # (3, 3) the puppet's in the scene, as rows
    origin: Array  # (3,) in the scene
    size: float  # the scene's units in one of the puppet's metres


class _Joint(NamedTuple):
    name: str
    bone: int
    parent: int


def body_puppet(shape: Array) -> Puppet:
    """Return the bundled body of that shape, at its own size. The twist bones are among its joints."""
    body = load_body()
    vertices = body.rest_vertices(shape)
    areas = np.linalg.norm(body.surface.volume_gradient(vertices), axis=1)
    floor = (0, 0, vertices[:, 2].min())
    joints = body.rest_joints(shape) - floor
    names = body.joint_names.tolist()
    return Puppet(names, body.parents, joints, vertices - floor, body.weights, areas / areas.sum(), body.hinges)


def bind(character: Character, response: Response, bone_map: BoneMap, up: Array | None = None) -> Binding:
    """Return the character as a puppet, which is upright however it lies in the scene. Its (3,) `up` may be given."""
    in_scene, bones, owners = puppet_at_rest(character, response, bone_map)
    if up is None:
        up = up_direction([in_scene.leg(side) for side in "lr"], in_scene.middle("upperarm"))
    left = sum(in_scene.head(f"{part}_l") - in_scene.head(f"{part}_r") for part in ("thigh", "upperarm"))
    axes = axes_of(up, np.asarray(left))
    shins = in_scene.skin_of(in_scene.below(in_scene["calf_l"]) + in_scene.below(in_scene["calf_r"]))
    floor = (np.r_[in_scene.vertices[shins], [in_scene.middle("foot")]] @ up).min()
    hips = in_scene.middle("thigh")
    origin = hips + up * (floor - hips @ up)
    size = float(((in_scene.vertices[in_scene.weights.any(axis=1)] - origin) @ up).max() / HEIGHT)

    heads = (in_scene.heads - origin) @ axes.T / size
    vertices = (in_scene.vertices - origin) @ axes.T / size
    return Binding(replace(in_scene, heads=heads, vertices=vertices), bones, owners, axes, origin, size)


def puppet_at_rest(character: Character, response: Response, bone_map: BoneMap) -> tuple[Puppet, Array, Array]:
    """Return the puppet while it is still in the scene's space and units, and a `Binding`'s bones and owners."""
    joints = _joints(character, response, bone_map)
    bones = np.array([joint.bone for joint in joints])
    owners = _owners(character, response, bones)
    return _puppet_in_scene(character, joints, owners), bones, owners


def _joints(character: Character, response: Response, bone_map: BoneMap) -> list[_Joint]:
    """Return the mapped joints, any further bones of the spine and the neck, and always both hands and feet."""
    mapped = {joint: character.bones.tolist().index(bone) for joint, bone in bone_map.items()}
    joints: list[_Joint] = []

    def add_chain(names: Sequence[str], parent: int) -> int:
        """Return the last joint of the chain."""
        for name in names:
            if name not in mapped and not name.startswith(("hand", "foot")):
                continue
            if name in TRUNK[1:]:
                kind = "neck" if joints[parent].name.startswith("neck") else "spine"
                for bone in character.between(joints[parent].bone, mapped[name]):
                    if response.free[bone] and character.masses[bone]:
                        joints.append(_Joint(kind, bone, parent))
                        parent = len(joints) - 1
            joints.append(_Joint(name, mapped.get(name, NO_BONE), parent))
            parent = len(joints) - 1
        return parent

    add_chain(TRUNK, -1)
    chest = max(number for number, joint in enumerate(joints) if joint.name.startswith(("pelvis", "spine")))
    for side in "lr":
        add_chain([f"{part}_{side}" for part in LEG], 0)
        hand = add_chain([f"{part}_{side}" for part in ARM], chest)
        for finger in FINGERS:
            add_chain([f"{finger}_0{number}_{side}" for number in (1, 2, 3)], hand)
    return joints


def _owners(character: Character, response: Response, bones: Array) -> Array:
    """Return the (B,) joint that each bone goes with, for the (N,) bones of the joints.

    In a rig that was exported without its hierarchy, a bone that no joint moves goes with the nearest.
    """
    real = np.flatnonzero(bones != NO_BONE)
    owners = np.append(real, -1)[response.leaders(bones[real])]
    for bone in np.flatnonzero((owners < 0) & (character.masses > 0)):
        skin = character.vertices[character.carried_by(np.arange(len(owners)) == bone).argmax()]
        distances = np.linalg.norm(character.heads[bones[real]] - (skin + character.heads[bone]) / 2, axis=1)
        owners[character.lineage[bone] & (owners < 0)] = real[distances.argmin()]
    return owners


def _puppet_in_scene(character: Character, joints: list[_Joint], owners: Array) -> Puppet:
    names = [joint.name for joint in joints]
    bones = np.array([joint.bone for joint in joints])
    parents = np.array([joint.parent for joint in joints])
    weights = np.zeros((len(character.vertices), len(joints) + 1), np.float32)  # the last column is of no joint
    np.add.at(weights, (np.arange(len(weights))[:, None], owners[character.carriers]), character.shares)
    puppet = Puppet(names, parents, character.heads[bones], character.vertices, weights[:, :-1], character.areas)
    for joint in np.flatnonzero(bones == NO_BONE):
        puppet.heads[joint] = _limb_end(puppet, joint, character, bones)
    return puppet


def _limb_end(puppet: Puppet, joint: int, character: Character, bones: Array) -> Array:
    """Return the (3,) wrist or ankle that a rig lacks: at its palm, short of its fingers, or at its skin's end."""
    lower = puppet.parents[joint]
    start = puppet.heads[lower]
    fingers = puppet.parents == joint
    if fingers.any():
        if palm := [bone for finger in bones[fingers] for bone in character.between(bones[lower], finger)[:1]]:
            return character.heads[palm].mean(axis=0)
        return start + WRIST_PLACE * (puppet.heads[fingers].mean(axis=0) - start)
    skin = puppet.vertices[puppet.skin_of([lower])]
    if not len(skin):
        return 2 * start - puppet.heads[puppet.parents[lower]]
    return far_end(skin, start)
