"""Pose an unmarked arm. It hangs with gravity, clear of the body and the floor, and swings against the legs.

The amplitudes are near the medians of CMU's walks and runs.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..arrays import Array
from ..geometry.filters import envelope, smoothed, smoothstep
from ..geometry.rotations import matrices_from_rotvecs, swing
from ..geometry.vectors import dot, farthest_points, length, unit
from .gait_signals import bouncing, moving_rms, velocities
from .posed_body import BACK, LEFT, SIDE_SIGNS, UP, PosedBody, aimed, hips_of

# Each of these is a pair, for a stroll and for a brisk walk.
LEG_SPEEDS = np.radians([70, 130])  # RMS, a second, of the legs' swing
SHOULDER_GAINS = (0.35, 0.65)  # radians of flexion for each radian of that swing
ELBOW_GAIN = 0.4  # likewise
INWARD_GAIN = 0.7  # likewise, of the inward rotation that brings a runner's leading hand before the chest
STIRRING_SPEEDS = np.radians([15, 50])  # of the legs' swing, over which standing turns into walking
WIDEST_SWING = np.radians(50)  # the arms do not answer a high kick in full
STANCE_SMOOTHING = 0.6  # seconds; legs that stay apart for longer are a stance, which does not swing the arms

# Each of these is in radians for standing, walking and running.
SHOULDER_FLEXIONS = np.radians([-2, -5, -22])
ELBOW_FLEXIONS = np.radians([18, 27, 98])
INWARD_ROTATIONS = np.radians([10, 8, 8])

# Degrees of the shoulder's flexion by gravity's direction in the chest. Lying on its back, an arm is at the side.
HANGING = {-180: 0, -60: -5, -10: -10, 110: 110, 180: 0}
SIDE_LYING_FLEXION = np.radians(50)  # both arms fall in front of someone who lies on a side
LEAST_ABDUCTION = np.radians(4)
MOST_ABDUCTION = np.radians(35)
SETTLING = 0.08  # seconds in which an arm follows gravity

OBSTACLES = ("pelvis", "spine_01", "spine_02", "spine_03", "thigh_l", "thigh_r", "calf_l", "calf_r")
SKIN_SAMPLES = 300  # of those, which are then about 5 cm apart
SKIN_SPREAD = 0.035  # metres around each sample that count as skin
GAP = 0.008  # metres that an arm keeps from the skin and the floor
HAND_LENGTH = 0.65  # in forearms, with relaxed fingers
SHORTEST_LEVER = 0.15  # metres; abduction is not asked to move a point that is nearer to its axis
CLEARING_SECONDS = 0.3  # before and after it would touch, in which an arm keeps away from the body
FLOOR_SECONDS = 0.1  # likewise for the floor
CLEARING_ROUNDS = 2  # the second clears what the first has brought the arm to
BATCH_FRAMES = 2048  # bounds the memory of the posed samples
ELBOW_TRIALS = np.radians(np.arange(0, 91, 5))  # more flexion, to lift a hand off the floor


@dataclass(frozen=True, eq=False)
class _Arm:
    """Four spheres along an arm: at the elbow, in the middle of the forearm, at the wrist and at the fingers."""

    sign: int  # 1 for the left
    upper_length: float
    from_elbow: Array  # (4,) metres
    radii: Array  # (4,) metres

    def rotations(self, flexions: Array, abductions: Array, inward: Array) -> Array:
        """Return the upper arm's (F, 3, 3) rotations in the chest, from hanging straight down."""
        flexed = matrices_from_rotvecs(-flexions[:, None] * LEFT)
        abducted = matrices_from_rotvecs(-self.sign * abductions[:, None] * BACK)
        return flexed @ abducted @ matrices_from_rotvecs(-self.sign * inward[:, None] * UP)

    def centres(self, rotations: Array, elbows: Array) -> Array:
        """Return the (F, 4, 3) centres from the shoulder, for the upper arm's rotations and (F,) elbow flexions."""
        forearms = -np.cos(elbows)[:, None] * UP - np.sin(elbows)[:, None] * BACK
        return (self.from_elbow[:, None] * forearms[:, None] - self.upper_length * UP) @ rotations.swapaxes(1, 2)


