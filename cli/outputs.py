"""Write solves to every format. A command writes all of its outputs or none."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from ..solver.body.smpl import SmplBody
from ..solver.capture.layout_lookup import find_layout
from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.data.motion import Motion
from ..solver.errors import FleshoutError
from ..solver.export.amass import write_amass
from ..solver.export.choices import AMASS, EXPORT_FORMATS, REVIEW_FORMATS, format_of
from ..solver.retarget.bone_map import read_bone_map
from ..solver.retarget.cartoons import check_sources
from ..solver.solution import write_solutions
from ..solver.storage.drafts import Input, replacing_all, scratch, spare
from .chatter import blender_chatter_hidden, blender_errors_hidden
from .console import Console
from .host import Host
from .parser import SCENE_FORMATS
from .reviews import check_template, review

LONG_TAKE = 20_000  # frames


def check_choices(chosen: Namespace, outputs: Sequence[Path]) -> None:
    """Refuse, before the work starts, options that would fail after it."""
    check_sources(chosen.character)
    check_template(chosen.template)
    if chosen.bone_map:
        read_bone_map(chosen.bone_map)
    if getattr(chosen, "face", None) and not chosen.face.is_file():
        raise FleshoutError(f"{chosen.face} does not exist; check the face clip's path.")
    if chosen.virtual_markers:
        find_layout(chosen.virtual_markers)
    for path in (path for path in outputs if format_of(path) in SCENE_FORMATS):
        need_blender(path)
        if "bpy" in sys.modules:
            from ..scene.export.writing import check_format

            check_format(path)


def write_outputs(
    takes: Sequence[Sequence[Motion]],
    outputs: Sequence[Path],
    chosen: Namespace,
    console: Console,
    recording: Path | None = None,
) -> list[str]:
    """`takes` has the performers of each take, and `recording` is the first one's file. Returns lines to print."""
    motions, lines = takes[0], []
    bodies = [motion.performer.body for take in takes for motion in take]
    spare(file for body in bodies if isinstance(body, SmplBody) for file in body.files)
    with scratch() as folder:
        for path in (path for path in outputs if format_of(path) not in SCENE_FORMATS):
            console.progress(f"Writing {path.name}")
            if format_of(path) in WRITE_SUFFIXES:
                write_solutions(motions, solved := folder / "solve.npz")
                files = {"solution": solved, "out": path, "model": [chosen.model, chosen.dmpl]}
                lines += console.run("write_markers", path.name, layout=chosen.virtual_markers, **files)
            elif format_of(path) == AMASS:
                write_amass(motions[0], path)
                advice = f"{path.name} holds {motions[0].subject} alone; choose another with --subject."
                lines += [advice] * (len(motions) > 1)
            else:
                write_solutions(motions, path)
        if in_blender := [path for path in outputs if format_of(path) in SCENE_FORMATS]:
            if motions[0].frame_count > LONG_TAKE:
                console.worker.stop()  # it holds on to memory that Blender now needs
            with blender_chatter_hidden():
                lines += _write_scene(takes, in_blender, chosen, console, folder, recording)
    return list(dict.fromkeys(lines))


def _write_scene(
    takes: Sequence[Sequence[Motion]],
    outputs: list[Path],
    chosen: Namespace,
    console: Console,
    folder: Path,
    recording: Path | None,
) -> list[str]:
    import bpy

    from ..scene.export.cast import with_companions
    from ..scene.export.writing import export
    from ..scene.settings import take_settings
    from ..scene.take.bake import new_file, save_blend
    from ..scene.take.inputs import files_in_use, note_input
    from .characters import add_characters
    from .faces import add_face
    from .sets import add_set

    with take_settings.registered():
        console.progress("Building the scene")
        roots = new_file(takes, chosen.options)
        if recording:
            note_input(roots[0], "recording", recording)
        if chosen.scene:
            add_set(chosen.scene)
        lines = add_characters(chosen, console, on_one_rig=len(takes) > 1)
        if getattr(chosen, "face", None):
            lines += add_face(roots[0], chosen, console, folder)
        spare(files_in_use())
        for path in (path for path in outputs if path.suffix in EXPORT_FORMATS):
            console.progress(f"Writing {path.name}")
            everyone = [take for root in roots for take in with_companions(root)] if len(takes) > 1 else roots
            with blender_errors_hidden():
                lines += export(bpy.context, everyone, path, chosen.delivery)
    blends, reviews = ([path for path in outputs if path.suffix in kinds] for kinds in ((".blend",), REVIEW_FORMATS))
    for blend in (blends := blends or [folder / "scene.blend"] * bool(reviews)):
        console.progress("Saving the scene")
        save_blend(blend)
    for path in reviews:
        with closing(Host()) as host:
            lines += host.run_all(review(blends[0], roots[0].name, "", path, chosen.delivery), console.progress)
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
