"""P points that stand for a body's pose, whatever markers it wears."""

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel

# Each one's joint, and the metres from it at rest on the left side. Heels and balls are put down on the sole.
PLACES = {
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
CENTRAL = ("sacrum", "back", "crown", "face")
PROBES = tuple(name + side for name in PLACES for side in (("",) if name in CENTRAL else ("_l", "_r")))
LIMBS = {"head": ["crown", "face"]} | {
    f"{limb}_{side}": [f"{part}_{side}" for part in parts]
    for limb, parts in (("arm", ("elbow", "wrist")), ("leg", ("knee", "ankle", "heel", "ball")))
    for side in "lr"
}
TRUNK = 6  # the first so many
SOLES = [PROBES.index(f"{name}_{side}") for side in "lr" for name in ("heel", "ball")]


def probe_points(body: BodyModel, shape: Array) -> tuple[Array, Array]:
    """(P, 3) at rest, and their (P, J) skin weights."""
    places = [(PLACES[name.partition("_")[0]], "".join(name.partition("_")[1:])) for name in PROBES]
    joints = np.array([body.joint_index(joint + side) for (joint, _), side in places])
    points = body.rest_joints(shape)[joints] + [offset for (_, offset), _ in places]
    points[SOLES, 2] = body.rest_vertices(shape)[:, 2].min()
    joints[SOLES[1::2]] = joints[SOLES[::2]]  # the foot carries the ball, as CMU's toes do not move
    return points, np.eye(len(body.parents))[joints]


def leg_length(rest: Array) -> float:
    """Of (P, 3) probes."""
    return float(rest[PROBES.index("hip_l"), 2] - rest[SOLES[0], 2])


def by_limb(states: Array) -> Array:
    """(F, L) whether any of each limb's (F, P) probes is marked."""
    return np.transpose([states[:, [PROBES.index(name) for name in names]].any(axis=1) for names in LIMBS.values()])
