"""From settled points back to a take, with a column for each marker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from ..arrays import Array
from ..capture.layout import DISCOVERED, Layout, Site, label_key
from ..capture.recognition import NO_LABEL, Match, anonymous, bare
from ..capture.site_names import made_up_labels
from ..capture.take import PINNED, Take
from ..errors import listed
from .fitted_body import sites_of
from .labelling import Labelling
from .marker_set import MarkerSet
from .prop_detection import moving_props, rigid_groups
from .refinement import LabelRefiner

MOST_CONFIDENCE = 0.99  # less than that of the file's own labels


def gathered(
    take: Take,
    matches: Sequence[Match],
    settling: LabelRefiner | None = None,
    exchanged: Sequence[tuple[int, int]] = (),
) -> Labelling:
    """Without `settling`, the take's labels stand."""
    columns = _Columns(take)
    if settling:
        several = len(settling.figures) > 1
        unused = (f"Performer{n}" for n in count(1) if f"performer{n}" not in {label_key(m.subject) for m in matches})
        subjects = [figure.subject or (next(unused) if several else "") for figure in settling.figures]
        columns.release(
            np.array([m.column for figure in settling.figures for m in figure.markers if m.column >= 0], int)
        )
        matches = [
            _matched(figure, name, several, settling, columns) for figure, name in zip(settling.figures, subjects)
        ]
    on_bodies = {label for match in matches for label in match.labels}
    props = columns.labelled_props(on_bodies) | (columns.moving_props(settling) if settling else {})
    pairs = tuple((columns.names[first], columns.names[second]) for first, second in exchanged)
    warnings = [
        f"{first} and {second} are plainly on each other's markers; solving allows for it, and labelling mends it."
        for first, second in pairs
    ]
    if overruled := columns.overruled():
        warnings.append(f"These labels were overruled in frames where they are plainly wrong: {listed(overruled)}.")
    fullest = sorted(matches, key=lambda match: -len(match.sites))
    return Labelling(columns.take(), tuple(fullest), props, pairs, tuple(warnings))


def _matched(figure: MarkerSet, subject: str, several: bool, settling: LabelRefiner, columns: "_Columns") -> Match:
    labels, cloud, found = columns.names, settling.cloud, sites_of(figure)
    sources = figure.samples(cloud.columns, -1)
    confidence = figure.samples(np.where(settling.leads > 0, 1 - np.exp(-settling.leads / 2) / 2, 0.5), 0)
    names = [
        bare(labels[m.column], figure.subject) if m.column >= 0 else m.site.label if m.site else None
        for m in figure.markers
    ]
    nameless = [site for site, name in zip(found, names) if name is None]
    known = [site.label for site in figure.layout.sites] if figure.layout else []
    made_up = iter(made_up_labels(nameless, [*known, *map(bare, labels)]))
    sites, fingers, prefix = dict[str, Site](), dict[str, Site](), f"{subject}:" * bool(subject)
    for marker, site, name, source, sure in zip(figure.markers, found, names, sources.T, confidence.T):
        name = name or next(made_up)
        label = labels[marker.column] if marker.column >= 0 and not several else prefix + name
        if (source >= 0).any():
            columns.fill(label, marker.column, source, sure.clip(max=MOST_CONFIDENCE))
            (fingers if marker.on_finger else sites)[label] = replace(site, label=site.label or name)
    layout = figure.layout or Layout(DISCOVERED, "Discovered from a take", ())
    extra = [site for site in (sites | fingers).values() if label_key(site.label) not in layout.site_by_key]
    layout = replace(layout, sites=(*layout.sites, *extra)) if extra else layout
    return Match(layout, subject, sites, bool(figure.match and figure.match.mirrored), fingers)


