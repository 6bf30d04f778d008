"""Between a take's settings and the solver's options."""

import json
from pathlib import Path
from typing import Any

import bpy

from ...solver.capture.layout import built_in_layouts, label_key
from ...solver.errors import FleshoutError
from .take_settings import of

FACTORS = ("smoothing", "stiffness", "damping")
SWITCHES = ("infill", "contacts")
MEASURES = ("height", "mass", "marker_diameter")


def span(root: bpy.types.Object) -> tuple[int, int] | None:
    chosen = of(root)
    return (chosen.frame_start, chosen.frame_end) if chosen.use_range else None


def options(root: bpy.types.Object, labels: tuple[str, ...]) -> dict[str, Any]:
    """The solver's options for the take's empties, which are already upright and in metres."""
    chosen = of(root)
    if chosen.layout == "file" and not chosen.layout_file:
        raise FleshoutError(f"{root.name} has no layout file; choose one, or set Layout to Automatic.")
    given = {
        "units": "m",
        "up": "+Z",
        "floor": 0.0,
        "layout": {"auto": None, "file": bpy.path.abspath(chosen.layout_file)}.get(chosen.layout, chosen.layout),
        "subject": chosen.subject or None,
        "relabel": not chosen.keep_labels,
        "mute": [marker.name for marker in chosen.markers if not marker.used and marker.name in labels],
        **{name: round(getattr(chosen, name), 4) for name in FACTORS},
        **{name: getattr(chosen, name) for name in SWITCHES},
        "denoise": round(chosen.denoise, 4) if chosen.use_denoise else None,
        "sex": None if chosen.sex == "auto" else chosen.sex,
    }
    # Rounded, as a float property may lie a hair outside the range that it was clamped to.
    given |= {name: round(getattr(chosen, name), 4) for name in MEASURES if getattr(chosen, f"use_{name}")}
    if chosen.performer_file:
        given |= {"performer": bpy.path.abspath(chosen.performer_file), "height": None, "mass": None, "sex": None}
    return given


def calibration_choices(root: bpy.types.Object) -> str:
    """The settings that decide the performer's shape, as text to compare."""
    chosen = of(root)
    measures = [getattr(chosen, name) * getattr(chosen, f"use_{name}") for name in MEASURES]
    return json.dumps([*measures, chosen.sex, chosen.subject, chosen.performer_file, chosen.layout, chosen.layout_file])


def remember_options(root: bpy.types.Object, given: dict[str, Any]) -> None:
    """Make the panel say what the command line was told, so that solving again gives the same body."""
    chosen = of(root)
    for name in (name for name in MEASURES if given.get(name)):
        setattr(chosen, name, given[name])
        setattr(chosen, f"use_{name}", True)
    chosen.sex, chosen.subject = given.get("sex") or "auto", given.get("subject") or ""
    for name in FACTORS:
        setattr(chosen, name, given.get(name, 1))
    for name in SWITCHES:
        setattr(chosen, name, given.get(name, True))
    chosen.use_denoise, chosen.denoise = "denoise" in given, given.get("denoise", 1)
    if given.get("performer"):
        chosen.performer_file = str(Path(given["performer"]).resolve())
    chosen.keep_labels = not given.get("relabel", True)
    if built_in := [name for name in built_in_layouts() if label_key(name) == label_key(given.get("layout") or "")]:
        chosen.layout = built_in[0]
    elif given.get("layout"):
        chosen.layout, chosen.layout_file = "file", str(Path(given["layout"]).resolve())