def thigh_flexions(rotations: dict[str, Array], positions: dict[str, Array]) -> Array:
    """Return the (F, 2) radians by which the left and the right thigh point forward of the vertical, up to level."""
    forward = unit(np.cross(rotations["pelvis"][..., 0], UP))
    thighs = np.stack([positions[f"calf_{side}"] - positions[f"thigh_{side}"] for side in SIDE_SIGNS], axis=1)
    return np.arctan2(dot(thighs, forward[:, None]), (-thighs[..., 2]).clip(0))


def leg_swings(rotations: dict[str, Array], positions: dict[str, Array], rate: float) -> Array:
    """Return (F,) radians: half of how far the left thigh swings ahead of the right, while the body is on its feet."""
    flexions = thigh_flexions(rotations, positions)
    apart = (flexions[:, 0] - flexions[:, 1]) / 2
    margin = int(3 * STANCE_SMOOTHING * rate) + 1
    stances = smoothed(np.pad(apart, margin, "mean", stat_length=margin), STANCE_SMOOTHING * rate)[margin:-margin]
    is_upright = smoothstep(rotations["pelvis"][:, 2, 2], 0.4, 0.7)
    is_unseated = 1 - smoothstep(flexions.mean(axis=1), np.radians(40), np.radians(55))  # as a cyclist is not
    swings = WIDEST_SWING * np.tanh((apart - stances) / WIDEST_SWING)
    return swings * smoothed(is_upright * is_unseated, STANCE_SMOOTHING / 3 * rate)


def swing_arm(posed: PosedBody, side: str) -> None:
    """Set every angle of one arm from the shoulder down. The forearm's twist and the wrist are neutral."""
    rotations, positions = posed.world()
    chest = rotations["spine_03"]
    shoulders = positions[f"upperarm_{side}"]
    arm = _measured_arm(posed, side)

    flexions, abductions = _hanging(-chest[:, 2], arm.sign, posed.rate)
    swung, elbows, inward = _gait(rotations, positions, arm.sign, posed.rate)
    flexions += swung
    samples = _skin_samples(posed)
    for _ in range(CLEARING_ROUNDS):
        centres = arm.centres(arm.rotations(flexions, abductions, inward), elbows)
        lacking = np.zeros(len(centres))
        for start in range(0, len(centres), BATCH_FRAMES):
            rows = slice(start, start + BATCH_FRAMES)
            skin = _posed_skin(samples, rotations, positions, shoulders, rows)
            lacking[rows] = _abductions_to_clear(arm, centres[rows], flexions[rows], skin)
        abductions = (abductions + envelope(lacking, round(CLEARING_SECONDS * posed.rate))).clip(max=MOST_ABDUCTION)
    upper_arms = chest @ arm.rotations(flexions, abductions, inward)
    floors = np.minimum(positions["ball_l"][:, 2], positions["ball_r"][:, 2]).clip(max=0)  # as down a stair
    upper_arms, elbows = _above_floor(arm, upper_arms, elbows, shoulders[:, 2] - floors, posed.rate)

    rest = posed.rest_joints()
    rest_bone = rest[f"lowerarm_{side}"] - rest[f"upperarm_{side}"]
    rest_hinge = posed.neutral(f"lowerarm_{side}") @ posed.hinge(f"lowerarm_{side}", f"elbow_{side}.flex")
    wanted = aimed(rest_bone, rest_hinge, -upper_arms[..., 2], -upper_arms[..., 0])
    posed.set_rotation(f"upperarm_{side}", rotations[f"clavicle_{side}"], wanted)
    _set_forearm(posed, side, elbows)


def relax_forearm(posed: PosedBody, side: str) -> None:
    """Set the elbow, the forearm's twist and the wrist, under a marked upper arm."""
    _, elbows, _ = _gait(*posed.world(), SIDE_SIGNS[side], posed.rate)
    _set_forearm(posed, side, elbows)


