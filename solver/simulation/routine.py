"""A short workout as key poses: jumping jacks, squats and a hop."""

import numpy as np

from ..arrays import Array

# A pose is joint angles in degrees, where ? stands for both sides, and these, in metres or degrees:
#   rise, back, pitch     the pelvis: above its standing height, behind the feet, and tipped forwards
#   stance, lift, heel    the feet: the balls' distance from the middle, their height, and the heels' angle
Pose = dict[str, float]
BODY_CHANNELS = ("rise", "back", "pitch", "stance", "lift", "heel")
Keyframes = list[tuple[float, Pose]]  # each pose, with the seconds by which it follows the one before

# The standard deviations, in seconds, of the Gaussian that eases each channel. The feet and the hips' height get short
# ones, which keep take-offs and landings sharp.
EASING = {"lift": 0.018, "heel": 0.025, "stance": 0.018, "rise": 0.03}
USUAL_EASING = 0.06
EASING_RATE = 1000  # samples a second at which channels are eased, so that the motion is the same at any frame rate
KERNEL_SIGMAS = 4  # at which the Gaussian is cut off

ARMS_DOWN = {"shoulder_?.raise": -58, "shoulder_?.forward": -20, "shoulder_?.twist": 0, "elbow_?.flex": -25}
ARMS_UP = {"shoulder_?.raise": 68, "shoulder_?.forward": 6, "shoulder_?.twist": -70, "elbow_?.flex": -15}
ARMS_OUT = {"shoulder_?.raise": 12, "shoulder_?.forward": -16, "shoulder_?.twist": -35, "elbow_?.flex": -25}
ARMS_AHEAD = {"shoulder_?.raise": 18, "shoulder_?.forward": 58, "shoulder_?.twist": -15, "elbow_?.flex": -22}
ARMS_BACK = {"shoulder_?.raise": -50, "shoulder_?.forward": -62, "shoulder_?.twist": 15, "elbow_?.flex": -15}
STAND = ARMS_DOWN | {"rise": -0.005, "stance": 0.13}
SHRUG = {"clavicle_?.raise": 24}
CROUCH = {"rise": -0.17, "back": 0.09, "pitch": 22, "spine_0?.flex": 5, "neck_01.flex": -14}
SQUAT = CROUCH | {"rise": -0.42, "back": 0.17, "pitch": 26, "head.flex": -12, "hip_?.abduct": 30, "hip_?.twist": -10}

LEGS_APART = STAND | ARMS_UP | SHRUG | {"stance": 0.38}
LEGS_APART_DROP = 0.04  # metres by which the pelvis is lower when the legs are apart
AIRBORNE = STAND | ARMS_OUT | {"rise": 0.13, "lift": 0.09, "heel": 30, "stance": 0.25}


def _jump(start: Pose, end: Pose, start_drop: float = 0.0, end_drop: float = 0.0) -> Keyframes:
    """Return half a jumping jack: the push off, the flight, the landing and the dip after it."""
    return [
        (0.13, start | {"rise": 0.04 - start_drop, "heel": 28}),
        (0.13, AIRBORNE),
        (0.13, end | {"rise": 0.03 - end_drop, "heel": 22}),
        (0.13, end | {"rise": -0.08 - end_drop, "back": 0.02, "pitch": 5}),
    ]


JUMPING_JACK = [
    *_jump(STAND, LEGS_APART, end_drop=LEGS_APART_DROP),
    *_jump(LEGS_APART, STAND, start_drop=LEGS_APART_DROP),
]
HOP = [
    (0.5, STAND | ARMS_BACK | CROUCH),
    (0.2, STAND | ARMS_AHEAD | {"rise": 0.06, "heel": 40}),
    (0.11, STAND | ARMS_UP | SHRUG | {"rise": 0.26, "lift": 0.24, "heel": 40}),
    (0.12, STAND | ARMS_UP | SHRUG | {"rise": 0.33, "lift": 0.5, "heel": 30, "back": 0.04, "spine_0?.flex": -3}),
    (0.12, STAND | ARMS_OUT | {"rise": 0.26, "lift": 0.27, "heel": 25}),
    (0.11, STAND | ARMS_OUT | {"rise": 0.03, "heel": 25}),
    (0.16, STAND | ARMS_AHEAD | CROUCH),
    (0.5, STAND),
]
SQUATS = [(0.8, STAND | ARMS_AHEAD | SQUAT), (0.15, STAND | ARMS_AHEAD | SQUAT), (0.75, STAND)] * 2
KEYS = [
    (0.0, STAND),
    (0.5, STAND),
    (0.25, STAND | {"rise": -0.08}),
    *JUMPING_JACK * 3,
    (0.4, STAND),
    *SQUATS,
    *HOP,
    (0.5, STAND),
]
HIGHLIGHTS = (1.27, 5.15, 8.6)  # seconds at which a picture shows that routine best

SEATED = STAND | ARMS_AHEAD | {"rise": -0.39, "back": 0.42, "pitch": -8, "spine_0?.flex": 4}
SIT = [(0.0, STAND), (1.0, STAND), (0.7, STAND | SQUAT | {"rise": -0.3, "back": 0.28}), (0.4, SEATED), (2.5, SEATED)]


def routine_channels(rate: float, keys: Keyframes) -> dict[str, Array]:
    """Return the (F,) values of every channel: straight lines between the keys, eased by a Gaussian.

    A channel is zero in a pose that does not name it.
    """
    key_times = np.cumsum([seconds for seconds, _ in keys])
    fine_times = np.arange(0, key_times[-1], 1 / EASING_RATE)
    frame_times = np.arange(0, key_times[-1], 1 / rate)
    names = {*BODY_CHANNELS, *(name for _, pose in keys for name in pose)}
    channels = {}
    for name in sorted(names):
        linear = np.interp(fine_times, key_times, [pose.get(name, 0) for _, pose in keys])
        sigma = round(EASING.get(name, USUAL_EASING) * EASING_RATE)
        channels[name] = np.interp(frame_times, fine_times, _eased(linear, sigma))
    return channels


def _eased(values: Array, sigma: int) -> Array:
    """Return the values convolved with a Gaussian of `sigma` samples. Beyond the ends, they hold."""
    radius = KERNEL_SIGMAS * sigma
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.convolve(np.pad(values, radius, "edge"), kernel / kernel.sum(), "valid")
