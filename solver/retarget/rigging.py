"""Give an unrigged character the body's skeleton, skin weights and correctives, from its landmarks."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from ..arrays import Array, unit
from ..errors import FleshoutError
from .bone_map import JOINTS, BoneMap
from .character import Character, strongest
from .landmarks import Landmarks
from .puppet import Binding
from .solid import Solid
from .transfer import LIMBS, hinge

LAYERS = 110  # voxels from sole to crown
FALL_OFF = 6.0  # the power of its distance, in its own radii, by which a bone's weight falls
BLUR_ROUNDS = 8
OWN_PART = 0.8  # the share of a separate part that one limb must have, to move it alone
SPINE = (0.02, 0.22, 0.42, 0.62)  # where its bones start, from the hips to the neck's base


@dataclass(frozen=True, eq=False)
class Rigging:
    character: Character  # with its bones and weights
    tails: Array  # (B, 3)

    def bone_map(self) -> BoneMap:
        return {name: name for name in self.character.bones.tolist() if name in JOINTS}


@dataclass(frozen=True, eq=False)
class CorrectiveKeys:
    """C shapes that are linear in R - I of a bone, as the body's are."""

    bones: Array  # (C,) names
    forms: Array  # (C, 3, 3) in the scene's axes
    offsets: Array  # (C, V, 3)


def rig_character(character: Character, landmarks: Landmarks) -> Rigging:
    bones = _skeleton(landmarks)
    names, (heads, tails) = list(bones), np.array([bone[1:] for bone in bones.values()]).swapaxes(0, 1)
    size = np.linalg.norm(landmarks["crown"] - (landmarks["toe_l"] + landmarks["toe_r"]) / 2)
    extent = np.ptp(character.vertices, axis=0).max()
    if (short := np.linalg.norm(tails - heads, axis=1) < 1e-3 * extent).any():
        raise FleshoutError(
            f"The landmarks of {character.name} leave {names[short.argmax()]} no length; move them apart."
        )
    low, high = character.vertices.min(axis=0) - 0.1 * extent, character.vertices.max(axis=0) + 0.1 * extent
    if outside := [name for name, place in landmarks.items() if (place < low).any() or (place > high).any()]:
        raise FleshoutError(
            f"The landmark {outside[0]} is far from {character.name}; drag it to its place on the mesh."
        )
    solid = Solid.of(character.vertices, character.triangles, max(size, extent / 2) / LAYERS)
    weights = solid.sample(_weights(solid, names, heads, tails), character.vertices) + 1e-9
    weights[np.ix_(_on_capes(character, solid, heads[0], heads[3]), np.arange(len(names)) > 3)] *= 1e-6
    carriers, shares = strongest(_part_by_part(character, names, weights))
    parents = np.array([names.index(bone[0]) if bone[0] else -1 for bone in bones.values()])
    skinned = np.ones(len(carriers), bool)
    rigged = replace(character, skinned=skinned, carriers=carriers, shares=shares)
    return Rigging(replace(rigged, bones=np.array(names), parents=parents, heads=heads), tails)


def corrective_keys(binding: Binding) -> CorrectiveKeys:
    """Blending a bone's turn R by the weight w shrinks an offset p by w(1 - w)(I - sym R)p. These give that back."""
    puppet, names, forms, offsets = binding.puppet, [], [], []
    pairs = [np.outer(*np.eye(3)[list(pair)]) for pair in combinations_with_replacement(range(3), 2)]
    for side, limb in ((side, limb) for side in "lr" for limb in LIMBS):
        axis = hinge(puppet, limb, side)
        ball = [unit((pair + pair.T).ravel()).reshape(3, 3) for pair in pairs]
        for part, shapes in zip(limb, (ball, [(np.eye(3) - np.outer(axis, axis)) / np.sqrt(2)])):
            joint = puppet[f"{part}_{side}"]
            share = puppet.weights[:, puppet.below(joint)].sum(axis=1, keepdims=True)
            lost = -share * (1 - share) * (puppet.vertices - puppet.heads[joint])
            names += [puppet.names[joint]] * len(shapes)
            forms += [binding.axes.T @ shape @ binding.axes for shape in shapes]
            offsets += [lost @ shape @ binding.axes * binding.size for shape in shapes]
    return CorrectiveKeys(np.array(names), np.array(forms), np.array(offsets, np.float32))


