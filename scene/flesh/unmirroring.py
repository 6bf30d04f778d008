"""Show the worker a mirrored figure in a mirrored world, where its left is on its left again.

The worker tells front from back by left and right. Shape keys are in a mesh's own space, so its answer fits as it is.
"""

from dataclasses import replace

import numpy as np

from ...solver.flesh.exchange import Performance
from ...solver.retarget.character import Character
from ..characters.character_reading import Part
from .mirror_images import MirrorImages

FLIP = np.array([-1, 1, 1, 1], np.float32)  # the diagonal of the reflection R, which is its own inverse


def reflected_character(character: Character) -> Character:
    return replace(character, vertices=character.vertices * FLIP[:3], heads=character.heads * FLIP[:3])


def reflected_part(part: Part) -> Part:
    return replace(part, world_from_mesh=FLIP[:, None] * part.world_from_mesh)


def reflected_images(images: MirrorImages) -> MirrorImages:
    return replace(images, reflections=FLIP[:3, None] * images.reflections * FLIP[:3])


def reflected_performance(performance: Performance) -> Performance:
    """A skinning matrix S becomes R · S · R. The set's corners are reversed, so that its faces still point out."""
    triangles = performance.set_triangles
    return replace(
        performance,
        skinning=FLIP[:3, None] * performance.skinning * FLIP,
        up=performance.up * FLIP[:3],
        set_triangles=None if triangles is None else triangles[:, ::-1] * FLIP[:3],
        stride=None if performance.stride is None else FLIP[:, None] * performance.stride * FLIP,
    )
