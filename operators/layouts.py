"""The layout editor."""

import math
from itertools import count
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from mathutils import Quaternion, Vector

from ..scene.blender import roles
from ..scene.body.figure import PERFORMER, solved_performer
from ..scene.settings import take_settings
from ..scene.take import layout_editor
from ..scene.take.marker_empties import label_of
from ..solver.capture.layout import Layout, Site, built_in_layouts, mirrored_label, read_layout, write_layout
from ..solver.capture.layout_lookup import is_example
from ..solver.errors import FleshoutError
from ..solver.shape.planner import MOST_MARKERS, plan_markers
from .files import FileWriter, SourceChooser
from .running import PlainOperator

SOURCE_ITEMS = [
    ("take", "This Take", "Where the markers sit on the solved performer"),
    ("file", "A File…", "A layout saved as JSON"),
    ("none", "Nothing", "A bare body"),
    *((name, name, layout.description) for name, layout in built_in_layouts().items()),
]
NEW_SITE = (0.08, -0.13, 1.3)  # metres: on the chest
# The view of a layout that has just been opened, which shows the whole body from the front.
VIEW_CENTRE = (0, 0, 0.9)  # metres
VIEW_DISTANCE = 3.2  # metres


class FLESHOUT_OT_edit_layout(SourceChooser, PlainOperator):
    """Show a layout's sites on the neutral body, to drag, name and save"""

    bl_idname = "fleshout.edit_layout"
    bl_label = "Edit Layout"

    source: EnumProperty(name="From", items=SOURCE_ITEMS, options={"HIDDEN"})
    filepath: StringProperty(name="File", subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Close the layout that is being edited")
        return layout_editor.editor_in(context.scene) is None

    def act(self, context: bpy.types.Context) -> None:
        editor = layout_editor.open_editor(context.scene, self._starting_layout(context))
        if isinstance(context.space_data, bpy.types.SpaceView3D):
            view = context.space_data.region_3d
            view.view_location = editor.matrix_basis @ Vector(VIEW_CENTRE)
            view.view_distance = VIEW_DISTANCE * editor.scale.x
            view.view_rotation = Quaternion((1, 0, 0), math.pi / 2)

    def _starting_layout(self, context: bpy.types.Context) -> Layout:
        if is_example(self.filepath):
            raise FleshoutError(f"{Path(self.filepath).name} is a take; solve it, and start from This Take.")
        if self.filepath or self.source == "file":
            return read_layout(Path(bpy.path.abspath(self.filepath)))
        if self.source == "none":
            return Layout("", "", ())
        if self.source != "take":
            return built_in_layouts()[self.source]
        root = roles.current_take(context)
        if not (root and root.get(PERFORMER)):
            raise FleshoutError("There is no solved take to start from; solve one, or start from another layout.")
        return solved_performer(root).measured_layout()


class EditorOperator(PlainOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("No layout is being edited")
        return layout_editor.editor_in(context.scene) is not None


class FLESHOUT_OT_add_site(EditorOperator):
    """Add a site, to drag to its place with G"""

    bl_idname = "fleshout.add_site"
    bl_label = "Add Site"

    label: StringProperty(name="Label", description="Its name; empty for a numbered one", options={"SKIP_SAVE"})

    def act(self, context: bpy.types.Context) -> None:
        editor = layout_editor.editor_in(context.scene)
        label = self.label or _unused_label(editor)
        is_on_right = mirrored_label(label, False) and not label.upper().startswith("L")
        x, y, z = NEW_SITE
        site = Site(label, (-x if is_on_right else x, y, z))
        roles.select_only(context, layout_editor.add_site(editor, site))


def _unused_label(editor: bpy.types.Object) -> str:
    taken = {label_of(site) for site in layout_editor.sites_on(editor)}
    numbered = (f"L_New{number}" for number in count(1))
    return next(label for label in numbered if label not in taken)


class FLESHOUT_OT_mirror_sites(EditorOperator):
    """Give each selected site a twin on the other side, or move the twin that it has"""

    bl_idname = "fleshout.mirror_sites"
    bl_label = "Mirror"

    def act(self, context: bpy.types.Context) -> None:
        editor = layout_editor.editor_in(context.scene)
        selected = [obj for obj in layout_editor.sites_on(editor) if obj.select_get()]
        if not selected:
            raise FleshoutError("No site is selected; select those to mirror.")
        active = context.view_layer.objects.active
        active_first = sorted(selected, key=lambda obj: obj != active)
        layout_editor.mirror_sites(context, editor, active_first)


class FLESHOUT_OT_plan_sites(EditorOperator):
    """Add the sites that would tell most about the body's shape and motion, beyond those that are there"""

    bl_idname = "fleshout.plan_sites"
    bl_label = "Plan Next Markers"

    count: IntProperty(name="Markers", description="How many to add", default=10, min=1, max=MOST_MARKERS)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: bpy.types.Context) -> None:
        editor = layout_editor.editor_in(context.scene)
        worn = layout_editor.read_sites(context, editor, layout_editor.sites_on(editor))
        plan = plan_markers(worn, self.count)
        added = [layout_editor.add_site(editor, site) for site in plan.added]
        roles.select_only(context, added[0])
        for obj in added:
            obj.select_set(True)
        self.report({"INFO"}, f"With the selected sites: {plan.outlook(len(added))}. Without: {plan.outlook(0)}")


class FLESHOUT_OT_save_layout(FileWriter, EditorOperator):
    """Save the sites as a layout file"""

    bl_idname = "fleshout.save_layout"
    bl_label = "Save Layout"

    filepath: StringProperty(name="File", subtype="FILE_PATH", default="layout.json")
    use: BoolProperty(name="Use for This Take", description="Label and solve the current take with it from now on")

    def act(self, context: bpy.types.Context) -> None:
        editor = layout_editor.editor_in(context.scene)
        sites = layout_editor.read_sites(context, editor, layout_editor.sites_on(editor))
        layout = Layout(self.path().stem, "Made in the layout editor", tuple(sites))
        write_layout(layout, self.path())
        root = roles.current_take(context)
        if self.use and root:
            settings = take_settings.of(root)
            settings.layout = "file"
            settings.layout_file = str(self.path())
        self.report({"INFO"}, f"Saved {self.path().name} with {len(layout.sites)} sites")


class FLESHOUT_OT_close_layout(EditorOperator):
    """Remove the layout editor's objects from the scene; undo brings them back"""

    bl_idname = "fleshout.close_layout"
    bl_label = "Close"

    def act(self, context: bpy.types.Context) -> None:
        layout_editor.close_editor(layout_editor.editor_in(context.scene))
