"""Find the layout and the performer from a take's labels."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ..body.keypoint_places import opposite
from .layout import Layout, Site, built_in_layouts, label_key
from .take import Take

FEWEST_MARKERS = 8  # fewer shared names are more likely chance than a layout
# What capture software calls a point that nobody has labelled.
NO_LABEL = re.compile(r"\*\d*|(un-?label+ed|unidentified|unnamed|unknown).*|U_\d+", re.I)


@dataclass(frozen=True)
class Match:
    """One performer's labels in a take, each with its site in a layout."""

    layout: Layout
    subject: str  # the prefix of this performer's labels, without its separator
    sites: dict[str, Site]  # by the take's own labels, in the take's order
    mirrored: bool = False
    fingers: dict[str, Site] = field(default_factory=dict)  # markers that move the fingers and nothing else
    # Points that ride on the bones and say nothing of the skin. Each site has the name of a keypoint of the body.
    keypoints: dict[str, Site] = field(default_factory=dict)

    @property
    def tracked(self) -> dict[str, Site]:
        """The points that pose the body: the markers on its skin, and then its keypoints."""
        return self.sites | self.keypoints

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.tracked, *self.fingers)

    def mirror(self) -> "Match":
        """Return the match with every site on the other side of the body."""

        def mirrored(site: Site, name: str) -> Site:
            x, y, z = site.position
            return replace(site, label=name, position=(-x, y, z))

        sites = {label: mirrored(site, site.label) for label, site in self.sites.items()}
        keypoints = {label: mirrored(site, opposite(site.label)) for label, site in self.keypoints.items()}
        return replace(self, sites=sites, keypoints=keypoints, mirrored=not self.mirrored)


def recognise(labels: tuple[str, ...], layout: Layout | None = None) -> list[Match]:
    """Return the best match for each subject that has enough markers, fullest first.

    Every built-in layout is tried, unless one is given.
    """
    layouts = [layout] if layout else built_in_layouts().values()
    matches = [match for candidate in layouts for match in _match_subjects(labels, candidate)]
    best_by_subject: dict[str, Match] = {}
    for match in sorted(matches, key=_rank, reverse=True):
        best_by_subject.setdefault(label_key(match.subject), match)
    return [match for match in best_by_subject.values() if len(match.sites) >= FEWEST_MARKERS]


def without_subject(label: str, subject: str = "") -> str:
    """Return the label without its prefix, which is all up to a colon, or else the subject's name and a separator."""
    prefix = "^.*:"
    if subject:
        separator = r"([\W_]+|(?<=\W))"  # none need follow a name that ends in a bracket
        prefix += f"|^{re.escape(subject)}{separator}"
    return re.sub(prefix, "", label) or label


def anonymous_labels(take: Take) -> set[str]:
    """Return the labels that say nothing of their marker.

    Those are placeholders such as *12 and Unlabeled_3, and a series such as M1, M2 that is half of the rest or more.
    """
    placeholders = set()
    labels_by_stem: dict[str, set[str]] = defaultdict(set)
    for label in take.labels:
        name = re.sub(r" \(\d+\)$", "", without_subject(label))  # readers number a repeated label, as in A (2)
        if NO_LABEL.fullmatch(name):
            placeholders.add(label)
        else:
            labels_by_stem[label_key(re.sub(r"\d", "", name))].add(label)

    named_count = sum(map(len, labels_by_stem.values()))
    longest_series = max(labels_by_stem.values(), key=len, default=set())
    if len(longest_series) >= max(FEWEST_MARKERS, named_count / 2):
        return placeholders | longest_series
    return placeholders


def _rank(match: Match) -> tuple[int, int, int]:
    """Prefer the match with more markers, then the one with fewer of them by an alias, then the smaller layout."""
    without_alias = sum(label_key(label).endswith(label_key(site.label)) for label, site in match.sites.items())
    return len(match.sites), without_alias, -len(match.layout.sites)


def _match_subjects(labels: tuple[str, ...], layout: Layout) -> list[Match]:
    """Return a match to the layout for each prefix that the labels have, however few its markers."""
    claims: dict[str, dict[Site, str]] = defaultdict(dict)  # for each subject's key, the label that claims each site
    subject_names: dict[str, str] = {}
    for label in labels:
        split = _split_label(label, layout)
        if split is None:
            continue
        prefix, site = split
        subject = label_key(prefix)
        subject_names.setdefault(subject, subject_named(prefix))
        is_sites_own_label = label_key(label.removeprefix(prefix)) == label_key(site.label)
        if site not in claims[subject] or is_sites_own_label:  # which outranks an alias
            claims[subject][site] = label
    _adopt_strays(claims)

    matches = []
    for subject, label_by_site in claims.items():
        site_by_label = {label: site for site, label in label_by_site.items()}
        sites = {label: site_by_label[label] for label in labels if label in site_by_label}
        matches.append(Match(layout, subject_names[subject], sites))
    return matches


def _split_label(label: str, layout: Layout) -> tuple[str, Site] | None:
    """Return the shortest prefix after which the label names a site, and that site. A prefix ends in a separator."""
    separator_ends = [separator.end() for separator in re.finditer(r"[\W_]+", label)]
    for start in [0, *separator_ends]:
        name = label[start:]
        site = layout.site_by_key.get(label_key(name))
        if site and ":" not in name:
            return label[:start], site
    return None


def _adopt_strays(claims: dict[str, dict[Site, str]]) -> None:
    """Give the fullest subject the few markers that have no prefix, as they were likely relabelled without it."""
    if 0 < len(claims.get("", {})) < FEWEST_MARKERS and len(claims) > 1:
        strays = claims.pop("")
        fullest = max(claims, key=lambda subject: len(claims[subject]))
        claims[fullest] = strays | claims[fullest]


def subject_named(prefix: str) -> str:
    """Return the prefix without its separator. A name may end in a bracket, or before a colon in anything."""
    if not label_key(prefix):
        return ""
    if prefix.rstrip().endswith(":"):
        return prefix.rstrip().removesuffix(":").rstrip()
    return re.sub(r"([^\w)\]}]|_)+$", "", prefix)
