"""Turn detected contacts into the constraints of the contact term, anew before each Gauss-Newton step."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..contact.debouncing import HIGHEST_HELD
from ..contact.ground import Ground
from ..geometry.filters import distances_to_nearest, resampled
from ..optim.poses import Poses
from ..optim.terms.contact import ContactTerm
from ..runtime.threads import in_threads
from .patch_measurement import PatchMeasurement, SkinPatches
from .traction import ContactRows, Traction

# The σ of a contact's height falls geometrically from either end of it, so that it takes hold without a pop.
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

    Each patch has one constraint in each frame, along the ground's normal at its centre of pressure:

        r = h / σ

    h is the height of the patch's lowest vertex plus the compression that it is allowed, within
    ±LARGEST_HEIGHT_RESIDUAL. A held patch is pulled onto the ground from either side. Any other is only pushed out of
    it, so its h is at most zero. σ is the lesser of those of `_landing_weights` and `_non_penetration_weights`.

    `Traction` adds the constraints along the ground.
    """

    contacts: Array  # (F, C) whether each of CONTACTS bears on the ground
    patches: SkinPatches
    ground: Ground
    rate: float  # frames a second of the take
    in_contact: Array  # (F, R) `contacts` for the R patches; false for one that cannot bear, such as the head
    traction: Traction
    detection_stride: int  # the array below has a row for every so many frames, D in all
    compressions: Array  # (D, R) metres by which each patch may be under the floor

    def term(self, poses: Poses, stride: int) -> ContactTerm:
        """Return the term for a step from the poses of every `stride`th frame."""
        support, walls = self.patches.measure(poses, stride, self.ground)
        held = self.in_contact[::stride] & (support.heights < HIGHEST_HELD)
        groups = [self._height_rows(support, held, stride), *self.traction.rows(support, held, stride)]
        if walls is not None:  # nothing is held to a wall
            groups.append(self._height_rows(walls, np.zeros_like(held), stride))
        return self._joined([group.acting() for group in groups], stride)

    def _joined(self, groups: list[ContactRows], stride: int) -> ContactTerm:
        """Return the term of all those constraints. They are large, so they are copied only once, into one array."""
        counts = [group.residuals.shape[1] for group in groups]
        widths = [np.atleast_3d(field).shape[2] for field in groups[0]]
        packed = np.empty((len(groups[0].residuals), sum(counts), sum(widths)), np.float32)
        parts = np.split(packed, np.cumsum(counts[:-1]), axis=1)
        in_threads(lambda n: np.concatenate(np.atleast_3d(*groups[n]), axis=2, out=parts[n]), range(len(groups)))
        skeleton = self.patches.skeleton
        places, carried, forces, torques, residuals = skeleton.tensor(packed).split(widths, dim=2)
        return ContactTerm(skeleton, stride, places, carried, forces, torques, residuals[..., 0])

    def _height_rows(self, measured: PatchMeasurement, held: Array, stride: int) -> ContactRows:
        detection_rows = np.arange(len(held)) * stride / self.detection_stride
        heights = measured.heights + resampled(self.compressions, detection_rows)
        weights = np.maximum(_landing_weights(held, stride, self.rate), _non_penetration_weights(heights))
        misses = np.where(held, heights, heights.clip(max=0)).clip(-LARGEST_HEIGHT_RESIDUAL, LARGEST_HEIGHT_RESIDUAL)
        forces = weights[..., None] * measured.normals
        return ContactRows(measured.centres, measured.carried, forces, np.zeros_like(forces), weights * misses)


def _landing_weights(held: Array, stride: int, rate: float) -> Array:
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
