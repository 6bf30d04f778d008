"""A clip as curves with straight lines between their keys, and with as few keys as a tolerance allows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Array
from ..geometry.filters import resampled
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, without_sign_jumps
from ..geometry.vectors import unit
from .clips import Clip, Figure, Skin, composed, euler_angles, from_euler_angles

STILL = 1e-5  # a curve that changes by less has two keys
SHAPE_SHARE = 0.4  # of the tolerance, for the shape keys
TIGHTENING = 0.7


@dataclass(frozen=True, eq=False)
class Curve:
    values: Array  # (F, N) at every frame
    frames: Array  # (K,) those that are keyed

    @property
    def keys(self) -> Array:
        """(K, N)"""
        return self.values[self.frames]

    def played(self) -> Array:
        """(F, N)"""
        return resampled(self.keys, np.interp(np.arange(len(self.values)), self.frames, np.arange(len(self.frames))))


@dataclass(frozen=True, eq=False)
class Keyed:
    """Local curves for each bone, and the shape keys' for each skin."""

    translations: list[Curve]
    rotations: list[Curve]  # quaternions, wxyz, and then XYZ Euler angles if those were asked for
    scales: list[Curve]
    shapes: list[Curve]


def keyed(figure: Figure, clip: Clip, tolerance: float | None, euler: bool = False) -> Keyed:
    """No vertex moves by more than `tolerance` metres in any frame, whichever form of rotation is interpolated."""
    translations, matrices, scales = (part.swapaxes(0, 1) for part in figure.local(clip.poses))
    rotations = [without_sign_jumps(quaternions_from_matrices(each)) for each in matrices]
    rotations = [np.c_[q, euler_angles(m)] for q, m in zip(rotations, matrices)] if euler else rotations
    shapes = [clip.values[:, columns] for columns in figure.key_columns()]
    if tolerance is None:
        return Keyed(*(list(map(_whole, part)) for part in (translations, rotations, scales, shapes)))

    share = SHAPE_SHARE * any(skin.keys for skin in figure.skins)
    shape_curves = [_reduced(v, _shape_error(skin), share * tolerance) for v, skin in zip(shapes, figure.skins)]
    corners, exact = _skin_corners(figure), figure.world(composed(translations, matrices, scales).swapaxes(0, 1))
    levers, allowed = _levers(figure, corners), (1 - share) * tolerance
    each = allowed
    while True:  # the bones' errors add up along a limb, but seldom all the same way
        curves = Keyed(
            [_reduced(values, _length, each) for values in translations],
            [_reduced(values, _angle, each / lever) for values, lever in zip(rotations, levers)],
            [_reduced(values, _length, each / lever) for values, lever in zip(scales, levers)],
            shape_curves,
        )
        worst = max(np.linalg.norm((played - exact) @ corners, axis=2).max() for played in _played(figure, curves))
        if worst <= allowed or each < STILL / 100:
            return curves
        each *= min(TIGHTENING, max(allowed / worst, 0.3))


def _whole(values: Array) -> Curve:
    frames = np.arange(len(values))
    return Curve(values, frames if (np.ptp(values, axis=0) > STILL).any() else np.unique(frames[[0, -1]]))


def _reduced(values: Array, error: Callable[[Array], Array], tolerance: float) -> Curve:
    """By Douglas and Peucker: each stretch that strays too far gains a key where it strays most."""
    curve = Curve(values, np.unique([0, len(values) - 1]))
    while (errors := error(curve.played() - values)).max() > tolerance:
        peaks = np.maximum.reduceat(errors, curve.frames).repeat(np.diff(curve.frames, append=len(values)))
        curve = Curve(values, np.union1d(curve.frames, np.flatnonzero((errors == peaks) & (errors > tolerance))))
    return curve


def _length(misses: Array) -> Array:
    return np.linalg.norm(misses, axis=1)


def _angle(misses: Array) -> Array:
    return np.maximum(2 * _length(misses[:, :4]), _length(misses[:, 4:]))


def _shape_error(skin: Skin) -> Callable[[Array], Array]:
    """A bound on how far the (F, K) misses move any vertex, from groups of vertices that one key moves most."""
    if not skin.keys:
        return _length
    sizes = np.array([np.linalg.norm(offsets, axis=1) for offsets in skin.keys.values()])
    groups = sizes.argmax(axis=0)
    largest = np.transpose([sizes[:, groups == group].max(axis=1) for group in np.unique(groups)])
    return lambda misses: (np.abs(misses) @ largest).max(axis=1)


def _skin_corners(figure: Figure) -> Array:
    """(B, 4, 8) of a box in each bone's space around the skin that it moves. No vertex errs more than a corner."""
    corners = []
    for bone, inverse in enumerate(np.linalg.inv(figure.rest)):
        skin = np.concatenate([each.vertices[each.weights[:, bone] > 0] for each in figure.skins] + [np.empty((0, 3))])
        own = np.r_[np.zeros((1, 3)), skin @ inverse[:3, :3].T + inverse[:3, 3]]
        corners.append(np.transpose(list(product(*zip(own.min(axis=0), own.max(axis=0)), [1]))))
    return np.array(corners)


def _levers(figure: Figure, corners: Array) -> Array:
    """(B,) metres from each bone to the furthest skin that turns with it."""
    levers, heads = np.linalg.norm(corners[:, :3], axis=1).max(axis=1), figure.rest[:, :3, 3]
    for bone, parent in reversed(list(enumerate(figure.parents))):
        if parent >= 0:
            levers[parent] = max(levers[parent], levers[bone] + np.linalg.norm(heads[bone] - heads[parent]))
    return levers.clip(1e-3)


def _played(figure: Figure, curves: Keyed) -> list[Array]:
    """(F, B, 4, 4) for each form of the rotations."""
    translations, rotations, scales = (
        np.stack([curve.played() for curve in part], axis=1)
        for part in (curves.translations, curves.rotations, curves.scales)
    )
    forms = [matrices_from_quaternions(unit(rotations[..., :4]))]
    if rotations.shape[2] > 4:
        forms.append(from_euler_angles(rotations[..., 4:].reshape(-1, 3)).reshape(forms[0].shape))
    return [figure.world(composed(translations, form, scales)) for form in forms]
