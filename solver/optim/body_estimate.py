"""The unknowns that all frames share in calibration, as models that the frames' poses move."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..body.keypoint_places import with_keypoints
from ..body.surface import Anchors
from ..geometry.vectors import unit
from .forward_kinematics import Bones, Skeleton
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
        """The observed points, where this estimate has them."""

    def pose(self, poses: Poses) -> Bones:
        return self.points.pose(poses)

    @cached_property
    def shape(self) -> Array:
        return self.shared.block(SHAPE).cpu().numpy()

    @cached_property
    def vertices(self) -> Array:
        """The (V, 3) mesh at rest."""
        return self.skeleton.body.rest_vertices(self.shape)

    @cached_property
    def volume_gradient(self) -> Array:
        """The (V, 3) derivatives of the body's volume by its vertices, which point along the normals."""
        return self.skeleton.body.surface.volume_gradient(self.vertices)

    def normals_at(self, anchors: Anchors) -> Array:
        """Return the skin's (N, 3) unit normals at rest."""
        return unit(anchors.blend(self.volume_gradient))

    def directions_at(self, anchors: Anchors) -> Array:
        """Return the (N, 3, S) Jacobian of places on the skin at rest by the shape."""
        return anchors.blend(self.skeleton.body.shape_directions.transpose(1, 2, 0))


@dataclass(frozen=True, eq=False)
class MarkerEstimate(BodyEstimate):
    """A body with N markers of unknown PLACEMENTS, in takes whose FLOORS are unknown.

    It may also have K keypoints at unknown KEYPOINT_PLACES, which follow the markers among its points.
    """

    sites: Anchors  # where the layout has each marker
    allowed: Array | None = None  # (N, V) the vertices that each marker may sit on; None for all
    keypoint_weights: Array | None = None  # (K, J) the joint that carries each keypoint

    @cached_property
    def placements(self) -> Array:
        """The markers' (N, 3) positions at rest, in metres."""
        return self.shared.block(PLACEMENTS).view(-1, 3).cpu().numpy()

    @cached_property
    def keypoint_places(self) -> Array:
        """The keypoints' (K, 3) positions at rest, in metres."""
        if self.keypoint_weights is None:
            return np.zeros((0, 3))
        return self.shared.block(KEYPOINT_PLACES).view(-1, 3).cpu().numpy()

    @cached_property
    def floors(self) -> Array:
        return self.shared.block(FLOORS).cpu().numpy()

    @cached_property
    def anchors(self) -> Anchors:
        """The skin under each marker. One on a bar or a wand is followed down it, as other skin may be nearer."""
        normals = self.normals_at(self.sites)
        heights = (self.offsets_from(self.sites) * normals).sum(axis=1, keepdims=True)
        bases = self.placements - normals * (heights - SKIN_SEARCH_HEIGHT).clip(0)
        return self.skeleton.body.surface.anchor(bases, self.vertices, self.allowed)

    @cached_property
    def points(self) -> SkinPoints:
        """The markers, each skinned like the skin under it, and then the keypoints."""
        at_rest = (self.placements, self.anchors.blend(self.skeleton.body.weights), self.anchors)
        if self.keypoint_weights is not None:
            at_rest = with_keypoints(at_rest, self.keypoint_places, self.keypoint_weights)
        return SkinPoints(self.skeleton, self.shape, *at_rest)

    def offsets_from(self, anchors: Anchors) -> Array:
        """Return the (N, 3) vectors at rest from places on the skin to the markers."""
        return self.placements - anchors.blend(self.vertices)
