"""A skeleton of B bones and its clips, in metres with Z up. Matrices are in the world unless called local."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.filters import KERNEL_SIGMAS, smoothed
from ..geometry.rotations import matrices_from_rotvecs, rotated
from ..geometry.vectors import unit

SMALLEST_SCALE = 1e-6  # a bone that is scaled to nothing must still have an inverse
ON_FLOOR = (1, 1, 0)  # a position times this lies on the floor

ROOT_NAME = "root"
HIGHEST_ROOT = 0.1  # of the hips' height; a top bone that is further off the floor is no root
ROOT_LENGTH = 0.3  # of the hips' height; it only sets how an added root is drawn
SHORTEST_BONE = 1e-3  # metres, because Blender deletes a bone of no length
HEADING_SECONDS = 0.25  # the standard deviation of the smoothing that keeps the hips' sway out of the root's heading
SAME_ROTATION = 1e-3  # between the entries of two rotation matrices, which is about 0.06°

NEGATIVE_SUFFIX = " negative"  # ends the name of a shape key's twin
NEGLIGIBLE_VALUE = 1e-4  # a shape key that goes no further below zero needs no twin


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
    keys: dict[str, Array]  # each shape key's (V, 3) offsets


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

    def local(self, world: Array) -> LocalTransforms:
        """Decompose (..., B, 4, 4) matrices in the world into local transforms.

        Shear is lost. Each bone is taken relative to its parent without that shear, so the joints stay in place.
        """
        recomposed = np.empty(world.shape)
        bones = []
        for bone, parent in enumerate(self.parents):
            world_from_parent = recomposed[..., parent, :, :] if parent >= 0 else np.eye(4)
            transform = _decomposed(np.linalg.inv(world_from_parent) @ world[..., bone, :, :])
            recomposed[..., bone, :, :] = world_from_parent @ composed(*transform)
            bones.append(transform)
        return LocalTransforms(
            translations=np.stack([bone.translations for bone in bones], axis=-2),
            rotations=np.stack([bone.rotations for bone in bones], axis=-3),
            scales=np.stack([bone.scales for bone in bones], axis=-2),
        )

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
    return LocalTransforms(matrices[..., :3, 3], orthonormalised(axes / scales[..., None, :]), scales)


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
    without_z = _about_z(-z) @ rotations  # x and y then suit this z, even in gimbal lock, where z is arbitrary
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


def _about_z(angles: Array) -> Array:
    return matrices_from_rotvecs(np.outer(angles, (0, 0, 1)))


def with_root(figure: Figure, rate: float) -> Figure:
    """Return the figure with root motion: its top bone travels on the floor under the hips, and faces as they do.

    A root is added if the figure has none to spare. The skin moves as before.
    """
    if not _has_spare_root(figure):
        figure = _with_added_root(figure)
    clips = []
    for clip in figure.clips:
        poses = clip.poses.copy()
        poses[:, 0] = _root_motion(poses[:, figure.hips], figure.rest[figure.hips], rate) @ figure.rest[0]
        clips.append(replace(clip, poses=poses))
    return replace(figure, clips=clips)


def _has_spare_root(figure: Figure) -> bool:
    """Say whether all bones hang from the first, and that one lies on the floor and moves no skin."""
    if figure.parents.count(-1) != 1 or figure.hips == 0:
        return False
    moves_skin = any(skin.weights[:, 0].any() for skin in figure.skins)
    heights = figure.rest[:, 2, 3]
    return not moves_skin and abs(heights[0]) < HIGHEST_ROOT * heights[figure.hips]


def _with_added_root(figure: Figure) -> Figure:
    """Return the figure with a first bone at the origin, whose poses are still to be filled in."""
    name = ROOT_NAME
    while name in figure.bones:
        name += "_motion"
    length = ROOT_LENGTH * abs(figure.rest[figure.hips, 2, 3]) + SHORTEST_BONE
    return Figure(
        name=figure.name,
        bones=[name, *figure.bones],
        parents=[-1, *(parent + 1 for parent in figure.parents)],
        rest=np.r_[np.eye(4)[None], figure.rest],
        lengths=np.r_[length, figure.lengths],
        hips=figure.hips + 1,
        skins=[replace(skin, weights=np.insert(skin.weights, 0, 0, axis=1)) for skin in figure.skins],
        clips=[replace(clip, poses=np.insert(clip.poses, 0, 0, axis=1)) for clip in figure.clips],
    )


def _root_motion(hips: Array, hips_at_rest: Array, rate: float) -> Array:
    """Return the (F, 4, 4) part of the hips' motion from rest that is travel on the floor and rotation about Z.

    The rotation about Z that is nearest to a rotation R has the angle atan2(R₁₀ − R₀₁, R₀₀ + R₁₁).
    """
    from_rest = hips[:, :3, :3] @ hips_at_rest[:3, :3].T
    cosines = from_rest[:, 0, 0] + from_rest[:, 1, 1]
    sines = from_rest[:, 1, 0] - from_rest[:, 0, 1]
    is_cycle = len(hips) > 1 and np.allclose(from_rest[0], from_rest[-1], atol=SAME_ROTATION)
    facing = (_smoothed_cycle if is_cycle else smoothed)(np.c_[cosines, sines], HEADING_SECONDS * rate)
    headings = _about_z(np.arctan2(facing[:, 1], facing[:, 0]))
    travel = (hips[:, :3, 3] - headings @ hips_at_rest[:3, 3]) * ON_FLOOR
    return composed(travel, headings)


def _smoothed_cycle(values: Array, sigma: float) -> Array:
    """Blur (F, N) values whose last repeats their first, so that it still does.

    An engine adds up the root's turns from cycle to cycle, so any gap there would steer a straight walk in a circle.
    """
    margin = int(KERNEL_SIGMAS * sigma) + 1
    repeated = np.pad(values[:-1], ((margin, margin + 1), (0, 0)), "wrap")
    return smoothed(repeated, sigma)[margin:-margin]


def centred(figures: list[Figure]) -> list[Figure]:
    """Shift each clip of the first figure to start with its hips over the origin, and the other figures with it."""
    starts = [clip.poses[0, figures[0].hips, :3, 3] * ON_FLOOR for clip in figures[0].clips]
    return [shifted(figure, -np.array(starts)) for figure in figures]


def shifted(figure: Figure, offsets: Array) -> Figure:
    """Move the figure's C clips by (C, 3) offsets, or all by the same (3,)."""
    shifts = [composed(offset, np.eye(3)) for offset in np.broadcast_to(offsets, (len(figure.clips), 3))]
    return replace(figure, clips=[replace(clip, poses=shift @ clip.poses) for clip, shift in zip(figure.clips, shifts)])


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


