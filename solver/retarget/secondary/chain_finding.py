"""Find all that swings on a character, and apply the animator's choices to it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ...runtime.recent_results import keeps_recent_results
from ..character import Character
from ..controls import Response
from ..puppet import Binding
from ..style import Style
from .appendages import appendage_chains
from .bone_chains import bone_chains
from .chain import BoneOrigin, Chain
from .drapes import cape_chains, hair_chains
from .spring_chains import spring_chains
from .standing import Standing
from .swing_messages import SwingRequest

OWN_BONE = 0.8  # of a bone's skin; a part that holds more has that bone to itself
DEGENERATE = 0.001  # metres; a chain with a shorter link was fitted to no proper skin
ROOTED = 0.04  # metres from a chain's root, within which its skin cannot get out of the floor's way
STUB = 0.13  # metres; a VRM's shorter chain is a breast or a belly, which is a part of the body's bulk


@dataclass(frozen=True, eq=False)
class FoundChains:
    body: Standing
    chains: list[Chain]  # with those that do not swing
    swinging: list[Chain]  # with the animator's factors
    warnings: list[str]
    were_sought: bool = True  # false if the style has no secondary motion

    def swinging_skin(self) -> Array:
        """Return which of the (V,) vertices get out of the way of the body and the floor by themselves."""
        swings = np.zeros(len(self.body.vertices), bool)
        for chain in self.swinging:
            is_carried = chain.weights.sum(axis=1) > 0.5
            roots = chain.heads[chain.parents < 0]
            distances = length(self.body.vertices[chain.vertices, None] - roots).min(axis=1)
            if chain.origin != BoneOrigin.VRM or distances[is_carried].max(initial=0) > STUB:
                swings[chain.vertices[is_carried & (distances > ROOTED)]] = True
        return swings


@keeps_recent_results(1)
def find_chains(
    character: Character, response: Response, binding: Binding, style: Style, request: SwingRequest | None = None
) -> FoundChains:
    """Return a VRM's springs if it declares any, and otherwise what the bones and the skin show."""
    numbers = np.arange(len(character.vertices))
    if request is None or not len(request.mesh_firsts):
        body = Standing(character, binding, np.array([""]), 0 * numbers)
    else:
        meshes = np.searchsorted(request.mesh_firsts, numbers, side="right") - 1
        body = Standing(character, binding, request.mesh_words, meshes)
    if not style.secondary_motion:
        return FoundChains(body, [], [], [], were_sought=False)
    if request and request.springs:
        chains = spring_chains(body, request.springs)
    else:
        chains = bone_chains(body, response)
        if request is None or len(request.mesh_firsts):  # a rig without a mesh has only a stand-in for skin
            chains += _chains_without_bones(body, chains)
    chains = _named_apart([chain for chain in chains if chain.lengths.min() > DEGENERATE])
    if request is None:
        return FoundChains(body, chains, chains, [])

    rows = {name: row for row, name in enumerate(request.chains.tolist())}
    swinging = []
    warnings = []
    for chain in chains:
        row = rows.get(chain.name)
        if row is not None and not request.enabled[row]:
            continue
        if obstacle := _obstacle(body, chain, request):
            warnings.append(f"The {chain.name.lower()} of {character.name} gets no bones to swing on, as {obstacle}.")
        elif row is None:
            swinging.append(chain)
        else:
            swinging.append(replace(chain, stiffness=request.stiffness[row], damping=request.damping[row]))
    return FoundChains(body, chains, swinging, warnings)


def _chains_without_bones(body: Standing, on_bones: list[Chain]) -> list[Chain]:
    chains: list[Chain] = []
    for finder in (cape_chains, hair_chains, appendage_chains):
        free = body.character.shares.any(axis=1)
        for chain in (*on_bones, *chains):
            free[chain.skin] = False
        chains += [chain for chain in finder(body, free) if not _has_own_bones(body, chain)]
    return chains


def _has_own_bones(body: Standing, chain: Chain) -> bool:
    """Return whether the artist rigged this part: with bones that constraints move, or as one rigid piece."""
    character = body.character
    in_part = np.zeros(len(character.vertices))
    in_part[chain.vertices] = 1
    is_own = character.by_bone(in_part) > OWN_BONE * character.masses
    is_own[body.binding.bones[body.binding.bones >= 0]] = False
    return bool(is_own.any())


def _named_apart(chains: list[Chain]) -> list[Chain]:
    """Number the second chain of a name, and those after it."""
    counts: Counter[str] = Counter()
    named = []
    for chain in chains:
        counts[chain.name] += 1
        named.append(replace(chain, name=f"{chain.name} {counts[chain.name]}") if counts[chain.name] > 1 else chain)
    return named


def _obstacle(body: Standing, chain: Chain, request: SwingRequest) -> str:
    """Return why the chain cannot get the bones that it needs, or "" if it can."""
    if chain.origin != BoneOrigin.ADDED:
        return ""
    return max(request.mesh_obstacles[np.unique(body.meshes[chain.vertices])].tolist())
