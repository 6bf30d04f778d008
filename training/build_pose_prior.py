"""Build solver/assets/pose_prior.npz, a mixture of Gaussians over joint angles, from CMU's motion.

python training/build_pose_prior.py ../shared/motion
"""

import argparse
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from cmu_motion import RATE, read_subjects
from sklearn.mixture import GaussianMixture

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, BodyModel, load_body

SEED = 1
COMPONENTS = 8
SAMPLES_PER_SECOND = 5
# Degrees of spread added to each angle: all of it where CMU records none, and some for the people it left out.
ADDED_SPREAD = {
    "spine_0?.*": 4,
    "neck_01.*": 7,
    "head.*": 7,
    "clavicle_?.*": 7,
    "elbow_?.carry": 4,
    "forearm_?.twist": 40,
    "wrist_?.flex": 20,
    "wrist_?.deviate": 11,
    "knee_?.lean": 3,
    "knee_?.twist": 6,
    "toes_?.flex": 8,
    "*": 6,
}


def mirrored(body: BodyModel, angles: Array) -> Array:
    names = list(body.angle_names)
    opposite = [names.index(n.replace("_l.", "_r.") if "_l." in n else n.replace("_r.", "_l.")) for n in names]
    signs = [-1 if other == own and not names[own].endswith("flex") else 1 for own, other in enumerate(opposite)]
    return angles[:, opposite] * signs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("motion", type=Path, help="the folder of CMU clips")
    body = load_body()
    subjects = read_subjects(parser.parse_args().motion, body)
    angles = np.concatenate([subject.angles[subject.good][:: RATE // SAMPLES_PER_SECOND] for subject in subjects])
    low, high = body.angle_limits.T
    within = ((angles > low - 0.2) & (angles < high + 0.2)).all(axis=1)
    print(f"{len(angles)} poses, {1 - within.mean():.1%} of them left out as beyond the joint limits")
    angles = np.concatenate([angles[within], mirrored(body, angles[within])])
    mixture = GaussianMixture(COMPONENTS, reg_covar=np.radians(3) ** 2, random_state=SEED).fit(angles)
    added = [next(s for pattern, s in ADDED_SPREAD.items() if fnmatch(name, pattern)) for name in body.angle_names]
    covariances = mixture.covariances_ + np.diag(np.radians(added) ** 2 - mixture.reg_covar)
    np.savez_compressed(
        ASSETS / "pose_prior.npz",
        shares=mixture.weights_.astype(np.float32),
        means=mixture.means_.astype(np.float32),
        covariances=covariances.astype(np.float32),
    )


if __name__ == "__main__":
    main()
