"""Tell the points that software computed from the markers that cameras saw."""

import re
from itertools import compress

from ..arrays import Array
from .recognition import recognise

MODEL_OUTPUT = re.compile(r"(Angles?|Force|Moment|Power|GRF)$|^CentreOfMass|^V_|_JC(_|$)|^[LR][HKASEW]JC$", re.I)
# Plug-in Gait saves each segment as an origin and three axis points: anterior, lateral and proximal.
SEGMENT_AXIS = re.compile(r"(PEL|HED|TRX|[LR](FE|TI|FO|TO|CL|HU|RA|HN))[OALP]", re.I)


def computed_labels(labels: tuple[str, ...], declared: set[str], measured: Array) -> tuple[str, ...]:
    """`declared` is what the file lists as model outputs; `measured` (N,) marks points with a camera residual."""
    markers = {label for match in recognise(labels) for label in match.sites}
    names = [label.rpartition(":")[2] for label in labels]
    present = {name.upper() for name in names}

    def is_computed(label: str, name: str, has_residual: bool) -> bool:
        if label in markers:  # a marker stays one when software has filled it in
            return False
        segment = SEGMENT_AXIS.fullmatch(name) and all(name[:3].upper() + axis in present for axis in "OALP")
        return bool({label, name} & declared or segment or MODEL_OUTPUT.search(name) or has_residual < measured.any())

    return tuple(compress(labels, map(is_computed, labels, names, measured)))
