"""Add animation to a .glb of figures at rest, as the glTF 2.0 specification lays it out."""

import json
import struct
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.rotations import quaternion_product
from ..geometry.vectors import unit
from ..runtime.progress_shares import Advance, in_shares, unwatched
from .clips import Figure, Skin
from .keying import ClipCurves, keyed
from .target_normals import normal_offsets

GLTF_VERSION = 2
FILE_HEADER_BYTES = 12  # of a .glb: its magic word, its version and its length
CHUNK_HEADER_BYTES = 8  # a chunk's length and its type; the JSON chunk comes first, and the binary one follows
CHUNK_ALIGNMENT = 4  # bytes
FLOAT_COMPONENT = 5126  # the specification's code for float32
INDEX_COMPONENT = 5125  # and for uint32
COMPONENTS = {5121: "u1", 5123: "<u2", INDEX_COMPONENT: "<u4", FLOAT_COMPONENT: "<f4"}  # numpy's type for each code
ACCESSOR_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}  # by the count of components
TO_Y_UP = np.array([0.5**0.5, -(0.5**0.5), 0, 0])  # wxyz: −90° about X


def write_gltf(
    still: Path,
    figures: Sequence[Figure],
    rate: float,
    tolerance: float | None,
    path: Path,
    advance: Advance = unwatched,
) -> None:
    """Write `still` with the figures' clips, as a .glb or as a .gltf with its data in it.

    The figures' first clips make one animation of all bones and shape keys, their second clips another, and so on.
    """
    file = _GltfFile(still.read_bytes(), rate)
    for skin in (skin for figure in figures for skin in figure.skins if skin.keys and skin.has_key_normals):
        _add_target_normals(file, skin)
    for clips, advance_clip in in_shares(list(zip(*(figure.clips for figure in figures))), advance):
        file.start_animation(clips[0].name)
        for (figure, advance_figure), clip in zip(in_shares(figures, advance_clip), clips):
            curves = keyed(figure, clip, tolerance, advance=advance_figure)
            _add_bone_channels(file, figure, curves)
            _add_shape_channels(file, figure, curves)
    path.write_bytes(file.as_text() if path.suffix.lower() == ".gltf" else file.as_binary())


def _add_target_normals(file: "_GltfFile", skin: Skin) -> None:
    """Treat the primitives as one mesh, so that no seam shows between two materials."""
    primitives = file.primitives_of(skin.name)
    positions, normals = (
        [file.read(each["attributes"][name]) for each in primitives] for name in ("POSITION", "NORMAL")
    )
    firsts = np.cumsum([0, *map(len, positions)])
    corners = [first + file.read(each["indices"]) for first, each in zip(firsts, primitives)]
    triangles = np.concatenate(corners).reshape(-1, 3)
    targets = list(zip(*(primitive["targets"] for primitive in primitives)))  # each with its part on every primitive
    offsets = (np.concatenate([file.read(part["POSITION"]) for part in parts]) for parts in targets)
    changes = normal_offsets(np.concatenate(positions), np.concatenate(normals), triangles, offsets, skin.are_flesh)
    for parts, change in zip(targets, changes):
        for part, own in zip(parts, np.split(change, firsts[1:-1])):
            part["NORMAL"] = file.add_attribute(own)


def _add_bone_channels(file: "_GltfFile", figure: Figure, curves: ClipCurves) -> None:
    for bone, node in enumerate(file.bone_nodes(figure)):
        translations = curves.translations[bone].keys
        quaternions = curves.rotations[bone].keys
        if figure.parents[bone] < 0:  # a top bone is in the world, where glTF has Y up
            translations = translations[:, [0, 2, 1]] * (1, 1, -1)
            quaternions = quaternion_product(TO_Y_UP, quaternions)
        xyzw = np.roll(unit(quaternions), -1, axis=1)
        file.add_channel(node, "translation", curves.translations[bone].frames, translations)
        file.add_channel(node, "rotation", curves.rotations[bone].frames, xyzw)
        file.add_channel(node, "scale", curves.scales[bone].frames, curves.scales[bone].keys)


def _add_shape_channels(file: "_GltfFile", figure: Figure, curves: ClipCurves) -> None:
    for skin, curve in zip(figure.skins, curves.shapes):
        if skin.keys:
            node = file.node_named(skin.name, having="mesh")
            file.add_channel(node, "weights", curve.frames, curve.keys.reshape(-1, 1))


