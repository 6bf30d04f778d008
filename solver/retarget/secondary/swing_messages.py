"""What passes between the scene and the worker about a character's secondary motion, in the scene's space and units."""

from dataclasses import dataclass

from ...arrays import Array
from ..character import Character
from ..controls import Response


@dataclass(frozen=True, eq=False)
class SpringBones:
    """The J joints that a VRM declares to swing, with their numbers as the file gives them, and its C colliders."""

    chains: Array  # (J,) the name of each one's spring
    bones: Array  # (J,) names
    tails: Array  # (J, 3)
    stiffness: Array  # (J,)
    drag: Array  # (J,)
    gravity: Array  # (J, 3) its direction times its power
    radii: Array  # (J,)
    collides: Array  # (J, C)
    collider_bones: Array  # (C,) names
    collider_ends: Array  # (C, 2, 3) of a capsule's axis, which coincide for a sphere
    collider_radii: Array  # (C,)
    unit: float  # the scene's units in one of the file's metres


@dataclass(frozen=True, eq=False)
class SwingRequest:
    """The animator's choices for K chains, and what the scene knows of the character's M meshes."""

    chains: Array  # (K,) names; a chain that is not among them swings as it was found
    enabled: Array  # (K,)
    stiffness: Array  # (K,) factors
    damping: Array  # (K,) factors
    mesh_words: Array  # (M,) the names of each mesh and of its only material
    mesh_firsts: Array  # (M,) the index of its first vertex among the character's
    mesh_obstacles: Array  # (M,) why it cannot be weighted to new bones, with the remedy, or ""
    springs: SpringBones | None = None


@dataclass(frozen=True, eq=False)
class AddedBones:
    """A bones for skin that has none of its own, with parents first, and the W weights that they take over.

    A bone takes weight only from its source: the nearest of the artist's bones among its ancestors.
    """

    names: Array  # (A,)
    chains: Array  # (A,) names; the first bone of each chain is its base, which is never keyed
    parents: Array  # (A,) names
    heads: Array  # (A, 3)
    tails: Array  # (A, 3)
    vertices: Array  # (W,)
    bones: Array  # (W,) indices among the A
    shares: Array  # (W,) of the vertex's weight on that bone's source


@dataclass(frozen=True, eq=False)
class SwingResult:
    """The K chains that were found, with those that are switched off."""

    chains: Array  # (K,) names
    origins: Array  # (K,) values of `BoneOrigin`
    added: AddedBones | None = None  # for the chains that are switched on
    own_bones: Array | None = None  # the names of the rig's own bones in those chains


@dataclass(frozen=True, eq=False)
class SwingSubject:
    """A rigged character that has its animation already."""

    character: Character
    response: Response
    request: SwingRequest


@dataclass(frozen=True, eq=False)
class UnswungMotion:
    """What its B bones do in F samples, without any swing of Fleshout's."""

    skinning: Array  # (F, B, 3, 4) each bone's matrix from the scene at rest to the scene in that sample
    rate: float  # samples a second
    up: Array  # (3,)
    floor: float | None = None  # its height along `up`; None for where the soles are at rest
    stride: Array | None = None  # (4, 4) by which one cycle moves the figure; None unless it loops
