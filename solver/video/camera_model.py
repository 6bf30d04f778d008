"""Cameras as OpenCV has them, with X right, Y down and Z ahead, and Pose2Sim's calibration files."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.rotations import matrices_from_rotvecs
from ..geometry.vectors import unit
from ..storage.versioned_files import reading

USUAL_LENS = 30.0  # millimetres on a picture 36 across: a phone's main camera, filming
FURTHEST = 100.0  # metres from the origin; a camera beyond it was calibrated in millimetres


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    size: tuple[int, int]
    matrix: Array  # (3, 3) pixels
    rotation: Array  # (3, 3) from the world's axes to its own
    position: Array  # (3,) metres
    distortions: tuple[float, ...] = ()  # k1, k2, p1, p2 and k3, or for a fisheye k1 to k4
    fisheye: bool = False

    @staticmethod
    def guessed(name: str, size: tuple[int, int], lens: float | None) -> "Camera":
        focal = (lens or USUAL_LENS) / 36 * max(size)
        return Camera(
            name, size, np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]), np.eye(3), np.zeros(3)
        )

    def rays(self, pixels: Array) -> Array:
        """(..., 3) unit directions in its own axes, for (..., 2) pixels."""
        bent = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        flat = bent.copy()
        for _ in range(12 * any(self.distortions) or 12 * self.fisheye):
            flat += bent - self._distorted(flat)
        return unit(np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1))

    def pixels(self, points: Array) -> Array:
        """(..., 2) for (..., 3) points in the world."""
        own = (points - self.position) @ self.rotation.T
        return self._distorted(own[..., :2] / own[..., 2:].clip(1e-3)) * self.matrix.diagonal()[:2] + self.matrix[:2, 2]

    def _distorted(self, flat: Array) -> Array:
        (a, b, c, d, e), squares = (*self.distortions, 0, 0, 0, 0, 0)[:5], (flat**2).sum(axis=-1, keepdims=True)
        if self.fisheye:
            angles = np.arctan(radii := np.sqrt(squares).clip(1e-9))
            return flat / radii * angles * np.polyval([d, c, b, a, 1], angles**2)
        return flat * (np.polyval([e, b, a, 1], squares) + 2 * flat @ [[d], [c]]) + squares * (d, c)

    def resized(self, size: tuple[int, int]) -> "Camera":
        """For the same view in more or fewer pixels. Codecs pad a side by a few."""
        if abs(size[0] / size[1] / (self.size[0] / self.size[1]) - 1) > 0.02:
            sizes = "{}×{}, and its clip is {}×{}".format(*self.size, *size)
            raise FleshoutError(f"The camera {self.name} was calibrated at {sizes}; calibrate it as it filmed.")
        scale = max(size) / max(self.size)
        return replace(self, size=size, matrix=np.diag([scale, scale, 1]) @ self.matrix)

    def moved(self, turn: Array, lift: float) -> "Camera":
        """In a world that is turned, and then raised."""
        return replace(self, rotation=self.rotation @ turn.T, position=turn @ self.position + (0, 0, lift))

    def as_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}


def read_cameras(path: Path) -> list[Camera]:
    with reading(path, "calibration"):
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        cameras = [
            _camera(name, table) for name, table in tables.items() if isinstance(table, dict) and "matrix" in table
        ]
        if not cameras:
            raise ValueError("it has no table with a camera's matrix")
    scale = 0.001 if max(np.linalg.norm(camera.position) for camera in cameras) > FURTHEST else 1
    return [replace(camera, position=scale * camera.position) for camera in cameras]


def cameras_for(sources: Sequence[Path], path: Path) -> list[Camera]:
    """By the last number in each one's name, or else in order."""
    cameras = read_cameras(path)
    own, wanted = [_number(camera.name) for camera in cameras], [_number(source.stem) for source in sources]
    if None not in wanted and len(set(wanted)) == len(wanted) and all(own.count(number) == 1 for number in wanted):
        return [cameras[own.index(number)] for number in wanted]
    if len(cameras) != len(sources):
        names = ", ".join(camera.name for camera in cameras)
        raise FleshoutError(
            f"{path} has the cameras {names}; give a clip for each, or end the clips' names in their numbers."
        )
    return cameras


def _number(name: str) -> int | None:
    return next(map(int, reversed(re.findall(r"\d+", name))), None)


def _camera(name: str, table: dict[str, Any]) -> Camera:
    matrix, turn, shift = (np.array(table[key], float) for key in ("matrix", "rotation", "translation"))
    (width, height), rotation = map(round, table["size"]), matrices_from_rotvecs(turn.reshape(3))
    distortions = tuple(map(float, table.get("distortions", ())))
    if not (
        np.isfinite([*matrix.reshape(9), *turn, *shift, *distortions]).all()
        and min(width, height, *matrix.diagonal()) > 0
    ):
        raise ValueError(f"the numbers of {name} make no camera")
    position = -rotation.T @ shift.reshape(3)
    return Camera(
        str(table.get("name", name)),
        (width, height),
        matrix,
        rotation,
        position,
        distortions,
        bool(table.get("fisheye")),
    )
