"""The commands, with their inputs and outputs. Their options come from the declarations."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from ..solver.capture.registry import READ_NAMES, WRITE_NAMES, WRITE_SUFFIXES, is_clip
from ..solver.capture.take import CLIP_FORMATS
from ..solver.declarations import Evidence, declared
from ..solver.errors import FleshoutError
from ..solver.export.choices import Delivery, format_of
from ..solver.options import Options
from ..solver.retarget.style import Style
from . import named_edits, values
from .additions import ALL_OPTIONS, Additions
from .flags import add_options, add_preferences, given_fields
from .formats import CALIBRATION, MESH_FORMATS, SOLVE_FORMATS
from .physique import Physique
from .usage import check_applies, check_formats, check_together

GROUPINGS = ("subject", "folder", "take")
BATCH_KINDS = {"markers": Evidence.MARKERS, "clips": Evidence.CLIP, "videos": Evidence.VIDEO}
A_CLIP = f"a clip ({', '.join(CLIP_FORMATS)}, or Motive's CSV of a skeleton)"
ANY_TAKE = f"a {READ_NAMES} file, {A_CLIP}, a video, a folder of OpenPose JSON, or a video's saved solve"


class RaisingParser(ArgumentParser):
    """A parser for arguments that a program made. Wrong usage raises FleshoutError, and prints nothing."""

    def error(self, message: str) -> NoReturn:
        raise FleshoutError(f"{message}.")


def parse(words: Sequence[str], defaults: Mapping[str, str], kind: type[ArgumentParser] = ArgumentParser) -> Namespace:
    """Return the arguments. `defaults` are those of the add-on's preferences.

    Beside each argument, the result has the solver's given `options` as a dict, the `delivery`, the `style`, the
    `physique`, the `named_edits`, the `formats` of its outputs, and the `command_line` from which a batch's hosts parse
    the same.
    """
    parser = kind(prog="fleshout", description="Turn motion capture into a living body.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_arguments) in COMMAND_PARSERS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        _add_common(command, defaults)
        add_arguments(command)
        add_options(command, name)

    usual_words, named = named_edits.split_off(words)
    arguments = parser.parse_args(_with_axis_attached(usual_words))
    arguments.command_line = {"arguments": list(words), "defaults": dict(defaults)}
    add_preferences(arguments, defaults)
    try:
        arguments.named_edits = named_edits.gathered(named)
        _gather_options(arguments)
        _check_usage(arguments)
    except FleshoutError as error:
        commands.choices[arguments.command].error(str(error))
    return arguments


def narrowed_to(arguments: Namespace, evidence: Evidence) -> Namespace:
    """Return a batch's arguments without the options that cannot act on this kind of take."""
    left_out = {name: None for name, option in ALL_OPTIONS.items() if evidence not in option.applies_to}
    narrowed = Namespace(**vars(arguments) | left_out)
    _gather_options(narrowed)
    return narrowed


def _with_axis_attached(words: Sequence[str]) -> list[str]:
    """Join "--up -Z" into "--up=-Z", since argparse would take the -Z for an option."""
    joined = []
    remaining = iter(words)
    for word in remaining:
        joined.append(f"--up={next(remaining, '')}" if word == "--up" else word)
    return joined


def _gather_options(arguments: Namespace) -> None:
    """Put the options in their dataclasses, which check them."""
    arguments.options = given_fields(arguments, Options)
    Options.from_json(arguments.options)
    arguments.delivery = Delivery(**given_fields(arguments, Delivery))
    arguments.style = Style(**given_fields(arguments, Style))
    arguments.physique = Physique(**given_fields(arguments, Physique))
    additions = Additions(**given_fields(arguments, Additions))
    for name in declared(Additions):  # so that a command which lacks one has its default
        setattr(arguments, name, getattr(additions, name))
    if arguments.command == "batch":
        arguments.format = list(dict.fromkeys(arguments.format or [".blend"]))
    arguments.formats = _formats_written(arguments)
    is_for_clip = arguments.command == "solve" and is_clip(arguments.take) and not arguments.character
    if is_for_clip and arguments.bone_map and not arguments.clip_bone_map:  # there is no other rig that it could mean
        arguments.clip_bone_map = arguments.bone_map
        arguments.bone_map = None


def _formats_written(arguments: Namespace) -> set[str]:
    """Return the suffixes of the outputs, for the commands that write a solve."""
    if arguments.command == "batch":
        return set(arguments.format)
    return set(map(format_of, arguments.output)) if arguments.command in ("solve", "export", "flesh") else set()


def _check_usage(arguments: Namespace) -> None:
    if arguments.command in ("solve", "export", "batch"):
        check_together(arguments)
    elif arguments.command == "flesh":
        check_formats(arguments)
    elif arguments.command == "info":
        check_applies(arguments)


