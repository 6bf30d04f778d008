"""When the body's patches bear on the ground, and what holds them there in the next step of tracking."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array, distances_to, dot, resampled, smoothed, unit
from ..body.surface import Anchors
from ..motion.contacts import steady
from ..motion.ground import Planes, Set
from ..motion.patches import CONTACTS, FEET, patches
from .kinematics import Skeleton, SkinPoints
from .poses import Poses
from .terms.holds import Holds

BATCH = 1024
BEARING_DEPTH = 0.003  # metres within which points share a patch's load
NEAR = 0.1  # metres; a patch that never comes nearer to the ground is left out
# For CONTACTS in pairs: the metres above the ground, and the m/s over it, under which a patch bears on it.
HEIGHTS, SPEEDS = np.repeat([0.025, 0.025, 0.03, 0.025, 0.03], 2), np.repeat([0.3, 0.3, 0.25, 0.2, 0.15], 2)
ROLL = 0.007  # metres by which a heel or a toe may be higher than the rest of its foot, and still bear
SLOWEST_BELT = 0.25  # m/s
DEEPEST = 0.06  # metres; a foot further under the floor is on something else, such as stairs going down
PLAY = 0.006  # metres that a patch must slide before that counts as real
LOOSE, FIRM, RAMP = 0.012, 0.0008, 0.07  # metres that a hold gives as it begins and these seconds later
SOLID = 0.0012  # metres that the ground gives


@dataclass(frozen=True, eq=False)
class _Touch:
    """Of R patches in F frames."""

    heights: Array  # (F, R) of the lowest point
    places: Array  # (F, R, 3) where the load is
    carried: Array  # (F, R, K)
    steps: Array  # (F, R, 3) how that skin has moved since the frame before


class Touching:
    def __init__(self, skeleton: Skeleton, shape: Array, rate: float, count: int, triangles: Array | None) -> None:
        """For a take of `count` frames, among a set's (T, 3, 3) triangles."""
        self._skeleton, self._shape, self._rate, self._triangles = skeleton, shape, rate, triangles
        self.contacts, self._set = np.zeros((count, len(CONTACTS)), bool), None
        self._use(np.arange(len(patches()[0])))

    def _use(self, chosen: Array) -> None:
        body, rows = self._skeleton.body, patches()[0][chosen]
        vertices, columns = np.unique(rows, return_inverse=True)
        anchors = Anchors(vertices[:, None], np.ones((len(vertices), 1), np.float32)) if chosen.max() >= FEET else None
        rest = body.rest_vertices(self._shape)[vertices]
        self._points = SkinPoints(self._skeleton, self._shape, rest, body.weights[vertices], anchors)
        self._chosen, self._columns = chosen, self._skeleton.index(columns.reshape(rows.shape))
        self._counted = self._skeleton.tensor(np.diff(np.maximum.accumulate(rows, axis=1), prepend=-1) > 0)
        self._carried = self._skeleton.tensor(self._points.weights @ self._skeleton.lineage)[self._columns]

    def find(self, poses: Poses, stride: int, expected: Array | None, given: Array | None) -> None:
        """From the poses of every `stride`th frame. `expected` (F, FEET) odds stand for hidden feet, and are NaN for
        others. `given` (F, C) contacts are taken as they are.
        """
        rate, self._stride, self._planes = self._rate / stride, stride, self._ground(poses, stride)
        touches = [self._touch(poses, planes) for planes in self._planes]
        heights, steps, count = touches[0].heights, touches[0].steps, len(CONTACTS)
        self._trusted = (heights[:, :FEET].min(axis=1) > -DEEPEST) | (self._triangles is not None)
        speeds = smoothed(steps[:, :count], 0.015 * rate) * rate
        belt = np.median(speeds[np.arange(len(speeds)), heights[:, :FEET].argmin(axis=1)], axis=0) * (1, 1, 0)
        belt *= np.linalg.norm(belt) > SLOWEST_BELT
        slip = np.minimum(*(np.linalg.norm(speeds - each, axis=2) for each in (belt, 0)))
        soles = np.tile(heights[:, :FEET].reshape(-1, 2, 2).min(axis=1), 2)
        level = np.c_[heights[:, :FEET] < soles + ROLL, np.ones((len(heights), count - FEET), bool)]
        low = np.c_[soles, heights[:, FEET:count]] < HEIGHTS
        found = low & level & (slip < SPEEDS) & self._trusted[:, None]
        if expected is not None:
            odds = expected[::stride]
            found[:, :FEET] |= (odds > 0.5) & (soles < 2 * HEIGHTS[0]) & level[:, :FEET] & self._trusted[:, None]
        found = np.transpose([steady(column, rate) for column in found.T])
        frames = np.arange(len(self.contacts))
        self.contacts = resampled(found.astype(np.float32), frames / stride) > 0.5 if given is None else given

        near = np.min([touch.heights.min(axis=0) for touch in touches], axis=0) < NEAR
        near[:count] |= self.contacts.any(axis=0)
        near[:FEET] = True
        self._use(np.flatnonzero(near))
        self._planes = [Planes(each.normals[:, near], each.levels[:, near]) for each in self._planes]
        self._held = np.pad(self.contacts, ((0, 0), (0, len(near) - count)))[:, near]
        self._slides = _real_slides(steps[:, near] * self._held[::stride, :, None], self._held[::stride])

    def holds(self, poses: Poses, stride: int) -> list[Holds]:
        """For the poses of every `stride`th frame."""
        held, terms = self._held[::stride], []
        positions = np.arange(len(poses)) * stride / self._stride
        nearest = positions.round().astype(int).clip(max=len(self._trusted) - 1)
        for number, whole in enumerate(self._planes):
            planes = Planes(whole.normals[nearest], whole.levels[nearest])
            touch, bearing = self._touch(poses, planes), held & (number == 0)
            inside = np.minimum(*distances_to(~bearing)) * stride / self._rate
            firmness = bearing / LOOSE * (LOOSE / FIRM) ** (inside / RAMP).clip(max=1)
            sunk = (touch.heights < 0) & self._trusted[nearest, None]
            upward = np.maximum(firmness, sunk / np.hypot(SOLID, touch.heights**2 / DEEPEST / 4))
            astray = (touch.steps * bearing[..., None]).cumsum(axis=0, dtype=float) - resampled(self._slides, positions)
            astray -= _run_means(astray, bearing)
            misses = astray + planes.normals * (touch.heights - dot(astray, planes.normals))[..., None]
            across = planes.normals[..., None] * planes.normals[..., None, :]
            rows = across * upward[..., None, None] + (np.eye(3) - across) * firmness[..., None, None]
            arrays = map(self._skeleton.tensor, (touch.places, touch.carried, misses, rows))
            terms.append(Holds(self._skeleton, stride, *arrays))
        return terms

    def _ground(self, poses: Poses, stride: int) -> list[Planes]:
        """What is under each patch, and with a set, what is beside it."""
        if self._triangles is None:
            return [Planes.floor((len(poses), len(self._chosen)))]
        skins = (self._skin(Poses(part))[:, self._columns] for part in poses.values.split(BATCH))
        centres = torch.cat([(skin.amin(dim=2) + skin.amax(dim=2)) / 2 for skin in skins]).cpu().numpy()
        return list(Set(self._triangles, centres.reshape(-1, 3)).planes(centres))

    def _skin(self, poses: Poses) -> Tensor:
        return self._points.positions(self._points.pose(poses))

    def _touch(self, poses: Poses, planes: Planes) -> _Touch:
        parts = []
        for first in range(0, len(poses), BATCH):
            frames = np.arange(first - 1, min(first + BATCH, len(poses))).clip(0)
            skin = self._skin(poses[self._skeleton.index(frames)])[:, self._columns]
            normals, levels = (self._skeleton.tensor(each[frames]) for each in (planes.normals, planes.levels))
            heights = (skin @ normals[..., None])[..., 0] - levels[..., None]
            load, passing = self._load(heights[1:]), self._load((heights[1:] + heights[:-1]) / 2)
            places, steps = ((load[:, :, None] @ skin[1:])[:, :, 0], (passing[:, :, None] @ skin.diff(dim=0))[:, :, 0])
            parts.append((heights[1:].amin(dim=2), places, torch.einsum("frp,rpk->frk", load, self._carried), steps))
        return _Touch(*(torch.cat(each).cpu().numpy() for each in zip(*parts)))

    def _load(self, heights: Tensor) -> Tensor:
        load = ((heights.amin(dim=2, keepdim=True) - heights) / BEARING_DEPTH).clamp(min=-30).exp() * self._counted
        return load / load.sum(dim=2, keepdim=True)


