"""Find which bone of a clip's rig is which, even if its rest pose is no pose that a person could stand in."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..capture.take import UP_AXES
from ..errors import FleshoutError, listed
from ..geometry.rotations import rotated
from ..geometry.vectors import length
from ..retarget.anatomy import find_deforming_map
from ..retarget.bone_map import NEEDED, BoneMap, check_bone_map, fitted_to
from ..retarget.character import Character
from ..retarget.names import means, rigify_map
from .neutral_pose import Places, is_neutral
from .skeleton_clip import IF_HUMANOID, ClipAction, ClipRig

TRIED_SAMPLES = 200  # spread over an action, among which the most outstretched is looked for
SAME_MATRIX = 0.02  # between the rotations of a bone and of a child that only marks its end
ENDS = ("head", "hand_l", "hand_r", "foot_l", "foot_r")
LIMB_BONES = 3  # a branch with fewer is a prop or a marker


def source_bone_map(rig: ClipRig, action: ClipAction, given: BoneMap) -> BoneMap:
    """Return the given map as it fits the rig, or else the one that is found. Refuse what is no humanoid."""
    character = rig.character
    bones = character.bones.tolist()
    if given:
        bone_map = fitted_to(given, bones, character.name)
        check_bone_map(bone_map, bones, character.name)
        return bone_map

    if not rig.has_skin:
        rig = _one_performer(rig, action)
    found = _best_map(rig, action)
    if lacking := _lacking(found):
        cause = f"no bone was found for {listed(lacking)}"
        raise FleshoutError(f"{character.name} seems to be no humanoid, as {cause}; {IF_HUMANOID}")
    if not rig.has_skin:
        found = _with_last_head(found, character, action)
    return _without_lone_thumbs(found)


def _best_map(rig: ClipRig, action: ClipAction) -> BoneMap:
    """Return the map of the rest pose if that is neutral, and otherwise the fullest of a few poses' maps.

    Bones that all lie along one axis can pass for a figure without hands or feet, which a mesh would show to be wrong.
    """
    at_rest = _found_in(rig, np.tile(np.eye(3, 4), (len(rig.tails), 1, 1)))
    stands = not _lacking(at_rest) and is_neutral(_places(rig.character, at_rest))
    if stands and (rig.has_skin or set(ENDS) <= set(at_rest)):
        return at_rest
    posed = [_found_in(rig, skinning) for skinning in _telling_samples(rig.character, action)]
    candidates = [at_rest, *posed] if stands else [*posed, at_rest]
    return max(candidates, key=lambda found: (-len(_lacking(found)), len(found)))


def _found_in(rig: ClipRig, skinning: Array) -> BoneMap:
    """Return the map of the rig in one pose. Names say more than a stand-in skin, or than Rigify's layers of bones."""
    prefers_names = not rig.has_skin or bool(rigify_map(rig.character.bones.tolist()))
    return find_deforming_map(_z_up(rig, skinning), prefers_names)


def _one_performer(rig: ClipRig, action: ClipAction) -> ClipRig:
    """Return a skeleton of several people with its stand-in skin on the first alone, so that no map mixes them."""
    character = rig.character
    deforming = np.isin(np.arange(len(rig.tails)), character.carriers)
    sizes = character.lineage @ deforming.astype(int)
    children = np.flatnonzero((character.parents < 0) & (sizes > 0))
    while len(children) == 1:
        children = np.flatnonzero((character.parents == children[0]) & (sizes >= LIMB_BONES))
    branches = children[sizes[children] >= len(NEEDED) + len(ENDS)]
    if len(branches) < 2:
        return rig
    bones = np.flatnonzero(character.lineage[branches[0]] & deforming)
    first = replace(rig, character=character.with_stand_in_skin(bones, rig.tails[bones]))
    return first if {*NEEDED, *ENDS} <= set(_best_map(first, action)) else rig


def _with_last_head(bone_map: BoneMap, character: Character, action: ClipAction) -> BoneMap:
    """Take a nameless head's only child for the head if it turns by itself. A last bone gets little stand-in skin."""
    if "head" not in bone_map or means(bone_map["head"], "head"):
        return bone_map
    bone = character.bones.tolist().index(bone_map["head"])
    children = np.flatnonzero(character.parents == bone)
    turns = action.skinning[..., :3]
    if len(children) != 1 or np.allclose(turns[:, bone], turns[:, children[0]], atol=SAME_MATRIX):
        return bone_map
    return {"neck_01": bone_map["head"]} | bone_map | {"head": str(character.bones[children[0]])}


def _without_lone_thumbs(bone_map: BoneMap) -> BoneMap:
    """Leave out a thumb of one bone on a hand without fingers. It is a stub that holds only noise, as CMU's is."""
    lone = [f"thumb_01_{side}" for side in "lr" if not {f"thumb_02_{side}", f"index_01_{side}"} & set(bone_map)]
    return {joint: bone for joint, bone in bone_map.items() if joint not in lone}


def _lacking(bone_map: BoneMap) -> list[str]:
    return [joint for joint in NEEDED if joint not in bone_map]


def _places(character: Character, bone_map: BoneMap) -> Places:
    bones = character.bones.tolist()
    return {joint: character.heads[bones.index(bone)] for joint, bone in bone_map.items()}


def _telling_samples(character: Character, action: ClipAction) -> Iterator[Array]:
    """Yield the (B, 3, 4) skinning of the most outstretched sample, and of the first, which may be a T-pose."""
    tried = action.skinning[:: 1 + len(action.skinning) // TRIED_SAMPLES]
    heads = rotated(tried[..., :3], character.heads) + tried[..., 3]
    spreads = length(heads - heads.mean(axis=1, keepdims=True)) @ character.masses
    yield tried[spreads.argmax()]
    if spreads.argmax():
        yield tried[0]


def _z_up(rig: ClipRig, skinning: Array) -> Character:
    """Return the rig in the pose of (B, 3, 4) matrices, with its format's usual vertical along Z."""
    matrices = np.array(UP_AXES[rig.usual_up], float) @ skinning
    heads, tails = (rotated(matrices[..., :3], ends) + matrices[..., 3] for ends in (rig.character.heads, rig.tails))
    if rig.has_skin:
        return rig.character.posed(matrices[..., :3], heads)
    deforming = np.unique(rig.character.carriers)
    return replace(rig.character, heads=heads).with_stand_in_skin(deforming, tails[deforming])
