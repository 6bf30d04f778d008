"""What operators that ask for files share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty


class FileWriter(bpy.types.Operator):
    suffixes: tuple[str, ...] = (".json",)  # the first is added to a name that has none of them

    filepath: StringProperty(name="File", subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: bpy.types.Context) -> bool:
        """Blender's hook for mending the name in its file browser, so that it warns of the right file."""
        typed, self.filepath = self.filepath, self._named()
        return typed != self.filepath

    def path(self) -> Path:
        return Path(bpy.path.abspath(self._named())).absolute()

    def _named(self) -> str:
        return self.filepath + self.suffixes[0] * (not self.filepath.lower().endswith(self.suffixes))


def chosen_paths(operator: Any) -> list[Path]:
    """Of an operator that reads one file or several."""
    chosen = [str(Path(operator.directory, file.name)) for file in operator.files if file.name] or [operator.filepath]
    return [Path(bpy.path.abspath(path)).absolute() for path in chosen]
