"""A clip's rig, reduced to the joints that the body follows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..errors import FleshoutError
from ..geometry.procrustes import nearest_rotations
from ..geometry.rotations import composed, rotated, swing
from ..geometry.vectors import length, unit
from ..retarget.bone_map import BoneMap
from ..retarget.character import Character
from ..retarget.controls import Response
from ..retarget.names import means
from ..retarget.puppet import NO_BONE, Puppet, puppet_at_rest
from .skeleton_clip import ClipAction, ClipRig

AT_WRIST = 0.1  # of the forearm's length; a bone that starts so near the hand's is a second joint of the wrist
RIGID = 1e-4  # by which RᵀR may differ from the identity, for a matrix that holds no scale


class JointTracks(NamedTuple):
    """N joints in F samples."""

    turns: Array  # (F, N, 3, 3) rotations in the world, from the rig's rest pose
    heads: Array  # (F, N, 3)

    def at(self, samples: Array | slice) -> "JointTracks":
        return JointTracks(self.turns[samples], self.heads[samples])


@dataclass(frozen=True, eq=False)
class Humanoid:
    """N joints of a rig. A hand or a foot that it lacks is a point on the bone above."""

    rig: ClipRig
    bone_map: BoneMap
    puppet: Puppet  # at rest, in the rig's own space and units
    placing_bones: Array  # (N,) the bone that carries each joint
    turning_bones: Array  # (N,) the bone whose rotation it has

    @staticmethod
    def of(rig: ClipRig, bone_map: BoneMap) -> "Humanoid":
        character = rig.character
        puppet, bones, _ = puppet_at_rest(character, Response.plain(character), bone_map)
        placing = np.where(bones == NO_BONE, bones[puppet.parents], bones)
        turning = placing.copy()
        for side in "lr":
            hand = puppet[f"hand_{side}"]
            forearm = float(length(puppet.heads[hand] - puppet.head(f"lowerarm_{side}")))
            if bones[hand] != NO_BONE:
                turning[hand] = _last_at_wrist(character, bones[hand], bones, AT_WRIST * forearm)
        return Humanoid(rig, bone_map, puppet, placing, turning)

    @property
    def name(self) -> str:
        return self.rig.character.name

    def tracks(self, action: ClipAction) -> JointTracks:
        """Return what the joints do. Any scale of a bone moves its children, and is otherwise left out."""
        skinning = action.skinning.astype(float, order="F")  # in which products of rotations are fast
        placing = skinning[:, self.placing_bones]
        if not np.isfinite(placing).all():
            raise FleshoutError(f"{action.name} has keys that are no numbers; mend them, or export it again.")
        heads = rotated(placing[..., :3], self.puppet.heads) + placing[..., 3]
        turns = skinning[:, self.turning_bones, :, :3]
        is_scaled = np.abs(composed(turns.swapaxes(2, 3), turns) - np.eye(3)).max(axis=(2, 3)) > RIGID
        turns[is_scaled] = nearest_rotations(turns[is_scaled])
        return JointTracks(turns, heads)

    def finger_bones(self, joints: list[int]) -> Array:
        """Return the (K, 3) directions at rest of a finger's K bones. A last one with no child curls on."""
        character = self.rig.character
        wrist = self.puppet.heads[self.puppet.parents[joints[0]]]
        steps = np.diff([wrist, *self.puppet.heads[joints]], axis=0)
        tips = character.heads[character.parents == self.placing_bones[joints[-1]]] - self.puppet.heads[joints[-1]]
        has_tip = len(tips) == 1 and tips.any()
        bent_on = swing(steps[-2], steps[-1]) @ steps[-1] if len(steps) == 3 else steps[-1]
        return unit(np.r_[steps[1:], tips if has_tip else [bent_on]])

    def sized(self, factor: float) -> Puppet:
        """Return the puppet at rest, so many times as large."""
        return replace(self.puppet, heads=factor * self.puppet.heads, vertices=factor * self.puppet.vertices)


def _last_at_wrist(character: Character, hand: int, mapped: Array, reach: float) -> int:
    """Return the bone that turns the palm. In CMU's skeleton the hand only twists, and a child at its head bends."""
    children = np.flatnonzero((character.parents == hand) & (length(character.heads - character.heads[hand]) < reach))
    palms = [
        child
        for child in children
        if child not in mapped and child in character.parents and not means(character.bones[child], FINGERS[0])
    ]
    return int(palms[0]) if len(palms) == 1 else hand
