"""A first guess at a person in space: lifted from one view, or triangulated from several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array
from ..geometry.filters import resampled, smoothed
from ..geometry.vectors import dot, unit
from .keypoints import KEYPOINTS, LIFTED, LIMB_JOINTS, MIRRORED, TRUNK
from .lifter import HEIGHT, RATE, load_lifter
from .views import View, bridged

DETECTOR_SHARE = 0.35  # of a depth, where the detector has one: it sees shading and overlap, which the lifter does not
STEADYING = 0.15  # seconds over which the distance from the camera is smoothed
AGREEING = 0.15  # metres by which the views of one person may miss each other, as the median of their joints


@dataclass(frozen=True, eq=False)
class Lift:
    """Of one view, in the camera's axes, for a person who is HEIGHT tall."""

    relative: Array  # (F, L, 3) metres from between the hips
    spreads: Array  # (F, L)
    hips: Array  # (F, 3)
    up: Array  # (3,) the sum over frames
    planted: Array  # (F, 4) log odds

    def points(self, view: View, height: float) -> Array:
        """(F, L, 3) in the world."""
        return (self.hips[:, None] + self.relative) * height / HEIGHT @ view.camera.rotation + view.camera.position


def lift(view: View, rate: float, device: torch.device) -> Lift:
    rays, seen, count = view.camera.rays(view.pixels[:, :LIFTED]), view.seen[:, :LIFTED], len(view.pixels)
    moments = np.arange(0, count - 1 + rate / RATE, rate / RATE)
    given, shown = resampled(rays, moments), resampled(seen.astype(np.float32), moments) > 0.99
    # Once as it is and once in a mirror, and the two averaged.
    both = np.stack([given, given[:, MIRRORED[:LIFTED]] * (-1, 1, 1)]), np.stack([shown, shown[:, MIRRORED[:LIFTED]]])
    found = load_lifter(device)(
        torch.tensor(both[0], dtype=torch.float32, device=device), torch.tensor(both[1], device=device)
    )
    points, spreads, ups, contacts = (each.cpu().numpy() for each in vars(found).values())
    means = [
        (points[0] + points[1][:, MIRRORED[:LIFTED]] * (-1, 1, 1)) / 2,
        (spreads[0] + spreads[1][:, MIRRORED[:LIFTED]]) / 2,
        (ups[0] + ups[1] * (-1, 1, 1)) / 2,
        (contacts[0] + contacts[1][:, [1, 0, 3, 2]]) / 2,
    ]
    relative, spreads, ups, contacts = (resampled(each, np.arange(count) * RATE / rate) for each in means)
    rays = np.nan_to_num(rays) * seen[..., None]
    ahead = unit(bridged(rays.sum(axis=1), view.present))[:, None]
    depths = view.solid[:, :LIFTED, 2] - dot(relative, ahead)
    depths -= depths[:, TRUNK[2:]].mean(axis=1, keepdims=True)
    relative = relative + DETECTOR_SHARE * smoothed(np.nan_to_num(depths) * seen, 0.03 * rate)[..., None] * ahead

    across = (np.eye(3) - rays[..., None] * rays[..., None, :]) * (seen * view.confidence[:, :LIFTED])[..., None, None]
    hips = np.linalg.solve(across.sum(axis=1) + 1e-9 * np.eye(3), -(across @ relative[..., None]).sum(axis=1))[..., 0]
    hips = bridged(hips, view.present)
    hips = unit(hips) * steadied(np.linalg.norm(hips, axis=1).clip(0.3), rate)[:, None]
    return Lift(relative, spreads, hips, ups[view.present].sum(axis=0), np.where(view.present[:, None], contacts, -5))


def steadied(distances: Array, rate: float) -> Array:
    """(F,) without leaps or jitter."""
    reach = round(STEADYING * rate)
    return smoothed(
        np.median(sliding_window_view(np.pad(distances, reach, "edge"), 2 * reach + 1), axis=1), STEADYING * rate
    )


def triangulated(views: Sequence[View]) -> tuple[Array, Array]:
    """(F, K, 3), NaN where fewer than two views see a keypoint, and the (V, F, K) metres by which each view misses."""
    rays = np.nan_to_num([view.camera.rays(view.pixels) @ view.camera.rotation for view in views])
    origins = np.array([view.camera.position for view in views])[:, None, None]
    confidence, across = (
        np.array([view.confidence * view.seen for view in views]),
        np.eye(3) - rays[..., None] * rays[..., None, :],
    )
    misses = np.zeros(confidence.shape)
    for _ in range(4):
        weighted = across * (confidence / (1 + (misses / 0.04) ** 2))[..., None, None]
        points = np.linalg.solve(weighted.sum(axis=0) + 1e-9 * np.eye(3), (weighted @ origins[..., None]).sum(axis=0))[
            ..., 0
        ]
        misses = np.linalg.norm((across @ (points - origins)[..., None])[..., 0], axis=3)
    known = (confidence > 0).sum(axis=0) > 1
    return np.where(known[..., None], points, np.nan), np.where(known & (confidence > 0), misses, np.nan)


def matched(by_camera: Sequence[Sequence[View]]) -> list[list[View]]:
    """Each person's views, at most one from a camera. A view that has left for right is turned about."""
    people: list[list[View]] = []
    for views in by_camera:
        pairs = []
        for number, view in enumerate(views):
            turned = replace(
                view,
                pixels=view.pixels[:, MIRRORED],
                confidence=view.confidence[:, MIRRORED],
                solid=np.nan * view.solid,
            )
            for person, others in enumerate(people):
                miss, better = min(
                    ((_disagreement([*others, each]), each) for each in (view, turned)), key=lambda pair: pair[0]
                )
                pairs.append((miss, number, person, better))
        owners = dict[int, int]()
        for miss, number, person, better in sorted(pairs, key=lambda pair: pair[0]):
            if miss < AGREEING and number not in owners and person not in owners.values():
                owners[number] = person
                people[person].append(better)
        people += [[view] for number, view in enumerate(views) if number not in owners]
    return sorted(people, key=lambda views: -len(views))


def _disagreement(views: Sequence[View]) -> float:
    misses = triangulated([view.part(slice(None, None, 1 + len(view.pixels) // 100)) for view in views])[1]
    own = np.ma.masked_invalid(misses[..., :LIMB_JOINTS].reshape(len(views), -1))
    return 2 * float(np.ma.median(own, axis=1).max()) if own[-1].count() > len(KEYPOINTS) else np.inf
