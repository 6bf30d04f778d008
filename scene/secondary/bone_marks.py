"""Tell the bones that Fleshout added from the artist's, so that all else can see the character as it was made."""

from typing import Any

import numpy as np

from ...solver.arrays import Array

CHAIN = "fleshout_chain"  # on an added bone: the name of its chain
HUNG_FROM = "fleshout_hung_from"  # on a mesh that only hung on a bone until it was skinned to added ones: how it did
GATE = "Rest Under Other Actions"  # a constraint on each added bone that is keyed
LAYER = "Fleshout Swing"  # a constraint that swings one of the artist's bones on top of its keys
TOKEN = "fleshout_swing_token"  # on such a pose bone: what actions call it, since it may be renamed


def artists_bones(rig: Any) -> list[Any]:
    return [bone for bone in rig.data.bones if CHAIN not in bone]


def added_bones(rig: Any) -> dict[str, list[Any]]:
    """Return the added bones by the names of their chains."""
    chains: dict[str, list[Any]] = {}
    for bone in rig.data.bones:
        if CHAIN in bone:
            chains.setdefault(bone[CHAIN], []).append(bone)
    return chains


def swing_paths(rig: Any) -> tuple[str, ...]:
    """Return how the data paths start that only a swing keys: those of the added bones, and of the layers."""
    paths = []
    for bone in rig.pose.bones:
        if LAYER in bone.constraints:
            paths.append(bone.constraints[LAYER].path_from_id())
        elif GATE in bone.constraints:
            paths.append(bone.path_from_id())
    return tuple(paths)


def source_of(bone: Any) -> Any:
    """Return the artist's bone that this one is, or that it took its weights from and moves with at rest."""
    while CHAIN in bone and bone.parent:
        bone = bone.parent
    return bone


def swinging_share(obj: Any, rig: Any, mesh: Any) -> Array:
    """Return the (V,) share of each vertex's weight that is on added bones. `mesh` is the object's, or a copy of it."""
    bones = rig.data.bones if rig else {}
    groups = {group.index: CHAIN in bones[group.name] for group in obj.vertex_groups if group.name in bones}
    shares = np.zeros(len(mesh.vertices))
    for index, vertex in enumerate(mesh.vertices if any(groups.values()) else ()):
        weights = [(each.weight, groups[each.group]) for each in vertex.groups if each.group in groups]
        total = sum(weight for weight, _ in weights)
        shares[index] = sum(weight for weight, is_added in weights if is_added) / total if total else 0
    return shares
