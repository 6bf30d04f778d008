"""A BVH file as a clip, in the file's own axes and units."""

from pathlib import Path
from typing import Any

import numpy as np

from ...solver.arrays import Array
from ...solver.clips.skeleton_clip import ClipAction, ClipRig
from ...solver.geometry.rotations import euler_matrices
from .abstract_source import ClipSource
from .bvh_text import read_bvh_text
from .kinematic_trees import affine_matrices, bare_character, skinning_matrices
from .shared_skeletons import performers_warning


class BvhSource(ClipSource):
    """A BVH has one action, which is named after the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.name, path.stem)
        self._text = read_bvh_text(path)
        self.warnings += self._text.warnings
        joints = self._text.joints
        self._parents = np.array([joint.parent.index if joint.parent else -1 for joint in joints])
        self._heads = np.array([joint.rest_head_world for joint in joints])
        self.warnings += performers_warning(self.name, [joint.name for joint in joints], self._parents)

    def listing(self) -> dict[str, float]:
        return {self.title: (len(self._text.table) - 1) / self._text.rate}

    def rig(self) -> ClipRig:
        joints = self._text.joints
        tails = np.array([joint.rest_tail_world for joint in joints])
        character = bare_character(self.name, [joint.name for joint in joints], self._parents, self._heads, tails)
        return ClipRig(character, tails, has_skin=False, has_units=False, usual_up="+Y")

    def action(self, name: str) -> ClipAction:
        poses = map(self._parent_from_joint, self._text.joints)
        skinning = skinning_matrices(poses, self._parents, self._heads, len(self._text.table))
        return ClipAction(self.title, name, self._text.rate, 1, skinning)

    def _obvious(self) -> str:
        return self.title

    def _parent_from_joint(self, joint: Any) -> Array:
        """Return the joint's (F, 4, 4) matrices. A position channel takes the place of the offset along its axis."""
        columns = np.array(joint.channels)  # of X, Y and Z's position and then rotation; −1 for none
        values = np.where(columns >= 0, self._text.table[:, columns], [*joint.rest_head_local, 0, 0, 0])
        axes = joint.rot_order if joint.has_rot else ()
        return affine_matrices(euler_matrices(np.radians(values[:, 3:]), axes), values[:, :3])
