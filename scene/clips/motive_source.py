"""The skeleton in a CSV of Motive's as a clip, in the file's own axes and units."""

from pathlib import Path

import numpy as np

from ...solver.capture.formats.motive_header import BONE, read_motive_header
from ...solver.capture.formats.motive_skeletons import read_skeletons
from ...solver.clips.skeleton_clip import ClipAction, ClipRig
from .abstract_source import ClipSource
from .clip_limits import check_bone_count, check_frame_count
from .kinematic_trees import affine_matrices, bare_character, skinning_matrices, tails_of
from .shared_skeletons import performers_warning


class MotiveSource(ClipSource):
    """It has one action, which is named after the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.name, path.stem)
        header = read_motive_header(path)
        bone_count = len(header.of_type(BONE))
        check_bone_count(self.name, bone_count)
        check_frame_count(self.name, bone_count, header.promised_frames)
        self._skeletons = skeletons = read_skeletons(path, header)
        check_frame_count(self.name, bone_count, len(skeletons.offsets))
        self.warnings += skeletons.warnings + performers_warning(self.name, skeletons.names, skeletons.parents)

        self._heads = np.zeros((len(skeletons.names), 3))  # at rest, with each root at the origin
        for bone in np.flatnonzero(skeletons.parents >= 0):
            self._heads[bone] = self._heads[skeletons.parents[bone]] + np.median(skeletons.offsets[:, bone], axis=0)

    def listing(self) -> dict[str, float]:
        return {self.title: (len(self._skeletons.offsets) - 1) / self._skeletons.rate}

    def rig(self) -> ClipRig:
        skeletons = self._skeletons
        tails = tails_of(self._heads, skeletons.parents)
        character = bare_character(self.name, skeletons.names, skeletons.parents, self._heads, tails)
        return ClipRig(character, tails, has_skin=False, has_units=False, usual_up="+Y")

    def action(self, name: str) -> ClipAction:
        skeletons = self._skeletons
        poses = map(affine_matrices, skeletons.rotations.swapaxes(0, 1), skeletons.offsets.swapaxes(0, 1))
        skinning = skinning_matrices(poses, skeletons.parents, self._heads, len(skeletons.offsets))
        return ClipAction(self.title, name, skeletons.rate, skeletons.first_frame, skinning)

    def _obvious(self) -> str:
        return self.title
