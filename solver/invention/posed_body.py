"""A body's poses over time, with what is needed to set some of its joints by hand."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.rotations import matrices_from_quaternions, rotvecs_from_matrices
from ..geometry.vectors import dot, length, unit

SIDE_SIGNS = {"l": 1, "r": -1}  # of X at rest
LEFT, BACK, UP = np.eye(3)  # the body's axes at rest
LIMB_ENDS = ("head", "hand_l", "hand_r", "ball_l", "ball_r")  # no joint beyond these is posed


@dataclass(frozen=True, eq=False)
class PosedBody:
    """F poses of one body, in metres in the scene. The arrays are changed in place."""

    body: BodyModel
    shape: Array
    rate: float  # poses a second
    translations: Array  # (F, 3)
    orientations: Array  # (F, 4) the root's quaternions
    angles: Array  # (F, A) radians

    def local_rotations(self) -> Array:
        """Return the (F, J, 4) quaternions of all joints."""
        rotations = self.body.local_rotations(self.angles)
        rotations[:, 0] = self.orientations
        return rotations

    def world(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the joints' (F, 3, 3) rotations and their (F, 3) positions, each by name."""
        ends = [self.body.joint_index(name) for name in LIMB_ENDS]
        rotations, positions = self.body.pose_joints(self.shape, self.local_rotations(), self.translations, ends)
        names = self.body.joint_names
        return dict(zip(names, rotations.swapaxes(0, 1))), dict(zip(names, positions.swapaxes(0, 1)))

    def rest_joints(self) -> dict[str, Array]:
        return dict(zip(self.body.joint_names, self.body.rest_joints(self.shape)))

    def set_angle(self, name: str, radians: Array | float) -> None:
        self.angles[:, self.body.angle_index(name)] = radians

    def set_rotation(self, name: str, parents: Array, wanted: Array) -> None:
        """Set a joint's three angles so that it has the `wanted` rotations under its `parents`, both (F, 3, 3)."""
        joint = self.body.joint_index(name)
        axes = self.body.angle_axes[joint]
        own = axes.any(axis=0)
        neutral = parents @ self.neutral(name)
        self.angles[:, own] = rotvecs_from_matrices(neutral.swapaxes(1, 2) @ wanted) @ np.linalg.pinv(axes[:, own]).T

    def neutral(self, name: str) -> Array:
        """Return a joint's (3, 3) rotation when its angles are zero. A user's model may rest in another pose."""
        return matrices_from_quaternions(self.body.neutral_rotations[self.body.joint_index(name)])

    def hinge(self, name: str, angle: str) -> Array:
        """Return the (3,) axis about which an angle turns a joint, in that joint's own axes."""
        return self.body.angle_axes[self.body.joint_index(name), :, self.body.angle_index(angle)]

    def share_of(self, bone: str) -> Array:
        """Return each vertex's (V,) skin weight on a bone and its twist bones."""
        part, _, side = bone.partition("_")
        return self.body.share_of(bone, f"{part}_twist_01_{side}", f"{part}_twist_02_{side}")

    def radius(self, start: str, end: str, way: float) -> float:
        """Return a limb's mean radius in metres, at a share of the `way` along the bone between two joints."""
        joints = self.rest_joints()
        on_limb = self.share_of(start) > 0.5
        offsets = self.body.rest_vertices(self.shape)[on_limb] - joints[start]
        bone = joints[end] - joints[start]
        ways = offsets @ bone / (bone @ bone)
        nearest = abs(ways - way).argsort()[: max(1, len(ways) // 5)]
        return float(length(offsets - ways[:, None] * bone)[nearest].mean())


def hips_of(positions: dict[str, Array]) -> Array:
    """Return the (..., 3) middle of the hip joints."""
    return (positions["thigh_l"] + positions["thigh_r"]) / 2


def aimed(rest_bone: Array, rest_hinge: Array, bones: Array, hinges: Array) -> Array:
    """Return the (F, 3, 3) rotations that point a bone along (F, 3) `bones`, with its hinge towards the `hinges`."""

    def axes(along: Array, across: Array) -> Array:
        along = unit(along)
        across = unit(across - along * dot(along, across)[..., None])
        return np.stack([along, across, np.cross(along, across)], axis=-1)

    return axes(bones, hinges) @ axes(rest_bone, rest_hinge).T
