"""Repair key frames that were solved from scratch into a local minimum, with a limb the wrong way round."""

import torch
from torch import Tensor

from ..optim.normal_equations import descend
from ..optim.poses import Poses
from .initialisation import PoseInitialiser

SUSPECT_JUMP = 0.6  # radians in any one angle from a key frame to the next, beyond which one of them may be flipped
SUSPECT_COST = 40.0  # a key frame that costs this much more than its neighbour may be flipped
JUMP_COST = 8.0  # per radian² between key frames: of two poses that fit alike, the one like its neighbours wins
LEAST_GAIN = 1.0  # in cost; a smaller one is not worth a replacement
WIDE_OUTLIER_DISTANCE = 0.1  # metres; from a neighbour's pose, good markers are too far off for the usual distance
WIDE_STEPS = 2  # with that distance
NARROW_STEPS = 2  # with the usual distance, so that the costs can be compared
MOST_PASSES = 30  # each moves a repair along by one key frame


def repair_limb_flips(initialiser: PoseInitialiser, poses: Poses, frames: Tensor) -> Poses:
    """Where consecutive key frames disagree, solve each again from the other's pose, and keep what fits better.

    `frames` are the key frames' numbers in the take. A repaired frame is offered to its own neighbours in the next
    pass, so that a whole flipped stretch is repaired from its ends inwards.
    """
    poses, costs = descend(initialiser.terms(), initialiser.points, poses, frames)
    changed = torch.ones_like(costs, dtype=torch.bool)
    for _ in range(MOST_PASSES):
        sources, targets = _suspect_pairs(poses, costs, changed)
        if not len(targets):
            break
        current = poses[targets]
        candidates, candidate_costs = _solved_from(initialiser, poses[sources], frames[targets])
        gains = costs[targets] - candidate_costs
        gains += _jump_costs(poses, current, targets)
        gains -= _jump_costs(poses, candidates, targets)

        best_gains = torch.zeros_like(costs).scatter_reduce(0, targets, gains, "amax")  # both neighbours may offer one
        accepted = (gains > LEAST_GAIN) & (gains == best_gains[targets])
        flipped = (candidates.angles - current.angles).abs().amax(dim=1) > SUSPECT_JUMP / 2

        # Each frame takes its accepted candidate, if it has one. Selecting by a mask would wait for a GPU.
        offers = torch.where(accepted, torch.arange(len(targets), device=targets.device), -1)
        chosen = torch.full_like(frames, -1).scatter_reduce(0, targets, offers, "amax")
        is_replaced = chosen >= 0
        poses = Poses(torch.where(is_replaced[:, None], candidates.values[chosen], poses.values))
        costs = torch.where(is_replaced, candidate_costs[chosen], costs)
        changed = is_replaced & flipped[chosen]
    return poses


def _suspect_pairs(poses: Poses, costs: Tensor, changed: Tensor) -> tuple[Tensor, Tensor]:
    """Return the indices of sources, which have `changed`, and of the neighbours that should be solved from them."""
    jumps = poses.angles.diff(dim=0).abs().amax(dim=1) > SUSPECT_JUMP
    cost_rises = costs.diff()
    forwards = changed[:-1] & (jumps | (cost_rises > SUSPECT_COST))
    backwards = changed[1:] & (jumps | (cost_rises < -SUSPECT_COST))
    is_backwards, earlier = torch.stack([forwards, backwards]).nonzero().T
    return earlier + is_backwards, earlier + 1 - is_backwards


def _solved_from(initialiser: PoseInitialiser, poses: Poses, frames: Tensor) -> tuple[Poses, Tensor]:
    """Fit the poses to the markers of `frames`. Return them, and their costs before the last step."""
    for _ in range(WIDE_STEPS):
        poses, costs = descend(initialiser.terms(WIDE_OUTLIER_DISTANCE), initialiser.points, poses, frames)
    for _ in range(NARROW_STEPS):
        poses, costs = descend(initialiser.terms(), initialiser.points, poses, frames)
    return poses, costs


def _jump_costs(poses: Poses, candidates: Poses, indices: Tensor) -> Tensor:
    """Return the cost of the rotations to both neighbours that each candidate would need at its index in `poses`."""
    costs = torch.zeros_like(candidates.values[:, 0])
    for neighbours in (indices - 1, indices + 1):
        exists = (neighbours >= 0) & (neighbours < len(poses))
        steps = candidates.step_from(poses[neighbours.clamp(0, len(poses) - 1)])
        rotations = steps[:, 3:]  # all but the root's translation
        costs += torch.where(exists, JUMP_COST * (rotations * rotations).sum(dim=1), 0)
    return costs
