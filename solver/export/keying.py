"""Key reduction: a clip as piecewise linear curves, with as few keys as a tolerance on the skin allows.

Each curve is simplified by the Ramer–Douglas–Peucker algorithm. An error δ in a bone's angle or scale moves skin by at
most δ times its lever arm, so those curves get the tolerance over that length. The bones' errors add up along a limb,
but seldom all the same way. So the reduced clip is played back, and reduced again more tightly until the skin is close.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Array
from ..geometry.filters import resampled
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, without_sign_jumps
from ..geometry.vectors import unit
from .clips import Clip, Figure, Skin, composed, euler_angles, from_euler_angles

STILL = 1e-5  # in a curve's own unit; one that changes by less is constant but for rounding, and has two keys
SHAPE_SHARE = 0.4  # of the tolerance goes to the shape keys, if there are any, and the rest to the bones
# A round that fails scales the curves' tolerance by allowed / worst, within these bounds.
LEAST_TIGHTENING = 0.7  # so that few rounds are needed
MOST_TIGHTENING = 0.3  # so that one large error does not cost many needless keys
FINEST_TOLERANCE = STILL / 100  # metres; below it only rounding is left, which no further key removes
SHORTEST_LEVER = 1e-3  # metres, for a bone that moves no skin

_ErrorMeasure = Callable[[Array], Array]  # gives the (F,) errors of a curve's (F, N) residuals


@dataclass(frozen=True, eq=False)
class Curve:
    """N channels that share their keys, and run on straight lines between those."""

    values: Array  # (F, N) exact, at every frame
    frames: Array  # (K,) those that are keyed

    @property
    def keys(self) -> Array:
        """(K, N) the values at the keyed frames."""
        return self.values[self.frames]

    def played(self) -> Array:
        """Return the (F, N) values that interpolating the keys gives."""
        key_positions = np.interp(np.arange(len(self.values)), self.frames, np.arange(len(self.frames)))
        return resampled(self.keys, key_positions)


@dataclass(frozen=True, eq=False)
class ClipCurves:
    """A clip's curves: those of each bone within its parent, and those of each skin's shape keys."""

    translations: list[Curve]
    rotations: list[Curve]  # quaternions, wxyz, and then XYZ Euler angles if those were asked for
    scales: list[Curve]
    shapes: list[Curve]


def keyed(figure: Figure, clip: Clip, tolerance: float | None, euler: bool = False) -> ClipCurves:
    """Return the clip's curves, with keys dropped while no vertex moves by more than `tolerance` metres in any frame.

    That holds whether the quaternions or the Euler angles are interpolated. Without a tolerance, every frame is keyed.
    """
    translations, matrices, scales = figure.local(clip.poses)
    bones = range(len(figure.bones))
    dense = ClipCurves(
        translations=[_dense_curve(translations[:, bone]) for bone in bones],
        rotations=[_dense_curve(_rotation_channels(matrices[:, bone], euler)) for bone in bones],
        scales=[_dense_curve(scales[:, bone]) for bone in bones],
        shapes=[_dense_curve(clip.values[:, columns]) for columns in figure.key_columns()],
    )
    if tolerance is None:
        return dense
    exact_poses = figure.world(composed(translations, matrices, scales))
    return _reduce_keys(figure, dense, exact_poses, tolerance)


def _rotation_channels(matrices: Array, euler: bool) -> Array:
    """Return (F, 3, 3) rotations as continuous (F, 4) quaternions, or as (F, 7) with their Euler angles."""
    quaternions = without_sign_jumps(quaternions_from_matrices(matrices))
    return np.c_[quaternions, euler_angles(matrices)] if euler else quaternions


def _dense_curve(values: Array) -> Curve:
    """Key every frame of (F, N) values, or only the ends if they are constant."""
    if (np.ptp(values, axis=0) > STILL).any():
        return Curve(values, np.arange(len(values)))
    return _straight_curve(values)


def _straight_curve(values: Array) -> Curve:
    return Curve(values, np.unique([0, len(values) - 1]))


def _reduce_keys(figure: Figure, dense: ClipCurves, exact_poses: Array, tolerance: float) -> ClipCurves:
    """Return the curves with fewer keys. `exact_poses` (F, B, 4, 4) is what the bones' curves should play back."""
    shape_share = SHAPE_SHARE if any(skin.keys for skin in figure.skins) else 0.0
    shapes = [
        _simplified(curve, _shape_error(skin), shape_share * tolerance)
        for curve, skin in zip(dense.shapes, figure.skins)
    ]

    corners = _skin_boxes(figure)
    levers = _lever_arms(figure, corners)
    allowed = (1 - shape_share) * tolerance
    per_curve = allowed
    while True:
        lever_tolerances = [per_curve / lever for lever in levers]
        reduced = ClipCurves(
            translations=[_simplified(curve, _distance, per_curve) for curve in dense.translations],
            rotations=[_simplified(curve, _angle, limit) for curve, limit in zip(dense.rotations, lever_tolerances)],
            scales=[_simplified(curve, _distance, limit) for curve, limit in zip(dense.scales, lever_tolerances)],
            shapes=shapes,
        )
        worst = _worst_skin_error(figure, reduced, exact_poses, corners)
        if worst <= allowed or per_curve < FINEST_TOLERANCE:
            return reduced
        per_curve *= min(LEAST_TIGHTENING, max(allowed / worst, MOST_TIGHTENING))


