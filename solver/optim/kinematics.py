"""Forward kinematics, skinning of single points, and their analytic Jacobians.

Frames are the last axis inside this file, so that every operation runs over long contiguous rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.model import BodyModel
from ..body.surface import Anchors
from ..geometry.rotations import matrices_from_quaternions
from ..runtime.windows import by_window
from ..tissue.modes import tissue_of
from ..tissue.offsets import at_anchors
from .poses import ROOT_DOFS, Poses


@dataclass(frozen=True)
class Bones:
    """The posed skeleton, with K joints and D turning axes."""

    poses: Poses
    transforms: Tensor  # (K, 4, 3, F): each joint's three world axes, then its position relative to the root
    correctives: Tensor  # (C, F) the pose correctives' values
    _find_axes: Callable[[], Tensor]  # only Jacobians need them

    @property
    def axes(self) -> Tensor:
        """(D, 3, F) the world rotation vector per radian."""
        return self._find_axes()


class Skeleton:
    """The K joints of a body that angles move, sorted by depth. The rest, such as fingers, ride on their parents."""

    def __init__(self, body: BodyModel, device: torch.device, dtype: torch.dtype) -> None:
        self.body, self.device, self.dtype = body, device, dtype
        self.dofs = ROOT_DOFS + len(body.angle_names)
        lineage = body.lineage
        moving = np.flatnonzero(lineage[body.angle_axes.any(axis=(1, 2))].any(axis=0))
        self.joints = moving[np.argsort(lineage[moving].sum(axis=1), kind="stable")]
        self.lineage = lineage[np.ix_(self.joints, self.joints)]
        depths = self.lineage.sum(axis=1)
        self.folding = np.eye(len(moving))[(lineage[:, self.joints] * depths).argmax(axis=1)]  # (J, K)
        self.parents = self.folding[body.parents[self.joints]].argmax(axis=1) * (depths > 1)
        ends = np.bincount(depths).cumsum()[1:].tolist()
        self._levels = [(slice(a, b), self.index(self.parents[a:b])) for a, b in pairwise(ends)]

        angle_axes = body.angle_axes[self.joints]
        joints, angles = np.nonzero(angle_axes.any(axis=1))
        self.axis_joints = np.r_[0, 0, 0, joints]
        self.axis_dofs = np.r_[3, 4, 5, ROOT_DOFS + angles]
        self._turned = self.index(joints)
        self._local_axes = self.tensor(angle_axes[joints, :, angles])[..., None]
        self._rotvecs_from_angles = self.tensor(angle_axes)
        self._neutral = self.tensor(matrices_from_quaternions(body.neutral_rotations[self.joints]))
        correctives = body.correctives
        self.corrected = np.isin(correctives.joints, moving)  # the rest keep their neutral values
        forms = (self.folding[correctives.joints, :, None, None] * correctives.forms[:, None])[self.corrected]
        self._forms, self._forms_at_rest = (
            self.tensor(forms).flatten(1),
            self.tensor(np.einsum("ckii->c", forms)[:, None]),
        )
        self._joined = [self.folding[list(pair)].argmax(axis=1).tolist() for pair in correctives.joined]
        self._identity = self.tensor(np.eye(3))[..., None]
        self._crossing = self.tensor(np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 1, 0).reshape(9, 3))

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), dtype=self.dtype, device=self.device)

    def index(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), dtype=torch.long, device=self.device)

    def joint(self, name: str) -> int:
        return list(self.joints).index(self.body.joint_index(name))

    def pose(self, poses: Poses, offsets: Tensor) -> Bones:
        """`offsets` is (K, 3): from each joint's parent to it, at rest."""
        count = len(poses)
        rotvecs = self._rotvecs_from_angles @ poses.angles.T.contiguous()
        half = ((rotvecs * rotvecs).sum(dim=1, keepdim=True) + 1e-8).sqrt() / 2
        w, half_sinc = half.cos(), half.sin() / (2 * half)
        v = rotvecs * half_sinc
        w[0], v[0] = poses.orientations.T[:1], poses.orientations.T[1:]
        local = v[:, :, None] * v[:, None] + (self._crossing @ (w * v)).view(-1, 3, 3, count)
        local = 2 * local + (2 * w * w - 1)[:, None] * self._identity
        local = (self._neutral @ local.flatten(2)).view(-1, 3, 3, count)
        driving = local.clone() if self._joined else local
        for twist, joint in self._joined:
            driving[joint] = (local[twist, :, :, None] * local[joint]).sum(dim=1)
        correctives = self._forms @ driving.flatten(0, 2) - self._forms_at_rest
        local = torch.cat([local.transpose(1, 2), offsets[:, None, :, None].expand(-1, 1, 3, count)], dim=1)

        transforms = torch.empty_like(local)
        transforms[0, :3], transforms[0, 3] = local[0, :3], 0
        for level, parents in self._levels:
            above, own = transforms[parents], transforms[level]
            torch.mul(local[level, :, :1], above[:, None, 0], out=own)
            own.addcmul_(local[level, :, 1:2], above[:, None, 1]).addcmul_(local[level, :, 2:], above[:, None, 2])
            own[:, 3] += above[:, 3]

        @cache
        def axes() -> Tensor:
            """An angle turns its joint about the axis that the exponential map's right Jacobian gives."""
            sinc = 2 * half_sinc * half.cos()
            r, u = rotvecs[self._turned], self._local_axes
            a, b, c = (k[self._turned] for k in (sinc, 2 * half_sinc**2, (1 - sinc) / (4 * half * half)))
            bent = a * u - b * _cross(r, u) + c * (r * u).sum(dim=1, keepdim=True) * r
            turned = _turned(transforms.index_select(0, self._turned), bent)
            return torch.cat([self._identity.expand(3, 3, count), turned])

        return Bones(poses, transforms, correctives, axes)