class _Columns:
    """The labelled take while it is built: for each of its columns, which column of the input each frame is from."""

    def __init__(self, take: Take) -> None:
        self._take, self.names, self._anonymous = take, list(take.labels), anonymous(take)
        self._left = take.seen.copy()  # the samples that no marker has taken
        self._released = np.zeros(len(self.names), bool)
        self._filled: dict[str, tuple[int, Array, Array]] = {}

    def release(self, columns: Array) -> None:
        """What is left in these at the end has lost its label."""
        self._released[columns] = True

    def fill(self, label: str, own: int, sources: Array, confidence: Array) -> None:
        """`own` is the input's column with that label, or -1. `sources` and `confidence` are (F,)."""
        self._filled[label] = own, sources, confidence
        self._left[sources >= 0, sources[sources >= 0]] = False
        if own >= 0:
            self.names[own] = label

    def labelled_props(self, on_bodies: set[str]) -> dict[str, tuple[str, ...]]:
        """Among the labels that are on no body, those that share a prefix or a stem first."""
        families = defaultdict(list)
        untouched = ~self._released & (self._left == self._take.seen).all(axis=0)
        for label, whole in zip(self._take.labels, untouched):
            if whole and label not in on_bodies and label not in self._anonymous:
                families[label.rpartition(":")[0] or label.rstrip("0123456789_- ")].append(label)
        loose = [label for labels in families.values() if len(labels) < 3 for label in labels]
        props: dict[str, tuple[str, ...]] = {}
        for name, labels in [*((name, labels) for name, labels in families.items() if len(labels) >= 3), ("", loose)]:
            for group in rigid_groups(self._take.select(tuple(labels)).metres):
                props[name if name and name not in props else f"{name or 'Rigid'}{len(props) + 1}"] = tuple(
                    labels[n] for n in group
                )
        return props

    def moving_props(self, settling: LabelRefiner) -> dict[str, tuple[str, ...]]:
        cloud, props = settling.cloud, {}
        names = (f"Prop{n}" for n in count(1) if not any(label.startswith(f"Prop{n}:") for label in self.names))
        for name, markers in zip(names, moving_props(cloud, settling.free())):
            props[name] = tuple(f"{name}:{name}_{number + 1}" for number in range(markers.max() + 1))
            for number, label in enumerate(props[name]):
                sources = np.where(cloud.spread(markers) == number, cloud.columns, -1).max(axis=1)
                self.fill(label, -1, sources, np.full(len(sources), MOST_CONFIDENCE))
        return props

    def overruled(self) -> list[str]:
        seen = self._take.seen
        return [
            n for n, (own, sources, _) in self._filled.items() if own >= 0 and (seen[:, own] & (sources != own)).any()
        ]

    def take(self) -> Take:
        take, rest = self._take, {}
        ghosts = (f"*{n}" for n in count() if f"*{n}" not in self.names)
        for column in np.flatnonzero(self._left.any(axis=0)).tolist():
            label = self.names[column]
            series = self._filled and label in self._anonymous and not NO_LABEL.fullmatch(bare(label))
            lost = self._released[column] or series or label in self._filled
            rest[next(ghosts) if lost else label] = (
                column,
                np.where(self._left[:, column], column, -1),
                np.ones(len(take.points)),
            )
        # The file's own labels keep their order, and new ones follow.
        order = sorted(
            (self._filled | rest).items(),
            key=lambda each: (
                each[0] in rest and bool(NO_LABEL.fullmatch(each[0])),
                each[1][0] % (len(self.names) + 1),
            ),
        )
        own, sources, confidence = (np.stack(part, axis=-1) for part in zip(*(values for _, values in order)))
        rows = np.arange(len(sources))[:, None]
        earlier = np.ones(sources.shape) if take.confidence is None else take.confidence[rows, sources]
        confidence = np.where((sources == own) | (earlier == PINNED), earlier, confidence) * (sources >= 0)
        points = np.where(sources[..., None] >= 0, take.points[rows, sources], np.nan)
        labels = tuple(label for label, _ in order)
        return replace(take, labels=labels, points=points, confidence=confidence.round(2).astype(np.float32))
