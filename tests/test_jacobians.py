"""The kinematics' and every term's analytic derivatives against finite differences.

A term that reports a cost must have that cost's gradient. A term with robust weights holds them still within a step,
so its Jacobian is checked where its residuals are zero, and the weights have no slope.
"""

import inspect
import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import torch

from fleshout.solver.body.keypoint_places import keypoints_of
from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.body.surface import Anchors
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.optim import pcg, terms
from fleshout.solver.optim.block_values import BlockValues
from fleshout.solver.optim.blocks import BlockLayout, block_diagonal
from fleshout.solver.optim.body_estimate import FLOORS, KEYPOINT_PLACES, OFFSETS, PLACEMENTS, SHAPE, MarkerEstimate
from fleshout.solver.optim.body_tensors import SkinPlaces
from fleshout.solver.optim.forward_kinematics import Skeleton
from fleshout.solver.optim.hand_kinematics import LIMITS, HandModel, HandSkeleton
from fleshout.solver.optim.normal_equations import FrameEquations, linearise
from fleshout.solver.optim.poses import POSE, Poses
from fleshout.solver.optim.schur import SchurSystem
from fleshout.solver.optim.shape_prior import shape_prior_of
from fleshout.solver.optim.skin_points import SkinPoints
from fleshout.solver.optim.terms.average_build import AverageBuildTerm
from fleshout.solver.optim.terms.contact import ContactTerm
from fleshout.solver.optim.terms.depth import DepthTerm
from fleshout.solver.optim.terms.depth_shape import DepthShapeTerm
from fleshout.solver.optim.terms.finger_markers import FingerMarkerTerm
from fleshout.solver.optim.terms.finger_placement import FingerPlacementTerm
from fleshout.solver.optim.terms.finger_prior import FingerPriorTerm
from fleshout.solver.optim.terms.hand_sighting import HandSightingTerm
from fleshout.solver.optim.terms.held_distance import HeldDistance
from fleshout.solver.optim.terms.joint_limits import JointLimitTerm
from fleshout.solver.optim.terms.keypoint_data import KeypointTerm
from fleshout.solver.optim.terms.keypoint_prior import KeypointPriorTerm
from fleshout.solver.optim.terms.keypoint_shape import KeypointShapeTerm
from fleshout.solver.optim.terms.known_size import KnownSizeTerm
from fleshout.solver.optim.terms.lifted_offsets import LiftedOffsets
from fleshout.solver.optim.terms.marker_placement import MarkerPlacementTerm
from fleshout.solver.optim.terms.markers import MarkerTerm
from fleshout.solver.optim.terms.pose_prior import PosePriorTerm
from fleshout.solver.optim.terms.reprojection import Reprojection
from fleshout.solver.optim.terms.shared_prior import SharedPriorTerm
from fleshout.solver.optim.terms.site_prior import SitePriorTerm
from fleshout.solver.optim.terms.skin_distance import SkinDistanceTerm
from fleshout.solver.optim.terms.smoothness import SmoothnessTerm
from fleshout.solver.optim.terms.soles import SoleTerm
from fleshout.solver.optim.terms.targets import AngleTargetTerm, PointTargetTerm
from fleshout.solver.optim.terms.temporal import TemporalTerm, add_temporal_gradient
from fleshout.solver.optim.terms.toes import ToeFloorTerm
from fleshout.solver.optim.terms.wrist_prior import WristPriorTerm
from fleshout.solver.optim.wrist_kinematics import WristJoint
from fleshout.solver.video.hand_fitting import landmark_model
from fleshout.solver.video.keypoint_fitting import KeypointEstimate
from fleshout.solver.video.keypoints import KEYPOINTS, LIFTED_COUNT, keypoint_model

FRAMES = 7
EPSILON = 1e-6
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


def pose_slopes(function, poses, epsilon=EPSILON):
    def stepped(step):
        return function(poses.stepped(torch.as_tensor(step).expand(len(poses), -1)))

    return slopes(stepped, poses.layout.dofs, epsilon)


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
    analytic = points.pose_jacobian_transposed(
        points.pose(poses), torch.ones(FRAMES, points.count, dtype=torch.float64)
    )
    numeric = pose_slopes(lambda moved: positions(points, moved).flatten(1), poses)
    np.testing.assert_allclose(analytic.mT, numeric, atol=1e-5)


