"""A body in the few dozen frames that it is judged by."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.filters import evenly_spaced, well_seen_frames
from ..geometry.rotations import matrices_from_quaternions, rotated, rotvecs_from_matrices
from ..performer import Performer

JUDGED_FRAMES = 32  # each sign is a median or a share, which more frames hardly change
SKIN_SPACING = 0.08  # metres between the points that stand for the skin


def judged_rows(seen: Array) -> Array:
    """Return well-seen rows of an (F, N) mask. In the others the performer is out of view, and the body is a guess."""
    return evenly_spaced(well_seen_frames(seen), JUDGED_FRAMES)


@dataclass(frozen=True, eq=False)
class JudgedBody:
    """A performer's poses in K frames, in metres in the scene."""

    performer: Performer
    rotations: Array  # (K, J, 4) local quaternions
    translations: Array  # (K, 3) the pelvis
    measured: Array  # (J,) whether a point shows the joint's bone or one beyond it; the others' poses are invented

    @cached_property
    def rest_vertices(self) -> Array:
        """(V, 3)"""
        return self.performer.body.rest_vertices(self.performer.shape)

    @cached_property
    def height(self) -> float:
        return float(np.ptp(self.rest_vertices[:, 2]))

    @cached_property
    def joints(self) -> dict[str, Array]:
        """Each joint's (K, 3) positions, by its name."""
        _, positions = self._world_poses
        return dict(zip(self.performer.body.joint_names, positions.swapaxes(0, 1)))

    @cached_property
    def skin(self) -> Array:
        """(K, P, 3) points that are spread over the posed skin. Each rides its main bone, which is near enough."""
        body = self.performer.body
        some = _spread_vertices(body)
        bones = body.weights[some].argmax(axis=1)
        offsets = self.rest_vertices[some] - body.rest_joints(self.performer.shape)[bones]
        rotations, positions = self._world_poses
        return positions[:, bones] + rotated(rotations[:, bones], offsets.astype(rotations.dtype))

    @cached_property
    def _world_poses(self) -> tuple[Array, Array]:
        return self.performer.body.pose_joints(self.performer.shape, self.rotations, self.translations)

    @cached_property
    def angles(self) -> Array:
        """(K, A) the joint angles in radians. This undoes `BodyModel.local_rotations` by least squares."""
        body = self.performer.body
        moving = body.angle_axes.any(axis=(1, 2))
        neutral = matrices_from_quaternions(body.neutral_rotations[moving])
        rotvecs = rotvecs_from_matrices(neutral.swapaxes(1, 2) @ matrices_from_quaternions(self.rotations[:, moving]))
        return rotvecs.reshape(len(rotvecs), -1) @ _angles_from_rotvecs(body).T

    @cached_property
    def measured_angles(self) -> Array:
        """(A,) whether each angle turns a measured bone."""
        return self.measured @ self.performer.body.angle_axes.any(axis=1)

    def is_measured(self, joint: str) -> bool:
        return bool(self.measured[self.performer.body.joint_index(joint)])


@cache
def _angles_from_rotvecs(body: BodyModel) -> Array:
    """Return the (A, 3 M) pseudo-inverse of the axes of the M joints that have angles."""
    axes = body.angle_axes[body.angle_axes.any(axis=(1, 2))]
    return np.linalg.pinv(axes.reshape(-1, axes.shape[2]))


@cache
def _spread_vertices(body: BodyModel) -> Array:
    """Return one vertex from each cell of a grid, as the mesh is far denser on the face and hands than elsewhere."""
    cells = np.floor(body.template / SKIN_SPACING) @ (1e6, 1e3, 1)
    return np.unique(cells, return_index=True)[1]