@dataclass(frozen=True)
class Half:
    """The Jacobian of the upper or the lower points, without the freedoms that move none of them."""

    jacobian: Tensor  # (F, M, R)
    dofs: Tensor  # (M,) of all
    rows: Tensor  # (R,) of the 3N


class SkinPoints:
    """N points that ride on a body of one shape, given as (N, 3) rest positions and (N, J) skin weights.

    Those with `anchors` also move with the correctives and the tissue there. The Jacobians hold those offsets still:
    they are a few percent of a point's lever, and the next step makes up for them.
    """

    def __init__(
        self, skeleton: Skeleton, shape: Array, points: Array, weights: Array, anchors: Anchors | None = None
    ) -> None:
        self.skeleton, self.count = skeleton, len(points)
        self.tissue_directions = self._flesh = None
        if anchors:
            body, moving = skeleton.body, skeleton.corrected
            self.tissue_directions = at_anchors(tissue_of(body).directions, anchors)
            corrections = at_anchors(body.correctives.directions, anchors) * body.correctives.scale(shape)
            held = body.correctives.values(body.neutral_rotations[None])[0]
            points, corrections = points + np.tensordot(held[~moving], corrections[~moving], 1), corrections[moving]
            self._flesh = [skeleton.tensor(each).flatten(1).T for each in (corrections, self.tissue_directions)]
        self.rest_joints = rest = skeleton.body.rest_joints(shape)[skeleton.joints]
        self.weights = weights = weights @ skeleton.folding
        self._weights = skeleton.tensor(weights)
        self._offsets = skeleton.tensor(rest - rest[skeleton.parents])
        # A point is linear in the transforms. So is its lever about a joint: the part that the joint carries.
        mixing = weights[..., None] * np.dstack([points[:, None] - rest, np.ones(weights.shape)])
        self._carried = carried = weights @ skeleton.lineage
        pair_points, pair_joints = np.nonzero(carried)
        levers = mixing[pair_points] * skeleton.lineage.T[pair_joints, :, None]
        levers[np.arange(len(levers)), pair_joints, 3] -= carried[pair_points, pair_joints]
        self._mixing, self._levers = skeleton.tensor(mixing).flatten(1), skeleton.tensor(levers).flatten(1)
        pairs, axes = np.nonzero(pair_joints[:, None] == skeleton.axis_joints)
        self._pair_points, self._pairs, self._axes = map(skeleton.index, (pair_points, pairs, axes))
        self._moved = skeleton.axis_dofs[axes], pair_points[pairs]  # each move's freedom and point

    def pose(self, poses: Poses) -> Bones:
        return self.skeleton.pose(poses, self._offsets)

    def placed(self, poses: Poses, tissue: Tensor | None = None) -> Tensor:
        """(F, N, 3) positions, for any number of frames."""

        def place(window: slice) -> Tensor:
            return self.positions(self.pose(poses[window]), None if tissue is None else tissue[window])

        return torch.cat(by_window(place, len(poses), self.skeleton.device))

    def positions(self, bones: Bones, tissue: Tensor | None = None) -> Tensor:
        """(F, N, 3), with (F, T) tissue coefficients if they are given."""
        relative = _mixed(self._mixing, bones)
        if self._flesh:
            offsets = self._flesh[0] @ bones.correctives + (0 if tissue is None else self._flesh[1] @ tissue.T)
            relative += _turned(self._blended(bones), offsets.view(self.count, 3, -1))
        return relative.permute(2, 0, 1).contiguous() + bones.poses.translations[:, None]

    def rest_misses(self, bones: Bones, observed: Tensor) -> Tensor:
        """(F, N, 3) from the points to their (F, N, 3) observed places, in the body's rest axes."""
        misses = (observed - self.positions(bones)).permute(1, 2, 0).contiguous()
        return _turned(self._blended(bones).transpose(1, 2), misses).permute(2, 0, 1).contiguous()

    def pose_jacobian(self, bones: Bones, scales: Tensor) -> Tensor:
        """(F, 6 + A, 3N) how each freedom moves the points, each multiplied by its (F, N) scale."""
        jacobian = scales.new_zeros(len(scales), self.skeleton.dofs, 3 * self.count)
        for half in self.pose_jacobian_halves(bones, scales):
            jacobian[:, half.dofs[:, None], half.rows] = half.jacobian
        return jacobian

    def pose_jacobian_halves(self, bones: Bones, scales: Tensor) -> list[Half]:
        """No leg moves an arm, which saves two thirds of the work in the normal equations."""
        cells, parts = self._halves
        by_point, sizes = scales.T.contiguous(), [len(freedoms) * len(rows) for freedoms, rows in parts]
        levers = _mixed(self._levers, bones) * by_point[self._pair_points, None]
        moves = _cross(bones.axes.index_select(0, self._axes), levers.index_select(0, self._pairs))
        values = torch.cat([moves.flatten(0, 1), by_point.repeat_interleave(3, dim=0)]).T.contiguous()
        packed = values.new_zeros(len(scales), sum(sizes)).scatter_add_(1, cells.expand_as(values), values)
        return [Half(own.unflatten(1, (len(part[0]), -1)), *part) for own, part in zip(packed.split(sizes, 1), parts)]

    @cached_property
    def _halves(self) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Where in the packed halves each turn's move goes and then each shift's, and their freedoms and rows."""
        skeleton, (freedoms, points), size = self.skeleton, self._moved, 3 * self.count
        rows = np.r_[(3 * points[:, None] + np.arange(3)).ravel(), np.arange(size)]
        freedoms = np.r_[freedoms.repeat(3), np.arange(size) % 3]
        lower = self._carried[:, [skeleton.joint(f"thigh_{side}") for side in "lr"]].any(axis=1)[rows // 3]
        cells, parts, first = np.zeros(len(rows), int), [], 0
        for own in filter(np.any, (lower, ~lower)):
            (used, down), (shown, across) = (np.unique(each[own], return_inverse=True) for each in (freedoms, rows))
            cells[own], first = first + down * len(shown) + across, first + len(used) * len(shown)
            parts.append((skeleton.index(used), skeleton.index(shown)))
        return skeleton.index(cells), parts

    def rest_jacobian(self, bones: Bones) -> Tensor:
        """(F, N, 3, 3) how each point's rest position moves it."""
        return self._blended(bones).permute(3, 0, 2, 1)

    def _blended(self, bones: Bones) -> Tensor:
        """(N, 3, 3, F) the three world axes of each point."""
        return (self._weights @ bones.transforms[:, :3].flatten(1)).view(self.count, 3, 3, -1)

    def shape_jacobian(self, bones: Bones) -> Tensor:
        """(F, N, 3, S) how shape moves the points by moving the joints alone."""
        skeleton = self.skeleton
        axes = bones.transforms[:, :3]
        above = axes[skeleton.index(skeleton.parents)]
        above[0] = 0
        directions = skeleton.tensor(skeleton.body.joint_directions[:, skeleton.joints])
        moves = torch.einsum("kbaf,skb->fkas", above - axes, directions)
        return (skeleton.tensor(self._carried) @ moves.flatten(2)).unflatten(2, (3, -1))


def _mixed(mixing: Tensor, bones: Bones) -> Tensor:
    return (mixing @ bones.transforms.flatten(0, 1).flatten(1)).unflatten(1, (3, -1))


def _turned(axes: Tensor, vectors: Tensor) -> Tensor:
    """(N, 3, F) vectors by the first three of (N, 3 or 4, 3, F) axes."""
    return (axes[:, 0] * vectors[:, :1]).addcmul_(axes[:, 1], vectors[:, 1:2]).addcmul_(axes[:, 2], vectors[:, 2:])


def _cross(left: Tensor, right: Tensor) -> Tensor:
    """Over axis 1 of (N, 3, F), where torch's own is not vectorised."""
    product = torch.empty_like(left)
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        torch.mul(left[:, y], right[:, z], out=product[:, x]).addcmul_(left[:, z], right[:, y], value=-1)
    return product