def test_shape_and_placement_jacobians(skeleton, shape, poses):
    points = points_of(skeleton, shape)
    by_shape = slopes(lambda step: positions(points_of(skeleton, shape + step), poses), len(shape))
    by_placement = slopes(lambda step: positions(points_of(skeleton, shape, step), poses), 3)
    np.testing.assert_allclose(points.shape_jacobian(points.pose(poses)), by_shape, atol=1e-6)
    np.testing.assert_allclose(points.rest_jacobian(points.pose(poses)), by_placement, atol=1e-6)


WITH_A_COST = (
    MarkerTerm,
    PosePriorTerm,
    JointLimitTerm,
    PointTargetTerm,
    AngleTargetTerm,
    ContactTerm,
    LiftedOffsets,
    HeldDistance,
)
OF_CALIBRATION = (
    AverageBuildTerm,
    KeypointPriorTerm,
    KnownSizeTerm,
    MarkerPlacementTerm,
    SitePriorTerm,
    SkinDistanceTerm,
    SoleTerm,
    SharedPriorTerm,
)
OF_FINGERS = (FingerMarkerTerm, FingerPriorTerm)
CHECKED_ALONE = (
    Reprojection,
    KeypointTerm,
    KeypointShapeTerm,
    DepthTerm,
    DepthShapeTerm,
    FingerPlacementTerm,
    HandSightingTerm,
    WristPriorTerm,
    ToeFloorTerm,
    SmoothnessTerm,
    TemporalTerm,
)


def test_no_term_is_left_unchecked():
    modules = [import_module(f"{terms.__name__}.{each.name}") for each in pkgutil.iter_modules(terms.__path__)]
    classes = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    own = {kind for kind in classes if kind.__module__.startswith(terms.__name__)}
    unchecked = own - {*WITH_A_COST, *OF_CALIBRATION, *OF_FINGERS, *CHECKED_ALONE}
    no_terms = {"KeypointMeasurement", "KeypointResiduals", "DepthResiduals", "MarkerResiduals"}
    assert {kind.__name__ for kind in unchecked} == no_terms


@pytest.mark.parametrize("kind", WITH_A_COST)
def test_gradient_of_a_term_is_that_of_its_cost(skeleton, shape, poses, kind):
    points = points_of(skeleton, shape)
    rng = np.random.default_rng(4)
    targets = positions(points_of(skeleton, shape, 0.02), poses)
    observed = targets.clone()
    observed[:, ::5] = np.nan
    scales = skeleton.tensor(100 * rng.random((FRAMES, points.count)))
    metrics = skeleton.tensor(rng.normal(0, 30, (FRAMES, points.count, 3, 3)))
    shares = scales[0] / scales[0].sum()
    prior = load_pose_prior()

    def contacts(at):
        """It is made anew for each step, from where the skin then is."""
        places = positions(points, at)
        carried = skeleton.tensor(points.weights @ skeleton.lineage)
        rigid = (carried - carried.round()).abs().amax(dim=1) < 1e-6  # it takes each place for a point of one bone
        forces = metrics[:, :, 0] * rigid[:, None]
        torques = metrics[:, :, 1] * rigid[:, None]
        # A small rotation that takes three orthonormal axes e to e′ is ½ Σ e × e′.
        before, after = (points.rest_jacobian(points.pose(each)) for each in (poses, at))
        turns = torch.linalg.cross(before, after, dim=2).sum(dim=3) / 2
        residuals = (forces * (places - targets) + torques * turns).sum(dim=2)
        return ContactTerm(skeleton, 1, places, carried.expand(FRAMES, -1, -1), forces, torques, residuals)

    make = {
        MarkerTerm: lambda at: MarkerTerm(points, observed),
        PosePriorTerm: lambda at: PosePriorTerm(skeleton, prior),
        JointLimitTerm: lambda at: JointLimitTerm(skeleton),
        PointTargetTerm: lambda at: PointTargetTerm(points, targets, scales),
        AngleTargetTerm: lambda at: AngleTargetTerm(poses.angles + 0.1, 1 + 50 * poses.angles.abs()),
        ContactTerm: contacts,
        LiftedOffsets: lambda at: KeypointTerm(points, [LiftedOffsets(1.1 * targets[:, :12], metrics[:, :12])]),
        HeldDistance: lambda at: KeypointTerm(points, [HeldDistance(shares, targets[:, 0], metrics[:, 0, 0])]),
    }[kind]

    def equations(at):
        return linearise([make(at)], points.pose(at), torch.arange(FRAMES))

    numeric = pose_slopes(lambda moved: equations(moved).cost, poses)
    assert numeric.abs().max() > 1
    np.testing.assert_allclose(2 * equations(poses).gradient, numeric, rtol=1e-4, atol=1e-2)


