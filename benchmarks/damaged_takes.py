"""The ways in which a take or its options go wrong, for `verdicts.py`. Each gives a take and its options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.capture.take import Take
from fleshout.solver.options import Options
from fleshout.solver.performer import write_performer
from fleshout.solver.solution import Solution

KEEP_LABELS = Options(relabel=False)
ARM = ("upperarm", "lowerarm", "hand")
LEG = ("thigh", "calf", "foot", "ball")


@dataclass(frozen=True)
class Sound:
    """A take that solves well, to be damaged."""

    solution: Solution
    stranger: Solution  # someone else, in another take
    folder: Path  # for files that options name
    rng: np.random.Generator

    @property
    def take(self) -> Take:
        """The fitted markers, in metres in the scene."""
        solution = self.solution
        return solution.stage.scene_take(solution.take.select(solution.labels[: len(solution.sites)]))

    @property
    def points(self) -> Array:
        return self.take.points.copy()

    def columns_on(self, parts: tuple[str, ...], side: str = "") -> Array:
        """Return the columns of the markers that those parts of the body carry."""
        performer = self.solution.performer
        _, weights, _ = performer.rest_markers(list(self.solution.sites))
        bones = performer.body.joint_names[weights.argmax(axis=1)]
        return np.flatnonzero([bone.startswith(parts) and bone.endswith(side) for bone in bones])

    def with_points(self, points: Array) -> Take:
        return replace(self.take, points=points.astype(np.float32))

    def shuffled(self, count: int) -> Take:
        """Pass the labels of so many markers round among them."""
        points = self.points
        columns = self.rng.permutation(points.shape[1])[:count]
        points[:, columns] = points[:, np.roll(columns, 1)]
        return self.with_points(points)

    def crossed(self, parts: tuple[str, ...], rows: slice = slice(None)) -> Take:
        """Exchange the labels of the left and the right of those parts."""
        rest, _, _ = self.solution.performer.rest_markers(list(self.solution.sites))
        points = self.points
        right = list(self.columns_on(parts, "_r"))
        for left in self.columns_on(parts, "_l")[: len(right)]:
            twin = right.pop(int(np.linalg.norm(rest[right] - rest[left] * (-1, 1, 1), axis=1).argmin()))
            points[rows, [left, twin]] = points[rows, [twin, left]]
        return self.with_points(points)

    def towards_joints(self, share: float) -> Take:
        """Move each marker by that share of the way to its nearest joint."""
        solution = self.solution
        rest, _, _ = solution.performer.rest_markers(list(solution.sites))
        rest_joints = solution.performer.body.rest_joints(solution.performer.shape)
        nearest = np.linalg.norm(rest[:, None] - rest_joints, axis=2).argmin(axis=1)
        return self.with_points(self.points + share * (solution.joints()[:, nearest] - self.points))

    def with_anothers(self, parts: tuple[str, ...], side: str) -> Take:
        """Take those parts from someone who does the same, out of step and at arm's length."""
        points = self.points
        columns = self.columns_on(parts, side)
        points[:, columns] = points[::-1, columns] + np.array([0.4, 0.4, 0])
        return self.with_points(points)

    def left_behind(self, parts: tuple[str, ...], side: str) -> Take:
        """Hold those parts' markers where they start, as if their labels were on equipment."""
        points = self.points
        columns = self.columns_on(parts, side)
        points[:, columns] = np.nanmean(points[:10, columns], axis=0) + np.array([0.2, 0.2, 0])
        return self.with_points(points)

    def cloud(self, wander: float) -> Take:
        """Return random points in a person's space, each of which wanders by so many metres."""
        frames, count, _ = self.points.shape
        places = self.rng.uniform((-0.4, -0.4, 0), (0.4, 0.4, 1.8), (count, 3))
        phases = self.rng.uniform(0, 2 * np.pi, (count, 3))
        return self.with_points(places + wander * np.sin(np.linspace(0, 6, frames)[:, None, None] + phases))

    def as_stranger(self) -> Options:
        path = self.folder / "stranger.json"
        write_performer(self.stranger.performer, path)
        return Options(performer=str(path))

    def sized(self, height: float | None = None, mass: float | None = None) -> Options:
        """Return options with the true height or mass times a factor."""
        performer = self.solution.performer
        return Options(height=height and height * performer.height, mass=mass and mass * performer.mass)

    def middle_third(self) -> slice:
        return slice(self.solution.frame_count // 3, 2 * self.solution.frame_count // 3)

    def anonymous(self, take: Take) -> Take:
        return replace(take, labels=tuple(f"*{number}" for number in range(len(take.labels))))

    def other_layout(self) -> Options:
        return Options(layout="vicon-53" if self.solution.performer.layout == "cmu" else "cmu")


DAMAGES: dict[str, Callable[[Sound], tuple[Take, Options]]] = {
    "all labels shuffled": lambda sound: (sound.shuffled(len(sound.take.labels)), Options()),
    "all labels shuffled and kept": lambda sound: (sound.shuffled(len(sound.take.labels)), KEEP_LABELS),
    "8 labels shuffled and kept": lambda sound: (sound.shuffled(8), KEEP_LABELS),
    "3 labels shuffled and kept": lambda sound: (sound.shuffled(3), KEEP_LABELS),
    "legs exchanged and kept": lambda sound: (sound.crossed(LEG), KEEP_LABELS),
    "arms exchanged and kept": lambda sound: (sound.crossed(ARM), KEEP_LABELS),
    "feet exchanged and kept": lambda sound: (sound.crossed(("foot", "ball")), KEEP_LABELS),
    "legs crossed for a third": lambda sound: (sound.crossed(LEG, sound.middle_third()), Options()),
    "arms crossed for a third and kept": lambda sound: (sound.crossed(ARM, sound.middle_third()), KEEP_LABELS),
    "inches for centimetres": lambda sound: (sound.with_points(sound.points * 100), Options(units="in")),
    "centimetres for inches": lambda sound: (sound.with_points(sound.points / 0.0254), Options(units="cm")),
    "scaled by 1.4": lambda sound: (sound.with_points(sound.points * 1.4), Options()),
    "on its side": lambda sound: (sound.take, Options(up="+Y")),
    "on its other side": lambda sound: (sound.take, Options(up="-X")),
    "upside down": lambda sound: (sound.take, Options(up="-Z")),
    "floor too high": lambda sound: (sound.take, Options(floor=0.4)),
    "floor too low": lambda sound: (sound.take, Options(floor=-1.0)),
    "another layout": lambda sound: (sound.take, sound.other_layout()),
    "joint centres under skin names": lambda sound: (sound.towards_joints(0.9), Options()),
    "height stretched by 1.3": lambda sound: (sound.with_points(sound.points * (1, 1, 1.3)), Options()),
    "X stretched by 1.5": lambda sound: (sound.with_points(sound.points * (1.5, 1, 1)), Options()),
    "Y shrunk to 0.6": lambda sound: (sound.with_points(sound.points * (1, 0.6, 1)), Options()),
    "another performer": lambda sound: (sound.take, sound.as_stranger()),
    "height given 15% high": lambda sound: (sound.take, sound.sized(height=1.15)),
    "height given 15% low": lambda sound: (sound.take, sound.sized(height=0.85)),
    "mass given in pounds": lambda sound: (sound.take, sound.sized(mass=2.2)),
    "rate 8 times too high": lambda sound: (replace(sound.take, rate=8 * sound.take.rate), Options()),
    "still cloud": lambda sound: (sound.cloud(0.002), Options()),
    "wandering cloud": lambda sound: (sound.cloud(0.05), Options()),
    "wandering cloud, labels kept": lambda sound: (sound.cloud(0.05), KEEP_LABELS),
    "unlabelled cloud": lambda sound: (sound.anonymous(sound.cloud(0.02)), Options()),
    "another's legs": lambda sound: (sound.with_anothers(LEG, ""), Options()),
    "another's arm, labels kept": lambda sound: (sound.with_anothers(ARM, "_l"), KEEP_LABELS),
    "a leg on equipment": lambda sound: (sound.left_behind(LEG, "_r"), Options()),
}
