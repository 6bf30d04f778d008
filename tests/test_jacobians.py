"""The kinematics' and every term's analytic derivatives against finite differences.

A term that reports a cost must have that cost's gradient. A term with robust weights holds them still within a step,
so its Jacobian is checked where its residuals are zero, and the weights have no slope.
"""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest
import torch

from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.body.surface import Anchors
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.optim import pcg, terms
from fleshout.solver.optim.kinematics import Skeleton, SkinPoints
from fleshout.solver.optim.normal_equations import linearise
from fleshout.solver.optim.poses import Poses
from fleshout.solver.optim.schur import Estimate
from fleshout.solver.optim.terms.contact import ContactTerm
from fleshout.solver.optim.terms.depth import DepthTerm
from fleshout.solver.optim.terms.joint_limits import JointLimitTerm
from fleshout.solver.optim.terms.known_size import KnownSizeTerm
from fleshout.solver.optim.terms.marker_placement import MarkerPlacementTerm
from fleshout.solver.optim.terms.markers import MarkerTerm
from fleshout.solver.optim.terms.pose_prior import PosePriorTerm
from fleshout.solver.optim.terms.reprojection import KeypointTerm, LiftedOffsets, Reprojection
from fleshout.solver.optim.terms.shape_prior import ShapePriorTerm
from fleshout.solver.optim.terms.site_prior import SitePriorTerm
from fleshout.solver.optim.terms.skin_distance import SkinDistanceTerm
from fleshout.solver.optim.terms.smoothness import SmoothnessTerm
from fleshout.solver.optim.terms.soles import SoleTerm
from fleshout.solver.optim.terms.targets import AngleTargetTerm, PointTargetTerm
from fleshout.solver.optim.terms.toes import ToeFloorTerm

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
    angles = rng.normal(0, 0.6, (FRAMES, skeleton.dofs - 6)) * (np.arange(FRAMES) > 0)[:, None]
    return Poses(skeleton.tensor(np.c_[rng.normal(size=(FRAMES, 3)), unit(rng.normal(size=(FRAMES, 4))), angles]))


def points_of(skeleton, shape, shift=0.0):
    weights = skeleton.body.weights[SOME].astype(float)
    return SkinPoints(skeleton, shape, skeleton.body.template[SOME].astype(float) + shift, weights)


def positions(points, poses):
    return points.positions(points.pose(poses))


def slopes(function, count, epsilon=EPSILON):
    return torch.stack([(function(step) - function(-step)) / (2 * epsilon) for step in epsilon * np.eye(count)], dim=-1)


def pose_slopes(function, skeleton, poses, epsilon=EPSILON):
    def stepped(step):
        return function(poses.stepped(skeleton.tensor(np.tile(step, (len(poses), 1)))))

    return slopes(stepped, skeleton.dofs, epsilon)


def assert_same_slopes(analytic, numeric, tolerance):
    assert numeric.abs().max() > 1
    np.testing.assert_allclose(analytic, numeric, atol=tolerance * float(numeric.abs().max()))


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


WITH_A_COST = (MarkerTerm, PosePriorTerm, JointLimitTerm, PointTargetTerm, AngleTargetTerm, ContactTerm, LiftedOffsets)
OF_CALIBRATION = (KnownSizeTerm, MarkerPlacementTerm, SitePriorTerm, SkinDistanceTerm, SoleTerm, ShapePriorTerm)
CHECKED_ALONE = (Reprojection, KeypointTerm, DepthTerm, ToeFloorTerm, SmoothnessTerm)


def test_no_term_is_left_unchecked():
    modules = [import_module(f"{terms.__name__}.{each.name}") for each in pkgutil.iter_modules(terms.__path__)]
    classes = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    own = {kind for kind in classes if kind.__module__.startswith(terms.__name__)}
    assert {kind.__name__ for kind in own - {*WITH_A_COST, *OF_CALIBRATION, *CHECKED_ALONE}} == {
        "KeypointMeasurement"
    }  # a protocol


