"""Carry a character's data through saving when its rig is a library override.

Blender rebuilds an override from its library when the file is opened, without the custom properties that it was given.
So the saved scene holds a copy of them, from which they are put back.
"""

from typing import Any

import bpy

from ..blender import roles
from ..body.flesh_keys import add_controls
from ..secondary.bone_marks import TOKEN
from . import character_settings

COPIES = "fleshout_override_properties"  # on a saved scene: each overridden rig, with its custom properties
OWN_PREFIX = "fleshout_"


@bpy.app.handlers.persistent
def _before_saving(*_: object) -> None:
    for obj in bpy.data.objects:
        if obj.override_library:
            # Blender 5 makes a property group when it is first read, and keeps no override of one that is not made.
            character_settings.of(obj.override_library.reference)
    for scene in _local_scenes():
        overridden = [obj for obj in scene.objects if obj.override_library and obj.type == "ARMATURE"]
        if rigs := [rig for rig in overridden if roles.VERSION in rig]:
            scene[COPIES] = [
                {"rig": rig, "properties": _added_properties(rig), "bones": _bone_tokens(rig)} for rig in rigs
            ]


@bpy.app.handlers.persistent
def _after_saving(*_: object) -> None:
    for scene in _local_scenes():
        scene.pop(COPIES, None)


@bpy.app.handlers.persistent
def _after_loading(*_: object) -> None:
    for scene in _local_scenes():
        for copy in scene.get(COPIES, []):
            if rig := copy["rig"]:
                add_controls(rig, 1.0)  # for the sliders' ranges, which the copy lacks
                for name, value in copy["properties"].items():
                    rig[name] = value
                for entry in copy.get("bones", []):
                    if bone := rig.pose.bones.get(entry["name"]):
                        bone[TOKEN] = entry["token"]
        scene.pop(COPIES, None)


def _local_scenes() -> list[Any]:
    return [scene for scene in bpy.data.scenes if not scene.library]


def _added_properties(rig: Any) -> dict[str, Any]:
    """Return the custom properties that are Fleshout's, or that the library's rig does not have."""
    reference = rig.override_library.reference
    custom = {name: value for name, value in rig.items() if name not in rig.bl_rna.properties}
    return {name: value for name, value in custom.items() if name.startswith(OWN_PREFIX) or name not in reference}


def _bone_tokens(rig: Any) -> list[dict[str, str]]:
    """Return the name and the token of each bone that swings on top of its keys."""
    return [{"name": bone.name, "token": bone[TOKEN]} for bone in rig.pose.bones if TOKEN in bone]


HANDLERS = {"save_pre": _before_saving, "save_post": _after_saving, "load_post": _after_loading}


def register() -> None:
    for event, handler in HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
