"""Fine-tune the infiller on the take that it is about to fill, as LEMO does."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from ..arrays import Array
from .infiller import INFILLER_RATE, WINDOW, Infiller, filling_loss

STEPS_PER_GAP_SECOND = 4  # so that the time spent is in proportion to what there is to fill
FEWEST_STEPS = 8  # a take that would get fewer is filled by the network as it is
MOST_STEPS = 60  # bounds the time on a long take
BATCH = 6  # windows in a step
LEARNING_RATE = 3e-4  # at its peak, from which it falls linearly to zero
WARM_UP_STEPS = 4
LONGEST_GRADIENT = 1.0


@torch.inference_mode(False)
@torch.enable_grad()
def fine_tuned(network: Infiller, points: Tensor, known: Tensor) -> Infiller:
    """Return a copy of the network that is trained on a take's (T, P, 3) probes, or itself if there are few gaps.

    The training is self-supervised. The take's own gaps, from the (T, P) `known`, are moved to other times, where
    the truth is known.
    """
    points = points.clone()  # a tensor that was made in inference mode cannot be used for training
    known = known.clone()
    in_gap = ~known & known.any(dim=0)  # a probe that is never known has nothing to learn from
    gap_frames = np.flatnonzero(in_gap.any(dim=1).cpu())
    step_count = min(round(STEPS_PER_GAP_SECOND * len(gap_frames) / INFILLER_RATE), MOST_STEPS)
    if step_count < FEWEST_STEPS or len(points) < WINDOW:
        return network

    rng = np.random.default_rng(0)
    tuned = copy.deepcopy(network).requires_grad_()
    optimiser = _FusedAdam(list(tuned.parameters()))
    for step in range(step_count):
        frames, mask_frames = _draw_windows(len(points), gap_frames, rng)
        shown = known[frames] & known[mask_frames]
        scored = known[frames] & ~known[mask_frames]
        loss = filling_loss(tuned(points[frames], shown), points[frames], scored)
        tuned.zero_grad()
        loss.backward()
        warm_up = (step + 1) / WARM_UP_STEPS
        decay = 1.0 - step / step_count
        optimiser.step(LEARNING_RATE * min(warm_up, decay))
    return tuned.requires_grad_(False)


def _draw_windows(frame_count: int, gap_frames: Array, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return the (BATCH, WINDOW) frames of windows to train on, and of others with a gap in them to take masks from."""
    offsets = np.arange(WINDOW)
    starts = rng.integers(frame_count - WINDOW + 1, size=(BATCH, 1))
    mask_starts = rng.choice(gap_frames, (BATCH, 1)) - rng.integers(WINDOW, size=(BATCH, 1))
    return torch.as_tensor(starts + offsets), torch.as_tensor((mask_starts + offsets) % frame_count)


class _FusedAdam:
    """Adam with gradient clipping. torch's own class would first import its compiler, which takes seconds."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._first_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._step_counts = [parameter.new_zeros(()) for parameter in parameters]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        torch.nn.utils.clip_grad_norm_(self._parameters, LONGEST_GRADIENT)
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        adam(
            self._parameters,
            gradients,
            self._first_moments,
            self._second_moments,
            [],  # the maxima of AMSGrad
            self._step_counts,
            fused=True,
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
