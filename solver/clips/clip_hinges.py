"""Find the axes of a rig's elbows and knees. A rig's joint may bend any way, but a person's is a hinge."""

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothed
from ..geometry.rotations import composed, rotated
from ..geometry.vectors import dot, unit
from ..retarget.limb_axes import LEG_JOINTS, LIMBS, frame_of, hinge
from .humanoid import JointTracks
from .neutral_pose import NeutralPose

HINGE_PRIOR = 0.01  # the mean (1 − cos bend)² that says as much of a hinge as the neutral pose does; a bend of 26°
MOST_LEAN = np.sin(np.radians(15))  # of a forearm or a shin, out of the plane in which its hinge bends
ROLL_EASING = 0.04  # seconds; the plane of a limb that is nearly straight flips within a frame

Hinges = dict[str, Array]  # the (3,) axis in the neutral pose, by the name of the upper arm or the thigh that has it


def usual_hinges(neutral: NeutralPose, tracks: JointTracks) -> Hinges:
    """Return the axes about which the limbs mostly bend, with those of the neutral pose as a prior.

    They are found once for all of a rig's actions, so that a pose which two of them share is the same in both.
    """
    source = neutral.puppet
    hinges = {}
    for side in "lr":
        for limb in LIMBS:
            joints = [source[f"{part}_{side}"] for part in limb]
            upper, lower = unit(np.diff(tracks.heads[:, joints], axis=1)).swapaxes(0, 1)
            upper_turns = composed(tracks.turns[:, joints[0]], neutral.rest_from_neutral[joints[0]])
            bend_axes = rotated(upper_turns.swapaxes(1, 2), unit(np.cross(upper, lower)))
            prior = hinge(source, limb, side)
            weights = (1 - dot(upper, lower)) ** 2
            if limb == LEG_JOINTS:  # a knee that bends backwards does not turn the thigh round
                weights *= bend_axes @ prior > 0
            hinges[f"{limb[0]}_{side}"] = unit(HINGE_PRIOR * prior + weights @ bend_axes / len(weights))
    return hinges


def rolled_hinges(carried: Array, bones: Array, rate: float) -> Array:
    """Return a limb's (F, 3) hinges, from those that its upper bone carries and its bones' (F, 2, 3) directions.

    The limb is rolled about its upper bone by as much as keeps the lower one within MOST_LEAN of the hinge's plane.
    """
    upper, lower = bones.swapaxes(0, 1)
    _, axes, against_fold = np.moveaxis(frame_of(upper, carried), 2, 0)
    sideways = dot(lower, axes)
    folded = (-dot(lower, against_fold)).clip(0)
    allowed = np.arcsin(MOST_LEAN / np.hypot(sideways, folded).clip(MOST_LEAN))
    astray = np.arctan2(sideways, folded)
    rolls = smoothed(astray - astray.clip(-allowed, allowed), ROLL_EASING * rate)
    return axes * np.cos(rolls)[:, None] + against_fold * np.sin(rolls)[:, None]
