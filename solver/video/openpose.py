"""A folder of OpenPose's JSON, with a file for each frame."""

import json
import re
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..storage.versioned_files import reading
from .keypoints import KEYPOINTS, LIMB_JOINTS
from .networks import Region
from .person_tracking import COASTING, FEWEST_SECONDS, GATE, Filter

COCO = (
    "nose eye_l eye_r ear_l ear_r shoulder_l shoulder_r elbow_l elbow_r wrist_l wrist_r hip_l hip_r knee_l knee_r "
    "ankle_l ankle_r"
)
FEET, UPPER = "toe_l - heel_l toe_r - heel_r", "nose - shoulder_r elbow_r wrist_r shoulder_l elbow_l wrist_l"
LOWER = "hip_r knee_r ankle_r hip_l knee_l ankle_l eye_r eye_l ear_r ear_l"
ORDERS = {  # by the count of points
    17: COCO,
    18: f"{UPPER} {LOWER}",
    25: f"{UPPER} - {LOWER} {FEET}",
    26: f"{COCO} - - - toe_l toe_r - - heel_l heel_r",
    133: f"{COCO} {FEET}",
}
BODY_25B = f"{COCO} - - {FEET}"
SURE = 0.6  # the confidence that OpenPose gives a plain keypoint


def numbered_files(folder: Path) -> dict[int, Path]:
    """Return the folder's files in order, by the last number in their names."""
    files = [path for path in folder.iterdir() if path.suffix.lower() == ".json" and not path.name.startswith(".")]
    numbers = [int(found[-1]) if (found := re.findall(r"\d+", path.stem)) else -1 for path in files]
    if not files or min(numbers) < 0 or len(set(numbers)) < len(files) or np.ptp(numbers) > 20 * len(files):
        raise FleshoutError(f"{folder} does not hold one numbered JSON file for each frame; give one camera's folder.")
    return dict(sorted(zip(numbers, files)))


def read_openpose(folder: Path, rate: float, first: int | None = None) -> tuple[int, list[dict[int, Array]]]:
    """Return the count of frames, and for each person their (K, 6) values by frame, as `even_view` takes them.

    Frames count from the file number `first`, which by default is the folder's lowest.
    """
    files = numbered_files(folder)
    first = min(files) if first is None else first
    frames: dict[int, list[Array]] = {}
    for number, path in files.items():
        with reading(path, "OpenPose"):
            persons = filter(None, json.loads(path.read_bytes())["people"])  # Pose2Sim writes {} for one that is unseen
            listed = (person["pose_keypoints_2d"] for person in persons)
            people = (np.array(each, float).reshape(-1, 3) for each in listed if each)
            frames[number - first] = [np.where(np.isfinite(each).all(axis=1)[:, None], each, 0) for each in people]
    everyone = [person for people in frames.values() for person in people]
    if len(counts := {len(person) for person in everyone}) > 1 or not counts <= set(ORDERS):
        raise FleshoutError(
            f"{folder} has {max(counts)} points a person; give BODY_25, BODY_25B, COCO or HALPE keypoints."
        )
    names = (
        BODY_25B if counts == {25} and _is_body_25b(np.array(everyone)) else ORDERS[max(counts, default=17)]
    ).split()
    return max(frames) + 1, _followed(
        {frame: [_renamed(each, names) for each in frames[frame]] for frame in frames}, rate
    )


def _is_body_25b(people: Array) -> bool:
    """In BODY_25, point 1 is midway between points 2 and 5, and 8 between 9 and 12."""
    ends, middles = people[:, [[2, 5], [9, 12]]], people[:, [1, 8]]
    misses = np.linalg.norm(ends[..., :2].mean(axis=2) - middles[..., :2], axis=2) / (
        np.ptp(ends[..., :2], axis=2).sum(axis=2) + 1
    )
    usable = np.minimum(ends[..., 2].min(axis=2), middles[..., 2]) > 0
    return bool(usable.any() and np.median(misses[usable]) > 0.2)


def _renamed(person: Array, names: list[str]) -> Array:
    values = np.full((len(KEYPOINTS), 6), np.nan)
    values[:, 2] = 0
    for name, (x, y, confidence) in zip(names, person):
        if name in KEYPOINTS and confidence > 0:
            values[KEYPOINTS.index(name), :3] = x, y, min(1, confidence / SURE)
    return values


def _followed(frames: dict[int, list[Array]], rate: float) -> list[dict[int, Array]]:
    tracks, sizes = list[tuple[Filter, dict[int, Array]]](), list[float]()
    for frame, people in frames.items():
        people = [person for person in people if (person[:LIMB_JOINTS, 2] > 0).sum() > 3]
        boxes = [np.nanpercentile(person[:, :2], (0, 100), axis=0) for person in people]
        regions = [Region(box.mean(axis=0), 1.5 * np.ptp(box, axis=0).max() + 1) for box in boxes]
        near = [
            number for number, (_, found) in enumerate(tracks) if frame - next(reversed(found)) < 2 * COASTING * rate
        ]
        pairs = [(tracks[t][0].surprise(region, frame / rate), t, n) for t in near for n, region in enumerate(regions)]
        owners = dict[int, int]()
        for surprise, track, person in sorted(pairs):
            if surprise < 2 * GATE and person not in owners and track not in owners.values():
                owners[person] = track
        for number, (values, region) in enumerate(zip(people, regions)):
            if number not in owners:
                owners[number] = len(tracks)
                tracks.append((Filter(region, frame / rate), {}))
                sizes.append(0)
            tracks[owners[number]][0].update(region, frame / rate)
            tracks[owners[number]][1][frame] = values
            sizes[owners[number]] += region.side
    ranked = (tracks[number][1] for number in np.argsort(sizes)[::-1])
    return [found for found in ranked if len(found) >= min(FEWEST_SECONDS * rate, len(frames))]
