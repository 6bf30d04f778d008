"""When the body's patches bear on the ground, and what holds them there in the next step of tracking."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..arrays import Array
from ..body.surface import Anchors
from ..contact.foot_contacts import steady
from ..contact.ground import FLOOR, NOTHING, Set
from ..contact.patches import CONTACTS, FEET, cores, patches
from ..geometry.filters import distances_to, resampled, smoothed
from ..geometry.vectors import dot, length
from ..optim.kinematics import Skeleton, SkinPoints
from ..optim.poses import Poses
from ..optim.terms.contact import ContactTerm
from ..runtime.windows import by_window

BEARING_DEPTH = 0.003  # metres within which points share a patch's load
NEAR = 0.1  # metres; a patch that never comes nearer to the ground is left out
# For CONTACTS in pairs: the metres above the ground, and the m/s over it, under which a patch bears on it.
HEIGHTS, SPEEDS = np.repeat([0.025, 0.025, 0.03, 0.025, 0.03], 2), np.repeat([0.3, 0.3, 0.25, 0.2, 0.15], 2)
ROLL = 0.007  # metres by which a heel or a toe may be higher than the rest of its foot, and still bear
SLOWEST_BELT = 0.25  # m/s
DEEPEST = 0.06  # metres; a foot further under the floor is on something else, such as stairs going down
STEP = 0.4  # seconds around such a foot in which the floor is not believed
MOST_LIFT = 0.01  # metres
PLAY = 0.006  # metres that a patch must slide before that counts as real
LOOSE, FIRM, RAMP = 0.02, 0.0008, 0.12  # metres that a hold gives as it begins and these seconds later
SOLID, CLEAR = 0.002, 0.008  # metres that the ground gives, and over it that count as clear
LONGEST_PUSH = 0.04  # metres in one step
FURTHEST = 0.15  # metres from which a contact that the user gave pulls the skin to the ground


@dataclass(frozen=True, eq=False)
class _Touch:
    """Of R patches in F frames."""

    heights: Array  # (F, R) of the lowest point
    normals: Array  # (F, R, 3) of the ground under the load
    places: Array  # (F, R, 3) where the load is
    carried: Array  # (F, R, K)
    steps: Array  # (F, R, 3) how that skin has moved since the frame before


class ContactDetector:
    def __init__(self, skeleton: Skeleton, shape: Array, rate: float, count: int, triangles: Array | None) -> None:
        """For a take of `count` frames, among a set's (T, 3, 3) triangles."""
        self._skeleton, self._shape, self._rate, self._triangles = skeleton, shape, rate, triangles
        self.contacts = np.zeros((count, len(CONTACTS)), bool)
        self._patches = patches(triangles is not None, skeleton.body)

    def _use(self, chosen: Array) -> None:
        body, rows = self._skeleton.body, self._patches[chosen]
        vertices, columns = np.unique(rows, return_inverse=True)
        anchors = Anchors(vertices[:, None], np.ones((len(vertices), 1), np.float32)) if chosen.max() >= FEET else None
        rest = body.rest_vertices(self._shape)[vertices]
        self._points = SkinPoints(self._skeleton, self._shape, rest, body.weights[vertices], anchors)
        if self._triangles is not None:
            self._cores = SkinPoints(
                self._skeleton, self._shape, cores(self._shape, vertices, body), body.weights[vertices]
            )
        self._columns = self._skeleton.index(columns.reshape(rows.shape))
        self._counted = self._skeleton.tensor(np.diff(np.maximum.accumulate(rows, axis=1), prepend=-1) > 0)
        self._carried = self._skeleton.tensor(self._points.weights @ self._skeleton.lineage)[self._columns]

    def find(self, poses: Poses, stride: int, expected: Array | None, given: Array | None) -> None:
        """From the poses of every `stride`th frame. `expected` (F, FEET) odds stand for hidden feet, and are NaN for
        others. `given` (F, C) contacts are taken as they are.
        """
        self._find_floor(poses, stride, expected)
        self._use(np.arange(len(self._patches)))
        if self._triangles is not None:
            joints = self._points.pose(poses).transforms[:, 3] + poses.translations.T
            self._set = Set(self._triangles, joints.mT.flatten(0, 1).cpu().numpy())
        rate, self._stride, touches = self._rate / stride, stride, self._touches(poses, stride)
        heights, steps, count = touches[0].heights, touches[0].steps, len(CONTACTS)
        speeds = smoothed(steps[:, :count], 0.015 * rate) * rate
        belt = np.median(speeds[np.arange(len(speeds)), heights[:, :FEET].argmin(axis=1)], axis=0) * (1, 1, 0)
        belt *= np.linalg.norm(belt) > SLOWEST_BELT
        slip = np.minimum(*(np.linalg.norm(speeds - each, axis=2) for each in (belt, 0)))
        soles = np.tile(heights[:, :FEET].reshape(-1, 2, 2).min(axis=1), 2)
        level = np.c_[heights[:, :FEET] < soles + ROLL, np.ones((len(heights), count - FEET), bool)]
        low = np.c_[soles, heights[:, FEET:count]] < HEIGHTS
        found = low & level & (slip < SPEEDS)
        if expected is not None:
            odds = expected[::stride]
            found[:, :FEET] |= (odds > 0.5) & (soles < 2 * HEIGHTS[0]) & level[:, :FEET]
        found = np.transpose([steady(column, rate) for column in found.T])
        frames = np.arange(len(self.contacts))
        self.contacts = resampled(found.astype(np.float32), frames / stride) > 0.5 if given is None else given

        near = np.min([touch.heights.min(axis=0) for touch in touches], axis=0) < NEAR
        near[:count] |= self.contacts.any(axis=0)
        near[:FEET] = True
        self._use(np.flatnonzero(near))
        # Flesh that the markers put deep in the floor is squashed there, or too stout. Lifting it out would be wrong.
        in_floor = touches[0].places[..., 2] < self._floor[::stride, None]
        squashed = (-heights - MOST_LIFT).clip(0) * (np.arange(len(near)) >= FEET) * in_floor
        self._squashed = smoothed(squashed[:, near], RAMP * rate)
        self._held = np.pad(self.contacts, ((0, 0), (0, len(near) - count)))[:, near]
        self._slides = _real_slides(steps[:, near] * self._held[::stride, :, None], self._held[::stride])

    def _find_floor(self, poses: Poses, stride: int, expected: Array | None) -> None:
        """Its level in each frame of the take: zero, or far down around a foot that is seen well under it."""
        self._use(np.arange(FEET))
        deep = np.zeros((len(self.contacts), 1), bool)
        deep[::stride, 0] = self._points.placed(poses)[..., 2].amin(dim=1).cpu().numpy() < -DEEPEST
        if expected is not None:
            deep &= np.isnan(expected).all(axis=1, keepdims=True)
        self._floor = np.where(np.minimum(*distances_to(deep))[:, 0] > STEP * self._rate, 0, NOTHING[3])

    def holds(self, poses: Poses, stride: int) -> list[ContactTerm]:
        """For the poses of every `stride`th frame."""
        held, terms = self._held[::stride], []
        positions = np.arange(len(poses)) * stride / self._stride
        for number, touch in enumerate(self._touches(poses, stride)):
            heights, normals, bearing = (
                touch.heights + resampled(self._squashed, positions),
                touch.normals,
                held & (number == 0) & (touch.heights < FURTHEST),
            )
            inside = np.minimum(*distances_to(~bearing)) * stride / self._rate
            firmness = bearing / LOOSE * (LOOSE / FIRM) ** (inside / RAMP).clip(max=1)
            # What is just clear of the ground is kept from moving much, or it would sink at every second step.
            give = np.hypot(SOLID, np.where(heights < 0, heights**2 / DEEPEST / 4, heights))
            upward = np.maximum(firmness, (heights < CLEAR) / give)
            astray = (touch.steps * bearing[..., None]).cumsum(axis=0, dtype=float) - resampled(self._slides, positions)
            astray -= _run_means(astray, bearing)
            wrong = np.where(bearing, heights, heights.clip(max=0)).clip(-LONGEST_PUSH, LONGEST_PUSH)
            misses = astray + normals * (wrong - dot(astray, normals))[..., None]
            across = normals[..., None] * normals[..., None, :]
            rows = across * upward[..., None, None] + (np.eye(3) - across) * firmness[..., None, None]
            arrays = map(self._skeleton.tensor, (touch.places, touch.carried, misses, rows))
            terms.append(ContactTerm(self._skeleton, stride, *arrays))
        return terms

    def _touches(self, poses: Poses, stride: int) -> list[_Touch]:
        """With what is under the patches, and if there is a set, with what is beside them."""

        def touch(window: slice) -> list[tuple[Tensor, ...]]:
            frames = np.arange(window.start - 1, window.stop).clip(0)
            bones, floor = self._points.pose(poses[self._skeleton.index(frames)]), self._floor[frames * stride]
            skin, grounds = self._points.positions(bones), list[Tensor | None]([None])
            if self._triangles is not None:
                found = self._set.planes(self._cores.positions(bones).cpu().numpy(), skin.cpu().numpy(), floor)
                grounds = [self._skeleton.tensor(planes)[:, self._columns] for planes in found]
            return [self._touch(skin[:, self._columns], planes, floor) for planes in grounds]

        parts = by_window(touch, len(poses), self._skeleton.device)
        return [_Touch(*(torch.cat(each).cpu().numpy() for each in zip(*ground))) for ground in zip(*parts)]

    def _touch(self, skin: Tensor, planes: Tensor | None, floor: Array) -> tuple[Tensor, ...]:
        """Of (1 + F, R, P, 3) skin and its (1 + F, R, P, 4) planes, or else the floor at its (1 + F,) levels."""
        if planes is None:
            heights = skin[..., 2] - self._skeleton.tensor(floor)[:, None, None]
        else:
            heights = (skin * planes[..., :3]).sum(dim=3) - planes[..., 3]
        load, passing = self._load(heights[1:])[:, :, None], self._load(heights[1:] + heights[:-1], 2)[:, :, None]
        places, steps = (load @ skin[1:])[:, :, 0], (passing @ skin.diff(dim=0))[:, :, 0]
        up = self._skeleton.tensor(FLOOR[:3]).expand_as(places)
        normals = up if planes is None else normalize((load @ planes[1:, ..., :3])[:, :, 0], dim=2)
        return (
            heights[1:].amin(dim=2),
            normals,
            places,
            torch.einsum("frp,rpk->frk", load[:, :, 0], self._carried),
            steps,
        )

    def _load(self, heights: Tensor, count: int = 1) -> Tensor:
        load = ((heights.amin(dim=2, keepdim=True) - heights) / (count * BEARING_DEPTH)).clamp(
            min=-30
        ).exp() * self._counted
        return load / load.sum(dim=2, keepdim=True)


