"""Give the tracker the motion of the parts that wear no markers, as solver/invention/ poses them.

Their angles become targets, which are far softer than markers. So what is marked stays on its markers.
"""

from collections.abc import Callable, Collection
from fnmatch import fnmatch
from functools import partial

import numpy as np

from ..arrays import Array
from ..geometry.filters import eased, resampled
from ..invention.balanced_torso import balance_trunk, hang_pelvis, level_head, stand_pelvis
from ..invention.foot_paths import FootPath, is_seated, plan_feet
from ..invention.gait_signals import trend
from ..invention.leg_posing import pose_leg
from ..invention.posed_body import SIDE_SIGNS, PosedBody, hips_of
from ..invention.swinging_arms import relax_forearm, swing_arm
from ..invention.unmarked_parts import UnmarkedParts
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.targets import AngleTargetTerm, PointTargetTerm
from ..priors.probes import LIMBS, PROBES
from .pose_tracker import PoseTracker

# The angles that are set for each part. A single leg, a shank and a foot are left to the infiller, which has the rest
# of the legs to go by.
FOREARM_ANGLES = ("elbow_{}.*", "forearm_{}.*", "wrist_{}.*")
ANGLES = {
    "pelvis": ("spine_*",),
    "trunk": ("spine_*", "clavicle_*"),
    "head": ("neck_*", "head.*"),
    "arm": ("shoulder_{}.*", *FOREARM_ANGLES),
    "forearm": FOREARM_ANGLES,
    "leg": ("hip_{}.*", "knee_{}.*", "ankle_{}.*", "toes_{}.*"),
}
ANGLE_SIGMA = 0.03  # radians; the pose prior then moves a limb by about a hundredth of the way to its own pose
PELVIS_SIGMA = 0.1  # radians, at the joints next to an unmarked pelvis, whose bend the markers partly show
GLIMPSE_SECONDS = 0.5  # over which an invented part gives way to the few frames that show it
SEAT_SMOOTHING = 1.5  # seconds; unmarked hips on a seat do not follow the chest's quicker motion
SEAT_SIGMA = 0.02  # metres
SEAT_STEPS = 2


