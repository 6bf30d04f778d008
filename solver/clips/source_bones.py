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
from .neutral_pose import Places, is_neutral
from .skeleton_clip import ClipAction, ClipRig

TRIED_SAMPLES = 200  # spread over an action, among which the most outstretched is looked for


def source_bone_map(rig: ClipRig, action: ClipAction, given: BoneMap) -> BoneMap:
    """Return the given map as it fits the rig, or else the one that is found. Refuse what is no humanoid."""
    character = rig.character
    bones = character.bones.tolist()
    if given:
        bone_map = fitted_to(given, bones, character.name)
        check_bone_map(bone_map, bones, character.name)
        return bone_map

    at_rest = _found_in(rig, np.tile(np.eye(3, 4), (len(bones), 1, 1)))
    if not _lacking(at_rest) and is_neutral(_places(character, at_rest)):
        return at_rest
    posed = [_found_in(rig, skinning) for skinning in _telling_samples(character, action)]
    best = max([*posed, at_rest], key=lambda found: (-len(_lacking(found)), len(found)))
    if lacking := _lacking(best):
        cause = f"no bone was found for {listed(lacking)}"
        raise FleshoutError(f"{character.name} seems to be no humanoid, as {cause}; if it is one, give its bone map.")
    return best


def _found_in(rig: ClipRig, skinning: Array) -> BoneMap:
    """Return the map of the rig in one pose. A stand-in skin says less than names do."""
    return find_deforming_map(_z_up(rig, skinning), prefers_names=not rig.has_skin)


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
