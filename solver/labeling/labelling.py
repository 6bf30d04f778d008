"""A labelled take: every point that was recorded, unmoved, with its performers and props."""

from dataclasses import dataclass, field, replace

from ..capture.recognition import Match, anonymous
from ..capture.take import DOUBTFUL, Take
from ..geometry.filters import runs

JOINED = 0.25  # seconds between two doubtful stretches that count as one


@dataclass(frozen=True, eq=False)
class Labelling:
    take: Take  # ghosts are there under labels such as *3
    matches: tuple[Match, ...]  # one for each performer, fullest first
    props: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the labels of each one's markers
    exchanged: tuple[tuple[str, str], ...] = ()  # labels that are on each other's markers throughout
    warnings: tuple[str, ...] = ()

    @property
    def ghosts(self) -> set[str]:
        return anonymous(self.take) - {label for match in self.matches for label in match.labels}

    def mended(self) -> Take:
        """With exchanged labels put right."""
        other = dict(self.exchanged) | {second: first for first, second in self.exchanged}
        return replace(self.take.select(tuple(other.get(n, n) for n in self.take.labels)), labels=self.take.labels)

    def without_ghosts(self) -> Take:
        ghosts = self.ghosts
        return self.mended().select(tuple(label for label in self.take.labels if label not in ghosts))


def doubtful_stretches(take: Take) -> list[tuple[str, int, int]]:
    """Each one's label, and its first and last frame as the take numbers them, in order of time."""
    if take.confidence is None:
        return []
    found = []
    for label, confidence, seen in zip(take.labels, take.confidence.T, take.seen.T):
        stretches: list[list[int]] = []
        for first, last in runs(seen & (confidence < DOUBTFUL)):
            if stretches and first - stretches[-1][1] <= JOINED * take.rate:
                stretches[-1][1] = last
            else:
                stretches.append([first, last])
        found += [(label, take.first_frame + first, take.first_frame + last) for first, last in stretches]
    return sorted(found, key=lambda stretch: stretch[1])
