"""The poses of rigid bodies and bones in a CSV of Motive's."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ...geometry.rotations import euler_matrices, matrices_from_quaternions
from ...geometry.vectors import length
from ..limits import FURTHEST
from .motive_header import MotiveAsset, MotiveHeader

LEAST_NORM = 0.5  # of a quaternion; Motive writes zeros, or nothing, while it has lost an asset


def pose_groups(assets: Sequence[MotiveAsset]) -> list[list[int]]:
    """Return the columns of each asset's position and then its rotation."""
    return [asset.position_columns + asset.rotation_columns for asset in assets]


def poses_in(path: Path, header: MotiveHeader, assets: Sequence[MotiveAsset], values: Array) -> tuple[Array, Array]:
    """Return (F, A, 3, 3) rotations and (F, A, 3) positions, from the (F, C) values of the assets' `pose_groups`.

    Both are NaN while an asset is lost.
    """
    rotations = np.empty((len(values), len(assets), 3, 3), np.float32)
    positions = np.empty((len(values), len(assets), 3), np.float32)
    ends = np.cumsum([len(group) for group in pose_groups(assets)])
    for index, pose in enumerate(np.split(values, ends, axis=1)[:-1]):
        is_lost = ~(np.abs(pose) < FURTHEST).all(axis=1) | ~pose.any(axis=1)
        pose = np.where(is_lost[:, None], np.nan, pose.astype(float))
        rotations[:, index] = _rotations(path, header, pose[:, 3:])
        positions[:, index] = np.where(np.isfinite(rotations[:, index, 0]), pose[:, :3], np.nan)
    return rotations, positions


def _rotations(path: Path, header: MotiveHeader, values: Array) -> Array:
    """Return the (F, 3, 3) rotations of (F, 4) quaternions, or of (F, 3) degrees about X, Y and Z.

    The rotation type XYZ stands for R = Rx Ry Rz, and the other orders likewise.
    """
    if values.shape[1] == 4:
        norms = length(values)[:, None]
        return matrices_from_quaternions(values / np.where(norms > LEAST_NORM, norms, np.nan))
    order = header.settings.get("rotationtype", "").lower()
    if sorted(order) != list("xyz"):
        raise FleshoutError(f"{path} does not say in which order its angles turn; export it with quaternions.")
    return euler_matrices(np.radians(values), ["xyz".index(axis) for axis in order])
