"""Add clips to an FBX of figures at rest, in centimetres. Blender's exporter is slow at it, and keys every frame."""

from collections.abc import Sequence
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...solver.arrays import Array
from ...solver.export.clips import Figure
from ...solver.export.keying import keyed

CENTIMETRES, PERCENT = 100, 100
TICKS = 46_186_158_000  # in a second
LINEAR_KEYS = (1 << 2 | 1 << 8, (0, 0, 9.419963346924634e-30, 0))  # flags, and tangents with the default weights
WRITERS = {"B": "bool", "C": "char", "Z": "int8", "Y": "int16", "I": "int32", "L": "int64", "F": "float32"}
WRITERS |= {"D": "float64", "R": "bytes", "S": "string", "i": "int32_array", "l": "int64_array", "f": "float32_array"}
WRITERS |= {"d": "float64_array", "b": "bool_array", "c": "byte_array"}

Element = list[Any]  # its name, its values, a letter of WRITERS for each of those, and its children


def write_fbx(still: Path, figures: Sequence[Figure], rate: float, tolerance: float | None, path: Path) -> None:
    """Each clip is one take of all bones and shape keys."""
    file = _FbxFile(still, rate)
    for clips in zip(*(figure.clips for figure in figures)):
        file.start_take(clips[0].name, len(clips[0].poses))
        for figure, clip in zip(figures, clips):
            curves, bones = keyed(figure, clip, tolerance, euler=True), list[int]()
            for name, parent, shifts, turns, scales in zip(
                figure.bones, figure.parents, curves.translations, curves.rotations, curves.scales
            ):
                bones.append(
                    file.child(bones[parent] if parent >= 0 else file.child(0, figure.name), name, b"LimbNode")
                )
                file.animate(bones[-1], b"Lcl Translation", b"T", shifts.frames, CENTIMETRES * shifts.keys)
                file.animate(bones[-1], b"Lcl Rotation", b"R", turns.frames, np.degrees(turns.keys[:, 4:]))
                file.animate(bones[-1], b"Lcl Scaling", b"S", scales.frames, scales.keys)
            for skin, shapes in zip(figure.skins, curves.shapes):
                mesh = file.child(0, skin.name, b"Mesh")
                for name, values in zip(skin.keys, shapes.keys.T):
                    channel = file.child(file.child(file.child(mesh, None, b"Mesh"), None, b"BlendShape"), name)
                    file.animate(channel, b"DeformPercent", b"DeformPercent", shapes.frames, PERCENT * values[:, None])
    file.write(path)


class _FbxFile:
    def __init__(self, still: Path, rate: float) -> None:
        self._root, self._version = import_module("io_scene_fbx.parse_fbx").parse(str(still), use_namedtuple=False)
        self._sections, self._rate = {element[0]: element[3] for element in self._root[3]}, rate
        self._objects = {element[1][0]: element[1] for element in self._sections[b"Objects"]}
        self._below: dict[int, list[int]] = {}
        for _, (_, child, parent, *_), _, _ in self._sections[b"Connections"]:
            self._below.setdefault(parent, []).append(child)
        self._new_numbers = (number for number in count(1) if number not in self._objects)
        self._added: dict[bytes, int] = {}

    def child(self, parent: int, name: str | None, kind: bytes | None = None) -> int:
        found = (self._objects[number] for number in self._below[parent])
        return next(
            n for n, own, its in found if name in (None, own.partition(b"\0")[0].decode()) and kind in (None, its)
        )

    def start_take(self, name: str, frames: int) -> None:
        own, span = name.encode(), (0, round((frames - 1) / self._rate * TICKS))
        times = [
            _element(b"P", "SSSSL", kind + end, b"KTime", b"Time", b"", tick)
            for kind in (b"Local", b"Reference")
            for end, tick in zip((b"Start", b"Stop"), span)
        ]
        stack = self._add(b"AnimationStack", own + b"\0\1AnimStack", _element(b"Properties70", children=times))
        self._layer = self._add(b"AnimationLayer", own + b"\0\1AnimLayer")
        self._connect(self._layer, stack)
        about = [_element(kind, "LL", *span) for kind in (b"LocalTime", b"ReferenceTime")]
        self._sections[b"Takes"].append(
            _element(b"Take", "S", own, children=[_element(b"FileName", "S", own + b".tak"), *about])
        )
        for _, values, _, _ in self._sections[b"GlobalSettings"][-1][3]:
            if values[0] == b"TimeSpanStop" and self._added[b"AnimationStack"] == 1:
                values[-1] = span[1]

    def animate(self, owner: int, channel: bytes, name: bytes, frames: Array, keys: Array) -> None:
        """(K, 3 or 1) keys at (K,) frames."""
        parts = [b"d|X", b"d|Y", b"d|Z"] if keys.shape[1] == 3 else [b"d|" + channel]
        firsts = [_element(b"P", "SSSSD", part, b"Number", b"", b"A", float(key)) for part, key in zip(parts, keys[0])]
        node = self._add(b"AnimationCurveNode", name + b"\0\1AnimCurveNode", _element(b"Properties70", children=firsts))
        self._connect(node, self._layer)
        self._connect(node, owner, channel)
        for part, values in zip(parts, keys.T):
            curve = self._add(
                b"AnimationCurve",
                b"\0\1AnimCurve",
                _element(b"Default", "D", float(values[0])),
                _element(b"KeyVer", "I", 4008),
                _element(b"KeyTime", "l", (frames / self._rate * TICKS).round().astype(np.int64)),
                _element(b"KeyValueFloat", "f", values.astype(np.float32)),
                _element(b"KeyAttrFlags", "i", LINEAR_KEYS[:1]),
                _element(b"KeyAttrDataFloat", "f", LINEAR_KEYS[1]),
                _element(b"KeyAttrRefCount", "i", [len(frames)]),
            )
            self._connect(curve, node, part)

    def write(self, path: Path) -> None:
        definitions, encoder = self._sections[b"Definitions"], import_module("io_scene_fbx.encode_bin")
        next(values for name, values, _, _ in definitions if name == b"Count")[0] += sum(self._added.values())
        definitions += [
            _element(b"ObjectType", "S", k, children=[_element(b"Count", "I", n)]) for k, n in self._added.items()
        ]

        def encoded(element: Element) -> Any:
            name, values, kinds, children = element
            made = encoder.FBXElem(name)
            for value, kind in zip(values, kinds.decode()):
                getattr(made, f"add_{WRITERS[kind]}")(value)
            made.elems += map(encoded, children)
            return made

        encoder.write(str(path), encoded(self._root), self._version)

    def _add(self, kind: bytes, name: bytes, *children: Element) -> int:
        number, self._added[kind] = next(self._new_numbers), self._added.get(kind, 0) + 1
        self._sections[b"Objects"].append(_element(kind, "LSS", number, name, b"", children=children))
        return number

    def _connect(self, child: int, parent: int, *channel: bytes) -> None:
        link = b"OP" if channel else b"OO"
        self._sections[b"Connections"].append(_element(b"C", "SLL" + "S" * len(channel), link, child, parent, *channel))


def _element(name: bytes, kinds: str = "", *values: Any, children: Sequence[Element] = ()) -> Element:
    return [name, list(values), kinds.encode(), list(children)]
