"""A skeleton of B bones and its clips, in metres with Z up. Matrices are in the world unless called local."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothed
from ..geometry.rotations import matrices_from_rotvecs, rotated
from ..geometry.vectors import unit

ROOT, NEGATIVE = "root", " negative"
HEADING_SECONDS = 0.25  # over which the root's heading is smoothed


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    poses: Array  # (F, B, 4, 4)
    values: Array  # (F, K) of the shape keys of all meshes, one mesh after another


@dataclass(frozen=True, eq=False)
class Skin:
    """One mesh at rest."""

    name: str
    vertices: Array  # (V, 3)
    weights: Array  # (V, B)
    keys: dict[str, Array]  # (V, 3) offsets


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    bones: list[str]  # parents first
    parents: list[int]  # -1 for none
    rest: Array  # (B, 4, 4) without scale
    lengths: Array  # (B,)
    hips: int
    skins: list[Skin]
    clips: list[Clip]

    def local(self, world: Array) -> tuple[Array, Array, Array]:
        """(..., B, 3) translations, (..., B, 3, 3) rotations and (..., B, 3) scales, each within its parent.

        Shear is lost, but each bone makes up for what its parent lost, so the joints stay in place.
        """
        kept, parts = np.empty(world.shape), []
        for bone, parent in enumerate(self.parents):
            above = kept[..., parent, :, :] if parent >= 0 else np.eye(4)
            local = np.linalg.inv(above) @ world[..., bone, :, :]
            scales = np.linalg.norm(local[..., :3, :3], axis=-2).clip(1e-6)
            scales[..., 0] *= np.copysign(1, np.linalg.det(local[..., :3, :3]))
            parts.append((local[..., :3, 3], squared_up(local[..., :3, :3] / scales[..., None, :]), scales))
            kept[..., bone, :, :] = above @ composed(*parts[-1])
        translations, rotations, scales = (np.stack(part, axis=world.ndim - 3) for part in zip(*parts))
        return translations, rotations, scales

    def world(self, local: Array) -> Array:
        world = local.copy()
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                world[..., bone, :, :] = world[..., parent, :, :] @ local[..., bone, :, :]
        return world

    def key_columns(self) -> list[slice]:
        """Of a clip's values, for each skin."""
        ends = np.cumsum([0, *(len(skin.keys) for skin in self.skins)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def posed(self, clip: Clip, frame: int) -> list[Array]:
        """Each skin's (V, 3) vertices."""
        moves, posed = (clip.poses[frame] @ np.linalg.inv(self.rest))[:, :3], []
        for skin, columns in zip(self.skins, self.key_columns()):
            rest = skin.vertices + sum(
                value * key for value, key in zip(clip.values[frame, columns], skin.keys.values())
            )
            blended = np.tensordot(skin.weights, moves.astype(np.float32), 1)
            posed.append(rotated(blended[..., :3], rest) + blended[..., 3])
        return posed


def composed(translations: Array, rotations: Array, scales: Array | float = 1.0) -> Array:
    matrices = np.zeros((*rotations.shape[:-2], 4, 4))
    matrices[..., :3, :3] = rotations * np.atleast_1d(scales)[..., None, :]
    matrices[..., :3, 3], matrices[..., 3, 3] = translations, 1
    return matrices


def squared_up(axes: Array) -> Array:
    """(..., 3, 3) rotations that keep the direction of Y, which is along a bone."""
    y = unit(axes[..., 1])
    z = unit(np.cross(axes[..., 0], y))
    return np.stack([np.cross(y, z), y, z], axis=-1)


def euler_angles(rotations: Array) -> Array:
    """(F, 3) radians about X, then Y, then Z, with the least change between the (F, 3, 3) rotations."""
    z = np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])
    rest = matrices_from_rotvecs(np.outer(-z, (0, 0, 1))) @ rotations
    first = np.c_[np.arctan2(-rest[:, 1, 2], rest[:, 1, 1]), np.arctan2(-rest[:, 2, 0], rest[:, 0, 0]), z]
    second = np.pi + first * (1, -1, 1)
    stay, change = (np.cos(each[1:] - first[:-1]).sum(axis=1) for each in (first, second))
    return np.unwrap(np.where(np.logical_xor.accumulate(np.r_[False, change > stay])[:, None], second, first), axis=0)


def from_euler_angles(angles: Array) -> Array:
    x, y, z = (matrices_from_rotvecs(np.outer(angle, axis)) for angle, axis in zip(angles.T, np.eye(3)))
    return z @ y @ x


