"""Marker layouts: where on the body each label belongs."""

import math
import re
from dataclasses import asdict, dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from ..body.model import ASSETS
from ..errors import FleshoutError
from ..storage.drafts import replacing
from ..storage.versioned_files import json_text, read_json, reading

LAYOUT_VERSION = 1
DISCOVERED = "discovered"  # the name of a layout that was found from a take
KEYPOINTS = "keypoints"  # in place of a layout's name, for a take of joints and no markers
FURTHEST_SITE = 2.5  # metres from the origin; a position beyond it is off the body, and likely in another unit
LONGEST_LENGTH = 1.0  # metres; a site's lift or sigma beyond it is likely in another unit


@lru_cache(4096)  # every layout is tried on every label
def label_key(label: str) -> str:
    """Return the label without its letter case and separators, which is the form that labels are compared in."""
    return "".join(filter(str.isalnum, label)).casefold()


@dataclass(frozen=True)
class Site:
    """The place on the body where a marker belongs. Lengths are metres."""

    label: str
    position: tuple[float, ...]  # on the skin of the neutral body at rest
    sigma: float = 0.02  # the standard deviation of the marker's place along the skin
    lift: float = 0.0  # what is between the skin and the marker's base: hair, a shoe, a wand
    lift_sigma: float = 0.003  # the standard deviation of the lift
    aliases: tuple[str, ...] = ()
    optional: bool = False  # labs often leave it off

    @property
    def slack(self) -> float:
        """`sigma`, under the name that layout files and the first release have for it."""
        return self.sigma

    @property
    def lift_slack(self) -> float:
        """`lift_sigma`, likewise."""
        return self.lift_sigma


# What a layout file, and the layout editor, call each field of a site.
LENGTH_ENTRIES = {"sigma": "slack", "lift": "lift", "lift_sigma": "lift_slack"}
SITE_ENTRIES = {name: name for name in Site.__annotations__} | LENGTH_ENTRIES


@dataclass(frozen=True, eq=False)
class Layout:
    """A marker set: the sites that a lab puts its markers on."""

    name: str
    description: str
    sites: tuple[Site, ...]

    @cached_property
    def site_by_key(self) -> dict[str, Site]:
        """The sites by the key of each of their spellings. A label outranks another site's alias."""
        aliases = {label_key(alias): site for site in self.sites for alias in site.aliases}
        return aliases | {label_key(site.label): site for site in self.sites}


def check_labels(sites: tuple[Site, ...]) -> None:
    """Raise ValueError unless there are sites, and each label has a key of its own."""
    keys = [label_key(site.label) for site in sites]
    if not keys:
        raise ValueError("it has no sites")
    if "" in keys:
        raise ValueError("a label has no letter or digit")
    for site, key in zip(sites, keys):
        if keys.count(key) > 1:
            raise ValueError(f"the label {site.label} stands twice")


def mirrored_label(label: str, on_left: bool) -> str | None:
    """Return the label of the site's twin on the other side, or None if the label does not name the site's side."""
    side = "left" if on_left else "right"
    other_side = "right" if on_left else "left"
    initial = side[0].upper()
    patterns = (
        f"(?i){side}",  # LeftKnee
        f"(?i)^{initial}",  # LKNE
        f"(?i)(?<=[._ -]){initial}$",  # knee.l
        f"(?<=[a-z]){initial}(?=[A-Z]|$)",  # WaistLFront
    )
    for pattern in patterns:
        found = re.search(pattern, label)
        if found:
            return label[: found.start()] + _spelled_like(other_side, found.group()) + label[found.end() :]
    return None


def _spelled_like(word: str, model: str) -> str:
    """Return a lower-case word in the model's letter case, and as an initial if the model is one."""
    if len(model) == 1:
        word = word[0]
    if model.isupper():
        return word.upper()
    return word.title() if model.istitle() else word


def read_layout(path: Path) -> Layout:
    with reading(path, "layout"):
        stored = read_json(path, "layout", LAYOUT_VERSION)
        sites = tuple(map(_site_from_json, stored["markers"]))
        check_labels(sites)
        return Layout(str(stored.get("name", path.stem)), str(stored.get("description", "")), sites)


def layout_text(layout: Layout) -> str:
    markers = [_site_as_json(site) for site in layout.sites]
    content = {"name": layout.name, "description": layout.description, "markers": markers}
    return json_text("layout", LAYOUT_VERSION, content)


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


def _site_as_json(site: Site) -> dict[str, Any]:
    """Return the site's entries, without those that are zero, false or empty."""
    return {SITE_ENTRIES[name]: value for name, value in asdict(site).items() if value}


def _site_from_json(stored: dict[str, Any]) -> Site:
    """Return the site, or raise ValueError with what is wrong with it."""
    label = str(stored["label"])
    unknown = set(stored) - set(SITE_ENTRIES.values())
    if unknown:
        raise ValueError(f"{label} has the unknown entry {min(unknown)}")
    try:
        position = tuple(map(float, stored["position"]))
        lengths = {name: float(stored[entry]) for name, entry in LENGTH_ENTRIES.items() if entry in stored}
    except (TypeError, ValueError):
        raise ValueError(f"the position, slack or lift of {label} is not a number") from None
    aliases = stored.get("aliases", [])
    if isinstance(aliases, str):
        aliases = [aliases]
    optional = stored.get("optional", False)
    if not isinstance(optional, bool):
        raise ValueError(f"the entry optional of {label} is not true or false")
    site = Site(label, position, **lengths, aliases=tuple(map(str, aliases)), optional=optional)
    _check_lengths(site)
    return site


def _check_lengths(site: Site) -> None:
    if len(site.position) != 3 or not math.hypot(*site.position) < FURTHEST_SITE:
        raise ValueError(f"the position of {site.label} is not three numbers in metres")
    sigmas_fit = 0 < site.sigma < LONGEST_LENGTH and 0 < site.lift_sigma < LONGEST_LENGTH
    if not (sigmas_fit and abs(site.lift) < LONGEST_LENGTH):
        raise ValueError(f"the slack or lift of {site.label} is not a length in metres")
