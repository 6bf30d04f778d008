"""Tell a capture's jitter from an animator's snap, and take out only the jitter."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..geometry.vectors import length
from ..retarget.limb_axes import frame_of
from ..retarget.puppet import Pose, Puppet
from ..stages.marker_faults import FEWEST_JITTER_FRAMES, LEAST_JITTER, NOISY_JITTER, estimate_jitter
from .humanoid import JointTracks

LEVER = 0.3  # metres; a joint's rotation is two tracks of points so far out along its axes, like a limb's markers
SHORTEST_NOISY = 2.0  # seconds; a shorter clip does not show whether it is noisy or only quick
WHITE = 0.75  # the least ratio of the jitter in eighth differences to that in fourth; it is one for white noise
EIGHTH_OVER_FOURTH = np.sqrt(12870 / 70)  # the gains of those differences on white noise
FINGER_SMOOTHING = 0.025  # seconds at a strength of one; the denoiser knows no fingers
HELD_SHARE = 0.1  # of the samples; an animation that repeats so many exactly is stepped


def is_jittery(pose: Pose, rate: float) -> bool:
    """Return whether most joints shake at random throughout. Snap is sparse, and quick motion is smooth."""
    if len(pose.hips) < max(SHORTEST_NOISY * rate, 4 * FEWEST_JITTER_FRAMES):
        return False
    tracks = _tracks(pose, _main_joints(pose))
    if np.mean(length(np.diff(tracks, axis=0)).max(axis=1) < 1e-6) > HELD_SHARE:
        return False
    jitter = np.median(estimate_jitter(tracks))
    finer_jitter = np.median(estimate_jitter(np.diff(tracks, 4, axis=0))) / EIGHTH_OVER_FOURTH
    return bool(finer_jitter > NOISY_JITTER and finer_jitter > WHITE * jitter)


def without_jitter(pose: Pose, rate: float, strength: float) -> Pose:
    """Return the pose with its hips and its joints through the learned denoiser, which keeps impacts."""
    if len(pose.hips) < FEWEST_JITTER_FRAMES:
        return pose
    import torch  # it takes seconds, and most clips are clean

    from ..priors.denoiser import denoised

    joints = _main_joints(pose)
    tracks = _tracks(pose, joints)
    sigmas = strength * estimate_jitter(tracks).clip(LEAST_JITTER)
    with torch.inference_mode():
        tracks = denoised(torch.tensor(tracks).float(), torch.tensor(sigmas).float(), rate).double().numpy()
    turns = pose.turns.copy()
    turns[:, joints] = frame_of(*np.split(tracks[:, 1:], 2, axis=1))
    return replace(pose, turns=turns, hips=tracks[:, 0])


def moved_along(tracks: JointTracks, source: Puppet, rough: Pose, smooth: Pose) -> JointTracks:
    """Return the tracks of the source's joints, moved and turned as the body's were from one pose to the other."""
    body = rough.puppet
    names = [name if name in body else "spine_02" for name in source.names]
    followed = [body[f"hand_{name[-1]}" if name.startswith(FINGERS) else name] for name in names]
    changes = smooth.turns[:, followed] @ rough.turns[:, followed].swapaxes(2, 3)
    moves = (smooth.heads() - rough.heads())[:, followed]
    return JointTracks(changes @ tracks.turns, tracks.heads + moves)


def _main_joints(pose: Pose) -> list[int]:
    names = pose.puppet.names
    return [joint for joint, name in enumerate(names) if "twist" not in name and not name.startswith(FINGERS)]


def _tracks(pose: Pose, joints: list[int]) -> Array:
    """Return (F, 1 + 2 n, 3) metres: the hips, and then the X axes and the Y axes of the n joints."""
    axes = LEVER * pose.turns[:, joints]
    return np.concatenate([pose.hips[:, None], axes[..., 0], axes[..., 1]], axis=1)
