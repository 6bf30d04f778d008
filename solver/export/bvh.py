"""BVH: joints alone, in centimetres with Y up."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..geometry.rotations import rotated
from .clips import Figure, euler_angles, squared_up

Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
CENTIMETRES = 100
SLIDING = 0.01  # centimetres by which a joint must move in its parent to get channels for that


def write_bvh(figures: Sequence[Figure], rate: float, path: Path) -> None:
    """Of each figure's first clip. Several skeletons hang from one still root, as the format has room for one."""
    tops, count = (
        [(figure, bone) for figure in figures for bone in _children(figure, -1)],
        len(figures[0].clips[0].poses),
    )
    writer = _Writer(prefixed=len(figures) > 1)
    if len(tops) == 1:
        lines = list(writer.joint(*tops[0], "ROOT"))
    else:
        inner = writer.channels(np.zeros(3), np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)))
        lines = _block(
            f"ROOT {writer.named('scene')}", [*inner, *(line for top in tops for line in writer.joint(*top))]
        )
    header = "\n".join(["HIERARCHY", *lines, "MOTION", f"Frames: {count}", f"Frame Time: {1 / rate:.10f}"])
    np.savetxt(path, np.hstack(writer.columns), "%.4f", header=header, comments="", encoding="utf-8")


class _Writer:
    def __init__(self, prefixed: bool) -> None:
        self.columns, self._names, self._prefixed = list[Array](), set[str](), prefixed

    def named(self, name: str) -> str:
        """A name is one word, and no two are alike."""
        word = re.sub(r"[\s{}]", "_", name)
        while word in self._names:
            word += "_"
        self._names.add(word)
        return word

    def channels(self, offset: Array, turns: Array, places: Array | None) -> list[str]:
        self.columns += [] if places is None else [places]
        self.columns.append(np.degrees(euler_angles(turns))[:, ::-1])
        names = ["Xposition", "Yposition", "Zposition"] * (places is not None) + ["Zrotation", "Yrotation", "Xrotation"]
        return [_offset(offset), f"CHANNELS {len(names)} {' '.join(names)}"]

    def joint(self, figure: Figure, bone: int, word: str = "JOINT") -> Iterator[str]:
        rest, turns, heads = _motion(figure, bone)
        if (parent := figure.parents[bone]) >= 0:
            above_rest, above, origins = _motion(figure, parent)
            rest, turns, heads = (
                rest - above_rest,
                above.swapaxes(1, 2) @ turns,
                rotated(above.swapaxes(1, 2), heads - origins),
            )
        name = self.named(f"{figure.name}:" * self._prefixed + figure.bones[bone])
        inner = self.channels(rest, turns, heads if parent < 0 or np.abs(heads - rest).max() > SLIDING else None)
        below = [line for child in _children(figure, bone) for line in self.joint(figure, child)]
        tip = CENTIMETRES * figure.lengths[bone] * Y_UP @ figure.rest[bone, :3, 1]
        yield from _block(f"{word} {name}", inner + (below or _block("End Site", [_offset(tip)])))


def _motion(figure: Figure, bone: int) -> tuple[Array, Array, Array]:
    """Its (3,) head at rest, its (F, 3, 3) turns from rest and its (F, 3) heads, in the file's axes and units."""
    rest, poses = Y_UP @ figure.rest[bone, :3], Y_UP @ figure.clips[0].poses[:, bone, :3]
    return CENTIMETRES * rest[:, 3], squared_up(poses[..., :3]) @ rest[:, :3].T, CENTIMETRES * poses[..., 3]


def _children(figure: Figure, bone: int) -> list[int]:
    return [child for child, parent in enumerate(figure.parents) if parent == bone]


def _offset(offset: Array) -> str:
    return "OFFSET {:.4f} {:.4f} {:.4f}".format(*offset)


def _block(title: str, lines: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in lines), "}"]