class Inventor:
    """Pose a take's unmarked parts, each after those that it goes by: the torso, the legs, and then the arms."""

    def __init__(self, tracker: PoseTracker, unmarked: UnmarkedParts) -> None:
        self._tracker = tracker
        self._unmarked = unmarked
        self._skeleton = tracker.points.skeleton
        self._feet: list[FootPath] = []  # in every frame of the take
        self._marked_legs = [side for side in SIDE_SIGNS if f"leg_{side}" not in unmarked]
        self.has_only_legs = "pelvis" in unmarked and "trunk" in unmarked and bool(self._marked_legs)
        self.parts = [part for part in unmarked.names if part.partition("_")[0] in ANGLES]
        if not unmarked.includes_both_legs:
            self.parts = [part for part in self.parts if not part.startswith("leg")]

    @property
    def angles(self) -> Array:
        """The (A,) mask of the angles that it sets."""
        return self._angles_of(self.parts)

    @property
    def probes(self) -> Array:
        """The (P,) mask of the probes that it places."""
        names = [name for part in self.parts for name in LIMBS.get(part, ())]
        names += [part.replace("forearm", "wrist") for part in self.parts]
        return np.isin(PROBES, names)

    def invent_torso_and_legs(self) -> None:
        if self.has_only_legs:
            self._invent(["pelvis"], partial(stand_pelvis, sides=self._marked_legs), PELVIS_SIGMA)
        elif "pelvis" in self.parts:
            self._invent(["pelvis"], hang_pelvis, PELVIS_SIGMA)
            self._keep_on_seat()
        if "trunk" in self.parts:
            self._invent(["trunk"], balance_trunk)
        if "head" in self.parts:
            self._invent(["head"], level_head)
        if self._unmarked.includes_both_legs:
            times = np.arange(len(self._tracker.observed)) / self._tracker.rate
            has_arms = not any(f"arm_{side}" in self.parts for side in SIDE_SIGNS)
            self._feet = plan_feet(self._posed(), times, has_arms)
            self._invent(["leg_l", "leg_r"], self._pose_legs)

    def invent_arms(self) -> None:
        for side in SIDE_SIGNS:
            if f"arm_{side}" in self.parts:
                self._invent([f"arm_{side}"], partial(swing_arm, side=side))
            if f"forearm_{side}" in self.parts:
                self._invent([f"forearm_{side}"], partial(relax_forearm, side=side))

    def plant_feet(self) -> None:
        """Put invented feet back on their paths, since tracking's last steps move the pelvis a little."""
        if self._feet:
            self._repose(["leg_l", "leg_r"], self._pose_legs)

    def _pose_legs(self, posed: PosedBody) -> None:
        for side, path in zip(SIDE_SIGNS, self._feet):
            pose_leg(posed, side, path.every(self._tracker.stride))

    def _keep_on_seat(self) -> None:
        """Hold unmarked hips nearly still if they are seated, so that the trunk leans about them."""
        tracker = self._tracker
        posed = self._posed()
        if not is_seated(posed):
            return
        hips = hips_of(posed.world()[1])
        seats = resampled(trend(hips, SEAT_SMOOTHING * posed.rate), self._pose_positions())
        on_root = np.eye(1, len(posed.body.parents))
        point = SkinPoints(self._skeleton, posed.shape, hips_of(posed.rest_joints())[None], on_root)
        scales = self._shares(["pelvis"])[:, None] / SEAT_SIGMA
        tracker.priors.append(PointTargetTerm(point, *map(self._skeleton.tensor, (seats[:, None], scales))))
        for _ in range(SEAT_STEPS):
            tracker.step(tracker.stride)

    def _invent(self, parts: list[str], pose: Callable[[PosedBody], None], sigma: float = ANGLE_SIGMA) -> None:
        """Pose those parts, and give the tracker a term that keeps them so."""
        targets = resampled(self._repose(parts, pose), self._pose_positions())
        weights = np.outer(self._shares(parts), self._angles_of(parts)) / sigma**2
        self._tracker.priors.append(AngleTargetTerm(self._skeleton.tensor(targets), self._skeleton.tensor(weights)))

    def _repose(self, parts: list[str], pose: Callable[[PosedBody], None]) -> Array:
        """Change the tracker's poses, except where those parts are glimpsed. Return their (F, A) angles."""
        posed = self._posed()
        pose(posed)
        poses = self._tracker.poses
        changed = self._skeleton.tensor(np.c_[posed.translations, posed.orientations, posed.angles])
        shares = self._skeleton.tensor(self._shares(parts)[:: self._tracker.stride, None])
        if "pelvis" in parts:  # the root moves too, and quaternions do not blend as angles do
            shares = shares.round()
        poses.values[:] = poses.values.lerp(changed, shares)
        return poses.angles.cpu().numpy().copy()

    def _shares(self, parts: Collection[str]) -> Array:
        """Return (F,) weights for every frame of the take, which fall to zero where a marker shows those parts."""
        is_shown = np.any([self._unmarked.glimpses[part] for part in parts], axis=0)
        return 1 - eased(is_shown, GLIMPSE_SECONDS * self._tracker.rate)

    def _angles_of(self, parts: Collection[str]) -> Array:
        patterns = []
        for part in parts:
            kind, _, side = part.partition("_")
            if kind == "pelvis" and self.has_only_legs:
                patterns += [f"hip_{marked}.*" for marked in self._marked_legs]
            else:
                patterns += [pattern.format(side) for pattern in ANGLES[kind]]
        return np.array([any(fnmatch(name, each) for each in patterns) for name in self._skeleton.body.angle_names])

    def _pose_positions(self) -> Array:
        """Return where each of the take's frames is among the tracker's poses."""
        return np.arange(len(self._tracker.observed)) / self._tracker.stride

    def _posed(self) -> PosedBody:
        tracker = self._tracker
        return posed_body(tracker.points, tracker.flesh.shape, tracker.poses, tracker.rate / tracker.stride)


def posed_body(points: SkinPoints, shape: Array, poses: Poses, rate: float) -> PosedBody:
    """Return a copy of the poses, off the device."""
    arrays = [block.cpu().numpy().copy() for block in (poses.translations, poses.orientations, poses.angles)]
    return PosedBody(points.skeleton.body, shape, rate, *arrays)
