"""Add clips to an FBX of figures at rest, in centimetres. Blender's exporter is slow at it, and keys every frame.

An FBX is a tree of elements. Its Objects section lists objects by ID, and its Connections section links each to its
parents. A take is an AnimationStack with an AnimationLayer. An AnimationCurveNode ties one property of an object to
that layer, and has an AnimationCurve for each component. Blender's FBX add-on parses and encodes the tree.
"""

from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.export.clips import Figure, Skin
from ...solver.export.keying import ClipCurves, keyed
from ...solver.export.target_normals import normal_offsets
from ...solver.geometry.vectors import unit
from ...solver.runtime.progress_shares import Advance, advancing, in_shares, share_of
from ..blender.bulk import corners_of, triangles_of

CENTIMETRES = 100  # in a metre
PERCENT = 100  # a blend shape's weight at a shape key's value of one
TICKS_PER_SECOND = 46_186_158_000  # FBX's unit of time
KEYING_SHARE = 0.6  # of the time goes to the curves, and the rest to compressing them
SCENE_ROOT = 0  # the ID of the parent of top-level objects
NAME_SEPARATOR = b"\0\1"  # between an object's name and its class

# A curve's attributes, as Blender's exporter writes them.
KEY_VERSION = 4008
LINEAR_KEY_FLAGS = 1 << 2 | 1 << 8  # linear interpolation, and automatic tangents
DEFAULT_TANGENTS = (0, 0, 9.419963346924634e-30, 0)  # two slopes, then packed weights and velocities

VALUE_TYPES = {  # by the letter that FBX gives each, as the encoder's `add_...` methods name them
    "B": "bool",
    "C": "char",
    "Z": "int8",
    "Y": "int16",
    "I": "int32",
    "L": "int64",
    "F": "float32",
    "D": "float64",
    "R": "bytes",
    "S": "string",
    "b": "bool_array",
    "c": "byte_array",
    "i": "int32_array",
    "l": "int64_array",
    "f": "float32_array",
    "d": "float64_array",
}


class _FbxElement(NamedTuple):
    """A node of the tree, with the fields that Blender's parser gives one."""

    id: bytes  # its name
    props: list[Any]  # its values
    props_type: bytes  # a letter of VALUE_TYPES for each value
    elems: list["_FbxElement"]  # its children


def write_fbx(
    still: Path, figures: Sequence[Figure], rate: float, tolerance: float | None, path: Path, advance: Advance
) -> None:
    """Write the FBX `still` to `path` with a take for each clip, which keys all bones and shape keys.

    `rate` is the clips' frames a second. Keys that move the skin by less than `tolerance` metres are dropped.
    """
    file = _FbxFile(still, rate)
    for skin in (skin for figure in figures for skin in figure.skins if skin.keys and skin.has_key_normals):
        _add_target_normals(file, skin)
    takes = list(zip(*(figure.clips for figure in figures)))
    for clips, advance_take in in_shares(takes, share_of(advance, 0, KEYING_SHARE)):
        file.start_take(clips[0].name, len(clips[0].poses))
        for (figure, advance_figure), clip in zip(in_shares(figures, advance_take), clips):
            curves = keyed(figure, clip, tolerance, euler=True, advance=advance_figure)
            _animate_bones(file, figure, curves)
            _animate_shape_keys(file, figure, curves)
    file.write(path, share_of(advance, KEYING_SHARE, 1))


def _add_target_normals(file: "_FbxFile", skin: Skin) -> None:
    """An FBX shape has one offset of the normals for each vertex, which the sides of a sharp edge must share."""
    mesh: Any = bpy.data.objects[skin.name].data
    corner_normals = np.empty((len(mesh.loops), 3), np.float32)
    mesh.corner_normals.foreach_get("vector", corner_normals.ravel())
    normals = np.zeros(skin.vertices.shape)
    np.add.at(normals, corners_of(mesh), corner_normals)
    changes = normal_offsets(skin.vertices, unit(normals), triangles_of(mesh), skin.keys.values(), skin.are_flesh)
    deformer_id = _blend_shape_of(file, skin)
    for (name, offsets), change in zip(skin.keys.items(), changes):
        file.set_shape(file.find_child(deformer_id, name=name), CENTIMETRES * offsets, change)


def _blend_shape_of(file: "_FbxFile", skin: Skin) -> int:
    model_id = file.find_child(SCENE_ROOT, name=skin.name, kind=b"Mesh")
    return file.find_child(file.find_child(model_id, kind=b"Mesh"), kind=b"BlendShape")


