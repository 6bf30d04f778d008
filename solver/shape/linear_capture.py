"""A capture as a linear Gaussian model, which says how well markers would show a body before anyone wears them.

The body takes K poses. The U unknowns are its shape β, which the poses share, and each pose θₖ. Relative to where the
neutral body would have it in pose k, a marker is seen at

    yₖ = Aₖ β + Bₖ θₖ + Rₖ d + εₖ

Aₖ and Bₖ are the Jacobians of skinning. d is the marker's offset from its site, which is the same in every pose and
turns with the skin by Rₖ. εₖ is the sliding of the skin, which is new in each pose. The last two terms are its noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import SEXES, BodyModel, load_body
from ..body.pose_mixture import load_pose_prior
from ..body.surface import Anchors
from ..capture.layout import Site
from ..geometry.vectors import length, unit
from .linear_skinning import POSE_COUNT, ROOT_DOFS, skin_jacobians, skin_rotations

SKIN_SIGMA = 0.004  # metres by which even the best shape is off real skin, as calibration has it
SLIDING_SIGMA = 0.008  # metres of ε, as tracking has it
ROOT_SIGMA = 1.0  # metres and radians; the body may be anywhere, and face any way
ANGLE_SHRINKAGE = 0.3  # of the pose prior's correlations, as it ties the spine's joints more than real backs do
LEFT_SOLE = np.array([(0.19, 0.03, 0), (0.23, -0.1, 0), (0.16, -0.13, 0)])  # under the heel, and the ball's two sides
SOLE_SIGMA = 0.008  # metres by which a planted sole may be off the floor

# By area alone, a hand would count for next to nothing. So a share of the error is spread equally over these parts.
EQUAL_SHARE = 0.5
MIDDLE_PARTS = (("head", "neck"), ("spine_02", "spine_03", "clavicle"), ("pelvis", "spine_01"))
PAIRED_PARTS = (("upperarm",), ("lowerarm",), ("hand", *FINGERS), ("thigh",), ("calf",), ("foot", "ball"))
PROBE_COUNT = 1500  # vertices that stand for the skin


@dataclass(frozen=True, eq=False)
class LinearMarkers:
    """N markers. Each has a (3K, U) Jacobian J, which is stored without its zeros."""

    blocks: Array  # (K, N, 3, S + D) [Aₖ Bₖ]
    noises: Array  # (N, 3K, 3K) the covariance of Rₖ d + εₖ over all poses

    def jacobian(self, marker: int) -> Array:
        """Return one marker's (3K, U) J."""
        return np.concatenate([_widened(block, pose) for pose, block in enumerate(self.blocks[:, marker])])

    def times(self, matrix: Array) -> Array:
        """Return the (N, 3K, C) products J X with a (U, C) matrix X."""
        products = [np.tensordot(rows, matrix[columns], 1) for rows, columns in zip(self.blocks, _columns())]
        return np.concatenate(products, axis=1)

    def around(self, matrix: Array) -> Array:
        """Return the (N, 3K, 3K) products J X Jᵀ with a (U, U) matrix X."""
        columns_by_pose = self.blocks.swapaxes(2, 3)
        products = [self.times(matrix[:, own]) @ columns for columns, own in zip(columns_by_pose, _columns())]
        return np.concatenate(products, axis=2)


def linear_markers(sites: Sequence[Site]) -> LinearMarkers:
    """Return the markers at these sites. d has the covariance σₙ² n nᵀ + σₜ² (I − n nᵀ), where n is the normal."""
    body = load_body()
    anchors = body.skin_at([site.position for site in sites])
    normals = unit(anchors.blend(body.surface.normals(body.template)))
    onto_normal = normals[:, :, None] * normals[:, None]
    normal_variances = np.array([site.lift_sigma**2 + SKIN_SIGMA**2 for site in sites])[:, None, None]
    tangent_variances = np.array([site.sigma**2 for site in sites])[:, None, None]
    placements = normal_variances * onto_normal + tangent_variances * (np.eye(3) - onto_normal)

    rotations = skin_rotations(anchors).reshape(len(sites), 3 * POSE_COUNT, 3)
    noises = rotations @ placements @ rotations.swapaxes(1, 2) + SLIDING_SIGMA**2 * np.eye(3 * POSE_COUNT)
    return LinearMarkers(np.ascontiguousarray(skin_jacobians(anchors).swapaxes(0, 1)), noises)


def covariance_change(covariance: Array, jacobian: Array, noise: Array, sign: int = 1) -> Array:
    """Return (U, C) G, such that Σ − s G Gᵀ is the covariance once an observation is added (s = 1) or dropped (−1).

    That is Kalman's update, G Gᵀ = Σ Jᵀ (V + s J Σ Jᵀ)⁻¹ J Σ, for a (C, U) Jacobian J and a (C, C) noise covariance V.
    """
    cross_covariance = jacobian @ covariance
    factor = np.linalg.cholesky(noise + sign * cross_covariance @ jacobian.T)
    return np.linalg.solve(factor, cross_covariance).T


