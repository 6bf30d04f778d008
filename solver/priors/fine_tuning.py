"""Fine-tune the infiller on the take that it is about to fill, as LEMO does."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from ..arrays import Array
from .infiller import INFILLER_RATE, Infiller, filling_loss

STEPS_PER_GAP_SECOND = 4  # so that the time spent is in proportion to what there is to fill
FEWEST_STEPS = 8  # a take that would get fewer is filled by the network as it is
MOST_STEPS = 60  # bounds the time on a long take
BATCH = 6  # windows in a step
WINDOW = 80  # samples; a shorter take shows too little, and training on it does harm
LEARNING_RATE = 3e-4  # at its peak, from which it falls linearly to zero
WARM_UP_STEPS = 4
LONGEST_GRADIENT = 1.0


@torch.inference_mode(False)
@torch.enable_grad()
def fine_tuned(
    network: Infiller, points: Tensor, known: Tensor, gap_frames: Array, progress: Callable[[float], None]
) -> Infiller:
    """Return a copy of the network that is trained on a take, or the network itself if the take has few gaps.

    The (2, T, P, 3) probes and (2, T, P) known ones are the take's and its mirror image's. The training is
    self-supervised: the take's own gaps, which are in the `gap_frames`, are moved to times where the truth is known.
    """
    frame_count = points.shape[1]
    step_count = min(round(STEPS_PER_GAP_SECOND * len(gap_frames) / INFILLER_RATE), MOST_STEPS)
    if step_count < FEWEST_STEPS or frame_count < WINDOW:
        return network

    points = points.flatten(0, 1).clone()  # a tensor that was made in inference mode cannot be used for training
    known = known.flatten(0, 1).clone()
    windows = torch.as_tensor(_draw_windows(step_count, frame_count, gap_frames), device=points.device)
    tuned = copy.deepcopy(network).requires_grad_()
    optimiser = _FusedAdam(list(tuned.parameters()))
    for step, (frames, mask_frames) in enumerate(windows):
        progress(step / step_count)
        shown = known[frames] & known[mask_frames]
        scored = known[frames] & ~known[mask_frames]
        loss = filling_loss(tuned(points[frames], shown), points[frames], scored)
        tuned.zero_grad()
        loss.backward()
        warm_up = (step + 1) / WARM_UP_STEPS
        decay = 1.0 - step / step_count
        optimiser.step(LEARNING_RATE * min(warm_up, decay))
    return tuned.requires_grad_(False)


def _draw_windows(step_count: int, frame_count: int, gap_frames: Array) -> Array:
    """Return (steps, 2, BATCH, WINDOW) frames: of windows to train on, and of others with a gap to take masks from.

    Every second window is of the mirror image, whose frames are counted on from the take's.
    """
    rng = np.random.default_rng(0)
    offsets = np.arange(WINDOW)
    each_window = (step_count, BATCH, 1)
    frames = rng.integers(frame_count - WINDOW + 1, size=each_window) + offsets
    mask_frames = rng.choice(gap_frames, each_window) - rng.integers(WINDOW, size=each_window) + offsets
    first_frames = frame_count * (np.arange(BATCH)[:, None] % 2)
    return np.stack([frames, mask_frames % frame_count], axis=1) + first_frames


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
