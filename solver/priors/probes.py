"""The probes: P points that stand for a body's pose, whatever markers it wears. The learned priors work on them."""

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, opposite

# Each probe's joint, and its offset from that joint at rest, in metres. The order is that of the infiller's weights.
PLACEMENTS = {
    "hip": ("thigh", (0, 0, 0)),
    "shoulder": ("upperarm", (0, 0, 0)),
    "sacrum": ("pelvis", (0, 0.12, 0.05)),
    "back": ("spine_03", (0, 0.12, 0.1)),
    "crown": ("head", (0, 0, 0.15)),
    "face": ("head", (0, -0.12, 0.03)),
    "elbow": ("lowerarm", (0, 0, 0)),
    "wrist": ("hand", (0, 0, 0)),
    "knee": ("calf", (0, 0, 0)),
    "ankle": ("foot", (0, 0, 0)),
    "heel": ("foot", (0, 0.04, 0)),
    "ball": ("ball", (0, 0, 0)),
}
ON_MIDLINE = ("sacrum", "back", "crown", "face")  # the others come in pairs


def _probe_names() -> tuple[str, ...]:
    names = []
    for part in PLACEMENTS:
        names += [part] if part in ON_MIDLINE else [f"{part}_l", f"{part}_r"]
    return tuple(names)


PROBES = _probe_names()
TRUNK_PROBES = 6  # the first so many: hips, shoulders, sacrum and back
MIRRORED = [PROBES.index(opposite(name)) for name in PROBES]
HEELS = [PROBES.index("heel_l"), PROBES.index("heel_r")]
BALLS = [PROBES.index("ball_l"), PROBES.index("ball_r")]
SOLES = [PROBES.index(name) for name in ("heel_l", "ball_l", "heel_r", "ball_r")]
LIMBS = {
    "head": ["crown", "face"],
    "arm_l": ["elbow_l", "wrist_l"],
    "arm_r": ["elbow_r", "wrist_r"],
    "leg_l": ["knee_l", "ankle_l", "heel_l", "ball_l"],
    "leg_r": ["knee_r", "ankle_r", "heel_r", "ball_r"],
}
PROBES_BY_LIMB = [[PROBES.index(name) for name in names] for names in LIMBS.values()]


def probe_points(body: BodyModel, shape: Array) -> tuple[Array, Array]:
    """Return the probes' (P, 3) positions at rest, and their (P, J) skin weights. Heels and balls are on the soles."""
    joint_indices = []
    offsets = []
    for name in PROBES:
        part, separator, side = name.partition("_")
        joint, offset = PLACEMENTS[part]
        joint_indices.append(body.joint_index(joint + separator + side))
        offsets.append(offset)
    joints = np.array(joint_indices)
    points = body.rest_joints(shape)[joints] + offsets
    points[SOLES, 2] = body.rest_vertices(shape)[:, 2].min()
    joints[BALLS] = joints[HEELS]  # the foot carries the ball, since the toes do not move in CMU's training motion
    return points, np.eye(len(body.parents))[joints]


def leg_length(rest_probes: Array) -> float:
    """Return the metres from the sole to the hip, of (P, 3) probes at rest."""
    return float(rest_probes[PROBES.index("hip_l"), 2] - rest_probes[PROBES.index("heel_l"), 2])


def by_limb(values: Array) -> Array:
    """Return the (F, L) largest of each limb's (F, P) values. For a mask, that is whether any probe is in it."""
    return np.transpose([values[:, probes].max(axis=1) for probes in PROBES_BY_LIMB])
