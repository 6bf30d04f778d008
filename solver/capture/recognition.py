"""Find the layout and the performer from a take's labels."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from .layout import Layout, Site, built_in_layouts, label_key
from .take import Take

FEWEST_MARKERS = 8  # fewer shared names are more likely chance than a layout
NO_LABEL = re.compile(r"\*\d*|(un-?label+ed|unidentified|unnamed|unknown).*|U_\d+", re.I)


@dataclass(frozen=True)
class Match:
    layout: Layout
    subject: str  # the prefix of this performer's labels, without its separator
    sites: dict[str, Site]  # by the take's own labels, in the take's order
    mirrored: bool = False
    fingers: dict[str, Site] = field(default_factory=dict)  # markers that move the fingers and nothing else

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.sites, *self.fingers)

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


def bare(label: str, subject: str = "") -> str:
    """Without its subject's prefix."""
    separator = r"([\W_]+|(?<=\W))"  # none need follow a name that ends in a bracket
    return re.sub(rf"^.*:|^{re.escape(subject)}{separator}" if subject else "^.*:", "", label) or label


def anonymous(take: Take) -> set[str]:
    """The labels that say nothing of their marker: *12, Unlabeled_3, or a numbered series that is most of a take."""
    labels = take.labels
    names = {label: re.sub(r" \(\d+\)$", "", bare(label)) for label in labels}
    stems = {label: label_key(re.sub(r"\d", "", name)) for label, name in names.items() if not NO_LABEL.fullmatch(name)}
    stem, count = Counter(stems.values()).most_common(1)[0] if stems else ("", 0)
    series = count >= max(FEWEST_MARKERS, len(stems) / 2)
    return {label for label in labels if label not in stems or (series and stems[label] == stem)}


def _merit(match: Match) -> tuple[int, int, int]:
    exact = sum(label_key(label).endswith(label_key(site.label)) for label, site in match.sites.items())
    return len(match.sites), exact, -len(match.layout.sites)


def _subject_named(prefix: str) -> str:
    """Return the prefix without its separator. A name may end in a bracket, or before a colon in anything."""
    if not label_key(prefix):
        return ""
    if prefix.rstrip().endswith(":"):
        return prefix.rstrip().removesuffix(":").rstrip()
    return re.sub(r"([^\w)\]}]|_)+$", "", prefix)


def _match_subjects(labels: tuple[str, ...], layout: Layout) -> list[Match]:
    """A label is a site's name after the shortest prefix that ends in a separator."""
    claims: dict[str, dict[Site, str]] = defaultdict(dict)
    prefixes: dict[str, str] = {}
    for label in labels:
        for cut in (0, *(separator.end() for separator in re.finditer(r"[\W_]+", label))):
            if ":" not in label[cut:] and (site := layout.site_by_key.get(label_key(label[cut:]))):
                subject = label_key(label[:cut])
                prefixes.setdefault(subject, _subject_named(label[:cut]))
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
