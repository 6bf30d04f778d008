"""The body in SMPL's form: a template, shape directions, joints that follow shape, and linear skinning.

At rest it stands on Z = 0, faces -Y and has its left on +X. Every joint's rest frame is the world's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_quaternions, quaternion_product, quaternions_from_rotvecs
from .correctives import Correctives, load_correctives
from .surface import Anchors, Surface, triangulated

ASSETS = Path(__file__).parents[1] / "assets"
BODY_NAME = "fleshout-1"  # stored with every performer and solve: their shape coefficients mean nothing on another
DENSITY = 985.0  # kg/m³, of a body with air in its lungs
SEXES = ("neutral", "male", "female")
MATERIALS = ("Suit", "Skin", "Shoes", "Eyes")


@dataclass(frozen=True, eq=False)
class BodyModel:
    """V vertices, Q quads, J joints (parents first), S shape directions, A joint angles. Metres and radians."""

    template: Array  # (V, 3)
    shape_directions: Array  # (S, V, 3)
    quads: Array  # (Q, 4), or (Q, 3) in a model of triangles
    uvs: Array  # (Q, 4, 2), or empty
    quad_materials: Array  # (Q,) index into MATERIALS
    weights: Array  # (V, J); in the bundled body, at most four a vertex
    joint_names: Array  # (J,)
    parents: Array  # (J,), -1 for the root
    joints: Array  # (J, 3)
    joint_directions: Array  # (S, J, 3)
    tails: Array  # (J, 3) where each bone is drawn to
    tail_directions: Array  # (S, J, 3)
    hinges: Array  # (J, 3) the main bending axis, which sets the bone's roll
    angle_names: Array  # (A,)
    angle_axes: Array  # (J, 3, A) each joint's rotation vector per radian of each angle
    angle_limits: Array  # (A, 2)
    neutral_rotations: Array  # (J, 4) local quaternions when all angles are zero
    shape_means: Array  # (3, S) in the order of SEXES
    shape_covariances: Array  # (3, S, S)

    @cached_property
    def name(self) -> str:
        return BODY_NAME

    @cached_property
    def chart(self) -> Array:
        """(V, 3) each vertex's place on the bundled body's template, which is how layouts give their sites."""
        return self.template

    @cached_property
    def correctives(self) -> Correctives:
        return load_correctives()

    @cached_property
    def lineage(self) -> Array:
        """(J, J), true at [j, i] if i is j or its ancestor."""
        lineage = np.eye(len(self.parents), dtype=bool)
        for joint, parent in enumerate(self.parents[1:], 1):
            lineage[joint] |= lineage[parent]
        return lineage

    @cached_property
    def triangles(self) -> Array:
        """(T, 3) vertex indices."""
        return triangulated(self.quads)

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.quads)

    def skin_at(self, places: Array | list) -> Anchors:
        """Of (N, 3) places on the chart."""
        return self.surface.anchor(np.array(places), self.chart)

    def height_slopes(self, vertices: Array) -> Array:
        """(S,) metres of height along each shape direction, about (V, 3) vertices at rest."""
        heights = vertices[:, 2]
        return self.shape_directions[:, heights.argmax(), 2] - self.shape_directions[:, heights.argmin(), 2]

    def joint_index(self, name: str) -> int:
        return list(self.joint_names).index(name)

    def angle_index(self, name: str) -> int:
        return list(self.angle_names).index(name)

    def share_of(self, *prefixes: str) -> Array:
        """(V,) each vertex's skin weight on the joints whose names start with any of these."""
        return self.weights[:, [name.startswith(prefixes) for name in self.joint_names]].sum(axis=1)

    def directions_over_bones(self) -> Array:
        """(S, V, 3) how each shape direction moves the skin against its joints; zero if it moves joints alone."""
        moves_skin = self.shape_directions.any(axis=(1, 2), keepdims=True)
        return (self.shape_directions - self.weights @ self.joint_directions) * moves_skin

    def rest_vertices(self, shape: Array) -> Array:
        return self.template + np.tensordot(shape.astype(np.float32), self.shape_directions, 1)

    def rest_joints(self, shape: Array) -> Array:
        return self.joints + np.tensordot(shape, self.joint_directions, 1)

    def rest_tails(self, shape: Array) -> Array:
        return self.tails + np.tensordot(shape, self.tail_directions, 1)

    def height(self, shape: Array) -> float:
        return float(np.ptp(self.rest_vertices(shape)[:, 2]))

    def mass(self, shape: Array) -> float:
        a, b, c = self.rest_vertices(shape).astype(float)[self.triangles.T]
        return float((a * np.cross(b, c)).sum() / 6 * DENSITY)

    def local_rotations(self, angles: Array) -> Array:
        """(F, A) joint angles as (F, J, 4) local quaternions; the root's is the identity."""
        moving = self.angle_axes.any(axis=(1, 2))
        rotvecs = np.tensordot(angles, self.angle_axes[moving], (1, 2))
        turned = quaternion_product(self.neutral_rotations[moving], quaternions_from_rotvecs(rotvecs))
        rotations = np.tile(self.neutral_rotations.astype(turned.dtype), (len(angles), 1, 1))
        rotations[:, moving] = turned
        return rotations

    def pose_joints(
        self, shape: Array, rotations: Array, translations: Array, only: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """World rotations (F, J, 3, 3) and positions (F, J, 3), from local quaternions and the root's position.

        With `only` some joints, the others that do not carry them are zero.
        """
        needed = self.lineage[list(only) or slice(None)].any(axis=0)
        rest = self.rest_joints(shape)
        by_joint = np.ascontiguousarray(rotations.transpose(1, 2, 0))
        world = np.zeros((len(rest), 3, 3, len(rotations)), rotations.dtype)  # frames last, for long rows
        positions, offsets = np.zeros(world[:, 0].shape, world.dtype), (rest - rest[self.parents]).astype(world.dtype)
        for joint, parent in zip(np.flatnonzero(needed), self.parents[needed]):
            local = matrices_from_quaternions(by_joint[joint].T).transpose(1, 2, 0)
            if parent < 0:
                world[joint], positions[joint].T[:] = local, translations
            else:
                world[joint] = sum(world[parent, :, axis, None] * local[axis] for axis in range(3))
                positions[joint] = positions[parent] + offsets[joint] @ world[parent]
        return world.transpose(3, 0, 1, 2), positions.transpose(2, 0, 1)

    def skin(self, shape: Array, rotations: Array, translations: Array, points: Array, weights: Array) -> Array:
        """(F, N, 3) posed positions of rest points, (N, 3) or (F, N, 3), that have (N, J) skin weights."""
        world, positions = self.pose_joints(shape, rotations, translations)
        origins = positions - np.einsum("fjab,jb->fja", world, self.rest_joints(shape).astype(world.dtype))
        blended = (weights @ world.reshape(*world.shape[:2], 9)).reshape(len(world), -1, 3, 3)
        return (blended * points[..., None, :]).sum(axis=-1) + weights @ origins

    def pose_vertices(self, shape: Array, rotations: Array, translations: Array, offsets: Array | float = 0) -> Array:
        """(F, V, 3) the skinned mesh, with (F, V, 3) `offsets` added at rest: correctives and tissue."""
        return self.skin(shape, rotations, translations, self.rest_vertices(shape) + offsets, self.weights)


@cache
def load_body() -> BodyModel:
    """The bundled body."""
    with np.load(ASSETS / "body.npz") as stored:
        arrays = {field.name: stored[field.name] for field in fields(BodyModel)}
    return BodyModel(**{name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in arrays.items()})
