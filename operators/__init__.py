"""Operators: read properties, start a job, and hand its result to scene/."""

import bpy

from ..scene.settings.edit_settings import ON_EDIT
from ..scene.settings.take_settings import ON_BODY_CHANGE
from ..solver.runtime import log
from . import (
    background,
    calibration,
    characters,
    clean_up,
    clip_bones,
    compacting,
    diagnostics,
    editing,
    exporting,
    failed_solves,
    full_flesh,
    handle_watching,
    handles,
    importing,
    keypoints,
    labelling,
    layouts,
    own_animation,
    performers,
    pins,
    preferences,
    props,
    refusals,
    running,
    simulating,
    solver_check,
    solving,
    takes,
    video,
)

CLASSES = (
    preferences.FleshoutPreferences,
    solver_check.FLESHOUT_OT_check_solver,
    diagnostics.FLESHOUT_OT_copy_diagnostics,
    running.FLESHOUT_OT_cancel,
    importing.FLESHOUT_OT_import_take,
    importing.FLESHOUT_OT_import_c3d,
    importing.FleshoutOfferedAction,
    importing.FLESHOUT_OT_import_actions,
    importing.FLESHOUT_OT_take_from_armature,
    importing.FLESHOUT_OT_retry_clip,
    refusals.FLESHOUT_OT_dismiss_refusal,
    clip_bones.FLESHOUT_OT_find_clip_bones,
    clip_bones.FLESHOUT_OT_load_clip_bone_map,
    clip_bones.FLESHOUT_OT_save_clip_bone_map,
    importing.FLESHOUT_OT_sample,
    importing.FLESHOUT_FH_c3d,
    importing.FLESHOUT_FH_tab,
    takes.FLESHOUT_OT_show_take,
    takes.FLESHOUT_OT_show_all_takes,
    takes.FLESHOUT_OT_remove_take,
    compacting.FLESHOUT_OT_compact_keys,
    solving.FLESHOUT_OT_solve,
    failed_solves.FLESHOUT_OT_accept_solve,
    solving.FLESHOUT_OT_show_worst_frame,
    *editing.CLASSES,
    clean_up.FLESHOUT_OT_set_contact,
    clean_up.FLESHOUT_OT_add_to_set,
    handles.FLESHOUT_OT_add_handles,
    handles.FLESHOUT_OT_reopen_fix,
    handles.FLESHOUT_OT_show_handles,
    handles.FLESHOUT_OT_bake_handles,
    handles.FLESHOUT_OT_discard_handles,
    handles.FLESHOUT_OT_remove_fix,
    handles.FLESHOUT_OT_save_fixes,
    props.FLESHOUT_OT_set_grip,
    labelling.FLESHOUT_OT_label,
    labelling.FLESHOUT_OT_swap_labels,
    labelling.FLESHOUT_OT_reassign,
    labelling.FLESHOUT_OT_export_labelled,
    layouts.FLESHOUT_OT_edit_layout,
    layouts.FLESHOUT_OT_add_site,
    layouts.FLESHOUT_OT_mirror_sites,
    layouts.FLESHOUT_OT_plan_sites,
    layouts.FLESHOUT_OT_save_layout,
    layouts.FLESHOUT_OT_close_layout,
    simulating.FLESHOUT_OT_simulate_flesh,
    own_animation.FLESHOUT_OT_add_flesh,
    own_animation.FLESHOUT_OT_remove_flesh,
    own_animation.FLESHOUT_OT_export_actions,
    simulating.FLESHOUT_OT_paint_softness,
    full_flesh.FLESHOUT_OT_cancel_full_flesh,
    simulating.FLESHOUT_OT_toggle_heat_map,
    characters.FLESHOUT_OT_retarget,
    characters.FLESHOUT_OT_add_character,
    characters.FLESHOUT_OT_choose_character,
    characters.FLESHOUT_OT_move_into_place,
    characters.FLESHOUT_OT_show_landmarks,
    characters.FLESHOUT_OT_find_bones,
    characters.FLESHOUT_OT_save_bone_map,
    characters.FLESHOUT_OT_load_bone_map,
    pins.FLESHOUT_OT_add_pin,
    pins.FLESHOUT_OT_remove_pin,
    pins.FLESHOUT_OT_snap_pin,
    pins.FLESHOUT_OT_switch_contacts,
    performers.FLESHOUT_OT_save_performer,
    performers.FLESHOUT_OT_calibrate,
    video.FLESHOUT_OT_import_video,
    *keypoints.CLASSES,
    calibration.FLESHOUT_OT_save_cameras,
    video.FLESHOUT_OT_import_face,
    video.FLESHOUT_OT_apply_face,
    video.FLESHOUT_OT_face_landmarks,
    video.FLESHOUT_OT_get_models,
    exporting.FLESHOUT_OT_export,
    exporting.FLESHOUT_OT_import_solve,
    background.FLESHOUT_OT_render,
    background.FLESHOUT_OT_batch,
    background.FLESHOUT_OT_stop_task,
)
IMPORT_ENTRIES = (importing.draw_menu_entry, video.draw_import_entry, exporting.draw_import_entry)


def register() -> None:
    log.start_remembering()
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    for entry in IMPORT_ENTRIES:
        bpy.types.TOPBAR_MT_file_import.append(entry)
    refusals.register()
    handle_watching.register()
    for handlers, handler in (*full_flesh.HANDLERS, *own_animation.HANDLERS):
        handlers.append(handler)
    ON_EDIT.append(editing.follow_edits)
    ON_BODY_CHANGE.append(full_flesh.follow_body)


def unregister() -> None:
    running.WORKER.stop()
    for handlers, handler in (*full_flesh.HANDLERS, *own_animation.HANDLERS):
        handlers.remove(handler)
    ON_EDIT.remove(editing.follow_edits)
    ON_BODY_CHANGE.remove(full_flesh.follow_body)
    full_flesh.stop_full_flesh()
    refusals.unregister()
    handle_watching.unregister()
    solver_check.forget()
    for task in background.TASKS.values():
        task.stop()
    for entry in IMPORT_ENTRIES:
        bpy.types.TOPBAR_MT_file_import.remove(entry)
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    log.stop_remembering()