def reprojection_of(points):
    """Return the measurement by a camera that sees the (F, K, 3) points just where they are."""
    camera = points.new_tensor([1.0, -6, 2])
    rays = torch.nn.functional.normalize(points - camera, dim=2)
    return Reprojection(camera.expand(len(rays), 3), rays, torch.full(rays.shape[:2], 50.0))


def test_reprojection_jacobian(skeleton, shape, poses):
    points = points_of(skeleton, shape)
    term = KeypointTerm(points, [reprojection_of(positions(points, poses))])

    def linearised(at):
        return term.linearised(points.pose(at), torch.arange(FRAMES))

    assert_same_slopes(linearised(poses).by_pose, pose_slopes(lambda moved: linearised(moved).residuals, poses), 1e-5)


def slanted_plane(skeleton, shape, pose, vertex):
    """Return a function from a shape to its depth term, for one vertex and a slanted plane through it.

    The camera's pixels are a few micrometres wide there.
    """
    body = skeleton.body
    side = 400
    focal = 1e6

    def point_at(moved_shape):
        rest = body.template[[vertex]] + moved_shape @ body.shape_directions[:, vertex].astype(float)
        return SkinPoints(skeleton, moved_shape, rest, body.weights[[vertex]].astype(float))

    point = point_at(shape)
    normal = unit(np.array([0.3, -0.2, -1]))
    away = np.array([0, 0, 3.0])
    projection = np.array([[focal, 0, side / 2], [0, focal, side / 2], [0, 0, 1]])
    y, x = np.mgrid[:side, :side] + 0.5
    depths = away @ normal / (np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(projection).T @ normal)
    at_rest = np.linalg.solve(point.rest_jacobian(point.pose(pose))[0, 0].numpy(), normal)
    camera = positions(point, pose)[0, 0].numpy() - away
    tensors = [skeleton.tensor(array) for array in (at_rest[None], depths[None], projection, camera)]
    return lambda moved_shape: DepthTerm(point_at(moved_shape), *tensors)


def test_depth_jacobian_is_that_of_the_distance_to_the_measured_plane(body, skeleton, shape, poses):
    pose = poses[1:2]
    term = slanted_plane(skeleton, shape, pose, body.share_of("hand_l").argmax())(shape)

    def linearised(at):
        return term.linearised(term.points.pose(at), torch.arange(1))

    numeric = pose_slopes(lambda moved: linearised(moved).residuals, pose, 3e-4)
    assert_same_slopes(linearised(pose).by_pose, numeric, 0.01)


def temporal_gradient(term, path):
    gradient = torch.zeros_like(path)
    add_temporal_gradient(gradient, path.diff(dim=0), term.velocity_weights, term.acceleration_weights)
    return gradient


def test_smoothness_has_the_gradient_and_the_diagonal_of_its_cost(skeleton):
    term = SmoothnessTerm(skeleton, 60, 1)
    path = skeleton.tensor(np.random.default_rng(5).normal(0, 0.01, (FRAMES, skeleton.dofs)))

    def half_cost(step):
        moved = path + skeleton.tensor(step).view_as(path)
        velocity_cost = (term.velocity_weights * moved.diff(dim=0) ** 2).sum()
        acceleration_cost = (term.acceleration_weights * moved.diff(2, 0) ** 2).sum()
        return (velocity_cost + acceleration_cost) / 2

    assert_same_slopes(temporal_gradient(term, path).flatten(), slopes(half_cost, path.numel()), 1e-6)
    pulse = torch.zeros_like(path)
    pulse[3] = 1
    np.testing.assert_allclose(temporal_gradient(term, pulse)[3], term.diagonal)


