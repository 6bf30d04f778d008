"""Reviews and batches. Each runs in a Blender of its own, so the user can go on solving, or open another file."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from ..cli.batch.index import INDEX_PAGE
from ..cli.flags import as_flag
from ..cli.host import Host
from ..cli.reviews import check_template, review
from ..scene.blender import roles
from ..scene.blender.failures import blender_writing
from ..scene.characters.members import rig_of
from ..scene.export.cast import cast_of, with_companions
from ..scene.settings import delivery, take_settings
from ..solver.declarations import given_options
from ..solver.errors import FleshoutError
from ..solver.export.choices import REVIEW_FORMATS
from ..solver.runtime.progress_callback import silent
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import replacing, scratch
from . import preferences
from .exporting import SolvedTakeWriter
from .files import absolute_path
from .running import failure_text, next_job, redraw_panels

POLL_SECONDS = 0.5


class Ending(NamedTuple):
    """How an errand went."""

    file: Path | None  # to look at
    lines: list[str]  # to say
    is_warning: bool


Errand = Generator[Job, Any, Ending]  # it yields a host's jobs, and gets their answers


class Task:
    """The one errand of its kind that may run, and how the last one went. A timer advances it."""

    def __init__(self) -> None:
        self.host = Host()
        self.ending: Ending | None = None
        self._errand: Errand | None = None
        self._timer = self._advance  # Blender knows a timer by its identity

    @property
    def running(self) -> bool:
        return self._errand is not None

    def start(self, errand: Errand) -> None:
        self.host.start(next(errand))
        self._errand = errand
        self.ending = None
        bpy.app.timers.register(self._timer, persistent=True)

    def stop(self) -> None:
        self.host.stop()
        if self._errand:
            self._errand.close()
        self._errand = None

    def _advance(self) -> float | None:
        """Start the next job if the last has ended. Return the seconds until Blender is to call again, if it is."""
        try:
            job = next_job(self._errand, self.host) if self._errand else None
            if job:
                self.host.start(job)
        except StopIteration as end:
            self.ending = end.value
            self.stop()
        except (FleshoutError, OSError) as error:
            self.ending = Ending(None, [failure_text(error)], is_warning=True)
            self.stop()
        redraw_panels(bpy.context)
        return POLL_SECONDS if self.running else None


TASKS = {"review": Task(), "batch": Task()}


class TaskOperator(bpy.types.Operator):
    """An operator whose errand runs in the background when it is clicked, and blocks when a script calls it."""

    task: str  # its key in TASKS

    def errand(self, context: bpy.types.Context) -> Errand:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[Any]:
        try:
            if self.options.is_invoke and not bpy.app.background:
                TASKS[self.task].start(self.errand(context))
            else:
                self._run_blocking(context)
        except (FleshoutError, OSError) as error:
            self.report({"ERROR"}, failure_text(error))
            return {"CANCELLED"}
        return {"FINISHED"}

    def _run_blocking(self, context: bpy.types.Context) -> None:
        with closing(Host()) as host:
            ending = host.run_all(self.errand(context), silent)
        for line in ending.lines:
            self.report({"WARNING" if ending.is_warning else "INFO"}, line)


class FLESHOUT_OT_render(SolvedTakeWriter, TaskOperator):
    """Render the take as it now plays: a video, or for a name that ends in .png, a sheet of eight moments"""

    bl_idname = "fleshout.render"
    bl_label = "Render Review"
    suffixes = REVIEW_FORMATS
    task = "review"

    def errand(self, context: bpy.types.Context) -> Errand:
        if TASKS[self.task].running:
            raise FleshoutError("A review is being rendered; wait for it, or cancel it.")
        root = roles.current_take(context)
        choices = delivery.delivery_of(context.scene)
        character = rig_of(take_settings.of(root).character)
        path = self.path()
        check_template(choices.template)
        cast_of(context.scene, with_companions(root), choices.figures, character)  # refuses figures that are missing
        with scratch() as folder, replacing(path, self.inputs()) as draft:
            blend = folder / "scene.blend"
            with blender_writing(path.name):
                bpy.ops.wm.save_as_mainfile(filepath=str(blend), copy=True, compress=False)
            warnings = yield from review(blend, root.name, character.name if character else "", draft, choices)
        return Ending(path, [f"Rendered {path.name}", *warnings], is_warning=bool(warnings))


class FLESHOUT_OT_batch(TaskOperator):
    """Solve every take in the folder, with the settings of Export and Review. What is done already is kept"""

    bl_idname = "fleshout.batch"
    bl_label = "Start Batch"
    task = "batch"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if TASKS[cls.task].running:
            cls.poll_message_set("A batch is running")
            return False
        settings = delivery.of(context.scene)
        cls.poll_message_set("Choose the two folders, and a format")
        return bool(settings.folder and settings.output and settings.batch_formats)

    def errand(self, context: bpy.types.Context) -> Errand:
        settings = delivery.of(context.scene)
        folder = absolute_path(settings.folder)
        out = absolute_path(settings.output)
        arguments = ["batch", str(folder), f"--output={out}", *_batch_flags(context.scene)]
        outcome = yield Job("batch", folder.name, {"arguments": arguments, "defaults": preferences.command_defaults()})
        tally = outcome["summary"].partition(";")[0]  # without the index's path, which a button opens
        return Ending(out / INDEX_PAGE, [tally], is_warning=bool(outcome["failed"] or outcome["doubts"]))


def _batch_flags(scene: bpy.types.Scene) -> list[str]:
    """Return the panel's settings as flags, with those of Export and Review that act on one of its formats."""
    settings = delivery.of(scene)
    flags = [f"--format={','.join(settings.batch_formats)}", f"--calibrate-per={settings.calibrate_per}"]
    if settings.cores:
        flags.append(f"--cores={settings.cores}")
    suffixes = {f".{name}" for name in settings.batch_formats}
    choices = replace(delivery.delivery_of(scene), figures=None)  # the panel's batch has no characters
    for option in given_options(choices):
        if "batch" in option.commands and not suffixes.isdisjoint(option.formats):
            flags.append(as_flag(option, getattr(choices, option.name)))
    return flags


class FLESHOUT_OT_stop_task(bpy.types.Operator):
    """Stop it. A batch keeps the takes that are done"""

    bl_idname = "fleshout.stop_task"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    task: bpy.props.EnumProperty(name="Task", description="What to stop", items=[(name, name, name) for name in TASKS])

    def execute(self, context: bpy.types.Context) -> set[Any]:
        TASKS[self.task].stop()
        return {"FINISHED"}
