"""Calibrate a performer on labelled takes, refuse a body that is no human's, and find the floor under their soles."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from ..arrays import Array
from ..body.keypoint_places import keypoints_of, with_keypoints
from ..body.smpl import load_model
from ..body.surface import Anchors
from ..capture.layout import KEYPOINTS, Site
from ..capture.off_skin.keypoint_sets import refuse_if_flat
from ..capture.preparation import Prepared
from ..capture.recognition import Match
from ..capture.staging.units_and_axes import sunken_depth
from ..errors import FleshoutError
from ..optim.forward_kinematics import skeleton_of
from ..options import Options
from ..performer import Performer
from ..runtime.device import chosen_device
from ..runtime.progress_callback import Progress
from .marker_fit import Calibration, are_on_plates, calibrate
from .standing_floor import floor_without_legs
from .stray_centres import without_stray_centres

HOPELESS_ERROR = 0.025  # metres, as a median; real takes fit within a few millimetres
HOPELESS_KEYPOINT_ERROR = 0.05  # likewise; a detector's keypoints fit within one or two centimetres
HUMAN_HEIGHTS = (0.8, 2.6)  # metres; a body outside these ranges comes from wrong units or labels
HUMAN_BMIS = (9.0, 70.0)  # kg/m²
# A saved performer's markers have been put on anew if the error grew by this factor and then by these metres.
MOVED_FACTOR = 1.5
MOVED_METRES = 0.003
# Takes are of unlike sessions if, together, they grow the error of the longest one in the same way.
UNLIKE_FACTOR = 1.25
UNLIKE_METRES = 0.001

MOVED_MARKERS = "The markers sit differently than on the saved performer, so only the shape was reused."
GUESSED_BUILD = "The saved performer came from keypoints, which show no girth; solve without it to measure the build."


@dataclass(frozen=True, eq=False)
class Calibrated:
    prepared: Prepared  # with its floor under the performer's soles
    performer: Performer
    warnings: tuple[str, ...]
    keypoint_places: dict[str, Array] = field(default_factory=dict)  # as `Calibration` has them

    def rest_points(self) -> tuple[Array, Array, Anchors]:
        """Return the rest positions, the skin weights and the anchors of the points in `prepared.markers`."""
        match = self.prepared.matched()
        markers = self.performer.rest_markers([site.label for site in match.sites.values()])
        if not match.keypoints:
            return markers
        names = tuple(site.label for site in match.keypoints.values())
        places = np.array([self.keypoint_places[name] for name in names])
        return with_keypoints(markers, places, keypoints_of(self.performer.body, names).weights)


def hopeless_error(match: Match) -> float:
    """Return the median error in metres beyond which no body follows these points."""
    return HOPELESS_ERROR if match.sites else HOPELESS_KEYPOINT_ERROR


def calibrate_take(prepared: Prepared, options: Options, known: Performer | None, progress: Progress) -> Calibrated:
    """Calibrate on one take. A `known` performer keeps their shape, and their placements too if those still fit."""
    warnings = []
    has_markers = bool(prepared.matched().sites)
    calibration = _with_known_placements(prepared, options, known, progress) if known and has_markers else None
    if calibration is None:
        shape_only = replace(known, placements={}) if known else None
        calibration = calibrate_takes([prepared], options, progress, shape_only)
        if known and has_markers:
            warnings.append(GUESSED_BUILD if known.layout == KEYPOINTS else MOVED_MARKERS)
    sound = without_stray_centres(
        prepared, calibration.performer, calibration.keypoint_places, calibration.frames[0].errors
    )
    if sound is not prepared:
        return calibrate_take(sound, options, known, progress)
    if known and options.model and known.body.name != load_model(options.model, options.dmpl).name:
        warnings.append(
            "The performer keeps the body model that it was calibrated with; calibrate again for the chosen one."
        )
    if not (known or options.mass) and are_on_plates(list(prepared.matched().sites.values())):
        warnings.append("Nearly all markers seem to be on plates, so the size is a guess; give a height and a mass.")
    calibrated = Calibrated(prepared, calibration.performer, tuple(warnings), calibration.keypoint_places)
    if options.floor is None:  # calibration finds the soles' floor in any case, so a wrong one cannot bend the shape
        prepared = prepared.with_floor_raised(calibration.floors[0])
        # If no foot was ever planted, that floor may be too high. Lower it until it buries no markers.
        prepared = prepared.with_floor_raised(-sunken_depth(prepared.markers[..., 2]))
        device = chosen_device(options.device)
        rise = floor_without_legs(prepared, calibration.performer, calibrated.rest_points(), device)
        prepared = prepared.with_floor_raised(rise)
    return replace(calibrated, prepared=prepared)


def calibrate_takes(
    takes: Sequence[Prepared], options: Options, progress: Progress, known: Performer | None = None
) -> Calibration:
    """Calibrate one performer on all of the takes. Raises FleshoutError if no human body fits them."""
    for prepared in takes:
        if not prepared.matched().sites:
            refuse_if_flat(prepared.take.select(prepared.matched().labels))
    calibration = _calibration(takes, options, known, progress)
    performer = calibration.performer
    if not (_is_human(performer) and performer.error < hopeless_error(takes[0].matched())):
        names = ", ".join(prepared.take.name for prepared in takes)
        if _is_human(performer):
            cause = f"the best one misses them by {1000 * performer.error:.0f} mm"
        else:
            cause = f"it would be {performer.height:.2f} m tall and weigh {performer.mass:.0f} kg"
        raise FleshoutError(
            f"No one body fits the markers of {names} in the {performer.layout} layout, as {cause}; check the labels, "
            "the units and any height, mass or performer that was given."
        )
    return calibration


def are_unlike(takes: Sequence[Prepared], together: Performer, options: Options, progress: Progress) -> bool:
    """Say whether the markers sit differently from take to take."""
    if len(takes) < 2:
        return False
    longest = max(takes, key=lambda prepared: len(prepared.markers))
    alone = calibrate_takes([longest], options, progress).performer
    return together.error > alone.error * UNLIKE_FACTOR + UNLIKE_METRES


def _with_known_placements(
    prepared: Prepared, options: Options, known: Performer, progress: Progress
) -> Calibration | None:
    """Return None if the markers are not where the known performer had them."""
    if known.layout != prepared.matched().layout.name:
        return None
    calibration = _calibration([prepared], options, known, progress)
    have_moved = calibration.performer.error > known.error * MOVED_FACTOR + MOVED_METRES
    return None if have_moved else calibration


def _calibration(
    takes: Sequence[Prepared], options: Options, known: Performer | None, progress: Progress
) -> Calibration:
    progress("Calibrating", 0)
    sites = list({site.label: site for prepared in takes for site in prepared.matched().sites.values()}.values())
    keypoints = list({site.label: site for take in takes for site in take.matched().keypoints.values()}.values())
    markers = [_markers_by_site(prepared, sites, keypoints) for prepared in takes]
    body = known.body if known else load_model(options.model, options.dmpl)
    skeleton = skeleton_of(body, chosen_device(options.device), torch.float32)
    calibration = calibrate(
        skeleton, sites, markers, options, known, lambda done: progress("Calibrating", done), keypoints
    )
    performer = replace(calibration.performer, layout=takes[0].matched().layout.name)
    frames = [each.of_markers(_columns(take, sites, keypoints)) for each, take in zip(calibration.frames, takes)]
    return replace(calibration, performer=performer, frames=tuple(frames))


def _columns(prepared: Prepared, sites: Sequence[Site], keypoints: Sequence[Site]) -> list[int]:
    """Return the place of each of the take's points among the sites and the keypoints."""
    match = prepared.matched()
    labels = [site.label for site in sites]
    names = [site.label for site in keypoints]
    columns = [labels.index(site.label) for site in match.sites.values()]
    return columns + [len(sites) + names.index(site.label) for site in match.keypoints.values()]


def _markers_by_site(prepared: Prepared, sites: Sequence[Site], keypoints: Sequence[Site]) -> Array:
    """Return the take's (F, N, 3) points with a column for each site and keypoint, NaN if it lacks that one."""
    markers = np.full((len(prepared.markers), len(sites) + len(keypoints), 3), np.nan, np.float32)
    markers[:, _columns(prepared, sites, keypoints)] = prepared.markers
    return markers


def _is_human(performer: Performer) -> bool:
    height = performer.height
    bmi = performer.mass / height**2
    return HUMAN_HEIGHTS[0] < height < HUMAN_HEIGHTS[1] and HUMAN_BMIS[0] < bmi < HUMAN_BMIS[1]
