"""Measure how low each part of a figure reaches."""

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..geometry.vectors import directions
from ..retarget.puppet import Puppet
from ..retarget.spacetime.skin_patch import SkinPatch

PARTS = ("foot_l", "foot_r", "arms", "legs", "trunk")  # the trunk has the head
FEET = slice(0, 2)
ARMS = PARTS.index("arms")
TRUNK = PARTS.index("trunk")
OUTERMOST = {"foot": 60, "ball": 40}  # directions in which a joint's furthest skin is taken
FEW_OUTERMOST = 26  # for the other joints
BATCH = 2048  # samples that are skinned at once


class Extremities:
    """The outermost skin of a figure's PARTS."""

    def __init__(self, puppet: Puppet, is_skin: Array) -> None:
        """`is_skin` is (V,) whether each vertex counts. A part that has none is measured at its joints."""
        main_joints = np.where(is_skin & puppet.weights.any(axis=1), puppet.weights.argmax(axis=1), -1)
        self._patches = []
        for part in PARTS:
            joints = [joint for joint, name in enumerate(puppet.names) if _part_of(name) == part]
            points = [puppet.heads[joints]]
            weights = [np.eye(len(puppet.names))[joints]]
            for joint in joints:
                if len(own := np.flatnonzero(main_joints == joint)):
                    count = OUTERMOST.get(puppet.names[joint].partition("_")[0], FEW_OUTERMOST)
                    outermost = own[np.unique((puppet.vertices[own] @ directions(count).T).argmax(axis=0))]
                    points.append(puppet.vertices[outermost])
                    weights.append(puppet.weights[outermost])
            self._patches.append(SkinPatch(puppet, np.concatenate(points), np.concatenate(weights)))

    def heights(self, turns: Array, heads: Array, parts: slice = slice(None)) -> Array:
        """Return the (F, parts) lowest Z, for the joints' (F, N, 3, 3) turns and (F, N, 3) heads."""
        patches = self._patches[parts]
        heights = np.empty((len(heads), len(patches)))
        for first in range(0, len(heads), BATCH):
            rows = slice(first, first + BATCH)
            for column, patch in enumerate(patches):
                heights[rows, column] = patch.posed(turns[rows], heads[rows])[:, 2].min(axis=1)
        return heights


def _part_of(joint: str) -> str:
    kind = joint.partition("_")[0]
    if kind in ("foot", "ball"):
        return f"foot_{joint[-1]}"
    if kind in FINGERS:
        return ""  # they bend out of the way
    if kind in ("thigh", "calf"):
        return "legs"
    return "arms" if kind in ("lowerarm", "hand") else "trunk"
