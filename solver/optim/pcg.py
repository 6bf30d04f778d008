"""Gauss-Newton for consecutive frames that a temporal term ties together.

The frames' own Hessians H lie along the diagonal of one banded system, and the temporal term's Hessian T couples each
frame to the two before it and the two after it:

    (H + T) δ = −gradient

Preconditioned conjugate gradients (PCG) work on all frames at once, where a factorisation would go frame by frame.

A long take is cut into S overlapping segments of L frames, whose steps are cross-faded. Each segment is a system of
its own, with its own dot products. The cuts follow from the take's length alone, and a window only says how many
segments are solved at once. So the result is the same on every device, up to rounding.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..runtime.device import constant_indices
from ..runtime.lockstep import MergeOffer, merged
from ..runtime.windows import by_window
from .block_values import BlockValues
from .merged_problems import REFINING_RANK, Problem, can_merge, merged_problem
from .normal_equations import FrameEquations, FrameModel, FrameTerm, State, Values, inverse_cholesky_factors, linearise
from .terms.temporal import TemporalTerm, add_temporal_gradient

ITERATIONS = 10  # of PCG; a fixed count needs no test of convergence, and the next Gauss-Newton step takes up the rest
SEGMENT = 512  # frames at most, without its margins; more no longer fit a CPU's cache
MARGIN = 16  # frames beyond a seam that a segment also solves, since a step is poor where the neighbours are missing
FADE = 8  # frames on each side of the seam between two segments, over which their steps are cross-faded
TINY = 1e-20  # the least divisor, for a system that is solved already


class BandedSystems(NamedTuple):
    """The systems of S segments of L frames, with N degrees of freedom a frame."""

    hessians: Tensor  # (S, L, N, N) H
    right_sides: Tensor  # (S, L, N)
    velocity_weights: Tensor  # (N,) or (S, L − 1, N), of T
    acceleration_weights: Tensor  # (N,) or (S, L − 2, N), of T
    diagonal_blocks: Tensor  # (S, G, N, N) the mean one of H + T, in each of G groups of frames


class _Refinement(NamedTuple):
    """One take's part of a merged step."""

    problem: Problem
    smoothness: TemporalTerm
    segments: Tensor  # (S, L) rows of the problem's poses
    group: int


def refine(
    terms: Sequence[FrameTerm[State]],
    smoothness: TemporalTerm,
    model: FrameModel[Values, State],
    poses: Values,
    frames: Tensor,
    group: int,
) -> None:
    """Improve `poses` in place by one Gauss-Newton step. Each `group` of frames shares a preconditioner."""
    segments = _segments(len(poses), group, frames.device)
    segment_count, length = segments.shape
    if length > 1 and can_merge(model):
        part = _Refinement(Problem(terms, model, poses, frames), smoothness, segments, group)
        key = (part.problem.merge_key, group)
        if refined := merged(MergeOffer(_refine_merged, part, key, REFINING_RANK, length, segment_count)):
            poses.values[:] = refined.values
            return

    def solve(window: slice) -> Tensor:
        rows = segments[window].flatten()
        own_poses = replace(poses, values=poses.values.index_select(0, rows))
        equations = linearise(terms, model.pose(own_poses), frames[rows])
        return smooth_steps(equations, smoothness, own_poses, group, window.stop - window.start)

    steps = torch.cat(by_window(solve, segment_count, frames.device, frames_each=length))
    poses.values[:] = poses.stepped(_cross_faded(steps, segments, len(poses))).values


def _refine_merged(parts: Sequence[_Refinement]) -> list[BlockValues]:
    """Return the poses that `refine` gives each of several takes, by one step. They have the same `group`."""
    group = parts[0].group
    length = group * math.ceil(max(part.segments.shape[1] for part in parts) / group)
    columns = torch.arange(length, device=parts[0].segments.device)
    rows = [part.segments[:, columns.clamp(max=part.segments.shape[1] - 1)] for part in parts]
    whole = merged_problem([part.problem for part in parts], rows)
    equations = linearise(whole.terms, whole.model.pose(whole.poses), whole.frames)

    by_segment = [part for part in parts for _ in range(len(part.segments))]
    is_real = columns < constant_indices([part.segments.shape[1] for part in by_segment], columns)[:, None]
    smoothness = TemporalTerm.stacked([part.smoothness for part in by_segment])
    steps = smooth_steps(equations, smoothness, whole.poses, group, len(by_segment), is_real)

    own_steps = steps.unflatten(0, (-1, length)).split([len(part.segments) for part in parts])
    faded = [
        _cross_faded(own[:, : part.segments.shape[1]].flatten(0, 1), part.segments, len(part.problem.poses))
        for part, own in zip(parts, own_steps)
    ]
    refined = BlockValues.joined([part.problem.poses for part in parts]).stepped(torch.cat(faded))
    return [replace(refined, values=values) for values in refined.values.split([len(own) for own in faded])]


