"""Register the bundled body to another model at rest, to learn how their skins and their joints' rotations correspond.

This is articulated ICP. Each step matches random vertices of the target to the closest bundled ones, and then takes a
Gauss-Newton step in the bundled body's translation, the rotations of its limb joints, and its shape:

    cost = Σ ‖(n nᵀ + TANGENT_WEIGHT · I) (target − vertex)‖² / SKIN_SIGMA²
         + Σ ‖target joint − joint‖² / σ² + Σ ‖rotation since the start‖² / σ² + shape prior

n is the target's normal, so the first term is mostly point-to-plane.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_rotvecs, rotated, swing
from ..geometry.vectors import unit
from .model import BodyModel, load_body
from .smpl_files import LIMB_JOINTS
from .surface import Anchors, Surface

ICP_STEPS = 10
SAMPLES = 1500  # vertices in a step, drawn by area; each is compared with every bundled vertex
SKIN_SIGMA = 0.02  # metres; wide, since the samples' errors are far from independent
TANGENT_WEIGHT = 0.15  # along the skin, where a closest point says little
JOINT_SIGMAS = {"lowerarm": 0.004, "hand": 0.004, "calf": 0.004, "foot": 0.004}  # metres; rigs agree on these alone
ROTATION_SIGMAS = {"upperarm": 0.05, "lowerarm": 0.05, "hand": 0.2, "thigh": 0.05, "calf": 0.05, "foot": 0.1}  # radians
TRUNK_ROTATION_SIGMA = 0.03  # radians, for the other joints; tight, so that shape and not pose explains the trunk

# Points are matched by more than position, so that the inside of one thigh does not take the other's.
NORMAL_WEIGHT = 0.02  # metres that a unit of difference in the normal counts for
PART_WEIGHT = 0.03  # and one in the skin weights

LIMB_ENDS = {"upperarm": "lowerarm", "lowerarm": "hand", "thigh": "calf", "calf": "foot"}

# The parts of a step.
TRANSLATION = slice(0, 3)
ROTATIONS = slice(3, 3 + 3 * len(LIMB_JOINTS))
SHAPE = slice(ROTATIONS.stop, None)


@dataclass(frozen=True, eq=False)
class RegistrationTarget:
    """A model at rest, in the bundled body's axes and with its J joints."""

    template: Array  # (V, 3)
    shape_directions: Array  # (S, V, 3)
    surface: Surface
    weights: Array  # (V, J)
    joints: Array  # (J, 3), NaN for those that it lacks
    joint_directions: Array  # (S, J, 3)


@dataclass(frozen=True, eq=False)
class Registration:
    """How the bundled body, with its B shape directions, lies on a target with S of its own."""

    anchors: Anchors  # each of the target's vertices on the bundled skin
    rotations: Array  # (J, 3, 3) rotations in the world, from the bundled body's rest pose to the target's
    joints: Array  # (J, 3) where the bundled body's joints then are
    shape: Array  # (B,) the bundled shape that is most like the target's template
    shape_jacobian: Array  # (S, B) how that changes with the target's shape

    def bundled_shape(self, shape: Array) -> Array:
        """Return the bundled shape that is most like an (S,) shape of the target."""
        return self.shape + shape @ self.shape_jacobian

    def moved(self, directions: Array, weights: Array) -> Array:
        """Transfer K blend shapes of the bundled mesh to (K, V, 3) on the target, which has (V, J) skin weights."""
        vertex_rotations = np.tensordot(weights, self.rotations, 1)
        at_vertices = self.anchors.blend(directions.swapaxes(0, 1))
        return np.einsum("vab,vkb->kva", vertex_rotations, at_vertices).astype(np.float32)


def register(target: RegistrationTarget) -> Registration:
    fit = _ArticulatedIcp(target)
    areas = np.linalg.norm(target.surface.volume_gradient(target.template), axis=1)
    rng = np.random.default_rng(0)
    for _ in range(ICP_STEPS):
        samples = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
        shape_jacobian = fit.step(samples, fit.closest_vertices(samples))
    closest = fit.closest_vertices(np.arange(len(areas)))
    anchors = fit.body.surface.anchor_around(target.template, fit.vertices(), closest)
    return Registration(anchors, fit.rotations, fit.joints(), fit.shape, shape_jacobian)


