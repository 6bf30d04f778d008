"""The unknowns that all frames share in calibration, as models that the frames' poses move."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..arrays import Array
from ..body.keypoint_places import with_keypoints
from ..body.surface import Anchors
from ..runtime.device import constant, constant_indices
from .body_tensors import BodyTensors, SkinPlaces, tensors_of
from .forward_kinematics import Bones, Skeleton
from .movable_points import MovablePoints
from .poses import Poses
from .schur import SharedModel
from .skin_points import SkinPoints

SHAPE = "shape"  # β, the S coefficients of the body model
PLACEMENTS = "placements"  # metres: each marker's position at rest
KEYPOINT_PLACES = "keypoint_places"  # metres: the position at rest of each keypoint of a take
FLOORS = "floors"  # metres: the height of each take's floor
OFFSETS = "offsets"  # metres at rest: from each keypoint of the body model to where the detector sees it

SKIN_SEARCH_HEIGHT = 0.008  # metres; the skin under a marker that stands higher is sought from this height


@dataclass(frozen=True, eq=False)
class BodyEstimate(SharedModel):
    """A body of unknown SHAPE, with points on it that were observed."""

    skeleton: Skeleton

    @property
    @abstractmethod
    def points(self) -> SkinPoints:
        """The observed points, where this estimate has them. They are made on the host."""

    def pose(self, poses: Poses) -> Bones:
        parents = constant_indices(self.skeleton.parents, self.rest_joints)
        return self.skeleton.pose(poses, self.rest_joints - self.rest_joints[parents])

    @property
    def body_tensors(self) -> BodyTensors:
        return tensors_of(self.skeleton)

    @property
    def coefficients(self) -> Tensor:
        """The (S,) shape, on the device."""
        return self.shared.block(SHAPE)

    @property
    def shape(self) -> Array:
        return self.on_host(SHAPE)

    def on_host(self, block: str) -> Array:
        """Return a block's values. The first call waits for the device."""
        return self._host_values[self.shared.layout.entries(block)]

    @cached_property
    def _host_values(self) -> Array:
        return self.shared.values.cpu().numpy().astype(float)

    @cached_property
    def rest_joints(self) -> Tensor:
        """The skeleton's (K, 3) joints at rest."""
        return self.body_tensors.rest_joints(self.coefficients)

    @cached_property
    def vertices(self) -> Tensor:
        """The (V, 3) mesh at rest."""
        return self.body_tensors.rest_vertices(self.coefficients)

    @cached_property
    def volume_gradient(self) -> Tensor:
        """The (V, 3) derivatives of the body's volume by its vertices, which point along the normals."""
        return self.body_tensors.volume_gradient(self.vertices)

    def normals_at(self, places: SkinPlaces) -> Tensor:
        """Return the skin's (N, 3) unit normals at rest."""
        return normalize(places.blend(self.volume_gradient), dim=1)

    def directions_at(self, places: SkinPlaces) -> Tensor:
        """Return the (N, 3, S) Jacobian of places on the skin at rest by the shape."""
        return places.blend(self.body_tensors.directions.permute(1, 2, 0))


@dataclass(frozen=True, eq=False)
class MarkerEstimate(BodyEstimate):
    """A body with N markers of unknown PLACEMENTS, in takes whose FLOORS are unknown.

    It may also have K keypoints at unknown KEYPOINT_PLACES, which follow the markers among its points.
    """

    sites: SkinPlaces  # where the layout has each marker
    allowed: Tensor  # (N, M) the vertices that each marker may sit on, repeated to fill a row
    keypoint_weights: Array | None = None  # (K, J) the joint that carries each keypoint

    @property
    def placements(self) -> Tensor:
        """The markers' (N, 3) positions at rest, in metres."""
        return self.shared.block(PLACEMENTS).view(-1, 3)

    @property
    def place_blocks(self) -> tuple[str, ...]:
        """The blocks that hold the points' positions at rest."""
        return (PLACEMENTS,) if self.keypoint_weights is None else (PLACEMENTS, KEYPOINT_PLACES)

    @cached_property
    def site_normals(self) -> Tensor:
        """The skin's (N, 3) unit normals at the sites."""
        return self.normals_at(self.sites)

    @cached_property
    def skin_places(self) -> SkinPlaces:
        """The skin under each marker. One on a bar or a wand is followed down it, as other skin may be nearer."""
        heights = (self.offsets_from(self.sites) * self.site_normals).sum(dim=1, keepdim=True)
        bases = self.placements - self.site_normals * (heights - SKIN_SEARCH_HEIGHT).clamp(min=0)
        return self.body_tensors.nearest_places(bases, self.vertices, self.allowed)

    @cached_property
    def anchors(self) -> Anchors:
        """`skin_places`, on the host."""
        return self.skin_places.anchors()

    @cached_property
    def movable_points(self) -> MovablePoints:
        """The markers, each skinned like the skin under it, and then the keypoints."""
        scale = 1 + self.coefficients @ self.body_tensors.stoutness
        correctives = scale * self.skin_places.blend(self.body_tensors.corrective_directions)
        places = self.placements + correctives[..., -1]
        weights = self.skin_places.blend(self.body_tensors.weights)
        directions = correctives[..., :-1]
        if self.keypoint_weights is not None:
            places = torch.cat([places, self.shared.block(KEYPOINT_PLACES).view(-1, 3)])
            weights = torch.cat([weights, constant(self.keypoint_weights @ self.skeleton.folding, weights)])
            directions = pad(directions, (0, 0, 0, 0, 0, len(self.keypoint_weights)))
        return MovablePoints(self.skeleton, self.rest_joints, places, weights, directions)

    @cached_property
    def points(self) -> SkinPoints:
        placements = self.on_host(PLACEMENTS).reshape(-1, 3)
        at_rest = (placements, self.anchors.blend(self.skeleton.body.weights), self.anchors)
        if self.keypoint_weights is not None:
            at_rest = with_keypoints(at_rest, self.on_host(KEYPOINT_PLACES).reshape(-1, 3), self.keypoint_weights)
        return SkinPoints(self.skeleton, self.shape, *at_rest)

    def offsets_from(self, places: SkinPlaces) -> Tensor:
        """Return the (N, 3) vectors at rest from places on the skin to the markers."""
        return self.placements - places.blend(self.vertices)
