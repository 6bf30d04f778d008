"""Calibration's normal equations: every frame's pose, tied together by the unknowns that the frames share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.surface import Anchors
from ..geometry.vectors import unit
from .kinematics import Bones, Skeleton, SkinPoints
from .normal_equations import FrameEquations, bounded

ON_SKIN = 0.008  # metres
NOWHERE = Anchors(np.zeros((0, 3), int), np.zeros((0, 3)))


@dataclass(frozen=True, eq=False)
class Estimate:
    """The G shared unknowns, in this order: S shape coefficients, N markers' rest positions and T takes' floors."""

    skeleton: Skeleton
    shape: Array  # (S,)
    placements: Array  # (N, 3) metres
    floors: Array  # (T,) metres
    sites: Anchors = NOWHERE  # none for keypoints, which are not on the skin
    allowed: Array | None = None  # (N, V) the skin that each marker may sit on

    @property
    def size(self) -> int:
        return len(self.shape) + self.placements.size + len(self.floors)

    @cached_property
    def vertices(self) -> Array:
        return self.skeleton.body.rest_vertices(self.shape)

    @cached_property
    def volume_gradient(self) -> Array:
        return self.skeleton.body.surface.volume_gradient(self.vertices)

    @cached_property
    def anchors(self) -> Anchors:
        """The skin under each marker. One on a bar or a wand is followed down it, as other skin may be nearer."""
        normals = unit(self.sites.blend(self.volume_gradient))
        heights = ((self.placements - self.sites.blend(self.vertices)) * normals).sum(axis=1, keepdims=True)
        bases = self.placements - normals * (heights - ON_SKIN).clip(0)
        return self.skeleton.body.surface.anchor(bases, self.vertices, self.allowed)

    @cached_property
    def markers(self) -> SkinPoints:
        weights = self.anchors.blend(self.skeleton.body.weights)
        return SkinPoints(self.skeleton, self.shape, self.placements, weights, self.anchors)

    def offsets_from(self, anchors: Anchors) -> tuple[Array, Array, Array]:
        """From places on the skin to the markers (N, 3), its (N, 3, G) Jacobian, and the skin's (N, 3) normals."""
        count, first = len(self.placements), len(self.shape)
        jacobian = np.eye(3 * count, self.size, first).reshape(count, 3, -1)
        jacobian[..., :first] = -anchors.blend(self.skeleton.body.shape_directions.transpose(1, 2, 0))
        normals = unit(anchors.blend(self.volume_gradient))
        return self.placements - anchors.blend(self.vertices), jacobian, normals

    def stepped(self, step: Array) -> "Estimate":
        shape, placements, floors = np.split(step, [len(self.shape), self.size - len(self.floors)])
        moved = self.placements + placements.reshape(-1, 3)
        return replace(self, shape=self.shape + shape, placements=moved, floors=self.floors + floors)


class SchurSystem:
    """All that comes from frames is multiplied by `frame_weight`, since their errors are far from independent."""

    def __init__(self, frames: FrameEquations, size: int, frame_weight: float) -> None:
        self.frames, self._frame_weight = frames, frame_weight
        zeros = frames.gradient.new_zeros
        self._coupling = zeros(*frames.gradient.shape, size)
        self._hessian, self._gradient = zeros(size, size), zeros(size)

    def add_frame_rows(self, by_pose: Tensor, by_shared: Tensor, residuals: Tensor) -> None:
        """Derivatives (F, N, R) and (F, R, G) of (F, R) weighted residuals."""
        self.frames.add_rows(by_pose, residuals)
        self._coupling.baddbmm_(by_pose, by_shared)
        rows = by_shared.flatten(0, 1)
        self._hessian.addmm_(rows.T, rows, alpha=self._frame_weight)
        self._gradient += self._frame_weight * residuals.flatten() @ rows

    def add_rows(self, jacobian: Array, residuals: Array) -> None:
        """Derivatives of (R,) weighted residuals by as many of the first shared unknowns as they have columns."""
        rows, columns = self._hessian.new_tensor(jacobian), jacobian.shape[1]
        self._hessian[:columns, :columns] += rows.T @ rows
        self._gradient[:columns] += self._hessian.new_tensor(residuals) @ rows

    def reduced(self) -> tuple[Tensor, Tensor, Tensor]:
        """The shared Hessian and gradient with the poses eliminated, and the (F, N, G + 1) steps they then take."""
        sides = torch.cat([self._coupling, self.frames.gradient[..., None]], dim=2)
        responses = torch.cholesky_solve(sides, torch.linalg.cholesky_ex(self.frames.hessian).L)
        taken = self._frame_weight * self._coupling.flatten(0, 1).T @ responses.flatten(0, 1)
        return self._hessian - taken[:, :-1], self._gradient - taken[:, -1], -responses

    def steps(self, free: Array) -> tuple[Array, Tensor]:
        """The (G,) shared step, which is zero outside the (G,) mask `free`, and the poses' (F, N) steps."""
        hessian, gradient, responses = self.reduced()
        mask, step = torch.as_tensor(free, device=gradient.device), torch.zeros_like(gradient)
        step[mask] = -torch.linalg.solve(hessian[mask][:, mask], gradient[mask])
        return step.cpu().numpy(), bounded(responses[..., :-1] @ step + responses[..., -1])


class SharedTerm(Protocol):
    def add(self, equations: SchurSystem, estimate: Estimate, bones: Bones) -> None: ...
