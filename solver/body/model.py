"""The body in SMPL's form: a template, shape directions, joints that follow shape, and linear skinning.

At rest it stands on Z = 0, faces -Y and has its left on +X. Every joint's rest frame is the world's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_quaternions, quaternion_product, quaternions_from_rotvecs
from .correctives import Correctives, load_correctives
from .shape_mixture import LEAST_SIGMA, ShapeMixture, load_shape_mixtures
from .surface import Anchors, Surface, triangulated

ASSETS = Path(__file__).parents[1] / "assets"
BODY_NAME = "fleshout-2"  # stored with every performer and solve: their shape coefficients mean nothing on another
FIRST_BODY_NAME = "fleshout-1"  # the same body without the added directions; its shapes open with zeros for those
ADDED_COUNT = 6  # the last shape directions: four of childhood, and two of the hollows around bony landmarks
DENSITY = 985.0  # kg/m³, of a body with air in its lungs
SEXES = ("neutral", "male", "female")
MATERIALS = ("Suit", "Skin", "Shoes", "Eyes")


@dataclass(frozen=True, eq=False)
class BodyModel:
    """A body of V vertices, Q quads, J joints (parents first), S shape directions and A joint angles.

    Lengths are in metres, and angles in radians. A shape is (S,) coefficients.
    """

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
    shape_means: Array  # (3, S) of fit adults, in the order of SEXES; `shape_mixtures` has people of every kind
    shape_covariances: Array  # (3, S, S)

    @cached_property
    def name(self) -> str:
        return BODY_NAME

    @cached_property
    def chart(self) -> Array:
        """The (V, 3) places of the vertices on the bundled body's template, which is how layouts give their sites."""
        return self.template

    @cached_property
    def correctives(self) -> Correctives:
        return load_correctives()

    @cached_property
    def added_count(self) -> int:
        """How many of the last shape directions only `shape_mixtures` has any spread in."""
        return ADDED_COUNT

    @cached_property
    def shape_mixtures(self) -> Mapping[str, ShapeMixture]:
        """The shapes that people have, for each of SEXES."""
        return load_shape_mixtures()

    @cached_property
    def lineage(self) -> Array:
        """A (J, J) mask that is true at [j, i] if joint i is j or an ancestor of j."""
        lineage = np.eye(len(self.parents), dtype=bool)
        for joint, parent in enumerate(self.parents[1:], 1):
            lineage[joint] |= lineage[parent]
        return lineage

    @cached_property
    def triangles(self) -> Array:
        """The (T, 3) vertex indices of the triangulated mesh."""
        return triangulated(self.quads)

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.quads)

    def skin_at(self, places: Array | list) -> Anchors:
        """Return the places on the skin that are nearest to (N, 3) places on the chart."""
        return self.surface.anchor(np.reshape(places, (-1, 3)), self.chart)

    def height_slopes(self, vertices: Array) -> Array:
        """Return the (S,) derivatives of the body's height by its shape, at (V, 3) rest vertices."""
        heights = vertices[:, 2]
        return self.shape_directions[:, heights.argmax(), 2] - self.shape_directions[:, heights.argmin(), 2]

    def mass_slopes(self, vertices: Array) -> Array:
        """Return the (S,) derivatives of the body's mass by its shape, at (V, 3) rest vertices."""
        volume_gradient = self.surface.volume_gradient(vertices).astype(np.float32)
        return DENSITY * np.tensordot(self.shape_directions, volume_gradient, 2)

    def joint_index(self, name: str) -> int:
        return list(self.joint_names).index(name)

    def angle_index(self, name: str) -> int:
        return list(self.angle_names).index(name)

    def named_angles(self, values: Mapping[str, float]) -> Array:
        """Return (A,) angles from values by name, in which ? is any letter. An angle without one is zero."""
        angles = np.zeros(len(self.angle_names))
        for pattern, value in values.items():
            angles[[fnmatch(name, pattern) for name in self.angle_names]] = value
        return angles

    def share_of(self, *prefixes: str) -> Array:
        """Return each vertex's (V,) skin weight on the joints whose names start with any of these."""
        return self.weights[:, [name.startswith(prefixes) for name in self.joint_names]].sum(axis=1)

    def directions_over_bones(self) -> Array:
        """Return (S, V, 3) how each shape direction moves the skin over its joints; zero if it moves joints alone."""
        moves_skin = self.shape_directions.any(axis=(1, 2), keepdims=True)
        return np.where(moves_skin, self.shape_directions - self.weights @ self.joint_directions, 0)

    def rest_vertices(self, shape: Array) -> Array:
        return self.template + np.tensordot(shape.astype(np.float32), self.shape_directions, 1)

    def rest_joints(self, shape: Array) -> Array:
        return self.joints + np.tensordot(shape, self.joint_directions, 1)

    def rest_tails(self, shape: Array) -> Array:
        return self.tails + np.tensordot(shape, self.tail_directions, 1)

    def height(self, shape: Array) -> float:
        return float(np.ptp(self.rest_vertices(shape)[:, 2]))

    def mass(self, shape: Array) -> float:
        """Return kilograms, from the mesh's volume: the sum of the signed tetrahedra on its triangles."""
        a, b, c = self.rest_vertices(shape).astype(float)[self.triangles.T]
        volume = (a * np.cross(b, c)).sum() / 6
        return float(volume * DENSITY)

    def local_rotations(self, angles: Array) -> Array:
        """Return the (F, J, 4) local quaternions for (F, A) joint angles. The root's is the identity."""
        moving = self.angle_axes.any(axis=(1, 2))
        rotvecs = np.tensordot(angles, self.angle_axes[moving], (1, 2))
        moved = quaternion_product(self.neutral_rotations[moving], quaternions_from_rotvecs(rotvecs))
        rotations = np.tile(self.neutral_rotations.astype(moved.dtype), (len(angles), 1, 1))
        rotations[:, moving] = moved
        return rotations

    def pose_joints(
        self, shape: Array, rotations: Array, translations: Array, only: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """Return the joints' (F, J, 3, 3) world rotations and (F, J, 3) positions, by forward kinematics.

        `rotations` is (F, J, 4) local quaternions, and `translations` the root's (F, 3) positions. With `only` some
        joints, just those and their ancestors are posed, and the others are zero.
        """
        joint_count = len(self.parents)
        needed = self.lineage[list(only)].any(axis=0) if len(only) else np.ones(joint_count, bool)
        rest = self.rest_joints(shape)
        offsets = (rest - rest[self.parents]).astype(rotations.dtype)

        # Frames are the last axis here, so that every operation runs over long contiguous rows.
        world = np.zeros((joint_count, 3, 3, len(rotations)), rotations.dtype)
        positions = np.zeros((joint_count, 3, len(rotations)), rotations.dtype)
        for joint in np.flatnonzero(needed):
            parent = self.parents[joint]
            local = matrices_from_quaternions(np.asfortranarray(rotations[:, joint])).transpose(1, 2, 0)
            if parent < 0:
                world[joint] = local
                positions[joint].T[:] = translations
            else:
                world[joint] = sum(world[parent, :, axis, None] * local[axis] for axis in range(3))  # parent @ local
                positions[joint] = positions[parent] + offsets[joint] @ world[parent]
        return world.transpose(3, 0, 1, 2), positions.transpose(2, 0, 1)

    def skin(self, shape: Array, rotations: Array, translations: Array, points: Array, weights: Array) -> Array:
        """Return the (F, N, 3) positions of rest points, (N, 3) or (F, N, 3), by linear blend skinning.

        p = Σⱼ wⱼ (Rⱼ (p_rest − jointⱼ at rest) + jointⱼ), with the (N, J) `weights` w.
        """
        world, positions = self.pose_joints(shape, rotations, translations)
        origins = positions - np.einsum("fjab,jb->fja", world, self.rest_joints(shape).astype(world.dtype))
        blended = (weights @ world.reshape(*world.shape[:2], 9)).reshape(len(world), -1, 3, 3)
        return (blended * points[..., None, :]).sum(axis=-1) + weights @ origins

    def pose_vertices(self, shape: Array, rotations: Array, translations: Array, offsets: Array | float = 0) -> Array:
        """Return the (F, V, 3) skinned mesh. The (F, V, 3) `offsets`, of correctives and tissue, are added at rest."""
        return self.skin(shape, rotations, translations, self.rest_vertices(shape) + offsets, self.weights)


@cache
def load_body() -> BodyModel:
    """Return the bundled body: the first body's shape directions, and then the added ones."""
    adult = load_first_body()
    directions = {
        name: np.r_[getattr(adult, name), added] for name, added in _read_arrays("added_directions.npz").items()
    }
    added = (0, ADDED_COUNT)
    covariances = np.pad(adult.shape_covariances, ((0, 0), added, added))
    covariances[:, -ADDED_COUNT:, -ADDED_COUNT:] = LEAST_SIGMA**2 * np.eye(ADDED_COUNT)
    means = np.pad(adult.shape_means, ((0, 0), added))
    return replace(adult, **directions, shape_means=means, shape_covariances=covariances)


def load_first_body() -> BodyModel:
    """Return the bundled body without the added directions, which are trained on it."""
    return BodyModel(**_read_arrays("body.npz"))


def opposite(name: str) -> str:
    """Return the name of a part's counterpart on the other side, which is its own in the middle."""
    return name[:-2] + {"_l": "_r", "_r": "_l"}.get(name[-2:], name[-2:])


def current_name(name: str) -> str:
    """Return the name of the body model that shows what was stored for the model of this name."""
    return BODY_NAME if name == FIRST_BODY_NAME else name


def with_added_directions(shape: Array) -> Array:
    """Return the bundled body's shape that is the same as a shape of FIRST_BODY_NAME."""
    return np.pad(shape, (0, ADDED_COUNT))


def _read_arrays(name: str) -> dict[str, Array]:
    with np.load(ASSETS / name) as stored:
        arrays = dict(stored)
    # They are stored as (S, 3, V), which compresses to three quarters of the size.
    arrays["shape_directions"] = np.ascontiguousarray(arrays["shape_directions"].swapaxes(1, 2))
    return in_single_precision(arrays)


def in_single_precision(arrays: dict[str, Array]) -> dict[str, Array]:
    """Return the arrays with those of floating point as float32."""
    return {name: array.astype(np.float32) if array.dtype.kind == "f" else array for name, array in arrays.items()}
