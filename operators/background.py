"""Reviews and batches. Each runs in a Blender of its own, so the user can go on solving, or open another file."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy

from ..cli.host import Host
from ..cli.parser import NEEDS
from ..cli.reviews import check_template, review
from ..scene.blender import roles
from ..scene.blender.failures import blender_writing
from ..scene.characters.members import rig_of
from ..scene.export.cast import cast_of, with_companions
from ..scene.settings import delivery, take_settings
from ..solver.errors import FleshoutError
from ..solver.export.choices import REVIEW_FORMATS
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import replacing, scratch, storage_fault
from . import preferences
from .exporting import SolvedTakeWriter
from .running import redraw_panels

POLL_SECONDS = 0.5

Errand = Generator[Job, Any, tuple[Path, list[str], bool]]  # the file to look at, what to say, and whether to warn


class Task:
    """The one errand of its kind that may run, and how the last one went."""

    def __init__(self) -> None:
        self.host, self.lines, self.failed = Host(), list[str](), False
        self.result: Path | None = None
        self._errand: Errand | None = None
        self._timer = self._advance  # Blender knows a timer by its identity

    @property
    def running(self) -> bool:
        return self._errand is not None

    def start(self, errand: Errand) -> None:
        self.host.start(next(errand))
        self._errand, self.result, self.lines, self.failed = errand, None, [], False
        bpy.app.timers.register(self._timer, persistent=True)

    def stop(self) -> None:
        self.host.stop()
        if self._errand:
            self._errand.close()
        self._errand = None

    def _advance(self) -> float | None:
        try:
            if self._errand and (job := self._next_job(self._errand)):
                self.host.start(job)
        except StopIteration as end:
            self.result, self.lines, self.failed = end.value
            self.stop()
        except (FleshoutError, OSError) as error:
            self.lines, self.failed = [storage_fault(error) if isinstance(error, OSError) else str(error)], True
            self.stop()
        redraw_panels(bpy.context)
        return POLL_SECONDS if self.running else None

    def _next_job(self, errand: Errand) -> Job | None:
        try:
            finished = self.host.finished()
        except FleshoutError as error:
            return errand.throw(error)
        return errand.send(self.host.answer) if finished else None


TASKS = {"review": Task(), "batch": Task()}


class TaskOperator(bpy.types.Operator):
    task: str

    def errand(self, context: bpy.types.Context) -> Errand:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[Any]:
        try:
            if self.options.is_invoke and not bpy.app.background:
                TASKS[self.task].start(self.errand(context))
            else:
                with closing(Host()) as host:
                    _, lines, warn = host.run_all(self.errand(context), lambda stage, done: None)
                for line in lines:
                    self.report({"WARNING" if warn else "INFO"}, line)
        except (FleshoutError, OSError) as error:
            self.report({"ERROR"}, storage_fault(error) if isinstance(error, OSError) else str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class FLESHOUT_OT_render(SolvedTakeWriter, TaskOperator):
    """Render the take as it now plays: a video, or for a name that ends in .png, a sheet of eight moments"""

    bl_idname = "fleshout.render"
    bl_label = "Render Review"
    suffixes, task = REVIEW_FORMATS, "review"

    def errand(self, context: bpy.types.Context) -> Errand:
        if TASKS[self.task].running:
            raise FleshoutError("A review is being rendered; wait for it, or cancel it.")
        root, chosen, path = roles.current_take(context), delivery.delivery_of(context.scene), self.path()
        character = rig_of(take_settings.of(root).character)
        check_template(chosen.template)
        cast_of(context.scene, with_companions(root), chosen.figures, character)
        with scratch() as folder, replacing(path, self.inputs()) as draft:
            with blender_writing(path.name):
                bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True, compress=False)
            warnings = yield from review(
                folder / "scene.blend", root.name, character.name if character else "", draft, chosen
            )
        return path, [f"Rendered {path.name}", *warnings], bool(warnings)


class FLESHOUT_OT_batch(TaskOperator):
    """Solve every take in the folder, with the settings of Export and Review. What is done already is kept"""

    bl_idname = "fleshout.batch"
    bl_label = "Start Batch"
    task = "batch"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        own, busy = delivery.of(context.scene), TASKS[cls.task].running
        cls.poll_message_set("A batch is running" if busy else "Choose the two folders, and a format")
        return bool(own.folder and own.output and own.batch_formats and not busy)

    def errand(self, context: bpy.types.Context) -> Errand:
        own, chosen = delivery.of(context.scene), delivery.delivery_of(context.scene)
        folder, out = (Path(bpy.path.abspath(path)).absolute() for path in (own.folder, own.output))
        arguments = ["batch", str(folder), f"--output={out}", f"--format={','.join(own.batch_formats)}"]
        arguments += [f"--calibrate-per={own.calibrate_per}", *[f"--cores={own.cores}"] * bool(own.cores)]
        for name, formats in NEEDS.items():
            if (
                name != "figures"
                and (value := getattr(chosen, name, None))
                and any(f".{f}" in formats for f in own.batch_formats)
            ):
                text = "" if value is True else "={}x{}".format(*value) if name == "size" else f"={value}"
                arguments.append(f"--{name.replace('_', '-')}{text}")
        outcome = yield Job("batch", folder.name, {"arguments": arguments, "defaults": preferences.command_defaults()})
        return out / "index.html", [outcome["summary"].partition(";")[0]], bool(outcome["failed"])


class FLESHOUT_OT_stop_task(bpy.types.Operator):
    """Stop it. A batch keeps the takes that are done"""

    bl_idname = "fleshout.stop_task"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    task: bpy.props.EnumProperty(name="Task", description="What to stop", items=[(name, name, name) for name in TASKS])

    def execute(self, context: bpy.types.Context) -> set[Any]:
        TASKS[self.task].stop()
        return {"FINISHED"}
