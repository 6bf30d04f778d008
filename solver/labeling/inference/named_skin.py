"""The skin that a label's words name, as a likelihood over places on the neutral body.

A place in the vocabulary is a part that some bones carry, one landmark, or the skin around several landmarks.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import scipy  # it loads a subpackage on first use, so a solve that needs none does not wait

from ...arrays import Array
from ...body.hands import FINGERS
from ...body.model import ASSETS, load_body
from ...capture.label_words import Meaning
from ...geometry.vectors import unit
from .network import TrainedNetwork

# How the names of each part's bones start.
PARTS = {
    "head": ("head",),
    "neck": ("neck",),
    "trunk": ("spine", "clavicle"),
    "pelvis": ("pelvis", "spine_01"),
    "upper_arm": ("upperarm",),
    "forearm": ("lowerarm",),
    "hand": ("hand",),
    "fingers": FINGERS,
    "thigh": ("thigh",),
    "shank": ("calf",),
    "foot": ("foot", "ball"),
}
AROUND_LANDMARKS = {
    "clavicle": ("jugular_notch", "shoulder_front", "acromion"),
    "scapula": ("scapula", "scapula_root", "scapula_tip", "shoulder_back", "acromion", "shoulder_front"),
    "shoulder": ("acromion", "acromial_angle", "shoulder_front", "shoulder_back"),
    "elbow": ("elbow_outer", "elbow_inner", "olecranon"),
    "wrist": ("wrist_radial", "wrist_ulnar", "wrist_back"),
    "knee": ("knee_outer", "knee_inner", "patella"),
    "ankle": ("ankle_outer", "ankle_inner"),
    "toes": ("metatarsal_1", "metatarsal_2", "metatarsal_5", "toe_base", "toe_tip"),
}
LANDMARK_SIGMA = 0.035  # metres; labs differ so much in where they put a marker of one name
AROUND_SIGMA = 0.045  # metres
BORDER_SIGMA = 0.025  # metres by which a marker may be beyond the part that it is named for
MIDLINE_WIDTH = 0.012  # metres over which left gives way to right
FACING_SHARPNESS = 4.0  # of the logistic function of the cosine between a normal and the named direction
LEAST_OVERLAP = 0.3  # of two words' places, below which they are alternatives and do not narrow each other

LEFT, BACK = np.eye(3)[:2]


@cache
def landmarks() -> dict[str, Array]:
    """Return the (3,) metres of each landmark on the neutral body. One that is off the midline is on the left."""
    with np.load(ASSETS / "landmarks.npz") as file:
        return dict(zip(file["names"].tolist(), file["positions"]))


class NamedSkin:
    """The likelihoods of labels' meanings at P places, which are (P, 3) metres on the neutral body's skin."""

    def __init__(self, places: Array) -> None:
        self._sides = places[:, 0]
        self._left_places = np.c_[np.abs(places[:, 0]), places[:, 1:]]  # the right side mirrors the left
        body = load_body()
        self._anchors = body.skin_at(self._left_places)
        self._part_shares = {
            part: self._anchors.blend(body.share_of(*bones)[:, None])[:, 0] for part, bones in PARTS.items()
        }

    def likelihoods(self, meanings: Sequence[Meaning]) -> Array:
        """Return (K, P) numbers, which are 1 on the skin that each meaning fits best. A false one's are all zero."""
        rows = [self._likelihood(meaning) if meaning else np.zeros(len(self._sides)) for meaning in meanings]
        return np.reshape(rows, (len(meanings), len(self._sides))).astype(np.float32)

    def _likelihood(self, meaning: Meaning) -> Array:
        likelihood = np.ones(len(self._sides))
        for alternatives in meaning.places:
            named = np.max([self._on_place(place) for place in alternatives], axis=0)
            both = likelihood * named
            likelihood = both if both.max() > LEAST_OVERLAP else np.maximum(likelihood, named)
        if meaning.side:
            likelihood = likelihood * scipy.special.expit(meaning.side * self._sides / MIDLINE_WIDTH + 1)
        if meaning.facing:
            likelihood = likelihood * self._facings[meaning.facing]
        return likelihood / likelihood.max()

    def _on_place(self, place: str) -> Array:
        if place in PARTS:
            return self._near(self._left_places[self._part_shares[place] > 0.3], BORDER_SIGMA)
        if place in AROUND_LANDMARKS:
            return self._near([landmarks()[name] for name in AROUND_LANDMARKS[place]], AROUND_SIGMA)
        return self._near([landmarks()[place]], LANDMARK_SIGMA)

    def _near(self, centres: Sequence[Array] | Array, sigma: float) -> Array:
        """Return the (P,) Gaussian of each place's distance from the nearest of the centres."""
        squared_distances = (
            ((self._left_places[:, None] - np.asarray(centres)) ** 2).sum(axis=2).min(axis=1, initial=np.inf)
        )
        return np.exp(-squared_distances / (2 * sigma**2))

    @cached_property
    def _facings(self) -> dict[str, Array]:
        """The (P,) likelihood of each facing. It is 1 on the parts where labs do not agree on what the word means."""
        body = load_body()
        normals = self._anchors.blend(body.surface.normals(body.template))
        at = landmarks()

        def on(*parts: str) -> Array:
            return np.sum([self._part_shares[part] for part in parts], axis=0)[:, None] > 0.5

        # The arms are not in the anatomical position at rest, so their directions are those between landmarks.
        outwards = unit(at["elbow_outer"] - at["elbow_inner"])
        is_at_elbow = self._on_place("elbow")[:, None] > 0.5
        on_upper_arm = on("upper_arm") | is_at_elbow
        directions = {
            "lateral": np.where(on_upper_arm, outwards, on("thigh", "shank", "foot", "head") * LEFT),
            "back": np.where(
                on_upper_arm,
                unit(at["triceps"] - at["biceps"]),
                on("head", "neck", "trunk", "pelvis", "thigh", "shank") * BACK,
            ),
            "radial": (on("forearm", "hand") & ~is_at_elbow) * unit(at["wrist_radial"] - at["wrist_ulnar"]),
        }
        facings = {}
        for (facing, direction), opposite in zip(directions.items(), ("medial", "front", "ulnar")):
            cosines = (normals * direction).sum(axis=1)
            for name, sign in ((facing, 1), (opposite, -1)):
                facings[name] = np.where(
                    direction.any(axis=1), scipy.special.expit(sign * FACING_SHARPNESS * cosines + 1), 1
                )
        return facings


@cache
def named_patches(labeler: TrainedNetwork) -> NamedSkin:
    """Return the likelihoods on the network's own patches."""
    return NamedSkin(labeler.patches)
