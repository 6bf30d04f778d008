"""Track a calibrated body through points, be they markers or keypoints, and bring the result off the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.motion import Motion
from ..geometry.rotations import without_sign_jumps
from ..invention.unmarked_parts import ALL_MARKED, UnmarkedParts
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..options import Options
from ..performer import Performer
from ..runtime.windows import by_window
from ..surroundings import Surroundings
from ..tissue.dynamics import Dynamics
from ..tissue.estimate import TissueEstimator
from .marker_faults import Fault
from .tissue_fitting import TissueFit
from .tracking import track


@dataclass(frozen=True, eq=False)
class TrackedBody:
    """The outcome of tracking N points over F frames."""

    motion: Motion  # not yet named, placed in its source, or finished
    points: Array  # (F, N, 3) the model's, in metres in the scene
    fill_errors: Array  # (F, L) as `Tracked` has them
    faults: list[Fault]
    jitters: Array  # (N,) metres
    denoising: float  # the strength that was used
    estimator: TissueEstimator  # knows which regions of flesh the points see
    device: str


def track_body(
    performer: Performer,
    points: SkinPoints,
    observed: Array,
    rate: float,
    options: Options,
    around: Surroundings,
    progress: Callable[[float], None],
    unmarked: UnmarkedParts = ALL_MARKED,
) -> TrackedBody:
    """Fit `points`, which ride on the performer, to (F, N, 3) `observed` metres in the scene, NaN where unseen."""
    dynamics = Dynamics(performer.shape, *options.flesh_factors, performer.body)
    tissue_fit = TissueFit(points, dynamics, firm=not options.tissue)
    tracked = track(points, tissue_fit, observed, rate, options, around, progress, unmarked)
    poses = Poses(tracked.poses.values.cpu())
    motion = Motion(
        name="",
        performer=performer,
        rate=rate,
        rotations=_local_rotations(performer, poses),
        translations=poses.translations.numpy(),
        tissue=tracked.tissue,
        contacts=tracked.contacts,
        filled=tracked.fill_errors > 0,
    )
    return TrackedBody(
        motion=motion,
        points=points.placed(tracked.poses, points.skeleton.tensor(tracked.tissue)).cpu().numpy(),
        fill_errors=tracked.fill_errors,
        faults=tracked.faults,
        jitters=tracked.jitters,
        denoising=tracked.denoising,
        estimator=tissue_fit.estimator,
        device=points.skeleton.device.type,
    )


def _local_rotations(performer: Performer, poses: Poses) -> Array:
    """Return the (F, J, 4) quaternions of all joints, from the root's orientation and the angles, on the CPU."""
    angles = poses.angles

    def convert(window: slice) -> Array:
        return performer.body.local_rotations(angles[window].numpy())

    rotations = np.concatenate(by_window(convert, len(angles), angles.device))
    rotations[:, 0] = without_sign_jumps(poses.orientations.numpy())
    return rotations
