"""What operators that ask for files share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from ..scene.blender import roles
from ..scene.take.inputs import files_in_use, inputs_of


def absolute_path(text: str) -> Path:
    """Return a property's path, which may be relative to the .blend or to the working folder."""
    return Path(bpy.path.abspath(text)).absolute()


class FileChooser(bpy.types.Operator):
    """An operator that opens the file browser when it is clicked."""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class SourceChooser(FileChooser):
    """An operator with a property `source`, which asks for a file only if that says so."""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        if self.properties.source == "file":
            return super().invoke(context, event)
        return self.execute(context)


class FileWriter(FileChooser):
    suffixes: tuple[str, ...] = (".json",)  # the first is added to a name that has none of them

    filepath: StringProperty(name="File", subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def check(self, context: bpy.types.Context) -> bool:
        """Add the suffix in the file browser, so that it warns of the right file. Return whether the name changed."""
        typed = self.filepath
        self.filepath = self._with_suffix()
        return typed != self.filepath

    def path(self) -> Path:
        return absolute_path(self._with_suffix())

    def inputs(self) -> list[str]:
        """Return the files that an export of the current take may not write over."""
        return [*inputs_of(roles.current_take(bpy.context)), *files_in_use()]

    def _with_suffix(self) -> str:
        if self.filepath.lower().endswith(self.suffixes):
            return self.filepath
        return self.filepath + self.suffixes[0]


class FileReader(FileChooser):
    filepath: StringProperty(name="File", subtype="FILE_PATH", options={"SKIP_SAVE"})


class FilesReader(FileReader):
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})

    def paths(self) -> list[Path]:
        """Return the files that were selected in the browser, or else the one that a script named."""
        selected = [str(Path(self.directory, file.name)) for file in self.files if file.name]
        return [absolute_path(path) for path in selected or [self.filepath]]
