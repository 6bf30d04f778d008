"""Synthetic frames for the labeler: people of any shape in any marker set, with occlusions, ghosts and equipment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from equipment import equipment
from hints import HintSampler
from marker_sets import FEWEST_PARTIAL, MOST_MARKERS, MarkerSets
from postures import Postures
from scipy.spatial.transform import Rotation

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import SEXES, BodyModel
from fleshout.solver.geometry.rotations import matrices_from_quaternions
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.simulation.sample import random_shape

SHAPES, MARKER_SETS = 200, 20_000
POOL = 256  # people made at once
BATCH_POINTS = 1680
PAIRED = 0.1  # the share of frames with a second performer
STALKS = (0.02, 0.075)  # metres by which some labs stand wrist and hand markers off the skin
GHOST = -1
NOBODY = 0.015  # the share of frames with equipment alone
LABELLED = (0.15, 0.5)  # the shares of whole and of partial marker sets whose labels are words


@dataclass(frozen=True)
class Cloud:
    points: Array  # (..., N, 3) metres, NaN as padding
    vertices: Array  # (..., N) the skin under each point, or GHOST
    directions: Array  # (..., N, 5, 3) metres to the chest; the skin's normal; the trunk's left, back and up
    hints: Array  # (..., N) each point's row among the hints, of which the first says nothing


class Clouds:
    def __init__(self, body: BodyModel, motion: Path, rng: np.random.Generator) -> None:
        self.hints: HintSampler | None = None  # it can be made only once the patches are chosen
        self.body, self.rng, self.postures = body, rng, Postures(body, motion, rng)
        shapes = [_shape(body, number, rng) for number in range(SHAPES)]
        self._vertices = np.array([body.rest_vertices(shape) for shape in shapes], np.float32)
        self._joints = np.array([body.rest_joints(shape) for shape in shapes], np.float32)
        self.sets = MarkerSets(body, rng)
        self._normals = self.sets.normals.astype(np.float32)
        wrists = body.joints[[body.joint_index("hand_l"), body.joint_index("hand_r")]]
        on_wrist = np.linalg.norm(body.template[:, None] - wrists, axis=2).min(axis=1) < 0.06
        self._stalks = ((0.02, on_wrist), (0.04, on_wrist | (body.share_of("hand") > 0.5)))
        self.skin, self._lifts = np.full((MARKER_SETS, MOST_MARKERS), GHOST), np.zeros((MARKER_SETS, MOST_MARKERS))
        self._lacks_limb = np.zeros(MARKER_SETS, bool)
        for number, (skin, lifts) in enumerate(zip(self.skin, self._lifts)):
            markers, self._lacks_limb[number] = self.sets.draw()
            skin[: len(markers)], lifts[: len(markers)] = zip(*markers)

    def batches(self) -> Iterator[Cloud]:
        """Without end. Each has room for BATCH_POINTS exactly, so that the network is compiled only once."""
        waiting: dict[int, list[Cloud]] = {n: [] for n in range(14, 241) if BATCH_POINTS % n == 0}
        while True:
            people = self._people(POOL)
            while len(people) > 1:
                frame = self._occluded(people.pop())
                if self.rng.random() < PAIRED:
                    frame = self._paired(frame, self._occluded(people.pop()))
                frame = self._haunted(frame) if self.rng.random() > NOBODY else self._equipment_alone()
                if width := next((width for width in waiting if width >= len(frame.points)), None):
                    waiting[width].append(frame)
                    if len(waiting[width]) * width == BATCH_POINTS:
                        yield _stacked(waiting[width], width)
                        waiting[width] = []

    def _people(self, count: int) -> list[Cloud]:
        rng, body = self.rng, self.body
        sets, shapes = rng.integers(MARKER_SETS, size=count), rng.integers(SHAPES, size=count)
        world, joints = matrices_from_quaternions(self.postures.draw(count)), self._joints[shapes]
        positions = np.zeros_like(joints)
        for joint, parent in enumerate(body.parents[1:], 1):
            offsets = (joints[:, joint] - joints[:, parent])[..., None]
            positions[:, joint] = positions[:, parent] + (world[:, parent] @ offsets)[..., 0]
            world[:, joint] = world[:, parent] @ world[:, joint]
        skin = self.skin[sets]
        weights, normals = body.weights[skin], self._normals[skin]
        lifts = self._lifts[sets] + rng.exponential(0.002, (count, 1)) + rng.exponential(0.001, skin.shape)
        for odds, skin_with_stalks in self._stalks:
            lifts += (rng.random((count, 1)) < odds) * skin_with_stalks[skin] * rng.uniform(*STALKS, (count, 1))
        rest = self._vertices[shapes[:, None], skin] + normals * lifts[..., None]
        turns = (weights @ world.reshape(count, -1, 9)).reshape(*skin.shape, 3, 3)
        origins = positions - (world @ joints[..., None])[..., 0]
        points = np.einsum("fnab,fnb->fna", turns, rest) + weights @ origins
        points += rng.normal(0, 1, points.shape) * rng.uniform(0.002, 0.007, (count, 1, 1))
        chest = body.joint_index("spine_03")
        sizes = np.where(rng.random(count) < 0.08, rng.uniform(0.6, 1, count), rng.normal(1, 0.03, count))
        points = (points - positions[:, None, chest]) * sizes[:, None, None]
        trunk = np.broadcast_to(world[:, None, chest].swapaxes(2, 3), turns.shape)
        facing = np.einsum("fnab,fnb->fna", turns, normals)
        directions = np.concatenate([-points[:, :, None], facing[:, :, None], trunk], axis=2)
        assert self.hints
        is_labelled = rng.random(count) < np.where(self._lacks_limb[sets], LABELLED[1], LABELLED[0])
        hints = self.hints.draw(skin) * is_labelled[:, None]
        people = map(Cloud, points, skin, directions, hints)
        return [_some(person, person.vertices != GHOST) for person in people]

    def _occluded(self, cloud: Cloud) -> Cloud:
        rng, count, kind = self.rng, len(cloud.points), self.rng.random()
        hidden = rng.integers(6) if kind < 0.8 else round(count * rng.uniform(0.1, 0.35))
        order = rng.permutation(count)
        if kind > 0.94:  # the side on the floor, or everything around one place
            order = np.argsort(cloud.directions[:, 1] @ unit(rng.normal(size=3)) + rng.normal(0, 0.3, count))
        elif kind > 0.9:
            order = np.argsort(np.linalg.norm(cloud.points - cloud.points[order[0]], axis=1))
        kept = order[min(hidden, max(0, count - 10)) :]
        return _some(cloud, kept)

    def _paired(self, first: Cloud, second: Cloud) -> Cloud:
        rng = self.rng
        turn = (Rotation.from_rotvec(rng.normal(0, 0.3, 3)) * Rotation.from_euler("z", rng.uniform(0, 6.3))).as_matrix()
        shift = unit(rng.normal(size=3) * (1, 1, 0.2)) * (0.45 + rng.exponential(0.6))
        return _joined(
            first, replace(second, points=second.points @ turn.T + shift, directions=second.directions @ turn.T)
        )

    def _haunted(self, cloud: Cloud) -> Cloud:
        rng, points = self.rng, cloud.points
        count = rng.integers(4) if rng.random() < 0.9 else rng.integers(4, 22)
        ghosts = [rng.normal(points.mean(axis=0), points.std(axis=0) * rng.choice([1, 1, 2]), (count, 3))]
        if rng.random() < 0.1:  # a reflection beside a marker
            ghosts.append(points[rng.integers(len(points))] + rng.normal(0, 0.03, (1, 3)))
        while rng.random() < 0.15:  # a prop, held or standing by
            centre = points[rng.integers(len(points))] + unit(rng.normal(size=3)) * (0.15 + rng.exponential(0.6))
            ghosts.append(centre + rng.normal(0, 1, (rng.integers(3, 7), 3)) * rng.uniform(0.02, 0.2, 3))
        if rng.random() < 0.06:
            beside = points[rng.integers(len(points))] + unit(rng.normal(size=3)) * rng.uniform(0.1, 0.6)
            ghosts.append(beside + equipment(rng))
        return _joined(cloud, self._ghosts(np.concatenate(ghosts), is_labelled=bool(cloud.hints.any())))

    def _equipment_alone(self) -> Cloud:
        pieces = [equipment(self.rng)]
        while sum(map(len, pieces)) < FEWEST_PARTIAL:
            pieces.append(equipment(self.rng) + self.rng.normal(0, 0.4, 3))
        return self._ghosts(np.concatenate(pieces), is_labelled=self.rng.random() < 0.5)

    def _ghosts(self, points: Array, is_labelled: bool) -> Cloud:
        assert self.hints
        hints = self.hints.draw_for_ghosts(len(points)) * is_labelled
        return Cloud(points, np.full(len(points), GHOST), np.zeros((len(points), 5, 3)), hints)


def _shape(body: BodyModel, number: int, rng: np.random.Generator) -> Array:
    """Return a shape from the priors. Every fifth is the heaviest of several, since soldiers are seldom heavy."""
    sex = SEXES[number % 3]
    if number % 5:
        return random_shape(body, sex, rng, 1.0)
    candidates = [random_shape(body, sex, rng, 1.3) for _ in range(12)]
    return max(candidates, key=lambda shape: body.mass(shape) / body.height(shape) ** 2)


def _some(cloud: Cloud, kept: Array) -> Cloud:
    return Cloud(*(values[kept] for values in vars(cloud).values()))


def _joined(first: Cloud, second: Cloud) -> Cloud:
    return Cloud(*(np.concatenate(pair) for pair in zip(vars(first).values(), vars(second).values())))


def _stacked(frames: list[Cloud], width: int) -> Cloud:
    shape = (len(frames), width)
    points = np.full((*shape, 3), np.nan, np.float32)
    batch = Cloud(points, np.full(shape, GHOST), np.zeros((*shape, 5, 3), np.float32), np.zeros(shape, int))
    for row, frame in enumerate(frames):
        for whole, part in zip(vars(batch).values(), vars(frame).values()):
            whole[row, : len(part)] = part
    return batch