def _add_common(parser: ArgumentParser, defaults: Mapping[str, str]) -> None:
    parser.add_argument(
        "--solver-python",
        metavar="PATH",
        default=defaults.get("solver_python", ""),
        help="solve in this Python or environment, which has torch and scipy",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print a log, with tracebacks, for a bug report")


def _add_take(parser: ArgumentParser) -> None:
    parser.add_argument("take", type=Path, metavar="TAKE", help=f"a {READ_NAMES} file")


def _add_marker_output(parser: ArgumentParser) -> None:
    path = values.output(*WRITE_SUFFIXES)
    parser.add_argument("-o", "--output", type=path, required=True, metavar="OUT", help=f"a {WRITE_NAMES} file")


def _add_solve_outputs(parser: ArgumentParser, formats: Sequence[str] = (*SOLVE_FORMATS, CALIBRATION)) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=values.output(*formats),
        action="append",
        required=True,
        metavar="OUT",
        help=f"a {', '.join(formats)} file; may be repeated",
    )


def _add_report(parser: ArgumentParser, help_text: str = "also write the full report") -> None:
    parser.add_argument("--report", type=values.output(".json"), metavar="FILE.json", help=help_text)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    parser.set_defaults(character=["pudge"])


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("take", type=Path, metavar="TAKE", help=ANY_TAKE)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _convert(parser: ArgumentParser) -> None:
    _add_take(parser)
    _add_marker_output(parser)


def _label(parser: ArgumentParser) -> None:
    _add_take(parser)
    _add_marker_output(parser)
    parser.add_argument(
        "--save-layout",
        type=values.output(".json"),
        metavar="FILE.json",
        help="also write where the markers sit, to give as --layout",
    )
    _add_report(parser)


def _calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("takes", type=Path, nargs="+", metavar="TAKE", help="takes with the same markers on")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PERFORMER", help="the file to write")
    _add_report(parser)


def _solve(parser: ArgumentParser) -> None:
    parser.add_argument("take", type=Path, metavar="TAKE", help=ANY_TAKE)
    parser.add_argument(
        "views",
        type=Path,
        nargs="*",
        metavar="MORE",
        help="further clips, which become further actions, or the videos of further cameras",
    )
    _add_solve_outputs(parser)
    _add_report(parser, "also write the full report, and a page with plots as FILE.html")


def _flesh(parser: ArgumentParser) -> None:
    parser.add_argument(
        "take",
        type=Path,
        metavar="CHARACTER",
        help="an animated glTF, VRM, FBX or .blend file; with --contents mesh, any character",
    )
    _add_solve_outputs(parser, [suffix for suffix in SOLVE_FORMATS if suffix in MESH_FORMATS])


def _models(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: the user's cache, where solve looks")


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("solves", type=Path, nargs="+", metavar="SOLVE.npz", help="several become actions on one rig")
    _add_solve_outputs(parser)


def _batch(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help=f"of {READ_NAMES} files, clips and videos")
    parser.add_argument(
        "-o", "--output", type=values.folder, required=True, metavar="DIR", help="gets the same tree of folders"
    )
    parser.add_argument(
        "--format",
        type=values.formats(*SOLVE_FORMATS),
        action="extend",
        metavar="A[,B]",
        help=f"some of {', '.join(map(values.format_name, SOLVE_FORMATS))}; default: blend",
    )
    parser.add_argument("--only", type=str.lower, choices=BATCH_KINDS, help="leave the other kinds of take alone")
    parser.add_argument(
        "--calibrate-per",
        type=str.lower,
        choices=GROUPINGS,
        default="subject",
        help="which takes in a folder share a performer; default: subject, those with the same subject name",
    )
    parser.add_argument("-j", "--cores", "--jobs", type=values.count, metavar="N", help="default: all that it may use")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same folders")
    _add_report(parser)


def _plan(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--layout", metavar="NAME|FILE", help="the markers that are worn already: a layout or a take; default: none"
    )
    parser.add_argument("-n", "--count", type=values.count, default=10, metavar="N", help="to add; default: 10")
    parser.add_argument(
        "-o",
        "--output",
        type=values.output(".json", ".svg"),
        action="append",
        default=[],
        metavar="OUT",
        help="the layout as .json, or a drawing as .svg; may be repeated",
    )


# Each command's summary, and the function that adds its own arguments.
COMMAND_PARSERS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "demo": ("simulate a take, solve it, and leave a .blend and a picture", _demo),
    "info": ("say what a take holds, and list a clip's actions or a video's people", _info),
    "convert": (f"write every point of a take as a plain {WRITE_NAMES}", _convert),
    "label": ("label a take's points, and write them without the ghosts", _label),
    "calibrate": ("find a performer's shape and marker placement, to reuse on other takes", _calibrate),
    "solve": ("turn markers, a clip or video into an animated body, and put that on characters", _solve),
    "flesh": ("give a character's own animation flesh and secondary motion", _flesh),
    "models": ("download the models that see people, hands and faces in video", _models),
    "export": ("write saved solves or AMASS motion to other formats, without solving again", _export),
    "batch": ("solve every take, clip and video in a folder and its folders; run it again to go on", _batch),
    "plan": ("find where further markers tell most about the body's shape and motion", _plan),
}
