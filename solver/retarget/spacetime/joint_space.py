"""The degrees of freedom by which a puppet's pose may be corrected, and how readily each gives way."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.rotations import composed, matrices_from_rotvecs, rotated
from ...geometry.vectors import cross, dot, unit
from ..limb_axes import LIMBS, hinge
from ..puppet import NO_BONE, Binding, Pose, Puppet
from ..transfer import carries_skin

WORLD = -1  # in place of a joint
TRANSLATIONS = 3  # the first degrees of freedom move the hips; all others are rotations


class Give(NamedTuple):
    """How a joint gives way about the X, Y and Z axes of its parent at rest. For a hinge, only the first counts."""

    sigmas: tuple[float, float, float]  # radians of correction that cost as much as any other joint's sigma
    limit: float  # radians that the correction may not pass


# The trunk carries the performer's style, so the limbs give way first. A thigh spreads more readily than it extends.
GIVES = {
    "pelvis": Give((0.13, 0.1, 0.1), 0.9),
    "spine": Give((0.16, 0.12, 0.12), 0.7),  # of the whole spine, which its joints share
    "neck": Give((0.15, 0.15, 0.12), 0.45),
    "head": Give((0.15, 0.15, 0.12), 0.45),
    "clavicle": Give((0.03, 0.13, 0.16), 0.5),
    "upperarm": Give((0.35, 0.35, 0.35), 1.6),
    "lowerarm": Give((0.45, 0.45, 0.45), 2.6),
    "hand": Give((0.5, 0.4, 0.4), 1.1),
    "thigh": Give((0.17, 0.25, 0.35), 1.0),
    "calf": Give((0.25, 0.25, 0.25), 2.6),
    "foot": Give((0.3, 0.3, 0.3), 0.8),
}
HIPS_SIGMAS = (0.2, 0.2, 0.3)  # metres; loose, so that the whole body shifts before its joints bend

# Seconds. A correction that comes and goes within so long costs as much for its acceleration as for its size.
JOINT_EASING = 0.06
HIPS_EASING = 0.22

# Radians of flexion at an elbow and at a knee. A limb is never made straighter than the first, so it cannot lock.
FLEXION_RANGES = ((0.3, 2.55), (0.1, 2.65))


@dataclass(frozen=True, eq=False)
class Posed:
    """A corrected pose in some samples, with all that a Jacobian needs. Places are metres in the puppet's space."""

    samples: Array  # (F,) of the take, ascending
    rotations: Array  # (F, N + 1, 3, 3) of the joints from rest, and then the world's, so that WORLD indexes it
    heads: Array  # (F, N + 1, 3) likewise
    screws: Array  # (F, 6, D) each degree of freedom's ω and v, which move a point p at ω × p + v
    moved_by: Array  # (N + 1, D) whether each joint is

    def point_jacobian(self, rows: Array, shares: Array, points: Array, directions: Array) -> Array:
        """Return the (n, k, D) slopes of (n, 3) points along (n, k, 3) directions, in the (n,) rows of the samples.

        `shares` is (n, D) or (D,): how much of each degree of freedom's motion a point takes.
        d(n · p) = (p × n) · ω + n · v
        """
        wrenches = np.concatenate([cross(points[:, None], directions), directions], axis=2)
        return (wrenches @ self.screws[rows]) * shares[..., None, :]

    def rotation_jacobian(self, rows: Array, shares: Array) -> Array:
        """Return the (n, 3, D) angular velocities in the world, with `shares` as for a point."""
        return self.screws[rows, :3] * shares[..., None, :]


