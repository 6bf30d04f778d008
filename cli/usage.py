"""Refuse arguments that are each valid but do not go together. argparse reports these as wrong usage."""

from argparse import Namespace
from pathlib import Path

from ..solver.capture.registry import WRITE_SUFFIXES, is_clip
from ..solver.capture.take import is_footage
from ..solver.declarations import Evidence, Option, declared
from ..solver.editing.edits import Edits
from ..solver.errors import FleshoutError
from ..solver.export.choices import AMASS, GAME_FORMATS
from ..solver.options import FIGURE_OPTIONS, InapplicableOption
from ..solver.video.kept_choices import is_video_solve
from .additions import ALL_OPTIONS
from .formats import CALIBRATION, LIBRARY_FORMATS, MESH_FORMATS, SCENE_FORMATS
from .named_edits import edits_for, shared_edits, wants_whole_frames


def check_together(arguments: Namespace) -> None:
    """Check the arguments of solve, export or batch."""
    formats = arguments.formats
    given = given_on(arguments)
    check_formats(arguments)
    if arguments.command == "solve":
        _check_sources(arguments, formats)
        _check_calibration_output(arguments, formats)
    for option in given:
        if option.needs and option.name not in (*arguments.options, *declared(Edits)):  # those check their own
            _check_needed(option.needs, arguments)
    _check_edits(arguments)
    if arguments.figures in ("character", "both"):
        _check_needed("character", arguments)
    if arguments.face and formats.isdisjoint((*MESH_FORMATS, ".npz")):
        raise FleshoutError("--face needs an output that holds a mesh or a solve; add a .blend, an export or a .npz")
    _check_flesh(arguments, formats)
    if arguments.scene and arguments.command == "export" and formats.isdisjoint(SCENE_FORMATS):
        raise FleshoutError("--scene does not change a saved solve; add a .blend, an export or a review")
    if arguments.scene and arguments.options.get("contacts") is False:
        raise FleshoutError("--scene needs contacts; leave out --no-contacts")
    if arguments.command == "export":
        if len(arguments.solves) > 1 and not formats.issubset(LIBRARY_FORMATS):
            games = ", ".join(GAME_FORMATS)
            raise FleshoutError(f"several solves fit in a .blend, {games} file only; export each alone")
    elif AMASS in formats and not (arguments.model or arguments.performer):
        raise FleshoutError("AMASS holds a body of the SMPL family; add --model")


def check_formats(arguments: Namespace) -> None:
    """Refuse an option that acts on none of the outputs."""
    for option in given_on(arguments):
        acts_on_all = option.name == "fps" and wants_whole_frames(arguments)
        if option.formats and arguments.formats.isdisjoint(option.formats) and not acts_on_all:
            advice = f"add a {' or '.join(option.formats)}"
            if option.name == "fps" and ".blend" in arguments.formats:
                advice = f"give the .blend that rate with --whole-frames, or {advice}"
            raise FleshoutError(f"{option.flag} needs an output that it acts on; {advice}")


def _check_calibration_output(arguments: Namespace, formats: set[str]) -> None:
    finds_cameras = evidence_of(arguments.take) is Evidence.VIDEO and arguments.views and not arguments.cameras
    if CALIBRATION in formats and not (finds_cameras or is_video_solve(arguments.take)):
        raise FleshoutError("a .toml holds the cameras that are found; give several clips, without --cameras")


def _check_edits(arguments: Namespace) -> None:
    shared = shared_edits(arguments)
    for name in arguments.named_edits or [""]:
        edits = edits_for([name], shared, arguments.named_edits)  # which checks their values
        if arguments.markers and (arguments.join or edits.changes_motion):
            raise FleshoutError("--markers shows the recorded markers, which do not fit an edited body; leave it out")


def _check_flesh(arguments: Namespace, formats: set[str]) -> None:
    has_mesh = not formats.isdisjoint(MESH_FORMATS)
    if arguments.flesh == "full" and not has_mesh:
        raise FleshoutError("--flesh full needs an output that holds a mesh; add a .blend, an export or a review")
    if arguments.flesh and arguments.options.get("tissue") is False:
        raise FleshoutError("--flesh and --no-tissue contradict each other; leave one out")
    sizes = (arguments.other_height, arguments.other_mass, arguments.other_build)
    is_another_body = any(size is not None for size in sizes)
    is_retimed = arguments.speed or any("speed" in own for own in arguments.named_edits.values())
    is_simulated = is_retimed or (has_mesh and (arguments.character or arguments.flesh == "full" or is_another_body))
    factors = [ALL_OPTIONS[name].flag for name in FIGURE_OPTIONS if name != "flesh" and name in arguments.options]
    if arguments.command == "export" and factors and not is_simulated:
        advice = "add --character or --flesh full, with an output that holds a mesh"
        raise FleshoutError(f"{factors[0]} does not change the tissue of a saved solve; {advice}")


def _check_needed(name: str, arguments: Namespace) -> None:
    if not getattr(arguments, name):
        needed = ALL_OPTIONS[name]
        raise FleshoutError(f"the options for a {needed.words} need one; add {needed.flag}")


def evidence_of(take: Path) -> Evidence:
    """Return what a body would be solved from, by the take's name or its header."""
    if is_clip(take):
        return Evidence.CLIP
    return Evidence.VIDEO if is_footage(take) or is_video_solve(take) else Evidence.MARKERS


def check_applies(arguments: Namespace) -> None:
    """Refuse an option of solve or info that cannot act on its kind of take."""
    evidence = evidence_of(arguments.take)
    for option in given_on(arguments):
        if evidence not in option.applies_to:
            raise FleshoutError(f"{option.flag} {InapplicableOption(option, evidence, str(arguments.take)).reason}")


def given_on(arguments: Namespace) -> list[Option]:
    """Return the declarations of the options that the arguments give."""
    return [option for name, option in ALL_OPTIONS.items() if option.is_given(getattr(arguments, name, None))]


def _check_sources(arguments: Namespace, formats: set[str]) -> None:
    check_applies(arguments)
    kinds = set(map(evidence_of, (arguments.take, *arguments.views)))
    if arguments.views and kinds not in ({Evidence.VIDEO}, {Evidence.CLIP}):
        raise FleshoutError("give one take, several clips, or a video from each camera; for several takes, use batch")
    if arguments.views and any(map(is_video_solve, (arguments.take, *arguments.views))):
        raise FleshoutError("a saved solve has all of its cameras; give it alone")
    of_markers = sorted(formats.intersection(WRITE_SUFFIXES))
    if kinds == {Evidence.CLIP} and of_markers and not arguments.virtual_markers:
        advice = "name a layout with --virtual-markers, such as cmu"
        raise FleshoutError(f"{arguments.take} is a clip, which has no markers for a {of_markers[0]} file; {advice}")