def _simplified(dense: Curve, measure: _ErrorMeasure, tolerance: float) -> Curve:
    """Ramer–Douglas–Peucker: key the ends, and then split each segment that errs too far where it errs most.

    All segments are split at once, so a round is a few operations on whole arrays.
    """
    values = dense.values
    curve = _straight_curve(values)
    errors = measure(curve.played() - values)
    while errors.max() > tolerance:
        segment_lengths = np.diff(curve.frames, append=len(values))
        segment_peaks = np.maximum.reduceat(errors, curve.frames).repeat(segment_lengths)
        new_keys = np.flatnonzero((errors == segment_peaks) & (errors > tolerance))
        curve = Curve(values, np.union1d(curve.frames, new_keys))
        errors = measure(curve.played() - values)
    return curve


def _distance(residuals: Array) -> Array:
    return np.linalg.norm(residuals, axis=1)


def _angle(residuals: Array) -> Array:
    """Return the radians by which the worse form of a rotation errs. Close quaternions are 2 ‖Δq‖ apart in angle."""
    return np.maximum(2 * _distance(residuals[:, :4]), _distance(residuals[:, 4:]))


def _shape_error(skin: Skin) -> _ErrorMeasure:
    """Return a measure that bounds the metres by which residuals r in the K shape keys move any vertex.

    error = max over groups g of Σₖ |rₖ| dₖg

    A group is the vertices that one key moves more than any other key does, and dₖg is key k's largest offset in it.
    """
    if not skin.keys:
        return _distance
    offset_lengths = np.array([np.linalg.norm(offsets, axis=1) for offsets in skin.keys.values()])
    groups = offset_lengths.argmax(axis=0)
    largest_offsets = np.transpose([offset_lengths[:, groups == group].max(axis=1) for group in np.unique(groups)])
    return lambda residuals: (np.abs(residuals) @ largest_offsets).max(axis=1)


def _skin_boxes(figure: Figure) -> Array:
    """Return the (B, 4, 8) homogeneous corners of a box in each bone's space, around its head and the skin it moves.

    A vertex's error is a convex function of its place, so none errs more than a corner.
    """
    boxes = []
    for bone, bone_from_world in enumerate(np.linalg.inv(figure.rest)):
        moved = [skin.vertices[skin.weights[:, bone] > 0] for skin in figure.skins]
        vertices = np.concatenate([*moved, np.empty((0, 3))])  # a figure may have no skins
        head = np.zeros((1, 3))
        points = np.r_[head, vertices @ bone_from_world[:3, :3].T + bone_from_world[:3, 3]]
        bounds = zip(points.min(axis=0), points.max(axis=0))
        boxes.append(np.transpose([(*corner, 1) for corner in product(*bounds)]))
    return np.array(boxes)


def _lever_arms(figure: Figure, corners: Array) -> Array:
    """Return (B,) metres from each bone's head, along the bones below it, to the furthest skin that rotates with it."""
    levers = np.linalg.norm(corners[:, :3], axis=1).max(axis=1)
    heads = figure.rest[:, :3, 3]
    for bone in reversed(range(len(figure.parents))):
        parent = figure.parents[bone]
        if parent >= 0:
            levers[parent] = max(levers[parent], levers[bone] + np.linalg.norm(heads[bone] - heads[parent]))
    return levers.clip(SHORTEST_LEVER)


def _worst_skin_error(figure: Figure, curves: ClipCurves, exact_poses: Array, corners: Array) -> float:
    """Play the bones' curves with each form of their rotations, and return the most metres by which a corner errs."""
    translations = _played(curves.translations)
    channels = _played(curves.rotations)
    scales = _played(curves.scales)
    forms = [matrices_from_quaternions(unit(channels[..., :4]))]
    angles = channels[..., 4:]
    if angles.size:
        forms.append(from_euler_angles(angles.reshape(-1, 3)).reshape(forms[0].shape))

    errors = []
    for rotations in forms:
        poses = figure.world(composed(translations, rotations, scales))
        errors.append(np.linalg.norm((poses - exact_poses) @ corners, axis=2).max())
    return max(errors)


def _played(curves: list[Curve]) -> Array:
    """Return the (F, B, N) values of one curve for each bone."""
    return np.stack([curve.played() for curve in curves], axis=1)
