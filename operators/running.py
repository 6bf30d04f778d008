"""Run an operator's jobs: blocking from a script, and modal with progress and cancel when clicked."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import bpy

from ..solver.errors import FleshoutError
from ..solver.runtime.log import LOG
from ..solver.runtime.progress_callback import progress_line
from ..solver.runtime.worker import Job, Worker
from ..solver.storage.drafts import scratch, storage_fault
from . import preferences

WORKER = Worker()
POLL_SECONDS = 0.1
DRAGGING_OPERATORS = ("TRANSFORM_OT", "SCULPT_OT", "PAINT_OT")

Item = TypeVar("Item")
Work = Generator[Job, Any, None]  # it yields the worker's jobs, and gets their answers or failures


class PlainOperator(bpy.types.Operator):
    """An operator that needs no worker. It reports a `FleshoutError` from `act` as its error."""

    bl_options = {"UNDO"}

    def act(self, context: bpy.types.Context) -> None:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[Any]:
        try:
            self.act(context)
        except FleshoutError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        except Exception:
            LOG.debug("%s failed", self.bl_idname, exc_info=True)
            raise
        return {"FINISHED"}


class JobOperator(bpy.types.Operator):
    """An operator that runs jobs. Its `work` changes the scene only after the last, so failing is harmless.

    Work that does change it earlier says so in `done_so_far`. It then ends as an undo step, however it ends.
    """

    bl_options = {"UNDO"}
    running: "JobOperator | None" = None  # the one that is modal
    done_so_far = ""
    changed_scene = True  # work that ends with nothing to undo says so
    part = ""  # which of several takes it is at, such as "2 of 9"
    _shown_progress = ""

    @property
    def is_clicked(self) -> bool:
        return self.options.is_invoke and not bpy.app.background

    def counting(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield each of the items, while the progress says which it is."""
        for number, item in enumerate(items, 1):
            self.part = f"{number} of {len(items)}" if len(items) > 1 else ""
            yield item

    def work(self, folder: Path) -> Work:
        """Yield jobs, whose files go in `folder`. The user goes on working, so keep no Blender data across a yield."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if JobOperator.running:
            cls.poll_message_set("The solver is busy")
        return not JobOperator.running

    def execute(self, context: bpy.types.Context) -> set[Any]:
        if WORKER.python != preferences.solver_python():
            WORKER.stop()
            WORKER.python = preferences.solver_python()
        self._work = self._work_in_scratch()
        self._timer = None
        status = self._advance(context, first=True)
        if status == {"RUNNING_MODAL"} and self.is_clicked:
            JobOperator.running = self
            self._timer = context.window_manager.event_timer_add(POLL_SECONDS, window=context.window)
            context.window_manager.modal_handler_add(self)
            return status
        while status == {"RUNNING_MODAL"}:
            status = self._advance(context, wait=POLL_SECONDS)
        return status

    def _work_in_scratch(self) -> Work:
        with scratch() as folder:
            yield from self.work(folder)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        return self.execute(context)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        was_stopped = WORKER.job is None  # by the panel's button
        if was_stopped or (event.type == "ESC" and event.value == "PRESS"):
            self.cancel(context)
            self.report({"INFO"}, f"Cancelled; {self.done_so_far or 'the scene is unchanged'}")
            return {"FINISHED" if self.done_so_far else "CANCELLED"}
        if event.type != "TIMER" or user_is_mid_action(context.window):
            return {"PASS_THROUGH"}
        status = self._advance(context)
        if status != {"RUNNING_MODAL"}:
            return status
        if self._shown_progress != progress_text():  # a redraw takes processor time from the solver
            self._shown_progress = progress_text()
            context.workspace.status_text_set(f"Fleshout: {self._shown_progress}. Esc to cancel")
            redraw_panels(context)
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        """Release the worker, the files and the timer. Blender calls this too, as it closes the file or a dialog."""
        if not hasattr(self, "_work"):
            return  # only its file browser was open
        if WORKER.job:
            WORKER.stop()
        self._work.close()
        if self._timer:
            JobOperator.running = None
            context.window_manager.event_timer_remove(self._timer)
            if context.workspace:
                context.workspace.status_text_set(None)
            redraw_panels(context)

    def _advance(self, context: bpy.types.Context, first: bool = False, wait: float = 0) -> set[Any]:
        """Start the next job if the last ends within `wait` seconds, and return the operator's status."""
        status = {"CANCELLED"}
        try:
            if first:
                WORKER.start(next(self._work))
            elif job := next_job(self._work, WORKER, wait):
                WORKER.start(job)
            status = {"RUNNING_MODAL"}
        except StopIteration:
            status = {"FINISHED" if self.changed_scene else "CANCELLED"}
        except (FleshoutError, OSError) as error:
            self.report({"ERROR"}, failure_text(error))
            if self.done_so_far:
                self.report({"INFO"}, self.done_so_far)
                status = {"FINISHED"}
        except Exception:
            LOG.debug("%s failed", self.bl_idname, exc_info=True)
            raise
        finally:
            if status != {"RUNNING_MODAL"}:
                self.cancel(context)
        return status


class FLESHOUT_OT_cancel(bpy.types.Operator):
    """Stop the solver and leave the scene as it is"""

    bl_idname = "fleshout.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[Any]:
        WORKER.stop()
        return {"FINISHED"}


def next_job(work: Generator[Job, Any, Any], worker: Worker, wait: float = 0) -> Job | None:
    """Hand the work its job's answer or failure. Return None if that job still runs after `wait` seconds."""
    try:
        finished = worker.finished(wait)
    except FleshoutError as error:
        return work.throw(error)
    return work.send(worker.answer) if finished else None


def failure_text(error: FleshoutError | OSError) -> str:
    return storage_fault(error) if isinstance(error, OSError) else str(error)


def report_warnings(operator: bpy.types.Operator, warnings: Iterable[str]) -> None:
    for warning in warnings:
        operator.report({"WARNING"}, warning)


def progress_text(worker: Worker = WORKER) -> str:
    text = progress_line(worker.stage, worker.done, worker.stage_seconds)
    part = JobOperator.running.part if JobOperator.running and worker is WORKER else ""
    return f"{part}: {text}" if part else text


def user_is_mid_action(window: bpy.types.Window) -> bool:
    """A result must not land in the middle of a drag or a stroke, which holds pointers into the scene."""
    return any(operator.bl_idname.startswith(DRAGGING_OPERATORS) for operator in window.modal_operators)


def redraw_panels(context: bpy.types.Context) -> None:
    for window in context.window_manager.windows:
        views = [area for area in window.screen.areas if area.type == "VIEW_3D"]
        sidebars = [region for view in views for region in view.regions if region.type == "UI"]
        for sidebar in sidebars:
            sidebar.tag_redraw()
