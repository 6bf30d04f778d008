"""Enlarge a small performer for the network, which has seen few children and so is unsure of their sparser sets."""

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ...runtime.progress_shares import Advance, share_of
from ..tracklets import Cloud
from .network import TrainedNetwork
from .predictions import PointHints, Predictions, predict
from .skin_distributions import AGREEMENT_RADIUS, main_modes

MAGNIFICATIONS = (1.25, 1.55)  # they bring a child of 1.4 m and one of 1.1 m to an adult's height
PROBED_FRAMES = 12  # key frames that are enough to tell
PLAIN_SHARE = 0.8  # of the progress, for the first prediction; few takes need a second
# Each is a share of the points on which the network agrees with itself.
UNSURE_SHARE = 0.85  # below it, other sizes are tried
SURE_SHARE = 0.9  # from which one is taken; at a wrong size the share often reaches three quarters


def predict_at_best_size(
    labeler: TrainedNetwork, cloud: Cloud, frames: Array, shown: Array, hints: PointHints | None, advance: Advance
) -> Predictions:
    """Predict as `predict` does, but on an enlarged cloud if the network is sure of that alone."""
    plain = predict(labeler, cloud, frames, shown, hints, advance=share_of(advance, 0, PLAIN_SHARE))
    rows = np.arange(0, len(frames), 1 + len(frames) // PROBED_FRAMES)
    probe = plain.of_key_frames(rows)
    if _agreeing_share(probe, cloud, probe.on_body.sum()) >= UNSURE_SHARE:
        return plain

    probe_hints = PointHints(hints.likelihoods, hints.rows[rows]) if hints else None
    probes = [predict(labeler, cloud, frames[rows], shown[rows], probe_hints, each) for each in MAGNIFICATIONS]
    shares = [_agreeing_share(each, cloud, probe.on_body.sum()) for each in probes]
    if max(shares) < SURE_SHARE:
        return plain
    return predict(
        labeler, cloud, frames, shown, hints, MAGNIFICATIONS[np.argmax(shares)], share_of(advance, PLAIN_SHARE, 1)
    )


def _agreeing_share(predictions: Predictions, cloud: Cloud, least_count: float) -> float:
    """Return the share of the points on a body that the network puts where it mostly has their tracklets.

    There count as being `least_count` such points or more, so that nothing is gained by taking some for ghosts.
    """
    shown = predictions.shown
    groups = np.full(shown.shape, -1)
    tracklets, groups[shown] = np.unique(cloud.tracklets[predictions.frames][shown], return_inverse=True)
    distributions = predictions.mean_distributions(groups, len(tracklets))
    patches = predictions.labeler.patches
    places = main_modes(distributions, predictions.labeler) @ patches
    agreements = (distributions * (length(places[:, None] - patches) < AGREEMENT_RADIUS)).sum(axis=1)
    agreeing_count = (agreements[groups[shown]] * predictions.on_body[shown]).sum()
    return float(agreeing_count / max(predictions.on_body.sum(), least_count, 1))
