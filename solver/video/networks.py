"""Run MediaPipe's networks on square regions of a picture. Places are pixels, with X right and Y down."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate, pad

from ..arrays import Array
from .models import model_file

SURE = 0.5


@dataclass(frozen=True, eq=False)
class Region:
    centre: Array  # (2,)
    side: float
    angle: float = 0.0  # radians by which its up is turned clockwise
    mirrored: bool = False

    @staticmethod
    def around(centre: Array, top: Array, margin: float) -> "Region":
        x, y = top - centre
        return Region(centre, 2 * margin * float(np.hypot(x, y)), float(np.arctan2(x, -y)))

    @property
    def axes(self) -> Array:
        """(2, 2) with its right and its down as columns, each as long as its side."""
        cosine, sine, sign = np.cos(self.angle), np.sin(self.angle), -1 if self.mirrored else 1
        return self.side * np.array([[sign * cosine, -sine], [sign * sine, cosine]])

    def to_picture(self, shares: Array) -> Array:
        """(..., 2) from zero to one across it."""
        return self.centre + (shares - 0.5) @ self.axes.T

    def cut(self, picture: Array, pixels: int) -> Array:
        """(pixels, pixels, 3) from zero to one, and black beyond the picture."""
        reach = np.abs(self.axes).sum(axis=1) / 2
        low, high = (np.clip(self.centre + sign * (reach + 1), 0, picture.shape[1::-1]).astype(int) for sign in (-1, 1))
        if (high - low).min() < 2:
            return np.zeros((pixels, pixels, 3), np.float32)
        part = torch.from_numpy(picture[low[1] : high[1], low[0] : high[0]].copy()).permute(2, 0, 1)[None]
        if (shrinking := 1.4 * pixels / self.side) < 1:
            size = [max(2, round(shrinking * side)) for side in part.shape[2:]]
            part = interpolate(part, size, mode="bilinear", antialias=True)
        mapping = np.c_[self.axes, 2 * self.centre - low - high] / (high - low)[:, None]
        grid = (_cells(pixels) @ torch.tensor(mapping.T, dtype=torch.float32)).view(1, pixels, pixels, 2)
        return (grid_sample(part.float(), grid, align_corners=False)[0].permute(1, 2, 0) / 255).numpy()


@cache
def _cells(pixels: int) -> torch.Tensor:
    """(pixels², 3) each pixel's centre, from -1 to 1, and a one."""
    return pad(affine_grid(torch.eye(2, 3)[None], [1, 1, pixels, pixels], False).view(-1, 2), (0, 1), value=1)


class MediaPipeModel:
    def __init__(self, name: str, folder: str | None) -> None:
        from ai_edge_litert.interpreter import Interpreter  # an optional extra, which keypoint files do without

        self._model: Any = Interpreter(
            model_content=model_file(name, folder).read_bytes(), num_threads=torch.get_num_threads()
        )
        self._model.allocate_tensors()
        (given,) = self._model.get_input_details()
        self.pixels, self._input = int(given["shape"][1]), given["index"]
        self._outputs = [each["index"] for each in self._model.get_output_details()]

    def run(self, picture: Array, region: Region, darkest: float = 0) -> list[Array]:
        self._model.set_tensor(self._input, (darkest + (1 - darkest) * region.cut(picture, self.pixels))[None])
        self._model.invoke()
        return [self._model.get_tensor(index)[0] for index in self._outputs]


@cache
def load_network(name: str, folder: str | None) -> MediaPipeModel:
    return MediaPipeModel(name, folder)


def detect(
    network: MediaPipeModel, picture: Array, region: Region, sure: float = SURE
) -> list[tuple[float, Array, Array]]:
    """Of faces or people: each one's score, (2, 2) box corners and (N, 2) points, best first."""
    boxes, odds = network.run(picture, region, darkest=-1)
    scores = sigmoid(odds[:, 0])
    found = np.flatnonzero(scores > sure)
    values, anchors = (
        boxes[found].reshape(len(found), boxes.shape[1] // 2, 2) / network.pixels,
        _anchors(network.pixels)[found],
    )
    centres, sizes, scores, results = values[:, 0] + anchors, values[:, 1], scores[found], []
    while scores.any():
        best = scores.argmax()
        alike = scores * (np.abs(centres - centres[best]) < 0.6 * np.abs(sizes[best]) + 1e-6).all(axis=1)
        centre, size, points = (
            np.average(each, axis=0, weights=alike) for each in (centres, sizes, values[:, 2:] + anchors[:, None])
        )
        results.append(
            (float(scores[best]), region.to_picture(centre + np.outer([-0.5, 0.5], size)), region.to_picture(points))
        )
        scores = scores * (alike == 0)
    return results


def sigmoid(odds: Array) -> Array:
    return 1 / (1 + np.exp(-odds.clip(-50, 50)))


@cache
def _anchors(pixels: int) -> Array:
    """(A, 2). The last grid has six to a cell, and the finer ones two."""
    grids = [(8, 2), (16, 6)] if pixels == 128 else [(8, 2), (16, 2), (32, 6)]
    cells = [
        (np.indices((pixels // stride,) * 2)[::-1].reshape(2, -1).T + 0.5) * stride / pixels for stride, _ in grids
    ]
    return np.concatenate([centres.repeat(count, axis=0) for centres, (_, count) in zip(cells, grids)])