class Recorded:
    """It stands in for the Schur system, and keeps the residuals and the whole Jacobians that a shared term adds."""

    def __init__(self, term, model, poses):
        self._shared_layout = model.shared.layout
        self._frame_layout = poses.layout
        self.residuals = torch.zeros(0, dtype=torch.float64)
        self.by_shared = torch.zeros(0, model.shared.layout.dofs, dtype=torch.float64)
        self.frame_residuals = None
        self.by_frame = None
        term.add(self, model, model.pose(poses))

    def add_shared_residuals(self, residuals, by_shared):
        whole = self._whole(self._shared_layout, by_shared).flatten(0, -2)
        self.residuals = torch.cat([self.residuals, torch.as_tensor(residuals).flatten()])
        self.by_shared = torch.cat([self.by_shared, whole])

    def add_frame_residuals(self, residuals, by_frame, by_shared):
        self.frame_residuals = residuals
        self.by_frame = self._whole(self._frame_layout, by_frame)
        self.add_shared_residuals(residuals, by_shared)

    def add_point_residuals(self, residuals, by_frame, by_shared, by_own):
        by_shared = {by_shared[0]: by_shared[1].flatten(1, 2), by_own[0]: block_diagonal(by_own[1])}
        self.add_frame_residuals(residuals.flatten(1), {by_frame[0]: by_frame[1].flatten(1, 2)}, by_shared)

    @staticmethod
    def _whole(layout, parts):
        columns, jacobian = layout.joined({key: torch.as_tensor(part) for key, part in parts.items()})
        return torch.nn.functional.pad(jacobian, (columns.start, layout.dofs - columns.stop))


def assert_shared_jacobians(term, model_at, poses, blocks, tolerance, epsilon=EPSILON):
    """Check a shared term's Jacobians by each shared block, of which it depends on `blocks`, and by any frames' ones.

    `model_at` takes a step in the shared blocks.
    """
    layout = model_at(0).shared.layout
    analytic = Recorded(term, model_at(0), poses)
    numeric = slopes(lambda step: Recorded(term, model_at(step), poses).residuals, layout.dofs, epsilon)
    for block in layout.blocks:  # each by its own size, as the shape's slopes are far smaller than the rest
        columns = layout.columns(block.name)
        largest = float(numeric[:, columns].abs().max())
        assert (largest > 0) == (block.name in blocks)
        np.testing.assert_allclose(analytic.by_shared[:, columns], numeric[:, columns], atol=tolerance * largest)
    if analytic.by_frame is not None:
        by_frame = pose_slopes(lambda moved: Recorded(term, model_at(0), moved).frame_residuals, poses, epsilon)
        assert_same_slopes(analytic.by_frame, by_frame, tolerance)
    return numeric


def stepper(model):
    return lambda step: model.stepped(torch.as_tensor(step).expand(model.shared.layout.dofs))


@pytest.mark.parametrize("kind", OF_CALIBRATION)
def test_jacobians_of_a_term_of_calibration(body, skeleton, shape, poses, kind):
    corners = body.triangles[::3000]
    count = len(corners)
    anchors = Anchors(corners, np.full((count, 3), 1 / 3))
    if kind is SoleTerm:  # upright, as the soles' residuals are small only then
        poses = Poses(skeleton.tensor(np.r_[body.rest_joints(shape)[0], 1, np.zeros(skeleton.dofs - 3)][None]))
    blocks = {FLOORS: np.zeros(2), SHAPE: shape, PLACEMENTS: anchors.blend(body.rest_vertices(shape))}
    keypoints = keypoints_of(body, ("knee_l", "nose"))
    blocks[KEYPOINT_PLACES] = keypoints.at(shape)
    shared = BlockValues.of_vectors({name: skeleton.tensor(values) for name, values in blocks.items()})

    places = SkinPlaces.of(anchors, skeleton)

    def estimate_at(step):
        """Within a step each marker keeps its place on the skin, and the correctives are held."""
        moved = stepper(MarkerEstimate(shared, skeleton, places, places.corners, keypoints.weights))(step)
        vars(moved).update(skin_places=places)
        vars(moved).update(movable_points=replace(moved.movable_points, corrective_directions=None))
        return moved

    sigmas = np.full(count, 0.01)
    term, depends_on = {
        AverageBuildTerm: (AverageBuildTerm("neutral"), [SHAPE]),
        KeypointPriorTerm: (KeypointPriorTerm(keypoints, np.full(2, 0.02)), [SHAPE, KEYPOINT_PLACES]),
        KnownSizeTerm: (KnownSizeTerm(1.8, 80), [SHAPE]),
        MarkerPlacementTerm: (
            MarkerPlacementTerm(estimate_at(0).movable_points.positions(estimate_at(0).pose(poses)), 0.03),
            [SHAPE, PLACEMENTS, KEYPOINT_PLACES],
        ),
        SitePriorTerm: (SitePriorTerm(np.zeros(count), sigmas), [SHAPE, PLACEMENTS]),
        SkinDistanceTerm: (SkinDistanceTerm(np.zeros(count), sigmas, 0.002), [SHAPE, PLACEMENTS]),
        SoleTerm: (SoleTerm(skeleton, np.ones((1, 2)), np.ones(1, int)), [SHAPE, FLOORS]),
        SharedPriorTerm: (SharedPriorTerm.around_zero(FLOORS, 2, 0.1), [FLOORS]),
    }[kind]
    # The step is long because the body's vertices have single precision.
    numeric = assert_shared_jacobians(term, estimate_at, poses, depends_on, tolerance=0.03, epsilon=5e-4)
    assert numeric[:, shared.layout.columns(depends_on[0])].abs().max() > 1