class JointSpace:
    """The D degrees of freedom of a puppet. A correction δ turns a joint in its parent's axes.

    rotation = parent's rotation · exp(δ) · the joint's local rotation in the reference pose

    The pelvis has no parent, and turns in its own axes about the point between the hip joints.
    """

    def __init__(self, puppet: Puppet, rigid: Array) -> None:
        """The (N,) `rigid` joints get no freedom."""
        self.puppet = puppet
        self._hinges = _hinges(puppet)
        joints = []
        axes = []
        sigmas = list(HIPS_SIGMAS)
        limits = [np.inf] * TRANSLATIONS
        for joint, give in _gives(puppet, rigid).items():
            own_axes = [self._hinges[joint][0]] if joint in self._hinges else list(np.eye(3))
            joints += [joint] * len(own_axes)
            axes += own_axes
            sigmas += give.sigmas[: len(own_axes)]
            limits += [give.limit] * len(own_axes)
        self._joints = np.array(joints)  # (D - 3,) of each rotation
        self._axes = np.array(axes)  # (D - 3, 3)
        self._limits = np.array(limits)
        self.sigmas = np.array(sigmas)  # (D,)
        self.easings = np.r_[[HIPS_EASING] * TRANSLATIONS, [JOINT_EASING] * len(joints)]  # (D,) seconds

        self.moved_by = np.zeros((len(puppet.names) + 1, len(sigmas)))
        self.moved_by[:-1, :TRANSLATIONS] = 1
        for column, joint in enumerate(joints, TRANSLATIONS):
            self.moved_by[puppet.below(joint), column] = 1
        self._free = np.unique(joints)  # (M,)
        self._leaders = np.zeros(len(puppet.names), int)  # each joint's place among those, or its nearest ancestor's
        for place, joint in enumerate(self._free):
            self._leaders[puppet.below(joint)] = place

    @staticmethod
    def of(binding: Binding) -> "JointSpace":
        """Return the space of a rig. A hand or a foot that it lacks has no freedom, unless it carries fingers."""
        puppet = binding.puppet
        return JointSpace(puppet, (binding.bones == NO_BONE) & ~np.isin(np.arange(len(puppet.names)), puppet.parents))

    def bounds(self, reference: Pose) -> tuple[Array, Array]:
        """Return the (F, D) least and greatest corrections. Zero always lies between them."""
        upper = np.tile(self._limits, (len(reference.hips), 1))
        lower = -upper
        rest = self.puppet.heads
        for column, joint in enumerate(self._joints, TRANSLATIONS):
            if joint in self._hinges:
                axis, end, (straightest, deepest) = self._hinges[joint]
                top = self.puppet.parents[joint]
                upper_bone = unit(rest[joint] - rest[top])
                lower_in_world = reference.turns[:, joint] @ (rest[end] - rest[joint])
                lower_bone = rotated(reference.turns[:, top].swapaxes(1, 2), lower_in_world)
                flexion = np.arctan2(np.cross(upper_bone, lower_bone) @ axis, dot(upper_bone, lower_bone))
                lower[:, column] = (straightest - flexion).clip(max=0)
                upper[:, column] = (deepest - flexion).clip(0)
        return lower, upper

    def corrected(self, reference: Pose, corrections: Array) -> Pose:
        """Return the reference with its (F, D) corrections."""
        return self._corrected(reference, self._rotvecs(corrections), corrections[:, :TRANSLATIONS])[0]

    def posed(self, reference: Pose, corrections: Array, samples: Array) -> Posed:
        """Return the corrected reference with its screws. Its F frames are the take's (F,) samples."""
        rotvecs = self._rotvecs(corrections)
        pose, axes = self._corrected(reference, rotvecs, corrections[:, :TRANSLATIONS])
        heads = pose.heads()
        places = self._leaders[self._joints]
        angular = rotated(axes[:, places], _left_jacobian_times(rotvecs[:, places], self._axes))
        pivots = heads[:, self._joints]
        pivots[:, self._joints == 0] = pose.hips[:, None]

        screws = np.zeros((len(samples), 6, len(self.sigmas)))
        screws[:, 3:, :TRANSLATIONS] = np.eye(3)
        screws[:, :3, TRANSLATIONS:] = angular.swapaxes(1, 2)
        screws[:, 3:, TRANSLATIONS:] = cross(pivots, angular).swapaxes(1, 2)
        return Posed(samples, *with_world(pose.turns, heads), screws, self.moved_by)

    def _corrected(self, reference: Pose, rotvecs: Array, shifts: Array) -> tuple[Pose, Array]:
        """Return the pose with (F, M, 3) δ at the M free joints, and the (F, M, 3, 3) axes in which each δ is given.

        A joint's change, from its reference rotation to its corrected one, is shared by the rigid joints below it.
        """
        parents = self.puppet.parents[self._free].clip(0)
        axes_before = reference.turns[:, parents]
        changes = np.asfortranarray(matrices_from_rotvecs(rotated(axes_before, rotvecs)))
        axes = axes_before.copy(order="F")
        for place, leader in enumerate(self._leaders[parents[1:]], 1):
            axes[:, place] = composed(changes[:, leader], axes_before[:, place])
            changes[:, place] = composed(changes[:, leader], changes[:, place])
        turns = composed(changes[:, self._leaders], reference.turns)
        return Pose(self.puppet, turns, reference.hips + shifts), axes

    def _rotvecs(self, corrections: Array) -> Array:
        """Return each free joint's (F, M, 3) δ."""
        basis = np.zeros((len(self._joints), len(self._free), 3))
        basis[np.arange(len(basis)), self._leaders[self._joints]] = self._axes
        return np.asfortranarray(np.tensordot(corrections[:, TRANSLATIONS:], basis, 1))