def _real_slides(steps: Array, held: Array) -> Array:
    """(F, R, 3) the way that patches have truly slid, from their steps: what is left after backlash of PLAY.

    That is taken up forwards and backwards in time, so that a steady slide is neither late nor short.
    """
    both = np.stack([steps, -np.roll(steps, -1, axis=0)[::-1]], axis=1)
    holding, slack = np.stack([held, held[::-1]], axis=1)[..., None], np.zeros(both.shape[1:])
    for frame, step in enumerate(both):
        slack = (slack + step) * holding[frame]
        step[:] = unit(slack) * (np.linalg.norm(slack, axis=2, keepdims=True) - PLAY).clip(0)
        slack -= step
    return ((both[:, 0] - np.roll(both[::-1, 1], 1, axis=0)) / 2).cumsum(axis=0, dtype=float)


def _run_means(values: Array, held: Array) -> Array:
    """(F, R, 3) values averaged over each stretch in which a patch is (F, R) held, or is not."""
    stretches = (np.diff(held.T, prepend=~held[:1].T).ravel().cumsum() - 1).reshape(held.T.shape).T
    sums = [np.bincount(stretches.ravel(), axis.ravel()) for axis in np.moveaxis(values, 2, 0)]
    return (np.transpose(sums) / np.bincount(stretches.ravel())[:, None])[stretches]