def test_calibration_on_the_device_has_the_body_that_numpy_has(body, skeleton, shape, poses):
    vertices = body.rest_vertices(shape)
    sites = body.skin_at(body.template[::700])
    placements = sites.blend(vertices) + np.random.default_rng(0).normal(0, 0.002, (len(sites.shares), 3))
    shared = BlockValues.of_vectors({SHAPE: skeleton.tensor(shape), PLACEMENTS: skeleton.tensor(placements)})
    everywhere = torch.arange(len(vertices)).expand(len(placements), -1)
    estimate = MarkerEstimate(shared, skeleton, SkinPlaces.of(sites, skeleton), everywhere)

    nearest = body.surface.anchor(placements, vertices).blend(vertices)
    np.testing.assert_allclose(estimate.anchors.blend(vertices), nearest, atol=1e-6)
    np.testing.assert_allclose(estimate.volume_gradient, body.surface.volume_gradient(vertices), atol=1e-8)
    assert float(estimate.body_tensors.height(estimate.vertices)[0]) == pytest.approx(body.height(shape))
    assert float(estimate.body_tensors.mass(estimate.vertices, estimate.volume_gradient)[0]) == pytest.approx(
        body.mass(shape)
    )
    posed = estimate.movable_points.posed(estimate.pose(poses))
    np.testing.assert_allclose(posed.positions, positions(estimate.points, poses), atol=1e-6)

    mixture, hessian = body.shape_mixtures["female"], np.eye(len(shape))
    log_joints = shape_prior_of(skeleton, "female").log_joints(*map(skeleton.tensor, (shape, hessian, -shape)))
    np.testing.assert_allclose(log_joints, np.log(mixture.shares) + mixture.log_evidences(shape, hessian, -shape))


def test_points_with_unknowns_of_their_own_give_the_dense_system(poses):
    layout = BlockValues.of_vectors({SHAPE: torch.zeros(4), PLACEMENTS: torch.zeros(15)}).layout
    sparse, dense = (SchurSystem(FrameEquations(poses), layout, 0.5) for _ in range(2))
    rng = np.random.default_rng(0)
    residuals, by_pose, by_shape, by_own = (
        torch.as_tensor(rng.normal(size=(FRAMES, 5, 3, *dofs))) for dofs in ((), (poses.layout.dofs,), (4,), (3,))
    )
    sparse.add_point_residuals(residuals, (POSE, by_pose), (SHAPE, by_shape), (PLACEMENTS, by_own))
    by_shared = {SHAPE: by_shape.flatten(1, 2), PLACEMENTS: block_diagonal(by_own)}
    dense.add_frame_residuals(residuals.flatten(1), {POSE: by_pose.flatten(1, 2)}, by_shared)
    for found, expected in zip(sparse.steps(), dense.steps()):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_jacobians_of_keypoints_in_calibration(body, skeleton, shape, poses):
    rng = np.random.default_rng(6)
    estimate = KeypointEstimate.at(skeleton, shape, rng.normal(0, 0.01, (len(KEYPOINTS), 3)))
    keypoints = positions(estimate.points, poses)
    lifted = LiftedOffsets(
        1.1 * keypoints[:, :LIFTED_COUNT], skeleton.tensor(rng.normal(0, 30, (FRAMES, LIFTED_COUNT, 3, 3)))
    )
    term = KeypointShapeTerm(
        [reprojection_of(keypoints), lifted], keypoint_model(body).directions, torch.arange(FRAMES)
    )
    assert_shared_jacobians(term, stepper(estimate), poses, [SHAPE, OFFSETS], tolerance=1e-5)


