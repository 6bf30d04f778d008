"""The depth frames of an RGB-D camera, which line up with its colour frames."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import BodyModel
from ..errors import FleshoutError
from ..geometry.vectors import farthest_points
from ..optim.kinematics import Skeleton, SkinPoints
from ..optim.terms.depth import DepthTerm
from .keypoints import KEYPOINTS, LIFTED, TRUNK
from .lifter import HEIGHT
from .lifting import Lift, steadied
from .views import View, bridged

LONGEST_SIDE = 400  # pixels that are kept
SKIN_POINTS = 500
ARMS, THEIR_SHOULDERS = [2, 3, 4, 5], [0, 1, 0, 1]  # elbows and wrists
REACHES = np.array([0.42, 0.42, 0.7, 0.7])  # metres from the shoulder that each can be
UNDER_SKIN = np.array(
    [{"hip": 0.09, "shoulder": 0.06, "knee": 0.05}.get(n.split("_")[0], 0.02) for n in KEYPOINTS[:LIFTED]]
)
AGREEING = 0.08  # metres
IN_FRONT = 0.3  # metres before a keypoint from which a surface is something else's, and hides it


@dataclass(frozen=True, eq=False)
class DepthFrames:
    maps: Array  # (F, H, W) metres

    def at_keypoints(self, view: View) -> Array:
        """(F, L) metres along the camera's axis, NaN where unknown."""
        height, width = self.maps.shape[1:]
        x, y = np.moveaxis(np.nan_to_num(view.pixels[:, :LIFTED]) * width / view.camera.size[0], 2, 0).astype(int)
        found = self.maps[np.arange(len(x))[:, None], y.clip(0, height - 1), x.clip(0, width - 1)].astype(float)
        return np.where((found > 0) & view.seen[:, :LIFTED], found, np.nan)

    def hip_depths(self, view: View, lifted: Lift) -> Array:
        """(F,) where most keypoints say that the hips' centre is; NaN where none does."""
        said = self.at_keypoints(view) + UNDER_SKIN - lifted.relative[..., 2]
        agreeing = (np.abs(said[:, None] - said[..., None]) < AGREEING).sum(axis=2) * (
            1 + np.isin(range(LIFTED), TRUNK)
        )
        best = np.take_along_axis(said, agreeing.argmax(axis=1)[:, None], axis=1)
        return np.ma.median(np.ma.masked_where(~(np.abs(said - best) < AGREEING), said), axis=1).filled(np.nan)

    def without_hidden(self, view: View, lifted: Lift) -> View:
        """A detector also guesses at the keypoints that furniture hides."""
        confidence, nearest = view.confidence.copy(), self.hip_depths(view, lifted)[:, None] + lifted.relative[..., 2]
        confidence[:, :LIFTED][(self.at_keypoints(view) < nearest - IN_FRONT) & ~self._within_reach(view)] = 0
        return replace(view, confidence=confidence)

    def corrected(self, view: View, lifted: Lift, rate: float) -> tuple[Lift, float]:
        """At the measured distance, with its hands and elbows too; and the person's height."""
        depths = self.hip_depths(view, lifted)
        if not (known := np.isfinite(depths)).any():
            return lifted, HEIGHT
        scale = float(np.median((depths / lifted.hips[:, 2])[known]))
        hips = lifted.hips * (steadied(bridged(depths, known), rate / 2) / scale / lifted.hips[:, 2])[:, None]
        measured = self._places(view) / scale - hips[:, None]
        relative = np.where(self._within_reach(view)[..., None], measured, lifted.relative)
        return replace(lifted, hips=hips, relative=relative), HEIGHT * scale

    def _places(self, view: View) -> Array:
        """(F, L, 3) in the camera's axes, NaN where unknown."""
        rays = view.camera.rays(view.pixels[:, :LIFTED])
        return rays * ((self.at_keypoints(view) + UNDER_SKIN) / rays[..., 2])[..., None]

    def _within_reach(self, view: View) -> Array:
        """(F, L) the elbows and wrists whose surface can be their own. An arm that points at the camera lifts badly."""
        places, within = self._places(view), np.zeros((len(self.maps), LIFTED), bool)
        within[:, ARMS] = np.linalg.norm(places[:, ARMS] - places[:, THEIR_SHOULDERS], axis=2) < REACHES
        return within

    def term(self, view: View, skeleton: Skeleton, shape: Array) -> DepthTerm:
        body, camera, chosen = skeleton.body, view.camera, skin_samples(skeleton.body)
        vertices, scale = body.rest_vertices(shape), self.maps.shape[2] / camera.size[0]
        points = SkinPoints(skeleton, shape, vertices[chosen], body.weights[chosen])
        projection = np.diag([scale, scale, 1]) @ camera.matrix @ camera.rotation
        maps, normals = torch.from_numpy(self.maps).to(skeleton.device), body.surface.normals(vertices)[chosen]
        return DepthTerm(
            points, skeleton.tensor(normals), maps, skeleton.tensor(projection), skeleton.tensor(camera.position)
        )


@lru_cache(4)
def skin_samples(body: BodyModel) -> Array:
    """Vertices that are spread evenly, and not on the fingers."""
    gaps = np.where(body.share_of(*FINGERS) < 0.3, np.inf, 0)
    return np.array(list(islice(farthest_points(body.template, gaps), SKIN_POINTS)))


def read_depth_frames(folder: Path, times: Array, count: int, rate: float, size: tuple[int, int]) -> DepthFrames:
    """`times` are those of the clip's frames, and `size` is its size. The maps are at the even `rate`."""
    from .decoding import read_depth

    files = [path for path in folder.glob("*") if path.suffix.lower() == ".png" and not path.name.startswith(".")]
    if len(files) != len(times):
        raise FleshoutError(f"{folder} has {len(files)} PNG files for {len(times)} frames; give one of depth for each.")
    files.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", path.stem)])
    maps = list[Array]()
    for number in np.interp(np.arange(count) / rate, times, np.arange(len(times))).round().astype(int):
        depth = read_depth(files[number])
        if abs(depth.shape[1] / depth.shape[0] * size[1] / size[0] - 1) > 0.02:
            raise FleshoutError(f"{files[number]} is not of the clip's shape; register the depth to the colour camera.")
        scale = min(1, LONGEST_SIDE / max(depth.shape)) if not maps else maps[0].shape[1] / depth.shape[1]
        rows, columns = (
            ((np.arange(round(side * scale)) + 0.5) / scale).astype(int).clip(max=side - 1) for side in depth.shape
        )
        maps.append(depth[np.ix_(rows, columns)].astype(np.float16))
    stacked = np.array(maps)
    stacked[(np.arange(count) + 0.5) / rate < times[0]] = 0  # before a camera that starts late, depth is unknown
    return DepthFrames(stacked)
