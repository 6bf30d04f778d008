"""Leave out the joint centres that a calibrated body does not have at its joints, such as those of the wrong side."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..body.keypoint_places import keypoints_of
from ..capture.preparation import Prepared
from ..geometry.vectors import length
from ..performer import Performer

FURTHEST_CENTRE = 0.07  # metres from the body's joint; labs' regressions for the hip differ by half of that
LOOSEST_CENTRE = 0.025  # metres of mean residual; a centre follows from the markers, and so fits about as they do


def without_stray_centres(
    prepared: Prepared, performer: Performer, places: Mapping[str, Array], errors: Array
) -> Prepared:
    """Return `prepared` itself if its markers have no such centres beside them.

    `places` are the keypoints' at rest, and `errors` the (K, N) residuals of its points in the calibrated frames.
    """
    match = prepared.matched()
    if not (match.sites and match.keypoints):
        return prepared
    names = tuple(site.label for site in match.keypoints.values())
    biases = length(
        np.array([places[name] for name in names]) - keypoints_of(performer.body, names).at(performer.shape)
    )
    residuals = np.ma.masked_invalid(errors[:, len(match.sites) :]).mean(axis=0).filled(np.inf)
    is_stray = (biases > FURTHEST_CENTRE) | (residuals > LOOSEST_CENTRE)
    strays = tuple(label for label, stray in zip(match.keypoints, is_stray) if stray)
    if not strays:
        return prepared
    kept = {label: site for label, site in match.keypoints.items() if label not in strays}
    take = replace(prepared.take, computed=prepared.take.computed + strays)
    return replace(prepared, take=take, match=replace(match, keypoints=kept))
