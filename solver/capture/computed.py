"""Tell the points that software computed from the markers that cameras saw."""

import re

from ..arrays import Array
from .recognition import recognise

# Biomechanics software saves angles, forces, virtual markers and joint centres as if they were points.
MODEL_OUTPUT = re.compile(r"(Angles?|Force|Moment|Power|GRF)$|^CentreOfMass|^V_|_JC(_|$)|^[LR][HKASEW]JC$", re.I)
# Plug-in Gait saves each segment as an origin and three axis points: anterior, lateral and proximal.
SEGMENT_AXIS = re.compile(r"(PEL|HED|TRX|[LR](FE|TI|FO|TO|CL|HU|RA|HN))[OALP]", re.I)


def computed_labels(labels: tuple[str, ...], declared: set[str], has_residual: Array) -> tuple[str, ...]:
    """Return the labels of the points that software computed.

    `declared` is what the file lists as model outputs. `has_residual` (N,) marks the points that ever have a residual
    from the cameras' triangulation. A label that a layout knows stays a marker, even if software has filled it in.
    """
    markers = {label for match in recognise(labels) for label in match.sites}
    names = [label.rpartition(":")[2] for label in labels]
    upper_names = {name.upper() for name in names}
    file_has_residuals = has_residual.any()

    computed = []
    for label, name, is_triangulated in zip(labels, names, has_residual):
        if label in markers:
            continue
        is_declared = label in declared or name in declared
        is_named_so = MODEL_OUTPUT.search(name) or _is_segment_axis(name, upper_names)
        lacks_residual = file_has_residuals and not is_triangulated
        if is_declared or is_named_so or lacks_residual:
            computed.append(label)
    return tuple(computed)


def _is_segment_axis(name: str, upper_names: set[str]) -> bool:
    """Say whether the name is one of a Plug-in Gait segment's four points, and the other three are present too."""
    if not SEGMENT_AXIS.fullmatch(name):
        return False
    segment = name[:3].upper()
    return all(segment + axis in upper_names for axis in "OALP")