def smooth_steps(
    equations: FrameEquations,
    smoothness: TemporalTerm,
    poses: BlockValues,
    group: int,
    segment_count: int = 1,
    is_real: Tensor | None = None,
) -> Tensor:
    """Return the (S·L, N) steps that solve the banded systems of S segments, which follow each other in `poses`.

    If `is_real` (S, L) is given, the other frames only pad a segment's end. They are tied to none and take no step.
    """
    length = len(poses) // segment_count
    if length < 2:
        return equations.independent_steps()
    by_segment = (segment_count, length)
    hessians = equations.hessian.unflatten(0, by_segment)
    right_sides = -equations.gradient.unflatten(0, by_segment)
    velocity_weights = smoothness.velocity_weights
    acceleration_weights = smoothness.acceleration_weights
    if is_real is None:
        means = _group_means(hessians, group)
    else:
        means = _real_group_means(hessians, group, is_real)
        right_sides *= is_real[..., None]
        velocity_weights = velocity_weights * is_real[:, 1:, None]
        acceleration_weights = acceleration_weights * is_real[:, 2:, None]

    values = poses.values.unflatten(0, by_segment)
    differences = replace(poses, values=values[:, 1:]).step_from(replace(poses, values=values[:, :-1]))
    add_temporal_gradient(right_sides, -differences, velocity_weights, acceleration_weights)
    diagonal_blocks = means + smoothness.diagonal.diag_embed()
    systems = BandedSystems(hessians, right_sides, velocity_weights, acceleration_weights, diagonal_blocks)
    return equations.layout.limited(_conjugate_gradients(systems, group).flatten(0, 1))


def _segments(count: int, group: int, device: torch.device) -> Tensor:
    """Return the (S, L) rows of segments of equal length that cover `count` rows. Neighbours share two margins."""
    segment_count = math.ceil(count / SEGMENT)
    if segment_count > 1 and segment_count % 2 == 1:
        segment_count += 1  # an even number leaves neither of two threads idle
    seam_count = segment_count - 1
    length = math.ceil((count + seam_count * 2 * MARGIN) / segment_count)
    if seam_count:
        # With whole groups, a term that shares work among a group's frames finds the same ones in any window.
        length = min(count, group * math.ceil(length / group))
    starts = torch.arange(segment_count, device=device) * (count - length) // max(seam_count, 1)
    return starts[:, None] + torch.arange(length, device=device)


def _cross_faded(steps: Tensor, segments: Tensor, count: int) -> Tensor:
    """Return the (count, N) steps of the take, from the (S·L, N) steps of the segments' (S, L) rows."""
    if len(segments) == 1:
        return steps
    seams = (segments[:-1, -1:] + segments[1:, :1]).to(steps.dtype) / 2
    shares = torch.ones_like(segments, dtype=steps.dtype)
    shares[1:] *= _fade(segments[1:] - seams)
    shares[:-1] *= _fade(seams - segments[:-1])
    return steps.new_zeros(count, steps.shape[1]).index_add_(0, segments.flatten(), steps * shares.view(-1, 1))


def _fade(frames_inside: Tensor) -> Tensor:
    """Return a segment's share of the step, that many frames inside a seam. Its neighbour has the rest."""
    return (0.5 + frames_inside / (2 * FADE)).clamp(0, 1)


def _group_means(hessians: Tensor, group: int) -> Tensor:
    """Return the (S, G, N, N) means of each `group` of (S, L, N, N) Hessians. The last group may be smaller."""
    length = hessians.shape[1]
    in_full_groups = length - length % group
    means = hessians[:, :in_full_groups].unflatten(1, (length // group, group)).mean(dim=2)
    if in_full_groups == length:
        return means
    return torch.cat([means, hessians[:, in_full_groups:].mean(dim=1, keepdim=True)], dim=1)


def _real_group_means(hessians: Tensor, group: int, is_real: Tensor) -> Tensor:
    """Return `_group_means` over the (S, L) frames that are real, where L is a multiple of `group`.

    A group of padding alone gets the mean of all its frames, so that its block can be inverted too.
    """
    shares = is_real.unflatten(1, (-1, 1, group)).to(hessians.dtype) + TINY
    means = (shares / shares.sum(dim=3, keepdim=True)) @ hessians.flatten(2).unflatten(1, (-1, group))
    return means.view(len(hessians), -1, *hessians.shape[2:])


def _block_jacobi(diagonal_blocks: Tensor, group: int) -> Callable[[Tensor], Tensor]:
    """Return the preconditioner, which multiplies each `group` of frames by the inverse of its diagonal block."""
    segment_count, group_count, dofs, _ = diagonal_blocks.shape
    inverse_factors = inverse_cholesky_factors(diagonal_blocks.flatten(0, 1))
    inverses = inverse_factors.mT @ inverse_factors

    def precondition(residuals: Tensor) -> Tensor:
        length = residuals.shape[1]
        in_groups = pad(residuals, (0, 0, 0, group_count * group - length)).view(-1, group, dofs)
        return (in_groups @ inverses).view(segment_count, -1, dofs)[:, :length]

    return precondition


def _conjugate_gradients(systems: BandedSystems, group: int) -> Tensor:
    """Return the (S, L, N) steps that nearly solve the systems, starting from zero."""

    def multiply(steps: Tensor) -> Tensor:
        product = (steps[:, :, None] @ systems.hessians)[:, :, 0]
        add_temporal_gradient(product, steps.diff(dim=1), systems.velocity_weights, systems.acceleration_weights)
        return product

    def dot(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(dim=(1, 2), keepdim=True)

    precondition = _block_jacobi(systems.diagonal_blocks, group)
    solution = torch.zeros_like(systems.right_sides)
    residual = systems.right_sides.clone()
    direction = precondition(residual)
    residual_size = dot(residual, direction)
    for iteration in range(1, ITERATIONS + 1):
        product = multiply(direction)
        step_length = residual_size / dot(direction, product).clamp(min=TINY)
        solution.addcmul_(step_length, direction)
        if iteration == ITERATIONS:
            break
        residual.addcmul_(step_length, product, value=-1)
        preconditioned = precondition(residual)
        previous_size = residual_size
        residual_size = dot(residual, preconditioned)
        direction = preconditioned.addcmul(residual_size / previous_size.clamp(min=TINY), direction)
    return solution
