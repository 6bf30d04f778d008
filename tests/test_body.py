import numpy as np
import pytest

from fleshout.solver.body.hands import fingers_above_floor
from fleshout.solver.body.model import DENSITY, SEXES
from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.geometry.rotations import (
    matrices_from_quaternions,
    quaternions_from_matrices,
    quaternions_from_rotvecs,
)
from fleshout.solver.geometry.vectors import unit


def test_mesh_is_closed_quads_with_uvs(body):
    edges = np.sort(np.stack([body.quads, np.roll(body.quads, 1, axis=1)], axis=-1).reshape(-1, 2), axis=1)
    assert (np.unique(edges, axis=0, return_counts=True)[1] == 1).mean() < 0.01
    assert body.uvs.shape == (len(body.quads), 4, 2)
    assert len(body.shape_directions) >= 64


def test_rig_is_ready_for_game_engines(body):
    assert {"pelvis", "calf_r", "upperarm_twist_01_l", "index_03_r", "hand_l", "ball_l"} <= set(body.joint_names)
    assert (body.weights > 0).sum(axis=1).max() <= 4
    np.testing.assert_allclose(body.weights.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("sex", "height", "mass"), [("male", 1.756, 85.5), ("female", 1.628, 67.8)])
def test_shape_priors_have_the_means_of_ansur(body, sex, height, mass):
    mean = body.shape_means[SEXES.index(sex)]
    assert body.height(mean) == pytest.approx(height, abs=0.01)
    assert body.mass(mean) == pytest.approx(mass, rel=0.04)


def test_pose_prior_lies_within_the_joint_limits(body):
    means, (low, high) = load_pose_prior().means, body.angle_limits.T
    assert ((low < means) & (means < high)).all()


def test_anchors_find_the_skin_under_points(body):
    chosen = np.flatnonzero(body.share_of("spine", "thigh") > 0.9)[::50]
    points = body.template[chosen] + 0.004 * body.surface.normals(body.template)[chosen]
    found = body.surface.anchor(points, body.template).blend(body.template)
    assert np.linalg.norm(found - body.template[chosen], axis=1).max() < 0.002


def test_volume_gradient_predicts_mass(body):
    shape = 0.01 * np.eye(len(body.shape_directions))[1]
    predicted = DENSITY * (body.surface.volume_gradient(body.template) * 0.01 * body.shape_directions[1]).sum()
    assert body.mass(shape) - body.mass(0 * shape) == pytest.approx(predicted, rel=0.02)


def test_quaternions_survive_matrices():
    quaternions = unit(np.r_[np.random.default_rng(0).normal(size=(50, 4)), np.eye(4)])
    back = quaternions_from_matrices(matrices_from_quaternions(quaternions))
    np.testing.assert_allclose(np.abs((back * quaternions).sum(axis=1)), 1)


def test_fingers_open_on_the_floor_and_nowhere_else(body):
    shape, rotations = body.shape_means[0], body.local_rotations(np.zeros((1, len(body.angle_names))))
    rotations[:, 0] = quaternions_from_rotvecs(np.array([0, 0.4, 0]))  # the left palm slants towards the floor
    tips = body.share_of("index_03_l", "middle_03_l") > 0.5
    translations = np.array([[0, 0, -body.pose_vertices(shape, rotations, np.zeros((1, 3)))[0, tips, 2].min() - 0.05]])
    opened = fingers_above_floor(body, shape, rotations.copy(), translations, 60)
    assert body.pose_vertices(shape, opened, translations)[0, tips, 2].min() > -0.015
    in_the_air = fingers_above_floor(body, shape, rotations.copy(), translations + 1, 60)
    np.testing.assert_array_equal(in_the_air, rotations)
