"""Label the current take's empties, correct their labels, and export them."""

import math
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import bpy
from bpy.props import FloatProperty, StringProperty

from ..scene.blender import roles
from ..scene.blender.timing import Timing
from ..scene.settings import take_settings
from ..scene.take import progress, reports
from ..scene.take.marker_empties import SOURCE, label_of, put_markers, read_markers, source_stage
from ..scene.take.prop_empties import put_props
from ..solver.capture.layout import built_in_layouts
from ..solver.capture.recognition import anonymous
from ..solver.capture.registry import WRITE_SUFFIXES, file_filter
from ..solver.capture.take import METRES_PER_UNIT, Stage, Take
from ..solver.capture.take_arrays import read_take, write_take
from ..solver.data.motion_arrays import read_props
from ..solver.errors import FleshoutError
from ..solver.geometry.filters import runs
from ..solver.labeling.corrections import reassigned, swapped
from ..solver.reports.report import labelling_line, merged
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import replacing
from .files import FileWriter
from .running import PlainOperator, Work
from .solving import TakeOperator, find_again, job_inputs, show_labels


class FLESHOUT_OT_label(TakeOperator):
    """Label all the take's points, and colour them by how sure that is. Labels that you chose are kept"""

    bl_idname = "fleshout.label"
    bl_label = "Label"

    def work(self, folder: Path) -> Work:
        root = roles.recording_of(roles.current_take(bpy.context))
        identity, name, out = root.session_uid, root.name, folder / "labelled.npz"
        source, options = job_inputs(root, folder / "take.npz", whole=True)
        files = {"source": source, "out": out, "props_out": folder / "props.npz"}
        report = yield Job("label", name, {"options": options | {"relabel": True}, **files})
        root, take = find_again(identity, name), read_take(out)[0]
        if not show_labels(root, take, folder / "take.npz"):
            raise FleshoutError(f"The markers of {name} changed while they were being labelled; label them again.")
        put_props(root, read_props(folder / "props.npz"), complete=True)
        reports.show_report(root, reports.last_report(root) | report)
        take_settings.of(root).show_states = True
        bpy.context.scene.frame_set(bpy.context.scene.frame_current)
        roles.select_only(bpy.context, root)
        self.report({"INFO"}, f"{name}: {report['layout']} layout; {labelling_line(report)}")
        for warning in merged(report, *report["others"])["warnings"]:
            self.report({"WARNING"}, warning)


def _labels(operator: Any, context: bpy.types.Context, typed: str) -> list[str]:
    """The take's, and those of its layout that it lacks."""
    root = roles.current_take(context)
    report = reports.last_report(root)
    missing = report.get("missing_markers", []) if report.get("layout") in built_in_layouts() else []
    prefix = f"{report.get('subject')}:" * bool(report.get("subject"))
    return sorted([*map(label_of, roles.markers_of(root)), *(prefix + label for label in missing)])


