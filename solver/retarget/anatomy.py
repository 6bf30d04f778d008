"""Find a bone map from a skeleton's shape, the skin that it carries and, where they help, its names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..capture.take import UP_AXES
from ..geometry.vectors import dot, unit
from .bone_map import NEEDED, BoneMap
from .character import Character
from .names import means, rigify_map

NAMED, FORKED, NO_END_BONE, SKIPPED = 1.5, 1.5, -1.0, -0.4  # what each adds to a limb's merit
LONGEST_SKIP = 3  # bones within one half of a limb
ONE_SIDED = 0.7  # the balance of the skin under a bone, from 0 for even to 1


@dataclass(frozen=True)
class Limb:
    upper: int
    lower: int
    end: int | None  # the hand or the foot


def find_bone_map(character: Character) -> BoneMap:
    """As much as can be found; on what is no humanoid, it lacks some of the needed joints."""
    best = rigify_map(character.bones.tolist())
    for up in ("+Z", "+Y", "-Y", "-Z", "+X", "-X"):
        if set(NEEDED) <= set(best):
            break
        found = _Anatomy(character, np.array(UP_AXES[up], float)).bone_map()
        best = found if up == "+Z" or set(NEEDED) <= set(found) else best
    return best


class _Anatomy:
    """Lengths are shares of the height, with Z up, the lowest skin at zero and the two sides along X."""

    def __init__(self, character: Character, axes: Array) -> None:
        self.character, self.names, self.lineage = character, character.bones.tolist(), character.lineage
        self.loads = self.lineage @ character.masses
        vertices, heads = character.vertices @ axes.T, character.heads @ axes.T
        heights = vertices[character.shares.any(axis=1), 2] if character.shares.any() else vertices[:, 2]
        height = max(np.ptp(heights), 1e-9)
        across, middle = self._mirror(heads / height)
        turn = np.array([across, np.cross((0, 0, 1), across), (0, 0, 1)])
        origin = np.array([*middle[:2] * height, heights.min()])
        self.vertices, self.heads = ((points - origin) @ turn.T / height for points in (vertices, heads))
        balance = self.lineage @ character.by_bone(np.sign(self.vertices[:, 0])) / self.loads.clip(1e-12)
        self.sides = np.sign(balance) * (np.abs(balance) > ONE_SIDED)
        self.parents = character.parents.copy()
        self._adopt_feet()

    def bone_map(self) -> BoneMap:
        legs = {side: self._best_limb(side, None) for side in (1, -1)}
        arms = {side: self._best_limb(side, leg) if leg else None for side, leg in legs.items()}
        limbs = [limb for limb in (*legs.values(), *arms.values()) if limb]
        found, left = (self._trunk(*limbs) if len(limbs) == 4 else {}), self._left_side(legs)
        for side, name in ((left, "l"), (-left, "r")):
            parts: dict[str, int | None] = {}
            if leg := legs[side]:
                parts |= {"thigh": leg.upper, "calf": leg.lower, "foot": leg.end, "ball": self._ball(leg)}
            if arm := arms[side]:
                above = [bone for bone in self._ancestors(arm.upper) if self.sides[bone] == side]
                parts |= {"upperarm": arm.upper, "lowerarm": arm.lower, "hand": arm.end} | self._fingers(arm)
                parts |= {"clavicle": above[-1] if above else None}
            found |= {f"{part}_{name}": bone for part, bone in parts.items() if bone is not None}
        return {joint: self.names[bone] for joint, bone in found.items()}

    def _mirror(self, heads: Array) -> tuple[Array, Array]:
        """The (3,) direction from one side to the other and a point between, by the bones that come in pairs."""
        used, depths = np.flatnonzero(self.loads > 0), self.lineage.sum(axis=0)
        apart = heads[used, None] - heads[used]
        alike = np.abs(np.log(self.loads[used, None] / self.loads[used])) < 0.7
        alike &= (depths[used, None] == depths[used]) & (np.abs(apart[..., 2]) < 0.02)
        flat = apart[..., 0] + 1j * apart[..., 1]
        weights = alike * np.abs(flat) * np.minimum(self.loads[used, None], self.loads[used]) + 1e-20
        angle = np.angle((weights * np.exp(2j * np.angle(flat))).sum()) / 2
        weights *= np.cos(np.angle(flat) - angle) ** 50
        middle = weights.sum(axis=1) @ heads[used] / weights.sum() if len(used) else np.zeros(3)
        return np.array([np.cos(angle), np.sin(angle), 0]), middle

    def _adopt_feet(self) -> None:
        """A foot that is also its leg's IK target hangs on the root; give it to the bone whose skin it meets."""
        loose = (self.sides != 0) & (self.sides[self.parents] * (self.parents >= 0) == 0) & (self.heads[:, 2] < 0.15)
        for foot in np.flatnonzero(loose & (self.character.masses > 0)):
            others = (self.sides == self.sides[foot]) & ~self.lineage[foot] & (self.heads[:, 2] > self.heads[foot, 2])
            if len(skin := np.flatnonzero(self.character.carried_by(others) > 0.5)):
                nearest = skin[np.linalg.norm(self.vertices[skin] - self.heads[foot], axis=1).argmin()]
                self.parents[foot] = self.character.carriers[nearest, self.character.shares[nearest].argmax()]
                self.lineage = self.lineage | np.outer(self.lineage[:, self.parents[foot]], self.lineage[foot])

    def _ancestors(self, bone: int) -> list[int]:
        """Nearest first."""
        parent = int(self.parents[bone])
        return [parent, *self._ancestors(parent)] if parent >= 0 else []

    @cached_property
    def _children(self) -> list[list[int]]:
        """Those under which there is skin."""
        return [np.flatnonzero((self.parents == bone) & (self.loads > 0)).tolist() for bone in range(len(self.names))]

    def _skin(self, bones: Array) -> Array:
        """(N, 3) the vertices that the (B,) chosen bones move most."""
        weights = self.character.carried_by(bones)
        return self.vertices[weights >= weights.max() / 2]

    def _far_end(self, bone: int) -> Array:
        skin = self._skin(self.lineage[bone])
        distances = np.linalg.norm(skin - self.heads[bone], axis=1)
        return skin[distances >= 0.85 * distances.max()].mean(axis=0)

    def _best_limb(self, side: int, leg: Limb | None) -> Limb | None:
        """A leg, or the arm on the side of the `leg` that is given."""
        usable = (self.sides == side) & (self.loads > 0.002)
        usable &= ~self.lineage[leg.upper] & ~self.lineage[:, leg.upper] if leg else True
        best, found = -np.inf, None
        for lower in np.flatnonzero(usable).tolist():
            uppers = [bone for bone in self._ancestors(lower)[: LONGEST_SKIP + 1] if usable[bone]]
            below = np.flatnonzero(self.lineage[lower] & (self.loads > 0)).tolist()
            ends = [bone for bone in below if lower in self._ancestors(bone)[: LONGEST_SKIP + 1]]
            far_end = self._far_end(lower) if uppers else np.zeros(3)
            for limb in (Limb(upper, lower, end) for upper in uppers for end in (*ends, None)):
                merit = self._merit(limb, far_end, leg)
                best, found = (merit, limb) if merit > best else (best, found)
        if found and leg and found.end is not None and not means(self.names[found.end], "hand"):
            reach = np.linalg.norm(
                self.heads[self._children[self.parents[found.end]]] - self.heads[found.lower], axis=1
            )
            if (reach > 0.8 * reach.max()).sum() > 2:  # fingers that start at the forearm
                return Limb(found.upper, found.lower, None)
        return found

    def _merit(self, limb: Limb, far_end: Array, leg: Limb | None) -> float:
        joints = (limb.upper, limb.lower, limb.end)
        top, middle, end = (far_end if bone is None else self.heads[bone] for bone in joints)
        first, second = np.linalg.norm([middle - top, end - middle], axis=1) + 1e-6
        if leg:
            if top[2] < self.heads[leg.upper, 2] + 0.05 or first + second < 0.08:
                return -np.inf
            merit = FORKED * (limb.end is not None and len(self._children[limb.end]) > 1) - (abs(top[0]) < 0.04)
        else:
            if end[2] > 0.25 or top[2] - end[2] < 0.6 * (first + second):
                return -np.inf
            merit = -8 * end[2]
        above = [bone for bone in self._ancestors(limb.upper) if self.sides[bone] == self.sides[limb.upper]]
        merit -= 6 * self.character.masses[above].sum() / self.loads[limb.upper] * (not leg)
        merit += 2 * np.log(first + second) - 3 * np.log(first / second) ** 2 + np.log(self.loads[limb.upper]) / 2
        parts = ("upperarm", "lowerarm", "hand") if leg else ("thigh", "calf", "foot")
        merit += sum(NO_END_BONE if b is None else NAMED * means(self.names[b], part) for b, part in zip(joints, parts))
        for start, stop in ((limb.upper, limb.lower), (limb.lower, limb.end)):
            if stop is not None and (skipped := self.character.between(start, stop)):
                line = self.heads[stop] - self.heads[start]
                astray = np.linalg.norm(np.cross(self.heads[skipped] - self.heads[start], line), axis=1)
                merit += SKIPPED * len(skipped) - 15 * astray.sum() / (line @ line + 1e-12)
        return float(merit)

    def _left_side(self, legs: dict[int, Limb | None]) -> int:
        """By the toes, which point ahead, or else by the names."""
        feet = [leg.end for leg in legs.values() if leg and leg.end is not None]
        ahead = -sum(self._far_end(foot)[1] - self.heads[foot, 1] for foot in feet)
        named = sum(side * (means(name, "l") - means(name, "r")) for side, name in zip(self.sides, self.names))
        return 1 if ahead + 0.03 * np.sign(named) >= 0 else -1

    def _ball(self, leg: Limb) -> int | None:
        if leg.end is None:
            return None
        low = [bone for bone in self._children[leg.end] if self.heads[bone, 2] <= self.heads[leg.end, 2] + 0.01]
        return max(low, key=lambda bone: (means(self.names[bone], "ball"), self.loads[bone]), default=None)

    def _trunk(self, *limbs: Limb) -> dict[str, int]:
        thighs, arms = [limb.upper for limb in limbs[:2]], [limb.upper for limb in limbs[2:]]
        hips, shoulders = self.heads[thighs, 2].mean(), self.heads[arms, 2].mean()
        central = (self.sides == 0) & (self.loads > 0)
        high = central & (self.heads[:, 2] > shoulders - 0.15 * (shoulders - hips)) & ~self.lineage[:, arms].any(axis=1)
        high &= np.abs(self.heads[:, 1] - self.heads[arms, 1].mean()) < 0.15
        found: dict[str, int] = {}
        if high.any():
            neck = max(np.flatnonzero(high), key=lambda bone: self.lineage[bone] @ self.character.by_bone(self._above))
            skull = np.flatnonzero(self.lineage[neck] & central & (self.loads > 0.55 * self.loads[neck])).tolist()
            named = [bone for bone in np.flatnonzero(self.lineage[neck]).tolist() if means(self.names[bone], "head")]
            found["head"] = named[0] if named else skull[-1]
            found |= {"neck_01": int(neck)} if neck != found["head"] else {}
        path = self._ancestors(int(neck) if found else arms[0])[::-1]
        path = [bone for bone in path if central[bone]]
        raised = [bone for bone in path if self.heads[bone, 2] > hips / 2 or self.character.masses[bone] > 0.02]
        common = [bone for bone in self._ancestors(thighs[0]) if self.lineage[bone, thighs[1]]]
        pelvis = next((bone for bone in (*common[:1], *raised) if self.heads[bone, 2] > hips / 2), None)
        if pelvis is None and not common:
            return found
        found["pelvis"] = common[0] if pelvis is None else pelvis
        spine = [bone for bone in raised if not self.lineage[bone, found["pelvis"]]]
        places = {"spine_02": len(spine) // 2, "spine_01": 0, "spine_03": len(spine) - 1}
        return found | {joint: spine[n] for n, joint in {n: joint for joint, n in places.items()}.items() if spine}

    @cached_property
    def _above(self) -> Array:
        """(V,) a weight that tells a head from a cape that hangs from the same shoulders."""
        return self.vertices[:, 2] ** 4

    def _fingers(self, arm: Limb) -> dict[str, int]:
        hand = arm.lower if arm.end is None else arm.end
        skinned = self.lineage @ self.character.by_bone(self.character.skinned) > 0
        tips = [bone for bone in np.flatnonzero(self.lineage[hand] & (self.loads > 0)) if not self._children[bone]]
        paths = [[*self.character.between(hand, tip), int(tip)] for tip in tips if tip != hand]
        chains = [[bone for bone in path if sum(bone in other for other in paths) == 1] for path in paths]
        chains = [[bone for bone in chain if not means(self.names[bone], "palm")] for chain in chains]
        named = {f: c for f in FINGERS for c in chains if c and means(self.names[c[0]], f)}
        chains = [chain for chain in chains if len(chain) > 1 and skinned[chain[0]]]
        if not named and len(chains) > 1:
            bases, along = self.heads[[c[0] for c in chains]], unit(self.heads[hand] - self.heads[self.parents[hand]])
            thumb = dot(self.heads[[chain[1] for chain in chains]], along).argmin()
            across = np.linalg.norm(np.cross(self.heads[[c[1] for c in chains]] - bases[thumb], along), axis=1)
            across[thumb] = -1
            named = dict(zip(FINGERS, (chains[n] for n in across.argsort())))
        found: dict[str, int] = {}
        for finger, chain in named.items():
            lengths = np.linalg.norm(np.diff(self.heads[chain], axis=0), axis=1)
            metacarpal = finger != "thumb" and len(chain) > 3 and lengths[0] > 1.4 * lengths[1]
            found |= {f"{finger}_0{number}": bone for number, bone in enumerate(chain[int(metacarpal) :][:3], 1)}
        return found
