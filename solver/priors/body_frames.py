"""Frames of reference that move with the trunk, for B windows of T frames of the P probes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, normalize

from .probes import PROBES, TRUNK_PROBES

HEADING_FRAMES = 5  # over which the heading is averaged
ON_CHEST = PROBES.index("knee_l") - TRUNK_PROBES  # the first so many limb probes; the pelvis carries the rest


class MovingFrame(NamedTuple):
    """A frame whose +X is the body's left, +Y its back and +Z its top."""

    origins: Tensor  # (B, T, 1, 3)
    axes: Tensor  # (B, T, 3, 3) in the world, as rows

    def to_local(self, points: Tensor) -> Tensor:
        return self.along_axes(points - self.origins)

    def to_world(self, points: Tensor) -> Tensor:
        return points @ self.axes + self.origins

    def along_axes(self, vectors: Tensor) -> Tensor:
        """Return (B, T, N, 3) vectors of the world along this frame's axes."""
        return vectors @ self.axes.mT


class BodyFrames(NamedTuple):
    heading: MovingFrame  # between the hips; it turns about the vertical alone
    chest: MovingFrame  # between the shoulders
    pelvis: MovingFrame  # between the hips

    @staticmethod
    def of(points: Tensor) -> "BodyFrames":
        """Return the frames of (B, T, P, 3) probes. Only the trunk's are read."""
        hip_l, hip_r, shoulder_l, shoulder_r, sacrum = points[:, :, :5].unbind(2)
        hips = (hip_l + hip_r) / 2
        shoulders = (shoulder_l + shoulder_r) / 2
        leftwards = (hip_l - hip_r + shoulder_l - shoulder_r).mT
        leftwards = avg_pool1d(leftwards, HEADING_FRAMES, stride=1, padding=HEADING_FRAMES // 2).mT
        vertical = torch.zeros_like(hips)
        vertical[..., 2] = 1
        return BodyFrames(
            heading=_frame(hips, leftwards + 1e-6, vertical),
            chest=_frame(shoulders, shoulder_l - shoulder_r, shoulders - hips),
            pelvis=_frame(hips, hip_l - hip_r, torch.linalg.cross(hip_l - hip_r, sacrum - hips)),
        )

    def to_carriers(self, limbs: Tensor) -> Tensor:
        """Return the world's (B, T, L, 3) limb probes, each in the frame of the part of the trunk that carries it."""
        upper = self.chest.to_local(limbs[:, :, :ON_CHEST])
        lower = self.pelvis.to_local(limbs[:, :, ON_CHEST:])
        return torch.cat([upper, lower], dim=2)

    def from_carriers(self, limbs: Tensor) -> Tensor:
        upper = self.chest.to_world(limbs[:, :, :ON_CHEST])
        lower = self.pelvis.to_world(limbs[:, :, ON_CHEST:])
        return torch.cat([upper, lower], dim=2)

    def carried_vectors(self, vectors: Tensor) -> Tensor:
        """Return (B, T, L, 3) vectors that are along the carriers' axes, along those of the heading."""
        upper = vectors[:, :, :ON_CHEST] @ self.heading.along_axes(self.chest.axes)
        lower = vectors[:, :, ON_CHEST:] @ self.heading.along_axes(self.pelvis.axes)
        return torch.cat([upper, lower], dim=2)


def _frame(origins: Tensor, leftwards: Tensor, upwards: Tensor) -> MovingFrame:
    """Return the frame whose +Z is `upwards`, and whose +X is as near to `leftwards` as that allows."""
    top = normalize(upwards, dim=2)
    back = normalize(torch.linalg.cross(top, leftwards), dim=2)
    left = torch.linalg.cross(back, top)
    return MovingFrame(origins[:, :, None], torch.stack([left, back, top], dim=2))
