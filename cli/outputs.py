"""Write solves to every format. A command writes all of its outputs or none."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from ..solver.capture.layout import find_layout
from ..solver.capture.take import TAKE_FORMATS
from ..solver.errors import FleshoutError
from ..solver.export.amass import write_amass
from ..solver.export.choices import AMASS, EXPORT_FORMATS, REVIEW_FORMATS, format_of
from ..solver.files import replacing, scratch
from ..solver.retarget.bone_map import read_bone_map
from ..solver.retarget.cartoons import check_sources
from ..solver.solution import Solution, write_solutions
from .console import Console
from .host import Host
from .parser import SCENE_FORMATS
from .reviews import check_template, review

LONG_TAKE = 20_000  # frames


def check_choices(chosen: Namespace, outputs: Sequence[Path]) -> list[Path | str | None]:
    """Before the work starts. Returns the files that the options name."""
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
    named = ("performer", "layout", "bone_map", "scene", "template", "virtual_markers", "model", "dmpl", "face")
    return [*(getattr(chosen, name, None) for name in named), *chosen.character]


def write_outputs(
    takes: Sequence[Sequence[Solution]], outputs: Sequence[Path], chosen: Namespace, console: Console
) -> list[str]:
    """`takes` has the performers of each take. Returns lines to print."""
    solutions, lines = takes[0], []
    with scratch() as folder:
        for path in (path for path in outputs if format_of(path) not in SCENE_FORMATS):
            console.progress(f"Writing {path.name}")
            if format_of(path) in TAKE_FORMATS:
                write_solutions(solutions, solved := folder / "solve.npz")
                files = {"solution": solved, "out": path, "model": [chosen.model, chosen.dmpl]}
                console.run("write_markers", path.name, layout=chosen.virtual_markers, **files)
            elif format_of(path) == AMASS:
                write_amass(solutions[0], path)
                advice = f"{path.name} holds {solutions[0].report['subject']} alone; choose another with --subject."
                lines += [advice] * (len(solutions) > 1)
            else:
                write_solutions(solutions, path)
        if in_blender := [path for path in outputs if format_of(path) in SCENE_FORMATS]:
            if len(solutions[0].translations) > LONG_TAKE:
                console.worker.stop()  # it holds on to memory that Blender now needs
            with blender_chatter_hidden():
                lines += _write_scene(takes, in_blender, chosen, console, folder)
    return list(dict.fromkeys(lines))


def _write_scene(
    takes: Sequence[Sequence[Solution]], outputs: list[Path], chosen: Namespace, console: Console, folder: Path
) -> list[str]:
    import bpy

    from ..scene import settings
    from ..scene.bake import new_file, save_blend
    from ..scene.export.cast import with_companions
    from ..scene.export.writing import export
    from .characters import add_characters
    from .faces import add_face
    from .sets import add_set

    with settings.registered():
        console.progress("Building the scene")
        roots = new_file(takes, chosen.options)
        if chosen.scene:
            add_set(chosen.scene)
        lines = add_characters(chosen, console, on_one_rig=len(takes) > 1)
        if getattr(chosen, "face", None):
            lines += add_face(roots[0], chosen, console, folder)
        for path in (path for path in outputs if path.suffix in EXPORT_FORMATS):
            console.progress(f"Writing {path.name}")
            everyone = [take for root in roots for take in with_companions(root)] if len(takes) > 1 else roots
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
def drafts_of(
    outputs: Sequence[Path | None], inputs: Sequence[Path | str | None], console: Console
) -> Iterator[dict[Path, Path]]:
    """A draft for each output, made before the work starts so that a bad path costs no wait."""
    paths = list(dict.fromkeys(filter(None, outputs)))
    for path in paths:
        if path.is_dir():
            raise FleshoutError(f"{path} is a folder; name a file to write.")
        if path.exists() and any(Path(used).exists() and path.samefile(used) for used in inputs if used):
            raise FleshoutError(f"{path} is an input, and would be overwritten; give the output another name.")
    with ExitStack() as stack:
        yield {path: stack.enter_context(replacing(path)) for path in paths}
    console.result(*(f"Wrote {path}" for path in paths))


@contextmanager
def blender_chatter_hidden() -> Iterator[None]:
    """Blender prints each save and each render sample to standard output."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
