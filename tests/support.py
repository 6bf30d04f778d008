import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from fleshout.cli import main
from fleshout.solver.body.model import load_body
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.take import Take
from fleshout.solver.runtime.worker import Worker
from fleshout.solver.simulation.capture import record, simulate_tissue
from fleshout.solver.simulation.keyed_poses import perform
from fleshout.solver.simulation.routine import KEYS
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.tissue.offsets import flesh_offsets

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


@dataclass
class Simulated:
    """A take whose true body and motion are known."""

    shape: np.ndarray
    rotations: np.ndarray
    translations: np.ndarray
    tissue: np.ndarray
    take: Take

    @staticmethod
    def person(layout="cmu", rate=30.0, shape=None, seconds=None, keys=KEYS):
        body, rng = load_body(), np.random.default_rng(3)
        shape = random_shape(body, "male", rng) if shape is None else shape
        motion = tuple(part[: seconds and round(seconds * rate)] for part in perform(body, shape, rate, keys))
        return Simulated(
            shape,
            *motion,
            simulate_tissue(body, shape, motion, rate),
            record(body, shape, motion, find_layout(layout), rate, rng),
        )

    def vertex_errors(self, solution, frames=slice(None, None, 10)):
        offsets = flesh_offsets(self.shape, self.rotations[frames], self.tissue[frames])
        true = load_body().pose_vertices(self.shape, self.rotations[frames], self.translations[frames], offsets)
        return np.linalg.norm(solution.stage.to_file(solution.vertices(frames)) - true, axis=-1)


class SharedWorker(Worker):
    """A worker that stays warm from command to command, as the panel's does. Loading torch outlasts a short solve."""

    def __init__(self):
        super().__init__()
        self._setting = None

    def for_command(self, python):
        """Start anew if the command's own process would differ from the one that is running."""
        setting = (python, Path.cwd(), os.environ | {"PYTEST_CURRENT_TEST": ""})
        if setting != self._setting:
            self.stop()
            self.python = python
            self._setting = setting
        return self

    def close(self):
        if self.job:
            self.stop()


SHARED_WORKER = SharedWorker()


def run(*arguments):
    """Run a command in this process. Tests of how a command starts and ends give it a process of its own."""
    with patch("fleshout.cli.Worker", SHARED_WORKER.for_command):
        return main([str(argument) for argument in arguments])


def changed(take, frames, labels, value=np.nan):
    """With `value` added to some samples, which by default hides them."""
    points = take.points.copy()
    points[frames, [take.labels.index(label) for label in labels]] += value
    return replace(take, points=points)


def fastest_turn(solution):
    """Radians a second, of any joint."""
    agreement = np.abs((solution.rotations[1:] * solution.rotations[:-1]).sum(axis=-1))
    return 2 * np.arccos(agreement.clip(0, 1)).max() * solution.take.rate


def with_role(scene, role):
    return [obj for obj in scene.objects if obj.get("fleshout_role") == role]


def evaluated_vertices(scene, frame, body=None):
    import bpy

    scene.frame_set(int(frame), subframe=frame % 1)
    obj = (body or with_role(scene, "body")[0]).evaluated_get(bpy.context.evaluated_depsgraph_get())
    vertices, matrix = np.empty((len(obj.data.vertices), 3), np.float32), np.array(obj.matrix_world)
    obj.data.vertices.foreach_get("co", vertices.ravel())
    return vertices @ matrix[:3, :3].T + matrix[:3, 3]


def marker(root, label):
    return next(obj for obj in root.children_recursive if obj.get("fleshout_label") == label)


def with_prop(take):
    """A rigid sword of four markers, which starts a hand's breadth beyond the right wrist and turns steadily."""
    turn = np.linspace(0, 3, len(take.points))[:, None]
    x, y, z = np.array([[0.0, 0.2, 0], [0.12, 0.3, 0], [-0.08, 0.33, 0.05], [0, 0.8, 0]]).T
    offsets = np.stack([x * np.cos(turn) - z * np.sin(turn), -y + 0 * turn, x * np.sin(turn) + z * np.cos(turn)], 2)
    wrist = np.nanmean(take.select(("RWRA", "RWRB", "RFIN")).metres, axis=1, keepdims=True)
    points = np.concatenate([take.metres, wrist + offsets], axis=1).astype(np.float32)
    return replace(take, labels=(*take.labels, *(f"Sword{n}" for n in range(1, 5))), points=points, units="m")


def box(low, high):
    """(12, 3, 3) triangles, wound anyhow."""
    corners = np.array(np.meshgrid(*zip(low, high), indexing="ij"), float).reshape(3, 8).T
    quads = np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])
    return corners[np.r_[quads[:, :3], quads[:, [0, 2, 3]]]]


def depth_inside(points, low, high):
    return np.minimum(points - low, high - points).min(axis=-1)


def chair_for(sit):
    """The corners of a seat and a backrest. The seat presses 15 mm into the flesh, as a real one would."""
    vertices = load_body().pose_vertices(sit.shape, sit.rotations[-1:], sit.translations[-1:])[0]
    front, rear = sit.translations[-1, 1] - 0.2, vertices[:, 1].max() + 0.01
    height = vertices[vertices[:, 1] > front, 2].min() + 0.015
    return ((-0.25, front, height - 0.04), (0.25, rear, height)), ((-0.25, rear, height), (0.25, rear + 0.03, 0.95))


def finish_queue():
    """Do what the flesh's timer would, which the bpy module never fires."""
    from fleshout.operators.full_flesh import QUEUE

    deadline = time.monotonic() + 120
    while QUEUE.advance():
        assert time.monotonic() < deadline
        time.sleep(0.05)