def with_unit_keys(figure: Figure) -> Figure:
    """Return the figure with every shape key's values between zero and one, where some importers clamp them.

    A key's offsets are multiplied by a factor, and its values divided by it. One that goes below zero gets a twin with
    a negative factor.
    """
    all_values = np.concatenate([clip.values for clip in figure.clips])
    skins = []
    columns = []  # for each new key, the old one that it comes from
    factors = []
    for skin, skin_columns in zip(figure.skins, figure.key_columns()):
        keys = {}
        for column, (name, offsets) in enumerate(skin.keys.items(), skin_columns.start):
            for new_name, factor in _unit_factors(name, all_values[:, column]).items():
                keys[new_name] = factor * offsets
                columns.append(column)
                factors.append(factor)
        skins.append(replace(skin, keys=keys))
    clips = [replace(clip, values=(clip.values[:, columns] / factors).clip(0, 1)) for clip in figure.clips]
    return replace(figure, skins=skins, clips=clips)


def _unit_factors(name: str, values: Array) -> dict[str, float]:
    """Return the whole-number factors of a shape key that takes these values and of any twin, by their names."""
    factors = {name: max(1, np.ceil(values.max()))}
    lowest = np.floor(values.min() + NEGLIGIBLE_VALUE)
    if lowest < 0:
        factors[name + NEGATIVE_SUFFIX] = lowest
    return factors