class _ArticulatedIcp:
    """The bundled body's pose and shape, on their way to a target. The L joints of LIMB_JOINTS are free to rotate."""

    def __init__(self, target: RegistrationTarget) -> None:
        body = load_body()
        self.body = body
        self._target = target
        self._target_normals = target.surface.normals(target.template)
        self._free_joints = np.array([body.joint_index(name) for name in LIMB_JOINTS])
        self._matched_joints = [body.joint_index(f"{name}_{side}") for name in JOINT_SIGMAS for side in "lr"]
        self._carried = body.lineage[:, self._free_joints].astype(np.float32)  # (J, L) which free joints move each one

        # A joint's body part is the deepest free joint that moves it.
        depths = body.lineage[self._free_joints].sum(axis=1)
        parts = np.eye(len(LIMB_JOINTS), dtype=np.float32)[(self._carried * depths).argmax(axis=1)]
        self._bundled_parts = body.weights @ parts
        self._target_parts = target.weights @ parts

        self.shape = body.shape_means[0].astype(float)
        self.rotations = _initial_rotations(body, target)  # (J, 3, 3) in the world
        self._rotvecs_since_start = np.zeros((len(LIMB_JOINTS), 3))
        from_pelvis = self._posed_from_pelvis(body.rest_joints(self.shape))
        self._pelvis = (target.joints - from_pelvis)[self._matched_joints].mean(axis=0)

    def joints(self) -> Array:
        return self._pelvis + self._posed_from_pelvis(self.body.rest_joints(self.shape))

    def vertices(self) -> Array:
        body = self.body
        origins = self.joints() - rotated(self.rotations, body.rest_joints(self.shape))
        vertex_rotations = np.tensordot(body.weights, self.rotations, 1)
        return rotated(vertex_rotations, body.rest_vertices(self.shape)) + body.weights @ origins

    def _posed_from_pelvis(self, rest_joints: Array) -> Array:
        """Pose (..., J, 3) joints at rest, with the pelvis at the origin."""
        parents = np.maximum(self.body.parents, 0)
        return self.body.lineage @ rotated(self.rotations[parents], rest_joints - rest_joints[..., parents, :])

    def closest_vertices(self, samples: Array) -> Array:
        """Return the bundled vertex that is closest to each of the target's, in position, normal and body part."""
        vertices = self.vertices()
        features = _matching_features(vertices, self.body.surface.normals(vertices), self._bundled_parts)
        squares = (features**2).sum(axis=1)
        closest = []
        for batch in np.array_split(samples, math.ceil(len(samples) / SAMPLES)):
            wanted = _matching_features(
                self._target.template[batch], self._target_normals[batch], self._target_parts[batch]
            )
            distances = wanted @ (-2 * features.T)  # squared, less a constant for each row
            distances += squares
            closest.append(distances.argmin(axis=1))
        return np.concatenate(closest)

    def step(self, samples: Array, matches: Array) -> Array:
        """Take a Gauss-Newton step that draws the bundled `matches` to the target's `samples`, and joints to joints.

        Return the (S, B) derivatives of the fitted shape by the target's. They solve the same normal equations, with
        the target's shape directions in place of the residuals.
        """
        target = self._target
        points = np.r_[self.vertices()[matches], self.joints()[self._matched_joints]]
        target_points = np.r_[target.template[samples], target.joints[self._matched_joints]]
        target_directions = np.hstack(
            [target.shape_directions[:, samples], target.joint_directions[:, self._matched_joints]]
        )

        whitening = self._whitening(samples)
        jacobian = (self._jacobian(points, matches) @ whitening).swapaxes(1, 2).reshape(3 * len(points), -1)
        residuals = rotated(whitening, target_points - points).ravel()
        residuals_by_shape = rotated(whitening, target_directions).reshape(len(target_directions), -1)
        prior_precision, prior_deviation = self._prior()

        hessian = jacobian.T @ jacobian + prior_precision
        descent = jacobian.T @ residuals - prior_precision @ prior_deviation
        solutions = np.linalg.solve(hessian, np.c_[descent, (residuals_by_shape @ jacobian).T]).T
        self._apply(solutions[0])
        return np.ascontiguousarray(solutions[1:])[:, SHAPE]

    def _jacobian(self, points: Array, matches: Array) -> Array:
        """Return the (N, parameters, 3) derivatives of the points: the matched vertices, then the matched joints."""
        body = self.body
        joints = self.joints()
        weights = np.r_[body.weights[matches], np.eye(len(joints))[self._matched_joints]]
        by_translation = np.tile(np.eye(3), (len(points), 1, 1))

        levers = (weights @ self._carried)[..., None] * (points[:, None] - joints[self._free_joints])
        by_rotation = np.cross(np.eye(3), levers[:, :, None]).reshape(len(points), -1, 3)

        directions = np.hstack([body.shape_directions[:, matches], body.joint_directions[:, self._matched_joints]])
        origins = self._posed_from_pelvis(body.joint_directions) - rotated(self.rotations, body.joint_directions)
        by_shape = rotated(np.tensordot(weights, self.rotations, 1), directions) + weights @ origins
        return np.concatenate([by_translation, by_rotation, by_shape.swapaxes(0, 1)], axis=1)

    def _whitening(self, samples: Array) -> Array:
        """Return the (N, 3, 3) weight on each point's residual, in one over metres."""
        normals = self._target_normals[samples]
        on_skin = (TANGENT_WEIGHT * np.eye(3) + normals[:, :, None] * normals[:, None]) / SKIN_SIGMA
        joint_sigmas = np.repeat(list(JOINT_SIGMAS.values()), 2)  # left and right
        return np.r_[on_skin, np.eye(3) / joint_sigmas[:, None, None]]

    def _prior(self) -> tuple[Array, Array]:
        """Return the prior's precision matrix, and the parameters' deviation from its mean. The translation is free."""
        deviation = np.r_[np.zeros(3), self._rotvecs_since_start.ravel(), self.shape - self.body.shape_means[0]]
        sigmas = [ROTATION_SIGMAS.get(name.split("_")[0], TRUNK_ROTATION_SIGMA) for name in LIMB_JOINTS]
        precision = np.zeros((len(deviation), len(deviation)))
        precision[ROTATIONS, ROTATIONS] = np.diag(np.repeat(sigmas, 3) ** -2.0)
        precision[SHAPE, SHAPE] = np.linalg.inv(self.body.shape_covariances[0].astype(float))
        return precision, deviation

    def _apply(self, step: Array) -> None:
        rotvecs = step[ROTATIONS].reshape(-1, 3)
        self._pelvis = self._pelvis + step[TRANSLATION]
        self._rotvecs_since_start = self._rotvecs_since_start + rotvecs
        self.rotations = matrices_from_rotvecs(self._carried @ rotvecs) @ self.rotations
        self.shape = self.shape + step[SHAPE]


