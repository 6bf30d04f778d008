"""Pose patches of skin, and measure each against the ground."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from ..arrays import Array
from ..body.surface import Anchors
from ..contact.debouncing import LOAD_DEPTH
from ..contact.ground import UP, Ground
from ..contact.patches import ray_origins
from ..geometry.vectors import dot, unit
from ..optim.forward_kinematics import Bones, Skeleton, cross_rows
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..runtime.device import constant_indices, downloaded
from ..runtime.windows import by_window

LEAST_LOG_LOAD = -30  # keeps the shares clear of denormal numbers, which are slow


class PatchMeasurement(NamedTuple):
    """How R patches lie against the ground in F frames.

    A patch's load is shared among its lowest points by a soft minimum of their heights. So its centre of pressure
    travels smoothly as the patch rolls, while `displacements` stays zero unless the skin itself slides.
    """

    heights: Array  # (F, R) metres from the ground to the lowest point, along the normal; negative inside the ground
    normals: Array  # (F, R, 3) of the ground under the load
    centres: Array  # (F, R, 3) metres: the centre of pressure
    carried: Array  # (F, R, K) the share of the centre that each joint and its descendants carry
    displacements: Array  # (F, R, 3) metres that the loaded skin has moved since the frame before
    turns: Array  # (F, R, 3) radians by which it has turned since then, as a rotation vector

    @staticmethod
    def joined(parts: list["PatchMeasurement"]) -> "PatchMeasurement":
        return PatchMeasurement(*map(np.concatenate, zip(*parts)))

    def of_patches(self, chosen: Array) -> "PatchMeasurement":
        return PatchMeasurement(*(values[:, chosen] for values in self))

    def blended(self, shares: Array) -> "PatchMeasurement":
        """Return the measurement of B points, each of which is a blend of the patches by its (F, B, R) shares."""
        return PatchMeasurement(
            heights=dot(shares, self.heights[:, None]),
            normals=unit(shares @ self.normals),
            centres=shares @ self.centres,
            carried=shares @ self.carried,
            displacements=shares @ self.displacements,
            turns=shares @ self.turns,
        )


class SkinPatches:
    """R patches of P vertices each, on a body of one shape. Frames are the last axis of its tensors, as for `Bones`."""

    def __init__(
        self, skeleton: Skeleton, shape: Array, patch_vertices: Array, with_correctives: bool, with_ray_origins: bool
    ) -> None:
        """`patch_vertices` is (R, P): rising vertex indices, repeated to fill a row. A set needs the ray origins."""
        body = skeleton.body
        vertices, point_indices = np.unique(patch_vertices, return_inverse=True)
        weights = body.weights[vertices]
        anchors = Anchors(vertices[:, None], np.ones((len(vertices), 1), np.float32)) if with_correctives else None
        self.skeleton = skeleton
        self.points = SkinPoints(skeleton, shape, body.rest_vertices(shape)[vertices], weights, anchors)
        if with_ray_origins:
            self._ray_origins = SkinPoints(skeleton, shape, ray_origins(body, shape, vertices), weights)

        self._by_patch = skeleton.index(point_indices.reshape(patch_vertices.shape))  # (R, P) indices of points
        is_first_use = np.diff(np.maximum.accumulate(patch_vertices, axis=1), prepend=-1) > 0
        self._is_first_use = skeleton.tensor(is_first_use[..., None])  # (R, P, 1) zero for repeats, which bear no load
        self._carried = skeleton.tensor(self.points.weights @ skeleton.lineage)[self._by_patch]  # (R, P, K)

    def measure(self, poses: Poses, stride: int, ground: Ground) -> tuple[PatchMeasurement, PatchMeasurement | None]:
        """Measure the poses of every `stride`th frame against their support, and against the walls if there is a set.

        The support is what lies under a patch: the floor, or a level face of the set. Walls are the set's other faces.
        """

        def measure_window(window: slice) -> list[PatchMeasurement]:
            indices = np.arange(window.start - 1, window.stop).clip(0)  # with the pose before, for the displacements
            floor_levels = ground.floor_levels[indices * stride]
            bones = self.points.pose(poses[self.skeleton.index(indices)])
            skin = self.points.position_rows(bones)
            turns = self._joint_turns(bones)
            if ground.set_surface is None:
                return [self._against_floor(skin, turns, floor_levels)]
            origins = self._ray_origins.positions(bones)
            origins_here, skin_here = downloaded(origins, skin.permute(2, 0, 1).contiguous())
            support, walls = ground.set_surface.planes(origins_here, skin_here, floor_levels)
            return [self._against_planes(skin, turns, support), self._against_planes(skin, turns, walls)]

        windows = by_window(measure_window, len(poses), self.skeleton.device)
        support = PatchMeasurement.joined([window[0] for window in windows])
        if ground.set_surface is None:
            return support, None
        return support, PatchMeasurement.joined([window[1] for window in windows])

    def _joint_turns(self, bones: Bones) -> Tensor:
        """Return the (K, 3, F) rotation vectors by which each joint turns on its parent, between 1 + F frames.

        A small rotation that takes three orthonormal axes e to e′ is ½ Σ e × e′.
        """
        axes = bones.transforms[:, :3]
        in_world = cross_rows(axes[..., :-1], axes[..., 1:]).sum(dim=1) / 2
        on_parents = in_world - in_world.index_select(0, constant_indices(self.skeleton.parents, axes))
        on_parents[0] = in_world[0]  # the root is its own parent
        return on_parents

    def _against_floor(self, skin: Tensor, turns: Tensor, floor_levels: Array) -> PatchMeasurement:
        """Measure (N, 3, 1 + F) points against the floor at its (1 + F,) levels."""
        skin = self._in_patches(skin)
        heights = skin[:, :, 2] - self.skeleton.tensor(floor_levels)
        return self._measurement(skin, turns, heights, point_normals=None)

    def _against_planes(self, skin: Tensor, turns: Tensor, planes: Array) -> PatchMeasurement:
        """Measure (N, 3, 1 + F) points, each against its own of the (1 + F, N, 4) planes."""
        skin = self._in_patches(skin)
        patch_planes = self._in_patches(self.skeleton.tensor(planes).permute(1, 2, 0).contiguous())
        normals = patch_planes[:, :, :3]
        heights = (skin * normals).sum(dim=2) - patch_planes[:, :, 3]
        return self._measurement(skin, turns, heights, normals)

    def _in_patches(self, values: Tensor) -> Tensor:
        """Return the points' (N, ...) values as (R, P, ...)."""
        return values.index_select(0, self._by_patch.flatten()).unflatten(0, self._by_patch.shape)

    def _measurement(
        self, skin: Tensor, turns: Tensor, heights: Tensor, point_normals: Tensor | None
    ) -> PatchMeasurement:
        """Sum up each patch's points, at (R, P, 1 + F) heights, by load. Without normals, the ground is level."""
        loads = self._loads(heights[..., 1:])
        centres = _weighted_sum(loads, skin[..., 1:])
        if point_normals is None:
            normals = self.skeleton.constant(UP)[:, None].expand_as(centres)
        else:
            normals = normalize(_weighted_sum(loads, point_normals[..., 1:]), dim=1)
        loads_between_frames = self._loads((heights[..., 1:] + heights[..., :-1]) / 2)
        carried = self._carried.mT @ loads
        displacements = _weighted_sum(loads_between_frames, skin.diff())
        lowest = heights[..., 1:].amin(dim=1)
        measured = (lowest, normals, centres, carried, displacements, _weighted_sum(carried, turns))
        return PatchMeasurement(*downloaded(*(rows.movedim(-1, 0).contiguous() for rows in measured)))

    def _loads(self, heights: Tensor) -> Tensor:
        """Return each point's share of its patch's load: the softmax of −height / LOAD_DEPTH over (R, P, F) heights."""
        log_loads = (heights.amin(dim=1, keepdim=True) - heights).div_(LOAD_DEPTH)
        loads = log_loads.clamp_(min=LEAST_LOG_LOAD).exp_().mul_(self._is_first_use)
        return loads.div_(loads.sum(dim=1, keepdim=True))


def _weighted_sum(weights: Tensor, vectors: Tensor) -> Tensor:
    """Return the (R, 3, F) sums of (R, P, 3, F) or (P, 3, F) vectors, by their (R, P, F) weights."""
    return (weights[:, :, None] * vectors).sum(dim=1)
