"""Names for sites that no layout has."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..body.hands import FINGERS
from ..body.model import load_body
from .layout import Site, label_key

PART_NAMES = {
    "Head": ("head",),
    "Neck": ("neck",),
    "Chest": ("spine_03", "spine_02"),
    "Waist": ("spine_01", "pelvis"),
    "Shoulder": ("clavicle",),
    "UpperArm": ("upperarm",),
    "Forearm": ("lowerarm",),
    "Hand": ("hand",),
    "Finger": FINGERS,
    "Thigh": ("thigh",),
    "Shin": ("calf",),
    "Foot": ("foot", "ball"),
}
MIDLINE = 0.025  # metres either side


def made_up_labels(sites: Sequence[Site], taken: Iterable[str]) -> list[str]:
    """Such as L_Thigh2, numbered from the top of each part down."""
    body, used, counts = load_body(), set(map(label_key, taken)), Counter[str]()
    shares = np.stack([body.share_of(*bones) for bones in PART_NAMES.values()], axis=1)
    labels = [""] * len(sites)
    for index, site in sorted(enumerate(sites), key=lambda each: -each[1].position[2]):
        part = list(PART_NAMES)[shares[((body.template - site.position) ** 2).sum(axis=1).argmin()].argmax()]
        stem = ("L_" if site.position[0] > MIDLINE else "R_" if site.position[0] < -MIDLINE else "") + part
        while not labels[index] or label_key(labels[index]) in used:
            counts[stem] += 1
            labels[index] = f"{stem}{counts[stem]}"
    return labels
