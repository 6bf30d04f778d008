"""The secondary motion's share in asking for a retarget, and in applying its answer."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...solver.errors import listed
from ...solver.retarget.secondary.swing_messages import SwingRequest, SwingResult
from ..characters import character_settings
from ..characters.character_reading import Part
from .bone_marks import added_bones
from .chain_rigging import KEYED, put_chain, remove_chains, why_no_new_bones
from .chain_settings import list_chains
from .stored_springs import FAULT, springs_of
from .swung_actions import note_swung_bones, remove_unused_swing


def swing_request(rig: Any, parts: Sequence[Part]) -> SwingRequest:
    """`rig` is None for a character that has none yet."""
    rows = character_settings.of(rig).chains if rig else []
    objects: list[Any] = [bpy.data.objects[part.name] for part in parts]
    return SwingRequest(
        chains=np.array([row.name for row in rows], str),
        enabled=np.array([row.enabled for row in rows], bool),
        stiffness=np.array([row.stiffness for row in rows]),
        damping=np.array([row.damping for row in rows]),
        mesh_words=np.array([_words_of(obj) for obj in objects], str),
        mesh_firsts=np.array([part.first for part in parts], int),
        mesh_obstacles=np.array([why_no_new_bones(obj, rig, part) for obj, part in zip(objects, parts)], str),
        springs=springs_of(rig),
    )


def _words_of(obj: Any) -> str:
    """Return the object's name, and its material's if it has only one. An atlas for all parts has a general name."""
    materials = {slot.material.name for slot in obj.material_slots if slot.material}
    return " ".join([obj.name, *(materials if len(materials) == 1 else ())])


def bones_to_add(result: SwingResult | None) -> list[str]:
    return result.added.names.tolist() if result and result.added else []


def remove_added_bones(context: bpy.types.Context, rig: Any) -> None:
    """Give the rig's own bones all weights back, before it is fitted and weighted anew. `rig` may be None."""
    if rig:
        remove_chains(context, rig, added_bones(rig))


def put_chains(context: bpy.types.Context, rig: Any, parts: Sequence[Part], result: SwingResult | None) -> list[str]:
    """List the chains on the rig, and give it the bones that they need. Return what the user must know."""
    if result is None:
        return []
    list_chains(character_settings.of(rig).chains, result)
    notes = [rig.data[FAULT]] if FAULT in rig.data else []
    added = result.added
    chains = dict.fromkeys(added.chains.tolist()) if added else {}
    if new := [chain for chain in chains if added and put_chain(context, rig, parts, added, chain)]:
        way_back = "switch a chain off under Secondary Motion to remove its bones"
        notes.append(f"{rig.name} got bones named swing_… for what had none to swing on ({listed(new)}); {way_back}.")
    return notes


def finish_chains(context: bpy.types.Context, rig: Any, action: Any, result: SwingResult | None) -> None:
    """Mark the action with the added chains that it keys, and remove those that no action keys any longer."""
    keyed = bones_to_add(result)
    bases = {chain: bones[0].name for chain, bones in added_bones(rig).items()}
    action.pop(KEYED, None)
    if keyed:
        action[KEYED] = {base: 1 for base in bases.values() if base in keyed}
    note_swung_bones(rig, action, result.own_bones.tolist() if result and result.own_bones is not None else [])
    remove_unused_swing(context, rig, [action])
