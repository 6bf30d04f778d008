"""Swing a character's chains under animation that it has already. The swing comes on top of what the bones play."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.rotations import rotated
from ...geometry.vectors import length
from ..character import Character
from ..messages import Animation
from .chain import NO_LINK, BoneOrigin, Chain
from .chain_finding import FoundChains
from .chain_swinging import swing_chains
from .swing_keys import animation_from, keys_of_chains
from .swing_messages import UnswungMotion

STILL = 0.002  # radians, and lengths of its link; a bone that moves less against its parent was keyed only to rest
RIGID = 1e-3  # by which a matrix may differ from a rotation before its scale is taken out


def swing_of(found: FoundChains, played: UnswungMotion) -> Animation | None:
    """Return what to key on the chains' bones, or None if nothing swings. A bone that is animated is left alone."""
    body = found.body
    chains = [_unanimated_part(chain, found, played.skinning) for chain in found.swinging]
    found = replace(found, swinging=[chain for chain in chains if chain])
    if not found.swinging:
        return None
    skinning = _without_scale(body.character, played.skinning)
    floor = float(body.binding.origin @ played.up) if played.floor is None else played.floor
    bent_chains = swing_chains(found, skinning, played.rate, played.up, floor, played.stride)
    return animation_from(keys_of_chains(found, bent_chains, skinning, {}))


def _unanimated_part(chain: Chain, found: FoundChains, skinning: Array) -> Chain | None:
    """Return the links beyond the last that moves in (F, B, 3, 4) poses, or None. They follow through on its motion."""
    if chain.origin == BoneOrigin.ADDED:
        return chain
    character = found.body.character
    in_parents = np.linalg.pinv(skinning[:, character.parents[chain.bones], :, :3])
    rotations = in_parents @ skinning[:, chain.bones, :, :3]
    shifts = rotated(in_parents, (skinning[:, chain.bones] - skinning[:, character.parents[chain.bones]])[..., 3])
    heads = rotated(rotations, character.heads[chain.bones]) + shifts
    turns = np.ptp(rotations, axis=0).max(axis=(1, 2)) > STILL
    slides = length(np.ptp(heads, axis=0)) > STILL * found.body.binding.size * chain.lengths
    is_free = ~chain.lineage[:, turns | slides].any(axis=1)
    if is_free.all():
        return chain
    return _with_links(chain, np.flatnonzero(is_free)) if is_free.any() else None


def _with_links(chain: Chain, links: Array) -> Chain:
    """Return the chain of only these (N,) links, which include all of their descendants."""
    numbers = np.full(len(chain.bones) + 1, NO_LINK)  # the last is for the parent NO_LINK
    numbers[links] = np.arange(len(links))
    is_carried = chain.weights[:, links].any(axis=1)
    springs = chain.springs
    if springs:
        of_links = {name: getattr(springs, name)[links] for name in ("stiffness", "pulls", "radii", "collides")}
        springs = replace(springs, **of_links)
    return replace(
        chain,
        bones=chain.bones[links],
        parents=numbers[chain.parents[links]],
        heads=chain.heads[links],
        tails=chain.tails[links],
        vertices=chain.vertices[is_carried],
        weights=chain.weights[np.ix_(is_carried, links)],
        springs=springs,
    )


def _without_scale(character: Character, skinning: Array) -> Array:
    """Return (F, B, 3, 4) poses without squash and stretch, which links and hulls lack. Each head keeps its path."""
    linear = skinning[..., :3]
    is_scaled = np.abs(linear.swapaxes(2, 3) @ linear - np.eye(3)).max(axis=(0, 2, 3)) > RIGID
    left, _, right = np.linalg.svd(linear[:, is_scaled])
    rotations = left @ right
    rigid = skinning.copy()
    rigid[:, is_scaled, :, :3] = rotations
    shifts = rotated(linear[:, is_scaled] - rotations, character.heads[is_scaled])
    rigid[..., 3][:, is_scaled] += shifts
    return rigid