@cache
def prior_covariance() -> Array:
    """Return the (U, U) covariance before any marker is seen: of either sex, in usual poses, and on one flat foot."""
    body = load_body()
    shape_count = len(body.shape_directions)
    first_angle = shape_count + ROOT_DOFS
    of_one_pose = ROOT_SIGMA**2 * np.eye(_columns().shape[1])
    of_one_pose[:shape_count, :shape_count] = body.shape_covariances[SEXES.index("neutral")]
    of_one_pose[first_angle:, first_angle:] = _angle_covariance()
    covariance = np.zeros((_unknown_count(), _unknown_count()))
    for columns in _columns():
        # It must be symmetric to the last digit, as taking markers off again amplifies any difference.
        covariance[np.ix_(columns, columns)] = (of_one_pose + of_one_pose.T) / 2

    soles = np.concatenate([_sole_jacobian(body, pose) for pose in range(POSE_COUNT)])
    change = covariance_change(covariance, soles, SOLE_SIGMA**2 * np.eye(len(soles)))
    return covariance - change @ change.T


@cache
def skin_metric() -> Array:
    """Return (U, U) M, such that an error x in the unknowns gives the posed skin the mean squared error xᵀ M x."""
    quantiles = (np.arange(PROBE_COUNT) + 0.5) / PROBE_COUNT
    probes = np.searchsorted(_vertex_shares(load_body()).cumsum(), quantiles)
    blocks = skin_jacobians(Anchors(probes[:, None], np.ones((PROBE_COUNT, 1))))
    metric = np.zeros((_unknown_count(), _unknown_count()))
    for pose, columns in enumerate(_columns()):
        rows = blocks[:, pose].reshape(-1, len(columns))
        metric[np.ix_(columns, columns)] += rows.T @ rows
    return metric / (PROBE_COUNT * POSE_COUNT)


@cache
def shape_metric() -> Array:
    """Return the like of `skin_metric` for the skin at rest, where each vertex counts by its area."""
    body = load_body()
    shape_count = len(body.shape_directions)
    areas = length(body.surface.volume_gradient(body.template))
    vertex_scales = np.sqrt(areas / areas.sum()).astype(np.float32)
    directions = (body.shape_directions * vertex_scales[:, None]).reshape(shape_count, -1)
    return np.pad(directions @ directions.T, (0, _unknown_count() - shape_count)).astype(float)


def _angle_covariance() -> Array:
    """Return the (A, A) covariance of the whole pose mixture, shrunk towards its diagonal."""
    prior = load_pose_prior()
    offsets: Array = prior.means - prior.shares @ prior.means
    covariance = np.tensordot(prior.shares, prior.covariances, 1) + (prior.shares * offsets.T) @ offsets
    return (1 - ANGLE_SHRINKAGE) * covariance + ANGLE_SHRINKAGE * np.diag(covariance.diagonal())


def _sole_jacobian(body: BodyModel, pose: int) -> Array:
    """Return the (3, U) derivatives of a sole's heights above the floor that it stands on. The feet take turns."""
    anchors = body.skin_at(LEFT_SOLE * (-1 if pose % 2 else 1, 1, 1))
    up = skin_rotations(anchors)[0, pose, :, 2]
    return _widened(up @ skin_jacobians(anchors)[:, pose], pose)


def _vertex_shares(body: BodyModel) -> Array:
    """Return the (V,) shares that the vertices have in the error of the posed skin."""
    areas = length(body.surface.volume_gradient(body.template))
    parts = MIDDLE_PARTS + 2 * PAIRED_PARTS
    areas_by_part = np.array([areas * body.share_of(*bones) for bones in parts])
    equal_shares = (areas_by_part / areas_by_part.sum(axis=1, keepdims=True)).mean(axis=0)
    return EQUAL_SHARE * equal_shares + (1 - EQUAL_SHARE) * areas / areas.sum()


def _widened(block: Array, pose: int) -> Array:
    """Return (C, S + D) derivatives in one pose as (C, U) derivatives by all unknowns."""
    rows = np.zeros((len(block), _unknown_count()))
    rows[:, _columns()[pose]] = block
    return rows


@cache
def _columns() -> Array:
    """Return the (K, S + D) indices of the unknowns that move the skin in each pose: the shape's, and then its own."""
    body = load_body()
    shape_columns = np.arange(len(body.shape_directions))
    pose_columns = len(shape_columns) + np.arange(POSE_COUNT * (ROOT_DOFS + len(body.angle_names)))
    return np.array([np.r_[shape_columns, own] for own in np.split(pose_columns, POSE_COUNT)])


def _unknown_count() -> int:
    return int(_columns().max()) + 1
