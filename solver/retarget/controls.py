"""How a rig answers to its bones, and so what to key on them for a pose."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_rotvecs, rotated, rotvecs_from_matrices, swing
from .character import Character


@dataclass(frozen=True, eq=False)
class Response:
    """Of B bones. Constraints make it differ from their hierarchy."""

    turns: Array  # (B, B) the share of the row's rotation that the column's bone takes
    moves: Array  # (B, B) whether the column's head goes along with the row's bone
    free: Array  # (B,) the bones that no constraint or driver moves
    twins: Array  # (B,) the bone with which an IK target or pole must move, or -1
    aims: Array  # (B,) the bone at which a control's parent is made to point, or -1

    @staticmethod
    def plain(character: Character) -> "Response":
        nothing = np.full(len(character.bones), -1)
        return Response(character.lineage.astype(np.float32), character.lineage.copy(), nothing < 0, nothing, nothing)

    def depths(self, bones: Array) -> Array:
        """(N,) how many of the (N,) bones move each of them."""
        return (self.moves | (self.turns > 0.1))[np.ix_(bones, bones)].sum(axis=0)

    def leaders(self, bones: Array) -> Array:
        """(B,) the last of the (N,) bones that each bone goes with, as an index into those; -1 for none."""
        followed = (self.turns[bones] > 0.6) | self.moves[bones]
        return np.where(followed.any(axis=0), (followed * self.depths(bones)[:, None]).argmax(axis=0), -1)


def local_motion(
    character: Character, response: Response, bones: Array, turns: Array, heads: Array
) -> tuple[Array, Array]:
    """What gives the (N,) bones their (F, N, 3, 3) turns from rest and their (F, N, 3) heads.

    It is each one's own turn and shift, in the scene's axes as they lie with the bone's parent at rest.
    """
    rest, order = character.heads[bones], np.argsort(response.depths(bones), kind="stable")
    own_turns, shifts = np.zeros_like(turns), np.zeros_like(heads)
    for place, number in enumerate(order):
        earlier = order[:place]
        shares, inherited = response.turns[bones[earlier], bones[number]], np.eye(3)[None]
        for other, share in zip(earlier[shares > 0.02], shares[shares > 0.02]):
            whole = own_turns[:, other]
            inherited = inherited @ (
                whole if share > 0.98 else matrices_from_rotvecs(share * rotvecs_from_matrices(whole))
            )
        for target in np.flatnonzero(bones == response.aims[bones[number]]):
            aimed = swing(inherited @ (rest[target] - rest[number]), heads[:, target] - heads[:, number])
            inherited = aimed @ inherited
        carried = rest[number]
        for carrier in earlier[response.moves[bones[earlier], bones[number]]][-1:]:
            carried = heads[:, carrier] + turns[:, carrier] @ (rest[number] - rest[carrier])
        own_turns[:, number] = inherited.swapaxes(1, 2) @ turns[:, number]
        shifts[:, number] = rotated(inherited.swapaxes(1, 2), heads[:, number] - carried)
    return own_turns, shifts