@pytest.mark.parametrize("kind", WITH_A_COST)
def test_gradient_of_a_term_is_that_of_its_cost(skeleton, shape, poses, kind):
    points, rng = points_of(skeleton, shape), np.random.default_rng(4)
    targets = positions(points_of(skeleton, shape, 0.02), poses)
    observed = targets.clone()
    observed[:, ::5] = np.nan
    scales = skeleton.tensor(100 * rng.random((FRAMES, points.count)))
    metrics = skeleton.tensor(rng.normal(0, 30, (FRAMES, points.count, 3, 3)))
    prior = load_pose_prior()

    def holds(at):
        """It is made anew for each step, from where the skin then is."""
        places, carried = positions(points, at), skeleton.tensor(points.weights @ skeleton.lineage)
        rigid = (carried - carried.round()).abs().amax(dim=1) < 1e-6  # it takes each place for a point of one bone
        rows = metrics * rigid[:, None, None]
        return ContactTerm(skeleton, 1, places, carried.expand(FRAMES, -1, -1), places - targets, rows)

    make = {
        MarkerTerm: lambda at: MarkerTerm(points, observed),
        PosePriorTerm: lambda at: PosePriorTerm(skeleton, prior),
        JointLimitTerm: lambda at: JointLimitTerm(skeleton),
        PointTargetTerm: lambda at: PointTargetTerm(points, targets, scales),
        AngleTargetTerm: lambda at: AngleTargetTerm(poses.angles + 0.1, 1 + 50 * poses.angles.abs()),
        ContactTerm: holds,
        LiftedOffsets: lambda at: KeypointTerm(points, [LiftedOffsets(1.1 * targets[:, :12], metrics[:, :12])]),
    }[kind]

    def equations(at):
        return linearise([make(at)], points.pose(at), torch.arange(FRAMES))

    numeric = pose_slopes(lambda moved: equations(moved).cost, skeleton, poses)
    assert numeric.abs().max() > 1
    np.testing.assert_allclose(2 * equations(poses).gradient, numeric, rtol=1e-4, atol=1e-2)


def test_reprojection_jacobian(skeleton, shape, poses):
    points, camera = points_of(skeleton, shape), skeleton.tensor(np.array([1.0, -6, 2]))
    rays = torch.nn.functional.normalize(positions(points, poses) - camera, dim=2)
    term = KeypointTerm(points, [Reprojection(camera, rays, torch.full(rays.shape[:2], 50.0))])

    def rows(at):
        return term.rows(points.pose(at), torch.arange(FRAMES))

    assert_same_slopes(rows(poses)[2].mT, pose_slopes(lambda moved: rows(moved)[0], skeleton, poses), 1e-5)


def test_depth_jacobian_is_that_of_the_distance_to_the_measured_plane(body, skeleton, shape, poses):
    """A camera with pixels of a few micrometres looks at one point of the hand, and at a slanted plane through it."""
    hand, pose, side, focal = [body.share_of("hand_l").argmax()], poses[1:2], 400, 1e6
    point = SkinPoints(skeleton, shape, body.template[hand].astype(float), body.weights[hand].astype(float))
    normal, away = unit(np.array([0.3, -0.2, -1])), np.array([0, 0, 3.0])
    projection = np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]])
    y, x = np.mgrid[:side, :side] + 0.5
    depths = away @ normal / (np.dstack([x, y, 1 + 0 * x]) @ np.linalg.inv(projection).T @ normal)
    at_rest = np.linalg.solve(point.rest_jacobian(point.pose(pose))[0, 0].numpy(), normal)
    camera = positions(point, pose)[0, 0].numpy() - away
    term = DepthTerm(point, *map(skeleton.tensor, (at_rest[None], depths[None], projection, camera)))

    def rows(at):
        return term.rows(point.pose(at), torch.arange(1))

    assert_same_slopes(rows(pose)[2].mT, pose_slopes(lambda moved: rows(moved)[0], skeleton, pose, 3e-4), 0.01)


def test_smoothness_has_the_gradient_and_the_diagonal_of_its_cost(skeleton):
    term, size = SmoothnessTerm(skeleton, 60, 1), skeleton.dofs
    path = skeleton.tensor(np.random.default_rng(5).normal(0, 0.01, (FRAMES, size)))

    def half_cost(step):
        moved = path + skeleton.tensor(step).view(FRAMES, size)
        return (term._moving * moved.diff(dim=0) ** 2).sum() / 2 + (term._bending * moved.diff(2, 0) ** 2).sum() / 2

    assert_same_slopes(term.gradient(path.diff(dim=0)).flatten(), slopes(half_cost, FRAMES * size), 1e-6)
    pulse = torch.zeros_like(path)
    pulse[3] = 1
    np.testing.assert_allclose(term.gradient(pulse.diff(dim=0))[3], term.diagonal)


class Rows:
    """Collects what a term of calibration adds: its residuals, and their derivatives by the shared unknowns."""

    def __init__(self, size):
        self.size, self.residuals, self.by_shared = size, [], []
        self.by_pose = self.frame_residuals = None

    def add_rows(self, jacobian, residuals):
        self.residuals.append(torch.as_tensor(residuals))
        self.by_shared.append(torch.as_tensor(np.pad(jacobian, ((0, 0), (0, self.size - jacobian.shape[1])))))

    def add_frame_rows(self, by_pose, by_shared, residuals):
        self.by_pose, self.frame_residuals = by_pose, residuals
        self.add_rows(by_shared.flatten(0, 1).numpy(), residuals.flatten().numpy())


