"""The 68 landmarks of the largest face in a clip."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.filters import resampled
from ..geometry.vectors import unit
from .networks import Region, detect, load_network, sigmoid
from .views import bridged

# MediaPipe's number for each.
ORDER = [
    *(127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),
    *(168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181),
    *(78, 82, 13, 312, 308, 317, 14, 87),
]
# For each eye: its landmarks, the same in the eye network's outline, and whether that sees it in a mirror.
EYES = ((slice(36, 42), (0, 11, 13, 8, 5, 3), False), (slice(42, 48), (8, 13, 11, 0, 3, 5), True))
FACE_MARGIN, EYE_MARGIN = 1.5, 2.3
DRAWING = 320  # pixels
TILES = ((0.5, 0.5, 1), (0.5, 0.3, 0.5), (0.3, 0.3, 0.5), (0.7, 0.3, 0.5), (0.5, 0.55, 0.5))  # centres and sides


class FaceFinder:
    def __init__(self, folder: str | None) -> None:
        names = ("face_detection_short_range", "face_landmark", "iris_landmark")
        self._detector, self._mesh, self._eye = (load_network(name, folder) for name in names)
        self._region: Region | None = None

    def find(self, picture: Array) -> Array | None:
        """(68, 3) pixels, with Z away from the camera. It looks first where the face was last."""
        if (mesh := self._followed(picture)) is None and self._detect(picture):
            self._followed(picture)
            mesh = self._followed(picture)
        if mesh is None:
            return None
        points = mesh[ORDER]
        for own, outline, mirrored in EYES:
            (x, y), centre = points[own][3, :2] - points[own][0, :2], points[own][[0, 3], :2].mean(axis=0)
            region = Region(centre, EYE_MARGIN * np.hypot(x, y), np.arctan2(y, x), mirrored)
            found = self._eye.run(picture, region)[0].reshape(-1, 3)[list(outline), :2]
            # The lids alone, as its corners shift when the eye shuts.
            points[own][[1, 2, 4, 5], :2] = region.to_picture(found / self._eye.pixels)[[1, 2, 4, 5]]
        return points

    def _detect(self, picture: Array) -> bool:
        size = np.array(picture.shape[1::-1])
        for x, y, side in TILES:
            if found := detect(self._detector, picture, Region(size * (x, y), side * size.max())):
                _, box, points = max(found, key=lambda each: np.ptp(each[1][:, 0]))
                self._region = _upright(box, points[1] - points[0])
                return True
        return False

    def _followed(self, picture: Array) -> Array | None:
        if (region := self._region) is None:
            return None
        values, odds = self._mesh.run(picture, region)
        shares = values.reshape(-1, 3) / self._mesh.pixels
        mesh = np.c_[region.to_picture(shares[:, :2]), shares[:, 2] * region.side]
        self._region = _upright(mesh[:, :2], mesh[263, :2] - mesh[33, :2]) if sigmoid(odds).item() > 0.5 else None
        return mesh if self._region else None


def find_on_mesh(vertices: Array, triangles: Array, folder: str | None) -> Array | None:
    """(68, 2) in X and Z, on a head that is drawn from the front. None if it does not pass for a face."""
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    scale, centre = 0.8 * DRAWING / (high - low)[[0, 2]].max(), (low + high) / 2
    corners = (vertices - centre)[triangles] * (scale, 1, -scale) + DRAWING / 2
    faces, normals = (
        np.cross(*(vertices[triangles[:, n]] - vertices[triangles[:, 0]] for n in (1, 2))),
        np.zeros(vertices.shape),
    )
    np.add.at(normals, triangles, faces[:, None])
    corners = np.dstack(
        [corners, 0.15 + 0.85 * np.abs(unit(normals) @ unit(np.array([-0.2, -1, 0.55])))[triangles] ** 2]
    )
    cuts, parts = np.ceil(1.5 * np.ptp(corners[..., [0, 2]], axis=1).max(axis=1) / 4).astype(int).clip(1) * 4, []
    for count in np.unique(cuts):  # each triangle as points that are under a pixel apart
        shares = np.array([(a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a)]) / count
        parts.append((shares @ corners[cuts == count]).reshape(-1, 4))
    points, picture = np.concatenate(parts), np.full((DRAWING, DRAWING, 3), 200, np.uint8)
    x, _, y, shades = points[np.argsort(-points[:, 1])].T
    picture[y.astype(int), x.astype(int)] = np.outer(shades, (235, 185, 160))
    found = FaceFinder(folder).find(picture)
    if found is None:
        return None
    for own, _, _ in EYES:  # on an eye without an iris, the network draws the outline too small
        middle = found[own][[0, 3]].mean(axis=0)
        found[own] = middle + (found[own] - middle) * [(1.15, up, 1) for up in (1, 2, 2, 1, 1.3, 1.3)]
    return (found[:, :2] - DRAWING / 2) / (scale, -scale) + centre[[0, 2]]


def _upright(points: Array, across: Array) -> Region:
    low, high = points.min(axis=0), points.max(axis=0)
    return Region((low + high) / 2, FACE_MARGIN * (high - low).max(), np.arctan2(across[1], across[0]))


def find_face(path: Path, folder: str | None, progress: Callable[[str, float], None]) -> tuple[Array, float, float]:
    """(F, 68, 3) pixels at the clip's even rate, that rate, and the share of frames that show the face."""
    from .decoding import open_clip

    clip, finder = open_clip(path), FaceFinder(folder)
    points = np.full((len(clip.times), len(ORDER), 3), np.nan, np.float32)
    for number, picture in enumerate(clip.pictures(np.arange(len(clip.times)))):
        progress(f"Following the face in {path.name}", number / len(points))
        points[number] = finder.find(picture)
    if not (found := np.isfinite(points[:, 0, 0])).any():
        raise FleshoutError(f"No face was found in {path.name}; give a close-up, lit and from the front.")
    positions = np.interp(np.arange(clip.count) / clip.rate, clip.times, np.arange(len(points)))
    return resampled(bridged(points, found), positions), clip.rate, float(found.mean())
