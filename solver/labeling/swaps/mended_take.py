"""A take whose swaps have been undone, and what its labelling is to say of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...capture.layout import Site
from ...capture.recognition import Match
from ...capture.take import Take
from ..labelling import Labelling
from .swap_warnings import exchange_warnings, stretch_warnings


@dataclass(frozen=True, eq=False)
class MendedTake:
    take: Take  # with each point under the label that it should have
    sources: Array  # (F, C) the column in which the file has each of its points
    exchanged: tuple[tuple[str, str], ...]  # the labels that the file has on each other's markers throughout

    def reported(self, labelling: Labelling) -> Labelling:
        """Return the labelling of this take as that of the file, with warnings of the swaps.

        Two labels that are exchanged throughout get the file's points back, and take each other's sites instead. So a
        solve's markers have the labels that the file gave them, and only `Labelling.mended` changes those.
        """
        labels = self.take.labels
        if (self.sources == np.arange(len(labels))).all():
            return labelling
        exchanged = tuple(pair for pair in self.exchanged if set(pair) <= set(labelling.take.labels))
        partners = dict(exchanged) | {second: first for first, second in exchanged}
        sources = self.sources[:, [labels.index(partners.get(label, label)) for label in labels]]
        sites = {label: site for match in labelling.matches for label, site in (match.tracked | match.fingers).items()}
        warnings = [*exchange_warnings(exchanged), *stretch_warnings(self.take, sources, sites)]

        take = replace(labelling, exchanged=exchanged).mended()  # exchanging twice restores the file's
        matches = tuple(_renamed(match, partners, take.labels) for match in labelling.matches)
        props = {name: tuple(partners.get(each, each) for each in own) for name, own in labelling.props.items()}
        all_warnings = (*warnings, *labelling.warnings)
        return replace(labelling, take=take, matches=matches, props=props, exchanged=exchanged, warnings=all_warnings)


def _renamed(match: Match, partners: Mapping[str, str], labels: tuple[str, ...]) -> Match:
    """Return the match with each site under its label's partner, in the order of the take's `labels`."""

    def renamed(sites: dict[str, Site]) -> dict[str, Site]:
        return {label: sites[partner] for label in labels if (partner := partners.get(label, label)) in sites}

    return replace(
        match, sites=renamed(match.sites), fingers=renamed(match.fingers), keypoints=renamed(match.keypoints)
    )
