"""A video file as upright pictures, each at its own time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from ..arrays import Array
from ..errors import FleshoutError

LONGEST_SIDE = 1280  # pixels; a larger picture is scaled down
USUAL_RATES = (24000 / 1001, 24, 25, 30000 / 1001, 30, 48, 50, 60000 / 1001, 60, 100, 120, 240)


@dataclass(frozen=True)
class _Orientation:
    """How a player turns and mirrors a frame: it may exchange the axes, and then reverse either."""

    transposed: bool = False
    x_reversed: bool = False
    y_reversed: bool = False

    @staticmethod
    def of(frame: av.VideoFrame) -> "_Orientation":
        """Read its display matrix, by which the pixel (x, y) is shown at (a x + c y, b x + d y).

        The angle alone would not do: a mirror has the same one as a half turn.
        """
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return _Orientation()
        (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
        if abs(b) + abs(c) > abs(a) + abs(d):
            return _Orientation(True, c < 0, b < 0)
        return _Orientation(False, a < 0, d < 0)

    @property
    def mirrored(self) -> bool:
        return self.transposed ^ self.x_reversed ^ self.y_reversed

    def shown(self, picture: Array) -> Array:
        """(H, W, 3)"""
        if self.transposed:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.y_reversed else 1, :: -1 if self.x_reversed else 1]


@dataclass(frozen=True, eq=False)
class VideoFile:
    path: Path
    size: tuple[int, int]  # upright, in square pixels
    times: Array  # (F,) seconds from the first frame
    filmed: tuple[int, int]  # the size before it was scaled down
    promised: float  # seconds, by the file's header
    orientation: _Orientation = _Orientation()

    @property
    def rate(self) -> float:
        """A phone's frames come unevenly, about one of the usual rates."""
        steps = np.diff(self.times)
        if not len(steps):
            return 30.0
        usual = float(np.median(steps))
        rate = 1 / steps[np.abs(steps - usual) <= usual / 2].mean()
        nearest = min(USUAL_RATES, key=lambda each: abs(each - rate))
        return float(nearest if abs(nearest / rate - 1) < 0.01 else round(rate, 3))

    @property
    def count(self) -> int:
        """Of frames at that even rate."""
        return round(self.times[-1] * self.rate) + 1

    @property
    def warnings(self) -> list[str]:
        warnings = []
        held = self.count / self.rate
        if self.promised - held > max(0.2, 0.05 * held):
            warnings.append(f"{self.path.name} ends after {held:.1f} of its {self.promised:.1f} s; copy it again.")
        if self.orientation.mirrored:  # Blender reads only the matrix's angle
            flip = "Horizontally" if self.orientation.transposed else "Vertically"
            warnings.append(
                f"{self.path.name} is solved mirrored, as players show it; "
                f"for the camera's background to match in Blender, turn on its Flip {flip}."
            )
        return warnings

    def pictures(self, wanted: Array) -> Iterator[Array]:
        """(H, W, 3) bytes for frames of the file, which are given in rising order."""
        chosen, last = set(wanted.tolist()), wanted.max()
        scaler, converter = VideoReformatter(), VideoReformatter()  # one that does both takes three times as long
        with _video(self.path) as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            for number, frame in enumerate(container.decode(stream)):
                if number in chosen:
                    orientation = _Orientation.of(frame)
                    width, height = self.size[::-1] if orientation.transposed else self.size
                    scaled = scaler.reformat(frame, width, height, interpolation="FAST_BILINEAR")
                    yield orientation.shown(converter.reformat(scaled, format="rgb24").to_ndarray())
                if number == last:
                    return


def open_clip(path: Path) -> VideoFile:
    with _video(path) as (container, stream):
        stamps = [packet.pts for packet in container.demux(stream) if packet.size and not packet.is_discard]
        even = np.arange(len(stamps)) / float(stream.average_rate or 30)
        times = even if None in stamps else np.unique(stamps) * float(stream.time_base)
        promised = float((stream.duration or 0) * stream.time_base)
    with _video(path) as (container, stream):
        first = next(container.decode(stream), None)
        if first is None or not len(times):
            raise FleshoutError(f"{path} has no picture; record or export it again.")
        size = np.array([first.width * float(stream.sample_aspect_ratio or 1), first.height])
    orientation = _Orientation.of(first)
    upright = size[::-1] if orientation.transposed else size
    width, height = (upright * min(1, LONGEST_SIDE / size.max())).round().astype(int).tolist()
    filmed = round(upright[0]), round(upright[1])
    return VideoFile(path, (width, height), times - times[0], filmed, promised, orientation)


def read_depth(path: Path) -> Array:
    """(H, W) metres from a 16-bit picture in millimetres; zero where the sensor saw nothing."""
    with _video(path) as (container, stream):
        frame = next(container.decode(stream))
        if not frame.format.name.startswith("gray16"):
            raise FleshoutError(f"{path} is no 16-bit grey picture; save depth as such, in millimetres.")
        return frame.to_ndarray().astype(np.float32) / 1000


@contextmanager
def _video(path: Path) -> Iterator[tuple[Any, Any]]:
    """It is given the open file, so that neither its name nor its content can point elsewhere."""
    try:
        if not path.stat().st_size:
            raise FleshoutError(f"{path} is empty; copy it again.")
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            if not container.streams.video:
                raise FleshoutError(f"{path} has no picture; choose a video.")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise FleshoutError(
            f"{path} cannot be played ({error.strerror}); copy it again, or export it as MP4."
        ) from error
    except OSError as error:
        raise FleshoutError(f"{path} cannot be read ({error.strerror}); check the path.") from error
