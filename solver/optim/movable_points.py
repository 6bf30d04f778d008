"""Linear blend skinning of points whose places and skin weights are unknowns too, with dense Jacobians.

`SkinPoints` is far quicker over many frames, as it leaves out its Jacobian's zeros. But it finds those on the host, and
calibration moves its points at every step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..runtime.device import constant, constant_indices
from .body_tensors import tensors_of
from .forward_kinematics import Bones, Skeleton, cross_rows
from .poses import TRANSLATION


@dataclass(frozen=True)
class LinearisedPoints:
    """N points in F frames, and their Jacobians."""

    positions: Tensor  # (F, N, 3) metres
    by_pose: Tensor  # (F, N, 3, 6 + A)
    by_shape: Tensor  # (F, N, 3, S) through the joints alone
    by_place: Tensor  # (F, N, 3, 3) by each point's own place at rest


@dataclass(frozen=True)
class MovablePoints:
    """N points on a body with K joints. They follow the equation of `SkinPoints`, and likewise hold d still."""

    skeleton: Skeleton
    rest_joints: Tensor  # (K, 3) j
    places: Tensor  # (N, 3) x
    weights: Tensor  # (N, K) w
    corrective_directions: Tensor | None = None  # (N, 3, C) d for a unit of each corrective

    def positions(self, bones: Bones) -> Tensor:
        """Return the (F, N, 3) positions in metres."""
        return self._positions(bones, self._shares(bones).sum(dim=0), self._by_place(bones))

    def posed(self, bones: Bones) -> LinearisedPoints:
        lineage = constant(self.skeleton.lineage, self.weights)
        carried = self.weights @ lineage  # (N, K) the share that a joint and its descendants carry
        subtree_shares = torch.tensordot(lineage.T, self._shares(bones), 1)
        by_place = self._by_place(bones)
        positions = self._positions(bones, subtree_shares[0], by_place)
        levers = subtree_shares.addcmul_(carried.T[..., None, None], bones.transforms[:, None, 3], value=-1)
        return LinearisedPoints(positions, self._by_pose(bones, levers), self._by_shape(bones, carried), by_place)

    def _shares(self, bones: Bones) -> Tensor:
        """Return each joint's (K, N, 3, F) share of each point, wₖ (Rₖ (x − jₖ) + oₖ)."""
        from_joints = pad(self.places - self.rest_joints[:, None], (0, 1), value=1)
        return ((self.weights.T[..., None] * from_joints) @ bones.transforms.flatten(2)).unflatten(2, (3, -1))

    def _positions(self, bones: Bones, from_root: Tensor, by_place: Tensor) -> Tensor:
        """Add the root's translation and the correctives to the (N, 3, F) sum of the joints' shares."""
        positions = from_root.permute(2, 0, 1) + bones.poses.translations[:, None]
        if self.corrective_directions is None:
            return positions
        offsets = (self.corrective_directions @ bones.correctives).permute(2, 0, 1)
        return positions + (by_place * offsets[:, :, None]).sum(dim=3)

    def _by_place(self, bones: Bones) -> Tensor:
        """A point turns with the blend of its joints' rotations, Σₖ wₖ Rₖ."""
        return torch.tensordot(self.weights, bones.transforms[:, :3], 1).permute(3, 0, 2, 1)

    def _by_pose(self, bones: Bones, levers: Tensor) -> Tensor:
        """A rotation about the axis a of a joint moves a point by a × l, for its (K, N, 3, F) lever l."""
        skeleton = self.skeleton
        levers = levers.index_select(0, constant_indices(skeleton.axis_joints, levers))
        by_axis = cross_rows(bones.axes[:, None], levers, out=torch.empty_like(levers))
        # An angle with several axes moves a point by each of them.
        by_dof = by_axis.new_zeros(skeleton.dofs, *by_axis.shape[1:])
        by_dof.index_add_(0, constant_indices(skeleton.axis_dofs, by_dof), by_axis)
        by_dof[skeleton.layout.columns(TRANSLATION)].diagonal(dim1=0, dim2=2).fill_(1)
        return by_dof.flatten(1).T.contiguous().view(*by_dof.shape[1:], -1).permute(2, 0, 1, 3)

    def _by_shape(self, bones: Bones, carried: Tensor) -> Tensor:
        """Moving a joint by e at rest moves all that it carries by (R_parent − R) e."""
        axes = bones.transforms[:, :3]
        parent_axes = axes[constant_indices(self.skeleton.parents, axes)]
        parent_axes[0] = 0  # the root is where the translation puts it, whatever the shape
        moves = torch.einsum("kbaf,skb->kafs", parent_axes - axes, tensors_of(self.skeleton).joint_directions)
        return (carried @ moves.flatten(1)).unflatten(1, moves.shape[1:]).permute(2, 0, 1, 3)
