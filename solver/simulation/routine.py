"""A short workout as key poses: jumping jacks, squats and a hop."""

import numpy as np

from ..arrays import Array

# A pose is joint angles in degrees, where ? stands for both sides, and these, in metres or degrees:
#   rise, back, pitch     the pelvis: above its standing height, behind the feet, and tipped forwards
#   stance, lift, heel    the feet: the balls' distance from the middle, their height, and the heels' angle
Pose = dict[str, float]

ARMS_DOWN = {"shoulder_?.raise": -58, "shoulder_?.forward": -20, "shoulder_?.twist": 0, "elbow_?.flex": -25}
ARMS_UP = {"shoulder_?.raise": 68, "shoulder_?.forward": 6, "shoulder_?.twist": -70, "elbow_?.flex": -15}
ARMS_OUT = {"shoulder_?.raise": 12, "shoulder_?.forward": -16, "shoulder_?.twist": -35, "elbow_?.flex": -25}
ARMS_AHEAD = {"shoulder_?.raise": 18, "shoulder_?.forward": 58, "shoulder_?.twist": -15, "elbow_?.flex": -22}
ARMS_BACK = {"shoulder_?.raise": -50, "shoulder_?.forward": -62, "shoulder_?.twist": 15, "elbow_?.flex": -15}
STAND = ARMS_DOWN | {"rise": -0.005, "stance": 0.13}
SHRUG = {"clavicle_?.raise": 24}
CROUCH = {"rise": -0.17, "back": 0.09, "pitch": 22, "spine_0?.flex": 5, "neck_01.flex": -14}
SQUAT = CROUCH | {"rise": -0.42, "back": 0.17, "pitch": 26, "head.flex": -12, "hip_?.abduct": 30, "hip_?.twist": -10}


def _jumping_jack() -> list[tuple[float, Pose]]:
    narrow, wide = STAND, STAND | ARMS_UP | SHRUG | {"stance": 0.38}
    airborne = STAND | ARMS_OUT | {"rise": 0.13, "lift": 0.09, "heel": 30, "stance": 0.25}
    moves = []
    for start, end in ((narrow, wide), (wide, narrow)):
        low = [-0.04 * (pose is wide) for pose in (start, end)]
        moves += [
            (0.13, start | {"rise": low[0] + 0.04, "heel": 28}),
            (0.13, airborne),
            (0.13, end | {"rise": low[1] + 0.03, "heel": 22}),
            (0.13, end | {"rise": low[1] - 0.08, "back": 0.02, "pitch": 5}),
        ]
    return moves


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
# Each pose follows the one before by its seconds.
KEYS = [(0.0, STAND), (0.5, STAND), (0.25, STAND | {"rise": -0.08}), *_jumping_jack() * 3, (0.4, STAND), *SQUATS, *HOP]
KEYS += [(0.5, STAND)]
SEATED = STAND | ARMS_AHEAD | {"rise": -0.39, "back": 0.42, "pitch": -8, "spine_0?.flex": 4}
SIT = [(0.0, STAND), (1.0, STAND), (0.7, STAND | SQUAT | {"rise": -0.3, "back": 0.28}), (0.4, SEATED), (2.5, SEATED)]
HIGHLIGHTS = (1.27, 5.15, 8.6)  # seconds at which a picture shows the routine best
EASING = {"lift": 0.018, "heel": 0.025, "stance": 0.018, "rise": 0.03}  # seconds; all else eases over USUAL_EASING
USUAL_EASING = 0.06


def routine_channels(rate: float, keys: list[tuple[float, Pose]]) -> dict[str, Array]:
    """(F,) values of everything that a pose names."""
    times, fine = np.cumsum([seconds for seconds, _ in keys]), 1000
    moments, frames = np.arange(0, times[-1], 1 / fine), np.arange(0, times[-1], 1 / rate)
    channels = {}
    for name in sorted(
        {"rise", "back", "pitch", "stance", "lift", "heel"} | {name for _, pose in keys for name in pose}
    ):
        spread = round(EASING.get(name, USUAL_EASING) * fine)
        bell = np.exp(-0.5 * (np.arange(-4 * spread, 4 * spread + 1) / spread) ** 2)
        straight = np.pad(np.interp(moments, times, [pose.get(name, 0) for _, pose in keys]), 4 * spread, "edge")
        channels[name] = np.interp(frames, moments, np.convolve(straight, bell / bell.sum(), "valid"))
    return channels
