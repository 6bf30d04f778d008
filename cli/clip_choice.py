"""Which of a clip's actions a command takes."""

from collections.abc import Sequence
from contextlib import suppress

from ..scene.clips.abstract_source import ALL, ClipSource
from ..solver.errors import FleshoutError, counted, listed


class UnchosenAction(FleshoutError):
    """A file has several actions, and none was named."""

    def __init__(self, source: ClipSource) -> None:
        self.listing = source.listing()
        actions = f"{counted(len(self.listing), 'action')} ({listed(self.listing)})"
        super().__init__(f"{source.name} has {actions}; choose with --action NAME, or take --action {ALL}.")


def obvious_choice(source: ClipSource) -> list[str]:
    """Return what goes without saying: a file's one animation, or all that a rig's NLA strips play. It may be empty."""
    with suppress(FleshoutError):
        return source.chosen([])
    return []


def is_library(source: ClipSource) -> bool:
    """Say whether there is anything to choose. Exporters often add a pose to a file's one animation."""
    listing = source.listing()
    animations = [name for name, seconds in listing.items() if seconds]
    return len(animations or listing) > 1


def default_choice(source: ClipSource) -> tuple[list[str], list[str]]:
    """Return what `solve` takes if no action is named, and a warning if that is a guess."""
    active = source.active_action()
    chosen = obvious_choice(source) or ([active] if active else [])
    if not chosen:
        raise UnchosenAction(source)
    if not is_library(source):
        return chosen, []
    taken = f"{active}, which its rig plays," if chosen == [active] else "what its rig plays in the scene"
    actions = f"{counted(len(source.listing()), 'action')} ({listed(source.listing())})"
    return chosen, [f"{source.name} has {actions}, and {taken} was taken; choose with --action NAME or {ALL}."]


def matching(source: ClipSource, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the actions that each name means. A name that this file lacks is left out, since another may have it."""
    found = {}
    for name in names:
        with suppress(FleshoutError):
            found[name] = source.chosen([name])
    return found


def choice_among_files(source: ClipSource, names: Sequence[str]) -> list[str]:
    """Return what the names mean in one of several files. A file's one animation is taken whatever its name."""
    if not is_library(source):
        return obvious_choice(source)
    return list(dict.fromkeys(action for actions in matching(source, names).values() for action in actions))
