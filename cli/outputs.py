"""Write solves to every format. A command writes all of its outputs or none."""

import sys
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from ..solver.body.smpl import SmplBody
from ..solver.capture.layout_lookup import find_layout
from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.data.motion import Motion
from ..solver.editing.fix import read_fixes
from ..solver.errors import FleshoutError
from ..solver.export.amass import write_amass
from ..solver.export.choices import AMASS, EXPORT_FORMATS, REVIEW_FORMATS, format_of
from ..solver.model_markers import with_model_markers
from ..solver.reports.report import Report
from ..solver.retarget.bone_map import read_bone_map
from ..solver.retarget.cartoons import check_sources
from ..solver.retarget.style import CHARACTER_FORMATS
from ..solver.solution import Solution, write_solutions
from ..solver.storage.drafts import Input, replacing_all, scratch, spare
from ..solver.video.camera_files import found_cameras, write_cameras
from .chatter import blender_chatter_hidden
from .console import Console
from .editing import EditedTake
from .formats import CALIBRATION, LIBRARY_FORMATS, SCENE_FORMATS
from .host import Host
from .named_edits import is_only_in_place
from .physique_motions import output_warnings, size_warnings, with_physique
from .reviews import check_template, review

LONG_TAKE = 20_000  # frames, from which the worker is stopped to give Blender its memory


@dataclass(frozen=True)
class Origin:
    """How the takes were just solved, which their .blend notes."""

    shared_subjects: Collection[str]  # those that a batch calibrated on several takes; "" is a take's only one
    written: Mapping[Path, Sequence[Motion]] = field(default_factory=dict)  # the outputs that hold a solve already


def check_choices(arguments: Namespace, outputs: Sequence[Path]) -> None:
    """Refuse, before the work starts, options that would fail after it."""
    check_sources(arguments.character)
    check_template(arguments.delivery.template)
    for model in map(Path, arguments.prop):
        if model.suffix.lower() not in CHARACTER_FORMATS or not model.is_file():
            raise FleshoutError(
                f"{model} is no model of a prop; give a {', '.join(CHARACTER_FORMATS)} file that exists."
            )
    for preset in filter(None, (arguments.bone_map, arguments.clip_bone_map)):
        read_bone_map(preset)
    if arguments.fixes:
        read_fixes(arguments.fixes)
    if arguments.face and not arguments.face.is_file():
        raise FleshoutError(f"{arguments.face} does not exist; check the face clip's path.")
    if arguments.virtual_markers:
        find_layout(arguments.virtual_markers)
    for path in _with_formats(outputs, SCENE_FORMATS):
        need_blender(path)
        if "bpy" in sys.modules:
            from ..scene.export.writing import check_format

            check_format(path)


def check_room(outputs: Sequence[Path], action_count: int, arguments: Namespace) -> None:
    """Refuse outputs and options that are for one action, if there are several."""
    if action_count == 1:
        return
    for path in outputs:
        if format_of(path) not in LIBRARY_FORMATS:
            formats = ", ".join(LIBRARY_FORMATS)
            advice = f"write one of {formats}, choose one --action, or use batch, which writes a file for each"
            raise FleshoutError(f"{path} has room for one action, and {action_count} are chosen; {advice}.")
    if arguments.face:
        raise FleshoutError(f"{arguments.face} is the face of one action, and {action_count} are chosen; choose one.")


def write_outputs(
    takes: Sequence[EditedTake],
    outputs: Sequence[Path],
    arguments: Namespace,
    console: Console,
    origin: Origin | None = None,
) -> list[str]:
    """Write the outputs, and return lines to print."""
    # A batch writes a part of its formats at a time, and a BVH alone must not wait for the flesh.
    arguments = Namespace(**vars(arguments) | {"formats": set(map(format_of, outputs))})
    bodies = [motion.performer.body for take in (*takes, *takes[0].joined) for motion in take.captures]
    spare(file for body in bodies if isinstance(body, SmplBody) for file in body.files)
    from_blender = _with_formats(outputs, SCENE_FORMATS)
    lines = size_warnings([motion for take in takes for motion in take.motions], arguments.physique)
    with scratch() as folder:
        for path in outputs:
            if format_of(path) == CALIBRATION:
                write_cameras(found_cameras(_report_of(takes[0])), path)
            elif path not in from_blender:
                console.progress(f"Writing {path.name}")
                motions = _data_of(takes[0], path, arguments)
                if not (origin and origin.written.get(path) is motions):
                    lines += _write_data(motions, path, arguments, console, folder)
                lines += output_warnings(motions, arguments.physique, path, bool(arguments.virtual_markers))
        if from_blender:
            if takes[0].captures[0].frame_count > LONG_TAKE:
                console.worker.stop()
            with blender_chatter_hidden():
                lines += _write_scene(takes, from_blender, arguments, console, folder, origin)
    return list(dict.fromkeys(lines))


