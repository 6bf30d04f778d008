"""Put one of Fleshout's own characters in the scene, as an artist would hand it over: rigged, and without flesh."""

from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.body.model import load_body
from ...solver.retarget.cartoons import CARTOONS, drawn
from ..body.mesh import body_mesh, plain_material, skin_to
from ..body.rig import editing, rig_parents

EYE_PARTS = (("White", (0.9, 0.9, 0.9, 1), 1.0, 0.0), ("Pupil", (0.01, 0.01, 0.01, 1), 0.42, 0.72))  # size and way out


def add_cartoon(context: bpy.types.Context, key: str) -> list[bpy.types.Object]:
    body, name, (vertices, heads, tails, eyes) = load_body(), key.title(), drawn(CARTOONS[key])
    collection, armature = bpy.data.collections.new(name), bpy.data.armatures.new(name)
    context.scene.collection.children.link(collection)
    mesh = body_mesh(f"{name} Body", body, vertices)
    mesh.materials[0] = plain_material(f"{name} Suit", (*CARTOONS[key].suit, 1), 0.6)
    objects: list[Any] = [
        bpy.data.objects.new(data.name, data) for data in (armature, mesh, _eyes(f"{name} Eyes", eyes))
    ]
    for obj in objects:
        collection.objects.link(obj)
    rig, names = objects[0], body.joint_names.tolist()
    with editing(context, armature):
        for joint, bone in enumerate(map(armature.edit_bones.new, names)):
            bone.head, bone.tail = heads[joint], tails[joint]
            bone.parent = armature.edit_bones[names[rig_parents(body, joint)[0]]] if joint else None
    for obj, weights in zip(
        objects[1:], (body.weights, np.tile(body.joint_names == "head", (len(objects[2].data.vertices), 1)))
    ):
        obj.parent = rig
        skin_to(obj, rig, names, weights)
    armature.display_type, rig.scale = "STICK", (1 / context.scene.unit_settings.scale_length,) * 3
    return objects


def _eyes(name: str, centres: Array) -> bpy.types.Mesh:
    mesh, built, radius = bpy.data.meshes.new(name), bmesh.new(), 0.42 * np.linalg.norm(centres[0] - centres[1])
    for slot, (part, colour, size, outward) in enumerate(EYE_PARTS):
        mesh.materials.append(plain_material(f"Fleshout Eye {part}", colour, 0.25))
        for centre in centres:
            place = Matrix.Translation(centre - (0, outward * radius, 0))
            ball = bmesh.ops.create_icosphere(built, subdivisions=3, radius=float(size * radius), matrix=place)
            for face in {face for vertex in ball["verts"] for face in vertex.link_faces}:
                face.material_index, face.smooth = slot, True
    built.to_mesh(mesh)
    built.free()
    return mesh
