"""Marker layouts: where on the body each label belongs."""

import math
import re
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..body.model import ASSETS
from ..errors import FleshoutError
from ..storage.drafts import replacing
from ..storage.versioned_files import json_text, read_json, reading

LAYOUT_VERSION = 1
DISCOVERED = "discovered"  # the name of a layout that was found from a take


def label_key(label: str) -> str:
    """What is left of a label without its letter case and separators."""
    return "".join(filter(str.isalnum, label)).casefold()


@dataclass(frozen=True)
class Site:
    """Lengths are metres."""

    label: str
    position: tuple[float, ...]  # on the skin of the neutral body at rest
    sigma: float = 0.02  # the standard deviation of the marker's place along the skin
    lift: float = 0.0  # what is between the skin and the marker's base: hair, a shoe, a wand
    lift_sigma: float = 0.003  # the standard deviation of the lift
    aliases: tuple[str, ...] = ()
    optional: bool = False  # labs often leave it off


# What a layout file, and the layout editor, call each field of a site.
LENGTH_ENTRIES = {"sigma": "slack", "lift": "lift", "lift_sigma": "lift_slack"}
SITE_ENTRIES = {name: name for name in Site.__annotations__} | LENGTH_ENTRIES


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    description: str
    sites: tuple[Site, ...]

    @cached_property
    def site_by_key(self) -> dict[str, Site]:
        """Sites by the key of each of their spellings; a label outranks another site's alias."""
        aliases = {label_key(alias): site for site in self.sites for alias in site.aliases}
        return aliases | {label_key(site.label): site for site in self.sites}


def check_labels(sites: tuple[Site, ...]) -> None:
    keys = [label_key(site.label) for site in sites]
    if not keys:
        raise ValueError("it has no sites")
    if "" in keys:
        raise ValueError("a label has no letter or digit")
    if repeated := [site.label for site, key in zip(sites, keys) if keys.count(key) > 1]:
        raise ValueError(f"the label {repeated[0]} stands twice")


def mirrored_label(label: str, on_left: bool) -> str | None:
    """The label of a site's twin, or None if it does not name the side that the site is on."""
    own, other = ("left", "right") if on_left else ("right", "left")
    letter = own[0].upper()
    for pattern in (f"(?i){own}", f"(?i)^{letter}", f"(?i)(?<=[._ -]){letter}$", f"(?<=[a-z]){letter}(?=[A-Z]|$)"):
        if found := re.search(pattern, label):
            side = found.group()
            twin = other if len(side) > 1 else other[0]
            twin = twin.upper() if side.isupper() else twin.title() if side.istitle() else twin
            return label[: found.start()] + twin + label[found.end() :]
    return None


def read_layout(path: Path) -> Layout:
    with reading(path, "layout"):
        stored = read_json(path, "layout", LAYOUT_VERSION)
        sites = tuple(map(_site, stored["markers"]))
        check_labels(sites)
        return Layout(str(stored.get("name", path.stem)), str(stored.get("description", "")), sites)


def layout_text(layout: Layout) -> str:
    markers = [{SITE_ENTRIES[name]: value for name, value in asdict(site).items() if value} for site in layout.sites]
    return json_text(
        "layout", LAYOUT_VERSION, {"name": layout.name, "description": layout.description, "markers": markers}
    )


def write_layout(layout: Layout, path: Path) -> None:
    try:
        check_labels(layout.sites)
    except ValueError as error:
        advice = "each site needs a label that differs from the others in a letter or digit"
        raise FleshoutError(f"The layout {path.name} cannot be saved, as {error}; {advice}.") from error
    with replacing(path) as draft:
        draft.write_text(layout_text(layout), "utf-8")


@cache
def built_in_layouts() -> dict[str, Layout]:
    return {path.stem: read_layout(path) for path in sorted((ASSETS / "layouts").glob("*.json"))}


def _site(stored: dict[str, Any]) -> Site:
    label = str(stored["label"])
    if unknown := set(stored) - set(SITE_ENTRIES.values()):
        raise ValueError(f"{label} has the unknown entry {min(unknown)}")
    try:
        position = tuple(map(float, stored["position"]))
        lengths = {name: float(stored[entry]) for name, entry in LENGTH_ENTRIES.items() if entry in stored}
    except (TypeError, ValueError):
        raise ValueError(f"the position, slack or lift of {label} is not a number") from None
    aliases = stored.get("aliases", [])
    aliases, optional = [aliases] if isinstance(aliases, str) else aliases, stored.get("optional", False)
    if not isinstance(optional, bool):
        raise ValueError(f"the entry optional of {label} is not true or false")
    site = Site(label, position, **lengths, aliases=tuple(map(str, aliases)), optional=optional)
    if len(position) != 3 or not math.hypot(*position) < 2.5:
        raise ValueError(f"the position of {label} is not three numbers in metres")
    if not (0 < site.sigma < 1 and 0 < site.lift_sigma < 1 and abs(site.lift) < 1):
        raise ValueError(f"the slack or lift of {label} is not a length in metres")
    return site
