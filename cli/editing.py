"""Give each take of a command its edits."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from ..scene.clips.clip_rates import common_rate
from ..solver.data.motion import Motion
from ..solver.edited_solves import edited_solves, is_edited_solve
from ..solver.editing.chain_of_edits import Edited, as_joined, edited
from ..solver.editing.edits import Edits
from ..solver.editing.fix import Fix, read_fixes
from ..solver.editing.fixed_clips import with_fixes
from ..solver.editing.retimed_tissue import FleshFactors
from ..solver.errors import FleshoutError, listed
from ..solver.options import Options
from ..solver.reports.report import Report
from ..solver.reports.verdict_lines import doubt_lines
from ..solver.runtime.progress_callback import Progress, silent
from ..solver.solution import report_of
from ..solver.storage.drafts import is_temporary
from .action_names import are_clips, by_action_name, distinct
from .action_warnings import summed_up
from .named_edits import edits_for, shared_edits, wants_whole_frames

# The options that are about the first take's own file, or the command's characters.
NOT_FOR_JOINED = dict.fromkeys(("frames", "rate", "mute", "scene", "clip_bone_map", "bone_map"))

Performers = Sequence[Motion]


@dataclass(frozen=True, eq=False)
class EditedTake:
    """A take as it was solved, and as it is to be written."""

    name: str  # what an edit calls it
    source: Path
    captures: Performers
    edits: Edits
    joined: Sequence["EditedTake"]
    result: Edited | None  # None if it has no edits
    motions: Performers
    fixes: Sequence[Fix] = ()  # of its first performer; `motions` has them, and `result` does not
    fix_lines: Sequence[str] = ()

    @property
    def warnings(self) -> list[str]:
        """Those of the edits alone."""
        known = {warning for capture in self.captures for warning in capture.warnings}
        return [warning for motion in self.motions for warning in motion.warnings if warning not in known]

    def lines(self) -> list[str]:
        """Return what was done to it."""
        return [*(self.result.lines() if self.result else ()), *self.fix_lines]

    def reports(self) -> list[Report]:
        """Return each performer's report of the solve, which also says what the edits did."""
        reports = [report_of(capture) for capture in self.captures]
        if not (self.result or self.fixes):
            return reports
        return [report | {"edits": [*self.lines(), *self.warnings]} for report in reports]


def edit_takes(
    takes: Sequence[tuple[Path, Performers]],
    arguments: Namespace,
    solve_joined: Callable[[str], Performers],
    progress: Progress = silent,
) -> list[EditedTake]:
    """Edit the takes, each of which comes with its file. `solve_joined` gives the motion that a --join names."""
    joins = [(Path(source), solve_joined(source)) for source in arguments.join]
    names = distinct([*_names(takes), *(_names([join])[0] for join in joins)])
    aliases = [_aliases(path, name, names) for (path, _), name in zip([*takes, *joins], names)]
    if arguments.command != "batch":  # there a name may be that of another file
        _check_named(arguments, names, aliases)
    rate = frame_rate_for([captures for _, captures in takes], arguments)
    flesh = Options(**arguments.options).flesh_factors

    joined = [
        _edit_take(own[-1], source, captures, as_joined(edits_for(own, {}, arguments.named_edits)), (), rate, flesh)
        for (source, captures), own in zip(joins, aliases[len(takes) :])
    ]
    shared = shared_edits(arguments)
    results: list[EditedTake] = []
    for (source, captures), own in zip(takes, aliases):
        edits = edits_for(own, shared, arguments.named_edits)
        if edits != Edits() or joined or arguments.fixes:
            progress("Editing", len(results) / len(takes))
        results.append(_edit_take(own[-1], source, captures, edits, joined, rate, flesh))
    return [_fixed_take(results, arguments.fixes)] if arguments.fixes else results


def frame_rate_for(takes: Sequence[Performers], arguments: Namespace) -> float:
    """Return the rate of the scene that plays these takes as they were solved."""
    if wants_whole_frames(arguments) and arguments.delivery.fps:
        return arguments.delivery.fps
    firsts = [captures[0] for captures in takes]
    if are_clips(takes):
        return common_rate((motion.rate, (motion.frame_count - 1) / motion.rate) for motion in firsts)
    return firsts[0].rate


def edit_lines(takes: Sequence[EditedTake]) -> list[str]:
    """Return a line on what was done to each take that has edits, with their warnings."""
    everyone = [*takes[0].joined, *takes]
    lines = summed_up({take.name: doubt_lines(take.reports()[0], f"solve of {take.name}") for take in takes[0].joined})
    for take in everyone:
        if take.result or take.fixes:
            title = f"Edits of {take.name}" if len(everyone) > 1 else "Edits"
            lines += [f"{title}: {'. '.join(take.lines()) or 'none'}.", *take.warnings]
    return list(dict.fromkeys(lines))


def _edit_take(
    name: str,
    source: Path,
    captures: Performers,
    edits: Edits,
    joined: Sequence[EditedTake],
    frame_rate: float,
    flesh: FleshFactors,
) -> EditedTake:
    if edits == Edits() and not joined:
        return EditedTake(name, source, captures, edits, (), None, captures)
    result = edited(captures, edits, [take.motions[0] for take in joined], frame_rate, flesh=flesh)
    return EditedTake(name, source, captures, edits, joined, result, edited_solves(captures, result))


def _fixed_take(takes: Sequence[EditedTake], path: Path) -> EditedTake:
    if len(takes) > 1:
        raise FleshoutError(f"{path} has the fixes of one take, and {len(takes)} are chosen; choose one.")
    (take,) = takes
    fixes = read_fixes(path)
    unfixed = take.result or edited(take.captures, Edits())
    result = with_fixes(unfixed, fixes, take.captures[0].rate, take.edits.speed)
    lines = result.lines()[len(unfixed.lines()) :]
    return replace(take, motions=edited_solves(take.captures, result), fixes=fixes, fix_lines=lines)


def _names(takes: Sequence[tuple[Path, Performers]]) -> list[str]:
    """Return the name that each take's action gets. Saved solves that were edited from one take go by their files."""
    firsts = [captures[0] for _, captures in takes]
    names = [PurePath(motion.name).stem for motion in firsts]
    if are_clips([captures for _, captures in takes]):
        names = list(by_action_name(firsts))
    counts = Counter(motion.name for motion in firsts)
    twins = {motion.name for motion in firsts if counts[motion.name] > 1 and is_edited_solve(motion)}
    for number, (path, captures) in enumerate(takes):
        if captures[0].name in twins and not is_temporary(path):
            names[number] = path.stem
    return distinct(names)


def _aliases(source: Path, name: str, all_names: Sequence[str]) -> list[str]:
    """Return what an edit may call a take: its file, unless a take has that very name, and last its own name."""
    taken = {each.casefold() for each in all_names}
    return [*(alias for alias in (source.name, source.stem) if alias.casefold() not in taken), name]


def _check_named(arguments: Namespace, names: Sequence[str], aliases: Sequence[Sequence[str]]) -> None:
    known = {alias.casefold() for own in aliases for alias in own}
    for name in arguments.named_edits:
        if name not in known:
            raise FleshoutError(f"An edit is for {name}, and no clip has that name; give one of {listed(names)}.")
