"""Fitted people as solutions of one take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..body.hands import RelaxedHands, fingers_above_floor
from ..capture.preparation import Prepared
from ..capture.take import Stage, Take
from ..geometry.vectors import dot
from ..performer import Performer
from ..reports.quality import describe_clean_up, describe_moments
from ..reports.report import VIDEO, describe_errors, describe_performer, describe_take, describe_tissue, merged
from ..solution import Solution
from ..stages.marker_motion import local_rotations
from ..stages.tracking import Tracked
from ..tissue.modes import load_tissue
from .footage import Footage
from .keypoints import KEYPOINTS
from .placing import Person
from .views import View

POOR_MISS = 40.0  # millimetres


@dataclass(frozen=True, eq=False)
class Fitted:
    person: Person
    performer: Performer
    tracked: Tracked
    keypoints: Array  # (F, K, 3) the model's
    seconds: float
    has_tissue: bool = True


def solutions_of(fitted: Sequence[Fitted], footage: Footage, stage: Stage, about: dict[str, object]) -> list[Solution]:
    """The take holds the keypoints as seen: each beside the model's own, on the cameras' rays."""
    count = len(next(view for views in footage.views for view in views).pixels)

    def whole(values: Array, each: Fitted, fill: float | None = None) -> Array:
        widths = [(each.person.frames.start, count - each.person.frames.stop)] + [(0, 0)] * (values.ndim - 1)
        return np.pad(values, widths, "edge") if fill is None else np.pad(values, widths, constant_values=fill)

    labels = [tuple(f"{each.person.name}:" * (len(fitted) > 1) + name for name in KEYPOINTS) for each in fitted]
    points = np.hstack([whole(_as_seen(each.keypoints, each.person.evidence.views), each, np.nan) for each in fitted])
    take = Take(
        footage.name, sum(labels, ()), stage.to_file(points).astype(np.float32), footage.rate, "m", footage.first_frame
    )
    solutions, first = [], footage.first_frame
    for each, own in zip(fitted, labels):
        body, shape, tracked = each.performer.body, each.performer.shape, each.tracked
        hands, translations = RelaxedHands(body), tracked.poses.translations.cpu().numpy()
        rotations = hands.from_own(local_rotations(body, tracked.poses))
        rotations = hands.to_own(fingers_above_floor(hands.body, shape, rotations, translations, footage.rate))
        rotations, translations, markers, tissue = (
            whole(v, each) for v in (rotations, translations, each.keypoints, tracked.tissue)
        )
        contacts, filled = (whole(values, each, 0) for values in (tracked.contacts, tracked.filled))
        solution = Solution(
            take, stage, each.performer, rotations, translations, own, markers, {}, tissue, 1, contacts, filled
        )
        errors, seen = solution.errors, np.isfinite(solution.errors).any(axis=0)
        shown = tuple(label for label, ever in zip(own, seen) if ever)
        fit = describe_errors(errors[:, seen], shown, first)
        poor = f"{each.person.name} is {fit['mean_error_mm']:.0f} mm off their keypoints; check them against the clip."
        report = merged(
            describe_take(Prepared(take.select(own), stage, None, (), ())),
            {"layout": VIDEO, "subject": each.person.name, "unknown_markers": [], "sites": [], **about},
            {"warnings": list(footage.warnings)},
            {"in_view": [first + int(each.person.frames.start), first + int(each.person.frames.stop) - 1]},
            describe_performer(each.performer),
            describe_tissue(dict.fromkeys(load_tissue().regions, False) if each.has_tissue else {}),
            fit | {"warnings": [poor] * (fit["mean_error_mm"] > POOR_MISS)},
            describe_moments(errors, own, first, footage.rate),
            describe_clean_up([], contacts, filled, own, first),
            {
                "denoising": tracked.denoising,
                "device": tracked.poses.values.device.type,
                "seconds": {"tracking": round(each.seconds, 3)},
            },
        )
        solutions.append(replace(solution, report=report))
    return solutions


def _as_seen(keypoints: Array, views: Sequence[View]) -> Array:
    sums, counts = np.zeros(keypoints.shape), np.zeros((*keypoints.shape[:2], 1))
    for view in views:
        rays, origin = np.nan_to_num(view.camera.rays(view.pixels)) @ view.camera.rotation, view.camera.position
        sums += (origin + rays * dot(keypoints - origin, rays)[..., None]) * view.seen[..., None]
        counts += view.seen[..., None]
    return np.where(counts > 0, sums / counts.clip(1), np.nan)
