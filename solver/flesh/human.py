"""A body model, as the flesh takes a character."""

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..retarget.auto_rigging import CorrectiveKeys
from ..retarget.bone_map import JOINTS, BoneMap
from ..retarget.character import Character, strongest
from ..retarget.controls import Response
from .exchange import FleshSubject


def human_subject(body: BodyModel, shape: Array) -> tuple[FleshSubject, BoneMap]:
    """Return the body of that (S,) shape at rest, with its correctives, and its bone map. Its joints are the bones."""
    vertices = body.rest_vertices(shape)
    carriers, shares = strongest(body.weights)
    character = Character(
        name="the body",
        vertices=vertices,
        triangles=body.triangles,
        skinned=np.ones(len(vertices), bool),
        carriers=carriers,
        shares=shares,
        bones=body.joint_names,
        parents=body.parents,
        heads=body.rest_joints(shape),
    )
    correctives = body.correctives
    offsets = correctives.directions * np.float32(correctives.scale(shape))
    keys = CorrectiveKeys(body.joint_names[correctives.joints], correctives.forms, offsets)
    bone_map = {joint: joint for joint in JOINTS}
    return FleshSubject(character, Response.plain(character), correctives=keys), bone_map
