"""Save a performer to use on other takes."""

from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..scene.blender import roles
from ..scene.body.figure import PERFORMER, solved_performer
from ..scene.settings import take_settings
from ..scene.take import reports
from ..solver.errors import counted
from ..solver.performer import write_performer
from ..solver.reports.report import performer_line
from ..solver.reports.verdict_lines import doubt_lines
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import replacing
from .files import FileWriter
from .running import PlainOperator, Work, report_warnings
from .take_jobs import TakeHandle, TakeOperator, job_inputs, selected_takes


class PerformerFile(FileWriter):
    filepath: StringProperty(name="File", subtype="FILE_PATH", default="performer.json")


class FLESHOUT_OT_save_performer(PerformerFile, PlainOperator):
    """Save this take's shape and marker placement, to give other takes the same body"""

    bl_idname = "fleshout.save_performer"
    bl_label = "Save Performer"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Solve a take first")
        root = roles.current_take(context)
        return bool(root and root.get(PERFORMER))

    def act(self, context: bpy.types.Context) -> None:
        write_performer(solved_performer(roles.current_take(context)), self.path())
        self.report({"INFO"}, f"Saved {self.path().name}")


class FLESHOUT_OT_calibrate(PerformerFile, TakeOperator):
    """Calibrate one performer from this take and all selected ones, save it, and make those takes use it"""

    bl_idname = "fleshout.calibrate"
    bl_label = "Calibrate from Selected Takes"

    def work(self, folder: Path) -> Work:
        roots = [root for root in selected_takes(bpy.context) if reports.has_markers(root)]
        takes = [TakeHandle.of(root) for root in roots]
        inputs = [job_inputs(root, folder / f"{number}.npz") for number, root in enumerate(roots)]
        sources = [each.source for each in inputs]
        muted = [label for each in inputs for label in each.options["mute"]]
        options = inputs[0].options | {"performer": None, "mute": muted}
        path = self.path()
        with replacing(path) as draft:
            report = yield Job("calibrate", takes[0].name, {"sources": sources, "options": options, "out": draft})
        roots = [take.find() for take in takes]  # all of them, before any is changed
        for root in roots:
            take_settings.of(root).performer_file = str(path)
        source = counted(len(report["takes"]), "take")
        self.report({"INFO"}, f"Saved {path.name} from {source}: {performer_line(report)}")
        report_warnings(self, doubt_lines(report, "performer") + report["warnings"])
