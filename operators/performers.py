"""Save a performer to use on other takes."""

from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..scene.blender import roles
from ..scene.body.figure import PERFORMER, solved_performer
from ..scene.settings import take_settings
from ..solver.errors import counted
from ..solver.performer import write_performer
from ..solver.reports.report import performer_line
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import replacing
from .files import FileWriter
from .running import PlainOperator, Work
from .solving import TakeOperator, find_again, job_inputs


class PerformerFile(FileWriter):
    filepath: StringProperty(name="File", subtype="FILE_PATH", default="performer.json")


class FLESHOUT_OT_save_performer(PerformerFile, PlainOperator):
    """Save this take's shape and marker placement, to give other takes the same body"""

    bl_idname = "fleshout.save_performer"
    bl_label = "Save Performer"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Solve a take first")
        return (root := roles.current_take(context)) is not None and bool(root.get(PERFORMER))

    def act(self, context: bpy.types.Context) -> None:
        write_performer(solved_performer(roles.current_take(context)), self.path())
        self.report({"INFO"}, f"Saved {self.path().name}")


class FLESHOUT_OT_calibrate(PerformerFile, TakeOperator):
    """Calibrate one performer from this take and all selected ones, save it, and make those takes use it"""

    bl_idname = "fleshout.calibrate"
    bl_label = "Calibrate from Selected Takes"

    def work(self, folder: Path) -> Work:
        selected = filter(None, map(roles.take_of, bpy.context.view_layer.objects.selected))
        roots = list(dict.fromkeys([roles.current_take(bpy.context), *selected]))
        takes, path = [(root.session_uid, root.name) for root in roots], self.path()
        sources, options = zip(*(job_inputs(root, folder / f"{number}.npz") for number, root in enumerate(roots)))
        shared = options[0] | {"performer": None, "mute": [label for each in options for label in each["mute"]]}
        with replacing(path) as draft:
            report = yield Job("calibrate", takes[0][1], {"sources": sources, "options": shared, "out": draft})
        for root in [find_again(*take) for take in takes]:
            take_settings.of(root).performer_file = str(path)
        self.report({"INFO"}, f"Saved {path.name} from {counted(len(takes), 'take')}: {performer_line(report)}")
