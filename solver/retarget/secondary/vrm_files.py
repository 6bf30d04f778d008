"""Read the spring bones that a VRM declares: `secondaryAnimation` of version 0.x, or `VRMC_springBone` of 1.0.

What is returned is in the file's metres, with Z up as Blender's glTF importer turns it.
"""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...geometry.rotations import matrices_from_quaternions
from ...geometry.vectors import unit

GLB_HEADER = struct.Struct("<4s8xI4x")  # the magic word, and the length of the JSON that follows
TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
LEAF_LENGTH = 0.07  # metres that version 0.x adds beyond the last node of a chain
DELETED = -1
DOWN = (0, -1, 0)


@dataclass(frozen=True, eq=False)
class VrmNode:
    name: str
    position: Array  # (3,)


@dataclass(frozen=True, eq=False)
class VrmJoint:
    spring: str  # its name, which may be empty
    node: VrmNode
    tail: Array  # (3,)
    stiffness: float
    drag: float
    gravity: Array  # (3,) its direction times its power
    radius: float
    colliders: list[int]


@dataclass(frozen=True, eq=False)
class VrmCollider:
    nodes: list[VrmNode]  # its own, and then that one's ancestors, of which the first that is a bone carries it
    ends: Array  # (2, 3) of a capsule's axis, which coincide for a sphere
    radius: float


def read_springs(path: Path) -> tuple[list[VrmJoint], list[VrmCollider]]:
    """Return the joints and the colliders of a glTF file. Raise ValueError if it declares them wrongly."""
    document = gltf_document(path)
    extensions = document.get("extensions", {})
    try:
        if "VRMC_springBone" in extensions:
            return _version_1(_Nodes(document), extensions["VRMC_springBone"])
        if "VRM" in extensions:
            return _version_0(_Nodes(document), extensions["VRM"].get("secondaryAnimation") or {})
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("a part of them is missing or of the wrong kind") from error
    return [], []


def gltf_document(path: Path) -> Any:
    """Return the JSON of a .gltf, or of a binary one."""
    with path.open("rb") as file:
        magic, size = GLB_HEADER.unpack(file.read(GLB_HEADER.size))
        return json.loads(file.read(size) if magic == b"glTF" else path.read_bytes())


class _Nodes:
    """The file's hierarchy, by the nodes' indices."""

    def __init__(self, document: Any) -> None:
        self._nodes = dict(enumerate(document["nodes"]))  # so that a negative index is an error too
        self._parents = {child: index for index in self._nodes for child in self.children(index)}

    def __getitem__(self, index: int) -> VrmNode:
        return VrmNode(self._nodes[index].get("name") or f"Node_{index}", self.placed(index, (0, 0, 0)))

    def children(self, index: int) -> list[int]:
        return self._nodes[index].get("children", [])

    def with_ancestors(self, index: int) -> list[int]:
        return [index, *self.with_ancestors(self._parents[index])] if index in self._parents else [index]

    def with_descendants(self, index: int) -> Iterator[int]:
        yield index
        for child in self.children(index):
            yield from self.with_descendants(child)

    def placed(self, index: int, point: Any) -> Array:
        """Return the (3,) place of a point that is given in a node's space."""
        placed = np.append(_vector(point), 1)
        for each in self.with_ancestors(index):
            placed = self._local_matrix(each) @ placed
        return (TO_Z_UP @ placed)[:3]

    def collider(self, index: int, start: Any, end: Any, radius: Any) -> VrmCollider:
        ends = np.array([self.placed(index, start), self.placed(index, end)])
        scale = np.linalg.norm(self.placed(index, (1, 0, 0)) - self[index].position)
        return VrmCollider([self[each] for each in self.with_ancestors(index)], ends, float(scale * _amount(radius)))

    def _local_matrix(self, index: int) -> Array:
        node = self._nodes[index]
        if "matrix" in node:
            return np.reshape(node["matrix"], (4, 4)).T
        matrix = np.eye(4)
        rotation = matrices_from_quaternions(np.roll(node.get("rotation", (0, 0, 0, 1)), 1))
        matrix[:3, :3] = rotation * node.get("scale", (1, 1, 1))
        matrix[:3, 3] = node.get("translation", (0, 0, 0))
        return matrix


