"""Mend frames that started cold and settled with a limb the wrong way round."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..optim.kinematics import SkinPoints
from ..optim.normal_equations import FrameTerm, descend
from ..optim.poses import Poses

SUSPECT_TURN = 0.6  # radians from one key frame to the next
SUSPECT_COST = 40.0  # more than a neighbour's
TURN_COST = 8.0  # per radian² between key frames
STEPS = 4
MOST_PASSES = 30


def unflipped(
    terms: Sequence[FrameTerm], wide_terms: Sequence[FrameTerm], points: SkinPoints, poses: Poses, frames: Tensor
) -> Poses:
    """Where consecutive key frames disagree, solve each from the other's angles, and keep what fits better.

    A mended frame is offered to its own neighbours next, so that a whole flipped stretch is rolled up from its ends.
    """
    poses, costs = descend(terms, points, poses, frames)
    changed = torch.ones_like(costs, dtype=torch.bool)
    for _ in range(MOST_PASSES):
        turned = poses.angles.diff(dim=0).abs().amax(dim=1) > SUSPECT_TURN
        rise = costs.diff()
        forwards = (changed[:-1] & (turned | (rise > SUSPECT_COST))).nonzero()[:, 0]
        backwards = (changed[1:] & (turned | (rise < -SUSPECT_COST))).nonzero()[:, 0]
        sources, targets = torch.cat([forwards, backwards + 1]), torch.cat([forwards + 1, backwards])
        if not len(targets):
            break
        tried = poses[sources]
        for step in range(STEPS):
            tried, tried_costs = descend(wide_terms if step < 2 else terms, points, tried, frames[targets])
        gains = (
            costs[targets] - tried_costs + _turning(poses, poses[targets], targets) - _turning(poses, tried, targets)
        )
        different = (tried.angles - poses[targets].angles).abs().amax(dim=1) > SUSPECT_TURN / 2
        best = torch.zeros_like(costs).scatter_reduce(0, targets, gains, "amax")
        kept = (gains > 1) & (gains == best[targets])
        poses.values[targets[kept]], costs[targets[kept]] = tried.values[kept], tried_costs[kept]
        changed.zero_()[targets[kept & different]] = True
    return poses


def _turning(poses: Poses, candidates: Poses, places: Tensor) -> Tensor:
    """The cost of the turns to both neighbours that `candidates` would make at `places`."""
    cost = torch.zeros_like(candidates.values[:, 0])
    for neighbours in (places - 1, places + 1):
        turns = candidates.step_from(poses[neighbours.clamp(0, len(poses) - 1)])[:, 3:]
        cost += TURN_COST * (turns * turns).sum(dim=1) * ((neighbours >= 0) & (neighbours < len(poses)))
    return cost
