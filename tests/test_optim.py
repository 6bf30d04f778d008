"""The least-squares core on something that is no body: a camera that films known points.

Each frame has the camera's rotation and position, and all frames share its focal length and its principal point.
"""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.geometry.rotations import matrices_from_quaternions, quaternions_from_rotvecs
from fleshout.solver.optim import pcg
from fleshout.solver.optim.block_values import BlockValues
from fleshout.solver.optim.blocks import BlockLayout, BoundedBlock, ParameterBlock, RotationBlock
from fleshout.solver.optim.forward_kinematics import Skeleton
from fleshout.solver.optim.normal_equations import descend, linearise
from fleshout.solver.optim.poses import POSE, Poses
from fleshout.solver.optim.schur import SharedModel, descend_jointly, linearise_jointly
from fleshout.solver.optim.skin_points import SkinPoints
from fleshout.solver.optim.terms.joint_limits import JointLimitTerm
from fleshout.solver.optim.terms.markers import MarkerTerm
from fleshout.solver.optim.terms.pose_prior import PosePriorTerm
from fleshout.solver.optim.terms.shared_prior import SharedPriorTerm
from fleshout.solver.optim.terms.temporal import TemporalTerm
from fleshout.solver.runtime import windows

FRAMES = 9
DAMPING = 0.01
CAMERA = BlockLayout([RotationBlock("rotation", damping=DAMPING), ParameterBlock("position", 3, damping=DAMPING)])
POINTS = torch.as_tensor(np.random.default_rng(0).uniform((-2, -2, 3), (2, 2, 7), (20, 3)))  # metres


@dataclass(frozen=True)
class Projection:
    poses: BlockValues
    pixels: torch.Tensor  # (F, 2N)
    by_frame: dict
    by_shared: dict


class Camera(SharedModel):
    """pixel = focal · (x, y) / z + centre, where (x, y, z) = Rᵀ (point − position)."""

    def pose(self, poses):
        focal = self.shared.block("focal")
        rotations = torch.as_tensor(matrices_from_quaternions(poses.block("rotation").numpy()))
        from_camera = POINTS - poses.block("position")[:, None]
        local = from_camera @ rotations
        on_plane = local[..., :2] / local[..., 2:]
        identities = torch.eye(2, dtype=torch.float64).expand(*on_plane.shape, 2)
        by_local = focal * torch.cat([identities, -on_plane[..., None]], dim=3) / local[..., 2:, None]
        by_world = by_local @ rotations.mT[:, None]
        by_rotation = torch.linalg.cross(by_world, from_camera[:, :, None].expand_as(by_world))
        return Projection(
            poses,
            (focal * on_plane + self.shared.block("centre")).flatten(1),
            {"position": -by_world.flatten(1, 2), "rotation": by_rotation.flatten(1, 2)},
            {"focal": on_plane.flatten(1)[..., None], "centre": identities.flatten(1, 2)},
        )


@dataclass(frozen=True)
class PixelTerm:
    seen: torch.Tensor

    def add(self, equations, projection, frames):
        equations.add_residuals(projection.pixels - self.seen[frames], projection.by_frame)


@dataclass(frozen=True)
class LensTerm:
    seen: torch.Tensor

    def add(self, system, camera, projection):
        system.add_frame_residuals(projection.pixels - self.seen, projection.by_frame, projection.by_shared)


def camera_with(focal, centre):
    vectors = {"focal": np.array([focal], float), "centre": np.array(centre, float)}
    return Camera(BlockValues.of_vectors({name: torch.as_tensor(vector) for name, vector in vectors.items()}))


TRUE_CAMERA = camera_with(800, (320, 240))


def true_path(count=FRAMES):
    times = np.linspace(0, 1, count)[:, None]
    rotations = quaternions_from_rotvecs(np.sin(3 * times + (0, 1, 2)) * 0.2)
    return BlockValues(torch.as_tensor(np.c_[rotations, np.cos(2 * times + (0, 2, 4)) * 0.5]), CAMERA)


def at_origin(count=FRAMES):
    return BlockValues(torch.tensor([1, 0, 0, 0, 0, 0, 0], dtype=torch.float64).repeat(count, 1), CAMERA)


def seen_along(path, noise=0.0):
    pixels = TRUE_CAMERA.pose(path).pixels
    return pixels + torch.as_tensor(np.random.default_rng(1).normal(0, noise, pixels.shape))


