"""Fit each rigid prop's pose to its markers, frame by frame, by Procrustes alignment."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..capture.take import Stage, Take
from ..data.props import Prop
from ..geometry.procrustes import rigid_alignment
from ..geometry.rotations import quaternions_from_matrices, without_sign_jumps

FEWEST_SEEN = 3  # markers; two leave the rotation about their line unknown


def fit_props(take: Take, stage: Stage, labels_by_prop: Mapping[str, Sequence[str]]) -> tuple[Prop, ...]:
    """Return the props whose markers have those labels. One that never shows enough of them has no frames."""
    props = []
    for name, labels in labels_by_prop.items():
        points = stage.to_scene(take.select(tuple(labels)).metres)
        props.append(_fit_prop(name, tuple(labels), points, take.first_frame))
    return tuple(props)


def _fit_prop(name: str, labels: tuple[str, ...], points: Array, first_frame: int) -> Prop:
    """`points` is (F, M, 3) metres in the scene, NaN where unseen. The frame that shows the most gives its shape."""
    seen = np.isfinite(points[..., 0])
    fullest = seen.sum(axis=1).argmax()
    rows = np.flatnonzero((seen & seen[fullest]).sum(axis=1) >= FEWEST_SEEN)
    if not len(rows):
        return Prop(name, labels, rows, np.zeros((0, 4)), np.zeros((0, 3)), radius=0.0)
    model = points[fullest] - np.nanmean(points[fullest], axis=0)
    rotations, positions = rigid_alignment(model, points[rows])
    from_first = without_sign_jumps(quaternions_from_matrices(rotations @ rotations[0].T))
    radius = float(np.nanmean(np.linalg.norm(model, axis=1)))
    return Prop(name, labels, first_frame + rows, from_first, positions, radius)
