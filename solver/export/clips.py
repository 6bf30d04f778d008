"""A skeleton of B bones and its clips, in metres with Z up. Matrices are in the world unless called local."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.rotations import about_z, matrices_from_rotvecs, rotated
from ..geometry.vectors import unit

SMALLEST_SCALE = 1e-6  # a bone that is scaled to nothing must still have an inverse
ON_FLOOR = (1, 1, 0)  # a position times this lies on the floor


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    poses: Array  # (F, B, 4, 4)
    values: Array  # (F, K) of the shape keys of all meshes, one mesh after another
    repeats: bool = False  # whether an engine is to play it as a loop
    is_authored: bool = False  # whether it came as a skeleton's animation, and was not made a loop here


class KeyKind(IntEnum):
    """What a shape key is for. A file has them in this order, so the keys that every export has keep their places."""

    CORRECTIVE = auto()
    VOLUME = auto()
    JIGGLE = auto()
    TISSUE = auto()
    MIXED = auto()  # of all those, where their count is limited
    ARTISTS = auto()
    FACE = auto()
    TAKES_OWN = auto()


FLESH_KINDS = (KeyKind.CORRECTIVE, KeyKind.VOLUME, KeyKind.JIGGLE, KeyKind.TISSUE, KeyKind.MIXED)


class KeyTraits(NamedTuple):
    kind: KeyKind = KeyKind.ARTISTS
    limits: tuple[float, float] | None = (0, 1)  # of its values; None if its size is to decide them
    resting: float = 0  # its value while no clip plays
    face_rank: int | None = None  # among the keys that a face plays, from 0 for the most telling; None if none does

    @property
    def is_flesh(self) -> bool:
        return self.kind in FLESH_KINDS

    def rank(self, name: str) -> tuple[int, str]:
        """Return what keys are sorted by. The scene's order of the flesh's keys depends on what was done first."""
        return self.kind, name if self.is_flesh else ""


@dataclass(frozen=True, eq=False)
class Skin:
    """One mesh at rest."""

    name: str
    vertices: Array  # (V, 3)
    weights: Array  # (V, B)
    keys: dict[str, Array]  # each shape key's (V, 3) offsets
    traits: Mapping[str, KeyTraits] = field(default_factory=dict)  # of the keys, by their names
    has_key_normals: bool = False  # whether the file is to say how each key changes the normals

    def traits_of(self, name: str) -> KeyTraits:
        return self.traits.get(name, KeyTraits())

    @property
    def are_flesh(self) -> list[bool]:
        """Whether each key is one by which Fleshout moves the flesh in any clip."""
        return [self.traits_of(name).is_flesh for name in self.keys]


class LocalTransforms(NamedTuple):
    """Each bone's transform within its parent, as the product translation × rotation × scale."""

    translations: Array  # (..., B, 3)
    rotations: Array  # (..., B, 3, 3)
    scales: Array  # (..., B, 3)


