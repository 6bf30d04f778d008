"""A labelled take: every point that was recorded, unmoved, with its performers and props."""

from dataclasses import dataclass, field, replace

from ..capture.recognition import Match, anonymous_labels
from ..capture.take import DOUBTFUL, Take
from ..geometry.filters import runs

JOINING_SECONDS = 0.25  # two doubtful stretches that are no further apart are listed as one


@dataclass(frozen=True, eq=False)
class Labelling:
    take: Take  # ghosts are there under labels such as *3
    matches: tuple[Match, ...]  # one for each performer, fullest first
    props: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the labels of each one's markers
    exchanged: tuple[tuple[str, str], ...] = ()  # labels that are on each other's markers throughout
    warnings: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # labels that were left out for being on a face or inside a body
    certainties: dict[str, float] = field(default_factory=dict)  # by subject: the mean of their markers', if vetted

    @property
    def ghosts(self) -> set[str]:
        """The labels of the points that are no marker."""
        return anonymous_labels(self.take) - {label for match in self.matches for label in match.labels}

    @property
    def unexplained(self) -> list[str]:
        """The labels of the points that are on no performer and no prop, for no known reason."""
        on_performers = (label for match in self.matches for label in match.labels)
        on_props = (label for labels in self.props.values() for label in labels)
        explained = {*on_performers, *on_props, *self.unused, *self.take.computed}
        return [label for label in self.take.labels if label not in explained]

    def mended(self) -> Take:
        """Return the take with the exchanged labels put right."""
        partners = dict(self.exchanged) | {second: first for first, second in self.exchanged}
        sources = tuple(partners.get(label, label) for label in self.take.labels)
        return replace(self.take.select(sources), labels=self.take.labels)

    def without_ghosts(self) -> Take:
        """Return the mended take, with its markers alone."""
        ghosts = self.ghosts
        return self.mended().select(tuple(label for label in self.take.labels if label not in ghosts))


def doubtful_stretches(take: Take) -> list[tuple[str, int, int]]:
    """Return the label and the first and last frame of each stretch of low confidence, in order of time.

    The frames are numbered as the take numbers them.
    """
    if take.confidence is None:
        return []
    is_doubtful = take.seen & (take.confidence < DOUBTFUL)
    stretches = []
    for label, doubtful_frames in zip(take.labels, is_doubtful.T):
        joined: list[list[int]] = []
        for first, last in runs(doubtful_frames):
            if joined and first - joined[-1][1] <= JOINING_SECONDS * take.rate:
                joined[-1][1] = last
            else:
                joined.append([first, last])
        stretches += [(label, take.first_frame + first, take.first_frame + last) for first, last in joined]
    return sorted(stretches, key=lambda stretch: stretch[1])
