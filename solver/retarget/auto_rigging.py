"""Give an unrigged character the body's skeleton, skin weights and correctives, from its landmarks."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.vectors import unit
from .bone_map import JOINTS, BoneMap
from .character import Character, strongest
from .joint_landmarks import Landmarks
from .puppet import Binding
from .solid import Solid
from .transfer import LIMBS, hinge
from .weighting import skin_weights

LAYERS = 110  # voxels from sole to crown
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
    solid = Solid.of(character.vertices, character.triangles, max(float(size), extent / 2) / LAYERS)
    parents = np.array([names.index(bone[0]) if bone[0] else -1 for bone in bones.values()])
    boned = replace(character, bones=np.array(names), parents=parents, heads=heads)
    carriers, shares = strongest(skin_weights(boned, tails, solid))
    return Rigging(replace(boned, skinned=np.ones(len(carriers), bool), carriers=carriers, shares=shares), tails)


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
