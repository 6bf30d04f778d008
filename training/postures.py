"""Poses for the labeler: CMU's, and the floor work, seats and calibration stances that it lacks."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from build_pose_prior import mirrored
from cmu_motion import read_subjects

from fleshout.solver.arrays import Array
from fleshout.solver.body.hands import FINGERS
from fleshout.solver.body.model import BodyModel
from fleshout.solver.geometry.rotations import quaternions_from_rotvecs
from fleshout.solver.simulation.routine import ARMS_AHEAD, ARMS_DOWN, ARMS_OUT, ARMS_UP

LIMBS = {
    "left arm": ("clavicle_l", "shoulder_l", "elbow_l"),
    "right arm": ("clavicle_r", "shoulder_r", "elbow_r"),
    "left leg": ("hip_l", "knee_l", "ankle_l"),
    "right leg": ("hip_r", "knee_r", "ankle_r"),
    "trunk": ("spine", "neck", "head"),
}
# Degrees of spread on top of a recorded pose, which has no wrists, forearm twist or toes.
SPREADS = {"forearm*": 40, "wrist*flex": 25, "wrist*": 12, "toes*": 12, "head*": 9, "ankle*": 8, "clav*": 7, "*": 4}
# The degrees of hip flexion, hip abduction, knee flexion and ankle flexion of a leg on the floor or a seat.
FLOOR_LEGS = (
    (5, 5, 95, -45),  # kneeling
    (70, 8, 145, -55),  # on the heels
    (90, 10, 95, -30),  # on all fours
    (85, 10, 85, 0),  # seated
    (85, 12, 5, -25),  # sitting with straight legs
    (120, 20, 135, 25),  # squatting
    (75, 50, 135, -20),  # cross-legged
    (0, 8, 0, -45),  # lying
    (55, 3, 55, -10),  # pedalling
    (85, 10, 85, 0),  # seated again, since chairs are common
    (125, 6, 140, -40),  # folded into a racing chair or a tuck
)

# The ranges of degrees while both arms push alike.
PUSHING = {
    "spine_0?.flex": (5, 25),
    "neck_01.flex": (-40, 10),
    "head.flex": (-35, 5),
    "clavicle_?.raise": (0, 25),
    "shoulder_?.raise": (-50, 40),
    "shoulder_?.forward": (-95, 70),
    "shoulder_?.twist": (-30, 70),
    "elbow_?.flex": (-35, 80),
    "forearm_?.twist": (-80, 80),
}


class Postures:
    def __init__(self, body: BodyModel, motion: Path, rng: np.random.Generator) -> None:
        self.body, self.rng, names = body, rng, body.angle_names
        recorded = np.concatenate([subject.angles[subject.good][::3] for subject in read_subjects(motion, body)])
        self._recorded = np.concatenate([recorded, mirrored(body, recorded)]).astype(np.float32)
        rarity = np.abs(self._recorded - np.median(self._recorded, axis=0)).mean(axis=1) ** 1.5
        self._odds = (rarity / rarity.sum()).cumsum(dtype=float)
        self._limbs = [np.array([name.startswith(limb) for name in names]) for limb in LIMBS.values()]
        self._spreads = np.radians([next(s for key, s in SPREADS.items() if fnmatch(n, key)) for n in names])
        stances = (ARMS_DOWN, ARMS_DOWN, ARMS_OUT, ARMS_AHEAD, ARMS_UP, {"shoulder_?.raise": -30, "elbow_?.flex": -30})
        self._stances = np.radians(
            [[next((d for key, d in stance.items() if fnmatch(n, key)), 0) for n in names] for stance in stances]
        )

    def draw(self, count: int) -> Array:
        """(count, J, 4) local quaternions."""
        rng, body = self.rng, self.body
        angles, kind = self._from_records(count), rng.random((count, 1))
        for limb in self._limbs:
            borrowed = limb & (kind > 0.55) & (rng.random((count, 1)) < 0.4)
            angles = np.where(borrowed, self._from_records(count), angles)
            low, high = body.angle_limits.T
            anywhere = 0.25 * angles + 0.75 * (low + (high - low) * rng.beta(1.6, 1.6, angles.shape))
            angles = np.where(limb & (kind > 0.85) & (rng.random((count, 1)) < 0.4), anywhere, angles)
        angles = np.where(kind < 0.07, self._stances[rng.integers(len(self._stances), size=count)], angles)
        self._to_floor(angles, np.flatnonzero((kind > 0.6) & (kind < 0.8)))
        angles += rng.normal(0, 1, angles.shape) * self._spreads
        rotations = body.local_rotations(angles.clip(*body.angle_limits.T).astype(np.float32))
        for side in "lr":
            curls = rng.uniform(-0.4, 1.1, (count, 1)) + rng.normal(0, 0.25, (count, 5))
            for finger, curl in zip(FINGERS, curls.T):
                bones = [body.joint_index(f"{finger}_0{number}_{side}") for number in (1, 2, 3)]
                turns = curl[:, None, None] * body.hinges[bones] * (0.3 if finger == "thumb" else 1)
                rotations[:, bones] = quaternions_from_rotvecs(turns)
        return rotations.astype(np.float32)

    def _from_records(self, count: int) -> Array:
        return self._recorded[np.searchsorted(self._odds, self.rng.uniform(0, self._odds[-1], count))]

    def _to_floor(self, angles: Array, rows: Array) -> None:
        rng, body = self.rng, self.body
        both = rng.integers(len(FLOOR_LEGS), size=len(rows))
        for side in "lr":
            legs = np.where(rng.random(len(rows)) < 0.7, both, rng.integers(len(FLOOR_LEGS), size=len(rows)))
            names = (f"hip_{side}.flex", f"hip_{side}.abduct", f"knee_{side}.flex", f"ankle_{side}.flex")
            degrees = np.array(FLOOR_LEGS)[legs] + rng.normal(0, (15, 8, 15, 15), (len(rows), 4))
            angles[rows[:, None], [body.angle_index(name) for name in names]] = np.radians(degrees)
        spine = [body.angle_index(f"spine_0{number}.flex") for number in (1, 2, 3)]
        angles[rows[:, None], spine] += rng.uniform(-0.15, 0.3, (len(rows), 1))
        reaching = rows[rng.random(len(rows)) < 0.3]
        arms = self._limbs[0] | self._limbs[1]
        angles[np.ix_(reaching, arms)] = self._stances[3, arms] + rng.normal(0, 0.25, (len(reaching), arms.sum()))
        self._to_pushing(angles, rows[rng.random(len(rows)) < 0.12])

    def _to_pushing(self, angles: Array, rows: Array) -> None:
        """Bend the trunk forwards and lift the head, with both arms on a wheel, a pole or an oar."""
        for pattern, (least, most) in PUSHING.items():
            columns = np.flatnonzero([fnmatch(name, pattern) for name in self.body.angle_names])
            angles[rows[:, None], columns] = np.radians(self.rng.uniform(least, most, (len(rows), 1)))