def _set_forearm(posed: PosedBody, side: str, elbows: Array) -> None:
    """`elbows` are (F,) radians from a straight arm."""
    rest = posed.rest_joints()
    upper_arm, forearm = unit(np.diff([rest[f"{joint}_{side}"] for joint in ("upperarm", "lowerarm", "hand")], axis=0))
    posed.set_angle(f"elbow_{side}.flex", elbows - np.arccos(upper_arm @ posed.neutral(f"lowerarm_{side}") @ forearm))
    for name in ("elbow_{}.carry", "forearm_{}.twist", "wrist_{}.flex", "wrist_{}.deviate"):
        posed.set_angle(name.format(side), 0)


def _measured_arm(posed: PosedBody, side: str) -> _Arm:
    rest = posed.rest_joints()
    shoulder, elbow, wrist = (f"{joint}_{side}" for joint in ("upperarm", "lowerarm", "hand"))
    from_elbow = length(rest[wrist] - rest[elbow]) * np.array([0, 0.5, 1, 1 + HAND_LENGTH])
    at_elbow, at_middle = (posed.radius(elbow, wrist, way) for way in (0.1, 0.5))
    radii = np.array([at_elbow, at_middle, at_middle, 1.5 * at_middle])  # the thumb and the fingers curl inwards
    return _Arm(SIDE_SIGNS[side], float(length(rest[elbow] - rest[shoulder])), from_elbow, radii + GAP)


def _hanging(gravity: Array, sign: int, rate: float) -> tuple[Array, Array]:
    """Return the shoulder's (F,) flexions and abductions in radians, for gravity's (F, 3) directions in the chest."""
    sideways = smoothstep(abs(gravity[:, 0]), 0.6, 0.95)
    pitches = np.degrees(np.arctan2(-gravity[:, 1], -gravity[:, 2]))
    flexions = np.radians(np.interp(pitches, list(HANGING), list(HANGING.values())))
    flexions += sideways * (SIDE_LYING_FLEXION - flexions)
    abductions = (np.arcsin((sign * gravity[:, 0]).clip(-1, 1)) * (1 - sideways)).clip(0) + LEAST_ABDUCTION
    return smoothed(flexions, SETTLING * rate), smoothed(abductions, SETTLING * rate)


def _gait(rotations: dict[str, Array], positions: dict[str, Array], sign: int, rate: float) -> tuple[Array, ...]:
    """Return the (F,) radians of the shoulder's flexion, the elbow's, and the arm's inward rotation."""
    swings = leg_swings(rotations, positions, rate)
    speeds = moving_rms(velocities(swings, rate), rate)
    walking = smoothstep(speeds, *STIRRING_SPEEDS)
    running = bouncing(hips_of(positions)[:, 2], rate) * smoothstep(speeds, *LEG_SPEEDS)
    gaits = np.c_[1 - walking, walking * (1 - running), walking * running]
    forward = -sign * swings * walking
    flexions = gaits @ SHOULDER_FLEXIONS + np.interp(speeds, LEG_SPEEDS, SHOULDER_GAINS) * forward
    elbows = gaits @ ELBOW_FLEXIONS + ELBOW_GAIN * forward
    return flexions, elbows, gaits @ INWARD_ROTATIONS + INWARD_GAIN * running * forward


def _skin_samples(posed: PosedBody) -> dict[str, Array]:
    """Return (S, 3) points over the trunk and the legs for each of the OBSTACLES, from its joint at rest.

    Each rides on that one bone, which is near enough and far quicker than skinning.
    """
    vertices = posed.body.rest_vertices(posed.shape)
    rest = posed.rest_joints()
    shares = np.array([posed.share_of(bone) for bone in OBSTACLES])
    candidates = np.flatnonzero(shares.sum(axis=0) > 0.95)
    spread = farthest_points(vertices[candidates], np.full(len(candidates), np.inf))
    chosen = candidates[list(islice(spread, SKIN_SAMPLES))]
    bones = shares[:, chosen].argmax(axis=0)
    return {bone: vertices[chosen[bones == number]] - rest[bone] for number, bone in enumerate(OBSTACLES)}