@dataclass(frozen=True, eq=False)
class Figure:
    """A skeleton with the meshes that it deforms and the clips that it plays."""

    name: str
    bones: list[str]  # parents first
    parents: list[int]  # -1 for none
    rest: Array  # (B, 4, 4) without scale
    lengths: Array  # (B,)
    hips: int  # the index of the bone that carries the body
    skins: list[Skin]
    clips: list[Clip]
    joints: Mapping[str, str] = field(default_factory=dict)  # the bone for each of a humanoid's joints, where known

    def local(self, world: Array) -> LocalTransforms:
        """Decompose (..., B, 4, 4) matrices in the world into local transforms.

        Shear is lost. Each bone is taken relative to its parent without that shear, so the joints stay in place.
        """
        bones = list(self.local_by_bone(world))
        return LocalTransforms(
            translations=np.stack([bone.translations for bone in bones], axis=-2),
            rotations=np.stack([bone.rotations for bone in bones], axis=-3),
            scales=np.stack([bone.scales for bone in bones], axis=-2),
        )

    def local_by_bone(self, world: Array) -> Iterator[LocalTransforms]:
        """Yield what `local` gives, for one bone after another. Only the parents of bones to come are kept."""
        last_children = {parent: bone for bone, parent in enumerate(self.parents)}
        recomposed = {-1: np.eye(4)}
        for bone, parent in enumerate(self.parents):
            world_from_parent = recomposed.pop(parent) if bone == last_children[parent] else recomposed[parent]
            transform = _decomposed(np.linalg.inv(world_from_parent) @ world[..., bone, :, :])
            if bone in last_children:
                recomposed[bone] = world_from_parent @ composed(*transform)
            yield transform

    def world(self, local: Array) -> Array:
        """Return (..., B, 4, 4) matrices in the world from local ones, by forward kinematics."""
        world = local.copy()
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                world[..., bone, :, :] = world[..., parent, :, :] @ local[..., bone, :, :]
        return world

    def key_columns(self) -> list[slice]:
        """Return each skin's columns in a clip's values."""
        edges = np.cumsum([0, *(len(skin.keys) for skin in self.skins)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def posed(self, clip: Clip, frame: int) -> list[Array]:
        """Return each skin's (V, 3) vertices, by linear blend skinning.

        v′ = Σ over bones of weight × pose × rest⁻¹ × (v + Σ over shape keys of value × offset)
        """
        skinning = (clip.poses[frame] @ np.linalg.inv(self.rest))[:, :3].astype(np.float32)
        posed = []
        for skin, columns in zip(self.skins, self.key_columns()):
            values = clip.values[frame, columns]
            shaped = skin.vertices + sum(value * offsets for value, offsets in zip(values, skin.keys.values()))
            blended = np.tensordot(skin.weights, skinning, 1)
            posed.append(rotated(blended[..., :3], shaped) + blended[..., 3])
        return posed


def composed(translations: Array, rotations: Array, scales: Array | float = 1.0) -> Array:
    """Return (..., 4, 4) matrices from (..., 3) translations, (..., 3, 3) rotations and (..., 3) scales."""
    matrices = np.zeros((*rotations.shape[:-2], 4, 4))
    matrices[..., :3, :3] = rotations * np.atleast_1d(scales)[..., None, :]
    matrices[..., :3, 3] = translations
    matrices[..., 3, 3] = 1
    return matrices


def _decomposed(matrices: Array) -> LocalTransforms:
    """Undo `composed`. A reflection becomes a negative scale along X."""
    axes = matrices[..., :3, :3]
    scales = np.linalg.norm(axes, axis=-2).clip(SMALLEST_SCALE)
    scales[..., 0] *= np.copysign(1, np.linalg.det(axes))
    return LocalTransforms(matrices[..., :3, 3].copy(), orthonormalised(axes / scales[..., None, :]), scales)


def orthonormalised(axes: Array) -> Array:
    """Orthonormalise (..., 3, 3) columns by Gram–Schmidt. Y keeps its direction, since it runs along the bone."""
    y = unit(axes[..., 1])
    z = unit(np.cross(axes[..., 0], y))
    return np.stack([np.cross(y, z), y, z], axis=-1)


def euler_angles(rotations: Array) -> Array:
    """Return continuous (F, 3) radians x, y and z such that each of the (F, 3, 3) rotations is Rz Ry Rx.

    A rotation has two solutions, (x, y, z) and (π + x, π − y, π + z). Each frame takes the one nearer the frame before.
    """
    z = np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])
    without_z = about_z(-z) @ rotations  # x and y then suit this z, even in gimbal lock, where z is arbitrary
    x = np.arctan2(-without_z[:, 1, 2], without_z[:, 1, 1])
    y = np.arctan2(-without_z[:, 2, 0], without_z[:, 0, 0])
    first = np.c_[x, y, z]
    second = np.pi + first * (1, -1, 1)

    likeness_if_kept = np.cos(first[1:] - first[:-1]).sum(axis=1)
    likeness_if_switched = np.cos(second[1:] - first[:-1]).sum(axis=1)
    switches = np.r_[False, likeness_if_switched > likeness_if_kept]
    takes_second = np.logical_xor.accumulate(switches)
    return np.unwrap(np.where(takes_second[:, None], second, first), axis=0)


def from_euler_angles(angles: Array) -> Array:
    """Undo `euler_angles`."""
    x, y, z = (matrices_from_rotvecs(np.outer(angle, axis)) for angle, axis in zip(angles.T, np.eye(3)))
    return z @ y @ x


def centred(figures: list[Figure]) -> list[Figure]:
    """Shift each clip of the first figure to start with its hips over the origin, and the other figures with it."""
    starts = [clip.poses[0, figures[0].hips, :3, 3] * ON_FLOOR for clip in figures[0].clips]
    shifts = np.array([composed(-start, np.eye(3)) for start in starts])
    return [with_clips_moved(figure, shifts) for figure in figures]


def with_clips_moved(figure: Figure, transforms: Array) -> Figure:
    """Move the figure's C clips by (C, 4, 4) transforms, or all by the same (4, 4)."""
    by_clip = np.broadcast_to(transforms, (len(figure.clips), 4, 4))
    return replace(figure, clips=[replace(clip, poses=move @ clip.poses) for clip, move in zip(figure.clips, by_clip)])


def in_axes(figure: Figure, axes: Array) -> Figure:
    """Return the whole figure, at rest and in its clips, turned by a (3, 3) rotation."""
    turn = composed(np.zeros(3), axes)
    onto = axes.T.astype(np.float32)
    skins = [
        replace(skin, vertices=skin.vertices @ onto, keys={name: offsets @ onto for name, offsets in skin.keys.items()})
        for skin in figure.skins
    ]
    return replace(with_clips_moved(figure, turn), rest=turn @ figure.rest, skins=skins)


def transferred(clip: Clip, source_rest: Array, figure: Figure) -> Clip:
    """Put a clip on the figure, from the same bones with another (B, 4, 4) rest pose.

    Each bone keeps its rotation from rest, and travel scales with the hips' height.
    """
    from_rest = clip.poses[..., :3, :3] @ source_rest[:, :3, :3].swapaxes(1, 2)
    rest_heads = figure.rest[:, :3, 3]
    heads = clip.poses[..., :3, 3] * rest_heads[figure.hips, 2] / source_rest[figure.hips, 2, 3]
    for bone, parent in enumerate(figure.parents):
        if parent >= 0:
            heads[:, bone] = heads[:, parent] + from_rest[:, parent] @ (rest_heads[bone] - rest_heads[parent])
    return replace(clip, poses=composed(heads, from_rest @ figure.rest[:, :3, :3]))
