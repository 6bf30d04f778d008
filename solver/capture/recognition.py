"""Find the layout and the performer from a take's labels."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from .layout import Layout, Site, built_in_layouts, label_key

FEWEST_MARKERS = 8  # fewer shared names are more likely chance than a layout


@dataclass(frozen=True)
class Match:
    layout: Layout
    subject: str  # the prefix of this performer's labels, without its separator
    sites: dict[str, Site]  # by the take's own labels, in the take's order
    mirrored: bool = False

    def mirror(self) -> "Match":
        """With every site on the other side of the body."""
        sites = {label: replace(s, position=(-s.position[0], *s.position[1:])) for label, s in self.sites.items()}
        return replace(self, sites=sites, mirrored=not self.mirrored)


def recognise(labels: tuple[str, ...], layout: Layout | None = None) -> list[Match]:
    """The best layout for each subject in the labels, fullest first; empty if none has enough markers."""
    best: dict[str, Match] = {}
    layouts = [layout] if layout else built_in_layouts().values()
    matches = [match for candidate in layouts for match in _match_subjects(labels, candidate)]
    for match in sorted(matches, key=_merit, reverse=True):
        best.setdefault(label_key(match.subject), match)
    return [match for match in best.values() if len(match.sites) >= FEWEST_MARKERS]


def _merit(match: Match) -> tuple[int, int, int]:
    exact = sum(label_key(label).endswith(label_key(site.label)) for label, site in match.sites.items())
    return len(match.sites), exact, -len(match.layout.sites)


def _match_subjects(labels: tuple[str, ...], layout: Layout) -> list[Match]:
    """A label is a site's name after the shortest prefix that ends in a separator."""
    claims: dict[str, dict[Site, str]] = defaultdict(dict)
    prefixes: dict[str, str] = {}
    for label in labels:
        for cut in (0, *(separator.end() for separator in re.finditer(r"[\W_]+", label))):
            if ":" not in label[cut:] and (site := layout.site_by_key.get(label_key(label[cut:]))):
                subject = label_key(label[:cut])
                prefixes.setdefault(subject, re.sub(r"[\W_]+$", "", label[:cut]))
                if site not in claims[subject] or label_key(label[cut:]) == label_key(site.label):
                    claims[subject][site] = label
                break
    if 0 < len(claims.get("", {})) < FEWEST_MARKERS and len(claims) > 1:  # a few were relabelled without the prefix
        strays = claims.pop("")
        fullest = max(claims, key=lambda subject: len(claims[subject]))
        claims[fullest] = strays | claims[fullest]
    matches = []
    for subject, found in claims.items():
        sites = {label: site for site, label in found.items()}
        matches.append(Match(layout, prefixes[subject], {label: sites[label] for label in labels if label in sites}))
    return matches
