"""Keep a character's arms out of its own bulk, and them and what they hold above the floor."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.filters import envelope, smoothed
from ..geometry.rotations import matrices_from_rotvecs, rotated
from ..geometry.vectors import directions, dot, unit
from .puppet import Pose, Puppet
from .transfer import LIMBS, hinge, two_bone_ik

FACES = 48  # of each part's convex hull
OUTLIERS = 0.01  # the share of a part's skin that may stick out of its hull: ears, a nose, a tail
GIVE = 0.6  # the share of an arm's radius that must stay outside; the rest is flesh that yields
HOVER = 0.03  # metres that an arm keeps above the floor, unless the performer's hand is on it
STATIONS = (0.0, 0.35, 0.7, 1.0)  # from the elbow to the wrist; the hand is one more
ROUNDS, EASING = 16, 0.035  # and the seconds over which each round's turns are smoothed
LARGEST_STEP, LARGEST_FLEX = 0.12, 2.5  # radians
EASE = np.array([1, 1, 1, 0.6, 2.5, 2.5, 2.5])  # how readily the shoulder, the elbow and the wrist give way


@dataclass(frozen=True, eq=False)
class _Hull:
    joint: int
    reaches: Array  # (FACES,) from the joint's head at rest, along each direction
    core: tuple[str, str]  # the performer's joints between which this part's axis runs

    def depths(self, pose: Pose, heads: Array, points: Array) -> Array:
        """(F, S) how far (F, S, 3) points are inside."""
        local = (points - heads[:, self.joint, None]) @ pose.turns[:, self.joint]
        return (self.reaches - local @ directions(FACES).T).min(axis=2)


def keep_clear(pose: Pose, performance: Pose, rate: float) -> None:
    hulls = _hulls(pose.puppet)
    for side in "lr":
        arm = _Arm(pose, performance, side, hulls)
        arm.shorten(rate)
        arm.give_way(rate)


def _hulls(puppet: Puppet) -> list[_Hull]:
    cores = dict.fromkeys(puppet.trunk, ("pelvis", "neck_01"))
    cores |= {puppet[f"thigh_{side}"]: (f"thigh_{side}", f"calf_{side}") for side in "lr"}
    cores |= {puppet["head"]: ("neck_01", "head")} if "head" in puppet else {}
    hulls = []
    for joint, core in cores.items():
        if len(skin := puppet.skin_of([joint])) > 3:
            reaches = directions(FACES) @ (puppet.vertices[skin] - puppet.heads[joint]).T
            order = reaches.argsort(axis=1)
            covered = puppet.areas[skin][order].cumsum(axis=1)
            last = (covered >= (1 - OUTLIERS) * covered[:, -1:]).argmax(axis=1)
            hulls.append(_Hull(joint, reaches[np.arange(FACES), order[np.arange(FACES), last]], core))
    return hulls


def _stations(pose: Pose, heads: Array, side: str, palm: Array) -> Array:
    """(F, S, 3) `palm` is the (3,) way from the wrist to the middle of the hand, at rest."""
    elbow, hand = heads[:, pose.puppet[f"lowerarm_{side}"]], pose.puppet[f"hand_{side}"]
    forearm = [elbow + share * (heads[:, hand] - elbow) for share in STATIONS]
    return np.stack([*forearm, heads[:, hand] + pose.turns[:, hand] @ palm], axis=1)


def _build(puppet: Puppet, side: str) -> tuple[Array, Array]:
    """An arm's (S,) radii, and its palm."""
    lower, hand = puppet[f"lowerarm_{side}"], puppet[f"hand_{side}"]
    forearm = puppet.heads[hand] - puppet.heads[lower]
    skin = puppet.vertices[puppet.skin_of(puppet.below(lower))] - puppet.heads[lower]
    places, distances = skin @ forearm / (forearm @ forearm), np.linalg.norm(np.cross(skin, unit(forearm)), axis=1)
    radii = [
        np.percentile(near, 30) if len(near := distances[abs(places - s) < 0.3]) else 0.03 for s in (*STATIONS, 1.3)
    ]
    return np.minimum(radii, np.linalg.norm(forearm) / 2), 0.4 * forearm


