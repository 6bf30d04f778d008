"""A small picture of a solve that needs neither Blender nor a graphics driver."""

import struct
import zlib
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_quaternions, matrices_from_rotvecs
from ..geometry.vectors import unit
from ..solution import Solution
from ..storage.drafts import writing

HEIGHT, WIDTH = 132, 96  # pixels of each moment
MOMENTS = (0.2, 0.5, 0.8)  # shares of the take, before its worst frame
PAPER, WORST_PAPER, SUIT, MARKER = (243, 244, 246), (253, 238, 226), np.array([96, 140, 200]), (235, 110, 10)
LIGHT = unit(np.array([-0.4, -1, 0.6]))


def write_thumbnail(solution: Solution, path: Path) -> None:
    """A PNG of three moments and then the worst frame, with the recorded markers."""
    frames = [int(share * len(solution.translations)) for share in MOMENTS]
    worst = solution.report["worst_frame"] - solution.take.first_frame
    picture = np.hstack([*(_moment(solution, frame, PAPER) for frame in frames), _moment(solution, worst, WORST_PAPER)])
    rows = np.pad(picture.reshape(HEIGHT, -1), ((0, 0), (1, 0))).tobytes()
    chunks = (
        b"IHDR" + struct.pack(">2I5B", picture.shape[1], HEIGHT, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    )
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    with writing(path):
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def _moment(solution: Solution, frame: int, paper: tuple[int, ...]) -> Array:
    """(HEIGHT, WIDTH, 3). Points on the skin are painted from far to near, at twice the size."""
    body, left = solution.performer.body, matrices_from_quaternions(solution.rotations[frame, 0])[:, 0]
    turn = matrices_from_rotvecs(np.array([0, 0, 0.5 - np.arctan2(left[1], left[0])])).T
    vertices, number = solution.vertices([frame])[0] @ turn, solution.take.first_frame + frame
    markers = solution.stage.to_scene(solution.take.between(number, number).select(solution.labels).metres[0]) @ turn
    shares = np.array([(a, b, 3 - a - b) for a in range(4) for b in range(4 - a)]) / 3
    shaded = np.c_[vertices, 0.4 + 0.7 * (body.surface.normals(vertices) @ LIGHT).clip(0)]
    skin = (shares @ shaded[body.triangles]).reshape(-1, 4)
    skin, low, high = skin[np.argsort(-skin[:, 1])], vertices.min(axis=0), vertices.max(axis=0)
    scale = 2 * min(HEIGHT / max(high[2] - low[2], 1.8), WIDTH / (high[0] - low[0])) * 0.92
    picture = np.full((2 * HEIGHT, 2 * WIDTH, 3), paper, float)
    for points, colours, size in ((skin, skin[:, 3:] * SUIT, 2), (markers[np.isfinite(markers[:, 0])], MARKER, 4)):
        columns = WIDTH + scale * (points[:, 0] - (low[0] + high[0]) / 2) - size / 2
        rows = 1.92 * HEIGHT - scale * (points[:, 2] - low[2]) - size / 2
        down, across = np.divmod(np.arange(size * size), size)
        rows, columns = (
            (rows[:, None] + down).clip(0, 2 * HEIGHT - 1),
            (columns[:, None] + across).clip(0, 2 * WIDTH - 1),
        )
        picture[rows.astype(int), columns.astype(int)] = np.reshape(colours, (-1, 1, 3))
    return picture.reshape(HEIGHT, 2, WIDTH, 2, 3).mean(axis=(1, 3)).astype(np.uint8)