def with_root(figure: Figure, rate: float) -> Figure:
    """With a top bone that travels on the floor under the hips, and turns with them. The skin moves as before."""
    spare = figure.parents.count(-1) == 1 and figure.hips and not any(skin.weights[:, 0].any() for skin in figure.skins)
    if not (spare and abs(figure.rest[0, 2, 3]) < 0.1 * figure.rest[figure.hips, 2, 3]):
        name = next(
            name for name in (ROOT + "_motion" * n for n in range(len(figure.bones) + 1)) if name not in figure.bones
        )
        figure = Figure(
            figure.name,
            [name, *figure.bones],
            [-1, *(parent + 1 for parent in figure.parents)],
            np.r_[np.eye(4)[None], figure.rest],
            np.r_[0.3 * abs(figure.rest[figure.hips, 2, 3]) + 1e-3, figure.lengths],
            figure.hips + 1,
            [replace(skin, weights=np.pad(skin.weights, ((0, 0), (1, 0)))) for skin in figure.skins],
            [replace(clip, poses=np.pad(clip.poses, ((0, 0), (1, 0), (0, 0), (0, 0)))) for clip in figure.clips],
        )
    clips, rest = [], figure.rest[figure.hips]
    for clip in figure.clips:
        poses = clip.poses.copy()
        turns = poses[:, figure.hips, :3, :3] @ rest[:3, :3].T
        facing = smoothed(
            np.c_[turns[:, 0, 0] + turns[:, 1, 1], turns[:, 1, 0] - turns[:, 0, 1]], HEADING_SECONDS * rate
        )
        headings = matrices_from_rotvecs(np.outer(np.arctan2(facing[:, 1], facing[:, 0]), (0, 0, 1)))
        poses[:, 0] = (
            composed((poses[:, figure.hips, :3, 3] - headings @ rest[:3, 3]) * (1, 1, 0), headings) @ figure.rest[0]
        )
        clips.append(replace(clip, poses=poses))
    return replace(figure, clips=clips)


def centred(figures: list[Figure]) -> list[Figure]:
    """Each clip of the first figure starts with its hips over the origin, and the other figures move along."""
    starts = [clip.poses[0, figures[0].hips, :3, 3] * (1, 1, 0) for clip in figures[0].clips]
    shifts = [composed(-start, np.eye(3)) for start in starts]
    return [
        replace(figure, clips=[replace(clip, poses=shift @ clip.poses) for clip, shift in zip(figure.clips, shifts)])
        for figure in figures
    ]


def transferred(clip: Clip, source_rest: Array, figure: Figure) -> Clip:
    """A clip of like bones that have another (B, 4, 4) rest. Turns stay, and travel scales with the hips' height."""
    turns = clip.poses[..., :3, :3] @ source_rest[:, :3, :3].swapaxes(1, 2)
    rest, heads = (
        figure.rest[:, :3, 3],
        clip.poses[..., :3, 3] * figure.rest[figure.hips, 2, 3] / source_rest[figure.hips, 2, 3],
    )
    for bone, parent in enumerate(figure.parents):
        if parent >= 0:
            heads[:, bone] = heads[:, parent] + turns[:, parent] @ (rest[bone] - rest[parent])
    return replace(clip, poses=composed(heads, turns @ figure.rest[:, :3, :3]))


def with_unit_keys(figure: Figure) -> Figure:
    """With every shape key between zero and one, where some importers clamp them. One that goes below gets a twin."""
    values, skins, columns, factors = (
        np.concatenate([clip.values for clip in figure.clips]),
        [],
        list[int](),
        list[float](),
    )
    for skin, own in zip(figure.skins, figure.key_columns()):
        keys = {}
        for column, (name, offsets) in enumerate(skin.keys.items(), own.start):
            lowest, highest = np.floor(values[:, column].min() + 1e-4), max(1, np.ceil(values[:, column].max()))
            for suffix, factor in {"": highest, NEGATIVE: lowest}.items() if lowest < 0 else [("", highest)]:
                keys[name + suffix], columns, factors = factor * offsets, [*columns, column], [*factors, factor]
        skins.append(replace(skin, keys=keys))
    clips = [replace(clip, values=(clip.values[:, columns] / factors).clip(0, 1)) for clip in figure.clips]
    return replace(figure, skins=skins, clips=clips)
