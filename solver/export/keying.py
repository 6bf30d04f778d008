"""Key reduction: a clip as piecewise linear curves, with as few keys as a tolerance on the skin allows.

Each curve is simplified by the Ramer–Douglas–Peucker algorithm. An error δ in a bone's angle or scale moves skin by at
most δ times its lever arm, so those curves get the tolerance over that length. The bones' errors add up along a limb,
but seldom all the same way. So the reduced clip is played back, and reduced again more tightly until the skin is close.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, product

import numpy as np

from ..arrays import Array
from ..geometry.filters import resampled
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, without_sign_jumps
from ..geometry.vectors import length, unit
from ..runtime.progress_shares import Advance, advancing, in_shares, share_of, unwatched
from .clips import Clip, Figure, Skin, composed, euler_angles, from_euler_angles

STILL = 1e-5  # in a curve's own unit; one that changes by less is constant but for rounding, and has two keys
SHAPE_SHARE = 0.4  # of the tolerance goes to the shape keys, if there are any, and the rest to the bones
# A round that fails scales the curves' tolerance by allowed / worst, within these bounds.
LEAST_TIGHTENING = 0.7  # so that few rounds are needed
MOST_TIGHTENING = 0.3  # so that one large error does not cost many needless keys
FINEST_TOLERANCE = STILL / 100  # metres; below it only rounding is left, which no further key removes
SHAPES_DONE = 0.25  # the share of a reduction's time after which the shape keys are done, and the bones begin
LONG_SEGMENT = 1000  # frames
DENSE_SHARE = 0.2  # of the time goes to the exact curves, if they are then reduced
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


def keyed(
    figure: Figure, clip: Clip, tolerance: float | None, euler: bool = False, advance: Advance = unwatched
) -> ClipCurves:
    """Return the clip's curves, with keys dropped while no vertex moves by more than `tolerance` metres in any frame.

    That holds whether the quaternions or the Euler angles are interpolated. Without a tolerance, every frame is keyed.
    """
    dense_share = 1 if tolerance is None else DENSE_SHARE
    dense = ClipCurves([], [], [], shapes=[_dense_curve(clip.values[:, columns]) for columns in figure.key_columns()])
    bones = advancing(figure.bones, share_of(advance, 0, dense_share))
    for _, (translations, matrices, scales) in zip(bones, figure.local_by_bone(clip.poses)):
        dense.translations.append(_dense_curve(translations))
        dense.rotations.append(_dense_curve(_rotation_channels(matrices, euler)))
        dense.scales.append(_dense_curve(scales))
    if tolerance is None:
        return dense
    return _reduce_keys(figure, dense, tolerance, share_of(advance, dense_share, 1))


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


def _reduce_keys(figure: Figure, dense: ClipCurves, tolerance: float, advance: Advance) -> ClipCurves:
    """Return the curves with fewer keys."""
    shape_share = SHAPE_SHARE if any(skin.keys for skin in figure.skins) else 0.0
    shapes = [
        _simplified(curve, _shape_error(skin), shape_share * tolerance, advance_skin)
        for curve, (skin, advance_skin) in zip(dense.shapes, in_shares(figure.skins, share_of(advance, 0, SHAPES_DONE)))
    ]

    corners = _skin_boxes(figure)
    levers = _lever_arms(figure, corners)
    allowed = (1 - shape_share) * tolerance
    per_curve = allowed
    advance = share_of(advance, SHAPES_DONE, 1)
    for round_number in count():  # how many there will be is unknown, so each gets half of the progress that is left
        advance_round = share_of(advance, 1 - 0.5**round_number, 1 - 0.5 ** (round_number + 1))
        reduced = ClipCurves([], [], [], shapes)
        for bone, lever in enumerate(advancing(levers, share_of(advance_round, 0, 0.5))):
            reduced.translations.append(_simplified(dense.translations[bone], _distance, per_curve))
            reduced.rotations.append(_simplified(dense.rotations[bone], _angle, per_curve / lever))
            reduced.scales.append(_simplified(dense.scales[bone], _distance, per_curve / lever))
        worst = _worst_skin_error(figure, reduced, corners, share_of(advance_round, 0.5, 1))
        if worst <= allowed or per_curve < FINEST_TOLERANCE:
            break
        per_curve *= min(LEAST_TIGHTENING, max(allowed / worst, MOST_TIGHTENING))
    return reduced


def _simplified(dense: Curve, measure: _ErrorMeasure, tolerance: float, advance: Advance = unwatched) -> Curve:
    """Ramer–Douglas–Peucker: key the ends, and then split each segment that errs too far where it errs most.

    All such segments are split at once, so a round is a few operations on whole arrays. A very long one is halved too.
    Otherwise a repeated motion would lose one cycle in each round, and take time by the square of its length.
    """
    values = dense.values
    keys = _straight_curve(values).frames
    frames = np.arange(len(values) - 1)  # those of the segments that may still err, each from its first key on
    while len(frames):
        segments = np.searchsorted(keys, frames, "right") - 1
        starts, ends = keys[segments], keys[segments + 1]
        fractions = ((frames - starts) / (ends - starts))[:, None]
        errors = measure(values[starts] * (1 - fractions) + values[ends] * fractions - values[frames])

        firsts = np.flatnonzero(frames == starts)
        peaks = np.maximum.reduceat(errors, firsts).repeat((ends - starts)[firsts])
        is_split = peaks > tolerance
        is_middle = (ends - starts > LONG_SEGMENT) & (frames == (starts + ends) // 2)
        keys = np.union1d(keys, frames[is_split & ((errors == peaks) | is_middle)])
        frames = frames[is_split]
        advance(np.log(len(keys)) / np.log(len(values)))  # a round about doubles the keys
    return Curve(values, keys)


def _distance(residuals: Array) -> Array:
    return length(residuals)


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


def _worst_skin_error(figure: Figure, curves: ClipCurves, corners: Array, advance: Advance) -> float:
    """Play the bones' curves with each form of their rotations, and return the most metres by which a corner errs."""
    last_children = {parent: bone for bone, parent in enumerate(figure.parents)}
    poses = {-1: np.eye(4)}  # (1 + forms, F, 4, 4) of the bones whose children are to come; the first is exact
    worst = 0.0
    for bone, parent in enumerate(advancing(figure.parents, advance)):
        of_parent = poses.pop(parent) if bone == last_children[parent] else poses[parent]
        of_bone = of_parent @ _local_forms(curves.translations[bone], curves.rotations[bone], curves.scales[bone])
        if bone in last_children:
            poses[bone] = of_bone
        errors = (of_bone[1:] - of_bone[0])[..., :3, :].reshape(-1, 4) @ corners[bone]
        worst = max(worst, np.square(errors).reshape(-1, 3, errors.shape[1]).sum(axis=1).max() ** 0.5)
    return worst


def _local_forms(translations: Curve, rotations: Curve, scales: Curve) -> Array:
    """Return a bone's (2 or 3, F, 4, 4) local matrices: exact, as its quaternions play, and as its Euler angles do."""
    exact = composed(translations.values, matrices_from_quaternions(rotations.values[:, :4]), scales.values)
    channels = rotations.played()
    forms = [matrices_from_quaternions(unit(channels[:, :4]))]
    if channels.shape[1] > 4:
        forms.append(from_euler_angles(channels[:, 4:]))
    return np.r_[exact[None], composed(translations.played(), np.array(forms), scales.played())]