class _Arm:
    def __init__(self, pose: Pose, performance: Pose, side: str, hulls: list[_Hull]) -> None:
        puppet = pose.puppet
        self.pose, self.side, self.hulls = pose, side, hulls
        self.joints = [puppet[f"{part}_{side}"] for part in LIMBS[0]]
        radii, self.palm = _build(puppet, side)
        rest = Pose(puppet, np.tile(np.eye(3), (1, len(puppet.names), 1, 1)), puppet.middle("thigh")[None])
        at_rest = [hull.depths(rest, rest.heads(), _stations(rest, rest.heads(), side, self.palm))[0] for hull in hulls]
        self.margins = [np.minimum(GIVE * radii, -depths) for depths in at_rest]  # what touches at rest may touch
        self.skin = puppet.outline(puppet.below(self.joints[1]), 14)
        self.held = np.isin(puppet.weights[self.skin].argmax(axis=1), puppet.below(self.joints[2]))
        self.props = self.held & (
            np.linalg.norm(puppet.vertices[self.skin] - puppet.heads[self.joints[2]], axis=1) > 0.3
        )
        # The way out is the performer's: theirs are never inside, so it cannot flip from one frame to the next.
        heads, body = performance.heads(), performance.puppet
        stations = _stations(performance, heads, side, _build(body, side)[1])
        self.floor = (stations[:, -1, 2] - 0.06).clip(0, HOVER)
        self.ways_out = {}
        for core in {hull.core for hull in hulls}:
            start, end = (heads[:, body[name], None] for name in core)
            along = dot(stations - start, unit(end - start)).clip(max=np.linalg.norm(end - start, axis=2) + 0.08)
            self.ways_out[core] = unit(stations - start - unit(end - start) * along[..., None])

    def shorten(self, rate: float) -> None:
        """A long arm that swings past the floor bends, as no small turn lifts a hand that is straight below."""
        pose, (_, elbow, wrist) = self.pose, self.pose.puppet.heads[self.joints]
        beyond = (pose.puppet.vertices[self.skin] - (elbow + wrist) / 2) @ (wrist - elbow) > 0
        hand, below = self.skin[beyond & ~self.props], pose.puppet.below(self.joints[2])
        for _ in range(2 if len(hand) else 0):
            lift = envelope((self.floor - pose.skin(hand)[..., 2].min(axis=1)).clip(0), round(2 * EASING * rate))
            turns, lifted = pose.turns.copy(), lift > 0
            two_bone_ik(pose, LIMBS[0], self.side, pose.heads()[:, self.joints[2]] + np.outer(lift, (0, 0, 1)))
            followed = pose.turns[:, self.joints[1]] @ turns[:, self.joints[1]].swapaxes(1, 2)
            pose.turn(below, followed)
            pose.turns[~lifted] = turns[~lifted]

    def give_way(self, rate: float) -> None:
        pose, puppet = self.pose, self.pose.puppet
        for _ in range(ROUNDS):
            heads = pose.heads()
            shoulder, elbow, wrist = heads[:, self.joints, None].swapaxes(0, 1)
            points, ways, depths = self._intrusions(heads)
            if depths.max() < 0.002:
                return
            axis = pose.turns[:, self.joints[0]] @ hinge(puppet, LIMBS[0], self.side)
            at_wrist = np.r_[np.zeros(len(STATIONS) + 1), self.props][:, None]
            by_elbow = dot(np.cross(points - elbow, ways), axis[:, None])[..., None]
            slopes = np.concatenate(
                [np.cross(points - shoulder, ways), by_elbow, np.cross(points - wrist, ways) * at_wrist], axis=2
            )
            steps = slopes * EASE * (depths / (dot(slopes, slopes * EASE) + 0.002))[..., None]
            step = np.einsum("fs,fsa->fa", depths**2, steps) / ((depths**2).sum(axis=1, keepdims=True) + 1e-12)
            step /= np.hypot(1, np.linalg.norm(step, axis=1, keepdims=True) / LARGEST_STEP)
            # Smoothed as the arm feels them, so that a spin does not blur them.
            turn = pose.turns[:, self.joints[0]]
            at_shoulder, at_hand = (
                rotated(turn, smoothed(rotated(turn.swapaxes(1, 2), part), EASING * rate))
                for part in (step[:, :3], step[:, 4:])
            )
            upper, lower = unit(elbow - shoulder)[:, 0], unit(wrist - elbow)[:, 0]
            flexion = np.arctan2(dot(np.cross(upper, lower), axis), dot(upper, lower))
            flex = smoothed(step[:, 3], EASING * rate).clip(-flexion.clip(0), (LARGEST_FLEX - flexion).clip(0))
            for joint, rotvecs in zip(self.joints[::-1], (at_hand, axis * flex[:, None], at_shoulder)):
                pose.turn(puppet.below(joint), matrices_from_rotvecs(rotvecs))

    def _intrusions(self, heads: Array) -> tuple[Array, Array, Array]:
        """(F, S, 3) points, their (F, S, 3) ways out, and their (F, S) depths: the stations, then the skin."""
        stations, skin = _stations(self.pose, heads, self.side, self.palm), self.pose.skin(self.skin)
        deepest, ways = np.zeros(stations.shape[:2]), np.zeros(stations.shape)
        for hull, margins in zip(self.hulls, self.margins):
            depths = (hull.depths(self.pose, heads, stations) + margins).clip(0)
            deepest, ways = np.maximum(deepest, depths), ways + self.ways_out[hull.core] * depths[..., None]
        return (
            np.concatenate([stations, skin], axis=1),
            np.concatenate([unit(ways), np.broadcast_to((0, 0, 1), skin.shape)], axis=1),
            np.concatenate([deepest, (self.floor[:, None] - skin[..., 2]).clip(0)], axis=1),
        )
