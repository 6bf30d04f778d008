"""Read videos or OpenPose folders into each camera's views of people."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError, listed
from ..options import Options
from .camera_model import Camera, cameras_for
from .depth_frames import DepthFrames, read_depth_frames
from .detection import PersonDetector
from .openpose import numbered_files, read_openpose
from .person_tracking import follow_people
from .views import View, even_view

LOOKING_RATE = 30.0  # Hz; a faster clip has only some of its frames looked at
FASTEST = 120.0  # Hz that are solved
LATEST_START = 20  # times its own length; a folder whose numbers start later than that counts something else


@dataclass(frozen=True, eq=False)
class Footage:
    name: str
    rate: float
    first_frame: int
    cameras: list[Camera]
    clips: list[str]  # each camera's file, or "" if it has none
    views: list[list[View]]  # for each camera, of each person
    calibrated: bool
    depth: DepthFrames | None = None
    warnings: tuple[str, ...] = ()


def read_footage(
    sources: Sequence[Path], options: Options, progress: Callable[[str, float], None] = lambda stage, done: None
) -> Footage:
    """Several are of synchronised cameras."""
    if not options.cameras and (len(sources) > 1 or options.depth):
        raise FleshoutError(f"{sources[-1]} needs its camera's calibration; give the TOML file that has it.")
    if len({path.resolve() for path in sources}) < len(sources):
        raise FleshoutError(f"One of {listed(map(str, sources))} is given twice; give each camera's once.")
    if options.cameras and options.lens:
        raise FleshoutError(f"{options.cameras} has the lens already; leave the lens out.")
    if options.floor is not None and not options.cameras:
        raise FleshoutError("The floor's height needs a calibrated camera; leave it out, and it is found by the feet.")
    known = cameras_for(sources, Path(options.cameras)) if options.cameras else [None] * len(sources)
    origin, warnings = _shared_origin(sources)
    read = [
        _keypoints(path, origin, camera, options, progress) if path.is_dir() else _clip(path, camera, options, progress)
        for path, camera in zip(sources, known)
    ]
    rate, first = min(read[0].rate, FASTEST), options.frames[0] if options.frames else 1
    start, count = (max(first, 1) - 1) / read[0].rate, round(min(each.times[-1] for each in read) * rate) + 1
    count -= round(start * rate)
    views = [[even_view(each.camera, p, each.times - start, count, rate) for p in each.people] for each in read]
    depth = None
    if options.depth:
        depth = read_depth_frames(Path(options.depth), read[0].all_times - start, count, rate, read[0].camera.size)
    clips = ["" if path.is_dir() else str(path.absolute()) for path in sources]
    views = [[view for view in own if view.present.any()] for own in views]
    return Footage(
        sources[0].name,
        rate,
        1 + round(start * rate),
        [each.camera for each in read],
        clips,
        views,
        bool(options.cameras),
        depth,
        (*warnings, *(warning for each in read for warning in each.warnings)),
    )


def _shared_origin(sources: Sequence[Path]) -> tuple[int | None, list[str]]:
    """Return the file number at which the take starts in every OpenPose folder, or None if each has its own.

    Pose2Sim synchronises cameras by renumbering their files, so equal numbers are the same moment. Also return a
    warning if the numbers cannot mean that.
    """
    numbers = [list(numbered_files(path)) for path in sources if path.is_dir()]
    if not numbers:
        return None, []
    origin = min(own[0] for own in numbers)
    if len(numbers) < len(sources) and origin > 1:
        origin = 0  # beside a video, the numbers are its frames, from 0 or from 1
    late = any(own[0] - origin > LATEST_START * len(own) for own in numbers)
    if late or max(own[0] for own in numbers) > min(own[-1] for own in numbers):
        advice = "if they do not, give files of the same moment the same number"
        return None, [
            f"The cameras' file numbers do not match, so their first files were taken as one moment; {advice}."
        ]
    return origin, []


@dataclass(frozen=True, eq=False)
class _Read:
    camera: Camera
    rate: float
    all_times: Array  # of its frames
    times: Array  # of those that were looked at
    people: list[dict[int, Array]]
    warnings: Sequence[str] = ()


def _clip(path: Path, camera: Camera | None, options: Options, progress: Callable[[str, float], None]) -> _Read:
    from .decoding import open_clip

    clip, looker = open_clip(path), PersonDetector(options.video_models, options.quick)
    rate = options.rate or clip.rate
    times = clip.times * clip.rate / rate
    if camera:  # by way of the size as filmed, which a mismatch should name
        camera = camera.resized(clip.filmed).resized(clip.size)
    else:
        camera = Camera.guessed(path.stem, clip.size, options.lens)
    inside = _within(path, times, rate, options)
    moments = np.arange(times[inside[0]], times[inside[-1]], max(1, int(rate / LOOKING_RATE + 0.1)) / rate)
    wanted = np.unique(np.r_[np.interp(moments, times, np.arange(len(times))).round(), inside[-1]].astype(int))

    def pictures() -> Iterator[Array]:
        for number, picture in enumerate(clip.pictures(wanted)):
            progress(f"Finding people in {path.name}", number / len(wanted))
            yield picture

    people = follow_people(pictures(), times[wanted], looker)
    values = [{n: np.c_[seen.points, seen.confidence, seen.solid] for n, seen in person.items()} for person in people]
    return _Read(camera, rate, times, times[wanted], values, clip.warnings)


def _keypoints(
    folder: Path, origin: int | None, camera: Camera | None, options: Options, progress: Callable[[str, float], None]
) -> _Read:
    if not options.rate:
        raise FleshoutError(f"{folder} does not say its frame rate; give it as --rate, or as Rate in Blender.")
    progress(f"Reading {folder.name}", 0)
    count, people = read_openpose(folder, options.rate, origin)
    if camera is None:  # the picture's size is unknown, so its centre is taken to be where the people are
        places = np.concatenate([values[:, :2] for person in people for values in person.values()] or [np.ones((1, 2))])
        width, height = (
            np.maximum(np.nanmax(places, axis=0), 2 * np.nanmean(places, axis=0)).round().astype(int).tolist()
        )
        camera = Camera.guessed(folder.name, (width, height), options.lens)
    times = np.arange(count) / options.rate
    end = _within(folder, times, options.rate, options)[-1] + 1
    people = [own for person in people if (own := {frame: person[frame] for frame in person if frame < end})]
    late = 0 if origin is None else min(numbered_files(folder)) - origin  # frames before its first file
    return _Read(camera, options.rate, times[late:], times[:end], people)


def _within(path: Path, times: Array, rate: float, options: Options) -> Array:
    first, last = options.frames or (1, np.inf)
    if not len(inside := np.flatnonzero((times * rate > first - 1.5) & (times * rate < last - 0.5))):
        whole = f"1 to {round(times[-1] * rate) + 1}"
        raise FleshoutError(f"{path.name} has no frames from {first} to {last}; give a range within {whole}.")
    return inside
