"""Add the chains' swing to what a retarget keys."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.rotations import composed, rotated
from ..character import Character
from ..controls import Inheritance, Response
from ..messages import Animation, Result
from ..seams import stride_of
from .bending import BentChain
from .chain import BoneOrigin
from .chain_finding import FoundChains
from .chain_swinging import swing_chains
from .new_bones import ChainBones, bones_for, joined
from .swing_messages import SwingResult

Keys = dict[str, tuple[Array, Array]]  # each bone's (F, 3, 3) turns and (F, 3) shifts, as in an `Animation`


def with_swing(result: Result, found: FoundChains, response: Response, rate: float, up: Array, floor: float) -> Result:
    """Return the result with the chains' bones keyed. The floor is at the height `floor` along the (3,) `up`."""
    if not found.were_sought:
        return result
    character = found.body.character
    animation = result.animation
    warnings = np.array([*(() if result.warnings is None else result.warnings), *found.warnings], str)
    result = replace(result, swing=swing_result(found), warnings=warnings)
    if not found.swinging:
        return result

    skinning = keyed_skinning(character, response, animation)
    bent_chains = swing_chains(found, skinning, rate, up, floor, stride_of(character, skinning, up))
    keys = dict(zip(animation.bones.tolist(), zip(animation.turns.swapaxes(0, 1), animation.shifts.swapaxes(0, 1))))
    return replace(result, animation=animation_from(keys | keys_of_chains(found, bent_chains, skinning, keys)))


def swing_result(found: FoundChains) -> SwingResult:
    """Return the list of the chains, with the bones that they swing on."""
    body = found.body
    added = [bones_for(body, chain).added for chain in found.swinging if chain.origin == BoneOrigin.ADDED]
    own = [bone for chain in found.swinging if chain.origin != BoneOrigin.ADDED for bone in chain.bones]
    return SwingResult(
        chains=np.array([chain.name for chain in found.chains], str),
        origins=np.array([chain.origin for chain in found.chains], str),
        added=joined(added) if added else None,
        own_bones=body.character.bones[own],
    )


def keys_of_chains(found: FoundChains, bent_chains: list[BentChain], skinning: Array, under: Keys) -> Keys:
    """Return the keys of the swinging chains' bones in (F, B, 3, 4) poses, on top of any that they have in `under`."""
    body = found.body
    at_rest = (np.eye(3), np.zeros((len(skinning), 3)))
    keys: Keys = {}
    for chain, bent in zip(found.swinging, bent_chains):
        if chain.origin == BoneOrigin.ADDED:
            keys |= _keys_of_added(bones_for(body, chain), bent, skinning)
        else:
            for name, bends in zip(body.character.bones[chain.bones].tolist(), bent.bends.swapaxes(0, 1)):
                turns, shifts = under.get(name, at_rest)
                keys[name] = (turns @ bends, shifts)
    return keys


def animation_from(keys: Keys) -> Animation:
    turns, shifts = (np.stack(each, axis=1) for each in zip(*keys.values()))
    return Animation(np.array(list(keys)), turns, shifts)


def _keys_of_added(bones: ChainBones, bent: BentChain, skinning: Array) -> Keys:
    names = bones.added.names.tolist()
    count = bent.bends.shape[1]
    still = np.zeros((len(skinning), 3))
    keys = {name: (bends, still) for name, bends in zip(names[1:], bent.bends.swapaxes(0, 1))}
    for follower in range(1 + count, len(names)):
        source = skinning[:, bones.sources[follower]]
        link = bent.skinning[:, bones.links[follower]]
        rest_from_world = source[..., :3].swapaxes(1, 2)
        head = bones.added.heads[follower]
        shifts = rotated(rest_from_world, link[..., :3] @ head + link[..., 3] - source[..., 3]) - head
        keys[names[follower]] = (rest_from_world @ link[..., :3], shifts)
    return keys


def keyed_skinning(character: Character, response: Response, animation: Animation) -> Array:
    """Return the (F, B, 3, 4) skinning matrices that an animation gives the bones. It undoes `local_motion`."""
    indices = {name: index for index, name in enumerate(character.bones.tolist())}
    bones = np.array([indices[name] for name in animation.bones.tolist()])
    rest = character.heads[bones]
    order = np.argsort(response.depths(bones), kind="stable")
    skinning = np.zeros((len(animation.turns), len(bones) + 1, 3, 4), np.float32)
    skinning[:, -1] = np.eye(3, 4)  # for the bones that go with none of these
    inheritance = Inheritance(animation.turns)
    for place, number in enumerate(order):
        earlier = order[:place]
        inherited = inheritance.turns(earlier, response.turns[bones[earlier], bones[number]])
        carrier = np.r_[-1, earlier[response.moves[bones[earlier], bones[number]]]][-1]
        heads = skinning[:, carrier] @ np.r_[rest[number], 1.0] + rotated(inherited, animation.shifts[:, number])
        turns = composed(inherited, animation.turns[:, number])
        skinning[:, number, :, :3] = turns
        skinning[:, number, :, 3] = heads - turns @ rest[number]
    leaders = response.leaders(bones)
    leaders[bones] = np.arange(len(bones))
    return skinning[:, leaders]