def _skeleton(at: Landmarks) -> dict[str, tuple[str, Array, Array]]:
    """Each bone's parent, head and tail."""
    hips, shoulders = ((at[f"{name}_l"] + at[f"{name}_r"]) / 2 for name in ("hip", "shoulder"))
    nape = shoulders + 0.55 * (at["neck"] - shoulders)
    trunk = [*(hips + share * (nape - hips) for share in SPINE), nape, at["neck"], at["crown"]]
    names = ("pelvis", "spine_01", "spine_02", "spine_03", "neck_01", "head")
    bones = {name: (("", *names)[n], trunk[n], trunk[n + 1]) for n, name in enumerate(names)}
    for side in "lr":
        shoulder, elbow, wrist, fingertip, hip, knee, ankle, toe = (
            at[f"{name}_{side}"] for name in ("shoulder", "elbow", "wrist", "fingertip", "hip", "knee", "ankle", "toe")
        )
        up = unit(nape - hips)
        ball = toe + 0.35 * (ankle - toe - up * ((ankle - toe) @ up))
        limbs = {
            "clavicle": ("spine_03", shoulders + 0.3 * (shoulder - shoulders), shoulder),
            "upperarm": (f"clavicle_{side}", shoulder, elbow),
            "lowerarm": (f"upperarm_{side}", elbow, wrist),
            "lowerarm_twist_01": (f"lowerarm_{side}", (elbow + wrist) / 2, wrist),
            "hand": (f"lowerarm_{side}", wrist, fingertip),
            "thigh": ("pelvis", hip, knee),
            "calf": (f"thigh_{side}", knee, ankle),
            "foot": (f"calf_{side}", ankle, ball),
            "ball": (f"foot_{side}", ball, toe),
        }
        bones |= {f"{name}_{side}": bone for name, bone in limbs.items()}
    return bones


def _weights(solid: Solid, names: list[str], heads: Array, tails: Array) -> Array:
    """(N, B) by the distance from each bone through the solid, so that none reaches across a gap."""
    points = solid.points.astype(np.float32)
    distances, places = np.empty((2, len(points), len(names)), np.float32)
    for bone, (name, head, tail) in enumerate(zip(names, heads, tails)):
        tail = (head + tail) / 2 if name.startswith("lowerarm_") and "twist" not in name else tail
        places[:, bone] = (points - head) @ (tail - head) / ((tail - head) @ (tail - head))
        straight = np.linalg.norm(points - head - np.outer(places[:, bone].clip(0, 1), tail - head), axis=1)
        around = solid.steps_from(np.flatnonzero(straight <= straight.min() + solid.step)) * solid.step
        distances[:, bone] = np.hypot(np.maximum(straight, np.minimum(around, 4 * straight)), solid.step)
    radii, beside = np.ones(len(names), np.float32), (places > 0) & (places < 1)
    trunk = np.array([name.startswith(("pelvis", "spine")) for name in names])
    slim = np.array([name.startswith(("clavicle", "neck")) for name in names])
    for _ in range(3):  # a bone's radius is that of the flesh which is nearest to it
        nearest = (distances / radii).argmin(axis=1)
        own = [distances[(nearest == bone) & beside[:, bone], bone] for bone in range(len(names))]
        radii = np.array([np.sqrt(2) * np.median(each) if len(each) else solid.step for each in own], np.float32)
        radii[trunk] = np.maximum(radii[trunk], 0.85 * radii[trunk].max())
        radii[slim] = np.minimum(radii[slim], 0.45 * radii[trunk].max())
    # Past its ends a bone counts for less, or a thick one would swallow a thin neighbour.
    beyond = (np.abs(places - 0.5) - 0.5).clip(0) * np.linalg.norm(tails - heads, axis=1).astype(np.float32)
    weights = np.hypot(distances / radii, beyond / np.minimum(radii, np.median(radii))) ** -np.float32(FALL_OFF)
    weights *= _own_side(points, names, heads, solid.step)
    return solid.blurred(weights / weights.sum(axis=1, keepdims=True), BLUR_ROUNDS)


def _own_side(points: Array, names: list[str], heads: Array, step: float) -> Array:
    """(N, B) keeps each leg off the other, where they touch."""
    left, right = heads[names.index("thigh_l")], heads[names.index("thigh_r")]
    across = (points - (left + right) / 2) @ unit(left - right) / step
    sides = np.array([name.endswith("_l") - name.endswith("_r") for name in names])
    return ((1 + np.outer(across, sides)).clip(1e-4, 1)).astype(np.float32)


def _on_capes(character: Character, solid: Solid, hips: Array, chest: Array) -> Array:
    """(V,) on the loose sheets that hang from the chest past the hips. They go with the trunk alone."""
    islands, heights = (
        character.islands,
        (character.vertices - hips) @ (chest - hips) / ((chest - hips) @ (chest - hips)),
    )
    thick = solid.sample(solid.without_sheets().grid[solid.grid][:, None], character.vertices)[:, 0]
    loose = np.bincount(islands, character.areas * (thick - 0.4)) < 0
    return (loose & (np.bincount(islands, heights > 1) > 0) & (np.bincount(islands, heights < 0) > 0))[islands]


def _part_by_part(character: Character, names: list[str], weights: Array) -> Array:
    """A separate head, hat, arm or leg goes with its own limb alone, and then no other part goes with that limb."""
    limbs = [("head",), *(tuple(f"{p}_{s}" for p in parts) for s in "lr" for parts in _LIMB_BONES)]
    islands, areas = character.islands, character.areas + 1e-12
    for limb in limbs:
        bones = np.isin(names, limb)
        carried = weights[:, bones].sum(axis=1) * areas
        own = (np.bincount(islands, carried) > OWN_PART * np.bincount(islands, areas))[islands]
        if carried[own].sum() > OWN_PART * carried.sum():
            weights = np.where(own[:, None] == bones, weights, 1e-6 * weights)
    return weights


_LIMB_BONES = (("upperarm", "lowerarm", "lowerarm_twist_01", "hand"), ("thigh", "calf", "foot", "ball"))
