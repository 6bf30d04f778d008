"""Every analytic derivative against finite differences."""

import numpy as np
import pytest
import torch

from fleshout.solver.arrays import unit
from fleshout.solver.body.pose_prior import load_pose_prior
from fleshout.solver.fitting import sequence
from fleshout.solver.fitting.equations import linearise
from fleshout.solver.fitting.kinematics import Skeleton, SkinPoints
from fleshout.solver.fitting.poses import Poses
from fleshout.solver.fitting.terms.limits import Limits
from fleshout.solver.fitting.terms.markers import Markers
from fleshout.solver.fitting.terms.smoothness import Smoothness
from fleshout.solver.fitting.terms.toes import ToesAboveFloor
from fleshout.solver.fitting.terms.usual_pose import UsualPose

FRAMES, EPSILON = 7, 1e-6
SOME = slice(None, None, 150)


@pytest.fixture(scope="module")
def skeleton(body):
    return Skeleton(body, torch.device("cpu"), torch.float64)


@pytest.fixture(scope="module")
def shape(body):
    return np.random.default_rng(0).normal(0, 0.5, len(body.shape_directions))


@pytest.fixture(scope="module")
def poses(skeleton):
    rng = np.random.default_rng(1)
    angles = rng.normal(0, 0.6, (FRAMES, skeleton.freedoms - 6)) * (np.arange(FRAMES) > 0)[:, None]
    return Poses(skeleton.tensor(np.c_[rng.normal(size=(FRAMES, 3)), unit(rng.normal(size=(FRAMES, 4))), angles]))


def points_of(skeleton, shape, shift=0.0):
    weights = skeleton.body.weights[SOME].astype(float)
    return SkinPoints(skeleton, shape, skeleton.body.template[SOME].astype(float) + shift, weights)


def positions(points, poses):
    return points.positions(points.pose(poses))


def slopes(function, count):
    return torch.stack([(function(step) - function(-step)) / (2 * EPSILON) for step in EPSILON * np.eye(count)], dim=-1)


def pose_slopes(function, skeleton, poses):
    return slopes(
        lambda step: function(poses.stepped(skeleton.tensor(np.tile(step, (len(poses), 1))))), skeleton.freedoms
    )


def test_solver_skins_as_the_body_does(body, skeleton, shape, poses):
    rotations = body.local_rotations(poses.angles.numpy())
    rotations[:, 0] = poses.orientations.numpy()
    expected = body.skin(shape, rotations, poses.translations.numpy(), body.template[SOME], body.weights[SOME])
    np.testing.assert_allclose(positions(points_of(skeleton, shape), poses), expected, atol=1e-5)


def test_pose_jacobian(skeleton, shape, poses):
    points = points_of(skeleton, shape)
    analytic = points.pose_jacobian(points.pose(poses), torch.ones(FRAMES, points.count, dtype=torch.float64))
    numeric = pose_slopes(lambda moved: positions(points, moved).flatten(1), skeleton, poses)
    np.testing.assert_allclose(analytic.mT, numeric, atol=1e-5)


def test_shape_and_placement_jacobians(skeleton, shape, poses):
    points = points_of(skeleton, shape)
    by_shape = slopes(lambda step: positions(points_of(skeleton, shape + step), poses), len(shape))
    by_placement = slopes(lambda step: positions(points_of(skeleton, shape, step), poses), 3)
    np.testing.assert_allclose(points.shape_jacobian(points.pose(poses)), by_shape, atol=1e-6)
    np.testing.assert_allclose(points.rest_jacobian(points.pose(poses)), by_placement, atol=1e-6)


@pytest.mark.parametrize("name", ["markers", "usual pose", "limits"])
def test_gradient_of_a_term_is_that_of_its_cost(skeleton, shape, poses, name):
    points = points_of(skeleton, shape)
    observed = positions(points_of(skeleton, shape, 0.02), poses)
    observed[:, ::5] = np.nan
    terms = {
        "markers": Markers(points, observed),
        "usual pose": UsualPose(skeleton, load_pose_prior()),
        "limits": Limits(skeleton),
    }

    def equations(at):
        return linearise([terms[name]], points.pose(at), torch.arange(FRAMES))

    numeric = pose_slopes(lambda moved: equations(moved).cost, skeleton, poses)
    assert numeric.abs().max() > 1
    np.testing.assert_allclose(2 * equations(poses).gradient, numeric, rtol=1e-4, atol=1e-2)


def test_toes_gradient_is_that_of_its_cost(body, skeleton):
    shape, toes = body.shape_means[0], 6 + body.angle_index("toes_l.flex")
    points, term = points_of(skeleton, shape), ToesAboveFloor(skeleton, shape)
    poses = Poses(skeleton.tensor(np.r_[body.joints[0], 1, np.zeros(skeleton.freedoms - 3)][None]))
    poses.values[0, toes + 1] = -0.3

    def equations(at):
        return linearise([term], points.pose(at), torch.arange(1))

    numeric = float(pose_slopes(lambda moved: equations(moved).cost, skeleton, poses)[0, toes])
    assert numeric < -1
    assert 2 * float(equations(poses).gradient[0, toes]) == pytest.approx(numeric, rel=1e-4)


def test_conjugate_gradients_solve_the_banded_system(skeleton, shape, poses, monkeypatch):
    monkeypatch.setattr(sequence, "ITERATIONS", 400)
    points, smoothness, size = points_of(skeleton, shape), Smoothness(skeleton, 60, 1), skeleton.freedoms
    still = poses[torch.ones(FRAMES, dtype=torch.long)]
    noise = skeleton.tensor(np.random.default_rng(2).normal(0, 0.003, (FRAMES, points.count, 3)))
    equations = linearise([Markers(points, positions(points, still) + noise)], points.pose(still), torch.arange(FRAMES))
    units = torch.eye(FRAMES * size, dtype=torch.float64).view(-1, FRAMES, size)
    whole = torch.block_diag(*equations.hessian) + torch.stack(
        [smoothness.gradient(u.diff(dim=0)).flatten() for u in units]
    )
    exact = torch.linalg.solve(whole, -equations.gradient.flatten())
    steps = sequence.smooth_steps(equations, smoothness, still, group=3)
    np.testing.assert_allclose(steps.flatten(), exact, atol=1e-5)


def test_the_halves_of_the_jacobian_give_the_whole_normal_equations(skeleton, shape, poses):
    points, rng = points_of(skeleton, shape), np.random.default_rng(3)
    bones, scales = points.pose(poses), skeleton.tensor(rng.random((FRAMES, points.count)))
    residuals = skeleton.tensor(rng.normal(size=(FRAMES, points.count, 3)))
    whole, halves = (linearise([], bones, torch.arange(FRAMES)) for _ in range(2))
    whole.add_rows(points.pose_jacobian(bones, scales), residuals.flatten(1))
    halves.add_points(points, bones, scales, residuals)
    np.testing.assert_allclose(halves.hessian, whole.hessian, atol=1e-10)
    np.testing.assert_allclose(halves.gradient, whole.gradient, atol=1e-10)
