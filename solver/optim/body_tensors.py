"""The body model on a device, for calibration, whose steps change the shape and move markers over the skin.

`BodyModel` and `Surface` answer the same questions in numpy, for code that runs without torch.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.model import DENSITY
from ..body.surface import Anchors
from ..runtime.device import downloaded
from .forward_kinematics import Skeleton


@dataclass(frozen=True)
class SkinPlaces:
    """N places on the mesh, as `Anchors` has them."""

    corners: Tensor  # (N, 3) vertex indices
    shares: Tensor  # (N, 3) barycentric coordinates

    @staticmethod
    def of(anchors: Anchors, skeleton: Skeleton) -> "SkinPlaces":
        return SkinPlaces(skeleton.index(anchors.corners), skeleton.tensor(anchors.shares))

    def anchors(self) -> Anchors:
        corners, shares = downloaded(self.corners.to(self.shares.dtype), self.shares)
        return Anchors(corners.astype(int), shares.astype(float))

    def blend(self, values: Tensor) -> Tensor:
        """Interpolate (V, ...) values on the vertices to (N, ...) at the places."""
        return torch.einsum("nc,nc...->n...", self.shares, values[self.corners].to(self.shares.dtype))


class BodyTensors:
    """A skeleton's body, with V vertices, K joints, S shape directions and the C correctives that its angles drive.

    What is as large as the mesh has single precision, and is uploaded when it is first used.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._body = skeleton.body
        self.joints = skeleton.tensor(self._body.joints[skeleton.joints])  # (K, 3)
        self.joint_directions = skeleton.tensor(self._body.joint_directions[:, skeleton.joints])  # (S, K, 3)
        self.stoutness = skeleton.tensor(self._body.correctives.stoutness)  # (S,)
        self.directions = self._single(self._body.shape_directions)  # (S, V, 3)
        self._template = self._single(self._body.template)
        self._face_corners = skeleton.index(self._body.quads.T)

    @cached_property
    def weights(self) -> Tensor:
        """The (V, K) skin weights."""
        return self._single(self._body.weights @ self._skeleton.folding.astype(np.float32))

    @cached_property
    def corrective_directions(self) -> Tensor:
        """The (V, 3, C + 1) metres for a unit of each corrective, and last the offset by those that never change."""
        correctives = self._body.correctives
        changing = self._skeleton.corrected
        neutral_values = correctives.values(self._body.neutral_rotations[None])[0].astype(np.float32)
        constant = np.tensordot(neutral_values * ~changing, correctives.directions, 1)
        return self._single(np.r_[correctives.directions[changing], constant[None]]).permute(1, 2, 0)

    def rest_joints(self, shape: Tensor) -> Tensor:
        """Return the (K, 3) joints of an (S,) shape."""
        return self.joints + torch.tensordot(shape, self.joint_directions, 1)

    def rest_vertices(self, shape: Tensor) -> Tensor:
        """Return the (V, 3) mesh of an (S,) shape."""
        return self._template + torch.tensordot(shape.float(), self.directions, 1)

    def volume_gradient(self, vertices: Tensor) -> Tensor:
        """Return the (V, 3) derivatives of the volume by the vertices: each outward normal times its share of area."""
        corner_count = len(self._face_corners)
        corners = _gathered(vertices, self._face_corners)
        doubled_areas = torch.linalg.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1], dim=0)
        corner_shares = (doubled_areas / (2 * corner_count)).repeat(1, corner_count)
        indices = self._face_corners.flatten().expand(3, -1)
        return vertices.new_zeros(3, len(vertices)).scatter_add_(1, indices, corner_shares).T

    def height(self, vertices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (1,) metres of (V, 3) rest vertices, and their (1, S) Jacobian by the shape."""
        highest, crown = vertices[:, 2].max(dim=0, keepdim=True)
        lowest, sole = vertices[:, 2].min(dim=0, keepdim=True)
        slopes = self.directions[:, crown, 2] - self.directions[:, sole, 2]
        return (highest - lowest).to(self.joints.dtype), slopes.T.to(self.joints.dtype)

    def mass(self, vertices: Tensor, volume_gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (1,) kilograms of (V, 3) rest vertices, and their (1, S) Jacobian by the shape."""
        a, b, c = _gathered(vertices, self._triangle_corners).double().unbind(1)
        volume = (a * torch.linalg.cross(b, c, dim=0)).sum() / 6  # of the signed tetrahedra on the triangles
        slopes = self.directions.flatten(1) @ volume_gradient.flatten()
        return DENSITY * volume[None].to(self.joints.dtype), DENSITY * slopes[None].to(self.joints.dtype)

    def nearest_places(self, points: Tensor, vertices: Tensor, candidates: Tensor) -> SkinPlaces:
        """Return the closest place to each of (N, 3) points, around the nearest of its (N, M) candidate vertices."""
        offsets = _gathered(vertices, candidates) - points.float().T[..., None]
        nearest = candidates.gather(1, offsets.square().sum(dim=0).argmin(dim=1, keepdim=True))[:, 0]
        triangles = self._triangles_around[nearest]
        corners = vertices[triangles].to(points.dtype) - points[:, None, None]  # with each point as its origin
        # The closest place is the projection on a triangle's plane if that is inside it, and otherwise on an edge.
        places = torch.cat([_closest_on_edges(corners), _projections(corners)[:, :, None]], dim=2)
        best = (places @ corners).norm(dim=-1).flatten(1).argmin(dim=1)
        rows = torch.arange(len(points), device=points.device)
        return SkinPlaces(triangles[rows, best // places.shape[2]], places.flatten(1, 2)[rows, best])

    @cached_property
    def _triangles_around(self) -> Tensor:
        return self._skeleton.index(self._body.surface.triangles_around)

    @cached_property
    def _triangle_corners(self) -> Tensor:
        return self._skeleton.index(self._body.triangles.T)

    def _single(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._skeleton.device)


@lru_cache(maxsize=4)
def tensors_of(skeleton: Skeleton) -> BodyTensors:
    return BodyTensors(skeleton)


def _gathered(vertices: Tensor, indices: Tensor) -> Tensor:
    """Return the (3, ...) coordinates of (...) vertices. With the axis first, operations run over long rows."""
    return vertices.T.gather(1, indices.flatten().expand(3, -1)).view(3, *indices.shape)


def _closest_on_edges(corners: Tensor) -> Tensor:
    """Return the (N, T, 3 edges, 3) barycentric places nearest the origin on the edges of (N, T, 3, 3) triangles."""
    edges = corners.roll(-1, dims=2) - corners
    squared_lengths = edges.square().sum(dim=-1).clamp(min=1e-20)
    along = (-(corners * edges).sum(dim=-1) / squared_lengths).clamp(0, 1)
    return (1 - along).diag_embed() + along.diag_embed().roll(1, dims=-1)


def _projections(corners: Tensor) -> Tensor:
    """Return the origin's (N, T, 3) barycentric coordinates in (N, T, 3, 3) triangles, clipped to lie inside them."""
    opposite_areas = torch.linalg.cross(corners.roll(-1, dims=2), corners.roll(-2, dims=2))
    normals = opposite_areas.sum(dim=2, keepdim=True)
    areas = (opposite_areas * normals).sum(dim=-1).clamp(min=1e-30)
    return areas / areas.sum(dim=-1, keepdim=True)
