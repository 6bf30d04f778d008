"""Names for sites that no layout has."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..body.hands import FINGERS
from ..body.model import load_body
from .layout import Site, label_key

# Each part's name in a label, and how the names of its bones start.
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
MIDLINE = 0.025  # metres either side of the body's middle, within which a site belongs to neither side


def made_up_labels(sites: Sequence[Site], taken: Iterable[str]) -> list[str]:
    """Return a label such as L_Thigh2 for each site, numbered from the top of each part down. None is `taken`."""
    body = load_body()
    part_names = list(PART_NAMES)
    part_weights = np.stack([body.share_of(*bones) for bones in PART_NAMES.values()], axis=1)
    taken_keys = set(map(label_key, taken))
    counts: Counter[str] = Counter()

    def next_label(stem: str) -> str:
        while True:
            counts[stem] += 1
            label = f"{stem}{counts[stem]}"
            if label_key(label) not in taken_keys:
                return label

    labels = [""] * len(sites)
    from_the_top = sorted(range(len(sites)), key=lambda index: -sites[index].position[2])
    for index in from_the_top:
        position = sites[index].position
        nearest_vertex = ((body.template - position) ** 2).sum(axis=1).argmin()
        part = part_names[part_weights[nearest_vertex].argmax()]
        labels[index] = next_label(_side_prefix(position[0]) + part)
    return labels


def _side_prefix(x: float) -> str:
    if x > MIDLINE:
        return "L_"
    if x < -MIDLINE:
        return "R_"
    return ""
