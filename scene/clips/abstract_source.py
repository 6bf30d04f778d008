"""What every source of clips offers, and how a user's words choose among its actions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ...solver.clips.skeleton_clip import ClipAction, ClipRig
from ...solver.errors import FleshoutError, counted, listed

ALL = "all"  # what a user types for every action
PLAYED = ""  # in place of an action's name: all that a rig plays in its scene


class NoAnimation(FleshoutError):
    """A sound file that holds no clip, such as a model or a set."""


class ClipSource(ABC):
    """A skeleton with its actions."""

    def __init__(self, name: str, title: str) -> None:
        self.name = name  # what messages call it, such as walk.fbx
        self.title = title  # what its take is called, unless it has several
        self.warnings: list[str] = []

    @abstractmethod
    def listing(self) -> dict[str, float]:
        """Return each action's seconds by its name. Nothing is sampled for that."""

    @abstractmethod
    def rig(self) -> ClipRig:
        """Return the skeleton at rest."""

    @abstractmethod
    def action(self, name: str) -> ClipAction:
        """Sample an action that `chosen` has named."""

    def played(self) -> ClipAction:
        """Sample what the source plays if no action is named."""
        return self.action(self.chosen([])[0])

    def active_action(self) -> str | None:
        """Return the action that the skeleton was left playing, if its format keeps that."""
        return None

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Return the actions that a user's words mean. Without any, return the one that goes without saying."""
        found = [action for name in names for action in self._meant_by(name)] if names else self._meant_by(PLAYED)
        return list(dict.fromkeys(found))

    @abstractmethod
    def _obvious(self) -> str | None:
        """Return the action that needs no naming, or None."""

    def _meant_by(self, typed: str) -> list[str]:
        actions = list(self.listing())
        if typed in actions:
            return [typed]
        if typed.casefold() == ALL and actions:
            return actions
        if typed.casefold() in (PLAYED, ALL):
            obvious = self._obvious()
            if obvious is None:
                count = counted(len(actions), "action")
                raise FleshoutError(f"{self.name} has {count} ({listed(actions)}); name one, or {ALL}.")
            return [obvious]

        matches = _matches(typed, actions)
        if len(matches) > 1:
            raise FleshoutError(f"{self.name} has several actions like {typed} ({listed(matches)}); name one in full.")
        if not matches:
            alike = sorted(actions, key=lambda action: typed.casefold() not in action.casefold())
            advice = f"name one of {listed(alike)}" if actions else "name none"
            raise FleshoutError(f"{self.name} has no action {typed}; {advice}.")
        return matches


def _matches(typed: str, actions: Sequence[str]) -> list[str]:
    """Return the actions of that name in any letter case, or else those that agree in a part of Armature|Take|Layer."""
    wanted = typed.strip().casefold()
    same = [action for action in actions if action.casefold() == wanted]
    return same or [
        action
        for action in actions
        if f"|{wanted}|" in f"|{action.casefold()}|" or f"|{action.casefold()}|" in f"|{wanted}|"
    ]