def _animate_bones(file: "_FbxFile", figure: Figure, curves: ClipCurves) -> None:
    rig_id = file.find_child(SCENE_ROOT, name=figure.name)
    bone_ids: list[int] = []
    for index, (name, parent) in enumerate(zip(figure.bones, figure.parents)):
        parent_id = bone_ids[parent] if parent >= 0 else rig_id
        bone_id = file.find_child(parent_id, name=name, kind=b"LimbNode")
        bone_ids.append(bone_id)
        translations = curves.translations[index]
        rotations = curves.rotations[index]
        scales = curves.scales[index]
        euler_angles = rotations.keys[:, 4:]  # after the quaternion
        file.animate(bone_id, b"Lcl Translation", b"T", translations.frames, CENTIMETRES * translations.keys)
        file.animate(bone_id, b"Lcl Rotation", b"R", rotations.frames, np.degrees(euler_angles))
        file.animate(bone_id, b"Lcl Scaling", b"S", scales.frames, scales.keys)


def _animate_shape_keys(file: "_FbxFile", figure: Figure, curves: ClipCurves) -> None:
    for skin, curve in zip(figure.skins, curves.shapes):
        if not skin.keys:
            continue
        deformer_id = _blend_shape_of(file, skin)
        for name, values in zip(skin.keys, curve.keys.T):
            channel_id = file.find_child(deformer_id, name=name)
            file.animate(channel_id, b"DeformPercent", b"DeformPercent", curve.frames, PERCENT * values[:, None])