def dense_step(residuals_after, damping, free=slice(None)):
    """Return the Gauss-Newton step by one dense solve, with the Jacobian from finite differences."""
    units = 1e-6 * torch.eye(len(damping), dtype=torch.float64)
    jacobian = torch.stack([(residuals_after(unit) - residuals_after(-unit)) / 2e-6 for unit in units], dim=1)[:, free]
    step = torch.zeros_like(damping)
    hessian = jacobian.T @ jacobian + damping[free].diag()
    step[free] = -torch.linalg.solve(hessian, jacobian.T @ residuals_after(step))
    return step


def test_each_frame_finds_its_own_blocks():
    truth = true_path()
    poses = at_origin()
    for _ in range(8):
        poses, costs = descend([PixelTerm(seen_along(truth))], TRUE_CAMERA, poses, torch.arange(FRAMES))
    np.testing.assert_allclose(poses.step_from(truth), 0, atol=1e-9)
    assert costs.max() < 1e-12


def test_shared_blocks_are_found_with_the_frames():
    truth = true_path()
    camera = camera_with(600, (300, 260))
    poses = at_origin()
    for _ in range(10):
        camera, poses = descend_jointly([], [LensTerm(seen_along(truth))], camera, poses, FRAMES)
    np.testing.assert_allclose(camera.shared.values, TRUE_CAMERA.shared.values, atol=1e-6)
    np.testing.assert_allclose(poses.step_from(truth), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("fixed", "free_shared"),
    [({}, [0, 1, 2]), ({"focal": True, "centre": False}, [1, 2]), ({"centre": np.array([False, True])}, [0, 1])],
)
def test_the_schur_complement_gives_the_dense_step(fixed, free_shared):
    seen = seen_along(true_path(), noise=1)
    camera = camera_with(700, (300, 260))
    poses = at_origin()
    prior = SharedPriorTerm("centre", np.array([310.0, 250]), np.array([[0.5, 0], [0.2, 0.3]]))
    independent_frames = 2
    frame_weight = independent_frames / FRAMES
    shared_step, frame_steps = linearise_jointly([], [LensTerm(seen), prior], camera, poses, independent_frames).steps(
        fixed
    )

    def residuals_after(step):
        moved = camera.stepped(step[:3])
        pixels = moved.pose(poses.stepped(step[3:].view(FRAMES, 6))).pixels
        return torch.cat([frame_weight**0.5 * (pixels - seen).flatten(), torch.as_tensor(prior.residuals(moved))])

    damping = torch.as_tensor(np.r_[np.zeros(3), np.full(6 * FRAMES, frame_weight * DAMPING)])
    expected = dense_step(residuals_after, damping, [*free_shared, *range(3, len(damping))])
    assert (shared_step != 0).nonzero()[:, 0].tolist() == free_shared
    np.testing.assert_allclose(shared_step, expected[:3], rtol=1e-5)
    np.testing.assert_allclose(frame_steps.flatten(), expected[3:], atol=1e-6)


def test_conjugate_gradients_give_the_dense_step_with_one_block_smoothed(monkeypatch):
    monkeypatch.setattr(pcg, "ITERATIONS", 200)
    start = true_path()
    seen = seen_along(start, noise=5)
    velocity_weights = torch.tensor([1e3, 2e3, 3e3], dtype=torch.float64)
    acceleration_weights = torch.tensor([3e5, 2e5, 1e5], dtype=torch.float64)
    smoothness = TemporalTerm(CAMERA, {"position": velocity_weights}, {"position": acceleration_weights})
    poses = true_path()
    pcg.refine([PixelTerm(seen)], smoothness, TRUE_CAMERA, poses, torch.arange(FRAMES), group=2)

    def residuals_after(step):
        moved = start.stepped(step.view(FRAMES, 6))
        velocities = velocity_weights.sqrt() * moved.block("position").diff(dim=0)
        accelerations = acceleration_weights.sqrt() * moved.block("position").diff(2, dim=0)
        return torch.cat(
            [part.flatten() for part in (TRUE_CAMERA.pose(moved).pixels - seen, velocities, accelerations)]
        )

    expected = dense_step(residuals_after, torch.full((6 * FRAMES,), DAMPING, dtype=torch.float64))
    assert expected.abs().max() > 0.01
    np.testing.assert_allclose(poses.step_from(start).flatten(), expected, atol=1e-7)


