"""The rules of a GPU, on the pretend device, and takes that are solved together."""

import threading
import weakref
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from pretend_device import CUDA, DeviceError, pretend_cuda
from support import Simulated, changed

from fleshout.solver.errors import FleshoutError
from fleshout.solver.many_takes import solve_takes
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.priors import fine_tuning
from fleshout.solver.priors.infiller import load_infiller
from fleshout.solver.priors.probes import PROBES
from fleshout.solver.runtime.lockstep import MergeOffer, in_lockstep, merged
from fleshout.solver.stages import limb_flips, pose_tracker
from fleshout.solver.stages.calibrator import Calibrator

# The solver keeps its constants for each device, and would then mix pretend ones with real ones.
pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")

ROUNDING = 1e-4  # metres
OPTIONS = Options(relabel=False)  # whether labels are in doubt, and get a body fitted to them, depends on the motion


def test_the_pretend_device_refuses_and_counts_as_cuda_would():
    with pretend_cuda() as counts:
        on_device = torch.as_tensor(np.eye(3), device="cuda")
        for refused in (on_device.numpy, lambda: np.abs(on_device), lambda: on_device + torch.eye(3)):
            with pytest.raises(DeviceError):
                refused()
        on_device.T[0].view(1, 3).add_(1)
        assert [kind.total() for kind in counts] == [0, 1, 1]
        on_device[[0, 1]][np.arange(2)].cpu()
        bool(on_device[on_device > 0].nonzero().sum())
        torch.linalg.inv(on_device)
        assert (counts.syncs.total(), counts.uploads.total()) == (5, 3)


@pytest.fixture(scope="module")
def alone(truth):
    """Solve two takes on the device, of another rate and layout each. Keep the last step of each kind."""
    other = Simulated.person("plug-in-gait", rate=60, seconds=3).take
    takes = [changed(other, slice(100, 130), ["LANK", "LHEE", "LTOE", "LKNE"]), truth.take]
    solved = SimpleNamespace(takes=takes, solutions=[], counts=[])
    with (
        patch.object(pose_tracker, "refine", wraps=pose_tracker.refine) as refine,
        patch.object(limb_flips, "descend", wraps=limb_flips.descend) as descend,
        patch.object(Calibrator, "step", autospec=True, side_effect=Calibrator.step) as step,
    ):
        for take in takes:
            with pretend_cuda() as counts:
                solved.solutions.append(solve(take, OPTIONS))
            solved.counts.append(counts)
    solved.steps = [
        partial(pose_tracker.refine, *refine.call_args.args),
        partial(limb_flips.descend, *descend.call_args.args),
        partial(Calibrator.step, *step.call_args.args),
    ]
    return solved


def test_the_device_gives_the_cpus_result(alone, solution):
    assert alone.solutions[1].report["device"] == "cuda"
    np.testing.assert_allclose(alone.solutions[1].markers, solution.markers, atol=ROUNDING)


def test_a_gauss_newton_step_neither_waits_nor_uploads(alone):
    for step in alone.steps:
        with pretend_cuda() as counts, torch.inference_mode():
            step()
        assert counts.launches.total() > 100
        assert (counts.syncs, counts.uploads) == ({}, {})


def test_the_infiller_is_fine_tuned_on_the_device(monkeypatch):
    monkeypatch.setattr(fine_tuning, "FEWEST_STEPS", 1)
    points = np.random.default_rng(0).normal(size=(2, fine_tuning.WINDOW, len(PROBES), 3))
    gap = np.arange(30, 35)
    known = np.ones(points.shape[:3], bool)
    known[:, gap, -1] = False
    with pretend_cuda(), torch.inference_mode():
        network = load_infiller(CUDA)
        given = torch.tensor(points, dtype=torch.float32, device=CUDA), torch.tensor(known, device=CUDA)
        tuned = fine_tuning.fine_tuned(network, *given, gap, lambda done: None)
        assert tuned.write.weight.is_cuda
        assert not torch.equal(tuned.write.weight, network.write.weight)


def test_syncs_and_uploads_do_not_grow_with_the_take(alone, truth):
    points = truth.take.points
    with pretend_cuda() as long:
        solve(replace(truth.take, points=np.concatenate([points, points[::-1], points])), OPTIONS)
    short = alone.counts[1]
    assert short.syncs.total() < 50
    assert short.uploads.total() < 120
    # The poses decide on a few passes, such as those over flipped limbs.
    assert long.syncs.total() <= short.syncs.total() + 4
    assert long.uploads.total() <= short.uploads.total() + 4


def test_takes_together_get_their_own_results_by_fewer_launches(alone, truth, caplog):
    empty = replace(truth.take, points=np.full_like(truth.take.points, np.nan))
    with pretend_cuda() as counts, patch("torch.cuda.empty_cache") as give_memory_back:
        failure, *outcomes = solve_takes([empty, *alone.takes], OPTIONS)
    give_memory_back.assert_called_once()
    assert not caplog.records  # a merged step that fails would leave one
    assert isinstance(failure, FleshoutError)
    for (together,), own in zip(outcomes, alone.solutions, strict=True):
        np.testing.assert_allclose(together.markers, own.markers, atol=ROUNDING)
    assert counts.launches.total() < 0.85 * sum(each.launches.total() for each in alone.counts)


def test_a_take_that_runs_out_of_memory_leaves_its_tensors_to_the_others():
    made = []

    def greedy(progress):
        tensor = torch.zeros(1)
        made.append(weakref.ref(tensor))
        raise torch.OutOfMemoryError

    failure, is_freed = in_lockstep([greedy, lambda progress: made[0]() is None], 100, lambda stage, done: None)
    assert isinstance(failure, torch.OutOfMemoryError)
    assert is_freed


def test_a_take_that_falls_behind_catches_up_and_one_that_fails_loses_no_other():
    merges = []

    def reciprocals(parts):
        merges.append(parts)
        return [1 / part for part in parts]

    def work(progress, value, extra_steps):
        progress("Early", 0)
        for _ in range(extra_steps):
            merged(MergeOffer(reciprocals, 1, key=0, rank=0, length=1))
        progress("Late", 0)
        return merged(MergeOffer(reciprocals, value, key=1, rank=0, length=1)) or 1 / value

    works = [partial(work, value=value, extra_steps=steps) for value, steps in ((2, 0), (0, 3), (4, 0))]
    half, failure, quarter = in_lockstep(works, 100, lambda stage, done: None)
    assert (half, type(failure), quarter) == (0.5, ZeroDivisionError, 0.25)
    assert merges == [[2, 0, 4]]

    def interrupt(stage, done):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        in_lockstep(works, 100, interrupt)
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
