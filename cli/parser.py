"""The commands and their options."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..solver.capture.layout import built_in_layouts
from ..solver.capture.registry import READ_NAMES, WRITE_NAMES, WRITE_SUFFIXES
from ..solver.capture.take import is_footage
from ..solver.errors import FleshoutError
from ..solver.export.choices import (
    AMASS,
    ENGINES,
    EXPORT_FORMATS,
    FIGURES,
    GAME_FORMATS,
    REVIEW_FORMATS,
    Delivery,
    format_of,
)
from ..solver.options import CHOICES, Options
from ..solver.retarget.cartoons import CARTOONS
from ..solver.retarget.style import CHARACTER_FORMATS, HANDS, Style
from ..solver.surroundings import SET_FORMATS
from . import values

SCENE_FORMATS = (".blend", *EXPORT_FORMATS, *REVIEW_FORMATS)  # those that Blender makes
SOLVE_FORMATS = (*SCENE_FORMATS, *WRITE_SUFFIXES, ".npz", AMASS)
GROUPINGS = ("subject", "folder", "take")
VIDEO_OPTIONS, MARKER_OPTIONS = (
    ("lens", "cameras", "depth", "quick"),
    ("layout", "units", "up", "mute", "marker_diameter"),
)
NEEDS = {  # the formats that each option acts on
    "character": SCENE_FORMATS,
    "virtual_markers": WRITE_SUFFIXES,
    "tolerance": GAME_FORMATS,
    **dict.fromkeys(("figures", "fps"), (*EXPORT_FORMATS, *REVIEW_FORMATS)),
    **dict.fromkeys(("root_motion", "centred"), tuple(suffix for suffix in EXPORT_FORMATS if suffix != ".abc")),
    **dict.fromkeys(("engine", "size", "markers", "heat_map", "template"), REVIEW_FORMATS),
}


def parse(arguments: Sequence[str], defaults: dict[str, str]) -> argparse.Namespace:
    """The arguments, with those for the solver gathered in `options`."""
    parser = argparse.ArgumentParser(prog="fleshout", description="Turn motion capture into a living body.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own_python = "solve in this Python or environment, which has torch"
        added.add_argument(
            "--solver-python", metavar="PATH", default=defaults.get("solver_python", ""), help=own_python
        )
        added.add_argument(
            "-v", "--verbose", action="store_true", help="print a log, with tracebacks, for a bug report"
        )
        return added

    demo = command("demo", "simulate a take, solve it, and leave a .blend and a picture")
    demo.add_argument("-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    demo.set_defaults(character=["pudge"], scene=None, template=None, bone_map=None, virtual_markers=None)
    _add_device(demo, defaults)

    info = command("info", "say what a take holds")
    info.add_argument("take", type=Path, metavar="TAKE", help=f"a {READ_NAMES} file")
    info.add_argument("--json", action="store_true", help="print JSON")
    _add_reading(info)

    convert = command("convert", f"write every point of a take as a plain {WRITE_NAMES}")
    convert.add_argument("take", type=Path, metavar="TAKE", help=f"a {READ_NAMES} file")
    convert.add_argument(
        "-o",
        "--output",
        type=values.output(*WRITE_SUFFIXES),
        required=True,
        metavar="OUT",
        help=f"a {WRITE_NAMES} file",
    )
    _add_file_options(convert)

    label = command("label", "label a take's points, and write them without the ghosts")
    label.add_argument("take", type=Path, metavar="TAKE", help=f"a {READ_NAMES} file")
    label.add_argument(
        "-o",
        "--output",
        type=values.output(*WRITE_SUFFIXES),
        required=True,
        metavar="OUT",
        help=f"a {WRITE_NAMES} file",
    )
    saved = "also write where the markers sit, to give as --layout"
    label.add_argument("--save-layout", type=values.output(".json"), metavar="FILE.json", help=saved)

    calibrate = command("calibrate", "find a performer's shape and marker placement, to reuse on other takes")
    calibrate.add_argument("takes", type=Path, nargs="+", metavar="TAKE", help="takes with the same markers on")
    calibrate.add_argument("-o", "--output", type=Path, required=True, metavar="PERFORMER", help="the file to write")

    solve = command("solve", "turn a take into an animated body")
    solve.add_argument(
        "take", type=Path, metavar="TAKE", help=f"a {READ_NAMES} file, a video, or a folder of OpenPose JSON"
    )
    solve.add_argument("views", type=Path, nargs="*", metavar="VIEW", help="the same from further calibrated cameras")
    _add_video(solve)

    models = command("models", "download the models that see people and faces in video")
    models.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: the user's cache, where solve looks")

    export = command("export", "write saved solves or AMASS motion to other formats, without solving again")
    export.add_argument("solves", type=Path, nargs="+", metavar="SOLVE.npz", help="several become actions on one rig")
    export.add_argument("--exaggerate", type=values.number, metavar="X", help="0 to 4; default: as solved")
    export.add_argument("--frames", type=values.frames, metavar="FIRST-LAST", help="as the take numbers them")
    export.add_argument("--subject", metavar="NAME", help="the one performer to write")
    export.add_argument("--up", type=values.axis, choices=CHOICES["up"], help="an AMASS file's vertical; default: +Z")
    export.add_argument("--rate", type=values.number, metavar="HZ", help="an AMASS file's frames a second")
    export.set_defaults(scene=None)
    for single in (solve, export):
        _add_face(single, defaults)
        formats, checked = f"a {', '.join(SOLVE_FORMATS)} file; may be repeated", values.output(*SOLVE_FORMATS)
        single.add_argument("-o", "--output", type=checked, action="append", required=True, metavar="OUT", help=formats)

    batch = command("batch", "solve every take in a folder and its folders; run it again to go on")
    _add_batch(batch)

    plan = command("plan", "find where further markers tell most about the body's shape")
    worn = "the markers that are worn already: a layout or a take; default: none"
    plan.add_argument("--layout", metavar="NAME|FILE", help=worn)
    plan.add_argument("-n", "--count", type=values.count, default=10, metavar="N", help="to add; default: 10")
    files, checked = "the layout as .json, or a drawing as .svg; may be repeated", values.output(".json", ".svg")
    plan.add_argument("-o", "--output", type=checked, action="append", default=[], metavar="OUT", help=files)

    for solving in (solve, batch):
        _add_solving(solving)
    for writing in (solve, export, batch):
        _add_character(writing)
        _add_delivery(writing)
    for modelled in (calibrate, solve, export, batch):
        group = modelled.add_argument_group("a body of the SMPL family, in place of the bundled one")
        group.add_argument("--model", metavar="FILE", help="SMPL, SMPL+H or SMPL-X, as .npz or .pkl")
        group.add_argument("--dmpl", metavar="FILE", help="its DMPL file")
    for fitting in (calibrate, solve, batch):
        kept = "give no point another label than it has, and leave out those that have none"
        fitting.add_argument("--keep-labels", dest="relabel", action="store_false", help=kept)
        _add_knowledge(fitting)
    for fitting in (label, calibrate, solve, batch):
        report = "also write the full report" + ", and a page with plots as FILE.html" * (fitting is solve)
        fitting.add_argument("--report", type=values.output(".json"), metavar="FILE.json", help=report)
        _add_device(fitting, defaults)
        _add_reading(fitting)

    # argparse would take the -Z of "--up -Z" for an option.
    pairs = zip(arguments, [*arguments[1:], ""], ["", *arguments])
    chosen = parser.parse_args([f"--up={b}" if a == "--up" else a for a, b, before in pairs if before != "--up"])
    chosen.command_line = {"arguments": list(arguments), "defaults": defaults}
    if hasattr(chosen, "model") and not chosen.model:
        chosen.model, chosen.dmpl = defaults.get("model"), chosen.dmpl or defaults.get("dmpl")
    chosen.options = given_fields(chosen, Options)
    try:
        Options.from_json(chosen.options)
        chosen.delivery = Delivery(**given_fields(chosen, Delivery))
        if chosen.command in ("solve", "export", "batch"):
            _check_together(chosen)
    except FleshoutError as error:
        commands.choices[chosen.command].error(str(error))
    return chosen


def given_fields(chosen: argparse.Namespace, kind: Any) -> dict[str, Any]:
    return {f.name: value for f in fields(kind) if (value := getattr(chosen, f.name, None)) is not None}


def _check_together(chosen: argparse.Namespace) -> None:
    if chosen.command == "batch":
        chosen.format = list(dict.fromkeys(chosen.format or [".blend"]))
    formats = set(chosen.format if chosen.command == "batch" else map(format_of, chosen.output))
    for name, suffixes in NEEDS.items():
        if getattr(chosen, name) and formats.isdisjoint(suffixes):
            raise FleshoutError(
                f"--{name.replace('_', '-')} needs an output that it acts on; add a {' or '.join(suffixes)}"
            )
    if chosen.command == "solve":
        _check_footage(chosen)
    if chosen.command != "batch" and (chosen.face_start, chosen.face_neutral) != (None, None) and not chosen.face:
        raise FleshoutError("the options for a face need one; add --face")
    if chosen.command != "batch" and chosen.face and formats.isdisjoint({*SCENE_FORMATS} - {".bvh"}):
        raise FleshoutError("--face needs an output that holds a mesh; add a .blend, an export or a review")
    if chosen.scene and not chosen.contacts:
        raise FleshoutError("--scene needs contacts; leave out --no-contacts")
    if (
        chosen.bone_map or given_fields(chosen, Style) or chosen.figures in ("character", "both")
    ) and not chosen.character:
        raise FleshoutError("the options for a character need one; add --character")
    if chosen.command != "export" and AMASS in formats and not (chosen.model or chosen.performer):
        raise FleshoutError("AMASS holds a body of the SMPL family; add --model")
    if len(getattr(chosen, "solves", ())) > 1 and not formats <= {".blend", *GAME_FORMATS}:
        raise FleshoutError(f"several solves fit in a .blend, {', '.join(GAME_FORMATS)} file only; export each alone")


def _add_solving(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--performer", help="a file from calibrate, in place of calibrating on this take")
    parser.add_argument("--smoothing", type=values.number, metavar="X", help="0 for none; default: 1")
    clean = parser.add_argument_group("clean-up")
    strength = "remove jitter and keep impacts; default: 1 for a noisy take, and else 0"
    clean.add_argument("--denoise", type=values.number, metavar="X", help=strength)
    clean.add_argument(
        "--no-infill", dest="infill", action="store_false", help="turn hidden joints evenly through a gap"
    )
    clean.add_argument("--no-contacts", dest="contacts", action="store_false", help="let the skin slide and sink")
    meshes = f"meshes to rest on and stay out of, in metres in the solve's scene: {', '.join(SET_FORMATS)}"
    clean.add_argument("--scene", type=Path, metavar="FILE", help=meshes)
    flesh = parser.add_argument_group("flesh (each is a factor; default: 1)")
    flesh.add_argument("--exaggerate", type=values.number, metavar="X", help="0 for none, up to 4; above 2 is comic")
    flesh.add_argument("--no-tissue", dest="tissue", action="store_false", help="solve the bones alone")
    flesh.add_argument("--stiffness", type=values.number, metavar="X", help="higher swings faster and less")
    flesh.add_argument("--damping", type=values.number, metavar="X", help="higher settles sooner")


def _add_video(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("video")
    group.add_argument("--lens", type=values.number, metavar="MM", help="as for 35 mm film; default: 30, a phone's")
    group.add_argument("--cameras", metavar="FILE.toml", help="their calibration, as Pose2Sim writes it")
    group.add_argument("--depth", metavar="FOLDER", help="the first camera's depth: 16-bit PNG files, in millimetres")
    group.add_argument("--quick", action="store_true", help="find keypoints with a smaller network, less exactly")


def _add_face(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    group = parser.add_argument_group("a face from video")
    group.add_argument(
        "--face", type=Path, metavar="CLIP", help="a close-up, for the first performer and their character"
    )
    group.add_argument("--face-start", type=values.seconds, metavar="SECONDS", help="into the take; default: 0")
    group.add_argument("--face-neutral", type=values.seconds, metavar="SECONDS", help="when the clip's face is at rest")
    folder = "where the command models put them, if not in the user's cache"
    group.add_argument("--video-models", metavar="DIR", default=defaults.get("video_models"), help=folder)


def _check_footage(chosen: argparse.Namespace) -> None:
    if not is_footage(chosen.take):
        if given := next((name for name in VIDEO_OPTIONS if getattr(chosen, name)), None):
            raise FleshoutError(f"--{given} is for video, and {chosen.take} is none")
    elif given := next((name for name in MARKER_OPTIONS if getattr(chosen, name)), None):
        raise FleshoutError(f"--{given.replace('_', '-')} is for markers, and {chosen.take} has none")
    if chosen.views and not all(map(is_footage, (chosen.take, *chosen.views))):
        raise FleshoutError("give one take, or a video from each camera; for several takes, use batch")


def _add_batch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help=f"of {READ_NAMES} files")
    parser.add_argument(
        "-o", "--output", type=values.folder, required=True, metavar="DIR", help="gets the same tree of folders"
    )
    names = f"some of {', '.join(suffix.split('.')[1] for suffix in SOLVE_FORMATS)}; default: blend"
    parser.add_argument("--format", type=values.formats(*SOLVE_FORMATS), action="extend", metavar="A[,B]", help=names)
    shared = "which takes in a folder share a performer; default: subject, those with the same subject name"
    parser.add_argument("--calibrate-per", type=str.lower, choices=GROUPINGS, default="subject", help=shared)
    parser.add_argument("-j", "--cores", "--jobs", type=values.count, metavar="N", help="default: all that it may use")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same folders")


def _add_delivery(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("exports and reviews")
    group.add_argument("--figures", type=str.lower, choices=FIGURES, help="default: the character, if there is one")
    group.add_argument("--fps", type=values.number, metavar="X", help="default: the take's, or 30 for a review")
    group.add_argument("--root-motion", action="store_true", help="a top bone carries the travel and the heading")
    group.add_argument("--centred", "--centered", action="store_true", help="each take starts over the origin")
    fewer = "drop the keys of FBX and glTF that move the skin by less"
    group.add_argument("--tolerance", type=values.number, metavar="MM", help=fewer)
    virtual = f"a {WRITE_NAMES} output gets this layout's markers, in place of the take's own"
    group.add_argument("--virtual-markers", metavar="NAME|FILE", help=virtual)
    group.add_argument("--engine", type=str.lower, choices=ENGINES, help="default: workbench, or the template's")
    group.add_argument("--size", type=values.size, metavar="WIDTHxHEIGHT", help="in pixels")
    group.add_argument("--markers", action="store_true", help="show the recorded markers")
    group.add_argument("--heat-map", action="store_true", help="colour the skin by how much its flesh moves")
    group.add_argument("--template", metavar="FILE.blend", help="render in its scene, by its camera if it has one")


def _add_device(parser: argparse.ArgumentParser, defaults: dict[str, str]) -> None:
    default = defaults.get("device", "auto")
    parser.add_argument(
        "--device", type=str.lower, choices=CHOICES["device"], default=default, help=f"default: {default}"
    )


def _add_file_options(parser: Any) -> None:
    parser.add_argument("--units", type=str.lower, choices=CHOICES["units"], help="the take's unit of length")
    parser.add_argument("--rate", type=values.number, metavar="HZ", help="the take's frames a second")
    parser.add_argument("--partial", action="store_true", help="take the frames that a cut-off file has")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the take (each is found from the data unless given)")
    layouts = f"a layout file, a labelled C3D, or {', '.join(built_in_layouts())}"
    group.add_argument("--layout", metavar="NAME|FILE", help=layouts)
    group.add_argument("--subject", metavar="NAME", help="the one performer to solve, by label prefix")
    _add_file_options(group)
    group.add_argument("--up", type=values.axis, choices=CHOICES["up"], help="the take's vertical axis")
    group.add_argument("--floor", type=values.number, metavar="METRES", help="the floor's height along that axis")
    group.add_argument(
        "--frames", type=values.frames, metavar="FIRST-LAST", help="only these frames, as info numbers them"
    )
    group.add_argument(
        "--mute",
        type=values.labels,
        action="extend",
        metavar="LABEL[,LABEL]",
        help="leave markers out; may be repeated",
    )


def _add_character(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("putting the performance on a character")
    sources = f"a {', '.join(CHARACTER_FORMATS)} file, rigged or not, or {' or '.join(CARTOONS)}; may be repeated"
    group.add_argument("--character", action="append", default=[], metavar="FILE", help=sources)
    group.add_argument("--bone-map", type=Path, metavar="FILE.json", help="a preset, in place of finding the bones")
    group.add_argument(
        "--arm-spacing", type=values.offset, metavar="DEGREES", help="hold the arms further from the body"
    )
    group.add_argument("--stance", type=values.offset, metavar="DEGREES", help="set each leg further out")
    group.add_argument("--hands", type=str.lower, choices=HANDS, help="the fingers' pose; default: performer")
    switches = {
        "--in-place": ("in_place", True, "leave out the travel over the floor"),
        "--short-leaps": ("full_leaps", False, "scale leaps to the legs as steps are, not to its size"),
        "--no-planting": ("plant_feet", False, "leave the feet where the legs' angles put them"),
        "--no-clearance": ("keep_clear", False, "let the arms pass through the body"),
    }
    for flag, (name, value, effect) in switches.items():
        group.add_argument(flag, dest=name, action="store_const", const=value, help=effect)


def _add_knowledge(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what you know of the performer")
    group.add_argument("--height", type=values.number, metavar="METRES", help="barefoot")
    group.add_argument("--mass", type=values.number, metavar="KG")
    group.add_argument("--sex", type=str.lower, choices=CHOICES["sex"])
    group.add_argument("--marker-diameter", type=values.number, metavar="MM", help="default: about 14")