def _posed_skin(
    samples: dict[str, Array], rotations: dict[str, Array], positions: dict[str, Array], origins: Array, rows: slice
) -> Array:
    """Return the (B, 3, S) samples in some rows of the poses, from (F, 3) origins and in the chest's axes."""
    to_chest = rotations["spine_03"][rows].swapaxes(1, 2)
    parts = []
    for bone, offsets in samples.items():
        joints = to_chest @ (positions[bone][rows] - origins[rows])[..., None]
        parts.append((to_chest @ rotations[bone][rows]) @ offsets.T + joints)
    return np.concatenate(parts, axis=2, dtype=np.float32)


def _abductions_to_clear(arm: _Arm, centres: Array, flexions: Array, skin: Array) -> Array:
    """Return the (F,) further radians that take the spheres out past the skin. Both are in the chest's axes.

    A sphere of radius r is clear of a sample that is d away in the side view, once it is r √(1 − d² / R²) further out.
    R is r and the skin's spread.
    """
    depths = np.zeros(centres.shape[:2])
    for sphere, radius in enumerate(arm.radii.tolist()):
        x, y, z = (skin - centres[:, sphere, :, None].astype(skin.dtype)).swapaxes(0, 1)
        overlaps = 1 - (y * y + z * z) / (radius + SKIN_SPREAD) ** 2
        frames, samples = np.nonzero(overlaps > 0)
        overlaps = overlaps[frames, samples]
        needed = arm.sign * x[frames, samples] + radius * np.sqrt(overlaps)
        np.maximum.at(depths[:, sphere], frames, needed * smoothstep(overlaps, 0, 0.3))
    levers = -centres[..., 2] * np.cos(flexions)[:, None] - centres[..., 1] * np.sin(flexions)[:, None]
    return (depths / levers.clip(SHORTEST_LEVER)).max(axis=1)


def _above_floor(arm: _Arm, upper_arms: Array, elbows: Array, heights: Array, rate: float) -> tuple[Array, Array]:
    """Return the upper arm's rotations and the elbow's flexions, with the arm lifted out of the floor.

    `heights` are the shoulder's. The upper arm rises just enough for the elbow, which then bends for the hand. Where
    that is not enough, as in lying prone, the forearm rises too and the upper arm twists with it.
    """
    hanging = -upper_arms[..., 2]
    bones = _raised(hanging, (arm.radii[0] - heights) / arm.upper_length)
    upper_arms = swing(hanging, bones) @ upper_arms

    trials = np.minimum(elbows + ELBOW_TRIALS[:, None], np.maximum(elbows, np.pi / 2))
    fingers = np.array([arm.centres(upper_arms, trial)[:, -1, 2] for trial in trials])
    is_clear = heights + fingers > arm.radii[-1]
    is_clear[-1] = True
    elbows = elbows + envelope(
        trials[is_clear.argmax(axis=0), range(len(elbows))] - elbows, round(FLOOR_SECONDS * rate)
    )

    centres = arm.centres(upper_arms, elbows)
    forearms = unit(centres[:, -1] - centres[:, 0])
    forearms = _raised(forearms, (arm.radii[-1] - heights - centres[:, 0, 2]) / arm.from_elbow[-1])
    return aimed(-UP, -LEFT, bones, np.cross(bones, forearms)), np.arccos(dot(bones, forearms).clip(-1, 1))


def _raised(directions: Array, least_rises: Array) -> Array:
    """Return (F, 3) unit directions, tilted up where their Z is under the (F,) least, but not past level."""
    rises = np.maximum(directions[:, 2], least_rises.clip(max=0))[:, None]
    return unit(directions * (1, 1, 0)) * np.sqrt((1 - rises**2).clip(0)) + rises * UP