class _GltfFile:
    """A .glb's JSON document and its one binary buffer, to which animations are appended."""

    def __init__(self, glb: bytes, rate: float) -> None:
        (json_length,) = struct.unpack_from("<I", glb, FILE_HEADER_BYTES)
        json_start = FILE_HEADER_BYTES + CHUNK_HEADER_BYTES
        json_end = json_start + json_length
        self._document = json.loads(glb[json_start:json_end])
        self._buffer = bytearray(glb[json_end + CHUNK_HEADER_BYTES :])
        self._nodes = self._document["nodes"]
        self._rate = rate
        self._time_accessors: dict[bytes, int] = {}  # channels whose keys are at the same times share one

    def node_named(self, name: str, having: str) -> int:
        """Return the index of the first node of that name that has that entry."""
        return next(index for index, node in enumerate(self._nodes) if node["name"] == name and having in node)

    def bone_nodes(self, figure: Figure) -> list[int]:
        """Return each bone's node. They are found down the hierarchy, because figures may share their bones' names."""
        bone_nodes: list[int] = []
        for name, parent in zip(figure.bones, figure.parents):
            parent_node = bone_nodes[parent] if parent >= 0 else self.node_named(figure.name, having="children")
            bone_nodes.append(self._child_bone(parent_node, name))
        return bone_nodes

    def primitives_of(self, mesh_name: str) -> list[dict[str, Any]]:
        return list(self._document["meshes"][self._nodes[self.node_named(mesh_name, "mesh")]["mesh"]]["primitives"])

    def read(self, index: int) -> Array:
        """Return the (N, 3) vectors or the (N, 1) indices of an accessor, which may be sparse."""
        accessor = self._document["accessors"][index]
        width = 3 if accessor["type"] == "VEC3" else 1
        values = np.zeros((accessor["count"], width), COMPONENTS[accessor["componentType"]])
        if "bufferView" in accessor:
            values[:] = self._stored(accessor, values.dtype, values.size).reshape(-1, width)
        if sparse := accessor.get("sparse"):
            rows = self._stored(sparse["indices"], COMPONENTS[sparse["indices"]["componentType"]], sparse["count"])
            values[rows] = self._stored(sparse["values"], values.dtype, len(rows) * width).reshape(-1, width)
        return values if width > 1 else values.astype(int)

    def _stored(self, place: dict[str, Any], dtype: Any, count: int) -> Array:
        """Return (count,) numbers from a buffer view. Blender interleaves none."""
        start = self._document["bufferViews"][place["bufferView"]].get("byteOffset", 0) + place.get("byteOffset", 0)
        return np.frombuffer(self._buffer, dtype, count, start).copy()

    def add_attribute(self, values: Array) -> int:
        """Append the vertices' (V, 3) values, of which many are zero, and return the index of their sparse accessor."""
        rows = np.union1d(0, np.flatnonzero(values.any(axis=1)))  # it must have at least one
        sparse = {
            "count": len(rows),
            "indices": {"bufferView": self._add_view(rows.astype("<u4")), "componentType": INDEX_COMPONENT},
            "values": {"bufferView": self._add_view(values[rows].astype("<f4"))},
        }
        accessors = self._document["accessors"]
        accessors.append({"componentType": FLOAT_COMPONENT, "type": "VEC3", "count": len(values), "sparse": sparse})
        return len(accessors) - 1

    def start_animation(self, name: str) -> None:
        self._document.setdefault("animations", []).append({"name": name, "channels": [], "samplers": []})

    def add_channel(self, node: int, target: str, frames: Array, values: Array) -> None:
        """Key a node's property at (K,) frames, in the animation that was started last."""
        animation = self._document["animations"][-1]
        samplers = animation["samplers"]
        animation["channels"].append({"sampler": len(samplers), "target": {"node": node, "path": target}})
        times = self._time_accessor(frames)
        samplers.append({"input": times, "output": self._add_accessor(values), "interpolation": "LINEAR"})

    def as_text(self) -> bytes:
        return self._json(uri=f"data:application/octet-stream;base64,{b64encode(self._buffer).decode()}")

    def as_binary(self) -> bytes:
        text = self._json()
        padding = b" " * (-len(text) % CHUNK_ALIGNMENT)
        content = _chunk(b"JSON", text + padding) + _chunk(b"BIN\0", bytes(self._buffer))
        return struct.pack("<4s2I", b"glTF", GLTF_VERSION, FILE_HEADER_BYTES + len(content)) + content

    def _child_bone(self, parent_node: int, name: str) -> int:
        children = {index: self._nodes[index] for index in self._nodes[parent_node]["children"]}
        return next(index for index, node in children.items() if node["name"] == name and "mesh" not in node)

    def _time_accessor(self, frames: Array) -> int:
        seconds = (frames / self._rate).astype("<f4")
        key = seconds.tobytes()
        if key not in self._time_accessors:
            bounds = {"min": [float(seconds[0])], "max": [float(seconds[-1])]}  # required of a sampler's input
            self._time_accessors[key] = self._add_accessor(seconds[:, None], **bounds)
        return self._time_accessors[key]

    def _add_accessor(self, values: Array, **bounds: list[float]) -> int:
        """Append (K, C) values to the buffer, and return the index of their accessor."""
        accessors = self._document["accessors"]
        accessor: dict[str, Any] = {
            "bufferView": self._add_view(values.astype("<f4")),
            "componentType": FLOAT_COMPONENT,
            "type": ACCESSOR_TYPES[values.shape[1]],
            "count": len(values),
        }
        accessors.append(accessor | bounds)
        return len(accessors) - 1

    def _add_view(self, values: Array) -> int:
        """Append numbers of four bytes to the buffer, and return the index of their view."""
        views = self._document["bufferViews"]
        views.append({"buffer": 0, "byteOffset": len(self._buffer), "byteLength": values.nbytes})
        self._buffer += values.tobytes()
        return len(views) - 1

    def _json(self, **buffer_entries: str) -> bytes:
        document = self._document | {"buffers": [{"byteLength": len(self._buffer), **buffer_entries}]}
        return json.dumps(document, separators=(",", ":")).encode()


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<I4s", len(content), kind) + content