def _with_formats(paths: Sequence[Path], formats: Sequence[str]) -> list[Path]:
    return [path for path in paths if format_of(path) in formats]


def _report_of(take: EditedTake) -> Report:
    capture = take.captures[0]
    return capture.report if isinstance(capture, Solution) else {"take": capture.name}


def _data_of(take: EditedTake, path: Path, arguments: Namespace) -> Sequence[Motion]:
    """Return its performers for that file. A marker file gets the model's markers if an edit has left no points."""
    motions = take.captures if is_only_in_place(arguments) else take.motions
    has_points = any(isinstance(motion, Solution) and motion.labels for motion in motions)
    return (
        motions if has_points or format_of(path) not in WRITE_SUFFIXES else with_model_markers(motions, take.captures)
    )


def _write_data(
    motions: Sequence[Motion], path: Path, arguments: Namespace, console: Console, folder: Path
) -> list[str]:
    """Write one take in a format that needs no Blender: markers, AMASS or the solve itself."""
    if format_of(path) != ".npz":
        motions = [with_physique(motion, arguments.physique) for motion in motions]
    if format_of(path) in WRITE_SUFFIXES:
        solved = folder / "solve.npz"
        write_solutions(motions, solved)
        model = [arguments.model, arguments.dmpl]
        layout = arguments.virtual_markers
        return console.run("write_markers", path.name, solution=solved, out=path, layout=layout, model=model)
    if format_of(path) == AMASS:
        write_amass(motions[0], path)
        if len(motions) > 1:
            return [f"{path.name} holds {motions[0].subject} alone; choose another with --subject."]
    else:
        write_solutions(motions, path)
    return []


def _write_scene(
    takes: Sequence[EditedTake],
    outputs: list[Path],
    arguments: Namespace,
    console: Console,
    folder: Path,
    origin: Origin | None,
) -> list[str]:
    """Build the scene, and write its exports, its .blend files and its reviews. Only this path imports bpy."""
    if arguments.character:
        console.worker.warm_up()
    console.progress("Starting Blender")
    from ..scene.settings import delivery, take_settings
    from ..scene.take.bake import save_blend
    from .scene_building import build_scene, export_scene, note_origin

    with take_settings.registered():
        built = build_scene(takes, arguments, console, folder)
        roots = built.roots
        lines = built.lines
        if origin:
            for root, take in zip(roots, takes):
                note_origin(root, take.source, origin.shared_subjects)
        for path in _with_formats(outputs, EXPORT_FORMATS):
            lines += export_scene(built, path, arguments.delivery, console)

    blends = _with_formats(outputs, [".blend"])
    reviews = _with_formats(outputs, REVIEW_FORMATS)
    lines += delivery.keep_key_limit(roots[0].users_scene[0], arguments.delivery.max_shape_keys, blends)
    if reviews and not blends:
        blends = [folder / "scene.blend"]  # a host renders from a saved file
    for blend in blends:
        console.progress("Saving the scene")
        save_blend(blend)
    for path in reviews:
        with closing(Host()) as host:
            lines += host.run_all(review(blends[0], roots[0].name, "", path, arguments.delivery), console.progress)
    return lines


def need_blender(path: Path) -> None:
    if "bpy" not in sys.modules and not find_spec("bpy"):
        raise FleshoutError(f"{path} needs Blender; install bpy, or run this as blender -b -c fleshout.")


@contextmanager
def drafts_of(outputs: Sequence[Path | None], inputs: Iterable[Input], console: Console) -> Iterator[dict[Path, Path]]:
    """Yield a draft for each output. They are made before the work starts, so that a bad path costs no wait."""
    paths = list(dict.fromkeys(filter(None, outputs)))
    with replacing_all(paths, inputs) as drafts:
        yield drafts
    console.result(*(f"Wrote {path}" for path in paths))
