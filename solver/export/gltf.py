"""Add clips to a .glb of figures at rest."""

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
from .clips import Figure
from .keying import Curve, keyed

FLOAT, TYPES = 5126, {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
TO_Y_UP = np.array([0.5**0.5, -(0.5**0.5), 0, 0])


def write_gltf(still: Path, figures: Sequence[Figure], rate: float, tolerance: float | None, path: Path) -> None:
    """As a .glb, or as a .gltf with its data in it. Each clip is one animation of all bones and shape keys."""
    file = _GltfFile(still.read_bytes())
    for clips in zip(*(figure.clips for figure in figures)):
        file.start_animation(clips[0].name, rate)
        for figure, clip in zip(figures, clips):
            curves, nodes = keyed(figure, clip, tolerance), file.bone_nodes(figure)
            for node, parent, *own in zip(nodes, figure.parents, curves.translations, curves.rotations, curves.scales):
                shifts, turns, scales = (curve.keys for curve in own)
                if parent < 0:
                    shifts, turns = shifts[:, [0, 2, 1]] * (1, 1, -1), quaternion_product(TO_Y_UP, turns)
                keys = {"translation": shifts, "rotation": np.roll(unit(turns), -1, axis=1), "scale": scales}
                for curve, (channel, values) in zip(own, keys.items()):
                    file.add_channel(node, channel, curve, values)
            for skin, curve in zip(figure.skins, curves.shapes):
                if skin.keys:
                    file.add_channel(file.node_named(skin.name, "mesh"), "weights", curve, curve.keys.reshape(-1, 1))
    path.write_bytes(file.as_text() if path.suffix.lower() == ".gltf" else file.as_binary())


class _GltfFile:
    def __init__(self, glb: bytes) -> None:
        (length,) = struct.unpack_from("<I", glb, 12)
        self.document, self.data = json.loads(glb[20 : 20 + length]), bytearray(glb[28 + length :])
        self.nodes, self._times = self.document["nodes"], dict[bytes, int]()

    def node_named(self, name: str, having: str) -> int:
        return next(index for index, node in enumerate(self.nodes) if node["name"] == name and having in node)

    def bone_nodes(self, figure: Figure) -> list[int]:
        found = list[int]()
        for name, parent in zip(figure.bones, figure.parents):
            above = self.nodes[found[parent] if parent >= 0 else self.node_named(figure.name, "children")]
            found.append(
                next(n for n in above["children"] if self.nodes[n]["name"] == name and "mesh" not in self.nodes[n])
            )
        return found

    def start_animation(self, name: str, rate: float) -> None:
        self._rate, self._animation = rate, dict[str, Any](name=name, channels=[], samplers=[])
        self.document.setdefault("animations", []).append(self._animation)

    def add_channel(self, node: int, channel: str, curve: Curve, values: Array) -> None:
        times, samplers = (curve.frames / self._rate).astype("<f4"), self._animation["samplers"]
        if (stamp := times.tobytes()) not in self._times:
            self._times[stamp] = self._accessor(times[:, None], min=[float(times[0])], max=[float(times[-1])])
        self._animation["channels"].append({"sampler": len(samplers), "target": {"node": node, "path": channel}})
        samplers.append({"input": self._times[stamp], "output": self._accessor(values), "interpolation": "LINEAR"})

    def _accessor(self, values: Array, **bounds: list[float]) -> int:
        views, accessors = self.document["bufferViews"], self.document["accessors"]
        kind = {"componentType": FLOAT, "type": TYPES[values.shape[1]], "count": len(values)}
        accessors.append({"bufferView": len(views), **kind, **bounds})
        views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": 4 * values.size})
        self.data += values.astype("<f4").tobytes()
        return len(accessors) - 1

    def _json(self, **buffer: str) -> bytes:
        whole = self.document | {"buffers": [{"byteLength": len(self.data), **buffer}]}
        return json.dumps(whole, separators=(",", ":")).encode()

    def as_text(self) -> bytes:
        return self._json(uri=f"data:application/octet-stream;base64,{b64encode(self.data).decode()}")

    def as_binary(self) -> bytes:
        text = self._json()
        chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", bytes(self.data))]
        content = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for kind, chunk in chunks)
        return struct.pack("<4s2I", b"glTF", 2, 12 + len(content)) + content