class Correction(PlainOperator):
    marker: StringProperty(name="Marker", description="A label", search=_labels, options={"SKIP_SAVE"})
    frame_start: FloatProperty(name="Start", description="The first scene frame", default=-1e6, options={"SKIP_SAVE"})
    frame_end: FloatProperty(name="End", description="The last scene frame", default=1e6, options={"SKIP_SAVE"})

    def corrected(self, take: Take, frames: tuple[int, int]) -> Take:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return TakeOperator.poll(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        root, active = roles.recording_of(roles.current_take(context)), context.view_layer.objects.active
        selected = [obj for obj in roles.markers_of(root) if obj.select_get() or obj == active]
        labels = [label_of(obj) for obj in sorted(selected, key=lambda obj: obj != active)]
        self.marker, self.other = [*labels, "", ""][:2]
        self.frame_start, self.frame_end = _stretch(context.scene, root, self.marker)
        return context.window_manager.invoke_props_dialog(self)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        for name in ("marker", "other", "frame_start", "frame_end"):
            self.layout.prop(self, name)

    def act(self, context: bpy.types.Context) -> None:
        root = roles.recording_of(roles.current_take(context))
        take = read_markers(context.scene, root)
        corrected = self.corrected(take, Timing.of(root).samples_within(self.frame_start, self.frame_end))
        put_markers(root, corrected, take)
        reports.show_doubts(root, corrected)
        progress.note_correction(root)
        take_settings.of(root).show_states = True
        context.scene.frame_set(context.scene.frame_current, subframe=context.scene.frame_subframe)


def _stretch(scene: bpy.types.Scene, root: bpy.types.Object, label: str) -> tuple[float, float]:
    """Around the current frame: the label's doubtful stretch, or else all in which it is seen without a gap."""
    now = scene.frame_current_final
    stretches = [(doubt.start, doubt.end) for doubt in take_settings.of(root).doubts if doubt.name == label]
    if label:
        take = read_markers(scene, root).select((label,))
        frames = Timing.of(root).frames(take.first_frame, len(take.points))
        stretches += [(frames[first], frames[last]) for first, last in runs(take.seen[:, 0])]
    around = (stretch for stretch in stretches if math.floor(stretch[0]) <= now <= math.ceil(stretch[1]))
    return next(around, (scene.frame_start, scene.frame_end))


class FLESHOUT_OT_swap_labels(Correction):
    """Exchange the points of two labels over a range of frames. Later runs keep that"""

    bl_idname = "fleshout.swap_labels"
    bl_label = "Swap Labels"

    other: StringProperty(name="With", description="The other label", search=_labels, options={"SKIP_SAVE"})

    def corrected(self, take: Take, frames: tuple[int, int]) -> Take:
        return swapped(take, self.marker, self.other, frames)


class FLESHOUT_OT_reassign(Correction):
    """Give a marker's points another label over a range of frames, or confirm theirs. Later runs keep that"""

    bl_idname = "fleshout.reassign"
    bl_label = "Reassign"

    other: StringProperty(
        name="Is",
        description="Any label, whose own points become ghosts; empty to make these ghosts",
        search=_labels,
        options={"SKIP_SAVE"},
    )

    def corrected(self, take: Take, frames: tuple[int, int]) -> Take:
        return reassigned(take, self.marker, self.other.strip(), frames)


class FLESHOUT_OT_export_labelled(FileWriter, TakeOperator):
    """Write the markers under their labels, without the ghosts, in the axes and units of the file they came from"""

    bl_idname = "fleshout.export_labelled"
    bl_label = "Export Labelled C3D"
    suffixes = WRITE_SUFFIXES

    filter_glob: StringProperty(default=file_filter(WRITE_SUFFIXES), options={"HIDDEN"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        source = roles.recording_of(roles.current_take(context))[SOURCE]
        self.filepath = f"{PurePath(source['file']).stem}_labelled.c3d"
        return super().invoke(context, event)

    def work(self, folder: Path) -> Work:
        root = roles.recording_of(roles.current_take(bpy.context))
        take, source, path = read_markers(bpy.context.scene, root), root[SOURCE], self.path()
        if not (labels := tuple(label for label in take.labels if label not in anonymous(take))):
            raise FleshoutError(f"{take.name} has no labels yet; label it first.")
        stage = source_stage(root)
        points = stage.to_file(take.points) / METRES_PER_UNIT[source["units"]]
        write_take(replace(take, points=points, units=source["units"]).select(labels), Stage(), folder / "take.npz")
        options = {"units": source["units"]}
        with replacing(path, self.inputs()) as draft:
            arguments = {"source": {"arrays": folder / "take.npz"}, "options": options, "out": draft}
            warnings = yield Job("convert", take.name, arguments)
        self.report({"INFO"}, f"Saved {path.name} with {len(labels)} markers")
        for warning in warnings:
            self.report({"WARNING"}, warning)