class _FbxFile:
    """A parsed FBX, to which takes are added."""

    def __init__(self, still: Path, rate: float) -> None:
        self._root, self._version = import_module("io_scene_fbx.parse_fbx").parse(str(still))
        self._rate = rate
        self._sections = {section.id: section.elems for section in self._root.elems}
        self._objects = {element.props[0]: element for element in self._sections[b"Objects"]}
        self._children: dict[int, list[int]] = {}
        for connection in self._sections[b"Connections"]:
            child_id, parent_id = connection.props[1:3]
            self._children.setdefault(parent_id, []).append(child_id)
        self._unused_ids = (number for number in count(1) if number not in self._objects)
        self._added_counts = Counter[bytes]()  # of objects, by their element's name

    def find_child(self, parent_id: int, name: str | None = None, kind: bytes | None = None) -> int:
        """Return the ID of the first object under a parent that has this name and kind, where they are given."""
        for child_id in self._children[parent_id]:
            _, name_and_class, child_kind = self._objects[child_id].props
            child_name = name_and_class.partition(NAME_SEPARATOR)[0].decode()
            if name in (None, child_name) and kind in (None, child_kind):
                return child_id
        raise LookupError(f"The FBX has no {kind!r} named {name!r} under {parent_id}.")

    def set_shape(self, channel_id: int, offsets: Array, normal_changes: Array) -> None:
        """Give a blend shape's channel the (V, 3) offsets of its vertices and of their normals."""
        rows = np.flatnonzero(offsets.any(axis=1) | normal_changes.any(axis=1))
        arrays = {
            b"Indexes": rows.astype(np.int32),
            b"Vertices": offsets[rows].astype(float).ravel(),
            b"Normals": normal_changes[rows].astype(float).ravel(),
            b"FullWeights": np.full(len(rows), float(PERCENT)),  # Blender writes and expects one for each vertex
        }
        owners = (channel_id, self.find_child(channel_id, kind=b"Shape")) if len(rows) else ()
        for element in (element for owner in owners for element in self._objects[owner].elems):
            if element.id in arrays:
                element.props[0] = arrays[element.id]

    def start_take(self, name: str, frame_count: int) -> None:
        """Add a take, to which `animate` then adds curves."""
        take_name = name.encode()
        end = round((frame_count - 1) / self._rate * TICKS_PER_SECOND)
        ticks = {b"LocalStart": 0, b"LocalStop": end, b"ReferenceStart": 0, b"ReferenceStop": end}
        times = [_element(b"P", "SSSSL", key, b"KTime", b"Time", b"", tick) for key, tick in ticks.items()]
        stack_id = self._add(b"AnimationStack", take_name, b"AnimStack", [_element(b"Properties70", children=times)])
        self._layer_id = self._add(b"AnimationLayer", take_name, b"AnimLayer", [])
        self._connect(self._layer_id, stack_id)

        summary = [
            _element(b"FileName", "S", take_name + b".tak"),
            _element(b"LocalTime", "LL", 0, end),
            _element(b"ReferenceTime", "LL", 0, end),
        ]
        self._sections[b"Takes"].append(_element(b"Take", "S", take_name, children=summary))
        if self._added_counts[b"AnimationStack"] == 1:
            self._set_timeline_end(end)

    def _set_timeline_end(self, ticks: int) -> None:
        properties = self._sections[b"GlobalSettings"][-1]
        for setting in properties.elems:
            if setting.props[0] == b"TimeSpanStop":
                setting.props[-1] = ticks

    def animate(self, owner_id: int, owner_property: bytes, node_name: bytes, frames: Array, keys: Array) -> None:
        """Key an object's property with (K, 3) or (K, 1) values at (K,) frames."""
        components = [b"d|X", b"d|Y", b"d|Z"] if keys.shape[1] == 3 else [b"d|" + owner_property]
        defaults = [
            _element(b"P", "SSSSD", component, b"Number", b"", b"A", float(value))
            for component, value in zip(components, keys[0])
        ]
        properties = _element(b"Properties70", children=defaults)
        node_id = self._add(b"AnimationCurveNode", node_name, b"AnimCurveNode", [properties])
        self._connect(node_id, self._layer_id)
        self._connect_to_property(node_id, owner_id, owner_property)
        for component, values in zip(components, keys.T):
            self._connect_to_property(self._add_curve(frames, values), node_id, component)

    def _add_curve(self, frames: Array, values: Array) -> int:
        ticks = (frames / self._rate * TICKS_PER_SECOND).round().astype(np.int64)
        children = [
            _element(b"Default", "D", float(values[0])),
            _element(b"KeyVer", "I", KEY_VERSION),
            _element(b"KeyTime", "l", ticks),
            _element(b"KeyValueFloat", "f", values.astype(np.float32)),
            _element(b"KeyAttrFlags", "i", [LINEAR_KEY_FLAGS]),
            _element(b"KeyAttrDataFloat", "f", DEFAULT_TANGENTS),
            _element(b"KeyAttrRefCount", "i", [len(frames)]),  # all keys share that one set of attributes
        ]
        return self._add(b"AnimationCurve", b"", b"AnimCurve", children)

    def _add(self, element_name: bytes, name: bytes, class_name: bytes, children: Sequence[_FbxElement]) -> int:
        """Add an object, and return its ID."""
        object_id = next(self._unused_ids)
        self._added_counts[element_name] += 1
        element = _element(element_name, "LSS", object_id, name + NAME_SEPARATOR + class_name, b"", children=children)
        self._sections[b"Objects"].append(element)
        return object_id

    def _connect(self, child_id: int, parent_id: int) -> None:
        self._sections[b"Connections"].append(_element(b"C", "SLL", b"OO", child_id, parent_id))

    def _connect_to_property(self, child_id: int, parent_id: int, parent_property: bytes) -> None:
        self._sections[b"Connections"].append(_element(b"C", "SLLS", b"OP", child_id, parent_id, parent_property))

    def write(self, path: Path, advance: Advance) -> None:
        self._declare_added_objects()
        encoder = import_module("io_scene_fbx.encode_bin")
        encoder.write(str(path), _encoded(self._root, encoder, advance), self._version)

    def _declare_added_objects(self) -> None:
        """Update the Definitions section, which counts the objects in all and of each type."""
        definitions = self._sections[b"Definitions"]
        total = next(element for element in definitions if element.id == b"Count")
        total.props[0] += self._added_counts.total()
        for element_name, number in self._added_counts.items():
            definitions.append(_element(b"ObjectType", "S", element_name, children=[_element(b"Count", "I", number)]))


def _element(name: bytes, types: str = "", *values: Any, children: Sequence[_FbxElement] = ()) -> _FbxElement:
    return _FbxElement(name, list(values), types.encode(), list(children))


def _encoded(element: _FbxElement, encoder: Any, advance: Advance) -> Any:
    """Return the element and its descendants as the encoder's own class, which is not the parser's.

    The time goes into compressing the objects' arrays, so those are what `advance` counts.
    """
    encoded = encoder.FBXElem(element.id)
    for value, letter in zip(element.props, element.props_type.decode()):
        add_value = getattr(encoded, f"add_{VALUE_TYPES[letter]}")
        add_value(value)
    children = advancing(element.elems, advance) if element.id == b"Objects" else element.elems
    encoded.elems += [_encoded(child, encoder, advance) for child in children]
    return encoded