@pytest.mark.parametrize("kind", OF_CALIBRATION)
def test_jacobians_of_a_term_of_calibration(body, skeleton, shape, poses, kind):
    anchors = Anchors(body.triangles[::3000], np.full((len(body.triangles[::3000]), 3), 1 / 3))
    count, weights = len(anchors.corners), anchors.blend(body.weights)
    if kind is SoleTerm:  # upright, as the soles' residuals are small only then
        poses = Poses(skeleton.tensor(np.r_[body.rest_joints(shape)[0], 1, np.zeros(skeleton.dofs - 3)][None]))
    start = Estimate(skeleton, shape, anchors.blend(body.rest_vertices(shape)), np.zeros(1), anchors)

    def estimate(step):
        """Within a step each marker keeps its place on the skin, and the correctives are held."""
        moved = start.stepped(step)
        vars(moved).update(anchors=anchors, markers=SkinPoints(skeleton, moved.shape, moved.placements, weights))
        return moved

    still, sigmas = np.zeros(start.size), np.full(count, 0.01)
    term = {
        KnownSizeTerm: lambda: KnownSizeTerm(1.8, 80),
        MarkerPlacementTerm: lambda: MarkerPlacementTerm(positions(estimate(still).markers, poses), 0.03),
        SitePriorTerm: lambda: SitePriorTerm(anchors, np.zeros(count), sigmas),
        SkinDistanceTerm: lambda: SkinDistanceTerm(np.zeros(count), sigmas, 0.002),
        SoleTerm: lambda: SoleTerm(skeleton, np.ones((1, 2)), np.zeros(1, int)),
        ShapePriorTerm: lambda: ShapePriorTerm(body, "female"),
    }[kind]()

    def rows(step=still, at=poses):
        found, moved = Rows(start.size), estimate(step)
        term.add(found, moved, *([] if kind is ShapePriorTerm else [moved.markers.pose(at)]))
        return found

    # The step is long because the body's vertices have single precision.
    by_shared = slopes(lambda step: torch.cat(rows(step).residuals), start.size, 5e-4)
    for columns in (slice(len(shape)), slice(len(shape), None)):  # the shape's slopes are far smaller than the rest
        largest = float(by_shared[:, columns].abs().max())
        np.testing.assert_allclose(torch.cat(rows().by_shared)[:, columns], by_shared[:, columns], atol=0.03 * largest)
    assert by_shared[:, : len(shape)].abs().max() > 1
    if kind in (MarkerPlacementTerm, SoleTerm):
        by_pose = pose_slopes(lambda moved: rows(at=moved).frame_residuals, skeleton, poses)
        assert_same_slopes(rows().by_pose.mT, by_pose, 0.03)


def test_toes_gradient_is_that_of_its_cost(body, skeleton):
    shape, toes = body.shape_means[0], 6 + body.angle_index("toes_l.flex")
    points, term = points_of(skeleton, shape), ToeFloorTerm(skeleton, shape)
    poses = Poses(skeleton.tensor(np.r_[body.joints[0], 1, np.zeros(skeleton.dofs - 3)][None]))
    poses.values[0, toes + 1] = -0.3

    def equations(at):
        return linearise([term], points.pose(at), torch.arange(1))

    numeric = float(pose_slopes(lambda moved: equations(moved).cost, skeleton, poses)[0, toes])
    assert numeric < -1
    assert 2 * float(equations(poses).gradient[0, toes]) == pytest.approx(numeric, rel=1e-4)


def test_conjugate_gradients_solve_the_banded_system(skeleton, shape, poses, monkeypatch):
    monkeypatch.setattr(pcg, "ITERATIONS", 400)
    points, smoothness, size = points_of(skeleton, shape), SmoothnessTerm(skeleton, 60, 1), skeleton.dofs
    still = poses[torch.ones(FRAMES, dtype=torch.long)]
    noise = skeleton.tensor(np.random.default_rng(2).normal(0, 0.003, (FRAMES, points.count, 3)))
    equations = linearise(
        [MarkerTerm(points, positions(points, still) + noise)], points.pose(still), torch.arange(FRAMES)
    )
    units = torch.eye(FRAMES * size, dtype=torch.float64).view(-1, FRAMES, size)
    whole = torch.block_diag(*equations.hessian) + torch.stack(
        [smoothness.gradient(u.diff(dim=0)).flatten() for u in units]
    )
    exact = torch.linalg.solve(whole, -equations.gradient.flatten())
    steps = pcg.smooth_steps(equations, smoothness, still, group=3)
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