def _real_slides(steps: Array, held: Array) -> Array:
    """(F, R, 3) the way that patches have truly slid, from their steps: what is left after backlash of PLAY.

    That is taken up forwards and backwards in time, so that a steady slide is neither late nor short.
    """
    both = np.stack([steps, -np.roll(steps, -1, axis=0)[::-1]], axis=1)
    holding = np.stack([held, held[::-1]], axis=1).reshape(len(held), -1)
    ages = np.minimum(distances_to(~holding)[0], np.arange(1, len(held) + 1)[:, None]).astype(int).ravel()
    moves, slack = both.reshape(-1, 3) * holding.reshape(-1, 1), np.zeros((holding.size + holding.shape[1], 3))
    for own in np.split(np.argsort(ages, kind="stable"), np.bincount(ages).cumsum())[1:-1]:  # all holds at once
        taken = slack[own] + moves[own]
        slack[own + holding.shape[1]] = kept = taken * (PLAY / np.maximum(length(taken), PLAY))[:, None]
        moves[own] = taken - kept
    both = moves.reshape(both.shape)
    return ((both[:, 0] - np.roll(both[::-1, 1], 1, axis=0)) / 2).cumsum(axis=0, dtype=float)


def _run_means(values: Array, held: Array) -> Array:
    """(F, R, 3) values averaged over each stretch in which a patch is (F, R) held, or is not."""
    stretches = (np.diff(held.T, prepend=~held[:1].T).ravel().cumsum() - 1).reshape(held.T.shape).T
    sums = [np.bincount(stretches.ravel(), axis.ravel()) for axis in np.moveaxis(values, 2, 0)]
    return (np.transpose(sums) / np.bincount(stretches.ravel())[:, None])[stretches]
