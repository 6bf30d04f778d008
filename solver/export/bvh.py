"""Write BVH files, which hold joints alone, in centimetres with Y up.

A BVH joint has no axes of its own: at rest, they are the world's. So its rotation is the bone's change from rest.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.rotations import rotated
from ..runtime.progress_shares import Advance, advancing, share_of, unwatched
from .clips import Figure, euler_angles, orthonormalised

Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # the file's axes from the scene's
CENTIMETRES = 100  # in a metre
LEAST_SLIDE = 0.01  # centimetres by which a joint must move in its parent to get position channels
JOINTS_SHARE = 0.5  # of the time goes to the joints' angles, and the rest to printing them
FRAMES_AT_ONCE = 1000  # that are printed
POSITION_CHANNELS = ["Xposition", "Yposition", "Zposition"]
ROTATION_CHANNELS = ["Zrotation", "Yrotation", "Xrotation"]  # in the order of the product Rz Ry Rx


class _JointMotion(NamedTuple):
    """One joint's motion in the file's axes and units, either in the world or in its parent."""

    offset: Array  # (3,) its position at rest
    rotations: Array  # (F, 3, 3) from rest
    positions: Array  # (F, 3)

    def relative_to(self, parent: "_JointMotion") -> "_JointMotion":
        parent_from_world = parent.rotations.swapaxes(1, 2)
        return _JointMotion(
            offset=self.offset - parent.offset,
            rotations=parent_from_world @ self.rotations,
            positions=rotated(parent_from_world, self.positions - parent.positions),
        )


def write_bvh(figures: Sequence[Figure], rate: float, path: Path, advance: Advance = unwatched) -> None:
    """Write each figure's first clip. Several skeletons hang from one still root, as the format has room for one."""
    frame_count = len(figures[0].clips[0].poses)
    top_bones = [(figure, bone) for figure in figures for bone in _children(figure, -1)]
    hierarchy = _BvhHierarchy(figures, share_of(advance, 0, JOINTS_SHARE))
    if len(top_bones) == 1:
        figure, bone = top_bones[0]
        lines = hierarchy.add_joint(figure, bone, keyword="ROOT")
    else:
        lines = hierarchy.add_still_root(top_bones, frame_count)
    header = "\n".join(["HIERARCHY", *lines, "MOTION", f"Frames: {frame_count}", f"Frame Time: {1 / rate:.10f}"])
    with path.open("w", encoding="utf-8") as file:
        print(header, file=file)
        for start in advancing(range(0, frame_count, FRAMES_AT_ONCE), share_of(advance, JOINTS_SHARE, 1)):
            np.savetxt(file, np.hstack([each[start : start + FRAMES_AT_ONCE] for each in hierarchy.columns]), "%.4f")


class _BvhHierarchy:
    """Gives the lines that declare joints, and collects their channels' values in the same order."""

    def __init__(self, figures: Sequence[Figure], advance: Advance) -> None:
        self.columns: list[Array] = []  # (F, 3) each
        self._names: set[str] = set()
        self._prefix_names = len(figures) > 1
        self._joint_count = sum(len(figure.bones) for figure in figures)
        self._advance = advance

    def add_still_root(self, children: Sequence[tuple[Figure, int]], frame_count: int) -> list[str]:
        name = self._unique_name("scene")
        still = _JointMotion(np.zeros(3), np.tile(np.eye(3), (frame_count, 1, 1)), np.zeros((frame_count, 3)))
        lines = self._add_channels(still, with_positions=True)
        for figure, bone in children:
            lines += self.add_joint(figure, bone)
        return _block(f"ROOT {name}", lines)

    def add_joint(self, figure: Figure, bone: int, keyword: str = "JOINT") -> list[str]:
        """Add a bone and all that hang from it, and return their lines."""
        self._advance(len(self._names) / self._joint_count)
        prefix = f"{figure.name}:" if self._prefix_names else ""
        name = self._unique_name(prefix + figure.bones[bone])

        parent = figure.parents[bone]
        motion = _world_motion(figure, bone)
        if parent >= 0:
            motion = motion.relative_to(_world_motion(figure, parent))
        slides = np.abs(motion.positions - motion.offset).max() > LEAST_SLIDE
        lines = self._add_channels(motion, with_positions=parent < 0 or slides)

        children = _children(figure, bone)
        for child in children:
            lines += self.add_joint(figure, child)
        if not children:
            tail = CENTIMETRES * figure.lengths[bone] * Y_UP @ figure.rest[bone, :3, 1]
            lines += _block("End Site", [_offset_line(tail)])
        return _block(f"{keyword} {name}", lines)

    def _add_channels(self, motion: _JointMotion, with_positions: bool) -> list[str]:
        channels = []
        if with_positions:
            channels += POSITION_CHANNELS
            self.columns.append(motion.positions)
        channels += ROTATION_CHANNELS
        self.columns.append(np.degrees(euler_angles(motion.rotations))[:, ::-1])
        return [_offset_line(motion.offset), f"CHANNELS {len(channels)} {' '.join(channels)}"]

    def _unique_name(self, name: str) -> str:
        """Return the name as one word that no other joint has."""
        word = re.sub(r"[\s{}]", "_", name)
        while word in self._names:
            word += "_"
        self._names.add(word)
        return word


def _world_motion(figure: Figure, bone: int) -> _JointMotion:
    rest = Y_UP @ figure.rest[bone, :3]
    poses = Y_UP @ figure.clips[0].poses[:, bone, :3]
    return _JointMotion(
        offset=CENTIMETRES * rest[:, 3],
        rotations=orthonormalised(poses[..., :3]) @ rest[:, :3].T,
        positions=CENTIMETRES * poses[..., 3],
    )


def _children(figure: Figure, bone: int) -> list[int]:
    return [child for child, parent in enumerate(figure.parents) if parent == bone]


def _offset_line(offset: Array) -> str:
    return "OFFSET {:.4f} {:.4f} {:.4f}".format(*offset)


def _block(title: str, lines: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in lines), "}"]
