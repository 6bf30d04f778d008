"""Take the jitter out of a take's markers with the learned smoothness prior."""

import numpy as np
from torch import Tensor

from ..arrays import Array
from ..geometry.filters import blurred
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..priors.denoiser import denoised
from .marker_faults import LEAST_JITTER, NOISY_JITTER, estimate_jitter

SKIN_MOTION_SECONDS = 0.04  # a residual that lasts this long is the flesh moving, and not jitter


def denoising_strength(requested: float | None, jitters: Array) -> float:
    """Return the strength that was requested. Without one, the markers' (N,) jitters in metres decide."""
    if requested is not None:
        return requested
    return 1.0 if np.median(jitters) > NOISY_JITTER else 0.0


def denoised_markers(points: SkinPoints, poses: Poses, observed: Tensor, rate: float, strength: float) -> Tensor:
    """Return the (F, N, 3) observed markers without their jitter, in metres, and NaN where they are unseen.

    result = denoiser(model) + lowpass(observed − model)

    The model's markers are those of `poses`, which must have been fitted to every frame without smoothing. The
    low-passed residual keeps the motion of the skin over the bones.
    """
    skeleton = points.skeleton
    model_markers = points.placed(poses)
    sigmas = strength * estimate_jitter(model_markers.cpu().numpy()).clip(LEAST_JITTER)
    residuals = (observed - model_markers).cpu().numpy()
    skin_motion = low_passed(residuals, SKIN_MOTION_SECONDS * rate)
    return denoised(model_markers, skeleton.tensor(sigmas), rate) + skeleton.tensor(skin_motion)


def low_passed(values: Array, sigma: float) -> Array:
    """Blur (F, N, 3) values over `sigma` frames by normalised convolution, which skips NaN and leaves it in place."""
    seen = np.isfinite(values)
    sums = blurred(np.nan_to_num(values), sigma)
    weights = blurred(seen, sigma)
    return np.where(seen, sums / weights.clip(1e-3), np.nan)