def test_jacobians_of_depth_in_calibration(body, skeleton, shape, poses):
    pose = poses[1:2]
    vertex = body.share_of("hand_l").argmax()
    term_at = slanted_plane(skeleton, shape, pose, vertex)
    term = DepthShapeTerm(term_at, body.shape_directions[:, [vertex]], torch.arange(1))
    estimate = KeypointEstimate.at(skeleton, shape, np.zeros((len(KEYPOINTS), 3)))
    analytic = Recorded(term, estimate, pose)

    def residuals_at(step):
        return Recorded(term, KeypointEstimate.at(skeleton, shape + step, estimate.offsets), pose).residuals

    numeric = slopes(residuals_at, len(shape), 5e-3)
    by_shape = analytic.by_shared[:, estimate.shared.layout.columns(SHAPE)]
    assert numeric.abs().max() > 0.1
    np.testing.assert_allclose(by_shape, numeric, atol=0.02 * float(numeric.abs().max()))
    by_pose = pose_slopes(lambda moved: Recorded(term, estimate, moved).frame_residuals, pose, 3e-4)
    assert_same_slopes(analytic.by_frame, by_pose, 0.01)


@pytest.fixture(scope="module")
def hand(body, shape):
    """Return a hand with markers on most phalanges, its poses within the limits, and markers seen near the model's."""
    rng = np.random.default_rng(7)
    skeleton = HandSkeleton(body, shape, "r", torch.device("cpu"))
    bones = np.array([0, 2, 2, 3, 4, 5, 7, 12, 14])
    model = HandModel.with_markers(skeleton, bones, skeleton.heads.reshape(-1, 3)[bones] + rng.normal(0, 0.01, (9, 3)))
    angles = LIMITS[..., 0] + rng.uniform(0.1, 0.9, (FRAMES, 5, 5)) * np.ptp(LIMITS, axis=2)
    poses = skeleton.poses(skeleton.tensor(angles))
    return model, poses, model.pose(poses).markers + skeleton.tensor(rng.normal(0, 0.01, (FRAMES, 9, 3)))


@pytest.mark.parametrize("kind", OF_FINGERS)
def test_gradient_of_a_term_of_the_fingers_is_that_of_its_cost(hand, kind):
    model, poses, observed = hand
    term = FingerMarkerTerm(observed) if kind is FingerMarkerTerm else FingerPriorTerm(observed.device)

    def equations(at):
        return linearise([term], model.pose(at), torch.arange(FRAMES))

    assert_same_slopes(2 * equations(poses).gradient, pose_slopes(lambda moved: equations(moved).cost, poses), 1e-6)
    if kind is FingerPriorTerm:  # it is quadratic, so its Hessian is exact
        assert_same_slopes(equations(poses).hessian, pose_slopes(lambda moved: equations(moved).gradient, poses), 1e-6)


def test_gradient_of_a_hand_on_its_wrist_is_that_of_its_cost(body, shape, hand):
    rng = np.random.default_rng(8)
    model, wrist = landmark_model(body, shape, "r"), WristJoint(body, "r", torch.device("cpu"))
    tensor = model.skeleton.tensor
    values = torch.cat([hand[1].values, tensor(rng.uniform(-0.55, 0.55, (FRAMES, 3)))], dim=1)
    poses = BlockValues(values, BlockLayout([*model.skeleton.layout.blocks, wrist.block]))
    axes = torch.linalg.qr(tensor(rng.normal(size=(FRAMES, 3, 3)))).Q
    axes = axes * axes.det()[:, None, None]
    observed, scales = tensor(rng.normal(0, 0.03, (FRAMES, 21, 3))), tensor(rng.uniform(0, 90, (FRAMES, 21, 3)))
    for term in (HandSightingTerm(wrist, axes, observed, scales), WristPriorTerm(tensor(np.ones((FRAMES, 3))))):

        def equations(at, term=term):
            return linearise([term], model.pose(at), torch.arange(FRAMES))

        assert_same_slopes(2 * equations(poses).gradient, pose_slopes(lambda moved: equations(moved).cost, poses), 1e-6)