def with_world(rotations: Array, heads: Array) -> tuple[Array, Array]:
    """Return (F, N, 3, 3) rotations and (F, N, 3) heads with one more joint, WORLD, which stays at the origin."""
    count, joints, _ = heads.shape
    all_rotations = np.empty((count, joints + 1, 3, 3), order="F")
    all_rotations[:, :WORLD] = rotations
    all_rotations[:, WORLD] = np.eye(3)
    all_heads = np.zeros((count, joints + 1, 3), order="F")
    all_heads[:, :WORLD] = heads
    return all_rotations, all_heads


def _hinges(puppet: Puppet) -> dict[int, tuple[Array, int, tuple[float, float]]]:
    """Return each elbow's and knee's (3,) axis, the joint at its limb's end, and its range of flexion."""
    return {
        puppet[f"{limb[1]}_{side}"]: (hinge(puppet, limb, side), puppet[f"{limb[2]}_{side}"], flexions)
        for limb, flexions in zip(LIMBS, FLEXION_RANGES)
        for side in "lr"
    }


def _gives(puppet: Puppet, rigid: Array) -> dict[int, Give]:
    """Return the joints that may be corrected. A bone of the trunk without skin may not, or it would come apart."""
    kinds = {joint: name.partition("_")[0] for joint, name in enumerate(puppet.names) if not rigid[joint]}
    kinds = {joint: kind for joint, kind in kinds.items() if kind in GIVES and "twist" not in puppet.names[joint]}
    in_trunk = [joint for joint, kind in kinds.items() if kind in ("spine", "neck", "clavicle")]
    for joint in in_trunk:
        if not carries_skin(puppet, joint):
            del kinds[joint]
    gives = {}
    for joint, kind in kinds.items():
        sharing = list(kinds.values()).count(kind) if kind in ("spine", "neck") else 1
        x, y, z = np.array(GIVES[kind].sigmas) / np.sqrt(sharing)  # variances add along a chain
        gives[joint] = Give((x, y, z), GIVES[kind].limit / sharing)
    return gives


def _left_jacobian_times(rotvecs: Array, axes: Array) -> Array:
    """Return the (..., 3) angular velocity of exp(δ) when δ moves along an axis a.

    ω = a + (1 − cos θ) / θ² · δ × a + (θ − sin θ) / θ³ · δ × (δ × a), where θ = ‖δ‖
    """
    angles = np.sqrt(dot(rotvecs, rotvecs) + 1e-8)[..., None]
    once = cross(rotvecs, axes)
    twice = cross(rotvecs, once)
    return axes + (1 - np.cos(angles)) / angles**2 * once + (angles - np.sin(angles)) / angles**3 * twice
