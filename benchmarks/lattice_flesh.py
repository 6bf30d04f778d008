"""Flesh that shares nothing with the solver's modes: masses on the skin, tied to the bones and to each other."""

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import BodyModel
from fleshout.solver.body.surface import Anchors

NODES = 500
SUBSTEPS_PER_SECOND = 1200
BONE_FREQUENCY = (30.0, 3.2)  # Hz with no flesh over the bone, and with the most
NEIGHBOUR_STIFFNESS = 160.0  # per second²
VISCOSITY = 9.0  # per second
TRAVEL = 0.03  # metres at which the tie to the bone is twice as stiff


class LatticeFlesh:
    """Its softness is where the body grows when a person gains weight."""

    def __init__(self, body: BodyModel, shape: Array, motion: tuple[Array, Array], rate: float) -> None:
        vertices, gradient = body.rest_vertices(shape), body.surface.volume_gradient(body.template)
        held = body.joint_directions.reshape(len(shape), -1) / 0.005
        free = np.linalg.inv(np.linalg.inv(body.shape_covariances[0]) + held @ held.T)
        growth = np.tensordot(free @ np.tensordot(body.shape_directions, gradient, 2), body.shape_directions, 1)
        fat = (growth * body.surface.normals(body.template)).sum(axis=1).clip(0)
        fat *= body.share_of("pelvis", "spine", "clavicle", "thigh", "calf", "upperarm", "lowerarm")

        nodes, distances = [0], np.full(len(vertices), np.inf)
        while len(nodes) < NODES:
            distances = np.minimum(distances, np.linalg.norm(vertices - vertices[nodes[-1]], axis=1))
            nodes.append(int(distances.argmax()))
        apart = np.linalg.norm(vertices[:, None] - vertices[nodes], axis=2)
        nearness = np.exp(-((apart / 0.05) ** 2))
        self._spreading = nearness / nearness.sum(axis=1, keepdims=True)
        links = (apart[nodes] < 0.09) * NEIGHBOUR_STIFFNESS
        coupling = np.diag(links.sum(axis=1)) - links
        softness = (fat[nodes] / np.percentile(fat[nodes], 95)).clip(0, 1)
        stiffness = (2 * np.pi / np.interp(softness, (0, 1), 1 / np.array(BONE_FREQUENCY)))[:, None] ** 2

        carried = body.skin(shape, *motion, vertices[nodes], body.weights[nodes])
        turns = np.einsum("nj,fjab->fnab", body.weights[nodes], body.pose_joints(shape, *motion)[0], optimize=True)
        accelerations = np.gradient(np.gradient(carried, axis=0), axis=0) * rate**2
        forces = np.einsum("fnab,fna->fnb", turns, (0, 0, -9.81) - accelerations) + np.array([0, 0, 9.81])
        substeps = round(SUBSTEPS_PER_SECOND / rate)
        step, offset, velocity, history = 1 / rate / substeps, 0 * forces[0], 0 * forces[0], []
        for force in forces:
            for _ in range(substeps):
                tie = stiffness * (1 + (offset**2).sum(axis=1, keepdims=True) / TRAVEL**2) * offset
                velocity = velocity + step * (force - tie - coupling @ offset - VISCOSITY * velocity)
                offset = offset + step * velocity
            history.append(offset)
        self._history = np.array(history)

    def at_anchors(self, anchors: Anchors) -> Array:
        """(F, N, 3) metres at rest."""
        return anchors.blend(self._spreading) @ self._history

    def at_vertices(self, frames: slice) -> Array:
        return self._spreading @ self._history[frames]
