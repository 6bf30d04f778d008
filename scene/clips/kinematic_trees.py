"""Forward kinematics and bones' tails, for a tree whose parents come first."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...solver.arrays import Array
from ...solver.retarget.character import INFLUENCES, Character

LEAF_LENGTH = 0.5  # of the way from its parent, for a joint that nothing else gives a length


def affine_matrices(linear: Array, translations: Array) -> Array:
    """Return (F, 4, 4) matrices of (F, 3, 3) linear parts and (F, 3) translations."""
    matrices = np.zeros((len(linear), 4, 4), np.float32)
    matrices[:, :3, :3] = linear
    matrices[:, :3, 3] = translations
    matrices[:, 3, 3] = 1
    return matrices


def skinning_matrices(poses: Iterable[Array], parents: Array, heads: Array, frame_count: int) -> Array:
    """Return the (F, B, 3, 4) skinning of B joints, from the (F, 4, 4) pose of each in its parent's frame.

    At rest none is rotated and they are at their (B, 3) heads, so skinning = world_from_joint · translation(−head).
    """
    skinning = np.empty((frame_count, len(parents), 3, 4), np.float32)
    for index, (parent_from_joint, parent) in enumerate(zip(poses, parents)):
        skinning[:, index] = skinning[:, parent] @ parent_from_joint if parent >= 0 else parent_from_joint[:, :3]
    for index, head in enumerate(heads):
        skinning[:, index, :, 3] -= skinning[:, index, :, :3] @ head
    return skinning


def tails_of(heads: Array, parents: Array) -> Array:
    """Return (B, 3) tails for joints that have only (B, 3) heads: amid their children, or on from their parent."""
    tails = heads + LEAF_LENGTH * (heads - heads[parents]) * (parents >= 0)[:, None]
    for parent in np.unique(parents[parents >= 0]):
        tails[parent] = heads[parents == parent].mean(axis=0)
    return tails


def bare_character(name: str, bones: Sequence[str], parents: Array, heads: Array, tails: Array) -> Character:
    """Return a skeleton that came without a mesh, in a stand-in skin."""
    no_weights = np.zeros((0, INFLUENCES))
    empty = Character(name, np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros(0, bool), no_weights, no_weights)
    skeleton = replace(empty, bones=np.array(bones), parents=parents, heads=heads)
    return skeleton.with_stand_in_skin(np.arange(len(bones)), tails)
