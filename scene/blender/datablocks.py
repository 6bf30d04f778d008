"""Make temporary changes to the open file, and take them back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy


def all_datablocks() -> set[Any]:
    """Return the file's datablocks of every type. `user_map` is the one call that lists them all."""
    return set(bpy.data.user_map())


@contextmanager
def leaving_nothing() -> Iterator[None]:
    """Remove every datablock that the block adds to the file."""
    before = all_datablocks()
    try:
        yield
    finally:
        bpy.data.batch_remove(all_datablocks() - before)


def restore_later(stack: ExitStack, owner: Any, *attributes: str) -> None:
    """Give the attributes their present values again, in the order given, when the stack closes."""
    for attribute in reversed(attributes):
        stack.callback(setattr, owner, attribute, getattr(owner, attribute))


def object_named(scene: bpy.types.Scene, name: str) -> Any:
    """Return the scene's object of that name, or None. An override comes before the linked object that it overrides."""
    return min((obj for obj in scene.objects if obj.name == name), key=lambda obj: bool(obj.library), default=None)


def without_number(name: str) -> str:
    """Return a name without the .001 that Blender adds to one that is taken."""
    return re.sub(r"\.\d{3}$", "", name)


@contextmanager
def names_freed(names: Sequence[str]) -> Iterator[None]:
    """For the block, rename the objects, meshes and armatures that have these names, so that new ones can take them.

    Blender would otherwise add a number such as .001 to each new name.
    """
    with ExitStack() as stack:
        for blocks in (bpy.data.objects, bpy.data.meshes, bpy.data.armatures):
            holders = [block for block in blocks if block.name in names and not block.library]
            for block in holders:
                stack.callback(_take_name, blocks, block, block.name)
                _give_up_name(block)
        yield


def _take_name(blocks: Any, block: Any, name: str) -> None:
    if holder := blocks.get((name, None)):  # None is the library: a linked block may have the same name
        _give_up_name(holder)
    block.name = name


def _give_up_name(block: Any) -> None:
    block.name = f"~{block.session_uid}"
