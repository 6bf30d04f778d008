"""Label the points that may be on the skin, and put the others back beside them as they are."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..capture.off_skin.point_sorting import with_joint_centres
from ..capture.preparation import Recognised
from ..capture.take import Take
from .labelling import Labelling


def label_skin_points(recognised: Recognised, label: Callable[[Recognised], Labelling]) -> Labelling:
    """Run `label` without the keypoints and the computed points, which can then be no marker and no prop.

    The result's take lists as computed those of them that no performer uses.
    """
    take = recognised.take
    off_skin = recognised.off_skin
    aside = tuple(name for name in off_skin.labels if name in take.labels)
    if not aside:
        return label(recognised)
    if len(aside) == len(take.labels):
        return Labelling(off_skin.flagged(take, recognised.matches), recognised.matches)

    on_skin = take.select(tuple(name for name in take.labels if name not in aside))
    labelling = label(replace(recognised, take=on_skin))
    # The labeler may have given one of their names to a ghost or a marker.
    aside = tuple(name for name in aside if name not in labelling.take.labels)
    joined = _side_by_side(labelling.take, take.select(aside))
    centres = {name: joint for name, joint in off_skin.centres.items() if name in aside}
    matches = with_joint_centres(joined, labelling.matches, centres)
    return replace(labelling, take=replace(off_skin, labels=aside).flagged(joined, matches), matches=matches)


def _side_by_side(labelled: Take, others: Take) -> Take:
    confidence = labelled.confidence
    if confidence is not None:
        confidence = np.hstack([confidence, others.seen.astype(confidence.dtype)])
    points = np.hstack([labelled.points, others.points])
    return replace(labelled, labels=labelled.labels + others.labels, points=points, confidence=confidence)
