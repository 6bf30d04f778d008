"""Calibrate a performer once more, with the hands that a prop has aimed.

One marker at a wrist shows neither how long the forearm is nor how it twists, and an arm that was calibrated so may not
reach the prop without leaving its markers. Virtual markers on the aimed hands give calibration what it lacked.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..capture.layout import Site
from ..capture.take import METRES_PER_UNIT
from ..data.motion import Motion
from ..options import Options
from ..performer import USUAL_STANDOFF, Performer
from ..runtime.progress_callback import Progress
from .marker_calibration import Calibrated, calibrate_takes

KNUCKLES = ("index_01", "pinky_01")  # with the wrist, these fix a hand's pose
SITE_SIGMA = 0.003  # metres; a virtual marker is exactly on its site, but the hand may change its size
BACK_OF_HAND = 0.02  # metres from the middle of the hand to its back


def calibrate_with_grips(
    calibrated: Calibrated, motion: Motion, aimed: Mapping[str, Array], options: Options, progress: Progress
) -> Calibrated:
    """Return the calibration with each side's hand where `motion` has it in its (F,) `aimed` frames."""
    prepared = calibrated.prepared
    take = prepared.take
    match = prepared.matched()
    sites: dict[str, Site] = {}
    columns = []
    for side, is_aimed in aimed.items():
        vertices = _hand_vertices(motion.performer, side)
        sites |= {f"\0{vertex}": Site(f"\0{vertex}", _chart_place(motion, vertex), SITE_SIGMA) for vertex in vertices}
        columns.append(np.where(is_aimed[:, None, None], _virtual_markers(motion, vertices), np.nan))
    points = prepared.stage.to_file(np.concatenate(columns, axis=1)) / METRES_PER_UNIT[take.units]
    extended = replace(
        prepared,
        take=replace(take, labels=(*take.labels, *sites), points=np.hstack([take.points, points]), confidence=None),
        match=replace(match, sites=match.sites | sites),
    )
    calibration = calibrate_takes([extended], options, progress)
    performer = calibration.performer
    placements = {label: placement for label, placement in performer.placements.items() if label not in sites}
    performer = replace(performer, placements=placements)
    return replace(calibrated, performer=performer, keypoint_places=calibration.keypoint_places)


def _hand_vertices(performer: Performer, side: str) -> list[int]:
    """Return three vertices on the back of a hand: near its wrist, and near its outer knuckles."""
    body = performer.body
    hand = body.joint_index(f"hand_{side}")
    wrist = body.joints[hand]
    knuckles = body.joints[[body.joint_index(f"{name}_{side}") for name in KNUCKLES]]
    along = knuckles.mean(axis=0) - wrist
    back = np.cross(along, body.hinges[hand])
    places = np.r_[[wrist + 0.3 * along], knuckles - 0.2 * along] + BACK_OF_HAND * back / np.linalg.norm(back)
    return np.linalg.norm(body.template - places[:, None], axis=2).argmin(axis=1).tolist()


def _chart_place(motion: Motion, vertex: int) -> tuple[float, ...]:
    return tuple(motion.performer.body.chart[vertex].tolist())


def _virtual_markers(motion: Motion, vertices: list[int]) -> Array:
    """Return the (F, N, 3) markers that would sit on those vertices."""
    body = motion.performer.body
    shape = motion.performer.shape
    skin = body.rest_vertices(shape)
    places = skin[vertices] + USUAL_STANDOFF * body.surface.normals(skin)[vertices]
    return body.skin(shape, motion.rotations, motion.translations, places, body.weights[vertices])
