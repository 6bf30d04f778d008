"""Turn detected contacts into the residuals and weights of the contact term, anew before each Gauss-Newton step."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..contact.debouncing import HIGHEST_HELD
from ..contact.ground import Ground
from ..contact.sliding import run_means
from ..geometry.filters import distances_to_nearest, resampled
from ..geometry.vectors import dot
from ..optim.poses import Poses
from ..optim.terms.contact import ContactTerm
from .patch_measurement import PatchMeasurement, SkinPatches

# A contact's standard deviation falls geometrically from either end of it, so that it takes hold without a pop.
EDGE_SIGMA = 0.02  # metres, as the contact begins and ends
PLANTED_SIGMA = 0.0008  # metres, well inside it; a tenth of a marker's, so that the contact prevails
RAMP_SECONDS = 0.12  # from the one to the other

SURFACE_SIGMA = 0.002  # metres, for skin that just touches the ground without being in contact
CLEARANCE = 0.008  # metres over the ground, above which such skin is free
SOFTENING_DEPTH = 0.24  # metres; it softens the push on deep skin, which is likelier an outlier
LARGEST_HEIGHT_RESIDUAL = 0.04  # metres in one step, since the ground's plane holds only nearby


@dataclass(frozen=True, eq=False)
class ContactTargets:
    """What contact detection found in F frames, for the R patches that come near the ground.

    For each patch and frame, the contact term is given the centre of pressure, a residual r and a weight matrix W:

        r = h n + (I − n nᵀ) drift
        W = n nᵀ / σ_normal + (I − n nᵀ) / σ_tangent

    n is the ground's normal. h is the height of the patch's lowest vertex plus the compression that it is allowed,
    within ±LARGEST_HEIGHT_RESIDUAL. The drift is the sliding that is not real.

    A held patch is pulled onto the ground from either side, and back along its drift. Its σ_tangent falls from
    EDGE_SIGMA to PLANTED_SIGMA as the contact takes hold. Any other patch is only pushed out of the ground: its h is
    at most zero, and its σ_tangent is infinite. For both, σ_normal is the lesser of σ_tangent and the σ of
    `_non_penetration_weights`.
    """

    contacts: Array  # (F, C) whether each of CONTACTS bears on the ground
    patches: SkinPatches
    ground: Ground
    rate: float  # frames a second of the take
    in_contact: Array  # (F, R) `contacts` for the R patches; false for one that cannot bear, such as the head
    detection_stride: int  # the two arrays below have a row for every so many frames, D in all
    slides: Array  # (D, R, 3) metres that each patch has really slid, in all its contacts so far
    compressions: Array  # (D, R) metres by which each patch may be under the floor

    def terms(self, poses: Poses, stride: int) -> list[ContactTerm]:
        """Return the terms for a step from the poses of every `stride`th frame: for the support, and for any walls."""
        support, walls = self.patches.measure(poses, stride, self.ground)
        held = self.in_contact[::stride] & (support.heights < HIGHEST_HELD)
        terms = [self._term(support, held, stride)]
        if walls is not None:  # nothing is held to a wall
            terms.append(self._term(walls, np.zeros_like(held), stride))
        return terms

    def _term(self, measured: PatchMeasurement, held: Array, stride: int) -> ContactTerm:
        detection_rows = np.arange(len(held)) * stride / self.detection_stride
        heights = measured.heights + resampled(self.compressions, detection_rows)
        normals = measured.normals

        height_residuals = np.where(held, heights, heights.clip(max=0)).clip(
            -LARGEST_HEIGHT_RESIDUAL, LARGEST_HEIGHT_RESIDUAL
        )
        drifts = _drifts(measured.displacements, held, resampled(self.slides, detection_rows))
        residuals = drifts + normals * (height_residuals - dot(drifts, normals))[..., None]

        tangent_weights = _holding_weights(held, stride, self.rate)
        normal_weights = np.maximum(tangent_weights, _non_penetration_weights(heights))
        onto_normal = normals[..., None] * normals[..., None, :]
        onto_tangents = np.eye(3) - onto_normal
        weights = onto_normal * normal_weights[..., None, None] + onto_tangents * tangent_weights[..., None, None]

        skeleton = self.patches.skeleton
        return ContactTerm(
            skeleton,
            stride,
            skeleton.tensor(measured.centres),
            skeleton.tensor(measured.carried),
            skeleton.tensor(residuals),
            skeleton.tensor(weights),
        )


def _drifts(displacements: Array, held: Array, slides: Array) -> Array:
    """Return the (F, R, 3) metres by which held skin has strayed from the path of its real slide.

    Each contact's mean is taken out, so a contact says nothing of where the patch stands. That is left to the markers.
    """
    travelled = np.where(held[..., None], displacements, 0).cumsum(axis=0, dtype=float)
    drifts = travelled - slides
    return drifts - run_means(drifts, held)


def _holding_weights(held: Array, stride: int, rate: float) -> Array:
    """Return the (F, R) weights 1 / σ of patches that are `held`, in one over metres, and zero for the others."""
    seconds_inside = distances_to_nearest(~held) * stride / rate
    ramp = (seconds_inside / RAMP_SECONDS).clip(max=1)
    return np.where(held, 1 / EDGE_SIGMA * (EDGE_SIGMA / PLANTED_SIGMA) ** ramp, 0)


def _non_penetration_weights(heights: Array) -> Array:
    """Return the weights 1 / σ along the normal that keep skin at (F, R) heights out of the ground.

        σ = hypot(SURFACE_SIGMA, h² / SOFTENING_DEPTH)  for h < 0
        σ = hypot(SURFACE_SIGMA, h)                     for 0 ≤ h < CLEARANCE

    Skin that is just clear of the ground has no residual, but it keeps a weight. That damps its motion, without which
    it would sink again at every second step.
    """
    softening = np.where(heights < 0, heights**2 / SOFTENING_DEPTH, heights)
    sigmas = np.hypot(SURFACE_SIGMA, softening)
    return np.where(heights < CLEARANCE, 1 / sigmas, 0)
