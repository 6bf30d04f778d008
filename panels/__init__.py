"""The Fleshout tab of the 3D view's sidebar. Drawing only."""

import bpy

from . import details, flesh, main

CLASSES = (
    main.FLESHOUT_PT_main,
    flesh.FLESHOUT_PT_flesh,
    flesh.FLESHOUT_PT_another_body,
    details.FLESHOUT_UL_markers,
    details.FLESHOUT_PT_performer,
    details.FLESHOUT_PT_markers,
    details.FLESHOUT_PT_options,
)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)


def unregister() -> None:
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