def _version_1(nodes: _Nodes, declared: Any) -> tuple[list[VrmJoint], list[VrmCollider]]:
    """Each spring lists its joints, and the last of them is only the tail of the one before."""
    colliders = []
    for collider in declared.get("colliders", []):
        shape = collider["shape"].get("capsule") or collider["shape"]["sphere"]
        offset = shape.get("offset", (0, 0, 0))
        end = shape.get("tail", (0, 0, 0)) if "capsule" in collider["shape"] else offset
        colliders.append(nodes.collider(collider["node"], offset, end, shape.get("radius", 0)))
    groups = [group["colliders"] for group in declared.get("colliderGroups", [])]
    joints = []
    for spring in declared.get("springs", []):
        met = [collider for group in spring.get("colliderGroups", []) for collider in groups[group]]
        for joint, following in zip(spring["joints"], spring["joints"][1:]):
            tail = nodes[following["node"]].position
            joints.append(_joint(spring.get("name", ""), nodes[joint["node"]], tail, joint, "stiffness", met))
    return joints, colliders


def _version_0(nodes: _Nodes, declared: Any) -> tuple[list[VrmJoint], list[VrmCollider]]:
    """Each group lists roots, and all their descendants swing.

    A collider's offset is in Unity's axes. The index DELETED stands for an object that the author has deleted.
    """
    colliders: list[VrmCollider] = []
    groups = []
    for group in declared.get("colliderGroups", []):
        first = len(colliders)
        for sphere in group.get("colliders", []) if group["node"] != DELETED else []:
            offset = _vector(sphere.get("offset", {})) * (1, 1, -1)
            colliders.append(nodes.collider(group["node"], offset, offset, sphere.get("radius", 0)))
        groups.append(range(first, len(colliders)))
    joints = []
    for group in declared.get("boneGroups", []):
        met = [collider for index in group.get("colliderGroups", []) if index != DELETED for collider in groups[index]]
        roots = [root for root in group.get("bones", []) if root != DELETED]
        for index in (each for root in roots for each in nodes.with_descendants(root)):
            node = nodes[index]
            if children := nodes.children(index):
                tail = nodes[children[0]].position
            else:
                parent = nodes[nodes.with_ancestors(index)[1]]
                tail = node.position + LEAF_LENGTH * unit(node.position - parent.position)
            joints.append(_joint(group.get("comment", ""), node, tail, group, "stiffiness", met))  # so it is spelt
    return joints, colliders


def _joint(spring: str, node: VrmNode, tail: Array, values: Any, stiffness_key: str, colliders: list[int]) -> VrmJoint:
    """The defaults are those of version 1.0's schema."""
    gravity = _amount(values.get("gravityPower", 0)) * unit(_vector(values.get("gravityDir", DOWN)))
    return VrmJoint(
        spring=str(spring or ""),
        node=node,
        tail=tail,
        stiffness=_amount(values.get(stiffness_key, 1)),
        drag=_amount(values.get("dragForce", 0.5)),
        gravity=TO_Z_UP[:3, :3] @ gravity,
        radius=_amount(values.get("hitRadius", 0)),
        colliders=[int(collider) for collider in colliders],
    )


def _vector(value: Any) -> Array:
    """Return a (3,) vector from a list, or from version 0.x's object with x, y and z."""
    vector = np.array([value.get(axis, 0) for axis in "xyz"] if isinstance(value, dict) else value, float)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise ValueError("a vector is not three numbers")
    return vector


def _amount(value: Any) -> float:
    """Return a number, with zero for a negative one."""
    if not (isinstance(value, int | float) and np.isfinite(value)):
        raise ValueError("a value is not a number")
    return max(float(value), 0)
