"""Square regions of interest in a picture. Positions are pixels, with X right and Y down."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate, pad

from ..arrays import Array

# Bilinear sampling aliases when it skips pixels, so a larger region is first shrunk to this many times the crop's size.
MAX_OVERSAMPLING = 1.4


@dataclass(frozen=True, eq=False)
class Region:
    """A rotated square. Its own coordinates run from zero to one, rightwards and downwards."""

    centre: Array  # (2,) pixels
    side: float  # pixels
    angle: float = 0.0  # radians by which its up is turned clockwise
    mirrored: bool = False

    @staticmethod
    def around(centre: Array, top: Array, margin: float) -> "Region":
        """Return the region whose up points from `centre` to `top`, and which reaches `margin` times as far."""
        x, y = top - centre
        return Region(centre, side=2 * margin * float(np.hypot(x, y)), angle=float(np.arctan2(x, -y)))

    @property
    def axes(self) -> Array:
        """The (2, 2) matrix whose columns are its right and its down, each as long as its side."""
        cosine = np.cos(self.angle)
        sine = np.sin(self.angle)
        sign = -1 if self.mirrored else 1
        return self.side * np.array([[sign * cosine, -sine], [sign * sine, cosine]])

    def to_picture(self, coordinates: Array) -> Array:
        """Return the pixels of (..., 2) points in its own coordinates."""
        return self.centre + (coordinates - 0.5) @ self.axes.T

    def from_picture(self, pixels: Array) -> Array:
        """Return its own coordinates of (N, 2) pixels."""
        return np.linalg.solve(self.axes, (pixels - self.centre).T).T + 0.5

    def crop(self, picture: Array, size: int) -> Array:
        """Return what it shows of (H, W, 3) bytes as (size, size, 3) values from zero to one, black beyond the edge."""
        half_extents = np.abs(self.axes).sum(axis=1) / 2 + 1  # with a pixel more for the interpolation
        low = np.clip(self.centre - half_extents, 0, picture_size(picture)).astype(int)
        high = np.clip(self.centre + half_extents, 0, picture_size(picture)).astype(int)
        if (high - low).min() < 2:
            return np.zeros((size, size, 3), np.float32)

        bounding_box = picture[low[1] : high[1], low[0] : high[0]].copy()
        patch = torch.from_numpy(bounding_box).permute(2, 0, 1)[None]
        scale = MAX_OVERSAMPLING * size / self.side
        if scale < 1:
            shrunk_shape = [max(2, round(scale * side)) for side in patch.shape[2:]]
            patch = interpolate(patch, shrunk_shape, mode="bilinear", antialias=True)

        # An affine map between the crop and the patch, each of which runs from -1 to 1.
        patch_from_crop = np.c_[self.axes, 2 * self.centre - low - high] / (high - low)[:, None]
        grid = _pixel_centres(size) @ torch.tensor(patch_from_crop.T, dtype=torch.float32)
        sampled = grid_sample(patch.float(), grid.view(1, size, size, 2), align_corners=False)
        return (sampled[0].permute(1, 2, 0) / 255).numpy()


def picture_size(picture: Array) -> Array:
    """Return the width and the height of an (H, W, 3) picture."""
    height, width = picture.shape[:2]
    return np.array([width, height])


@cache
def _pixel_centres(size: int) -> torch.Tensor:
    """Return the (size², 3) homogeneous centres of a crop's pixels, with X and Y from -1 to 1."""
    centres = affine_grid(torch.eye(2, 3)[None], [1, 1, size, size], align_corners=False)
    return pad(centres.view(-1, 2), (0, 1), value=1)
