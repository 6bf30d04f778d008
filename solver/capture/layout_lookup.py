"""Find the layout that a user names: a built-in one, a layout file or a labelled take."""

from pathlib import Path

from ..errors import FleshoutError
from .formats import Likeness
from .layout import Layout, built_in_layouts, label_key, read_layout
from .registry import READ_SUFFIXES, is_clip, is_table, table_likeness


def is_example(name_or_path: str | None) -> bool:
    """Say whether a layout is given by example, as a labelled take."""
    path = Path(name_or_path or "")
    if is_table(path):  # a layout's own file may be named .txt
        return table_likeness(path) > Likeness.FAINT and not is_clip(path)
    return path.name.lower().endswith(READ_SUFFIXES)


def find_layout(name_or_path: str) -> Layout:
    """Return the built-in layout of that name, however it is spelled, or else read the file at that path."""
    for name, layout in built_in_layouts().items():
        if label_key(name) == label_key(name_or_path):
            return layout
    if is_example(name_or_path):
        raise FleshoutError(f"{name_or_path} is a take; make a layout of it first, with label --save-layout.")
    if is_clip(Path(name_or_path)):
        raise FleshoutError(f"{name_or_path} is a skeleton's clip, which has no markers; name a layout or a take.")
    if not Path(name_or_path).is_file():
        raise FleshoutError(
            f"There is no layout {name_or_path}; name a file or one of {', '.join(built_in_layouts())}."
        )
    return read_layout(Path(name_or_path))
