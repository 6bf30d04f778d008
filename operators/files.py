"""What operators that ask for files share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from ..scene.blender import roles
from ..scene.take.inputs import files_in_use, inputs_of


class FileChooser(bpy.types.Operator):
    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class SourceChooser(FileChooser):
    """It has a `source`, and asks for a file only if that says so."""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        return super().invoke(context, event) if self.properties.source == "file" else self.execute(context)


class FileWriter(FileChooser):
    suffixes: tuple[str, ...] = (".json",)  # the first is added to a name that has none of them

    filepath: StringProperty(name="File", subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def check(self, context: bpy.types.Context) -> bool:
        """Blender's hook for mending the name in its file browser, so that it warns of the right file."""
        typed, self.filepath = self.filepath, self._named()
        return typed != self.filepath

    def path(self) -> Path:
        return Path(bpy.path.abspath(self._named())).absolute()

    def inputs(self) -> list[str]:
        """Return the files that an export of the current take may not write over."""
        return [*inputs_of(roles.current_take(bpy.context)), *files_in_use()]

    def _named(self) -> str:
        return self.filepath + self.suffixes[0] * (not self.filepath.lower().endswith(self.suffixes))


class FileReader(FileChooser):
    filepath: StringProperty(name="File", subtype="FILE_PATH", options={"SKIP_SAVE"})


class FilesReader(FileReader):
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})

    def paths(self) -> list[Path]:
        chosen = [str(Path(self.directory, file.name)) for file in self.files if file.name] or [self.filepath]
        return [Path(bpy.path.abspath(path)).absolute() for path in chosen]
