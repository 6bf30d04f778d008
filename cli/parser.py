"""The commands and their options."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..solver.capture.layout import built_in_layouts
from ..solver.capture.take import TAKE_FORMATS
from ..solver.errors import FleshoutError
from ..solver.options import CHOICES, Options
from ..solver.retarget.cartoons import CARTOONS
from ..solver.retarget.style import CHARACTER_FORMATS, HANDS, LARGEST_OFFSET, Style
from ..solver.surroundings import SET_FORMATS

SOLVE_FORMATS = (".blend", *TAKE_FORMATS, ".npz")


def parse(arguments: Sequence[str], defaults: dict[str, str]) -> argparse.Namespace:
    """The arguments, with those for the solver gathered in `options`."""
    parser = argparse.ArgumentParser(prog="fleshout", description="Turn motion capture into a living body.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own_python = "solve in this Python or environment, which has torch and ezc3d"
        added.add_argument(
            "--solver-python", metavar="PATH", default=defaults.get("solver_python", ""), help=own_python
        )
        return added

    demo = command("demo", "simulate a take, solve it, and leave a .blend and a picture")
    demo.add_argument("-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    demo.set_defaults(character=["pudge"], scene=None)
    _add_device(demo, defaults)

    info = command("info", "say what a take holds")
    info.add_argument("take", type=Path, metavar="TAKE", help="a C3D or TRC file")
    info.add_argument("--json", action="store_true", help="print JSON")
    _add_reading(info)

    convert = command("convert", "write every point of a take as a plain C3D or TRC")
    convert.add_argument("take", type=Path, metavar="TAKE", help="a C3D or TRC file")
    convert.add_argument(
        "-o", "--output", type=_output(*TAKE_FORMATS), required=True, metavar="OUT", help="a .c3d or .trc file"
    )
    _add_file_options(convert)

    label = command("label", "label a take's points, and write them without the ghosts")
    label.add_argument("take", type=Path, metavar="TAKE", help="a C3D or TRC file")
    label.add_argument(
        "-o", "--output", type=_output(*TAKE_FORMATS), required=True, metavar="OUT", help="a .c3d or .trc file"
    )
    saved = "also write where the markers sit, to give as --layout"
    label.add_argument("--save-layout", type=_output(".json"), metavar="FILE.json", help=saved)

    calibrate = command("calibrate", "find a performer's shape and marker placement, to reuse on other takes")
    calibrate.add_argument("takes", type=Path, nargs="+", metavar="TAKE", help="takes with the same markers on")
    calibrate.add_argument("-o", "--output", type=Path, required=True, metavar="PERFORMER", help="the file to write")

    solve = command("solve", "turn a take into an animated body")
    solve.add_argument("take", type=Path, metavar="TAKE", help="a C3D or TRC file")
    formats = f"a {', '.join(SOLVE_FORMATS)} file; may be repeated"
    solve.add_argument(
        "-o", "--output", type=_output(*SOLVE_FORMATS), action="append", required=True, metavar="OUT", help=formats
    )
    solve.add_argument("--performer", help="a file from calibrate, in place of calibrating on this take")
    solve.add_argument("--smoothing", type=_number, metavar="X", help="0 for none; default: 1")
    clean = solve.add_argument_group("clean-up")
    strength = "remove jitter and keep impacts; default: 1 for a noisy take, and else 0"
    clean.add_argument("--denoise", type=_number, metavar="X", help=strength)
    clean.add_argument(
        "--no-infill", dest="infill", action="store_false", help="turn hidden joints evenly through a gap"
    )
    clean.add_argument("--no-contacts", dest="contacts", action="store_false", help="let the skin slide and sink")
    meshes = f"meshes to rest on and stay out of, in metres in the solve's scene: {', '.join(SET_FORMATS)}"
    clean.add_argument("--scene", type=Path, metavar="FILE", help=meshes)
    flesh = solve.add_argument_group("flesh (each is a factor; default: 1)")
    flesh.add_argument("--exaggerate", type=_number, metavar="X", help="0 for none, up to 4; above 2 is comic")
    flesh.add_argument("--no-tissue", dest="tissue", action="store_false", help="solve the bones alone")
    flesh.add_argument("--stiffness", type=_number, metavar="X", help="higher swings faster and less")
    flesh.add_argument("--damping", type=_number, metavar="X", help="higher settles sooner")
    _add_character(solve)
    for fitting in (calibrate, solve):
        kept = "give no point another label than it has, and leave out those that have none"
        fitting.add_argument("--keep-labels", dest="relabel", action="store_false", help=kept)
        _add_knowledge(fitting)
    for fitting in (label, calibrate, solve):
        report = "also write the full report" + ", and a page with plots as FILE.html" * (fitting is solve)
        fitting.add_argument("--report", type=_output(".json"), metavar="FILE.json", help=report)
        _add_device(fitting, defaults)
        _add_reading(fitting)

    # argparse would take the -Z of "--up -Z" for an option.
    pairs = zip(arguments, [*arguments[1:], ""], ["", *arguments])
    chosen = parser.parse_args([f"--up={b}" if a == "--up" else a for a, b, before in pairs if before != "--up"])
    chosen.options = {f.name: value for f in fields(Options) if (value := getattr(chosen, f.name, None)) is not None}
    if chosen.command == "solve":
        if chosen.character and not any(path.suffix.lower() == ".blend" for path in chosen.output):
            solve.error("--character needs an output that can hold one; add -o FILE.blend")
        if chosen.scene and not chosen.contacts:
            solve.error("--scene needs contacts; leave out --no-contacts")
        styled = any(getattr(chosen, name) is not None for name in ("bone_map", *(f.name for f in fields(Style))))
        if styled and not chosen.character:
            solve.error("the options for a character need one; add --character")
    try:
        Options.from_json(chosen.options)
    except FleshoutError as error:
        commands.choices[chosen.command].error(str(error))
    return chosen


def _add_device(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    default = defaults.get("device", "auto")
    parser.add_argument(
        "--device", type=str.lower, choices=CHOICES["device"], default=default, help=f"default: {default}"
    )


def _add_file_options(parser: Any) -> None:
    parser.add_argument("--units", type=str.lower, choices=CHOICES["units"], help="the take's unit of length")
    parser.add_argument("--rate", type=_number, metavar="HZ", help="the take's frames a second")
    parser.add_argument("--partial", action="store_true", help="take the frames that a cut-off file has")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the take (each is found from the data unless given)")
    layouts = f"a layout file, a labelled C3D, or {', '.join(built_in_layouts())}"
    group.add_argument("--layout", metavar="NAME|FILE", help=layouts)
    group.add_argument("--subject", metavar="NAME", help="the one performer to solve, by label prefix")
    _add_file_options(group)
    group.add_argument("--up", type=_axis, choices=CHOICES["up"], help="the take's vertical axis")
    group.add_argument("--floor", type=_number, metavar="METRES", help="the floor's height along that axis")
    group.add_argument("--frames", type=_frames, metavar="FIRST-LAST", help="only these frames, as info numbers them")
    group.add_argument(
        "--mute", type=_labels, action="extend", metavar="LABEL[,LABEL]", help="leave markers out; may be repeated"
    )


def _add_character(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("putting the performance on a character")
    sources = f"a {', '.join(CHARACTER_FORMATS)} file, rigged or not, or {' or '.join(CARTOONS)}; may be repeated"
    group.add_argument("--character", action="append", default=[], metavar="FILE", help=sources)
    group.add_argument("--bone-map", type=Path, metavar="FILE.json", help="a preset, in place of finding the bones")
    group.add_argument("--arm-spacing", type=_offset, metavar="DEGREES", help="hold the arms further from the body")
    group.add_argument("--stance", type=_offset, metavar="DEGREES", help="set each leg further out")
    group.add_argument("--hands", type=str.lower, choices=HANDS, help="the fingers' pose; default: performer")
    switches = {
        "--in-place": ("in_place", True, "leave out the travel over the floor"),
        "--short-leaps": ("full_leaps", False, "scale leaps to the legs as steps are, not to its size"),
        "--no-planting": ("plant_feet", False, "leave the feet where the legs' angles put them"),
        "--no-clearance": ("keep_clear", False, "let the arms pass through the body"),
    }
    for flag, (name, value, effect) in switches.items():
        group.add_argument(flag, dest=name, action="store_const", const=value, help=effect)


def _offset(text: str) -> float:
    if not abs(degrees := _number(text)) <= LARGEST_OFFSET:
        raise argparse.ArgumentTypeError(f"{text} is not between -{LARGEST_OFFSET:g} and {LARGEST_OFFSET:g} degrees")
    return degrees


def _add_knowledge(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what you know of the performer")
    group.add_argument("--height", type=_number, metavar="METRES", help="barefoot")
    group.add_argument("--mass", type=_number, metavar="KG")
    group.add_argument("--sex", type=str.lower, choices=CHOICES["sex"])
    group.add_argument("--marker-diameter", type=_number, metavar="MM", help="default: about 14")


def _output(*suffixes: str) -> Any:
    def checked(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text} is no format that it writes; end it in {' or '.join(suffixes)}")
        return Path(text)

    return checked


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a plain number") from None


def _axis(text: str) -> str:
    return text.upper().rjust(2, "+")


def _frames(text: str) -> list[int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*(?:-|:|,|\.\.)\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text} is not a range such as 100-500")
    return [int(number) for number in found.groups()]


def _labels(text: str) -> list[str]:
    return [label.strip() for label in re.split("[,;]", text) if label.strip()]
