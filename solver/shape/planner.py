"""Plan where further markers tell most about shape, by greedy A-optimal Bayesian experimental design.

Calibration is taken as linear and Gaussian about the neutral body. Its U unknowns are the shape, and the offsets of
pose that a shape can be mistaken for. Let Σ be their covariance, and J the (3, U) Jacobian of a marker's position, over
its standard deviations. Observing that marker is a Kalman update:

    Σ′ = Σ − Σ Jᵀ (J Σ Jᵀ + I)⁻¹ J Σ

Σ′ does not depend on where the marker is seen to be, so sites can be ranked before anyone wears them. The expected mean
squared error of the vertices is tr(Σ M), with M from `_error_metric`. Each step adds the site that lowers it most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..body.model import SEXES, BodyModel, load_body
from ..body.surface import Anchors
from ..capture.layout import Layout, Site
from ..capture.site_names import made_up_labels
from ..errors import FleshoutError
from ..geometry.vectors import unit
from .wearable_sites import wearable_sites

SKIN_SIGMA = 0.004  # metres by which even the best shape is off real skin
TRANSLATION_SIGMAS = (1.0, 1.0, 0.005)  # metres; the body may stand anywhere, but the floor gives its height
ROTATION_SIGMA = 0.1  # radians by which the body's orientation, and each joint angle, may be off
MARKER_SPACING = 0.05  # metres between markers that cameras are to tell apart
SAME_PLACE = 1e-6  # metres; candidates that the caller gives may be crowded, but none is used twice
MOST_MARKERS = 100  # to add at once


@dataclass(frozen=True)
class Plan:
    worn: tuple[Site, ...]
    added: tuple[Site, ...]  # the most informative first
    errors: tuple[float, ...]  # metres of RMS vertex error to expect: with those worn, then after each added one

    def layout(self, name: str) -> Layout:
        return Layout(name, f"{len(self.worn)} sites and {len(self.added)} planned ones", self.worn + self.added)

    def lines(self) -> list[str]:
        """Return the plan as text, with the error to expect after each added site."""
        lines = [f"With {len(self.worn)} markers, expect a shape error of {1000 * self.errors[0]:.1f} mm"]
        for site, (before, after) in zip(self.added, pairwise(self.errors)):
            lines.append(f"+ {site.label}: {1000 * after:.1f} mm ({1000 * (after - before):+.2f})")
        return lines


def plan_markers(worn: Sequence[Site], count: int, candidates: Sequence[Site] | None = None) -> Plan:
    """Choose `count` sites to add to those worn, from the `candidates` or else from all skin that can wear a marker."""
    if not 1 <= count <= MOST_MARKERS:
        raise FleshoutError(f"{count} is out of range for the markers to add; give 1 to {MOST_MARKERS}.")
    if candidates:
        return _choose_greedily(worn, count, candidates, SAME_PLACE)

    plan = _choose_greedily(worn, count, wearable_sites(), MARKER_SPACING)
    taken = [name for site in worn for name in (site.label, *site.aliases)]
    labels = made_up_labels(plan.added, taken)
    return replace(plan, added=tuple(replace(site, label=label) for site, label in zip(plan.added, labels)))


def _choose_greedily(worn: Sequence[Site], count: int, candidates: Sequence[Site], spacing: float) -> Plan:
    """Add the best candidate `count` times. None may be within `spacing` metres of a marker."""
    covariance = _prior_covariance()
    if worn:
        for jacobian in _whitened_jacobians(worn):
            covariance = _kalman_update(covariance, jacobian)

    jacobians = _whitened_jacobians(candidates)
    positions = np.array([site.position for site in candidates])
    added: list[Site] = []
    errors = [_expected_error(covariance)]
    while len(added) < count:
        gains = _gains(covariance, jacobians)
        for site in (*worn, *added):
            gains[np.linalg.norm(positions - site.position, axis=1) < spacing] = 0
        if not gains.any():
            raise FleshoutError(f"There is room for {len(added)} more markers only; ask for fewer.")
        best = int(gains.argmax())
        covariance = _kalman_update(covariance, jacobians[best])
        added.append(candidates[best])
        errors.append(_expected_error(covariance))
    return Plan(tuple(worn), tuple(added), tuple(errors))


def _expected_error(covariance: Array) -> float:
    """Return √tr(Σ M), the metres of RMS vertex error."""
    return float(np.sqrt((covariance * _error_metric()).sum()))


def _kalman_update(covariance: Array, jacobian: Array) -> Array:
    """Return the (U, U) covariance after observing one marker that has this (3, U) whitened Jacobian."""
    cross_covariance = jacobian @ covariance
    innovation_covariance = cross_covariance @ jacobian.T + np.eye(3)
    return covariance - cross_covariance.T @ np.linalg.solve(innovation_covariance, cross_covariance)


def _gains(covariance: Array, jacobians: Array) -> Array:
    """Return the (N,) square metres by which each of N markers would lower tr(Σ M).

    gain = tr((J Σ Jᵀ + I)⁻¹ J Σ M Σ Jᵀ), which takes a 3 × 3 solve and no update of Σ.
    """
    cross_covariances = jacobians @ covariance
    innovation_covariances = cross_covariances @ jacobians.swapaxes(1, 2) + np.eye(3)
    in_metric = cross_covariances @ _error_metric() @ cross_covariances.swapaxes(1, 2)
    return np.einsum("naa->n", np.linalg.solve(innovation_covariances, in_metric))


def _whitened_jacobians(sites: Sequence[Site]) -> Array:
    """Return (N, 3, U) how each unknown moves each marker, in standard deviations of the marker's place.

    The unknowns are the S shape coefficients, the body's translation and rotation, and the A joint angles.
    """
    body = load_body()
    anchors = body.skin_at([site.position for site in sites])
    by_shape = anchors.blend(body.shape_directions.transpose(1, 2, 0))
    by_translation = np.tile(np.eye(3), (len(sites), 1, 1))
    by_rotation = _rotation_jacobians(body, anchors)
    normals = unit(anchors.blend(body.surface.normals(body.template)))
    return _whitening(sites, normals) @ np.concatenate([by_shape, by_translation, by_rotation], axis=2)


def _rotation_jacobians(body: BodyModel, anchors: Anchors) -> Array:
    """Return (N, 3, 3 + A) metres that places on the skin move per radian of the root's rotation and of each angle.

    ∂p/∂θ = Σⱼ wⱼ axisⱼ × (p − jointⱼ), where wⱼ is p's skin weight on joint j and all below it.
    """
    places = anchors.blend(body.template)
    subtree_weights = anchors.blend(body.weights) @ body.lineage
    levers = subtree_weights[..., None] * (places[:, None] - body.joints)  # (N, J, 3)
    root_axes = np.zeros((len(body.parents), 3, 3))
    root_axes[body.parents < 0] = np.eye(3)
    axes = np.concatenate([root_axes, body.angle_axes], axis=2).swapaxes(1, 2)  # (J, 3 + A, 3)
    return np.cross(axes, levers[:, :, None]).sum(axis=1).swapaxes(1, 2)


def _whitening(sites: Sequence[Site], normals: Array) -> Array:
    """Return (N, 3, 3) W = n nᵀ / σₙ + (I − n nᵀ) / σₜ, as a marker is surer along the normal than along the skin."""
    normal_sigmas = np.array([np.hypot(site.lift_sigma, SKIN_SIGMA) for site in sites])[:, None, None]
    tangent_sigmas = np.array([site.sigma for site in sites])[:, None, None]
    onto_normal = normals[:, :, None] * normals[:, None]
    return onto_normal / normal_sigmas + (np.eye(3) - onto_normal) / tangent_sigmas


@cache
def _prior_covariance() -> Array:
    """Return the (U, U) covariance of the unknowns before any marker is seen, with the shape prior for either sex."""
    body = load_body()
    shape_count = len(body.shape_directions)
    rotation_sigmas = np.full(3 + len(body.angle_names), ROTATION_SIGMA)
    covariance = np.diag(np.r_[np.zeros(shape_count), TRANSLATION_SIGMAS, rotation_sigmas] ** 2)
    covariance[:shape_count, :shape_count] = body.shape_covariances[SEXES.index("neutral")]
    return covariance


@cache
def _error_metric() -> Array:
    """Return (U, U) M, such that an error x in the unknowns gives the vertices the mean squared error xᵀ M x.

    Each vertex counts by its area. Only shape counts, so the rows and columns of the pose are zero.
    """
    body = load_body()
    shape_count = len(body.shape_directions)
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    vertex_scales = np.sqrt(areas / areas.sum()).astype(np.float32)
    directions = (body.shape_directions * vertex_scales[:, None]).reshape(shape_count, -1)
    pose_count = len(_prior_covariance()) - shape_count
    return np.pad(directions @ directions.T, (0, pose_count)).astype(float)
