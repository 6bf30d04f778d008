"""Find people in one picture, and the keypoints of each."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .keypoints import KEYPOINTS, LIMB_JOINTS, MIRRORED
from .networks import Region, detect, load_network, sigmoid

# MediaPipe's number for each keypoint on the left. The one on the right is the next, but for the eye.
LEFT = {"shoulder": 11, "elbow": 13, "wrist": 15, "hip": 23, "knee": 25, "ankle": 27, "heel": 29, "toe": 31, "ear": 7}
NUMBERS = {
    f"{part}_{side}": n + (side == "r") for part, n in (LEFT | {"index": 19, "pinky": 17}).items() for side in "lr"
}
ORDER = [(NUMBERS | {"eye_l": 2, "eye_r": 5, "nose": 0})[name] for name in KEYPOINTS]
CENTRE, TOP, MARGIN = 33, 34, 1.25  # its points for the next frame's region, and the room around them
HEAT_REACH = 3  # cells
# What is worn is read between these pairs of keypoints: across the trunk, on the thighs, shins and upper arms.
PATCHES = ((0, 7), (1, 6), (6, 8), (7, 9), (8, 10), (9, 11), (0, 2), (1, 3))
ABOVE_BELT = [0, 1, 6, 7]
TILES = (0.5, 0.28)  # shares of the picture's longer side


@dataclass(frozen=True, eq=False)
class Detection:
    """Of one person in one picture."""

    points: Array  # (K, 2) pixels
    confidence: Array  # (K,) that each is in view, from zero to one
    solid: Array  # (K, 3) the network's own guess: metres from between the hips, in the picture's axes
    region: Region  # around the whole person
    colours: Array  # (P, 3) of PATCHES, NaN where unseen
    presence: float
    looked_at: Region
    mask: Array  # (M, M) whether each part of that shows the person

    def covers(self, points: Array) -> float:
        """The share of (N, 2) points that are on the person."""
        shares = np.linalg.solve(self.looked_at.axes, (points - self.looked_at.centre).T) + 0.5
        x, y = (shares * len(self.mask)).astype(int).clip(0, len(self.mask) - 1)
        return float((self.mask[y, x] & ((shares > 0) & (shares < 1)).all(axis=0)).mean())

    def distance(self, other: "Detection") -> float:
        """Between the limbs' joints, whichever side each is taken for, as a share of the larger one's region."""
        apart = np.linalg.norm(self.points - np.array([other.points, other.points[MIRRORED]]), axis=2)[:, :LIMB_JOINTS]
        return float(np.median(apart, axis=1).min()) / max(self.region.side, other.region.side)


class PersonDetector:
    def __init__(self, folder: str | None, quick: bool) -> None:
        self._detector, self._quick = load_network("pose_detection", folder), load_network("pose_landmark_full", folder)
        self._careful, self.hurried = load_network("pose_landmark_heavy", folder), quick

    def regions(self, picture: Array) -> list[Region]:
        """Where people may be, likeliest first. The detector sees small ones only in a tile of the picture."""
        size = np.array(picture.shape[1::-1])
        tiles = [Region(size / 2, size.max())]
        for side in size.max() * np.array(TILES):
            x, y = (np.linspace(0, 1, 2 * max(1, int(np.ceil(1.25 * each / side - 0.25))) + 1)[1::2] for each in size)
            spans = [
                (share - 0.5) * max(each - side, 0) / max(np.ptp(share), 1e-9) + each / 2
                for share, each in zip((x, y), size)
            ]
            tiles += [Region(np.array([a, b]), side) for a in spans[0] for b in spans[1]]
        found = sorted(
            (each for tile in tiles for each in detect(self._detector, picture, tile, 0.35)), key=lambda each: -each[0]
        )
        return [Region.around(points[0], points[1], MARGIN) for _, _, points in found]

    def look(self, picture: Array, region: Region, quick: bool = False) -> Detection:
        network = self._quick if quick else self._careful
        values, presence, mask, heat, solid = network.run(picture, region)
        values = values.reshape(-1, 5)
        points = region.to_picture(_sharpened(values[:, :2] / network.pixels, heat))
        inside = ((points >= 0) & (points < picture.shape[1::-1])).all(axis=1)
        confidence, solid = (sigmoid(values[:, 3:]).min(axis=1) * inside)[ORDER], solid.reshape(-1, 3)[ORDER]
        solid[:, :2] = solid[:, :2] @ region.axes.T / region.side
        colours = _colours(picture, points[ORDER], confidence)
        return Detection(
            points[ORDER],
            confidence,
            solid,
            Region.around(points[CENTRE], points[TOP], MARGIN),
            colours,
            presence.item(),
            region,
            mask[2::4, 2::4, 0] > 0,
        )


def _sharpened(shares: Array, heat: Array) -> Array:
    """(N, 2) places, moved to the centre of their (H, H, N) heat where that is clear."""
    steps, size = np.indices((2 * HEAT_REACH + 1,) * 2).reshape(2, -1).T - HEAT_REACH, len(heat)
    cells = (shares * size).astype(int)[:, None] + steps
    x, y = np.moveaxis(cells.clip(0, size - 1), 2, 0)
    weights = sigmoid(heat[y, x, np.arange(len(shares))[:, None]]) * ((cells >= 0) & (cells < size)).all(axis=2)
    centres = (cells * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True).clip(1e-9) / size
    return np.where(weights.max(axis=1, keepdims=True) > 0.5, centres, shares)


def _colours(picture: Array, points: Array, confidence: Array) -> Array:
    starts, ends = np.transpose(PATCHES)
    places = points[starts, None] + np.linspace(0.2, 0.8, 9)[:, None] * (points[ends] - points[starts])[:, None]
    x, y = np.moveaxis(places.clip(0, np.array(picture.shape[1::-1]) - 1).astype(int), 2, 0)
    return np.where(
        np.minimum(confidence[starts], confidence[ends])[:, None] > 0.5, np.median(picture[y, x], axis=1) / 255, np.nan
    )
