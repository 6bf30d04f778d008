"""An expression as keyed shape keys on a body or a character, and the landmarks of a character's face."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.face.binding import face_weights
from ...solver.face.expression import Expression
from ...solver.face.landmarks import NAMES, eye_distance, guessed_places, landmarks_on
from ...solver.geometry.vectors import unit
from ...solver.runtime.worker import Job
from ...solver.storage.archives import write_arrays
from ..blender import roles
from ..blender.animation import Curves
from ..blender.bulk import triangles_of
from ..blender.timing import Timing, frame_rate
from ..characters.character_settings import bone_map_of
from ..characters.members import carrying_bone, members_of, rest_in_rig
from ..characters.tissue_keys import keyable
from ..export.cast import mesh_vertices
from .action import own_action
from .figure import shown_shape, solved_performer
from .flesh_keys import set_offsets

PREFIX = "Face "  # of its shape keys
EXPRESSION, LANDMARKS = "fleshout_expression", "fleshout_face_landmarks"  # on a take, and on a character's rig


def store_expression(root: bpy.types.Object, expression: Expression) -> None:
    arrays = {name: getattr(expression, name).ravel().tolist() for name in ("moves", "values")}
    root[EXPRESSION] = arrays | {"names": "\n".join(expression.names), "rate": expression.rate}


def stored_expression(root: bpy.types.Object) -> Expression:
    stored = root[EXPRESSION]
    names = np.array(stored["names"].split("\n"))
    moves, values = np.reshape(stored["moves"], (len(names), -1, 3)), np.reshape(stored["values"], (-1, len(names)))
    return Expression(names, moves, values, stored["rate"])


def put_face(scene: bpy.types.Scene, root: bpy.types.Object, character: Any, start: float) -> list[str]:
    """The take's expression, from `start` seconds into it, on its body and on a character's rig. Returns warnings."""
    expression, body = stored_expression(root), solved_performer(root).body
    frames = Timing.of(root).start + (start + np.arange(len(expression.values)) / expression.rate) * frame_rate(scene)
    mesh: Any = roles.own(roles.own(root, roles.RIG), roles.BODY)
    if mesh and len(mesh.data.vertices) == len(body.template):
        vertices = body.rest_vertices(shown_shape(root))
        _key_face(_Head([mesh], [np.eye(4)], vertices, np.eye(4)), vertices[landmarks_on(body)], expression, frames)
    if character:
        head = _head_of(scene, character)
        _key_face(head, _places(character, head), expression, frames)
    action = own_action(roles.own(root, roles.RIG))
    missed = action and (frames[0] > action.frame_range[1] or frames[-1] < action.frame_range[0])
    return [f"From {start:g} s the face clip lies outside {root.name}; give it another start."] * bool(missed)


@dataclass(frozen=True, eq=False)
class _Head:
    """Meshes at rest, in a space in which the face looks along -Y with Z up."""

    meshes: Sequence[Any]
    matrices: Sequence[Array]  # (4, 4) from each one's own space
    vertices: Array  # (V, 3) of all, one after another
    from_rig: Array  # (4, 4)
    on_head: Array | None = None  # (V,)


def _key_face(head: _Head, places: Array, expression: Expression, frames: Array) -> None:
    counts, edges = np.cumsum([0, *(len(obj.data.vertices) for obj in head.meshes)]), []
    for obj, first in zip(head.meshes, counts):
        edges.append(np.empty((len(obj.data.edges), 2), np.int32))
        obj.data.edges.foreach_get("vertices", edges[-1].ravel())
        edges[-1] += first
    offsets = face_weights(head.vertices, np.concatenate(edges), places) @ expression.moves_on(places).astype(
        np.float32
    )
    for obj, matrix, own in zip(head.meshes, head.matrices, np.split(offsets, counts[1:-1], axis=1)):
        if not keyable(obj):
            continue
        names, keys = [PREFIX + name for name in expression.names.tolist()] * bool(own.any()), obj.data.shape_keys
        for name in [
            name
            for name in obj.get(EXPRESSION, "").split("\n")
            if keys and name in keys.key_blocks and name not in names
        ]:
            if curves := Curves.playing_on(keys):
                curves.remove(keys.key_blocks[name].path_from_id("value"))
            obj.shape_key_remove(keys.key_blocks[name])
        obj[EXPRESSION] = "\n".join(names)
        for name, moves, values in zip(names, own @ np.linalg.pinv(matrix[:3, :3]).T, expression.values.T):
            key = set_offsets(obj, name, moves)
            curves = Curves.playing_on(key.id_data) or Curves(bpy.data.actions.new(f"{obj.name} Face"), kind="KEY")
            curves.key(key.path_from_id("value"), "Face", frames, values[:, None])
            curves.play_on(key.id_data)


def _head_of(scene: bpy.types.Scene, rig: Any) -> _Head:
    bones, mapped = rig.data.bones, bone_map_of(rig)
    if not all(mapped.get(joint) in bones for joint in ("head", "thigh_l", "thigh_r")):
        raise FleshoutError(
            f"{rig.name} has no head among its mapped bones; retarget it first, and check its bone map."
        )
    world, skull = np.array(rig.matrix_world), bones[mapped["head"]]
    left = unit(
        world[:3, :3] @ np.array(bones[mapped["thigh_l"]].head_local - bones[mapped["thigh_r"]].head_local) * (1, 1, 0)
    )
    from_rig = np.array([[*left, 0], [-left[1], left[0], 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) @ world
    carriers, meshes = {bone.name for bone in (skull, *skull.children_recursive)}, members_of(scene, [rig]).meshes
    matrices, vertices, on_head = [], [], []
    for obj in meshes:
        matrices.append(from_rig @ rest_in_rig(obj, rig))
        vertices.append(mesh_vertices(obj.data, matrices[-1]))
        groups = {group.index for group in obj.vertex_groups if group.name in carriers}
        shares = [sum(each.weight for each in vertex.groups if each.group in groups) for vertex in obj.data.vertices]
        on_head.append((np.array(shares) > 0.5) | (carrying_bone(obj, rig) in carriers))
    if not np.concatenate(on_head).any():
        raise FleshoutError(
            f"{rig.name} has no skin on its bone {skull.name}; map the head to the bone that carries it."
        )
    return _Head(meshes, matrices, np.concatenate(vertices), from_rig, np.concatenate(on_head))


def find_landmarks(
    scene: bpy.types.Scene, rig: Any, options: dict[str, Any], folder: Path
) -> Generator[Job, Any, list[str]]:
    """For a character's rig that has none yet, by a job of the worker's. Returns warnings."""
    if rig is None or LANDMARKS in rig:
        return []
    head, name, first, triangles = _head_of(scene, rig), rig.name, 0, []
    for obj in head.meshes:
        triangles.append(triangles_of(obj.data) + first)
        first += len(obj.data.vertices)
    joined, skull = np.concatenate(triangles), head.vertices[head.on_head]
    skull_triangles = (head.on_head.cumsum() - 1)[joined[head.on_head[joined].all(axis=1)]]
    write_arrays(folder / "head.npz", {"vertices": skull, "triangles": skull_triangles})
    found = yield Job("find_face_on_mesh", name, {"head": folder / "head.npz", "options": options})
    if (rig := bpy.data.objects.get(name)) is None:
        raise FleshoutError(f"{name} left the scene while its face was being found; try again.")
    places = guessed_places(skull, np.array(found) if found else None)
    rig[LANDMARKS] = (np.c_[places, np.ones(len(places))] @ np.linalg.inv(head.from_rig).T)[:, :3].ravel().tolist()
    return [f"No face was seen on {name}, so its landmarks are a guess; drag them, under Face in Blender."] * (
        not found
    )


def shown_landmarks(rig: Any) -> list[bpy.types.Object]:
    return [obj for obj in rig.children if obj.get(roles.ROLE) == roles.FACE_LANDMARK and obj.users_collection]


def _places(rig: Any, head: _Head) -> Array:
    """(68, 3) as they are shown, or were last. The rig keeps them, in its own space."""
    own = np.reshape(rig[LANDMARKS], (-1, 3))
    bpy.context.view_layer.update()
    for obj in (obj for obj in shown_landmarks(rig) if obj.get(roles.LABEL) in NAMES):
        own[NAMES.index(obj[roles.LABEL])] = rig.matrix_world.inverted_safe() @ obj.matrix_world.translation
    places = own @ head.from_rig[:3, :3].T + head.from_rig[:3, 3]
    if not eye_distance(places) > 0:
        raise FleshoutError(f"The landmarks of {rig.name} have both eyes in one place; drag them apart.")
    rig[LANDMARKS] = own.ravel().tolist()
    return places


def show_landmarks(scene: bpy.types.Scene, rig: Any) -> None:
    """As empties on the character at rest."""
    head = _head_of(scene, rig)
    size = float(0.03 * eye_distance(_places(rig, head)) / np.linalg.norm(head.from_rig[:3, 0]))
    for name, place in zip(NAMES, np.reshape(rig[LANDMARKS], (-1, 3))):
        obj = roles.add_object(f"Face {name}", None, roles.FACE_LANDMARK, rig)
        obj[roles.LABEL], obj.location, obj.empty_display_type, obj.empty_display_size = name, place, "SPHERE", size
    rig.data.pose_position = "REST"


def hide_landmarks(scene: bpy.types.Scene, rig: Any) -> None:
    _places(rig, _head_of(scene, rig))
    bpy.data.batch_remove(shown_landmarks(rig))
    rig.data.pose_position = "POSE"