def test_smoothing_over_several_windows_brings_a_noisy_path_nearer_the_truth():
    count = 1100
    truth = true_path(count)
    terms = [PixelTerm(seen_along(truth, noise=2))]
    frames = torch.arange(count)
    poses = at_origin(count)
    for _ in range(6):
        poses, _ = descend(terms, TRUE_CAMERA, poses, frames)
    error_alone = poses.step_from(truth).square().mean().sqrt()

    both = ("rotation", "position")
    ones = torch.ones(6, dtype=torch.float64)
    smoothness = TemporalTerm(CAMERA, {both: 0 * ones}, {both: 1e7 * ones})
    for _ in range(4):
        pcg.refine(terms, smoothness, TRUE_CAMERA, poses, frames, group=10)
    assert poses.step_from(truth).square().mean().sqrt() < error_alone / 2


@pytest.mark.parametrize("window", [100, 1000, 100_000])
def test_a_smooth_step_does_not_depend_on_the_windows(window, monkeypatch):
    count = 1700
    terms = [PixelTerm(seen_along(true_path(count), noise=2))]
    weights = {("rotation", "position"): torch.full((6,), 1e7, dtype=torch.float64)}

    def refined():
        poses = true_path(count)
        pcg.refine(terms, TemporalTerm(CAMERA, weights, weights), TRUE_CAMERA, poses, torch.arange(count), group=10)
        return poses.step_from(true_path(count))

    usual = refined()
    monkeypatch.setattr(windows, "WINDOW", window)
    assert usual.abs().max() > 1e-4
    np.testing.assert_allclose(refined(), usual, atol=1e-10)


def test_a_bodys_terms_find_its_blocks_among_others(body):
    skeleton = Skeleton(body, torch.device("cpu"), torch.float64)
    points = SkinPoints(skeleton, body.shape_means[0], body.template[::300], body.weights[::300])
    angles = np.random.default_rng(2).normal(0, 0.5, (FRAMES, len(body.angle_names)))
    alone = Poses(skeleton.tensor(np.c_[np.tile([0, 0, 1, 1, 0, 0, 0], (FRAMES, 1)), angles]))
    layout = BlockLayout([*CAMERA.blocks, *skeleton.layout.blocks, ParameterBlock("zoom", 1)])
    together = Poses(torch.cat([true_path().values, alone.values, torch.ones(FRAMES, 1)], dim=1), layout)
    terms = [
        MarkerTerm(points, points.placed(alone) + 0.01),
        PosePriorTerm(skeleton, load_pose_prior()),
        JointLimitTerm(skeleton),
    ]
    expected = linearise(terms, points.pose(alone), torch.arange(FRAMES))
    found = linearise(terms, points.pose(together), torch.arange(FRAMES))
    columns = layout.columns(POSE)
    np.testing.assert_allclose(found.hessian[:, columns, columns], expected.hessian, atol=1e-8)
    np.testing.assert_allclose(found.gradient[:, columns], expected.gradient, atol=1e-8)
    assert not found.gradient[:, layout.columns(("rotation", "position"))].any()


def test_each_block_limits_and_applies_its_own_step():
    hinge = BoundedBlock("hinge", 2, lower=torch.tensor([-1.0, 0]), upper=torch.tensor([1.0, 2]))
    layout = BlockLayout([ParameterBlock("slide", 2, step_limit=0.5), RotationBlock("spin", step_limit=1.0), hinge])
    start = BlockValues(torch.tensor([[1.0, 1, 1, 0, 0, 0, 0, 1]]), layout)
    moved = start.stepped(layout.limited(torch.tensor([[9, np.nan, 0, 0, 9, -9, 0.5]])))
    np.testing.assert_allclose(moved.block("slide"), [[1.5, 1]])
    np.testing.assert_allclose(moved.block("spin"), [[np.cos(0.5), 0, 0, np.sin(0.5)]], atol=1e-6)
    np.testing.assert_allclose(moved.block("hinge"), [[-1, 1.5]])
    np.testing.assert_allclose(moved.step_from(start), [[0.5, 0, 0, 0, 1, -1, 0.5]], atol=1e-6)


def test_a_jacobian_may_skip_a_block():
    layout = BlockLayout(ParameterBlock(name, 1) for name in "abcd")
    columns, jacobian = layout.joined({"d": torch.tensor([[4.0]]), "b": torch.tensor([[2.0]])})
    assert columns == slice(1, 4)
    assert jacobian.tolist() == [[2, 0, 4]]


def test_blocks_that_cannot_be_addressed_are_refused():
    with pytest.raises(ValueError, match="Two blocks are named focal"):
        BlockLayout([ParameterBlock("focal", 1), ParameterBlock("focal", 1)])
    with pytest.raises(ValueError, match="not side by side"):
        CAMERA.columns(("position", "rotation"))