def test_jacobians_of_the_placements_on_fingers(hand):
    model, poses, observed = hand
    assert_shared_jacobians(FingerPlacementTerm(observed), stepper(model), poses, [PLACEMENTS], tolerance=1e-6)


def test_toes_gradient_is_that_of_its_cost(body, skeleton):
    shape = body.shape_means[0]
    toes = 6 + body.angle_index("toes_l.flex")
    points = points_of(skeleton, shape)
    term = ToeFloorTerm(skeleton, shape)
    poses = Poses(skeleton.tensor(np.r_[body.joints[0], 1, np.zeros(skeleton.dofs - 3)][None]))
    poses.values[0, toes + 1] = -0.3

    def equations(at):
        return linearise([term], points.pose(at), torch.arange(1))

    numeric = float(pose_slopes(lambda moved: equations(moved).cost, poses)[0, toes])
    assert numeric < -1
    assert 2 * float(equations(poses).gradient[0, toes]) == pytest.approx(numeric, rel=1e-4)


def test_conjugate_gradients_solve_the_banded_system(skeleton, shape, poses, monkeypatch):
    monkeypatch.setattr(pcg, "ITERATIONS", 400)
    points = points_of(skeleton, shape)
    smoothness = SmoothnessTerm(skeleton, 60, 1)
    size = skeleton.dofs
    still = poses[torch.ones(FRAMES, dtype=torch.long)]
    noise = skeleton.tensor(np.random.default_rng(2).normal(0, 0.003, (FRAMES, points.count, 3)))
    equations = linearise(
        [MarkerTerm(points, positions(points, still) + noise)], points.pose(still), torch.arange(FRAMES)
    )
    units = torch.eye(FRAMES * size, dtype=torch.float64).view(-1, FRAMES, size)
    whole = torch.block_diag(*equations.hessian) + torch.stack(
        [temporal_gradient(smoothness, u).flatten() for u in units]
    )
    exact = torch.linalg.solve(whole, -equations.gradient.flatten())
    steps = pcg.smooth_steps(equations, smoothness, still, group=3)
    np.testing.assert_allclose(steps.flatten(), exact, atol=1e-5)


def test_the_parts_of_the_jacobian_give_the_whole_normal_equations(skeleton, shape, poses):
    rng = np.random.default_rng(3)
    points = points_of(skeleton, shape)
    bones = points.pose(poses)
    scales = skeleton.tensor(rng.random((FRAMES, points.count)))
    residuals = skeleton.tensor(rng.normal(size=(FRAMES, points.count, 3)))
    whole = linearise([], bones, torch.arange(FRAMES))
    whole.add_residuals(residuals.flatten(1), {POSE: points.pose_jacobian_transposed(bones, scales).mT})
    in_parts = linearise([], bones, torch.arange(FRAMES))
    points.add_without_cost(in_parts, bones, scales, residuals)
    np.testing.assert_allclose(in_parts.hessian, whole.hessian, atol=1e-10)
    np.testing.assert_allclose(in_parts.gradient, whole.gradient, atol=1e-10)


def test_frames_that_share_a_hessian_keep_their_own_gradients(skeleton, shape, poses):
    rng = np.random.default_rng(4)
    points = points_of(skeleton, shape)
    bones = points.pose(poses[torch.arange(5) % FRAMES])
    scales = skeleton.tensor(rng.random((5, points.count)))
    residuals = skeleton.tensor(rng.normal(size=(5, points.count, 3)))
    own, shared, stiffest = (linearise([], bones, torch.arange(5)) for _ in range(3))
    points.add_without_cost(own, bones, scales, residuals)
    points.add_without_cost(shared, bones, scales, residuals, frames_per_hessian=3)
    largest = torch.stack([scales[:3].amax(dim=0)] * 3 + [scales[3:].amax(dim=0)] * 2)
    points.add_without_cost(stiffest, bones, largest, residuals)
    np.testing.assert_allclose(shared.gradient, own.gradient)
    np.testing.assert_allclose(shared.hessian, stiffest.hessian[[1, 1, 1, 4, 4]], atol=1e-10)