def _matching_features(vertices: Array, normals: Array, parts: Array) -> Array:
    return np.c_[vertices, NORMAL_WEIGHT * normals, PART_WEIGHT * parts].astype(np.float32)


def _initial_rotations(body: BodyModel, target: RegistrationTarget) -> Array:
    """Return (J, 3, 3) world rotations that point each limb's and finger's bone as the target's, and face the palms.

    Other joints follow their parents, except that the feet stay flat on the floor.
    """
    joint_count = len(body.parents)
    rotations = np.tile(np.eye(3), (joint_count, 1, 1))
    in_hand = body.lineage[:, [body.joint_index("hand_l"), body.joint_index("hand_r")]].any(axis=1)
    for joint in range(1, joint_count):
        part, _, side = body.joint_names[joint].rpartition("_")
        if part == "foot":
            continue
        rotation = rotations[body.parents[joint]]
        if part in LIMB_ENDS:
            end = body.joint_index(f"{LIMB_ENDS[part]}_{side}")
            bone = body.joints[end] - body.joints[joint]
            rotation = _aimed(rotation, bone, target.joints[end] - target.joints[joint])
        elif in_hand[joint] and target.weights[:, joint].any():
            # A hand or a fingertip has no one joint to point at, so it points at the centre of its skin.
            bones = body.lineage[:, joint] if part == "hand" else np.arange(joint_count) == joint
            skin = _BoneSkin(body, joint, bones)
            target_skin = _BoneSkin(target, joint, bones)
            rotation = _aimed(rotation, skin.centre(), target_skin.centre())
            if part == "hand":
                rotation = _with_palm_aligned(rotation, skin, target_skin)
        rotations[joint] = rotation
    return rotations


class _BoneSkin:
    """The skin of some bones, as weighted vertices relative to a joint."""

    def __init__(self, model: BodyModel | RegistrationTarget, joint: int, bones: Array) -> None:
        self._offsets = model.template - model.joints[joint]
        self._weights = model.weights @ bones

    def centre(self) -> Array:
        return np.average(self._offsets, axis=0, weights=self._weights)

    def thinnest_axis(self) -> Array:
        """Return the principal axis of least variance, of either sign. A hand's is its palm's normal."""
        _, axes = np.linalg.eigh(np.cov(self._offsets.T, aweights=self._weights.clip(0)))
        return axes[:, 0]


def _aimed(rotation: Array, rest_direction: Array, wanted: Array) -> Array:
    """Return the rotation, swung so that it takes `rest_direction` along `wanted`."""
    return swing(rotation @ rest_direction, wanted) @ rotation


def _with_palm_aligned(rotation: Array, skin: _BoneSkin, target_skin: _BoneSkin) -> Array:
    """Return a hand's rotation, twisted about its length the short way until its palm is parallel to the target's."""
    along = target_skin.centre()
    across = unit(np.cross(rotation @ skin.thinnest_axis(), along))
    wanted = unit(np.cross(target_skin.thinnest_axis(), along))
    return swing(across, wanted * np.sign(across @ wanted)) @ rotation
