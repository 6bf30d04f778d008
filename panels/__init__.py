"""The Fleshout tab of the 3D view's sidebar. Drawing only."""

import bpy

from . import (
    characters,
    clean_up,
    clips,
    delivery,
    details,
    face,
    flesh,
    labels,
    layouts,
    main,
    overlay,
    pins,
    props,
    secondary_motion,
    timeline,
)

CLASSES = (
    main.FLESHOUT_PT_main,
    main.FLESHOUT_MT_takes,
    clips.FLESHOUT_UL_actions,
    clips.FLESHOUT_UL_clip_joints,
    clips.FLESHOUT_PT_clip,
    clips.FLESHOUT_PT_clip_bone_map,
    labels.FLESHOUT_UL_doubts,
    labels.FLESHOUT_PT_labels,
    clean_up.FLESHOUT_UL_moments,
    clean_up.FLESHOUT_PT_clean_up,
    props.FLESHOUT_PT_props,
    flesh.FLESHOUT_PT_flesh,
    flesh.FLESHOUT_PT_another_body,
    characters.FLESHOUT_UL_joints,
    characters.FLESHOUT_PT_character,
    pins.FLESHOUT_UL_misses,
    pins.FLESHOUT_PT_misses,
    pins.FLESHOUT_UL_pins,
    pins.FLESHOUT_PT_pins,
    pins.FLESHOUT_UL_contacts,
    pins.FLESHOUT_PT_contacts,
    characters.FLESHOUT_PT_character_style,
    secondary_motion.FLESHOUT_UL_chains,
    secondary_motion.FLESHOUT_PT_secondary_motion,
    characters.FLESHOUT_PT_character_flesh,
    characters.FLESHOUT_PT_bone_map,
    face.FLESHOUT_PT_face,
    delivery.FLESHOUT_PT_export,
    delivery.FLESHOUT_PT_review,
    details.FLESHOUT_PT_performer,
    details.FLESHOUT_PT_options,
    details.FLESHOUT_UL_markers,
    details.FLESHOUT_PT_markers,
    delivery.FLESHOUT_PT_batch,
    layouts.FLESHOUT_PT_layout_editor,
)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    overlay.register()
    timeline.register()


def unregister() -> None:
    timeline.unregister()
    overlay.unregister()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
